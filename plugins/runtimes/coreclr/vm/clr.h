/*
 * What the files of the CoreCLR plugin share. "Method table", "EEClass", "Module" and "Thread" are
 * the runtime's own structures, and are passed around as their addresses in the target.
 */
#ifndef VM_CLR_H
#define VM_CLR_H

#include "formats/pe/metadata.h"
#include "formats/pe/pe.h"
#include "inspector/load/describe.h"
#include "inspector/target/frame.h"
#include "inspector/target/module.h"
#include "plugins/runtimes/coreclr/layout/layout.h"

/* An object's address is that of its method table pointer, whose low bits the collector borrows. */
#define CLR_TABLE_MASK	(~UINT64_C(7))
#define CLR_HEADER_SIZE 8 /* before that address */
#define CLR_FIRST_FIELD 8
#define CLR_LENGTH	8 /* of an array or a string */
#define CLR_FIRST_CHAR	12
#define CLR_FIRST_ITEM	16
#define CLR_MIN_OBJECT	24
#define CLR_STRING_SIZE 22 /* without its characters */

/* g_dacTable has fewer slots than this. */
#define CLR_MAX_GLOBALS 200

#define CORELIB_NAME "System.Private.CoreLib.dll"

#define CLR_ENCODING                                    \
	((struct encoding){ .key_mask = CLR_TABLE_MASK, \
			    .refs = REF_WIDE,           \
			    .alignment = sizeof(u64),   \
			    .header_before = CLR_HEADER_SIZE })

struct clr_thread {
	u64 address;
	u32 tid; /* 0 if it has not started or has ended */
	u32 state;
	bool cooperative; /* it may be touching objects, so a collection would wait for it */
	u64 alloc_next, alloc_limit; /* what is left of its allocation context */
	u32 managed_id;
	u64 object; /* its System.Threading.Thread, or 0 */
};

struct clr_module {
	u64 address;
	u64 base; /* of its PE image; 0 for one that was emitted at run time */

	bool is_programs; /* after clr_find_program() */
	bool pdb_checked;
	const struct metadata *pdb; /* or NULL */

	/* The rest belongs to assembly.c and identity.c. */
	bool flat; /* the image lies in memory as it does in its file */
	bool has_image, has_metadata;
	bool file_checked, metadata_checked;
	const char *path, *name;
	u64 reader; /* the runtime's own reader of its metadata */
	struct pe_image image;
	struct cursor file;	 /* the assembly on disk, once it is shown to be the one loaded */
	struct module *unmapped; /* stands for that file in a dump that lists no mappings */
	struct metadata metadata;
	struct pe_range functions; /* of a composite image: its table of functions */
};

/* For a method table that is missing from a truncated dump: the TypeDef that it was made from. */
struct lost_table {
	u64 module;
	u32 row;
};

struct clr;

/* What the code that is shared with NativeAOT needs from the NativeAOT plugin. */
struct clr_aot_ops {
	/* Whether the object at @address only holds blocks of static fields. */
	bool (*holds_statics)(struct clr *clr, u64 address);
	/* The method and line of the instruction at @address. */
	struct place (*place_at)(struct clr *clr, u64 address);
	/* The assembly that defines @type, or NULL. */
	const char *(*assembly_of)(struct clr *clr, struct type *type);
};

/*
 * NativeAOT has the same collector, and fills in only what that code reads: the layout of handles,
 * the data, the collector's variables and the threads.
 */
struct clr {
	const struct clr_aot_ops *aot; /* NULL for CoreCLR */
	struct heap *heap;
	struct target *target;
	const struct clr_layout *layout;
	struct clr_layout own_layout; /* what @layout points to, after clr_locate() */
	struct range data;	      /* the runtime's static data */
	/* libcoreclr.so or a single-file app; NULL if files are not listed. */
	struct module *library;
	u64 globals;	/* g_dacTable: the addresses of the runtime's globals; may be 0 */
	u64 gc_globals; /* GcDacVars: the same for the collector */
	u64 free_table, string_table, canon_table;
	u64 sync_table; /* 0 until sync_blocks.c has found it */

	VEC(struct clr_thread) threads;
	bool threads_whole; /* the list was read to its end */
	u64 finalizer_thread;

	bool server, regions;
	bool planning;		   /* a collection has marked, and is planning or moving */
	struct clr_stacks *stacks; /* belongs to stack/ */

	/* Set only if the dump has lost the static data; see salvage/. */
	struct clr_salvage *salvage;
	u64 assemblies;		    /* their list */
	struct hashmap lost_tables; /* to struct lost_table */

	struct hashmap module_index;	  /* Module to struct clr_module */
	VEC(struct clr_module *) modules; /* after clr_list_modules() */
	bool modules_listed, modules_whole, program_found;
	u64 emitted_bytes;	   /* how much metadata emitted.c has copied */
	struct clr_loaded *loaded; /* after clr_loaded() */
	struct arena arena;
};

static inline struct clr *clr_of(const struct heap *heap)
{
	return heap->runtime.private;
}

static inline struct reader clr_reader(const struct clr *clr)
{
	return (struct reader){ .target = clr->target };
}

/* Whether @address was that of writable data, and lies beyond the end of a cut dump. */
static inline bool clr_is_lost_data(const struct clr *clr, u64 address)
{
	const struct segment *segment = target_segment(clr->target, address);

	return segment && (segment->flags & (SEGMENT_CUT | SEGMENT_WRITE | SEGMENT_EXEC)) ==
				  (SEGMENT_CUT | SEGMENT_WRITE);
}

/* locate.c */

/* Find the runtime and its layout, and set heap->runtime.version. Returns as runtime_ops.attach() does. */
int clr_locate(struct clr *clr, struct error *err);
/* Make clr->layout that of @known, one of clr_layouts, on the dump's processor. */
void clr_use_layout(struct clr *clr, const struct clr_layout *known);
/* The address of the global in slot @index of g_dacTable, or 0. */
u64 clr_global(const struct clr *clr, u32 index);
/*
 * Report that the dump contradicts the layout's offset of @what, a plural noun. This makes the
 * answer partial.
 */
void clr_misplaced(const struct clr *clr, const char *what);
/* Say that the dump holds no heap, and how to get one that does. */
int clr_no_heap(const struct clr *clr, struct error *err);

/* version.c */

/* Such as "10.0.12", as the dump states it; or NULL. It needs no layout. @described may be "". */
const char *clr_stated_version(struct clr *clr, const char *described);

/* threads.c */

/* The text of the object at @string as a thread's name, or NULL. */
const char *clr_thread_name(struct clr *clr, u64 string);

/* Fill clr->threads afresh by clr->layout. False if that does not fit the dump. */
bool clr_list_threads(struct clr *clr);
/* Give the target's threads their roles and names. */
void clr_label_threads(struct clr *clr);

/* sync_blocks.c */

/* In the 32 bits before an object: they hold a hash code or an index, rather than a thin lock. */
#define CLR_HEADER_IN_USE 0x08000000u

struct sync_entry {
	u64 block, object;
};

struct sync_entries VEC_OF(struct sync_entry);

/* The sync block of @object, or 0. */
u64 clr_sync_block(struct clr *clr, u64 object);
/* Append the entries of the sync table that are in use. */
void clr_list_sync_blocks(struct clr *clr, struct sync_entries *entries);

/* gc.c */

/* The collector's generations are the first of our spaces. */
enum {
	GEN0,
	GEN1,
	GEN2,
	LOH,
	POH,
	NR_GENERATIONS,
	FROZEN = NR_GENERATIONS
};

#define SEGMENT_FROZEN 1u

struct raw_segment {
	u64 allocated, committed, reserved, used;
	u64 start, flags, next;
};

/* Whether @address is that of a GcDacVars. */
bool clr_is_collector(struct clr *clr, u64 address);
/* Set heap->runtime.collector, and see whether a collection is in progress. */
void clr_describe_collector(struct clr *clr);
void clr_add_spaces(struct heap *heap);
int clr_list_regions(struct heap *heap, struct error *err);
u64 clr_skip_unborn(struct heap *heap, u64 address, const u8 *data, u64 room);
/* Its card table, mark array and the like, which are one reservation; empty if unknown. */
struct range clr_collector_tables(struct clr *clr);
/* Where the entry of the brick at address 0 would be, for bricks of @brick_size; 0 if unknown. */
u64 clr_brick_table(struct clr *clr, u64 brick_size);
/* The address of the map of handle tables. */
u64 clr_handle_map(struct reader *r, const struct clr *clr);
/* All objects in the queues, suppressed ones too; @registered may be NULL. */
bool clr_finalizer_queues(struct clr *clr, struct u64_vec *ready, struct u64_vec *registered);

/* finalizers.c */

void clr_finalizer_roots(struct clr *clr);
/* As runtime_ops has it, but what the thread is doing is left to the caller. */
bool clr_list_finalizers(struct heap *heap, struct finalizers *finalizers);

/* memory.c */

void clr_list_memory(struct heap *heap, struct runtime_memory *memory);

/* assembly.c; not for parallel loops. */

/* Never NULL. */
struct clr_module *clr_module(struct clr *clr, u64 address);
/*
 * A ReadyToRun composite image holds the code of many assemblies and has no Module, but is read as
 * if it had one. Never NULL.
 */
struct clr_module *clr_composite(struct clr *clr, u64 base, struct pe_range functions);
void clr_free_modules(struct clr *clr);
/* The Module of an entry in the list of assemblies, or 0. */
u64 clr_entry_module(struct reader *r, const struct clr *clr, u64 entry);
/* Fill clr->modules. False if the list could not be read to its end. */
bool clr_list_modules(struct clr *clr);
/* NULL after a warning that names the file. */
const struct metadata *clr_metadata(struct clr *clr, struct clr_module *module);
/* The same with no warning. */
const struct metadata *clr_try_metadata(struct clr *clr, struct clr_module *module);
/* The same from the dump alone, with no warning. */
const struct metadata *clr_dumped_metadata(struct clr *clr, struct clr_module *module);
/* Such as "Shop.dll". Never NULL. */
const char *clr_module_name(struct clr *clr, struct clr_module *module);
/*
 * At most @max bytes of the image from @rva on: from the dump if it has them all, or else from the
 * file if that is the one that was loaded, or else as many as the dump has.
 */
struct cursor clr_image_view(struct clr *clr, struct clr_module *module, u32 rva, u64 max);
/* The same with no warning, for a caller that can do without. */
struct cursor clr_try_image_view(struct clr *clr, struct clr_module *module, u32 rva, u64 max);

/* emitted.c */

/* Fill in module->metadata for a module that has no image. */
bool clr_read_emitted(struct clr *clr, struct clr_module *module);

/* identity.c */

/* Set module->file and ->image, if a file is shown to be the one loaded. With @warn, say why not. */
bool clr_find_file(struct clr *clr, struct clr_module *module, bool warn);

/* names.c. Where metadata is missing, these append a placeholder. */

/* Past either limit, the rest of a name is "...". */
#define CLR_MAX_NAME_DEPTH 64
#define CLR_MAX_NAME_SIZE  (16 * KiB)
/* Each dimension of an array that is no vector has a length and a lower bound. */
#define CLR_BYTES_PER_RANK 8

/* Append "[]" or "[,]", by the base size of an array. */
void clr_add_brackets(struct strbuf *out, u32 base_size);
/* Such as "Int32" for ELEMENT_I4; NULL for a code that stands for no number. */
const char *clr_primitive_name(u8 code);
/* Append "Map<A>+Node<B>" for "Map`1+Node`1". @add appends each argument in turn, or returns false to stop. */
typedef bool argument_adder(void *context, u32 index);
void clr_add_instantiated(struct strbuf *out, const char *name, u32 count, argument_adder *add,
			  void *context);
/* @handle is a method table or a tagged TypeDesc. */
void clr_type_name(struct clr *clr, u64 handle, struct strbuf *out);
/* "Shop.Cart.Add", for MethodDef @row of the module that defines method table @table. */
void clr_method_name(struct clr *clr, u64 table, u32 row, struct strbuf *out);

/* table.c; table.h has the rest. */

/* The module whose metadata defines method table @table, or NULL. */
struct clr_module *clr_table_module(struct clr *clr, u64 table);

#endif
