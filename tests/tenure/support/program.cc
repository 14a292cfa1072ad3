/* Every macro of tenure.h in C++. It exits with 0 if all works. */
#include <tenure.h>
#include <ucontext.h>

enum class colour {
	red,
	green
};

struct point {
	double x;
	struct tn_string *label;
};

struct shape {
	tn_object object;
	colour fill;
	bool visible;
	point corners[2];
	void *native;
};

struct group {
	shape base;
	const uint32_t length;
	shape *members[1];
};

static int disposed;

static int sides(void)
{
	return 4;
}

static void dispose(void *)
{
	disposed++;
}

static TN_INTERFACE(drawable_type, "Draw.IDrawable");
static TN_STRUCT(point_type, point, "Draw.Point",
		 TN_FIELDS(TN_FIELD(point, x), TN_REF(point, label)));
static TN_CLASS(shape_type, shape, "Draw.Shape", .dispose = dispose, TN_SLOTS(TN_SLOT(2, sides)),
		TN_FIELDS(TN_FIELD(shape, fill), TN_FIELD(shape, visible),
			  TN_INLINE(shape, corners, &point_type), TN_RAW(shape, native)),
		TN_INTERFACES({ &drawable_type, &disposed }));
TN_CLASS(group_type, group, "Draw.Group", TN_FIELDS(TN_TAIL(group, members, length, &shape_type)),
	 .parent = &shape_type);

int main()
{
	group *all = static_cast<group *>(tn_new_with_tail(&group_type, 1));
	tn_array *numbers = tn_new_array(&tn_int32_type, 2);
	ucontext_t context = {};

	{
		TN_USING shape *square = static_cast<shape *>(tn_new(&shape_type));

		TN_WRITE(square->corners[1].label, TN_LITERAL("top"));
		if (!TN_COMPARE_SWAP(all->members[0], nullptr, square))
			return 1;
	}
	TN_AT(numbers, int32_t, 1) = 7;
	tn_unregister_stack(TN_REGISTER_CONTEXT(&context));
	tn_collect(2);
	return !(disposed == 1 && TN_VIRTUAL(all, 2, int(void))() == 4 &&
		 tn_is(all, &drawable_type) &&
		 tn_equal(all->members[0]->corners[1].label, tn_string("top")) &&
		 *static_cast<int32_t *>(tn_span(numbers, 1, 1).data) == 7);
}
