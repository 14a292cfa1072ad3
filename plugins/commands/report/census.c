#include "plugins/commands/report/census.h"

#include <jansson.h>

#include "formats/saved_report.h"
#include "inspector/diagnosis/program.h"
#include "inspector/diagnosis/stable_names.h"

/* No address space holds more, and sums of such numbers cannot wrap. */
#define MAX_CENSUS_TOTAL BIT(56)

#define SAVE_ONE "save one with 'heapscope report TARGET -o FILE.json'"

static int by_root_and_type(const void *a, const void *b)
{
	const struct census_row *x = a, *y = b;

	return strcmp(x->root, y->root) ?: strcmp(x->type, y->type);
}

static int census_compare(const void *a, const void *b)
{
	const struct census_row *x = a, *y = b;

	return by_root_and_type(x, y) ?: strcmp(x->owner ?: "", y->owner ?: "");
}

/* Names are kept as a JSON report spells them, so that a dump compares with a report. */
static const char *keep_name(struct census *census, const char *name)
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

static const char *keep_root(struct census *census, const char *root)
{
	struct strbuf name = {};

	add_without_indexes(&name, root);
	root = keep_name(census, strbuf_text(&name));
	strbuf_free(&name);
	return root;
}

static void merge_rows(struct census *census)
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
	void **kept =
		hashmap_pointer_slot(&tally->names, 2 * (uintptr_t)name + (keep == keep_root));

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
			 (struct census_row){
				 known_name(tally, root->name, keep_root),
				 known_name(tally, type_name(tally->table->heap, type), keep_name),
				 known_name(tally, tally->table->owners.items[owner].name,
					    keep_name) });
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

		if (!group->type)
			continue;
		row = find_row(tally, &roots[i], outermost_owner(table, index), group->type);
		row->count += group->count;
		row->bytes += group->bytes;
		if (merged == owner->bulk &&
		    group->first_node == table->tree.groups[merged].first_node)
			row->entries += owner->entries;
	}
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
	merge_rows(census);
	return 0;
}

static int read_rows(struct census *census, json_t *rows, const char *name, struct error *err)
{
	u64 total = 0;

	for (size_t i = 0; i < json_array_size(rows); i++) {
		const char *root, *type, *owner = NULL;
		json_int_t count, bytes, entries = 0;

		if (json_unpack(json_array_get(rows, i), "{s:s, s:s, s:I, s:I, s?s, s?I}", "root",
				&root, "type", &type, "count", &count, "bytes", &bytes, "owner",
				&owner, "entries", &entries) ||
		    (u64)entries > MAX_CENSUS_TOTAL || (u64)count > MAX_CENSUS_TOTAL ||
		    (u64)bytes > MAX_CENSUS_TOTAL ||
		    (total += count + bytes + entries) > MAX_CENSUS_TOTAL)
			return error_set(err, -EBADMSG,
					 "'%s' is damaged: row %zu of its census is not valid",
					 name, i + 1);
		census->lacks_owners |= !owner;
		vec_push(&census->rows,
			 (struct census_row){ keep_root(census, root), keep_name(census, type),
					      owner ? keep_name(census, owner) : NULL, count, bytes,
					      entries });
	}
	merge_rows(census);
	return 0;
}

/* The reason is among the warnings, and nothing marks which one it is. */
static int explain_withheld(json_t *warnings, const char *name, struct error *err)
{
	struct strbuf causes = {};

	for (size_t i = 0; i < json_array_size(warnings); i++)
		strbuf_printf(&causes, "%s%s", i ? ". Also: " : "",
			      json_string_value(json_array_get(warnings, i)) ?: "");
	error_format(err, "'%s' cannot be compared, since that report was withheld: %s", name,
		     causes.len ? strbuf_text(&causes) : "its command failed");
	strbuf_free(&causes);
	return -ENODATA;
}

static int explain_no_census(json_t *report, const char *name, struct error *err)
{
	const char *command = json_string_value(json_object_get(report, "command"));

	if (command && strcmp(command, "report") != 0)
		return error_set(err, -EINVAL,
				 "'%s' is the answer of '%s', not a report; " SAVE_ONE, name,
				 command);
	if (json_is_false(json_object_get(report, "complete")))
		return explain_withheld(json_object_get(report, "warnings"), name, err);
	return error_set(err, -EINVAL, "'%s' has no census; " SAVE_ONE, name);
}

static int read_report(struct census *census, json_t *report, const char *name, struct error *err)
{
	json_int_t version = json_integer_value(json_object_get(report, "format_version"));
	json_t *rows = json_object_get(report, "census");
	const char *program = json_string_value(json_object_get(report, "program_name"));
	int ret;

	if (version > DOC_FORMAT_VERSION)
		return error_set(
			err, -ENOTSUP,
			"'%s' is in format %lld, from a later heapscope; compare it with that one",
			name, version);
	if (!json_is_array(rows))
		return explain_no_census(report, name, err);
	if (version < 1)
		return error_set(err, -EBADMSG,
				 "'%s' is damaged: its format_version is not a whole number", name);
	census->program = program ? keep_name(census, program) : NULL;
	ret = read_rows(census, rows, name, err);
	if (!ret && !json_is_true(json_object_get(report, "complete")))
		return error_set(err, -EPARTIAL, "'%s' was a partial answer", name);
	return ret;
}

/* -EPARTIAL means that it was read, and that the report was a partial answer. */
static int census_read(struct census *census, const struct mapped_file *file, const char *name,
		       struct error *err)
{
	struct strbuf text = {};
	json_error_t problem;
	json_t *report;
	int ret;

	strbuf_add_file_text(&text, cursor_make(file->data, file->size));
	report = json_loadb(text.items, text.len, JSON_ALLOW_NUL, &problem);
	strbuf_free(&text);
	if (!report)
		return error_set(err, -EBADMSG, "'%s' is not valid JSON: line %d: %s", name,
				 problem.line, problem.text);
	ret = read_report(census, report, name, err);
	json_decref(report);
	return ret;
}

static int take_census(struct census *census, struct session *session, bool *partial,
		       struct error *err)
{
	struct target *target;
	struct heap *heap;
	u32 needs = 0;
	int ret = session_target(session, &target, err);

	if (ret)
		return ret;
	if (!strcmp(target->format, SAVED_REPORT_FORMAT)) {
		ret = census_read(census, &target->file, target->name, err);
		*partial = ret == -EPARTIAL;
		return *partial ? 0 : ret;
	}
	session_serve(session, &needs);
	ret = session_loaded_heap(session, &heap, err);
	if (!ret)
		ret = census_take(census, heap, err);
	if (ret == -EPARTIAL)
		error_prefix(err, "%s", target->name);
	*partial = !ret && session_is_partial(session);
	session_serve(session, NULL);
	return ret;
}

int census_load(struct census *census, struct session *session, const char *name, struct doc *doc,
		struct error *err)
{
	bool partial = false;
	int ret = take_census(census, session, &partial, err);

	if (session->target)
		vec_for_each(text, &session->target->warnings)
			doc_warn(doc, "%s: %s", session->target->name, *text);
	if (partial) {
		doc_warn(doc, "'%s' lacks part of the heap, so some changes may not be real", name);
		doc->incomplete = true;
	}
	return ret;
}

static void add_owned(const struct census *census, const char *owner, int sign,
		      struct owner_growth *growth)
{
	vec_for_each(row, &census->rows) {
		if (strcmp(row->owner, owner) != 0)
			continue;
		growth->bytes += sign * (s64)row->bytes;
		growth->entries += sign * (s64)row->entries;
	}
}

/* All that the root and type of @row had is taken to be its owner's, so that no growth is made up. */
static u64 bytes_under_root(const struct census *census, const struct census_row *row)
{
	const struct census_row *found =
		census->rows.len ? bsearch(row, census->rows.items, census->rows.len, sizeof(*row),
					   by_root_and_type)
				 : NULL;

	return found ? found->bytes : 0;
}

struct owner_growth census_growth(const void *context, const char *owner)
{
	const struct census_pair *pair = context;
	struct owner_growth growth = {};
	struct strbuf name = {};

	strbuf_add_clean(&name, owner, false);
	if (pair->earlier->lacks_owners) {
		vec_for_each(row, &pair->later->rows)
			if (!strcmp(row->owner, strbuf_text(&name)))
				growth.bytes += row->bytes - bytes_under_root(pair->earlier, row);
	} else {
		add_owned(pair->later, strbuf_text(&name), 1, &growth);
		add_owned(pair->earlier, strbuf_text(&name), -1, &growth);
	}
	strbuf_free(&name);
	return growth;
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

void show_census(struct doc *doc, const struct census *census)
{
	static const struct doc_column columns[] = {
		{ "root" }, { "type" }, { "count" }, { "bytes" }, { "owner" }, { "entries" },
	};
	VEC(struct census_row) rows = {};

	doc_field(doc, "program_name", NULL, doc_text(census->program));
	if (doc->writer->hides & DOC_FOR_PROGRAMS)
		return;
	vec_for_each(row, &census->rows)
		vec_push(&rows, *row);
	vec_sort(&rows, largest_first);
	doc_open(doc, &(struct doc_block){ DOC_TABLE, "census", NULL, DOC_FOR_PROGRAMS, columns,
					   ARRAY_SIZE(columns) });
	vec_for_each(row, &rows)
		doc_row(doc, doc_text(row->root), doc_text(row->type), doc_count(row->count),
			doc_bytes(row->bytes), doc_text(row->owner), doc_count(row->entries));
	doc_close(doc);
	vec_free(&rows);
}
