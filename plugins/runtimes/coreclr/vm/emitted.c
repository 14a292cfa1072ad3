/*
 * A module made by Reflection.Emit has no image. Its metadata is still open for writing, and each
 * table and heap lies in a pool: a chain of pieces.
 */
#include "plugins/runtimes/coreclr/vm/clr.h"

#define READER_STORE 16

#define STORE_HEAP_FLAGS 14
#define STORE_ROW_COUNTS 32
#define STORE_TABLES	 1368
#define STORE_STRINGS	 5328
#define STORE_BLOBS	 5456

#define POOL_FIRST_PIECE 8
#define POOL_ROW_SIZE	 72
#define TABLE_POOL_SIZE	 80

#define MAX_PIECES 4096
/* Of all modules together. */
#define MAX_EMITTED_BYTES GiB

struct raw_piece {
	u64 data, next;
	u32 capacity, size;
};

static struct cursor join_pool(struct clr *clr, u64 pool)
{
	struct raw_piece piece = { .next = pool + POOL_FIRST_PIECE };
	struct cursor joined = cursor_make(NULL, 0);
	struct strbuf bytes = {};
	bool whole = true;

	for (u32 i = 0; piece.next && whole; i++) {
		struct cursor data;

		whole = i < MAX_PIECES &&
			target_read(clr->target, piece.next, &piece, sizeof(piece));
		data = target_dumped(clr->target, piece.data, piece.size);

		clr->emitted_bytes += data.len;
		whole &= data.len == piece.size && clr->emitted_bytes <= MAX_EMITTED_BYTES;
		if (whole && data.len)
			strbuf_add(&bytes, data.data, data.len);
	}
	if (whole)
		joined = cursor_make(arena_copy(&clr->arena, strbuf_text(&bytes), bytes.len),
				     bytes.len);
	strbuf_free(&bytes);
	return joined;
}

static u64 table_pool(u64 store, enum md_table table)
{
	return store + STORE_TABLES + table * TABLE_POOL_SIZE;
}

static bool sizes_agree(struct reader *r, const struct metadata *md, u64 store)
{
	for (u32 i = 0; i < MD_NR_TABLES; i++)
		if (md->tables[i].count &&
		    md->tables[i].size != read_u32(r, table_pool(store, i) + POOL_ROW_SIZE))
			return false;
	return !r->failed;
}

bool clr_read_emitted(struct clr *clr, struct clr_module *module)
{
	struct metadata *md = &module->metadata;
	struct reader r = clr_reader(clr);
	u64 store = read_u64(&r, module->reader + READER_STORE);

	for (u32 i = 0; i < MD_NR_TABLES; i++)
		md->tables[i].count = read_u32(&r, store + STORE_ROW_COUNTS + i * sizeof(u32));
	/* Once one index outgrows 16 bits, all are widened. */
	metadata_lay_out(md, read_u8(&r, store + STORE_HEAP_FLAGS));
	if (!sizes_agree(&r, md, store))
		metadata_lay_out(md, MD_ALL_WIDE);
	if (!sizes_agree(&r, md, store))
		return false;
	for (u32 i = 0; i < MD_NR_TABLES; i++) {
		struct md_rows *rows = &md->tables[i];
		struct cursor bytes =
			rows->count ? join_pool(clr, table_pool(store, i)) : cursor_make(NULL, 0);

		rows->data = bytes.data;
		rows->count = MIN(rows->count, bytes.len / rows->size);
	}
	md->strings = join_pool(clr, store + STORE_STRINGS);
	md->blobs = join_pool(clr, store + STORE_BLOBS);
	return !md->strings.failed;
}
