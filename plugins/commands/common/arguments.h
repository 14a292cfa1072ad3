/* Arguments and options that several commands take. */
#ifndef COMMON_ARGUMENTS_H
#define COMMON_ARGUMENTS_H

#include "inspector/cli/request.h"
#include "inspector/graph/mark.h"

/* For a command that takes an address or a name: is @text the former? */
bool argument_is_address(const char *text);
/* The object at, or around, the address that the user typed. */
int argument_object(struct heap *heap, const char *text, struct object *object, struct error *err);

#define TYPE_ARGUMENT_HELP                                                             \
	"TYPE is a full name, or a class name without its namespace, outer class or\n" \
	"generic arguments. If no class has that name, TYPE matches any part of a name."

/*
 * The types with instances whose names fit @text best, by name_fit(). The caller frees *@selected,
 * which is indexed by type id and covers the types known now.
 */
int argument_types(struct heap *heap, const char *text, bool **selected, struct error *err);

/* Read --live and --dead. */
int option_filter(const struct request *request, enum object_filter *filter, struct error *err);
/* Compute what @filter needs. Fails for garbage if part of the heap is missing. */
int prepare_filter(struct heap *heap, enum object_filter filter, struct error *err);

#endif
