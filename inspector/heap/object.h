/* Looking at objects. All of this needs a walked heap, and is safe in parallel loops unless noted. */
#ifndef HEAP_OBJECT_H
#define HEAP_OBJECT_H

#include "inspector/heap/lacks.h"
#include "inspector/heap/space.h"
#include "inspector/heap/type.h"

struct object {
	u64 address;
	u64 pos; /* its identity: a dense number that rises with the address */
	const u8 *data;
	struct type *type;
	u64 size;   /* in the heap, alignment included */
	u32 length; /* of an array or a string */
};

/* The characters of a string. */
struct text {
	const u8 *data;
	u64 size; /* in bytes */
	enum text_encoding encoding;
	u64 storage;	  /* the address of the separate object that holds them, or 0 */
	u64 storage_size; /* what that object takes in the heap */
};

/* Is given one reference: its target, and its slot's offset in the object or NO_SLOT. */
typedef void ref_visitor(void *context, u64 target, u64 offset);
#define NO_SLOT UINT64_MAX

/* The object that starts at, or that contains, @address. */
bool object_at(const struct heap *heap, u64 address, struct object *object);
bool object_containing(const struct heap *heap, u64 address, struct object *object);
/* @pos is that of an object. */
void object_load(const struct heap *heap, u64 pos, struct object *object);

/* Needs heap_mark(). */
bool object_is_live(const struct heap *heap, const struct object *object);
const struct space *object_space(const struct heap *heap, const struct object *object);

/*
 * The value of @kind at @offset: an address for a reference, sign-extended for a signed number, the
 * bits of a floating-point one. False if it lies outside the object, or was overwritten.
 */
bool object_read(const struct heap *heap, const struct object *object, u64 offset,
		 enum field_kind kind, u64 *value);

/* The bytes of @object that the dump has. An array of numbers may lack its end. */
struct cursor object_bytes(const struct heap *heap, const struct object *object);

/* The low bytes of @bits, which hold a value of @kind, as object_read() would give them. */
u64 extend_number(enum field_kind kind, u64 bits);

/*
 * The LACKS_ flags for one object: LACKS_OBJECTS if the dump has only part of it, and one of
 * LACKS_CONTENTS if its values of @kind were overwritten.
 */
u32 object_lacks(const struct heap *heap, const struct object *object, enum field_kind kind);
/* Whether its header and offsets are those that it had in the process, rather than a file's own. */
bool object_is_in_place(const struct object *object);

/* By field name, as type_find_field() takes it; not for parallel loops. False if absent or null. */
bool object_get_number(struct heap *heap, const struct object *object, const char *path,
		       s64 *value);
bool object_get_object(struct heap *heap, const struct object *object, const char *path,
		       struct object *target);
/* A number, or the address in a reference, by a path that may also lead through references. */
bool read_path(struct heap *heap, const struct object *object, const char *path, s64 *value);

static inline u64 element_offset(const struct type *array, u64 index)
{
	return array->elem_offset + index * array->elem_stride;
}

/* The object to which an element of an array of references leads. False if absent or null. */
bool object_get_element(const struct heap *heap, const struct object *array, u64 index,
			struct object *target);

/* The characters of a TYPE_STRING object. */
bool object_text(const struct heap *heap, const struct object *string, struct text *text);
/* Append them as UTF-8: at most @max characters, and then "...". */
bool object_add_text(const struct heap *heap, const struct object *string, u64 max,
		     struct strbuf *out);

/*
 * Call @visit for each reference that keeps an object alive and is not null. After heap_roots()
 * that includes hidden edges, and leaves out the slots that roots have claimed.
 */
void object_for_each_ref(const struct heap *heap, const struct object *object, ref_visitor *visit,
			 void *context);

/* Goes through objects by rising address. */
struct object_iter {
	const struct heap *heap;
	u64 word; /* of the map */
	u64 end;  /* a position */
	u32 bits;
	u8 filter;
};

enum object_filter {
	ALL_OBJECTS,
	LIVE_OBJECTS, /* these two need heap_mark() */
	DEAD_OBJECTS,
};

u64 heap_nr_objects(const struct heap *heap);

/* For parallel loops, the heap is cut into slices of about a megabyte. */
u64 heap_nr_slices(const struct heap *heap);
/* Whether such a loop is worth starting threads for. */
bool heap_is_large(const struct heap *heap);
struct object_iter objects_in_slices(const struct heap *heap, u64 first, u64 end,
				     enum object_filter filter);
/* The objects that start between two addresses. */
struct object_iter objects_in_range(const struct heap *heap, u64 start, u64 end,
				    enum object_filter filter);
#define objects_in_region(heap, region, filter) \
	objects_in_range(heap, (region)->start, (region)->end, filter)
bool object_next(struct object_iter *iter, struct object *object);

/* @object is the caller's struct object; @iter is an expression such as objects_in_region(...). */
#define for_each_object_in(object, iter) \
	for (struct object_iter object##_iter = (iter); object_next(&object##_iter, &object);)
#define for_each_object(object, heap, filter) \
	for_each_object_in(object, objects_in_slices(heap, 0, heap_nr_slices(heap), filter))

#endif
