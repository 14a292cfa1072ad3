/* The JVM's memory outside its regions: the collector's tables, and the metaspace. */
#include "inspector/heap/runtime_memory.h"
#include "plugins/runtimes/hotspot/collector.h"

/* The metaspace is reserved in aligned blocks of this size, or of a multiple of it. */
#define METASPACE_BLOCK (4 * MiB)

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

	memory->metadata_name = "metaspace";
	memory->writes_objects = true;
	ranges_add(&memory->heap, jvm->reserved.start, jvm->reserved.end);
	if (jvm->collector->list_tables)
		jvm->collector->list_tables(&p, &memory->tables);
	add_metaspace(&p, &memory->metadata);
}
