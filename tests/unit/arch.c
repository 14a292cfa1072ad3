/* The processor's table, and the page size. The host's own structs are the oracle for offsets. */
#include <elf.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/procfs.h>
#include <sys/user.h>

#include <cmocka.h>

#include "formats/core_notes.h"
#include "formats/snapshot.h"
#include "inspector/arch/aarch64.h"
#include "inspector/arch/x86_64.h"
#include "inspector/load/load.h"
#include "inspector/target/disasm.h"
#include "inspector/target/module.h"
#include "inspector/target/source.h"
#include "inspector/target/tls.h"
#include "inspector/unwind/unwind.h"

#define CODE  0x10000
#define STACK 0x20000

#define BYTES_OF(x) cursor_make(&(x), sizeof(x))

static struct target *new_target(void)
{
	struct target *target = target_create(&(struct target_spec){ .path = "test" });

	target->program = "test";
	target->arch = &arch_x86_64;
	return target;
}

static void add_memory(struct target *target, u64 address, struct cursor bytes)
{
	target_add_segment(target, address, address + bytes.len, bytes.data,
			   SEGMENT_READ | SEGMENT_EXEC);
}

/* Write @written as a core, destroy it, and read that core. */
static struct target *through_core(struct target *written)
{
	struct target *read = new_target();
	int fd = memfd_create("core", 0);
	struct error err;
	struct sink sink;

	target_seal(written);
	assert_int_equal(sink_open(&sink, fd, NULL, "core", &err), 0);
	assert_int_equal(snapshot_write(written, &sink, &err), 0);
	sink_close(&sink);
	target_destroy(written);
	assert_int_equal(mapped_file_adopt(&read->file, fd, "core", &err), 0);
	assert_int_equal(source_load(read, &err), 0);
	return read;
}

static void offsets_are_the_kernels(void **state)
{
	const struct signal_frame_layout *frame = &arch_of_host()->signal_frame;
	siginfo_t info = { .si_signo = SIGBUS, .si_code = SI_TKILL };
	struct crash crash;

	assert_int_equal(prstatus_size(arch_of_host()), sizeof(struct elf_prstatus));
	assert_int_equal(PRSTATUS_CURRENT_SIGNAL, offsetof(struct elf_prstatus, pr_cursig));
	assert_int_equal(PRSTATUS_TID, offsetof(struct elf_prstatus, pr_pid));
	assert_int_equal(PRSTATUS_REGS, offsetof(struct elf_prstatus, pr_reg));
	assert_int_equal(PRPSINFO_SIZE, sizeof(struct elf_prpsinfo));
	assert_int_equal(PRPSINFO_STATE, offsetof(struct elf_prpsinfo, pr_sname));
	assert_int_equal(PRPSINFO_PID, offsetof(struct elf_prpsinfo, pr_pid));
	assert_int_equal(PRPSINFO_NAME, offsetof(struct elf_prpsinfo, pr_fname));
	assert_int_equal(PRPSINFO_ARGUMENTS, offsetof(struct elf_prpsinfo, pr_psargs));
#ifdef __x86_64__
	assert_int_equal(frame->trap_number, offsetof(ucontext_t, uc_mcontext.gregs[REG_TRAPNO]));
	assert_int_equal(frame->fault_address, offsetof(ucontext_t, uc_mcontext.gregs[REG_CR2]));
#else
	assert_int_equal(frame->regs, sizeof(info) + offsetof(ucontext_t, uc_mcontext.regs));
	assert_int_equal(frame->fault_address,
			 sizeof(info) + offsetof(ucontext_t, uc_mcontext.fault_address));
#endif

	info.si_addr = &info;
	crash = crash_from_siginfo(BYTES_OF(info));
	assert_int_equal(crash.signal, SIGBUS);
	assert_int_equal(crash.code, SI_TKILL);
	assert_int_equal(crash.address, (uintptr_t)&info);
	assert_int_equal(crash_from_siginfo(cursor_make(&info, sizeof(info) - 1)).signal, 0);
}

#ifdef __x86_64__
static void registers_survive_a_core(void **state)
{
	/* Each holds 100 + its number in DWARF. */
	const struct user_regs_struct general = { .rax = 100,
						  .rdx = 101,
						  .rcx = 102,
						  .rbx = 103,
						  .rsi = 104,
						  .rdi = 105,
						  .rbp = 106,
						  .rsp = 107,
						  .r8 = 108,
						  .r9 = 109,
						  .r10 = 110,
						  .r11 = 111,
						  .r12 = 112,
						  .r13 = 113,
						  .r14 = 114,
						  .r15 = 115,
						  .rip = 116,
						  .fs_base = 7 };
	const struct user_fpregs_struct vector = { .xmm_space = { [0] = 1, [62] = 2 } };
	struct thread thread = { .tid = 42, .vector_set = BYTES_OF(vector) };
	struct target *target = new_target();
	struct cursor words;

	thread_set_regs(&thread, target->arch, cursor_make(&general, sizeof(general) - 1));
	assert_false(thread.has_regs);
	thread_set_regs(&thread, target->arch, BYTES_OF(general));
	vec_push(&target->threads, thread);
	target = through_core(target);

	thread = *target_thread(target, 42);
	for (u32 reg = 0; reg < NR_X86_REGS; reg++)
		assert_int_equal(thread.regs[reg], 100 + reg);
	assert_int_equal(thread.thread_pointer, 7);
	words = thread_vector_regs(&thread, target->arch);
	assert_int_equal(words.len, sizeof(vector.xmm_space));
	assert_memory_equal(words.data, vector.xmm_space, words.len);
	target_destroy(target);
}
#endif

static void extra_sets_survive_a_core(void **state)
{
	static const u64 general[34] = { [A64_LR] = 30, [A64_PC] = 32 }, vector[66], pointer = 7;
	/* As a kernel with 39 bits of address space gives them, for data and for code. */
	static const u64 masks[] = { 0, 0x7fff8000000000 };
	struct thread thread = { .tid = 42, .vector_set = BYTES_OF(vector) };
	struct target *target = new_target();

	target->arch = &arch_aarch64;
	thread_set_regs(&thread, target->arch, BYTES_OF(general));
	thread_set_extra(&thread, target->arch, NT_ARM_TLS, BYTES_OF(pointer));
	thread_set_extra(&thread, target->arch, NT_ARM_PAC_MASK, BYTES_OF(masks));
	thread_set_extra(&thread, target->arch, NT_ARM_TLS, cursor_make(masks, 7));
	vec_push(&target->threads, thread);
	target = through_core(target);

	thread = *target_thread(target, 42);
	assert_int_equal(thread.regs[A64_LR], 30);
	assert_int_equal(thread.regs[A64_PC], 32);
	assert_int_equal(thread.thread_pointer, 7);
	assert_int_equal(target->return_mask, BIT(39) - 1);
	target_destroy(target);
}

/* A core that states @page_size, of a small library whose first 64 KiB are mapped twice. */
static struct target *core_with_pages(u64 page_size)
{
	const u64 auxv[] = { AT_PAGESZ, page_size, AT_NULL, 0 };
	struct target *target = new_target();

	target->auxv = BYTES_OF(auxv);
	add_memory(target, STACK, BYTES_OF(auxv));
	target_add_mapping(target, MiB, MiB + 64 * KiB, 0, "/small.so");
	target_add_mapping(target, MiB + 64 * KiB, MiB + 128 * KiB, 0, "/small.so");
	target_add_mapping(target, 2 * MiB, 3 * MiB, 192 * KiB, "/data");
	return through_core(target);
}

static void a_core_has_its_own_page_size(void **state)
{
	struct target *target = core_with_pages(64 * KiB);

	assert_int_equal(target->page_size, 64 * KiB);
	assert_ptr_equal(module_at(target, MiB), module_at(target, MiB + 64 * KiB));
	assert_int_equal(target_mapping(target, 2 * MiB)->offset, 192 * KiB);
	assert_int_equal(target_segment(target, STACK)->data - target->file.data, 64 * KiB);
	target_destroy(target);
}

static void an_impossible_page_size_is_ignored(void **state)
{
	static const u64 sizes[] = { 0, 1, 2 * KiB, 12 * KiB, GiB, UINT64_MAX };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct target *target = core_with_pages(sizes[i]);

		assert_int_equal(target->page_size, 4 * KiB);
		assert_ptr_not_equal(module_at(target, MiB), module_at(target, MiB + 64 * KiB));
		target_destroy(target);
	}
}

static void accesses_of_instructions(void **state)
{
	static const struct {
		u8 code[MAX_INSN_BYTES];
		u32 operand;
		enum operand_access access;
	} cases[] = {
		{ { 0x89, 0x07 }, 0, ACCESS_WRITE },		 /* mov [rdi], eax */
		{ { 0x8b, 0x07 }, 1, ACCESS_READ },		 /* mov eax, [rdi] */
		{ { 0x01, 0x07 }, 0, ACCESS_WRITE },		 /* add [rdi], eax */
		{ { 0x39, 0x07 }, 0, ACCESS_READ },		 /* cmp [rdi], eax */
		{ { 0xff, 0x17 }, 0, ACCESS_READ },		 /* call [rdi] */
		{ { 0xf3, 0xa4 }, 0, ACCESS_WRITE },		 /* rep movsb */
		{ { 0xc5, 0xfe, 0x7f, 0x07 }, 0, ACCESS_WRITE }, /* vmovdqu [rdi], ymm0 */
		{ { 0x0f, 0xb1, 0x07 }, 0, ACCESS_UNKNOWN },	 /* cmpxchg [rdi], eax */
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct target *target = new_target();
		struct insn insn;

		add_memory(target, CODE, BYTES_OF(cases[i].code));
		assert_int_equal(insn_decode(target, CODE, &insn), 0);
		assert_int_equal(insn.operands[cases[i].operand].kind, OPERAND_MEMORY);
		assert_int_equal(insn.operands[cases[i].operand].access, cases[i].access);
		target_destroy(target);
	}
}

static void blocks_of_thread_locals(void **state)
{
	/* The thread's control block, and then the entries from -1 on. */
	static const u64 memory[][2] = {
		{ STACK, STACK + 32 }, { 2 }, { 9 }, { 0x5000 }, { UINT64_MAX }
	};
	const struct thread thread = { .thread_pointer = STACK };
	struct reader r = { new_target() };

	add_memory(r.target, STACK, BYTES_OF(memory));
	assert_int_equal(dtv_length(&r, &thread), 2);
	assert_int_equal(dtv_block(&r, &thread, 1), 0x5000);
	assert_int_equal(dtv_block(&r, &thread, 2), 0);
	assert_false(r.failed);
	assert_int_equal(dtv_block(&r, &thread, 3), 0);
	assert_true(r.failed);
	target_destroy(r.target);
}

static void a_return_address_loses_its_signature(void **state)
{
	static const u8 call[32] = { 0xe8 };
	static const u64 signed_return = (CODE + 5) | BIT(54);
	struct thread thread = { .has_regs = true, .regs = { [R_SP] = STACK, [R_IP] = 1 } };
	struct target *target = new_target();
	const struct stack *stack;

	target->return_mask = BIT(48) - 1;
	add_memory(target, CODE, BYTES_OF(call));
	add_memory(target, STACK, BYTES_OF(signed_return));
	vec_push(&target->threads, thread);
	stack = thread_stack(target, target->threads.items);
	assert_int_equal(stack->frames.len, 2);
	assert_int_equal(frame_pc(&stack->frames.items[1]), CODE + 5);
	assert_int_equal(frame_sp(&stack->frames.items[1]), STACK + 8);
	target_destroy(target);
}

static void runtimes_refuse_another_processor(void **state)
{
	static const char *const libraries[] = { "/libjvm.so", "/libcoreclr.so" };
	struct arch other = arch_x86_64;

	other.name = "toy64";
	for (size_t i = 0; i < ARRAY_SIZE(libraries); i++) {
		struct target *target = new_target();
		struct error err;
		struct heap *heap;

		target->arch = &other;
		target_add_mapping(target, MiB, 2 * MiB, 0, libraries[i]);
		target_seal(target);
		assert_int_equal(heap_open(target, &heap, &err), -ENOTSUP);
		assert_non_null(strstr(err.text, "is from toy64"));
		target_destroy(target);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(offsets_are_the_kernels),
#ifdef __x86_64__
		cmocka_unit_test(registers_survive_a_core),
#endif
		cmocka_unit_test(extra_sets_survive_a_core),
		cmocka_unit_test(a_core_has_its_own_page_size),
		cmocka_unit_test(an_impossible_page_size_is_ignored),
		cmocka_unit_test(accesses_of_instructions),
		cmocka_unit_test(blocks_of_thread_locals),
		cmocka_unit_test(a_return_address_loses_its_signature),
		cmocka_unit_test(runtimes_refuse_another_processor),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
