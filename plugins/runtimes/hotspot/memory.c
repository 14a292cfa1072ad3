/* The JVM's memory outside its regions: the collector's tables, and the metaspace. */
#include "inspector/heap/runtime_memory.h"
#include "plugins/runtimes/hotspot/collector.h"

/* Except on JDK 11, the metaspace is reserved in aligned multiples of this size. */
#define METASPACE_BLOCK (4 * MiB)

static void add_block_of(const struct jvm *jvm, u64 address, struct hashmap *blocks,
			 struct range_vec *ranges)
{
	const struct target *target = jvm->heap->target;
	u64 start = ALIGN_DOWN(address, is_jdk_11(jvm) ? target->page_size : METASPACE_BLOCK);
	const struct segment *segment;

	/* The classes of a shared archive lie in its file. */
	if (!start || target_mapping(target, address) || (*hashmap_slot(blocks, start))++)
		return;
	/* On JDK 11 a block is only page-aligned, and its unused part is inaccessible. */
	segment = is_jdk_11(jvm) ? target_segment(target, address) : NULL;
	ranges_add(ranges, start,
		   MIN(start + METASPACE_BLOCK, segment ? segment->end : UINT64_MAX));
}

/*
 * The JVM does not export its metaspace, so infer it from the addresses of classes and constant
 * pools.
 */
static void add_metaspace(struct peek *p, struct range_vec *ranges)
{
	struct range archive = jvm_archive(p);
	u64 constants = peek_export(p, "InstanceKlass::_constants");
	u64 layout = peek_export(p, "Klass::_layout_helper");
	struct hashmap blocks = {};

	jvm_list_classes(p->jvm);
	hashmap_for_each(entry, &p->jvm->classes) {
		u64 klass = hashmap_key(entry);

		if (klass >= archive.start && klass < archive.end)
			continue;
		add_block_of(p->jvm, klass, &blocks, ranges);
		/* An array class has a negative layout helper, and no constant pool. */
		if ((s32)read_u32(&p->mem, klass + layout) > 0)
			add_block_of(p->jvm, read_u64(&p->mem, klass + constants), &blocks, ranges);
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
