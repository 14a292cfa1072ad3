#include "inspector/heap/map.h"
#include "inspector/unwind/unwind.h"

struct heap *heap_create(struct target *target, const struct runtime_ops *ops)
{
	struct heap *heap = xcalloc(1, sizeof(*heap));
	pthread_mutexattr_t recursive;

	heap->target = target;
	heap->runtime = (struct runtime){ heap, ops };
	heap->map = xcalloc(1, sizeof(*heap->map));
	type_table_init(&heap->runtime);
	pthread_mutexattr_init(&recursive);
	pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
	pthread_mutex_init(&heap->lock, &recursive);
	pthread_mutexattr_destroy(&recursive);
	return heap;
}

void heap_on_close(struct heap *heap, heap_cleanup *cleanup)
{
	vec_for_each(known, &heap->cleanups)
		if (*known == cleanup)
			return;
	vec_push(&heap->cleanups, cleanup);
}

static void runtime_deinit(struct runtime *runtime)
{
	if (runtime->produced)
		runtime->ops->producer->release(runtime);
	hashmap_free(&runtime->non_types);
	vec_free(&runtime->facts);
	vec_free(&runtime->reserved);
}

static void object_set_deinit(struct object_set *objects)
{
	if (objects->finalizers) {
		vec_free(&objects->finalizers->cleaners);
		vec_free(&objects->finalizers->pending);
		vec_free(&objects->finalizers->registered);
	}
	vec_free(&objects->spaces);
	vec_free(&objects->regions);
	vec_free(&objects->gaps);
	vec_free(&objects->faults);
}

static void root_set_deinit(struct root_set *roots)
{
	vec_free(&roots->list);
	vec_free(&roots->holds);
	vec_free(&roots->hidden_edges);
	vec_free(&roots->labels);
	strmap_free(&roots->label_names);
	vec_free(&roots->claimed_slots);
	vec_free(&roots->given_holds);
	vec_free(&roots->given_edges);
	hashmap_free(&roots->hidden);
}

void heap_close(struct heap *heap)
{
	if (!heap)
		return;
	unwind_forget_runtime(heap->target, heap);
	for (size_t i = heap->cleanups.len; i--;)
		heap->cleanups.items[i](heap);
	vec_free(&heap->cleanups);
	for_each_runtime(runtime, heap)
		runtime_deinit(runtime);
	for_each_type(type, heap)
		vec_free(&type->fields);
	vec_free(&heap->types.list);
	object_set_deinit(&heap->objects);
	root_set_deinit(&heap->roots);
	map_free(heap->map);
	arena_free(&heap->arena);
	strmap_free(&heap->names);
	pthread_mutex_destroy(&heap->lock);
	free(heap);
}

const char *heap_keep_name(struct heap *heap, struct strbuf *name)
{
	const char *kept = strmap_add(&heap->names, strbuf_text(name))->key;

	strbuf_free(name);
	return kept;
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

int heap_run_once(struct heap *heap, enum stage stage, int (*run)(struct heap *, struct error *),
		  struct error *err)
{
	struct stages *stages = &heap->stages;
	int ret = stages->failures[stage];

	if (!ret && !stages->done[stage])
		ret = run(heap, &stages->failure);
	stages->done[stage] = !ret;
	/* A stage that failed has left partial results, so only an interrupted one may run again. */
	if (ret != -EINTR)
		stages->failures[stage] = ret;
	if (ret && err)
		*err = stages->failure;
	return ret;
}

const struct region *heap_region_at(const struct heap *heap, u64 address)
{
	size_t i = vec_upper_bound(&heap->objects.regions, start, address);

	return i && address < heap->objects.regions.items[i - 1].limit
		       ? &heap->objects.regions.items[i - 1]
		       : NULL;
}

bool heap_is_in_place(const struct heap *heap)
{
	for_each_runtime(runtime, heap)
		if (!runtime->ops->producer->in_place)
			return false;
	return true;
}
