/* The Parallel collector. */
#include "plugins/runtimes/hotspot/gc/internal.h"
#include "plugins/runtimes/hotspot/gc/parallel_summary.h"

/* Before this JDK, a full GC keeps the new addresses in side tables, not in the objects. */
#define FIRST_JDK_WITH_DESTINATIONS 23
#define MAX_HEAP_VARIABLES	    256

static const struct generation_names names = {
	.eden = "PSYoungGen::_eden_space",
	.from = "PSYoungGen::_from_space",
	.to = "PSYoungGen::_to_space",
	.old_space = "PSOldGen::_object_space",
	.bottom = "MutableSpace::_bottom|ImmutableSpace::_bottom",
	.top = "MutableSpace::_top",
	.end = "MutableSpace::_end|ImmutableSpace::_end",
};

/* After a full collection, a survivor space may hold objects that have lost their ages. */
static bool last_collection_was_young(struct jvm *jvm)
{
	u64 young, full;

	return jvm_counter(jvm, "sun.gc.collector.0.lastExitTime", &young) &&
	       jvm_counter(jvm, "sun.gc.collector.1.lastExitTime", &full) && young > full;
}

/* An adaptive threshold is not in the counter until the first collection. */
static int tenuring_age(struct peek *p)
{
	if (jvm_flag_is_on(p->jvm, "UseAdaptiveSizePolicy") &&
	    !peek_u32(p, p->jvm->collected, "CollectedHeap::_total_collections"))
		return jvm_flag(p->jvm, "InitialTenuringThreshold");
	return counted_tenuring_age(p->jvm);
}

static void list_parallel(struct peek *p)
{
	u64 young = peek_u64(p, STATIC, "ParallelScavengeHeap::_young_gen");
	u64 old = peek_u64(p, STATIC, "ParallelScavengeHeap::_old_gen");
	bool fillers = has_plain_fillers(p->jvm) && last_collection_was_young(p->jvm);

	list_generations(p, &names, young, old, fillers ? REGION_FILLERS : 0);
	p->jvm->heap->runtime.tenuring_age = tenuring_age(p);
}

static bool list_summarised(struct jvm *jvm)
{
	struct u64_vec candidates = {};
	bool found;

	for (u64 at = 0; candidates.len < MAX_HEAP_VARIABLES &&
			 (at = jvm_search_data(jvm, at + 1, &jvm->reserved.start, WORD));)
		vec_push(&candidates, at);
	found = parallel_list_moves(jvm->heap, jvm->reserved, &candidates);
	vec_free(&candidates);
	return found;
}

static bool list_moves(struct jvm *jvm)
{
	return jvm->major < FIRST_JDK_WITH_DESTINATIONS ? list_summarised(jvm)
							: list_destinations(jvm);
}

static const struct collector_ops parallel_ops = {
	.flag = "UseParallelGC",
	.name = "Parallel",
	.attach = attach_pausing,
	.list_regions = list_parallel,
	.list_moves = list_moves,
	.list_tables = add_card_table,
};
REGISTER_COLLECTOR(parallel_ops);
