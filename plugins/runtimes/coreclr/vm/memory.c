/* The runtime's memory outside its regions: the collector's tables, and the loader heaps. */
#include "inspector/heap/runtime_memory.h"
#include "plugins/runtimes/coreclr/vm/table.h"

/* Under W^X, all loader heaps and generated code lie in this one piece of shared memory. */
#define DOUBLE_MAPPER "/memfd:doublemapper"

static void add_segment_of(const struct clr *clr, u64 address, struct range_vec *ranges)
{
	const struct segment *segment = target_segment(clr->target, address);

	if (segment && !(ranges->len && vec_last(ranges).start == segment->start) &&
	    !target_mapping(clr->target, address))
		ranges_add(ranges, segment->start, segment->end);
}

/*
 * createdump does not list that memory as a mapping, and W^X may be off. So infer the loader heaps
 * from the addresses of types and modules.
 */
static void add_heaps_of_types(struct clr *clr, struct range_vec *ranges)
{
	const struct u64_vec *tables = &clr_loaded(clr)->tables;
	struct reader r = clr_reader(clr);

	vec_for_each(table, tables)
		add_segment_of(clr, *table, ranges);
	vec_for_each(table, tables)
		add_segment_of(
			clr, read_u64(&r, *table + offsetof(struct raw_table, class_or_canonical)),
			ranges);
	vec_for_each(module, &clr->modules)
		add_segment_of(clr, (*module)->address, ranges);
}

void clr_list_memory(struct heap *heap, struct runtime_memory *memory)
{
	struct clr *clr = clr_of(heap);
	struct range tables = clr_collector_tables(clr);
	size_t before = memory->metadata.len;

	ranges_add(&memory->tables, tables.start, tables.end);
	memory->metadata_name = "loader heaps";
	vec_for_each(mapping, &clr->target->mappings)
		if (starts_with(mapping->module->path, DOUBLE_MAPPER))
			ranges_add(&memory->metadata, mapping->start, mapping->end);
	if (memory->metadata.len == before)
		add_heaps_of_types(clr, &memory->metadata);
}
