/* Compressed files that consist of independent frames: our own zstd, and the JVM's gzip. */
#ifndef FORMATS_FRAMES_H
#define FORMATS_FRAMES_H

#include "formats/sink.h"
#include "inspector/base/cursor.h"
#include "inspector/base/progress.h"

/*
 * Unpack all of @file into @sink, which is sparse and empty, on all threads. False if it is no such
 * file, unpacks to more than @limit or has any fault: reading it as a stream will tell which.
 */
bool unpack_frames(struct cursor file, u64 limit, struct sink *sink, struct progress *progress);

#endif
