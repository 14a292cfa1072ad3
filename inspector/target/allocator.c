#include "inspector/target/allocator.h"

#include "inspector/base/bigmem.h"

#define MAX_FAULTS	  1000
#define FIRST_CHUNKS_ROOM 8192

static void forget_walk(struct malloc_heap *heap)
{
	vec_free(&heap->holes);
	vec_free(&heap->faults);
	big_free(heap->chunks);
	heap->chunks = NULL;
	heap->nr_chunks = heap->chunks_room = 0;
	heap->used = heap->free = heap->cached = heap->lost = 0;
	memset(heap->nr_faults, 0, sizeof(heap->nr_faults));
}

static void clear(struct malloc_heap *heap)
{
	forget_walk(heap);
	vec_free(&heap->areas);
	vec_free(&heap->tables);
	*heap = (struct malloc_heap){};
}

static void destroy(void *heap)
{
	clear(heap);
	free(heap);
}

static void add_up(struct malloc_heap *heap)
{
	ranges_merge(&heap->areas);
	ranges_merge(&heap->tables);
	heap->system = ranges_size(&heap->areas) + heap->unlocated;
}

static bool survey(struct target *target, struct malloc_heap *heap, bool replacements)
{
	registry_for_each(ops, allocator_ops) {
		if (ops->replaces_libc != replacements)
			continue;
		if (ops->survey(target, heap)) {
			heap->ops = ops;
			add_up(heap);
			return true;
		}
		clear(heap);
	}
	return false;
}

struct malloc_heap *target_malloc(struct target *target)
{
	if (!target->malloc) {
		target->malloc = xcalloc(1, sizeof(*target->malloc));
		target_on_destroy(target, destroy, target->malloc);
		if (!survey(target, target->malloc, true))
			survey(target, target->malloc, false);
	}
	return target->malloc->ops ? target->malloc : NULL;
}

int malloc_walk(struct target *target, struct malloc_heap *heap, struct error *err)
{
	int ret;

	if (heap->walked || !heap->ops->walk)
		return 0;
	ret = heap->ops->walk(target, heap, err);
	add_up(heap);
	if (ret) {
		forget_walk(heap);
		return ret;
	}
	vec_sort(&heap->faults, compare_u64);
	heap->free = MIN(heap->free, heap->system);
	heap->used = heap->system - heap->free;
	heap->walked = true;
	return 0;
}

int malloc_check(struct target *target, struct malloc_heap *heap, struct error *err)
{
	int ret = malloc_walk(target, heap, err);

	if (ret || !heap->ops->check || heap->checked)
		return ret;
	heap->ops->check(target, heap);
	vec_sort(&heap->faults, compare_u64);
	heap->checked = true;
	return 0;
}

void malloc_add_fault(struct malloc_heap *heap, struct bad_chunk fault)
{
	heap->lost += fault.lost;
	if (heap->nr_faults[fault.kind]++ < MAX_FAULTS)
		vec_push(&heap->faults, fault);
}

int malloc_grow_chunks(struct malloc_heap *heap, struct error *err)
{
	u64 room = MAX(2 * heap->chunks_room, FIRST_CHUNKS_ROOM);
	struct chunk *chunks = big_grow(heap->chunks, room, sizeof(*chunks), err);

	if (!chunks)
		return -ENOMEM;
	heap->chunks = chunks;
	heap->chunks_room = room;
	return 0;
}
