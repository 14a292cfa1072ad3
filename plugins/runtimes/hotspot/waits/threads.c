/* Thread states, from each java.lang.Thread. An hprof file has no other data on monitors. */
#include "plugins/runtimes/hotspot/jvm.h"
#include "plugins/runtimes/hotspot/waits/internal.h"

s64 thread_status(struct heap *heap, const struct object *thread)
{
	s64 status;

	follow_number(heap, thread, "holder threadStatus|threadStatus", &status);
	return status;
}

bool current_thread(struct waits *waits, const struct actor *actor, struct object *thread)
{
	return object_at(waits->heap, actor->address, thread);
}

/* A virtual thread that is mounted is one actor with its carrier, and gives it its address. */
static void read_thread(struct waits *waits, const struct java_thread *java)
{
	struct actor *actor = java->thread ? actor_of_thread(waits, java->thread->tid) : NULL;

	if (!actor)
		return;
	if (java->native && jvm_exports(waits->heap->runtime.private, "JavaThread::_vthread")) {
		struct peek p = jvm_peek(waits->heap->runtime.private);

		actor_set_address(waits, actor,
				  peek_handle(&p, java->native, "JavaThread::_vthread"));
	}
	actor_set_address(waits, actor, java->object);
}

static bool parks_for_a_time(struct waits *waits, const struct actor *actor)
{
	for (u32 i = 0; i < site_index(actor); i++)
		if (ends_with(place_method(waits, &actor->places[i]), "VirtualThread.parkNanos"))
			return true;
	return false;
}

/* Only a thread with no registers needs its status: one in an hprof file, or an unmounted one. */
static void read_status(struct waits *waits, struct actor *actor)
{
	struct heap *heap = waits->heap;
	struct object thread, blocker;
	s64 status;

	if (!current_thread(waits, actor, &thread))
		return;
	if (object_get_object(heap, &thread, "parkBlocker", &blocker))
		actor->blocker = blocker.address;
	if (actor->state != ACTOR_UNKNOWN)
		return;
	status = thread_status(heap, &thread);
	actor->timed = (status & STATUS_TIMED) || parks_for_a_time(waits, actor) ? YES : NO;
	if (status & STATUS_BLOCKED) {
		actor_await(actor, waits_unknown_lock(waits, actor, LOCK_MUTEX, "object"));
		actor->awaits->is_monitor = true;
	}
}

static bool is_core(const struct java *java)
{
	return java->threads.len && java->threads.items[0].native;
}

static void read_threads(struct waits *waits, u32 flags)
{
	const struct java *java = waits->heap->runtime.private;

	vec_for_each(thread, &java->threads)
		read_thread(waits, thread);
	vec_for_each(actor, &waits->actors)
		read_status(waits, *actor);
	if (is_core(java))
		read_monitors(waits, flags);
}

static const struct wait_reader thread_reader = { "hotspot", ORDER_RUNTIME, read_threads };
REGISTER_WAIT_READER(thread_reader);

static bool is_in_native_code(struct waits *waits, const struct actor *actor)
{
	const u64 *native;
	struct peek p;

	if (!actor->site || !actor->futex || !is_core(waits->heap->runtime.private))
		return false;
	p = jvm_peek(waits->heap->runtime.private);
	native = hashmap_find(&p.jvm->native_threads, actor->thread->tid);
	return native && peek_u32(&p, *native, "JavaThread::_thread_state") ==
				 peek_export(&p, "_thread_in_native");
}

/*
 * For threads that no rule matched. A runnable one may be waiting in the JVM, as for a safepoint.
 */
static void settle_states(struct waits *waits, u32 flags)
{
	struct object thread;

	if (is_core(waits->heap->runtime.private))
		read_initialisers(waits);
	vec_for_each(each, &waits->actors) {
		struct actor *actor = *each;
		bool runnable = current_thread(waits, actor, &thread) &&
				(thread_status(waits->heap, &thread) & STATUS_RUNNABLE);

		if (actor->state == ACTOR_UNKNOWN && actor->address)
			actor->state = runnable ? ACTOR_RUNNING : ACTOR_WAITING;
		else if (actor->state == ACTOR_WAITING && runnable && !actor->awaits &&
			 !is_in_native_code(waits, actor))
			actor->state = actor->site ? ACTOR_RUNNING : ACTOR_IDLE;
	}
}

static const struct wait_reader state_reader = { "hotspot", ORDER_OWNERS, settle_states };
REGISTER_WAIT_READER(state_reader);
