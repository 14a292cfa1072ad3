/*
 * What differs by processor in CoreCLR's code and Frames. Offsets that also differ by version are
 * in ../layout, and the GCInfo decoder has a table of its own.
 */
#ifndef CORECLR_PROCESSOR_PROCESSOR_H
#define CORECLR_PROCESSOR_PROCESSOR_H

#include "inspector/unwind/unwind.h"

/* Where a frame is in its function, which is a method's body or one of its funclets. */
struct unwind_point {
	struct cursor record; /* the function's unwind information */
	u64 offset;	      /* of the pc in the function */
	/* Only if the frame was interrupted, and the table has an @epilog_size. */
	struct cursor code; /* at the pc */
	struct code_range method;
};

/* Where a stub leads. One of these is set, or none if it is no stub. */
struct stub_target {
	u64 code;
	u64 method; /* a MethodDesc */
};

struct clr_processor {
	/* An entry of a table of functions begins with the start, and ends with the record's place. */
	u32 function_size;
	u32 record_head_size; /* enough of a record for the next two operations */
	/* The bytes that the record takes, padding included; 0 if it is cut short. */
	u32 (*record_size)(struct cursor head);
	/* The bytes of code that it describes. NULL if an entry has the end, after the start. */
	u32 (*code_size)(struct cursor head);
	u32 epilog_size; /* how much code shows an epilog; 0 if records describe them */
	/*
	 * Turn @regs, which has the stack pointer and the callee-saved registers of @frame, into those of
	 * its caller. False if the record is damaged or the stack cannot be read.
	 */
	bool (*unwind)(const struct unwind_point *point, const struct frame *frame,
		       struct target *target, struct regs *regs);

	/*
	 * Stubs have no unwind information, and save no registers. Set the pc and sp of @regs from
	 * candidate @number for the location of the return address of the stub that @frame runs.
	 * False after the last candidate.
	 */
	bool (*try_stub_return)(const struct frame *frame, u32 number, struct target *target,
				struct regs *regs);
	struct stub_target (*follow_stub)(struct target *target, u64 address);
	/* The precode that jumps through the pointer at @slot, or 0. */
	u64 (*precode_of_slot)(struct target *target, u64 slot);

	/* From a CONTEXT. */
	void (*load_context)(struct target *target, struct regs *regs, u64 context);
	/* From a TransitionBlock. Returns where the arguments lie. */
	struct range (*load_call)(struct target *target, struct regs *regs, u64 block);
	/* From a HijackArgs of @size bytes. Returns where the results lie. */
	struct range (*load_hijack)(struct target *target, struct regs *regs, u64 block, u32 size);
	/* From a HelperMethodFrame: those of the native helper; or, if true, of its managed caller. */
	bool (*load_helper)(struct target *target, struct regs *regs, u64 address);
	u32 helper_variables; /* within that; a count may follow the first */
};

extern const struct clr_processor clr_x86_64, clr_aarch64;

#endif
