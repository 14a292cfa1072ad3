/* Tests on all the objects of a group, so that no conclusion rests on a single object. */
#ifndef DIAGNOSIS_PREDICATES_H
#define DIAGNOSIS_PREDICATES_H

#include "inspector/diagnosis/ownership.h"

/* Whether @object meets all @count @conditions. One without a path is met. */
bool meets_all(struct heap *heap, const struct object *object, const struct condition *conditions,
	       size_t count);
/* The same for four in five of the group's objects. */
bool most_meet(const struct group_tree *tree, u32 group, const struct condition *conditions,
	       size_t count);

/* How many different contents the group's objects have; 0 if that cannot be told. */
u64 count_distinct(const struct group_tree *tree, u32 group);

/* Are the keys in @field of the group's entries reached first through the entries' own values? */
bool values_hold_keys(const struct group_tree *tree, u32 entries, const char *field);

/* Has the program made many objects since its last collection, and none of the owner's members? */
bool has_stopped_growing(const struct ownership *table, const struct owner *owner);

#endif
