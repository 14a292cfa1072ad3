/* One path, folded so that it can be read. */
#include "inspector/heap/path.h"

#define LEAST_REPEATS	 3
#define MAX_PERIOD	 8
#define MAX_STEPS	 200
#define MAX_FIELDS_NAMED 4

/* Some nodes of the path, by their places on it. */
struct stretch {
	u32 first, repeat;
	bool self_linked; /* objects of one type side by side, rather than a part of a longer cycle */
};

struct folder {
	const struct graph *graph;
	struct u32_vec nodes; /* from the root's object to the target */
	VEC(struct stretch) stretches;
};

static u32 type_at(const struct folder *f, size_t i)
{
	return node_type_id(f->graph, f->nodes.items[i]);
}

/* Which of its references the object at @i holds the next by. */
static u8 slot_at(const struct folder *f, size_t i)
{
	return f->graph->slot[f->nodes.items[i + 1]];
}

/* These two return how many nodes they folded from @at on. */
static size_t fold_same_type(struct folder *f, size_t at)
{
	size_t end = at + 1;

	while (end < f->nodes.len && type_at(f, end) == type_at(f, at))
		end++;
	/* The last leaves by a field of its own, unless it is the target. */
	end -= end < f->nodes.len;
	if (end - at < LEAST_REPEATS)
		return 0;
	vec_push(&f->stretches, (struct stretch){ at, end - at, true });
	return end - at;
}

static size_t fold_cycle(struct folder *f, size_t at)
{
	for (size_t period = 2; period <= MAX_PERIOD; period++) {
		size_t end = at + period, rounds;

		while (end + 1 < f->nodes.len && type_at(f, end) == type_at(f, end - period) &&
		       slot_at(f, end) == slot_at(f, end - period))
			end++;
		rounds = (end - at) / period;
		if (rounds < LEAST_REPEATS)
			continue;
		for (size_t i = 0; i < period; i++)
			vec_push(&f->stretches, (struct stretch){ at + i, rounds });
		return rounds * period;
	}
	return 0;
}

/* A way through a tree takes several fields, named as "left|right". */
static void name_fields(const struct folder *f, struct heap *heap, const struct stretch *stretch,
			bool with_index, struct strbuf *out)
{
	size_t end = MIN(stretch->first + (stretch->self_linked ? stretch->repeat : 1),
			 f->nodes.len - 1);
	bool seen[SLOT_OTHER + 1] = {};
	int named = 0;

	for (size_t i = stretch->first; i < end && named <= MAX_FIELDS_NAMED; i++) {
		if (seen[slot_at(f, i)])
			continue;
		seen[slot_at(f, i)] = true;
		if (named)
			strbuf_puts(out, "|");
		if (named++ == MAX_FIELDS_NAMED)
			strbuf_puts(out, "...");
		else
			graph_edge_name(heap, f->nodes.items[i + 1],
					with_index && stretch->repeat == 1, out);
	}
}

static void add_steps(struct path *path, const struct folder *f, struct heap *heap, bool with_index)
{
	struct strbuf name = {};

	for (size_t i = 0; i < f->stretches.len; i++) {
		const struct stretch *stretch = &f->stretches.items[i];
		struct path_step step = { f->nodes.items[stretch->first], NULL, stretch->repeat };

		step.mixed = i >= MAX_STEPS / 2 && i + MAX_STEPS / 2 < f->stretches.len;
		if (step.mixed && i > MAX_STEPS / 2) {
			vec_last(&path->steps).repeat += step.repeat;
			continue;
		}
		name.len = 0;
		if (step.mixed)
			strbuf_puts(&name, "...");
		else
			name_fields(f, heap, stretch, with_index, &name);
		if (name.len)
			step.field = arena_strdup(&path->arena, strbuf_text(&name));
		vec_push(&path->steps, step);
	}
	strbuf_free(&name);
}

void path_init(struct path *path, struct heap *heap, u32 node, bool with_index)
{
	struct folder f = { .graph = heap->graph };

	for (; node_is_object(f.graph, node); node = f.graph->parent[node])
		vec_push(&f.nodes, node);
	*path = (struct path){ .root = node_root(f.graph, node) };
	for (size_t i = 0; i < f.nodes.len / 2; i++) {
		node = f.nodes.items[i];
		f.nodes.items[i] = f.nodes.items[f.nodes.len - 1 - i];
		f.nodes.items[f.nodes.len - 1 - i] = node;
	}
	for (size_t at = 0, folded; at < f.nodes.len; at += folded ? folded : 1) {
		folded = fold_same_type(&f, at);
		if (!folded)
			folded = fold_cycle(&f, at);
		if (!folded)
			vec_push(&f.stretches, (struct stretch){ at, 1 });
	}
	add_steps(path, &f, heap, with_index);
	vec_free(&f.stretches);
	vec_free(&f.nodes);
}

void path_free(struct path *path)
{
	vec_free(&path->steps);
	arena_free(&path->arena);
}
