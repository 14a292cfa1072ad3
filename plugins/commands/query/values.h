/* The heap's values as SQL sees them, and what can be asked of any object. */
#ifndef QUERY_VALUES_H
#define QUERY_VALUES_H

#include "plugins/commands/query/relation.h"

/* The text of these values lasts until the next one is read. */
struct doc_value value_of_slot(struct query *query, const struct slot *slot);
struct doc_value value_of_object(struct query *query, const struct object *object);
/* Where a reference leads, even if that is a string; null for other slots. */
struct doc_value address_of_slot(struct query *query, const struct slot *slot);

/*
 * Follow a path such as "Lines[0].Product.Name" from @slot. Returns 0 if it meets null, or an object
 * without such a field or element; and otherwise 1.
 */
int follow_path(struct query *query, struct slot *slot, const char *path);
/* Warn of the fields that no object had, since those are probably mistyped. */
void warn_of_paths(struct query *query);

/* An address may be a number, or text such as '0x7f3a'. */
bool value_address(sqlite3_value *value, u64 *address);
/* The same for what a column of addresses is compared with, which SQLite would make a number. */
bool compared_address(sqlite3_value *value, u64 *address);
/* For an argument of the function @name: 1 with its object, or 0 if no object starts there. */
int value_object(struct query *query, const char *name, sqlite3_value *value,
		 struct object *object);

/* The view of a collection, or NULL. */
const struct view_ops *view_of(struct query *query, const struct object *object);

/* It is a function of an address. */
#define PROPERTY_FUNCTION 0x1u
/* It is a column of every table of objects. */
#define PROPERTY_COLUMN 0x2u

struct property {
	const char *name;
	enum column_kind kind;
	u32 flags;
	int (*read)(struct query *query, const struct object *object, struct doc_value *value);
};

/* These are followed by the others, and those by an empty entry. */
enum {
	PROPERTY_ADDRESS,
	PROPERTY_TYPE,
	PROPERTY_VALUE,
	PROPERTY_BYTES,
	PROPERTY_GENERATION,
};

extern const struct property properties[];

int register_functions(struct query *query);
void release_functions(struct query *query);
/* The name of function @index, or NULL after the last. */
const char *function_name(size_t index);

#endif
