/*
 * The words outside both heaps that point to chunks: in variables, on stacks, and in all other
 * writable memory. Without that last part, thousands of a runtime's chunks would seem lost.
 */
#include "inspector/dwarf/variables.h"
#include "inspector/heap/type_names.h"
#include "inspector/load/stack_roots.h"
#include "inspector/native/internal.h"
#include "inspector/target/tls.h"

#define MAX_TLS_MODULES 1024

struct lister {
	struct variable_scan scan;
	struct heap *heap;
	struct target *target;
	struct range_vec left; /* the memory that is still to be scanned */
};

static u64 chunk_address(struct heap *heap, u64 word)
{
	enum aim aim;

	return chunk_of_word(heap, word, &aim) == NO_POS ? 0 : word;
}

static void hold_words(struct heap *heap, u32 root, struct cursor words, u32 flags)
{
	const struct address_filter filter = heap->chunks->filter;

	for (size_t at = 0; at + sizeof(u64) <= words.len; at += sizeof(u64)) {
		u64 word = load64(words.data + at);

		if (unlikely(filter_passes(&filter, word)))
			heap_add_hold(heap, root, chunk_address(heap, word), 0,
				      HOLD_INTERIOR | flags);
	}
}

static void hold_range(struct heap *heap, u32 root, struct range range, u32 flags)
{
	struct cursor words;

	range.start = ALIGN(range.start, sizeof(u64));
	while (!(words = target_next_dumped(heap->target, &range)).failed)
		hold_words(heap, root, words, flags);
}

static u32 add_fixed_root(struct heap *heap, const char *name, u32 flags)
{
	return heap_add_root(heap, &(struct root){ name, ROOT_RUNTIME,
						   ROOT_INTERNAL | ROOT_NAME_HAS_KIND | flags });
}

/* Skip naming variables in libc and the runtime, whose symbols are many and of little use. */
static bool is_named(const struct lister *l, struct module *module)
{
	return !is_c_library(debug_file_of(l->target, module)) &&
	       !name_has_prefix(module->name, l->heap->runtime.ops->modules);
}

static void scan_named(struct lister *l, struct range range)
{
	struct cursor words;

	while (!(words = target_next_dumped(l->target, &range)).failed)
		scan_globals(&l->scan, range.start - words.len, range.start);
}

/* A runtime loads these by itself, and they have no long table of blocks among their variables. */
static const char *const common_libraries[] = { "libstdc++.", "libicu", "libssl.", "libcrypto.",
						NULL };

/* A table of allocations would be in .bss, so only that part of a library's data counts. */
static void note_missing_variables(struct lister *l, struct module *module,
				   const struct elf_image *image)
{
	struct chunk_set *set = l->heap->chunks;

	for (u32 i = 0; i < image->nr_headers; i++) {
		const Elf64_Phdr *load = &image->headers[i];
		u64 start = image->bias + load->p_vaddr, missing = load->p_memsz - load->p_filesz;
		struct range zeros = { start + load->p_filesz, start + load->p_memsz };
		struct cursor words;

		if (load->p_type != PT_LOAD || zeros.start >= zeros.end)
			continue;
		while (!(words = target_next_dumped(l->target, &zeros)).failed)
			missing -= words.len;
		if (missing / sizeof(u64) > set->missing_words && is_named(l, module) &&
		    !name_has_prefix(module->name, common_libraries)) {
			set->missing_words = missing / sizeof(u64);
			set->missing_from = module->name;
		}
	}
}

static void scan_module(struct lister *l, struct module *module)
{
	struct range_vec wanted = {}, data = {};
	struct elf_image image;
	u32 root;

	if (!module_elf_image(l->target, module, &image))
		return;
	if (l->heap->chunks->lacks_roots)
		note_missing_variables(l, module, &image);
	ranges_add(&wanted, elf_image_data(&image).start, elf_image_data(&image).end);
	ranges_take(&l->left, &wanted, &data);
	root = add_fixed_root(l->heap,
			      arena_printf(&l->heap->arena, "variables of %s", module->name), 0);
	vec_for_each(range, &data) {
		if (is_named(l, module))
			scan_named(l, *range);
		else
			hold_range(l->heap, root, *range, 0);
	}
	vec_free(&wanted);
	vec_free(&data);
}

static void scan_named_thread_locals(struct lister *l, const struct thread *thread)
{
	struct reader r = { l->target };
	u64 count = MIN(dtv_length(&r, thread), MAX_TLS_MODULES);

	for (u64 i = 1; i <= count && !r.failed; i++) {
		u64 start = dtv_block(&r, thread, i), size;
		struct debug_file *file =
			start ? thread_local_block(l->target, thread, start, &start) : NULL;

		if (!file || is_c_library(file))
			continue;
		size = target_dumped(l->target, start,
				     elf_image_header(&file->image, PT_TLS)->p_memsz)
			       .len;
		scan_thread_locals(&l->scan, thread, start, start + size);
	}
}

/* A runtime's stacks are full of stale words, and its frames have no native variables to name. */
static void scan_stack(struct lister *l, const struct thread *thread,
		       const struct range_vec *stacks, u32 root)
{
	u64 sp = thread_sp(l->target, thread);
	const struct range *stack = ranges_overlap(stacks, sp, sp + 1);
	struct range used = { sp, sp };

	if (!thread->has_regs) {
		l->heap->chunks->lacks_roots = true;
		return;
	}
	if (stack)
		used = (struct range){ MAX(stack->start, sp - MIN(sp, l->target->arch->red_zone)),
				       MIN(stack->end, target_segment(l->target, sp)->end) };
	if (heap_is_chunks(l->heap)) {
		scan_locals(&l->scan, thread, used.start, used.end, true);
		scan_named_thread_locals(l, thread);
		return;
	}
	hold_words(l->heap, root, thread->general_set, HOLD_STRAY);
	hold_range(l->heap, root, used, HOLD_STRAY);
}

/*
 * Set the flags of the roots from @first on, and of all holds on chunks. The runtime owns the
 * chunks that it reaches. A library may also list the chunks that it made for managed objects, for
 * example in a cache, and a managed root such as a Span may point into one. A managed object's
 * claim wins over both of those.
 */
static void weigh_roots(struct heap *heap, size_t first)
{
	for (size_t i = first; i < heap->roots.list.len; i++) {
		struct root *root = &heap->roots.list.items[i];

		if (heap_has_native(heap))
			root->flags |= ROOT_NATIVE;
		else if (root->flags & (ROOT_INTERNAL | ROOT_CONSERVATIVE))
			root->flags |= ROOT_LAST;
	}
	vec_for_each(hold, &heap->roots.given_holds) {
		const struct root *root = &heap->roots.list.items[hold->root];
		bool is_runtimes = root_is_runtimes_native(root);
		enum aim aim;
		u64 pos = chunk_of_word(heap, hold->target, &aim);

		if (pos == NO_POS || (hold->flags & HOLD_OWNS))
			continue;
		hold->flags &= ~HOLD_PINNED;
		if ((*chunk_place(heap, pos) & CHUNK_OWNED) || (is_runtimes && aim == AIM_DEEP))
			hold->flags |= HOLD_WEAK;
		else if (aim != AIM_START || (*chunk_place(heap, pos) & CHUNK_CLAIMED) ||
			 (heap_has_native(heap) && !is_runtimes))
			hold->flags |= HOLD_STRAY;
	}
}

static void find_scanned_memory(const struct gathering *g, struct range_vec *scanned)
{
	static const enum part parts[] = { PART_METADATA, PART_FILES, PART_OTHER };
	struct range_vec writable = {}, wanted = {}, tables = {};

	vec_for_each(segment, &g->heap->target->segments)
		if (segment->flags & SEGMENT_WRITE && !(segment->flags & SEGMENT_UNTOUCHED))
			ranges_add(&writable, segment->start, segment->end);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		vec_for_each(range, &g->ledger.ranges[parts[i]])
			vec_push(&wanted, *range);
	for_each_neighbour(other, g->heap) vec_for_each(region, &other->objects.regions)
		ranges_add(&wanted, region->start, region->end);
	ranges_merge(&writable);
	ranges_merge(&wanted);
	ranges_take(&writable, &wanted, scanned);
	ranges_merge(&g->malloc->tables);
	ranges_take(scanned, &g->malloc->tables, &tables);
	vec_free(&tables);
	vec_free(&wanted);
	vec_free(&writable);
}

void list_native_roots(struct gathering *g)
{
	struct heap *heap = g->heap;
	struct lister l = { { heap, chunk_address }, heap, heap->target };
	size_t first = heap->roots.list.len;
	u32 root;

	if (g->malloc) {
		heap->chunks->lacks_roots |=
			g->malloc->lacks_data || g->malloc->unlocated || l.target->memory_cut;
		find_scanned_memory(g, &l.left);
		vec_for_each(module, &l.target->modules)
			scan_module(&l, *module);
		root = add_fixed_root(heap, "native stacks", ROOT_CONSERVATIVE);
		vec_for_each(thread, &l.target->threads)
			scan_stack(&l, thread, &g->ledger.ranges[PART_STACKS], root);
		root = add_fixed_root(heap, "other writable memory", ROOT_CONSERVATIVE);
		vec_for_each(range, &l.left)
			hold_range(heap, root, *range, 0);
		vec_for_each(fault, &g->malloc->faults)
			hold_range(heap, root,
				   (struct range){ fault->address, fault->address + fault->lost },
				   HOLD_STRAY);
	}
	weigh_roots(heap, first);
	if (heap_is_chunks(heap) && heap->chunks->lacks_roots)
		heap_lacks(
			heap, LACKS_ROOTS,
			"the dump lacks memory that may point to chunks, so some that seem unreachable may be in use");
	vec_free(&l.left);
}
