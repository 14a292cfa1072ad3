#include "inspector/paths/path_holds.h"

/* Many paths can share an object that many roots hold. After this many holds, each lists only a few. */
#define MAX_LISTED 100000
#define FEW	   8

/* The roots that point straight at the objects on the paths, chained by object. */
struct hold_index {
	struct hashmap first; /* by position: 1 + an index in heap->roots.holds */
	struct hold_link {
		u32 next;
		u32 count; /* of the chain from here on */
	} * links;
};

/* The object of step @i, or after the last step the target, which a folded step may hide. */
static u64 position_on(const struct graph *graph, const struct merged_path *answer, size_t i)
{
	return wide_get(&graph->pos, i < answer->path.steps.len ? answer->path.steps.items[i].node
								: answer->target);
}

static void index_holds(struct hold_index *index, const struct heap *heap,
			const struct merged_paths *answers)
{
	const struct hold *holds = heap->roots.holds.items;

	*index = (struct hold_index){ .links = xcalloc(heap->roots.holds.len,
						       sizeof(*index->links)) };
	vec_for_each(answer, &answers->paths)
		for (size_t i = 0; i <= answer->path.steps.len; i++)
			hashmap_slot(&index->first, position_on(heap->analysis.graph, answer, i));
	for (size_t i = heap->roots.holds.len; i--;) {
		u64 *first = hashmap_find(&index->first, holds[i].pos);

		if (!first || (holds[i].flags & HOLD_WEAK) ||
		    (*first && holds[*first - 1].root == holds[i].root))
			continue;
		index->links[i].next = *first;
		index->links[i].count = 1 + (*first ? index->links[*first - 1].count : 0);
		*first = i + 1;
	}
}

static void list_holds(const struct heap *heap, const struct hold_index *index,
		       const struct merged_path *answer, u64 limit, struct hold_list *list)
{
	size_t nr_objects =
		answer->path.steps.len + (vec_last(&answer->path.steps).node != answer->target);

	for (size_t i = 0; i < nr_objects; i++) {
		u32 at = *hashmap_find(&index->first, position_on(heap->analysis.graph, answer, i));

		/* The path's own root holds its first object, and no other on it. */
		list->count += at ? index->links[at - 1].count - !i : 0;
		for (; at && list->first.len < limit; at = index->links[at - 1].next) {
			const struct hold *hold = &heap->roots.holds.items[at - 1];

			if (i || &heap->roots.list.items[hold->root] != answer->path.root)
				vec_push(&list->first, hold);
		}
	}
}

struct hold_list *path_holds_create(const struct heap *heap, const struct merged_paths *paths,
				    u64 limit)
{
	struct hold_list *lists = xcalloc(paths->paths.len, sizeof(*lists));
	struct hold_index index;
	u64 listed = 0;

	index_holds(&index, heap, paths);
	for (size_t i = 0; i < paths->paths.len; i++) {
		list_holds(heap, &index, &paths->paths.items[i],
			   listed > MAX_LISTED ? MIN(limit, FEW) : limit, &lists[i]);
		listed += lists[i].first.len;
	}
	hashmap_free(&index.first);
	free(index.links);
	return lists;
}

void path_holds_destroy(struct hold_list *lists, const struct merged_paths *paths)
{
	for (size_t i = 0; i < paths->paths.len; i++)
		vec_free(&lists[i].first);
	free(lists);
}
