/*
 * Paths, folded so that they can be read. Lists and cycles of types become stretches first. The
 * outline is then the stretches that are shown, with irregular chains replaced by mixed stretches.
 */
#include "inspector/paths/path.h"

#include "inspector/graph/lists.h"

#define MAX_PERIOD	 8
#define MAX_STRETCHES	 200
#define MAX_FIELDS_NAMED 4
/* A stretch does not depend on the nodes that lie this far beyond its end. */
#define LOOK_AHEAD ((LEAST_REPEATS + 1) * MAX_PERIOD)
/* So many stretches in a row whose types keep coming back are a chain of mixed types. */
#define LEAST_MIXED 12
/* A list of this length is shown even within such a chain. */
#define LONG_LIST 64
/* Finding an element's index reads its array. All paths together may read the heap this often. */
#define INDEX_PASSES 8

enum stretch_kind {
	STRETCH_SINGLE,
	STRETCH_LIST,  /* objects of one type */
	STRETCH_CYCLE, /* whole rounds of the same types and fields */
	STRETCH_MIXED,
};

/* Some nodes of the path, by their places on it. */
struct stretch {
	u32 first, end;
	u32 first_link; /* of a list: where its entries in folder->links begin */
	u8 kind, period;
};

struct path_folder {
	struct heap *heap;
	const struct graph *graph;
	struct u32_vec nodes; /* from the root's object to the target, and so in ascending order */
	VEC(struct stretch) stretches, outline;
	struct u32_vec links; /* the places where a list first uses each of its fields */
	struct stretch known; /* a part of the previous path that need not be compared again */
	u8 *uses;	      /* by type id: how often it is in the outline; zero between calls */
	u64 index_budget;     /* in bytes */
};

static u32 type_at(const struct path_folder *f, size_t i)
{
	return node_type_id(f->graph, f->nodes.items[i]);
}

/* The reference by which the object at @i holds the next. */
static u32 slot_at(const struct path_folder *f, size_t i)
{
	return node_slot(f->graph, f->nodes.items[i + 1]);
}

/* Does the path go on from @at in the way that it did @period objects before? */
static bool repeats_at(const struct path_folder *f, u32 at, u32 period)
{
	const u32 *node = &f->nodes.items[at], *before = node - period;

	return is_same_step(f->graph, node[0], node[1], before[0], before[1]);
}

static u32 known_end(const struct path_folder *f, u32 at, u8 period)
{
	return f->known.first == at && f->known.period == period ? MAX(f->known.end, at) : at;
}

static void note_link(struct path_folder *f, u32 first_link, u32 at)
{
	for (size_t i = first_link; i < f->links.len; i++)
		if (slot_at(f, f->links.items[i]) == slot_at(f, at))
			return;
	if (f->links.len - first_link <= MAX_FIELDS_NAMED)
		vec_push(&f->links, at);
}

/* The last object of a list is a step of its own, since the path leaves it by another field. */
static bool fold_list(struct path_folder *f, u32 at)
{
	u32 end = known_end(f, at, 1), first_link = f->links.len;

	while (first_link && f->links.items[first_link - 1] >= at)
		first_link--;
	for (; end + 1 < f->nodes.len &&
	       is_list_link(f->graph, f->nodes.items[at], f->nodes.items[end + 1]);
	     end++)
		note_link(f, first_link, end);
	end += end + 1 == f->nodes.len;
	if (end - at < LEAST_REPEATS) {
		f->links.len = first_link;
		return false;
	}
	vec_push(&f->stretches, (struct stretch){ at, end, first_link, STRETCH_LIST, 1 });
	return true;
}

static bool fold_cycle(struct path_folder *f, u32 at)
{
	for (u8 period = 2; period <= MAX_PERIOD; period++) {
		u32 end = MAX(known_end(f, at, period), at + period), rounds;

		while (end + 1 < f->nodes.len && repeats_at(f, end, period))
			end++;
		rounds = (end - at) / period;
		if (rounds < LEAST_REPEATS)
			continue;
		vec_push(&f->stretches,
			 (struct stretch){ at, at + rounds * period, 0, STRETCH_CYCLE, period });
		return true;
	}
	return false;
}

static struct stretch single(u32 at)
{
	return (struct stretch){ at, at + 1, 0, STRETCH_SINGLE, 1 };
}

static struct stretch mixed(u32 first, u32 end)
{
	return (struct stretch){ first, end, 0, STRETCH_MIXED, 1 };
}

/* Make f->nodes the path to @node, and return how many nodes it shares with the previous path. */
static u32 replace_nodes(struct path_folder *f, u32 node)
{
	size_t shared = f->nodes.len, added = 0;

	for (u32 up = node; node_is_object(f->graph, up); up = f->graph->parent[up], added++) {
		while (shared && f->nodes.items[shared - 1] > up)
			shared--;
		if (shared && f->nodes.items[shared - 1] == up)
			break;
		if (!node_is_object(f->graph, f->graph->parent[up]))
			shared = 0;
	}
	f->nodes.len = shared;
	vec_reserve(&f->nodes, added);
	f->nodes.len += added;
	for (size_t i = f->nodes.len; i > shared; node = f->graph->parent[node])
		f->nodes.items[--i] = node;
	return shared;
}

/* Forget the stretches that may differ beyond the first @shared nodes. Returns where they began. */
static u32 unfold(struct path_folder *f, u32 shared)
{
	f->known = (struct stretch){};
	while (f->stretches.len && vec_last(&f->stretches).end + LOOK_AHEAD > shared)
		f->known = f->stretches.items[--f->stretches.len];
	if (f->known.first + LOOK_AHEAD < shared)
		f->known.end = MIN(f->known.end, shared) - 1;
	else
		f->known.end = f->known.first;
	while (f->links.len && vec_last(&f->links) >= f->known.end)
		f->links.len--;
	return f->stretches.len ? vec_last(&f->stretches).end : 0;
}

void path_folder_visit(struct path_folder *f, u32 node)
{
	for (u32 at = unfold(f, replace_nodes(f, node)); at < f->nodes.len;
	     at = vec_last(&f->stretches).end)
		if (!fold_list(f, at) && !fold_cycle(f, at))
			vec_push(&f->stretches, single(at));
}

static bool is_in_chain(const struct path_folder *f, const struct stretch *stretch)
{
	return stretch->kind == STRETCH_MIXED ||
	       (stretch->end - stretch->first < LONG_LIST &&
		f->uses[type_at(f, stretch->first)] >= LEAST_REPEATS);
}

/* The first and the last stretch of a chain stay, to show how it is entered and left. */
static void fold_mixed_chains(struct path_folder *f)
{
	struct stretch *all = f->outline.items;
	size_t count = f->outline.len, kept = 0;
	u32 types[MAX_STRETCHES + 1];

	for (size_t i = 0; i < count; i++) {
		types[i] = type_at(f, all[i].first);
		f->uses[types[i]]++;
	}
	for (size_t at = 0, end; at < count; at = end) {
		for (end = at; end < count && is_in_chain(f, &all[end]);)
			end++;
		if (end - at >= LEAST_MIXED) {
			all[kept++] = all[at];
			all[kept++] = mixed(all[at].end, all[end - 1].first);
			at = end - 1;
		}
		for (end = MAX(end, at + 1); at < end; at++)
			all[kept++] = all[at];
	}
	f->outline.len = kept;
	for (size_t i = 0; i < count; i++)
		f->uses[types[i]] = 0;
}

static void outline_whole(struct path_folder *f)
{
	const struct stretch *all = f->stretches.items;
	size_t count = f->stretches.len;

	for (size_t i = 0; i < count; i++) {
		if (i == MAX_STRETCHES / 2 && count > MAX_STRETCHES) {
			size_t tail = count - MAX_STRETCHES / 2;

			vec_push(&f->outline, mixed(all[i].first, all[tail].first));
			i = tail;
		}
		vec_push(&f->outline, all[i]);
	}
	if (count >= LEAST_MIXED)
		fold_mixed_chains(f);
}

static void make_outline(struct path_folder *f, enum path_detail detail)
{
	u32 tail = f->nodes.len - MIN(f->nodes.len, detail == PATH_TARGET ? 1u : 2u);

	f->outline.len = 0;
	if (detail == PATH_WHOLE) {
		outline_whole(f);
		return;
	}
	if (tail)
		vec_push(&f->outline, mixed(0, tail));
	for (; tail < f->nodes.len; tail++)
		vec_push(&f->outline, single(tail));
}

struct path_shape path_folder_shape(struct path_folder *f, enum path_detail detail)
{
	struct path_shape shape = {};

	make_outline(f, detail);
	vec_for_each(stretch, &f->outline) {
		shape.nr_steps += stretch->period;
		shape.mixed |= stretch->kind == STRETCH_MIXED;
		for (u32 at = stretch->first; at < stretch->first + stretch->period; at++) {
			u64 step = UINT64_MAX;

			if (stretch->kind != STRETCH_MIXED)
				step = (u64)type_at(f, at) << 40;
			/* A list that ends the path is like its last object alone. */
			if (stretch->kind != STRETCH_MIXED && stretch->end < f->nodes.len)
				step |= (u64)stretch->kind << 32 | slot_at(f, at);
			shape.hash = hash_u64(hash_u64(shape.hash + 1) ^ step);
		}
	}
	return shape;
}

/* The edge from the object at @at to the next. */
static struct edge edge_at(struct path_folder *f, u32 at, bool with_index)
{
	u64 cost = node_size(f->graph, f->nodes.items[at]);

	if (!with_index || cost > f->index_budget)
		return node_edge(f->heap, f->nodes.items[at + 1]);
	f->index_budget -= cost;
	return node_edge_with_index(f->heap, f->nodes.items[at + 1]);
}

/* A way through a tree takes several fields, named as "left|right". */
static void name_links(struct path_folder *f, const struct stretch *list, struct strbuf *out)
{
	for (size_t i = list->first_link; i < f->links.len && f->links.items[i] < list->end; i++) {
		struct edge edge = edge_at(f, f->links.items[i], false);

		if (i > list->first_link)
			strbuf_puts(out, "|");
		if (i - list->first_link == MAX_FIELDS_NAMED)
			strbuf_puts(out, "...");
		else
			add_edge_name(out, f->heap, &edge);
	}
}

static void add_step(struct path_folder *f, const struct stretch *stretch, u32 at, bool with_index,
		     struct path *path)
{
	struct path_step step = { f->nodes.items[at], NULL,
				  (stretch->end - stretch->first) / stretch->period,
				  stretch->kind == STRETCH_MIXED };
	struct strbuf name = {};

	if (!step.mixed && at + 1 < f->nodes.len)
		step.edge = edge_at(f, at, with_index && stretch->kind == STRETCH_SINGLE);
	if (step.mixed)
		strbuf_puts(&name, "...");
	else if (stretch->kind == STRETCH_LIST)
		name_links(f, stretch, &name);
	else
		add_edge_name(&name, f->heap, &step.edge);
	if (name.len)
		step.field = xstrdup(strbuf_text(&name));
	vec_push(&path->steps, step);
	strbuf_free(&name);
}

void path_folder_path(struct path_folder *f, enum path_detail detail, bool with_index,
		      struct path *path)
{
	*path = (struct path){ .root = node_root(f->graph, f->graph->parent[f->nodes.items[0]]) };
	make_outline(f, detail);
	vec_for_each(stretch, &f->outline)
		for (u32 i = 0; i < stretch->period; i++)
			add_step(f, stretch, stretch->first + i, with_index, path);
}

struct path_folder *path_folder_create(struct heap *heap)
{
	struct path_folder *f = xcalloc(1, sizeof(*f));

	f->heap = heap;
	f->graph = heap->analysis.graph;
	f->uses = xcalloc(heap->types.list.len, sizeof(*f->uses));
	f->index_budget = INDEX_PASSES * heap->objects.bytes;
	return f;
}

void path_folder_destroy(struct path_folder *f)
{
	vec_free(&f->nodes);
	vec_free(&f->stretches);
	vec_free(&f->outline);
	vec_free(&f->links);
	free(f->uses);
	free(f);
}

void path_init(struct path *path, struct heap *heap, u32 node, bool with_index)
{
	struct path_folder *folder = path_folder_create(heap);

	path_folder_visit(folder, node);
	path_folder_path(folder, PATH_WHOLE, with_index, path);
	path_folder_destroy(folder);
}

void path_free(struct path *path)
{
	vec_for_each(step, &path->steps)
		free(step->field);
	vec_free(&path->steps);
}
