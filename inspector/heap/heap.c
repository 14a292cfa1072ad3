/* Opening a heap, and taking down what its runtime says about it. */
#include "inspector/base/bigmem.h"
#include "inspector/heap/map.h"

#define FIRST_TYPE_SLOTS_LOG2 11
#define MAX_REGIONS	      (1u << 24)
#define ADDRESS_BITS	      56
#define NO_SPACE	      UINT32_MAX

static struct heap *heap_create(struct target *target, const struct runtime_ops *ops)
{
	struct heap *heap = xcalloc(1, sizeof(*heap));
	pthread_mutexattr_t recursive;

	heap->target = target;
	heap->ops = ops;
	heap->map = xcalloc(1, sizeof(*heap->map));
	heap->type_table =
		arena_alloc(&heap->arena, sizeof(struct type_table) + (sizeof(struct type_slot)
								       << FIRST_TYPE_SLOTS_LOG2));
	heap->type_table->shift = 64 - FIRST_TYPE_SLOTS_LOG2;
	pthread_mutexattr_init(&recursive);
	pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
	pthread_mutex_init(&heap->lock, &recursive);
	pthread_mutexattr_destroy(&recursive);
	return heap;
}

static void heap_destroy(struct heap *heap)
{
	big_free(heap->referrer_index);
	path_groups_free(heap->path_groups);
	dominators_free(heap->dominators);
	graph_free(heap->graph);
	if (heap->finalizers) {
		vec_free(&heap->finalizers->pending);
		vec_free(&heap->finalizers->registered);
	}
	map_free(heap->map);
	types_free(heap);
	vec_free(&heap->facts);
	vec_free(&heap->spaces);
	vec_free(&heap->regions);
	vec_free(&heap->gaps);
	vec_free(&heap->faults);
	vec_free(&heap->roots);
	vec_free(&heap->holds);
	vec_free(&heap->hidden_edges);
	vec_free(&heap->claimed_slots);
	arena_free(&heap->arena);
	pthread_mutex_destroy(&heap->lock);
	free(heap);
}

static int no_runtime(const struct target *target, struct error *err)
{
	struct strbuf names = {};

	registry_for_each(ops, runtime_ops)
		if (!strstr(strbuf_text(&names), ops->name))
			strbuf_printf(&names, "%s%s", names.len ? ", " : "", ops->name);
	error_format(
		err, "found no known runtime (%s) in '%s'%s", strbuf_text(&names), target->name,
		target->cut_bytes
			? ", which is cut short; take or copy the dump again, with room for all of it"
			: "; 'heapscope stacks' still shows its threads");
	strbuf_free(&names);
	return -ENOENT;
}

int heap_open(struct target *target, struct heap **out, struct error *err)
{
	registry_for_each(ops, runtime_ops) {
		struct heap *heap = heap_create(target, ops);
		int ret = ops->attach(heap, err);

		if (ret > 0) {
			*out = heap;
			return 0;
		}
		if (ret) {
			heap_close(heap);
			return ret == -ENOENT ? -EINVAL : ret;
		}
		heap_destroy(heap);
	}
	return no_runtime(target, err);
}

void heap_close(struct heap *heap)
{
	if (!heap)
		return;
	unwind_forget_runtime(heap->target, heap);
	if (heap->ops->detach)
		heap->ops->detach(heap);
	heap_destroy(heap);
}

void heap_lacks(struct heap *heap, u32 what, const char *fmt, ...)
{
	va_list ap;
	char *text;

	va_start(ap, fmt);
	text = xvasprintf(fmt, ap);
	va_end(ap);
	__atomic_fetch_or(&heap->lacks, what, __ATOMIC_RELAXED);
	target_warn(heap->target, "%s", text);
	free(text);
}

void heap_in_motion(struct heap *heap)
{
	heap->moving = true;
	heap_lacks(
		heap, LACKS_ANY,
		"a collection was moving objects, so counts may be off and nothing is known of what is live; take another dump, or use -p, which waits for the collection to end");
}

void heap_add_fact(struct heap *heap, const char *key, const char *label, const char *value)
{
	struct fact fact = { key, label, value ? arena_strdup(&heap->arena, value) : NULL };

	vec_push(&heap->facts, fact);
}

u32 heap_add_space(struct heap *heap, const char *name, int generation, u32 flags)
{
	struct space space = { arena_strdup(&heap->arena, name), generation, flags };

	if (heap->spaces.len == MAX_SPACES) {
		heap_lacks(heap, LACKS_OBJECTS,
			   "the heap has more than the limit of %d spaces, so '%s' is left out",
			   MAX_SPACES, name);
		return NO_SPACE;
	}
	vec_push(&heap->spaces, space);
	return heap->spaces.len - 1;
}

void heap_add_region(struct heap *heap, u32 space, u64 start, u64 end, u64 limit, u32 flags)
{
	if (space == NO_SPACE)
		return;
	if (start > end || start % 8 || end >> ADDRESS_BITS || space >= heap->spaces.len ||
	    heap->regions.len == MAX_REGIONS) {
		heap_lacks(heap, LACKS_OBJECTS,
			   "the runtime's record of the region at %#" PRIx64 " is damaged", start);
		return;
	}
	if (limit < end || limit >> ADDRESS_BITS)
		limit = end;
	if (start < limit)
		vec_push(&heap->regions, (struct region){ start, end, limit, space, flags });
}

void heap_add_gap(struct heap *heap, u64 start, u64 end)
{
	if (start < end && start % 8 == 0 && end % 8 == 0)
		vec_push(&heap->gaps, (struct range){ start, end });
}

static void drop_overlaps(struct heap *heap)
{
	struct region *last = NULL;
	size_t kept = 0;

	vec_for_each(region, &heap->regions) {
		if (last && region->start < last->end) {
			if (region->start < region->end)
				heap_lacks(heap, LACKS_OBJECTS,
					   "the heap's regions overlap at %#" PRIx64,
					   region->start);
			continue;
		}
		if (last)
			last->limit = MIN(last->limit, region->start);
		heap->region_bytes += region->end - region->start;
		last = &heap->regions.items[kept++];
		*last = *region;
	}
	heap->regions.len = kept;
}

static int compare_regions(const void *a, const void *b)
{
	const struct region *x = a, *y = b;

	return x->start != y->start ? COMPARE(x->start, y->start) : COMPARE(x->end, y->end);
}

int heap_run_once(struct heap *heap, u32 stage, int (*run)(struct heap *, struct error *),
		  struct error *err)
{
	int ret;

	if (heap->stages & stage)
		return 0;
	if (heap->failed_stages & stage) {
		if (err)
			*err = heap->failure;
		return heap->failure_code;
	}
	ret = run(heap, &heap->failure);
	if (!ret) {
		heap->stages |= stage;
		return 0;
	}
	/* What it left is half made, so it cannot run again; unless it only had to stop. */
	if (ret != -EINTR)
		heap->failed_stages |= stage;
	heap->failure_code = ret;
	if (err)
		*err = heap->failure;
	return ret;
}

static int list_regions(struct heap *heap, struct error *err)
{
	int ret = heap->ops->list_regions(heap, err);

	if (ret)
		return ret == -EINTR ? -ECANCELED : ret;
	vec_sort(&heap->regions, compare_regions);
	vec_sort(&heap->gaps, compare_u64);
	drop_overlaps(heap);
	return 0;
}

int heap_regions(struct heap *heap, struct error *err)
{
	return heap_run_once(heap, STAGE_REGIONS, list_regions, err);
}

const struct region *heap_region_at(const struct heap *heap, u64 address)
{
	size_t i = vec_upper_bound(&heap->regions, start, address);

	return i && address < heap->regions.items[i - 1].limit ? &heap->regions.items[i - 1] : NULL;
}

const struct finalizers *heap_finalizers(struct heap *heap)
{
	if (!(heap->stages & STAGE_FINALIZERS) && heap->ops->list_finalizers) {
		struct finalizers *found = arena_alloc(&heap->arena, sizeof(*found));

		heap->stages |= STAGE_FINALIZERS;
		if (heap->ops->list_finalizers(heap, found)) {
			heap->finalizers = found;
		} else {
			vec_free(&found->pending);
			vec_free(&found->registered);
		}
	}
	return heap->finalizers;
}
