#include "inspector/cli/session.h"

#include "inspector/graph/index.h"
#include "inspector/native/native.h"
#include "inspector/target/source.h"

#define MAX_COPIES 4

/* The largest heap comes first. */
static int open_heaps(struct session *session, struct error *err)
{
	int ret = heap_open(session->target, &session->heap, err);

	if (ret)
		return ret;
	heap_open_neighbours(session->heap);
	session->largest = session->heap;
	for_each_neighbour(heap, session->heap)
	{
		vec_push(&session->others, (struct runtime_heaps){ heap });
		if (!heap_regions(session->heap, NULL) && !heap_regions(heap, NULL) &&
		    heap->objects.region_bytes > session->largest->objects.region_bytes)
			session->largest = heap;
	}
	session_first_runtime(session);
	return 0;
}

static void close_heaps(struct session *session)
{
	vec_push(&session->others, (struct runtime_heaps){ session->heap, session->whole });
	vec_for_each(each, &session->others) {
		if (each->whole != each->heap)
			heap_close(each->whole);
		heap_close(each->heap);
	}
	vec_free(&session->others);
	session->largest = session->heap = session->whole = NULL;
}

void session_next_runtime(struct session *session)
{
	struct runtime_heaps next;

	if (!session->others.len)
		return;
	next = session->others.items[0];
	memmove(session->others.items, session->others.items + 1,
		(session->others.len - 1) * sizeof(next));
	vec_last(&session->others) = (struct runtime_heaps){ session->heap, session->whole };
	session->heap = next.heap;
	session->whole = next.whole;
	session_serve(session, session->needs);
}

void session_first_runtime(struct session *session)
{
	while (session->heap != session->largest)
		session_next_runtime(session);
}

/*
 * A thread can be stopped at any instruction, so a copy may show a GC in progress or a
 * half-initialised object. A fault that is still at *@last_fault in the next copy is real
 * corruption.
 */
static bool caught_at_a_bad_moment(struct session *session, u64 *last_fault)
{
	struct error ignored;
	struct heap *heap;
	u64 earlier = *last_fault;

	if (open_heaps(session, &ignored))
		return false;
	heap = session->heap;
	if (heap->moving)
		return true;
	for_each_neighbour(other, heap) if (other->moving) return true;
	if (heap_load_objects(heap, &ignored)) {
		/* Let the command run into that error and report it. */
		close_heaps(session);
		return false;
	}
	*last_fault = heap->objects.faults.len ? heap->objects.faults.items[0].address : 0;
	return *last_fault && *last_fault != earlier;
}

/* All the copies together stay within the limit on the pause. */
static int open_live(struct session *session, struct error *err)
{
	struct target_spec spec = session->spec;
	double paused_ms = 0;
	u64 last_fault = 0;

	for (u32 copies = 1;; copies++) {
		int ret = target_open(&spec, &session->target, err);
		double latest_ms;

		if (ret)
			return ret;
		latest_ms = session->target->pause_ms;
		paused_ms += latest_ms;
		session->target->pause_ms = paused_ms;
		if (!caught_at_a_bad_moment(session, &last_fault) || copies == MAX_COPIES ||
		    paused_ms + 3 * latest_ms + 1 > session->spec.max_pause_ms)
			return 0;
		spec.max_pause_ms = session->spec.max_pause_ms - paused_ms;
		session_close(session);
	}
}

int session_target(struct session *session, struct target **target, struct error *err)
{
	int ret = 0;

	if (!session->target)
		ret = session->spec.path ? target_open(&session->spec, &session->target, err)
					 : open_live(session, err);
	*target = session->target;
	return ret;
}

/* A runtime's messages say "this dump". Add its name, since diff or a script may open several. */
static int name_input(const struct target *target, int ret, struct error *err)
{
	if (ret && ret != -EINTR && err && !strstr(err->text, target->name))
		error_prefix(err, "%s", target->name);
	return ret;
}

void session_serve(struct session *session, u32 *needs)
{
	session->needs = needs;
	if (session->heap)
		session->heap->needs = needs;
	if (session->whole)
		session->whole->needs = needs;
}

int session_heap(struct session *session, struct heap **heap, struct error *err)
{
	struct target *target;
	int ret = session_target(session, &target, err);

	if (!ret && !session->heap)
		ret = name_input(target, open_heaps(session, err), err);
	session_serve(session, session->needs);
	*heap = session->heap;
	return ret;
}

/* Chunks can be added only before the roots are, and change what later commands would answer. */
static int open_whole(struct session *session, struct error *err)
{
	int ret = 0;

	if (session->whole)
		return 0;
	if (!session->heap)
		ret = heap_open_chunks(session->target, &session->whole, err);
	else if (session->interactive || session->heap->stages.done[STAGE_ROOTS])
		ret = heap_open_again(session->heap, &session->whole, err);
	else
		session->whole = session->heap;
	if (!ret && session->interactive)
		heap_allow_indexes(session->whole);
	session_serve(session, session->needs);
	return ret;
}

/* For a target with no known runtime. A core truncated before its file list may have had one. */
static bool is_plain_c(const struct target *target)
{
	return target && (target->modules.len || !target->memory_cut);
}

static int load_heap(struct session *session, int (*load)(struct heap *, struct error *),
		     struct heap **heap, struct error *err)
{
	int ret = session_heap(session, heap, err);

	if (ret == -ENOENT ? !is_plain_c(session->target) : ret || !session->native)
		return ret ?: name_input(session->target, load(*heap, err), err);
	ret = open_whole(session, err);
	*heap = session->whole;
	return ret ?: name_input(session->target, heap_add_chunks(*heap, err), err);
}

int session_loaded_heap(struct session *session, struct heap **heap, struct error *err)
{
	return load_heap(session, heap_load_objects, heap, err);
}

int session_counted_heap(struct session *session, struct heap **heap, struct error *err)
{
	return load_heap(session, heap_count_objects, heap, err);
}

static bool lacks_what_is_needed(const struct session *session, const struct heap *heap)
{
	return heap && session->needs && (*session->needs & heap->lacks);
}

bool session_is_partial(const struct session *session)
{
	vec_for_each(other, &session->others)
		if (lacks_what_is_needed(session, other->heap) ||
		    lacks_what_is_needed(session, other->whole))
			return true;
	return (session->target && session->target->unverified) ||
	       lacks_what_is_needed(session, session->heap) ||
	       lacks_what_is_needed(session, session->whole);
}

void session_close(struct session *session)
{
	close_heaps(session);
	target_destroy(session->target);
	session->target = NULL;
}
