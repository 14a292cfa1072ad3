/* Where CoreCLR keeps what a stack walk needs, so far as that differs between its versions. */
#ifndef LAYOUT_STACK_LAYOUT_H
#define LAYOUT_STACK_LAYOUT_H

#include "inspector/base/types.h"

/* What matters about a Frame, the runtime's record of having left managed code. */
enum transition_kind {
	TRANSITION_UNKNOWN,
	TRANSITION_MARKER,  /* holds neither registers nor references */
	TRANSITION_PINVOKE, /* holds sp, pc and fp while a native call lasts */
	TRANSITION_CALL,    /* a call that is being bound, with its arguments */
	TRANSITION_HIJACK,  /* a return that was diverted for a collection, with its value */
	TRANSITION_STOPPED, /* points to all the registers of an interrupted method */
	TRANSITION_FAULT,   /* holds those of one that faulted */
	TRANSITION_THROW,   /* holds those of one that threw */
	/*
	 * These hold the registers of a native helper, and protect 0, 1, 2, 3 or many of its
	 * variables.
	 */
	TRANSITION_HELPER,
	TRANSITION_HELPER_1,
	TRANSITION_HELPER_2,
	TRANSITION_HELPER_3,
	TRANSITION_HELPER_MANY,
};

/* What ends a chain of Frames. */
#define NO_FRAME UINT64_MAX

/* A GCFrame, by which native code protects references, points back to its Thread here. */
#define GC_FRAME_THREAD 8

struct stack_layout {
	u32 gcinfo_version;   /* 0 if managed frames cannot be read */
	bool nibble_pointers; /* a word of the nibble map may hold a method's start */

	struct {
		u32 top_frame, gc_frames, stack_base;
		u32 hijacked_pc, hijacked_slot; /* a return address that was replaced */
		u32 last_thrown; /* a handle, and then a u32: the process is ending with it */
		u32 exceptions;	 /* the innermost tracker */
	} thread;
	struct {
		u32 previous, exception;
		bool direct; /* @exception is a reference, and no handle */
	} tracker;
	struct {
		u32 type_arguments, nr_type_arguments;
		u32 dynamic_name, resolver;
	} method;
	u32 resolver_handle;
	struct {
		u32 flags, module, heap;
	} section; /* a range of code */
	struct {
		u32 base, map;
	} code_heap;
	struct {
		u32 in_module, composite, entry_points;
		u32 header, functions, nr_functions;
	} ready_to_run;
	struct {
		/*
		 * A Frame begins with its index in @kinds or, if @first_vtable is set, with a
		 * vtable. g_dacTable lists the vtables in the same order, starting @first_vtable
		 * slots after the code manager's vtable.
		 */
		const u8 *kinds;
		u32 nr_kinds, first_vtable;
		u32 pinvoke_sp, pinvoke_pc, pinvoke_fp;
		u32 hijack_block, hijack_size;
		u32 fault_context, throw_context;
	} frame;
};

extern const u8 clr_frames_8[24], clr_frames_9[23], clr_frames_10[19];

#endif
