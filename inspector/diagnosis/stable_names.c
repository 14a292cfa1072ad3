#include "inspector/diagnosis/stable_names.h"

#include "inspector/graph/dominators.h"
#include "inspector/heap/runtime.h"
#include "inspector/heap/type_names.h"
#include "inspector/heap/view.h"

/* A collection's own parts lie closer to it than this. */
#define MAX_CLIMB 64

static struct stable_name name_of_root(const struct heap *heap, u32 group)
{
	const struct root *root = node_root(
		heap->analysis.graph, heap->analysis.path_groups->groups.items[group].first_node);
	bool variable = root->kind == ROOT_STATIC || root->kind == ROOT_THREAD_STATIC;

	return (struct stable_name){ root->group_name, group, NO_NODE,
				     !heap->runtime.ops->libraries ||
					     root->kind == ROOT_FINALIZER ||
					     (variable && !name_is_library(heap, root->name)) };
}

static bool dominates(const struct heap *heap, u32 above, u32 node)
{
	for (int i = 0; i < MAX_CLIMB && node > above; i++)
		node = heap->analysis.dominators->idom[node];
	return node == above;
}

/* Whether @only gives a new name. A library's object does not, if the program's object owns it. */
static bool takes_over(struct heap *heap, const struct path_group *only,
		       const struct stable_name *from)
{
	const char *name = type_name(heap, only->type);

	if (only->type->elem_size)
		return false;
	if (!name_is_library(heap, name))
		return true;
	return !strchr(name, '<') && !view_find(heap, only->type) &&
	       !dominates(heap, from->node, only->first_node);
}

static void name_by_field(struct heap *heap, u32 group, struct stable_name *stable)
{
	const struct path_group *kept = &heap->analysis.path_groups->groups.items[group];
	const struct path_group *only = &heap->analysis.path_groups->groups.items[kept->parent];
	const char *type = type_name(heap, only->type);
	enum edge_kind kind = node_edge(heap, kept->first_node).kind;

	if (kind == EDGE_FIELD || kind == EDGE_LOADED || kind == EDGE_INTERNAL)
		*stable = (struct stable_name){ node_field_name(heap, kept->first_node), group,
						name_is_library(heap, type) ? NO_NODE
									    : only->first_node };
}

int heap_stable_names(struct heap *heap, struct arena *arena, struct stable_name **out,
		      struct error *err)
{
	int ret = heap->runtime.ops->libraries ? heap_dominators(heap, err) : 0;
	const struct path_group *groups;
	struct stable_name *names;
	u64 *live;

	if (!ret)
		ret = heap_path_groups(heap, err);
	if (ret)
		return ret;
	groups = heap->analysis.path_groups->groups.items;
	names = *out = arena_alloc(arena, heap->analysis.path_groups->groups.len * sizeof(*names));
	live = xcalloc(heap->types.list.len, sizeof(*live));
	vec_for_each(group, &heap->analysis.path_groups->groups)
		if (group->type)
			live[group->type->id] += group->count;

	for (u32 i = 1; i < heap->analysis.path_groups->groups.len; i++) {
		const struct path_group *above = &groups[groups[i].parent];

		names[i] = groups[i].type ? names[groups[i].parent] : name_of_root(heap, i);
		if (!names[i].final && above->type && live[above->type->id] == 1 &&
		    takes_over(heap, above, &names[i]))
			name_by_field(heap, i, &names[i]);
	}
	free(live);
	return 0;
}
