/* Copying tables into documents. */
#ifndef DOC_POUR_H
#define DOC_POUR_H

#include "inspector/doc/doc.h"
#include "inspector/table/table.h"

#define ALL_ROWS UINT64_MAX

/* Add the first @limit rows of @table, and say how many are left out. @title may be NULL. */
void doc_add_table(struct doc *doc, const char *title, struct table table, u64 limit);
/* Add the cells of row @index to the open section as fields, for a row that has parts of its own. */
void doc_add_fields(struct doc *doc, struct table table, u64 index);

#endif
