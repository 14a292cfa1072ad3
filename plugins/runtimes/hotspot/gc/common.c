/* What several collectors do alike. */
#include "plugins/runtimes/hotspot/gc/internal.h"

/* From this JDK on, a full GC stores a forwarding address as a word offset into the heap. */
#define FIRST_JDK_WITH_PACKED_DESTINATIONS 24
#define DESTINATION_SHIFT		   2

/* A table is rounded up to whole pages, which may be huge. */
#define MAX_ROUNDING (2 * MiB)

int attach_pausing(struct jvm *jvm, struct error *err)
{
	u64 entered, left;

	if (jvm->pause == PAUSE_UNKNOWN &&
	    jvm_counter(jvm, "sun.gc.collector.1.lastEntryTime", &entered) &&
	    jvm_counter(jvm, "sun.gc.collector.1.lastExitTime", &left))
		jvm->pause = entered > left ? PAUSE_FULL : PAUSE_YOUNG;
	jvm->copying = jvm->pause == PAUSE_YOUNG;
	jvm->has_eden = true;
	return 0;
}

/* A mixed G1 collection also copies out of old regions. REGION_DEBRIS is enough for those. */
u32 motion_flags(const struct jvm *jvm, int generation)
{
	if (jvm->pause == PAUSE_NONE)
		return 0;
	return generation == YOUNG || jvm->pause != PAUSE_YOUNG ? REGION_CONDEMNED : REGION_DEBRIS;
}

bool has_unloaded_classes(struct jvm *jvm)
{
	u64 unloaded;

	return !jvm_counter(jvm, "java.cls.unloadedClasses", &unloaded) || unloaded;
}

/* A running thread may have allocated memory that is not yet an object or a TLAB. */
static bool has_running_threads(struct jvm *jvm)
{
	struct peek p = jvm_peek(jvm);

	vec_for_each(thread, &jvm->java.threads)
		if (thread_is_running(&p, thread->native))
			return true;
	return false;
}

void expect_debris(struct jvm *jvm, bool is_copying)
{
	if (!is_copying && !has_unloaded_classes(jvm) && !has_running_threads(jvm))
		return;
	vec_for_each(region, &jvm->heap->objects.regions)
		region->flags |= REGION_DEBRIS;
}

bool is_table(const struct jvm *jvm, struct range table, u64 bytes_per_byte)
{
	u64 size = table.end - table.start, wanted = jvm->limit / bytes_per_byte;

	return table.start && !((table.start | table.end) % jvm->heap->target->page_size) &&
	       size >= wanted && size - wanted <= MAX_ROUNDING;
}

int counted_tenuring_age(struct jvm *jvm)
{
	u64 age;

	return jvm_counter(jvm, "sun.gc.policy.tenuringThreshold", &age) ? (int)MIN(age, INT8_MAX)
									 : 0;
}

void add_card_table(struct peek *p, struct range_vec *tables)
{
	u64 barriers = peek_u64(p, STATIC, "BarrierSet::_barrier_set");
	u64 table = peek_u64(p, barriers, "CardTableBarrierSet::_card_table");
	u64 cards = peek_u64(p, table, "CardTable::_byte_map");
	u64 size = peek_u64(p, table, "CardTable::_byte_map_size");

	if (!p->mem.failed)
		ranges_add(tables, cards, cards + size);
}

/* Where a full GC will move the object, or 0 if it stays, is dead or has only been marked. */
static u64 destination_of(const struct jvm *jvm, const struct object *object, bool marks_in_header)
{
	u64 mark = load64(object->data);

	if ((mark & LOCK_MASK) != LOCK_FORWARDED)
		return 0;
	if (jvm->major < FIRST_JDK_WITH_PACKED_DESTINATIONS)
		return ALIGN_DOWN(mark, WORD);
	if (jvm->compact_headers)
		mark %= BIT(jvm->heap->runtime.encoding.key_shift);
	/* An object that is only marked would look as if it moved to the start of the heap. */
	if (mark == LOCK_FORWARDED && marks_in_header)
		return 0;
	return jvm->reserved.start + (mark >> DESTINATION_SHIFT) * WORD;
}

void add_destinations(struct jvm *jvm, bool marks_in_header)
{
	struct heap *heap = jvm->heap;
	struct object object;

	vec_for_each(region, &heap->objects.regions) {
		if (!(region->flags & REGION_MOVING))
			continue;
		for_each_object_in(object, objects_in_region(heap, region, ALL_OBJECTS)) {
			u64 to = destination_of(jvm, &object, marks_in_header);

			if (to)
				heap_add_move(heap,
					      (struct move){ object.address, to, object.size });
		}
	}
}

bool list_destinations(struct jvm *jvm)
{
	add_destinations(jvm, false);
	return true;
}
