/*
 * Leaves chunks of every kind in malloc's heap, and prints what the allocator itself counts.
 *
 *   no-brk   block brk() halfway, so that glibc's main arena is not contiguous
 *   sbrk     take memory with sbrk() between two calls of malloc()
 *   large    fill more than one heap of a thread's arena
 */
#include <malloc.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define KiB	   ((size_t)1024)
#define MiB	   (KiB * KiB)
#define PAGE	   (4 * KiB)
#define NR_THREADS 3
#define NR_SMALL   4000
#define STACK_SIZE (256 * KiB)

/* The statistics of jemalloc, tcmalloc and mimalloc. */
int mallctl(const char *name, void *old, size_t *size, void *new, size_t new_size)
	__attribute__((weak));
int MallocExtension_GetNumericProperty(const char *name, size_t *value) __attribute__((weak));
bool mi_is_in_heap_region(const void *address) __attribute__((weak));

static void *kept[(NR_THREADS + 2) * NR_SMALL];
static size_t nr_kept, kept_bytes, foreign;
static void *late; /* in the main arena, after brk() was blocked */
static pthread_barrier_t planted;
static char **options;

static bool has_option(const char *name)
{
	for (char **option = options; *option; option++)
		if (!strcmp(*option, name))
			return true;
	return false;
}

static void *keep(void *chunk, size_t size)
{
	if (!chunk)
		abort();
	kept[__atomic_fetch_add(&nr_kept, 1, __ATOMIC_RELAXED)] = chunk;
	__atomic_fetch_add(&kept_bytes, size, __ATOMIC_RELAXED);
	return chunk;
}

/* What is freed fills the tcache, the fastbins and the other bins. */
static void plant_small(unsigned int seed)
{
	void *chunks[NR_SMALL];
	size_t sizes[NR_SMALL];

	for (int i = 0; i < NR_SMALL; i++) {
		sizes[i] = 1 + (size_t)rand_r(&seed) % (i % 50 ? i % 2 ? 120 : 1200 : 20 * KiB);
		chunks[i] = i % 97 ? malloc(sizes[i]) : memalign(256, sizes[i]);
		memset(chunks[i], 'x', sizes[i]);
	}
	for (int i = 0; i < NR_SMALL; i++)
		if (rand_r(&seed) % 2)
			keep(chunks[i], sizes[i]);
		else
			free(chunks[i]);
}

static void *work(void *number)
{
	plant_small((uintptr_t)number);
	for (int i = 0; !number && has_option("large") && i < 700; i++)
		keep(malloc(100 * KiB), 100 * KiB);
	pthread_barrier_wait(&planted);
	pause();
	return NULL;
}

/* The first thread's stack is a chunk. */
static void start_threads(void)
{
	pthread_barrier_init(&planted, NULL, NR_THREADS + 1);
	for (uintptr_t i = 0; i < NR_THREADS; i++) {
		pthread_attr_t attributes;
		pthread_t thread;

		pthread_attr_init(&attributes);
		if (i)
			pthread_attr_setstacksize(&attributes, STACK_SIZE);
		else
			pthread_attr_setstack(&attributes, keep(malloc(STACK_SIZE), STACK_SIZE),
					      STACK_SIZE);
		/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
		if (pthread_create(&thread, &attributes, work, (void *)i))
			abort();
	}
	pthread_barrier_wait(&planted);
}

/* A mapping that is not malloc's, with what looks like the header of a mapped chunk in it. */
static void map_decoy(void)
{
	size_t *words = mmap(NULL, MiB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	words[3 * PAGE / sizeof(*words) + 1] = 132 * KiB | 2;
}

static void plant_mapped(void)
{
	char *guarded;

	map_decoy();
	keep(malloc(3 * MiB), 3 * MiB);
	map_decoy();
	keep(memalign(64, 200 * KiB), 200 * KiB);
	keep(memalign(PAGE, 300 * KiB), 300 * KiB);
	keep(memalign(2 * MiB, 400 * KiB), 400 * KiB);
	keep(realloc(memalign(PAGE, 200 * KiB), 900 * KiB), 900 * KiB);
	keep(realloc(malloc(500 * KiB), 20 * KiB), 20 * KiB);
	guarded = keep(memalign(PAGE, 240 * KiB), 240 * KiB);
	mprotect(guarded + PAGE, PAGE, PROT_NONE);
}

static size_t jemalloc_total(void)
{
	size_t mapped, retained, size = sizeof(mapped);
	uint64_t epoch = 1;

	mallctl("epoch", NULL, NULL, &epoch, sizeof(epoch));
	mallctl("stats.mapped", &mapped, &size, NULL, 0);
	mallctl("stats.retained", &retained, &size, NULL, 0);
	return mapped + retained;
}

/* The segments that hold what we keep. None of our chunks is large enough to have one of its own. */
static size_t mimalloc_total(void)
{
	uintptr_t segments[64];
	size_t count = 0;

	for (size_t i = 0; i < nr_kept; i++) {
		size_t known = 0;

		segments[count] = (uintptr_t)kept[i] / (32 * MiB);
		while (segments[known] != segments[count])
			known++;
		count += known == count && count < 63 && mi_is_in_heap_region(kept[i]);
	}
	return count * 32 * MiB;
}

/* It allocates nothing, so that the counts stay true. */
static void answer(void)
{
	size_t total = 0, unused = 0;
	char line[256];

	if (mallctl) {
		total = jemalloc_total();
	} else if (MallocExtension_GetNumericProperty) {
		MallocExtension_GetNumericProperty("generic.heap_size", &total);
	} else if (mi_is_in_heap_region && mi_is_in_heap_region(late)) {
		total = mimalloc_total();
	} else {
#if defined(__GLIBC__) && !defined(WITHOUT_MALLINFO)
#if __GLIBC_MINOR__ >= 33
		struct mallinfo2 info = mallinfo2();
#else
		struct mallinfo info = mallinfo();
#endif

		total = (size_t)info.arena + info.hblkhd - foreign;
		unused = info.fordblks;
#endif
	}
	snprintf(
		line, sizeof(line),
		"{\"total\": %zu, \"free\": %zu, \"kept\": %zu, \"kept_bytes\": %zu, \"late\": \"%p\"}\n",
		total, unused, nr_kept, kept_bytes, late);
	if (write(STDOUT_FILENO, line, strlen(line)) < 0)
		abort();
}

int main(int argc, char **argv)
{
	char byte;

	options = argv;
	plant_small(100);
	if (has_option("no-brk") &&
	    mmap(sbrk(0), PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
		    MAP_FAILED)
		abort();
	if (has_option("sbrk")) {
		foreign = 5 * PAGE;
		memset(sbrk((intptr_t)foreign), 'y', foreign);
	}
	for (int i = 0; i < 40; i++)
		keep(malloc(90 * KiB), 90 * KiB);
	plant_small(200);
	late = kept[nr_kept - 100];
	start_threads();
	plant_mapped();
	answer();
	return read(STDIN_FILENO, &byte, 1) < 0;
}
