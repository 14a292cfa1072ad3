/* DWARF expressions, instructions and names, on a target of one page. */
#include <dwarf.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "inspector/arch/x86_64.h"
#include "inspector/dwarf/location.h"
#include "inspector/dwarf/symbols.h"
#include "inspector/target/disasm.h"

#define MEMORY	    0x10000
#define CFA	    0x7000
#define FRAME_BASE  0x6000
#define MEMORY_SIZE 4096
#define BIAS	    0x500000

static const u8 memory[MEMORY_SIZE] = {
	0x11, 0x22, 0x33, 0x44, 0x55, 0x66, 0x77, 0x88, /* a word */
	0xe8, 0x10, 0x00, 0x00, 0x00,			/* call +0x10 */
	0x48, 0x8b, 0x44, 0xcb, 0xf8,			/* mov rax, [rbx + rcx * 8 - 8] */
	0x4c, 0x8d, 0x25, 0x00, 0x01, 0x00, 0x00,	/* lea r12, [rip + 0x100] */
	0x06,						/* none in 64-bit mode */
};

static int make_target(void **state)
{
	struct target *target = target_create(&(struct target_spec){ .path = "test" });

	target_add_segment(target, MEMORY, MEMORY + sizeof(memory), memory,
			   SEGMENT_READ | SEGMENT_EXEC);
	target_seal(target);
	*state = target;
	return 0;
}

static int free_target(void **state)
{
	target_destroy(*state);
	return 0;
}

static struct location evaluate(struct target *target, const Dwarf_Op *ops, size_t len)
{
	struct regs regs = regs_unknown(&arch_x86_64);
	struct location location;

	regs_set(&regs, R_BX, MEMORY, 0);
	location_evaluate(&(struct location_context){ target, &regs, CFA, FRAME_BASE, BIAS }, ops,
			  len, &location);
	return location;
}

#define EVALUATE(...) \
	evaluate(*state, (Dwarf_Op[]){ __VA_ARGS__ }, ARRAY_SIZE(((Dwarf_Op[]){ __VA_ARGS__ })))

static void expect(struct location location, enum piece_kind kind, u64 where)
{
	assert_int_equal(location.nr_pieces, 1);
	assert_int_equal(location.pieces[0].kind, kind);
	if (kind != PIECE_ABSENT)
		assert_int_equal(location.pieces[0].where, where);
}

static void places_of_each_kind(void **state)
{
	expect(EVALUATE({ DW_OP_fbreg, -24 }), PIECE_MEMORY, FRAME_BASE - 24);
	expect(EVALUATE({ DW_OP_addr, 0x40 }), PIECE_MEMORY, BIAS + 0x40);
	expect(EVALUATE({ DW_OP_call_frame_cfa }, { DW_OP_plus_uconst, -8 }), PIECE_MEMORY,
	       CFA - 8);
	expect(EVALUATE({ DW_OP_reg12 }), PIECE_REGISTER, R_12);
	expect(EVALUATE({ DW_OP_regx, arch_x86_64.first_vector_reg }), PIECE_REGISTER,
	       arch_x86_64.first_vector_reg);
	expect(EVALUATE({ DW_OP_breg3, 16 }, { DW_OP_stack_value }), PIECE_VALUE, MEMORY + 16);
	expect(EVALUATE({ DW_OP_const8u, 32 }, { DW_OP_form_tls_address }), PIECE_THREAD_LOCAL, 32);
	expect(EVALUATE({ DW_OP_breg3 }, { DW_OP_deref_size, 2 }), PIECE_MEMORY, 0x2211);
}

static void arithmetic(void **state)
{
	expect(EVALUATE({ DW_OP_lit9 }, { DW_OP_lit2 }, { DW_OP_minus }), PIECE_MEMORY, 7);
	expect(EVALUATE({ DW_OP_consts, -9 }, { DW_OP_lit2 }, { DW_OP_div }), PIECE_MEMORY, -4);
	expect(EVALUATE({ DW_OP_consts, -1 }, { DW_OP_lit2 }, { DW_OP_lt }), PIECE_MEMORY, 1);
	expect(EVALUATE({ DW_OP_lit1 }, { DW_OP_constu, 64 }, { DW_OP_shl }), PIECE_MEMORY, 0);
	expect(EVALUATE({ DW_OP_constu, BIT(63) }, { DW_OP_consts, -1 }, { DW_OP_div }),
	       PIECE_MEMORY, BIT(63));
	/* 1 2 3 becomes 3 1 2. */
	expect(EVALUATE({ DW_OP_lit1 }, { DW_OP_lit2 }, { DW_OP_lit3 }, { DW_OP_rot },
			{ DW_OP_pick, 2 }, { DW_OP_mul }),
	       PIECE_MEMORY, 6);
	expect(EVALUATE({ DW_OP_lit5, .offset = 0 }, { DW_OP_lit1, .offset = 1 },
			{ DW_OP_bra, 1, .offset = 2 }, { DW_OP_neg, .offset = 5 },
			{ DW_OP_nop, .offset = 6 }),
	       PIECE_MEMORY, 5);
}

static void an_absent_piece_spoils_no_other(void **state)
{
	struct location location =
		EVALUATE({ DW_OP_piece, 4 }, { DW_OP_entry_value, 1 }, { DW_OP_stack_value },
			 { DW_OP_piece, 4 }, { DW_OP_reg3 }, { DW_OP_piece, 8 });

	assert_int_equal(location.nr_pieces, 3);
	assert_int_equal(location.pieces[0].kind, PIECE_ABSENT);
	assert_int_equal(location.pieces[1].kind, PIECE_ABSENT);
	assert_int_equal(location.pieces[2].kind, PIECE_REGISTER);
	assert_int_equal(location.pieces[2].offset, 8);
	assert_int_equal(location.pieces[2].size, 8);
}

static void what_is_not_known_is_not_made_up(void **state)
{
	struct location unread = EVALUATE({ DW_OP_lit8 }, { DW_OP_deref });

	expect(unread, PIECE_ABSENT, 0);
	assert_true(unread.memory_missing);
	expect(evaluate(*state, NULL, 0), PIECE_ABSENT, 0);
	expect(EVALUATE({ DW_OP_breg0, 8 }), PIECE_ABSENT, 0);
	expect(EVALUATE({ DW_OP_bregx, 1000 }), PIECE_ABSENT, 0);
	expect(EVALUATE({ DW_OP_lit1 }, { DW_OP_plus }), PIECE_ABSENT, 0);
	expect(EVALUATE({ DW_OP_lit1 }, { DW_OP_lit0 }, { DW_OP_mod }), PIECE_ABSENT, 0);
	expect(EVALUATE({ DW_OP_breg3 }, { DW_OP_deref_size, 200 }), PIECE_ABSENT, 0);
	/* Round and round, pushing each time. */
	expect(EVALUATE({ DW_OP_lit1, .offset = 0 }, { DW_OP_skip, -4, .offset = 1 }), PIECE_ABSENT,
	       0);
}

static void instructions(void **state)
{
	struct insn insn;

	assert_int_equal(insn_decode(*state, MEMORY + 8, &insn), 0);
	assert_int_equal(insn.kind, INSN_CALL);
	assert_int_equal(insn.operands[0].value, MEMORY + 13 + 0x10);
	assert_true(follows_call(*state, MEMORY + 13));
	assert_false(follows_call(*state, MEMORY + 18));

	assert_int_equal(insn_decode(*state, MEMORY + 13, &insn), 0);
	assert_int_equal(insn.writes, BIT(R_AX));
	assert_int_equal(insn.operands[1].reg, R_BX);
	assert_int_equal(insn.operands[1].index, R_CX);
	assert_int_equal(insn.operands[1].value, -8);

	assert_int_equal(insn_decode(*state, MEMORY + 18, &insn), 0);
	assert_int_equal(insn.operands[0].reg, R_12);
	assert_int_equal(insn.operands[1].reg, NO_REG);
	assert_int_equal(insn.operands[1].value, MEMORY + 25 + 0x100);

	assert_int_equal(insn_decode(*state, MEMORY + 25, &insn), -EILSEQ);
	/* Half an instruction, and then nothing. */
	assert_int_equal(insn_decode(*state, MEMORY + MEMORY_SIZE - 1, &insn), -EFAULT);
	assert_int_equal(insn_decode(*state, MEMORY + MEMORY_SIZE, &insn), -EFAULT);
}

static void names_as_they_were_written(void **state)
{
	static const char *const names[][2] = {
		{ "parse.constprop.0", "parse" },
		{ "free@GLIBC_2.2.5", "free" },
		{ "_ZNK4Shop4Cart5totalEPFviE.cold", "Shop::Cart::total" },
		{ "_ZN12_GLOBAL__N_15cacheE", "(anonymous namespace)::cache" },
		{ "_ZN4CartclEv", "Cart::operator()" },
		{ "_Znonsense", "_Znonsense" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		assert_string_equal(symbol_demangle(*state, names[i][0]), names[i][1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(places_of_each_kind),
		cmocka_unit_test(arithmetic),
		cmocka_unit_test(an_absent_piece_spoils_no_other),
		cmocka_unit_test(what_is_not_known_is_not_made_up),
		cmocka_unit_test(instructions),
		cmocka_unit_test(names_as_they_were_written),
	};

	return cmocka_run_group_tests(tests, make_target, free_target);
}
