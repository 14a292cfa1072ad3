/* What all Java heaps share, whether they come from a process's memory or from an hprof file. */
#ifndef HOTSPOT_JAVA_H
#define HOTSPOT_JAVA_H

#include "inspector/heap/classes.h"
#include "inspector/load/describe.h"

#define NO_FIELD UINT32_MAX

#define MAX_CLASS_DEPTH 1024

#define STACK_CHUNK_CLASS "jdk/internal/vm/StackChunk"

/* What holds classes: a root if they are permanent, and otherwise an edge from their loader. */
#define LOADED_ROOT "loaded classes"

/* For runtime_ops: the JDK, and the frameworks through which most services are reached. */
extern const char *const java_libraries[];

struct java_thread {
	struct thread *thread; /* NULL if the target lacks it */
	u64 object;	       /* its java.lang.Thread, or 0 */
	u64 native;	       /* its JavaThread; 0 in an hprof file */
};

struct java_origin {
	const char *name; /* as the JVM spells it */
	u64 mirror;
	u64 domain; /* its ProtectionDomain, or 0 */
};

/* Where the loaded classes came from. */
struct java_origins {
	VEC(struct java_origin) classes;
	u64 main_mirror; /* of the class that the launcher started, or 0 */
};

#define LAUNCHER_CLASS "sun/launcher/LauncherHelper"
#define LAUNCHER_FIELD "appClass"

/* The first member of whatever heap->runtime.private points to. */
struct java {
	/* Offsets in a java.lang.String. The coder came with JDK 9; the slice went with JDK 7. */
	u32 string_value, string_coder, string_first, string_count;
	VEC(struct java_thread) threads;
	u32 finalizer_root; /* 1 + its index, once there is one */
	/* For origin.c. */
	void (*list_origins)(struct heap *heap, struct java_origins *origins);
	struct strmap program; /* the names of the program's own classes */
	bool program_found;
};

/* A class whose statics are being listed. */
struct java_class {
	const char *name; /* as the JVM spells it */
	u64 mirror;	  /* its java.lang.Class */
	bool permanent;	  /* it cannot be unloaded */
	u64 key;	  /* of its type */
};

/* Convert an internal name, such as "[Ljava/util/Map$Entry;", to source form and append it. */
void java_add_name(struct strbuf *out, const char *name);
/* If @function is a lambda, append the method that it is written in and return true. */
bool java_add_enclosing_method(struct strbuf *out, const char *function);
/* The kind of a field whose descriptor begins with @letter. */
enum field_kind java_field_kind(char letter);
bool java_is_filler(const char *class_name);
/* Does this Reference class keep its referent alive, as soft and final references do? */
bool java_keeps_referent(const char *class_name);
/* Does a loader of this class live as long as the JVM does? */
bool java_loader_is_permanent(const char *class_name);

/* In a StackChunk, the frames are followed by one bit for each place where a reference could be. */
static inline u64 java_chunk_bitmap_bytes(u64 stack_bytes, u32 ref_size)
{
	return DIV_ROUND_UP(stack_bytes / ref_size, 64) * sizeof(u64);
}

/* The offset in @type of the field that the class named @owner declares, or NO_FIELD. */
u32 java_field_of(struct heap *heap, struct type *type, const char *owner, const char *name);
/* The reference at @offset, or 0. */
u64 java_ref(const struct heap *heap, const struct object *object, u32 offset);

void java_add_layout_facts(struct heap *heap, u32 ref_size, u32 header_size);

bool java_string_text(const struct heap *heap, const struct object *string, struct text *text);
bool java_list_finalizers(struct heap *heap, struct finalizers *finalizers);

#define JAVA_LOADER "java.lang.ClassLoader"

/* For class_ops. A loader's id is its address, which is 0 for the boot loader. */
void java_describe_loader(struct heap *heap, const struct object *object, struct loader *loader);
/* Has close() been called on this URLClassLoader? */
bool java_loader_is_closed(struct heap *heap, const struct object *loader);

/* origin.c. @name is as programmers spell it. */
bool java_class_is_programs(struct heap *heap, const char *name);
bool java_type_is_programs(struct heap *heap, struct type *type);
bool java_method_is_programs(struct heap *heap, const struct place *place);

/* For list_roots(). @slot is where the reference is stored, or 0. */

void java_add_static(struct heap *heap, const struct java_class *class, const char *field,
		     u64 value, u64 slot);
/* The thread's object, and its ThreadLocal values. */
void java_add_thread(struct heap *heap, const struct java_thread *thread);
/* A variable of the function at @place. @variable is its name, or NULL. */
void java_add_local(struct heap *heap, struct root root, const struct place *place,
		    const char *variable, u64 value);

#endif
