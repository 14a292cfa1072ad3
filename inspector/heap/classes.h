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

/* Its name lasts as long as the heap. */
struct static_field {
	const char *name;
	enum field_kind kind; /* a struct is a reference to its box */
	struct type *type;    /* the enum of a number, or NULL */
	u64 bits;	      /* as object_read() would give them */
	bool known;
	bool per_thread; /* and so it has no one value */
};

struct static_fields VEC_OF(struct static_field);

struct class_origin {
	u64 loader; /* the id of its struct loader */
	u64 keeper; /* the address of the object that stays for as long as the class does, or 0 */
	const char *file; /* that defines it, where one loader may have several classes of a name */
};

/* A class loader or a load context. Its name lasts as long as the heap. */
struct loader {
	u64 id;
	u64 address, parent; /* of its object and of its parent's; or 0 */
	const char *name;    /* or NULL */
	bool permanent;	     /* it can never be unloaded */
	bool closed;	     /* the program has told it to close or to unload */
};

/* None of these is for parallel loops. The heap has been walked. */
struct class_ops {
	/* Optional, for an enum that is stored as a number. False if @type is none. */
	bool (*list_constants)(struct heap *heap, struct type *type,
			       struct enum_constants *constants);
	/* The class that an object such as a java.lang.Class stands for. False for other objects. */
	bool (*class_of)(struct heap *heap, const struct object *object, u64 *key);
	void (*name_class)(struct heap *heap, u64 key, struct strbuf *name);

	/* Append the keys of the loaded classes. False if some could not be read. */
	bool (*list_classes)(struct heap *heap, struct u64_vec *keys);
	void (*list_statics)(struct heap *heap, u64 key, struct static_fields *fields);
	/* Fill in the zeroed @origin. @key may be that of any type of the runtime. */
	void (*find_origin)(struct heap *heap, u64 key, struct class_origin *origin);

	const char *loader_type; /* as type_is() takes it */
	/* Fill in a loader from its @object. If that is NULL the loader has none, and has its id set. */
	void (*describe_loader)(struct heap *heap, const struct object *object,
				struct loader *loader);
};

#endif
