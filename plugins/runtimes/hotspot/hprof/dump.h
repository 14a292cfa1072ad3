/*
 * A Java heap in an hprof file. One pass over the items learns the classes, the roots and how the
 * JVM laid objects out; a second hands the objects to the heap.
 */
#ifndef HOTSPOT_HPROF_DUMP_H
#define HOTSPOT_HPROF_DUMP_H

#include "formats/hprof/hprof.h"
#include "plugins/runtimes/hotspot/java.h"

/* A type's key is the hprof_type of an array's elements, or one of these plus a number. */
#define KEY_CLASS  BIT(40) /* the index of the class */
#define KEY_MIRROR BIT(41) /* the size of a java.lang.Class with its statics */

struct dump_class {
	u64 id;
	const char *name; /* as the JVM spells it */
	bool described;	  /* the heap has an item for it, so the next three hold */
	struct hprof_class item;
	u32 nr_refs, value_bytes; /* of the instance fields that it declares */
	u32 record_size;	  /* of an instance, once it has a type */
	u32 least_gap;		  /* from an instance to whatever follows it; 0 if unknown */
	bool makes_permanent_loaders;
	bool hangs_off_class; /* its instances are held by fields that the format leaves out */
	struct type *type;
};

/* What objects took in the JVM. */
struct layout {
	u32 header, array_header, ref_size, alignment;
	bool packed; /* a subclass's fields fill the holes among its parent's */
};

struct dump {
	struct java java;
	struct heap *heap;
	struct hprof file;
	struct layout layout;

	VEC(struct dump_class) classes; /* by id */
	struct hashmap class_index;
	struct hashmap texts;
	struct hashmap permanent_loaders;
	VEC(struct hprof_item) roots;
	struct u64_vec held_by_classes;
	struct hashmap traces;	   /* by a thread's serial number */
	struct hashmap places;	   /* by a trace and a depth */
	u64 address_bits;	   /* all addresses, ORed together */
	u64 version_id;		   /* of the JDK's version string... */
	struct hprof_item version; /* ...and its item, if that was met */
};

/* survey.c */

void dump_survey(struct dump *dump);
/* "" if there is none. */
const char *dump_text(struct dump *dump, u64 id);
struct dump_class *dump_class_named(const struct dump *dump, const char *name);
/* The value of a static field, or 0. */
u64 dump_static(struct dump *dump, const struct dump_class *class, const char *name);
bool dump_is_permanent(const struct dump *dump, const struct dump_class *class);

static inline struct dump_class *dump_class(const struct dump *dump, u64 id)
{
	const u64 *index = hashmap_find(&dump->class_index, id);

	return index ? &dump->classes.items[*index] : NULL;
}

/* The survey has made sure that a line of ancestors ends. */
static inline const struct dump_class *dump_parent(const struct dump *dump,
						   const struct dump_class *class)
{
	return dump_class(dump, class->item.parent);
}

/* layout.c */

void dump_learn_layout(struct dump *dump);
u32 dump_instance_size(const struct dump *dump, const struct dump_class *class);
u64 dump_statics_size(struct dump *dump, const struct dump_class *class);

/* types.c */

bool dump_describe_type(struct heap *heap, struct type *type);
void dump_name_type(struct heap *heap, struct type *type, struct strbuf *name);
void dump_detail_type(struct heap *heap, struct type *type);

/* roots.c */
int dump_list_roots(struct heap *heap, struct error *err);

/* threads.c */

void dump_add_threads(struct dump *dump);
/* Frame @depth of the thread with the serial number @thread, or NULL. */
const struct place *dump_place(struct dump *dump, u32 thread, u32 depth);
bool dump_explain_death(struct heap *heap, struct death *death);
extern const struct unwind_ops dump_unwind_ops;

#endif
