/* Compressed files that consist of independent frames: our own zstd, and the JVM's gzip. */
#ifndef FORMATS_FRAMES_H
#define FORMATS_FRAMES_H

#include "formats/sink.h"
#include "inspector/base/cursor.h"
#include "inspector/base/progress.h"

/*
 * Unpack all of @file in parallel into @sink, which is sparse and empty. False if it does not
 * consist of frames, unpacks to more than @limit or is damaged; reading it as a stream then gives
 * the exact error.
 */
bool unpack_frames(struct cursor file, u64 limit, struct sink *sink, struct progress *progress);

#endif
