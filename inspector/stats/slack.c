#include "inspector/stats/slack.h"

#include "inspector/base/progress.h"
#include "inspector/graph/node_batches.h"
#include "inspector/heap/map.h"
#include "inspector/paths/path.h"

#define AHEAD 8

/* A view's fields, looked up once for a type, as there may be millions of instances. */
struct layout {
	struct field count, unused, storage;
};

struct survey {
	struct heap *heap;
	u32 nr_types;
	struct layout **layouts; /* by type id; NULL for a type that is no such collection */
	struct u32_vec groups;	 /* the path groups of collections */
	u32 *index;		 /* by path group: its place in @groups */
	struct slack_sum *sums;	 /* in the same order */
	bool *has_layout;	 /* by type id */
};

static struct layout *find_layout(struct heap *heap, struct type *type, struct arena *arena)
{
	const struct view_ops *view = type->count ? view_find(heap, type) : NULL;
	struct layout layout = {};

	if (!view || !view->count || !view->storage ||
	    !type_find_field(heap, type, view->count, &layout.count) ||
	    !type_find_field(heap, type, view->storage, &layout.storage) ||
	    (view->unused && !type_find_field(heap, type, view->unused, &layout.unused)))
		return NULL;
	return arena_copy(arena, &layout, sizeof(layout));
}

static void survey_init(struct survey *survey, struct heap *heap, struct arena *arena)
{
	const struct path_groups *all = heap->analysis.path_groups;

	*survey = (struct survey){ heap, heap->types.list.len };
	survey->layouts = xcalloc(survey->nr_types + 1, sizeof(*survey->layouts));
	survey->has_layout = xcalloc(survey->nr_types + 1, sizeof(*survey->has_layout));
	for (u32 id = 0; id < survey->nr_types; id++) {
		survey->layouts[id] = find_layout(heap, heap->types.list.items[id], arena);
		survey->has_layout[id] = survey->layouts[id];
	}

	survey->index = xcalloc(all->groups.len, sizeof(*survey->index));
	for (u32 i = 0; i < all->groups.len; i++) {
		const struct path_group *group = &all->groups.items[i];

		if (!group->type || !survey->layouts[group->type->id])
			continue;
		survey->index[i] = survey->groups.len;
		vec_push(&survey->groups, i);
	}
	survey->sums = xcalloc(survey->groups.len + 1, sizeof(*survey->sums));
}

static void survey_free(struct survey *survey)
{
	free(survey->layouts);
	free(survey->has_layout);
	free(survey->index);
	free(survey->sums);
	vec_free(&survey->groups);
}

static void add_sum(struct slack_sum *sum, const struct slack_sum *part)
{
	sum->empty += part->empty;
	sum->oversized += part->oversized;
	sum->wasted += part->wasted;
}

static u64 read_field(const struct heap *heap, const struct object *object,
		      const struct field *field)
{
	u64 value;

	return field->name && object_read(heap, object, field->offset, field->kind, &value) ? value
											    : 0;
}

static void measure(const struct survey *survey, u32 node, struct slack_sum *sums)
{
	const struct heap *heap = survey->heap;
	const struct layout *layout = survey->layouts[node_type_id(heap->analysis.graph, node)];
	struct slack_sum *sum = &sums[survey->index[heap->analysis.path_groups->of_node[node]]];
	struct object collection, array = {};
	u64 count, storage;

	node_object(heap->analysis.graph, node, &collection);
	count = read_field(heap, &collection, &layout->count) -
		read_field(heap, &collection, &layout->unused);
	storage = read_field(heap, &collection, &layout->storage);
	if (storage && !object_at(heap, storage, &array))
		return;

	if (!count) {
		/* An array of no length is shared by all empty collections. */
		sum->empty++;
		sum->wasted += collection.size + (array.length ? array.size : 0);
	} else if (is_oversized(count, array.length)) {
		sum->oversized++;
		sum->wasted += (array.length - count) * array.type->elem_size;
	}
}

static __always_inline void prefetch_storage(const struct survey *survey, u32 node)
{
	const struct heap *heap = survey->heap;
	struct object collection;
	u64 pos;

	node_object(heap->analysis.graph, node, &collection);
	pos = map_pos(heap->map, read_field(heap, &collection,
					    &survey->layouts[collection.type->id]->storage));
	if (pos == NO_POS || map_extent_of_pos(heap->map, pos)->listing)
		return;
	__builtin_prefetch(&heap->map->words[pos / 32]);
	map_prefetch(heap, pos);
}

static void measure_batch(const struct survey *survey, const struct u32_vec *nodes,
			  struct slack_sum *sums)
{
	const struct graph *graph = survey->heap->analysis.graph;

	for (size_t i = 0; i < nodes->len; i++) {
		if (i + 2 * AHEAD < nodes->len) {
			map_prefetch(survey->heap,
				     wide_get(&graph->pos, nodes->items[i + 2 * AHEAD]));
			prefetch_storage(survey, nodes->items[i + AHEAD]);
		}
		measure(survey, nodes->items[i], sums);
	}
}

static int measure_all(struct survey *survey, const struct node_batches *batches, struct error *err)
{
	struct progress progress;

	progress_begin(&progress, "Measuring collections", batches->count);
#pragma omp parallel if (heap_is_large(survey->heap))
	{
		struct slack_sum *sums = xcalloc(survey->groups.len + 1, sizeof(*sums));
		struct u32_vec nodes = {};

#pragma omp for schedule(dynamic)
		for (u64 i = 0; i < batches->count; i++) {
			if (!progress_step(&progress, 1))
				continue;
			node_batch(batches, i, &nodes);
			measure_batch(survey, &nodes, sums);
		}
#pragma omp critical
		for (size_t i = 0; i < survey->groups.len; i++)
			add_sum(&survey->sums[i], &sums[i]);
		free(sums);
		vec_free(&nodes);
	}
	return progress_end(&progress, err);
}

static int compare_names(const void *left, const void *right)
{
	const struct slack_row *a = left, *b = right;

	return strcmp(a->owner, b->owner) ?: strcmp(a->type, b->type);
}

static int compare_waste(const void *left, const void *right)
{
	const struct slack_row *a = left, *b = right;

	return COMPARE(b->sum.wasted, a->sum.wasted) ?: compare_names(a, b);
}

static void list_rows(const struct survey *survey, struct slack *slack)
{
	struct heap *heap = survey->heap;
	size_t kept = 0;

	for (size_t i = 0; i < survey->groups.len; i++) {
		const struct path_group *group =
			&heap->analysis.path_groups->groups.items[survey->groups.items[i]];

		if (!survey->sums[i].wasted)
			continue;
		add_sum(&slack->total, &survey->sums[i]);
		vec_push(&slack->rows,
			 (struct slack_row){ node_field_name(heap, group->first_node),
					     type_name(heap, group->type), survey->sums[i] });
	}

	/* One field can be reached by many paths. */
	vec_sort(&slack->rows, compare_names);
	vec_for_each(row, &slack->rows) {
		if (kept && !compare_names(row, &slack->rows.items[kept - 1]))
			add_sum(&slack->rows.items[kept - 1].sum, &row->sum);
		else
			slack->rows.items[kept++] = *row;
	}
	slack->rows.len = kept;
	vec_sort(&slack->rows, compare_waste);
}

int heap_slack(struct heap *heap, struct slack *slack, struct error *err)
{
	struct node_batches batches;
	struct survey survey;
	int ret = heap_path_groups(heap, err);

	*slack = (struct slack){};
	if (ret)
		return ret;
	survey_init(&survey, heap, &slack->arena);
	ret = node_batches_init(&batches, heap->analysis.graph, survey.has_layout, err);
	if (!ret)
		ret = measure_all(&survey, &batches, err);
	if (!ret)
		list_rows(&survey, slack);
	node_batches_free(&batches);
	survey_free(&survey);
	return ret;
}

void slack_free(struct slack *slack)
{
	vec_free(&slack->rows);
	arena_free(&slack->arena);
}
