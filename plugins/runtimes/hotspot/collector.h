/*
 * What differs between the JVM's collectors.
 *
 * To add one: write these operations in a file under gc/, and REGISTER_COLLECTOR() the table.
 */
#ifndef HOTSPOT_COLLECTOR_H
#define HOTSPOT_COLLECTOR_H

#include "plugins/runtimes/hotspot/jvm.h"

/* Generations. */
#define YOUNG 0
#define OLD   1

#define USE_HPROF "take a heap dump with `jcmd PID GC.heap_dump FILE`, which heapscope reads too"

struct collector_ops {
	const char *flag; /* that selects it */
	const char *name;
	u32 oldest_jdk; /* on which it is read; 0 for all */

	/*
	 * Called once the encoding is known, and before any object is read. It may refuse a variant,
	 * and give the encoding a barrier. If jvm->pause is PAUSE_UNKNOWN, it should tell which it is.
	 */
	int (*attach)(struct jvm *jvm, struct error *err);
	/* Add the spaces and their regions. Fails @p if some cannot be read. */
	void (*list_regions)(struct peek *p);

	/* The rest is optional. */

	/* Free jvm->gc, if that is set. */
	void (*detach)(struct jvm *jvm);
	/* During PAUSE_FULL, as motion_ops.list_moves(). */
	bool (*list_moves)(struct jvm *jvm);
	/* Add the collector's tables, which are not searched for pointers. */
	void (*list_tables)(struct peek *p, struct range_vec *tables);

	/*
	 * References outside objects and handles are plain addresses, which a concurrent collector
	 * updates lazily. Each has a stamp that says when it was last updated. If these four
	 * operations are not set, such an address is passed straight to encoding.resolve().
	 */
	u64 (*follow)(const struct jvm *jvm, u64 address, u64 stamp);
	u64 (*stack_stamp)(struct jvm *jvm, u64 sp);
	u64 (*code_stamp)(const struct jvm *jvm, struct cursor code);
	/*
	 * The object that a @word of a StackChunk's @frames points to, or 0. Once a GC has @seen
	 * the chunk, this distinguishes references from other words exactly.
	 */
	u64 (*chunk_ref)(const struct jvm *jvm, struct cursor frames, bool seen, u64 word);
};

DECLARE_REGISTRY(collector_ops);
#define REGISTER_COLLECTOR(ops) REGISTER(collector_ops, ops)

#endif
