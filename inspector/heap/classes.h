/*
 * What a runtime knows of its classes beyond their layout: constants, static fields and loaders.
 * A class is known by the key of its type, since some classes, such as interfaces, have no layout.
 */
#ifndef HEAP_CLASSES_H
#define HEAP_CLASSES_H

#include "inspector/heap/object.h"

struct enum_constant {
	const char *name; /* lasts as long as the heap */
	u64 value;	  /* cut to the size of the enum */
};

struct enum_constants {
	VEC(struct enum_constant) list; /* in the order of the source */
	u64 mask;			/* the bits that a value has */
	bool are_flags;
};

/* Each of these is optional. None is for parallel loops. */
struct class_ops {
	/* For an enum that is stored as a number. False if @type is none. */
	bool (*list_constants)(struct heap *heap, struct type *type,
			       struct enum_constants *constants);
	/* The class that an object such as a java.lang.Class stands for. False for other objects. */
	bool (*class_of)(struct heap *heap, const struct object *object, u64 *key);
	void (*name_class)(struct heap *heap, u64 key, struct strbuf *name);
};

#endif
