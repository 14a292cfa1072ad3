/* From the key in an object's header to its type. Each runtime has its own keys. */
#ifndef HEAP_TYPE_TABLE_H
#define HEAP_TYPE_TABLE_H

#include "inspector/heap/runtime.h"

#define MAX_TYPES (1u << 22)

/* Copies what the walk needs, which saves it a dependent load for each object. */
struct type_slot {
	u64 key;
	struct type *type; /* NULL in an empty slot; written last */
	u32 base_size, elem_size;
	u32 length_offset;
	u32 plain_id; /* the type's id, or UINT32_MAX if the walk has more to do for it than count */
};

/* Readers take no lock: a table only gains slots, and one that was outgrown stays allocated. */
struct type_table {
	u32 shift;
	struct type_slot slots[];
};

static __always_inline u64 type_home(u64 key, u32 shift)
{
	return key * HASH_MULTIPLIER >> shift;
}

/* The slot of @key if it is a known type, else NULL. @shift is the table's. */
static __always_inline const struct type_slot *type_probe_from(const struct type_table *table,
							       u32 shift, u64 key)
{
	for (u64 i = type_home(key, shift);; i = (i + 1) & (UINT64_MAX >> shift)) {
		const struct type_slot *slot = &table->slots[i];

		if (unlikely(!__atomic_load_n(&slot->type, __ATOMIC_ACQUIRE)))
			return NULL;
		if (likely(slot->key == key))
			return slot;
	}
}

static __always_inline const struct type_slot *type_lookup(const struct runtime *runtime, u64 key)
{
	const struct type_table *table = __atomic_load_n(&runtime->type_table, __ATOMIC_ACQUIRE);

	return type_probe_from(table, table->shift, key);
}

void type_table_init(struct runtime *runtime);

#endif
