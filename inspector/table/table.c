#include "inspector/table/table.h"

void table_cursor_init(struct table_cursor *cursor, const struct table *table, u64 offset,
		       u64 limit)
{
	offset = MIN(offset, table->nr_rows);
	*cursor = (struct table_cursor){ table, offset,
					 offset + MIN(limit, table->nr_rows - offset) };
}

void table_cursor_deinit(struct table_cursor *cursor)
{
	for (size_t i = 0; i < ARRAY_SIZE(cursor->row.texts); i++)
		strbuf_free(&cursor->row.texts[i]);
}

const struct table_row *table_next(struct table_cursor *cursor)
{
	if (cursor->next == cursor->end)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(cursor->row.texts); i++)
		cursor->row.texts[i].len = 0;
	cursor->table->ops->read_row(cursor->table, cursor->next++, &cursor->row);
	return &cursor->row;
}
