/*
 * A runtime plugin describes a heap; it does not loop over objects.
 *
 * To add one: write these operations in a folder under plugins/runtimes/, and REGISTER_RUNTIME()
 * the table. Whatever it cannot read it reports with heap_lacks(), and it carries on. Only attach()
 * runs for every command; the others run at most once each, on first need.
 */
#ifndef HEAP_RUNTIME_H
#define HEAP_RUNTIME_H

#include "inspector/base/registry.h"
#include "inspector/heap/heap.h"
#include "inspector/target/unwind.h"

struct object;

/* The characters of a string. */
struct text {
	const u8 *data;
	u64 size; /* in bytes */
	enum text_encoding encoding;
	u64 storage;	  /* the address of the separate object that holds them, or 0 */
	u64 storage_size; /* what that object takes in the heap */
};

enum tristate {
	UNKNOWN,
	NO,
	YES,
};

struct finalizers {
	struct u64_vec pending;	   /* addresses of objects that wait for their finalizer to run */
	struct u64_vec registered; /* of those with one, neither pending nor suppressed */
	u32 tid;		   /* of the finalizer thread, or 0 */
	enum tristate blocked;
	const char *running;	/* the type whose finalizer the thread is in, or NULL */
	const char *waiting_in; /* the call on which it is blocked, or NULL */
};

enum death_kind {
	DEATH_UNKNOWN,
	DEATH_EXCEPTION, /* one that nothing caught */
	DEATH_OUT_OF_MEMORY,
	DEATH_STACK_OVERFLOW,
	DEATH_FAIL_FAST, /* the program asked to be ended */
	DEATH_NATIVE_FAULT,
};

/* Here and in struct task, strings and places last as long as the heap: use heap->arena. */
struct exception {
	u64 address;
	const char *type;
	const char *message;	    /* or NULL; shown only with --values */
	const struct place *places; /* where it was thrown, the innermost first */
	u32 nr_places;
};

/* Why the process died. */
struct death {
	enum death_kind kind;
	u32 tid;	     /* of the thread that it happened on, or 0 */
	const char *detail;  /* the runtime's own words, never the program's; or NULL */
	const char *message; /* the program's, or NULL; shown only with --values */
	VEC(struct exception) exceptions; /* the outermost, and then its inner ones */
};

/* Work that is suspended on no thread, such as a chain of async methods that await each other. */
struct task {
	u64 address;		    /* of the object that holds the innermost method's state */
	const struct place *places; /* the innermost first */
	u32 nr_places;
};

struct task_vec VEC_OF(struct task);

/* Is given one reference: its target, and its slot's offset in the object or NO_SLOT. */
typedef void ref_visitor(void *context, u64 target, u64 offset);
#define NO_SLOT UINT64_MAX

struct runtime_ops {
	const char *name;

	/*
	 * 1: ours; 0: not ours; negative: ours but unreadable. Sets heap->private, ->version,
	 * ->collector and ->encoding, calls heap_in_motion() if need be, and gives threads roles.
	 * It should be quick and read little.
	 */
	int (*attach)(struct heap *heap, struct error *err);
	/* Free heap->private. Called after any attach() that did not return 0. */
	void (*detach)(struct heap *heap);

	/* Add the spaces, and then their regions and gaps, or else the records. */
	int (*list_regions)(struct heap *heap, struct error *err);

	/*
	 * Fill in the layout of type->key, or return false if the key is no type: any word of a
	 * damaged heap may be offered. Runs under the heap's lock, and may call heap_type() for other
	 * keys. Runs of references can live in heap->arena.
	 */
	bool (*describe_type)(struct heap *heap, struct type *type);
	/* Append the name; if it cannot be had, a placeholder that is the same in every run. */
	void (*name_type)(struct heap *heap, struct type *type, struct strbuf *name);
	/* Set the parent, element and value_offset, and type_add_field() the type's own fields. */
	void (*detail_type)(struct heap *heap, struct type *type);

	/* Add roots and hidden edges. The heap has been walked, so objects can be looked up. */
	int (*list_roots)(struct heap *heap, struct error *err);

	/* The rest is optional, and what is left out is reported as unknown. */

	/* How the names of types that are not the program's own begin; ended by NULL. */
	const char *const *libraries;
	/*
	 * Called while marking, when object_is_live() tells what the exact roots reach. False leaves
	 * the conservative roots out; say why with heap_lacks().
	 */
	bool (*trust_guesses)(struct heap *heap);
	/* The addresses of interned strings. False if the pool cannot be read. */
	bool (*list_interned)(struct heap *heap, struct u64_vec *strings);
	/* False if the queues cannot be read. */
	bool (*list_finalizers)(struct heap *heap, struct finalizers *finalizers);
	/* Frames of code without call-frame information; their context is the heap. */
	const struct unwind_ops *unwind;
	/*
	 * Fill in the zeroed @death, or return false if the runtime knows of none. So that `info` is
	 * quick the heap has not been walked; call heap_walk() once there is an object to read.
	 */
	bool (*explain_death)(struct heap *heap, struct death *death);
	/* For `stacks --async`, which groups them. The heap has been walked. */
	void (*list_tasks)(struct heap *heap, struct task_vec *tasks);

	/* These are called from parallel loops. */

	/* For TYPE_CUSTOM_SIZE. @room bytes, at least the base size, can be read. 0 means damaged. */
	u64 (*object_size)(const struct heap *heap, const struct type *type, const u8 *data,
			   u64 room);
	/* For TYPE_CUSTOM_REFS. */
	void (*object_refs)(const struct heap *heap, const struct object *object,
			    ref_visitor *visit, void *context);
	/*
	 * The LACKS_ flags for one object: LACKS_OBJECTS if the dump has only part of it, and one of
	 * LACKS_CONTENTS if its values of @kind were overwritten.
	 */
	u32 (*object_lacks)(const struct heap *heap, const struct object *object,
			    enum field_kind kind);
	/* Needed only if a string's characters are not its own elements. */
	bool (*string_text)(const struct heap *heap, const struct object *string,
			    struct text *text);
	/* For an object in a region with REGION_FILLERS: is it free space? */
	bool (*is_filler)(const struct heap *heap, const struct object *object);
	/* For an object in a SPACE_AGED space: the collections that it has survived, or -1. */
	int (*object_age)(const struct heap *heap, const struct object *object);
	/*
	 * For a header that names no type, such as that of an object that was forwarded: how many
	 * bytes at @address to pass over as free, or 0 to call them damaged.
	 */
	u64 (*skip_unknown)(struct heap *heap, u64 address, const u8 *data, u64 room);
};

DECLARE_REGISTRY(runtime_ops);
#define REGISTER_RUNTIME(ops) REGISTER(runtime_ops, ops)

/* For list_regions(). */

/* Returns the space's index. @name is copied. Younger spaces are added first. */
u32 heap_add_space(struct heap *heap, const char *name, int generation, u32 flags);
/* Objects lie end to end from @start to @end; the memory is committed up to @limit. */
void heap_add_region(struct heap *heap, u32 space, u64 start, u64 end, u64 limit, u32 flags);
/* A range within a region that holds no objects yet, such as the rest of an allocation buffer. */
void heap_add_gap(struct heap *heap, u64 start, u64 end);
/*
 * For a dump that lists its objects, in any order, instead of holding the heap's memory. The
 * offsets of @type then count from @offset in target->file, and its values are big-endian. The
 * caller has checked that the record lies within the file. All records are in space 0.
 */
int heap_add_record(struct heap *heap, u64 address, struct type *type, u64 offset,
		    struct error *err);

/* For list_roots(). */

/* Returns the root's index. The name is copied. A root that holds nothing is dropped. */
u32 heap_add_root(struct heap *heap, const struct root *root);
/*
 * Root @root holds the object at @target; one that is not in the heap is ignored. @slot is where
 * the pointer is stored, or 0. If that is inside an object, as with an array of statics, the
 * reference counts as the root's and not as that object's.
 */
void heap_add_hold(struct heap *heap, u32 root, u64 target, u64 slot, u32 flags);
/* The object at @from keeps @to alive, though no field says so. @slot as above; @label is copied. */
void heap_add_edge(struct heap *heap, u64 from, u64 to, u64 slot, const char *label);
/* Begins the label of an edge from a class that can be unloaded to one of its statics. */
#define STATIC_LABEL "static "

/* For any operation. */

/* Part of the heap is missing: @what is a set of LACKS_ flags, and the text says which part. */
void heap_lacks(struct heap *heap, u32 what, const char *fmt, ...) __printf(3, 4);
/* A collection is moving objects, so references cannot be followed. */
void heap_in_motion(struct heap *heap);
/* A line for `info`. @key is its name in JSON. */
void heap_add_fact(struct heap *heap, const char *key, const char *label, const char *value);

#endif
