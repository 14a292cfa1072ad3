/*
 * What the kernel charges a process for: resident pages, its cgroup's memory and its open files.
 * Only a live read and a snapshot have this; a core does not.
 */
#ifndef TARGET_ACCOUNTING_H
#define TARGET_ACCOUNTING_H

#include "inspector/base/cgroup.h"
#include "inspector/target/target.h"

/* One mapping, as /proc/PID/smaps gives it. */
struct area_usage {
	u64 start, end;
	u64 resident, swapped, huge, lazy_free;
};

/* Snapshots store these numbers. */
enum file_kind {
	FILE_OTHER = 0, /* such as a device, an epoll or an eventfd; or not examined */
	FILE_REGULAR = 1,
	FILE_PIPE = 2,
	FILE_SOCKET = 3,
	FILE_CLOSE_WAIT = 4, /* a TCP socket whose peer has closed it */
	NR_FILE_KINDS,
};

struct open_file {
	u32 fd;
	enum file_kind kind;
	const char *path; /* as /proc/PID/fd gives it, or "" */
};

struct accounting {
	VEC(struct area_usage) areas;
	/* The resident pages of the areas that are partly so. An area with none here counts evenly. */
	struct range_vec pages;

	struct cgroup_memory cgroup; /* all 0 if it is unknown */

	bool knows_files;
	bool knows_states; /* of sockets; they are read only if there are many */
	VEC(struct open_file) files;
	u64 max_files; /* the soft limit, or 0 */

	/* Set by accounting_seal(). */
	struct area_usage total;
	VEC(struct resident_run) runs;
};

/* For sources: fill the record that this gives @target, in any order, and then seal it. */
struct accounting *accounting_create(struct target *target);
void accounting_seal(struct accounting *accounting);

/* The accounting of @target if it lists the open files, or else NULL. */
static inline const struct accounting *accounting_with_files(const struct target *target)
{
	return target->accounting && target->accounting->knows_files ? target->accounting : NULL;
}

/* The resident bytes from @start to @end. Those of adjoining ranges add up exactly. */
u64 accounting_resident(const struct accounting *accounting, u64 start, u64 end);

#endif
