/*
 * The machine code that refers to a native global. Its module's code is searched for 32-bit words
 * that could address it, and only the functions that have one are decoded. Within a function,
 * registers are followed in the order of the instructions, whatever the branches do.
 */
#include "inspector/code/sites.h"
#include "inspector/dwarf/scopes.h"
#include "inspector/dwarf/symbols.h"
#include "inspector/heap/chunks.h"
#include "inspector/heap/type_names.h"
#include "inspector/target/disasm.h"

#define MAX_SEARCHED_BYTES (64 * MiB)
#define MAX_INSTRUCTIONS   50000
#define MAX_GLOBAL_SITES   200

struct search {
	struct heap *heap;
	struct range storage;
	struct uses *uses;
	u32 nr_decoded;

	/* In one function; each has a bit for each register. */
	u64 addresses, values, derived; /* of the global; in it; loaded through such a value */
	bool was_read;
};

static bool is_within(const struct search *search, u64 address)
{
	return address - search->storage.start < search->storage.end - search->storage.start;
}

static bool has_reg(u64 regs, u32 reg)
{
	return reg < 64 && (regs & BIT(reg));
}

static bool is_global(const struct search *search, const struct operand *operand)
{
	return operand->kind == OPERAND_MEMORY && !operand->thread_local &&
	       (is_within(search, operand->value) || has_reg(search->addresses, operand->reg) ||
		has_reg(search->addresses, operand->index));
}

/* Of functions that are inlined into each other, the innermost that is the program's. */
static struct place place_at(struct heap *heap, const struct symbol *function, u64 address,
			     bool *in_library)
{
	struct place places[MAX_PLACES] = {};
	struct scopes scopes;
	u32 count = scopes_at(heap->target, address, &scopes) ? scopes_places(&scopes, places) : 1;
	u32 i;

	for (i = 0; i + 1 < count; i++) {
		places[i].module = scopes.file->name;
		if (method_is_programs(heap, &places[i]))
			break;
	}
	*in_library = i && places[0].function && starts_with(places[0].function, "std::");
	places[i].function = places[i].function ?: function->name;
	return places[i];
}

static void add_site(struct search *search, const struct symbol *function, u64 address,
		     enum use_role role)
{
	bool in_library;
	struct place place = place_at(search->heap, function, address, &in_library);
	/* Stores in inlined library code manage the container, and do not show adds or removes. */
	struct site site = { in_library ? USE_CALLS : role, place.function };

	if (starts_with(place.function, "std::"))
		return;
	if (place.file && place.line) {
		site.file = basename(place.file);
		site.line = place.line;
	}
	if (search->uses->sites.len < MAX_GLOBAL_SITES)
		uses_add(search->uses, &site);
}

/* `head = head->next` removes, and `node->next = head; head = node` adds. */
static enum use_role role_of_store(const struct search *search, const struct operand *source)
{
	if (source->kind == OPERAND_IMMEDIATE || has_reg(search->derived, source->reg))
		return USE_REMOVES;
	return search->was_read || search->storage.end - search->storage.start > sizeof(u64)
		       ? USE_ADDS
		       : USE_CREATES;
}

static void follow_registers(struct search *search, const struct insn *insn)
{
	const struct operand *to = &insn->operands[0], *from = &insn->operands[1];
	u64 result = to->kind == OPERAND_REG && to->reg < 64 ? BIT(to->reg) : 0;
	u64 *const sets[] = { &search->addresses, &search->values, &search->derived };
	bool is_move = insn->kind == INSN_MOVE, loads = is_move && from->kind == OPERAND_MEMORY;
	bool gains[] = {
		(insn->kind == INSN_LEA && is_global(search, from)) ||
			(is_move && from->kind == OPERAND_IMMEDIATE &&
			 is_within(search, from->value)) ||
			(insn->kind == INSN_ADD && (search->addresses & result)),
		loads && is_global(search, from),
		loads && has_reg(search->values, from->reg),
	};

	for (size_t i = 0; i < ARRAY_SIZE(sets); i++) {
		gains[i] |=
			(is_move || (insn->kind == INSN_ADD && sets[i] == &search->addresses)) &&
			from->kind == OPERAND_REG && has_reg(*sets[i], from->reg);
		*sets[i] = (*sets[i] & ~insn->writes) | (gains[i] ? result : 0);
		if (insn->kind == INSN_CALL)
			*sets[i] &= search->heap->target->arch->callee_saved;
	}
}

/* A computed address may be just a section anchor, so it counts only once it is passed on. */
static bool passes_built(const struct search *search, u64 built, const struct insn *insn)
{
	const struct operand *from = &insn->operands[1];
	u64 regs = search->addresses & built;

	if (insn->kind == INSN_CALL)
		return regs & ~search->heap->target->arch->callee_saved;
	return insn->kind == INSN_MOVE && from->kind == OPERAND_REG && has_reg(regs, from->reg);
}

static void read_function(struct search *search, const struct symbol *function)
{
	const struct arch *arch = search->heap->target->arch;
	struct built_addresses built = {};
	struct insn insn;

	search->addresses = search->values = search->derived = search->was_read = 0;
	for (u64 at = function->start;
	     at - function->start < function->size && search->nr_decoded++ < MAX_INSTRUCTIONS &&
	     !insn_decode(search->heap->target, at, &insn);
	     at += insn.size) {
		const struct operand *to = &insn.operands[0], *from = &insn.operands[1];
		u64 built_regs = built.known;
		bool resolved = insn_resolve(arch, &built, &insn);
		bool moves = insn.kind == INSN_MOVE || insn.kind == INSN_MOVE_PAIR;

		if (moves && is_global(search, to)) {
			add_site(search, function, at, role_of_store(search, from));
		} else if (insn.kind != INSN_LEA && insn.kind != INSN_PAGE &&
			   insn.kind != INSN_NOP &&
			   (is_global(search, to) || is_global(search, from))) {
			add_site(search, function, at, USE_CALLS);
			search->was_read = true;
		} else if (heap_is_chunks(search->heap) &&
			   (passes_built(search, built_regs, &insn) ||
			    (insn.kind == INSN_LEA && !resolved && is_global(search, from)))) {
			add_site(search, function, at, USE_CALLS);
		}
		follow_registers(search, &insn);
	}
}

static void search_code(struct search *search, u64 start, u64 size)
{
	struct target *target = search->heap->target;
	const struct decoder_ops *decoder = target->arch->decoder;
	u64 end = start + MIN(size, MAX_SEARCHED_BYTES), decoded_to = 0;
	struct cursor code;

	for (; start < end && (code = target_view(target, start, end - start)).len;
	     start += code.len) {
		for (u64 i = 0; i + sizeof(u32) <= code.len; i++) {
			const struct symbol *function;

			if (!decoder->may_address(start + i, load32(code.data + i),
						  search->storage.start, search->storage.end) ||
			    start + i < decoded_to)
				continue;
			function = symbol_at(target, start + i);
			if (function && function->code) {
				decoded_to = function->start + function->size;
				read_function(search, function);
			}
		}
	}
}

static int compare_sites(const void *left, const void *right)
{
	const struct site *a = left, *b = right;

	return COMPARE(a->role, b->role) ?: COMPARE(a->line, b->line) ?: strcmp(a->method, b->method);
}

void code_uses_of_global(struct heap *heap, const struct root *root, struct uses *uses)
{
	struct search search = { heap, { root->address, root->address + root->size }, uses };
	const struct debug_file *file =
		root->size ? debug_file_at(heap->target, root->address) : NULL;

	*uses = (struct uses){ 0 };
	for (u32 i = 0; file && i < file->image.nr_headers; i++) {
		const Elf64_Phdr *load = &file->image.headers[i];

		if (load->p_type == PT_LOAD && (load->p_flags & PF_X))
			search_code(&search, file->image.bias + load->p_vaddr, load->p_filesz);
	}
	vec_sort(&uses->sites, compare_sites);
}
