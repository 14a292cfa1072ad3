#include "inspector/stats/footprint.h"

#include "inspector/stats/usage.h"
#include "inspector/target/module.h"

/* A range of more pages than this is measured by as many samples. */
#define MAX_SAMPLES 256

static bool is_blank(const u8 *page, u64 size)
{
	return !page[0] && !memcmp(page, page + 1, size - 1);
}

/*
 * Reserved memory that was never touched is in a dump as zeros, and costs the process nothing.
 * Each sample lies at another place within its stretch, so that no pattern in the memory hides.
 */
static u64 written_bytes(const struct segment *segment, u64 start, u64 end, u64 page_size)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): target_seal() has checked it. */
	u64 pages = DIV_ROUND_UP(end - start, page_size);
	u64 stride = DIV_ROUND_UP(pages, MAX_SAMPLES), written = 0;

	for (u64 page = 0; page < pages; page += stride) {
		u64 stretch = MIN(stride, pages - page);
		u64 first = start + page * page_size;
		u64 sample = first + hash_u64(page) % stretch * page_size;

		if (!is_blank(segment->data + (sample - segment->start),
			      MIN(page_size, end - sample)))
			written += MIN(stretch * page_size, end - first);
	}
	return written;
}

/* The same, less the regions of the heap. */
static u64 written_outside(const struct heap *heap, const struct segment *segment)
{
	size_t i = vec_upper_bound(&heap->objects.regions, start, segment->start);
	u64 start = segment->start, written = 0, page_size = heap->target->page_size;

	for (i -= i > 0; start < segment->end; i++) {
		const struct region *region =
			i < heap->objects.regions.len ? &heap->objects.regions.items[i] : NULL;
		u64 end = region ? MIN(ALIGN_DOWN(region->start, page_size), segment->end)
				 : segment->end;

		if (start < end)
			written += written_bytes(segment, start, end, page_size);
		if (!region)
			break;
		start = MAX(start, MAX(region->end, region->limit));
	}
	return written;
}

/* Shared memory has a name too, but no file that its pages could be dropped to. */
static bool is_file(const struct mapping *mapping)
{
	static const char *const not_files[] = { "/memfd:", "/dev/", "/SYSV" };

	for (size_t i = 0; mapping && i < ARRAY_SIZE(not_files); i++) {
		if (starts_with(mapping->module->path, not_files[i]))
			return false;
	}
	return mapping;
}

/* By segment: the lowest stack pointer in it, or 0. */
static u64 *find_stacks(const struct target *target)
{
	u64 *lowest = xcalloc(target->segments.len + 1, sizeof(*lowest));

	vec_for_each(thread, &target->threads) {
		u64 sp = thread_sp(target, thread);
		const struct segment *segment =
			thread->has_regs ? target_segment(target, sp) : NULL;
		u64 *slot = segment ? &lowest[segment - target->segments.items] : NULL;

		if (slot && (!*slot || sp < *slot))
			*slot = sp;
	}
	return lowest;
}

/* A stack has been written to from its top down to the first run of blank pages. */
static u64 stack_bytes(const struct segment *segment, u64 sp, u64 page_size)
{
	u64 low = MAX(ALIGN_DOWN(sp, page_size), segment->start);

	while (low - segment->start >= page_size &&
	       !is_blank(segment->data + (low - page_size - segment->start), page_size))
		low -= page_size;
	return written_bytes(segment, low, segment->end, page_size);
}

static void measure_outside(const struct heap *heap, struct footprint *footprint)
{
	const struct target *target = heap->target;
	u64 *stacks = find_stacks(target);

	footprint->knows_outside = target->segments.len;
	vec_for_each(mapping, &target->mappings) {
		if (is_file(mapping))
			footprint->files += mapping->end - mapping->start;
	}
	vec_for_each(segment, &target->segments) {
		u64 sp = stacks[segment - target->segments.items];

		if (!segment->data || !(segment->flags & (SEGMENT_WRITE | SEGMENT_EXEC)) ||
		    is_file(target_mapping(target, segment->start)))
			continue;
		if (sp)
			footprint->stacks += stack_bytes(segment, sp, target->page_size);
		else if (segment->flags & SEGMENT_EXEC)
			footprint->code += written_outside(heap, segment);
		else
			footprint->anonymous += written_outside(heap, segment);
	}
	free(stacks);
}

static void measure_pinned(const struct heap *heap, struct footprint *footprint)
{
	bool *seen = xcalloc(heap->objects.regions.len + 1, sizeof(*seen));

	vec_for_each(hold, &heap->roots.holds) {
		const struct region *region;
		struct object object;

		if (!(hold->flags & HOLD_PINNED))
			continue;
		object_load(heap, hold->pos, &object);
		region = heap_region_at(heap, object.address);
		if (!region || heap->objects.spaces.items[region->space].flags &
				       (SPACE_LARGE | SPACE_PINNED | SPACE_IMMORTAL))
			continue;
		footprint->nr_pinned++;
		if (!seen[region - heap->objects.regions.items])
			footprint->pinned_free +=
				region->end - region->start - region->used - region->unread;
		seen[region - heap->objects.regions.items] = true;
	}
	free(seen);
}

int heap_footprint(struct heap *heap, bool with_live, struct footprint *footprint,
		   struct error *err)
{
	struct space_usage usage[MAX_SPACES] = {};
	int ret = heap_space_usage(heap, with_live, usage, err);

	if (ret)
		return ret;
	*footprint = (struct footprint){ .unread = heap->objects.unread_bytes };
	for (size_t i = 0; i < heap->objects.spaces.len; i++) {
		footprint->used += usage[i].used;
		footprint->live += usage[i].live;
		footprint->free += usage[i].free;
		if (heap->objects.spaces.items[i].flags & SPACE_LARGE)
			footprint->large_free += usage[i].free;
	}
	if (with_live)
		measure_pinned(heap, footprint);
	measure_outside(heap, footprint);
	return 0;
}
