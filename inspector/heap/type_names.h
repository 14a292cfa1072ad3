/* Recognising a library's types by name, and shortening names for a sentence. */
#ifndef HEAP_TYPE_NAMES_H
#define HEAP_TYPE_NAMES_H

#include "inspector/heap/type.h"

struct place;

/*
 * Is @name, without its generic arguments, @pattern? So "A.Map+Node" matches "A.Map<K, V>+Node".
 * A '*' at the end of @pattern matches any rest.
 */
bool name_matches(const char *name, const char *pattern);

/* How well what the user typed names a type, from the worst to the best. */
enum name_fit {
	FIT_NONE,
	FIT_PART,	    /* any part of the name, in any letter case */
	FIT_CLASS_ANY_CASE, /* as the next, but for the letter case */
	FIT_CLASS, /* without namespaces, outer classes or generic arguments, or as add_fitted() gave it */
	FIT_WHOLE,
};

enum name_fit name_fit(const char *name, const char *text);

/* Is the type or static of this @name not the program's own? False if the runtime cannot tell. */
bool name_is_library(const struct heap *heap, const char *name);
/* The same for a name whose runtime is not known. */
bool name_is_any_library(const char *name);

/*
 * Did the program's authors write @type, rather than those of a library? A generic instantiation
 * goes by its definition, a closure by the code that declares it, and an array is never theirs.
 * Neither function is for parallel loops.
 */
bool type_is_programs(struct heap *heap, struct type *type);
/* The same for the function of a frame. */
bool method_is_programs(struct heap *heap, const struct place *place);

/* For runtimes of native programs: is @place in the executable, and no function of the toolchain's? */
bool place_is_in_executable(struct heap *heap, const struct place *place);
/* For runtimes: did the user say with --app what the program is, and does that cover @name? */
bool app_is_given(const struct heap *heap);
bool app_covers(const struct heap *heap, const char *name);
/* Does @name begin with one of @prefixes, which are ended by NULL? */
bool name_has_prefix(const char *name, const char *const *prefixes);

/* Append @name with T for its generic arguments, "Shop.Cache<T>"; or without them, as a pattern. */
void add_generic_name(struct strbuf *out, const char *name);
void add_bare_name(struct strbuf *out, const char *name);
/* Append at most @parts parts of the namespace or package of @name; an array's is its element's. */
void add_package(struct strbuf *out, const char *name, u32 parts);
/* Append @name without namespaces: "List<String>". */
void add_short_name(struct strbuf *out, const char *name);

#endif
