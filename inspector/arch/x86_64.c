/* The numbers are those of the System V ABI for x86-64 and of Linux's arch/x86. */
#include "inspector/arch/x86_64.h"

#include <elf.h>

_Static_assert(NR_X86_REGS <= MAX_REGS, "a frame must have room for all registers");

static const u8 syscall_kinds[] = {
	[0] = SYSCALL_IO,	     /* read */
	[1] = SYSCALL_IO,	     /* write */
	[7] = SYSCALL_IO,	     /* poll */
	[17 ... 20] = SYSCALL_IO,    /* pread64 to writev */
	[23] = SYSCALL_IO,	     /* select */
	[34] = SYSCALL_IDLE,	     /* pause */
	[35] = SYSCALL_SLEEP,	     /* nanosleep */
	[42] = SYSCALL_IO,	     /* connect */
	[43] = SYSCALL_IDLE,	     /* accept */
	[44 ... 47] = SYSCALL_IO,    /* sendto to recvmsg */
	[61] = SYSCALL_IO,	     /* wait4 */
	[72 ... 75] = SYSCALL_IO,    /* fcntl to fdatasync */
	[128] = SYSCALL_IDLE,	     /* rt_sigtimedwait */
	[130] = SYSCALL_IDLE,	     /* rt_sigsuspend */
	[202] = SYSCALL_FUTEX,	     /* futex */
	[219] = SYSCALL_RESTART,     /* restart_syscall */
	[230] = SYSCALL_CLOCK_SLEEP, /* clock_nanosleep */
	[232] = SYSCALL_IDLE,	     /* epoll_wait */
	[247] = SYSCALL_IO,	     /* waitid */
	[257] = SYSCALL_IO,	     /* openat */
	[270 ... 271] = SYSCALL_IO,  /* pselect6, ppoll */
	[281] = SYSCALL_IDLE,	     /* epoll_pwait */
	[288] = SYSCALL_IDLE,	     /* accept4 */
	[426] = SYSCALL_IDLE,	     /* io_uring_enter */
	[441] = SYSCALL_IDLE,	     /* epoll_pwait2 */
};

const struct arch arch_x86_64 = {
	.name = "x86-64",
	.platform = "x86_64",
	.machine = EM_X86_64,
	.page_size = 4 * KiB,
	.address_bits = 48,

	.nr_regs = NR_X86_REGS,
	.reg_names = { "rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10",
		       "r11", "r12", "r13", "r14", "r15", "rip" },
	.sp = R_SP,
	.pc = R_IP,
	.fp = R_BP,
	.link_reg = NO_REG,
	.result_reg = R_AX,
	.callee_saved = BIT(R_BX) | BIT(R_BP) | BIT(R_12) | BIT(R_13) | BIT(R_14) | BIT(R_15),
	.red_zone = 128,
	.first_vector_reg = 17,
	.nr_vector_regs = 16,

	.regsets = {
		.general_size = 216,
		.words = { [R_15] = 0, [R_14] = 1, [R_13] = 2, [R_12] = 3, [R_BP] = 4, [R_BX] = 5,
			   [R_11] = 6, [R_10] = 7, [R_9] = 8, [R_8] = 9, [R_AX] = 10, [R_CX] = 11,
			   [R_DX] = 12, [R_SI] = 13, [R_DI] = 14, [R_IP] = 16, [R_SP] = 19 },
		.thread_pointer_word = 21, /* fs_base */
		.vector_size = 512,	   /* as FXSAVE writes it */
		.vector_offset = 160,
	},
	.leaf = { .return_address = 0, .caller_sp = 8 },
	.frame_record = { .return_address = 8, .caller_sp = 16 },
	/* A ucontext, and then a siginfo. */
	.signal_frame = {
		.siginfo = 304,
		.trap_number = 200,
		.page_fault = 14,
		.fault_address = 216, /* cr2 */
		.max_size = 16 * KiB,
	},
	/* The static blocks lie below the thread pointer. */
	.tls = {
		.dtv_offset = 8,
		.offset_relocation = R_X86_64_TPOFF64,
		.descriptor_relocation = R_X86_64_TLSDESC,
		.min_offset = INT64_MIN,
		.max_offset = -1,
	},
	.syscalls = {
		.number_word = 15, /* orig_rax */
		.arguments = { R_DI, R_SI, R_DX, R_10 },
		.nr_kinds = ARRAY_SIZE(syscall_kinds),
		.kinds = syscall_kinds,
	},
	.decoder = &x86_64_decoder,
};
