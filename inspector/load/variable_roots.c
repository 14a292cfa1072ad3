/*
 * Roots of a conservative collector, named from DWARF. The words are found first and named second,
 * so that wrong or missing debug information can cost a name but never a root.
 */
#include <dwarf.h>

#include "inspector/dwarf/scopes.h"
#include "inspector/dwarf/symbols.h"
#include "inspector/dwarf/variables.h"
#include "inspector/load/stack_scan.h"

struct namer {
	struct heap *heap;
	struct target *target;
	struct root root;	/* the next one */
	struct strbuf variable; /* of that root */
	Dwarf_Die die;		/* of the variable; ->addr is NULL if it has none */
	u64 offset;		/* of the word within it */
	struct strmap known;	/* roots, by frame and name */
	struct hit_vec hits;	/* by slot */

	const struct frame *frame;
	struct hashmap by_word; /* to a hit that no variable's place explains */
};

static void namer_free(struct namer *namer)
{
	strbuf_free(&namer->variable);
	strmap_free(&namer->known);
	hashmap_free(&namer->by_word);
	vec_free(&namer->hits);
}

/* Its value is 1 + the index of the root that is like @root, or 0. */
static struct strmap_entry *known_root(struct namer *namer, const struct root *root)
{
	struct strmap_entry *entry;
	struct strbuf key = {};

	strbuf_add(&key, &root->frame, sizeof(root->frame));
	add_root_name(&key, namer->heap, root);
	entry = strmap_add_bytes(&namer->known, key.items, key.len);
	strbuf_free(&key);
	return entry;
}

/* A thread may be scanned in several ranges, such as its saved registers and then its stack. */
static void recall_roots(struct namer *namer)
{
	const struct root *roots = namer->heap->roots.list.items;

	for (size_t i = namer->heap->roots.list.len; i && roots[i - 1].tid == namer->root.tid; i--)
		known_root(namer, &roots[i - 1])->value = i;
}

static u32 add_variable_root(struct namer *namer)
{
	struct root root = namer->root;
	struct strbuf array = {};
	u32 index;

	if (namer->die.addr)
		variable_add_array(namer->target, &namer->die, namer->offset, &array);
	if (array.len && strcmp(strbuf_text(&array), root.variable) != 0)
		root.array = strbuf_text(&array);
	index = heap_add_root(namer->heap, &root);
	strbuf_free(&array);
	return index;
}

/* Hold @hit by the root that was just described, and make ready for the next. */
static void hold_named(struct namer *namer, struct hit *hit)
{
	struct strmap_entry *known;

	namer->root.variable = strbuf_text(&namer->variable);
	known = known_root(namer, &namer->root);
	if (!known->value)
		known->value = 1 + (u64)add_variable_root(namer);
	heap_add_hold(namer->heap, known->value - 1, hit->target, 0, HOLD_INTERIOR | HOLD_PINNED);
	hit->named = true;
	namer->variable.len = 0;
	namer->die.addr = NULL;
	namer->root.function = NULL;
}

static void describe_variable(struct namer *namer, Dwarf_Die *die, u64 offset)
{
	Dwarf_Die type;

	variable_add_path(namer->target, die, offset, &namer->variable, &type);
	namer->die = *die;
	namer->offset = offset;
}

/* The C library's variables are not named, since it holds objects only on the program's behalf. */
static bool may_own(const struct debug_file *file)
{
	return file && !is_c_library(file);
}

static bool worth_naming(struct target *target, const struct frame *frame)
{
	return may_own(debug_file_at(target, frame_site(frame)));
}

/* The line is that of the declaration, which stays the same while the function runs. */
static void hold_local(struct namer *namer, struct local *local, u64 offset, struct hit *hit)
{
	const char *file = die_file(&local->die, DW_AT_decl_file);

	describe_variable(namer, &local->die, offset);
	namer->root.function = die_name(namer->target, &local->function) ?: "?";
	namer->root.file = file ? basename(file) : NULL;
	namer->root.line = die_number(&local->die, DW_AT_decl_line);
	hold_named(namer, hit);
}

/* Name the hits in the slots from @start to @end, which hold @local from @offset on. */
static void name_slots(struct namer *namer, struct local *local, u64 start, u64 end, u64 offset)
{
	size_t i = start ? vec_upper_bound(&namer->hits, slot, start - 1) : 0;

	for (; i < namer->hits.len && namer->hits.items[i].slot < end; i++) {
		struct hit *hit = &namer->hits.items[i];

		if (!hit->named)
			hold_local(namer, local, offset + hit->slot - start, hit);
	}
}

/* Where the register of @piece is kept, as the slot of a hit. False if that is not known. */
static bool register_slot(const struct namer *namer, const struct piece *piece, u64 *slot)
{
	const struct regs *regs = &namer->frame->regs;

	*slot = piece->where;
	if (piece->where >= regs->arch->nr_regs)
		return namer->root.frame == 1 &&
		       piece->where < regs->arch->first_vector_reg + regs->arch->nr_vector_regs;
	if (regs->saved_at[piece->where])
		*slot = regs->saved_at[piece->where];
	return regs_has(regs, piece->where);
}

static void name_by_place(void *context, struct local *local)
{
	struct namer *namer = context;

	for (u32 i = 0; i < local->location.nr_pieces; i++) {
		const struct piece *piece = &local->location.pieces[i];
		u64 slot;

		if (piece->kind == PIECE_MEMORY && piece->where >= LOWEST_ADDRESS)
			name_slots(namer, local, piece->where, piece->where + piece->size,
				   piece->offset);
		else if (piece->kind == PIECE_REGISTER && register_slot(namer, piece, &slot))
			name_slots(namer, local, slot, slot + 1, piece->offset);
	}
}

static struct hit *hit_at(const struct namer *namer, u64 slot)
{
	size_t i = vec_upper_bound(&namer->hits, slot, slot);

	return i && namer->hits.items[i - 1].slot == slot ? &namer->hits.items[i - 1] : NULL;
}

/* The collector may scan its own copy of a register, and a value may be described by no place. */
static void name_by_value(void *context, struct local *local)
{
	struct namer *namer = context;

	for (u32 i = 0; i < local->location.nr_pieces; i++) {
		const struct piece *piece = &local->location.pieces[i];
		struct hit *hit = NULL;
		u64 slot;

		if (piece->kind == PIECE_VALUE)
			hit = hashmap_pointer(&namer->by_word, piece->where >> 1);
		else if (piece->kind == PIECE_REGISTER &&
			 regs_has(&namer->frame->regs, piece->where) &&
			 register_slot(namer, piece, &slot) && !hit_at(namer, slot))
			hit = hashmap_pointer(&namer->by_word,
					      namer->frame->regs.value[piece->where] >> 1);
		if (hit && !hit->named)
			hold_local(namer, local, piece->offset, hit);
	}
}

static void visit_locals(struct namer *namer, const struct stack *stack, local_visitor *visit)
{
	for (size_t i = stack->frames.len; i--;) {
		namer->frame = &stack->frames.items[i];
		namer->root.frame = i + 1;
		if (worth_naming(namer->target, namer->frame))
			frame_for_each_local(namer->target, namer->frame, visit, namer);
	}
}

/* A callee saves a register or leaves it alone, so its owner is the outermost frame that has it. */
static void find_register_owners(struct namer *namer, const struct stack *stack)
{
	for (size_t i = 0; i < stack->frames.len; i++) {
		namer->frame = &stack->frames.items[i];
		for (u32 reg = 0; reg < namer->target->arch->pc; reg++) {
			struct hit *hit;
			u64 slot;

			if (register_slot(namer, &(struct piece){ .where = reg }, &slot) &&
			    (hit = hit_at(namer, slot)))
				hit->owner = i + 1;
		}
	}
}

static enum root_form unexplained_form(struct heap *heap, const struct frame *frame)
{
	struct scopes scopes;

	if (worth_naming(heap->target, frame) &&
	    scopes_at(heap->target, frame_site(frame), &scopes) && scopes.len)
		return FORM_STALE_SLOT;
	return FORM_FRAME;
}

void scan_locals(const struct variable_scan *scan, const struct thread *thread, u64 start, u64 end,
		 bool registers)
{
	struct namer namer = {
		scan->heap, scan->heap->target,
		.root = { .kind = ROOT_STACK, .tid = thread->tid, .form = FORM_LOCAL }
	};
	const struct stack *stack;

	if (registers)
		hits_in_registers(scan, thread, &namer.hits);
	hits_in_stack(scan, thread, MAX(start, LOWEST_ADDRESS), end, &namer.hits);
	if (!namer.hits.len)
		return;
	stack = heap_stack(scan->heap, thread);
	recall_roots(&namer);
	visit_locals(&namer, stack, name_by_place);
	vec_for_each(hit, &namer.hits)
		if (!hit->named)
			*hashmap_pointer_slot(&namer.by_word, hit->word >> 1) = hit;
	if (namer.by_word.len)
		visit_locals(&namer, stack, name_by_value);
	find_register_owners(&namer, stack);
	hold_by_frame(scan->heap, stack, &namer.hits, HOLD_PINNED, unexplained_form);
	namer_free(&namer);
}

static void name_variable(struct namer *namer, struct variable variable, u64 where)
{
	/* clang leaves out the name of a function that it has inlined everywhere. */
	if (variable.function.addr)
		namer->root.function = die_name(namer->target, &variable.function);
	describe_variable(namer, &variable.die, variable.offset + where - variable.start);
}

static void name_global(struct namer *namer, u64 address)
{
	struct debug_file *file = debug_file_at(namer->target, address);
	const struct variable *variable = may_own(file) ? global_at(file, address) : NULL;
	const struct symbol *symbol = variable ? NULL : symbol_at(namer->target, address);

	namer->root.address = variable ? variable->start : symbol ? symbol->start : 0;
	namer->root.size = variable ? variable->size : symbol ? symbol->size : 0;
	if (variable)
		name_variable(namer, *variable, address);
	else if (symbol)
		strbuf_puts(&namer->variable, symbol->name);
	else if (file)
		strbuf_printf(&namer->variable, "%s+0x%" PRIx64, file->name,
			      address - file->image.bias);
	else
		strbuf_puts(&namer->variable, "global data");
}

static void name_thread_local(struct namer *namer, struct debug_file *file, u64 offset)
{
	const struct variable *variable = may_own(file) ? thread_local_at(file, offset) : NULL;
	const char *symbol = file && !variable ? symbol_thread_local(file, offset) : NULL;

	if (variable)
		name_variable(namer, *variable, offset);
	else if (symbol)
		strbuf_puts(&namer->variable, symbol);
	else if (file)
		strbuf_printf(&namer->variable, "thread-local of %s+0x%" PRIx64, file->name,
			      offset);
	else
		strbuf_puts(&namer->variable, "thread-local data");
}

void scan_globals(const struct variable_scan *scan, u64 start, u64 end)
{
	struct namer namer = { scan->heap, scan->heap->target,
			       .root = { .kind = ROOT_STATIC, .form = FORM_GLOBAL } };

	if (!hits_in_range(scan, start, end, &namer.hits))
		heap_lacks(scan->heap, LACKS_ROOTS, "some global variables are not in the dump");
	vec_for_each(hit, &namer.hits) {
		name_global(&namer, hit->slot);
		hold_named(&namer, hit);
	}
	namer_free(&namer);
}

void scan_thread_locals(const struct variable_scan *scan, const struct thread *thread, u64 start,
			u64 end)
{
	struct namer namer = {
		scan->heap, scan->heap->target,
		.root = { .kind = ROOT_THREAD_STATIC, .tid = thread->tid, .form = FORM_GLOBAL }
	};
	struct debug_file *file = NULL;
	u64 block = 0;

	if (!hits_in_range(scan, start, end, &namer.hits))
		heap_lacks(scan->heap, LACKS_ROOTS,
			   "the thread-locals of thread %u are not all in the dump", thread->tid);
	vec_for_each(hit, &namer.hits) {
		if (!file || hit->slot - block >= elf_image_header(&file->image, PT_TLS)->p_memsz)
			file = thread_local_block(namer.target, thread, hit->slot, &block);
		name_thread_local(&namer, file, hit->slot - block);
		hold_named(&namer, hit);
	}
	namer_free(&namer);
}
