/* The tables of objects: one for each type, and `objects`. */
#ifndef QUERY_INSTANCES_H
#define QUERY_INSTANCES_H

#include "inspector/graph/instances.h"
#include "plugins/commands/query/names.h"
#include "plugins/commands/query/values.h"

/* Where a column's field lies in the instances of one type. It is FIELD_UNKNOWN if they lack it. */
struct field_place {
	u64 offset;
	enum field_kind kind;
	struct type *type;
};

struct row_group {
	u64 end; /* in @rows */
	struct doc_value value;
};

/* The rows in the order of one column. Within a group of equal values they go by address. */
struct grouping {
	u32 *rows; /* NULL if the column has too many different values */
	VEC(struct row_group) groups;
	struct arena arena;
};

#define NO_RANK UINT32_MAX

/* Chains of the rows whose values in one column hash alike. A rank is a place in a table's order. */
struct value_index {
	u32 *first; /* by hash: the lowest rank */
	u32 *next;  /* by rank */
	u64 mask;
	u32 wanted; /* it is built when it is wanted for the second time */
	const struct grouping *order;
};

struct object_column {
	const struct property *property; /* or NULL for a field */
	struct grouping *groupings[2];	 /* rising and falling; NULL until that order is planned */
	struct value_index index;
};

struct object_relation {
	struct relation relation;
	struct type_choice choice; /* in `objects`, ->named is empty */
	VEC(struct object_column) columns;
	u32 nr_fields; /* the columns from 1 on */
	/* By type id, and then by column less 1. NULL for a type that is not in the table. */
	struct field_place **places;
	int address_column, type_column; /* -1 if a field has the name */
	u64 count;
	struct instances all; /* by address; see list_rows() */
};

extern const struct relation_ops object_relation_ops;

/* Fill table->all, unless it is filled. A row's number is its index there. */
int list_rows(struct object_relation *table);
int read_column(struct object_relation *table, const struct object *object, u32 column,
		struct doc_value *value);

/* For plan(): of the constants that no row can equal, as in "generation = 2". */
void warn_of_comparisons(struct object_relation *table, sqlite3_index_info *info);

static inline u32 row_at(const struct grouping *order, u64 rank)
{
	return order ? order->rows[rank] : rank;
}

/* Set the column's grouping, unless it is set. */
int group_rows(struct object_relation *table, u32 column, bool falling);
void grouping_destroy(struct grouping *grouping);

/*
 * The chain of the rows whose @column may equal @value, in the table's @order. Returns 0 if there is
 * no index yet, so that all rows must be tried.
 */
int find_rows(struct object_relation *table, u32 column, const struct grouping *order,
	      sqlite3_value *value, u32 *rank);

#endif
