#include "plugins/live/copy.h"

#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "inspector/base/bigmem.h"
#include "inspector/base/progress.h"
#include "plugins/live/pages.h"

/* Small enough to share the work evenly and to notice a deadline. */
#define MAX_PIECE_BYTES (2 * MiB)
/* Room for growth between planning and stopping, added to a fraction of the size. */
#define SLACK_BYTES (32 * MiB)

struct planner {
	struct copy *copy;
	const struct area *area;
	u64 done; /* the address up to which an AREA_HEAP is planned */
};

static void add_range(void *context, u64 start, u64 end)
{
	const struct planner *planner = context;
	struct copy *copy = planner->copy;

	while (start < end) {
		struct piece *last = copy->pieces.len ? &vec_last(&copy->pieces) : NULL;
		u64 size;

		if (!last || last->area != planner->area || last->end != start ||
		    last->end - last->start == MAX_PIECE_BYTES) {
			vec_push(&copy->pieces,
				 (struct piece){ start, start, copy->bytes, planner->area });
			last = &vec_last(&copy->pieces);
		}
		size = MIN(end - start, MAX_PIECE_BYTES - (last->end - last->start));
		last->end += size;
		copy->bytes += size;
		start += size;
	}
}

/* Page tables will not do: shared memory may have been written through another mapping. */
static void add_extents(struct planner *planner)
{
	const struct area *area = planner->area;
	u64 shift = area->start - area->offset;
	off_t end = area->end - shift, hole = area->offset;

	while (hole < end) {
		off_t data = lseek(area->fd, hole, SEEK_DATA);

		if (data < 0 || data >= end)
			return;
		hole = lseek(area->fd, data, SEEK_HOLE);
		hole = hole <= data ? end : MIN((off_t)ALIGN(hole, host_page_size()), end);
		add_range(planner, ALIGN_DOWN(data, host_page_size()) + shift, hole + shift);
	}
}

static void add_heap_up_to(struct planner *planner, u64 end)
{
	const struct range *range;

	while (planner->done < end &&
	       (range = ranges_overlap(&planner->copy->outline.used, planner->done, end))) {
		add_range(planner, MAX(range->start, planner->done), MIN(range->end, end));
		planner->done = range->end;
	}
}

/* What the heap has grown into since the outline was taken has just been written, so it is mapped. */
static void add_range_after_heap(void *context, u64 start, u64 end)
{
	struct planner *planner = context;

	add_heap_up_to(planner, start);
	add_range(planner, start, end);
	planner->done = end;
}

static int plan_area(struct copy *copy, const struct area *area)
{
	struct planner planner = { copy, area, area->start };
	struct page_query query = { .pagemap = copy->process.pagemap,
				    .start = area->start,
				    .end = area->end,
				    .without_file = area->kind == AREA_FILE,
				    .found = area->kind == AREA_HEAP ? add_range_after_heap
								     : add_range,
				    .context = &planner };
	int ret = 0;

	if (area->kind == AREA_WHOLE)
		add_range(&planner, area->start, area->end);
	else if (area->kind == AREA_SHARED)
		add_extents(&planner);
	else if (area->kind != AREA_SKIPPED && !(area->kind == AREA_FILE && area->shared))
		ret = pages_find(&query);
	if (area->kind == AREA_HEAP)
		add_heap_up_to(&planner, area->end);
	return ret;
}

int copy_plan(struct copy *copy, const struct areas *earlier, struct error *err)
{
	int ret = areas_read(&copy->areas, &copy->process, earlier, &copy->outline, err);

	copy->pieces.len = 0;
	copy->bytes = 0;
	if (ret)
		return ret;
	vec_for_each(area, &copy->areas.list)
		if (plan_area(copy, area))
			return process_lost_thread(copy->process.pid, err);
	return 0;
}

int copy_reserve(struct copy *copy, struct error *err)
{
	u64 likely_bytes = copy->bytes + copy->bytes / 32;

	if (copy->staging && likely_bytes <= copy->capacity)
		return 0;
	big_free(copy->staging);
	copy->capacity = ALIGN(copy->bytes + copy->bytes / 8 + SLACK_BYTES, host_page_size());
	/* The analysis takes up to half as much again. */
	copy->staging = big_alloc_leaving(copy->capacity, copy->bytes / 2, err);
	if (!copy->staging)
		return -ENOMEM;
	/* Else a fork would make every page fault again. */
	madvise(copy->staging, copy->capacity, MADV_DONTFORK);
	memset(copy->staging + copy->bytes, 0, likely_bytes - copy->bytes);
	return 0;
}

static ssize_t read_some(const struct copy *copy, const struct area *area, u64 address, u8 *out,
			 size_t size)
{
	struct iovec local = { out, size }, remote = { (void *)address, size };
	ssize_t done;

	if (area->kind == AREA_SHARED)
		return pread(area->fd, out, size, area->offset + (address - area->start));
	/* process_vm_readv() is faster, but it pins pages, which breaks copy-on-write sharing. */
	if (area->kind == AREA_ANONYMOUS && !area->copy_on_write) {
		done = process_vm_readv(copy->process.tid, &local, 1, &remote, 1, 0);
		if (done > 0)
			return done;
	}
	return pread(copy->process.memory, out, size, address);
}

static void read_piece(struct copy *copy, const struct piece *piece)
{
	u8 *out = copy->staging + piece->staged;

	for (u64 at = piece->start; at < piece->end;) {
		ssize_t done = read_some(copy, piece->area, at, out + (at - piece->start),
					 piece->end - at);

		if (done > 0) {
			at += done;
			continue;
		}
		/* The rest of a file's last page reads as zeros. */
		if (at % host_page_size()) {
			memset(out + (at - piece->start), 0, -at % host_page_size());
		} else {
#pragma omp critical(unreadable)
			vec_push(&copy->unreadable, at);
		}
		at = ALIGN(at + 1, host_page_size());
	}
}

int copy_read(struct copy *copy, u64 deadline_ms, struct error *err)
{
	bool late = false;

	if (copy->bytes > copy->capacity)
		return error_set(err, -ENOBUFS, "process %d grows faster than it can be copied",
				 copy->process.pid);
	copy->unreadable.len = 0;
#pragma omp parallel for schedule(dynamic) reduction(| : late) if (copy->bytes > SLACK_BYTES)
	for (size_t i = 0; i < copy->pieces.len; i++) {
		late = late || now_ms() >= deadline_ms || interrupted();
		if (!late)
			read_piece(copy, &copy->pieces.items[i]);
	}
	if (!process_is_there(&copy->process))
		return process_lost_thread(copy->process.pid, err);
	if (interrupted())
		return error_set(err, -EINTR, "interrupted");
	return late ? error_set(err, -ETIMEDOUT, "the copy took too long") : 0;
}
