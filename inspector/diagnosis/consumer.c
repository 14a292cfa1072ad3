/* The thread or task that takes from a queue, and where it is in the program's code. */
#include "inspector/diagnosis/evidence.h"
#include "inspector/load/stack_roots.h"

#define MAX_FRAMES_SEEN 200

struct hunt {
	struct dossier *dossier;
	struct heap *heap;
	const char *holder; /* the library's class that has the queue, or NULL */

	/* For the stack being examined, from the innermost frame out. */
	const char *innermost, *programs;
	bool consumes;
};

static bool takes_from_queue(const struct hunt *h, const char *function)
{
	if (h->holder && starts_with(function, h->holder))
		return true;
	vec_for_each(site, &h->dossier->uses.sites)
		if (site->role == USE_REMOVES && starts_with(function, site->method))
			return true;
	return false;
}

static void see_place(struct hunt *h, const struct place *place)
{
	if (!place->function)
		return;
	/* The places of a task have only names. */
	if (!h->programs && (place->module ? method_is_programs(h->heap, place)
					   : !name_is_library(h->heap, place->function)))
		h->programs = place->function;
	else if (!h->programs)
		h->innermost = place->function;
	h->consumes |= takes_from_queue(h, place->function);
}

/* Whether the stack just examined is the consumer's. If not, reset for the next one. */
static bool is_found(struct hunt *h)
{
	if (h->consumes && h->programs)
		return true;
	h->innermost = h->programs = NULL;
	h->consumes = false;
	return false;
}

static bool search_threads(struct hunt *h)
{
	struct place places[MAX_PLACES];

	vec_for_each(thread, &h->heap->target->threads) {
		const struct stack *stack = heap_stack(h->heap, thread);

		for (size_t i = 0; i < MIN(stack->frames.len, MAX_FRAMES_SEEN); i++) {
			const struct frame *frame = &stack->frames.items[i];
			u32 count = frame->flags & FRAME_RUNTIME
					    ? frame_places(h->heap->target, frame, places)
					    : 0;

			for (u32 k = 0; k < count; k++)
				see_place(h, &places[k]);
		}
		if (is_found(h))
			return true;
	}
	return false;
}

static bool search_tasks(struct hunt *h)
{
	struct task_vec tasks = {};
	bool found = false;

	if (h->heap->runtime.ops->list_tasks)
		h->heap->runtime.ops->list_tasks(h->heap, &tasks);
	for (size_t i = 0; !found && i < tasks.len; i++) {
		for (u32 k = 0; k < tasks.items[i].nr_places; k++)
			see_place(h, &tasks.items[i].places[k]);
		found = is_found(h);
	}
	vec_free(&tasks);
	return found;
}

static const char *describe_absence(struct dossier *d)
{
	vec_for_each(site, &d->uses.sites) {
		if (site->role != USE_REMOVES || !(d->traits & TRAIT_BUFFERS))
			continue;
		d->suspect->fix =
			"Keep its consumer running, also after an error, and give the queue a limit.";
		return suspect_text(
			d->suspect,
			"No thread or task is running its consumer, %s: check that it has not ended.",
			site->method);
	}
	return NULL;
}

const char *describe_consumer(struct dossier *d)
{
	const struct group_tree *tree = &d->table->tree;
	struct type *holder = tree->groups[tree->groups[d->owner->entry].parent].type;
	struct hunt h = { d, d->table->heap };

	if (d->owner->kind == OWNER_LIBRARY && !d->owner->is_thing && holder)
		h.holder = type_name(h.heap, holder);
	/* A dump that has lost roots may have lost the consumer's frames too. */
	if (!search_threads(&h) && !search_tasks(&h))
		return h.heap->lacks & LACKS_ROOTS ? NULL : describe_absence(d);
	if (h.innermost)
		return suspect_text(d->suspect, "Its consumer is in %s, which has called %s.",
				    h.programs, h.innermost);
	return suspect_text(d->suspect, "Its consumer is in %s.", h.programs);
}
