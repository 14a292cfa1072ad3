/* Code like the JVM's on arm64, stopped at each of its instructions. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "inspector/arch/aarch64.h"
#include "plugins/runtimes/hotspot/processors/processor.h"

#define CODE	    UINT64_C(0x10000)
#define STACK	    UINT64_C(0x80000)
#define STACK_WORDS 1024
#define TOP	    (STACK + STACK_WORDS * sizeof(u64))

#define RETURN	  UINT64_C(0x20040)
#define SIGNED	  (RETURN | UINT64_C(0x5a) << 48)
#define CALLER_FP (TOP + 64)
/* In every other word and register: a return address that an earlier call left. */
#define STALE UINT64_C(0x20080)

enum {
	SAVED = 1,     /* the frame's record is on the stack */
	CLOBBERED = 2, /* x29 and x30 have other values */
	LINKED = 4,    /* x29 points to the record */
	MAPPED = 8,    /* there is an oop map */
	AFTER_CALL = 16,
	IN_BODY = SAVED | CLOBBERED,
};

/* An instruction, and how things are before it. */
struct step {
	u32 insn;
	u32 depth; /* of the stack pointer */
	u32 state;
	s64 x8;
};

static const struct step small_method[] = {
	{ 0xd14053e9, 0 },		      /* sub x9, sp, #0x14000 */
	{ 0xf900013f, 0 },		      /* str xzr, [x9] */
	{ 0xd100c3ff, 0 },		      /* sub sp, sp, #48 */
	{ 0xa9027bfd, 48 },		      /* stp x29, x30, [sp, #32] */
	{ 0xaa0103fd, 48, SAVED },	      /* mov x29, x1 */
	{ 0x94000400, 48, IN_BODY },	      /* bl */
	{ 0xa9427bfd, 48, IN_BODY | MAPPED }, /* ldp x29, x30, [sp, #32] */
	{ 0x9100c3ff, 48, SAVED },	      /* add sp, sp, #48 */
	{ 0xf941a388, 0 },		      /* ldr x8, [x28, #832] */
	{ 0xeb2863ff, 0 },		      /* cmp sp, x8 */
	{ 0x54000048, 0 },		      /* b.hi to the last */
	{ 0xd65f03c0, 0 },		      /* ret */
	{ 0x14000800, 0 },		      /* b to the safepoint stub */
};

static const struct step endless_method[] = {
	{ 0xd503231f, 0 },			    /* paciaz */
	{ 0xa9bf7bfd, 0 },			    /* stp x29, x30, [sp, #-16]! */
	{ 0xd2820008, 16, SAVED },		    /* mov x8, #4096 */
	{ 0xcb2863ff, 16, SAVED, 4096 },	    /* sub sp, sp, x8 */
	{ 0xa9bf27ff, 4112, IN_BODY },		    /* stp xzr, x9, [sp, #-16]! */
	{ 0xd63f0100, 4128, IN_BODY },		    /* blr x8 */
	{ 0x910043ff, 4128, IN_BODY | AFTER_CALL }, /* add sp, sp, #16 */
	{ 0xd10083ff, 4112, IN_BODY },		    /* sub sp, sp, #32 */
	{ 0xb27bebe8, 4144, IN_BODY },		    /* mov x8, #-32 */
	{ 0x0c882fe0, 4144, IN_BODY, -32 },	    /* st1 {v0.1d-v3.1d}, [sp], x8 */
	{ 0x910083ff, 4176, IN_BODY },		    /* add sp, sp, #32 */
	{ 0x0cdf2fe0, 4144, IN_BODY },		    /* ld1 {v0.1d-v3.1d}, [sp], #32 */
	{ 0xb940011f, 4112, IN_BODY | MAPPED },	    /* ldr wzr, [x8] */
	{ 0x17ffffff, 4112, IN_BODY },		    /* b to the poll */
};

static const struct step stub[] = {
	{ 0xa9bf7bfd, 0 },		    /* stp x29, x30, [sp, #-16]! */
	{ 0x910003fd, 16, SAVED },	    /* mov x29, sp */
	{ 0xb4000062, 16, SAVED | LINKED }, /* cbz x2, past the loop */
	{ 0xd1000442, 16, SAVED | LINKED }, /* sub x2, x2, #1 */
	{ 0x17fffffe, 16, SAVED | LINKED }, /* b to the cbz */
	{ 0x910003bf, 16, SAVED | LINKED }, /* mov sp, x29 */
	{ 0xa8c17bfd, 16, SAVED | LINKED }, /* ldp x29, x30, [sp], #16 */
	{ 0xd65f03c0, 0 },		    /* ret */
};

static bool is_generated(void *context, u64 pc)
{
	return pc == RETURN || pc == STALE;
}

static bool has_map(void *context, u64 pc)
{
	return ((const struct step *)context)[(pc - CODE) / A64_INSN_SIZE].state & MAPPED;
}

static struct target *make_target(const struct step *steps, size_t count, u32 state)
{
	struct target *target = target_create(&(struct target_spec){ .path = "code" });
	u32 *code = arena_alloc(&target->arena, count * sizeof(*code));
	u64 *words = arena_alloc(&target->arena, STACK_WORDS * sizeof(*words));

	for (size_t i = 0; i < count; i++)
		code[i] = steps[i].insn;
	for (size_t i = 0; i < STACK_WORDS; i++)
		words[i] = STALE;
	if (state & SAVED) {
		words[STACK_WORDS - 2] = CALLER_FP;
		words[STACK_WORDS - 1] = SIGNED;
	}
	target->arch = &arch_aarch64;
	target->return_mask = BIT(48) - 1;
	target_add_segment(target, CODE, CODE + count * sizeof(*code), (const u8 *)code,
			   SEGMENT_READ | SEGMENT_EXEC);
	target_add_segment(target, STACK, TOP, (const u8 *)words, SEGMENT_READ | SEGMENT_WRITE);
	target_seal(target);
	return target;
}

static struct frame stopped_at(const struct step *step, u64 pc)
{
	struct frame frame = { regs_unknown(&arch_aarch64) };

	for (u32 reg = 0; reg < NR_A64_REGS; reg++)
		regs_set(&frame.regs, reg, STALE, 0);
	if (!(step->state & CLOBBERED)) {
		regs_set(&frame.regs, A64_FP, step->state & LINKED ? TOP - 16 : CALLER_FP, 0);
		regs_set(&frame.regs, A64_LR, SIGNED, 0);
	}
	regs_set(&frame.regs, A64_X8, step->x8, 0);
	frame_set_sp(&frame, TOP - step->depth);
	frame_set_pc(&frame, pc);
	frame.flags = step->state & AFTER_CALL ? 0 : FRAME_INTERRUPTED;
	return frame;
}

static void check_each_step(const struct step *steps, size_t count, u64 frame_size)
{
	for (size_t i = 0; i < count; i++) {
		struct frame frame = stopped_at(&steps[i], CODE + i * A64_INSN_SIZE);
		struct frame caller = { regs_unknown(&arch_aarch64) };
		struct jit_code code = {
			.target = make_target(steps, count, steps[i].state),
			.start = CODE,
			.end = CODE + count * A64_INSN_SIZE,
			.frame_size = frame_size,
			.built_at = UINT64_MAX, /* so that the frame's size is never guessed at */
			.is_method = frame_size,
			.context = (void *)steps,
			.is_generated = is_generated,
			.has_map = has_map,
		};

		if (!jvm_aarch64.leave_running(&code, &frame, &caller) ||
		    frame_pc(&caller) != RETURN || frame_sp(&caller) != TOP ||
		    !regs_has(&caller.regs, A64_FP) || frame_fp(&caller) != CALLER_FP)
			fail_msg("the caller is wrong at instruction %zu", i);
		target_destroy(code.target);
	}
}

static void prolog_body_and_epilog(void **state)
{
	check_each_step(small_method, ARRAY_SIZE(small_method), 48);
}

static void a_large_frame_that_pushes_and_never_returns(void **state)
{
	check_each_step(endless_method, ARRAY_SIZE(endless_method), 4112);
}

static void a_stub_with_a_loop(void **state)
{
	check_each_step(stub, ARRAY_SIZE(stub), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(prolog_body_and_epilog),
		cmocka_unit_test(a_large_frame_that_pushes_and_never_returns),
		cmocka_unit_test(a_stub_with_a_loop),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
