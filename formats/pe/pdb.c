#define ZLIB_CONST
#include "formats/pe/pdb.h"

#include <zlib.h>

#define EMBEDDED_MAGIC	   0x4244504d /* "MPDB" */
#define MAX_UNPACKED_BYTES (64 * MiB)
/* Deflate cannot do better. */
#define MAX_RATIO     1032
#define MAX_FILE_NAME 255

enum {
	DOCUMENT_NAME
};
enum {
	METHOD_DOCUMENT,
	METHOD_POINTS
};

bool pdb_parse(struct metadata *pdb, struct cursor bytes, const struct pe_codeview *codeview)
{
	return metadata_parse(pdb, bytes) && pdb->pdb.len >= PDB_ID_SIZE &&
	       !memcmp(pdb->pdb.data, codeview->id, PDB_ID_SIZE);
}

struct cursor pdb_unpack(struct cursor embedded, struct arena *arena)
{
	u32 magic = cursor_u32(&embedded), size = cursor_u32(&embedded);
	z_stream stream = { .avail_in = MIN(cursor_left(&embedded), UINT32_MAX),
			    .avail_out = size };
	u8 *unpacked;
	int ret;

	if (magic != EMBEDDED_MAGIC || !size || size > MAX_UNPACKED_BYTES ||
	    size / MAX_RATIO > stream.avail_in || inflateInit2(&stream, -MAX_WBITS) != Z_OK)
		return cursor_make(NULL, 0);
	stream.next_in = cursor_take(&embedded, stream.avail_in);
	stream.next_out = unpacked = arena_alloc(arena, size);
	ret = inflate(&stream, Z_FINISH);
	inflateEnd(&stream);
	return cursor_make(ret == Z_STREAM_END && !stream.avail_out ? unpacked : NULL, size);
}

/* The sign is in the lowest bit of a number that is 7, 14 or 29 bits wide. */
static u32 signed_number(struct cursor *blob)
{
	size_t start = blob->pos;
	u32 value = signature_number(blob), size = blob->pos - start;

	return (value >> 1) - (value & 1 ? (u32)BIT(size == 1 ? 6 : size == 2 ? 13 : 28) : 0);
}

/* A name is a separator and then a blob for each part of the path. */
static bool add_file_name(const struct metadata *pdb, u32 document, struct strbuf *file)
{
	struct cursor parts = metadata_blob(pdb, MD_DOCUMENT, document, DOCUMENT_NAME);
	struct cursor heap = pdb->blobs, name;
	size_t start;
	u32 last = 0;

	for (cursor_u8(&parts); cursor_left(&parts);)
		last = signature_number(&parts);
	cursor_seek(&heap, last);
	name = cursor_sub(&heap, signature_number(&heap));
	if (name.failed || !name.len)
		return false;
	for (start = name.len; start && !strchr("/\\", name.data[start - 1]);)
		start--;
	strbuf_add(file, name.data + start, MIN(name.len - start, MAX_FILE_NAME));
	return true;
}

/* The sequence point that covers some IL. A hidden one has the line of the last that is not. */
struct point {
	u32 start, end;
	u32 line, document;
	bool hidden;
};

static bool find_point(const struct metadata *pdb, u32 row, u32 offset, struct point *point)
{
	struct cursor points = metadata_blob(pdb, MD_METHOD_DEBUG, row, METHOD_POINTS);
	u32 document = metadata_cell(pdb, MD_METHOD_DEBUG, row, METHOD_DOCUMENT);
	u32 at = 0;

	*point = (struct point){ .end = UINT32_MAX, .hidden = true };
	signature_number(&points); /* the signature of the locals */
	if (!document)
		document = signature_number(&points);
	for (bool first = true; cursor_left(&points); first = false) {
		u32 step = signature_number(&points), extent;

		if (!first && !step) {
			document = signature_number(&points);
			continue;
		}
		at += step;
		if (at > offset)
			point->end = MIN(point->end, at);
		if (at > offset && point->line)
			break;
		/* The statement's lines and columns. With neither, it is code of the compiler's. */
		extent = signature_number(&points);
		extent |= signature_number(&points);
		if (at <= offset) {
			point->start = at;
			point->hidden = !extent;
		}
		if (!extent)
			continue;
		point->line += point->line ? signed_number(&points) : signature_number(&points);
		signature_number(&points); /* the column */
		point->document = document;
	}
	return !points.failed;
}

u32 pdb_line(const struct metadata *pdb, u32 row, u32 offset, struct strbuf *file)
{
	struct point point;

	if (!find_point(pdb, row, offset, &point) || !point.line)
		return 0;
	return add_file_name(pdb, point.document, file) ? point.line : 0;
}

bool pdb_is_hidden(const struct metadata *pdb, u32 row, u32 offset, u32 *start, u32 *end)
{
	struct point point;

	find_point(pdb, row, offset, &point);
	*start = point.start;
	*end = point.end;
	return point.hidden;
}
