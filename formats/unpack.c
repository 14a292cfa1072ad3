/*
 * Input passes through zlib, which hands on what is not gzip as it is, and then through libarchive.
 * The latter could do gzip too, but does not check its checksums.
 */
#include "formats/unpack.h"

#include <archive.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "formats/sink.h"
#include "inspector/base/progress.h"
#include "inspector/base/text.h"
#include "inspector/target/source.h"

#define INPUT_BYTES (256 * KiB)
/* Enough of its beginning to tell any format. */
#define PROBE_BYTES PAGE_BYTES
#define MAX_LAYERS  3

struct unpacker {
	struct target *target;
	struct archive *archive;
	struct progress progress;
	struct sink sink;
	gzFile source;
	u64 taken;   /* from it */
	bool at_end; /* the decoder has asked for more input than there is */
	u8 input[INPUT_BYTES];
};

static const struct codec {
	const char *name, *magic;
	int (*support)(struct archive *archive);
} codecs[] = {
	{ "gzip", "\x1f\x8b" },
	{ "xz", "\xfd\x37zXZ", archive_read_support_filter_xz },
	{ "lz4", "\x04\x22\x4d\x18", archive_read_support_filter_lz4 },
	{ "zstd", "\x28\xb5\x2f\xfd", archive_read_support_filter_zstd },
	/* pzstd begins with a frame that is to be skipped. */
	{ "zstd", "\x50\x2a\x4d\x18", archive_read_support_filter_zstd },
};

static bool packed_probe(struct cursor file)
{
	for (size_t i = 0; i < ARRAY_SIZE(codecs); i++)
		if (cursor_starts_with(file, codecs[i].magic))
			return true;
	return false;
}

static la_ssize_t read_input(struct archive *archive, void *context, const void **data)
{
	struct unpacker *u = context;
	int size = gzread(u->source, u->input, sizeof(u->input));

	u->taken += MAX(size, 0);
	progress_step(&u->progress, MAX(gzoffset(u->source) - (s64)u->progress.done, 0));
	u->at_end = !size;
	*data = u->input;
	return size;
}

static int source_status(const struct unpacker *u)
{
	int status;

	gzerror(u->source, &status);
	return status;
}

static int stream_error(const struct unpacker *u, struct error *err)
{
	const char *name = u->target->name, *cause = archive_error_string(u->archive);
	int status;
	/* It begins with zlib's name for the descriptor. */
	const char *zlib_cause = strstr(gzerror(u->source, &status), ": ");

	if (zlib_cause)
		cause = zlib_cause + strlen(": ");
	if (status == Z_ERRNO)
		return error_set(err, -EIO, "cannot read '%s': %s", name, cause);
	if (u->at_end && !u->taken && status == Z_OK)
		return error_set(err, -ENODATA, "'%s' is empty", name);
	if (u->at_end)
		return error_set(
			err, -EBADMSG,
			"'%s' is cut short within its first block; copy or take the dump again",
			name);
	return error_set(err, -EBADMSG,
			 "'%s' is damaged and cannot be unpacked (%s); copy or take the dump again",
			 name, cause ? cause : "bad data");
}

static int open_stream(struct unpacker *u, struct error *err)
{
	struct archive_entry *entry;

	u->archive = archive_read_new();
	for (size_t i = 0; i < ARRAY_SIZE(codecs); i++)
		/* Anything less than success means that libarchive would run another program. */
		if (!u->archive ||
		    (codecs[i].support && codecs[i].support(u->archive) != ARCHIVE_OK))
			return error_set(
				err, -ENOTSUP,
				"this system's libarchive lacks %s; unpack '%s' into a file first",
				codecs[i].name, u->target->name);
	archive_read_support_format_raw(u->archive);
	if (archive_read_open(u->archive, u, NULL, read_input, NULL) != ARCHIVE_OK ||
	    archive_read_next_header(u->archive, &entry) != ARCHIVE_OK)
		return stream_error(u, err);
	return 0;
}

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
		la_int64_t offset;
		const void *data;
		size_t size;
		int ret = archive_read_data_block(u->archive, &data, &size, &offset);

		if (ret == ARCHIVE_EOF && source_status(u) == Z_OK)
			break;
		if (ret != ARCHIVE_OK && (!u->at_end || !before))
			return stream_error(u, err);
		if (ret != ARCHIVE_OK) {
			target_warn(u->target,
				    "the compressed stream is cut short, after %s of the dump",
				    format_bytes(before).text);
			break;
		}
		if (size > limit - before)
			return error_set(
				err, -EFBIG,
				"'%s' unpacks to more than the limit of %s; unpack it into a file first",
				u->target->name, format_bytes(limit).text);
		ret = sink_write(&u->sink, data, size, err);
		if (ret)
			return ret;
		if (before < PROBE_BYTES && u->sink.size >= PROBE_BYTES && !looks_like_dump(u))
			break;
	}
	return sink_finish(&u->sink, err);
}

static int fill_scratch(struct target *target, int fd, int scratch, u64 limit, struct error *err)
{
	struct unpacker *u = xcalloc(1, sizeof(*u));
	struct stat st;
	int ret, stopped;

	u->target = target;
	u->source = gzdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "r");
	if (!u->source) {
		free(u);
		return error_errno(err, "cannot read '%s'", target->name);
	}
	gzbuffer(u->source, INPUT_BYTES / 2);
	progress_begin(&u->progress, "Unpacking the dump", fstat(fd, &st) ? 0 : st.st_size);
	ret = sink_open(&u->sink, scratch, NULL,
			"the unpacked dump to a temporary file (set TMPDIR to a disk with room)",
			err);
	if (!ret)
		ret = open_stream(u, err);
	if (!ret)
		ret = copy_stream(u, limit, err);
	stopped = progress_end(&u->progress, err);
	archive_read_free(u->archive);
	gzclose(u->source);
	sink_close(&u->sink);
	free(u);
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

		if (ret)
			return ret;
		if (!packed_probe(cursor_make(target->file.data, target->file.size)))
			return source_load(target, err);
	}
	/* libarchive passes on unchanged what it does not recognise after all. */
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
	.probe = packed_probe,
	.load = packed_load,
	.spool = packed_spool,
};
REGISTER_SOURCE(packed_source);
