/*
 * Which program a target runs, as a name that all its runs and builds share: the name of the
 * executable or, if that is only a launcher, of what it launched. Folders and a version such as
 * "-1.2.3" are left out. Two targets are of the same program if these names are equal.
 *
 * To add a launcher: REGISTER_LAUNCHER() its table in a file under plugins/launchers/.
 */
#ifndef DIAGNOSIS_PROGRAM_H
#define DIAGNOSIS_PROGRAM_H

#include "inspector/base/registry.h"
#include "inspector/heap/heap.h"

/* A command line, the program's own name first. */
struct arguments VEC_OF(const char *);

struct launcher_ops {
	const char *executable; /* its file name */
	/* Append the path or name of what @arguments launch, without an extension; or nothing. */
	void (*read_arguments)(const struct arguments *arguments, struct strbuf *name);
	/* Optional. The same from a heap whose roots are known, which may be another runtime's. */
	void (*read_heap)(struct heap *heap, struct strbuf *name);
};

DECLARE_REGISTRY(launcher_ops);
#define REGISTER_LAUNCHER(ops) REGISTER(launcher_ops, ops)

/* These return a name in @arena, or NULL if it cannot be told. */
const char *program_of_command(const char *executable, const struct arguments *arguments,
			       struct arena *arena);
const char *program_of_target(struct target *target, struct arena *arena);
/* Ask after heap_roots(). This also serves a dump that has no command line. */
const char *program_of_heap(struct heap *heap, struct arena *arena);

/* Append @path without the one of @extensions (ended by NULL) that it has. False if it has none. */
bool add_without_extension(struct strbuf *name, const char *path, const char *const *extensions);

#endif
