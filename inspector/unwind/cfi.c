/*
 * libdw parses the tables, and the stepping is ours: libdwfl's walker loses a callee-saved register, takes a failed
 * read for the end of the stack, and follows the frame pointer without saying so.
 */
#include "inspector/unwind/cfi.h"

#include <dwarf.h>

#include "inspector/dwarf/debug_file.h"
#include "inspector/dwarf/location.h"

#define MAX_EH_FRAME_BYTES (256 * MiB)

struct expression {
	const Dwarf_Op *ops;
	size_t len; /* 0 if there is no rule */
};

struct cfi_rules {
	struct expression cfa, regs[MAX_REGS];
	u64 with_rule; /* a bit for each register that has one */
	u64 bias;
	u32 return_column;
	bool signal;
	bool in_link_reg; /* the return address has not been saved, as in a leaf or a prolog */
	bool in_context;  /* the caller's registers are as the kernel saved them for a signal */
};

/* The least that libdw takes for an ELF file with call-frame information; the tables follow. */
struct eh_frame_headers {
	Elf64_Ehdr file;
	Elf64_Phdr index;
};

/* Where the loadable segment around @address ends. */
static u64 load_end(const struct elf_image *image, u64 address)
{
	for (u32 i = 0; i < image->nr_headers; i++) {
		const Elf64_Phdr *load = &image->headers[i];

		if (load->p_type == PT_LOAD &&
		    address - image->bias - load->p_vaddr < load->p_filesz)
			return image->bias + load->p_vaddr + load->p_filesz;
	}
	return address;
}

/* Append the @max bytes at @address to @out, or as many of them as the dump has without a hole. */
static u64 copy_dumped(const struct target *target, u64 address, u64 max, u8 *out)
{
	u64 done = 0;

	for (struct cursor piece; (piece = target_dumped(target, address + done, max - done)).len;
	     done += piece.len)
		memcpy(out + done, piece.data, piece.len);
	return done;
}

static struct eh_frame_headers make_headers(u16 machine, u64 offset, const Elf64_Phdr *index)
{
	struct eh_frame_headers headers = {
		.file = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
				       EV_CURRENT },
			  .e_type = ET_DYN,
			  .e_machine = machine,
			  .e_version = EV_CURRENT,
			  .e_phoff = offsetof(struct eh_frame_headers, index),
			  .e_ehsize = sizeof(Elf64_Ehdr),
			  .e_phentsize = sizeof(Elf64_Phdr),
			  .e_phnum = 1 },
		.index = *index,
	};

	headers.index.p_offset = offset;
	return headers;
}

/* createdump and snapshots hold .eh_frame and its index, so that the file is not needed. */
static Elf *wrap_dumped_eh_frame(struct debug_file *file)
{
	const Elf64_Phdr *header = elf_image_header(&file->image, PT_GNU_EH_FRAME);
	u64 index = header ? file->image.bias + header->p_vaddr : 0, table, low, high, size;
	struct cursor bytes = target_dumped(file->target, index, 2 * sizeof(u32));
	struct eh_frame_headers headers;
	u8 *copy;

	/* The version, and the encoding of the pointer to the table that every linker uses. */
	if (!header || (u16)cursor_u32(&bytes) != (1 | (DW_EH_PE_pcrel | DW_EH_PE_sdata4) << 8))
		return NULL;
	table = index + sizeof(u32) + (s32)cursor_u32(&bytes);
	low = ALIGN_DOWN(MIN(index, table), sizeof(u64));
	high = table < index ? index + header->p_filesz : load_end(&file->image, table);
	if (bytes.failed || high <= MAX(index, table) || header->p_filesz > high - index ||
	    high - low > MAX_EH_FRAME_BYTES)
		return NULL;
	copy = file->dumped_eh_frame.copy = xcalloc(1, sizeof(headers) + high - low);
	headers = make_headers(file->target->arch->machine, sizeof(headers) + index - low, header);
	copy = mempcpy(copy, &headers, sizeof(headers));
	if (copy_dumped(file->target, index, header->p_filesz, copy + (index - low)) <
	    header->p_filesz)
		return NULL;
	/* The file ends where the dump's bytes do, so that no entry is read out of a hole. */
	size = table - low + copy_dumped(file->target, table, high - table, copy + (table - low));
	return elf_memory(file->dumped_eh_frame.copy, sizeof(headers) + size);
}

static Dwarf_CFI *eh_frame(struct debug_file *file)
{
	if (debug_file_needs(file, PART_EH_FRAME)) {
		Elf *elf = debug_file_binary(file);

		if (!elf)
			elf = file->dumped_eh_frame.elf = wrap_dumped_eh_frame(file);
		file->eh_frame = elf ? dwarf_getcfi_elf(elf) : NULL;
	}
	return file->eh_frame;
}

static Dwarf_CFI *debug_frame(struct debug_file *file)
{
	/* Opening DWARF unpacks all of it, so look first. */
	if (!elf_section_named(debug_file_binary(file), ".debug_frame") &&
	    !elf_section_named(debug_file_separate(file), ".debug_frame"))
		return NULL;
	return dwarf_getcfi(debug_file_dwarf(file));
}

static struct expression keep(struct target *target, const Dwarf_Op *ops, size_t len)
{
	return (struct expression){ len ? arena_copy(&target->arena, ops, len * sizeof(*ops))
					: NULL,
				    len };
}

static struct cfi_rules *read_rules(struct debug_file *file, Dwarf_Frame *row)
{
	const struct arch *arch = file->target->arch;
	struct cfi_rules rules = { .bias = file->image.bias };
	int return_column = dwarf_frame_info(row, NULL, NULL, &rules.signal);
	Dwarf_Op room[3], *ops;
	size_t len;

	if (return_column < 0 || dwarf_frame_cfa(row, &ops, &len))
		return NULL;
	rules.cfa = keep(file->target, ops, len);
	for (u32 reg = 0; reg < arch->nr_regs; reg++) {
		int column = reg == arch->pc ? return_column : (int)reg;

		if (dwarf_frame_register(row, column, room, &ops, &len))
			return NULL;
		/* The caller's own link register was lost in the call. */
		if (reg == arch->link_reg && column == return_column)
			continue;
		rules.regs[reg] = keep(file->target, ops, len);
		rules.with_rule |= len ? BIT(reg) : 0;
		/* libdw gives no operations for "same value", and an empty list for "undefined". */
		if (reg == arch->pc && arch->link_reg != NO_REG)
			rules.in_link_reg = !len && !ops;
	}
	rules.return_column = return_column;
	return arena_copy(&file->target->arena, &rules, sizeof(rules));
}

/* @address is the byte before the trampoline, for a return to it, or one of its two instructions. */
static bool is_in_trampoline(struct target *target, u64 address)
{
	u64 code = target->arch->signal_frame.trampoline;
	struct reader r = { target };

	return code && (read_u64(&r, ALIGN(address, sizeof(u32))) == code ||
			read_u64(&r, address - sizeof(u32)) == code);
}

struct cfi_rules *cfi_find(struct target *target, u64 address)
{
	struct debug_file *file = debug_file_at(target, address);
	struct cfi_rules *rules;
	Dwarf_Frame *row;

	if (is_in_trampoline(target, address))
		return arena_copy(&target->arena,
				  &(struct cfi_rules){ .signal = true, .in_context = true },
				  sizeof(*rules));
	if (!file) {
		struct module *module = module_at(target, address);

		if (module && module_lacks_header(target, module))
			module_file(target, module);
		return NULL;
	}
	address -= file->image.bias;
	if (dwarf_cfi_addrframe(eh_frame(file), address, &row) &&
	    dwarf_cfi_addrframe(debug_frame(file), address, &row)) {
		debug_file_want(file);
		return NULL;
	}
	rules = read_rules(file, row);
	free(row);
	return rules;
}

/* Set the caller's @reg by @rule. If that fails it is unknown, and the result says why. */
static enum stack_end restore(const struct location_context *context, struct expression rule,
			      u32 reg, struct regs *caller)
{
	const struct regs *regs = context->regs;
	struct location location;
	const struct piece *piece = &location.pieces[0];

	location_evaluate(context, rule.ops, rule.len, &location);
	caller->known &= ~BIT(reg);
	if (piece->kind == PIECE_MEMORY)
		return regs_load(caller, context->target, reg, piece->where) ? STACK_COMPLETE
									     : STACK_MEMORY_MISSING;
	if (piece->kind == PIECE_VALUE)
		regs_set(caller, reg, piece->where, 0);
	else if (piece->kind == PIECE_REGISTER && regs_has(regs, piece->where))
		regs_set(caller, reg, regs->value[piece->where], regs->saved_at[piece->where]);
	else
		return location.memory_missing ? STACK_MEMORY_MISSING : STACK_BAD_UNWIND_INFO;
	return STACK_COMPLETE;
}

static enum stack_end load_context(struct target *target, struct frame *frame, struct frame *caller)
{
	u64 saved = frame_sp(frame) + target->arch->signal_frame.regs;

	for (u32 reg = 0; reg < target->arch->nr_regs; reg++)
		if (!regs_load(&caller->regs, target, reg, saved + reg * sizeof(u64)))
			return STACK_MEMORY_MISSING;
	frame->cfa = frame_sp(caller);
	return STACK_COMPLETE;
}

/* The frame pointer points to where the caller's was saved, so that rule leads back to the cfa. */
static void correct_sp(const struct cfi_rules *rules, struct frame *frame)
{
	const struct arch *arch = frame->regs.arch;
	struct expression saved = rules->regs[arch->fp], cfa = rules->cfa;
	u64 sp;

	if (saved.len != 2 || saved.ops[1].atom != DW_OP_plus_uconst || cfa.len != 1 ||
	    cfa.ops->atom != DW_OP_bregx || cfa.ops->number != arch->sp ||
	    !regs_has(&frame->regs, arch->fp))
		return;
	sp = frame->regs.value[arch->fp] - saved.ops[1].number - cfa.ops->number2;
	if (sp >= frame_sp(frame))
		frame_set_sp(frame, sp);
}

enum stack_end cfi_step(struct target *target, const struct cfi_rules *rules, struct frame *frame,
			struct frame *caller)
{
	struct location_context context = { target, &frame->regs, .bias = rules->bias };
	const struct arch *arch = target->arch;
	enum stack_end end = STACK_COMPLETE;
	struct location cfa;

	if (rules->signal) {
		frame->flags |= FRAME_SIGNAL;
		caller->flags |= FRAME_INTERRUPTED;
	}
	if (rules->in_context)
		return load_context(target, frame, caller);
	if (frame->flags & FRAME_SP_UNSURE)
		correct_sp(rules, frame);
	location_evaluate(&context, rules->cfa.ops, rules->cfa.len, &cfa);
	if (cfa.pieces[0].kind != PIECE_MEMORY && cfa.pieces[0].kind != PIECE_VALUE)
		return cfa.memory_missing ? STACK_MEMORY_MISSING : STACK_BAD_UNWIND_INFO;
	context.cfa = cfa.pieces[0].where;
	frame_set_sp(caller, context.cfa);
	if (rules->in_link_reg) {
		if (!regs_has(&frame->regs, rules->return_column))
			return STACK_BAD_UNWIND_INFO;
		frame_set_pc(caller, frame->regs.value[rules->return_column]);
	}
	/* With no rule, a callee-saved register keeps its value and the pc stays unknown. */
	for (u64 left = rules->with_rule; left && !end; left &= left - 1) {
		u32 reg = __builtin_ctzll(left);

		end = restore(&context, rules->regs[reg], reg, &caller->regs);
		if (reg != arch->sp && reg != arch->pc)
			end = STACK_COMPLETE;
	}
	if (!end)
		frame->cfa = context.cfa;
	return end;
}
