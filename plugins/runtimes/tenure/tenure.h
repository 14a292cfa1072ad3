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
 * The entries of one of the descriptor's arrays that are wholly in the dump. If some are missing,
 * this calls heap_lacks() with the flags @lacks and the array's name @what.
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
/* Move the first readable run of @rest to @part, skipping guard pages. False if there is none. */
bool tenure_next_readable(const struct target *target, struct range *rest, struct range *part);
/* Scan @range conservatively. @root is added only if some word points to an object. */
void tenure_hold_words(struct heap *heap, const struct root *root, struct range range);

/* temporaries.c */
/*
 * Add the roots that an ordinary scan of the stack @range misses: arrays that end where a word
 * points, and AddressSanitizer's fake frames. With @registers, check the registers too. @thread is
 * NULL for a coroutine.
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
/* With @whole, scan each stack in full and ignore its saved stack pointer. */
void tenure_add_coroutines(struct heap *heap, bool whole);
void tenure_add_coroutine_range(struct heap *heap, u64 index, struct range range);

/* handles.c */
/* Set the function, file and line of @root to those of the call that returns to @site, if not 0. */
void tenure_place_root(struct heap *heap, struct root *root, u64 site);
void tenure_add_handle_roots(struct heap *heap);
bool tenure_list_interned(struct heap *heap, struct u64_vec *strings);
bool tenure_list_finalizers(struct heap *heap, struct finalizers *finalizers);

#endif
