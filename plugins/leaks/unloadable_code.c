/*
 * A collectible AssemblyLoadContext that was told to unload, and cannot. Its code lives as long as
 * its LoaderAllocator, which every instance of its types keeps alive. Most of what that costs lies
 * outside the heap, so this is a finding at any size.
 */
#include "inspector/diagnosis/leak.h"
#include "inspector/graph/graph.h"
#include "plugins/runtimes/coreclr/vm/classes.h"

#define ALLOCATOR "System.Reflection.LoaderAllocator"

static bool is_unloading(struct heap *heap, u32 node)
{
	struct object context;

	node_object(heap->analysis.graph, node, &context);
	return clr_context_is_unloading(heap, &context);
}

/* Until Unload() the runtime's own handle holds the allocator; a frame lets go of it soon. */
static bool is_held_from_outside(struct heap *heap, u32 node)
{
	const struct graph *graph = heap->analysis.graph;

	return node < graph->tier_end[TIER_LASTING] && node_is_object(graph, graph->parent[node]);
}

static u64 count_stuck(struct suspect *suspect, struct u32_vec *allocators)
{
	struct u32_vec contexts = {};
	u64 unloading = 0;
	size_t kept = 0;

	suspect_find_nodes(suspect, ALLOCATOR, allocators);
	vec_for_each(node, allocators) {
		if (is_held_from_outside(suspect->heap, *node))
			allocators->items[kept++] = *node;
	}
	allocators->len = kept;
	if (!kept)
		return 0;

	suspect_find_nodes(suspect, LOAD_CONTEXT, &contexts);
	vec_for_each(node, &contexts)
		unloading += is_unloading(suspect->heap, *node);
	vec_free(&contexts);
	return MIN(unloading, kept);
}

/* The first object on the trail that belongs to the context, which the program must let go of. */
static int first_inside(const struct suspect *suspect, int allocator)
{
	int hop = 0;

	while (hop < allocator - 1 && !suspect_hop(suspect, hop)->type->keeps)
		hop++;
	return hop;
}

static bool describe(struct suspect *suspect, int allocator, u64 stuck)
{
	int inside = first_inside(suspect, allocator);
	const char *owner = hop_owner(suspect, inside);

	suspect_blame(suspect, MIN(inside, suspect->pile), inside);
	suspect->count = stuck;
	suspect->confidence = LIKELY;
	suspect->what =
		suspect_text(suspect, "%s load context%s cannot unload while %s holds a %s",
			     format_count(stuck).text, stuck == 1 ? "" : "s", owner, suspect->type);
	suspect->fix = suspect_text(
		suspect, "Before Unload(), drop the reference from %s into the context.", owner);
	suspect_suggest(suspect, "why", allocator);
	return true;
}

static bool match_unloadable_code(struct suspect *suspect)
{
	int allocator = hop_find(suspect, 1, ALLOCATOR);
	struct u32_vec allocators = {};
	u64 stuck;

	if (allocator == NO_HOP)
		return false;
	stuck = count_stuck(suspect, &allocators);
	vec_free(&allocators);
	return stuck && describe(suspect, allocator, stuck);
}

static bool find_unloadable_code(struct suspect *suspect)
{
	struct u32_vec allocators = {};
	u64 stuck = count_stuck(suspect, &allocators);

	if (stuck)
		describe(suspect, suspect_trace(suspect, allocators.items[0], NO_HOP), stuck);
	vec_free(&allocators);
	return stuck;
}

static const struct leak_ops unloadable_code_leak = {
	.name = "unloadable-code",
	.rank = RANK_CAUSE,
	.match = match_unloadable_code,
	.find = find_unloadable_code,
};
REGISTER_LEAK(unloadable_code_leak);
