/* What arm64's instructions do. The encodings are those of GNU as. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "inspector/arch/aarch64.h"
#include "inspector/target/disasm.h"

#define CODE 0x10000

static struct insn classify(u32 word)
{
	struct insn insn = { .address = CODE };

	memcpy(insn.bytes, &word, sizeof(word));
	aarch64_classify(&insn);
	return insn;
}

static void accesses(void **state)
{
	static const struct {
		u32 word;
		enum operand_access access;
		u32 base, size;
		s64 offset;
		u64 writes;
	} cases[] = {
		{ 0xf9400820, ACCESS_READ, 1, 8, 16, BIT(0) },		   /* ldr x0, [x1, #16] */
		{ 0xf800841f, ACCESS_WRITE, 0, 8, 0, BIT(0) },		   /* str xzr, [x0], #8 */
		{ 0xb81f0fe1, ACCESS_WRITE, A64_SP, 4, -16, BIT(A64_SP) }, /* str w1, [sp, #-16]! */
		{ 0x3cdf00a0, ACCESS_READ, 5, 16, -16, 0 },		   /* ldur q0, [x5, #-16] */
		{ 0xa9bb7bfd, ACCESS_WRITE, A64_SP, 16, -80, BIT(A64_SP) }, /* stp, a prolog's */
		{ 0xa8c253f3, ACCESS_READ, A64_SP, 16, 0, 3 << 19 | BIT(A64_SP) }, /* ldp */
		{ 0xad010400, ACCESS_WRITE, 0, 32, 32, 0 },    /* stp q0, q1, [x0, #32] */
		{ 0x88dffc20, ACCESS_READ, 1, 4, 0, BIT(0) },  /* ldar w0, [x1] */
		{ 0xc802fc83, ACCESS_WRITE, 4, 8, 0, BIT(2) }, /* stlxr w2, x3, [x4] */
		{ 0x88e0fc41, ACCESS_WRITE, 2, 4, 0, BIT(0) }, /* casal w0, w1, [x2] */
		{ 0xf8e00041, ACCESS_WRITE, 2, 8, 0, BIT(1) }, /* ldaddal x0, x1, [x2] */
		{ 0xf8bfc020, ACCESS_READ, 1, 8, 0, BIT(0) },  /* ldapr x0, [x1] */
		{ 0x4cdf7020, ACCESS_READ, 1, 64, 0, BIT(1) }, /* ld1 {v0.16b}, [x1], #16 */
		{ 0x58000203, ACCESS_READ, NO_REG, 8, CODE + 64, BIT(3) }, /* ldr x3, .+64 */
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct insn insn = classify(cases[i].word);
		const struct operand *memory = &insn.operands[cases[i].access == ACCESS_READ];

		assert_int_equal(memory->kind, OPERAND_MEMORY);
		assert_int_equal(memory->access, cases[i].access);
		assert_int_equal(memory->reg, cases[i].base);
		assert_int_equal(memory->size, cases[i].size);
		assert_int_equal(memory->value, cases[i].offset);
		assert_int_equal(insn.writes, cases[i].writes);
	}
	assert_int_equal(classify(0xf9800000).operands[1].kind, OPERAND_NONE); /* prfm */
}

static void indexes(void **state)
{
	struct operand byte = classify(0x3864c862).operands[1]; /* ldrb w2, [x3, w4, sxtw] */
	struct operand word = classify(0xb8a47862).operands[1]; /* ldrsw x2, [x3, x4, lsl #2] */

	assert_true(byte.index == 4 && byte.scale == 1 && byte.index_width == INDEX_SIGNED_32);
	assert_true(word.index == 4 && word.scale == 4 && word.index_width == INDEX_64);
}

static void kinds(void **state)
{
	static const struct {
		u32 word;
		enum insn_kind kind;
		u64 writes, target;
	} cases[] = {
		{ 0x97fffffe, INSN_CALL, BIT(A64_LR), CODE - 8 }, /* bl */
		{ 0xd73f0822, INSN_CALL, BIT(A64_LR) },		  /* blraa x1, x2 */
		{ 0xb4000040, INSN_BRANCH, 0, CODE + 8 },	  /* cbz */
		{ 0x371fffe0, INSN_BRANCH, 0, CODE - 4 },	  /* tbnz */
		{ 0xd61f0220, INSN_JUMP },			  /* br x17 */
		{ 0xd65f0bff, INSN_RETURN },			  /* retaa */
		{ 0xd503233f, INSN_NOP },			  /* paciasp */
		{ 0xd14007ff, INSN_LEA, BIT(A64_SP) },		  /* sub sp, sp, #4096 */
		{ 0x8b020c20, INSN_LEA, BIT(0) },		  /* add x0, x1, x2, lsl #3 */
		{ 0xaa0003f3, INSN_MOVE, BIT(19) },		  /* mov x19, x0 */
		{ 0xeb01001f, INSN_OTHER },			  /* cmp x0, x1 */
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct insn insn = classify(cases[i].word);

		assert_int_equal(insn.kind, cases[i].kind);
		assert_int_equal(insn.writes, cases[i].writes);
		assert_int_equal(insn.operands[0].value, cases[i].target);
	}
}

/* The address that the last of @words reads, or 0 if the others have not built one. */
static u64 resolve(const u32 *words)
{
	struct built_addresses built = {};
	bool resolved = false;
	struct insn insn = {};

	for (; *words; words++) {
		insn = classify(*words);
		resolved = insn_resolve(&arch_aarch64, &built, &insn);
	}
	return resolved ? insn.operands[1].value : 0;
}

#define RESOLVE(...) resolve((const u32[]){ __VA_ARGS__, 0 })

static void addresses_are_built_and_lost(void **state)
{
	/* adrp x1, .; add x1, x1, #32; ldr x0, [x1, #16]; bl */
	const u32 page = 0x90000001, add = 0x91008021, load = 0xf9400820, call = 0x97fffffe;
	/* adrp x19, .; ldp x19, x20, [sp], #32; ret; ldr x0, [x19] */
	const u32 kept = 0x90000013, pop = 0xa8c253f3, ret = 0xd65f03c0, use = 0xf9400260;

	assert_int_equal(RESOLVE(page, load), CODE + 16);
	assert_int_equal(RESOLVE(page, add, load), CODE + 48);
	assert_int_equal(RESOLVE(page, call, load), 0);
	assert_int_equal(RESOLVE(page, ret, load), 0);
	assert_int_equal(RESOLVE(kept, call, use), CODE);
	assert_int_equal(RESOLVE(kept, pop, use), 0);
	assert_int_equal(RESOLVE(kept, pop, ret, use), CODE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(accesses),
		cmocka_unit_test(indexes),
		cmocka_unit_test(kinds),
		cmocka_unit_test(addresses_are_built_and_lost),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
