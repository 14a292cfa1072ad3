/* Dumps that are compressed or come through a pipe are unpacked into a scratch file. */
#ifndef FORMATS_UNPACK_H
#define FORMATS_UNPACK_H

#include "inspector/target/target.h"

#define MAX_UNPACKED_BYTES (1024 * GiB)

/* Replace target->file with the rest of @fd, unpacked. -EFBIG past @limit bytes. */
int unpack(struct target *target, int fd, u64 limit, struct error *err);

#endif
