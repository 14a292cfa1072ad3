/* Three runtimes in one graph: they differ in encoding and producer, and their type keys collide. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <sys/mman.h>
#include <unistd.h>

#include "inspector/graph/mark.h"
#include "inspector/load/describe.h"
#include "inspector/load/load.h"
#include "inspector/stats/usage.h"

#define KEY 0x100
/* The narrow heap lies between two regions of the wide one. */
#define WIDE_LOW  0x100000
#define NARROW	  (WIDE_LOW + 48)
#define WIDE_HIGH (NARROW + 32)
#define LISTED	  0x200002

enum {
	WIDE_BYTES = 24,
	NARROW_BYTES = 16,
	LISTED_BYTES = 40,
};

/* The root leads through wide, narrow and listed to wide again. Each heap has a dead object too. */
/* clang-format off */
static const u64 memory[] = {
	KEY, NARROW, 0,				KEY, 0, 0,
	KEY, LISTED | UINT64_C(7) << 32,	KEY, 0,
	KEY, 0, 0,
};
static const u8 records[] = {
	0, 0x10, 0, 0x50, 0, 0, 0, 9,		0, 0, 0, 0, 0, 0, 0, 0,
};
/* clang-format on */

static const struct runtime_ops wide_ops, narrow_ops, listed_ops;

static int list_wide(struct heap *heap, struct error *err)
{
	u32 space = runtime_add_space(&heap->runtime, "wide", 0, 0);

	heap_add_region(heap, space, WIDE_LOW, NARROW, 0, 0);
	heap_add_region(heap, space, WIDE_HIGH, WIDE_HIGH + WIDE_BYTES, 0, 0);
	return 0;
}

static struct runtime *runtime_with(struct heap *heap, const struct runtime_ops *ops)
{
	struct runtime *runtime = &heap->runtime;

	while (runtime->ops != ops)
		runtime = runtime->next;
	return runtime;
}

static int list_narrow(struct heap *heap, struct error *err)
{
	u32 space = runtime_add_space(runtime_with(heap, &narrow_ops), "narrow", 0, 0);

	heap_add_region(heap, space, NARROW, WIDE_HIGH, 0, 0);
	return 0;
}

static int list_listed(struct heap *heap, struct error *err)
{
	struct runtime *runtime = runtime_with(heap, &listed_ops);
	struct type *type = runtime_type(runtime, KEY);

	runtime_add_space(runtime, "listed", -1, 0);
	assert_int_equal(heap_expect_records(runtime, 3, err), 0);
	heap_set_record(heap, 0, LISTED + 64, type, 8);
	heap_set_record(heap, 2, LISTED, type, 0);
	return 0;
}

static bool describe(struct heap *heap, struct type *type)
{
	static const struct ref_run after_header = { 8, 1 }, first = { 0, 1 };
	const struct runtime_ops *ops = type->runtime->ops;

	type->base_size = ops == &wide_ops     ? WIDE_BYTES
			  : ops == &narrow_ops ? NARROW_BYTES
					       : LISTED_BYTES;
	type->refs = ops == &listed_ops ? &first : &after_header;
	type->nr_refs = 1;
	return type->key == KEY;
}

static void name(struct heap *heap, struct type *type, struct strbuf *out)
{
	strbuf_puts(out, type->runtime->ops->name);
}

static void detail(struct heap *heap, struct type *type)
{
	type_add_field(heap, type, "number", type->refs->offset + 4, FIELD_S32, NULL);
}

static int list_root(struct heap *heap, struct error *err)
{
	heap_add_hold(heap, heap_add_root(heap, &(struct root){ "root", ROOT_STATIC }), WIDE_LOW, 0,
		      0);
	return 0;
}

static int list_no_roots(struct heap *heap, struct error *err)
{
	return 0;
}

#define DEFINE_OPS(kind, how, roots)                   \
	static const struct runtime_ops kind##_ops = { \
		.name = #kind,                         \
		.producer = &how,                      \
		.list_regions = list_##kind,           \
		.describe_type = describe,             \
		.name_type = name,                     \
		.detail_type = detail,                 \
		.list_roots = roots,                   \
	}

DEFINE_OPS(wide, header_producer, list_root);
DEFINE_OPS(narrow, header_producer, list_no_roots);
DEFINE_OPS(listed, record_producer, list_no_roots);

static int open_heap(void **state)
{
	struct target *target = target_create(&(struct target_spec){ .path = "three" });
	struct encoding encoding = { .key_mask = UINT64_MAX, .refs = REF_WIDE, .alignment = 8 };
	struct heap *heap = heap_create(target, &wide_ops);
	int fd = memfd_create("records", 0);

	if (write(fd, records, sizeof(records)) < 0 ||
	    mapped_file_adopt(&target->file, fd, "", NULL))
		return -1;
	target_add_segment(target, WIDE_LOW, WIDE_LOW + sizeof(memory), (const u8 *)memory, 0);
	target_seal(target);
	heap->runtime.encoding = encoding;
	encoding.refs = REF_NARROW;
	heap_add_runtime(heap, &narrow_ops)->encoding = encoding;
	encoding.refs = REF_BIG32;
	heap_add_runtime(heap, &listed_ops)->encoding = encoding;
	*state = heap;
	return heap_walk(heap, NULL);
}

static int close_heap(void **state)
{
	struct heap *heap = *state;
	struct target *target = heap->target;

	heap_close(heap);
	target_destroy(target);
	return 0;
}

static void check_object(struct heap *heap, u64 address, const char *type, u64 retained, s64 number)
{
	struct object object;
	u64 bytes;
	s64 value;

	assert_true(object_containing(heap, address + 5, &object));
	assert_int_equal(object.address, address);
	assert_string_equal(type_name(heap, object.type), type);
	assert_string_equal(object_space(heap, &object)->name, type);
	assert_int_equal(object_retained(heap, &object, &bytes, NULL), 0);
	assert_int_equal(bytes, retained);
	assert_true(object_get_number(heap, &object, "number", &value));
	assert_int_equal(value, number);
}

static void references_cross_from_heap_to_heap(void **state)
{
	struct heap *heap = *state;

	check_object(heap, WIDE_HIGH, "wide", WIDE_BYTES, 0);
	check_object(heap, LISTED, "listed", WIDE_BYTES + LISTED_BYTES, 9);
	check_object(heap, NARROW, "narrow", WIDE_BYTES + LISTED_BYTES + NARROW_BYTES, 7);
	check_object(heap, WIDE_LOW, "wide", 2 * WIDE_BYTES + LISTED_BYTES + NARROW_BYTES, 0);
	check_object(heap, NARROW + NARROW_BYTES, "narrow", 0, 0);
	assert_int_equal(heap->lacks, 0);
}

static void each_space_has_its_own_sums(void **state)
{
	const struct space_usage expected[] = { { 3, 3 * WIDE_BYTES, 2 * WIDE_BYTES },
						{ 2, 2 * NARROW_BYTES, NARROW_BYTES },
						{ 2, 2 * LISTED_BYTES, LISTED_BYTES } };
	struct space_usage usage[MAX_SPACES];

	assert_int_equal(heap_space_usage(*state, true, usage, NULL), 0);
	assert_memory_equal(usage, expected, sizeof(expected));
	assert_int_equal(heap_nr_objects(*state), 7);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(references_cross_from_heap_to_heap),
		cmocka_unit_test(each_space_has_its_own_sums),
	};

	return cmocka_run_group_tests(tests, open_heap, close_heap);
}
