/* `stacks --async`: suspended work, grouped by where it waits. */
#include "inspector/graph/dominators.h"
#include "plugins/commands/threads/frames.h"

#define GROUPS_FOR_PEOPLE 20

struct task_group {
	const struct task *first;
	u64 count, retained;
	u64 unreachable; /* nothing can resume these, and they are not in @count */
};

struct task_groups VEC_OF(struct task_group);

static int compare_groups(const void *left, const void *right)
{
	const struct task_group *a = left, *b = right;

	return COMPARE(b->retained, a->retained) ?:
		       COMPARE(b->count, a->count) ?: COMPARE(a->first, b->first);
}

static u32 *find_nodes(struct heap *heap, const struct task_vec *tasks)
{
	u64 *positions = xcalloc(tasks->len + 1, sizeof(*positions));
	u32 *nodes = xcalloc(tasks->len + 1, sizeof(*nodes));
	struct object object;

	for (size_t i = 0; i < tasks->len; i++)
		if (object_at(heap, tasks->items[i].address, &object))
			positions[i] = object.pos;
	graph_find_all(heap->analysis.graph, positions, nodes, tasks->len);
	for (size_t i = 0; i < tasks->len; i++)
		if (!object_at(heap, tasks->items[i].address, &object))
			nodes[i] = NO_NODE;
	free(positions);
	return nodes;
}

/*
 * Whether a task of the same group dominates @node, and so has counted its bytes. @seen maps a
 * group and a node to YES if that node is such a task or lies under one, or else to NO.
 */
static bool is_nested(const struct heap *heap, struct hashmap *seen, u64 group, u32 node)
{
	const u32 *idom = heap->analysis.dominators->idom;
	const u64 *known = NULL;
	u32 top = idom[node];
	enum tristate nested;

	while (top != SUPER_ROOT && !(known = hashmap_find(seen, group << 32 | top)))
		top = idom[top];
	nested = known ? *known : NO;
	for (node = idom[node]; node != top; node = idom[node])
		*hashmap_slot(seen, group << 32 | node) = nested;
	return nested == YES;
}

static void group_tasks(struct heap *heap, const struct task_vec *tasks, struct task_groups *groups)
{
	u32 *nodes = find_nodes(heap, tasks),
	    *group_of = xcalloc(tasks->len + 1, sizeof(*group_of));
	struct hashmap by_stack = {}, seen = {};

	for (size_t i = 0; i < tasks->len; i++) {
		const struct task *task = &tasks->items[i];
		u64 *number =
			hashmap_slot(&by_stack, hash_places(task->places, task->nr_places) >> 1);

		if (!*number) {
			vec_push(groups, (struct task_group){ task });
			*number = groups->len;
		}
		group_of[i] = *number - 1;
		*hashmap_slot(&seen, (u64)group_of[i] << 32 | nodes[i]) = YES;
	}
	for (size_t i = 0; i < tasks->len && group_of[i] < groups->len; i++) {
		struct task_group *group = &groups->items[group_of[i]];

		if (nodes[i] == NO_NODE && heap_knows_garbage(heap))
			group->unreachable++;
		else
			group->count++;
		if (nodes[i] != NO_NODE && !is_nested(heap, &seen, group_of[i], nodes[i]))
			group->retained += node_retained(heap, nodes[i]);
	}
	vec_sort(groups, compare_groups);
	hashmap_free(&by_stack);
	hashmap_free(&seen);
	free(group_of);
	free(nodes);
}

static void show_group(struct doc *doc, struct heap *heap, const struct task_group *group)
{
	char *title = group->count ? xasprintf("%s suspended, retaining %s",
					       format_count(group->count).text,
					       format_bytes(group->retained).text)
				   : xstrdup("Abandoned");

	doc_section(doc, NULL, title);
	doc_field(doc, "count", NULL, doc_count(group->count));
	doc_field(doc, "retained", NULL, doc_bytes(group->retained));
	doc_field(doc, "unreachable", group->unreachable ? "Unreachable (will never resume)" : NULL,
		  doc_count(group->unreachable));
	doc_field(doc, "address", "One of them", doc_address(group->first->address));
	show_places(doc, heap->target, group->first->places, group->first->nr_places);
	doc_close(doc);
	free(title);
}

int show_tasks(struct doc *doc, struct heap *heap, struct error *err)
{
	struct task_groups groups = {};
	struct task_vec tasks = {};
	u64 shown;
	int ret;

	if (!heap->runtime.ops->list_tasks)
		return error_set(err, -ENOTSUP,
				 "the runtime of '%s', %s, has no async methods; leave out --async",
				 heap->target->name, heap->runtime.ops->name);
	ret = heap_dominators(heap, err);
	if (ret)
		return ret;
	heap->runtime.ops->list_tasks(heap, &tasks);
	group_tasks(heap, &tasks, &groups);
	shown = MIN(doc_limit(doc, GROUPS_FOR_PEOPLE), groups.len);
	doc_list(doc, "async", NULL);
	for (u64 i = 0; i < shown; i++)
		show_group(doc, heap, &groups.items[i]);
	doc_close(doc);
	doc_omitted(doc, groups.len - shown);
	if (!groups.len)
		doc_say(doc, DOC_PLAIN, "No async method is suspended.");
	vec_free(&groups);
	vec_free(&tasks);
	return 0;
}
