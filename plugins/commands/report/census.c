#include "plugins/commands/report/census.h"

#include "inspector/diagnosis/program.h"
#include "inspector/diagnosis/stable_names.h"
#include "inspector/native/dead_chunks.h"

static int census_compare(const void *a, const void *b)
{
	const struct census_row *x = a, *y = b;

	return strcmp(x->root, y->root) ?: strcmp(x->type, y->type) ?: strcmp(x->owner ?: "", y->owner ?: "");
}

const char *census_keep_name(struct census *census, const char *name)
{
	struct strbuf clean = {};

	strbuf_add_clean(&clean, name, false);
	name = strbuf_keep(&clean, &census->arena);
	return name;
}

/* Reports from earlier builds name a global array by its first element. Append that with [*] for [12]. */
static void add_without_indexes(struct strbuf *out, const char *name)
{
	while (*name) {
		size_t digits = *name == '[' ? strspn(name + 1, "0123456789") : 0;

		strbuf_add(out, name++, 1);
		if (digits && name[digits] == ']') {
			strbuf_puts(out, "*");
			name += digits;
		}
	}
}

const char *census_keep_root(struct census *census, const char *root)
{
	struct strbuf name = {};

	add_without_indexes(&name, root);
	root = census_keep_name(census, strbuf_text(&name));
	strbuf_free(&name);
	return root;
}

void census_merge_rows(struct census *census)
{
	struct census_row *rows = census->rows.items;
	size_t kept = 0;

	vec_sort(&census->rows, census_compare);
	vec_for_each(row, &census->rows) {
		if (kept && !census_compare(&rows[kept - 1], row)) {
			rows[kept - 1].count += row->count;
			rows[kept - 1].bytes += row->bytes;
			rows[kept - 1].entries += row->entries;
		} else {
			rows[kept++] = *row;
		}
	}
	census->rows.len = kept;
}

struct tally {
	struct census *census;
	struct ownership *table;
	struct hashmap holders; /* numbers the pairs of a root and an owner */
	struct hashmap rows;	/* by such a number and a type */
	struct hashmap names;	/* by address: as the census keeps them */
};

static const char *known_name(struct tally *tally, const char *name,
			      const char *(*keep)(struct census *census, const char *name))
{
	void **kept = hashmap_pointer_slot(&tally->names,
					   2 * (uintptr_t)name + (keep == census_keep_root));

	return *kept = *kept ?: (void *)keep(tally->census, name);
}

static struct census_row *find_row(struct tally *tally, const struct stable_name *root, u32 owner,
				   struct type *type)
{
	struct census *census = tally->census;
	u64 holder =
		hashmap_index(&tally->holders, (u64)root->group << 32 | owner, tally->holders.len);
	u64 row = hashmap_index(&tally->rows, holder << 32 | type->id, census->rows.len);

	if (row == census->rows.len)
		vec_push(&census->rows,
			 (struct census_row){ known_name(tally, root->name, census_keep_root),
					      known_name(tally, type_name(tally->table->heap, type),
							 census_keep_name),
					      known_name(tally,
							 tally->table->owners.items[owner].name,
							 census_keep_name) });
	census->rows.items[row].is_native = type->flags & TYPE_NATIVE;
	return &census->rows.items[row];
}

static void count_groups(struct tally *tally, const struct stable_name *roots)
{
	const struct ownership *table = tally->table;
	const struct path_groups *groups = table->heap->analysis.path_groups;

	for (u32 i = 1; i < groups->groups.len; i++) {
		const struct path_group *group = &groups->groups.items[i];
		u32 merged = table->tree.merged[i], index = table->owner_of[merged];
		const struct owner *owner = &table->owners.items[index];
		struct census_row *row;

		/* Skip the runtime's own malloc chunks, which vary with JIT activity. */
		if (!group->type || root_is_runtimes_native(owner_root(table, owner)))
			continue;
		row = find_row(tally, &roots[i], outermost_owner(table, index), group->type);
		row->count += group->count;
		row->bytes += group->bytes;
		if (merged == owner->bulk &&
		    group->first_node == table->tree.groups[merged].first_node)
			row->entries += owner->entries;
	}
}

static int count_lost(struct census *census, struct heap *heap, struct error *err)
{
	const struct dead_chunks *dead;
	int ret = heap_dead_chunks(heap, &dead, err);

	for (size_t i = 0; !ret && heap_speaks_for_process(heap) && i < dead->lost.len; i++) {
		const struct lost_group *group = &dead->lost.items[i];

		vec_push(&census->rows,
			 (struct census_row){
				 LOST_OWNER, census_keep_name(census, type_name(heap, group->type)),
				 LOST_OWNER, group->count, group->bytes, .is_native = true });
	}
	if (!ret && heap_speaks_for_process(heap) && dead->disguised.count)
		vec_push(&census->rows,
			 (struct census_row){
				 DISGUISED_OWNER,
				 census_keep_name(census, type_name(heap, dead->disguised.type)),
				 DISGUISED_OWNER, dead->disguised.count, dead->disguised.bytes,
				 .is_native = true });
	census->knows_native = true;
	return ret;
}

int census_take(struct census *census, struct heap *heap, struct error *err)
{
	struct tally tally = { census };
	struct arena arena = {};
	struct stable_name *roots;
	int ret = heap_ownership(heap, err) ?: heap_stable_names(heap, &arena, &roots, err);

	if (ret)
		return ret;
	tally.table = heap->analysis.ownership;
	census->program = program_of_heap(heap, &census->arena);
	vec_reserve(&census->rows, 1);
	count_groups(&tally, roots);
	hashmap_free(&tally.holders);
	hashmap_free(&tally.rows);
	hashmap_free(&tally.names);
	arena_free(&arena);
	ret = heap->chunks ? count_lost(census, heap, err) : 0;
	census_merge_rows(census);
	return ret;
}

void census_forget_native(struct census *census)
{
	size_t kept = 0;

	vec_for_each(row, &census->rows)
		if (!row->is_native)
			census->rows.items[kept++] = *row;
	census->rows.len = kept;
	census->knows_native = false;
}

void census_free(struct census *census)
{
	vec_free(&census->rows);
	arena_free(&census->arena);
}

static int largest_first(const void *a, const void *b)
{
	const struct census_row *x = a, *y = b;

	return x->bytes != y->bytes ? COMPARE(y->bytes, x->bytes) : census_compare(a, b);
}

static void show_rows(struct doc *doc, const char *key, const struct census *census, bool native)
{
	static const struct doc_column columns[] = {
		{ "root" }, { "type" }, { "count" }, { "bytes" }, { "owner" }, { "entries" },
	};
	VEC(struct census_row) rows = {};

	vec_for_each(row, &census->rows)
		if (row->is_native == native)
			vec_push(&rows, *row);
	vec_sort(&rows, largest_first);
	doc_open(doc, &(struct doc_block){ DOC_TABLE, key, NULL, DOC_FOR_PROGRAMS, columns,
					   ARRAY_SIZE(columns) });
	vec_for_each(row, &rows)
		doc_row(doc, doc_text(row->root), doc_text(row->type), doc_count(row->count),
			doc_bytes(row->bytes), doc_text(row->owner), doc_count(row->entries));
	doc_close(doc);
	vec_free(&rows);
}

void show_census(struct doc *doc, const struct census *census)
{
	doc_field(doc, "program_name", NULL, doc_text(census->program));
	if (doc->writer->hides & DOC_FOR_PROGRAMS)
		return;
	show_rows(doc, "census", census, false);
	if (census->knows_native)
		show_rows(doc, "native_census", census, true);
	else
		doc_field(doc, "native_census", NULL, doc_null());
}
