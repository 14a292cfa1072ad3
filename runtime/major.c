/*
 * The major collection: mark the whole heap, compact the sparse blocks, and sweep. As in a full
 * collection of the JVM, all that survives is in generation 2 afterwards.
 */
#include "runtime/collector.h"

/* Objects wait in a ring of this size between being prefetched and being read. */
#define RING	   16
#define KEPT_STACK MIB

struct marker {
	struct tracer tracer;
	void **top;
};

static always_inline void push_slot(void *arg, void **slot)
{
	void ***top = arg;

	**top = *slot;
	*top += is_object(*slot);
}

static always_inline void mark(const struct heap *heap, void *object, void ***top)
{
	size_t index = word_index(heap, object);
	const struct tn_method_table *table;

	if (test_bit(heap->marks, index))
		return;
	table = table_of(object);
	set_bits(heap->marks, index, is_large(heap, object) ? 1 : size_of(object, table) / WORD);
	for_each_slot(object, table, push_slot, top);
}

static void drain(struct marker *marker)
{
	const struct heap *heap = marker->tracer.heap;
	void **bottom = (void **)heap->work.base, **top = marker->top, *ring[RING];
	size_t in = 0, out = 0;

	for (;;) {
		while (top > bottom && in - out < RING) {
			void *object = *--top;

			__builtin_prefetch(object);
			__builtin_prefetch(&heap->marks[word_index(heap, object) / 64], 1);
			ring[in++ % RING] = object;
		}
		if (in == out)
			break;
		mark(heap, ring[out++ % RING], &top);
	}
	marker->top = bottom;
}

static void pin(struct tracer *tracer, void *object)
{
	if (!is_large(tracer->heap, object))
		block_of(tracer->heap, object)->pinned = true;
	mark(tracer->heap, object, &((struct marker *)tracer)->top);
}

static void *keep(struct tracer *tracer, void *object)
{
	struct marker *marker = (struct marker *)tracer;

	mark(tracer->heap, object, &marker->top);
	drain(marker);
	return object;
}

static void *survivor(struct tracer *tracer, void *object)
{
	return is_marked(tracer->heap, object) ? object : NULL;
}

static void count_live_bytes(struct heap *heap)
{
	heap->stats.old_bytes = 0;
	for_each_block(heap, block) {
		const uint64_t *marks = block_bits(heap, heap->marks, block);
		size_t words = 0;

		if (block->stored.space == TND_UNUSED)
			continue;
		for (size_t i = 0; i < BITMAP_WORDS; i++)
			words += __builtin_popcountl(marks[i]);
		block->live_bytes = words * WORD;
		heap->stats.old_bytes += block->live_bytes;
		if (block->young)
			heap->stats.promoted_bytes += block->live_bytes;
	}
}

static void sweep(struct heap *heap)
{
	heap->open_eden = heap->open_old = (struct block_list){ 0 };
	for_each_block(heap, block) {
		if (block->stored.space == TND_UNUSED)
			continue;
		if (!block->live_bytes) {
			tn_free_block(heap, block);
			continue;
		}
		tn_label_block(block, TND_OLD, 0);
		tn_sweep_block(heap, block);
		tn_list_push(&heap->open_old, block);
	}
}

void tn_major(struct heap *heap, struct collection *collection)
{
	struct marker marker = { { heap, pin, keep, survivor }, (void **)heap->work.base };

	tn_list_all_handles(heap);
	tn_pin_roots(&marker.tracer);
	drain(&marker);
	tn_keep_handles(&marker.tracer);
	if (collection->audit) {
		tn_for_each_marked(heap, collection->audit, collection->audit_arg);
		collection->audit(NULL, collection->audit_arg);
	}
	PUBLISH(tn_descriptor.state, TND_MOVING);
	tn_settle_handles(&marker.tracer);
	tn_take_remembered(heap, NULL);
	count_live_bytes(heap);
	tn_compact(heap, collection->thorough);
	sweep(heap);
	tn_large_sweep(heap, collection->requested);
	if (heap->work.committed > KEPT_STACK)
		tn_discard(heap->work.base + KEPT_STACK, heap->work.committed - KEPT_STACK);
	tn_descriptor.major_collections++;
}
