/* The process's open files, by kind and by path. */
#include "inspector/base/strmap.h"
#include "inspector/target/accounting.h"
#include "plugins/commands/native/parts.h"

#define TEXT_ROWS 10

struct path_count {
	u64 count;
	const char *path;
};

static int most_first(const void *a, const void *b)
{
	const struct path_count *x = a, *y = b;

	return COMPARE(y->count, x->count) ?: strcmp(x->path, y->path);
}

static void show_paths(struct doc *doc, const struct accounting *kernel)
{
	static const struct doc_column columns[] = { { "count", "Times open" },
						     { "path", "Path" } };
	VEC(struct path_count) rows = {};
	struct strmap counts = {};
	u64 shown;

	vec_for_each(file, &kernel->files)
		if (*file->path && (file->kind == FILE_REGULAR || file->kind == FILE_OTHER))
			strmap_add(&counts, file->path)->value++;
	vec_reserve(&rows, counts.entries.len);
	vec_for_each(entry, &counts.entries)
		vec_push(&rows, (struct path_count){ entry->value, entry->key });
	vec_sort(&rows, most_first);
	shown = MIN(rows.len, doc_limit(doc, TEXT_ROWS));
	doc_table(doc, "paths", NULL, columns);
	for (u64 i = 0; i < shown; i++)
		doc_row(doc, doc_count(rows.items[i].count), doc_text(rows.items[i].path));
	doc_close(doc);
	doc_omitted(doc, rows.len - shown);
	strmap_free(&counts);
	vec_free(&rows);
}

void show_open_files(struct doc *doc, const struct target *target, bool with_paths)
{
	const struct accounting *kernel = accounting_with_files(target);
	u64 counts[NR_FILE_KINDS] = {};

	if (!kernel) {
		doc_field(doc, "open_files", NULL, doc_null());
		return;
	}
	vec_for_each(file, &kernel->files)
		counts[file->kind]++;
	doc_section(doc, "open_files", "Open files");
	doc_field(doc, "count", "All", doc_count(kernel->files.len));
	doc_field(doc, "limit", "Limit", doc_if(kernel->max_files, doc_count(kernel->max_files)));
	doc_field(doc, "files", "Files", doc_count(counts[FILE_REGULAR]));
	doc_field(doc, "sockets", "Sockets",
		  doc_count(counts[FILE_SOCKET] + counts[FILE_CLOSE_WAIT]));
	doc_field(doc, "close_wait", counts[FILE_CLOSE_WAIT] ? "In CLOSE_WAIT" : NULL,
		  doc_if(kernel->knows_states, doc_count(counts[FILE_CLOSE_WAIT])));
	doc_field(doc, "pipes", "Pipes", doc_count(counts[FILE_PIPE]));
	doc_field(doc, "others", "Others", doc_count(counts[FILE_OTHER]));
	if (with_paths)
		show_paths(doc, kernel);
	doc_close(doc);
}
