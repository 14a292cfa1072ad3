/* What keeps objects alive from outside the heap, or without a field that says so. */
#ifndef HEAP_ROOT_H
#define HEAP_ROOT_H

#include "inspector/base/text.h"

enum root_kind {
	ROOT_STATIC,
	ROOT_THREAD_STATIC,
	ROOT_STACK,
	ROOT_HANDLE,
	ROOT_FINALIZER,
	ROOT_RUNTIME,
};

/* A root counts only for objects that no root of an earlier tier reaches. */
enum root_tier {
	TIER_LASTING,
	TIER_PASSING, /* stacks, registers and the finalizer queue */
	TIER_GUESSED, /* words that merely look like references */
	TIER_LOOSE, /* no roots, but references that a collector may give up: type->loose_offset */
	NR_TIERS,
};

/* Found by a conservative scan: it may be a stale word. */
#define ROOT_CONSERVATIVE 0x1u
/* Made by the runtime for its own use, so no leak of the program's. */
#define ROOT_INTERNAL 0x2u

struct root {
	const char *name; /* what the programmer wrote; the same in every dump of the program */
	enum root_kind kind;
	u32 flags;
	u32 tid;   /* of its thread, or 0 */
	u32 frame; /* of a stack root: 1 + the frame's index, or 0 if unknown */

	struct type *declarer; /* of a static field; NULL if unknown */
	const char *variable;  /* the field, without its class if @declarer is known; or NULL */
};

/* Several roots of one name. */
struct root_tally {
	const struct root *first;
	u32 nr_roots;
	u32 nr_threads;	   /* 0 if some root has no thread id, as that of a virtual thread */
	bool names_differ; /* the roots are elements of one global array */
};

/* The pointer may lead into the object rather than to its start. */
#define HOLD_INTERIOR 0x1u
#define HOLD_PINNED   0x2u
/* Listed by `refs`, but it keeps nothing alive. */
#define HOLD_WEAK 0x4u
/* Set by heap_roots(): another frame of the thread outlasts this one, and gets the credit. */
#define HOLD_BORROWED 0x8u

struct hold {
	u64 pos; /* of the object */
	u32 root, flags;
};

const char *root_kind_name(enum root_kind kind);
/* Append "static Shop.Cache". A name such as "stack of Shop.Add" already says its kind. */
void add_root_title(struct strbuf *out, const char *kind, const char *name);
/* Append a root for people; and then how many roots or threads it stands for, if several. */
void describe_root(const struct root *root, struct strbuf *out);
void describe_tally(const struct root_tally *tally, struct strbuf *out);
enum root_tier root_tier(const struct root *root);
/* Append a root's name with "[*]" for each "[12]". */
void add_without_indexes(struct strbuf *out, const char *name);
/* For a hashmap: the same for the roots that are the elements of one global array. */
u64 root_key(const struct root *root);

#endif
