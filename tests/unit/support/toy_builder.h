/*
 * A toy heap that looks like a program's: classes with named fields, arrays, statics and other roots.
 * Start from a zeroed struct toy, build it with these calls alone, and then toy_open() it. Classes
 * whose names begin with "System." are a library's, and .NET's views apply to them.
 *
 *	u32 cart = toy_class(&toy, "Shop.Cart", "items #total");
 *	u32 first = toy_new(&toy, cart);
 *
 *	toy_set(&toy, first, "items", toy_new_array(&toy, "Shop.Item[]", 10));
 *	toy_static(&toy, cart, "Current", first);
 *
 * Classes and objects are known by their indexes. Strings are not copied.
 */
#ifndef SUPPORT_TOY_BUILDER_H
#define SUPPORT_TOY_BUILDER_H

#include "tests/unit/support/toy_heap.h"

/* @fields are names between spaces. Each is a reference, or with a '#' before it a 64-bit number. */
u32 toy_class(struct toy *toy, const char *name, const char *fields);

/* New objects are zeroed. An array is of references, and its class is made on first use. */
u32 toy_new(struct toy *toy, u32 class);
u32 toy_new_array(struct toy *toy, const char *type, u32 length);

void toy_set(struct toy *toy, u32 object, const char *field, u32 target);
void toy_set_number(struct toy *toy, u32 object, const char *field, s64 value);
void toy_set_element(struct toy *toy, u32 array, u32 index, u32 target);

void toy_static(struct toy *toy, u32 class, const char *field, u32 object);
/* A static of a class that can be unloaded, which hangs under the object @keeper. */
void toy_hidden_static(struct toy *toy, u32 keeper, u32 class, const char *field, u32 object);
/* Any other root, as heap_add_root() takes it. */
void toy_named_root(struct toy *toy, struct root root, u32 object);

/* The node of an object, after heap_graph(). */
u32 toy_node(const struct toy *toy, u32 object);

/* For toy_heap.c. */

/* The class that @type stands for, or NULL if it is one of the plain types. */
const struct toy_class *toy_class_of(const struct toy *toy, const struct type *type);
void toy_describe_class(struct heap *heap, const struct toy_class *class, struct type *type);
void toy_detail_class(struct heap *heap, const struct toy_class *class, struct type *type);
void toy_add_named_roots(struct heap *heap, const struct toy *toy);

#endif
