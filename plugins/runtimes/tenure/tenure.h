/* Reads the heap of libtenure through its descriptor; docs/descriptor.md has the format. */
#ifndef PLUGINS_TENURE_H
#define PLUGINS_TENURE_H

#include "inspector/heap/samples.h"
#include "inspector/load/describe.h"
#include "inspector/load/motion.h"
#include "runtime/descriptor.h"

struct tenure {
	u64 address; /* of the descriptor */
	struct tnd_descriptor descriptor;
	struct cursor blocks; /* whole entries of the block table */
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
struct cursor tenure_marks(const struct heap *heap, u64 block_start);
bool tenure_is_dead(const struct heap *heap, const struct object *object);
int tenure_object_age(const struct heap *heap, const struct object *object);

/* motion.c */
extern const struct motion_ops tenure_motion_ops;
u64 tenure_skip_forwarded(struct heap *heap, u64 address, const u8 *data, u64 room);

/* samples.c */
extern const struct sample_ops tenure_sample_ops;

/* types.c */
bool tenure_describe_type(struct heap *heap, struct type *type);
void tenure_name_type(struct heap *heap, struct type *type, struct strbuf *name);
void tenure_detail_type(struct heap *heap, struct type *type);

/* roots.c */
int tenure_list_roots(struct heap *heap, struct error *err);
/* Take from @rest its first stretch without guard pages. False if nothing readable is left. */
bool tenure_next_readable(const struct target *target, struct range *rest, struct range *part);
/* The words that the dump has of @range hold objects for @root, which is added only if they do. */
void tenure_hold_words(struct heap *heap, const struct root *root, struct range range);

/* temporaries.c */
/*
 * What else is kept by the part of a stack in @range, and with @registers by those: arrays that end
 * where a word points, and AddressSanitizer's fake frames. @thread is NULL for a coroutine.
 */
void tenure_add_temporaries(struct heap *heap, const struct thread *thread, struct range range,
			    bool registers);
void tenure_add_fake_frame(struct heap *heap, const struct thread *thread, struct range locals);

/* control_blocks.c */
void tenure_add_control_block(struct heap *heap, u64 block, u64 end);
void tenure_add_control_blocks(struct heap *heap);

/* coroutines.c */
/* The end of the registered stack that @sp is in, or 0. */
u64 tenure_coroutine_end(struct heap *heap, u64 sp);
/* With @whole, the saved stack pointers are not to be trusted. */
void tenure_add_coroutines(struct heap *heap, bool whole);
void tenure_add_coroutine_range(struct heap *heap, u64 index, struct range range);

/* handles.c */
/* Set the function, file and line of @root to those of the call that returns to @site, if not 0. */
void tenure_place_root(struct heap *heap, struct root *root, u64 site);
void tenure_add_handle_roots(struct heap *heap);
bool tenure_list_interned(struct heap *heap, struct u64_vec *strings);
bool tenure_list_finalizers(struct heap *heap, struct finalizers *finalizers);

#endif
