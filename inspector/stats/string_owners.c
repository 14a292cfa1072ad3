/*
 * Which field holds most copies of a text. Each copy has one vote, however many point to it.
 * With a graph its holder is its parent there; without, the heap is scanned for one.
 *
 * That scan would take longer than all else, so on a large heap a poll comes first: some copies of
 * each text are picked at random, and only the objects around them are scanned. If one field holds
 * seven in eight of them, the chance that it does not hold most of all is below one in a million.
 */
#include "inspector/base/bigmem.h"
#include "inspector/base/bitmap.h"
#include "inspector/heap/scan.h"
#include "inspector/stats/text_table.h"

#define AHEAD 32
/* A holder is a slot of a type: NAMED_HOLDER | (1 + the type's rank) << 8 | slot. */
#define NAMED_HOLDER (1u << 31)
/* An element of an array is named with this many of the references that lead to the array. */
#define CONTEXT_STEPS 2

#define POLL_COPIES  96
#define LEAST_POLLED 48
#define POLL_REACH   (8 * KiB)

struct election {
	const struct text_table *table;
	const u32 *choice_of;
	struct type **by_rank; /* ordered by key, as ids differ from run to run */
	u32 *holder_base;      /* by type id */
	u64 *polled;	       /* by copy, during a poll: only these vote */
	u32 *holder_of;	       /* by copy; the greatest wins */
};

struct voter {
	struct election election;
	const struct heap_map *map;
	u32 base;
};

static int compare_types(const void *a, const void *b)
{
	return COMPARE((*(struct type *const *)a)->key, (*(struct type *const *)b)->key);
}

static void rank_types(struct election *e, const struct heap *heap)
{
	size_t count = heap->types.list.len;

	e->by_rank = memcpy(xcalloc(count, sizeof(*e->by_rank)), heap->types.list.items,
			    count * sizeof(*e->by_rank));
	e->holder_base = xcalloc(count, sizeof(*e->holder_base));
	qsort(e->by_rank, count, sizeof(*e->by_rank), compare_types);
	for (u32 rank = 0; rank < count; rank++)
		e->holder_base[e->by_rank[rank]->id] =
			(e->by_rank[rank]->elem_size ? 0 : NAMED_HOLDER) | (rank + 1) << 8;
}

/* The number of the copy at @pos if its text was chosen, else NO_NODE. */
static __always_inline u32 chosen_copy(const struct election *e, u64 pos)
{
	u32 copy;

	if (pos == NO_POS || !ranked_has(e->table->strings, pos))
		return NO_NODE;
	copy = ranked_index(e->table->strings, pos);
	return e->choice_of[copy] ? copy : NO_NODE;
}

static __always_inline void begin_holder(void *context, const struct object *object)
{
	struct voter *v = context;

	v->base = v->election.holder_base[object->type->id];
}

static __always_inline void offer_holder(void *context, u64 target, u64 offset, u32 slot)
{
	struct voter *v = context;
	u32 copy = slot < SLOT_OTHER ? chosen_copy(&v->election, map_pos(v->map, target)) : NO_NODE;
	u32 *holder, known;

	if (copy == NO_NODE)
		return;
	holder = &v->election.holder_of[copy];
	known = __atomic_load_n(holder, __ATOMIC_RELAXED);
	while (known < (v->base | slot) &&
	       !__atomic_compare_exchange_n(holder, &known, v->base | slot, false, __ATOMIC_RELAXED,
					    __ATOMIC_RELAXED))
		;
}

static void holders_from_heap(const struct election *e, const struct heap *heap)
{
#pragma omp parallel for schedule(dynamic) if (heap_is_large(heap))
	for (u64 slice = 0; slice < heap_nr_slices(heap); slice++)
		scan_slice(heap, slice, e->table->filter, begin_holder, offer_holder,
			   &(struct voter){ *e, heap->map });
}

/* Here a copy's holder is at first its own node. */
static void holders_from_graph(const struct election *e, const struct graph *graph)
{
#pragma omp parallel for schedule(dynamic, 65536) if (heap_is_large(graph->heap))
	for (u32 node = graph->first_object; node < graph->nr_nodes; node++) {
		u32 copy;

		if (graph->nr_nodes - node > AHEAD)
			__builtin_prefetch(
				&e->table->strings[wide_get(&graph->pos, node + AHEAD) / 32]);
		if (!(node_type(graph, node)->flags & TYPE_STRING))
			continue;
		copy = chosen_copy(e, wide_get(&graph->pos, node));
		if (copy != NO_NODE)
			e->holder_of[copy] = node;
	}
}

static u32 holder_of_node(const struct election *e, const struct graph *graph, u32 node)
{
	u32 parent = graph->parent[node];

	return node_is_object(graph, parent)
		       ? e->holder_base[node_type_id(graph, parent)] | graph->slot[node]
		       : 0;
}

struct candidate {
	u32 holder, votes;
	u32 first_node; /* with a graph: the nearest of its copies */
	u32 choice;
};

/* Copies that follow each other mostly have one holder, so each text's latest is tried first. */
static void count_votes(const struct election *e, const struct graph *graph, size_t nr_texts,
			struct candidate *winners)
{
	u32 *latest = xcalloc(nr_texts + 1, sizeof(*latest));
	VEC(struct candidate) candidates = {};
	struct hashmap known = {};

	memset(winners, 0, nr_texts * sizeof(*winners));
	vec_push(&candidates, (struct candidate){});
	for (u32 copy = 0; copy < e->table->nr_copies; copy++) {
		u32 node = e->holder_of[copy], choice = e->choice_of[copy], holder;
		struct candidate *candidate;

		if (!node || (e->polled && !test_bit(e->polled, copy)))
			continue;
		holder = graph ? holder_of_node(e, graph, node) : node;
		if (!latest[choice] || candidates.items[latest[choice]].holder != holder) {
			u64 *index = hashmap_slot(&known, (u64)choice << 32 | holder);

			if (!*index) {
				*index = candidates.len;
				vec_push(&candidates,
					 (struct candidate){ holder, 0, node, choice });
			}
			latest[choice] = *index;
		}
		candidate = &candidates.items[latest[choice]];
		candidate->votes++;
		candidate->first_node = MIN(candidate->first_node, node);
	}
	for (size_t i = 1; i < candidates.len; i++) {
		const struct candidate *candidate = &candidates.items[i];
		struct candidate *winner = &winners[candidate->choice - 1];

		if (candidate->votes > winner->votes ||
		    (candidate->votes == winner->votes && candidate->holder > winner->holder))
			*winner = *candidate;
	}
	hashmap_free(&known);
	vec_free(&candidates);
	free(latest);
}

/* Pick the copies, by their positions so that every run picks the same, and count them by text. */
static void pick_copies(const struct election *e, const struct duplicates *found, u32 *asked,
			struct u64_vec *picked)
{
	const struct ranked_word *strings = e->table->strings;

	for (u64 word = 0; word < e->table->heap->map->nr_positions / 32; word++) {
		u32 copy = strings[word].before;

		for (u32 bits = strings[word].bits; bits; bits &= bits - 1, copy++) {
			u64 pos = word * 32 + __builtin_ctz(bits);
			u32 choice = e->choice_of[copy];

			if (choice &&
			    (hash_u64(pos) % BIT(32) * found->largest.items[choice - 1].count >>
			     32) < POLL_COPIES) {
				set_bit(e->polled, copy);
				asked[choice - 1]++;
				vec_push(picked, pos);
			}
		}
	}
}

static void holders_nearby(const struct election *e, const struct heap *heap,
			   const struct u64_vec *picked)
{
#pragma omp parallel for schedule(dynamic, 16)
	for (size_t i = 0; i < picked->len; i++) {
		struct voter voter = { *e, heap->map };
		struct object copy;

		object_load(heap, picked->items[i], &copy);
		scan_objects(objects_in_range(heap, copy.address - MIN(copy.address, POLL_REACH),
					      copy.address + copy.size + POLL_REACH,
					      e->table->filter),
			     begin_holder, offer_holder, &voter);
	}
}

/* Returns whether the poll settled every text. */
static bool take_poll(struct election *e, const struct heap *heap, const struct duplicates *found,
		      struct candidate *winners)
{
	size_t count = found->largest.len, settled = 0;
	struct u64_vec picked = {};
	u32 *asked;

	if (count * POLL_COPIES * 2 * POLL_REACH > heap->objects.bytes / 4)
		return false;
	asked = xcalloc(count, sizeof(*asked));
	e->polled = xcalloc(1, bitmap_bytes(e->table->nr_copies));
	pick_copies(e, found, asked, &picked);
	holders_nearby(e, heap, &picked);
	count_votes(e, NULL, count, winners);
	for (size_t i = 0; i < count; i++)
		settled += winners[i].votes * UINT64_C(2) > found->largest.items[i].count ||
			   (asked[i] >= LEAST_POLLED && winners[i].votes * 8 >= asked[i] * 7);
	vec_free(&picked);
	free(asked);
	free(e->polled);
	e->polled = NULL;
	return settled == count;
}

static void elect(struct election *e, const struct graph *graph, const struct duplicates *found,
		  struct candidate *winners)
{
	if (graph)
		holders_from_graph(e, graph);
	else if (take_poll(e, e->table->heap, found, winners))
		return;
	else
		holders_from_heap(e, e->table->heap);
	count_votes(e, graph, found->largest.len, winners);
}

/* "Customer.City", or for an element "Customer.Tags._items[]". */
static void name_by_path(struct heap *heap, u32 node, struct strbuf *out)
{
	const struct graph *graph = heap->analysis.graph;
	u32 path[CONTEXT_STEPS + 1], steps = 0, most = 1;

	for (; steps < most && node_is_object(graph, graph->parent[node]);
	     node = graph->parent[node]) {
		if (!steps && node_type(graph, graph->parent[node])->elem_size)
			most += CONTEXT_STEPS;
		path[steps++] = node;
	}
	if (steps < most || (most > 1 && !node_is_object(graph, graph->parent[node])))
		strbuf_puts(out, node_root(graph, graph->parent[node])->name);
	else if (node_edge(heap, path[steps - 1]).kind == EDGE_ELEMENT)
		strbuf_puts(out, type_name(heap, node_type(graph, node)));
	else
		strbuf_puts(out, node_field_name(heap, path[--steps]));
	while (steps--) {
		struct edge edge = node_edge(heap, path[steps]);

		if (edge.kind != EDGE_FIELD && edge.kind != EDGE_ELEMENT && !edge_takes_dot(&edge))
			strbuf_puts(out, " ");
		strbuf_puts(out, edge_takes_dot(&edge) ? "." : "");
		add_edge_name(out, heap, &edge);
	}
}

static void name_by_slot(const struct election *e, struct heap *heap, u32 holder,
			 struct strbuf *out)
{
	struct type *type = e->by_rank[((holder & ~NAMED_HOLDER) >> 8) - 1];
	struct edge edge = type_edge(heap, type, type_slot_offset(type, holder & 0xff));

	add_qualified_edge(out, heap, type, &edge);
}

int find_owners(const struct text_table *table, const u32 *choice_of, struct duplicates *found,
		struct error *err)
{
	struct heap *heap = table->heap;
	const struct graph *graph = table->filter == LIVE_OBJECTS ? heap->analysis.graph : NULL;
	struct election e = { table, choice_of,
			      .holder_of = big_alloc(table->nr_copies, sizeof(u32), err) };
	struct strbuf name = {};
	struct candidate *winners;

	if (!e.holder_of)
		return -ENOMEM;
	rank_types(&e, heap);
	winners = xcalloc(found->largest.len, sizeof(*winners));
	elect(&e, graph, found, winners);
	for (size_t i = 0; i < found->largest.len; i++) {
		if (!winners[i].votes)
			continue;
		name.len = 0;
		if (graph)
			name_by_path(heap, winners[i].first_node, &name);
		else
			name_by_slot(&e, heap, winners[i].holder, &name);
		found->largest.items[i].owner = arena_strdup(&found->arena, strbuf_text(&name));
	}
	strbuf_free(&name);
	free(winners);
	free(e.holder_base);
	free(e.by_rank);
	big_free(e.holder_of);
	return 0;
}
