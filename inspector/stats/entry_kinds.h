/* What a collection holds, in a few rows: its keys by pattern, and its values by type. */
#ifndef STATS_ENTRY_KINDS_H
#define STATS_ENTRY_KINDS_H

#include "inspector/base/strmap.h"
#include "inspector/heap/view.h"

struct entry_kind {
	u64 count;
	const char *type;    /* NULL for what is no object */
	const char *pattern; /* their text with '#' for each number, as "user:#"; or NULL */
	const char *example; /* the first, as people read it */
	bool has_range;	     /* they are whole numbers */
	s64 least, greatest;
};

struct entry_kinds {
	VEC(struct entry_kind) list; /* the most frequent first */
	struct strmap index;
};

struct entry_census {
	struct entry_kinds keys, values;
	u64 count; /* of the entries that were looked at */
	struct arena arena;
};

/* Look at the first @limit entries of @object. */
void entry_census_init(struct entry_census *census, struct heap *heap, const struct view_ops *view,
		       const struct object *object, u64 limit);
void entry_census_deinit(struct entry_census *census);

#endif
