/* The Serial collector. */
#include "plugins/runtimes/hotspot/gc/internal.h"

static const struct generation_names names = {
	.eden = "DefNewGeneration::_eden_space",
	.from = "DefNewGeneration::_from_space",
	.to = "DefNewGeneration::_to_space",
	.old_space = "TenuredGeneration::_the_space",
	.bottom = "ContiguousSpace::_bottom|Space::_bottom",
	.top = "ContiguousSpace::_top",
	.end = "ContiguousSpace::_end|Space::_end",
};

static void list_serial(struct peek *p)
{
	u64 collected = p->jvm->collected;
	u64 young = peek_u64(p, collected, "SerialHeap::_young_gen|GenCollectedHeap::_young_gen");
	u64 old = peek_u64(p, collected, "SerialHeap::_old_gen|GenCollectedHeap::_old_gen");

	list_generations(p, &names, young, old, 0);
	p->jvm->heap->runtime.tenuring_age =
		peek_u32(p, young, "DefNewGeneration::_tenuring_threshold");
}

static bool list_moves(struct jvm *jvm)
{
	add_destinations(jvm, true);
	return true;
}

static const struct collector_ops serial_ops = {
	.flag = "UseSerialGC",
	.name = "Serial",
	.attach = attach_pausing,
	.list_regions = list_serial,
	.list_moves = list_moves,
	.list_tables = add_card_table,
};
REGISTER_COLLECTOR(serial_ops);
