/*
 * Pointers that the traversal does not see: those that are tagged in their top bits, unaligned, or
 * stored in a byte array in either byte order. Trying every byte of a heap would take too long. So
 * the search of an object stops after a stretch without a hit, and a type and size class is skipped
 * after many objects without one.
 */
#include "inspector/native/internal.h"
#include "inspector/target/module.h"

#define ADDRESS_MASK	  (BIT(48) - 1)
#define OBJECT_PATIENCE	  (4 * KiB)
#define VARIABLE_PATIENCE (16 * MiB)
#define MAX_MISSES	  UINT8_MAX
#define NR_SIZE_CLASSES	  16

struct seeker {
	struct heap *heap;
	disguise_visitor *visit;
	void *context;
	struct u64_vec found; /* chunks that have yet to be searched in turn */
};

static __always_inline bool try_address(struct seeker *s, u64 word, u64 slot)
{
	u64 pos;

	if (likely(word % CHUNK_ALIGNMENT || !filter_passes(&s->heap->chunks->filter, word)))
		return false;
	pos = map_pos(s->heap->map, word);
	if (!map_starts(s->heap->map, pos) ||
	    map_extent_of_pos(s->heap->map, pos)->runtime != s->heap->chunks->runtime ||
	    !s->visit(s->context, pos, slot))
		return false;
	vec_push(&s->found, pos);
	return true;
}

/* Unless @is_opaque, the traversal has judged the plain words, such as the handle of a closed file. */
static bool seek(struct seeker *s, struct cursor bytes, u64 address, u64 patience, bool is_opaque)
{
	bool found = false;

	for (u64 at = 0, last = 0; at + sizeof(u64) <= bytes.len && at - last < patience; at++) {
		u64 word = load64(bytes.data + at), slot = address + at;

		if (!is_opaque && slot % sizeof(u64) == 0 && word <= ADDRESS_MASK)
			continue;
		if (try_address(s, word & ADDRESS_MASK, slot) ||
		    (is_opaque && try_address(s, __builtin_bswap64(word), slot))) {
			found = true;
			last = at;
		}
	}
	return found;
}

static void seek_in_variables(struct seeker *s)
{
	struct target *target = s->heap->target;
	struct range_vec variables = {};
	struct elf_image image;
	struct cursor bytes;

	vec_for_each(module, &target->modules)
		if (module_elf_image(target, *module, &image))
			vec_push(&variables, elf_image_data(&image));
	ranges_merge(&variables);
	vec_for_each(range, &variables)
		while (!(bytes = target_next_dumped(target, range)).failed)
			seek(s, bytes, range->start - bytes.len, VARIABLE_PATIENCE, false);
	vec_free(&variables);
}

static bool seek_in_object(struct seeker *s, const struct object *object)
{
	const struct type *type = object->type;
	struct cursor bytes = {};

	if (type->flags & TYPE_CHUNK)
		bytes = chunk_bytes(s->heap, object);
	else if (object_is_in_place(object))
		bytes = cursor_make(object->data,
				    object->size - type->runtime->encoding.header_before);
	return seek(s, bytes, object->address, OBJECT_PATIENCE, type->elem_size % sizeof(u64));
}

void find_disguised_pointers(struct heap *heap, disguise_visitor *visit, void *context)
{
	u8(*misses)[NR_SIZE_CLASSES] = xcalloc(heap->types.list.len + 1, sizeof(*misses));
	struct seeker s = { heap, visit, context };
	struct object_iter iter = objects_in_slices(heap, 0, heap_nr_slices(heap), LIVE_OBJECTS);
	struct object object;

	seek_in_variables(&s);
	while (map_next(&iter, &object)) {
		u32 class = MIN((63 - __builtin_clzll(object.size | 1)) / 2, NR_SIZE_CLASSES - 1);
		u8 *missed = &misses[object.type->id][class];

		if (*missed < MAX_MISSES)
			*missed = seek_in_object(&s, &object) ? 0 : *missed + 1;
	}
	while (s.found.len) {
		object_load(heap, s.found.items[--s.found.len], &object);
		seek_in_object(&s, &object);
	}
	vec_free(&s.found);
	free(misses);
}
