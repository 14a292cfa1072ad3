/*
 * Netty's pooled buffers that were dropped without release(). The collector takes the ByteBuf, but
 * the pool still counts its memory as lent.
 */
#include "inspector/diagnosis/evidence.h"
#include "inspector/heap/heap.h"

#define NETTY "io.netty.buffer."
/* A thread's cache does not record the size of a buffer, but takes none that is larger than this. */
#define MAX_CACHED_BYTES (32 * KiB)

/* Sum @value over the live objects of @class. */
static u64 sum_over(struct suspect *suspect, const char *class,
		    u64 (*value)(struct heap *heap, const struct object *object))
{
	struct u32_vec nodes = {};
	struct object object;
	u64 sum = 0;

	suspect_find_nodes(suspect, class, &nodes);
	vec_for_each(node, &nodes) {
		node_object(suspect->heap->analysis.graph, *node, &object);
		sum += value(suspect->heap, &object);
	}
	vec_free(&nodes);
	return sum;
}

/* An int field; 0 if it is missing or negative. */
static u64 size_in(struct heap *heap, const struct object *object, const char *path)
{
	s64 value;

	return read_path(heap, object, path, &value) && value > 0 ? (u32)value : 0;
}

static bool is_direct(struct heap *heap, const struct object *object, const char *chunk)
{
	struct object at = *object, memory;

	return (!chunk || object_get_object(heap, object, chunk, &at)) &&
	       object_get_object(heap, &at, "memory", &memory) && !memory.type->elem_size;
}

static u64 lent_by_chunk(struct heap *heap, const struct object *chunk)
{
	u64 size = is_direct(heap, chunk, NULL) ? size_in(heap, chunk, "chunkSize") : 0;

	return size - MIN(size, size_in(heap, chunk, "freeBytes"));
}

static u64 free_in_page(struct heap *heap, const struct object *page)
{
	return is_direct(heap, page, "chunk")
		       ? size_in(heap, page, "numAvail") * size_in(heap, page, "elemSize")
		       : 0;
}

static u64 held_by_buffer(struct heap *heap, const struct object *buffer)
{
	return is_direct(heap, buffer, "chunk") ? size_in(heap, buffer, "maxLength") : 0;
}

static u64 held_by_cache(struct heap *heap, const struct object *entry)
{
	return is_direct(heap, entry, "chunk") ? MAX_CACHED_BYTES : 0;
}

static bool has_chunks(struct heap *heap)
{
	for_each_type(type, heap)
		if (type->count && !strcmp(type_name(heap, type), NETTY "PoolChunk"))
			return true;
	return false;
}

static void find_allocations(struct suspect *suspect)
{
	static const struct adder makers[MAX_ADDERS] = { { NETTY "*", "directBuffer" },
							 { NETTY "*", "ioBuffer" },
							 { NETTY "*", "buffer" } };

	suspect_add_making_calls(suspect, makers);
	suspect->site_is_guess = true;
}

static bool find_unreleased(struct suspect *suspect)
{
	u64 lent, kept;

	if (!name_is_library(suspect->heap, NETTY) || !has_chunks(suspect->heap))
		return false;
	lent = sum_over(suspect, NETTY "PoolChunk", lent_by_chunk);
	if (lent < suspect->least || !heap_knows_garbage(suspect->heap))
		return false;
	kept = sum_over(suspect, NETTY "PoolSubpage", free_in_page) +
	       sum_over(suspect, NETTY "PooledByteBuf", held_by_buffer) +
	       sum_over(suspect, NETTY "PoolThreadCache$MemoryRegionCache$Entry", held_by_cache);
	if (lent < kept + suspect->least)
		return false;
	suspect->native = lent - kept;
	suspect->type = NETTY "ByteBuf";
	suspect->what = suspect_text(
		suspect,
		"Netty's pool has lent %s of direct memory to ByteBufs that were dropped without release()",
		format_bytes(suspect->native).text);
	suspect_add_evidence(
		suspect, "No live ByteBuf has that memory, so it can never return to the pool.");
	suspect->command = "native";
	find_allocations(suspect);
	return true;
}

static const struct leak_ops netty_buffers_leak = {
	.name = "unreleased-buffers",
	.fix = "Release each ByteBuf that a handler reads and does not pass on, as SimpleChannelInboundHandler does. -Dio.netty.leakDetection.level=paranoid logs where.",
	.find = find_unreleased,
};
REGISTER_LEAK(netty_buffers_leak);
