#include "inspector/graph/index.h"

#include "inspector/base/bigmem.h"
#include "inspector/heap/map.h"

struct indexes {
	struct index_slot {
		const struct index_ops *ops; /* set when it is first wanted */
		void *index;
		bool too_large;
	} slots[NR_INDEXES];
	bool preferred;
};

static void drop_index(struct index_slot *slot)
{
	if (slot->index)
		slot->ops->release(slot->index);
	free(slot->index);
	slot->index = NULL;
}

static void drop_indexes(struct heap *heap)
{
	for (enum index_kind kind = 0; kind < NR_INDEXES; kind++)
		drop_index(&heap->analysis.indexes->slots[kind]);
	free(heap->analysis.indexes);
	heap->analysis.indexes = NULL;
}

void heap_allow_indexes(struct heap *heap)
{
	if (!heap->analysis.indexes)
		heap->analysis.indexes = xcalloc(1, sizeof(*heap->analysis.indexes));
	heap_on_close(heap, drop_indexes);
}

void heap_prefer_indexes(struct heap *heap)
{
	heap_allow_indexes(heap);
	heap->analysis.indexes->preferred = true;
}

static int build_index(const struct heap *heap, struct index_slot *slot, struct error *err)
{
	struct progress progress;
	int ret;

	slot->index = xcalloc(1, slot->ops->size);
	progress_begin(&progress, slot->ops->activity, 0);
	slot->too_large = !slot->ops->build(heap, slot->index, &progress);
	ret = progress_end(&progress, err);
	if (ret || slot->too_large)
		drop_index(slot);
	return ret;
}

int index_want(struct heap *heap, const struct index_ops *ops, struct error *err)
{
	struct index_slot *slot;

	if (!heap->analysis.indexes)
		return 0;
	slot = &heap->analysis.indexes->slots[ops->kind];
	if (heap->analysis.indexes->preferred)
		slot->ops = ops;
	if (slot->ops && !slot->index && !slot->too_large)
		return build_index(heap, slot, err);
	slot->ops = ops;
	return 0;
}

const void *index_get(const struct heap *heap, enum index_kind kind)
{
	return heap->analysis.indexes ? heap->analysis.indexes->slots[kind].index : NULL;
}

struct ranked_word *number_objects(const struct heap *heap, enum object_filter filter, u32 *count)
{
	const struct object_iter iter = { heap, .filter = filter };
	u64 nr_words = heap->map->nr_positions / 32;
	struct ranked_word *set = big_alloc(nr_words, sizeof(*set), NULL);

	*count = 0;
	for (u64 i = 0; set && i < nr_words; i++) {
		set[i] = (struct ranked_word){ iter_bits(&iter, i), *count };
		*count += __builtin_popcount(set[i].bits);
	}
	return set;
}
