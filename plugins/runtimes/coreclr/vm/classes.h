/* .NET's types as the programmer knows them. */
#ifndef VM_CLASSES_H
#define VM_CLASSES_H

#include "inspector/heap/classes.h"

#define LOAD_CONTEXT "System.Runtime.Loader.AssemblyLoadContext"

extern const struct class_ops clr_class_ops;

/* Has Unload() been called on this AssemblyLoadContext? */
bool clr_context_is_unloading(struct heap *heap, const struct object *context);

#endif
