/*
 * All that the inspector knows about a processor is in one const table, target->arch. The layers
 * above name no register. Only little-endian processors with 64-bit pointers fit.
 *
 * To add one:
 *  1. Write NAME.h with its registers and NAME.c with its table, and list the table in arch.c.
 *     Raise MAX_REGS if it has more registers.
 *  2. Add its decoder to capstone.c. If its PLT entries are more than one indirect jump, extend
 *     linkage_slot() in unwind/frame_names.c.
 *  3. If a call leaves the return address in a register, extend guess_leaf() in unwind/unwind.c and
 *     cfi_step(). If the thread pointer has a note of its own, read it in formats/elfcore.c, write
 *     it in formats/snapshot_write.c, and fetch it in plugins/live/pause.c.
 *  4. Port each runtime's frames, and then remove its call of target_require_arch().
 *  5. Update the messages that say "only x86-64", and test on real dumps.
 */
#ifndef ARCH_ARCH_H
#define ARCH_ARCH_H

#include "inspector/base/types.h"

/* The most general registers that any table has. Every frame has room for this many. */
#define MAX_REGS 17
/* No register, or one that is not a general register. It has a bit in a mask, but is never known. */
#define NO_REG 63

/* The kernel's register sets, as ptrace gives them and as the notes of a core hold them. */
struct regset_layout {
	u32 general_size;	/* NT_PRSTATUS */
	u8 words[MAX_REGS];	/* the index of each register among its 64-bit words */
	u8 thread_pointer_word; /* and of the thread pointer */
	u32 vector_size;	/* NT_FPREGSET */
	u32 vector_offset;	/* of the first vector register in it */
};

/* How to find the caller of a frame that has no unwind information. Offsets count from a register. */
struct step_guess {
	u32 return_address;
	u32 caller_sp;
};

/* What the kernel pushes for a signal handler. Offsets count from the trampoline's stack pointer. */
struct signal_frame_layout {
	u32 siginfo;
	u32 trap_number; /* of the thread's last trap */
	u32 page_fault;	 /* the trap number of a page fault */
	u32 fault_address;
	u32 max_size; /* with the state of all vector registers */
};

struct tls_layout {
	u32 dtv_offset; /* of glibc's pointer to the DTV, from the thread pointer */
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
	SYSCALL_IDLE, /* it waits for events, connections or signals */
};

/* The system call in which a thread was stopped. */
struct syscall_layout {
	u8 number_word;	 /* its index in the general set; the word is negative outside a call */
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
	u64 pointer_mask;     /* clears the signature of a return address */

	/* General registers have DWARF's numbers, and a mask has a bit for each. The pc is last. */
	u32 nr_regs;
	const char *reg_names[MAX_REGS];
	u32 sp, pc, fp;
	u32 result_reg; /* in which a function returns a pointer */
	u64 callee_saved;
	u32 red_zone; /* a function that calls nothing may keep data this far below sp */
	/* Vector registers have 128 bits, and DWARF's numbers from @first_vector_reg on. */
	u32 first_vector_reg, nr_vector_regs;

	struct regset_layout regsets;
	struct step_guess leaf;		/* from sp, in a function that has pushed nothing */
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
