/*
 * The one traversal of the heap: breadth first, from the roots, tier by tier. It finds the live set
 * and, if asked, records the graph.
 */
#include "inspector/base/bigmem.h"
#include "inspector/base/progress.h"
#include "inspector/graph/tracer.h"
#include "inspector/load/load.h"

/* A shorter queue is not worth waking threads for. */
#define LEAST_PARALLEL_NODES (8 * BATCH_NODES)
#define MAX_ROUND_NODES	     (1u << 22)

static int compare_sources(const void *left, const void *right)
{
	const struct found *a = left, *b = right;

	return COMPARE(a->from, b->from) ?: COMPARE(a->slot, b->slot) ?: COMPARE(a->pos, b->pos);
}

static int compare_claims(const void *left, const void *right)
{
	const struct found *a = left, *b = right;

	return COMPARE(a->pos, b->pos) ?: COMPARE(a->slot, b->slot) ?: COMPARE(a->from, b->from);
}

/* A chunk has one owner: of those whose claims are surest, the one that is nearest to a root. */
static void settle_claims(struct found_vec *claims)
{
	size_t kept = 0;

	vec_sort(claims, compare_claims);
	vec_for_each(claim, claims)
		if (!kept || claims->items[kept - 1].pos != claim->pos)
			claims->items[kept++] =
				(struct found){ claim->pos, claim->from, SLOT_OTHER };
	claims->len = kept;
}

/* A deferred reference whose target is live already is no edge, so it affects no dominator. */
static void settle_deferred(struct tracer *t, enum root_tier tier)
{
	struct found_vec *deferred = &t->deferred[tier];
	size_t kept = 0;

	vec_for_each(found, deferred)
		if (!map_marked(t->heap->map, found->pos))
			deferred->items[kept++] = *found;
	deferred->len = kept;
	if (tier == TIER_CLAIMED)
		settle_claims(deferred);
	vec_sort(deferred, compare_sources);
}

static void start_tier(struct tracer *t, struct gatherer *g, enum root_tier tier)
{
	struct heap *heap = t->heap;

	t->tier = tier;
	if (tier == TIER_GUESSED && heap->runtime.ops->trust_guesses &&
	    !heap->runtime.ops->trust_guesses(heap))
		return;
	if (tier > TIER_LOOSE && !heap->chunks)
		return;
	settle_deferred(t, tier);
	vec_for_each(hold, &heap->roots.holds) {
		struct found found = { hold->pos, hold->root + 1, SLOT_OTHER };

		if (root_tier(&heap->roots.list.items[hold->root]) != tier ||
		    (hold->flags & (HOLD_WEAK | HOLD_BORROWED)))
			continue;
		if ((hold->flags & HOLD_STRAY) && tier < TIER_STRAY)
			vec_push(&t->deferred[TIER_STRAY], found);
		else
			gather_found(g, found);
	}
	/* After the roots, so that the parents of a tier are in ascending order. */
	vec_for_each(found, &t->deferred[tier])
		gather_found(g, *found);
	gather_commit(g);
}

/* The goal's type and size are recorded when its node leaves the queue, so go on until then. */
static bool is_done(struct tracer *t)
{
	if (t->goal != NO_POS && t->last_node == NO_NODE && map_marked(t->heap->map, t->goal))
		t->last_node = t->graph->nr_nodes - 1;
	return t->ret || t->turn.now > t->last_node;
}

/* A register may point at an object that is still being made, whose fields hold anything. */
static void pass_guessed_objects(struct tracer *t, struct gatherer *g)
{
	u64 dangling = t->dangling;

	for (u32 end = t->graph->nr_nodes; t->turn.now < end;)
		gather_batch(g, t->turn.now, t->turn.now + MIN(end - t->turn.now, BATCH_NODES));
	t->dangling = dangling;
}

static void drain(struct tracer *t, struct gatherer *g, struct progress *progress)
{
	u32 reported = t->turn.now;

	while (t->turn.now < t->graph->nr_nodes && !is_done(t)) {
		u32 waiting = t->graph->nr_nodes - t->turn.now;

		if (waiting >= LEAST_PARALLEL_NODES)
			gather_in_parallel(t, t->turn.now,
					   t->turn.now + MIN(waiting, MAX_ROUND_NODES));
		else
			gather_batch(g, t->turn.now, t->turn.now + MIN(waiting, BATCH_NODES));
		if (t->turn.now - reported >= LEAST_PARALLEL_NODES) {
			if (!progress_step(progress, t->turn.now - reported))
				return;
			reported = t->turn.now;
		}
	}
}

static int graph_alloc(struct graph *graph, bool record, struct error *err)
{
	const struct heap *heap = graph->heap;
	u64 count = graph->first_object + heap->objects.count + 1;
	bool many_types = heap->types.list.len > UINT16_MAX;

	if (!wide_alloc(&graph->pos, count, heap->map->nr_positions, err))
		return -ENOMEM;
	if (!record)
		return 0;
	if (!(graph->parent = big_alloc(count, sizeof(u32), err)) ||
	    !(graph->slot = big_alloc(count, sizeof(u8), err)) ||
	    !(graph->size = big_alloc(count, sizeof(u16), err)) ||
	    !(graph->type_low = big_alloc(count, sizeof(u16), err)) ||
	    (many_types && !(graph->type_high = big_alloc(count, sizeof(u16), err))))
		return -ENOMEM;
	return 0;
}

static void graph_free(struct graph *graph)
{
	if (!graph)
		return;
	wide_free(&graph->pos);
	big_free(graph->parent);
	big_free(graph->slot);
	big_free(graph->size);
	big_free(graph->type_low);
	big_free(graph->type_high);
	big_free(graph->cross);
	big_free(graph->cross_high);
	free(graph);
}

void heap_drop_graph(struct heap *heap)
{
	graph_free(heap->analysis.graph);
	heap->analysis.graph = NULL;
}

static int trace_tiers(struct tracer *t)
{
	struct gatherer *g = gatherer_create(t);
	struct heap_map *map = t->heap->map;
	struct progress progress;
	int ret;

	if (map->marks != MARKS_CLEAR)
		map_clear_marks(map);
	map->marks = MARKS_PARTIAL;
	t->turn.now = t->graph->nr_nodes = t->graph->first_object;
	progress_begin(&progress, "Following references", t->heap->objects.count);
	for (enum root_tier tier = 0; tier < NR_TIERS && !is_done(t) && !interrupted(); tier++) {
		u64 dangling = t->dangling;

		start_tier(t, g, tier);
		if (tier == TIER_GUESSED)
			pass_guessed_objects(t, g);
		drain(t, g, &progress);
		/* A dead variable may lead to garbage. */
		if (tier == TIER_GUESSED && t->heap->runtime.stale_garbage)
			t->dangling = dangling;
		t->graph->tier_end[tier] = t->graph->nr_nodes;
		if (tier <= TIER_LOOSE || !heap_has_native(t->heap))
			t->graph->managed_bytes = t->graph->live_bytes;
	}
	free(g);
	for (enum root_tier tier = 0; tier < NR_TIERS; tier++)
		vec_free(&t->deferred[tier]);
	map->nr_marked = t->graph->nr_nodes - t->graph->first_object;
	ret = progress_end(&progress, t->err);
	return ret ? ret : t->ret;
}

static int trace(struct heap *heap, enum depth depth, u64 goal, struct error *err)
{
	struct tracer tracer = { heap,	       .depth = depth,
				 .goal = goal, .last_node = NO_NODE,
				 .err = err,   .cross_lock = PTHREAD_RWLOCK_INITIALIZER };
	int ret = heap_roots(heap, err);

	if (heap->analysis.graph && heap->analysis.graph->partial)
		heap_drop_graph(heap);
	if (ret || heap->analysis.graph || (depth == MARKS_ONLY && heap->map->marks == MARKS_WHOLE))
		return ret;
	heap_on_close(heap, heap_drop_graph);
	tracer.graph = xcalloc(1, sizeof(*tracer.graph));
	tracer.graph->heap = heap;
	tracer.graph->first_object = 1 + heap->roots.list.len;
	tracer.graph->partial = depth == WITH_TREE;
	if (heap->map->on_disk && !heap_is_chunks(heap))
		ret = digest_init(&tracer.digest, heap, err);
	if (!ret)
		ret = graph_alloc(tracer.graph, depth != MARKS_ONLY, err);
	if (!ret && heap->chunks)
		ret = chunk_refs_init(&tracer.chunk_refs, heap, err);
	if (!ret)
		ret = trace_tiers(&tracer);
	chunk_refs_free(&tracer.chunk_refs);
	digest_free(&tracer.digest);
	if (!ret && depth != MARKS_ONLY)
		heap->analysis.graph = tracer.graph;
	else
		graph_free(tracer.graph);
	if (ret || tracer.last_node != NO_NODE)
		return ret;
	heap->map->marks = MARKS_WHOLE;
	/* A file of records omits some objects on purpose, so references to them are no damage. */
	heap->map->nr_dangling = heap_is_in_place(heap) ? tracer.dangling : 0;
	if (heap->map->nr_dangling && heap->runtime.stale_garbage && heap->runtime.guessed_refs) {
		target_warn(
			heap->target,
			"%s references lead to no object; they may be in garbage that only looks live because of a stale variable",
			format_count(tracer.dangling).text);
		heap->map->nr_dangling = 0;
	}
	if (heap->map->nr_dangling && !heap->moving)
		heap_lacks(
			heap, LACKS_REFERENCES,
			"%s references of live objects lead to no object ('heapscope verify' lists them)",
			format_count(tracer.dangling).text);
	return 0;
}

int heap_mark(struct heap *heap, struct error *err)
{
	return trace(heap, MARKS_ONLY, NO_POS, err);
}

int heap_graph(struct heap *heap, struct error *err)
{
	return trace(heap, WITH_ALL_EDGES, NO_POS, err);
}

int heap_graph_with_edges(struct heap *heap, struct error *err)
{
	if (heap->analysis.graph && heap->analysis.graph->cross_spent)
		heap_drop_graph(heap);
	return heap_graph(heap, err);
}

int heap_graph_to(struct heap *heap, u64 pos, struct error *err)
{
	return trace(heap, WITH_TREE, pos, err);
}
