#include "inspector/stats/ledger.h"

#include "inspector/heap/runtime_memory.h"
#include "inspector/load/load.h"
#include "inspector/target/allocator.h"
#include "inspector/target/module.h"

/* The runtimes themselves allocate up to about this much. */
#define LARGE_MALLOC_BYTES (64 * MiB)
/* The thread pointer lies within this distance of the top of the thread's stack. */
#define THREAD_CONTROL_BYTES (4 * KiB)

static const struct {
	const char *key, *name;
} parts[] = {
	[PART_HEAP] = { "heap", "managed heap" },
	[PART_HEAP_FREE] = { "heap_free", "free space of the collector" },
	[PART_GC_TABLES] = { "gc_tables", "tables of the collector" },
	[PART_METADATA] = { "metadata", "metadata of types" },
	[PART_CODE] = { "code", "generated code" },
	[PART_STACKS] = { "stacks", "thread stacks" },
	[PART_MALLOC_USED] = { "malloc_used", "malloc in use" },
	[PART_MALLOC_FREE] = { "malloc_free", "free memory of malloc" },
	[PART_MALLOC] = { "malloc", "malloc" },
	[PART_FILES] = { "files", "mapped files" },
	[PART_OTHER] = { "other", "other anonymous or shared memory" },
};

const char *part_key(enum part part)
{
	return parts[part].key;
}

const char *part_name(const struct ledger *ledger, enum part part)
{
	return part == PART_METADATA && ledger->metadata_name ? ledger->metadata_name
							      : parts[part].name;
}

/* What an estimate knows of a range without reading it. */
enum presence {
	PRESENCE_UNKNOWN,
	PRESENCE_ALL,
	PRESENCE_HALF,
	PRESENCE_NONE,
};

struct survey {
	struct ledger *ledger;
	struct target *target;
	struct range_vec unclaimed;
};

/* Give @part what no other part has of @ranges, and free them. Returns the resident bytes. */
static u64 claim(struct survey *s, enum part part, struct range_vec *ranges, enum presence presence)
{
	struct range_vec taken = {};
	u64 bytes = 0;

	ranges_merge(ranges);
	ranges_take(&s->unclaimed, ranges, &taken);
	if (s->ledger->measured || presence == PRESENCE_UNKNOWN)
		bytes = resident_in_ranges(s->target, &taken);
	else if (presence != PRESENCE_NONE)
		bytes = ranges_size(&taken) / (presence == PRESENCE_HALF ? 2 : 1);
	vec_for_each(range, &taken)
		vec_push(&s->ledger->ranges[part], *range);
	s->ledger->parts[part] += bytes;
	s->ledger->resident += bytes;
	vec_free(&taken);
	vec_free(ranges);
	return bytes;
}

/* Free chunks of less than a page share their pages with chunks in use, so they are resident. */
static void split_malloc(struct survey *s, const struct malloc_heap *heap)
{
	u64 *bytes = s->ledger->parts;
	u64 small = heap->free - MIN(heap->free, ranges_size(&heap->holes)) + heap->cached;
	u64 free = resident_in_ranges(s->target, &heap->holes) + small;

	bytes[PART_MALLOC_FREE] = MIN(free, bytes[PART_MALLOC]);
	bytes[PART_MALLOC_USED] = bytes[PART_MALLOC] - bytes[PART_MALLOC_FREE];
	bytes[PART_MALLOC] = 0;
}

static int claim_malloc(struct survey *s, enum malloc_detail detail, struct error *err)
{
	struct malloc_heap *heap = target_malloc(s->target);
	struct range_vec areas = {};
	bool split;
	int ret;

	if (!heap)
		return 0;
	split = detail == MALLOC_ALWAYS ||
		(detail == MALLOC_IF_LARGE && heap->system >= LARGE_MALLOC_BYTES);
	ret = split ? malloc_walk(s->target, heap, err) : 0;
	vec_for_each(area, &heap->areas)
		vec_push(&areas, *area);
	claim(s, PART_MALLOC, &areas, PRESENCE_UNKNOWN);
	if (split && heap->walked)
		split_malloc(s, heap);
	return ret;
}

/* A large array gets fresh pages, which cost nothing until they are written. Small ones seldom do. */
static void claim_regions(struct survey *s, const struct heap *heap, bool writes_objects)
{
	struct range_vec written = {}, large = {}, rest = {};

	vec_for_each(region, &heap->objects.regions) {
		bool is_large = heap->objects.spaces.items[region->space].flags & SPACE_LARGE;

		if (heap->objects.spaces.items[region->space].flags & SPACE_NATIVE)
			continue;
		ranges_add(is_large && !writes_objects ? &large : &written, region->start,
			   region->end);
		ranges_add(&rest, region->end, region->limit);
	}
	claim(s, PART_HEAP, &written, PRESENCE_ALL);
	claim(s, PART_HEAP, &large, PRESENCE_UNKNOWN);
	claim(s, PART_HEAP_FREE, &rest, PRESENCE_UNKNOWN);
}

/* Shared memory has a name too, but no file that its pages could be dropped to. */
static bool is_file(const struct mapping *mapping)
{
	static const char *const not_files[] = { "/memfd:", "/dev/", "/SYSV", "/anon_hugepage" };

	for (size_t i = 0; mapping && i < ARRAY_SIZE(not_files); i++) {
		if (starts_with(mapping->module->path, not_files[i]))
			return false;
	}
	return mapping;
}

static void claim_code(struct survey *s)
{
	u64 vdso = target_auxv(s->target, AT_SYSINFO_EHDR);
	struct range_vec code = {};

	vec_for_each(segment, &s->target->segments)
		if (segment->flags & SEGMENT_EXEC && segment->start != vdso &&
		    !is_file(target_mapping(s->target, segment->start)))
			ranges_add(&code, segment->start, segment->end);
	claim(s, PART_CODE, &code, PRESENCE_UNKNOWN);
}

static void claim_runtime(struct survey *s, struct heap *heap)
{
	struct runtime_memory memory = {};

	for_each_runtime(runtime, heap) {
		vec_for_each(range, &runtime->reserved)
			vec_push(&memory.heap, *range);
		if (runtime->ops->list_memory)
			runtime->ops->list_memory(heap, &memory);
	}
	s->ledger->metadata_name = memory.metadata_name;
	claim_regions(s, heap, memory.writes_objects);
	s->ledger->free_regions = claim(s, PART_HEAP_FREE, &memory.heap, PRESENCE_UNKNOWN);
	claim(s, PART_GC_TABLES, &memory.tables, PRESENCE_UNKNOWN);
	claim(s, PART_METADATA, &memory.metadata, PRESENCE_UNKNOWN);
}

/* @heap is last, since some of the ledger's members are about it alone. */
static void claim_runtimes(struct survey *s, struct heap *heap)
{
	for_each_neighbour(other, heap) if (!heap_regions(other, NULL)) claim_runtime(s, other);
	s->ledger->other_heaps = ledger_heap(s->ledger);
	s->ledger->others_free = s->ledger->parts[PART_HEAP_FREE];
	claim_runtime(s, heap);
}

/*
 * The kernel joins a stack with whatever lies above it. A thread's ends at its thread pointer, and
 * the first thread's holds the auxiliary vector's strings. Any other, such as a coroutine's, is unknown.
 */
static u64 stack_top(const struct target *target, const struct thread *thread,
		     const struct segment *segment)
{
	u64 sp = thread_sp(target, thread), pointer = thread->thread_pointer;

	if (pointer > sp && pointer < segment->end)
		return MIN(ALIGN(pointer + THREAD_CONTROL_BYTES / 2, target->page_size),
			   segment->end);
	if (target_segment(target, target_auxv(target, AT_PLATFORM)) == segment)
		return segment->end;
	return 0;
}

/* A stack has been written to from its top down to the first blank page. */
static u64 stack_low_mark(const struct target *target, const struct segment *segment, u64 sp,
			  u64 *budget)
{
	u64 low = MAX(ALIGN_DOWN(sp, target->page_size), segment->start);

	for (; *budget && low - segment->start >= target->page_size &&
	       page_is_written(target, low - 1);
	     --*budget)
		low -= target->page_size;
	return low;
}

/* With @tids NULL, those of all threads. */
static void claim_stacks(struct survey *s, const struct hashmap *tids)
{
	const struct target *target = s->target;
	struct range_vec written = {}, unused = {};
	/* The threads of a damaged dump may all share one stack. */
	u64 budget = s->ledger->measured ? 0 : target->file.size / target->page_size;

	vec_for_each(thread, &target->threads) {
		u64 sp = thread_sp(target, thread), top, low;
		const struct segment *segment =
			thread->has_regs ? target_segment(target, sp) : NULL;

		top = segment ? stack_top(target, thread, segment) : 0;
		if (!top || (tids && !hashmap_find(tids, thread->tid)))
			continue;
		low = stack_low_mark(target, segment, sp, &budget);
		ranges_add(&written, low, top);
		ranges_add(&unused, segment->start, low);
	}
	claim(s, PART_STACKS, &written, PRESENCE_UNKNOWN);
	claim(s, PART_STACKS, &unused, PRESENCE_NONE);
}

static bool is_program(const struct module *module, const struct module *executable)
{
	return module == executable || ends_with(module->name, ".dll") ||
	       ends_with(module->name, ".so") || strstr(module->name, ".so.");
}

/*
 * A dump does not tell which pages of a file had been read. Of programs and libraries that is
 * usually about half; of other files, an estimate has only the pages that can be written.
 */
static void claim_files(struct survey *s)
{
	const struct module *executable = module_main(s->target);
	struct range_vec programs = {}, writable = {}, all = {};

	vec_for_each(mapping, &s->target->mappings) {
		const struct segment *segment = target_segment(s->target, mapping->start);

		if (!is_file(mapping))
			continue;
		ranges_add(&all, mapping->start, mapping->end);
		if (is_program(mapping->module, executable))
			ranges_add(&programs, mapping->start, mapping->end);
		else if (segment && segment->flags & SEGMENT_WRITE)
			ranges_add(&writable, mapping->start, mapping->end);
	}
	s->ledger->file_bytes = ranges_size(&all);
	claim(s, PART_FILES, &programs, PRESENCE_HALF);
	claim(s, PART_FILES, &writable, PRESENCE_UNKNOWN);
	claim(s, PART_FILES, &all, PRESENCE_NONE);
}

static void claim_rest(struct survey *s)
{
	struct range_vec mapped = {}, all = {};

	/* createdump adds a read-only page of its own. */
	vec_for_each(segment, &s->target->segments)
		if (segment->flags & SEGMENT_WRITE ||
		    (segment->flags & SEGMENT_READ &&
		     segment->end - segment->start > s->target->page_size))
			ranges_add(&mapped, segment->start, segment->end);
	claim(s, PART_OTHER, &mapped, PRESENCE_UNKNOWN);
	/* Pages can be resident though they cannot be read, or were mapped just after the copy. */
	for (size_t i = 0; s->ledger->measured && i < s->unclaimed.len; i++)
		if (resident_bytes(s->target, s->unclaimed.items[i].start,
				   s->unclaimed.items[i].end))
			vec_push(&all, s->unclaimed.items[i]);
	claim(s, PART_OTHER, &all, PRESENCE_NONE);
}

int ledger_make(struct ledger *ledger, struct target *target, struct heap *heap,
		enum malloc_detail detail, struct error *err)
{
	struct survey s = { ledger, target };
	int ret = heap ? heap_regions(heap, err) : 0;

	*ledger = (struct ledger){ target->segments.len, resident_is_measured(target) };
	if (ret || !ledger->known)
		return ret;
	ranges_add(&s.unclaimed, 0, UINT64_MAX);
	/* A stack, or anything else, that was allocated with malloc counts as malloc's. */
	ret = claim_malloc(&s, detail, err);
	claim_code(&s);
	if (heap)
		claim_runtimes(&s, heap);
	claim_files(&s);
	claim_stacks(&s, NULL);
	claim_rest(&s);
	for (enum part part = 0; part < NR_PARTS; part++)
		ranges_merge(&ledger->ranges[part]);
	vec_free(&s.unclaimed);
	return ret;
}

u64 ledger_stacks_of(struct target *target, const struct hashmap *tids)
{
	struct ledger ledger = { .measured = resident_is_measured(target) };
	struct survey s = { &ledger, target };

	ranges_add(&s.unclaimed, 0, UINT64_MAX);
	claim_stacks(&s, tids);
	vec_free(&s.unclaimed);
	ledger_free(&ledger);
	return ledger.resident;
}

void ledger_free(struct ledger *ledger)
{
	for (enum part part = 0; part < NR_PARTS; part++)
		vec_free(&ledger->ranges[part]);
}
