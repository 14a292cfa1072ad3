/*
 * The traversal's queue is worked off in batches, in parallel. A batch gathers its objects' references, which
 * misses the cache all over the heap. Then it waits for its turn to mark the targets that were still
 * unmarked, and to reserve places in the graph, which it fills afterwards. So the result is that of a
 * serial search, although little is serial.
 */
#include <omp.h>

#include "inspector/base/bigmem.h"
#include "inspector/graph/tracer.h"
#include "inspector/heap/scan.h"

#define MAX_FOUND      32768
#define PREFETCH_NODES 24

/* A bit for each of 64 references. One that leads to no object is in neither set. */
struct sifted {
	u64 unmarked, marked;
};

struct gatherer {
	struct tracer *tracer;
	const struct heap_map *map;
	/* A copy of the graph for its arrays by node, since its counts keep changing. */
	struct graph arrays;
	u32 batch;  /* its first node */
	bool alone; /* no other thread is at work */
	u32 from;
	const struct object *object; /* that node's, while scan_with_care() has it */
	u64 dangling, bytes;
	struct found *next;
	struct found found[MAX_FOUND];
	struct sifted sifted[MAX_FOUND / 64];
};

static __attribute__((noinline)) void grow_cross(struct tracer *t, u64 extra)
{
	struct graph *graph = t->graph;
	u64 room = MAX(graph->nr_cross + graph->nr_cross / 4 + extra, t->heap->objects.count / 4);
	void *grown;

	pthread_rwlock_wrlock(&t->cross_lock);
	grown = t->ret ? NULL : big_grow(graph->cross, room, sizeof(*graph->cross), t->err);
	if (grown)
		graph->cross = grown;
	if (grown && graph->pos.high) {
		grown = big_grow(graph->cross_high, room, sizeof(*graph->cross_high), t->err);
		if (grown)
			graph->cross_high = grown;
	}
	if (grown)
		t->max_cross = room;
	else
		t->ret = -ENOMEM;
	pthread_rwlock_unlock(&t->cross_lock);
}

#define for_each_found(found, g, nr_groups, set)                                                \
	for (u32 group = 0; group < (nr_groups); group++)                                       \
		for (u64 bits = (g)->sifted[group].set;                                         \
		     bits && ((found) = &(g)->found[group * 64 + __builtin_ctzll(bits)], true); \
		     bits &= bits - 1)

/*
 * Sort the references by whether an earlier batch has marked their targets. That cannot be predicted,
 * so it goes into bit sets rather than a branch. Returns how many groups of 64 there are.
 */
static __always_inline u32 sift(struct gatherer *g, u32 *nr_unmarked, u32 *nr_marked)
{
	const struct map_word *words = g->map->words;
	u32 total = g->next - g->found, group = 0;

	for (; group * 64 < total; group++) {
		u64 starts = 0, marks = 0;

		for (u32 i = MIN(total, group * 64 + 64); i-- > group * 64;) {
			u64 pos = g->found[i].pos;
			const struct map_word *word = &words[pos / 32];

			starts = starts * 2 + (word->starts >> pos % 32 & 1);
			marks = marks * 2 +
				(__atomic_load_n(&word->marks, __ATOMIC_RELAXED) >> pos % 32 & 1);
		}
		g->sifted[group] = (struct sifted){ starts & ~marks, marks };
		*nr_unmarked += __builtin_popcountll(starts & ~marks);
		*nr_marked += __builtin_popcountll(marks);
	}
	return group;
}

/* Returns how many of the targets that seemed unmarked have been marked since. */
static __always_inline u32 mark(struct gatherer *g, u32 nr_groups)
{
	struct map_word *words = g->map->words;
	const struct found *found;
	u32 late = 0;

	for_each_found(found, g, nr_groups, unmarked) {
		u32 *marks = &words[found->pos / 32].marks, bit = pos_bit(found->pos);

		if (likely(!(*marks & bit))) {
			__atomic_store_n(marks, *marks | bit, __ATOMIC_RELAXED);
			continue;
		}
		g->sifted[group].unmarked &= ~(bits & -bits);
		g->sifted[group].marked |= bits & -bits;
		late++;
	}
	return late;
}

static __always_inline void store_nodes(const struct gatherer *g, u32 nr_groups, u64 node)
{
	const struct graph *graph = &g->arrays;
	const struct wide_array pos = graph->pos;
	const struct found *found;
	u32 *parent = graph->parent;
	u8 *slot = graph->slot;

	for_each_found(found, g, nr_groups, unmarked) {
		struct found copy = *found;

		wide_set(&pos, node, copy.pos);
		if (parent) {
			parent[node] = copy.from;
			slot[node] = MIN(copy.slot, SLOT_OTHER);
		}
		node++;
	}
}

static __always_inline void store_cross_edges(const struct gatherer *g, u32 nr_groups, u64 at)
{
	struct cross_edge *cross = g->tracer->graph->cross;
	u16 *high = g->tracer->graph->cross_high;
	const struct found *found;

	for_each_found(found, g, nr_groups, marked) {
		if (unlikely(high))
			high[at] = found->pos >> 32;
		cross[at++] = (struct cross_edge){ found->from, found->pos };
	}
}

/* A claimed chunk has one owner, so other edges to it are not kept. */
static bool keeps_cross_edges(const struct tracer *t)
{
	return t->depth == WITH_ALL_EDGES && t->tier != TIER_CLAIMED && t->tier != TIER_INNER;
}

/* Add the gathered references to the graph. The turn passes to the batch that begins at @next_turn. */
static void commit(struct gatherer *g, u32 next_turn)
{
	struct tracer *t = g->tracer;
	struct graph *graph = t->graph;
	u32 nr_new = 0, nr_cross = 0, nr_groups = sift(g, &nr_new, &nr_cross), late, first_node;
	u64 first_cross;

	g->dangling += g->next - g->found - nr_new - nr_cross;
	if (!g->alone)
		turn_await(&t->turn, g->batch);
	late = mark(g, nr_groups);
	nr_new -= late;
	nr_cross = keeps_cross_edges(t) ? nr_cross + late : 0;
	if (unlikely(graph->nr_cross + nr_cross > t->max_cross))
		grow_cross(t, nr_cross);
	if (unlikely(t->ret))
		nr_cross = 0;
	first_node = graph->nr_nodes;
	first_cross = graph->nr_cross;
	graph->nr_nodes += nr_new;
	graph->nr_cross += nr_cross;
	graph->live_bytes += g->bytes;
	t->dangling += g->dangling;
	if (g->alone) {
		t->turn.now = next_turn;
	} else {
		pthread_rwlock_rdlock(&t->cross_lock);
		turn_pass(&t->turn, next_turn);
	}
	store_nodes(g, nr_groups, first_node);
	if (nr_cross)
		store_cross_edges(g, nr_groups, first_cross);
	if (!g->alone)
		pthread_rwlock_unlock(&t->cross_lock);
	g->next = g->found;
	g->dangling = g->bytes = 0;
}

static __always_inline void note(struct gatherer *g, u64 pos, u32 slot)
{
	__builtin_prefetch(&g->map->words[pos / 32], 1, 2);
	*g->next++ = (struct found){ pos, g->from, slot };
	if (unlikely(g->next == g->found + MAX_FOUND))
		commit(g, g->batch);
}

static __always_inline void gather_pos(struct gatherer *g, u64 pos, u32 slot)
{
	if (likely(pos != NO_POS))
		note(g, pos, slot);
	else
		g->dangling++;
}

static __always_inline void gather_ref(void *context, u64 target, u64 offset, u32 slot)
{
	struct gatherer *g = context;

	gather_pos(g, map_pos(g->map, target), slot);
}

static void defer(struct gatherer *g, enum root_tier tier, u64 pos, u32 slot)
{
#pragma omp critical(deferred)
	vec_push(&g->tracer->deferred[tier], (struct found){ pos, g->from, slot });
}

static void gather_or_defer(void *context, u64 target, u64 offset, u32 slot)
{
	struct gatherer *g = context;
	const struct heap *heap = g->tracer->heap;
	const struct hidden_edge *claim = NULL;
	u64 pos = map_pos(g->map, target);

	if (offset == NO_SLOT && pos != NO_POS && heap->chunks &&
	    map_extent_of_pos(g->map, pos)->runtime == heap->chunks->runtime)
		claim = hidden_edge(heap, g->object->pos, pos);
	if (claim)
		defer(g, TIER_CLAIMED, pos, claim->doubt);
	else if (offset != NO_SLOT && offset + 1 == g->object->type->loose_offset &&
		 pos != NO_POS && g->tracer->tier < TIER_LOOSE)
		defer(g, TIER_LOOSE, pos, slot);
	else
		gather_ref(g, target, offset, slot);
}

/* Interior pointers are deferred. Deep ones are ignored in the runtime's own chunks, where they are usually stale, but kept in a library's, where they may be the only pointer. */
static __always_inline void gather_from_chunk(struct gatherer *g, u64 pos)
{
	const struct tracer *t = g->tracer;
	u64 rank = chunk_rank(t->heap, pos), end = wide_get(&t->chunk_refs.first, rank + 1);

	for (u64 i = wide_get(&t->chunk_refs.first, rank); i < end; i++) {
		struct chunk_ref ref = t->chunk_refs.list[i];

		if (likely(ref.aim == AIM_START) || t->tier > TIER_CLAIMED)
			note(g, ref.pos, ref.slot);
		else if (ref.aim != AIM_DEEP || t->tier != TIER_NATIVE)
			defer(g, t->tier == TIER_CLAIMED ? TIER_INNER : TIER_STRAY, ref.pos,
			      ref.slot);
	}
}

/* For an object that may have references of a later tier. */
static __attribute__((noinline)) void scan_with_care(struct gatherer *g, struct object object)
{
	g->object = &object;
	if (object.type->flags & TYPE_CHUNK)
		gather_from_chunk(g, object.pos);
	else
		scan_object(g->tracer->heap, &object, gather_or_defer, g);
	g->object = NULL;
}

/*
 * To find a chunk's references takes three loads, each of which depends on the one before. This must
 * be inlined: GCC drops calls of a function that only prefetches.
 */
static __always_inline void prefetch_chunks(const struct tracer *t, const struct wide_array *queue,
					    u32 node)
{
	const struct heap *heap = t->heap;
	const struct object_list *listing = &heap->chunks->listing;
	u64 far = wide_get(queue, node + PREFETCH_NODES);
	u64 middle = wide_get(queue, node + PREFETCH_NODES * 2 / 3);
	u64 near = wide_get(queue, node + PREFETCH_NODES / 3);

	__builtin_prefetch(&heap->map->words[far / 32]);
	__builtin_prefetch(&listing->ranks[far / 32]);
	__builtin_prefetch(&listing->places[chunk_rank(heap, middle)]);
	__builtin_prefetch(&t->chunk_refs.first.low[chunk_rank(heap, middle)]);
	if (map_extent_of_pos(heap->map, near)->listing == listing)
		__builtin_prefetch(&t->chunk_refs.list[wide_get(&t->chunk_refs.first,
								chunk_rank(heap, near))]);
}

static __always_inline void begin_node(struct gatherer *g, const struct graph *graph, u32 node,
				       u32 type_id, u64 size)
{
	g->from = node;
	g->bytes += size;
	if (!graph->size)
		return;
	graph->size[node] = MIN(size / 8, SIZE_LARGE);
	graph->type_low[node] = type_id;
	if (unlikely(graph->type_high))
		graph->type_high[node] = type_id >> 16;
}

static void gather_from_dump(struct gatherer *g, u32 first, u32 end)
{
	const struct tracer *t = g->tracer;
	const struct heap *heap = t->heap;
	const struct graph graph = g->arrays;
	bool among_chunks = heap_is_chunks(heap) || t->tier > TIER_LOOSE;

	for (u32 node = first + 1; !among_chunks && node < end && node < first + PREFETCH_NODES;
	     node++)
		map_prefetch(heap, wide_get(&graph.pos, node));
	for (u32 node = first; node < end; node++) {
		struct object object;

		if (end - node > PREFETCH_NODES && likely(!among_chunks))
			map_prefetch(heap, wide_get(&graph.pos, node + PREFETCH_NODES));
		else if (end - node > PREFETCH_NODES)
			prefetch_chunks(t, &graph.pos, node);
		map_load(heap, wide_get(&graph.pos, node), &object);
		begin_node(g, &graph, node, object.type->id, object.size);
		if (likely(has_plain_refs(object.type)))
			scan_object(heap, &object, gather_ref, g);
		else
			scan_with_care(g, object);
	}
}

static void gather_from_digest(struct gatherer *g, u32 first, u32 end)
{
	const struct graph *graph = &g->arrays;
	const struct digest *digest = &g->tracer->digest;

	for (u32 node = first; node < end; node++) {
		struct digest_record record;
		u64 pos;
		u32 slot;

		if (end - node > PREFETCH_NODES) {
			pos = wide_get(&graph->pos, node + PREFETCH_NODES);
			__builtin_prefetch(&digest->word_starts[pos / 32]);
			__builtin_prefetch(&g->map->words[pos / 32]);
			__builtin_prefetch(digest_word(
				digest, wide_get(&graph->pos, node + PREFETCH_NODES / 2)));
		}
		if (!digest_find(digest, wide_get(&graph->pos, node), &record)) {
			gather_from_dump(g, node, node + 1);
			continue;
		}
		begin_node(g, graph, node, record.type_id, record.size);
		while (digest_next_ref(&record, &pos, &slot))
			gather_pos(g, pos, slot);
	}
}

void gather_batch(struct gatherer *g, u32 first, u32 end)
{
	g->batch = first;
	if (g->tracer->digest.records && g->tracer->tier <= TIER_LOOSE)
		gather_from_digest(g, first, end);
	else
		gather_from_dump(g, first, end);
	commit(g, end);
}

static struct gatherer *create(struct tracer *t, const struct graph *arrays, bool alone)
{
	struct gatherer *g = xrealloc(NULL, 1, sizeof(*g));

	g->tracer = t;
	g->map = t->heap->map;
	g->next = g->found;
	g->arrays = *arrays;
	g->alone = alone;
	g->dangling = g->bytes = 0;
	return g;
}

struct gatherer *gatherer_create(struct tracer *t)
{
	return create(t, t->graph, true);
}

void gather_found(struct gatherer *g, struct found found)
{
	g->from = found.from;
	g->batch = g->tracer->turn.now;
	note(g, found.pos, found.slot);
}

void gather_commit(struct gatherer *g)
{
	commit(g, g->tracer->turn.now);
}

/* Use no more threads than processors: a descheduled thread would block all that wait for its turn. */
static int nr_threads(void)
{
	int wanted = omp_get_max_threads(), processors = omp_get_num_procs();

	return MIN(wanted, processors);
}

void gather_in_parallel(struct tracer *t, u32 first, u32 end)
{
	const struct graph arrays = *t->graph;
	u64 next = first;

#pragma omp parallel num_threads(nr_threads())
	{
		struct gatherer *g = create(t, &arrays, false);
		u64 batch;

		while ((batch = __atomic_fetch_add(&next, BATCH_NODES, __ATOMIC_RELAXED)) < end)
			gather_batch(g, batch, MIN(batch + BATCH_NODES, end));
		free(g);
	}
}
