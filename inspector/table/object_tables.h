/* Tables of types, objects, references and strings. */
#ifndef TABLE_OBJECT_TABLES_H
#define TABLE_OBJECT_TABLES_H

#include "inspector/graph/instances.h"
#include "inspector/graph/referrers.h"
#include "inspector/stats/duplicates.h"
#include "inspector/stats/usage.h"
#include "inspector/table/table.h"

struct table types_table(const struct histogram *histogram);
struct table incoming_table(struct heap *heap, const struct references *found);
struct table outgoing_table(struct heap *heap, const struct references *found);
/* With @max_characters 0, the strings' texts are left out. */
struct table strings_table(struct heap *heap, const struct duplicates *found, u64 max_characters);

/* Text leaves the type out. */
#define LISTING_ONE_TYPE  0x1u
#define LISTING_SUMMARIES 0x2u

#define SUMMARY_COLUMN 5

/* Holds the columns that were asked for, and must last as long as the table. */
struct object_listing {
	const struct instances *found;
	struct doc_column columns[SUMMARY_COLUMN + 1];
	struct table_ops ops;
};

struct table objects_table(struct object_listing *listing, struct heap *heap,
			   const struct instances *found, u32 flags);

/* The name of the object's space, or null if that is no generation. */
struct doc_value generation_of(const struct heap *heap, const struct object *object);

#endif
