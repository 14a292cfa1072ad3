#ifndef VIEWS_DOTNET_DELEGATE_H
#define VIEWS_DOTNET_DELEGATE_H

#include "inspector/heap/object.h"

/* The method that a delegate with one target calls, or NULL. The name lasts as long as @heap. */
const char *delegate_method(struct heap *heap, const struct object *delegate);

/* The method whose code, or whose stub, is at @address; or NULL. */
const char *dotnet_code_name(struct heap *heap, u64 address);

#endif
