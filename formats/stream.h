/* Reading a stream that may be compressed. The libraries recognise it, decode it and verify it. */
#ifndef FORMATS_STREAM_H
#define FORMATS_STREAM_H

#include "inspector/base/cursor.h"
#include "inspector/base/error.h"

struct stream;

/* Whether @start is the beginning of a compressed stream. */
bool stream_is_compressed(struct cursor start);
/* Decode the first @size bytes of the stream that begins with @start. Returns how many there are. */
size_t stream_peek(struct cursor start, void *out, size_t size);

/* Read the rest of @fd, which stays the caller's. Close @stream after a failure too. */
int stream_open(struct stream **stream, int fd, const char *name, struct error *err);
void stream_close(struct stream *stream);

/*
 * Get the next decoded bytes, which last until the next call. Returns 1, or 0 at the end, by when
 * all checksums have been verified. -ENODATA means that the stream is cut short.
 */
int stream_read(struct stream *stream, struct cursor *bytes, struct error *err);
/* The position in the file, for progress. */
u64 stream_position(const struct stream *stream);

#endif
