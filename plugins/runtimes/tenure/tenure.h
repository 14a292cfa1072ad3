/* Reads the heap of libtenure through its descriptor; docs/descriptor.md has the format. */
#ifndef PLUGINS_TENURE_H
#define PLUGINS_TENURE_H

#include "inspector/load/describe.h"
#include "inspector/load/motion.h"
#include "runtime/descriptor.h"

struct tenure {
	u64 address; /* of the descriptor */
	struct tnd_descriptor descriptor;
};

static inline const struct tnd_descriptor *descriptor_of(const struct heap *heap)
{
	return &((const struct tenure *)heap->runtime.private)->descriptor;
}

/*
 * As much of one of the descriptor's arrays as the dump has: the cursor holds whole entries. If
 * some are missing, the heap @lacks them, and @what names them.
 */
struct cursor tenure_array(struct heap *heap, u64 address, u64 count, size_t entry_size, u32 lacks,
			   const char *what);
struct thread *tenure_thread(const struct heap *heap, u64 thread_pointer);

/* regions.c */
int tenure_list_regions(struct heap *heap, struct error *err);
void tenure_list_memory(struct heap *heap, struct runtime_memory *memory);
int tenure_object_age(const struct heap *heap, const struct object *object);

/* motion.c */
extern const struct motion_ops tenure_motion_ops;
u64 tenure_skip_forwarded(struct heap *heap, u64 address, const u8 *data, u64 room);

/* types.c */
bool tenure_describe_type(struct heap *heap, struct type *type);
void tenure_name_type(struct heap *heap, struct type *type, struct strbuf *name);
void tenure_detail_type(struct heap *heap, struct type *type);

/* roots.c */
int tenure_list_roots(struct heap *heap, struct error *err);

/* handles.c */
void tenure_add_handle_roots(struct heap *heap);
bool tenure_list_interned(struct heap *heap, struct u64_vec *strings);
bool tenure_list_finalizers(struct heap *heap, struct finalizers *finalizers);

#endif
