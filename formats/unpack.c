#include "formats/unpack.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/mangled.h"
#include "formats/sink.h"
#include "formats/stream.h"
#include "inspector/base/progress.h"
#include "inspector/base/text.h"
#include "inspector/target/source.h"

/* Enough of its beginning to tell any format. */
#define PROBE_BYTES (4 * KiB)
/* Enough for the headers and notes of a process with 65,000 mappings and 10,000 threads. */
#define HEADER_BYTES (32 * MiB)
#define MAX_LAYERS   3
/* Compressed data in which so many CRLFs are due does not lack them by chance. */
#define TELLING_CRLFS 12

struct unpacker {
	struct target *target;
	struct stream *stream;
	struct progress progress;
	struct sink sink;
};

/* There is no point in unpacking gigabytes that no source will take. */
static bool looks_like_dump(const struct unpacker *u)
{
	u8 start[PROBE_BYTES] = {};

	if (pread(u->sink.fd, start, sizeof(start), 0) < 0)
		return true;
	registry_for_each(source, source_ops)
		if (source->probe && source->probe(cursor_make(start, sizeof(start))))
			return true;
	return false;
}

static int copy_stream(struct unpacker *u, u64 limit, struct error *err)
{
	while (!interrupted()) {
		u64 before = u->sink.size;
		struct cursor bytes = {};
		int ret = stream_read(u->stream, &bytes, err);

		if (ret == -ENODATA && before) {
			target_warn(
				u->target,
				"the compressed stream is cut short, after %s of the dump, so its last checksum cannot be verified",
				format_bytes(before).text);
			u->target->unverified = true;
			break;
		}
		if (ret < 0)
			return ret;
		if (!ret)
			break;
		progress_step(&u->progress, stream_position(u->stream) - u->progress.done);
		if (bytes.len > limit - before)
			return error_set(
				err, -EFBIG,
				"'%s' unpacks to more than the limit of %s; unpack it into a file first",
				u->target->name, format_bytes(limit).text);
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

static int fill_scratch(struct target *target, int fd, int scratch, u64 limit, struct error *err)
{
	struct unpacker u = { target };
	struct stat st;
	int ret, stopped;

	progress_begin(&u.progress, "Unpacking the dump", fstat(fd, &st) ? 0 : st.st_size);
	ret = stream_open(&u.stream, fd, target->name, err);
	if (!ret)
		ret = sink_open(
			&u.sink, scratch, NULL,
			"the unpacked dump to a temporary file (set TMPDIR to a disk with room)",
			err);
	if (!ret)
		ret = copy_stream(&u, limit, err);
	stopped = progress_end(&u.progress, err);
	stream_close(u.stream);
	sink_close(&u.sink);
	return stopped ? stopped : ret;
}

int unpack(struct target *target, int fd, u64 limit, struct error *err)
{
	int scratch = scratch_file_open(err), ret;

	if (scratch < 0)
		return scratch;
	ret = fill_scratch(target, fd, scratch, limit, err);
	if (ret) {
		close(scratch);
		return ret;
	}
	mapped_file_close(&target->file);
	return mapped_file_adopt(&target->file, scratch, target->name, err);
}

static int packed_load(struct target *target, struct error *err)
{
	for (int layer = 0; layer < MAX_LAYERS; layer++) {
		int ret = unpack(target, target->file.fd, MAX_UNPACKED_BYTES, err);

		if (ret == -EBADMSG &&
		    lacks_crlf(cursor_make(target->file.data, target->file.size), TELLING_CRLFS))
			return refuse_shortened(target, err);
		if (ret)
			return ret;
		if (!stream_is_compressed(cursor_make(target->file.data, target->file.size)))
			return source_load(target, err);
	}
	return error_set(
		err, -EBADMSG,
		"'%s' is damaged, or compressed more than %d times over; copy or take the dump again",
		target->name, MAX_LAYERS);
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
