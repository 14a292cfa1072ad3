#include "inspector/stats/usage.h"

#include "inspector/graph/mark.h"
#include "inspector/graph/retained_sets.h"
#include "inspector/heap/map.h"
#include "inspector/heap/type_names.h"
#include "inspector/load/load.h"

/* The walk has counted all objects, so count only the live or the dead ones, whichever are fewer. */
static enum object_filter smaller_part(const struct heap *heap)
{
	return heap->map->nr_marked < heap->objects.count / 2 ? LIVE_OBJECTS : DEAD_OBJECTS;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct type_usage *)a)->name, ((const struct type_usage *)b)->name);
}

static int compare_sizes(const void *a, const void *b)
{
	const struct type_usage *x = a, *y = b;

	return COMPARE(y->retained, x->retained) ?: COMPARE(y->bytes, x->bytes) ?: compare_names(a, b);
}

static void merge_namesakes(struct histogram *histogram)
{
	struct type_usage *rows = histogram->rows.items;
	size_t kept = 0;

	histogram->count = histogram->bytes = 0;
	vec_sort(&histogram->rows, compare_names);
	vec_for_each(row, &histogram->rows) {
		histogram->count += row->count;
		histogram->bytes += row->bytes;
		if (kept && !compare_names(&rows[kept - 1], row)) {
			rows[kept - 1].count += row->count;
			rows[kept - 1].bytes += row->bytes;
		} else {
			rows[kept++] = *row;
		}
	}
	histogram->rows.len = kept;
}

static int prepare_histogram(struct heap *heap, enum object_filter filter, u64 spaces,
			     struct error *err)
{
	if (filter != ALL_OBJECTS)
		return heap_mark(heap, err);
	heap_rely_on(heap, LACKS_OBJECTS);
	return spaces == ALL_SPACES ? heap_count_objects(heap, err) : heap_load_objects(heap, err);
}

int heap_histogram(struct heap *heap, enum object_filter filter, u64 spaces,
		   struct histogram *histogram, struct error *err)
{
	int ret = prepare_histogram(heap, filter, spaces, err);
	struct counts counts = {};
	enum object_filter part = filter;
	size_t nr_types = heap->types.list.len; /* naming them may add more */

	*histogram = (struct histogram){};
	if (ret)
		return ret;
	if (filter != ALL_OBJECTS || spaces != ALL_SPACES) {
		part = spaces == ALL_SPACES ? smaller_part(heap) : filter;
		counts_init(&counts, heap, part, spaces, false);
	}
	for (size_t id = 0; id < nr_types; id++) {
		struct type *type = heap->types.list.items[id];
		struct count all = { type->count, type->bytes };
		struct count counted = counts.by_type ? counts.by_type[id] : all;
		struct type_usage row = { NULL, counted.objects, counted.bytes };

		if (part != filter)
			row = (struct type_usage){ NULL, type->count - row.count,
						   type->bytes - row.bytes };
		if (!row.count)
			continue;
		row.name = type_name(heap, type);
		vec_push(&histogram->rows, row);
	}
	counts_deinit(&counts);
	merge_namesakes(histogram);
	vec_sort(&histogram->rows, compare_sizes);
	return 0;
}

static const char *row_name(struct heap *heap, const struct histogram *histogram, const char *type)
{
	struct strbuf name = {};

	if (!histogram->namespace_parts)
		return type;
	add_package(&name, type, histogram->namespace_parts);
	strbuf_puts(&name, name.len ? "" : "(none)");
	return heap_keep_name(heap, &name);
}

void histogram_by_namespace(struct heap *heap, struct histogram *histogram, u32 parts)
{
	histogram->namespace_parts = parts;
	vec_for_each(row, &histogram->rows)
		row->name = row_name(heap, histogram, row->name);
	merge_namesakes(histogram);
	vec_sort(&histogram->rows, compare_sizes);
}

int histogram_retain(struct heap *heap, struct histogram *histogram, struct error *err)
{
	struct labelling labels = { histogram->rows.len };
	u64 *retained = xcalloc(labels.nr_labels + 1, sizeof(*retained));
	struct strmap rows = {};
	int ret;

	vec_for_each(row, &histogram->rows)
		strmap_index(&rows, row->name);
	for_each_type(type, heap) {
		const struct strmap_entry *row =
			type->count ? strmap_find(&rows,
						  row_name(heap, histogram, type_name(heap, type)))
				    : NULL;

		vec_push(&labels.of_type, row ? row - rows.entries.items : NO_LABEL);
	}
	ret = heap_retained_sets(heap, &labels, retained, err);
	for (size_t i = 0; i < histogram->rows.len; i++)
		histogram->rows.items[i].retained = retained[i];
	histogram->has_retained = true;
	histogram->live = ret ? 0 : heap->analysis.graph->live_bytes;
	vec_sort(&histogram->rows, compare_sizes);
	vec_free(&labels.of_type);
	strmap_free(&rows);
	free(retained);
	return ret;
}

int heap_space_usage(struct heap *heap, bool with_live, struct space_usage *usage,
		     struct error *err)
{
	int ret = with_live ? heap_mark(heap, err) : heap_walk(heap, err);
	struct counts counts;
	enum object_filter part;

	if (ret)
		return ret;
	for (size_t i = 0; i < heap->objects.spaces.len; i++)
		usage[i] = (struct space_usage){ heap->objects.spaces.items[i].objects,
						 heap->objects.spaces.items[i].used };
	vec_for_each(region, &heap->objects.regions)
		usage[region->space].free +=
			region->limit - region->start - region->used - region->unread;
	if (!with_live)
		return 0;
	part = smaller_part(heap);
	counts_init(&counts, heap, part, ALL_SPACES, false);
	vec_for_each(piece, &counts.pieces)
		usage[piece->space].live += piece->count.bytes;
	for (size_t i = 0; part == DEAD_OBJECTS && i < heap->objects.spaces.len; i++)
		usage[i].live = usage[i].used - usage[i].live;
	counts_deinit(&counts);
	return 0;
}
