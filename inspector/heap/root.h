/* What keeps objects alive from outside the heap, or without a field that says so. */
#ifndef HEAP_ROOT_H
#define HEAP_ROOT_H

#include "inspector/base/text.h"

struct heap;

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
	TIER_COPIED,  /* constants of compiled code, which a compiler copies from variables */
	TIER_GUESSED, /* words that merely look like references */
	TIER_LOOSE, /* references that a collector may give up (type->loose_offset), and ROOT_LOST */
	/* The rest reach only chunks. */
	TIER_NATIVE,  /* the native roots of a managed program */
	TIER_CLAIMED, /* no roots, but the fields of managed objects that point to chunks */
	TIER_INNER,   /* words in what those reach that point inside a chunk */
	TIER_STRAY,   /* any other words that point inside a chunk, or to one that is claimed */
	TIER_LAST,    /* ROOT_LAST */
	NR_TIERS,
};

/* Found by a conservative scan: it may be a stale word. */
#define ROOT_CONSERVATIVE 0x1u
/* Made by the runtime for its own use, so no leak of the program's. */
#define ROOT_INTERNAL 0x2u

/* The name includes a word for the kind, as "finalizer queue" does, so a title does not add one. */
#define ROOT_NAME_HAS_KIND 0x4u
/* The name already tells that the root is conservative. */
#define ROOT_NAME_HAS_DOUBT 0x8u

/* A variable that holds only the work in progress, and so counts as a stack does. */
#define ROOT_PASSING 0x10u
/* It holds chunks, in a program that also has a managed heap. */
#define ROOT_NATIVE 0x20u
/* In a plain C program, it is none of the program's variables. What it reaches is full of stale words. */
#define ROOT_LAST 0x200u
/* It stands in for a holder that a cut dump has lost. Its objects may be garbage instead. */
#define ROOT_LOST 0x100u

/* What a root is. This says which members of struct root describe it, and how it is spelled. */
enum root_form {
	FORM_FIXED,  /* the runtime gives the name: "interned strings" */
	FORM_FIELD,  /* a static field: @declarer and @variable */
	FORM_GLOBAL, /* a native @variable; with a @function, it is that function's static */
	FORM_LOCAL,  /* @function, and if known @variable, @file and @line */
	FORM_FRAME,  /* whatever the frame of @function holds; NULL stands for the whole stack */
	FORM_STALE_SLOT, /* a word in the frame of @function that no variable explains */
	FORM_CONSTANT,	 /* a constant in the compiled code of @function */
	FORM_HANDLE, /* handles of the kind in @variable; if known, made at @function, @file, @line */
};

struct root {
	/* The same in every dump of the program. heap_add_root() spells it, except for FORM_FIXED. */
	const char *name;
	enum root_kind kind;
	u32 flags;
	u32 tid;   /* of its thread, or 0 */
	u32 frame; /* of a stack root: 1 + the frame's index, or 0 if unknown */

	enum root_form form;
	u32 line;
	struct type *declarer; /* NULL if unknown; a field's @variable then includes its class */
	const char *variable;  /* "Cache", or with members and indexes: "slots[3].owner" */
	const char *array;     /* @variable without its indexes, "slots[*].owner"; or NULL */
	const char *function, *file;
	u64 address, size; /* of all of a native global that is not thread-local; or 0 */

	/* Set by heap_add_root(): the name that all elements of @array share, or else @name. */
	const char *group_name;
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
/* It counts in TIER_STRAY, whatever its root. */
#define HOLD_STRAY 0x10u
/* It is known to own its chunk, so it is not weighed against the claims of managed objects. */
#define HOLD_OWNS 0x20u

struct hold {
	u64 pos; /* of the object */
	u32 root, flags;
};

/* Whether it holds chunks for the runtime itself, or for nobody that we can name. */
static inline bool root_is_runtimes_native(const struct root *root)
{
	return (root->flags & ROOT_NATIVE) && (root->flags & ROOT_INTERNAL);
}

const char *root_kind_name(enum root_kind kind);
enum root_tier root_tier(const struct root *root);

/* Append the name that the other members of @root describe. */
void add_root_name(struct strbuf *out, struct heap *heap, const struct root *root);
/* The ROOT_NAME_ flags that follow from that spelling. */
u32 root_form_flags(const struct root *root);
/* Append the kind and the name, as "static Shop.Cache"; or the name alone if it says the kind. */
void add_root_title(struct strbuf *out, const struct root *root);
/* Append the title with the thread; and then how many roots or threads it stands for, if several. */
void describe_root(const struct root *root, struct strbuf *out);
void describe_tally(const struct root_tally *tally, struct strbuf *out);
/* For a hashmap: equal exactly for the roots of one kind and group name, within one heap. */
u64 root_key(const struct root *root);

#endif
