/*
 * The C library's mutexes, read-write locks and joins. A waiter's system call gives the address of
 * the lock, and glibc keeps the id of the owner in it. A lock that nobody waits for cannot be found.
 */
#include "inspector/dwarf/symbols.h"
#include "inspector/dwarf/variables.h"
#include "inspector/heap/type_names.h"
#include "inspector/unwind/unwind.h"
#include "inspector/waits/reader.h"

/* In a pthread_mutex_t. */
#define MUTEX_OWNER	8
#define MUTEX_USERS	12
#define MUTEX_KIND	16
#define MUTEX_KIND_BITS 0x3ffu
#define MUTEX_CONTENDED 2

/* In a pthread_rwlock_t. Threads wait on one of two words, which differ in their alignment. */
#define RWLOCK_PHASE   8
#define RWLOCK_WRITERS 12
#define RWLOCK_OWNER   24

#define MAX_TID (1u << 22)
/* How many frames above the system call the pthread function can be. */
#define MAX_LIBRARY_FRAMES 6
#define MAX_LISTED_FRAMES  64
/* A thread's id is within this many bytes of the start of its struct pthread. */
#define DESCRIPTOR_BYTES 1024

enum wait_kind {
	WAIT_OTHER,
	WAIT_UNREAD,
	WAIT_MUTEX,
	WAIT_RWLOCK,
	WAIT_JOIN,
};

static enum wait_kind kind_of_wait(struct target *target, const struct thread *thread)
{
	const struct stack *stack = thread_stack(target, thread);

	for (size_t i = 0; i < MIN(stack->frames.len, MAX_LIBRARY_FRAMES); i++) {
		const struct symbol *symbol =
			symbol_at(target, frame_site(&stack->frames.items[i]));
		const char *name = symbol ? strstr(symbol->name, "pthread_") : NULL;

		if (!name)
			continue;
		if (starts_with(name, "pthread_mutex_"))
			return WAIT_MUTEX;
		if (starts_with(name, "pthread_rwlock_"))
			return WAIT_RWLOCK;
		return strstr(name, "join") ? WAIT_JOIN : WAIT_OTHER;
	}
	return stack->frames.len == 1 && stack->end == STACK_NO_UNWIND_INFO ? WAIT_UNREAD
									    : WAIT_OTHER;
}

static bool is_own(const struct place *place)
{
	static const char *const libraries[] = {
		"_",	     "std::",		"pthread_", "futex_", "lll_",
		"mtx_",	     "start_thread",	"clone",    "sleep",  "usleep",
		"nanosleep", "clock_nanosleep", NULL
	};

	return place->function && !name_has_prefix(place->function, libraries);
}

/* The frames of the C library are left out, since its DWARF takes long to read. */
static void list_places(struct waits *waits, struct actor *actor)
{
	const struct stack *stack = thread_stack(waits->target, actor->thread);
	struct place places[MAX_PLACES];
	VEC(struct place) own = {};

	for (size_t i = 0; !actor->places && i < MIN(stack->frames.len, MAX_LISTED_FRAMES); i++) {
		const struct frame *frame = &stack->frames.items[i];
		u32 count = is_c_library(debug_file_at(waits->target, frame_site(frame)))
				    ? 0
				    : frame_places(waits->target, frame, places);

		for (u32 k = 0; k < count; k++)
			if (is_own(&places[k]))
				vec_push(&own, places[k]);
	}
	if (own.len) {
		actor->site = actor->places =
			arena_copy(&waits->arena, own.items, own.len * sizeof(*own.items));
		actor->nr_places = own.len;
	}
	vec_free(&own);
}

static void name_lock(struct waits *waits, struct lock *lock)
{
	static const char *const insides[] = { ".__", "._M_" };
	struct debug_file *file = debug_file_at(waits->target, lock->address);
	const struct variable *global =
		file && !is_c_library(file) ? global_at(file, lock->address) : NULL;
	const struct symbol *symbol = symbol_at(waits->target, lock->address);
	struct strbuf path = {};
	Dwarf_Die die, type;
	char *name, *end;

	lock->searched = true;
	if (!global) {
		lock->name = symbol ? symbol->name : NULL;
		return;
	}
	die = global->die;
	variable_add_path(waits->target, &die, global->offset + lock->address - global->start,
			  &path, &type);
	name = strbuf_keep(&path, &waits->arena);
	for (size_t i = 0; i < ARRAY_SIZE(insides); i++)
		if ((end = strstr(name, insides[i])))
			*end = '\0';
	lock->name = name;
}

/* In a core taken from outside a container, thread ids differ from those that the process saw. */
static bool knows_its_id(struct target *target, const struct thread *thread)
{
	struct cursor words =
		target_dumped(target, thread->thread_pointer + target->arch->tls.descriptor_offset,
			      DESCRIPTOR_BYTES);

	while (cursor_left(&words) >= sizeof(u32))
		if (cursor_u32(&words) == thread->tid)
			return true;
	return false;
}

/* If the dump lacks the thread pointer of @thread, check another thread instead. */
static bool ids_are_known(struct target *target, const struct thread *thread)
{
	vec_for_each(other, &target->threads)
		if (!thread->thread_pointer)
			thread = other;
	return knows_its_id(target, thread);
}

static struct lock *add_lock(struct waits *waits, struct actor *waiter, u64 address,
			     const char *type, u32 owner_offset)
{
	struct lock *lock = waits_lock(waits, address, LOCK_MUTEX, type);
	struct reader r = { waits->target };
	u32 tid = read_u32(&r, address + owner_offset);
	struct actor *owner = tid ? actor_of_thread(waits, tid) : NULL;

	actor_await(waiter, lock);
	list_places(waits, waiter);
	if (lock->searched)
		return lock;
	name_lock(waits, lock);
	if (!ids_are_known(waits->target, waiter->thread))
		return lock;
	lock_add_holder(lock, owner);
	if (owner)
		list_places(waits, owner);
	else if (tid && tid <= MAX_TID && !waits->target->cut_bytes)
		lock->holding = HELD_BY_ENDED;
	return lock;
}

static void read_mutex(struct waits *waits, struct actor *actor)
{
	struct lock *lock = add_lock(waits, actor, actor->futex, "mutex", MUTEX_OWNER);
	struct reader r = { waits->target };

	if (!read_u32(&r, lock->address) && !r.failed)
		lock->holding = HELD_BY_NONE;
	if (lock->holding == HELD_BY_ENDED &&
	    (!read_u32(&r, lock->address + MUTEX_USERS) ||
	     (read_u32(&r, lock->address + MUTEX_KIND) & ~MUTEX_KIND_BITS)))
		lock->holding = HELD_UNKNOWN;
}

/* The futex word of a join holds the id of the thread that is being joined. */
static void read_join(struct waits *waits, struct actor *actor)
{
	struct actor *other = actor_of_thread(waits, actor->futex_value);
	struct lock *lock;

	if (!other || other == actor)
		return;
	lock = waits_lock(waits, actor->futex, LOCK_RESULT, "thread");
	lock->searched = true;
	lock_add_holder(lock, other);
	actor_await(actor, lock);
	list_places(waits, actor);
	list_places(waits, other);
}

static void read_pthread(struct waits *waits, u32 flags)
{
	vec_for_each(each, &waits->actors) {
		struct actor *actor = *each;
		enum wait_kind kind;
		u64 word = actor->futex;

		/*
		 * A managed runtime's threads often wait on its own futexes. Skip the symbol
		 * look-up for those.
		 */
		if (!word || actor->awaits || actor->state != ACTOR_WAITING ||
		    (waits->library && (actor->futex_value != MUTEX_CONTENDED || !actor->site)))
			continue;
		kind = kind_of_wait(waits->target, actor->thread);
		if (kind == WAIT_MUTEX)
			read_mutex(waits, actor);
		else if (kind == WAIT_RWLOCK)
			add_lock(waits, actor,
				 word - (word % sizeof(u64) ? RWLOCK_WRITERS : RWLOCK_PHASE),
				 "read-write lock", RWLOCK_OWNER);
		else if (kind == WAIT_JOIN)
			read_join(waits, actor);
		waits->nr_unread += kind == WAIT_UNREAD;
	}
}

static const struct wait_reader pthread_reader = { NULL, ORDER_NATIVE, read_pthread };
REGISTER_WAIT_READER(pthread_reader);
