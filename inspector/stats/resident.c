#include "inspector/stats/resident.h"

#include "inspector/base/hashmap.h"
#include "inspector/target/accounting.h"

/* For one piece of a segment: one in each megabyte, but within these bounds. */
#define MIN_SAMPLES 32
#define MAX_SAMPLES 256
/* A set of ranges gets about this many samples in all, but one in every MAX_SHARED_STRIDE pages. */
#define SHARED_SAMPLES	  128
#define MAX_SHARED_STRIDE 256

struct estimate {
	const struct target *target;
	u64 least_stride; /* bytes for which one sample stands */
	u64 pending;	  /* of small pieces, which the next sample stands for too */
	u64 last;	  /* the address of the last of them */
	u64 written;
};

bool resident_is_measured(const struct target *target)
{
	return target->accounting && target->accounting->total.resident;
}

bool page_is_written(const struct target *target, u64 address)
{
	const struct segment *segment = target_segment(target, address);
	u64 start = ALIGN_DOWN(address, target->page_size), size;
	const u8 *page;

	if (!segment || !segment->data || segment->flags & SEGMENT_UNTOUCHED)
		return false;
	size = MIN(segment->end - start, target->page_size);
	if (start < segment->start) {
		size -= segment->start - start;
		start = segment->start;
	}
	page = segment->data + (start - segment->start);
	return page[0] || memcmp(page, page + 1, size - 1) != 0;
}

static void sample_pending(struct estimate *e)
{
	if (e->pending && page_is_written(e->target, e->last))
		e->written += e->pending;
	e->pending = 0;
}

/* Each sample lies at another place within its stretch, so that no pattern in the memory hides. */
static void sample_piece(struct estimate *e, u64 start, u64 size)
{
	u64 samples = MIN(MAX(size / MiB, MIN_SAMPLES), MAX_SAMPLES);
	u64 stride = MAX(ALIGN(size / samples, e->target->page_size), e->least_stride);

	for (u64 done = 0; done < size; done += stride) {
		u64 stretch = MIN(stride, size - done);

		e->pending += stretch;
		e->last = start + done + hash_u64(start + done) % stretch;
		if (e->pending >= e->least_stride)
			sample_pending(e);
	}
}

static void sample_range(struct estimate *e, struct range range)
{
	const struct target *target = e->target;

	for (size_t i = vec_upper_bound(&target->segments, end, range.start);
	     i < target->segments.len && target->segments.items[i].start < range.end; i++) {
		const struct segment *segment = &target->segments.items[i];
		u64 start = MAX(range.start, segment->start);

		if (segment->data)
			sample_piece(e, start, MIN(range.end, segment->end) - start);
	}
}

u64 resident_in_ranges(const struct target *target, const struct range_vec *ranges)
{
	struct estimate e = { target };
	u64 bytes = 0;

	if (resident_is_measured(target)) {
		vec_for_each(range, ranges)
			bytes += accounting_resident(target->accounting, range->start, range->end);
		return bytes;
	}
	/* A few vast ranges must not thin out the samples of the small ones beside them. */
	vec_for_each(range, ranges)
		bytes += MIN(target_dumped_bytes(target, range->start, range->end),
			     MIN_SAMPLES * target->page_size);
	e.least_stride = MIN(ALIGN(bytes / SHARED_SAMPLES + 1, target->page_size),
			     MAX_SHARED_STRIDE * target->page_size);
	vec_for_each(range, ranges)
		if (range->start < range->end)
			sample_range(&e, *range);
	sample_pending(&e);
	return e.written;
}

u64 resident_bytes(const struct target *target, u64 start, u64 end)
{
	return resident_in_ranges(target,
				  &(struct range_vec){ &(struct range){ start, end }, 1, 1 });
}
