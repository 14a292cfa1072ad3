/*
 * A copy of a process's memory. While the process is stopped, the pages that matter go side by side
 * into a staging buffer that was faulted in beforehand: that is five times quicker than copying
 * into fresh memory, and needs no knowledge of where they will lie. They are laid out afterwards.
 */
#ifndef LIVE_COPY_H
#define LIVE_COPY_H

#include "inspector/target/target.h"
#include "plugins/live/areas.h"

/* One read, within one area. */
struct piece {
	u64 start, end;
	u64 staged; /* its offset in the staging buffer */
	const struct area *area;
};

struct copy {
	struct process process;
	struct outline outline; /* of an earlier copy, or empty */
	struct areas areas;
	VEC(struct piece) pieces;  /* by address */
	u64 bytes;		   /* in all pieces */
	struct u64_vec unreadable; /* addresses of pages within them */
	u8 *staging;
	u64 capacity;
};

/* List the pieces that the process has now. @earlier is as for areas_read(). */
int copy_plan(struct copy *copy, const struct areas *earlier, struct error *err);
/* Make sure that the staging buffer has room for the pieces, and for the process to grow. */
int copy_reserve(struct copy *copy, struct error *err);
/* Read the pieces. -ETIMEDOUT at @deadline_ms on the clock of now_ms(); -ENOBUFS if they outgrew. */
int copy_read(struct copy *copy, u64 deadline_ms, struct error *err);

/*
 * Give @target the segments and mappings of @copy, which must outlive it, and seal it. This uses up
 * the staging buffer, unless it is only a @sketch, in which neighbours may lie apart.
 */
int copy_lay_out(struct copy *copy, struct target *target, bool sketch, struct error *err);

#endif
