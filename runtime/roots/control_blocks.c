/*
 * Roots in glibc's control blocks of threads: the start argument, the result, and the values of
 * keys. A block is in one of glibc's lists from before its thread starts until it is joined.
 * glibc describes the lists and the offsets for debuggers.
 */
#include <dlfcn.h>

#include "runtime/roots/roots.h"

/* For a glibc before 2.34, which does not export its descriptions. */
#define USUAL_KEYS_OFFSET 0x510

/* glibc's description of a member. */
struct member {
	uint32_t bits, count, offset;
};

/* A static program has these, and no dlsym(). Being hidden, they are NULL in any other. */
#define STATIC_SYMBOL(variable, name)                                     \
	extern const char variable[] __asm__(name) __attribute__((weak)); \
	__asm__(".hidden " name)

STATIC_SYMBOL(static_used, "_dl_stack_used");
STATIC_SYMBOL(static_user, "_dl_stack_user");
STATIC_SYMBOL(static_link, "_thread_db_pthread_list");
STATIC_SYMBOL(static_keys, "_thread_db_pthread_specific");
STATIC_SYMBOL(static_routine, "_thread_db_pthread_start_routine");
STATIC_SYMBOL(static_priority, "_thread_db_pthread_schedparam_sched_priority");

static uint32_t offset_of(const void *linked, const char *name)
{
	const struct member *member = linked ? linked : dlsym(RTLD_DEFAULT, name);

	return member ? member->offset : 0;
}

static uintptr_t list_head(const void *linked, const char *name)
{
	const uintptr_t *loader = linked ? NULL : dlsym(RTLD_DEFAULT, "__nptl_rtld_global");
	uint32_t offset = loader ? offset_of(NULL, name) : 0;

	return offset ? *loader + offset : (uintptr_t)linked;
}

void tn_describe_threads(struct tnd_threads *threads)
{
	uint32_t routine = offset_of(static_routine, "_thread_db_pthread_start_routine");
	uint32_t priority =
		offset_of(static_priority, "_thread_db_pthread_schedparam_sched_priority");

	threads->link = offset_of(static_link, "_thread_db_pthread_list");
	threads->keys = offset_of(static_keys, "_thread_db_pthread_specific") ?: USUAL_KEYS_OFFSET;
	/* These two are not described, but lie beside members that are. */
	threads->argument = routine ? routine + WORD : 0;
	threads->result = priority ? priority - WORD : 0;
	if (threads->link) {
		threads->lists[0] = list_head(static_used, "_thread_db_rtld_global__dl_stack_used");
		threads->lists[1] = list_head(static_user, "_thread_db_rtld_global__dl_stack_user");
	}
	dlerror();
}

static struct tnd_range part_of(uintptr_t block, uintptr_t start, size_t size)
{
	return (struct tnd_range){ start, start + size, TND_CONTROL_BLOCK, 0, block };
}

static __attribute__((no_sanitize_address)) int add_block(struct world *world, uintptr_t block)
{
	const struct tnd_threads *layout = &tn_descriptor.threads;
	const uintptr_t *keys = (const uintptr_t *)(block + layout->keys);
	uintptr_t argument = layout->argument ? *(uintptr_t *)(block + layout->argument) : 0;

	/* The first block of keys lies in the control block, and the others come from malloc. */
	for (size_t i = 1; layout->keys && i < TND_KEY_BLOCKS; i++)
		if (keys[i] && tn_add_range(world, part_of(block, keys[i], TND_KEY_BLOCK_SIZE)))
			return -ENOMEM;
	/* AddressSanitizer passes a record of its own, which begins with the program's argument. */
	if (tn_descriptor.has_asan && argument && !in_heap(tn_heap, (void *)argument) &&
	    tn_add_readable(world, part_of(block, argument, TND_ASAN_RECORD_SIZE)))
		return -ENOMEM;
	return tn_add_range(world, part_of(block, block, TND_TCB_SIZE));
}

/* glibc updates these lists so that a forward walk is valid at every instruction. */
static __attribute__((no_sanitize_address)) int add_list(struct world *world, uintptr_t head)
{
	for (uintptr_t link = *(uintptr_t *)head; link != head; link = *(uintptr_t *)link)
		if (add_block(world, link - tn_descriptor.threads.link))
			return -ENOMEM;
	return 0;
}

/* A running thread may free a link meanwhile. It is an extra thread, so false is the answer. */
__attribute__((no_sanitize_address)) bool tn_has_only_threads(size_t count)
{
	const uint64_t *lists = tn_descriptor.threads.lists;

	for (int i = 0; i < 2; i++) {
		if (!lists[i])
			return false;
		for (uintptr_t link = *(uintptr_t *)lists[i]; link != lists[i];
		     link = *(uintptr_t *)link)
			if (!count-- || !tn_is_readable(link))
				return false;
	}
	return !count;
}

int tn_add_control_blocks(struct world *world)
{
	const uint64_t *lists = tn_descriptor.threads.lists;

	if (lists[0] && lists[1])
		return add_list(world, lists[0]) ?: add_list(world, lists[1]);
	for_each_thread(world, thread)
		if (add_block(world, thread->thread_pointer))
			return -ENOMEM;
	return 0;
}
