/*
 * All that differs between versions of the runtime. Offsets are in bytes; those that never differ
 * are named in the file that reads them.
 *
 * To add a version: copy the newest entry in layout.c, correct it from the contract descriptor (a
 * JSON text in libcoreclr.so), and add the runtime to the tests.
 */
#ifndef VM_LAYOUT_H
#define VM_LAYOUT_H

#include "inspector/base/types.h"

struct clr_layout {
	u32 major;

	/* Slots of g_dacTable. Later slots move even in patches, so they are found by shape. */
	struct {
		u32 thread_store, finalizer_thread, suspending_thread, collector, domain;
	} slot;

	struct {
		u32 first, count;
	} thread_store;

	struct {
		u32 next;
		u32 link_bias; /* how far into the next Thread a link points */
		u32 preemption_off, os_id;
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

	u32 pointee;	      /* within the TypeDesc of a pointer */
	u32 allocator_object; /* the handle of a LoaderAllocator's managed half */

	struct {
		u32 first_segment; /* within a handle table */
		u32 next_segment;  /* within a segment; its table and its count of blocks follow */
		u32 data_kind;	   /* of a block that holds other handles' second values */
	} handles;

	/* From the target of a reference-counted handle to its COM wrapper. */
	struct {
		u32 in_holder; /* the target is a holder with this field; or, if 0, the object itself */
		u32 interop;  /* then: within its sync block */
		u32 wrappers; /* within that */
	} com;
};

/* From the oldest version to the newest. */
extern const struct clr_layout clr_layouts[];
extern const u32 clr_nr_layouts;

#endif
