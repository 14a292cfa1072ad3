/* The heap's creation, its lock, and the calls that only read it. */
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "runtime/collector.h"

#define TABLES_RESERVE (256 * MIB)

struct heap *tn_heap;

/* Initialised data, so that it lies in a writable mapping of the file that holds the runtime. */
_Alignas(TND_ALIGNMENT) struct tnd_descriptor tn_descriptor = {
	.magic = TND_MAGIC,
	.version = TND_VERSION,
	.size = sizeof(struct tnd_descriptor),
	.block_size = BLOCK_SIZE,
	.block_stride = sizeof(struct block),
};

void tn_abort(enum tnd_death death, const char *format, ...)
{
	char *words = tn_descriptor.last_words, line[sizeof(tn_descriptor.last_words) + 16];
	va_list args;

	va_start(args, format);
	vsnprintf(words, sizeof(tn_descriptor.last_words), format, args);
	va_end(args);
	tn_descriptor.death_tid = gettid();
	PUBLISH(tn_descriptor.death, death);
	/* Not through a stream, whose lock a stopped thread may hold. */
	(void)!write(STDERR_FILENO, line, snprintf(line, sizeof(line), "libtenure: %s\n", words));
	abort();
}

uint64_t tn_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000UL + now.tv_nsec;
}

char *tn_read_text(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);

	if (fd >= 0)
		close(fd);
	text[MAX(length, 0)] = '\0';
	return text;
}

static pthread_key_t first_thread_key;

static void watch_first_thread(void)
{
	pthread_setspecific(first_thread_key, &first_thread_key);
}

/*
 * This cannot wait until the heap is created, which may happen on any thread and must not take the
 * loader's lock. It has the highest priority, since the program's own constructors may collect.
 */
static __attribute__((constructor(101))) void prepare(void)
{
	tn_descriptor.static_tls_size = tn_static_tls_size();
	tn_descriptor.has_asan = tn_has_asan();
	tn_describe_threads(&tn_descriptor.threads);
	if (pthread_key_create(&first_thread_key, tn_first_thread_ends) ||
	    pthread_atfork(NULL, NULL, watch_first_thread))
		tn_die("cannot register the handlers for thread exit and fork");
	if (gettid() == getpid())
		watch_first_thread();
}

static void init_lock(struct heap *heap)
{
	heap->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
}

static void before_fork(void)
{
	pthread_mutex_lock(&tn_heap->lock);
	if (gettid() == tn_heap->world.first_tid)
		tn_heap->world.first_thread = (uintptr_t)pthread_self();
}

static void after_fork_in_parent(void)
{
	pthread_mutex_unlock(&tn_heap->lock);
}

static void after_fork_in_child(void)
{
	init_lock(tn_heap);
	tn_heap->world.first_tid = 0;
	tn_retire_buffers(tn_heap);
	tn_finalizer_init(tn_heap);
	tn_helpers_init(tn_heap);
}

static int reserve_tables(struct heap *heap)
{
	size_t handles = heap->size / 2;

	if (tn_arena_init_low(&heap->tables, MIN(TABLES_RESERVE, heap->size / 8)) ||
	    tn_arena_init(&heap->handles.entries, handles, true) ||
	    tn_arena_init(&heap->handles.young, handles / 2, false) ||
	    tn_arena_init(&heap->samples, heap->size / 128, true) ||
	    tn_arena_init(&heap->large.objects, heap->size / PAGE, false))
		return -ENOMEM;
	return tn_world_init(&heap->world);
}

static void describe(const struct heap *heap)
{
	struct tnd_descriptor *d = &tn_descriptor;

	d->promotion_age = heap->config.promotion_age;
	d->heap_limit = heap->config.heap_limit;
	d->heap_start = (uintptr_t)heap->base;
	d->blocks = (uintptr_t)heap->blocks;
	d->large_start = d->large_end = (uintptr_t)heap->large.start;
	d->tables_start = (uintptr_t)heap->tables.base;
	d->handles = (uintptr_t)heap->handles.entries.base;
	d->ranges = (uintptr_t)heap->world.ranges.base;
	d->segments = (uintptr_t)heap->world.segments.base;
	d->coroutines = (uintptr_t)heap->world.coroutines.base;
	d->samples = (uintptr_t)heap->samples.base;
	d->marks = (uintptr_t)heap->marks;
	d->moves = (uintptr_t)heap->moves.base;
	d->first_stack = getauxval(AT_RANDOM);
	d->buffer_offset = (uintptr_t)&tn_buffer_ - (uintptr_t)pthread_self();
	PUBLISH(d->self, (uintptr_t)d);
}

static void create_heap(void)
{
	struct heap *heap = mmap(NULL, sizeof(*heap), PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (heap == MAP_FAILED || tn_reserve_heap(heap) || reserve_tables(heap) ||
	    tn_helpers_init(heap) || tn_types_init(heap) || tn_list_segments(&heap->world))
		tn_die("cannot reserve address space for the heap; raise ulimit -v");
	init_lock(heap);
	heap->created_ns = tn_now_ns();
	heap->first_unused = 1;
	heap->survivor_space = TND_S1;
	tn_read_environment(heap);
	tn_budgets_init(heap);
	tn_finalizer_init(heap);
	describe(heap);
	PUBLISH(tn_heap, heap);
	if (pthread_key_create(&heap->exit_key, tn_thread_exit) ||
	    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child))
		tn_die("cannot register the handlers for thread exit and fork");
}

struct heap *tn_lock(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, create_heap);
	pthread_mutex_lock(&tn_heap->lock);
	return tn_heap;
}

void tn_unlock(struct heap *heap)
{
	pthread_mutex_unlock(&heap->lock);
}

size_t tn_room(const struct heap *heap)
{
	size_t limit = heap->config.heap_limit ? heap->config.heap_limit : heap->size;

	return limit - MIN(limit, heap_bytes(heap));
}

struct tn_stats tn_get_stats(void)
{
	struct heap *heap = tn_lock();
	struct tn_stats stats = heap->stats;

	stats.minor_collections = tn_descriptor.minor_collections;
	stats.major_collections = tn_descriptor.major_collections;
	stats.allocated_bytes += heap->eden_allocated;
	stats.eden_bytes += heap->eden_allocated;
	stats.large_bytes = heap->large.bytes;
	stats.heap_bytes = heap_bytes(heap);
	tn_unlock(heap);
	return stats;
}

int tn_generation(const void *object)
{
	const struct block *block;
	int generation = 2;

	if (!tn_heap || !in_heap(tn_heap, object))
		tn_die("tn_generation: %p is not an object", object);
	block = block_of(tn_heap, object);
	tn_set_busy_(1);
	if (block->young)
		generation = block->stored.space == TND_EDEN ? 0 : 1;
	tn_set_busy_(0);
	tn_keep_alive(object);
	return generation;
}
