/* Dumps that are compressed, wrapped or come through a pipe are unpacked into a scratch file. */
#ifndef FORMATS_UNPACK_H
#define FORMATS_UNPACK_H

#include "inspector/target/target.h"

#define MAX_UNPACKED_BYTES (1024 * GiB)
/* This much of the start of a file is enough to identify any format. */
#define PROBE_BYTES (4 * KiB)

/* The contents of a wrapper, piece by piece. */
struct feed {
	const char *what; /* for messages, such as "the archive" */
	void *context;
	/* As stream_read(). It keeps the next two up to date. */
	int (*read)(struct feed *feed, struct cursor *bytes, struct error *err);
	u64 hole;	/* the zeros that come before those bytes, or before the end */
	u64 done, size; /* for progress */
};

/* Fill a new scratch file from @feed, and return its descriptor. -EFBIG past @limit bytes. */
int unpack_feed(struct target *target, struct feed *feed, u64 limit, struct error *err);
/* Replace target->file with the rest of @fd, unpacked. -EFBIG past @limit bytes. */
int unpack(struct target *target, int fd, u64 limit, struct error *err);
/* Replace target->file with @scratch, and load that. A negative @scratch is returned as it is. */
int load_unpacked(struct target *target, int scratch, struct error *err);

#endif
