#include "inspector/target/allocator.h"

#include "inspector/base/bigmem.h"

static void clear(struct malloc_heap *heap)
{
	vec_free(&heap->areas);
	vec_free(&heap->tables);
	vec_free(&heap->holes);
	vec_free(&heap->faults);
	big_free(heap->chunks);
	*heap = (struct malloc_heap){};
}

static void destroy(void *heap)
{
	clear(heap);
	free(heap);
}

struct malloc_heap *target_malloc(struct target *target)
{
	if (!target->malloc) {
		target->malloc = xcalloc(1, sizeof(*target->malloc));
		target_on_destroy(target, destroy, target->malloc);
		registry_for_each(ops, allocator_ops) {
			if (ops->survey(target, target->malloc)) {
				target->malloc->ops = ops;
				break;
			}
			clear(target->malloc);
		}
	}
	return target->malloc->ops ? target->malloc : NULL;
}

int malloc_walk(struct target *target, struct malloc_heap *heap, struct error *err)
{
	int ret;

	if (heap->walked || !heap->ops->walk)
		return 0;
	ret = heap->ops->walk(target, heap, err);
	heap->walked = !ret;
	return ret;
}
