/* An interpreter's values: integers in references, tuples with tails, and identity hashes. */
#include "corpus/tenure/support/planted.h"

#define TUPLES 3000

struct binding {
	long line;
	void *value;
};

struct tuple {
	struct tn_object object;
	struct tuple *next;
	void *tag;
	const uint32_t length;
	void *items[];
};

struct scope {
	struct tn_object object;
	const uint32_t length;
	struct binding bindings[];
};

static TN_STRUCT(binding_type, struct binding, "Lisp.Binding",
		 TN_FIELDS(TN_FIELD(struct binding, line), TN_REF(struct binding, value)));
static TN_CLASS(tuple_type, struct tuple, "Lisp.Tuple",
		TN_FIELDS(TN_REF(struct tuple, next), TN_REF(struct tuple, tag),
			  TN_TAIL(struct tuple, items, length, &tn_object_type)));
static TN_CLASS(scope_type, struct scope, "Lisp.Scope",
		TN_FIELDS(TN_TAIL(struct scope, bindings, length, &binding_type)));

struct scope *globals;

static void build(void)
{
	struct tuple *tuple = NULL;

	globals = tn_new_with_tail(&scope_type, 2);
	for (int i = 0; i < TUPLES; i++) {
		tuple = tn_new_with_tail(&tuple_type, 3);
		TN_WRITE(tuple->next, globals->bindings[1].value);
		TN_WRITE(tuple->tag, tn_integer(i));
		TN_WRITE(tuple->items[0], tn_integer(-7));
		TN_WRITE(tuple->items[1], tn_new_array(&tn_byte_type, 2000));
		/* Its bits point into an object that nothing holds. */
		TN_WRITE(tuple->items[2], (char *)tn_string("garbage") + 1);
		TN_WRITE(globals->bindings[1].value, tuple);
		tn_hash(tuple);
	}
	tn_handle_new(tuple->items[2], TN_STRONG);
	answer("tuples", "%d", TUPLES);
	answer("hash", "%u", tn_hash(tuple));
	answer("tuple", "\"%p\"", (void *)tuple);
	answer_root("static", "globals", globals,
		    tn_size(globals) + TUPLES * (tn_size(tuple) + tn_size(tuple->items[1])));
}

int main(void)
{
	run_and_forget(build);
	serve();
	return 0;
}
