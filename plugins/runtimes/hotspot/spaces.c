/* Where each collector keeps its objects, and where threads are about to put more. */
#include "plugins/runtimes/hotspot/jvm.h"

#define MAX_G1_REGIONS (1u << 22)
#define YOUNG	       0
#define OLD	       1

/* How far below the top of eden a thread may be making an object outside its buffer. */
#define FRONTIER_BYTES (64 * KiB)
/* Every collector adds this space first. */
#define EDEN 0

#define G1_REGION(member) "G1HeapRegion::" member "|HeapRegion::" member
#define G1_TAG(name)	  "G1HeapRegionType::" name "|HeapRegionType::" name
/* Not exported: HeapRegion::_pre_dummy_top, after which come a pointer, an index and the type. */
#define FILLER_BEFORE_TYPE (2 * WORD + sizeof(u32))

struct g1_spaces {
	u32 eden, survivor, old, humongous, unassigned;
	u32 open_archive, closed_archive; /* up to JDK 20 */
};

struct g1_region {
	u64 bottom, top, end;
	u32 tag;
	u64 filler; /* in a young region: where the JVM has filled the rest, or 0 */
};

static bool has_plain_fillers(const struct jvm *jvm)
{
	return jvm->major < FIRST_JDK_WITH_FILLER_CLASSES;
}

/* A young collection of G1 may also copy out of old regions, which needs no more than this. */
static u32 motion_flags(const struct jvm *jvm, int generation)
{
	if (jvm->pause == PAUSE_NONE)
		return 0;
	return generation == YOUNG || jvm->pause != PAUSE_YOUNG ? REGION_CONDEMNED : REGION_DEBRIS;
}

/* False if the region is not committed. */
static bool read_g1_region(struct peek *p, u64 table, u64 index, struct g1_region *out)
{
	u64 region = read_u64(&p->mem, table + index * WORD);

	if (!region)
		return false;
	out->bottom = peek_u64(p, region, G1_REGION("_bottom"));
	out->top = peek_u64(p, region, G1_REGION("_top"));
	out->end = peek_u64(p, region, G1_REGION("_end"));
	out->tag = peek_u32(p, region + peek_export(p, G1_REGION("_type")), G1_TAG("_tag"));
	out->filler = has_plain_fillers(p->jvm)
			      ? read_u64(&p->mem, region + peek_export(p, G1_REGION("_type")) -
							  FILLER_BEFORE_TYPE)
			      : 0;
	return !p->mem.failed;
}

/* Where the objects of a young region end. */
static u64 young_top(struct jvm *jvm, const struct g1_region *region)
{
	bool filled = region->filler > region->bottom && region->top == region->end &&
		      region->filler < region->end &&
		      jvm_size_at(jvm->heap, region->filler) == region->end - region->filler;

	return filled ? region->filler : region->top;
}

static struct g1_spaces add_g1_spaces(struct heap *heap)
{
	struct g1_spaces spaces = {};

	spaces.eden = runtime_add_space(&heap->runtime, "eden", YOUNG, SPACE_AGED);
	spaces.survivor = runtime_add_space(&heap->runtime, "survivor", YOUNG, SPACE_AGED);
	spaces.old = runtime_add_space(&heap->runtime, "old", OLD, 0);
	spaces.humongous = runtime_add_space(&heap->runtime, "humongous", OLD, SPACE_LARGE);
	if (jvm_exports(heap->runtime.private, G1_TAG("ArchiveMask"))) {
		spaces.open_archive = runtime_add_space(&heap->runtime, "open archive", OLD, 0);
		spaces.closed_archive =
			runtime_add_space(&heap->runtime, "closed archive", OLD, SPACE_IMMORTAL);
	}
	spaces.unassigned = runtime_add_space(&heap->runtime, "unassigned", -1, 0);
	return spaces;
}

/* The JVM fills the rest of the last region with an array that is no object of the program's. */
static void add_humongous(struct jvm *jvm, u32 space, const struct g1_region *regions)
{
	u64 size = jvm_size_at(jvm->heap, regions->bottom), end = regions->top;

	if (size && size <= end - regions->bottom)
		end = regions->bottom + size;
	heap_add_region(jvm->heap, space, regions->bottom, end, regions->end,
			motion_flags(jvm, OLD));
}

static void add_g1_region(struct peek *p, const struct g1_spaces *spaces,
			  const struct g1_region *region)
{
	struct heap *heap = p->jvm->heap;
	u32 space = spaces->old, flags = 0;
	u64 top = region->top;

	if (region->tag == peek_export(p, G1_TAG("StartsHumongousTag"))) {
		add_humongous(p->jvm, spaces->humongous, region);
		return;
	}
	if (region->tag == peek_export(p, G1_TAG("FreeTag"))) {
		/* The table still lists a region that was given back to the system. */
		const struct segment *segment = target_segment(heap->target, region->bottom);

		if (segment && segment->flags & SEGMENT_WRITE)
			heap_add_region(heap, spaces->unassigned, region->bottom, region->bottom,
					region->end, motion_flags(p->jvm, OLD));
		return;
	}
	if (region->tag == peek_export(p, G1_TAG("EdenTag"))) {
		space = spaces->eden;
		top = young_top(p->jvm, region);
	} else if (region->tag == peek_export(p, G1_TAG("SurvTag"))) {
		space = spaces->survivor;
		flags = has_plain_fillers(p->jvm) ? REGION_FILLERS : 0;
	} else if (spaces->open_archive && region->tag & peek_export(p, G1_TAG("ArchiveMask"))) {
		space = region->tag & 1 ? spaces->closed_archive : spaces->open_archive;
	} else if (p->jvm->has_debris) {
		flags = REGION_DEBRIS;
	}
	flags |= motion_flags(p->jvm, heap->objects.spaces.items[space].generation);
	heap_add_region(heap, space, region->bottom, top, region->end, flags);
}

/* G1 sets it anew for each collection, and publishes only the share that it means to fill. */
static u64 g1_survivor_room(struct jvm *jvm)
{
	u32 percent = jvm_flag(jvm, "TargetSurvivorRatio");
	u64 desired;

	if (!percent || !jvm_counter(jvm, "sun.gc.policy.desiredSurvivorSize", &desired))
		return 0;
	return desired * 100 / percent;
}

static void list_g1(struct peek *p, u64 collected)
{
	u64 table = collected + peek_export(p, "G1CollectedHeap::_hrm") +
		    peek_export(p, "G1HeapRegionManager::_regions|HeapRegionManager::_regions");
	u64 regions = peek_u64(p, table, "G1HeapRegionTable::_base");
	u64 count = peek_u64(p, table, "G1HeapRegionTable::_length");
	u64 continues = peek_export(p, G1_TAG("ContinuesHumongousTag"));
	struct g1_spaces spaces = add_g1_spaces(p->jvm->heap);
	struct g1_region region, next;
	u64 unloaded;

	/* Marking unloads classes, and leaves their dead instances until their region is collected. */
	p->jvm->has_debris =
		!jvm_counter(p->jvm, "java.cls.unloadedClasses", &unloaded) || unloaded;
	p->jvm->heap->runtime.survivor_room = g1_survivor_room(p->jvm);
	p->mem.failed |= count > MAX_G1_REGIONS;
	for (u64 i = 0; i < count && !p->mem.failed; i++) {
		if (!read_g1_region(p, regions, i, &region))
			continue;
		for (; i + 1 < count && read_g1_region(p, regions, i + 1, &next) &&
		       next.tag == continues;
		     i++) {
			region.top = next.top;
			region.end = next.end;
		}
		add_g1_region(p, &spaces, &region);
	}
}

/* How Parallel or Serial names the parts of its heap. */
static const struct generational {
	const char *young, *old, *eden, *from, *to, *old_space, *bottom, *top, *end;
	bool is_static;
} parallel = {
	.young = "ParallelScavengeHeap::_young_gen",
	.old = "ParallelScavengeHeap::_old_gen",
	.eden = "PSYoungGen::_eden_space",
	.from = "PSYoungGen::_from_space",
	.to = "PSYoungGen::_to_space",
	.old_space = "PSOldGen::_object_space",
	.bottom = "MutableSpace::_bottom",
	.top = "MutableSpace::_top",
	.end = "MutableSpace::_end",
	.is_static = true,
}, serial = {
	.young = "SerialHeap::_young_gen|GenCollectedHeap::_young_gen",
	.old = "SerialHeap::_old_gen|GenCollectedHeap::_old_gen",
	.eden = "DefNewGeneration::_eden_space",
	.from = "DefNewGeneration::_from_space",
	.to = "DefNewGeneration::_to_space",
	.old_space = "TenuredGeneration::_the_space",
	.bottom = "ContiguousSpace::_bottom|Space::_bottom",
	.top = "ContiguousSpace::_top",
	.end = "ContiguousSpace::_end|Space::_end",
};

static void add_contiguous(struct peek *p, const struct generational *names, u64 space,
			   const char *name, int generation, u32 flags)
{
	struct heap *heap = p->jvm->heap;
	u32 index = runtime_add_space(&heap->runtime, name, generation,
				      generation == YOUNG ? SPACE_AGED : 0);
	u64 bottom = peek_u64(p, space, names->bottom), top = peek_u64(p, space, names->top);
	u64 end = peek_u64(p, space, names->end);

	if (!p->mem.failed)
		heap_add_region(heap, index, bottom, top, end,
				flags | motion_flags(p->jvm, generation));
}

/* After a full collection, a survivor space may hold objects that have lost their ages. */
static bool last_collection_was_young(struct jvm *jvm)
{
	u64 young, full;

	return jvm_counter(jvm, "sun.gc.collector.0.lastExitTime", &young) &&
	       jvm_counter(jvm, "sun.gc.collector.1.lastExitTime", &full) && young > full;
}

static void list_generations(struct peek *p, const struct generational *names, u64 collected)
{
	u64 base = names->is_static ? STATIC : collected;
	u64 young = peek_u64(p, base, names->young), old = peek_u64(p, base, names->old);
	u64 from = peek_u64(p, young, names->from), to = peek_u64(p, young, names->to);
	bool from_first = peek_u64(p, from, names->bottom) < peek_u64(p, to, names->bottom);
	u32 survivor =
		names == &parallel && has_plain_fillers(p->jvm) && last_collection_was_young(p->jvm)
			? REGION_FILLERS
			: 0;

	add_contiguous(p, names, peek_u64(p, young, names->eden), "eden", YOUNG, 0);
	add_contiguous(p, names, from_first ? from : to, "S0", YOUNG, survivor);
	add_contiguous(p, names, from_first ? to : from, "S1", YOUNG, survivor);
	add_contiguous(p, names, peek_u64(p, old, names->old_space), "old", OLD, 0);
	p->jvm->heap->runtime.survivor_room =
		peek_u64(p, to, names->end) - peek_u64(p, to, names->bottom);
	if (names == &serial)
		p->jvm->heap->runtime.tenuring_age =
			peek_u32(p, young, "DefNewGeneration::_tenuring_threshold");
}

/* The other collectors keep theirs private, but for a counter that each collection updates. */
static int counted_tenuring_age(struct peek *p, u64 collected)
{
	struct jvm *jvm = p->jvm;
	u64 age;

	if (jvm->collector == COLLECTOR_PARALLEL && jvm_flag_is_on(jvm, "UseAdaptiveSizePolicy") &&
	    !peek_u32(p, collected, "CollectedHeap::_total_collections"))
		return jvm_flag(jvm, "InitialTenuringThreshold");
	return jvm_counter(jvm, "sun.gc.policy.tenuringThreshold", &age) ? (int)MIN(age, INT8_MAX)
									 : 0;
}

/* A buffer is longer than it says, by room for a filler or for prefetching. */
static u64 buffer_reserve(struct peek *p)
{
	const struct jvm *jvm = p->jvm;
	u64 alignment = jvm->heap->runtime.encoding.alignment;
	u64 prefetch =
		peek_u32(p, STATIC, "ThreadLocalAllocBuffer::_reserve_for_allocation_prefetch");
	u64 filler = jvm->length_offset + sizeof(u32);

	if (!has_plain_fillers(jvm)) {
		filler = ALIGN(jvm->length_offset, WORD);
		filler = filler > alignment ? filler : 0;
	}
	return ALIGN(MAX(filler, prefetch * WORD), alignment);
}

/* Past its top, a thread's allocation buffer holds whatever was there before. */
static void add_buffer(struct peek *p, u64 thread)
{
	u64 buffer = thread + peek_export(p, "Thread::_tlab");
	u64 start = peek_u64(p, buffer, "ThreadLocalAllocBuffer::_start");
	u64 top = peek_u64(p, buffer, "ThreadLocalAllocBuffer::_top");
	u64 end_field = buffer + peek_export(p, "ThreadLocalAllocBuffer::_end");
	/* A profiler that samples allocations lowers _end. The true one is the word after it. */
	u64 end = read_u64(&p->mem, end_field + WORD);
	u32 state = peek_u32(p, thread, "JavaThread::_thread_state");

	if (p->mem.failed || !start || start > top || top > end)
		return;
	heap_add_gap(p->jvm->heap, top, end + buffer_reserve(p));
	if (state == peek_export(p, "_thread_in_Java") || state == peek_export(p, "_thread_in_vm"))
		vec_push(&p->jvm->filling, (struct range){ start, top });
}

/* The last @bytes of eden, which may have been handed out but not written yet. */
static void add_frontiers(struct jvm *jvm, u64 bytes)
{
	vec_for_each(region, &jvm->heap->objects.regions) {
		u64 depth = MIN(region->end - region->start, bytes);

		if (region->space == EDEN && region->end < region->limit)
			vec_push(&jvm->filling, (struct range){ region->end - depth, region->end });
	}
}

int jvm_list_regions(struct heap *heap, struct error *err)
{
	struct jvm *jvm = heap->runtime.private;
	struct peek p = jvm_peek(jvm);
	u64 collected = peek_u64(&p, STATIC, "Universe::_collectedHeap");
	bool in_vm = false;

	if (jvm->collector == COLLECTOR_G1)
		list_g1(&p, collected);
	else
		list_generations(&p, jvm->collector == COLLECTOR_SERIAL ? &serial : &parallel,
				 collected);
	if (p.mem.failed && !heap->objects.regions.len)
		return error_set(err, -ENODATA, "the collector's own data is missing or damaged");
	if (p.mem.failed)
		heap_lacks(heap, LACKS_ANY, "the collector's list of regions is cut short");
	if (jvm->collector != COLLECTOR_SERIAL)
		heap->runtime.tenuring_age = counted_tenuring_age(&p, collected);

	vec_for_each(thread, &jvm->java.threads) {
		p.mem.failed = false;
		add_buffer(&p, thread->native);
		in_vm |= peek_u32(&p, thread->native, "JavaThread::_thread_state") ==
			 peek_export(&p, "_thread_in_vm");
	}
	if (jvm->pause != PAUSE_NONE)
		return 0;
	/* A collection retires all buffers, and then makes room for the thread that asked for it. */
	if (!heap->objects.gaps.len && jvm_flag_is_on(jvm, "UseTLAB"))
		add_frontiers(jvm, UINT64_MAX);
	else if (in_vm)
		add_frontiers(jvm, FRONTIER_BYTES);
	return 0;
}
