/*
 * glibc's lists of free chunks. Those in fastbins and in threads' caches (tcaches) have the headers
 * of chunks in use, so only the lists tell that they are free.
 */
#include "plugins/allocators/glibc.h"

#define SMALL_TCACHE_BINS 64
/* In a chunk's size, until the chunk is dropped. */
#define LISTED 1u

/* A tcache is an array of counts and an array of lists. */
static const struct tcache_layout {
	u32 nr_bins, count_size;
	bool counts_room; /* the counts are of empty slots, not of chunks */
} tcache_layouts[] = {
	{ SMALL_TCACHE_BINS, 1 },
	{ SMALL_TCACHE_BINS, 2 }, /* from 2.30 */
	{ 76, 2, true },	  /* from 2.42 */
};

/* A singly linked list. The link is a chunk's first word. */
struct list {
	u64 first; /* as malloc would return it */
	u64 owner; /* the arena or the tcache */
	u32 bin;
	bool is_fastbin;
	enum bad_kind fault_kind;
};

struct lists {
	struct glibc *g;
	struct malloc_heap *heap;
	VEC(struct list) all;
	bool safe_linking; /* from 2.32, a link is XORed with the number of its own page */
	u64 first_listed;  /* the lowest index of a chunk that is LISTED */
};

static bool suits_bin(u64 size, u32 bin)
{
	u64 largest_small = MIN_CHUNK + (SMALL_TCACHE_BINS - 1) * CHUNK_ALIGNMENT;

	return bin < SMALL_TCACHE_BINS ? size == MIN_CHUNK + bin * CHUNK_ALIGNMENT
				       : size > largest_small;
}

/* The chunk at @address, if it has the size for @bin. */
static struct chunk *find_chunk(const struct malloc_heap *heap, u64 address, u32 bin)
{
	size_t i = upper_bound(heap->chunks, heap->nr_chunks, sizeof(*heap->chunks), 0, address);
	struct chunk *chunk = i ? &heap->chunks[i - 1] : NULL;

	return chunk && chunk->address == address &&
			       suits_bin(chunk_size(chunk->size + CHUNK_SIZE), bin)
		       ? chunk
		       : NULL;
}

static u64 next_in(struct lists *l, const struct list *list, u64 address, bool safe_linking)
{
	u64 link = window_word(&l->g->memory, address) ^ (safe_linking ? address >> 12 : 0);

	return link && list->is_fastbin ? link + CHUNK_HEADER : link;
}

static void add_fastbins(struct lists *l, const struct glibc_arena *arena)
{
	u64 bins = arena->address + l->g->top_offset - NR_FASTBINS * sizeof(u64);

	for (u32 bin = 0; bin < NR_FASTBINS; bin++) {
		u64 header = window_word(&l->g->memory, bins + bin * sizeof(u64));

		if (header)
			vec_push(&l->all,
				 (struct list){ header + CHUNK_HEADER, arena->address, bin, true,
						glibc_fault_kind(l->g, arena->locked) });
	}
}

static u32 tcache_count(const struct tcache_layout *layout, const u8 *tcache, u32 bin)
{
	return layout->count_size == 1 ? tcache[bin] : load16(tcache + bin * sizeof(u16));
}

static u64 tcache_first(const struct tcache_layout *layout, const u8 *tcache, u32 bin)
{
	return load64(tcache + layout->nr_bins * layout->count_size + bin * sizeof(u64));
}

/* A thread may have been changing one bin, or one may be damaged. The others must be right. */
static bool is_tcache(const struct lists *l, const struct tcache_layout *layout, const u8 *tcache)
{
	u32 empty = 0, filled = 0, miscounted = 0, broken = 0;

	for (u32 bin = 0; layout->counts_room && bin < layout->nr_bins; bin++)
		empty = MAX(empty, tcache_count(layout, tcache, bin));
	for (u32 bin = 0; bin < layout->nr_bins && miscounted + broken <= 1; bin++) {
		u64 first = tcache_first(layout, tcache, bin);

		if (first && !find_chunk(l->heap, first, bin))
			broken++;
		else if (!first != (tcache_count(layout, tcache, bin) == empty))
			miscounted++;
		else
			filled += !!first;
	}
	return miscounted + broken <= 1 && filled > broken;
}

static void add_tcache(struct lists *l, const struct chunk *chunk, enum bad_kind fault_kind)
{
	const u8 *tcache = window_at(&l->g->memory, chunk->address, chunk->size);

	for (size_t i = 0; tcache && i < ARRAY_SIZE(tcache_layouts); i++) {
		const struct tcache_layout *layout = &tcache_layouts[i];
		u64 size = layout->nr_bins * (layout->count_size + sizeof(u64));

		if (chunk->size < size || chunk->size > size + MIN_CHUNK ||
		    !is_tcache(l, layout, tcache))
			continue;
		for (u32 bin = 0; bin < layout->nr_bins; bin++) {
			u64 first = tcache_first(layout, tcache, bin);

			if (first)
				vec_push(&l->all, (struct list){ first, chunk->address, bin, false,
								 fault_kind });
		}
	}
}

/* Each list votes for the way of reading its first link that makes sense. */
static bool uses_safe_linking(struct lists *l)
{
	u64 votes[2] = {};

	vec_for_each(list, &l->all) {
		for (int safe = 0; safe < 2; safe++) {
			u64 next = next_in(l, list, list->first, safe);

			votes[safe] += !next || find_chunk(l->heap, next, list->bin);
		}
	}
	return votes[1] > votes[0];
}

/* Whether @address may be a chunk that the walk has missed. */
static bool may_be_missed(const struct lists *l, u64 address)
{
	const struct malloc_heap *heap = l->heap;

	return (heap->lost || heap->unlocated || heap->lacks_data) &&
	       !(address % CHUNK_ALIGNMENT) &&
	       (heap->lacks_data || is_anonymous(l->g->target, address));
}

static void mark_list(struct lists *l, const struct list *list)
{
	struct bad_chunk fault = { list->owner, .kind = list->fault_kind };

	for (u64 at = list->first; at; at = next_in(l, list, at, l->safe_linking)) {
		struct chunk *chunk = find_chunk(l->heap, at, list->bin);

		if (!chunk) {
			fault.cause = list->is_fastbin ? "its link in a fastbin is not valid"
						       : "its link in a tcache is not valid";
			if (!may_be_missed(l, at))
				malloc_add_fault(l->heap, fault);
			return;
		}
		fault.address = at;
		if (chunk->size & LISTED) {
			fault.cause = "it was freed twice";
			malloc_add_fault(l->heap, fault);
			return;
		}
		*(list->is_fastbin ? &l->heap->free : &l->heap->cached) += chunk->size + CHUNK_SIZE;
		chunk->size |= LISTED;
		l->first_listed = MIN(l->first_listed, (u64)(chunk - l->heap->chunks));
		if (!window_at(&l->g->memory, at, sizeof(u64)))
			return;
	}
}

/* A thread changes its tcache without a lock, and also while it holds that of any arena. */
static enum bad_kind tcache_fault_kind(const struct glibc *g)
{
	bool locked = false;

	vec_for_each(arena, &g->arenas)
		locked |= arena->locked;
	return g->running ? BAD_UNSETTLED : glibc_fault_kind(g, locked);
}

void glibc_drop_cached(struct glibc *g, const struct u64_vec *candidates)
{
	struct malloc_heap *heap = g->heap;
	struct lists l = { g, heap, .first_listed = heap->nr_chunks };
	enum bad_kind fault_kind = tcache_fault_kind(g);
	u64 kept;

	vec_for_each(arena, &g->arenas)
		if (has_fastbins(g))
			add_fastbins(&l, arena);
	vec_for_each(index, candidates)
		add_tcache(&l, &heap->chunks[*index], fault_kind);
	l.safe_linking = uses_safe_linking(&l);
	vec_for_each(list, &l.all)
		mark_list(&l, list);
	vec_free(&l.all);
	kept = l.first_listed;
	for (u64 i = kept; i < heap->nr_chunks; i++) {
		heap->chunks[kept] = heap->chunks[i];
		kept += !(heap->chunks[i].size & LISTED);
	}
	heap->nr_chunks = kept;
}

/*
 * Each forward link must be matched by a back link, so no chunk is met twice. If one is not, @ends
 * has the headers at its two ends.
 */
static bool bin_is_sound(struct glibc *g, u64 bin, u64 ends[2])
{
	ends[1] = bin;
	do {
		ends[0] = ends[1];
		ends[1] = window_word(&g->memory, ends[0] + CHUNK_FORWARD);
		if (window_word(&g->memory, ends[1] + CHUNK_BACK) != ends[0])
			return false;
	} while (ends[1] != bin);
	return true;
}

static void check_bin(struct glibc *g, const struct glibc_arena *arena, u64 bin)
{
	u64 ends[2], bad;
	bool leads_to_chunk;

	if (bin_is_sound(g, bin, ends))
		return;
	leads_to_chunk = !(ends[1] % CHUNK_ALIGNMENT) &&
			 ranges_overlap(&g->heap->areas, ends[1], ends[1] + 1);
	if ((leads_to_chunk || g->heap->unlocated) && !window_at(&g->memory, ends[1], MIN_CHUNK) &&
	    target_segment(g->target, ends[1]))
		return;
	bad = leads_to_chunk ? ends[1] : ends[0];
	malloc_add_fault(
		g->heap,
		(struct bad_chunk){ bad == bin ? arena->address : bad + CHUNK_HEADER,
				    .cause = "it is free, and its links in a bin are not valid",
				    .kind = glibc_fault_kind(g, arena->locked) });
}

void glibc_check_bins(struct target *target, struct malloc_heap *heap)
{
	struct glibc *g = heap->private;

	vec_for_each(arena, &g->arenas)
		for (u32 bin = 0; bin < NR_BINS; bin++)
			check_bin(g, arena, bin_address(arena->address + g->top_offset, bin));
}
