#include "inspector/graph/digest.h"

#include "inspector/base/bigmem.h"
#include "inspector/base/progress.h"
#include "inspector/heap/scan.h"

/* An object with more references is large enough to be worth a read from disk. */
#define MAX_RECORD_BYTES (32 * KiB)
#define MAX_NUMBER_BYTES 10
/* A thread takes consecutive slices, so that the kernel reads ahead. */
#define SLICES_PER_TASK 16

struct writer {
	const struct heap_map *map;
	VEC(u8) slice;
	u64 pos;
	u8 *next;
	u8 record[MAX_RECORD_BYTES + 2 * MAX_NUMBER_BYTES];
};

static __always_inline u8 *put_number(u8 *at, u64 value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = value | 0x80;
	*at++ = value;
	return at;
}

static __always_inline void put_ref(void *context, u64 target, u64 offset, u32 slot)
{
	struct writer *w = context;
	u64 pos = map_pos(w->map, target), distance = pos - w->pos;

	if (w->next < w->record + MAX_RECORD_BYTES)
		w->next = put_number(put_number(w->next, MIN(slot, SLOT_OTHER)),
				     pos == NO_POS ? 0 : (distance * 2 ^ -(distance >> 63)) + 1);
}

static void put_object(struct writer *w, const struct heap *heap, const struct object *object)
{
	const struct type *type = object->type;
	u64 length = 0;
	u8 *at;

	/* A runtime may warn of what it cannot scan, which it must not do for dead objects. */
	if (has_plain_refs(type) && !(type->flags & TYPE_CUSTOM_REFS) &&
	    (!type->nr_elem_refs || object->length < MAX_RECORD_BYTES)) {
		w->pos = object->pos;
		w->next = put_number(put_number(w->record, type->id), object->size / 8);
		scan_object(heap, object, put_ref, w);
		length = w->next < w->record + MAX_RECORD_BYTES ? w->next - w->record : 0;
	}
	vec_reserve(&w->slice, MAX_NUMBER_BYTES + length);
	at = put_number(w->slice.items + w->slice.len, length);
	memcpy(at, w->record, length);
	w->slice.len = at + length - w->slice.items;
}

static int append(struct digest *digest, u64 slice, const u8 *records, u64 size, struct error *err)
{
	if (digest->size + size > digest->room) {
		u64 room = digest->size + digest->size / 8 + size;
		u8 *grown = big_grow(digest->records, room, 1, err);

		if (!grown)
			return -ENOMEM;
		digest->records = grown;
		digest->room = room;
	}
	digest->slice_starts[slice] = digest->size;
	memcpy(digest->records + digest->size, records, size);
	digest->size += size;
	return 0;
}

static void write_slice(struct writer *w, struct digest *digest, const struct heap *heap, u64 slice)
{
	struct object_iter iter = objects_in_slices(heap, slice, slice + 1, ALL_OBJECTS);
	u64 word = UINT64_MAX;
	struct object object;

	for (w->slice.len = 0; map_next(&iter, &object); word = object.pos / 32) {
		if (object.pos / 32 != word)
			digest->word_starts[object.pos / 32] = w->slice.len;
		put_object(w, heap, &object);
	}
}

int digest_init(struct digest *digest, const struct heap *heap, struct error *err)
{
	u64 nr_slices = heap_nr_slices(heap);
	struct progress progress;
	int ret = 0;

	*digest = (struct digest){ heap->map };
	if (!(digest->slice_starts = big_alloc(nr_slices, sizeof(u64), err)) ||
	    !(digest->word_starts = big_alloc(heap->map->nr_positions / 32, sizeof(u32), err)))
		return -ENOMEM;
	progress_begin(&progress, "Copying references, since the dump does not fit in memory",
		       nr_slices);
#pragma omp parallel
	{
		struct writer *w = xcalloc(1, sizeof(*w));

		w->map = heap->map;
#pragma omp for schedule(dynamic, SLICES_PER_TASK)
		for (u64 slice = 0; slice < nr_slices; slice++) {
			if (!progress_step(&progress, 1))
				continue;
			write_slice(w, digest, heap, slice);
#pragma omp critical(digest)
			if (!ret && w->slice.len)
				ret = append(digest, slice, w->slice.items, w->slice.len, err);
		}
		vec_free(&w->slice);
		free(w);
	}
	return progress_end(&progress, ret ? NULL : err) ?: ret;
}

void digest_free(struct digest *digest)
{
	big_free(digest->records);
	big_free(digest->slice_starts);
	big_free(digest->word_starts);
}
