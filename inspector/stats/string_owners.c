/*
 * Finds the field that holds most copies of a text. Each copy counts once, however many point to it.
 * With a graph, a copy's holder is its parent there. Without one, the heap is scanned for holders.
 *
 * Building the graph or scanning the heap would double the time that `strings` takes, so on a large
 * heap a random sample comes first. About SAMPLE_COPIES copies of each text are picked, and only the
 * objects near them are scanned. If one field holds 7/8 of each sample, the chance that it holds
 * less than half of all the copies is below one in a million. Otherwise the whole heap is scanned.
 */
#include "inspector/base/bigmem.h"
#include "inspector/base/bitmap.h"
#include "inspector/heap/scan.h"
#include "inspector/stats/text_table.h"

/* A holder is a slot of a type: NAMED_HOLDER | (1 + the type's rank) << 8 | slot. */
#define NAMED_HOLDER (1u << 31)
/* An element of an array is named with this many of the references that lead to the array. */
#define CONTEXT_STEPS 2

#define SAMPLE_COPIES 96
#define LEAST_SAMPLED 48
#define SAMPLE_REACH  (8 * KiB)

struct owner_search {
	const struct text_table *table;
	const u32 *choice_of;
	struct type **by_rank; /* ordered by key, as ids differ from run to run */
	u32 *holder_base;      /* by type id */
	u64 *sampled;	       /* by copy, while sampling: only these are counted */
	u32 *holder_of; /* by copy, without a graph; of several holders, the greatest number */
};

struct scanner {
	struct owner_search search;
	const struct heap_map *map;
	u32 base;
};

static int compare_types(const void *a, const void *b)
{
	return COMPARE((*(struct type *const *)a)->key, (*(struct type *const *)b)->key);
}

static void rank_types(struct owner_search *s, const struct heap *heap)
{
	size_t count = heap->types.list.len;

	s->by_rank = memcpy(xcalloc(count, sizeof(*s->by_rank)), heap->types.list.items,
			    count * sizeof(*s->by_rank));
	s->holder_base = xcalloc(count, sizeof(*s->holder_base));
	qsort(s->by_rank, count, sizeof(*s->by_rank), compare_types);
	for (u32 rank = 0; rank < count; rank++)
		s->holder_base[s->by_rank[rank]->id] =
			(s->by_rank[rank]->elem_size ? 0 : NAMED_HOLDER) | (rank + 1) << 8;
}

/* The number of the copy at @pos if its text was chosen, else NO_NODE. */
static __always_inline u32 chosen_copy(const struct owner_search *s, u64 pos)
{
	u32 copy;

	if (pos == NO_POS || !ranked_has(s->table->strings, pos))
		return NO_NODE;
	copy = ranked_index(s->table->strings, pos);
	return s->choice_of[copy] ? copy : NO_NODE;
}

static __always_inline void begin_holder(void *context, const struct object *object)
{
	struct scanner *scanner = context;

	scanner->base = scanner->search.holder_base[object->type->id];
}

static __always_inline void offer_holder(void *context, u64 target, u64 offset, u32 slot)
{
	struct scanner *scanner = context;
	u32 copy = slot < SLOT_OTHER ? chosen_copy(&scanner->search, map_pos(scanner->map, target))
				     : NO_NODE;
	u32 *holder, known;

	if (copy == NO_NODE)
		return;
	holder = &scanner->search.holder_of[copy];
	known = __atomic_load_n(holder, __ATOMIC_RELAXED);
	while (known < (scanner->base | slot) &&
	       !__atomic_compare_exchange_n(holder, &known, scanner->base | slot, false,
					    __ATOMIC_RELAXED, __ATOMIC_RELAXED))
		;
}

static void holders_from_heap(const struct owner_search *s, const struct heap *heap)
{
#pragma omp parallel for schedule(dynamic) if (heap_is_large(heap))
	for (u64 slice = 0; slice < heap_nr_slices(heap); slice++)
		scan_slice(heap, slice, s->table->filter, begin_holder, offer_holder,
			   &(struct scanner){ *s, heap->map });
}

static u32 holder_of_node(const struct owner_search *s, const struct graph *graph, u32 node)
{
	u32 parent = graph->parent[node];

	return node_is_object(graph, parent)
		       ? s->holder_base[node_type_id(graph, parent)] | graph->slot[node]
		       : 0;
}

struct candidate {
	u32 holder, copies;
	u32 first_node; /* with a graph: the nearest of its copies */
	u32 choice;
};

/* Consecutive copies of a text mostly have the same holder, so the latest one is tried first. */
static void count_holders(const struct owner_search *s, const struct graph *graph, size_t nr_texts,
			  struct candidate *owners)
{
	u32 *latest = xcalloc(nr_texts + 1, sizeof(*latest));
	VEC(struct candidate) candidates = {};
	struct hashmap known = {};

	memset(owners, 0, nr_texts * sizeof(*owners));
	vec_push(&candidates, (struct candidate){});
	for (u32 copy = 0; copy < s->table->nr_copies; copy++) {
		u32 node = graph ? s->table->node_of[copy] : s->holder_of[copy],
		    choice = s->choice_of[copy], holder;
		struct candidate *candidate;

		if (!node || !choice || (s->sampled && !test_bit(s->sampled, copy)))
			continue;
		holder = graph ? holder_of_node(s, graph, node) : node;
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
		candidate->copies++;
		candidate->first_node = MIN(candidate->first_node, node);
	}
	for (size_t i = 1; i < candidates.len; i++) {
		const struct candidate *candidate = &candidates.items[i];
		struct candidate *owner = &owners[candidate->choice - 1];

		if (candidate->copies > owner->copies ||
		    (candidate->copies == owner->copies && candidate->holder > owner->holder))
			*owner = *candidate;
	}
	hashmap_free(&known);
	vec_free(&candidates);
	free(latest);
}

/* Pick the copies, by their positions so that every run picks the same, and count them by text. */
static void pick_copies(const struct owner_search *s, const struct duplicates *found,
			u32 *sample_sizes, struct u64_vec *picked)
{
	const struct ranked_word *strings = s->table->strings;

#pragma omp parallel for schedule(dynamic, 65536)
	for (u64 word = 0; word < s->table->heap->map->nr_positions / 32; word++) {
		u32 copy = strings[word].before;

		for (u32 bits = strings[word].bits; bits; bits &= bits - 1, copy++) {
			u64 pos = word * 32 + __builtin_ctz(bits);
			u32 choice = s->choice_of[copy];

			if (choice &&
			    (hash_u64(pos) % BIT(32) * found->largest.items[choice - 1].count >>
			     32) < SAMPLE_COPIES) {
#pragma omp critical(picked)
				{
					set_bit(s->sampled, copy);
					sample_sizes[choice - 1]++;
					vec_push(picked, pos);
				}
			}
		}
	}
}

static void holders_nearby(const struct owner_search *s, const struct heap *heap,
			   const struct u64_vec *picked)
{
#pragma omp parallel for schedule(dynamic, 16)
	for (size_t i = 0; i < picked->len; i++) {
		struct scanner scanner = { *s, heap->map };
		struct object copy;

		object_load(heap, picked->items[i], &copy);
		scan_objects(objects_in_range(heap, copy.address - MIN(copy.address, SAMPLE_REACH),
					      copy.address + copy.size + SAMPLE_REACH,
					      s->table->filter),
			     begin_holder, offer_holder, &scanner);
	}
}

/* Returns whether the sample gave a clear owner for every text. */
static bool try_sample(struct owner_search *s, const struct heap *heap,
		       const struct duplicates *found, struct candidate *owners)
{
	size_t count = found->largest.len, settled = 0;
	struct u64_vec picked = {};
	u32 *sample_sizes;

	if (count * SAMPLE_COPIES * 2 * SAMPLE_REACH > heap->objects.bytes / 4)
		return false;
	sample_sizes = xcalloc(count, sizeof(*sample_sizes));
	s->sampled = xcalloc(1, bitmap_bytes(s->table->nr_copies));
	pick_copies(s, found, sample_sizes, &picked);
	holders_nearby(s, heap, &picked);
	count_holders(s, NULL, count, owners);
	for (size_t i = 0; i < count; i++)
		settled += owners[i].copies * UINT64_C(2) > found->largest.items[i].count ||
			   (sample_sizes[i] >= LEAST_SAMPLED &&
			    owners[i].copies * 8 >= sample_sizes[i] * 7);
	vec_free(&picked);
	free(sample_sizes);
	free(s->sampled);
	s->sampled = NULL;
	return settled == count;
}

static void choose_owners(struct owner_search *s, const struct graph *graph,
			  const struct duplicates *found, struct candidate *owners)
{
	if (!graph && try_sample(s, s->table->heap, found, owners))
		return;
	if (!graph)
		holders_from_heap(s, s->table->heap);
	count_holders(s, graph, found->largest.len, owners);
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

static void name_by_slot(const struct owner_search *s, struct heap *heap, u32 holder,
			 struct strbuf *out)
{
	struct type *type = s->by_rank[((holder & ~NAMED_HOLDER) >> 8) - 1];
	struct edge edge = type_edge(heap, type, type_slot_offset(type, holder & 0xff));

	add_qualified_edge(out, heap, type, &edge);
}

int find_owners(const struct text_table *table, const u32 *choice_of, struct duplicates *found,
		struct error *err)
{
	struct heap *heap = table->heap;
	const struct graph *graph = table->graph;
	struct owner_search s = { table, choice_of,
				  .holder_of = big_alloc(graph ? 0 : table->nr_copies, sizeof(u32),
							 err) };
	struct strbuf name = {};
	struct candidate *owners;

	if (!s.holder_of)
		return -ENOMEM;
	rank_types(&s, heap);
	owners = xcalloc(found->largest.len, sizeof(*owners));
	choose_owners(&s, graph, found, owners);
	for (size_t i = 0; i < found->largest.len; i++) {
		if (!owners[i].copies)
			continue;
		name.len = 0;
		if (graph)
			name_by_path(heap, owners[i].first_node, &name);
		else
			name_by_slot(&s, heap, owners[i].holder, &name);
		found->largest.items[i].owner = arena_strdup(&found->arena, strbuf_text(&name));
	}
	strbuf_free(&name);
	free(owners);
	free(s.holder_base);
	free(s.by_rank);
	big_free(s.holder_of);
	return 0;
}
