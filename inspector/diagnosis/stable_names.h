/*
 * The name under which an object is counted when dumps are compared.
 *
 * That is its root's if the root is one of the program's own variables. But a service is reached
 * through a framework's timers, sockets and handles, and the nearest of those changes from one moment
 * to the next. What does not change is the last object on the path that is the only one of its type,
 * so its field takes the root's place: "Shop.Audit._lines".
 */
#ifndef DIAGNOSIS_STABLE_NAMES_H
#define DIAGNOSIS_STABLE_NAMES_H

#include "inspector/paths/path.h"

struct stable_name {
	const char *name;
	u32 group; /* the first path group that has this name */
	u32 node;  /* the object whose field it is, if that is the program's own; else NO_NODE */
	bool final;
};

/* Sets *@names to an array by path group, in @arena. */
int heap_stable_names(struct heap *heap, struct arena *arena, struct stable_name **names,
		      struct error *err);

#endif
