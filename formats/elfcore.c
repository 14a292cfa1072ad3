/*
 * ELF cores, as the kernel, gcore and createdump write them. The headers are parsed with a cursor
 * because libelf does not report a truncated file or table, which we need to detect.
 */
#include <elf.h>
#include <signal.h>

#include "formats/core_notes.h"
#include "formats/mangled.h"
#include "formats/snapshot.h"
#include "inspector/base/text.h"
#include "inspector/target/module.h"
#include "inspector/target/source.h"
#include "inspector/target/tls.h"

/* How many more bytes a damaged core may have lost after its notes or its main stack. */
#define MAX_LATER_LOSS 64

struct core {
	struct target *target;
	struct cursor file;
	u64 size; /* according to its headers */
	u64 notes_offset;
	bool notes_cut;
	struct cursor snapshot_note;
};

static bool core_probe(struct cursor file)
{
	return cursor_starts_with(file, ELFMAG);
}

static const char *machine_name(u16 machine)
{
	switch (machine) {
	case EM_386:
		return "32-bit x86";
	case EM_ARM:
		return "32-bit Arm";
	case EM_AARCH64:
		return "big-endian arm64";
	case EM_LOONGARCH:
		return "LoongArch";
	case EM_MIPS:
		return "MIPS";
	case EM_RISCV:
		return "RISC-V";
	case EM_PPC64:
		return "PowerPC";
	case EM_S390:
		return "s390";
	default:
		return "another processor";
	}
}

static int check_header(const struct target *target, const Elf64_Ehdr *header, struct error *err)
{
	bool swap = header->e_ident[EI_DATA] == ELFDATA2MSB;
	u16 type = swap ? __builtin_bswap16(header->e_type) : header->e_type;
	u16 machine = swap ? __builtin_bswap16(header->e_machine) : header->e_machine;

	if (type != ET_CORE)
		return error_set(
			err, -EINVAL,
			"'%s' is a program or a library, not a core dump; take one with 'heapscope snapshot -p PID -o FILE'",
			target->name);
	if (header->e_ident[EI_CLASS] != ELFCLASS64)
		return error_set(err, -ENOTSUP,
				 "'%s' is a core of a 32-bit process; only " ARCH_NAMES
				 " are supported, so run the 64-bit build and dump that",
				 target->name);
	if (!arch_of_machine(machine) || swap)
		return error_set(
			err, -ENOTSUP,
			"'%s' is a core from %s; only " ARCH_NAMES
			" are supported, so dump the program there (for Java, an hprof file works from anywhere)",
			target->name, machine_name(machine));
	if (header->e_phentsize != sizeof(Elf64_Phdr))
		return error_set(err, -EBADMSG,
				 "'%s' is damaged: its program headers have an invalid size (%u)",
				 target->name, header->e_phentsize);
	return 0;
}

/* A count of 65,535 or more is in the first section header, which the kernel writes last. */
static u64 count_headers(struct cursor file, const Elf64_Ehdr *header)
{
	Elf64_Shdr section;
	Elf64_Phdr phdr;
	u64 end = file.len, count = 0;

	if (header->e_phnum != PN_XNUM)
		return header->e_phnum;
	cursor_seek(&file, header->e_shoff);
	if (header->e_shoff && cursor_read(&file, &section, sizeof(section)))
		return section.sh_info;
	/* It was cut off, but the table ends where the first segment begins. */
	file.failed = false;
	cursor_seek(&file, header->e_phoff);
	for (; cursor_read(&file, &phdr, sizeof(phdr)) && file.pos <= end; count++)
		if (phdr.p_filesz)
			end = MIN(end, phdr.p_offset);
	return file.failed ? UINT64_MAX : count;
}

static void promise(struct core *core, u64 offset, u64 size)
{
	if (size && offset + size > core->size)
		core->size = offset + size;
}

static void add_load(struct core *core, const Elf64_Phdr *load)
{
	u32 flags = load->p_flags & (SEGMENT_READ | SEGMENT_WRITE | SEGMENT_EXEC);
	u64 dumped = MIN(load->p_filesz, load->p_memsz), start = load->p_vaddr, present = 0;

	if (start + load->p_memsz < start)
		return;
	if (load->p_offset < core->file.len) {
		present = MIN(dumped, core->file.len - load->p_offset);
		target_add_segment(core->target, start, start + present,
				   core->file.data + load->p_offset, flags);
	}
	target_add_segment(core->target, start + present, start + dumped, NULL,
			   flags | SEGMENT_CUT);
	target_add_segment(core->target, start + dumped, start + load->p_memsz, NULL, flags);
	core->target->memory_cut |= present < dumped;
}

static void read_thread(struct target *target, struct cursor note)
{
	const u8 *status = cursor_take(&note, prstatus_size(target->arch));
	struct thread thread = {};

	if (!status)
		return;
	thread.tid = load32(status + PRSTATUS_TID);
	cursor_seek(&note, PRSTATUS_REGS);
	thread_set_regs(&thread, target->arch, note);
	/*
	 * The kernel gives all threads the signal and puts the one that took it first; createdump
	 * gives it to that one alone. A debugger's own stop is no crash.
	 */
	if (!target->crash.signal) {
		int signal = (s16)load16(status + PRSTATUS_CURRENT_SIGNAL)
				     ?: (s32)load32(status + PRSTATUS_SIGNAL);

		if (signal > 0 && signal < NSIG && signal != SIGSTOP)
			target->crash = (struct crash){ .signal = signal, .tid = thread.tid };
	}
	vec_push(&target->threads, thread);
}

static void read_process(struct target *target, struct cursor note)
{
	const char *info = cursor_take(&note, PRPSINFO_SIZE);

	if (!info)
		return;
	target->pid = (s32)load32(info + PRPSINFO_PID);
	target->program =
		arena_printf(&target->arena, "%.*s", PRPSINFO_NAME_SIZE, info + PRPSINFO_NAME);
}

static void read_signal(struct target *target, struct cursor note)
{
	struct crash info = crash_from_siginfo(note);

	if (!target->crash.signal || vec_last(&target->threads).tid != target->crash.tid ||
	    info.signal != target->crash.signal)
		return;
	target->crash.code = info.code;
	/* A signal that a process sent has its sender in place of an address. */
	if (info.code > 0)
		target->crash.address = info.address;
}

static void read_files(struct target *target, struct cursor note)
{
	u64 count = cursor_u64(&note), page_size = cursor_u64(&note);
	struct cursor ranges = cursor_sub(&note, MIN(count, note.len) * 3 * sizeof(u64));

	while (cursor_left(&ranges)) {
		u64 start = cursor_u64(&ranges), end = cursor_u64(&ranges),
		    page = cursor_u64(&ranges);
		const char *path = cursor_string(&note);

		if (!path)
			break;
		target_add_mapping(target, start, end, page * page_size, path);
	}
	if (note.failed)
		target_warn(target, "the dump's list of mapped files is damaged");
}

static bool is_owner(const char *name, u64 size, const char *owner)
{
	return name && size == strlen(owner) + 1 && !memcmp(name, owner, size - 1);
}

static void read_notes(struct core *core, const Elf64_Phdr *header)
{
	struct target *target = core->target;
	struct cursor notes = core->file;

	core->notes_offset = header->p_offset;
	cursor_seek(&notes, header->p_offset);
	core->notes_cut |= header->p_filesz > cursor_left(&notes);
	notes = cursor_sub(&notes, MIN(header->p_filesz, cursor_left(&notes)));
	while (cursor_left(&notes)) {
		u64 name_size = cursor_u32(&notes), size = cursor_u32(&notes);
		u32 type = cursor_u32(&notes);
		const char *name = cursor_take(&notes, ALIGN(name_size, 4));
		struct cursor note = cursor_sub(&notes, size);

		cursor_take(&notes, -size % 4);
		if (type == SNAPSHOT_NOTE_TYPE && is_owner(name, name_size, SNAPSHOT_NOTE_NAME))
			core->snapshot_note = note;
		if (is_owner(name, name_size, "LINUX") && target->threads.len)
			thread_set_extra(&vec_last(&target->threads), target->arch, type, note);
		if (note.failed || !is_owner(name, name_size, "CORE"))
			continue;
		if (type == NT_PRSTATUS)
			read_thread(target, note);
		else if (type == NT_FPREGSET && target->threads.len)
			vec_last(&target->threads).vector_set = note;
		else if (type == NT_PRPSINFO)
			read_process(target, note);
		else if (type == NT_SIGINFO)
			read_signal(target, note);
		else if (type == NT_AUXV)
			target->auxv = note;
		else if (type == NT_FILE)
			read_files(target, note);
	}
}

/*
 * Whether the @size bytes of @mark are found before @offset, where they belong. If the file ends
 * before @offset, look only where they would be if all the missing bytes were lost before them.
 */
static bool has_moved(const struct core *core, u64 offset, const char *mark, size_t size)
{
	u64 missing = core->size - core->file.len, from = offset - MIN(offset, missing);
	struct cursor file = core->file;
	const void *bytes;

	cursor_seek(&file, offset);
	bytes = cursor_take(&file, size);
	if (bytes && !memcmp(bytes, mark, size))
		return false;
	return from < file.len &&
	       memmem(file.data + from,
		      bytes ? offset - from + size : MIN(file.len - from, size + MAX_LATER_LOSS),
		      mark, size);
}

/* The kernel puts the processor's name at the top of the main thread's stack, near a core's end. */
static u64 platform_offset(const struct core *core, const Elf64_Ehdr *header, u64 count)
{
	u64 address = target_auxv(core->target, AT_PLATFORM);
	struct cursor table = core->file;
	Elf64_Phdr phdr;

	cursor_seek(&table, header->e_phoff);
	while (count-- && cursor_read(&table, &phdr, sizeof(phdr)))
		if (phdr.p_type == PT_LOAD && address - phdr.p_vaddr < phdr.p_filesz)
			return phdr.p_offset + (address - phdr.p_vaddr);
	return 0;
}

/* Whether a short file lost bytes from its middle, which moves known strings to lower offsets. */
static bool has_lost_middle(const struct core *core, const Elf64_Ehdr *header, u64 count)
{
	const char *name = core->target->arch->platform;
	u64 platform = platform_offset(core, header, count);

	if (core->notes_offset &&
	    has_moved(core, core->notes_offset + sizeof(Elf64_Nhdr), "CORE\0\0\0", 8))
		return true;
	if (platform && has_moved(core, platform, name, strlen(name) + 1))
		return true;
	vec_for_each(module, &core->target->modules) {
		struct cursor file = (*module)->embedded;

		if (file.len >= SELFMAG && !cursor_starts_with(file, ELFMAG))
			return has_moved(core, file.data - core->file.data, ELFMAG, SELFMAG);
	}
	return false;
}

static void report_cut(const struct core *core)
{
	struct target *target = core->target;

	target->cut_bytes = core->size - core->file.len;
	/* heapscope never leaves a partial snapshot, so one that is short was cut in copying. */
	target_warn(target, "the dump is cut short: its last %s are missing%s; %s",
		    format_bytes(target->cut_bytes).text,
		    core->notes_cut ? ", including threads and mapped files" : "",
		    target->is_snapshot
			    ? "copy or take the snapshot again"
			    : "check 'ulimit -c' and the free space where it was written");
}

static int core_load(struct target *target, struct error *err)
{
	struct core core = { target, cursor_make(target->file.data, target->file.size) };
	struct cursor table = core.file;
	Elf64_Ehdr header;
	u64 count;
	int ret;

	if (!cursor_read(&table, &header, sizeof(header)))
		goto err_cut;
	ret = refuse_if_mangled(target, err) ?: check_header(target, &header, err);
	if (ret)
		return ret;
	target->arch = arch_of_machine(header.e_machine);
	count = count_headers(core.file, &header);
	cursor_seek(&table, header.e_phoff);
	if (count > cursor_left(&table) / sizeof(Elf64_Phdr))
		goto err_cut;
	while (count--) {
		Elf64_Phdr phdr;

		cursor_read(&table, &phdr, sizeof(phdr));
		promise(&core, phdr.p_offset, phdr.p_filesz);
		target->is_snapshot |= phdr.p_type == PT_SNAPSHOT_FILES;
		if (phdr.p_type == PT_LOAD)
			add_load(&core, &phdr);
		else if (phdr.p_type == PT_NOTE && !target->threads.len)
			read_notes(&core, &phdr);
	}
	target_seal(target);
	find_thread_pointers(target);
	target->is_snapshot |= core.snapshot_note.data != NULL;
	promise(&core, header.e_shoff, (u64)header.e_shnum * header.e_shentsize);
	promise(&core, 0, snapshot_read_note(target, core.snapshot_note));
	if (core.size <= core.file.len)
		return 0;
	if (has_lost_middle(&core, &header, count))
		return refuse_shortened(target, err);
	report_cut(&core);
	return 0;

err_cut:
	return error_set(err, -EBADMSG,
			 "'%s' is cut short within its headers; copy or take the dump again",
			 target->name);
}

static const struct source_ops core_source = {
	.name = "ELF core",
	.probe = core_probe,
	.load = core_load,
};
REGISTER_SOURCE(core_source);
