/*
 * A type's layout comes from the runtime when its first instance is met, and drives the hot loops.
 * Its name and fields are asked for only when someone wants them.
 */
#ifndef HEAP_TYPE_H
#define HEAP_TYPE_H

#include "inspector/base/text.h"

struct heap;

/* A loop over base types needs a bound, since a damaged dump can make a type its own ancestor. */
#define MAX_BASE_TYPES 64

/* No object: a filler of free space. */
#define TYPE_FREE   0x01u
#define TYPE_STRING 0x02u
/* runtime_ops.object_size() gives the size of each instance. */
#define TYPE_CUSTOM_SIZE 0x04u
/* runtime_ops.object_refs() gives references beyond those of the layout. */
#define TYPE_CUSTOM_REFS 0x08u
/* Its instances are blocks of native memory; see chunks.h. */
#define TYPE_CHUNK 0x10u
/* They also lie outside a managed heap, which they do not in a plain C program. */
#define TYPE_NATIVE 0x20u
/* It has elements, but is no array: they follow the fields of a class. */
#define TYPE_HAS_TAIL 0x40u

/* The references of a layout are numbered from 0. This stands for one beyond those numbers. */
#define SLOT_OTHER UINT8_MAX

/* @count references side by side. */
struct ref_run {
	u32 offset, count;
};

enum field_kind {
	FIELD_UNKNOWN,
	FIELD_REF,    /* also one that the collector does not follow, if it is in no ref_run */
	FIELD_STRUCT, /* stored inline */
	FIELD_BOOL,
	FIELD_CHAR, /* a UTF-16 unit */
	FIELD_S8,
	FIELD_U8,
	FIELD_S16,
	FIELD_U16,
	FIELD_S32,
	FIELD_U32,
	FIELD_S64,
	FIELD_U64,
	FIELD_FLOAT,
	FIELD_DOUBLE,
	FIELD_POINTER, /* to native memory */
};

struct field {
	const char *name;
	u32 offset; /* from the start of an instance, header included */
	enum field_kind kind;
	struct type *type;  /* of a FIELD_STRUCT, or the enum of a number; NULL if unknown */
	struct type *owner; /* the type that declares it */
};

struct type {
	u64 key; /* what an object's header holds, such as the address of a method table */
	struct runtime *runtime;
	u32 id; /* the index in heap->types.list; it differs from run to run */

	/* Set by describe_type(). Size = base_size + length * elem_size, rounded up to the alignment. */
	u32 flags;
	u32 base_size;
	u32 elem_size;	   /* 0 unless instances have a length */
	u32 length_offset; /* of the 32-bit length */
	u32 elem_offset;   /* of the first element */
	u32 elem_stride;   /* between elements in the data; left 0, it is elem_size */
	u32 nr_refs, nr_elem_refs;
	u32 loose_offset; /* 1 + that of one of @refs that counts only if nothing else does; or 0 */
	const struct ref_run *refs;	 /* from the start of an instance */
	const struct ref_run *elem_refs; /* from the start of each element */
	u64 keeps; /* the address of an object that each instance keeps alive, such as its loader */
	void *private; /* the runtime's */

	/* Set by detail_type(); read them after type_detail(). */
	struct type *parent;
	struct field element; /* kind and type of an array's elements */
	u32 value_offset;     /* subtract from a field's offset where this type is stored inline */
	u32 inherited_offset; /* add to the offsets of the parent's fields, where they do not come first */
	VEC(struct field) fields; /* inherited ones too, by offset */

	/* Set by heap_walk(). */
	u64 count, bytes;

	/* The rest belongs to type.c. */
	const char *name;
	bool detailed;
	bool origin_known, is_programs; /* for type_is_programs() */
	bool view_known;		/* for view_find() */
	const struct view_ops *view;
	bool container_known; /* for entries_view() */
	const struct container *container;
	struct type_reading *reading; /* for reading.c */
};

/* The type that @key stands for in the heap's first runtime, or NULL. Safe from any thread. */
struct type *heap_type(struct heap *heap, u64 key);

/* As the runtime's users spell it. Never NULL. Like all below, not for parallel loops. */
const char *type_name(struct heap *heap, struct type *type);

/* Load the parent, fields and element of @type, and return it. */
struct type *type_detail(struct heap *heap, struct type *type);
/* For detail_type(): add one of the type's own instance fields. @name is copied. */
void type_add_field(struct heap *heap, struct type *type, const char *name, u32 offset,
		    enum field_kind kind, struct type *inline_type);

/*
 * Is @pattern the name of @type or of an ancestor? It may leave out generic arguments, so "A.Map+Node"
 * fits "A.Map<K, V>+Node". A '*' at its end fits any rest.
 */
bool type_is(struct heap *heap, struct type *type, const char *pattern);
/* By type id, which types have objects and fit @pattern; NULL if none does. The caller frees it. */
bool *types_that_are(struct heap *heap, const char *pattern);

/*
 * Find a field by name, preferring the most derived type's. "a.b" leads into an inline struct.
 * The offset in @field is from the start of an instance.
 */
bool type_find_field(struct heap *heap, struct type *type, const char *path, struct field *field);
/* The same within an array's elements; "" is the element itself. The offset is from its start. */
bool type_find_element_field(struct heap *heap, struct type *type, const char *path,
			     struct field *field);

/* The bytes that a value of @kind takes within @type; 0 for a struct. */
u32 field_size(const struct type *type, enum field_kind kind);

#endif
