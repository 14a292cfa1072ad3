/*
 * The search runs on the tree of path groups rather than on the dominator tree. There a linked list
 * is one step, and many small leaks with no common dominator are one heavy branch.
 */
#include "inspector/diagnosis/suspects.h"

#include <limits.h>

/* The search follows a child that has this share of its parent's memory, however small. */
#define FOLLOW_PERCENT 70
/* One of many objects that has one part in this many of their memory is worth a closer look. */
#define OUTLIER_SHARE  4
#define MAX_LOOK_AHEAD 16

static u64 reach(const struct suspects *found, u32 group)
{
	return found->tree.branches[group].reach;
}

static bool is_many(const struct suspects *found, u32 group)
{
	return found->tree.groups[group].type && found->tree.groups[group].count >= MANY_OBJECTS;
}

static bool is_array(const struct type *type)
{
	return type && type->elem_size;
}

/*
 * Is much of the group's memory behind only a few objects, as with one cache among services? Those
 * may lie some steps further, beyond a container's records of all its services.
 */
static bool narrows(const struct suspects *found, u32 group)
{
	u64 much = MAX(found->threshold, reach(found, group) / OUTLIER_SHARE);

	for (int i = 0; i < MAX_LOOK_AHEAD && group != NO_GROUP; i++) {
		for_each_child_group(child, &found->tree, group) {
			if (reach(found, child) >= much && !is_many(found, child))
				return true;
		}
		group = found->tree.branches[group].heaviest_child;
	}
	return false;
}

/* Is the memory spread over the group's members? */
static bool is_pile(const struct suspects *found, u32 group)
{
	if (!is_many(found, group) || narrows(found, group))
		return false;
	return found->tree.weights[group].inner ||
	       found->tree.weights[group].largest < reach(found, group) / OUTLIER_SHARE;
}

static void suspect_free(struct suspect *suspect)
{
	vec_free(&suspect->hops);
	arena_free(&suspect->arena);
}

static bool is_programs(const struct suspect *suspect, int hop)
{
	const struct hop *own = suspect_hop(suspect, hop);

	return own && !own->type->elem_size && own->edge.kind == EDGE_FIELD &&
	       !name_is_library(suspect->heap, type_name(suspect->heap, own->type));
}

static const char *field_of(struct suspect *suspect, int hop)
{
	const struct hop *own = suspect_hop(suspect, hop);

	return qualified_edge(suspect->heap, own->type, &own->edge);
}

/* A library's insides are nothing that the reader can change, so name the field that keeps them. */
static void name_programs_field(struct suspect *suspect)
{
	int hop = suspect->holder;

	if (!suspect_hop(suspect, hop) || !name_is_library(suspect->heap, hop_owner(suspect, hop)))
		return;
	while (hop >= 0 && !is_programs(suspect, hop))
		hop--;
	if (hop >= 0 && suspect_hop(suspect, hop)->retained >= suspect->retained &&
	    !strstr(suspect->what, type_name(suspect->heap, suspect_hop(suspect, hop)->type)))
		suspect->what = suspect_text(suspect, "%s, within %s", suspect->what,
					     field_of(suspect, hop));
}

static void leave_unexplained(struct suspect *suspect, int holder, int culprit)
{
	suspect->shape = NULL;
	suspect->command = suspect->argument = NULL;
	suspect_blame(suspect, holder, culprit);
	suspect->what = suspect_text(suspect, "%s holds %s", suspect->root->name,
				     suspect_culprits(suspect));
	if (culprit > 0 && !starts_with(hop_owner(suspect, culprit), suspect->root->name))
		suspect->what = suspect_text(suspect, "%s in %s", suspect->what,
					     hop_owner(suspect, culprit));
	/* The way to a service says little. */
	if (suspect->count == 1 && is_programs(suspect, culprit) &&
	    name_is_library(suspect->heap, suspect->root->name))
		suspect->what =
			suspect_text(suspect, "%s is large, and its largest field is %s (%s)",
				     suspect_culprits(suspect), field_of(suspect, culprit),
				     format_bytes(suspect_hop(suspect, culprit + 1)->reach).text);
	suspect->fix =
		"Check whether the program still needs this; if not, clear a reference on the path.";
	if (suspect->count < MANY_OBJECTS && suspect_hop(suspect, culprit)->type->nr_refs)
		suspect_suggest(suspect, "top", culprit);
}

/* A strict order: by rank, then by name. */
static bool ranks_above(const struct leak_ops *a, const struct leak_ops *b)
{
	int order = COMPARE(a->rank, b->rank) ?: strcmp(b->name, a->name);

	return (order ?: COMPARE((uintptr_t)a, (uintptr_t)b)) > 0;
}

static const struct leak_ops *next_shape(const struct leak_ops *after)
{
	const struct leak_ops *next = NULL;

	registry_for_each(shape, leak_ops) {
		if ((!after || ranks_above(after, shape)) && (!next || ranks_above(shape, next)))
			next = shape;
	}
	return next;
}

/* Blame @pile, and let the shapes of at least rank @least have their say. */
static bool match_shapes(struct suspect *suspect, int pile, int least)
{
	suspect->pile = pile;
	suspect_blame(suspect, pile - (pile && is_array(suspect_hop(suspect, pile - 1)->type)),
		      pile);

	for (const struct leak_ops *shape = NULL;
	     (shape = next_shape(shape)) && shape->rank >= least;) {
		if (shape->match && shape->match(suspect)) {
			suspect->shape = shape;
			return true;
		}
	}
	return false;
}

/* By how much the hop outnumbers the one before it. */
static u64 fan_out(const struct suspect *suspect, int hop)
{
	return suspect_hop(suspect, hop)->count / (hop ? suspect_hop(suspect, hop - 1)->count : 1);
}

/* Of fifty tenants with ten thousand orders each, it is the orders that are too many. */
static int widest_pile(const struct suspect *suspect)
{
	u64 much = suspect_hop(suspect, suspect->pile)->reach / 100 * FOLLOW_PERCENT;
	int widest = suspect->pile;

	for (int hop = widest + 1; suspect_hop(suspect, hop); hop++) {
		if (suspect_hop(suspect, hop)->reach >= much &&
		    fan_out(suspect, hop) > MAX(fan_out(suspect, widest), MANY_OBJECTS))
			widest = hop;
	}
	return widest;
}

/* But fifty timers that were never disposed are the cause, whatever each of them holds. */
static void explain(struct suspect *suspect)
{
	int first = suspect->pile, widest = widest_pile(suspect);

	if (widest != first && (match_shapes(suspect, first, RANK_CONTAINER + 1) ||
				match_shapes(suspect, widest, INT_MIN)))
		return;
	if (!match_shapes(suspect, first, INT_MIN))
		leave_unexplained(suspect, suspect->holder, first);
}

/*
 * A trail can lead to much memory and yet keep little of it alive, if all within refers to all else.
 * The blame then goes to the nearest hop above that does retain it, if there is one.
 */
static bool blame_retainer(struct suspect *suspect, u64 threshold)
{
	int hop = suspect->pile;

	while (hop >= 0 && suspect_hop(suspect, hop)->retained < threshold)
		hop--;
	if (hop < 0 && suspect->root_retained < threshold)
		return false;
	leave_unexplained(suspect, hop, MAX(hop, 0));
	return true;
}

static u32 holder_node(const struct suspect *suspect)
{
	const struct hop *hop = suspect_hop(suspect, suspect->holder);

	return hop ? hop->node : NO_NODE;
}

/* Two branches can end in one finding, as the keys and the values of one collection do. */
static struct suspect *find_twin(const struct suspect_vec *list, const struct suspect *suspect)
{
	vec_for_each(other, list) {
		if (other->shape == suspect->shape && holder_node(other) == holder_node(suspect) &&
		    other->root && suspect->root && !strcmp(other->root->name, suspect->root->name))
			return other;
	}
	return NULL;
}

static u64 pile_reach(const struct suspect *suspect)
{
	return suspect_hop(suspect, suspect->pile)->reach;
}

static void keep(struct suspects *found, struct suspect *suspect)
{
	struct suspect_vec *list = suspect->harmless ? &found->harmless : &found->leaks;
	struct suspect *twin = find_twin(list, suspect);

	suspect->what = suspect->what ?: suspect_culprits(suspect);
	name_programs_field(suspect);
	suspect->fix = suspect->fix ?: suspect->shape->fix;
	if (!suspect->command)
		suspect_suggest(suspect, "why", suspect->culprit);

	if (!twin) {
		vec_push(list, *suspect);
	} else if (pile_reach(twin) < pile_reach(suspect)) {
		suspect_free(twin);
		*twin = *suspect;
	} else {
		suspect_free(suspect);
	}
}

static void add_suspect(struct suspects *found, u32 group)
{
	struct suspect suspect = { .heap = found->tree.heap, .tree = &found->tree };

	suspect.pile = suspect_trace_group(&suspect, group, NO_HOP);
	explain(&suspect);
	if (suspect.harmless || suspect.retained >= found->threshold ||
	    (suspect.shape && suspect.retained >= reach(found, group) / 2 &&
	     suspect.root_retained >= found->threshold) ||
	    blame_retainer(&suspect, found->threshold))
		keep(found, &suspect);
	else
		suspect_free(&suspect);
}

/* Add to @todo the children of @group in which to go on; false if the memory piles up right here. */
static bool descend(const struct suspects *found, u32 group, struct u32_vec *todo)
{
	u32 heaviest = found->tree.branches[group].heaviest_child;
	const struct type *type = found->tree.groups[group].type;
	size_t before = todo->len;

	if (heaviest == NO_GROUP || is_pile(found, group))
		return false;

	/* The keys and values of one table are one suspect. */
	if (is_array(type) && is_pile(found, heaviest) && !narrows(found, group)) {
		vec_push(todo, heaviest);
		return true;
	}
	for_each_child_group(child, &found->tree, group) {
		if (reach(found, child) >= found->threshold)
			vec_push(todo, child);
	}
	if (todo->len == before &&
	    (!type || reach(found, heaviest) >= reach(found, group) / 100 * FOLLOW_PERCENT))
		vec_push(todo, heaviest);
	return todo->len > before;
}

static void find_piles(struct suspects *found)
{
	struct u32_vec todo = {};

	for_each_child_group(root, &found->tree, 0) {
		if (reach(found, root) >= found->threshold)
			vec_push(&todo, root);
	}
	while (todo.len) {
		u32 group = todo.items[--todo.len];

		if (!descend(found, group, &todo))
			add_suspect(found, group);
	}
	vec_free(&todo);
}

static bool has_shape(const struct suspects *found, const struct leak_ops *shape)
{
	vec_for_each(suspect, &found->leaks) {
		if (suspect->shape == shape)
			return true;
	}
	return false;
}

static void find_at_any_size(struct suspects *found)
{
	registry_for_each(shape, leak_ops) {
		struct suspect suspect = { .heap = found->tree.heap,
					   .holder = NO_HOP,
					   .culprit = NO_HOP,
					   .shape = shape,
					   .tree = &found->tree };

		if (shape->find && !has_shape(found, shape) && shape->find(&suspect))
			keep(found, &suspect);
		else
			suspect_free(&suspect);
	}
}

static int compare_suspects(const void *left, const void *right)
{
	const struct suspect *a = left, *b = right;

	return COMPARE(b->retained, a->retained) ?: strcmp(a->what, b->what);
}

int heap_suspects(struct heap *heap, u64 min_bytes, struct suspects *found, struct error *err)
{
	int ret;

	*found = (struct suspects){};
	ret = group_tree_init(&found->tree, heap, err);
	if (ret)
		return ret;

	found->threshold = MAX(min_bytes, heap->analysis.graph->live_bytes / SUSPECT_SHARE + 1);
	find_piles(found);
	find_at_any_size(found);
	vec_sort(&found->leaks, compare_suspects);
	vec_sort(&found->harmless, compare_suspects);
	return 0;
}

static void free_all(struct suspect_vec *list)
{
	vec_for_each(suspect, list)
		suspect_free(suspect);
	vec_free(list);
}

void suspects_free(struct suspects *found)
{
	free_all(&found->leaks);
	free_all(&found->harmless);
	group_tree_free(&found->tree);
}
