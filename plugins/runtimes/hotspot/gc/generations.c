/* The heap of Parallel and Serial: eden, two survivor spaces and the old space, each in one piece. */
#include "plugins/runtimes/hotspot/gc/internal.h"

static void add_contiguous(struct peek *p, const struct generation_names *names, u64 space,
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

void list_generations(struct peek *p, const struct generation_names *names, u64 young, u64 old,
		      u32 survivor_flags)
{
	u64 from = peek_u64(p, young, names->from), to = peek_u64(p, young, names->to);
	bool from_first = peek_u64(p, from, names->bottom) < peek_u64(p, to, names->bottom);

	add_contiguous(p, names, peek_u64(p, young, names->eden), "eden", YOUNG, 0);
	add_contiguous(p, names, from_first ? from : to, "S0", YOUNG, survivor_flags);
	add_contiguous(p, names, from_first ? to : from, "S1", YOUNG, survivor_flags);
	add_contiguous(p, names, peek_u64(p, old, names->old_space), "old", OLD, 0);
	p->jvm->heap->runtime.survivor_room =
		peek_u64(p, to, names->end) - peek_u64(p, to, names->bottom);
}
