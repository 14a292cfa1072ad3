/*
 * Monitors, and classes that are being initialised. A contended monitor is an ObjectMonitor, whose
 * owner is a JavaThread, an address on the owner's stack, a Java thread id, or anonymous. An
 * uncontended one is in its owner's lock stack; or, in the legacy mode, its mark word leads to the
 * owner's stack.
 */
#include "plugins/runtimes/hotspot/jvm.h"
#include "plugins/runtimes/hotspot/waits/internal.h"

#define MAX_MONITORS   (1u << 24)
#define MAX_LOCK_STACK 64
#define MAX_CONTENDERS (1u << 22)

#define OWNER_ANONYMOUS 1

/* Not exported: the list of those who wait to enter a monitor, and a virtual thread in it. */
#define MONITOR_ENTRY_LIST 144
#define WAITER_NEXT	   0
#define WAITER_VTHREAD	   24

struct thread_stack {
	u64 base, size;
	struct actor *actor;
};

struct monitors {
	struct waits *waits;
	struct jvm *jvm;
	bool owner_is_id;
	struct hashmap owners;	   /* by JavaThread, or by Java thread id */
	struct hashmap lock_stack; /* the owner of each object in one */
	VEC(struct thread_stack) stacks;
	u32 contenders_left;
};

static void put(struct hashmap *map, u64 key, struct actor *actor)
{
	if (key && ~key)
		*hashmap_pointer_slot(map, key) = actor;
}

static struct actor *get(const struct hashmap *map, u64 key)
{
	return ~key ? hashmap_pointer(map, key) : NULL;
}

static void read_lock_stack(struct monitors *m, u64 native, struct actor *actor)
{
	struct peek p = jvm_peek(m->jvm);
	u64 stack = native + peek_export(&p, "JavaThread::_lock_stack");
	u64 slot = stack + peek_export(&p, "LockStack::_base[0]");
	u64 top = native + peek_u32(&p, stack, "LockStack::_top");

	for (u32 i = 0; i < MAX_LOCK_STACK && slot < top && !p.mem.failed; i++, slot += WORD)
		put(&m->lock_stack, jvm_thread_ref(m->jvm, native, read_u64(&p.mem, slot)), actor);
}

/* An unmounted virtual thread has its lock stack at the start of its frames' memory. */
static void read_saved_locks(struct monitors *m, const struct object *thread, struct actor *actor)
{
	struct peek p = jvm_peek(m->jvm);
	struct object chunk;
	s64 count;

	if (!follow_object(m->waits->heap, thread, "cont tail", &chunk) ||
	    !jvm_is_chunk(chunk.type) ||
	    !object_get_number(m->waits->heap, &chunk, "lockStackSize", &count))
		return;
	for (s64 i = 0; i < MIN(count, MAX_LOCK_STACK); i++) {
		u64 slot = chunk.address + chunk.type->base_size + i * WORD;

		put(&m->lock_stack, jvm_chunk_ref(m->waits->heap, &chunk, read_u64(&p.mem, slot)),
		    actor);
		put(&m->lock_stack, peek_ref(&p, slot), actor);
	}
}

static void index_threads(struct monitors *m)
{
	struct peek p = jvm_peek(m->jvm);
	struct object thread;
	s64 id;

	vec_for_each(java, &m->jvm->java.threads) {
		struct actor *actor =
			java->thread ? actor_of_thread(m->waits, java->thread->tid) : NULL;

		if (!actor)
			continue;
		vec_push(&m->stacks,
			 (struct thread_stack){
				 peek_u64(&p, java->native, "JavaThread::_stack_base"),
				 peek_u64(&p, java->native, "JavaThread::_stack_size"), actor });
		put(&m->owners,
		    m->owner_is_id ? peek_u64(&p, java->native, "JavaThread::_monitor_owner_id")
				   : java->native,
		    actor);
		if (jvm_exports(m->jvm, "JavaThread::_lock_stack"))
			read_lock_stack(m, java->native, actor);
	}
	vec_sort(&m->stacks, compare_u64);
	vec_for_each(actor, &m->waits->actors) {
		if ((*actor)->kind != ACTOR_TASK || !m->owner_is_id ||
		    !current_thread(m->waits, *actor, &thread))
			continue;
		if (object_get_number(m->waits->heap, &thread, "tid", &id))
			put(&m->owners, id, *actor);
		read_saved_locks(m, &thread, *actor);
	}
}

static struct actor *stack_owner(const struct monitors *m, u64 address)
{
	size_t above = vec_upper_bound(&m->stacks, base, address);
	const struct thread_stack *stack = above < m->stacks.len ? &m->stacks.items[above] : NULL;

	return stack && stack->base - address <= stack->size ? stack->actor : NULL;
}

static u64 object_of(struct monitors *m, u64 monitor)
{
	struct peek p = jvm_peek(m->jvm);

	return peek_object(&p, monitor, "ObjectMonitor::_object");
}

/* The monitor of a class is that of its java.lang.Class, which no field holds. */
static struct lock *add_monitor(struct monitors *m, u64 object)
{
	struct lock *lock = waits_lock(m->waits, object, LOCK_MUTEX, NULL);
	struct peek p = jvm_peek(m->jvm);
	struct strbuf name = {};
	u64 klass;

	if (!lock->is_monitor && !strcmp(lock->type, "java.lang.Class")) {
		klass = read_u64(&p.mem,
				 object + peek_u32(&p, STATIC, "java_lang_Class::_klass_offset"));
		java_add_name(&name, klass_name(&p, klass));
		lock->name = p.mem.failed ? NULL : strbuf_keep(&name, &m->waits->arena);
		strbuf_free(&name);
	}
	lock->is_monitor = true;
	return lock;
}

static struct lock *read_monitor(struct monitors *m, u64 monitor)
{
	struct peek p = jvm_peek(m->jvm);
	u64 owner = peek_u64(&p, monitor, "ObjectMonitor::_owner"), object = object_of(m, monitor);
	struct lock *lock;

	if (p.mem.failed || !object)
		return NULL;
	lock = add_monitor(m, object);
	if (!owner)
		lock->holding = HELD_BY_NONE;
	else if (owner != OWNER_ANONYMOUS)
		lock_add_holder(lock, get(&m->owners, owner) ?: stack_owner(m, owner));
	else if (get(&m->lock_stack, object))
		lock_add_holder(lock, get(&m->lock_stack, object));
	else if (jvm_exports(m->jvm, "ObjectMonitor::_stack_locker"))
		lock_add_holder(lock, stack_owner(m, peek_u64(&p, monitor,
							      "ObjectMonitor::_stack_locker")));
	return lock;
}

/* One of a monitor's waiters uses a timed wait to poll, but none of them ever times out. */
static void enter(struct monitors *m, struct actor *actor, u64 monitor)
{
	struct lock *lock = read_monitor(m, monitor);

	if (!lock || lock_owner(lock) == actor)
		return;
	actor_await(actor, lock);
	actor->timed = NO;
}

/* A thread that was notified, and takes the monitor again, is blocked. */
static void read_pending(struct monitors *m, const struct java_thread *java, struct actor *actor)
{
	struct peek p = jvm_peek(m->jvm);
	u64 entering =
		peek_u64(&p, java->native,
			 "JavaThread::_current_pending_monitor|Thread::_current_pending_monitor");
	u64 waiting =
		peek_u64(&p, java->native,
			 "JavaThread::_current_waiting_monitor|Thread::_current_waiting_monitor");
	struct object thread;

	if (waiting && object_at(m->waits->heap, java->object, &thread) &&
	    (thread_status(m->waits->heap, &thread) & STATUS_BLOCKED))
		entering = waiting;
	if (entering)
		enter(m, actor, entering);
	else if (waiting)
		actor->blocker = object_of(m, waiting);
}

static void read_contenders(struct monitors *m, u64 monitor)
{
	struct reader r = { m->waits->target };

	for (u64 waiter = read_u64(&r, monitor + MONITOR_ENTRY_LIST); waiter && m->contenders_left;
	     waiter = read_u64(&r, waiter + WAITER_NEXT), m->contenders_left--) {
		struct actor *actor =
			actor_at(m->waits, read_u64(&r, read_u64(&r, waiter + WAITER_VTHREAD)));

		if (actor && actor->kind == ACTOR_TASK)
			enter(m, actor, monitor);
	}
}

static void read_inflated(struct monitors *m, u32 flags)
{
	struct peek p = jvm_peek(m->jvm);
	u64 list = peek_export(&p, "ObjectSynchronizer::_in_use_list");
	u64 monitor = peek_u64(&p, list, "MonitorList::_head");
	struct hashmap seen = {};

	while (monitor && !p.mem.failed && seen.len < MAX_MONITORS &&
	       !(*hashmap_slot(&seen, monitor >> 1))++) {
		if ((flags & WAITS_ALL_LOCKS) && peek_u64(&p, monitor, "ObjectMonitor::_owner"))
			read_monitor(m, monitor);
		if (m->owner_is_id)
			read_contenders(m, monitor);
		monitor = peek_u64(&p, monitor, "ObjectMonitor::_next_om");
	}
	hashmap_free(&seen);
}

/* JDK 11 has its monitors in a list of arrays. The first of each only leads to the next array. */
static void read_monitor_blocks(struct monitors *m)
{
	struct peek p = jvm_peek(m->jvm);
	u64 block = peek_u64(&p, STATIC, "ObjectSynchronizer::gBlockList");
	u64 size = peek_export(&p, "PaddedObjectMonitor");
	u8 count = peek_export(&p, "ObjectSynchronizer::_BLOCKSIZE");
	struct hashmap seen = {};

	while (block && !p.mem.failed && seen.len < MAX_MONITORS / UINT8_MAX &&
	       !(*hashmap_slot(&seen, block >> 1))++) {
		for (u64 i = 1; i < count; i++)
			if (peek_u64(&p, block + i * size, "ObjectMonitor::_owner"))
				read_monitor(m, block + i * size);
		block = peek_u64(&p, block, "ObjectMonitor::FreeNext");
	}
	hashmap_free(&seen);
}

/* A biased mark word names a thread even if that does not hold the lock, so check its frames. */
static void read_biased(struct monitors *m, const struct java_thread *java, struct actor *actor)
{
	struct u64_vec locked = {};
	struct object object;

	list_frame_locks(m->jvm, java->thread, &locked);
	vec_sort(&locked, compare_u64);
	vec_for_each(address, &locked)
		if ((address == locked.items || address[-1] != *address) &&
		    object_at(m->waits->heap, *address, &object) &&
		    (load64(object.data) & (LOCK_BIASED | LOCK_MASK)) == (LOCK_BIASED | LOCK_NONE))
			lock_add_holder(add_monitor(m, object.address), actor);
	vec_free(&locked);
}

static void read_uncontended(struct monitors *m)
{
	struct heap *heap = m->waits->heap;
	struct object object;

	hashmap_for_each(slot, &m->lock_stack)
		if (object_at(heap, hashmap_key(slot), &object))
			lock_add_holder(add_monitor(m, object.address), slot->pointer);
	if (!m->jvm->displacing_locks || heap->moving)
		return;
	vec_for_each(java, &m->jvm->java.threads)
		if (java->thread && actor_of_thread(m->waits, java->thread->tid) &&
		    jvm_flag_is_on(m->jvm, "UseBiasedLocking"))
			read_biased(m, java, actor_of_thread(m->waits, java->thread->tid));
	for_each_object(object, heap, ALL_OBJECTS) {
		u64 mark;

		if (object.type->flags & TYPE_CHUNK)
			continue;
		mark = load64(object.data);
		if (!(mark & LOCK_MASK) && stack_owner(m, mark))
			lock_add_holder(add_monitor(m, object.address), stack_owner(m, mark));
	}
}

void read_monitors(struct waits *waits, u32 flags)
{
	struct monitors m = { waits, waits->heap->runtime.private,
			      .contenders_left = MAX_CONTENDERS };

	m.owner_is_id = jvm_exports(m.jvm, "JavaThread::_monitor_owner_id");
	index_threads(&m);
	vec_for_each(java, &m.jvm->java.threads)
		if (java->thread && actor_of_thread(waits, java->thread->tid))
			read_pending(&m, java, actor_of_thread(waits, java->thread->tid));
	if ((flags & WAITS_ALL_LOCKS) && is_jdk_11(m.jvm))
		read_monitor_blocks(&m);
	else if ((flags & WAITS_ALL_LOCKS) ||
		 (m.owner_is_id && waits->actors.len > waits->target->threads.len))
		read_inflated(&m, flags);
	if (flags & WAITS_ALL_LOCKS)
		read_uncontended(&m);
	hashmap_free(&m.owners);
	hashmap_free(&m.lock_stack);
	vec_free(&m.stacks);
}

struct class_search {
	struct waits *waits;
	struct actor *waiter, *maker;
};

/* A thread that waits for a class's initialization has the Klass in its native frames. */
static bool is_in_the_making(void *context, u64 klass)
{
	struct class_search *search = context;
	struct jvm *jvm = search->waits->heap->runtime.private;
	struct peek p = jvm_peek(jvm);
	u64 maker;

	if (!hashmap_find(&jvm->classes, klass) ||
	    peek_u8(&p, klass, "InstanceKlass::_init_state") !=
		    peek_export(&p, "InstanceKlass::being_initialized"))
		return false;
	maker = peek_u64(&p, klass, "InstanceKlass::_init_thread");
	search->maker = NULL;
	vec_for_each(java, &jvm->java.threads)
		if (java->native == maker && java->thread)
			search->maker = actor_of_thread(search->waits, java->thread->tid);
	return search->maker && search->maker != search->waiter;
}

void read_initialisers(struct waits *waits)
{
	struct peek p = jvm_peek(waits->heap->runtime.private);

	vec_for_each(actor, &waits->actors) {
		struct class_search search = { waits, *actor };
		struct strbuf name = {};
		struct lock *lock;
		u64 klass;

		if (!(*actor)->futex || (*actor)->state != ACTOR_WAITING || (*actor)->awaits)
			continue;
		jvm_list_classes(p.jvm);
		klass = find_native_word(waits, *actor, is_in_the_making, &search);
		if (!klass)
			continue;
		lock = waits_lock(waits, klass, LOCK_INIT, "static initializer");
		strbuf_puts(&name, "of class ");
		java_add_name(&name, klass_name(&p, klass));
		lock->name = strbuf_keep(&name, &waits->arena);
		lock_add_holder(lock, search.maker);
		actor_await(*actor, lock);
	}
}
