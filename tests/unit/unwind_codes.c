/* The unwind information of both processors, on a stack in which each word holds its own index. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "inspector/arch/aarch64.h"
#include "plugins/runtimes/coreclr/processor/unwind_codes.h"
#include "plugins/runtimes/coreclr/processor/xdata.h"

#define STACK	    UINT64_C(0x10000)
#define STACK_WORDS 1024
#define UNCHANGED   9999

#define BYTES(...) cursor_make((const u8[]){ __VA_ARGS__ }, sizeof((const u8[]){ __VA_ARGS__ }))

/* push rbp; push r15; push rbx; sub rsp, 32; lea rbp, [rsp + 48] */
static const u8 plain[] = { 1, 13, 4, 0, 8, 0x32, 4, 0x30, 3, 0xf0, 1, 0x50 };

static int open_stack(void **state)
{
	struct target *target = target_create(&(struct target_spec){ .path = "stack" });
	u64 *words = arena_alloc(&target->arena, STACK_WORDS * sizeof(*words));

	for (u64 i = 0; i < STACK_WORDS; i++)
		words[i] = i;
	target_add_segment(target, STACK, STACK + STACK_WORDS * sizeof(*words), (const u8 *)words,
			   SEGMENT_READ | SEGMENT_WRITE);
	target_seal(target);
	*state = target;
	return 0;
}

static int close_stack(void **state)
{
	target_destroy(*state);
	return 0;
}

static struct regs at_top(void)
{
	struct regs regs = regs_unknown(&arch_x86_64);

	for (enum x86_64_reg reg = 0; reg < NR_X86_REGS; reg++)
		regs_set(&regs, reg, reg == R_SP ? STACK : UNCHANGED, 0);
	return regs;
}

/* The return address was word @index. */
static void assert_returned(const struct regs *regs, u64 index)
{
	assert_int_equal(regs->value[R_IP], index);
	assert_int_equal(regs->value[R_SP], STACK + (index + 1) * sizeof(u64));
}

static void only_what_has_run_of_a_prolog_is_undone(void **state)
{
	static const struct {
		u64 offset, rbx, r15, rbp, pc;
	} cases[] = {
		{ 0, UNCHANGED, UNCHANGED, UNCHANGED, 0 },
		{ 1, UNCHANGED, UNCHANGED, 0, 1 },
		{ 3, UNCHANGED, 0, 1, 2 },
		{ 4, 0, 1, 2, 3 },
		{ 8, 4, 5, 6, 7 },
		{ 1000, 4, 5, 6, 7 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct regs regs = at_top();

		assert_true(unwind_prolog(cursor_make(plain, sizeof(plain)), cases[i].offset,
					  *state, &regs));
		assert_int_equal(regs.value[R_BX], cases[i].rbx);
		assert_int_equal(regs.value[R_15], cases[i].r15);
		assert_int_equal(regs.value[R_BP], cases[i].rbp);
		assert_returned(&regs, cases[i].pc);
	}
}

static void large_frames_and_saved_registers(void **state)
{
	struct regs regs = at_top();

	/* r12 at [rsp + 16]; 800 bytes, counted in words; 1,600 bytes. */
	assert_true(unwind_prolog(
		BYTES(1, 20, 7, 0, 20, 0xc4, 2, 0, 14, 0x01, 100, 0, 7, 0x11, 0x40, 6, 0, 0), 30,
		*state, &regs));
	assert_int_equal(regs.value[R_12], 2);
	assert_int_equal(regs.saved_at[R_12], STACK + 16);
	assert_returned(&regs, 300);
}

static void a_frame_register_finds_a_frame_that_has_grown(void **state)
{
	/* push rbp; sub rsp, 32; lea rbp, [rsp + 32] */
	struct cursor codes = BYTES(1, 10, 3, 0x25, 10, 0x03, 5, 0x32, 1, 0x50);
	struct regs regs = at_top();

	regs.value[R_BP] = STACK + 100 * sizeof(u64);
	assert_true(unwind_prolog(codes, 50, *state, &regs));
	assert_returned(&regs, 101);

	regs = at_top();
	regs.value[R_BP] = STACK + 100 * sizeof(u64);
	regs.known &= ~BIT(R_BP);
	assert_false(unwind_prolog(codes, 50, *state, &regs));
}

static void an_epilog_is_run_to_its_end(void **state)
{
	struct regs regs = at_top();

	/* pop rbx; pop r15; pop rbp; ret */
	assert_true(unwind_epilog(BYTES(0x5b, 0x41, 0x5f, 0x5d, 0xc3), *state, &regs));
	assert_int_equal(regs.value[R_BX], 0);
	assert_int_equal(regs.value[R_15], 1);
	assert_int_equal(regs.value[R_BP], 2);
	assert_returned(&regs, 3);

	regs = at_top();
	assert_false(unwind_epilog(BYTES(0x5b, 0x41), *state, &regs));
}

static void a_jump_ends_a_method_only_if_it_leaves_it(void **state)
{
	const struct code_range method = { 0x1000, 0x1100 };

	assert_true(is_epilog(BYTES(0xc3), 0x1080, &method));
	assert_true(is_epilog(BYTES(0x41, 0x5c), 0x1080, &method));
	assert_true(is_epilog(BYTES(0xe9, 0, 1, 0, 0), 0x1080, &method));
	assert_true(is_epilog(BYTES(0xff, 0x25, 0, 0, 0, 0), 0x1080, &method));
	assert_true(is_epilog(BYTES(0x48, 0xff, 0xe0), 0x1080, &method));

	assert_false(is_epilog(BYTES(0xeb, 0xf0), 0x1080, &method));
	assert_false(is_epilog(BYTES(0xe9, 16, 0, 0, 0), 0x1080, &method));
	assert_false(is_epilog(BYTES(0xff, 0xe0), 0x1080, &method));		 /* a switch */
	assert_false(is_epilog(BYTES(0xff, 0x15, 0, 0, 0, 0), 0x1080, &method)); /* a call */
	assert_false(is_epilog(BYTES(0x48, 0x83, 0xc4, 32), 0x1080, &method));	 /* add rsp */
}

static void damaged_codes_are_refused(void **state)
{
	struct regs regs = at_top();

	for (size_t size = 0; size < sizeof(plain); size++)
		assert_false(unwind_prolog(cursor_make(plain, size), 20, *state, &regs));
	assert_false(unwind_prolog(BYTES(0x21, 0, 0, 0), 20, *state, &regs));	    /* chained */
	assert_false(unwind_prolog(BYTES(1, 1, 1, 0, 1, 0x0f), 20, *state, &regs)); /* unknown */
	assert_false(unwind_prolog(BYTES(1, 1, 1, 0, 1, 0x01), 20, *state, &regs)); /* no operand */
	/* A frame that is larger than the stack. */
	assert_false(unwind_prolog(BYTES(1, 1, 2, 0, 1, 0x01, 0xff, 0xff), 20, *state, &regs));
}

/* The first word of an .xdata record. With no scopes, @epilog is where the only one's codes begin. */
#define XDATA(length, nr_scopes, epilog, words)                                   \
	(length), 0, (u8)((nr_scopes) ? (nr_scopes) << 6 : (epilog) << 6 | 0x20), \
		(words) << 3 | (epilog) >> 2

#define WORD(index) (STACK + (index) * sizeof(u64))

/*
 * 20 instructions. The prolog: stp fp, lr, [sp, #-48]!; stp x19, x20, [sp, #16]; stp x21, x22, [sp, #32];
 * mov fp, sp. The epilog has the three loads and a return.
 */
#define SAVES 0xe1, 0xe6, 0xc8, 0x02, 0x85, 0xe4, 0, 0
static const u8 one_epilog[] = { XDATA(20, 0, 1, 2), SAVES };
static const u8 two_epilogs[] = { XDATA(20, 2, 0, 2), 8, 0, 0x40, 0, 16, 0, 0x40, 0, SAVES };

static struct regs arm_at(u64 sp, u64 fp)
{
	struct regs regs = regs_unknown(&arch_aarch64);

	for (u32 reg = 0; reg < NR_A64_REGS; reg++)
		regs_set(&regs, reg, reg == A64_SP ? sp : reg == A64_FP ? fp : UNCHANGED, 0);
	return regs;
}

/* Of the prolog's three stores, the first @count are in effect at instruction @index. */
static void assert_stores(struct target *target, struct cursor record, u64 index, u32 count)
{
	struct regs regs = arm_at(STACK, STACK);

	assert_true(xdata_unwind(record, index * A64_INSN_SIZE, true, target, &regs));
	assert_int_equal(regs.value[A64_SP], count ? WORD(6) : STACK);
	assert_int_equal(regs.value[A64_PC], count ? 1 : UNCHANGED);
	assert_int_equal(regs.value[A64_X19 + 1], count > 1 ? 3 : UNCHANGED);
	assert_int_equal(regs.value[A64_X19 + 3], count > 2 ? 5 : UNCHANGED);
	assert_false(regs_has(&regs, A64_LR));
}

static void each_instruction_of_an_arm64_method_is_unwound(void **state)
{
	static const u8 stores[] = { 0, 1, 2, 3, 3, 3, 3, 3, 3, 2, 1, 0, 3, 3, 3, 3, 3, 2, 1, 0 };

	assert_int_equal(xdata_size(cursor_make(two_epilogs, 4)), sizeof(two_epilogs));
	assert_int_equal(xdata_size(cursor_make(one_epilog, 4)), sizeof(one_epilog));
	assert_int_equal(xdata_code_size(cursor_make(one_epilog, 4)), 80);
	for (u64 i = 0; i < ARRAY_SIZE(stores); i++) {
		assert_stores(*state, cursor_make(two_epilogs, sizeof(two_epilogs)), i, stores[i]);
		assert_stores(*state, cursor_make(one_epilog, sizeof(one_epilog)), i,
			      i >= 8 && i < 12 ? 3 : stores[i]);
	}
}

static void an_arm64_frame_may_be_large_or_have_grown(void **state)
{
	/*
	 * With a header of two words: a signature; str x25, [sp, #-16]!; stp d8, d9, [sp, #-16]!; 4,096
	 * bytes; 1,024 bytes; stp x21, lr, [sp, #16]; add fp, sp, #32
	 */
	struct cursor record = BYTES(20, 0, 0, 0, 0, 0, 4, 0, 0xe2, 4, 0xd6, 0x42, 0xc0, 64, 0xe0,
				     0, 1, 0, 0xda, 1, 0xd4, 0xc1, 0xfc, 0xe4);
	struct regs regs = arm_at(STACK, WORD(104));

	assert_int_equal(xdata_size(record), record.len);
	assert_true(xdata_unwind(record, 40, false, *state, &regs));
	assert_int_equal(regs.value[A64_X19 + 2], 102);
	assert_int_equal(regs.saved_at[A64_PC], WORD(103));
	assert_int_equal(regs.value[A64_X19 + 6], 742);
	assert_int_equal(regs.value[A64_SP], WORD(744));

	regs = arm_at(STACK, WORD(104));
	regs.known &= ~BIT(A64_FP);
	assert_false(xdata_unwind(record, 40, false, *state, &regs));
}

static void a_fragment_has_no_prolog_of_its_own(void **state)
{
	assert_stores(*state, BYTES(20, 0, 0, 0x08, 0xe5, 0xe1, 0x85, 0xe4), 0, 1);
}

static void damaged_arm64_records_are_refused(void **state)
{
	const struct cursor records[] = {
		BYTES(20, 0, 0x04, 0x08, 0xe4, 0, 0, 0),       /* another version */
		BYTES(20, 0, 0, 0x08, 0xe7, 0, 0, 0xe4),       /* an unknown code */
		BYTES(20, 0, 0, 0x08, 0xe3, 0xe3, 0xe3, 0xe3), /* no end */
		BYTES(20, 0, 0, 0x08, 0xcb, 0xc0, 0xe4, 0),    /* x34 */
		BYTES(20, 0, 0, 0x08, 0xc7, 0xff, 0x81, 0xe4), /* beyond the stack */
	};
	struct regs regs;

	for (size_t i = 0; i < ARRAY_SIZE(records); i++) {
		regs = arm_at(STACK, STACK);
		assert_false(xdata_unwind(records[i], 40, true, *state, &regs));
	}
	for (size_t size = 0; size < sizeof(two_epilogs); size++) {
		regs = arm_at(STACK, STACK);
		assert_false(xdata_unwind(cursor_make(two_epilogs, size), 20, true, *state, &regs));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_what_has_run_of_a_prolog_is_undone),
		cmocka_unit_test(large_frames_and_saved_registers),
		cmocka_unit_test(a_frame_register_finds_a_frame_that_has_grown),
		cmocka_unit_test(an_epilog_is_run_to_its_end),
		cmocka_unit_test(a_jump_ends_a_method_only_if_it_leaves_it),
		cmocka_unit_test(damaged_codes_are_refused),
		cmocka_unit_test(each_instruction_of_an_arm64_method_is_unwound),
		cmocka_unit_test(an_arm64_frame_may_be_large_or_have_grown),
		cmocka_unit_test(a_fragment_has_no_prolog_of_its_own),
		cmocka_unit_test(damaged_arm64_records_are_refused),
	};

	return cmocka_run_group_tests_name("unwind codes", tests, open_stack, close_stack);
}
