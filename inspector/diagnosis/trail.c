/* Building a suspect's trail, and the queries that leak shapes make on it. */
#include "inspector/diagnosis/suspects.h"
#include "inspector/heap/view.h"
#include "inspector/paths/root_tally.h"

/* How far a trail is followed below the pile. */
#define MAX_TAIL 24
/* Of a longer way to the pile, the middle is left out. */
#define MAX_FIRST_HOPS 8
#define MAX_LAST_HOPS  32

static void add_hop(struct suspect *suspect, u32 group)
{
	const struct group_tree *tree = suspect->tree;

	if (suspect->hops.len) {
		struct hop *last = &vec_last(&suspect->hops);

		last->edge = node_edge(suspect->heap, tree->groups[group].first_node);
		last->field = edge_name(suspect->heap, &last->edge);
	}
	vec_push(&suspect->hops, (struct hop){ .type = tree->groups[group].type,
					       .field = "",
					       .node = tree->weights[group].node,
					       .linked = group_is_linked(tree, group),
					       .count = tree->groups[group].count,
					       .reach = tree->branches[group].reach,
					       .retained = group_retained(tree, group),
					       .native = group_native(tree, group) });
}

/* One element of a global array is named only if most of the memory is behind it. */
static const struct root *root_of_group(struct suspect *suspect, u32 group)
{
	const struct group_tree *tree = suspect->tree;
	const struct group_weight *weight = &tree->weights[group];
	const struct root *largest = node_root(suspect->heap->analysis.graph,
					       weight->node ?: tree->groups[group].first_node);
	struct root *all;

	if (tree->groups[group].count == 1 || weight->largest > tree->branches[group].reach / 4 * 3)
		return largest;
	all = arena_copy(&suspect->arena, largest, sizeof(*largest));
	all->name = largest->group_name;
	return all;
}

static void add_hops_to(struct suspect *suspect, u32 group)
{
	const struct group_tree *tree = suspect->tree;
	u32 root = tree->groups[group].root;
	struct u32_vec upward = {};

	suspect->root = root_of_group(suspect, root);
	suspect->nr_roots = tree->groups[root].count;
	suspect->root_retained = group_retained(tree, root);

	for (; tree->groups[group].type; group = tree->groups[group].parent)
		vec_push(&upward, group);
	while (upward.len) {
		bool skips = suspect->hops.len == MAX_FIRST_HOPS && upward.len > MAX_LAST_HOPS;

		if (skips)
			upward.len = MAX_LAST_HOPS;
		add_hop(suspect, upward.items[--upward.len]);
		if (skips) {
			suspect->hops.items[MAX_FIRST_HOPS - 1].edge =
				(struct edge){ EDGE_UNKNOWN, .name = "" };
			suspect->hops.items[MAX_FIRST_HOPS - 1].field = "(and further objects)";
		}
	}
	vec_free(&upward);
}

int suspect_trace_group(struct suspect *suspect, u32 group, int keep)
{
	typeof(suspect->hops) old = suspect->hops;
	int last;

	suspect->hops = (typeof(old)){};
	add_hops_to(suspect, group);
	last = suspect->hops.len - 1;

	for (int i = 0; keep == NO_HOP && i < MAX_TAIL; i++) {
		group = suspect->tree->branches[group].heaviest_child;
		if (group == NO_GROUP)
			break;
		add_hop(suspect, group);
	}
	/* The hops that are kept have a shorter path, but this one leads to them as well. */
	for (int hop = 0; (size_t)keep < old.len && hop <= last; hop++)
		suspect->hops.items[hop].reach += old.items[keep].reach;
	for (size_t i = keep; i < old.len; i++)
		vec_push(&suspect->hops, old.items[i]);
	vec_free(&old);
	return last;
}

static void sum_hop(struct hop *hop, const struct group_tree *tree, const struct u32_vec *groups)
{
	u64 count = 0;

	hop->reach = hop->retained = hop->native = 0;
	vec_for_each(group, groups) {
		count += tree->groups[*group].count;
		hop->reach += tree->branches[*group].reach;
		hop->retained += group_retained(tree, *group);
		hop->native += group_native(tree, *group);
	}
	hop->count = MAX(hop->count, count);
}

/* Replace @groups with their children that are of the type of @model, and held by the same field. */
static void step_down(const struct group_tree *tree, struct u32_vec *groups, u32 model)
{
	const struct graph *graph = tree->heap->analysis.graph;
	const struct path_group *like = &tree->groups[model];
	struct u32_vec below = {};

	vec_for_each(group, groups)
		for_each_child_group(child, tree, *group)
			if (tree->groups[child].type == like->type &&
			    node_slot(graph, tree->groups[child].first_node) ==
				    node_slot(graph, like->first_node))
				vec_push(&below, child);
	vec_free(groups);
	*groups = below;
}

/* The groups of members of one type. False if some lie behind others, and so would count twice. */
static bool list_member_groups(const struct ownership *table, const struct owner *owner,
			       struct u32_vec *groups)
{
	const struct group_tree *tree = &table->tree;
	u64 reach = 0;

	for (u32 group = 1; group < tree->nr_groups; group++) {
		if (table->owner_of[group] != owner_index(table, owner) ||
		    !(table->roles[group] & ROLE_MEMBER) ||
		    tree->groups[group].type != tree->groups[owner->members].type)
			continue;
		vec_push(groups, group);
		reach += tree->branches[group].reach;
	}
	return groups->len > 1 && reach <= owner->bytes;
}

void suspect_count_all_members(struct suspect *suspect, const struct ownership *table,
			       const struct owner *owner)
{
	const struct group_tree *tree = suspect->tree;
	struct u32_vec groups = {};
	bool behind = false;

	vec_for_each(hop, &suspect->hops) {
		u32 group = group_of_node(tree, hop->node);

		if (behind)
			step_down(tree, &groups, group);
		else if (owner->pile && group == owner->members)
			behind = list_member_groups(table, owner, &groups);
		if (behind && groups.len)
			sum_hop(hop, tree, &groups);
	}
	vec_free(&groups);
}

int suspect_trace(struct suspect *suspect, u32 node, int keep)
{
	int pile = suspect->pile;
	int hop = suspect_trace_group(suspect, group_of_node(suspect->tree, node), keep);

	suspect->pile = keep == NO_HOP || pile < keep ? hop : pile - keep + hop + 1;
	return hop;
}

bool suspect_trace_root(struct suspect *suspect, enum root_kind kind)
{
	const struct group_tree *tree = suspect->tree;
	u32 best = NO_GROUP;

	for_each_child_group(group, tree, 0) {
		if (node_root(suspect->heap->analysis.graph, tree->groups[group].first_node)
				    ->kind == kind &&
		    tree->branches[group].reach > (best ? tree->branches[best].reach : 0))
			best = group;
	}
	if (best == NO_GROUP)
		return false;
	suspect->pile = suspect_trace_group(suspect, tree->branches[best].heaviest_child, NO_HOP);
	return true;
}

void suspect_find_nodes(const struct suspect *suspect, const char *pattern, struct u32_vec *nodes)
{
	struct heap *heap = suspect->heap;
	bool *wanted = types_that_are(heap, pattern);
	u32 first = NO_NODE, last = 0;

	if (!wanted)
		return;
	vec_for_each(group, &heap->analysis.path_groups->groups) {
		if (group->type && wanted[group->type->id]) {
			first = MIN(first, group->first_node);
			last = MAX(last, group->last_node);
		}
	}
	for (u32 node = first; node <= last; node++) {
		if (wanted[node_type_id(heap->analysis.graph, node)])
			vec_push(nodes, node);
	}
	free(wanted);
}

bool hop_is(const struct suspect *suspect, int hop, const char *pattern)
{
	return suspect_hop(suspect, hop) &&
	       type_is(suspect->heap, suspect_hop(suspect, hop)->type, pattern);
}

bool hop_holds_by(const struct suspect *suspect, int hop, const char *field)
{
	return suspect_hop(suspect, hop) && !strcmp(suspect_hop(suspect, hop)->field, field);
}

int hop_find(const struct suspect *suspect, int first, const char *pattern)
{
	for (int hop = first; suspect_hop(suspect, hop); hop++) {
		if (hop_is(suspect, hop, pattern))
			return hop;
	}
	return NO_HOP;
}

bool hop_object(const struct suspect *suspect, int hop, struct object *object)
{
	if (!suspect_hop(suspect, hop))
		return false;
	node_object(suspect->heap->analysis.graph, suspect_hop(suspect, hop)->node, object);
	return true;
}

bool hop_carries(const struct suspect *suspect, int hop, int of)
{
	return suspect_hop(suspect, hop) && suspect_hop(suspect, of) &&
	       suspect_hop(suspect, hop)->reach >= suspect_hop(suspect, of)->reach / 2;
}

struct root_tally hop_roots(const struct suspect *suspect, int hop)
{
	const struct group_tree *tree = suspect->tree;
	size_t nr_groups = suspect->heap->analysis.path_groups->groups.len;
	struct root_tally tally = {};
	u32 *set_of, group;

	if (!suspect_hop(suspect, hop))
		return tally;
	group = group_of_node(tree, suspect_hop(suspect, hop)->node);
	set_of = xcalloc(nr_groups, sizeof(*set_of));
	for (size_t i = 0; i < nr_groups; i++)
		set_of[i] = tree->merged[i] == group;
	/* Without the memory to count them, all the roots of that name are taken to count. */
	if (heap_tally_roots(suspect->heap, set_of, &tally, 1, NULL))
		tally = (struct root_tally){ suspect->root, suspect->nr_roots };
	free(set_of);
	return tally;
}

/* Is the hop only the record in which a cache keeps a value, with the trail going on to that? */
static bool is_entry_record(const struct suspect *suspect, int hop)
{
	const struct hop *record = suspect_hop(suspect, hop);
	const struct view_ops *view = view_find(suspect->heap, record->type);

	return view && view->entry_value && !strcmp(record->field, view->entry_value);
}

int hop_last_part(const struct suspect *suspect, int hop)
{
	const struct view_ops *view = NULL;

	for (; suspect_hop(suspect, hop) && suspect_hop(suspect, hop + 1); hop++) {
		const struct hop *part = suspect_hop(suspect, hop);

		/* A wrapper's part is another collection. */
		view = view_find(suspect->heap, part->type) ?: view;
		if (!view)
			break;
		if (!view_has_part(view, part->field))
			return hop + is_entry_record(suspect, hop + 1);
	}
	return hop;
}

int hop_outside(const struct suspect *suspect, int first, const char *const *prefixes)
{
	for (int hop = first; suspect_hop(suspect, hop); hop++) {
		struct type *type = suspect_hop(suspect, hop)->type;

		if (!name_has_prefix(type_name(suspect->heap, type), prefixes) &&
		    !(type->flags & TYPE_NATIVE))
			return hop;
	}
	return NO_HOP;
}

static bool is_primitive_array(struct heap *heap, struct type *type)
{
	enum field_kind kind =
		type->elem_size ? type_detail(heap, type)->element.kind : FIELD_UNKNOWN;

	return kind != FIELD_UNKNOWN && kind != FIELD_REF && kind != FIELD_STRUCT;
}

int hop_outside_libraries(const struct suspect *suspect, int first)
{
	struct heap *heap = suspect->heap;

	for (int hop = first; suspect_hop(suspect, hop); hop++) {
		struct type *type = suspect_hop(suspect, hop)->type;

		if (!name_is_library(heap, type_name(heap, type)) &&
		    !is_primitive_array(heap, type) && !(type->flags & TYPE_NATIVE))
			return hop;
	}
	return NO_HOP;
}

void suspect_blame(struct suspect *suspect, int holder, int culprit)
{
	const struct hop *blamed = suspect_hop(suspect, culprit);
	const struct hop *keeper = suspect_hop(suspect, holder);
	u64 kept = keeper ? keeper->retained : suspect->root_retained;

	if (!blamed)
		return;
	suspect->holder = keeper ? holder : NO_HOP;
	suspect->culprit = culprit;
	suspect->type = type_name(suspect->heap, blamed->type);
	suspect->count = blamed->count;
	suspect->shared = kept < blamed->retained / 2;

	suspect->retained = kept;
	for (int hop = suspect->holder + 1; suspect_hop(suspect, hop); hop++)
		suspect->retained = MAX(suspect->retained, suspect_hop(suspect, hop)->retained);
}

const char *hop_name(struct suspect *suspect, int hop)
{
	struct strbuf name = {};

	if (suspect_hop(suspect, hop))
		add_short_name(&name, type_name(suspect->heap, suspect_hop(suspect, hop)->type));
	return strbuf_keep(&name, &suspect->arena);
}

const char *hop_count(struct suspect *suspect, int hop)
{
	const struct hop *counted = suspect_hop(suspect, hop);

	return arena_strdup(&suspect->arena, format_count(counted ? counted->count : 0).text);
}

/* The outermost collection of which @hop is a part or an entry; else an array that it lies in. */
static int container_of_hop(const struct suspect *suspect, int hop)
{
	for (int outer = 0; outer < hop; outer++) {
		int last = hop_last_part(suspect, outer);

		if (last > outer && last + 1 >= hop)
			return outer;
		outer = last;
	}
	return hop > 0 && suspect_hop(suspect, hop - 1)->type->elem_size ? hop - 1 : NO_HOP;
}

int hop_outermost(const struct suspect *suspect, int hop)
{
	for (int outer; (outer = container_of_hop(suspect, hop)) != NO_HOP;)
		hop = outer;
	return hop;
}

const char *hop_owner(struct suspect *suspect, int hop)
{
	const struct hop *owner;
	const char *inside;
	int outer;

	if (!suspect_hop(suspect, hop))
		hop = 0;
	outer = hop_outermost(suspect, hop);
	inside = outer == hop ? "" : "[]";

	owner = suspect_hop(suspect, outer - 1);
	if (!owner)
		return suspect_text(suspect, "%s%s", suspect->root ? suspect->root->name : "",
				    inside);
	return suspect_text(suspect, "%s%s",
			    qualified_edge(suspect->heap, owner->type, &owner->edge), inside);
}

const char *suspect_culprits(struct suspect *suspect)
{
	return suspect_text(suspect, "%s %s",
			    suspect->count == 1 ? "one" : format_count(suspect->count).text,
			    suspect->type ?: "objects");
}

const char *suspect_held(struct suspect *suspect, int hop)
{
	if (suspect->culprit == hop)
		return "";
	return suspect_text(suspect, ", which hold %s", suspect_culprits(suspect));
}

void suspect_suggest(struct suspect *suspect, const char *command, int hop)
{
	struct object object;

	if (!hop_object(suspect, hop, &object))
		return;
	/* By the time that a running process is asked again, its objects have moved. */
	if (suspect->heap->target->was_live) {
		suspect->command = "why";
		suspect->argument = suspect->type;
		return;
	}
	suspect->command = command;
	suspect->argument = suspect_text(suspect, "%#" PRIx64, object.address);
}
