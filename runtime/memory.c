/*
 * Address space. Reserved memory is inaccessible and left out of core dumps; of the committed
 * part, dumps get only what the descriptor leads to.
 */
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "runtime/internal.h"

#define HUGE_PAGE    (2 * MIB)
#define MIN_RESERVE  (32 * MIB)
#define ARENA_STEP   (64 * KIB)
#define BITMAP_RATIO 64 /* bytes of heap for a byte of bitmap */

static void *reserve(size_t size, int flags)
{
	void *start = mmap(NULL, size, PROT_NONE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);

	if (start == MAP_FAILED)
		return NULL;
	madvise(start, size, MADV_DONTDUMP);
	return start;
}

void *tn_reserve(size_t size)
{
	return reserve(size, 0);
}

int tn_commit(void *start, size_t size, bool dumped)
{
	char *first = (char *)ALIGN_DOWN((uintptr_t)start, PAGE);

	size = ALIGN_UP((char *)start + size - first, PAGE);
	if (mprotect(first, size, PROT_READ | PROT_WRITE))
		return -ENOMEM;
	if (dumped)
		madvise(first, size, MADV_DODUMP);
	return 0;
}

void tn_discard(void *start, size_t size)
{
	uintptr_t first = ALIGN_UP((uintptr_t)start, PAGE);
	uintptr_t end = ALIGN_DOWN((uintptr_t)start + size, PAGE);

	/* Locked memory cannot be discarded. */
	if (first < end && madvise((void *)first, end - first, MADV_DONTNEED))
		memset((void *)first, 0, end - first);
}

/* This futex operation reads the word, and with no waiters to move does nothing else. */
bool tn_is_readable(uintptr_t address)
{
	int saved_errno = errno;
	bool faults =
		syscall(SYS_futex, address, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0L, address, 0) < 0 &&
		errno == EFAULT;

	errno = saved_errno;
	return !faults;
}

int tn_arena_init(struct arena *arena, size_t size, bool dumped)
{
	size = ALIGN_UP(size, PAGE);
	*arena = (struct arena){ .base = tn_reserve(size), .reserved = size, .dumped = dumped };
	return arena->base ? 0 : -ENOMEM;
}

int tn_arena_init_low(struct arena *arena, size_t size)
{
	for (; size >= ARENA_STEP; size /= 2) {
		*arena = (struct arena){ .base = reserve(size, MAP_32BIT),
					 .reserved = size,
					 .dumped = true };
		if (arena->base)
			return 0;
	}
	return -ENOMEM;
}

int tn_arena_ensure(struct arena *arena, size_t size)
{
	if (size <= arena->committed)
		return 0;
	if (size > arena->reserved)
		return -ENOMEM;
	size = MIN(ALIGN_UP(size + size / 8, ARENA_STEP), arena->reserved);
	if (tn_commit(arena->base + arena->committed, size - arena->committed, arena->dumped))
		return -ENOMEM;
	arena->committed = size;
	return 0;
}

void *tn_arena_push(struct arena *arena, size_t size)
{
	if (tn_arena_ensure(arena, arena->used + size))
		return NULL;
	arena->used += size;
	return arena->base + arena->used - size;
}

/* Each half can hold twice the machine's memory, unless RLIMIT_AS forbids that. */
size_t tn_address_space(void)
{
	size_t size = MIN_RESERVE, wanted = 0, allowed = SIZE_MAX;
	struct sysinfo machine;
	struct rlimit limit;

	if (!sysinfo(&machine))
		wanted = 4 * (machine.totalram + machine.totalswap) * machine.mem_unit;
	/* The side tables reserve about twice as much again. */
	if (!getrlimit(RLIMIT_AS, &limit))
		allowed = limit.rlim_cur / 4;
	while (size < wanted && 2 * size <= allowed)
		size *= 2;
	return size;
}

int tn_reserve_heap(struct heap *heap)
{
	size_t size = tn_address_space();
	char *start = tn_reserve(size + HUGE_PAGE);

	heap->blocks = tn_reserve(size / BLOCK_SIZE * sizeof(struct block));
	heap->marks = tn_reserve(size / BITMAP_RATIO);
	heap->starts = tn_reserve(size / BITMAP_RATIO);
	heap->remembered = tn_reserve(size / BITMAP_RATIO);
	if (!start || !heap->blocks || !heap->marks || !heap->starts || !heap->remembered)
		return -ENOMEM;
	heap->base = (char *)ALIGN_UP((uintptr_t)start, HUGE_PAGE);
	heap->size = size;
	heap->large.committed = heap->base + size / 2;
	heap->large.start = heap->large.committed;
	madvise(heap->base, size, MADV_HUGEPAGE);
	return tn_arena_init(&heap->moves, size / BLOCK_SIZE * sizeof(struct tnd_move), true)
		       ?: tn_arena_init(&heap->work, size, false);
}

int tn_commit_heap(struct heap *heap, char *start, size_t size)
{
	struct block *first = block_of(heap, start);
	uint64_t *maps[] = { heap->marks, heap->starts, heap->remembered };

	if (tn_commit(start, size, true) ||
	    tn_commit(first, size / BLOCK_SIZE * sizeof(*first), true))
		return -ENOMEM;
	for (size_t i = 0; i < sizeof(maps) / sizeof(*maps); i++)
		if (tn_commit(block_bits(heap, maps[i], first), size / BITMAP_RATIO,
			      maps[i] == heap->marks))
			return -ENOMEM;
	if (!tn_arena_push(&heap->moves, size / BLOCK_SIZE * sizeof(struct tnd_move)))
		return -ENOMEM;
	return tn_arena_push(&heap->work, size) ? 0 : -ENOMEM;
}
