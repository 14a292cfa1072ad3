/*
 * Matching lost types to shapes. A field's declaration gives the type of what it points to, so
 * names spread from each known type to the types that it refers to. After that, every class is
 * tried for every nameless type, and one is chosen if it is far likelier than all others together.
 */
#ifndef SALVAGE_MATCH_H
#define SALVAGE_MATCH_H

#include "plugins/runtimes/coreclr/salvage/shape.h"

/* How many references deep a shape has to agree with the objects. */
#define FIT_DEPTH 6
/* How much likelier one of the program's classes is to be in use than one of a library's. */
#define PROGRAM_ODDS 16.0
/* The share of all weight that an answer must have. */
#define SURE_SHARE 0.98

#define MAX_TARGETS 3
#define MAX_REACH   4u

/* What one word of a type's fields, or of its elements, held in the objects that were looked at. */
struct seen_slot {
	u64 bits; /* all values, ORed */
	u32 nr_refs, nr_targets;
	struct seen_target {
		struct seen_type *type;
		u32 count;
	} targets[MAX_TARGETS]; /* the types that it pointed to, except rare ones */
};

struct seen_type {
	struct type *type;
	struct seen_slot *slots;
	u32 nr_slots, nr_objects;
	u32 reach;    /* the longest chain of targets from it, up to MAX_REACH */
	double share; /* of the slots of all types: those that point to this one */

	bool is_nameless;
	bool has_layout;     /* that of @shape */
	struct shape *shape; /* or NULL */
	struct shape
		*held_as; /* of a nameless type: that of a named field that points to it; or NULL */
	struct shape *hint; /* of a nameless type: a class that it probably is; or NULL */
};

/* An element of the runtime's arrays of statics. */
struct static_slot {
	u64 address, target;
	struct seen_type *seen; /* of the target; NULL if there is none */
	/* The field that it belongs to. @name is NULL if that is unknown. */
	struct shape *declarer, *declared;
	const char *name;
};

struct matcher {
	struct shapes shapes;
	VEC(struct seen_type) types;	 /* by id */
	u64 nr_inferred;		 /* names that no record in the dump confirms */
	VEC(struct static_slot) statics; /* by address */
	/* These belong to lost_statics.c. */
	VEC(struct static_field) static_fields;
	struct hashmap first_static;
	struct hashmap fits,
		odds; /* kept by fit.c; the first is out of date once types have been named */
};

static inline struct seen_type *seen_type(const struct matcher *m, const struct type *type)
{
	return type->id < m->types.len && m->types.items[type->id].type ? &m->types.items[type->id]
									: NULL;
}

/* The slot that the reference @ref of a shape would be, or NULL. */
static inline struct seen_slot *seen_slot(const struct seen_type *seen,
					  const struct shape_field *ref)
{
	return ref->offset / sizeof(u64) < seen->nr_slots ? &seen->slots[ref->offset / sizeof(u64)]
							  : NULL;
}

/* observe.c */

/* Fill m->types and m->statics from the walked heap. */
void match_observe(struct matcher *m);

/* fit.c */

/* The sizes agree, and what was seen of each word does not contradict the shape. */
bool fit_layout(struct matcher *m, const struct seen_type *seen, struct shape *shape);
/* False if another type has @shape, or if the dump shows that it was never loaded. */
bool fit_is_free(struct matcher *m, const struct shape *shape);
/* Whether the references of @shape may point where those of @seen do, within @depth. */
bool fit_targets(struct matcher *m, struct seen_type *seen, struct shape *shape, u32 depth);
/* Whether the nameless @seen may be exactly @shape, with all that it leads to within @depth. */
bool fit_exactly(struct matcher *m, struct seen_type *seen, struct shape *shape, u32 depth);
/* Whether a field of the type @declared may point to objects of @seen. */
bool fit_field(struct matcher *m, struct seen_type *seen, struct shape *declared, u32 depth);
/*
 * N, where one slot in N points to a type that fits a field of the type @declared and has at least
 * the reach of @target. Reach matters because an empty collection fits nearly anything.
 */
double fit_odds(struct matcher *m, struct shape *declared, const struct seen_type *target);

/* match.c */

void match_all(struct matcher *m, struct clr *clr);
void match_free(struct matcher *m);

/* lost_statics.c */

/* Find the fields that m->statics belong to, as far as the types that are named so far tell. */
void match_statics(struct matcher *m);

#endif
