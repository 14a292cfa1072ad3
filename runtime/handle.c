/*
 * The handle table. Besides the program's handles it holds the intern pool, weak references,
 * samples and both finalizer queues, so that a collection and a reader each have one table to go through.
 */
#include "runtime/collector.h"

/* Whether a handle is in the young list. */
#define listed stored.reserved

struct tn_weak {
	struct tn_object object;
	struct tn_handle *handle;
};

static TN_CLASS(weak_type, struct tn_weak, "Tenure.WeakReference",
		TN_FIELDS(TN_RAW(struct tn_weak, handle)));

_Static_assert((int)TN_STRONG == (int)TND_STRONG && (int)TN_WEAK == (int)TND_WEAK &&
		       (int)TN_PINNED == (int)TND_PINNED,
	       "the program's kinds are stored as they are");

/* The list has room for every handle. */
static void list_handle(struct heap *heap, struct tn_handle *handle)
{
	if (handle->listed)
		return;
	handle->listed = true;
	*(struct tn_handle **)tn_arena_push(&heap->handles.young, WORD) = handle;
}

static void check_object(const struct heap *heap, const void *object)
{
	if (is_object(object) && !in_heap(heap, object))
		tn_die("a handle cannot hold %p, which is not an object", object);
}

struct tn_handle *tn_handle_add(struct heap *heap, const void *object, enum tnd_handle_kind kind,
				void *link)
{
	struct handle_table *table = &heap->handles;
	struct tn_handle *handle = table->free;
	size_t count = tn_descriptor.handle_count + 1;

	check_object(heap, object);
	if (handle) {
		table->free = handle->stored.link;
	} else {
		if (tn_arena_ensure(&table->young, count * WORD))
			return NULL;
		handle = tn_arena_push(&table->entries, sizeof(*handle));
		if (!handle)
			return NULL;
		PUBLISH(tn_descriptor.handle_count, count);
	}
	handle->stored.object = (void *)object;
	handle->stored.link = link;
	PUBLISH(handle->stored.kind, kind);
	list_handle(heap, handle);
	return handle;
}

void tn_handle_remove(struct heap *heap, struct tn_handle *handle)
{
	PUBLISH(handle->stored.kind, TND_FREE);
	handle->stored.object = NULL;
	handle->stored.link = heap->handles.free;
	heap->handles.free = handle;
}

static struct tn_handle *add(const void *object, enum tnd_handle_kind kind, void *link)
{
	struct heap *heap = tn_lock();
	struct tn_handle *handle = tn_handle_add(heap, object, kind, link);

	tn_unlock(heap);
	return handle ? handle : tn_out_of_memory("handle table", sizeof(*handle));
}

__attribute__((noinline)) struct tn_handle *tn_handle_new(const void *object,
							  enum tn_handle_kind kind)
{
	if (kind < TN_STRONG || kind > TN_PINNED)
		tn_die("tn_handle_new: kind %d is not TN_STRONG, TN_WEAK or TN_PINNED", kind);
	return add(object, (enum tnd_handle_kind)kind, __builtin_return_address(0));
}

void *tn_handle_get(const struct tn_handle *handle)
{
	return handle ? __atomic_load_n(&handle->stored.object, __ATOMIC_ACQUIRE) : NULL;
}

static struct heap *lock_handle(const struct tn_handle *handle)
{
	struct heap *heap = tn_lock();

	if (handle->stored.kind < TND_STRONG || handle->stored.kind > TND_PINNED)
		tn_die("handle %p was already freed", (const void *)handle);
	return heap;
}

void tn_handle_set(struct tn_handle *handle, const void *object)
{
	struct heap *heap = lock_handle(handle);

	check_object(heap, object);
	PUBLISH(handle->stored.object, (void *)object);
	list_handle(heap, handle);
	tn_unlock(heap);
}

void tn_handle_free(struct tn_handle *handle)
{
	struct heap *heap;

	if (!handle)
		return;
	heap = lock_handle(handle);
	tn_handle_remove(heap, handle);
	tn_unlock(heap);
}

struct tn_weak *tn_weak_new(const void *target)
{
	struct tn_weak *weak = tn_new(&weak_type);

	if (!weak)
		return NULL;
	weak->handle = add(target, TND_WEAK_REFERENCE, weak);
	return weak->handle ? weak : NULL;
}

void *tn_weak_get(const struct tn_weak *weak)
{
	void *target = tn_handle_get(weak->handle);

	tn_keep_alive(weak);
	return target;
}

void tn_list_all_handles(struct heap *heap)
{
	arena_for_each(&heap->handles.entries, struct tn_handle, handle)
		if (handle->stored.kind != TND_FREE)
			list_handle(heap, handle);
}

static void for_each_listed(struct tracer *tracer,
			    void (*visit)(struct tracer *tracer, struct tn_handle *handle))
{
	arena_for_each(&tracer->heap->handles.young, struct tn_handle *, handle)
		if (is_object((*handle)->stored.object))
			visit(tracer, *handle);
}

static void pin_if_pinned(struct tracer *tracer, struct tn_handle *handle)
{
	if (handle->stored.kind == TND_PINNED)
		tracer->pin(tracer, handle->stored.object);
}

void tn_pin_handles(struct tracer *tracer)
{
	for_each_listed(tracer, pin_if_pinned);
}

static void keep_if_strong(struct tracer *tracer, struct tn_handle *handle)
{
	uint32_t kind = handle->stored.kind;

	if (kind == TND_STRONG || kind == TND_INTERNED || kind == TND_READY ||
	    kind == TND_FINALIZING)
		handle->stored.object = tracer->keep(tracer, handle->stored.object);
}

void tn_keep_handles(struct tracer *tracer)
{
	for_each_listed(tracer, keep_if_strong);
	tn_trace(tracer);
}

/*
 * Clears a weak handle or queues a finalizer if the object is dead. This must run on all handles
 * before anything is resurrected.
 */
static void judge(struct tracer *tracer, struct tn_handle *handle)
{
	struct tnd_handle *stored = &handle->stored;

	if (stored->kind == TND_WEAK || stored->kind == TND_WEAK_REFERENCE)
		stored->object = tracer->survivor(tracer, stored->object);
	if (stored->kind != TND_FINALIZABLE || tracer->survivor(tracer, stored->object))
		return;
	if (*header_of(stored->object) & TND_SUPPRESSED) {
		*header_of(stored->object) &= ~(uintptr_t)TND_QUEUED;
		tn_handle_remove(tracer->heap, handle);
	} else {
		tn_make_ready(tracer->heap, handle);
	}
}

static void keep_if_finalizable(struct tracer *tracer, struct tn_handle *handle)
{
	if (handle->stored.kind == TND_FINALIZABLE || handle->stored.kind == TND_READY)
		handle->stored.object = tracer->keep(tracer, handle->stored.object);
}

static bool is_young(const struct tracer *tracer, const void *object)
{
	return is_object(object) && tracer->young_only && block_of(tracer->heap, object)->young;
}

/* Unlike a weak handle, a sample stays with an object that waits for its finalizer. */
static void follow_sample(struct tracer *tracer, struct tn_handle *handle)
{
	handle->stored.object = tracer->survivor(tracer, handle->stored.object);
	if (handle->stored.object)
		return;
	tn_free_sample(tracer->heap, handle->stored.link);
	tn_handle_remove(tracer->heap, handle);
}

/* Returns whether the next minor collection must see the handle. */
static bool settle(struct tracer *tracer, struct tn_handle *handle)
{
	struct tnd_handle *stored = &handle->stored;

	if (stored->kind == TND_SAMPLE)
		follow_sample(tracer, handle);
	if (stored->kind != TND_WEAK_REFERENCE)
		return is_young(tracer, stored->object);
	stored->link = tracer->survivor(tracer, stored->link);
	if (!stored->link) {
		tn_handle_remove(tracer->heap, handle);
		return false;
	}
	return is_young(tracer, stored->object) || is_young(tracer, stored->link);
}

void tn_settle_handles(struct tracer *tracer)
{
	struct arena *young = &tracer->heap->handles.young;
	struct tn_handle **kept = (struct tn_handle **)young->base;

	for_each_listed(tracer, judge);
	for_each_listed(tracer, keep_if_finalizable);
	tn_trace(tracer);
	arena_for_each(young, struct tn_handle *, handle) {
		(*handle)->listed = settle(tracer, *handle);
		if ((*handle)->listed)
			*kept++ = *handle;
	}
	young->used = (char *)kept - young->base;
}
