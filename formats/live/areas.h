/* The mappings of a live process, and where the bytes of each are to be had. */
#ifndef LIVE_AREAS_H
#define LIVE_AREAS_H

#include "formats/live/process.h"

enum area_kind {
	AREA_SKIPPED,	/* inaccessible, a device, MADV_DONTDUMP, or a shared file on a disk */
	AREA_ANONYMOUS, /* the pages that it touched, and zeros */
	AREA_FILE,	/* the pages that it changed, and the file */
	AREA_SHARED,	/* shared memory: what its descriptor holds, and zeros */
	AREA_RESIDENT,	/* the pages that are mapped in; to read others would make it grow */
	AREA_WHOLE,	/* every page */
};

struct area {
	u64 start, end;
	u64 offset, device, inode;
	const char *path;
	u32 flags; /* SEGMENT_ */
	bool shared;
	bool dont_dump;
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
 * they are carried over from @earlier, which may be NULL, where that is safe.
 */
int areas_read(struct areas *areas, struct process *process, const struct areas *earlier,
	       struct error *err);
void areas_free(struct areas *areas);

#endif
