/*
 * Native memory as objects of the heap. A chunk is owned by the managed object whose field points to
 * it, or else by a native variable. No reference leads from a chunk to a managed object, so chunks
 * change nothing about which managed objects are live, or about their paths.
 */
#ifndef NATIVE_NATIVE_H
#define NATIVE_NATIVE_H

#include "inspector/base/registry.h"
#include "inspector/heap/chunks.h"

struct ledger;

/* The name of a type of chunks. */
#define MAPPED_FILE "mapped file"

/* Add the chunks to a managed heap whose roots have not been asked for yet. */
int heap_add_chunks(struct heap *heap, struct error *err);
/* The heap of a program that has only malloc's. -ENOENT if no allocator is found. */
int heap_open_chunks(struct target *target, struct heap **heap, struct error *err);

/* Whether enough lies outside the walked managed heap that chunks could change a verdict. */
bool heap_needs_chunks(struct heap *heap, const struct ledger *ledger);

/* Whether @type is of malloc's chunks, and not of buffers or mappings. */
bool type_is_mallocs(const struct type *type);
/* Whether it is, and they have no vtable that names them. */
bool type_is_by_size(const struct type *type);

/* Estimates how much of some chunks is resident, from a sample of the large ones. A zeroed one is empty. */
struct residency {
	u64 small, large; /* bytes */
	u64 nr_sampled, sampled, resident;
};

void residency_add(struct residency *residency, const struct heap *heap,
		   const struct object *chunk);
u64 residency_bytes(const struct residency *residency);

/*
 * A library's class that says where its native memory is, or when it has none. The paths are as
 * read_path() takes them.
 *
 * To add some: list them in a file under plugins/libraries/, and REGISTER_BUFFERS() the table.
 */
struct buffer_type {
	const char *type; /* as type_is() takes it; the first entry that fits is used */

	/* It has no memory of its own if the first of these is 0, or the second is not. */
	const char *only_if, *unless;
	u64 unless_mask; /* the bits of that which count; 0 for all */

	/* Without these, any of its fields may point to a chunk. */
	const char *address, *offset, *size;
	const char *sized_if; /* optional: the size counts only if this is not 0 */
	const char *name;     /* for the memory, where it is no chunk of malloc's */
	bool is_mapping; /* a dump may not list the memory at all; @type is then the exact name */
	bool is_slice;	 /* it is lent from a larger chunk */

	/* If the first is not 0, it is stock of the pool at the second, which owners call by the third. */
	const char *pooled_if, *pool, *pool_name;
};

struct buffer_table {
	const struct buffer_type *types;
	size_t count;
};

DECLARE_REGISTRY(buffer_table);
#define REGISTER_BUFFERS(types)                                                        \
	static const struct buffer_table types##_table = { types, ARRAY_SIZE(types) }; \
	REGISTER(buffer_table, types##_table)

#endif
