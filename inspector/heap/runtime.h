/*
 * A runtime plugin describes a heap; it does not loop over objects.
 *
 * To add one: write these operations in a folder under plugins/runtimes/, and REGISTER_RUNTIME()
 * the table. inspector/load/describe.h has the calls with which they describe the heap.
 *
 * Whatever a plugin cannot read it reports with heap_lacks(), and it carries on. Only attach()
 * runs for every command; the others run at most once each, on first need.
 */
#ifndef HEAP_RUNTIME_H
#define HEAP_RUNTIME_H

#include "inspector/base/hashmap.h"
#include "inspector/base/registry.h"
#include "inspector/heap/activity.h"
#include "inspector/heap/encoding.h"
#include "inspector/heap/object.h"

struct class_ops;
struct code_ops;
struct error;
struct motion_ops;
struct producer_ops;
struct runtime_memory;
struct sample_ops;
struct unwind_ops;

struct fact {
	const char *key, *label, *value;
};

/* One runtime in a target. It owns the extents of the position space in which its objects lie. */
struct runtime {
	struct heap *heap;
	const struct runtime_ops *ops;
	struct runtime *next; /* in the same heap */

	/* Set by attach(). */
	void *private;
	const char *version;	    /* such as "10.0.12", or as much of it as the dump tells */
	const char *collector;	    /* such as "server, regions" */
	const char *garbage_caveat; /* what else unreachable objects may be, as a clause; or NULL */
	/* The collector does not update the references of garbage, so they may lead anywhere. */
	bool stale_garbage;
	/* Set by object_refs() if it has taken a word for a reference that may be a dead variable. */
	bool guessed_refs;
	struct encoding encoding;
	int tenuring_age; /* at which a survivor is promoted; 0 if unknown */
	u64 survivor_room; /* younger survivors beyond so many bytes are promoted too; 0 if unknown */
	/* A hint for stopping a live process: objects move while this u32 has one of these bits. */
	u64 motion_address;
	u32 motion_mask;
	VEC(struct fact) facts;

	/*
	 * Set by list_regions(), if the collector puts objects in memory that it marked MADV_DONTDUMP:
	 * the address space that it has reserved for them. Nothing else may lie in these ranges.
	 */
	VEC(struct range) reserved;

	/* These belong to type.c. */
	struct type_table *type_table;
	struct hashmap non_types;

	void *produced; /* the producer's */
};

struct runtime_ops {
	const char *name;
	/* How its objects are found: &header_producer or &record_producer. */
	const struct producer_ops *producer;

	/*
	 * 1: ours; 0: not ours; negative: ours but unreadable. Fills in heap->runtime, calls
	 * heap_in_motion() if need be, and gives threads roles.
	 * It should be quick and read little.
	 */
	int (*attach)(struct heap *heap, struct error *err);
	/* Free the private data. Called after any attach() that did not return 0. */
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

	/*
	 * Add to each type's count and bytes what the walk would, if that is known without one. It is
	 * called before list_regions(), if at all. After false, the counts may be anything.
	 */
	bool (*count_objects)(struct heap *heap);

	/* How the names of types that are not the program's own begin; ended by NULL. */
	const char *const *libraries;
	/* How the file names of the runtime's own libraries begin; ended by NULL. */
	const char *const *modules;
	/* Patterns for type_is(), ended by NULL: types whose pointers lead into the runtime. */
	const char *const *handle_types;
	/* Is this the program's own? They make no guess if app_is_given(). Without them, nothing is. */
	bool (*type_is_programs)(struct heap *heap, struct type *type);
	bool (*method_is_programs)(struct heap *heap, const struct place *place);
	/* Decodes the program's own code; see inspector/code/listing.h. */
	const struct code_ops *code;
	/* Enums, static fields and loaders; see classes.h. */
	const struct class_ops *classes;
	/* Reads a collection in progress; see inspector/load/motion.h. */
	const struct motion_ops *motion;
	/* Where and when some of the objects were allocated; see samples.h. */
	const struct sample_ops *samples;
	/* What goes before the name of a static that is a step of a path, such as "static ". */
	const char *static_prefix;
	/*
	 * Called while marking, when object_is_live() tells what the exact roots reach. False leaves
	 * the conservative roots out; say why with heap_lacks().
	 */
	bool (*trust_guesses)(struct heap *heap);
	/*
	 * For a conservative scan, if objects move before the stacks are updated: the address that
	 * @word stands for now. @slot is its address on a stack, or the number of a register.
	 */
	u64 (*stack_ref)(const struct heap *heap, u64 slot, u64 word);
	/* The addresses of interned strings. False if the pool cannot be read. */
	bool (*list_interned)(struct heap *heap, struct u64_vec *strings);
	/* False if the queues cannot be read. */
	bool (*list_finalizers)(struct heap *heap, struct finalizers *finalizers);
	/* Frames of code without call-frame information; their context is the heap. */
	const struct unwind_ops *unwind;
	/*
	 * Fill in the zeroed @death, or return false if the runtime knows of none. So that `info` is
	 * quick the heap has not been walked; call heap_load_objects() once there is one to read.
	 */
	bool (*explain_death)(struct heap *heap, struct death *death);
	/* For `stacks --async`, which groups them. The heap has been walked. */
	void (*list_tasks)(struct heap *heap, struct task_vec *tasks);
	/* Add its other memory, as far as it can be read. The regions are listed. May run again. */
	void (*list_memory)(struct heap *heap, struct runtime_memory *memory);

	/* These are called from parallel loops. */

	/* For TYPE_CUSTOM_SIZE. @room bytes, at least the base size, can be read. 0 means damaged. */
	u64 (*object_size)(const struct heap *heap, const struct type *type, const u8 *data,
			   u64 room);
	/* For TYPE_CUSTOM_REFS. */
	void (*object_refs)(const struct heap *heap, const struct object *object,
			    ref_visitor *visit, void *context);
	/* As object_lacks() promises. */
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

/* The type that @key stands for, or NULL if it is none. Safe from any thread. */
struct type *runtime_type(struct runtime *runtime, u64 key);

#endif
