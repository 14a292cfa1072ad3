/* From the table of texts to the ones that waste most. */
#include "inspector/base/bigmem.h"
#include "inspector/base/bitmap.h"
#include "inspector/base/largest.h"
#include "inspector/load/load.h"
#include "inspector/stats/text_table.h"

#define AHEAD 128

static u64 wasted_by(const struct text_table *table, const struct text_slot *slot)
{
	struct text text;
	u64 size = text_table_read(table, slot, &text);

	return slot->extra_copies * size +
	       (slot->storages ? slot->storages - 1 : 0) * text.storage_size;
}

/* A text weighs what it wastes. Its id is its first copy's position, and its data is its slot. */
static void choose(const struct text_table *table, struct duplicates *found, struct largest *chosen)
{
#pragma omp parallel if (heap_is_large(table->heap))
	{
		struct largest own = { chosen->limit };
		u64 texts = 0, wasted = 0;

#pragma omp for nowait
		for (u64 i = 0; i < table->nr_slots; i++) {
			const struct text_slot *slot = &table->slots[i];
			struct weighted text = { 0, text_slot_pos(slot), i };

			if (i + AHEAD < table->nr_slots && slot[AHEAD].extra_copies && !table->kept)
				map_prefetch(table->heap, text_slot_pos(&slot[AHEAD]));
			if (!slot->extra_copies)
				continue;
			text.weight = wasted_by(table, slot);
			texts++;
			wasted += text.weight;
			if (text.weight >= own.least_weight)
				largest_offer(&own, text);
		}
#pragma omp critical(duplicates)
		{
			found->texts += texts;
			found->wasted += wasted;
			vec_for_each(text, &own.kept)
				largest_offer(chosen, *text);
		}
		vec_free(&own.kept);
	}
	largest_sort(chosen);
}

static void mark_interned(const struct text_table *table, const struct hashmap *by_slot,
			  struct duplicates *found)
{
	struct heap *heap = table->heap;
	struct u64_vec pool = {};

	if (heap->runtime.ops->list_interned && heap->runtime.ops->list_interned(heap, &pool)) {
		vec_for_each(duplicate, &found->largest)
			duplicate->interned = NO;
		vec_for_each(address, &pool) {
			struct object string;
			const struct text_slot *slot = object_at(heap, *address, &string)
							       ? text_table_find(table, &string)
							       : NULL;
			const u64 *index = slot ? hashmap_find(by_slot, slot - table->slots) : NULL;

			if (index)
				found->largest.items[*index].interned = YES;
		}
	}
	vec_free(&pool);
}

static int describe(struct text_table *table, const struct largest *chosen,
		    struct duplicates *found, struct error *err)
{
	u64 *is_chosen = big_alloc(bitmap_bytes(table->nr_slots), 1, err);
	struct hashmap by_slot = {};

	if (!is_chosen)
		return -ENOMEM;
	vec_for_each(text, &chosen->kept) {
		u64 count = table->slots[text->data].extra_copies + UINT64_C(1);

		set_bit(is_chosen, text->data);
		*hashmap_slot(&by_slot, text->data) = found->largest.len;
		vec_push(&found->largest, (struct duplicate){ text->id, count, text->weight });
	}
	mark_interned(table, &by_slot, found);
#pragma omp parallel for if (heap_is_large(table->heap))
	for (u32 i = 0; i < table->nr_copies; i++)
		table->slot_of[i] = test_bit(is_chosen, table->slot_of[i])
					    ? 1 + *hashmap_find(&by_slot, table->slot_of[i])
					    : 0;
	hashmap_free(&by_slot);
	big_free(is_chosen);
	big_free(table->slots);
	table->slots = NULL;
	return table->heap->moving ? 0 : find_owners(table, table->slot_of, found, err);
}

int heap_duplicates(struct heap *heap, enum object_filter filter, u64 limit,
		    struct duplicates *found, struct error *err)
{
	struct text_table table = { .heap = heap, .filter = filter };
	int ret = filter == ALL_OBJECTS ? heap_walk(heap, err) : heap_mark(heap, err);
	struct largest chosen = { limit };

	*found = (struct duplicates){};
	heap_rely_on(heap, LACKS_TEXTS);
	if (!ret && heap->lacks & LACKS_TEXTS)
		return error_set(
			err, -EPARTIAL,
			"cannot find duplicate strings: the dump does not contain their text");
	if (!ret)
		ret = text_table_fill(&table, err);
	if (!ret) {
		found->strings = table.nr_copies;
		found->bytes = table.bytes;
		choose(&table, found, &chosen);
	}
	if (chosen.kept.len)
		ret = describe(&table, &chosen, found, err);
	vec_free(&chosen.kept);
	text_table_free(&table);
	if (ret)
		duplicates_free(found);
	return ret;
}

void duplicates_free(struct duplicates *found)
{
	vec_free(&found->largest);
	arena_free(&found->arena);
}
