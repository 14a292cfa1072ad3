/* All strings of a heap, sorted into texts by a hash table that threads fill together. */
#ifndef STATS_TEXT_TABLE_H
#define STATS_TEXT_TABLE_H

#include "inspector/graph/node_batches.h"
#include "inspector/heap/map.h"
#include "inspector/stats/duplicates.h"

#define TEXT_POS_BITS 40

struct text_slot {
	u64 key; /* part of the hash << TEXT_POS_BITS | the first copy's position; 0 if empty */
	u32 extra_copies;
	u32 storages; /* separate objects that hold the copies' characters */
};

struct text_table {
	struct heap *heap;
	enum object_filter filter;
	const struct graph *graph;   /* if there is a whole one, and only live strings count */
	struct node_batches batches; /* of its strings */
	bool *is_string;	     /* by type id */
	struct text_slot *slots;
	u64 nr_slots;
	struct ranked_word *strings; /* without a graph: numbers the copies */
	u32 *node_of;		     /* with one: by copy */
	u32 *slot_of;		     /* by copy */
	u32 nr_copies;
	u64 bytes;
	u64 *seen_storage; /* by position */

	/* If the dump is on disk, short texts are kept here, so that a comparison need not read it. */
	const struct kept_text **kept; /* by slot */
	VEC(void *) kept_blocks;
};

/* Set @heap and @filter first. */
int text_table_fill(struct text_table *table, struct error *err);
void text_table_free(struct text_table *table);

/* The slot with the text of @string, or NULL. */
struct text_slot *text_table_find(const struct text_table *table, const struct object *string);

/* The text of a slot that is in use. Returns the size of its first copy. */
u64 text_table_read(const struct text_table *table, const struct text_slot *slot,
		    struct text *text);

static inline u64 text_slot_pos(const struct text_slot *slot)
{
	return __atomic_load_n(&slot->key, __ATOMIC_RELAXED) % BIT(TEXT_POS_BITS);
}

/*
 * Name the owner of each of found->largest. @choice_of has 1 + the index of each copy's text there,
 * or 0.
 */
int find_owners(const struct text_table *table, const u32 *choice_of, struct duplicates *found,
		struct error *err);

#endif
