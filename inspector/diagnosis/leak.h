/*
 * A suspect is a large amount of memory with one holder. Its trail is the path from a root through
 * the groups of objects that hold most of that memory. A leak shape recognises and explains it:
 *
 *	static Shop.Cache -> 1 Dictionary -> 1 Entry[] -> 9,000 Order -> 9,000 Byte[]
 *	root		     hop 0, holder   hop 1	  hop 2, the pile  hop 3
 *
 * To add a shape: write match() in a file under plugins/leaks/, and REGISTER_LEAK() the table.
 */
#ifndef DIAGNOSIS_LEAK_H
#define DIAGNOSIS_LEAK_H

#include "inspector/base/registry.h"
#include "inspector/code/code.h"
#include "inspector/heap/edge.h"
#include "inspector/heap/root.h"
#include "inspector/heap/type_names.h"

/* The fewest objects that count as a pile. */
#define MANY_OBJECTS 10

#define NO_HOP (-1)

/* The objects of one type that have the same kind of path. A linked list or a tree is one hop. */
struct hop {
	struct type *type;
	/* The field through which they hold the next hop, as "next" or "[].value"; or "" */
	const char *field;
	struct edge edge; /* the same as a value; none at the end */
	u32 node;	  /* the one that retains most */
	bool linked;	  /* most of them are held by one another */
	u64 count;
	u64 reach;    /* their bytes, and those of all whose shortest path leads through them */
	u64 retained; /* what they keep alive, each by itself */
	u64 native;   /* the part of that which lies outside the managed heap */
};

enum confidence {
	UNJUDGED,
	UNDECIDED, /* large, but one dump cannot tell */
	LIKELY,
	CERTAIN,
};

const char *confidence_name(enum confidence confidence);

/* A line that allocated some of a suspect's objects, as far as a sample tells. */
struct allocation {
	const char *type;
	const struct place *places; /* the line, and then the callers that all its samples share */
	u32 nr_places;		    /* 0 if the line cannot be named */
	u32 samples, type_id;
	double count, bytes;	 /* estimates */
	double youngest, oldest; /* ages in seconds, at least */
	bool is_member;		 /* and not something that a member holds */
};

struct suspect {
	struct heap *heap;
	u64 least;		 /* for find(): the bytes from which a size matters */
	const struct root *root; /* NULL, with no hops, for a finding that has no path */
	u64 nr_roots;		 /* of that name, such as one for each thread */
	u64 root_retained;
	VEC(struct hop) hops;
	int pile; /* the first hop with many objects; failing that, the last that is large */

	/* Set by suspect_blame(), at first for the pile. A shape may then correct them. */
	int holder, culprit; /* hops; the holder is NO_HOP if it is the root */
	const char *type;
	u64 count, retained;
	u64 native;  /* the bytes outside the managed heap that would be freed too */
	bool shared; /* something other than the holder keeps the culprits alive as well */

	/* Set by the shape. No text may quote the heap's contents: reports are shared. */
	const char *what;     /* a sentence for the verdict */
	const char *title;    /* what the verdict calls it, if "leak" is not the word */
	const char *fix;      /* if it can be more exact than the shape's */
	const char *command;  /* that digs further; by default `why` for a culprit */
	const char *argument; /* of that command, or NULL */
	const char *
		counted_as; /* where no field holds it: its name among the owners that diff compares */
	bool is_garbage;    /* so it is no part of the live heap */
	bool harmless;	    /* large, but no leak */
	enum confidence
		confidence; /* only if the shape itself settles it; else the evidence does */
	const char *owner;  /* the field that holds it, if the shape knows better */
	VEC(const char *) evidence; /* sentences */
	VEC(struct site) sites; /* those that add, then those that create, then those that remove */

	/* The rest belongs to inspector/diagnosis. */
	const char *shape_name;
	const char *lead;   /* what to call it while it is undecided, or NULL */
	bool site_is_guess; /* the first site is one of several calls that may add */
	u32 nr_makers;	    /* the sites that create are those of the members, and this many */
	bool grows_within;  /* the members lie in few collections within the owner's */
	bool knows_native;  /* the heap had its chunks */
	bool fix_is_whole;  /* a library's table knows the cause, so no general advice is added */
	bool compared;	    /* with an earlier dump */
	VEC(const char *) also_held_by;
	VEC(struct allocation) allocations; /* the members' first, and then the largest */
	bool is_sampled; /* the heap has samples, though maybe none of these objects */
	const struct group_tree *tree;
	struct arena arena;
};

/* Where several shapes match, the one of the highest rank names the suspect. */
enum leak_rank {
	RANK_CONTAINER = 10, /* it says only what holds the objects */
	RANK_ROOT = 20,	     /* it goes by the kind of root */
	RANK_MECHANISM = 30, /* it knows a library's structure */
	RANK_CAUSE = 40,     /* it knows why such a structure is large */
};

struct leak_ops {
	const char *name; /* the `shape` of a report; those of several runtimes may share one */
	int rank;
	const char *fix;

	/* Is @suspect of this shape? If so, blame a hop and set ->what; if not, change nothing. */
	bool (*match)(struct suspect *suspect);
	/*
	 * Optional, for a fault that matters at any size; it is asked if no suspect has this shape.
	 * @suspect has only its heap. Fill it in, with suspect_trace() if there is a path.
	 */
	bool (*find)(struct suspect *suspect);
};

DECLARE_REGISTRY(leak_ops);
#define REGISTER_LEAK(ops) REGISTER(leak_ops, ops)

static inline u64 suspect_size(const struct suspect *suspect)
{
	return suspect->retained + suspect->native;
}

/* Looking at a trail. Any index may be given: one that is no hop matches nothing. */

static inline const struct hop *suspect_hop(const struct suspect *suspect, int hop)
{
	return hop >= 0 && (size_t)hop < suspect->hops.len ? &suspect->hops.items[hop] : NULL;
}

static inline bool hop_is_many(const struct suspect *suspect, int hop)
{
	return suspect_hop(suspect, hop) && suspect_hop(suspect, hop)->count >= MANY_OBJECTS;
}

/* @pattern is as type_is() takes it. */
bool hop_is(const struct suspect *suspect, int hop, const char *pattern);
bool hop_holds_by(const struct suspect *suspect, int hop, const char *field);
/* The first hop from @first on that matches, or NO_HOP. */
int hop_find(const struct suspect *suspect, int first, const char *pattern);
/* The hop's largest object. */
bool hop_object(const struct suspect *suspect, int hop, struct object *object);
/* Does the hop lead to at least half of the memory of hop @of? */
bool hop_carries(const struct suspect *suspect, int hop, int of);
/* If the hop is a collection, the last hop of its own parts; otherwise the hop itself. */
int hop_last_part(const struct suspect *suspect, int hop);
/* The outermost collection or array that the hop is a part or an entry of; otherwise the hop itself. */
int hop_outermost(const struct suspect *suspect, int hop);
/* The first hop from @first on whose type's name has none of the NULL-ended @prefixes; or NO_HOP. */
int hop_outside(const struct suspect *suspect, int first, const char *const *prefixes);
/* The same for the types of the runtime's libraries, and arrays of numbers. */
int hop_outside_libraries(const struct suspect *suspect, int first);

/* The roots from which the objects of the hop are reached: some or all of @suspect->nr_roots. */
struct root_tally hop_roots(const struct suspect *suspect, int hop);

/* Explaining it. Texts last as long as the suspect. */

/* Blame hop @culprit for the size, and hop @holder, or else the root, for keeping it alive. */
void suspect_blame(struct suspect *suspect, int holder, int culprit);
#define suspect_text(suspect, ...)		arena_printf(&(suspect)->arena, __VA_ARGS__)
#define suspect_add_evidence(suspect, sentence) vec_push(&(suspect)->evidence, sentence)
/* The hop's type without namespaces. */
const char *hop_name(struct suspect *suspect, int hop);
/* The hop's count, with separators. */
const char *hop_count(struct suspect *suspect, int hop);
/* What holds the hop, as the programmer wrote it: "Shop.Cart.items", or the root's name. */
const char *hop_owner(struct suspect *suspect, int hop);
/* The count and type that were blamed: "9,000 Shop.Order". */
const char *suspect_culprits(struct suspect *suspect);
/* ", which hold 9,000 Shop.Order"; or "" if the objects of @hop are themselves the culprits. */
const char *suspect_held(struct suspect *suspect, int hop);
/* Have the report suggest @command for the hop's largest object. */
void suspect_suggest(struct suspect *suspect, const char *command, int hop);

/*
 * Replace the hops before @keep with the path to @node, which is an object, and return the index of
 * its hop. With NO_HOP, the trail goes on from @node to what it holds most of.
 */
int suspect_trace(struct suspect *suspect, u32 node, int keep);
/* Build the trail from the root of @kind that reaches most memory. False if none holds anything. */
bool suspect_trace_root(struct suspect *suspect, enum root_kind kind);
/* Append the live objects whose type matches @pattern. This is quick if there are few or none. */
void suspect_find_nodes(const struct suspect *suspect, const char *pattern, struct u32_vec *nodes);

#endif
