/* Finding the runtimes of a target, and taking down what they say of themselves. */
#include "inspector/load/internal.h"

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

static void detach_runtimes(struct heap *heap)
{
	for_each_runtime(runtime, heap)
		if (runtime->ops->detach)
			runtime->ops->detach(heap);
}

/* As attach() returns. */
static int open_with(struct target *target, const struct runtime_ops *ops, struct heap **out,
		     struct error *err)
{
	struct heap *heap = heap_create(target, ops);
	int ret = ops->attach(heap, err);

	if (ret)
		heap_on_close(heap, detach_runtimes);
	if (ret > 0)
		*out = heap;
	else
		heap_close(heap);
	return ret == -ENOENT ? -EINVAL : ret;
}

int heap_open(struct target *target, struct heap **heap, struct error *err)
{
	struct error ignored;
	int failure = 0;

	registry_for_each(ops, runtime_ops) {
		int ret = open_with(target, ops, heap, failure ? &ignored : err);

		if (ret > 0 && failure && err)
			target_warn(target, "another runtime in the process is not read: %s",
				    err->text);
		if (ret > 0)
			return 0;
		failure = failure ?: ret;
	}
	return failure ?: no_runtime(target, err);
}

void heap_open_neighbours(struct heap *first)
{
	struct heap *last = first;
	bool is_later = false;
	struct error err;

	registry_for_each(ops, runtime_ops) {
		int ret = is_later ? open_with(first->target, ops, &last->neighbour, &err) : 0;

		is_later |= ops == first->runtime.ops;
		if (ret < 0)
			target_warn(first->target, "another runtime in the process is not read: %s",
				    err.text);
		if (ret > 0) {
			last = last->neighbour;
			last->neighbour = first;
		}
	}
}

int heap_open_again(const struct heap *heap, struct heap **copy, struct error *err)
{
	int ret = open_with(heap->target, heap->runtime.ops, copy, err);

	if (ret <= 0)
		return ret ?: no_runtime(heap->target, err);
	(*copy)->neighbour = heap->neighbour;
	return 0;
}

struct runtime *heap_add_runtime(struct heap *heap, const struct runtime_ops *ops)
{
	struct runtime *runtime = arena_alloc(&heap->arena, sizeof(*runtime)),
		       *last = &heap->runtime;

	*runtime = (struct runtime){ heap, ops };
	type_table_init(runtime);
	while (last->next)
		last = last->next;
	last->next = runtime;
	return runtime;
}

void heap_in_motion(struct heap *heap)
{
	heap->moving = true;
	heap_lacks(
		heap, LACKS_ANY,
		"a collection was moving objects, so counts may be off and garbage cannot be identified; for a complete answer take another dump, or use -p, which waits for the collection to end");
}

void heap_add_fact(struct heap *heap, const char *key, const char *label, const char *value)
{
	struct fact fact = { key, label, value ? arena_strdup(&heap->arena, value) : NULL };

	vec_push(&heap->runtime.facts, fact);
}

const struct finalizers *heap_finalizers(struct heap *heap)
{
	struct object_set *objects = &heap->objects;

	if (!objects->finalizers && heap->runtime.ops->list_finalizers) {
		objects->finalizers = arena_alloc(&heap->arena, sizeof(*objects->finalizers));
		objects->finalizers_known =
			heap->runtime.ops->list_finalizers(heap, objects->finalizers);
	}
	return objects->finalizers_known ? objects->finalizers : NULL;
}
