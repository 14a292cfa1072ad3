/* Finding glibc's arenas, their heaps and malloc's counters. */
#include "plugins/allocators/glibc.h"

#define MAX_ARENAS 4096
#define MAX_HEAPS  (1u << 20)

#define ARENA_FLAGS   4
#define NONCONTIGUOUS 2u
/* Tells an arena's thread count, which is below this, from its byte count, which is above. */
#define MAX_ATTACHED_THREADS (64 * KiB)

/* The header of a heap, which is a mapping that belongs to an arena other than the main one. */
#define HEAP_ARENA    0
#define HEAP_PREVIOUS 8
#define HEAP_SIZE     16
#define HEAP_WRITABLE 24

#define DEFAULT_MMAP_MAX 65536

/* A heap is aligned to its greatest size, which is four pages with huge pages of 2 MiB or 1 GiB. */
#define MIN_HEAP_ALIGNMENT (8 * MiB)
static const u64 heap_alignments[] = { 64 * MiB, MIN_HEAP_ALIGNMENT, 4 * GiB };
/* From 2.27, before that, and from 2.43. */
static const u32 top_offsets[] = { 96, 88, 8 };

void glibc_add_run(struct glibc *g, struct run run)
{
	vec_push(&g->runs, run);
	ranges_add(&g->heap->areas, run.start, run.end);
}

/* A process that has one thread takes no locks. One that dies in malloc holds the lock. */
enum bad_kind glibc_fault_kind(const struct glibc *g, bool locked)
{
	if (locked && (g->running || !died_of_fault(g->target)))
		return BAD_UNSETTLED;
	return g->running && g->target->threads.len == 1 ? BAD_UNSETTLED : BAD_DAMAGED;
}

static bool bin_is_empty(struct glibc *g, u64 bin)
{
	return window_word(&g->memory, bin + CHUNK_FORWARD) == bin &&
	       window_word(&g->memory, bin + CHUNK_BACK) == bin;
}

/* The last bin is never used, and a bit map follows it. No link in any bin is NULL. */
static bool has_bins(struct glibc *g, u64 top_field)
{
	if (!bin_is_empty(g, bin_address(top_field, NR_BINS - 1)) ||
	    bin_is_empty(g, bin_address(top_field, NR_BINS)))
		return false;
	for (u32 bin = 0; bin < NR_BINS; bin++)
		if (!window_word(&g->memory, bin_address(top_field, bin) + CHUNK_FORWARD))
			return false;
	return true;
}

/* An arena other than the main one follows the header of its first heap: 32 bytes, or 48 from 2.35. */
static u64 heap_header_size(u64 arena)
{
	return arena % MIN_HEAP_ALIGNMENT;
}

/* The offset of the top field if there is such an arena at @address, or 0. */
static u32 thread_arena_layout(struct glibc *g, u64 address)
{
	u64 header = heap_header_size(address);

	if ((header != 32 && header != 48) ||
	    window_word(&g->memory, address - header + HEAP_ARENA) != address)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(top_offsets); i++)
		if (has_bins(g, address + top_offsets[i]))
			return top_offsets[i];
	return 0;
}

/* The same for the main arena, whose start can be found only from the ring of arenas. */
static u32 main_arena_layout(struct glibc *g, u64 top_field)
{
	u64 next = window_word(&g->memory, top_field + ARENA_NEXT);

	for (size_t i = 0; i < ARRAY_SIZE(top_offsets); i++)
		if (next == top_field - top_offsets[i])
			return top_offsets[i];
	return thread_arena_layout(g, next);
}

static void add_arena(struct glibc *g, u64 address)
{
	vec_push(&g->arenas,
		 (struct glibc_arena){ address, window_word(&g->memory, address + g->top_offset),
				       (u32)window_word(&g->memory, address) != 0 });
}

static bool find_main_arena(struct glibc *g, const struct range_vec *variables)
{
	vec_for_each(range, variables) {
		for (u64 at = range->start; at < range->end; at += sizeof(u64)) {
			u64 bin = at - CHUNK_FORWARD, top_field = bin - bin_address(0, NR_BINS - 1);

			if (window_word(&g->memory, at) != bin || !has_bins(g, top_field))
				continue;
			g->top_offset = main_arena_layout(g, top_field);
			if (!g->top_offset)
				continue;
			add_arena(g, top_field - g->top_offset);
			g->main = vec_last(&g->arenas);
			ranges_add(&g->heap->tables, g->main.address, top_field + ARENA_END);
			return true;
		}
	}
	return false;
}

static bool is_new_arena(struct glibc *g, u64 address)
{
	u32 layout = g->arenas.len < MAX_ARENAS ? thread_arena_layout(g, address) : 0;

	if (!layout || (g->top_offset && layout != g->top_offset))
		return false;
	vec_for_each(arena, &g->arenas)
		if (arena->address == address)
			return false;
	g->top_offset = layout;
	return true;
}

/* Returns whether the ring closes. */
static bool follow_ring(struct glibc *g)
{
	for (u64 at = g->main.address; at; add_arena(g, at)) {
		at = window_word(&g->memory, at + g->top_offset + ARENA_NEXT);
		if (!is_new_arena(g, at))
			return at == g->main.address;
	}
	return false;
}

static void scan_for_arenas(struct glibc *g)
{
	vec_for_each(segment, &g->target->segments) {
		if (!segment->data || !(segment->flags & SEGMENT_WRITE) || segment->end >= BIT(63))
			continue;
		for (u64 at = ALIGN(segment->start, MIN_HEAP_ALIGNMENT); at < segment->end;
		     at += MIN_HEAP_ALIGNMENT) {
			u64 arena = window_word(&g->memory, at + HEAP_ARENA);

			if (arena - at == heap_header_size(arena) && is_new_arena(g, arena))
				add_arena(g, arena);
		}
	}
}

/* The size of the heap of @arena at @heap, or 0 if there is none. */
static u64 heap_size(struct glibc *g, const struct glibc_arena *arena, u64 heap)
{
	u64 size = window_word(&g->memory, heap + HEAP_SIZE);
	u64 writable = window_word(&g->memory, heap + HEAP_WRITABLE);

	if (heap % MIN_HEAP_ALIGNMENT || heap >= BIT(62) ||
	    window_word(&g->memory, heap + HEAP_ARENA) != arena->address ||
	    !is_page_multiple(g->target, size) || size > writable || writable > 4 * GiB)
		return 0;
	return size;
}

static u64 heap_of_top(struct glibc *g, const struct glibc_arena *arena)
{
	for (size_t i = 0; i < ARRAY_SIZE(heap_alignments); i++) {
		u64 heap = ALIGN_DOWN(arena->top, heap_alignments[i]);

		if (arena->top - heap < heap_size(g, arena, heap))
			return heap;
	}
	return 0;
}

/* Since 2.23, a count of attached threads comes before the byte count. */
static u64 arena_bytes(struct glibc *g, const struct glibc_arena *arena)
{
	u64 counts = arena->address + g->top_offset + ARENA_COUNTS;
	u64 first = window_word(&g->memory, counts);
	u64 bytes = first < MAX_ATTACHED_THREADS ? window_word(&g->memory, counts + 8) : first;

	return bytes < BIT(48) ? bytes : 0;
}

/* Returns the size of the heap, or 0. */
static u64 add_heap(struct glibc *g, const struct glibc_arena *arena, u64 heap)
{
	struct run run = { heap, heap + heap_size(g, arena, heap),
			   heap + heap_header_size(arena->address), .kind = RUN_THREAD,
			   .locked = arena->locked };

	if (run.start == run.end || g->runs.len >= MAX_HEAPS)
		return 0;
	if (run.first == arena->address)
		run.first = ALIGN(arena->address + g->top_offset + ARENA_END, CHUNK_ALIGNMENT);
	if (arena->top >= run.first && arena->top < run.end)
		run.top = arena->top;
	glibc_add_run(g, run);
	return run.end - run.start;
}

/* The heaps are listed from the newest. If the list is broken, the first is still beside the arena. */
static void add_heaps(struct glibc *g, const struct glibc_arena *arena)
{
	u64 first = arena->address - heap_header_size(arena->address);
	u64 bytes = arena_bytes(g, arena), found = add_heap(g, arena, first), size;

	for (u64 heap = heap_of_top(g, arena);
	     found < bytes && heap != first && (size = add_heap(g, arena, heap));
	     heap = window_word(&g->memory, heap + HEAP_PREVIOUS))
		found += size;
	g->heaps_missing += bytes - MIN(found, bytes);
}

/* Part of malloc's parameters, `mp_`. */
struct counters {
	u32 count, limit, peak_count, fixed_threshold; /* of mapped chunks */
	u64 bytes, peak_bytes; /* from 2.35, four bytes of padding come first */
};

/* @at is the address of the bytes. */
static bool read_counters(struct glibc *g, u64 at, u32 padding, struct counters *c)
{
	const u8 *counts = window_at(&g->memory, at - padding - 4 * sizeof(u32), 4 * sizeof(u32));
	u64 unit = counter_drifts(g) ? CHUNK_HEADER : g->target->page_size;

	if (!counts)
		return false;
	*c = (struct counters){
		load32(counts),	     load32(counts + 4),	  load32(counts + 8),
		load32(counts + 12), window_word(&g->memory, at), window_word(&g->memory, at + 8)
	};
	return c->limit && c->count <= c->peak_count && c->fixed_threshold <= 1 &&
	       c->bytes <= c->peak_bytes && c->peak_bytes < BIT(48) &&
	       !((c->bytes | c->peak_bytes) & (unit - 1));
}

/* Find the counters, and return the start of the main arena's memory, which follows them; or 0. */
static u64 find_parameters(struct glibc *g, const struct range_vec *variables, u64 expected)
{
	struct counters c;

	vec_for_each(range, variables) {
		for (u64 at = range->start; at < range->end; at += sizeof(u64)) {
			u64 field = at + 2 * sizeof(u64), base;

			if (!read_counters(g, at, 0, &c) && !read_counters(g, at, 4, &c))
				continue;
			/* Old releases have an unused word here. */
			field += window_word(&g->memory, field) ? 0 : sizeof(u64);
			base = window_word(&g->memory, field);
			if ((!base || base != expected) &&
			    (c.limit != DEFAULT_MMAP_MAX || !is_anonymous(g->target, base)))
				continue;
			g->has_counters = true;
			g->nr_mapped_missing = c.count;
			g->mapped_missing = c.count ? ALIGN_DOWN(c.bytes, g->target->page_size) : 0;
			ranges_add(&g->heap->tables, at, field + sizeof(u64));
			return base;
		}
	}
	return 0;
}

/* While brk() has never failed, the main arena is one run. Otherwise its runs are searched for. */
static void add_main_run(struct glibc *g, const struct range_vec *variables)
{
	u64 top = g->main.top, bytes = arena_bytes(g, &g->main);
	u64 end = top + chunk_size(window_word(&g->memory, top + CHUNK_SIZE));
	u64 start = find_parameters(g, variables, end - bytes) ?: end - bytes;
	bool contiguous = !(window_word(&g->memory, g->main.address + ARENA_FLAGS) & NONCONTIGUOUS);

	if (contiguous && start <= top && top - start < bytes && top < BIT(62))
		glibc_add_run(g, (struct run){ start, start + bytes, ALIGN(start, CHUNK_ALIGNMENT),
					       top, RUN_MAIN, g->main.locked });
	else
		g->main_missing = bytes;
	g->main_base = start;
}

static void release(void *data)
{
	struct glibc *g = data;

	vec_free(&g->arenas);
	vec_free(&g->runs);
}

static bool glibc_survey(struct target *target, struct malloc_heap *heap)
{
	struct glibc *g = heap->private = arena_alloc(&target->arena, sizeof(*g));
	struct module *libc = find_glibc(target);
	struct range_vec variables = {};

	*g = (struct glibc){ target, heap, { target }, libc ?: module_main(target) };
	target_on_destroy(target, release, g);
	list_variables(target, g->module, false, &variables);
	if (find_main_arena(g, &variables))
		add_main_run(g, &variables);
	vec_free(&variables);
	if (!follow_ring(g))
		scan_for_arenas(g);
	vec_for_each(arena, &g->arenas)
		if (arena->address != g->main.address)
			add_heaps(g, arena);
	heap->lacks_data = !g->main.address;
	if (heap->lacks_data)
		glibc_guess_brk(g);
	if (!g->runs.len && !g->main_missing && !g->mapped_missing)
		return false;
	heap->nr_arenas = g->arenas.len + heap->lacks_data;
	g->running = runs_in_module(target, g->module);
	glibc_search(g, false);
	return true;
}

static const struct allocator_ops glibc_allocator = {
	.name = "glibc",
	.survey = glibc_survey,
	.walk = glibc_walk,
	.check = glibc_check_bins,
};
REGISTER_ALLOCATOR(glibc_allocator);
