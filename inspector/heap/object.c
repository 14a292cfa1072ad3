#include <signal.h>
#include <stdio.h>

#include "inspector/heap/chunks.h"
#include "inspector/heap/scan.h"

#define MAX_PATH_BYTES 128

void dump_has_changed(void)
{
	/* SIGBUS also comes when a mapped dump shrinks, so its handler has the right message. */
	raise(SIGBUS);
	abort();
}

void object_load(const struct heap *heap, u64 pos, struct object *object)
{
	map_load(heap, pos, object);
}

bool object_at(const struct heap *heap, u64 address, struct object *object)
{
	u64 pos = map_pos(heap->map, address);

	if (!map_starts(heap->map, pos))
		return false;
	object_load(heap, pos, object);
	return true;
}

/* The last start at or before @pos, looking back a chunk's length at most; or NO_POS. */
static u64 previous_start(const struct heap_map *map, u64 pos)
{
	u64 word = pos / 32, stop = word - MIN(word, BIT(CHUNK_SHIFT) / 32 + 1);
	u32 bits = map->words[word].starts & (pos_bit(pos) * 2 - 1);

	while (!bits && word > stop)
		bits = map->words[--word].starts;
	return bits ? word * 32 + 31 - __builtin_clz(bits) : NO_POS;
}

static bool object_covers(const struct heap *heap, u64 pos, u64 address, struct object *object)
{
	if (!map_starts(heap->map, pos))
		return false;
	object_load(heap, pos, object);
	return address - object->address < object->size;
}

bool object_containing(const struct heap *heap, u64 address, struct object *object)
{
	const struct heap_map *map = heap->map;
	const struct extent *extent = map_extent(map, address);
	u64 pos = extent ? map_pos(map, ALIGN_DOWN(address, BIT(extent->shift))) : NO_POS;
	size_t large = vec_upper_bound(&map->large, address, address);

	if (pos != NO_POS && object_covers(heap, previous_start(map, pos), address, object))
		return true;
	return large && object_covers(heap, map->large.items[large - 1].pos, address, object);
}

bool object_is_live(const struct heap *heap, const struct object *object)
{
	return map_marked(heap->map, object->pos);
}

const struct space *object_space(const struct heap *heap, const struct object *object)
{
	const struct region *region = heap_region_at(heap, object->address);

	return &heap->objects.spaces
			.items[region ? region->space
				      : map_extent_of_pos(heap->map, object->pos)->space];
}

struct cursor object_bytes(const struct heap *heap, const struct object *object)
{
	const struct extent *extent = map_extent_of_pos(heap->map, object->pos);
	const struct mapped_file *file = &heap->target->file;
	u64 size;

	if (object->type->flags & TYPE_CHUNK)
		return chunk_bytes(heap, object);
	if (!extent->listing)
		return cursor_make(object->data, MIN(object->size, extent->start + extent->size -
									   object->address));
	size = file->data + file->size - object->data;
	if (object->type->elem_size)
		size = MIN(size, element_offset(object->type, object->length));
	return cursor_make(object->data, size);
}

u32 object_lacks(const struct heap *heap, const struct object *object, enum field_kind kind)
{
	const struct runtime_ops *ops = object->type->runtime->ops;

	return ops->object_lacks ? ops->object_lacks(heap, object, kind) : 0;
}

bool object_is_in_place(const struct object *object)
{
	return object->type->runtime->ops->producer->in_place;
}

u64 extend_number(enum field_kind kind, u64 bits)
{
	if (kind == FIELD_S8)
		return (s8)bits;
	if (kind == FIELD_S16)
		return (s16)bits;
	return kind == FIELD_S32 ? (u64)(s32)bits : bits;
}

bool object_read(const struct heap *heap, const struct object *object, u64 offset,
		 enum field_kind kind, u64 *value)
{
	const struct encoding *encoding = &object->type->runtime->encoding;
	struct cursor bytes = object_bytes(heap, object);
	u32 size = field_size(object->type, kind), spare = 64 - 8 * size;
	const u8 *data;

	*value = 0;
	cursor_seek(&bytes, offset);
	data = cursor_take(&bytes, size);
	if (!data || !size)
		return false;
	if (kind == FIELD_REF) {
		*value = ref_decode(encoding, encoding->refs, data);
		return true;
	}
	if (object_lacks(heap, object, kind) & LACKS_CONTENTS)
		return false;
	memcpy(value, data, size);
	if (is_big_endian(encoding))
		*value = __builtin_bswap64(*value) >> spare;
	*value = extend_number(kind, *value);
	return true;
}

bool object_get_number(struct heap *heap, const struct object *object, const char *path, s64 *value)
{
	struct field field;

	*value = 0;
	return type_find_field(heap, object->type, path, &field) &&
	       object_read(heap, object, field.offset, field.kind, (u64 *)value);
}

bool object_get_object(struct heap *heap, const struct object *object, const char *path,
		       struct object *target)
{
	struct field field;
	u64 address;

	return type_find_field(heap, object->type, path, &field) && field.kind == FIELD_REF &&
	       object_read(heap, object, field.offset, FIELD_REF, &address) &&
	       object_at(heap, address, target);
}

bool read_path(struct heap *heap, const struct object *object, const char *path, s64 *value)
{
	struct object at = *object;

	/* A dot may lead into an inline struct, or through a reference. */
	for (const char *dot = path; (dot = strchr(dot, '.')); dot++) {
		char start[MAX_PATH_BYTES];
		struct field field;

		snprintf(start, sizeof(start), "%.*s", (int)(dot - path), path);
		if (!type_find_field(heap, at.type, start, &field))
			return false;
		if (field.kind != FIELD_REF)
			continue;
		if (!object_get_object(heap, &at, start, &at))
			return false;
		path = dot + 1;
	}
	return object_get_number(heap, &at, path, value);
}

bool object_get_element(const struct heap *heap, const struct object *array, u64 index,
			struct object *target)
{
	u64 address;

	return index < array->length &&
	       object_read(heap, array, element_offset(array->type, index), FIELD_REF, &address) &&
	       object_at(heap, address, target);
}

bool object_text(const struct heap *heap, const struct object *string, struct text *text)
{
	const struct type *type = string->type;

	if (!(type->flags & TYPE_STRING))
		return false;
	*text = (struct text){};
	if (string->type->runtime->ops->string_text)
		return string->type->runtime->ops->string_text(heap, string, text);
	text->data = string->data + type->elem_offset;
	text->size = (u64)string->length * type->elem_size;
	text->encoding = type->elem_size == 1 ? TEXT_LATIN1 : TEXT_UTF16LE;
	return true;
}

bool object_add_text(const struct heap *heap, const struct object *string, u64 max,
		     struct strbuf *out)
{
	struct text text;
	u64 width;

	if (!object_text(heap, string, &text))
		return false;
	width = text_unit_size(text.encoding);
	strbuf_add_encoded(out, text.data, MIN(text.size / width, max) * width, text.encoding);
	if (text.size / width > max)
		strbuf_puts(out, "...");
	return true;
}

u64 heap_nr_objects(const struct heap *heap)
{
	return heap->objects.count;
}

u64 heap_nr_slices(const struct heap *heap)
{
	return DIV_ROUND_UP(heap->map->nr_positions, BIT(SLICE_SHIFT));
}

bool heap_is_large(const struct heap *heap)
{
	return heap->objects.count > 200000 || heap_nr_slices(heap) > 256;
}

static struct object_iter objects_between(const struct heap *heap, u64 first, u64 end,
					  enum object_filter filter)
{
	struct object_iter iter = { .heap = heap, .filter = filter };

	end = MIN(end, heap->map->nr_positions);
	if (first < end) {
		iter.word = first / 32;
		iter.end = end;
		iter.bits = iter_bits(&iter, iter.word) & -pos_bit(first);
	}
	return iter;
}

struct object_iter objects_in_slices(const struct heap *heap, u64 first, u64 end,
				     enum object_filter filter)
{
	return objects_between(heap, first << SLICE_SHIFT, end << SLICE_SHIFT, filter);
}

/* The first position whose address is not below @address. */
static u64 pos_from(const struct heap_map *map, u64 address)
{
	size_t i = vec_upper_bound(&map->extents, start, address);
	const struct extent *extent = &map->extents.items[i ? i - 1 : 0];

	return i ? extent->pos + (MIN(address - extent->start, extent->size) >> extent->shift) : 0;
}

struct object_iter objects_in_range(const struct heap *heap, u64 start, u64 end,
				    enum object_filter filter)
{
	return objects_between(heap, pos_from(heap->map, start), pos_from(heap->map, end), filter);
}

bool object_next(struct object_iter *iter, struct object *object)
{
	return map_next(iter, object);
}
