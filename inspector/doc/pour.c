#include "inspector/doc/pour.h"

void doc_add_table(struct doc *doc, const char *title, struct table table, u64 limit)
{
	const struct table_ops *ops = table.ops;
	const struct table_row *row;
	struct table_cursor cursor;

	doc_open(doc, &(struct doc_block){ ops->flags & TABLE_TREE ? DOC_TREE : DOC_TABLE,
					   ops->name, title, ops->flags & TABLE_BARE ? DOC_BARE : 0,
					   ops->columns, ops->nr_columns });
	table_cursor_init(&cursor, &table, 0, limit);
	while (!doc_stopped(doc) && (row = table_next(&cursor)))
		doc_add_row(doc, row->depth, row->cells);
	table_cursor_deinit(&cursor);
	doc_close(doc);
	doc_omitted(doc, table.nr_rows - MIN(table.nr_rows, limit) + table.omitted);
}

void doc_add_fields(struct doc *doc, struct table table, u64 index)
{
	const struct doc_column *columns = table.ops->columns;
	const struct table_row *row;
	struct table_cursor cursor;

	table_cursor_init(&cursor, &table, index, 1);
	row = table_next(&cursor);
	for (size_t i = 0; row && i < table.ops->nr_columns; i++)
		doc_field(doc, columns[i].key, columns[i].title, row->cells[i]);
	table_cursor_deinit(&cursor);
}
