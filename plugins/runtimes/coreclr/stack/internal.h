/*
 * What the files of this folder share. A Frame, with a capital, is the runtime's record of having
 * left managed code; it is called a transition here. A funclet is the code of a catch, finally or
 * filter clause: it has a frame of its own, but works on the variables in its method's.
 */
#ifndef CORECLR_STACK_INTERNAL_H
#define CORECLR_STACK_INTERNAL_H

#include "plugins/runtimes/coreclr/processor/processor.h"
#include "plugins/runtimes/coreclr/stack/gcinfo.h"
#include "plugins/runtimes/coreclr/stack/stack.h"
#include "plugins/runtimes/coreclr/vm/clr.h"

struct clr_stacks {
	struct clr *clr;
	const struct stack_layout *layout;
	const struct clr_processor *processor;
	struct hashmap codes;	/* an address to its struct code, or to 0 */
	struct hashmap methods; /* a MethodDesc to its struct method */
	struct hashmap places;	/* an address to its struct place */
	struct hashmap threads; /* a thread id to its struct managed_thread */
	struct hashmap images;	/* ReadyToRun images whose entry points have been read */
	struct hashmap entries; /* their entry points to MethodDescs */
	struct hashmap vtables; /* to enum transition_kind */
	VEC(struct managed_thread) managed;
	struct arena arena;
};

/* NULL if the stacks of this version cannot be read. */
struct clr_stacks *stacks_of(struct heap *heap);

static inline struct reader stacks_reader(const struct clr_stacks *stacks)
{
	return clr_reader(stacks->clr);
}

/* code.c */

/* A method's body or one of its funclets. */
struct code {
	u64 method;	  /* its MethodDesc */
	u64 method_start; /* offsets in GCInfo count from here */
	u64 start, end;
	u64 unwind_codes, gcinfo;
	u64 clauses;		   /* of compiled code: the table of its handlers, or 0 */
	u64 base;		   /* of its ReadyToRun image, or of its range of compiled code */
	u64 debug_info;		   /* of ReadyToRun code: the image's header, which leads to it */
	struct clr_module *module; /* of ReadyToRun code */
	u32 first_function; /* of ReadyToRun code: the index of the method's body in the image */
};

/* The managed code at @address, or NULL. */
const struct code *code_at(struct clr_stacks *stacks, u64 address);
/* A constant pointer among a method's data. One from an image's file is relocated. */
bool code_read_pointer(struct clr_stacks *stacks, u64 address, u64 *pointer);
/* Whether @address is in memory where the runtime keeps code, be it methods or stubs. */
bool code_is_generated(struct clr_stacks *stacks, u64 address);
/* At most @max bytes at @address, which is that of @code or of one of its tables. */
struct cursor code_view(struct clr_stacks *stacks, const struct code *code, u64 address, u64 max);
/* The unwind information of @code; empty if its head is damaged or missing. */
struct cursor code_unwind_record(struct clr_stacks *stacks, const struct code *code);
bool code_gcinfo(struct clr_stacks *stacks, const struct code *code, struct gcinfo *info);
/* The end of the method's last funclet. */
u64 code_method_end(struct clr_stacks *stacks, const struct code *code);

static inline bool code_is_funclet(const struct code *code)
{
	return code->start != code->method_start;
}

enum {
	FRAME_DATA_CODE,
	FRAME_DATA_FAILED
};

/* Whether @frame is the runtime's and could not be stepped, so that frames after it are missing. */
static inline bool frame_failed(const struct frame *frame)
{
	return frame->data[FRAME_DATA_FAILED];
}

/* The code that @frame runs; NULL for a native frame or a stub. */
static inline const struct code *frame_code(const struct frame *frame)
{
	return (const struct code *)(uintptr_t)frame->data[FRAME_DATA_CODE];
}

/* clauses.c */

/* Whether @funclet is a catch or finally clause, rather than a filter. */
enum tristate funclet_is_handler(struct clr_stacks *stacks, const struct code *funclet);

/* method.c */

struct method {
	struct place place; /* its function is NULL if the MethodDesc is invalid */
	bool named;	    /* its name is not a placeholder */
	u64 table;
	struct clr_module *module; /* that has its MethodDef @row; NULL for a dynamic method */
	u32 row;
	bool emitted; /* a dynamic method, and none of the runtime's stubs */
	u64 resolver; /* of such a method: the object that keeps its code alive */
};

/* Never NULL. */
const struct method *clr_method(struct clr_stacks *stacks, u64 address);
/* The name of the method that @frame runs, or "" if it runs none. */
const char *frame_method_name(struct clr_stacks *stacks, const struct frame *frame);

/* lines.c */

/* The method that @code is part of, with the line of the instruction at @address if that is known. */
const struct place *code_place(struct clr_stacks *stacks, const struct code *code, u64 address);
/* Add the module and line at which the state machine with method table @machine waits in @state. */
void locate_await(struct clr_stacks *stacks, u64 machine, u32 state, struct place *place);

/* callee.c */

/* The method that a call of @address, or through the pointer there, leads to; or NULL. */
const char *callee_name(struct clr_stacks *stacks, u64 address);
/* The method that the runtime's native function at @address implements, or NULL. */
const char *internal_call_name(struct clr_stacks *stacks, u64 address);

/* transition.c */

struct transition {
	u64 address;
	enum transition_kind kind;
	struct regs regs; /* of the managed caller; none is known if it has none */
	/* Where it keeps references: words that may be such, and the addresses of variables. */
	struct range unsure;
	u64 variables[3];
	u32 variable_length; /* in words, of each */
	u64 helper;	     /* the native function that made it, or 0 */
};

static inline u64 transition_sp(const struct transition *transition)
{
	return transition->regs.value[transition->regs.arch->sp];
}

static inline u64 transition_pc(const struct transition *transition)
{
	return transition->regs.value[transition->regs.arch->pc];
}

struct managed_thread {
	u64 address;
	const struct thread *thread; /* NULL if the dump lacks it */
	u32 tid;

	/* After thread_read(). */
	bool read, whole;
	bool cooperative;
	u64 stack_base;
	u64 hijacked_slot, hijacked_pc;
	VEC(struct transition) transitions; /* the innermost first */
	struct hashmap index;		    /* for transition_by() */
};

/* The runtime's thread of that id, with its transitions; or NULL. */
struct managed_thread *managed_thread(struct clr_stacks *stacks, u32 tid);
void thread_read(struct clr_stacks *stacks, struct managed_thread *thread);
/* The innermost transition whose caller has the stack pointer @key, or that faulted at @key. */
const struct transition *transition_by(const struct managed_thread *thread, u64 key);

/* The transition that leads back to @frame, or NULL. */
static inline const struct transition *transition_to(const struct managed_thread *thread,
						     const struct frame *frame)
{
	return transition_by(thread, frame_sp(frame));
}

/* Append the exceptions in flight on @thread, the latest first. False if some cannot be read. */
bool thread_exceptions(struct clr_stacks *stacks, const struct managed_thread *thread,
		       struct u64_vec *exceptions);

#endif
