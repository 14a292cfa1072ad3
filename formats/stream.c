/*
 * Input passes through zlib, libzstd and libarchive in turn, and each passes other formats through
 * unchanged. libarchive supports gzip and zstd too, but it ignores gzip's checksums and rejects
 * large zstd windows.
 */
#include "formats/stream.h"

#include <archive.h>
#include <fcntl.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "inspector/base/alloc.h"

#define BUFFER_BYTES (256 * KiB)

struct stream {
	const char *name;
	gzFile source;
	bool has_input;
	bool at_end; /* a decoder has asked for more input than there is */

	ZSTD_DCtx *zstd;    /* NULL once the input is known to be something else */
	ZSTD_inBuffer held; /* the part of @input that has not been used */
	size_t zstd_status; /* 0 between frames */
	bool zstd_has_output;

	struct archive *archive;
	u8 input[BUFFER_BYTES], output[BUFFER_BYTES];
};

/* Returns NULL if libarchive would need an external program for one of the formats. */
static struct archive *new_archive(bool with_all_forms)
{
	struct archive *archive = archive_read_new();

	if (archive && !archive_read_support_format_raw(archive) &&
	    !archive_read_support_filter_xz(archive) && !archive_read_support_filter_lz4(archive) &&
	    !archive_read_support_filter_bzip2(archive) &&
	    (!with_all_forms || (!archive_read_support_filter_gzip(archive) &&
				 !archive_read_support_filter_zstd(archive))))
		return archive;
	archive_read_free(archive);
	return NULL;
}

bool stream_is_compressed(struct cursor start)
{
	struct archive *archive = new_archive(true);
	/* Opening fails only if a decoder has taken the stream and then wants more of it. */
	bool compressed =
		archive && start.len &&
		(archive_read_open_memory(archive, start.data, MIN(start.len, BUFFER_BYTES)) ||
		 archive_filter_count(archive) > 1);

	archive_read_free(archive);
	return compressed;
}

size_t stream_peek(struct cursor start, void *out, size_t size)
{
	struct archive *archive = new_archive(true);
	struct archive_entry *entry;
	la_ssize_t got = 0;

	if (archive && !archive_read_open_memory(archive, start.data, start.len) &&
	    !archive_read_next_header(archive, &entry))
		got = archive_read_data(archive, out, size);
	archive_read_free(archive);
	return MAX(got, 0);
}

static int read_source(struct stream *s)
{
	int size = gzread(s->source, s->input, sizeof(s->input));

	s->held = (ZSTD_inBuffer){ s->input, MAX(size, 0) };
	s->has_input |= size > 0;
	return size;
}

/* Skippable frames are the same in zstd and lz4, so they do not identify the format. */
static bool is_for_zstd(const struct stream *s)
{
	return s->zstd_has_output || s->zstd_status ||
	       ZSTD_getErrorCode(ZSTD_findFrameCompressedSize(s->input + s->held.pos,
							      s->held.size - s->held.pos)) !=
		       ZSTD_error_prefix_unknown;
}

/* Returns the number of bytes at *@data, 0 at the end of the input, or -1. */
static la_ssize_t read_through_zstd(struct archive *archive, void *context, const void **data)
{
	struct stream *s = context;
	ZSTD_outBuffer out = { s->output, sizeof(s->output) };

	while (!out.pos) {
		int size = s->held.size - s->held.pos;

		/* libzstd keeps the last byte of a frame unread until it has given all output. */
		if (!size)
			size = read_source(s);
		if (size < 0)
			return -1;
		if (size && s->zstd && !is_for_zstd(s)) {
			ZSTD_freeDCtx(s->zstd);
			s->zstd = NULL;
		}
		if (size && !s->zstd) {
			*data = s->input + s->held.pos;
			s->held.pos = s->held.size;
			return size;
		}
		if (size || s->zstd_status)
			s->zstd_status = ZSTD_decompressStream(s->zstd, &out, &s->held);
		if (ZSTD_isError(s->zstd_status))
			return -1;
		if (!size)
			break;
	}
	s->zstd_has_output |= out.pos > 0;
	s->at_end = !out.pos;
	*data = s->output;
	return out.pos;
}

static int zlib_status(const struct stream *s)
{
	int status;

	gzerror(s->source, &status);
	return status;
}

static const char *cause_of_failure(const struct stream *s)
{
	int status;
	/* It begins with zlib's name for the descriptor. */
	const char *zlib_cause = strstr(gzerror(s->source, &status), ": ");

	if (zlib_cause)
		return zlib_cause + strlen(": ");
	if (ZSTD_isError(s->zstd_status))
		return ZSTD_getErrorName(s->zstd_status);
	return archive_error_string(s->archive) ?: "bad data";
}

static int stream_error(const struct stream *s, struct error *err)
{
	if (zlib_status(s) == Z_ERRNO)
		return error_set(err, -EIO, "cannot read '%s': %s", s->name, cause_of_failure(s));
	if (ZSTD_getErrorCode(s->zstd_status) == ZSTD_error_memory_allocation ||
	    archive_errno(s->archive) == ENOMEM)
		return error_set(
			err, -ENOMEM,
			"there is not enough memory to unpack '%s'; unpack it into a file first",
			s->name);
	if (s->at_end && !s->has_input && zlib_status(s) == Z_OK)
		return error_set(err, -ENODATA, "'%s' is empty", s->name);
	if (s->at_end)
		return error_set(
			err, -ENODATA,
			"'%s' is cut short, and none of it can be unpacked; copy or take the dump again",
			s->name);
	return error_set(
		err, -EBADMSG,
		"'%s' is damaged and cannot be unpacked (%s); copy it again in binary mode (without -t for docker, kubectl or ssh), or take another dump",
		s->name, cause_of_failure(s));
}

int stream_open(struct stream **stream, int fd, const char *name, struct error *err)
{
	struct stream *s = *stream = xcalloc(1, sizeof(*s));
	struct archive_entry *entry;

	s->name = name;
	s->source = gzdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "r");
	s->zstd = ZSTD_createDCtx();
	if (!s->source || !s->zstd)
		return error_errno(err, "cannot read '%s'", name);
	gzbuffer(s->source, BUFFER_BYTES / 2);
	/*
	 * Allow the format's largest window, 2 GiB. Only the part that the data needs is touched.
	 */
	ZSTD_DCtx_setParameter(s->zstd, ZSTD_d_windowLogMax,
			       ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
	s->archive = new_archive(false);
	if (!s->archive)
		return error_set(
			err, -ENOTSUP,
			"this system's libarchive was built without xz, lz4 or bzip2 support; unpack '%s' into a file first",
			name);
	if (archive_read_open(s->archive, s, NULL, read_through_zstd, NULL) != ARCHIVE_OK ||
	    archive_read_next_header(s->archive, &entry) != ARCHIVE_OK)
		return stream_error(s, err);
	return 0;
}

void stream_close(struct stream *s)
{
	archive_read_free(s->archive);
	ZSTD_freeDCtx(s->zstd);
	if (s->source)
		gzclose(s->source);
	free(s);
}

int stream_read(struct stream *s, struct cursor *bytes, struct error *err)
{
	la_int64_t offset;
	const void *data;
	size_t size;
	int status = archive_read_data_block(s->archive, &data, &size, &offset);

	if (status == ARCHIVE_OK) {
		*bytes = cursor_make(data, size);
		return 1;
	}
	if (status == ARCHIVE_EOF && zlib_status(s) == Z_OK && !s->zstd_status)
		return 0;
	return stream_error(s, err);
}

u64 stream_position(const struct stream *s)
{
	return MAX(gzoffset(s->source), 0);
}
