/*
 * A Java heap in an hprof file. One pass over the items learns the classes, the roots and how the
 * JVM laid objects out; a second hands the objects to the heap. A histogram needs only the first.
 */
#ifndef HOTSPOT_HPROF_DUMP_H
#define HOTSPOT_HPROF_DUMP_H

#include "formats/hprof/hprof.h"
#include "plugins/runtimes/hotspot/hprof/tally.h"
#include "plugins/runtimes/hotspot/java/java.h"

/* A type's key is the hprof_type of an array's elements, or one of these plus a number. */
#define KEY_CLASS  BIT(40) /* the index of the class */
#define KEY_MIRROR BIT(41) /* the size of a java.lang.Class with its statics */
#define KEY_CHUNK  BIT(42) /* the words of stack in a StackChunk */

#define SAMPLED_MAPS	16
#define CLASS_SLOT_BITS 16

/* Why the survey notes the instances of a class. */
enum class_role {
	ROLE_NONE,
	ROLE_PERMANENT_LOADER,
	ROLE_ACCESSOR_LOADER, /* up to JDK 21, reflection makes one for each class that it generates */
	ROLE_CLASS_CACHE,     /* held by a field of java.lang.Class, and describes that class */
	ROLE_CLASS_VALUES,    /* held likewise, but may refer to anything */
	ROLE_HASH_MAP,
};

struct dump_class {
	u64 id;
	const char *name; /* as the JVM spells it */
	bool described;	  /* the heap has an item for it, so the next three hold */
	struct hprof_class item;
	u32 nr_refs, value_bytes; /* of the instance fields that it declares */
	u32 record_size;	  /* of an instance, once it has a type */
	u32 least_gap;		  /* from an instance to whatever follows it; 0 if unknown */
	enum class_role role;
	bool is_system; /* a root names it */
	bool has_objects;
	struct type *type;
};

/* What objects took in the JVM. */
struct layout {
	u32 header, array_header, ref_size, alignment;
	bool packed;	    /* a subclass's fields fill the holes among its parent's */
	bool statics_apart; /* up to JDK 6 they are no part of the java.lang.Class */
};

/* Values that are known in advance, and so show what a sanitizer has overwritten. */
struct contents {
	VEC(struct hprof_item) maps; /* the first few HashMaps */
	u64 version_id;		     /* of the JDK's version string */
	u64 digits_array;
	bool met_digits;

	struct cursor fill; /* how an overwritten array begins */
	bool wiped_byte_fields;
};

/* The stacks of virtual threads. */
struct chunks {
	struct dump_class *class;
	u32 size_offset, sp_offset, bottom_offset;
	u64 nr_with_frames;
};

/* Some segments of the file, which one thread reads. */
struct dump_part {
	struct hprof_iter start;
	u64 skipped;
	u64 nr_objects, first_record;
	u64 lowest, highest, address_bits; /* of their ids */
	u32 array_types;		   /* a bit for the hprof_type of each primitive array */
	VEC(struct hprof_item) rare;	   /* roots, classes, and instances with a role */
};

struct dump {
	struct java java;
	struct heap *heap;
	struct hprof file;
	struct layout layout;
	VEC(struct dump_part) parts;

	VEC(struct dump_class) classes; /* by id */
	struct hashmap class_index;
	u32 class_slots[1 << CLASS_SLOT_BITS]; /* a quick first guess at that index */
	struct hashmap texts;
	struct hashmap loader_roles; /* by address */
	VEC(struct hprof_item) roots;
	struct u64_vec class_caches;
	struct u64_vec ownerless; /* held by a class, but the file does not say which */
	struct hashmap traces;	  /* by a thread's serial number */
	struct hashmap places;	  /* by a trace and a depth */
	u64 address_bits;	  /* all addresses, ORed together */
	struct contents contents;
	struct chunks chunks;
	struct tally tally;

	/* For objects.c. */
	bool has_types;
	struct type *array_types[NR_HPROF_TYPES];
	u64 mirror_size;
};

/* parts.c */

void dump_read_parts(struct dump *dump);
/* This reads each part whose ids reach around @id. */
bool dump_find_item(const struct dump *dump, u64 id, enum hprof_tag tag, struct hprof_item *found);

/* survey.c */

void dump_survey(struct dump *dump);
/* "" if there is none. */
const char *dump_text(struct dump *dump, u64 id);
struct dump_class *dump_class_named(const struct dump *dump, const char *name);
/* False if @class is NULL or has no such static field. */
bool dump_find_static(struct dump *dump, const struct dump_class *class, const char *name,
		      u64 *value);
/* The value of a static field, or 0. */
u64 dump_static(struct dump *dump, const struct dump_class *class, const char *name);
/* The offset in an instance's record of a field that @class itself declares, or NO_FIELD. */
u32 dump_field_offset(struct dump *dump, const struct dump_class *class, const char *name);
bool dump_is_permanent(const struct dump *dump, const struct dump_class *class);
/* Was @class loaded by a loader that the program made, and may drop? */
bool dump_has_own_loader(const struct dump *dump, const struct dump_class *class);

/* The @size bytes at @offset in an instance's record, or 0. */
static inline u64 dump_field(const struct hprof_item *item, u32 offset, u32 size)
{
	struct cursor c = cursor_make(item->data, item->size);

	cursor_seek(&c, offset);
	return hprof_number(&c, size);
}

static inline u32 dump_class_slot(u64 id)
{
	return hash_bits(id, CLASS_SLOT_BITS);
}

static inline struct dump_class *dump_class(const struct dump *dump, u64 id)
{
	u32 likeliest = dump->class_slots[dump_class_slot(id)];
	const u64 *index;

	if (likely(dump->classes.items && dump->classes.items[likeliest].id == id))
		return &dump->classes.items[likeliest];
	index = hashmap_find(&dump->class_index, id);
	return index ? &dump->classes.items[*index] : NULL;
}

/* The survey has made sure that a line of ancestors ends. */
static inline const struct dump_class *dump_parent(const struct dump *dump,
						   const struct dump_class *class)
{
	return dump_class(dump, class->item.parent);
}

/* objects.c */

int dump_list_objects(struct heap *heap, struct error *err);
bool dump_count_objects(struct heap *heap);

/* layout.c */

void dump_learn_layout(struct dump *dump);
/* The header and the fields that the file lists, not yet aligned. */
u64 dump_declared_size(const struct dump *dump, const struct dump_class *class);
u32 dump_instance_size(const struct dump *dump, const struct dump_class *class);
u64 dump_statics_size(struct dump *dump, const struct dump_class *class);

/* types.c */

bool dump_describe_type(struct heap *heap, struct type *type);
void dump_name_type(struct heap *heap, struct type *type, struct strbuf *name);
void dump_detail_type(struct heap *heap, struct type *type);

/* contents.c */

/* Before the second pass, and after it. */
void dump_check_contents(struct dump *dump);
void dump_check_arrays_met(struct dump *dump);
u32 dump_object_lacks(const struct heap *heap, const struct object *object, enum field_kind kind);

/* chunks.c */

void dump_learn_chunks(struct dump *dump);
/* Count a StackChunk, and return the key of its type. */
u64 dump_note_chunk(struct dump *dump, const struct hprof_item *chunk);
/* What a chunk with @words of stack takes in the heap. */
u64 dump_chunk_size(const struct dump *dump, u64 words);
void dump_check_chunks(struct dump *dump);

/* classes.c */
extern const struct class_ops dump_class_ops;

/* roots.c */
int dump_list_roots(struct heap *heap, struct error *err);

/* class_fields.c */

void dump_add_class_fields(struct dump *dump);
bool dump_trust_guesses(struct heap *heap);

/* threads.c */

void dump_add_threads(struct dump *dump);
/* Frame @depth of the thread with the serial number @thread, or NULL. */
const struct place *dump_place(struct dump *dump, u32 thread, u32 depth);
bool dump_explain_death(struct heap *heap, struct death *death);
extern const struct unwind_ops dump_unwind_ops;

#endif
