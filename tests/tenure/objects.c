/* Types, arrays and strings. */
#include "tests/tenure/support/check.h"

#define REPLACEMENT "\xef\xbf\xbd"

struct person {
	struct tn_object object;
	int age;
	struct tn_string *name;
};

struct pair {
	long key;
	struct node *value;
};

struct pilot {
	struct person person;
	struct pair pairs[2];
	struct node *crew[70];
};

struct greeter {
	int (*greet)(void);
};

enum {
	RANK,
	SALARY
};

static int one(void)
{
	return 1;
}

static int two(void)
{
	return 2;
}

static const struct greeter person_greeter = { one }, pilot_greeter = { two };
static TN_INTERFACE(greeter_type, "Test.IGreeter");
static TN_INTERFACE(flier_type, "Test.IFlier");
static TN_STRUCT(pair_type, struct pair, "Test.Pair",
		 TN_FIELDS(TN_FIELD(struct pair, key), TN_REF(struct pair, value)));
static TN_CLASS(person_type, struct person, "Test.Person",
		TN_FIELDS(TN_FIELD(struct person, age), TN_REF(struct person, name)),
		TN_SLOTS(TN_SLOT(RANK, one), TN_SLOT(SALARY, one)),
		TN_INTERFACES({ &greeter_type, &person_greeter }));
static TN_CLASS(pilot_type, struct pilot, "Test.Pilot", .parent = &person_type,
		TN_FIELDS(TN_INLINE(struct pilot, pairs, &pair_type), TN_REF(struct pilot, crew)),
		TN_SLOTS(TN_SLOT(SALARY, two)),
		TN_INTERFACES({ &greeter_type, &pilot_greeter }, { &flier_type, NULL }));

static struct tn_handle *held;

static void assert_text(const struct tn_string *string, const char *expected)
{
	char text[64];

	assert_int_equal(tn_utf8(string, text, sizeof(text)), strlen(expected));
	assert_string_equal(text, expected);
}

static void test_sizes_and_layout(void **state)
{
	struct tn_array *three = tn_new_array(&person_type, 3);

	assert_int_equal(tn_size(tn_new(&person_type)), 24);
	assert_int_equal(tn_size(three), 40);
	assert_int_equal(((uint64_t *)three)[1], 3);
	assert_ptr_equal(&TN_AT(three, void *, 0), (char *)three + 16);
	assert_int_equal(tn_size(tn_new_array(&tn_byte_type, 9)), 32);
	assert_int_equal(tn_size(tn_new_array(&pair_type, 2)), 48);
	assert_int_equal(tn_size(tn_string("abcde")), 24);
	assert_string_equal(tn_type_name(three), "Test.Person[]");
}

static void test_reused_memory_is_zeroed(void **state)
{
	static const unsigned char zeros[200000];

	for (size_t i = 0; i < 3000; i++) {
		size_t length = i * i * 31 % (i % 10 ? 3000 : sizeof(zeros));
		struct tn_array *bytes = tn_new_array(&tn_byte_type, length);
		struct person *person = tn_new(&person_type);

		assert_int_equal(memcmp(bytes->elements, zeros, length), 0);
		assert_true(!person->age && !person->name);
		memset(bytes->elements, 0xff, length);
		person->age = -1;
		if (i % 500 == 0)
			tn_collect(2);
	}
}

static void test_inheritance_and_dispatch(void **state)
{
	void *person = tn_new(&person_type), *pilot = tn_new(&pilot_type);

	assert_true(tn_is(pilot, &person_type) && tn_is(pilot, &tn_object_type));
	assert_true(tn_is(pilot, &flier_type) && tn_is(tn_string(""), &tn_object_type));
	assert_false(tn_is(person, &pilot_type) || tn_is(person, &flier_type));
	assert_false(tn_is(NULL, &tn_object_type));
	assert_int_equal(TN_VIRTUAL(pilot, RANK, int(void))(), 1);
	assert_int_equal(TN_VIRTUAL(pilot, SALARY, int(void))(), 2);
	assert_int_equal(TN_VIRTUAL(person, SALARY, int(void))(), 1);
	assert_ptr_equal(tn_interface(person, &greeter_type), &person_greeter);
	assert_ptr_equal(tn_interface(pilot, &greeter_type), &pilot_greeter);
	assert_null(tn_interface(tn_new(&node_type), &greeter_type));
}

static void make_pilot(void)
{
	struct pilot *pilot = tn_new(&pilot_type);

	TN_WRITE(pilot->person.name, tn_string("Ada"));
	TN_WRITE(pilot->pairs[1].value, new_node(7, NULL));
	TN_WRITE(pilot->crew[69], new_node(8, NULL));
	held = tn_handle_new(pilot, TN_STRONG);
}

static void test_inherited_inline_and_distant_fields_are_traced(void **state)
{
	struct pilot *pilot;

	run_and_forget(make_pilot);
	tn_collect(0);
	tn_collect(2);
	pilot = tn_handle_get(held);
	assert_text(pilot->person.name, "Ada");
	assert_int_equal(pilot->pairs[1].value->value, 7);
	assert_int_equal(pilot->crew[69]->value, 8);
}

static void test_overlapping_copies(void **state)
{
	static const long expected[] = { 0, 1, 2, 2, 4 };
	struct tn_array *pairs = tn_new_array(&pair_type, 5);

	tn_collect(2);
	for (int i = 0; i < 5; i++) {
		TN_AT(pairs, struct pair, i).key = i;
		TN_WRITE(TN_AT(pairs, struct pair, i).value, new_node(i, NULL));
	}
	tn_copy(pairs, 1, pairs, 0, 3);
	tn_copy(pairs, 0, pairs, 1, 3);
	tn_collect(0);
	for (int i = 0; i < 5; i++) {
		assert_int_equal(TN_AT(pairs, struct pair, i).key, expected[i]);
		assert_int_equal(TN_AT(pairs, struct pair, i).value->value, expected[i]);
	}
}

struct text {
	struct tn_object object;
	int kind;
	const uint32_t length;
	char bytes[];
};

struct tuple {
	struct person person;
	const uint32_t length;
	struct tuple *items[];
};

static TN_CLASS(text_type, struct text, "Test.Text",
		TN_FIELDS(TN_FIELD(struct text, kind),
			  TN_TAIL(struct text, bytes, length, &tn_byte_type)));
static TN_CLASS(tuple_type, struct tuple, "Test.Tuple", .parent = &person_type,
		TN_FIELDS(TN_TAIL(struct tuple, items, length, &tuple_type)));
static TN_CLASS(named_tuple_type, struct tuple, "Test.NamedTuple", .parent = &tuple_type);

static void test_tails(void **state)
{
	for (size_t length = 1; length <= 100000; length *= 10) {
		struct tuple *tuple = tn_new_with_tail(&named_tuple_type, length);
		struct text *text = tn_new_with_tail(&text_type, length);

		assert_true(tuple->length == length && text->length == length && !text->kind);
		assert_int_equal(tn_size(tuple), 32 + 8 * length);
		assert_int_equal(tn_size(text), (16 + length + 7) / 8 * 8);
		assert_ptr_equal(tn_span(text, length - 1, 1).data, &text->bytes[length - 1]);
		TN_WRITE(tuple->items[length - 1], tn_new(&tuple_type));
		TN_WRITE(tuple->person.name, tn_string("Ada"));
		tn_collect(0);
		tn_collect(2);
		assert_true(tn_is(tuple->items[length - 1], &tuple_type));
		assert_int_equal(tuple->items[length - 1]->length, 0);
		assert_text(tuple->person.name, "Ada");
	}
}

static void test_integers(void **state)
{
	static const int64_t values[] = { 0, -1, INT64_MAX / 2, INT64_MIN / 2 };
	struct tn_array *array = tn_new_array(&tn_object_type, 1);

	for (size_t i = 0; i < COUNT(values); i++) {
		struct tn_handle *handle = tn_handle_new(tn_integer(values[i]), TN_STRONG + i % 3);
		struct tn_weak *weak = tn_weak_new(tn_integer(values[i]));

		tn_set(array, 0, tn_handle_get(handle));
		tn_collect(0);
		tn_collect(2);
		assert_true(tn_integer_value(tn_get(array, 0)) == values[i]);
		assert_true(tn_handle_get(handle) == tn_get(array, 0) &&
			    tn_weak_get(weak) == tn_get(array, 0));
		tn_handle_free(handle);
	}
	assert_true(tn_is_integer(tn_integer(2)) && !tn_is_integer(array) && !tn_is_integer(NULL));
	assert_false(tn_is(tn_integer(2), &tn_object_type) || tn_size(tn_integer(2)));
}

static void test_hashes_spread_over_buckets(void **state)
{
	int buckets[64] = { 0 };

	for (int i = 0; i < 6400; i++)
		buckets[tn_hash(i % 2 ? tn_new(&node_type) : tn_integer(i * 64L)) %
			COUNT(buckets)]++;
	for (size_t i = 0; i < COUNT(buckets); i++)
		assert_in_range(buckets[i], 50, 150);
	assert_int_equal(tn_hash(NULL), 0);
}

static int by_hundreds(const void *a, const void *b, void *leave)
{
	if (leave && (a == tn_integer(500) || b == tn_integer(500)))
		longjmp(leave, 1);
	return (int)(tn_integer_value(a) / 100 - tn_integer_value(b) / 100);
}

static void test_sorting_is_stable_and_can_be_left(void **state)
{
	struct tn_array *array = tn_new_array(&tn_object_type, 1002);
	jmp_buf leave;

	for (int i = 0; i < 1002; i++)
		tn_set(array, i, tn_integer(1000 - i));
	if (!setjmp(leave))
		tn_sort(array, 1, 1000, by_hundreds, leave);
	for (int i = 0; i < 1002; i++)
		assert_int_equal(tn_integer_value(tn_get(array, i)), 1000 - i);
	assert_int_equal(tn_sort(array, 1, 1000, by_hundreds, NULL), 0);
	for (int i = 0; i < 1000; i++)
		assert_int_equal(tn_integer_value(tn_get(array, 1 + i)),
				 i / 100 * 100 + 99 - i % 100);
	assert_true(tn_get(array, 0) == tn_integer(1000) && tn_get(array, 1001) == tn_integer(-1));
}

#define MISUSE(name, ...)      \
	static void name(void) \
	{                      \
		__VA_ARGS__;   \
	}

static TN_CLASS(headless_type, struct pair, "Test.Headless", TN_FIELDS(TN_FIELD(struct pair, key)));
static TN_CLASS(twice_type, struct node, "Test.Twice",
		TN_FIELDS(TN_REF(struct node, next), TN_RAW(struct node, next)));

static TN_CLASS(forgetful_type, struct person, "Test.Forgetful",
		TN_FIELDS(TN_FIELD(struct person, age)));
static TN_CLASS(forgetful_child_type, struct pilot, "Test.Child", .parent = &person_type,
		TN_FIELDS(TN_REF(struct pilot, crew)));
static TN_STRUCT(half_pair_type, struct pair, "Test.HalfPair",
		 TN_FIELDS(TN_FIELD(struct pair, key)));

MISUSE(forget_a_field, tn_new(&forgetful_type))
MISUSE(forget_in_a_child, tn_new(&forgetful_child_type))
MISUSE(forget_in_an_element, tn_new_array(&half_pair_type, 1))
static TN_CLASS(wrong_tail_type, struct text, "Test.WrongTail",
		TN_FIELDS(TN_TAIL(struct text, bytes, length, &node_type)));

MISUSE(make_wrong_tail, tn_new(&wrong_tail_type))
MISUSE(ask_for_a_tail, tn_new_with_tail(&node_type, 1))
MISUSE(store_an_integer, tn_set(tn_new_array(&node_type, 1), 0, tn_integer(1)))
MISUSE(read_past_end, tn_get(tn_new_array(&node_type, 3), 3))
MISUSE(read_at_minus_one, tn_at(tn_new_array(&tn_byte_type, 3), -1, 1))
MISUSE(span_past_end, tn_span(tn_string("abc"), 2, SIZE_MAX))
MISUSE(read_bytes_as_references, tn_get(tn_new_array(&tn_int64_type, 3), 0))
MISUSE(read_with_wrong_size, tn_at(tn_new_array(&tn_int32_type, 3), 0, 8))
MISUSE(store_wrong_class, tn_set(tn_new_array(&pilot_type, 1), 0, tn_new(&person_type)))
MISUSE(store_native_pointer, TN_WRITE(new_node(0, NULL)->next, (struct node *)&held))
MISUSE(call_missing_slot, tn_slot(tn_new(&person_type), 2))
MISUSE(make_headless, tn_new(&headless_type))
MISUSE(make_overlapping, tn_new(&twice_type))
MISUSE(free_twice, held = tn_handle_new(NULL, TN_WEAK), tn_handle_free(held), tn_handle_free(held))

static void test_misuse_is_named(void **state)
{
	assert_aborts(read_past_end,
		      "index 3 (count 1) is out of range for a Test.Node[] of length 3");
	assert_aborts(read_at_minus_one, "out of range");
	assert_aborts(span_past_end, "out of range");
	assert_aborts(read_bytes_as_references, "does not hold references");
	assert_aborts(read_with_wrong_size, "not 8 bytes long");
	assert_aborts(store_wrong_class, "a Test.Person cannot be stored in a Test.Pilot[]");
	assert_aborts(store_native_pointer, "is not an object");
	assert_aborts(call_missing_slot, "no method in slot 2");
	assert_aborts(make_headless, "Test.Headless.key overlaps the header");
	assert_aborts(make_overlapping, "Test.Twice.next overlaps next");
	assert_aborts(make_wrong_tail, "Test.WrongTail.bytes has the wrong size");
	assert_aborts(ask_for_a_tail, "Test.Node has no TN_TAIL");
	assert_aborts(store_an_integer, "Tenure.Integer cannot be stored in a Test.Node[]");
	assert_aborts(free_twice, "already freed");
}

static void test_a_word_that_no_field_covers_is_refused(void **state)
{
	CONFIGURE(verify, false);
	assert_aborts(forget_a_field, "Test.Forgetful has no field for the 8 bytes at offset 16");
	assert_aborts(forget_in_a_child, "Test.Child has no field for the 8 bytes at offset 24");
	assert_aborts(forget_in_an_element,
		      "Test.HalfPair has no field for the 8 bytes at offset 8");
}

static void test_text_is_utf16(void **state)
{
	static const uint16_t units[] = { 'a', 0xe9, 0x20ac, 0xd83d, 0xde00, 0 };
	struct tn_string *string = tn_concat(tn_string("aé"), tn_string("€😀"));
	char small[6];

	assert_int_equal(string->length, 5);
	assert_memory_equal(string->text, units, sizeof(units));
	assert_text(string, "aé€😀");
	assert_int_equal(tn_utf8(string, small, sizeof(small)), 10);
	assert_string_equal(small, "aé");
	assert_int_equal(tn_utf8(string, NULL, 0), 10);
	assert_int_equal(tn_string_from("a\0b", 3)->length, 3);
	assert_text(tn_string("\xf4\x8f\xbf\xbf\xed\x9f\xbf"), "\xf4\x8f\xbf\xbf\xed\x9f\xbf");
}

static void test_ill_formed_text_is_replaced(void **state)
{
	assert_text(tn_string("\xc0\xaf"), REPLACEMENT REPLACEMENT);
	assert_text(tn_string("\xed\xa0\x80"), REPLACEMENT REPLACEMENT REPLACEMENT);
	assert_text(tn_string("\xf4\x90"), REPLACEMENT REPLACEMENT);
	assert_text(tn_string("\xe2\x82x\xf0\x9f\x98"), REPLACEMENT "x" REPLACEMENT);
}

static void test_interning(void **state)
{
	struct tn_string *made = tn_string("shared"), *fresh = tn_string("fresh");

	assert_ptr_equal(TN_LITERAL("shared"), TN_LITERAL("shared"));
	assert_true(made != TN_LITERAL("shared") && tn_equal(made, TN_LITERAL("shared")));
	assert_false(tn_is_interned(made) || tn_is_interned(fresh) || tn_equal(made, fresh));
	assert_ptr_equal(tn_intern(made), TN_LITERAL("shared"));
	assert_ptr_equal(tn_intern(fresh), fresh);
	assert_true(tn_is_interned(fresh));
}

static struct tn_handle *numbers[1000];

static struct tn_string *intern_number(size_t number)
{
	char text[32];

	snprintf(text, sizeof(text), "number %zu", number);
	return tn_intern(tn_string(text));
}

static void intern_numbers(void)
{
	for (size_t i = 0; i < COUNT(numbers); i++)
		numbers[i] = tn_handle_new(intern_number(i), TN_WEAK);
}

static void test_interned_strings_are_never_collected(void **state)
{
	run_and_forget(intern_numbers);
	tn_collect(0);
	tn_collect(2);
	for (size_t i = 0; i < COUNT(numbers); i++)
		assert_ptr_equal(tn_handle_get(numbers[i]), intern_number(i));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_sizes_and_layout),
		TEST(test_reused_memory_is_zeroed),
		TEST(test_inheritance_and_dispatch),
		TEST(test_inherited_inline_and_distant_fields_are_traced),
		TEST(test_overlapping_copies),
		TEST(test_tails),
		TEST(test_integers),
		TEST(test_hashes_spread_over_buckets),
		TEST(test_sorting_is_stable_and_can_be_left),
		TEST(test_misuse_is_named),
		TEST(test_a_word_that_no_field_covers_is_refused),
		TEST(test_text_is_utf16),
		TEST(test_ill_formed_text_is_replaced),
		TEST(test_interning),
		TEST(test_interned_strings_are_never_collected),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
