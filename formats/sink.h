/* Writing a large stream in order: with holes where it is all zero, or compressed. */
#ifndef FORMATS_SINK_H
#define FORMATS_SINK_H

#include "inspector/base/error.h"

struct sink {
	int fd;
	const char *what; /* for messages: "cannot write @what" */
	u64 size;	  /* of the stream so far */
	bool sparse;
	/* At most one of these is set. */
	struct zstd_packer *zstd;
	struct archive *packer;
};

/* @fd stays the caller's. The extension of @path, if there is one, picks compression. */
int sink_open(struct sink *sink, int fd, const char *path, const char *what, struct error *err);
int sink_write(struct sink *sink, const void *data, u64 size, struct error *err);
/* Add zeros up to @offset. */
int sink_pad(struct sink *sink, u64 offset, struct error *err);
int sink_finish(struct sink *sink, struct error *err);
void sink_close(struct sink *sink);

#endif
