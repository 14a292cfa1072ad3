#include "formats/sink.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <omp.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "inspector/base/alloc.h"

/* The unit in which zeros become a hole: the usual block size of a file system. */
#define HOLE_BYTES (4 * KiB)
static const u8 zeros[16 * HOLE_BYTES];

/* zstd is written in independent frames, which are packed and unpacked on all threads. */
#define FRAME_BYTES	  MiB
#define FRAMES_PER_THREAD 4

/* Every form ends in a checksum of the contents. */
static const struct packing {
	const char *extension;
	/* NULL for zstd, which libzstd writes: libarchive leaves out its checksum. */
	int (*add_filter)(struct archive *archive);
	const char *level; /* a dump is large and compresses well, so speed comes first */
} packings[] = {
	{ ".zst" },
	{ ".zstd" },
	{ ".lz4", archive_write_add_filter_lz4, "1" },
	{ ".xz", archive_write_add_filter_xz, "0" },
	{ ".gz", archive_write_add_filter_gzip, "1" },
};

struct zstd_lane {
	ZSTD_CCtx *context;
	u8 output[ZSTD_COMPRESSBOUND(FRAME_BYTES)];
};

struct zstd_packer {
	u8 *held; /* small writes, until there are enough for every thread */
	u64 held_size, room;
	int nr_lanes;
	struct zstd_lane lanes[];
};

static int zstd_open(struct sink *sink, struct error *err)
{
	int threads = omp_get_max_threads();
	struct zstd_packer *zstd = xcalloc(1, sizeof(*zstd) + threads * sizeof(*zstd->lanes));

	sink->zstd = zstd;
	zstd->room = FRAME_BYTES * FRAMES_PER_THREAD * threads;
	zstd->held = xcalloc(1, zstd->room);
	for (; zstd->nr_lanes < threads; zstd->nr_lanes++) {
		ZSTD_CCtx *context = zstd->lanes[zstd->nr_lanes].context = ZSTD_createCCtx();

		if (!context)
			return error_errno(err, "cannot write %s", sink->what);
		ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, 1);
		ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
	}
	return 0;
}

static int write_file(struct sink *sink, const u8 *data, u64 size, struct error *err)
{
	for (u64 at = 0; at < size;) {
		ssize_t done = sink->sparse
				       ? pwrite(sink->fd, data + at, size - at, sink->size + at)
				       : write(sink->fd, data + at, size - at);

		if (done <= 0)
			return error_errno(err, "cannot write %s", sink->what);
		at += done;
	}
	return 0;
}

static int write_frames(struct sink *sink, const u8 *data, u64 size, struct error *err)
{
	int ret = 0;

#pragma omp parallel for ordered schedule(dynamic) num_threads(sink->zstd->nr_lanes)
	for (u64 at = 0; at < size; at += FRAME_BYTES) {
		struct zstd_lane *lane = &sink->zstd->lanes[omp_get_thread_num()];
		size_t packed = ZSTD_compress2(lane->context, lane->output, sizeof(lane->output),
					       data + at, MIN(size - at, FRAME_BYTES));

#pragma omp ordered
		if (!ret)
			ret = ZSTD_isError(packed)
				      ? error_set(err, -EIO, "cannot write %s: %s", sink->what,
						  ZSTD_getErrorName(packed))
				      : write_file(sink, lane->output, packed, err);
	}
	return ret;
}

static int zstd_flush(struct sink *sink, struct error *err)
{
	u64 size = sink->zstd->held_size;

	sink->zstd->held_size = 0;
	return write_frames(sink, sink->zstd->held, size, err);
}

static int zstd_write(struct sink *sink, const u8 *data, u64 size, struct error *err)
{
	struct zstd_packer *zstd = sink->zstd;
	int ret = zstd->held_size + size >= zstd->room ? zstd_flush(sink, err) : 0;

	if (ret || size >= zstd->room)
		return ret ?: write_frames(sink, data, size, err);
	memcpy(zstd->held + zstd->held_size, data, size);
	zstd->held_size += size;
	return 0;
}

static int packer_error(const struct sink *sink, struct error *err)
{
	errno = MAX(archive_errno(sink->packer), 0);
	return error_errno(err, "cannot write %s", sink->what);
}

static int packer_open(struct sink *sink, const struct packing *packing, struct error *err)
{
	struct archive_entry *entry;
	int status;

	sink->packer = archive_write_new();
	/* Anything less than success means that libarchive would run another program. */
	if (!sink->packer || packing->add_filter(sink->packer) != ARCHIVE_OK)
		return error_set(err, -ENOTSUP, "this system's libarchive cannot write %s files",
				 packing->extension);
	archive_write_set_filter_option(sink->packer, NULL, "compression-level", packing->level);
	archive_write_set_format_raw(sink->packer);
	archive_write_set_bytes_in_last_block(sink->packer, 1);
	if (archive_write_open_fd(sink->packer, sink->fd) != ARCHIVE_OK)
		return packer_error(sink, err);
	entry = archive_entry_new();
	archive_entry_set_filetype(entry, AE_IFREG);
	status = archive_write_header(sink->packer, entry);
	archive_entry_free(entry);
	return status == ARCHIVE_OK ? 0 : packer_error(sink, err);
}

int sink_open(struct sink *sink, int fd, const char *path, const char *what, struct error *err)
{
	struct stat st;

	*sink = (struct sink){ .fd = fd, .what = what };
	for (size_t i = 0; path && i < ARRAY_SIZE(packings); i++)
		if (ends_with(path, packings[i].extension))
			return packings[i].add_filter ? packer_open(sink, &packings[i], err)
						      : zstd_open(sink, err);
	sink->sparse = !fstat(fd, &st) && S_ISREG(st.st_mode) && !st.st_size &&
		       !(fcntl(fd, F_GETFL) & O_APPEND);
	return 0;
}

static int packer_write(struct sink *sink, const u8 *data, u64 size, struct error *err)
{
	for (u64 at = 0; at < size;) {
		ssize_t done = archive_write_data(sink->packer, data + at, size - at);

		if (done <= 0)
			return packer_error(sink, err);
		at += done;
	}
	return 0;
}

static int write_all(struct sink *sink, const u8 *data, u64 size, struct error *err)
{
	int ret;

	if (sink->zstd)
		ret = zstd_write(sink, data, size, err);
	else if (sink->packer)
		ret = packer_write(sink, data, size, err);
	else
		ret = write_file(sink, data, size, err);
	sink->size += size;
	return ret;
}

/* How many of the next bytes lie in blocks of the file that are all zero, or that are not. */
static u64 run_length(const struct sink *sink, const u8 *data, u64 size, bool zero)
{
	u64 length = 0;

	while (length < size) {
		u64 step = MIN(size - length, HOLE_BYTES - (sink->size + length) % HOLE_BYTES);

		if ((memcmp(data + length, zeros, step) == 0) != zero)
			break;
		length += step;
	}
	return length;
}

int sink_write(struct sink *sink, const void *data, u64 size, struct error *err)
{
	const u8 *next = data, *end = next + size;

	if (!sink->sparse)
		return write_all(sink, data, size, err);
	while (next < end) {
		u64 hole = run_length(sink, next, end - next, true), length;
		int ret;

		sink->size += hole;
		next += hole;
		length = run_length(sink, next, end - next, false);
		ret = write_all(sink, next, length, err);
		if (ret)
			return ret;
		next += length;
	}
	return 0;
}

int sink_pad(struct sink *sink, u64 offset, struct error *err)
{
	int ret = 0;

	if (sink->sparse)
		sink->size = MAX(sink->size, offset);
	while (!ret && sink->size < offset)
		ret = write_all(sink, zeros, MIN(offset - sink->size, sizeof(zeros)), err);
	return ret;
}

int sink_finish(struct sink *sink, struct error *err)
{
	if (sink->zstd)
		return zstd_flush(sink, err);
	if (sink->packer && archive_write_close(sink->packer) != ARCHIVE_OK)
		return packer_error(sink, err);
	if (sink->sparse && ftruncate(sink->fd, sink->size))
		return error_errno(err, "cannot write %s", sink->what);
	return 0;
}

void sink_close(struct sink *sink)
{
	if (sink->packer)
		archive_write_free(sink->packer);
	for (int i = 0; sink->zstd && i < sink->zstd->nr_lanes; i++)
		ZSTD_freeCCtx(sink->zstd->lanes[i].context);
	if (sink->zstd)
		free(sink->zstd->held);
	free(sink->zstd);
	sink->packer = NULL;
	sink->zstd = NULL;
}
