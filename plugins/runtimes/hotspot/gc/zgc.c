/* Finding ZGC's tables. */
#include "plugins/runtimes/hotspot/gc/zgc.h"

/* Addresses have at most 44 bits of offset. */
#define MAX_GRANULES BIT(44 - Z_GRANULE_SHIFT)
#define MAX_STRUCT   (64 * KiB)

/* How a ZGeneration begins. It is not exported, and ZHeap has one for each generation. */
struct generation_head {
	u64 vtable;
	u8 id;
	u64 allocator, page_table;
	u64 nr_granules, forwarding_table;
};

static u64 peek_global(struct peek *p, const char *field)
{
	u64 globals = peek_u64(p, STATIC, "ZGlobalsForVMStructs::_instance_p");

	return read_u64(&p->mem, peek_u64(p, globals, field));
}

static void find_tables(struct peek *p, struct zgc *z)
{
	u64 heap = p->jvm->collected + peek_export(p, "ZCollectedHeap::_heap");
	u64 allocator = heap + peek_export(p, "ZHeap::_page_allocator");
	u64 pages = heap + peek_export(p, "ZHeap::_page_table");
	u64 size = MIN(peek_export(p, "ZHeap"), MAX_STRUCT);
	struct generation_head head;

	p->jvm->limit = peek_u64(p, allocator, "ZPageAllocator::_max_capacity");
	z->page_table = peek_u64(p, pages, "ZGranuleMapForPageTable::_map");
	/* A table begins with its length. */
	z->nr_granules = MIN(read_u64(&p->mem, pages), MAX_GRANULES);
	for (u64 at = heap; at - heap < size; at += WORD) {
		if (!target_read(p->mem.target, at, &head, sizeof(head)) || head.id > OLD ||
		    head.allocator != allocator || head.page_table != pages)
			continue;
		z->generations[head.id].table = head.forwarding_table;
		z->nr_granules = MIN(z->nr_granules, head.nr_granules);
	}
	p->mem.failed |= !z->generations[YOUNG].table || !z->generations[OLD].table;
}

static void read_forwarding_layout(struct peek *p, struct zgc *z)
{
	z->start_offset =
		peek_export(p, "ZForwarding::_virtual") + peek_export(p, "ZVirtualMemory::_start");
	z->shift_offset = peek_export(p, "ZForwarding::_object_alignment_shift");
	z->length_offset = peek_export(p, "ZForwarding::_entries") +
			   peek_export(p, "ZAttachedArrayForForwarding::_length");
	z->entries_offset = MIN(peek_export(p, "ZForwarding"), MAX_STRUCT);
	p->mem.failed |= (u64)MAX(MAX(z->start_offset, z->shift_offset), z->length_offset) + WORD >
			 z->entries_offset;
}

static int attach_zgc(struct jvm *jvm, struct error *err)
{
	struct runtime *runtime = &jvm->heap->runtime;
	struct peek p = jvm_peek(jvm);
	struct zgc *z;

	if (jvm_exports(jvm, "-XX:ZGenerational") && !jvm_flag_is_on(jvm, "ZGenerational"))
		return error_set(
			err, -ENOTSUP,
			"this JVM uses the non-generational ZGC collector, and ZGC is supported only with -XX:+ZGenerational; " USE_HPROF);
	jvm->gc = z = xcalloc(1, sizeof(*z));
	z->target = jvm->heap->target;
	z->base = peek_global(&p, "ZGlobalsForVMStructs::_ZAddressOffsetMask") + 1;
	find_tables(&p, z);
	read_forwarding_layout(&p, z);
	if (p.mem.failed || jvm->ref_size != WORD ||
	    !z_set_barrier(z, peek_global(&p, "ZGlobalsForVMStructs::_ZPointerLoadGoodMask"),
			   &runtime->encoding))
		return error_set(
			err, -EBADMSG,
			"the tables of the ZGC collector are missing, damaged, or of an unknown variant; " USE_HPROF);
	for (int i = YOUNG; i <= OLD; i++)
		z->generations[i].known = xcalloc(z->nr_granules + 1, sizeof(const u8 *));
	jvm->reserved = (struct range){ z->base, z->base + (z->nr_granules << Z_GRANULE_SHIFT) };
	runtime->stale_garbage = true;
	/* ZGC moves no objects during its pauses. */
	jvm->pause = PAUSE_NONE;
	return 0;
}

static void detach_zgc(struct jvm *jvm)
{
	struct zgc *z = jvm->gc;

	for (int i = YOUNG; i <= OLD; i++)
		free(z->generations[i].known);
	vec_free(&z->stack_parts);
	free(z);
}

/* There is no list_tables(): ZGC's tables point to malloc's chunks, so they must be scanned. */
static const struct collector_ops zgc_ops = {
	.flag = "UseZGC",
	.name = "ZGC",
	.oldest_jdk = 21,
	.attach = attach_zgc,
	.detach = detach_zgc,
	.list_regions = z_list_pages,
	.follow = z_follow,
	.stack_stamp = z_stack_colour,
	.chunk_ref = z_chunk_ref,
	.code_stamp = z_code_colour,
};
REGISTER_COLLECTOR(zgc_ops);
