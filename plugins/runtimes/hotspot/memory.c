/* The JVM's memory outside its regions: the collector's tables, and the metaspace. */
#include "inspector/heap/runtime_memory.h"
#include "plugins/runtimes/hotspot/jvm.h"

/* The metaspace is reserved in aligned blocks of this size, or of a multiple of it. */
#define METASPACE_BLOCK (4 * MiB)

/* A card stands for this much of the heap, and so does a byte of a mark bitmap for the other. */
#define BYTES_PER_CARD	    512
#define BYTES_PER_MARK_BYTE 64
/* Not exported: G1's manager of regions has pointers to its tables' mappers among these words. */
#define G1_MANAGER_WORDS 24
/* Within a mapper, after its vtable and its listener: the bounds of its reservation. */
#define MAPPER_BOUNDS (2 * WORD)
/* A table is rounded up to whole pages, which may be huge. */
#define MAX_ROUNDING (2 * MiB)

static bool is_table_size(u64 size, u64 wanted)
{
	return size >= wanted && size - wanted <= MAX_ROUNDING;
}

static void add_g1_tables(struct peek *p, u64 collected, u64 heap_size, struct range_vec *tables)
{
	struct target *target = p->mem.target;
	u64 manager = collected + peek_export(p, "G1CollectedHeap::_hrm");
	u64 mappers[G1_MANAGER_WORDS];

	target_read(target, manager, mappers, sizeof(mappers));
	for (size_t i = 0; i < ARRAY_SIZE(mappers); i++) {
		struct range table;

		if (target_read(target, mappers[i] + MAPPER_BOUNDS, &table, sizeof(table)) &&
		    table.start && !((table.start | table.end) % target->page_size) &&
		    (is_table_size(table.end - table.start, heap_size / BYTES_PER_CARD) ||
		     is_table_size(table.end - table.start, heap_size / BYTES_PER_MARK_BYTE)))
			ranges_add(tables, table.start, table.end);
	}
}

static void add_card_table(struct peek *p, struct range_vec *tables)
{
	u64 barriers = peek_u64(p, STATIC, "BarrierSet::_barrier_set");
	u64 table = peek_u64(p, barriers, "CardTableBarrierSet::_card_table");
	u64 cards = peek_u64(p, table, "CardTable::_byte_map");
	u64 size = peek_u64(p, table, "CardTable::_byte_map_size");

	if (!p->mem.failed)
		ranges_add(tables, cards, cards + size);
}

static void add_block_of(struct target *target, u64 address, struct hashmap *blocks,
			 struct range_vec *ranges)
{
	u64 start = ALIGN_DOWN(address, METASPACE_BLOCK);

	/* The classes of a shared archive lie in its file. */
	if (start && !target_mapping(target, address) && !(*hashmap_slot(blocks, start))++)
		ranges_add(ranges, start, start + METASPACE_BLOCK);
}

/* The JVM does not export its metaspace, so go by where classes and their constant pools lie. */
static void add_metaspace(struct peek *p, struct range_vec *ranges)
{
	u64 shared = peek_u64(p, STATIC, "MetaspaceObj::_shared_metaspace_base");
	u64 shared_end = peek_u64(p, STATIC, "MetaspaceObj::_shared_metaspace_top");
	u64 constants = peek_export(p, "InstanceKlass::_constants");
	u64 layout = peek_export(p, "Klass::_layout_helper");
	struct hashmap blocks = {};

	jvm_list_classes(p->jvm);
	hashmap_for_each(entry, &p->jvm->classes) {
		u64 klass = hashmap_key(entry);

		if (klass >= shared && klass < shared_end)
			continue;
		add_block_of(p->mem.target, klass, &blocks, ranges);
		/* That of an array's class is negative. */
		if ((s32)read_u32(&p->mem, klass + layout) > 0)
			add_block_of(p->mem.target, read_u64(&p->mem, klass + constants), &blocks,
				     ranges);
	}
	hashmap_free(&blocks);
}

void jvm_list_memory(struct heap *heap, struct runtime_memory *memory)
{
	struct jvm *jvm = heap->runtime.private;
	struct peek p = jvm_peek(jvm);
	u64 collected = peek_u64(&p, STATIC, "Universe::_collectedHeap");
	u64 reserved = collected + peek_export(&p, "CollectedHeap::_reserved");
	u64 start = peek_u64(&p, reserved, "MemRegion::_start");
	u64 size = peek_u64(&p, reserved, "MemRegion::_word_size") * WORD;

	memory->metadata_name = "metaspace";
	memory->writes_objects = true;
	if (!p.mem.failed)
		ranges_add(&memory->heap, start, start + size);
	if (!p.mem.failed && jvm->collector == COLLECTOR_G1)
		add_g1_tables(&p, collected, size, &memory->tables);
	add_card_table(&p, &memory->tables);
	add_metaspace(&p, &memory->metadata);
}
