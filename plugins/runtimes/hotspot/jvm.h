/*
 * A HotSpot JVM in a core or a live process. Offsets, sizes and constants come from the tables that
 * libjvm.so exports, and are asked for by their names there.
 */
#ifndef HOTSPOT_JVM_H
#define HOTSPOT_JVM_H

#include "inspector/load/motion.h"
#include "inspector/target/module.h"
#include "plugins/runtimes/hotspot/java/java.h"

#define WORD 8

/* In the access flags of a field or a method. */
#define ACC_STATIC 0x8

/* Before this JDK, the JVM fills unused space with int[] and Object rather than filler classes. */
#define FIRST_JDK_WITH_FILLER_CLASSES 19

/* Bounds on what is followed in a dump. */
#define MAX_CLASSES	 (1u << 22)
#define MAX_JAVA_THREADS (1u << 20)

struct collector_ops;

/* What the collection in progress does. */
enum pause_kind {
	PAUSE_NONE,
	PAUSE_YOUNG, /* or any other pause that does not compact */
	PAUSE_FULL,
	PAUSE_UNKNOWN,
};

struct jvm {
	struct java java;
	struct heap *heap;
	struct module *library;
	struct strmap exports;
	const struct jvm_processor *processor;

	u32 major;
	const struct collector_ops *collector;
	void *gc;      /* the collector's own */
	u64 collected; /* the CollectedHeap */
	enum pause_kind pause;
	struct range reserved; /* for the heap; empty if unknown */
	u64 limit;	       /* of the heap's size; 0 if unknown */
	bool copying;	       /* a mark word may point to the object's copy */
	bool has_eden;	       /* as its first space, whose free part is in one piece */
	bool compact_headers;
	bool displacing_locks; /* an uncontended lock moves the mark word to the stack */
	u32 ref_size;
	u32 length_offset; /* in an array */
	u64 klass_base;	   /* a Klass is at klass_base + (key << klass_shift) */
	u32 klass_shift;

	/* In a java.lang.Class. */
	u32 mirror_size_offset, mirror_refs_offset;
	/* In a StackChunk. */
	u32 chunk_size_offset, chunk_sp_offset, chunk_flags_offset;

	/* Filled on first need. */
	struct hashmap symbols;	       /* texts, by the address of the Symbol */
	struct hashmap method_names;   /* by the address of the Method */
	struct hashmap native_threads; /* the JavaThread, by thread id */
	struct hashmap mirrors;	       /* by Klass; only during a collection */
	struct hashmap classes;	       /* 1 for each loaded Klass */
	struct hashmap
		held_code;	/* 1 for each CodeBlob or return address whose constants are held */
	struct u64_vec loaders; /* each ClassLoaderData */
	bool classes_listed, classes_whole;
	struct u64_vec storages;   /* each OopStorage */
	VEC(struct range) filling; /* where a running thread may not have written a header yet */
};

/* tables.c */

/* Read the tables and the flags. */
int jvm_read_tables(struct jvm *jvm, struct error *err);

/*
 * @name is "Type::field" for an offset or the address of a static, "Type" for a size, or that of a
 * constant. Alternatives for other versions are separated by '|'.
 */
bool jvm_exports(const struct jvm *jvm, const char *name);
/* The low 32 bits of a flag, or of a boolean one; 0 if this JVM has no such flag. */
u32 jvm_flag(const struct jvm *jvm, const char *name);
bool jvm_flag_is_on(const struct jvm *jvm, const char *name);
/* A performance counter such as jstat shows. */
bool jvm_counter(const struct jvm *jvm, const char *name, u64 *value);
/* Where libjvm's variables lie. */
struct range jvm_data(const struct jvm *jvm);
/* The address of the first @size bytes equal to @bytes in libjvm's variables from @from on; or 0. */
u64 jvm_search_data(const struct jvm *jvm, u64 from, const void *bytes, size_t size);

/* A reader that also fails, with a warning, on a name that is not exported. */
struct peek {
	struct reader mem;
	struct jvm *jvm;
};

static inline struct peek jvm_peek(struct jvm *jvm)
{
	return (struct peek){ .mem.target = jvm->heap->target, .jvm = jvm };
}

u64 peek_export(struct peek *p, const char *name);

/* A field of the structure at @base, which is STATIC for a static one. */
#define STATIC 0
#define DEFINE_PEEK(type)                                                           \
	static inline type peek_##type(struct peek *p, u64 base, const char *field) \
	{                                                                           \
		return read_##type(&p->mem, base + peek_export(p, field));          \
	}

DEFINE_PEEK(u8)
DEFINE_PEEK(u16)
DEFINE_PEEK(u32)
DEFINE_PEEK(u64)

/* The object to which the OopHandle in @field leads, or 0. */
u64 peek_handle(struct peek *p, u64 base, const char *field);
/* The same for a field that is a plain pointer on JDK 11. */
u64 peek_object(struct peek *p, u64 base, const char *field);
/* The reference stored at @slot in an object. */
u64 peek_ref(struct peek *p, u64 slot);

/* The next number of a compressed stream, as of fields or of a compiled method's maps. */
u32 jvm_varint(const struct jvm *jvm, struct cursor *stream);

/* cds.c */

/* Read the missing pages of CDS archives from their files, if those match the dumped pages. */
void jvm_accept_archives(struct target *target);

/* klass.c */

struct klass_field {
	const char *name;
	char letter; /* the first of its descriptor */
	u32 offset;
	bool is_static;
};

struct klass_fields VEC_OF(struct klass_field);

/* These texts last as long as the heap. One that cannot be read is "", and fails @p. */
const char *peek_pool_text(struct peek *p, u64 pool, u32 index);
const char *klass_name(struct peek *p, u64 klass);

/* One of the classes that the JVM itself knows, such as "String". */
u64 klass_well_known(struct peek *p, const char *name);
u64 klass_of_object(struct peek *p, u64 address);
/* Append the fields that an InstanceKlass itself declares. */
void klass_list_fields(struct peek *p, u64 klass, struct klass_fields *fields);
/* The offset of such a field, or NO_FIELD. */
u32 klass_field_offset(struct peek *p, u64 klass, const char *name);
/* Fill jvm->loaders and jvm->classes. */
void jvm_list_classes(struct jvm *jvm);
void jvm_list_origins(struct heap *heap, struct java_origins *origins);
/* Where the classes of the CDS archive lie; empty without one. */
struct range jvm_archive(struct peek *p);
/* Does this ClassLoaderData belong to a single hidden class? It then lives as long as the class. */
bool loader_is_for_hidden_class(struct peek *p, u64 loader);
/* Can the classes of this ClassLoaderData never be unloaded? */
bool loader_is_permanent(struct peek *p, u64 loader);
/* The java.lang.Class of @klass if it can be unloaded, and otherwise 0. */
u64 klass_unloadable_mirror(struct peek *p, u64 klass);

/* types.c */

bool jvm_describe_type(struct heap *heap, struct type *type);
void jvm_name_class(struct heap *heap, u64 key, struct strbuf *name);
void jvm_name_type(struct heap *heap, struct type *type, struct strbuf *name);
void jvm_detail_type(struct heap *heap, struct type *type);

/* objects.c */

/* The mark word. These have been the same since JDK 8, and the hot loops cannot look them up. */
#define LOCK_MASK      0x3
#define LOCK_ON_STACK  0x0
#define LOCK_NONE      0x1
#define LOCK_MONITOR   0x2
#define LOCK_FORWARDED 0x3
#define LOCK_BIASED    0x4 /* beside LOCK_NONE, up to JDK 17 */
#define AGE_SHIFT      3
#define AGE_MASK       0xf

/* What type->private points to. */
enum object_shape {
	SHAPE_PLAIN,
	SHAPE_MIRROR,
	SHAPE_STACK_CHUNK,
};

u64 jvm_object_size(const struct heap *heap, const struct type *type, const u8 *data, u64 room);
void jvm_object_refs(const struct heap *heap, const struct object *object, ref_visitor *visit,
		     void *context);
int jvm_object_age(const struct heap *heap, const struct object *object);
bool jvm_is_filler(const struct heap *heap, const struct object *object);
bool jvm_is_mirror(const struct type *type);
bool jvm_is_chunk(const struct type *type);
/* The part of a StackChunk that holds frames, which may be empty. */
struct cursor jvm_chunk_frames(const struct heap *heap, const struct object *chunk);
/* The object to which a @word of its frames may lead, or 0. */
u64 jvm_chunk_ref(const struct heap *heap, const struct object *chunk, u64 word);
u64 jvm_skip_unknown(struct heap *heap, u64 address, const u8 *data, u64 room);
/* The size of the object at @address, before the walk; or 0. */
u64 jvm_size_at(struct heap *heap, u64 address);
/* If jvm->copying: where the object at @address has been copied to, or 0. */
u64 jvm_copy_at(const struct heap *heap, u64 address);

extern const struct motion_ops jvm_motion_ops;

/* spaces.c */

int jvm_list_regions(struct heap *heap, struct error *err);
/* Is the JavaThread outside a safepoint, so that it may be allocating an object? */
bool thread_is_running(struct peek *p, u64 thread);

/* barrier.c */

/* The object to which the @value of a handle leads, or 0. */
u64 jvm_handle_ref(const struct jvm *jvm, u64 value);
/*
 * The current address of the object that was at @address as of @stamp; see collector_ops.follow().
 */
u64 jvm_follow(const struct jvm *jvm, u64 address, u64 stamp);
/* The stamp of the constants of compiled @code. */
u64 jvm_code_stamp(const struct jvm *jvm, struct cursor code);
/* Follow an address in the frame at @sp. */
u64 jvm_stack_ref(const struct heap *heap, u64 sp, u64 address);
/* The same for what a JavaThread holds outside its frames. */
u64 jvm_thread_ref(struct jvm *jvm, u64 thread, u64 address);

/* memory.c */
void jvm_list_memory(struct heap *heap, struct runtime_memory *memory);

/* storage.c */

typedef void storage_visitor(struct jvm *jvm, void *context, u64 value);

/* Fill jvm->storages; false if they cannot be found. */
bool jvm_find_storages(struct jvm *jvm);
bool storage_name(struct jvm *jvm, u64 storage, char *name, size_t size);
/* Visit the slots that hold a reference. False if some cannot be read. */
bool storage_for_each(struct jvm *jvm, u64 storage, storage_visitor *visit, void *context);
bool jvm_list_interned(struct heap *heap, struct u64_vec *strings);

/* roots.c */
int jvm_list_roots(struct heap *heap, struct error *err);

/* threads.c */

/* Fill java.threads, and name the target's threads. False if the list cannot be read. */
bool jvm_list_threads(struct jvm *jvm);
/* The bounds of the stack of the JavaThread @thread. */
struct range peek_thread_stack(struct peek *p, u64 thread);

/* frame_roots.c */
void jvm_add_stack_roots(struct jvm *jvm, const struct java_thread *thread);

/* virtual_threads.c */
void jvm_list_tasks(struct heap *heap, struct task_vec *tasks);

/* classes.c */
extern const struct class_ops jvm_class_ops;

/* listing.c */
extern const struct code_ops jvm_code_ops;

/* frames.c */
extern const struct unwind_ops jvm_unwind_ops;

static inline u64 klass_of_key(const struct jvm *jvm, u64 key)
{
	return jvm->klass_base + (key << jvm->klass_shift);
}

/* JDK 11 has no OopStorages for the JVM's own references, which are plain pointers, not handles. */
static inline bool is_jdk_11(const struct jvm *jvm)
{
	return jvm->major == 11;
}

static inline bool has_plain_fillers(const struct jvm *jvm)
{
	return jvm->major < FIRST_JDK_WITH_FILLER_CLASSES;
}

/* The key of the type that @klass describes. */
static inline u64 klass_key(const struct jvm *jvm, u64 klass)
{
	return (klass - jvm->klass_base) >> jvm->klass_shift;
}

#endif
