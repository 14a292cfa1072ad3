/*
 * What the files of the NativeAOT plugin share. The image is the executable or the shared library
 * that has the runtime and all managed code. Its debug file is the .dbg, or the image if that was not
 * stripped. A mangled name is a type's name in symbols and DWARF, which has lost its punctuation.
 */
#ifndef NATIVEAOT_AOT_H
#define NATIVEAOT_AOT_H

#include "inspector/dwarf/debug_file.h"
#include "inspector/heap/classes.h"
#include "plugins/runtimes/coreclr/stack/internal.h"
#include "plugins/runtimes/nativeaot/metadata.h"

/* The symbol of the code that calls Main() is the entry assembly, and then this. */
#define AOT_STARTUP "__Module___StartupCodeMain"

/* All that differs between versions. */
struct aot_layout {
	u32 major;
	u16 header_major; /* of the module header */
	u32 gcinfo_version;
	u32 kind_bits;	     /* of a metadata token */
	u32 has_references;  /* a flag of method tables */
	u32 optional_fields; /* likewise, for one more pointer before the generic definition */
	u32 instance_base; /* within the RuntimeInstance; the ThreadStore precedes it, if anything does */
	bool lists_unused_statics; /* in DWARF */
	struct {
		u32 alloc_context;
		u32 flags; /* three transition frames follow, and then the next thread */
		u32 hijacked_slot, exceptions;
		u32 statics; /* two lists follow, then the stack's bounds and the thread's id */
	} thread;
};

enum aot_section {
	SECTION_STATICS,
	SECTION_MANAGER, /* the cell that every method table points to */
	SECTION_TYPE_MAP,
	SECTION_TYPE_TABLES,
	SECTION_METADATA,
	SECTION_METHOD_MAP,
	NR_SECTIONS,
};

/* The rest of a struct clr_thread, at the same index. */
struct aot_thread {
	u64 transition; /* its last transition frame; 0 if it is in managed code */
	u64 hijacked_slot, hijacked_pc;
	u64 exceptions, gc_frames;
	u64 statics;	   /* the block with the thread statics of most classes, or 0 */
	u64 other_statics; /* an array that leads to a block for each other class, or 0 */
	u64 stack_low, stack_high;
};

/* A class without its generic arguments, or a namespace. */
struct aot_definition {
	const char *name; /* as "Shop.Map`2+Node" */
	const char *assembly;
	bool is_namespace;
};

struct aot_method {
	u64 start;
	u32 owner, name; /* in the metadata */
};

struct aot {
	struct clr clr;
	const struct aot_layout *layout;
	u64 base; /* of the image */
	struct debug_file *file;
	struct range code; /* the managed part */
	struct range sections[NR_SECTIONS];
	VEC(struct aot_thread) threads;
	struct hashmap thread_index; /* by id */
	bool threads_labelled;

	/* names.c */
	bool maps_read, methods_read;
	struct aot_metadata metadata;
	struct hashmap tokens;	    /* by method table */
	struct hashmap definitions; /* by token */
	VEC(struct aot_method) methods;
	u64 array_table;

	struct strmap mangled; /* demangle.c: to struct aot_definition */

	/* origin.c */
	bool stems_found;
	const char *stems[3];

	struct aot_debug *debug; /* debug.c */

	/* code.c */
	struct hashmap codes;	      /* by address */
	struct hashmap places, lines; /* by a method's start, and by address */
};

static inline struct aot *aot_from(struct clr *clr)
{
	return (struct aot *)clr;
}

static inline struct aot *aot_of(const struct heap *heap)
{
	return heap->runtime.private;
}

/* Where the 32-bit distance at @address leads. */
static inline u64 read_relative(struct reader *r, u64 address)
{
	return address + (s32)read_u32(r, address);
}

/* locate.c */

/* Find the runtime, its sections and its threads. Returns as runtime_ops.attach() does. */
int aot_locate(struct aot *aot, struct error *err);
/* The runtime's thread of that id, or NULL. */
const struct aot_thread *aot_thread(const struct aot *aot, u32 tid);

/* table.c */

enum aot_element {
	AOT_STATICS, /* a block of static fields, whose table is cut short */
	AOT_BOOLEAN = 2,
	AOT_DOUBLE = 0x0f,
	AOT_NULLABLE = 0x12, /* the last kind of value */
	AOT_SYSTEM_ARRAY = 0x16,
	AOT_ARRAY,
	AOT_VECTOR,
	AOT_BYREF,
	AOT_POINTER,
	AOT_FUNCTION_POINTER,
};

struct aot_table {
	u64 address;
	u32 flags, base_size;
	u64 related; /* the base type, or the element type */
	enum aot_element element;
	bool is_free;
	/* Of an instantiation. */
	u64 definition;
	u32 nr_arguments;
	u64 arguments;
};

/* False unless a method table lies at @address. */
bool aot_table_read(const struct aot *aot, u64 address, struct aot_table *table);
u64 aot_table_argument(const struct aot *aot, const struct aot_table *table, u32 index);
bool aot_describe_table(struct heap *heap, struct type *type);

static inline bool aot_table_is_value(const struct aot_table *table)
{
	return table->element != AOT_STATICS && table->element <= AOT_NULLABLE;
}

/* names.c */

/* What the metadata says of a method table, or of a token; or NULL. */
const struct aot_definition *aot_table_definition(struct aot *aot, const struct aot_table *table);
const struct aot_definition *aot_definition(struct aot *aot, u32 token);
/* Fill aot->tokens, and then also aot->methods. */
void aot_read_maps(struct aot *aot);
void aot_read_methods(struct aot *aot);
void aot_table_name(struct aot *aot, u64 table, struct strbuf *out);

/* demangle.c */

/* Append the name that @mangled stands for. Returns its assembly, or NULL. */
const char *aot_demangle(struct aot *aot, const char *mangled, struct strbuf *out);
/* The same for a method's symbol. The method's own name stays mangled. */
const char *aot_demangle_method(struct aot *aot, const char *symbol, struct strbuf *out);

/* debug.c */

enum aot_storage {
	STORED_NOWHERE,
	STORED_PLAIN,	   /* at an address in the image */
	STORED_IN_BLOCK,   /* at an offset in its class's block */
	STORED_PER_THREAD, /* at an offset from where its class's part of a thread's block begins */
	STORED_UNKNOWN,	   /* per thread too */
};

struct aot_static {
	const char *name; /* of a struct's field: "Both.Held" */
	enum field_kind kind;
	struct type *type; /* the enum of a number, or NULL */
	enum aot_storage storage;
	u64 where;
};

/* A type that the debug file names. Some have no method table, such as most static classes. */
struct aot_class {
	const char *mangled;
	u64 key; /* stands in for a method table */
	u64 table;
	u64 statics_cell; /* points to the block of its statics that hold references */
	u64 thread_index; /* says where its thread statics are */
	Dwarf_Off die, enumeration;

	/* After aot_list_statics(). */
	bool statics_listed;
	struct aot_static *statics;
	u32 nr_statics;
};

struct aot_function {
	u64 start;
	Dwarf_Off declaration;
};

struct aot_debug {
	VEC(struct aot_class *) classes;
	struct strmap by_name;
	struct hashmap by_table, by_cell;
	const char *entry_assembly; /* mangled; or NULL */

	bool dwarf_read, siblings_found;
	Dwarf *dwarf; /* NULL if there is none for managed code */
	Dwarf_Die unit;
	VEC(struct aot_class_die {
		u64 offset;
		struct aot_class *class;
	})
	class_dies;
	VEC(struct aot_function) functions;
	struct hashmap
		variables; /* from the offset of a static's declaration to that of its definition */
};

/* The symbols; and with them the DWARF, or else a warning. Neither is NULL, but both may be empty. */
struct aot_debug *aot_symbols(struct aot *aot);
struct aot_debug *aot_dwarf(struct aot *aot);
/* What the image calls its debug file, such as "Shop.dbg". Never NULL. */
const char *aot_debug_name(struct aot *aot);
void aot_free_debug(struct aot *aot);
/* The class of that name; added if it is new. */
struct aot_class *aot_class_named(struct aot *aot, const char *mangled);
/* The class whose own key is @key, or else that of method table @key; or NULL. */
struct aot_class *aot_class_of(struct aot *aot, u64 key);

static inline bool aot_is_class_key(u64 key)
{
	return key & 1;
}

/* fields.c */

/* By its method table if that describes it, and else by its own key. NULL if there are too many. */
struct type *aot_class_type(struct aot *aot, const struct aot_class *class);
bool aot_describe_class(struct heap *heap, struct type *type);
void aot_detail_type(struct heap *heap, struct type *type);
/* The kind and type of the field that @member declares. Its name is in @name. */
struct field aot_member(struct aot *aot, Dwarf_Die *member, struct strbuf *name);
/* Read the field @name of the object at @address, with no need of a walk; or 0. */
u64 aot_field_word(struct aot *aot, u64 address, const char *name);

/* static_fields.c */

void aot_list_statics(struct aot *aot, struct aot_class *class);

/* statics.c */

void aot_static_roots(struct aot *aot);
bool aot_holds_statics(struct clr *clr, u64 address);
/* Give the threads their objects, managed ids, names and exact roles, all of which takes DWARF. */
void aot_label_threads(struct aot *aot);

/* classes.c */

extern const struct class_ops aot_class_ops;
void aot_name_key(struct heap *heap, u64 key, struct strbuf *name);
/* The assembly that defines the type of @key, or NULL. */
const char *aot_assembly_of(struct aot *aot, u64 key);

/* origin.c */

bool aot_type_is_programs(struct heap *heap, struct type *type);
bool aot_method_is_programs(struct heap *heap, const struct place *place);

/* code.c. In a struct code, @method is where the method starts and @clauses is the code's LSDA. */

/* The managed code at @address, or NULL. */
const struct code *aot_code_at(struct aot *aot, u64 address);
bool aot_code_gcinfo(struct heap *heap, const struct code *code, struct gcinfo *info);
enum tristate aot_funclet_is_handler(struct heap *heap, const struct code *funclet);
/* The method without a line, which is quicker. Never NULL, and nor is its function. */
const struct place *aot_method(struct aot *aot, const struct code *code);
struct place aot_place_at(struct clr *clr, u64 address);

/* stacks.c */

extern const struct unwind_ops aot_unwind_ops;
void aot_stack_roots(struct aot *aot);
/* Say what the thread finalizers->tid is doing. */
void aot_finalizer_state(struct aot *aot, struct finalizers *finalizers);
/* The latest exception in flight on @thread, or 0. */
u64 aot_latest_exception(const struct aot *aot, const struct aot_thread *thread);

/* death.c */

bool aot_explain_death(struct heap *heap, struct death *death);

#endif
