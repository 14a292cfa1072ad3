/* One frame of a stack: its registers, and its place in the source. The unwinder finds them. */
#ifndef TARGET_FRAME_H
#define TARGET_FRAME_H

#include "inspector/target/target.h"

/* How many functions one frame can be shown as, the inlined ones included. */
#define MAX_PLACES 32

/* The registers as one frame sees them. Begin with regs_unknown(). */
struct regs {
	const struct arch *arch;
	u64 known; /* a bit for each register */
	u64 value[MAX_REGS];
	/* Where in memory each value lies; 0 if it is still in the register. */
	u64 saved_at[MAX_REGS];
};

static inline struct regs regs_unknown(const struct arch *arch)
{
	return (struct regs){ .arch = arch };
}

/* @reg may be any number, such as one from DWARF. */
static inline bool regs_has(const struct regs *regs, u64 reg)
{
	return reg < MAX_REGS && (regs->known & BIT(reg));
}

static inline void regs_set(struct regs *regs, u32 reg, u64 value, u64 saved_at)
{
	regs->value[reg] = value;
	regs->saved_at[reg] = saved_at;
	regs->known |= BIT(reg);
}

/* Take @reg from the word at @address. If that is not in the dump: false, and @reg is unknown. */
static inline bool regs_load(struct regs *regs, struct target *target, u32 reg, u64 address)
{
	u64 value;
	bool present = target_read(target, address, &value, sizeof(value));

	regs_set(regs, reg, value, address);
	if (!present)
		regs->known &= ~BIT(reg);
	return present;
}

/* It was stopped at its pc, by the dump or by a signal. Any other pc is a return address. */
#define FRAME_INTERRUPTED 0x1u
/* It is in code that the runtime generated, and the runtime's step() found its caller. */
#define FRAME_RUNTIME 0x2u
/* The trampoline to which a signal handler returns. */
#define FRAME_SIGNAL 0x4u
/* It came from resume(), so native frames before it may be missing. */
#define FRAME_RESUMED 0x8u
/* Found with no unwind information, from a return address on the stack that follows a call. */
#define FRAME_GUESSED 0x10u
/* It was found through a frame pointer, and its true sp may be higher. A native step corrects it. */
#define FRAME_SP_UNSURE 0x20u

struct frame {
	struct regs regs; /* the pc and sp are always known */
	u64 cfa;	  /* where it ends: its caller's stack pointer; 0 if the walk failed here */
	u32 flags;
	u64 data[3]; /* the runtime's, such as the method; zero at first */
};

static inline u64 frame_pc(const struct frame *frame)
{
	return frame->regs.value[frame->regs.arch->pc];
}

static inline u64 frame_sp(const struct frame *frame)
{
	return frame->regs.value[frame->regs.arch->sp];
}

static inline void frame_set_pc(struct frame *frame, u64 pc)
{
	regs_set(&frame->regs, frame->regs.arch->pc, pc, 0);
}

static inline void frame_set_sp(struct frame *frame, u64 sp)
{
	regs_set(&frame->regs, frame->regs.arch->sp, sp, 0);
}

/* An address within the instruction that the frame is executing: for a caller, within the call. */
static inline u64 frame_site(const struct frame *frame)
{
	return frame_pc(frame) - !(frame->flags & (FRAME_INTERRUPTED | FRAME_SIGNAL));
}

/* A function and a position in it. The strings last as long as the target or the heap. */
struct place {
	const char *function; /* or NULL */
	const char *file;     /* or NULL */
	u32 line;	      /* or 0 */
	const char *module;   /* the library or assembly, or NULL */
};

#endif
