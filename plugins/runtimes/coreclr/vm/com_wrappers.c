/*
 * A COM wrapper holds its object through a reference-counted handle, which the GC treats as strong
 * only while the wrapper has references. A wrapper begins with the address of its handle, which is
 * used to verify it.
 */
#include "plugins/runtimes/coreclr/vm/roots.h"

struct raw_wrapper {
	u64 handle;
	u32 references;		/* the top bit marks a wrapper that is to be destroyed */
	u32 tracker_references; /* from IReferenceTrackerTarget */
};

#define REFERENCES_MASK 0x7fffffffu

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

static bool find_by_sync_block(struct clr *clr, u64 handle, u64 object, struct raw_wrapper *wrapper)
{
	struct reader r = clr_reader(clr);
	u64 interop = read_u64(&r, clr_sync_block(clr, object) + clr->layout->com.interop);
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
	/* Each GC decides afresh whether tracker references keep the object alive. */
	return wrapper.tracker_references ? UNKNOWN : NO;
}
