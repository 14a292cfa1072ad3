/*
 * An object with a contended monitor or a COM wrapper has the index of a sync block in its header.
 * The table's slot in g_dacTable differs between builds, but only the right one leads back to objects.
 */
#include "plugins/runtimes/coreclr/vm/clr.h"

#define HEADER_IS_HASH 0x04000000u
#define HEADER_INDEX   0x03ffffffu

/* In an entry's object. */
#define ENTRY_FREE 1u
/* Stop after this many entries in a row whose objects do not point back. */
#define MAX_STRAYS 16
/* Reject a candidate table that has no entry in use among this many. */
#define MAX_SEARCHED (1u << 18)

static u32 index_of(struct clr *clr, u64 object)
{
	struct reader r = clr_reader(clr);
	u32 header = read_u32(&r, object - sizeof(header));

	if ((header & (CLR_HEADER_IN_USE | HEADER_IS_HASH)) != CLR_HEADER_IN_USE)
		return 0;
	return header & HEADER_INDEX;
}

static struct sync_entry read_entry(struct clr *clr, u64 table, u32 index)
{
	struct sync_entry entry;

	target_read(clr->target, table + index * sizeof(entry), &entry, sizeof(entry));
	return entry;
}

static u64 table_in_slot(struct clr *clr, u32 slot)
{
	struct reader r = clr_reader(clr);

	return read_u64(&r, clr_global(clr, slot));
}

u64 clr_sync_block(struct clr *clr, u64 object)
{
	u32 index = index_of(clr, object);
	struct sync_entry entry;

	for (u32 slot = 0; index && !clr->sync_table && slot < CLR_MAX_GLOBALS; slot++)
		if (read_entry(clr, table_in_slot(clr, slot), index).object == object)
			clr->sync_table = table_in_slot(clr, slot);
	entry = read_entry(clr, clr->sync_table, index);
	return index && entry.object == object ? entry.block : 0;
}

/* Entries that were never used are zero, and end the list. */
static void list_table(struct clr *clr, u64 table, struct sync_entries *entries)
{
	for (u32 i = 1, strays = 0; i <= HEADER_INDEX && strays < MAX_STRAYS; i++) {
		struct sync_entry entry = read_entry(clr, table, i);

		if ((!entry.object && !entry.block) || (!clr->sync_table && i > MAX_SEARCHED))
			return;
		if (!entry.block && (entry.object & ENTRY_FREE))
			continue;
		if (index_of(clr, entry.object) != i) {
			strays++;
			continue;
		}
		strays = 0;
		clr->sync_table = table;
		vec_push(entries, entry);
	}
}

void clr_list_sync_blocks(struct clr *clr, struct sync_entries *entries)
{
	if (clr->sync_table)
		list_table(clr, clr->sync_table, entries);
	for (u32 slot = 0; !clr->sync_table && slot < CLR_MAX_GLOBALS; slot++)
		list_table(clr, table_in_slot(clr, slot), entries);
}
