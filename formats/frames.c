#include "formats/frames.h"

#include <libdeflate.h>
#include <zstd.h>

#include "inspector/base/alloc.h"
#include "inspector/base/vec.h"

/* Each thread holds one frame, unpacked. */
#define MAX_FRAME_BYTES (16 * MiB)
#define GZIP_MAGIC	"\x1f\x8b\x08"
#define GZIP_HEADER	10 /* the magic, flags, a time, the level and the system */
#define GZIP_TIME_AT	4
#define GZIP_SAME	5 /* the time and the level */
#define GZIP_TRAILER	8 /* a checksum, and the unpacked size */

struct packed_frame {
	const u8 *data;
	u64 size;
	u64 offset, unpacked;
};

struct packed_frames VEC_OF(struct packed_frame);

struct decoder {
	ZSTD_DCtx *zstd;
	struct libdeflate_decompressor *gzip;
	u8 *output;
};

static bool is_gzip(struct cursor file)
{
	return file.len > GZIP_HEADER && !memcmp(file.data, GZIP_MAGIC, strlen(GZIP_MAGIC));
}

/*
 * Only inflating a member tells where it ends. One writer gives all members the same time and
 * level, so those are looked for. A false match makes both its neighbours fail to inflate.
 */
static bool measure_gzip(const u8 *first, struct cursor rest, struct packed_frame *frame)
{
	const u8 *end = rest.data + MIN(rest.len, MAX_FRAME_BYTES), *next;

	if (rest.len < GZIP_HEADER + GZIP_TRAILER)
		return false;
	for (next = rest.data + GZIP_HEADER + GZIP_TRAILER;
	     (next = memmem(next, end - next, GZIP_MAGIC, strlen(GZIP_MAGIC))); next++)
		if (end - next >= GZIP_HEADER &&
		    !memcmp(next + GZIP_TIME_AT, first + GZIP_TIME_AT, GZIP_SAME))
			break;
	frame->size = next ? (u64)(next - rest.data) : rest.len;
	frame->unpacked = load32(rest.data + frame->size - sizeof(u32));
	return true;
}

static bool measure_zstd(struct cursor rest, struct packed_frame *frame)
{
	/* It is larger than any limit if the frame does not state it. */
	frame->unpacked = ZSTD_getFrameContentSize(rest.data, rest.len);
	if (frame->unpacked > MAX_FRAME_BYTES)
		return false;
	frame->size = ZSTD_findFrameCompressedSize(rest.data, rest.len);
	return !ZSTD_isError(frame->size);
}

static bool list_frames(struct cursor file, u64 limit, struct packed_frames *frames)
{
	for (u64 at = 0, offset = 0; at < file.len;) {
		struct packed_frame frame = { file.data + at, .offset = offset };
		struct cursor rest = cursor_make(frame.data, file.len - at);

		if (is_gzip(file) ? !measure_gzip(file.data, rest, &frame)
				  : !measure_zstd(rest, &frame))
			return false;
		/* Tiny frames would make the list larger than the file. */
		if (MAX(frame.size, frame.unpacked) > MAX_FRAME_BYTES ||
		    frame.unpacked > limit - offset || frames->len > 64 + offset / (4 * KiB))
			return false;
		vec_push(frames, frame);
		at += frame.size;
		offset += frame.unpacked;
	}
	return frames->len > 1;
}

/* Both libraries verify the frame's checksum and its size. */
static bool decode(const struct decoder *decoder, const struct packed_frame *frame)
{
	size_t used;

	if (decoder->gzip)
		return !libdeflate_gzip_decompress_ex(decoder->gzip, frame->data, frame->size,
						      decoder->output, frame->unpacked, &used,
						      NULL) &&
		       used == frame->size;
	return decoder->zstd && ZSTD_decompressDCtx(decoder->zstd, decoder->output, frame->unpacked,
						    frame->data, frame->size) == frame->unpacked;
}

static bool unpack_frame(const struct decoder *decoder, const struct packed_frame *frame,
			 struct sink sink)
{
	sink.size = frame->offset;
	return decode(decoder, frame) && !sink_write(&sink, decoder->output, frame->unpacked, NULL);
}

static bool unpack_listed(const struct packed_frames *frames, bool gzip, const struct sink *sink,
			  struct progress *progress)
{
	bool failed = false;
	u64 largest = 1;

	vec_for_each(frame, frames)
		largest = MAX(largest, frame->unpacked);
#pragma omp parallel
	{
		struct decoder decoder = { gzip ? NULL : ZSTD_createDCtx(),
					   gzip ? libdeflate_alloc_decompressor() : NULL,
					   xcalloc(1, largest) };

#pragma omp for schedule(dynamic)
		for (size_t i = 0; i < frames->len; i++)
			if (!__atomic_load_n(&failed, __ATOMIC_RELAXED) &&
			    !(progress_step(progress, frames->items[i].size) &&
			      unpack_frame(&decoder, &frames->items[i], *sink)))
				__atomic_store_n(&failed, true, __ATOMIC_RELAXED);
		ZSTD_freeDCtx(decoder.zstd);
		libdeflate_free_decompressor(decoder.gzip);
		free(decoder.output);
	}
	return !failed;
}

bool unpack_frames(struct cursor file, u64 limit, struct sink *sink, struct progress *progress)
{
	struct packed_frames frames = {};
	bool whole = list_frames(file, limit, &frames) &&
		     unpack_listed(&frames, is_gzip(file), sink, progress);

	if (whole)
		sink->size = vec_last(&frames).offset + vec_last(&frames).unpacked;
	vec_free(&frames);
	return whole;
}
