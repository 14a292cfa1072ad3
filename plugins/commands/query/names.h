/* From the names in a statement to types, and to the nearest names where none fits. */
#ifndef QUERY_NAMES_H
#define QUERY_NAMES_H

#include "inspector/heap/heap.h"

#define MAX_NEAREST 5

/* The names that are most like @wanted. Set @wanted and zero the rest. */
struct nearest {
	const char *wanted;
	u32 count;
	struct near_name {
		u32 distance;
		char *name;
	} best[MAX_NEAREST];
};

/* Compare @spelling with the wanted name. If it is near, @name is the one to suggest. */
void nearest_offer(struct nearest *nearest, const char *spelling, const char *name);
/* Append "; did you mean A or B?", or else @otherwise. This frees the names. */
void add_nearest(struct strbuf *out, struct nearest *nearest, const char *otherwise);
void nearest_free(struct nearest *nearest);

/* The classes of one name: the instantiations of a generic class, and copies in several loaders. */
struct type_choice {
	VEC(struct type *) named;
	bool *selected; /* by type id: those with instances, and perhaps their subclasses */
	size_t nr_ids;
};

/*
 * Fails if @name fits no class that has objects, or several that differ.
 * @choice must be freed either way.
 */
int choose_types(struct heap *heap, const char *name, bool with_subclasses,
		 struct type_choice *choice, struct error *err);
void type_choice_free(struct type_choice *choice);

/* Append the name of a class without its namespace, outer classes and generic arguments. */
void add_class_name(struct strbuf *out, const char *name);

#endif
