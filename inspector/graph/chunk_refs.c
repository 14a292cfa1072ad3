#include "inspector/graph/chunk_refs.h"

#include "inspector/base/bigmem.h"
#include "inspector/base/progress.h"

/* The words of a chunk up to this size are told apart, as fields are. A larger one may be an array. */
#define SLOTTED_CHUNK 128
#define BATCH	      4096

struct builder {
	struct chunk_refs *refs;
	u64 size; /* of the chunk that is being scanned */
	struct error *err;
	int ret;
};

static __attribute__((noinline)) bool grow(struct builder *b)
{
	struct chunk_refs *refs = b->refs;
	u64 room = refs->room + refs->room / 2 + BATCH;
	struct chunk_ref *grown =
		b->ret ? NULL : big_grow(refs->list, room, sizeof(*grown), b->err);

	if (!grown) {
		b->ret = -ENOMEM;
		return false;
	}
	refs->list = grown;
	refs->room = room;
	return true;
}

static __always_inline void add_ref(void *context, u64 pos, u64 offset, enum aim aim)
{
	struct builder *b = context;
	struct chunk_refs *refs = b->refs;

	if (likely(refs->count < refs->room) || grow(b))
		refs->list[refs->count++] = (struct chunk_ref){
			pos, b->size <= SLOTTED_CHUNK ? offset / sizeof(u64) : SLOT_OTHER, aim
		};
}

int chunk_refs_init(struct chunk_refs *refs, const struct heap *heap, struct error *err)
{
	const struct space *space = &heap->objects.spaces.items[heap->chunks->space];
	struct builder builder = { refs, .err = err };
	struct progress progress;
	struct object chunk;
	u64 rank = 0;

	*refs = (struct chunk_refs){ .room = space->objects };
	if (!wide_alloc(&refs->first, space->objects + 1, space->used / sizeof(u64), err) ||
	    !grow(&builder))
		return -ENOMEM;
	progress_begin(&progress, "Reading malloc's chunks", space->objects);
	vec_for_each(extent, &heap->map->extents) {
		struct object_iter iter;

		if (extent->runtime != heap->chunks->runtime)
			continue;
		iter = objects_in_range(heap, extent->start, extent->start + extent->size,
					ALL_OBJECTS);
		while (map_next(&iter, &chunk) &&
		       (rank % BATCH || progress_step(&progress, BATCH))) {
			builder.size = chunk.size;
			scan_chunk(heap, &chunk, add_ref, &builder);
			wide_set(&refs->first, ++rank, refs->count);
		}
	}
	return progress_end(&progress, builder.ret ? NULL : err) ?: builder.ret;
}

void chunk_refs_free(struct chunk_refs *refs)
{
	wide_free(&refs->first);
	big_free(refs->list);
}
