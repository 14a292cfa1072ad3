/* Warnings about comparisons that SQL allows, but that cannot mean what the user wants. */
#include <ctype.h>
#include <strings.h>

#include "inspector/heap/type_names.h"
#include "plugins/commands/query/instances.h"

static void check_type(struct query *query, const char *text)
{
	const char *meant = NULL;

	for_each_type(type, query->heap) {
		enum name_fit fit =
			type->count ? name_fit(type_name(query->heap, type), text) : FIT_NONE;

		if (fit == FIT_WHOLE)
			return;
		if (!meant && fit >= FIT_CLASS_ANY_CASE)
			meant = type_name(query->heap, type);
	}
	if (meant)
		doc_warn(query->doc,
			 "no type equals '%s'; that column has full names, such as '%s'", text,
			 meant);
}

static void check_constant(struct object_relation *table, int column, int op, sqlite3_value *value)
{
	const struct property *property = table->columns.items[column].property;
	bool is_text = sqlite3_value_type(value) == SQLITE_TEXT;
	const char *text = is_text ? (const char *)sqlite3_value_text(value) : NULL;
	struct query *query = table->relation.query;
	struct object object;
	u64 address;

	if (property == &properties[PROPERTY_GENERATION] &&
	    (sqlite3_value_type(value) == SQLITE_INTEGER || (text && isdigit((u8)*text))))
		doc_warn(
			query->doc,
			"generation is a name, not a number; the command `generations` lists the names");
	if (!text || (op != SQLITE_INDEX_CONSTRAINT_EQ && op != SQLITE_INDEX_CONSTRAINT_NE))
		return;
	if (column == table->type_column)
		check_type(query, text);
	else if (table->relation.columns.items[column].kind != COLUMN_TEXT &&
		 value_address(value, &address) && object_at(query->heap, address, &object))
		doc_warn(query->doc, "'%s' is text; write an address without quotes", text);
}

void warn_of_comparisons(struct object_relation *table, sqlite3_index_info *info)
{
	for (int i = 0; i < info->nConstraint; i++) {
		const struct sqlite3_index_constraint *constraint = &info->aConstraint[i];
		sqlite3_value *value;

		if (constraint->iColumn >= 0 && !sqlite3_vtab_rhs_value(info, i, &value) &&
		    !strcasecmp(sqlite3_vtab_collation(info, i), "BINARY"))
			check_constant(table, constraint->iColumn, constraint->op, value);
	}
}
