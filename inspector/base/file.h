/* Files: reading them through a mapping, scratch space, and output that appears only when whole. */
#ifndef BASE_FILE_H
#define BASE_FILE_H

#include <unistd.h>

#include "inspector/base/error.h"

/* For our own mappings and for live processes. A dump has its own, in target->page_size. */
static inline u64 host_page_size(void)
{
	return getpagesize();
}

/* A zeroed one is closed. */
struct mapped_file {
	const u8 *data;
	size_t size;
	int fd;
};

/* Map the regular file at @path. Anything else is refused without being opened or waited on. */
int mapped_file_open(struct mapped_file *file, const char *path, struct error *err);
/* Map the regular file @fd, which is taken over, also on failure. @name is for messages. */
int mapped_file_adopt(struct mapped_file *file, int fd, const char *name, struct error *err);
void mapped_file_close(struct mapped_file *file);

/*
 * Open a private file with no name, so that it is gone after any exit. It lies on a real disk,
 * since a tmpfs is memory: in $TMPDIR, /var/tmp, /tmp or the current folder. Returns a descriptor.
 */
int scratch_file_open(struct error *err);

struct new_file {
	int fd;
	char *path; /* where it will appear; NULL when writing straight to a device or a pipe */
	char *temporary; /* its name until then, on a file system without O_TMPFILE */
};

/*
 * Begin a file that replaces @path at new_file_commit(). Until then an older one is untouched, and
 * the new one is no more widely readable.
 */
int new_file_open(struct new_file *file, const char *path, unsigned int mode, struct error *err);
int new_file_commit(struct new_file *file, struct error *err);
/* Release @file, which leaves nothing behind unless it was committed. */
void new_file_close(struct new_file *file);

#endif
