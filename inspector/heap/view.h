/*
 * A view shows a library's type by its contents rather than by its fields: a dictionary as keys and
 * values, a delegate as methods and targets.
 *
 * To add one: describe the type in a file under plugins/views/, and REGISTER_VIEW() the table. The
 * fields of a dump may hold anything, so bound each loop by the size of the heap.
 */
#ifndef HEAP_VIEW_H
#define HEAP_VIEW_H

#include "inspector/base/registry.h"
#include "inspector/heap/object.h"

/* Where a value is stored. A zeroed slot stands for none. */
struct slot {
	struct object object;
	u64 offset;
	enum field_kind kind;
	struct type *type; /* as in struct field */
};

/* Any of the three may be absent. An entry with neither a label nor a key is known by its index. */
struct entry {
	const char *label; /* such as a method's name; it need not outlast the visit */
	struct slot key, value;
};

struct view_walk {
	struct heap *heap;
	/* Returns false to stop the walk. */
	bool (*visit)(struct view_walk *walk, const struct entry *entry);
};

struct view_ops {
	/* As type_is() takes it. The view of the nearest ancestor serves a derived type. */
	const char *type;
	/* What a report calls the collection, such as "dictionary"; NULL if it is none. */
	const char *noun;
	/*
	 * The fields that lead from a collection to its own parts, and from those to further parts,
	 * as in "table [] next". A path leaves the parts out.
	 */
	const char *parts;
	/* Only for the record in which a cache keeps each value: the field with the value. */
	const char *entry_value;

	/* The number of entries is in this field, less that in @unused if there is one... */
	const char *count, *unused;
	/* ...or else is found by this, or failing that by a walk. */
	bool (*count_entries)(struct heap *heap, const struct object *object, u64 *count);
	/* The field with the array whose length is the capacity, or NULL. */
	const char *storage;

	/* Visit the entries in their order. False if the fields are not as expected. May be NULL. */
	bool (*walk)(struct view_walk *walk, const struct object *object);

	/* Optional: the field of the last part that leads to an entry's key, or to a callback's target. */
	const char *key, *target;
};

DECLARE_REGISTRY(view_ops);
#define REGISTER_VIEW(ops) REGISTER(view_ops, ops)

/* The view for instances of @type, or NULL. */
const struct view_ops *view_find(struct heap *heap, struct type *type);

/* These are false if the view cannot tell. */
bool view_count(struct heap *heap, const struct view_ops *view, const struct object *object,
		u64 *count);
bool view_capacity(struct heap *heap, const struct view_ops *view, const struct object *object,
		   u64 *capacity);

/* The length of an array, or the entries of a collection that need not be walked to count them. */
bool count_quickly(struct heap *heap, const struct object *object, u64 *count);

/* Does @field lead to one of the collection's own parts? */
bool view_has_part(const struct view_ops *view, const char *field);

/* How a path spells the step from the collection's last part through @field: "[].key" or "[]". */
const char *view_entry_step(const struct view_ops *view, const char *field);

/* The operations of a wrapper, whose one part is another collection. */
bool count_wrapped(struct heap *heap, const struct object *wrapper, u64 *count);
bool walk_wrapped(struct view_walk *walk, const struct object *wrapper);

/* For walk(). */

/* A field, or a field of an element, by a path as type_find_field() takes it. */
bool slot_of_field(struct heap *heap, const struct object *object, const char *path,
		   struct slot *slot);
bool slot_of_element(struct heap *heap, const struct object *array, u64 index, const char *path,
		     struct slot *slot);
bool slot_get_number(const struct heap *heap, const struct slot *slot, s64 *value);
/* False unless the slot is a reference that holds an integer instead. */
bool slot_get_immediate(const struct heap *heap, const struct slot *slot, s64 *value);
/* False if it holds null or no reference. */
bool slot_get_object(const struct heap *heap, const struct slot *slot, struct object *object);

/*
 * Visit field @path of @count elements from @first on, going round at the end of @array. False if
 * the array is shorter than that.
 */
bool walk_elements(struct view_walk *walk, const struct object *array, const char *path, u64 first,
		   u64 count);

#endif
