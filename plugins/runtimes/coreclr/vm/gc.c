/* The collector: its state, its regions or segments, and its queues of finalizable objects. */
#include "inspector/load/motion.h"
#include "plugins/runtimes/coreclr/vm/clr.h"

#define GC_MAJOR_VERSION    2
#define MIN_GENERATION_SIZE 200
#define MAX_GENERATION_SIZE 400

enum {
	BACKGROUND_MARKING,
	BACKGROUND_SWEEPING
};

#define MAX_HEAPS    1024
#define MAX_SEGMENTS (1u << 22)

/* The runtime's static data ends in at least this much that is zero at the start. */
#define VARIABLES_SIZE (64 * KiB)

/* The head of the collector's bookkeeping, which covers the addresses between these two. */
struct raw_card_table {
	u64 users, size, next;
	u64 lowest, highest;
	u64 bricks;
};

/* One array holds a part for each generation, and then two of objects that are ready. */
struct raw_queue {
	u64 ends[NR_GENERATIONS + 2];
	u64 start;
};

/* The addresses of one heap's variables. A workstation collector has one heap. */
struct gc_heap {
	u64 allocated, ephemeral_segment, finalizer_queue, generations;
};

struct listing {
	struct clr *clr;
	struct reader r;
	struct hashmap seen; /* segments */
	u64 listed, dumped;  /* bytes of regions that may be collected */
	u32 condemned;	     /* the oldest generation that is, if the heap is moving */
	bool damaged;
};

static u64 gc_word(struct reader *r, const struct clr *clr, enum gc_word word)
{
	if (clr->layout->gc.described)
		return clr->layout->gc.words[word];
	return read_u64(r, clr->gc_globals + word * sizeof(u64));
}

static s32 gc_offset(struct reader *r, const struct clr *clr, enum gc_word array, u32 index)
{
	const struct clr_layout *layout = clr->layout;

	if (layout->gc.described)
		return (array == GC_HEAP_OFFSETS ? layout->gc.in_heap
						 : layout->gc.in_generation)[index];
	return read_u32(r, gc_word(r, clr, array) + index * sizeof(u32));
}

bool clr_is_collector(struct clr *clr, u64 address)
{
	struct cursor bytes = target_dumped(clr->target, address, clr->target->page_size);
	u64 words[GC_BUILD_VARIANT + 1];

	cursor_read(&bytes, words, sizeof(words));
	return (u8)words[GC_VERSION] == GC_MAJOR_VERSION &&
	       words[GC_GENERATION_SIZE] >= MIN_GENERATION_SIZE &&
	       words[GC_GENERATION_SIZE] <= MAX_GENERATION_SIZE &&
	       words[GC_NR_GENERATIONS] == NR_GENERATIONS && words[GC_BUILD_VARIANT];
}

u64 clr_handle_map(struct reader *r, const struct clr *clr)
{
	return gc_word(r, clr, GC_HANDLE_MAP);
}

static u32 count_heaps(struct reader *r, const struct clr *clr)
{
	u32 count = clr->server ? read_u32(r, gc_word(r, clr, GC_NR_HEAPS)) : 1;

	r->failed |= !count || count > MAX_HEAPS;
	return r->failed ? 0 : count;
}

static struct gc_heap find_heap(struct reader *r, const struct clr *clr, u32 index)
{
	u64 heap;

	if (!clr->server)
		return (struct gc_heap){
			gc_word(r, clr, GC_ALLOCATED),
			gc_word(r, clr, GC_EPHEMERAL_SEGMENT),
			gc_word(r, clr, GC_FINALIZER_QUEUE),
			gc_word(r, clr, GC_GENERATIONS),
		};
	heap = read_u64(r, read_u64(r, gc_word(r, clr, GC_HEAPS)) + index * sizeof(u64));
	return (struct gc_heap){
		heap + gc_offset(r, clr, GC_HEAP_OFFSETS, HEAP_ALLOCATED),
		heap + gc_offset(r, clr, GC_HEAP_OFFSETS, HEAP_EPHEMERAL_SEGMENT),
		heap + gc_offset(r, clr, GC_HEAP_OFFSETS, HEAP_FINALIZER_QUEUE),
		heap + gc_offset(r, clr, GC_HEAP_OFFSETS, HEAP_GENERATIONS),
	};
}

/*
 * The GC sets a flag only in the phase that moves objects. But once server GC has suspended all
 * threads, it may be moving regions between heaps, so that no heap lists them.
 */
static bool is_rearranging(struct reader *r, const struct clr *clr)
{
	if (clr->planning)
		return true;
	if (!clr->server || !read_u64(r, clr->layout->global.suspending_thread))
		return false;
	vec_for_each(thread, &clr->threads)
		if (thread->cooperative)
			return false;
	return true;
}

void clr_describe_collector(struct clr *clr)
{
	struct reader r = clr_reader(clr);
	struct heap *heap = clr->heap;
	u32 heaps, state;

	clr->server = gc_word(&r, clr, GC_HEAPS);
	clr->regions = !((clr->layout->gc.described || gc_word(&r, clr, GC_GENERATION_OFFSETS)) &&
			 gc_offset(&r, clr, GC_GENERATION_OFFSETS, GENERATION_START) > 0);
	heap->runtime.collector =
		arena_printf(&heap->arena, "%s, %s", clr->server ? "server" : "workstation",
			     clr->regions ? "regions" : "segments");
	heaps = count_heaps(&r, clr);
	if (clr->server && heaps)
		heap_add_fact(heap, "gc_heaps", "GC heaps", format_count(heaps).text);
	heap->runtime.motion_address = gc_word(&r, clr, GC_REARRANGING);
	heap->runtime.motion_mask = UINT32_MAX;
	clr->planning = read_u32(&r, heap->runtime.motion_address);
	if (is_rearranging(&r, clr))
		heap_in_motion(heap);
	state = read_u32(&r, gc_word(&r, clr, GC_BACKGROUND_STATE));
	if (r.failed || state > BACKGROUND_SWEEPING)
		return;

	heap_add_fact(heap, "background_gc", "Background GC",
		      state == BACKGROUND_SWEEPING ? "sweeping" : "marking");
}

static u64 generation_word(struct listing *l, const struct gc_heap *heap, u32 generation, u32 which)
{
	return read_u64(&l->r, heap->generations +
				       generation * gc_word(&l->r, l->clr, GC_GENERATION_SIZE) +
				       gc_offset(&l->r, l->clr, GC_GENERATION_OFFSETS, which));
}

/*
 * A mini dump has a few pages of the heap, and a few of the runtime's variables. Other dumps have
 * the variables even if they leave out the pages of buffers that were never written.
 */
static bool holds_heap(const struct listing *l)
{
	const struct clr *clr = l->clr;

	if (!l->dumped)
		return false;
	return l->dumped > l->listed / 2 || clr->target->memory_cut ||
	       target_dumped_bytes(clr->target, clr->data.end - VARIABLES_SIZE, clr->data.end) >
		       VARIABLES_SIZE / 4 * 3;
}

/*
 * The plan phase uses the allocation contexts of the condemned generations, and the end of the GC
 * clears them. The next older generation also has a context during planning, when nothing has moved
 * yet.
 */
static u32 find_condemned(struct listing *l, u32 heaps)
{
	u32 oldest = GEN0;

	if (!l->clr->planning)
		return GEN2;
	for (u32 i = 0; i < heaps; i++) {
		struct gc_heap heap = find_heap(&l->r, l->clr, i);

		for (u32 gen = oldest + 1; gen <= GEN2; gen++)
			if (generation_word(l, &heap, gen, GENERATION_CONTEXT))
				oldest = gen;
	}
	return oldest;
}

static u32 motion_flags(const struct listing *l, u32 space)
{
	if (!l->clr->heap->moving || space == FROZEN)
		return 0;
	return (space == LOH ? GEN2 : space) <= l->condemned ? REGION_CONDEMNED : REGION_DEBRIS;
}

static void add_region(struct listing *l, u32 space, u64 start, u64 end, u64 limit)
{
	if (!start || start > end || start % sizeof(u64)) {
		l->damaged = true;
		return;
	}
	if (space != FROZEN) {
		l->listed += end - start;
		l->dumped += target_dumped_bytes(l->clr->target, start, end);
	}
	heap_add_region(l->clr->heap, space, start, end, MAX(end, limit), motion_flags(l, space));
}

static void add_reserved(struct listing *l, u64 start, u64 end)
{
	if (start && start < end)
		vec_push(&l->clr->heap->runtime.reserved, (struct range){ start, end });
}

/* Returns the address of the bookkeeping, or 0 if what is there does not cover the heap. */
static u64 read_card_table(struct clr *clr, struct raw_card_table *table)
{
	struct reader r = clr_reader(clr);
	u64 address = read_u64(&r, gc_word(&r, clr, GC_BOOKKEEPING));
	u64 allocated = read_u64(&r, find_heap(&r, clr, 0).allocated);

	if (!target_read(clr->target, address, table, sizeof(*table)) ||
	    allocated < table->lowest || allocated > table->highest)
		return 0;
	return address;
}

u64 clr_brick_table(struct clr *clr, u64 brick_size)
{
	struct raw_card_table table;

	return read_card_table(clr, &table) ? table.bricks - table.lowest / brick_size * sizeof(s16)
					    : 0;
}

struct range clr_collector_tables(struct clr *clr)
{
	struct raw_card_table table;
	u64 address = read_card_table(clr, &table);

	return (struct range){ address, address ? address + table.size : 0 };
}

/*
 * All regions are cut from one reservation. Segments are reserved one by one, so for them the card
 * table's range also covers whatever else is mapped in between.
 */
static void add_range_of_regions(struct listing *l)
{
	struct raw_card_table table;

	if (read_card_table(l->clr, &table))
		add_reserved(l, table.lowest, table.highest);
}

/* With segments, the young generations are the end of the one that is being allocated in. */
static void add_ephemeral_segment(struct listing *l, const struct gc_heap *heap,
				  const struct raw_segment *segment)
{
	u64 gen1 = generation_word(l, heap, GEN1, GENERATION_START);
	u64 gen0 = generation_word(l, heap, GEN0, GENERATION_START);

	/* A plug can lie across the condemned generations, so they make one region. */
	if (l->clr->planning && l->condemned >= GEN1)
		gen0 = segment->allocated;
	if (l->clr->planning && l->condemned == GEN2)
		gen1 = segment->allocated;
	if (segment->start > gen1 || gen1 > gen0 || gen0 > segment->allocated) {
		l->damaged = true;
		gen1 = gen0 = segment->allocated;
	}
	add_region(l, GEN2, segment->start, gen1, gen1);
	add_region(l, GEN1, gen1, gen0, gen0);
	add_region(l, GEN0, gen0, segment->allocated, segment->committed);
}

static void add_generation(struct listing *l, const struct gc_heap *heap, u32 generation)
{
	u64 address = generation_word(l, heap, generation, GENERATION_FIRST_SEGMENT);
	u64 ephemeral = read_u64(&l->r, heap->ephemeral_segment);
	struct raw_segment segment;

	l->damaged |= !address;
	for (; address; address = segment.next) {
		if (!target_read(l->clr->target, address, &segment, sizeof(segment)) ||
		    l->seen.len > MAX_SEGMENTS || (*hashmap_slot(&l->seen, address))++) {
			l->damaged = true;
			return;
		}
		if (!l->clr->regions && !(segment.flags & SEGMENT_FROZEN))
			add_reserved(l, address, segment.reserved);
		if (address == ephemeral && !l->clr->planning)
			segment.allocated = read_u64(&l->r, heap->allocated);
		if (address == ephemeral && !l->clr->regions)
			add_ephemeral_segment(l, heap, &segment);
		else
			add_region(l, segment.flags & SEGMENT_FROZEN ? FROZEN : generation,
				   segment.start, segment.allocated, segment.committed);
	}
}

void clr_add_spaces(struct heap *heap)
{
	runtime_add_space(&heap->runtime, "gen0", 0, 0);
	runtime_add_space(&heap->runtime, "gen1", 1, 0);
	runtime_add_space(&heap->runtime, "gen2", 2, 0);
	runtime_add_space(&heap->runtime, "loh", 2, SPACE_LARGE);
	runtime_add_space(&heap->runtime, "poh", 2, SPACE_PINNED);
	runtime_add_space(&heap->runtime, "frozen", 2, SPACE_IMMORTAL);
}

int clr_list_regions(struct heap *heap, struct error *err)
{
	struct clr *clr = clr_of(heap);
	struct listing l = { clr, clr_reader(clr) };
	u32 heaps = count_heaps(&l.r, clr);

	clr_add_spaces(heap);
	l.condemned = find_condemned(&l, heaps);
	for (u32 i = 0; i < heaps; i++) {
		struct gc_heap variables = find_heap(&l.r, clr, i);

		for (u32 gen = clr->regions ? GEN0 : GEN2; gen < NR_GENERATIONS; gen++)
			add_generation(&l, &variables, gen);
	}
	hashmap_free(&l.seen);
	if (clr->regions)
		add_range_of_regions(&l);
	if (!holds_heap(&l))
		return clr_no_heap(clr, err);
	if (l.damaged || l.r.failed)
		heap_lacks(heap, LACKS_ANY, "the collector's lists of regions cannot all be read");
	if (!clr->threads_whole)
		heap_lacks(heap, LACKS_ANY, "the runtime's list of threads cannot all be read");
	/* An allocation context has room past its limit for a closing free object. */
	vec_for_each(thread, &clr->threads)
		if (thread->alloc_next && thread->alloc_next <= thread->alloc_limit)
			heap_add_gap(heap, thread->alloc_next,
				     thread->alloc_limit + CLR_MIN_OBJECT);
	return 0;
}

/*
 * A thread advances its allocation context before it writes the method table. If it was stopped in
 * between, the new object holds at most a length.
 */
u64 clr_skip_unborn(struct heap *heap, u64 address, const u8 *data, u64 room)
{
	if (room < CLR_MIN_OBJECT || load64(data))
		return 0;
	vec_for_each(thread, &clr_of(heap)->threads) {
		u64 size = thread->alloc_next - address, at = CLR_FIRST_ITEM;

		if (!thread->cooperative || size < CLR_MIN_OBJECT || size > room)
			continue;
		while (at < size && !data[at])
			at++;
		if (at == size)
			return size;
	}
	return 0;
}

static bool read_objects(struct clr *clr, u64 start, u64 end, struct u64_vec *objects)
{
	struct reader r = clr_reader(clr);

	for (; start < end && !r.failed; start += sizeof(u64)) {
		u64 object = read_u64(&r, start);

		if (object)
			vec_push(objects, object);
	}
	return start == end && !r.failed;
}

bool clr_finalizer_queues(struct clr *clr, struct u64_vec *ready, struct u64_vec *registered)
{
	struct reader r = clr_reader(clr);
	u32 heaps = count_heaps(&r, clr);

	for (u32 i = 0; i < heaps; i++) {
		u64 address = read_u64(&r, find_heap(&r, clr, i).finalizer_queue), split;
		struct raw_queue queue;

		if (!target_read(clr->target, address, &queue, sizeof(queue)))
			return false;
		split = queue.ends[NR_GENERATIONS - 1];
		if (!read_objects(clr, split, queue.ends[ARRAY_SIZE(queue.ends) - 1], ready) ||
		    (registered && !read_objects(clr, queue.start, split, registered)))
			return false;
	}
	return !r.failed;
}
