/*
 * A source turns a file or a process id into a target.
 *
 * To add one: write probe() and load() in a file under formats/, and REGISTER_SOURCE() the table.
 * A source for a wrapper, such as a compressed file, replaces target->file with the contents and
 * calls source_load() again. One that only recognises a format fails in load() with advice.
 */
#ifndef TARGET_SOURCE_H
#define TARGET_SOURCE_H

#include "inspector/base/registry.h"
#include "inspector/target/target.h"

struct source_ops {
	const char *name; /* becomes target->format */
	bool is_dump; /* whatever it takes is a dump, so an archive offers that before other files */

	/* Is @file of this format? */
	bool (*probe)(struct cursor file);
	/* Fill @target from target->file, and seal it. */
	int (*load)(struct target *target, struct error *err);

	/* Make target->file from @fd, a pipe or the like, which stays open. */
	int (*spool)(struct target *target, int fd, struct error *err);

	/* Fill @target from the live process target->spec.pid, and seal it. */
	int (*attach)(struct target *target, struct error *err);
};

DECLARE_REGISTRY(source_ops);
#define REGISTER_SOURCE(ops) REGISTER(source_ops, ops)

int target_open(const struct target_spec *spec, struct target **target, struct error *err);

/* The source that takes a file that begins with @start, or NULL. */
const struct source_ops *source_of(struct cursor start);
/* Fill @target through the source that recognises target->file. */
int source_load(struct target *target, struct error *err);

#endif
