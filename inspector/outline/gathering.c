/*
 * One pass down the dominator tree gives each node a gathering, which follows from that of its
 * dominator, its type and its field. Each such step is decided once, and then looked up.
 */
#include "inspector/outline/gathering.h"

#include <strings.h>

#include "inspector/base/bigmem.h"
#include "inspector/diagnosis/library.h"
#include "inspector/graph/dominator_view.h"
#include "inspector/graph/subtrees.h"
#include "inspector/heap/containers.h"
#include "inspector/heap/reading.h"
#include "inspector/heap/type_names.h"
#include "inspector/heap/type_table.h"

#define MAX_DEPTH  32
#define MAX_PERIOD 4
#define MAX_STEPS  (1u << 19)
/* A node that retains this part of the whole gets a row to itself. */
#define LARGE_PART 3
/* The index lists a subtree in an order that misses the cache, so a larger one is scanned for. */
#define MAX_INDEXED_NODES (1u << 20)

#define SLOT_BITS 20
#define NO_STEP	  (BIT(SLOT_BITS) - 1)
#define MEMO_BITS 12

enum role {
	ROLE_UNKNOWN,
	ROLE_ITEM,
	ROLE_PLUMBING, /* the node or the entry of a library's collection */
	ROLE_ARRAY,
	ROLE_CONTAINER,
};

struct gatherer {
	struct heap *heap;
	const struct graph *graph;
	const u32 *idom;
	u64 large; /* in bytes */
	struct gatherings all;
	struct hashmap steps, roots, roles;
	struct strmap by_name;
	struct {
		u64 step; /* plus 1 */
		u32 to;
	} memos[BIT(MEMO_BITS)];
};

static enum role find_role(struct heap *heap, struct type *type)
{
	const struct view_ops *view = entries_view(heap, type) ?: view_find(heap, type);
	struct library_matches matches = {};
	u32 traits = 0;

	if (type->flags & TYPE_STRING)
		return ROLE_ITEM;
	if (type->elem_size)
		return ROLE_ARRAY;
	if (view && view->noun)
		return ROLE_CONTAINER;
	if (view && view->entry_value)
		return ROLE_PLUMBING;
	library_match(heap, type, &matches);
	vec_for_each(known, &matches)
		traits |= (*known)->traits;
	vec_free(&matches);
	return (traits & TRAIT_PART) && !type_has_reader(heap, type) &&
			       !type_is_programs(heap, type)
		       ? ROLE_PLUMBING
		       : ROLE_ITEM;
}

static enum role role_of(struct gatherer *g, struct type *type)
{
	u64 *role = hashmap_slot(&g->roles, type->id);

	if (!*role)
		*role = find_role(g->heap, type);
	return *role;
}

/* A string may keep its characters in an array. */
static bool has_parts(struct gatherer *g, struct type *type)
{
	return (type->flags & TYPE_STRING) || role_of(g, type) == ROLE_CONTAINER;
}

static bool field_is(const struct edge *edge, const char *word)
{
	size_t length = edge->name ? strlen(edge->name) : 0;

	return length >= strlen(word) && !strcasecmp(edge->name + length - strlen(word), word);
}

/* An array or a collection within a container is its storage, unless it is a key or a value. */
static bool is_part(struct gatherer *g, struct type *type, const struct edge *edge)
{
	enum role role = role_of(g, type);

	if (role == ROLE_ITEM || role == ROLE_PLUMBING)
		return role == ROLE_PLUMBING;
	if (edge->kind != EDGE_FIELD ||
	    (edge->declarer && type_is_programs(g->heap, edge->declarer)))
		return false;
	return !field_is(edge, "key") && !field_is(edge, "value") && !field_is(edge, "val") &&
	       !field_is(edge, "item") && !field_is(edge, "referent");
}

/* Is @type that of the gathering @row, or of one of the next rows above it? */
static bool recurs(const struct gatherer *g, u32 row, u32 period, const struct type *type)
{
	for (; period--; row = g->all.items[row].above)
		if (g->all.items[row].type == type)
			return true;
	return false;
}

/* The period with which the types down to @type have repeated themselves, or 0. */
static u32 find_period(struct gatherer *g, u32 row, struct type *type)
{
	const struct type *types[2 * MAX_PERIOD] = { type };
	u32 count = MIN(g->all.items[row].depth + 2, ARRAY_SIZE(types));
	/* A map of maps is no list. */
	u32 least = role_of(g, type) >= ROLE_ARRAY ? 2 : 1;

	for (u32 i = 1; i < count; i++, row = g->all.items[row].above)
		types[i] = g->all.items[row].type;
	for (u32 period = least; 2 * period <= count; period++)
		if (!memcmp(types, types + period, period * sizeof(const struct type *)))
			return period;
	return 0;
}

static u32 add_gathering(struct gatherer *g, struct gathering gathering)
{
	if (gathering.kind == GATHERS_MEMBERS || gathering.kind == GATHERS_OVERFLOW)
		gathering.row = g->all.len;
	vec_push(&g->all, gathering);
	return g->all.len - 1;
}

/* Gatherings that are described alike are one. */
static u32 find_gathering(struct gatherer *g, struct gathering like)
{
	u64 name[] = { like.kind,
		       like.row,
		       like.above,
		       like.period,
		       pointer_key(like.type),
		       pointer_key(like.field) };
	struct strmap_entry *known = strmap_add_bytes(&g->by_name, name, sizeof(name));

	if (!known->value)
		known->value = add_gathering(g, like);
	return known->value;
}

static u32 overflow_of(struct gatherer *g, u32 row)
{
	u32 made;

	if (!g->all.items[row].overflow) {
		made = add_gathering(g, (struct gathering){ GATHERS_OVERFLOW, .above = row });
		g->all.items[row].overflow = made;
	}
	return g->all.items[row].overflow;
}

static const char *field_of(struct gatherer *g, const struct gathering *from,
			    const struct edge *edge)
{
	if (from->kind == GATHERS_PARTS)
		return field_is(edge, "key") ? "[].key" : NULL;
	return edge->kind == EDGE_NONE ? NULL : edge_name(g->heap, edge);
}

static u32 decide(struct gatherer *g, u32 index, u32 node, bool has_edge)
{
	const struct gathering from = g->all.items[index];
	struct edge edge = has_edge ? node_edge(g->heap, node) : (struct edge){};
	struct type *type = node_type(g->graph, node);
	struct gathering to = { .row = from.row, .type = type, .in_container = has_parts(g, type) };

	if (from.in_container && ((from.type->flags & TYPE_STRING) || is_part(g, type, &edge))) {
		to.kind = GATHERS_PARTS;
		to.in_container = true;
		to.period = from.period;
	} else if (from.period ? recurs(g, from.row, from.period, type)
			       : find_period(g, from.row, type)) {
		to.kind = GATHERS_LINKS;
		to.period = from.period ?: find_period(g, from.row, type);
	} else {
		to.row = 0;
		to.above = from.row;
		to.depth = g->all.items[from.row].depth + 1;
		to.field = field_of(g, &from, &edge);
	}
	return to.depth > MAX_DEPTH ? overflow_of(g, from.row) : find_gathering(g, to);
}

static u32 take_step(struct gatherer *g, u32 from, u32 node, u64 step)
{
	u64 *known = hashmap_find(&g->steps, step);
	u32 to;

	if (known)
		return *known;
	if (g->steps.len >= MAX_STEPS)
		return overflow_of(g, g->all.items[from].row);
	to = decide(g, from, node, step % BIT(SLOT_BITS) != NO_STEP);
	*hashmap_slot(&g->steps, step) = to;
	return to;
}

static u32 gather_root(struct gatherer *g, u32 node)
{
	u64 *known = hashmap_slot(&g->roots, root_key(node_root(g->graph, node)));

	if (!*known)
		*known = g->roots.len > MAX_STEPS
				 ? overflow_of(g, 0)
				 : add_gathering(g, (struct gathering){ .depth = 1 });
	return *known;
}

static __always_inline u32 gather_object(struct gatherer *g, u32 from, u32 node)
{
	const struct graph *graph = g->graph;
	u32 slot = g->idom[node] == graph->parent[node] ? node_slot(graph, node) : SLOT_OTHER;
	u64 step = ((u64)from * MAX_TYPES + node_type_id(graph, node)) << SLOT_BITS |
		   (slot == SLOT_OTHER ? NO_STEP : MIN(slot, NO_STEP));
	__auto_type memo = &g->memos[hash_bits(step, MEMO_BITS)];

	if (unlikely(memo->step != step + 1)) {
		memo->to = take_step(g, from, node, step);
		memo->step = step + 1;
	}
	return memo->to;
}

static u32 set_apart(struct gatherer *g, u32 index)
{
	struct gathering own = g->all.items[index];

	own.count = own.bytes = own.most_retained = own.overflow = 0;
	return add_gathering(g, own);
}

static __always_inline void count_node(struct gathering *gathering, u32 node, u64 size,
				       u64 retained)
{
	gathering->count++;
	gathering->bytes += size;
	if (retained > gathering->most_retained ||
	    (retained == gathering->most_retained && node < gathering->largest)) {
		gathering->most_retained = retained;
		gathering->largest = node;
	}
}

/* Returns the gathering of @node, whose dominator has the gathering @from. */
static __always_inline u32 gather(struct gatherer *g, u32 from, u32 node)
{
	u64 retained = node_retained(g->heap, node);
	u32 to;

	if (unlikely(g->all.items[from].kind == GATHERS_OVERFLOW)) {
		g->all.items[from].bytes += node_size(g->graph, node);
		return from;
	}
	if (unlikely(!retained))
		return from;
	to = likely(node_is_object(g->graph, node)) ? gather_object(g, from, node)
						    : gather_root(g, node);
	if (unlikely(retained >= g->large) && g->all.items[to].kind == GATHERS_MEMBERS)
		to = set_apart(g, to);
	count_node(&g->all.items[to], node, node_size(g->graph, node), retained);
	return to;
}

/* @of_node has 1 + the gathering of each node below @top, and 0 for the others. */
static void gather_by_scan(struct gatherer *g, u32 top, u32 *of_node, struct progress *progress)
{
	u64 left = node_retained(g->heap, top) - node_size(g->graph, top);

	of_node[top] = 1;
	for (u32 node = top + 1; left && node < g->graph->nr_nodes; node++) {
		if (node % NODES_PER_STEP == 0 && !progress_step(progress, NODES_PER_STEP))
			return;
		if (!of_node[g->idom[node]])
			continue;
		of_node[node] = 1 + gather(g, of_node[g->idom[node]] - 1, node);
		left -= node_size(g->graph, node);
	}
}

static void gather_by_index(struct gatherer *g, u32 top, const struct subtrees *subtrees,
			    u32 *of_place)
{
	u32 first = subtrees->place[top];

	for (u32 i = 1; i < subtrees->count[top]; i++) {
		u32 node = subtrees->nodes[first + i];

		of_place[i] = gather(g, of_place[subtrees->place[g->idom[node]] - first], node);
	}
}

static int gather_all(struct gatherer *g, u32 top, struct error *err)
{
	const struct subtrees *subtrees = index_get(g->heap, INDEX_SUBTREES);
	bool indexed = subtrees && subtrees->count[top] <= MAX_INDEXED_NODES;
	u32 *found =
		big_alloc(indexed ? subtrees->count[top] : g->graph->nr_nodes, sizeof(u32), err);
	struct type *type = node_is_object(g->graph, top) ? node_type(g->graph, top) : NULL;
	struct progress progress;

	if (!found)
		return -ENOMEM;
	add_gathering(
		g, (struct gathering){ .type = type, .in_container = type && has_parts(g, type) });
	count_node(g->all.items, top, node_size(g->graph, top), node_retained(g->heap, top));
	progress_begin(&progress, "Gathering objects by type", g->graph->nr_nodes - top);
	if (indexed)
		gather_by_index(g, top, subtrees, found);
	else
		gather_by_scan(g, top, found, &progress);
	big_free(found);
	return progress_end(&progress, err);
}

int heap_gather(struct heap *heap, u32 top, u64 limit, bool brief, struct gathered_rows *rows,
		struct error *err)
{
	int ret = heap_dominators(heap, err);
	struct gatherer *g;

	*rows = (struct gathered_rows){};
	if (!ret && top != SUPER_ROOT)
		ret = want_subtrees(heap, err);
	if (ret)
		return ret;
	g = xcalloc(1, sizeof(*g));
	g->heap = heap;
	g->graph = heap->analysis.graph;
	g->idom = heap->analysis.dominators->idom;
	g->large = node_retained(heap, top) / LARGE_PART + 1;
	ret = gather_all(g, top, err);
	if (!ret)
		choose_gathered_rows(&g->all, limit, brief, rows);
	vec_free(&g->all);
	hashmap_free(&g->steps);
	hashmap_free(&g->roots);
	hashmap_free(&g->roles);
	strmap_free(&g->by_name);
	free(g);
	return ret;
}
