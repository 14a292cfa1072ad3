/* Code that cannot be read or followed must never look like code that does not remove. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "formats/bytecode/bytecode.h"
#include "inspector/code/code.h"

/* Instructions. An operand is the index of a name. */
#define GET_ITEMS  BYTECODE_GETSTATIC, 0, 0
#define CALL(name) BYTECODE_INVOKEVIRTUAL, name, 0
#define POP	   87
#define GOTO(by)   167, 0, by
#define JSR	   168, 0, 0

enum {
	CLEAR = 1,
	POPULATE,
	POLL_FIRST,
	TRY_TAKE_ASYNC,
	SIZE
};
static const char *const names[] = { "items",	  "clear",	  "populate",
				     "pollFirst", "TryTakeAsync", "size" };

static bool look_up(struct bytecode_reader *reader, u8 opcode, struct cursor operand,
		    struct constant *constant)
{
	u8 name = cursor_u8(&operand);
	u32 class = listing_class(reader->listing, name ? "java.util.Deque" : "Shop");

	descriptor_parse(&constant->descriptor, name ? "()V" : "Ljava/util/Deque;");
	constant->index = listing_member(reader->listing, class, names[name],
					 constant->descriptor.nr_arguments);
	return true;
}

static void add_method(struct listing *listing, const char *name, struct cursor code)
{
	struct bytecode_reader reader = { listing, NULL, look_up };
	struct body body = { .member = listing_member(listing, listing_class(listing, "Shop"), name,
						      0) };

	listing_define_member(listing, body.member, MEMBER_VISIBLE);
	assert_true(listing_begin_body(listing, &body));
	listing_end_body(listing, bytecode_decode(&reader, code));
}

static void decode(struct heap *heap, struct listing *listing)
{
	static const u8 reads[] = { GET_ITEMS, CALL(SIZE), BYTECODE_RETURN };
	u32 class = listing_class(listing, "Shop");

	listing_define_class(listing, class, 0);
	listing_define_member(listing, listing_member(listing, class, "items", A_FIELD), 0);
	add_method(listing, "count", cursor_make(reads, sizeof(reads)));
	add_method(listing, "run", *(struct cursor *)heap->runtime.private);
}

static void locate(struct heap *heap, u64 handle, u32 offset, struct place *place)
{
}

/* The role of the one site, NR_USE_ROLES for none, or -1 if the answer is not whole. */
static int role_in(struct cursor code)
{
	static const struct code_ops code_ops = { decode, locate };
	static const struct runtime_ops ops = { .name = "toy", .code = &code_ops };
	struct target *target = target_create(&(struct target_spec){ .path = "toy" });
	struct heap *heap = heap_create(target, &ops);
	struct uses uses;
	int role;

	heap->runtime.private = &code;
	code_uses_of_named_field(heap, "Shop", "items", &uses);
	assert_true(uses.sites.len <= 1);
	role = !uses.whole ? -1 : uses.sites.len ? (int)uses.sites.items[0].role : NR_USE_ROLES;
	uses_free(&uses);
	heap_close(heap);
	target_destroy(target);
	return role;
}

#define ROLE(...) role_in(cursor_make((u8[]){ __VA_ARGS__ }, sizeof((u8[]){ __VA_ARGS__ })))

static void verbs_are_whole_words(void **state)
{
	assert_int_equal(ROLE(GET_ITEMS, CALL(POLL_FIRST), BYTECODE_RETURN), USE_REMOVES);
	assert_int_equal(ROLE(GET_ITEMS, CALL(TRY_TAKE_ASYNC), BYTECODE_RETURN), USE_REMOVES);
	assert_int_equal(ROLE(GET_ITEMS, CALL(POPULATE), BYTECODE_RETURN), USE_CALLS);
	assert_int_equal(ROLE(GET_ITEMS, CALL(SIZE), BYTECODE_RETURN), NR_USE_ROLES);
}

static void damaged_code_is_not_whole(void **state)
{
	assert_int_equal(ROLE(GET_ITEMS, GOTO(3), CALL(CLEAR), BYTECODE_RETURN), USE_REMOVES);
	assert_int_equal(ROLE(GET_ITEMS, GOTO(99), CALL(CLEAR), BYTECODE_RETURN), -1);
	assert_int_equal(ROLE(GET_ITEMS, POP, CALL(CLEAR), BYTECODE_RETURN), -1);
	assert_int_equal(ROLE(GET_ITEMS, BYTECODE_INVOKEVIRTUAL, CLEAR), -1);
	assert_int_equal(ROLE(JSR, GET_ITEMS, CALL(CLEAR), BYTECODE_RETURN), -1);
}

static void descriptors_count_slots(void **state)
{
	struct descriptor descriptor;

	assert_true(descriptor_parse(&descriptor, "(J[DLa/J;[[La;)D"));
	assert_int_equal(descriptor.nr_arguments, 4);
	assert_int_equal(descriptor.argument_slots, 5);
	assert_int_equal(descriptor.result_slots, 2);
	assert_false(descriptor_parse(&descriptor, "(La"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(verbs_are_whole_words),
		cmocka_unit_test(damaged_code_is_not_whole),
		cmocka_unit_test(descriptors_count_slots),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
