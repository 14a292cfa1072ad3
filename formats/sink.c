#include "formats/sink.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static const u8 zeros[16 * PAGE_BYTES];

static const struct packing {
	const char *extension;
	int (*add_filter)(struct archive *archive);
	const char *level; /* a dump is large and compresses well, so speed comes first */
} packings[] = {
	{ ".zst", archive_write_add_filter_zstd, "1" },
	{ ".zstd", archive_write_add_filter_zstd, "1" },
	{ ".lz4", archive_write_add_filter_lz4, "1" },
	{ ".xz", archive_write_add_filter_xz, "0" },
	{ ".gz", archive_write_add_filter_gzip, "1" },
};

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
			return packer_open(sink, &packings[i], err);
	sink->sparse = !fstat(fd, &st) && S_ISREG(st.st_mode) && !st.st_size &&
		       !(fcntl(fd, F_GETFL) & O_APPEND);
	return 0;
}

static int write_all(struct sink *sink, const u8 *data, u64 size, struct error *err)
{
	while (size) {
		ssize_t done;

		if (sink->packer)
			done = archive_write_data(sink->packer, data, size);
		else if (sink->sparse)
			done = pwrite(sink->fd, data, size, sink->size);
		else
			done = write(sink->fd, data, size);
		if (done <= 0)
			return sink->packer ? packer_error(sink, err)
					    : error_errno(err, "cannot write %s", sink->what);
		data += done;
		size -= done;
		sink->size += done;
	}
	return 0;
}

/* How many of the next bytes lie in pages of the file that are all zero, or that are not. */
static u64 run_length(const struct sink *sink, const u8 *data, u64 size, bool zero)
{
	u64 length = 0;

	while (length < size) {
		u64 step = MIN(size - length, PAGE_BYTES - (sink->size + length) % PAGE_BYTES);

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
	sink->packer = NULL;
}
