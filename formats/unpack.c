#include "formats/unpack.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/frames.h"
#include "formats/mangled.h"
#include "formats/sink.h"
#include "formats/stream.h"
#include "inspector/base/progress.h"
#include "inspector/base/text.h"
#include "inspector/target/source.h"

/* Enough for the headers and notes of a process with 65,000 mappings and 10,000 threads. */
#define HEADER_BYTES (32 * MiB)
#define MAX_WRAPPERS 6
/* Compressed data has CRLF as often as LFCR. This many LFCRs without a CRLF are not chance. */
#define TELLING_CRLFS 12

struct unpacker {
	struct target *target;
	struct feed *feed;
	struct progress progress;
	struct sink sink;
};

/* There is no point in unpacking gigabytes that no source will take. */
static bool looks_like_dump(const struct unpacker *u)
{
	u8 start[PROBE_BYTES] = {};

	return pread(u->sink.fd, start, sizeof(start), 0) < 0 ||
	       source_of(cursor_make(start, sizeof(start)));
}

/* Only the outermost wrapper that is cut is named, since it cuts all those within. */
static void note_cut(const struct unpacker *u)
{
	if (!u->target->unverified)
		target_warn(
			u->target,
			"%s is cut short: only %s of the dump was unpacked, and its checksum cannot be verified",
			u->feed->what, format_bytes(u->sink.size).text);
	u->target->unverified = true;
}

static int copy_feed(struct unpacker *u, u64 limit, struct error *err)
{
	struct feed *feed = u->feed;

	for (bool more = true; more && !interrupted();) {
		u64 before = u->sink.size;
		struct cursor bytes = {};
		int ret = feed->read(feed, &bytes, err);

		if (ret == -ENODATA && before) {
			note_cut(u);
			break;
		}
		if (ret < 0)
			return ret;
		more = ret;
		progress_step(&u->progress, feed->done - u->progress.done);
		if (feed->hole > limit - before || bytes.len > limit - before - feed->hole)
			return error_set(
				err, -EFBIG,
				"'%s' is larger than the limit of %s when unpacked; unpack it into a file first",
				u->target->name, format_bytes(limit).text);
		ret = sink_pad(&u->sink, before + feed->hole, err);
		if (!ret && bytes.len)
			ret = sink_write(&u->sink, bytes.data, bytes.len, err);
		if (ret)
			return ret;
		if (before < PROBE_BYTES && u->sink.size >= PROBE_BYTES && !looks_like_dump(u))
			break;
		if (u->target->spec.headers_only && u->sink.size >= HEADER_BYTES)
			break;
	}
	return sink_finish(&u->sink, err);
}

/* Returns the descriptor of a scratch file, which @fill has filled. */
static int fill_scratch(struct unpacker *u, int (*fill)(struct unpacker *, u64, struct error *),
			u64 size, u64 limit, struct error *err)
{
	int scratch = scratch_file_open(err), ret;

	if (scratch < 0)
		return scratch;
	progress_begin(&u->progress, "Unpacking the dump", size);
	ret = sink_open(&u->sink, scratch, NULL,
			"the unpacked dump to a temporary file (set TMPDIR to a disk with room)",
			err);
	if (!ret)
		ret = fill(u, limit, err);
	ret = progress_end(&u->progress, err) ?: ret;
	sink_close(&u->sink);
	if (ret)
		close(scratch);
	return ret ?: scratch;
}

int unpack_feed(struct target *target, struct feed *feed, u64 limit, struct error *err)
{
	return fill_scratch(&(struct unpacker){ target, feed }, copy_feed, feed->size, limit, err);
}

/* -EAGAIN if the file must be read as a stream. */
static int copy_frames(struct unpacker *u, u64 limit, struct error *err)
{
	struct cursor file = cursor_make(u->target->file.data, u->target->file.size);
	u8 start[PROBE_BYTES] = {};

	stream_peek(file, start, sizeof(start));
	if (u->target->spec.headers_only || !source_of(cursor_make(start, sizeof(start))) ||
	    !unpack_frames(file, limit, &u->sink, &u->progress))
		return -EAGAIN;
	return sink_finish(&u->sink, err);
}

static int read_stream(struct feed *feed, struct cursor *bytes, struct error *err)
{
	int ret = stream_read(feed->context, bytes, err);

	feed->done = stream_position(feed->context);
	return ret;
}

/* Returns the descriptor of a scratch file. */
static int unpack_stream(struct target *target, int fd, u64 limit, struct error *err)
{
	struct stat st;
	struct stream *stream;
	int ret = stream_open(&stream, fd, target->name, err);
	struct feed feed = { "the compressed stream", stream, read_stream,
			     .size = fstat(fd, &st) ? 0 : st.st_size };

	if (!ret)
		ret = unpack_feed(target, &feed, limit, err);
	stream_close(stream);
	return ret;
}

static int adopt(struct target *target, int scratch, struct error *err)
{
	if (scratch < 0)
		return scratch;
	mapped_file_close(&target->file);
	return mapped_file_adopt(&target->file, scratch, target->name, err);
}

int unpack(struct target *target, int fd, u64 limit, struct error *err)
{
	return adopt(target, unpack_stream(target, fd, limit, err), err);
}

int load_unpacked(struct target *target, int scratch, struct error *err)
{
	int ret = adopt(target, scratch, err);

	if (!ret && ++target->nr_wrappers > MAX_WRAPPERS)
		return error_set(
			err, -ELOOP,
			"'%s' is damaged, or has more than %d layers of compression or archives; copy or take the dump again",
			target->name, MAX_WRAPPERS);
	return ret ?: source_load(target, err);
}

static int packed_load(struct target *target, struct error *err)
{
	int scratch = fill_scratch(&(struct unpacker){ target }, copy_frames, target->file.size,
				   MAX_UNPACKED_BYTES, err);

	if (scratch == -EAGAIN)
		scratch = unpack_stream(target, target->file.fd, MAX_UNPACKED_BYTES, err);
	if (scratch == -EBADMSG &&
	    lacks_crlf(cursor_make(target->file.data, target->file.size), TELLING_CRLFS))
		return refuse_shortened(target, err);
	return load_unpacked(target, scratch, err);
}

static int packed_spool(struct target *target, int fd, struct error *err)
{
	struct stat st;

	/* A file that the shell redirected needs no copy. */
	if (!fstat(fd, &st) && S_ISREG(st.st_mode) && !lseek(fd, 0, SEEK_CUR))
		return mapped_file_adopt(&target->file, fcntl(fd, F_DUPFD_CLOEXEC, 0), target->name,
					 err);
	return unpack(target, fd, MAX_UNPACKED_BYTES, err);
}

static const struct source_ops packed_source = {
	.name = "compressed file",
	.probe = stream_is_compressed,
	.load = packed_load,
	.spool = packed_spool,
};
REGISTER_SOURCE(packed_source);
