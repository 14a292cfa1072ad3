/*
 * A COM wrapper holds its object through a reference-counted handle, which the collector takes for
 * strong only while the wrapper has references. A wrapper begins with the address of its handle, so
 * what is found here is checked before it is believed.
 */
#include "plugins/runtimes/coreclr/vm/roots.h"

struct raw_wrapper {
	u64 handle;
	u32 references;		/* the top bit marks a wrapper that is to be destroyed */
	u32 tracker_references; /* from IReferenceTrackerTarget */
};

#define REFERENCES_MASK 0x7fffffffu

/* The upper half of an object's header has the index of its sync block, if just this flag is set. */
#define HEADER_HAS_INDEX 0x08000000u
#define HEADER_IS_HASH	 0x04000000u
#define HEADER_INDEX	 0x03ffffffu

struct sync_entry {
	u64 block, object;
};

/* An object's wrappers are in an open hash table, one for each instance of ComWrappers. */
#define MAP_SIZE     8
#define MAX_MAP_SIZE 4096

struct map_entry {
	u64 key, interface;
};

/* A pointer to the wrapper lies at this alignment before each of its interfaces. */
#define INTERFACE_ALIGNMENT 16

static bool read_wrapper(struct clr *clr, u64 pointer, u64 handle, struct raw_wrapper *wrapper)
{
	struct reader r = clr_reader(clr);

	return target_read(clr->target, read_u64(&r, pointer), wrapper, sizeof(*wrapper)) &&
	       wrapper->handle == handle;
}

static u64 block_in_table(struct clr *clr, u64 table, u32 index, u64 object)
{
	struct sync_entry entry;

	target_read(clr->target, table + index * sizeof(entry), &entry, sizeof(entry));
	return entry.object == object ? entry.block : 0;
}

/* The table's slot in g_dacTable differs between builds, but only the right one has the object. */
static u64 sync_block(struct clr *clr, u64 object)
{
	struct reader r = clr_reader(clr);
	u32 header = read_u32(&r, object - sizeof(header)), index = header & HEADER_INDEX;

	if ((header & (HEADER_HAS_INDEX | HEADER_IS_HASH)) != HEADER_HAS_INDEX)
		return 0;
	for (u32 slot = 0; !clr->sync_table && slot < CLR_MAX_GLOBALS; slot++) {
		u64 table = read_u64(&r, clr_global(clr, slot));

		if (table && block_in_table(clr, table, index, object))
			clr->sync_table = table;
	}
	return block_in_table(clr, clr->sync_table, index, object);
}

static bool find_by_sync_block(struct clr *clr, u64 handle, u64 object, struct raw_wrapper *wrapper)
{
	struct reader r = clr_reader(clr);
	u64 interop = read_u64(&r, sync_block(clr, object) + clr->layout->com.interop);
	u64 map = read_u64(&r, interop + clr->layout->com.wrappers), entries = read_u64(&r, map);
	u32 size = read_u32(&r, map + MAP_SIZE);

	for (u32 i = 0; !r.failed && i < MIN(size, MAX_MAP_SIZE); i++) {
		u64 interface = read_u64(&r, entries + i * sizeof(struct map_entry) +
						     offsetof(struct map_entry, interface));

		if (interface &&
		    read_wrapper(clr, ALIGN_DOWN(interface, INTERFACE_ALIGNMENT), handle, wrapper))
			return true;
	}
	return false;
}

enum tristate clr_wrapper_is_referenced(struct clr *clr, u64 handle, u64 object)
{
	u32 in_holder = clr->layout->com.in_holder;
	struct raw_wrapper wrapper;

	if (in_holder ? !read_wrapper(clr, object + in_holder, handle, &wrapper)
		      : !find_by_sync_block(clr, handle, object, &wrapper))
		return UNKNOWN;
	if (wrapper.references & REFERENCES_MASK)
		return YES;
	/* Whether a tracker's references count is settled anew during each collection. */
	return wrapper.tracker_references ? UNKNOWN : NO;
}
