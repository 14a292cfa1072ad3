/*
 * All that differs between versions of the runtime. Offsets are in bytes; those that never differ
 * are named in the file that reads them.
 *
 * A dump's layout is a known one, corrected by the dump's contract descriptor. A new member gets a
 * row in members.c, and a check in ../checks.c if a wrong value could lose roots unnoticed.
 */
#ifndef LAYOUT_LAYOUT_H
#define LAYOUT_LAYOUT_H

#include "inspector/arch/arch.h"
#include "plugins/runtimes/coreclr/layout/stack_layout.h"

struct handle_layout {
	u32 first_segment; /* within a handle table */
	u32 next_segment;  /* within a segment; its table and its count of blocks follow */
	u32 nr_kinds;	   /* the last is that of a block that holds other handles' second values */
};

/* The words of GcDacVars. The first three are values, and the rest the addresses of variables. */
enum gc_word {
	GC_VERSION = 0,
	GC_GENERATION_SIZE = 1,
	GC_NR_GENERATIONS = 2,
	GC_BUILD_VARIANT = 3,
	GC_GENERATIONS = 6,
	GC_BACKGROUND_STATE = 9,
	GC_EPHEMERAL_SEGMENT = 10,
	GC_ALLOCATED = 15,
	GC_FINALIZER_QUEUE = 18,
	GC_NR_HEAPS = 22,
	GC_HEAPS = 23,
	GC_REARRANGING = 24,
	GC_HANDLE_MAP = 29,
	GC_HEAP_OFFSETS = 30,
	GC_GENERATION_OFFSETS = 31,
	GC_BOOKKEEPING = 32,
};

/* Entries of its two arrays of offsets. */
enum {
	HEAP_ALLOCATED,
	HEAP_EPHEMERAL_SEGMENT,
	HEAP_FINALIZER_QUEUE,
	HEAP_GENERATIONS = 18
};
enum {
	GENERATION_CONTEXT,
	GENERATION_FIRST_SEGMENT,
	GENERATION_START
};

enum clr_processor_id {
	CLR_X86_64,
	CLR_AARCH64,
};

struct clr_layout {
	enum clr_processor_id processor;
	u32 major; /* of the known version whose formats apply, so 11 for a .NET 12 that has kept them */

	/*
	 * Slots of g_dacTable. Later slots move even in patch releases, so they are found by their
	 * contents.
	 */
	struct {
		u32 thread_store, finalizer_thread, suspending_thread, collector, domain;
	} slot;

	/* The addresses of globals in one dump. Only a descriptor gives those of the tables. */
	struct {
		u64 thread_store, finalizer_thread, suspending_thread, domain, range_map;
		u64 string_table, free_table, canon_table, sync_table;
	} global;

	/* If the collector has a descriptor of its own, this takes the place of GcDacVars. */
	struct {
		bool described;
		u64 words[GC_BOOKKEEPING + 1];
		u32 in_heap[HEAP_GENERATIONS + 1], in_generation[GENERATION_START + 1];
	} gc;

	struct {
		u32 first, count;
	} thread_store;

	struct {
		u32 next;
		u32 link_bias; /* how far into the next Thread a link points */
		u32 state, preemption_off, os_id;
		u32 object; /* a handle of its System.Threading.Thread */
		u32 locals; /* a pointer to where the allocation context is; 0 for the Thread */
		u32 alloc_context; /* from there */
		u32 statics;
		u32 managed_id;
		u32 pending_sync; /* a pointer to the monitor that it waits for; 0 if monitors are Locks */
	} thread;

	struct {
		u32 assemblies;
		bool indirect; /* each entry points to a pointer to the Assembly */
		u32 module;    /* within an Assembly */
	} domain;

	struct {
		u32 allocator, assembly_file;
		u32 type_defs, instantiations;
		u32 statics, index; /* only where statics are kept by module */
	} module;

	struct {
		u32 loaded;	 /* the PEImageLayout within a PEImage */
		u32 base, flags; /* within that */
	} image;

	struct {
		u32 collectible; /* a flag */
		/*
		 * Statics are kept by module rather than by type, the TypeDef row is 16 bits wide,
		 * and a method table's module is the one that loaded it.
		 */
		bool by_module;
		/* Continuations of async methods have tables that share another's EEClass. */
		bool continuations;
	} table;

	struct {
		u32 fields;
		u32 nr_instance, nr_static; /* unless statics are kept by module */
	} class;			    /* an EEClass */

	u32 pointee;	      /* within the TypeDesc of a pointer */
	u32 allocator_object; /* the handle of a LoaderAllocator's managed half */

	struct handle_layout handles; /* not in clr_layouts: it depends on the collector */

	/* From the target of a reference-counted handle to its COM wrapper. */
	struct {
		u32 in_holder; /* the target is a holder with this field; or, if 0, the object itself */
		u32 interop;  /* then: within its sync block */
		u32 wrappers; /* within that */
	} com;

	struct stack_layout stack;
};

/* From the oldest version to the newest, as they are on x86-64. */
extern const struct clr_layout clr_layouts[];
extern const u32 clr_nr_layouts;

/* @known, which is one of those, as it is on @arch. */
struct clr_layout clr_layout_on(const struct clr_layout *known, const struct arch *arch);

/* By the minor version in GcDacVars, since a runtime can load the collector of another release. */
struct handle_layout clr_handle_layout(u32 minor);

#endif
