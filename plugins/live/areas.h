/* The mappings of a live process, and where to read the contents of each. */
#ifndef LIVE_AREAS_H
#define LIVE_AREAS_H

#include "plugins/live/outline.h"

enum area_kind {
	AREA_SKIPPED,	/* inaccessible, a device, MADV_DONTDUMP, or a shared file on a disk */
	AREA_ANONYMOUS, /* the pages that it touched, and zeros */
	AREA_FILE,	/* the pages that it changed, and the file */
	AREA_SHARED,	/* shared memory: what its descriptor holds, and zeros */
	AREA_RESIDENT,	/* the pages that are mapped in; to read others would make it grow */
	AREA_HEAP,	/* the pages that are mapped in, and those that the heap lies in */
	AREA_WHOLE,	/* every page */
};

struct area {
	u64 start, end;
	u64 offset, device, inode;
	const char *path;
	u32 flags; /* SEGMENT_ */
	bool shared;
	bool dont_dump, is_device;
	bool holds_heap;    /* according to the outline from before the copy */
	bool copy_on_write; /* some of its pages are another process's too */
	enum area_kind kind;
	int fd; /* for AREA_FILE and AREA_SHARED; it belongs to the process */
};

/* A zeroed one is empty. */
struct areas {
	VEC(struct area) list; /* by address */
	struct strbuf text;
	bool any_dont_dump; /* is accessible memory marked so? */
};

/*
 * Replace @areas with those that @process has now. The details take the kernel long to gather, so
 * they are carried over from @earlier, which may be NULL, where that is safe. No area is skipped
 * that the heap of @outline may lie in by now. A mapping that is marked MADV_DONTDUMP becomes several
 * areas if the heap owns only part of it.
 */
int areas_read(struct areas *areas, struct process *process, const struct areas *earlier,
	       const struct outline *outline, struct error *err);
/* Whether less of @area is copied than the heap of @outline may need. */
bool area_widens(const struct area *area, const struct outline *outline);
void areas_free(struct areas *areas);

#endif
