/* G1: regions of one size, each of which is young, old, or part of a humongous object. */
#include "plugins/runtimes/hotspot/gc/internal.h"

#define G1_REGION(member) "G1HeapRegion::" member "|HeapRegion::" member
#define G1_TAG(name)	  "G1HeapRegionType::" name "|HeapRegionType::" name
/* Not exported: HeapRegion::_pre_dummy_top, after which come a pointer, an index and the type. */
#define FILLER_BEFORE_TYPE (2 * WORD + sizeof(u32))

struct g1_spaces {
	u32 eden, survivor, old, humongous, unassigned;
	u32 open_archive, closed_archive; /* up to JDK 20 */
	bool has_debris;
};

struct g1_region {
	u64 bottom, top, end;
	u32 tag;
	u64 filler; /* in a young region: where the JVM has filled the rest, or 0 */
};

/* Bytes of heap for each card, and for each byte of a mark bitmap. */
#define BYTES_PER_CARD	    512
#define BYTES_PER_MARK_BYTE 64
/* Not exported: G1's manager of regions has pointers to its tables' mappers among these words. */
#define G1_MANAGER_WORDS 24
/* Within a mapper, after its vtable and its listener: the bounds of its reservation. */
#define MAPPER_BOUNDS (2 * WORD)

/* False if the region is not committed. */
static bool read_g1_region(struct peek *p, u64 table, u64 index, struct g1_region *out)
{
	u64 region = read_u64(&p->mem, table + index * WORD);

	if (!region)
		return false;
	out->bottom = peek_u64(p, region, G1_REGION("_bottom") "|Space::_bottom");
	out->top = peek_u64(p, region, G1_REGION("_top") "|G1ContiguousSpace::_top");
	out->end = peek_u64(p, region, G1_REGION("_end") "|Space::_end");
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

/* The JVM pads the last region with a filler array, which is not one of the program's objects. */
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
	} else if (spaces->has_debris) {
		flags = REGION_DEBRIS;
	}
	flags |= motion_flags(p->jvm, heap->objects.spaces.items[space].generation);
	heap_add_region(heap, space, region->bottom, top, region->end, flags);
}

/* G1 sizes the survivor space for each GC, and publishes only the part that it aims to fill. */
static u64 g1_survivor_room(struct jvm *jvm)
{
	u32 percent = jvm_flag(jvm, "TargetSurvivorRatio");
	u64 desired;

	if (!percent || !jvm_counter(jvm, "sun.gc.policy.desiredSurvivorSize", &desired))
		return 0;
	return desired * 100 / percent;
}

static void list_g1(struct peek *p)
{
	u64 table = p->jvm->collected + peek_export(p, "G1CollectedHeap::_hrm") +
		    peek_export(p, "G1HeapRegionManager::_regions|HeapRegionManager::_regions");
	u64 regions = peek_u64(p, table, "G1HeapRegionTable::_base");
	u64 count = peek_u64(p, table, "G1HeapRegionTable::_length");
	u64 continues = peek_export(p, G1_TAG("ContinuesHumongousTag"));
	struct g1_spaces spaces = add_g1_spaces(p->jvm->heap);
	struct g1_region region, next;

	/* Marking unloads classes, and leaves their dead instances until their region is collected. */
	spaces.has_debris = has_unloaded_classes(p->jvm);
	p->jvm->heap->runtime.tenuring_age = counted_tenuring_age(p->jvm);
	p->jvm->heap->runtime.survivor_room = g1_survivor_room(p->jvm);
	p->mem.failed |= count > MAX_GC_REGIONS;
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

static void add_g1_tables(struct peek *p, struct range_vec *tables)
{
	struct target *target = p->mem.target;
	u64 manager = p->jvm->collected + peek_export(p, "G1CollectedHeap::_hrm");
	u64 mappers[G1_MANAGER_WORDS];

	target_read(target, manager, mappers, sizeof(mappers));
	for (size_t i = 0; i < ARRAY_SIZE(mappers); i++) {
		struct range table;

		if (target_read(target, mappers[i] + MAPPER_BOUNDS, &table, sizeof(table)) &&
		    (is_table(p->jvm, table, BYTES_PER_CARD) ||
		     is_table(p->jvm, table, BYTES_PER_MARK_BYTE)))
			ranges_add(tables, table.start, table.end);
	}
	add_card_table(p, tables);
}

static const struct collector_ops g1_ops = {
	.flag = "UseG1GC",
	.name = "G1",
	.attach = attach_pausing,
	.list_regions = list_g1,
	.list_moves = list_destinations,
	.list_tables = add_g1_tables,
};
REGISTER_COLLECTOR(g1_ops);
