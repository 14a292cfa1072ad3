/* Loaded classes: by name, and by the class loader or load context that brought them. */
#ifndef STATS_LOADERS_H
#define STATS_LOADERS_H

#include "inspector/heap/classes.h"
#include "inspector/heap/heap.h"

struct loaded_class {
	u64 key;
	const char *name;
	struct class_origin origin;
};

struct loaded_classes VEC_OF(struct loaded_class);

/*
 * Append the classes of the heap's first runtime, by name. Arrays are none. False if some could not
 * be read, or the runtime has no class_ops.
 */
bool heap_list_classes(struct heap *heap, struct loaded_classes *classes);

struct loaders VEC_OF(struct loader);

/* Append the loaders that have objects, dead ones too. The first runtime has class_ops. */
int heap_list_loaders(struct heap *heap, struct loaders *loaders, struct error *err);

struct loader_usage {
	struct loader loader;
	struct type *type; /* of its object, or NULL */
	u64 classes;
	u64 duplicates;	    /* of those, the ones that are loaded more than once */
	u64 objects, bytes; /* the live instances of its classes */
	u64 retained;	    /* by those, its classes and itself; 0 if it is permanent */
	enum tristate live;
	u64 anchor; /* of a live loader: the address of an object whose path shows what holds it */
	const char *largest; /* its class with the most bytes, or else its first; or NULL */
	u64 largest_bytes;
};

struct duplicate_class {
	const char *name;
	u64 copies, loaders;
};

struct loader_survey {
	VEC(struct loader_usage) loaders;	/* the largest first */
	VEC(struct duplicate_class) duplicates; /* the most copies first */
	u64 nr_classes;
	bool whole;
};

/* Fails if the runtime has no loaders. */
int heap_survey_loaders(struct heap *heap, struct loader_survey *survey, struct error *err);
void loader_survey_free(struct loader_survey *survey);

#endif
