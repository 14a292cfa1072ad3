/* Allocation past the inline path: refilling buffers, and collecting when a budget is spent. */
#include "runtime/collector.h"

/* Zeroing runs just ahead of allocation, so that new objects are in the L1 cache. */
#define ZERO_CHUNK (32 * KIB)
/* A bigger object would skip too many holes, so it gets a fresh block instead. */
#define MAX_FOR_HOLES (2 * KIB)
/* In generation 2, an object that fits no hole of this many blocks gets a new one. */
#define BLOCKS_TRIED	  16
#define LAST_TRIES	  8
#define STRESS_MAJOR_RATE 8

__thread struct tn_buffer tn_buffer_;
/* After its exit handler, a thread keeps no buffer, because nothing would release it. */
static __thread bool exiting __attribute__((tls_model("initial-exec")));

_Static_assert(sizeof(struct tn_buffer) == sizeof(struct tnd_buffer), "a stored format");

/* The thread is busy, and its buffer has zeroed room. */
static always_inline void *take(const struct tn_method_table *table, size_t length, size_t size)
{
	char *object = tn_buffer_.cursor;

	*header_of(object) = (uintptr_t)table;
	*length_in(object, table) = length;
	return tn_publish_(object, size);
}

static always_inline bool advance(const struct heap *heap, struct tn_buffer *buffer, size_t size)
{
	struct block *block = block_of(heap, buffer->end - 1);

	return block->young ? tn_buffer_advance(heap, buffer, block, size)
			    : tn_advance_in_old(heap, size);
}

/* Returns NULL if the thread's holes have no room left. Ends the thread's busy state. */
static void *bump(const struct heap *heap, const struct tn_method_table *table, size_t length,
		  size_t size)
{
	struct tn_buffer *buffer = &tn_buffer_;
	char *object;

	tn_set_busy_(1);
	if (!buffer->end ||
	    (size > (size_t)(buffer->end - buffer->cursor) && !advance(heap, buffer, size))) {
		tn_set_busy_(0);
		return NULL;
	}
	object = buffer->cursor;
	if (object + size > buffer->limit) {
		char *end = object + size;
		size_t ahead =
			heap->config.stress ? 0 : MIN(ZERO_CHUNK, (size_t)(buffer->end - end));
		/* The limit stops short of the next sample, so the inline path need not count. */
		char *limit = end + tn_count_bytes(end - buffer->limit, ahead);

		memset(buffer->limit, 0, limit - buffer->limit);
		buffer->limit = limit;
	}
	return take(table, length, size);
}

/* A block's open bytes count as allocated from when a thread gets it. */
static void count_old(struct heap *heap, ptrdiff_t bytes)
{
	bytes = MAX(bytes, -(ptrdiff_t)heap->stats.old_bytes);
	heap->stats.old_bytes += bytes;
	heap->stats.allocated_bytes += bytes;
}

static void give_back_buffer(struct heap *heap, struct tn_buffer *buffer)
{
	struct block *block = tn_buffer_close(heap, buffer);

	if (!block)
		return;
	if (buffer == &tn_buffer_)
		tn_forget_holes();
	if (block->young)
		heap->eden_allocated -= MIN(heap->eden_allocated, block->open_bytes);
	else
		count_old(heap, -(ptrdiff_t)block->open_bytes);
	tn_list_push(block->young ? &heap->open_eden : &heap->open_old, block);
}

void tn_retire_buffers(struct heap *heap)
{
	heap->retirements++;
	for_each_block(heap, block) {
		if (!block->stored.buffer)
			continue;
		give_back_buffer(heap, block->stored.buffer);
		/* A fork may have caught its thread between two holes, with no buffer to close. */
		block->stored.buffer = NULL;
	}
}

void tn_thread_exit(void *unused)
{
	struct heap *heap = tn_lock();

	exiting = true;
	give_back_buffer(heap, &tn_buffer_);
	tn_unlock(heap);
}

/* Holes are preferred if @for_holes, and else used only at the limit. */
static struct block *next_block(struct heap *heap, enum tnd_space space, bool for_holes)
{
	struct block_list *open = space == TND_OLD ? &heap->open_old : &heap->open_eden;
	struct block *block = for_holes ? tn_list_pop(open) : NULL;

	return block ?: tn_take_block(heap, space, 0) ?: tn_list_pop(open);
}

static bool refill_in_eden(struct heap *heap, size_t size)
{
	struct block *block;

	tn_buffer_close(heap, &tn_buffer_);
	do {
		block = next_block(heap, TND_EDEN, size <= MAX_FOR_HOLES);
		if (!block)
			return false;
		heap->eden_allocated += block->open_bytes;
	} while (!tn_buffer_advance(heap, &tn_buffer_, block, size));
	PUBLISH(block->stored.buffer, &tn_buffer_);
	return true;
}

static bool refill_in_old(struct heap *heap, size_t size)
{
	size_t *allowance = &heap->budgets.old_allowance;

	if (tn_buffer_.end && block_of(heap, tn_buffer_.end - 1)->young)
		tn_buffer_close(heap, &tn_buffer_);
	count_old(heap, -tn_settle_holes(heap));
	for (int tries = 0; !tn_advance_in_old(heap, size); tries++) {
		struct block *block = next_block(heap, TND_OLD, tries < BLOCKS_TRIED);

		if (!block)
			return false;
		count_old(heap, block->open_bytes);
		*allowance -= MIN(*allowance, block->open_bytes);
		tn_give_holes(block);
	}
	return true;
}

/* Generation 2 is also the last resort, when pinned objects hold on to every block. */
static bool refill(struct heap *heap, size_t size)
{
	if (heap->budgets.old_allowance)
		return refill_in_old(heap, size);
	return refill_in_eden(heap, size) || (heap->starved && refill_in_old(heap, size));
}

static void *try_allocate(struct heap *heap, const struct tn_method_table *table, size_t length,
			  size_t size)
{
	void *object;

	if (size >= LARGE_OBJECT)
		return tn_large_allocate(heap, table, length);
	if (!refill(heap, size))
		return NULL;
	object = bump(heap, table, length, size);
	if (exiting || pthread_setspecific(heap->exit_key, heap))
		give_back_buffer(heap, &tn_buffer_);
	return object;
}

/*
 * A major collection promotes eden's blocks in place. So once one is due, it runs soon after the
 * last minor collection, while eden is still small.
 */
static bool is_due(const struct heap *heap, size_t size, bool major)
{
	if (size >= LARGE_OBJECT || heap->budgets.old_allowance)
		return major;
	return heap->eden_allocated >= heap->stats.eden_budget / (major ? 8 : 1);
}

/* If the collection cannot run, for example for lack of a file descriptor, the heap just grows. */
static void collect_if_due(struct heap *heap, size_t size)
{
	unsigned int stress = heap->config.stress;
	struct collection collection = { .major = tn_major_is_due(heap) };
	bool due = is_due(heap, size, collection.major);

	if (stress && ++heap->stress_count % stress == 0) {
		due = true;
		if (heap->stress_count / stress % STRESS_MAJOR_RATE == 0)
			collection.major = collection.thorough = true;
	}
	if (due)
		tn_run_collection(heap, &collection);
}

static void *allocate_locked(struct heap *heap, const struct tn_method_table *table, size_t length,
			     size_t size)
{
	struct collection last = { .major = true, .thorough = true };
	void *object = NULL;

	collect_if_due(heap, size);
	if (size < LARGE_OBJECT)
		object = bump(heap, table, length, size);
	if (!object)
		object = try_allocate(heap, table, length, size);
	for (int tries = 0; !object && tries < LAST_TRIES; tries++) {
		/* Garbage that waits for finalizers is freed by the collection after they have run. */
		if (tries && !tn_let_finalizers_run(heap))
			break;
		tn_run_collection(heap, &last);
		heap->starved = tn_room(heap) < BLOCK_SIZE;
		object = try_allocate(heap, table, length, size);
	}
	return object;
}

void *tn_out_of_memory(const char *what, size_t size)
{
	if (tn_heap->config.dump_at_limit)
		tn_abort(TND_OUT_OF_MEMORY,
			 "out of memory: no room for %zu bytes of %s under a heap limit of %zu",
			 size, what, tn_heap->config.heap_limit);
	errno = ENOMEM;
	return NULL;
}

static void *refill_and_allocate(const struct tn_method_table *table, size_t length, size_t size)
{
	struct heap *heap = tn_heap;
	void *object = NULL;
	int saved_errno;

	if (length > UINT32_MAX || size > MAX_OBJECT)
		return tn_out_of_memory(table->stored.name, size);
	/* If a collection is stopping threads, skip the fast path and block on the lock. */
	if (size < LARGE_OBJECT && !heap->config.stress &&
	    !__atomic_load_n(&heap->world.stopping, __ATOMIC_RELAXED))
		object = bump(heap, table, length, size);
	if (object)
		return object;
	saved_errno = errno;
	tn_lock();
	object = allocate_locked(heap, table, length, size);
	/* Once the lock is free, only this pointer keeps the object. */
	__asm__ volatile("" : "+r"(object));
	tn_unlock(heap);
	errno = saved_errno;
	return object ? object : tn_out_of_memory(table->stored.name, size);
}

/* A reader drops a sample's first frame, which is this one, and then those named tn_*. */
static __attribute__((noinline)) void *allocate_slowly(const struct tn_method_table *table,
						       size_t length, size_t size)
{
	void *object = refill_and_allocate(table, length, size);

	tn_sample_if_picked(object);
	return object;
}

void *tn_allocate(const struct tn_method_table *table, size_t length)
{
	size_t size = size_for(table, MIN(length, UINT32_MAX));

	tn_set_busy_(1);
	if (likely((uintptr_t)tn_buffer_.cursor + size <= (uintptr_t)tn_buffer_.limit))
		return take(table, length, size);
	tn_set_busy_(0);
	return allocate_slowly(table, length, size);
}

static always_inline void *new_instance(const struct tn_method_table *table, size_t length)
{
	void *object = tn_allocate(table, length);

	if (object && table->stored.finalizer && tn_register_finalizer(object))
		return tn_out_of_memory("finalization queue", sizeof(struct tn_handle));
	return object;
}

void *tn_new_slow_(struct tn_type *type)
{
	tn_set_busy_(0);
	if (type->kind != TN_KIND_CLASS)
		tn_die("tn_new: %s is not a class", type->name);
	return new_instance(tn_table(type), 0);
}

void *tn_new_with_tail(struct tn_type *type, size_t length)
{
	const struct tn_method_table *table = tn_table(type);

	if (type->kind != TN_KIND_CLASS || !table->elements)
		tn_die("tn_new_with_tail: %s has no TN_TAIL", type->name);
	return new_instance(table, length);
}
