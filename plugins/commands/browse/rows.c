#include "plugins/commands/browse/rows.h"

#include <strings.h>

void row_clear(struct row *row)
{
	struct answer *answer = row->answer;

	vec_for_each(child, &row->children)
		row_clear(*child);
	vec_free(&row->children);
	row->answer = NULL;
	if (!answer)
		return;
	vec_for_each(grid, &answer->grids)
		vec_free(&(*grid)->columns);
	vec_free(&answer->grids);
	warnings_free(&answer->warnings);
	arena_free(&answer->arena);
	free(answer);
}

void row_begin_answer(struct row *row, struct question question)
{
	struct answer *answer = xcalloc(1, sizeof(*answer));

	answer->question = question;
	if (question.text)
		answer->question.text = arena_strdup(&answer->arena, question.text);
	row_clear(row);
	row->answer = answer;
}

void row_take_answer(struct row *row, struct row *other)
{
	row_clear(row);
	row->answer = other->answer;
	row->children = other->children;
	vec_for_each(child, &row->children)
		(*child)->parent = row;
}

struct row *row_add_text(struct row *parent, struct answer *answer, enum row_kind kind,
			 enum doc_style style, const char *text)
{
	struct row *row = arena_alloc(&answer->arena, sizeof(*row));
	struct strbuf clean = {};

	*row = (struct row){ kind, style, "", .number = parent->children.len, .parent = parent };
	if (*text) {
		strbuf_add_clean(&clean, text, true);
		row->text = strbuf_keep(&clean, &answer->arena);
	}
	vec_push(&parent->children, row);
	return row;
}

static long double number_of(struct doc_value value)
{
	if (value.kind == DOC_REAL || value.kind == DOC_SHARE)
		return value.real;
	if (value.kind == DOC_COUNT || value.kind == DOC_BYTES || value.kind == DOC_ADDRESS)
		return value.number;
	return value.integer;
}

/* Numbers come first, the largest first; then text by the alphabet; and then null. */
static int compare_cells(const struct cell *a, const struct cell *b)
{
	int a_rank = a->value.kind == DOC_NULL ? 2 : a->value.kind == DOC_TEXT;
	int b_rank = b->value.kind == DOC_NULL ? 2 : b->value.kind == DOC_TEXT;

	if (a_rank != b_rank)
		return a_rank - b_rank;
	return a_rank ? strcasecmp(a->text, b->text)
		      : COMPARE(number_of(b->value), number_of(a->value));
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
	int column = a->grid->sorted_by;
	int order = column < 0 ? 0 : compare_cells(&a->cells[column], &b->cells[column]);

	order = order ?: COMPARE(a->number, b->number);
	return a->grid->reversed ? -order : order;
}

void rows_sort(struct row *top, const struct grid *grid)
{
	struct row **rows = top->children.items;

	for (size_t first = 0, end; first < top->children.len; first = end + 1) {
		for (end = first; end < top->children.len && rows[end]->kind == ROW_DATA &&
				  rows[end]->grid == grid;)
			end++;
		qsort(rows + first, end - first, sizeof(struct row *), compare_rows);
	}
	vec_for_each(child, &top->children)
		rows_sort(*child, grid);
}

static bool row_contains(const struct row *row, const char *text)
{
	for (size_t i = 0; row->kind == ROW_DATA && i < row->grid->columns.len; i++)
		if (strcasestr(row->cells[i].text, text))
			return true;
	return strcasestr(row->text, text);
}

static void list_rows(struct row *top, struct row_vec *rows)
{
	vec_for_each(child, &top->children) {
		vec_push(rows, *child);
		list_rows(*child, rows);
	}
}

struct row *rows_search(struct row *top, const struct row *from, const char *text, int skip,
			int step)
{
	struct row_vec rows = {};
	struct row *found = NULL;
	s64 first = 0, count;

	list_rows(top, &rows);
	count = rows.len;
	while (first < count && rows.items[first] != from)
		first++;
	for (s64 i = skip; i < count + skip && !found; i++) {
		struct row *row = rows.items[(first + count + step * i) % count];

		found = row_contains(row, text) ? row : NULL;
	}
	vec_free(&rows);
	return found;
}
