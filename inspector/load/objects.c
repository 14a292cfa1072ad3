/* Having each runtime's producer find its objects, and saying what is missing of them. */
#include "inspector/base/cgroup.h"
#include "inspector/heap/count.h"
#include "inspector/load/internal.h"

#define ANALYSIS_BYTES_PER_OBJECT 28

#define WHAT_CORES_LACK                                                                            \
	"memory that is marked MADV_DONTDUMP, as a collector marks parts of its heap when memory " \
	"is short, and files that coredump_filter excludes; 'heapscope snapshot' saves them all"

static void clear_counts(struct heap *heap)
{
	heap->objects.counted = false;
	heap->map->large.len = 0;
	for_each_type(type, heap)
		type->count = type->bytes = 0;
	vec_for_each(space, &heap->objects.spaces)
		space->objects = space->used = 0;
	vec_for_each(region, &heap->objects.regions)
		region->objects = region->used = 0;
}

void heap_add_counts(struct heap *heap, u64 spaces)
{
	struct counts counts;

	counts_init(&counts, heap, ALL_OBJECTS, spaces, true);
	for_each_type(type, heap) {
		type->count += counts.by_type[type->id].objects;
		type->bytes += counts.by_type[type->id].bytes;
	}
	vec_for_each(piece, &counts.pieces) {
		heap->objects.spaces.items[piece->space].objects += piece->count.objects;
		heap->objects.spaces.items[piece->space].used += piece->count.bytes;
		if (piece->region) {
			piece->region->objects += piece->count.objects;
			piece->region->used += piece->count.bytes;
		}
	}
	counts_deinit(&counts);
}

/* The kernel lists such memory without its bytes. gcore does not list it, and nor do mini dumps. */
static bool lists_without_bytes(const struct target *target, const struct region *region)
{
	const struct segment *segments = target->segments.items;

	for (size_t i = vec_upper_bound(&target->segments, end, region->start);
	     i < target->segments.len && segments[i].start < region->end; i++)
		if (!segments[i].data && !(segments[i].flags & SEGMENT_CUT))
			return true;
	return false;
}

static const char *why_unread(const struct heap *heap)
{
	const struct target *target = heap->target;

	if (heap->objects.nr_faults)
		return "damaged or missing ('heapscope verify' says where)";
	if (target->was_live)
		return "not readable in the process";
	vec_for_each(region, &heap->objects.regions)
		if (region->unread && lists_without_bytes(target, region))
			return "not in the dump: it leaves out " WHAT_CORES_LACK;
	return target->memory_cut ? "not in the dump"
				  : "not in the dump; gcore leaves out " WHAT_CORES_LACK;
}

/* A record in a file may be much larger than its object was. */
static bool exceeds_memory(const struct heap *heap)
{
	const struct mapped_file *file = &heap->target->file;
	u64 bytes = heap_is_in_place(heap) ? heap->objects.bytes : file->size;

	return file->data &&
	       bytes + heap->objects.count * ANALYSIS_BYTES_PER_OBJECT > memory_headroom();
}

static int sum_up(struct heap *heap, struct error *err)
{
	double read;

	vec_for_each(type, &heap->types.list) {
		heap->objects.count += (*type)->count;
		heap->objects.bytes += (*type)->bytes;
	}
	vec_for_each(region, &heap->objects.regions)
		heap->objects.unread_bytes += region->unread;
	if (heap->objects.count > MAX_OBJECTS)
		return error_set(err, -E2BIG, "the heap has more than the limit of %s objects",
				 format_count(MAX_OBJECTS).text);
	heap->map->on_disk = exceeds_memory(heap);
	if (!heap->objects.unread_bytes)
		return 0;
	if (!heap->objects.count && !heap->moving)
		return error_set(err, -ENODATA, "'%s' holds none of the heap's memory%s",
				 heap->target->name,
				 heap->target->cut_bytes
					 ? ", as it is cut short; take or copy the dump again"
					 : "; take a dump that includes the heap");
	read = 1 - (double)heap->objects.unread_bytes / heap->objects.region_bytes;
	heap_lacks(heap, LACKS_OBJECTS, "%.1f%% of the heap was read; the other %s are %s",
		   (u32)(read * 1000) / 10.0, format_bytes(heap->objects.unread_bytes).text,
		   why_unread(heap));
	return 0;
}

static int make_map(struct heap *heap, struct error *err)
{
	for_each_runtime(runtime, heap) {
		int ret = runtime->ops->producer->cover(runtime, err);

		if (ret)
			return ret;
	}
	return map_index(heap, err);
}

/* After an interruption, so that the next try starts from nothing. */
static void forget_objects(struct heap *heap)
{
	memset(heap->map->words, 0, heap->map->nr_positions / 32 * sizeof(*heap->map->words));
	clear_counts(heap);
	vec_for_each(region, &heap->objects.regions)
		region->unread = 0;
	heap->objects.faults.len = heap->objects.nr_faults = heap->map->nr_debris = 0;
}

static int rescue_from_debris(struct heap *heap, struct error *err)
{
	int ret = heap_list_roots(heap, err);

	if (ret)
		return ret;
	heap_rescue(heap);
	if (heap->map->nr_debris)
		target_warn(
			heap->target,
			"some objects cannot be read, which is normal for dead objects of unloaded types and for partly allocated objects; they are counted as free space");
	return 0;
}

static bool may_have_missed_objects(const struct heap *heap)
{
	vec_for_each(region, &heap->objects.regions)
		if (region->flags & REGION_UNSURE)
			return true;
	return heap->map->nr_debris;
}

static void count_again(struct heap *heap)
{
	clear_counts(heap);
	heap_add_counts(heap, ALL_SPACES);
	vec_sort(&heap->map->large, compare_u64);
}

static int find_objects(struct heap *heap, struct error *err)
{
	if (heap->runtime.ops->count_objects)
		clear_counts(heap);
	for_each_runtime(runtime, heap) {
		int ret = runtime->ops->producer->find_objects(runtime, err);

		if (ret == -EINTR)
			forget_objects(heap);
		if (ret)
			return ret;
	}
	vec_sort(&heap->objects.faults, compare_u64);
	vec_sort(&heap->map->large, compare_u64);
	if (heap->moving || may_have_missed_objects(heap)) {
		int ret = heap->moving ? heap_settle(heap, err) : rescue_from_debris(heap, err);

		if (ret)
			return ret;
		count_again(heap);
	}
	if (heap_close_open_ends(heap))
		count_again(heap);
	return sum_up(heap, err);
}

int heap_load_objects(struct heap *heap, struct error *err)
{
	int ret = heap_regions(heap, err);

	if (!ret)
		ret = heap_run_once(heap, STAGE_MAPPED, make_map, err);
	return ret ? ret : heap_run_once(heap, STAGE_WALKED, find_objects, err);
}

int heap_count_objects(struct heap *heap, struct error *err)
{
	const struct runtime_ops *ops = heap->runtime.ops;

	if (!heap->objects.counted && ops->count_objects && !heap->stages.done[STAGE_REGIONS] &&
	    !heap->stages.failures[STAGE_REGIONS])
		heap->objects.counted = ops->count_objects(heap);
	return heap->objects.counted ? 0 : heap_load_objects(heap, err);
}

int heap_walk(struct heap *heap, struct error *err)
{
	heap_rely_on(heap, LACKS_OBJECTS);
	return heap_load_objects(heap, err);
}
