/* The numbers are those of Arm's ABI for the 64-bit architecture and of Linux's arch/arm64. */
#include "inspector/arch/aarch64.h"

#include <elf.h>

#define SVC_0	       0xd4000001
#define MOV_SIGRETURN  0xd2801168 /* mov x8, #139 */
#define MAX_STATIC_TLS (16 * MiB)

_Static_assert(NR_A64_REGS <= MAX_REGS, "a frame must have room for all registers");

static const u8 syscall_kinds[] = {
	[22] = SYSCALL_IDLE,	     /* epoll_pwait */
	[25] = SYSCALL_IO,	     /* fcntl */
	[32] = SYSCALL_IO,	     /* flock */
	[56] = SYSCALL_IO,	     /* openat */
	[63 ... 68] = SYSCALL_IO,    /* read to pwrite64 */
	[72] = SYSCALL_IO,	     /* pselect6 */
	[73] = SYSCALL_POLL,	     /* ppoll */
	[82 ... 83] = SYSCALL_IO,    /* fsync, fdatasync */
	[95] = SYSCALL_IO,	     /* waitid */
	[98] = SYSCALL_FUTEX,	     /* futex */
	[101] = SYSCALL_SLEEP,	     /* nanosleep */
	[115] = SYSCALL_CLOCK_SLEEP, /* clock_nanosleep */
	[128] = SYSCALL_RESTART,     /* restart_syscall */
	[133] = SYSCALL_IDLE,	     /* rt_sigsuspend */
	[137] = SYSCALL_IDLE,	     /* rt_sigtimedwait */
	[202] = SYSCALL_IDLE,	     /* accept */
	[203] = SYSCALL_IO,	     /* connect */
	[206 ... 207] = SYSCALL_IO,  /* sendto, recvfrom */
	[211 ... 212] = SYSCALL_IO,  /* sendmsg, recvmsg */
	[242] = SYSCALL_IDLE,	     /* accept4 */
	[260] = SYSCALL_IO,	     /* wait4 */
	[426] = SYSCALL_IDLE,	     /* io_uring_enter */
	[441] = SYSCALL_IDLE,	     /* epoll_pwait2 */
};

const struct arch arch_aarch64 = {
	.name = "arm64",
	.platform = "aarch64",
	.machine = EM_AARCH64,
	.page_size = 4 * KiB,
	.address_bits = 49,
	.ignored_bits = 0xffull << 56,
	.signs_returns = true,

	.nr_regs = NR_A64_REGS,
	.reg_names = { "x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",  "x10",
		       "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
		       "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp",  "pc" },
	.sp = A64_SP,
	.pc = A64_PC,
	.fp = A64_FP,
	.link_reg = A64_LR,
	.result_reg = A64_X0,
	.callee_saved = BIT(A64_FP + 1) - BIT(A64_X19),
	.first_vector_reg = 64,
	.nr_vector_regs = 32,

	.regsets = {
		.general_size = 272,
		.words = { 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
			   17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32 },
		.vector_size = 528,
		.extras = { [EXTRA_THREAD_POINTER] = { NT_ARM_TLS, 8 },
			    [EXTRA_SIGNATURE_MASK] = { NT_ARM_PAC_MASK, 16 } },
	},
	/* GCC puts the record below the locals, so the caller's sp may be anywhere above it. */
	.frame_record = { .return_address = 8, .caller_sp = 16, .sp_is_unsure = true },
	/* A siginfo, and then a ucontext. */
	.signal_frame = {
		.siginfo = 0,
		.fault_address = 304,
		.max_size = 16 * KiB,
		.trampoline = (u64)SVC_0 << 32 | MOV_SIGRETURN,
		.regs = 312,
	},
	/* The static blocks lie above the thread pointer, and the thread's descriptor below it. */
	.tls = {
		.dtv_offset = 0,
		.descriptor_offset = -2048,
		.offset_relocation = R_AARCH64_TLS_TPREL,
		.descriptor_relocation = R_AARCH64_TLSDESC,
		.min_offset = 16,
		.max_offset = MAX_STATIC_TLS,
	},
	.syscalls = {
		.number_word = A64_X8,
		.instruction = SVC_0,
		.arguments = { 0, 1, 2, 3 },
		.nr_kinds = ARRAY_SIZE(syscall_kinds),
		.kinds = syscall_kinds,
	},
	.decoder = &aarch64_decoder,
};
