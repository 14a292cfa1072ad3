#include "plugins/commands/native/chunks.h"

#include "inspector/doc/pour.h"
#include "inspector/native/dead_chunks.h"
#include "inspector/table/owner_tables.h"
#include "inspector/target/allocator.h"

int analyse_chunks(struct heap *heap, struct error *err)
{
	const struct dead_chunks *dead;

	/* While objects move, the heap gets no chunks. */
	if (!heap->chunks)
		return 0;
	return heap_ownership(heap, err) ?: heap_dead_chunks(heap, &dead, err);
}

static void show_malloc(struct doc *doc, const struct malloc_heap *malloc,
			const struct chunk_set *set)
{
	bool walked = malloc->walked, traced = walked && set;
	char *title = xasprintf("malloc (%s)", malloc->ops->name);

	doc_section(doc, "malloc", title);
	doc_field(doc, "allocator", NULL, doc_text(malloc->ops->name));
	doc_field(doc, "total", "From the kernel", doc_bytes(malloc->system));
	doc_field(doc, "used", walked ? "In use" : NULL, doc_if(walked, doc_bytes(malloc->used)));
	doc_field(doc, "free", walked ? "Free" : NULL, doc_if(walked, doc_bytes(malloc->free)));
	doc_field(doc, "unreachable",
		  !traced	     ? NULL
		  : set->lacks_roots ? "Unreachable, at most"
				     : "Unreachable",
		  doc_if(traced, doc_bytes(set->dead->lost_bytes)));
	doc_field(doc, "unreachable_is_upper_bound", NULL,
		  doc_if(traced, doc_bool(set->lacks_roots)));
	doc_field(doc, "chunks", walked ? "Chunks in use" : NULL,
		  doc_if(walked, doc_count(malloc->nr_chunks)));
	doc_field(doc, "arenas", malloc->nr_arenas ? "Arenas" : NULL,
		  doc_if(malloc->nr_arenas, doc_count(malloc->nr_arenas)));
	if (!malloc->ops->walk)
		doc_say(doc, DOC_FAINT,
			"The chunks of %s cannot be listed, so owners are shown only for buffers that record their size.",
			malloc->ops->name);
	if (traced && set->lacks_roots)
		doc_say(doc, DOC_FAINT,
			"The dump lacks memory that may point to chunks, so \"unreachable\" is an upper bound.");
	doc_close(doc);
	free(title);
}

static void show_native_owners(struct doc *doc, struct heap *heap, u64 rows)
{
	struct u32_vec order = {};

	owners_by_native(heap->analysis.ownership, &order);
	doc_add_table(doc, order.len ? "Owners of native memory" : NULL,
		      native_owners_table(heap, &order), rows);
	vec_free(&order);
}

static void open_table(struct doc *doc, struct doc_block block, size_t count)
{
	block.flags = count ? 0 : DOC_FOR_PROGRAMS;
	doc_open(doc, &block);
}

static void show_undisposed(struct doc *doc, struct heap *heap, u64 rows)
{
	static const struct doc_column columns[] = { { "bytes", "Native" },
						     { "count", "Count" },
						     { "address", "Example" },
						     { "type", "Type" } };
	const struct dead_chunks *dead = heap->chunks->dead;
	u64 shown = MIN(rows, dead->undisposed.len);

	open_table(doc,
		   (struct doc_block){ DOC_TABLE, "undisposed", "Garbage that is not finalized yet",
				       0, columns, ARRAY_SIZE(columns) },
		   shown);
	for (u64 i = 0; i < shown; i++) {
		const struct undisposed *row = &dead->undisposed.items[i];

		doc_row(doc, doc_bytes(row->bytes), doc_count(row->count),
			doc_address(row->objects.items[0]), doc_text(type_name(heap, row->type)));
	}
	doc_close(doc);
	doc_omitted(doc, dead->undisposed.len - shown);
}

static void show_lost(struct doc *doc, struct heap *heap, u64 rows)
{
	static const struct doc_column columns[] = {
		{ "bytes", "Size" },	  { "count", "Count" },		  { "chunk_bytes" },
		{ "address", "Example" }, { "looks_like", "Looks like" },
	};
	const struct dead_chunks *dead = heap->chunks->dead;
	u64 shown = MIN(rows, dead->lost.len);
	struct strbuf look = {};

	open_table(doc,
		   (struct doc_block){ DOC_TABLE, "unreachable", "Unreachable, and never freed", 0,
				       columns, ARRAY_SIZE(columns) },
		   shown);
	for (u64 i = 0; i < shown; i++) {
		const struct lost_group *group = &dead->lost.items[i];

		look.len = 0;
		describe_lost(&look, heap, group);
		doc_row(doc, doc_bytes(group->bytes), doc_count(group->count),
			doc_if(group->size, doc_bytes(group->size)), doc_address(group->example),
			doc_text(strbuf_text(&look)));
	}
	doc_close(doc);
	doc_omitted(doc, dead->lost.len - shown);
	strbuf_free(&look);
}

void show_chunks(struct doc *doc, struct target *target, struct heap *heap, u64 rows)
{
	const struct malloc_heap *malloc = target_malloc(target);
	bool analysed = heap && heap->chunks && heap->chunks->dead;

	if (malloc)
		show_malloc(doc, malloc, analysed ? heap->chunks : NULL);
	else
		doc_field(doc, "malloc", NULL, doc_null());
	if (analysed) {
		show_native_owners(doc, heap, rows);
		show_undisposed(doc, heap, rows);
	} else {
		doc_field(doc, "owners", NULL, doc_null());
		doc_field(doc, "undisposed", NULL, doc_null());
	}
	if (analysed && malloc && malloc->walked)
		show_lost(doc, heap, rows);
	else
		doc_field(doc, "unreachable", NULL, doc_null());
}
