/* Where statics lie. .NET 8 keeps them by module, and later versions by type. */
#include "plugins/runtimes/coreclr/vm/roots.h"

/* By type: these words lie before a method table's auxiliary data, if it has the flag. */
#define HAS_STATICS_INFO    0x2u /* in flags2 */
#define INFO_OWNER	    (-8)
#define INFO_NUMBERS	    (-16)
#define INFO_BASE	    (-24)
#define INFO_GENERIC_FIELDS (-32)
#define INFO_THREAD_INDEX   (-36)
#define NOT_INITIALIZED	    UINT64_C(1) /* in a base */

/* The top byte of a thread static's index says where to look. */
enum {
	INDEX_ORDINARY,
	INDEX_COLLECTIBLE,
	INDEX_DIRECT
};

struct raw_thread_data {
	u32 nr_ordinary, nr_collectible;
	u64 ordinary;	 /* a managed array */
	u64 collectible; /* an array of handles */
};

/* By module: the types of these kinds have an entry of their own, which is found by an id. */
#define STATICS_KIND	     0x6u /* in flags */
#define STATICS_GENERIC	     0x4u
#define CLASS_OPTIONAL	     8
#define OPTIONAL_ID	     16
#define GENERIC_ID	     8
#define MODULE_BLOCK_ENTRIES 8
#define MODULE_BLOCK_BASE    32
#define THREAD_BLOCK_HANDLE  16
#define ENTRY_NUMBERS	     8
#define ENTRY_COLLECTIBLE    0x8u

static bool is_generic(const struct table *table)
{
	return table_low_flags(table) & TABLE_GENERIC;
}

u64 statics_field_list(struct reader *r, const struct clr *clr, const struct table *table,
		       const struct field_list *fields)
{
	if (clr->layout->table.by_module && (table_low_flags(table) & STATICS_GENERIC))
		return read_u64(r, table_optional_members(table));
	if (!clr->layout->table.by_module && is_generic(table) &&
	    (table->raw.flags2 & HAS_STATICS_INFO))
		return read_u64(r, table->raw.auxiliary + INFO_GENERIC_FIELDS);
	return fields->address + (u64)fields->nr_instance * FIELD_DESC_SIZE;
}

static u64 items_of(u64 array)
{
	return array ? array + CLR_FIRST_ITEM : 0;
}

static u64 items_by_handle(struct reader *r, u64 handle)
{
	return handle ? items_of(read_u64(r, handle)) : 0;
}

/* A collectible type's array is held by a slot of its LoaderAllocator, which has an odd number. */
static u64 items_by_slot(struct reader *r, struct clr *clr, const struct table *table, u64 number)
{
	u64 allocator = table_allocator_object(r, clr, table), slots, index = number / 2 - 1;

	if (!number || !allocator)
		return 0;
	/* Its second field, after m_scout. */
	slots = read_u64(r, allocator + CLR_FIRST_FIELD + sizeof(u64));
	r->failed |= index >= read_u32(r, slots + CLR_LENGTH);
	return r->failed ? 0 : items_of(read_u64(r, items_of(slots) + index * sizeof(u64)));
}

static u64 entry_id(struct reader *r, const struct table *table)
{
	if (table_low_flags(table) & STATICS_GENERIC)
		return read_u64(r, table_optional_members(table) + GENERIC_ID);
	return read_u32(r, read_u64(r, table->class + CLASS_OPTIONAL) + OPTIONAL_ID);
}

/* At @list lie an array and its length. It holds pairs: the address of an entry, and flags. */
static u64 find_entry(struct reader *r, const struct table *table, u64 list, bool *collectible)
{
	u64 id = entry_id(r, table), pair;

	*collectible = false;
	if (id >= read_u64(r, list + sizeof(u64)))
		return 0;
	pair = read_u64(r, list) + id * sizeof(u64[2]);
	*collectible = read_u32(r, pair + sizeof(u64)) & ENTRY_COLLECTIBLE;
	return read_u64(r, pair);
}

static u64 entry_base(struct reader *r, struct clr *clr, const struct table *table, u64 list,
		      bool by_handle)
{
	bool collectible;
	u64 entry = find_entry(r, table, list, &collectible);
	u64 word = entry ? read_u64(r, entry) : 0;

	if (collectible)
		return items_by_slot(r, clr, table, word);
	return by_handle ? items_by_handle(r, word) : word;
}

static u64 base_by_module(struct reader *r, struct clr *clr, const struct table *table)
{
	u64 block = read_u64(r, table->raw.module + clr->layout->module.statics);

	if (!block)
		return 0;
	if (table_low_flags(table) & STATICS_KIND)
		return entry_base(r, clr, table, block + MODULE_BLOCK_ENTRIES, false);
	return read_u64(r, block + MODULE_BLOCK_BASE);
}

static u64 thread_base_by_module(struct reader *r, struct clr *clr, const struct table *table,
				 u64 thread)
{
	u64 list = thread + clr->layout->thread.statics, block;
	u64 index = read_u64(r, table->raw.module + clr->layout->module.index);

	if (index >= read_u64(r, list + sizeof(u64)))
		return 0;
	block = read_u64(r, read_u64(r, list) + index * sizeof(u64));
	if (!block)
		return 0;
	if (table_low_flags(table) & STATICS_KIND)
		return entry_base(r, clr, table, block, true);
	return items_by_handle(r, read_u64(r, block + THREAD_BLOCK_HANDLE));
}

u64 statics_base(struct reader *r, struct clr *clr, const struct table *table)
{
	if (clr->layout->table.by_module)
		return base_by_module(r, clr, table);
	if (!(table->raw.flags2 & HAS_STATICS_INFO))
		return 0;
	r->failed |= read_u64(r, table->raw.auxiliary + INFO_OWNER) != table->address;
	return r->failed ? 0 : read_u64(r, table->raw.auxiliary + INFO_BASE) & ~NOT_INITIALIZED;
}

/* By module, the numbers follow the block or the entry; those of a collectible type are in an array. */
u64 number_statics_base(struct reader *r, struct clr *clr, const struct table *table)
{
	bool collectible;
	u64 block, entry;

	if (!clr->layout->table.by_module)
		return table->raw.flags2 & HAS_STATICS_INFO
			       ? read_u64(r, table->raw.auxiliary + INFO_NUMBERS) & ~NOT_INITIALIZED
			       : 0;
	block = read_u64(r, table->raw.module + clr->layout->module.statics);
	if (!block || !(table_low_flags(table) & STATICS_KIND))
		return block;
	entry = find_entry(r, table, block + MODULE_BLOCK_ENTRIES, &collectible);
	if (!entry || !collectible)
		return entry;
	entry = items_by_slot(r, clr, table, read_u64(r, entry + ENTRY_NUMBERS));
	return entry ? entry - ENTRY_NUMBERS : 0;
}

/* Returns the address of @data, or 0 with @data zeroed. */
static u64 read_thread_data(struct reader *r, const struct clr *clr, u64 thread,
			    struct raw_thread_data *data)
{
	u64 address = read_u64(r, thread + clr->layout->thread.statics);

	if (target_read(clr->target, address, data, sizeof(*data)))
		return address;
	r->failed |= address != 0;
	return 0;
}

u64 thread_statics_base(struct reader *r, struct clr *clr, const struct table *table, u64 thread)
{
	struct raw_thread_data data;
	u64 address, handle;
	u32 index, place;

	if (clr->layout->table.by_module)
		return thread_base_by_module(r, clr, table, thread);
	address = read_thread_data(r, clr, thread, &data);
	index = read_u32(r, table->raw.auxiliary + INFO_THREAD_INDEX);
	place = index & 0xffffff;
	switch (index >> 24) {
	case INDEX_ORDINARY:
		/* The first indexes would overlap the array's header, and are never used. */
		return place < data.nr_ordinary ? read_u64(r, data.ordinary + place * sizeof(u64))
						: 0;
	case INDEX_COLLECTIBLE:
		handle = place < data.nr_collectible
				 ? read_u64(r, data.collectible + place * sizeof(u64))
				 : 0;
		return handle ? read_u64(r, handle) : 0;
	case INDEX_DIRECT:
		return address ? address + place : 0;
	}
	return 0;
}

u64 thread_statics_array(struct reader *r, const struct clr *clr, u64 thread)
{
	struct raw_thread_data data = {};

	if (!clr->layout->table.by_module)
		read_thread_data(r, clr, thread, &data);
	return data.ordinary;
}
