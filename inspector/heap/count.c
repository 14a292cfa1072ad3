#include "inspector/heap/count.h"

#include "inspector/heap/map.h"

#define PIECE_BYTES (4 * MiB)
#define MAX_PIECES  65536

static void cut_into_pieces(struct counts *counts, const struct heap *heap, struct range range,
			    enum object_filter filter, struct piece_count piece)
{
	/* A damaged dump can give a region any bounds, so only its objects are trusted. */
	u64 step = MAX(PIECE_BYTES, (range.end - range.start) / MAX_PIECES);

	for (u64 at = range.start; at < range.end; at += step) {
		piece.iter = objects_in_range(heap, at, MIN(at + step, range.end), filter);
		vec_push(&counts->pieces, piece);
	}
}

static struct count count_piece(struct heap *heap, struct object_iter iter, struct count *by_type,
				bool note_large)
{
	struct count count = {};
	struct object object;

	while (map_next(&iter, &object)) {
		by_type[object.type->id].objects++;
		by_type[object.type->id].bytes += object.size;
		count.objects++;
		count.bytes += object.size;
		if (note_large)
			map_note_large(heap->map, object.address, object.pos, object.size);
	}
	return count;
}

static void count_pieces(struct counts *counts, struct heap *heap, bool note_large)
{
#pragma omp parallel if (heap_is_large(heap))
	{
		struct count *own = xcalloc(heap->types.list.len, sizeof(*own));

#pragma omp for schedule(dynamic) nowait
		for (size_t i = 0; i < counts->pieces.len; i++) {
			struct piece_count *piece = &counts->pieces.items[i];

			piece->count = count_piece(heap, piece->iter, own, note_large);
		}
#pragma omp critical(counts)
		for (size_t id = 0; id < heap->types.list.len; id++) {
			counts->by_type[id].objects += own[id].objects;
			counts->by_type[id].bytes += own[id].bytes;
		}
		free(own);
	}
}

void counts_init(struct counts *counts, struct heap *heap, enum object_filter filter, u64 spaces,
		 bool note_large)
{
	*counts = (struct counts){ xcalloc(heap->types.list.len, sizeof(*counts->by_type)) };
	vec_for_each(extent, &heap->map->extents)
		if (extent->listing && (spaces & BIT(extent->space)))
			cut_into_pieces(
				counts, heap,
				(struct range){ extent->start, extent->start + extent->size },
				filter, (struct piece_count){ .space = extent->space });
	vec_for_each(region, &heap->objects.regions)
		if (spaces & BIT(region->space))
			cut_into_pieces(
				counts, heap, (struct range){ region->start, region->end }, filter,
				(struct piece_count){ .space = region->space, .region = region });
	count_pieces(counts, heap, note_large);
}

void counts_deinit(struct counts *counts)
{
	free(counts->by_type);
	vec_free(&counts->pieces);
}
