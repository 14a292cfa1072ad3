/*
 * All that the inspector knows about a processor is in one const table, target->arch. The layers
 * above name no register. Only little-endian processors with 64-bit pointers fit.
 *
 * To add one:
 *  1. Write NAME.h with its registers and NAME.c with its table, and list the table in arch.c.
 *     Raise MAX_REGS if it has more registers.
 *  2. Add its decoder to capstone.c.
 *  3. Port each runtime's frames. Until then it refuses the processor with target_require_arch().
 *  4. Name it in ARCH_NAMES, and test on real dumps.
 */
#ifndef ARCH_ARCH_H
#define ARCH_ARCH_H

#include "inspector/base/types.h"

#define ARCH_NAMES "x86-64 and arm64"

/* The most general registers that any table has. Every frame has room for this many. */
#define MAX_REGS 33
/* No register, or one that is not a general register. It has a bit in a mask, but is never known. */
#define NO_REG 63

/* Small register sets that only some processors have. The value is the set's last word. */
enum extra_set {
	EXTRA_THREAD_POINTER,
	EXTRA_SIGNATURE_MASK, /* the bits of a return address that hold its signature */
	NR_EXTRA_SETS,
};

/* The most bytes in a set of each kind. */
#define MAX_GENERAL_SET 272
#define MAX_VECTOR_SET	528
#define MAX_EXTRA_SET	16

/* The kernel's register sets, as ptrace gives them and as the notes of a core hold them. */
struct regset_layout {
	u32 general_size;	/* NT_PRSTATUS */
	u8 words[MAX_REGS];	/* the index of each register among its 64-bit words */
	u8 thread_pointer_word; /* and of the thread pointer, unless that has a set of its own */
	u32 vector_size;	/* NT_FPREGSET */
	u32 vector_offset;	/* of the first vector register in it */
	struct {
		u32 type, size; /* of its note; 0 if the processor has no such set */
	} extras[NR_EXTRA_SETS];
};

/* How to find the caller of a frame that has no unwind information. Offsets count from a register. */
struct step_guess {
	u32 return_address;
	u32 caller_sp;
	bool sp_is_unsure; /* @caller_sp is only a lower bound */
};

/* What the kernel pushes for a signal handler. Offsets count from the trampoline's stack pointer. */
struct signal_frame_layout {
	u32 siginfo;
	u32 trap_number; /* of the thread's last trap; 0 if the frame has none */
	u32 page_fault;	 /* the trap number of a page fault */
	u32 fault_address;
	u32 max_size; /* with the state of all vector registers */
	/* Where no unwind information describes the trampoline: its code, and the saved registers. */
	u64 trampoline;
	u32 regs; /* in the order of their numbers */
};

struct tls_layout {
	u32 dtv_offset;	       /* of glibc's pointer to the DTV, from the thread pointer */
	s32 descriptor_offset; /* glibc's descriptor of the thread begins here, or a little above */
	/* The relocations that store a variable's offset from the thread pointer, and its range. */
	u32 offset_relocation, descriptor_relocation;
	s64 min_offset, max_offset;
};

enum syscall_kind {
	SYSCALL_OTHER,
	SYSCALL_FUTEX,
	SYSCALL_SLEEP,	     /* nanosleep() */
	SYSCALL_CLOCK_SLEEP, /* clock_nanosleep() */
	SYSCALL_RESTART,     /* a timed wait that goes on after a stop */
	SYSCALL_IO,
	SYSCALL_POLL, /* ppoll(), where it also stands for pause() */
	SYSCALL_IDLE, /* it waits for events, connections or signals */
};

/* The system call in which a thread was stopped. */
struct syscall_layout {
	u8 number_word;	 /* its index in the general set */
	u32 instruction; /* the syscall opcode; 0 if the number is negative outside a call */
	u8 arguments[4]; /* registers */
	u32 nr_kinds;
	const u8 *kinds; /* an enum syscall_kind for each number */
};

struct arch {
	const char *name;     /* for messages */
	const char *platform; /* the string that AT_PLATFORM points to */
	u16 machine;	      /* e_machine in ELF headers */
	u64 page_size;	      /* for a dump that does not state its own */
	u32 address_bits;     /* a valid address is sign-extended from this many bits */
	u64 ignored_bits;     /* the tag bits of a data address, which the CPU ignores */
	bool signs_returns;   /* in the bits above the address space; see target->return_mask */

	/* General registers have DWARF's numbers, and a mask has a bit for each. The pc is last. */
	u32 nr_regs;
	const char *reg_names[MAX_REGS];
	u32 sp, pc, fp;
	u32 link_reg;	/* in which a call leaves the return address, or NO_REG */
	u32 result_reg; /* in which a function returns a pointer */
	u64 callee_saved;
	u32 red_zone; /* a function that calls nothing may keep data this far below sp */
	/* Vector registers have 128 bits, and DWARF's numbers from @first_vector_reg on. */
	u32 first_vector_reg, nr_vector_regs;

	struct regset_layout regsets;
	struct step_guess leaf; /* from sp, if nothing is pushed and there is no link register */
	struct step_guess frame_record; /* from fp, which points to the caller's fp */
	struct signal_frame_layout signal_frame;
	struct tls_layout tls;
	struct syscall_layout syscalls;
	const struct decoder_ops *decoder;
};

static inline u64 arch_all_regs(const struct arch *arch)
{
	return BIT(arch->nr_regs) - 1;
}

/* The table for an ELF header's e_machine, or NULL. */
const struct arch *arch_of_machine(u16 machine);
/* The processor that heapscope was built for, and so that of a live process. */
const struct arch *arch_of_host(void);

#endif
