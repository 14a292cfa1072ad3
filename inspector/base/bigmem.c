#include "inspector/base/bigmem.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "inspector/base/alloc.h"
#include "inspector/base/cgroup.h"
#include "inspector/base/file.h"
#include "inspector/base/text.h"

#define HUGE_PAGE_BYTES (2 * MiB)
/* Below this, malloc is quicker and lets the sanitizers see the array's end. */
#define LEAST_MAPPED_BYTES MiB
/* What the limit leaves for small allocations, stacks and libraries. */
#define RESERVE_BYTES (48 * MiB)

struct block {
	struct block *next;
	void *data;
	u64 bytes;
	int fd; /* of the scratch file, or -1 */
};

static struct {
	pthread_mutex_t lock;
	struct block *blocks;
	u64 resident; /* in blocks that no file backs */
	u64 asked;    /* by the user, or 0 */
	u64 limit;    /* 0 until it is needed */
	bool room_unknown;
} pool = { .lock = PTHREAD_MUTEX_INITIALIZER };

static void limit_to(u64 available)
{
	pool.limit = MAX(pool.asked ? MIN(pool.asked, available) : available, 1);
}

void big_set_limit(u64 bytes)
{
	pool.asked = MAX(bytes, 1);
	pool.room_unknown = false;
	limit_to(memory_headroom());
}

void big_share_with(int pid)
{
	pool.room_unknown = !pool.asked && !memory_headroom_covers(pid);
	limit_to(pool.room_unknown ? 0 : memory_headroom() / 4 * 3);
}

static bool take_budget(u64 bytes)
{
	bool fits;

	pthread_mutex_lock(&pool.lock);
	if (!pool.limit)
		limit_to(memory_headroom());
	fits = pool.resident + bytes + RESERVE_BYTES <= pool.limit - pool.limit / 16;
	if (fits)
		pool.resident += bytes;
	pthread_mutex_unlock(&pool.lock);
	return fits;
}

static void return_budget(u64 bytes)
{
	pthread_mutex_lock(&pool.lock);
	pool.resident -= bytes;
	pthread_mutex_unlock(&pool.lock);
}

static void *map_memory(u64 bytes)
{
	u8 *data = mmap(NULL, bytes + HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE,
			MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	u64 skip = ALIGN((uintptr_t)data, HUGE_PAGE_BYTES) - (uintptr_t)data;

	if (data == MAP_FAILED)
		return NULL;
	if (skip)
		munmap(data, skip);
	munmap(data + skip + bytes, HUGE_PAGE_BYTES - skip);
	madvise(data + skip, bytes, MADV_HUGEPAGE);
	return data + skip;
}

/* The disk blocks are claimed now, since a full disk would otherwise be a SIGBUS later. */
static void *map_scratch(int fd, u64 bytes, struct error *err)
{
	void *data = MAP_FAILED;

	errno = posix_fallocate(fd, 0, bytes);
	if (!errno)
		data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (data != MAP_FAILED)
		return data;
	error_errno(err, "cannot write another %s to a temporary file%s", format_bytes(bytes).text,
		    errno == ENOMEM ? "" : " (set TMPDIR to a disk with room)");
	return NULL;
}

static bool take_budget_leaving(u64 bytes, u64 spare)
{
	if (!take_budget(bytes + spare))
		return false;
	return_budget(spare);
	return true;
}

static void *block_map(struct block *block, u64 spare, struct error *err)
{
	void *data;

	if (take_budget_leaving(block->bytes, spare)) {
		data = map_memory(block->bytes);
		if (data)
			return data;
		return_budget(block->bytes);
	}
	block->fd = scratch_file_open(err);
	data = block->fd < 0 ? NULL : map_scratch(block->fd, block->bytes, err);
	if (data)
		return data;
	if (block->fd >= 0)
		close(block->fd);
	error_prefix(
		err,
		pool.room_unknown
			? "this container cannot see the memory limits that it shares with the process, so heapscope uses temporary files; give --max-memory to say how much memory it may use"
			: "the analysis does not fit in memory");
	return NULL;
}

static void *block_add(struct block *block)
{
	pthread_mutex_lock(&pool.lock);
	block->next = pool.blocks;
	pool.blocks = block;
	pthread_mutex_unlock(&pool.lock);
	return block->data;
}

static struct block *block_remove(void *data)
{
	struct block **link, *block;

	pthread_mutex_lock(&pool.lock);
	for (link = &pool.blocks; (*link)->data != data;)
		link = &(*link)->next;
	block = *link;
	*link = block->next;
	pthread_mutex_unlock(&pool.lock);
	return block;
}

static bool array_bytes(u64 count, size_t size, u64 *bytes, struct error *err)
{
	if (__builtin_mul_overflow(count, size, bytes) || *bytes > BIT(46)) {
		error_format(err, "an array of %s items is too large", format_count(count).text);
		return false;
	}
	if (*bytes >= LEAST_MAPPED_BYTES)
		*bytes = ALIGN(*bytes, HUGE_PAGE_BYTES);
	return true;
}

static void *allocate(u64 count, size_t size, u64 spare, struct error *err)
{
	struct block block = { .fd = -1 }, *kept;

	if (!array_bytes(count, size, &block.bytes, err))
		return NULL;
	block.data = block.bytes < LEAST_MAPPED_BYTES ? xcalloc(1, block.bytes)
						      : block_map(&block, spare, err);
	if (!block.data)
		return NULL;
	kept = xcalloc(1, sizeof(*kept));
	*kept = block;
	return block_add(kept);
}

void *big_alloc(u64 count, size_t size, struct error *err)
{
	return allocate(count, size, 0, err);
}

void *big_alloc_leaving(u64 bytes, u64 spare, struct error *err)
{
	return allocate(bytes, 1, spare, err);
}

/* Grow a mapping without copying it. */
static bool block_extend(struct block *block, u64 bytes)
{
	u64 extra = bytes - block->bytes;
	void *data;

	if (block->bytes < LEAST_MAPPED_BYTES ||
	    (block->fd >= 0 ? posix_fallocate(block->fd, block->bytes, extra)
			    : !take_budget(extra)))
		return false;
	data = mremap(block->data, block->bytes, bytes, MREMAP_MAYMOVE);
	if (data == MAP_FAILED) {
		return_budget(block->fd >= 0 ? 0 : extra);
		return false;
	}
	block->data = data;
	block->bytes = bytes;
	return true;
}

void *big_grow(void *array, u64 count, size_t size, struct error *err)
{
	struct block *block;
	void *grown;
	bool done;
	u64 bytes;

	if (!array)
		return big_alloc(count, size, err);
	if (!array_bytes(count, size, &bytes, err))
		return NULL;
	block = block_remove(array);
	done = bytes <= block->bytes || block_extend(block, bytes);
	array = block_add(block);
	if (done)
		return array;
	grown = big_alloc(count, size, err);
	if (grown) {
		memcpy(grown, array, block->bytes);
		big_free(array);
	}
	return grown;
}

void big_free(void *array)
{
	struct block *block;

	if (!array)
		return;
	block = block_remove(array);
	if (block->bytes < LEAST_MAPPED_BYTES) {
		free(array);
	} else {
		munmap(array, block->bytes);
		if (block->fd >= 0)
			close(block->fd);
		else
			return_budget(block->bytes);
	}
	free(block);
}
