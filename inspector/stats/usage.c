#include "inspector/stats/usage.h"

#include "inspector/heap/map.h"

#define PIECE_BYTES	      (4 * MiB)
#define MAX_PIECES_PER_REGION 65536

/* A part of a region, small enough to share among threads. */
struct piece {
	struct object_iter objects;
	struct region *region; /* NULL in a heap of records */
	u64 count, bytes;
};

struct piece_vec VEC_OF(struct piece);

static void cut_into_pieces(struct heap *heap, enum object_filter filter, u64 spaces,
			    struct piece_vec *pieces)
{
	for (u64 i = 0; heap->map->places && (spaces & 1) && i < heap_nr_slices(heap); i++)
		vec_push(pieces, (struct piece){ objects_in_slices(heap, i, i + 1, filter) });
	vec_for_each(region, &heap->regions) {
		/* A region's own bounds may be anything; its objects are real. */
		u64 step = MAX(PIECE_BYTES, (region->end - region->start) / MAX_PIECES_PER_REGION);

		for (u64 at = region->start; (spaces & BIT(region->space)) && at < region->end;
		     at += step)
			vec_push(pieces,
				 (struct piece){ objects_in_range(heap, at,
								  MIN(at + step, region->end),
								  filter),
						 region });
	}
}

/* Count the objects of each piece, and of each type. Returns the latter, by id. */
static struct type_usage *count_pieces(struct heap *heap, struct piece_vec *pieces, bool note_large)
{
	struct type_usage *total = xcalloc(heap->types.len, sizeof(*total));

#pragma omp parallel if (heap_is_large(heap))
	{
		struct type_usage *own = xcalloc(heap->types.len, sizeof(*own));

#pragma omp for schedule(dynamic) nowait
		for (size_t i = 0; i < pieces->len; i++) {
			struct object_iter iter = pieces->items[i].objects;
			u64 count = 0, bytes = 0;
			struct object object;

			while (map_next(&iter, &object)) {
				own[object.type->id].count++;
				own[object.type->id].bytes += object.size;
				count++;
				bytes += object.size;
				if (note_large)
					map_note_large(heap->map, object.address, object.pos,
						       object.size);
			}
			pieces->items[i].count = count;
			pieces->items[i].bytes = bytes;
		}
#pragma omp critical(usage)
		for (size_t id = 0; id < heap->types.len; id++) {
			total[id].count += own[id].count;
			total[id].bytes += own[id].bytes;
		}
		free(own);
	}
	return total;
}

void heap_recount(struct heap *heap)
{
	struct piece_vec pieces = {};
	struct type_usage *types;

	heap->map->large.len = 0;
	cut_into_pieces(heap, ALL_OBJECTS, ALL_SPACES, &pieces);
	types = count_pieces(heap, &pieces, true);
	vec_sort(&heap->map->large, compare_u64);
	vec_for_each(type, &heap->types) {
		(*type)->count = types[(*type)->id].count;
		(*type)->bytes = types[(*type)->id].bytes;
	}
	vec_for_each(region, &heap->regions)
		region->objects = region->used = 0;
	vec_for_each(piece, &pieces) {
		if (piece->region) {
			piece->region->objects += piece->count;
			piece->region->used += piece->bytes;
		}
	}
	free(types);
	vec_free(&pieces);
}

/* Most heaps are mostly live or mostly garbage, and the walk has the sum, so only the less is read. */
static enum object_filter smaller_part(const struct heap *heap)
{
	return heap->map->nr_marked < heap->nr_objects / 2 ? LIVE_OBJECTS : DEAD_OBJECTS;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct type_usage *)a)->name, ((const struct type_usage *)b)->name);
}

static int compare_sizes(const void *a, const void *b)
{
	const struct type_usage *x = a, *y = b;

	return x->bytes != y->bytes ? COMPARE(y->bytes, x->bytes) : compare_names(a, b);
}

static void merge_namesakes(struct histogram *histogram)
{
	struct type_usage *rows = histogram->rows.items;
	size_t kept = 0;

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

int heap_histogram(struct heap *heap, enum object_filter filter, u64 spaces,
		   struct histogram *histogram, struct error *err)
{
	int ret = filter == ALL_OBJECTS ? heap_walk(heap, err) : heap_mark(heap, err);
	struct type_usage *counted = NULL;
	enum object_filter part = filter;
	struct piece_vec pieces = {};
	size_t nr_types = heap->types.len; /* naming them may add more */

	*histogram = (struct histogram){};
	if (ret)
		return ret;
	if (filter != ALL_OBJECTS || spaces != ALL_SPACES) {
		part = spaces == ALL_SPACES ? smaller_part(heap) : filter;
		cut_into_pieces(heap, part, spaces, &pieces);
		counted = count_pieces(heap, &pieces, false);
		vec_free(&pieces);
	}
	for (size_t id = 0; id < nr_types; id++) {
		struct type *type = heap->types.items[id];
		struct type_usage row =
			counted ? counted[id]
				: (struct type_usage){ NULL, type->count, type->bytes };

		if (part != filter)
			row = (struct type_usage){ NULL, type->count - row.count,
						   type->bytes - row.bytes };
		if (!row.count)
			continue;
		row.name = type_name(heap, type);
		vec_push(&histogram->rows, row);
	}
	free(counted);
	merge_namesakes(histogram);
	vec_sort(&histogram->rows, compare_sizes);
	return 0;
}

int heap_space_usage(struct heap *heap, bool with_live, struct space_usage *usage,
		     struct error *err)
{
	int ret = with_live ? heap_mark(heap, err) : heap_walk(heap, err);
	struct piece_vec pieces = {};
	enum object_filter part;

	if (ret)
		return ret;
	memset(usage, 0, heap->spaces.len * sizeof(*usage));
	if (heap->map->places)
		usage[0] = (struct space_usage){ heap->nr_objects, heap->bytes };
	vec_for_each(region, &heap->regions) {
		usage[region->space].objects += region->objects;
		usage[region->space].used += region->used;
		usage[region->space].free +=
			region->limit - region->start - region->used - region->unread;
	}
	if (!with_live)
		return 0;
	part = smaller_part(heap);
	cut_into_pieces(heap, part, ALL_SPACES, &pieces);
	free(count_pieces(heap, &pieces, false));
	vec_for_each(piece, &pieces)
		usage[piece->region ? piece->region->space : 0].live += piece->bytes;
	for (size_t i = 0; part == DEAD_OBJECTS && i < heap->spaces.len; i++)
		usage[i].live = usage[i].used - usage[i].live;
	vec_free(&pieces);
	return 0;
}
