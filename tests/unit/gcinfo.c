/* The GCInfo decoder, on streams that the tests write bit by bit. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "inspector/arch/aarch64.h"
#include "inspector/arch/x86_64.h"
#include "plugins/runtimes/coreclr/stack/gcinfo.h"

#define RBX 3
#define R12 12

struct stream {
	u8 data[128];
	u32 bits;
};

static void put(struct stream *s, u64 value, u32 count)
{
	for (u32 i = 0; i < count; i++, s->bits++)
		s->data[s->bits / 8] |= (value >> i & 1) << s->bits % 8;
}

static void put_number(struct stream *s, u64 value, u32 group)
{
	do {
		put(s, value, group);
		value >>= group;
		put(s, !!value, 1);
	} while (value);
}

static void pad(struct stream *s)
{
	s->bits = ALIGN(s->bits, 8);
}

/* rbx, r12, a pinned [rbp-16], and [sp+8], which is interior and live throughout. */
static void put_slots(struct stream *s)
{
	put(s, 1, 1);
	put_number(s, 2, 2);
	put(s, 1, 1);
	put_number(s, 1, 2);
	put_number(s, 1, 1);

	put_number(s, RBX, 3);
	put(s, 0, 2);
	put_number(s, R12 - RBX - 1, 2);
	put(s, SLOT_FROM_FRAME, 2);
	put_number(s, -2 & 0x3f, 6);
	put(s, SLOT_PINNED, 2);
	put(s, SLOT_FROM_SP, 2);
	put_number(s, 1, 6);
	put(s, SLOT_INTERIOR, 2);
}

/* 100 bytes of code, with calls that return to 20 and to 50. */
static struct stream with_calls(u32 version, bool indirect)
{
	u32 early = version < 4;
	struct stream s = {};

	put(&s, 2, early ? 4 : 2);
	put_number(&s, 100, 8);
	put_number(&s, 2, 2);
	put(&s, 20 - early, 7);
	put(&s, 50 - early, 7);
	put_slots(&s);
	put(&s, indirect, 1);
	if (!indirect) {
		put(&s, 0x1, 3);
		put(&s, 0x6, 3);
		return s;
	}
	put_number(&s, 3 - 1, 3);
	put(&s, 0, 3);
	put(&s, 4, 3);
	pad(&s);
	put(&s, 0x1 << 1, 4);
	/* In runs: one slot dead, and two live. */
	put(&s, 1, 2);
	put_number(&s, 1, 4);
	put_number(&s, 2 - 1, 2);
	return s;
}

/* Interruptible from 10 to 200. rbx is live from 15 to 30, and r12 from 40 on. */
static struct stream with_range(void)
{
	struct stream s = {};

	put(&s, 1, 1);
	put(&s, 0, 10);
	put_number(&s, 300, 8);
	put_number(&s, 2, 3);
	put_number(&s, 0, 2);
	put_number(&s, 1, 1);
	put_number(&s, 10, 6);
	put_number(&s, 190 - 1, 6);
	put_slots(&s);

	put_number(&s, 1, 3);
	put(&s, 1, 3); /* of three chunks, only the first has changes */
	pad(&s);
	put(&s, 0x3 << 1, 4);
	put(&s, 0x2, 2);
	put(&s, 5 << 1 | 1, 7);
	put(&s, 20 << 1 | 1, 7);
	put(&s, 0, 1);
	put(&s, 30 << 1 | 1, 7);
	put(&s, 0, 1);
	return s;
}

/* The kind of point, with a bit for each live slot above it. */
static u64 decode(const u8 *data, size_t size, u32 version, u64 offset, bool interrupted)
{
	/* A copy of the exact size lets a sanitizer see a read beyond it. */
	u8 *copy = memcpy(xcalloc(size + !size, 1), data, size);
	struct gc_slot_vec slots = {};
	u64 result = POINT_DAMAGED;
	struct gcinfo info;

	if (gcinfo_parse(&info, cursor_make(copy, size), &arch_x86_64, version))
		result = gcinfo_slots(&info, offset, interrupted, &slots);
	assert_true(slots.len <= size * 8);
	for (size_t i = 0; i < MIN(slots.len, 32); i++)
		result |= (u64)slots.items[i].live << (8 + i);
	vec_free(&slots);
	free(copy);
	return result;
}

#define AT(s, ...)	   decode((s).data, DIV_ROUND_UP((s).bits, 8), __VA_ARGS__)
#define POINT(kind, slots) ((kind) | (slots) << 8)

static void the_slots_are_as_written(void **state)
{
	struct stream s = with_range();
	struct gc_slot_vec slots = {};
	struct gcinfo info;
	const struct gc_slot expected[] = {
		{ SLOT_REGISTER, RBX },
		{ SLOT_REGISTER, R12 },
		{ SLOT_FROM_FRAME, -16, SLOT_PINNED },
		{ SLOT_FROM_SP, 8, SLOT_INTERIOR },
	};

	assert_true(gcinfo_parse(&info, cursor_make(s.data, sizeof(s.data)), &arch_x86_64, 4));
	assert_int_equal(info.code_size, 300);
	assert_int_equal(info.outgoing_size, 16);
	gcinfo_slots(&info, 10, true, &slots);
	assert_int_equal(slots.len, ARRAY_SIZE(expected));
	for (size_t i = 0; i < MIN(slots.len, ARRAY_SIZE(expected)); i++) {
		assert_int_equal(slots.items[i].base, expected[i].base);
		assert_int_equal(slots.items[i].offset, expected[i].offset);
		assert_int_equal(slots.items[i].flags, expected[i].flags);
	}
	vec_free(&slots);
}

static void each_call_has_its_own_live_slots(void **state)
{
	for (u32 version = 2; version <= 5; version++) {
		for (int indirect = 0; indirect <= 1; indirect++) {
			struct stream s = with_calls(version, indirect);

			assert_int_equal(AT(s, version, 20, false), POINT(POINT_SAFE, 0x9));
			assert_int_equal(AT(s, version, 50, false), POINT(POINT_SAFE, 0xe));
			assert_int_equal(AT(s, version, 21, false), POINT(POINT_UNLISTED, 0x8));
			assert_int_equal(AT(s, version, 20, true), POINT(POINT_UNSAFE, 0x8));
			assert_int_equal(AT(s, version, 101, false), POINT_DAMAGED);
		}
	}
}

static void liveness_changes_within_a_range(void **state)
{
	struct stream s = with_range();

	for (u64 offset = 0; offset < 300; offset++) {
		bool safe = offset >= 10 && offset < 200;
		u64 live = 0x8 | (offset >= 15 && offset < 30) | (safe && offset >= 40) << 1;

		assert_int_equal(AT(s, 4, offset, true),
				 POINT(safe ? POINT_SAFE : POINT_UNSAFE, live));
	}
}

/* 100 instructions, in a frame that sp addresses. x19 is live during the call that returns to 80. */
static struct stream for_arm64(u32 version)
{
	struct stream s = {};

	put(&s, 1, 1);
	put(&s, 0x140, version < 4 ? 14 : 10);
	put_number(&s, 100, 8);
	put_number(&s, A64_SP ^ A64_FP, 2);
	put_number(&s, 16, 4);
	put_number(&s, 32, 4);
	put_number(&s, 0, 3);
	put_number(&s, 1, 3);
	put_number(&s, 0, 1);
	put(&s, version < 4 ? 79 : 20, version < 4 ? 9 : 7);
	put(&s, 1, 1);
	put_number(&s, 1, 3);
	put(&s, 0, 1);
	put_number(&s, A64_X19, 3);
	put(&s, 0, 2);
	put(&s, 1 << 1, 2);
	return s;
}

static void arm64_counts_in_instructions(void **state)
{
	struct gc_slot_vec slots = {};
	struct gcinfo info;

	for (u32 version = 2; version <= 5; version++) {
		struct stream s = for_arm64(version);

		assert_true(gcinfo_parse(&info, cursor_make(s.data, sizeof(s.data)), &arch_aarch64,
					 version));
		assert_int_equal(info.code_size, 400);
		assert_int_equal(info.frame_register, A64_SP);
		assert_int_equal(gcinfo_slots(&info, 84, false, &slots), POINT_UNLISTED);
		assert_int_equal(gcinfo_slots(&info, 80, false, &slots), POINT_SAFE);
		assert_true(slots.len == 1 && slots.items->live && slots.items->offset == A64_X19);
	}
	vec_free(&slots);
}

static void a_cut_stream_is_damaged_rather_than_empty(void **state)
{
	struct stream calls = with_calls(4, true), range = with_range();

	for (size_t size = 0; size < DIV_ROUND_UP(calls.bits, 8); size++)
		assert_int_equal(decode(calls.data, size, 4, 50, false), POINT_DAMAGED);
	for (size_t size = 0; size < DIV_ROUND_UP(range.bits, 8); size++)
		assert_int_equal(decode(range.data, size, 4, 45, true), POINT_DAMAGED);
}

static void no_damaged_byte_leads_outside_the_stream(void **state)
{
	const struct stream streams[] = { with_calls(4, false), with_calls(4, true), with_range() };

	for (size_t i = 0; i < ARRAY_SIZE(streams); i++) {
		for (u32 change = 0; change < streams[i].bits / 8 * 256; change++) {
			struct stream s = streams[i];

			s.data[change / 256] = change;
			assert_in_range((u8)AT(s, 4, 50, change & 1), POINT_DAMAGED,
					POINT_UNLISTED);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_slots_are_as_written),
		cmocka_unit_test(each_call_has_its_own_live_slots),
		cmocka_unit_test(liveness_changes_within_a_range),
		cmocka_unit_test(arm64_counts_in_instructions),
		cmocka_unit_test(a_cut_stream_is_damaged_rather_than_empty),
		cmocka_unit_test(no_damaged_byte_leads_outside_the_stream),
	};

	return cmocka_run_group_tests_name("gcinfo", tests, NULL, NULL);
}
