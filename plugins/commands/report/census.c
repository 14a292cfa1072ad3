#include "plugins/commands/report/census.h"

#include <jansson.h>

#include "inspector/diagnosis/program.h"
#include "inspector/diagnosis/stable_names.h"

/* No address space holds more, and sums of such numbers cannot wrap. */
#define MAX_CENSUS_TOTAL BIT(56)

#define SAVE_ONE "save one with 'heapscope report TARGET -o FILE.json'"

static int census_compare(const void *a, const void *b)
{
	const struct census_row *x = a, *y = b;
	int order = strcmp(x->root, y->root);

	return order ? order : strcmp(x->type, y->type);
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

/* Returns the number of rows. */
static size_t add_row(struct census *census, const char *root, const char *type, u64 count,
		      u64 bytes)
{
	struct census_row row = { NULL, keep_name(census, type), count, bytes };
	struct strbuf name = {};

	add_without_indexes(&name, root);
	row.root = keep_name(census, strbuf_text(&name));
	strbuf_free(&name);
	vec_push(&census->rows, row);
	return census->rows.len;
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
		} else {
			rows[kept++] = *row;
		}
	}
	census->rows.len = kept;
}

int census_take(struct census *census, struct heap *heap, struct error *err)
{
	struct hashmap row_of = {};
	struct arena arena = {};
	struct stable_name *names;
	int ret = heap_stable_names(heap, &arena, &names, err);

	if (ret)
		return ret;
	census->program = program_of_heap(heap, &census->arena);
	vec_reserve(&census->rows, 1);
	vec_for_each(group, &heap->analysis.path_groups->groups) {
		const struct stable_name *stable =
			&names[group - heap->analysis.path_groups->groups.items];
		u64 *row;

		if (!group->type)
			continue;
		row = hashmap_slot(&row_of, (u64)stable->group << 32 | group->type->id);
		if (!*row)
			*row = add_row(census, stable->name, type_name(heap, group->type), 0, 0);
		census->rows.items[*row - 1].count += group->count;
		census->rows.items[*row - 1].bytes += group->bytes;
	}
	hashmap_free(&row_of);
	arena_free(&arena);
	merge_rows(census);
	return 0;
}

static int read_rows(struct census *census, json_t *rows, const char *name, struct error *err)
{
	u64 total = 0;

	for (size_t i = 0; i < json_array_size(rows); i++) {
		const char *root, *type;
		json_int_t count, bytes;

		if (json_unpack(json_array_get(rows, i), "{s:s, s:s, s:I, s:I}", "root", &root,
				"type", &type, "count", &count, "bytes", &bytes) ||
		    (u64)count > MAX_CENSUS_TOTAL || (u64)bytes > MAX_CENSUS_TOTAL ||
		    (total += count + bytes) > MAX_CENSUS_TOTAL)
			return error_set(err, -EBADMSG,
					 "'%s' is damaged: row %zu of its census is not valid",
					 name, i + 1);
		add_row(census, root, type, count, bytes);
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

int census_read(struct census *census, const struct mapped_file *file, const char *name,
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

int show_census(struct doc *doc, struct heap *heap, struct error *err)
{
	static const struct doc_column columns[] = {
		{ "root" }, { "type" }, { "count" }, { "bytes" }
	};
	struct census census = {};
	int ret = census_take(&census, heap, err);

	if (ret)
		return ret;
	vec_sort(&census.rows, largest_first);
	doc_field(doc, "program_name", NULL, doc_text(census.program));
	doc_open(doc, &(struct doc_block){ DOC_TABLE, "census", NULL, DOC_FOR_PROGRAMS, columns,
					   ARRAY_SIZE(columns) });
	vec_for_each(row, &census.rows)
		doc_row(doc, doc_text(row->root), doc_text(row->type), doc_count(row->count),
			doc_bytes(row->bytes));
	doc_close(doc);
	census_free(&census);
	return 0;
}
