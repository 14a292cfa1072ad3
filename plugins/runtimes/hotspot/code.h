/* Java methods, the machine code that the JVM made for them, and their frames. */
#ifndef HOTSPOT_CODE_H
#define HOTSPOT_CODE_H

#include "plugins/runtimes/hotspot/jvm.h"
#include "plugins/runtimes/hotspot/processors/processor.h"

/* An interpreted frame, in words from its frame pointer. The others depend on the processor. */
#define SLOT_SENDER_SP (-1)
#define SLOT_LAST_SP   (-2)
#define SLOT_METHOD    (-3)

static inline u64 frame_slot(u64 fp, s64 slot)
{
	return fp + (u64)(slot * WORD);
}

enum java_frame_kind {
	JAVA_INTERPRETED = 1,
	JAVA_COMPILED,
	JAVA_STUB,
	JAVA_ENTRY,   /* where native code calls Java */
	JAVA_BARRIER, /* between a virtual thread and its carrier */
};

/* What frame->data holds. */
enum {
	DATA_KIND,
	DATA_SP,     /* the stack pointer before an interpreted callee extended it; 0 if the same */
	DATA_FAILED, /* the caller was not found */
};

static inline u64 frame_own_sp(const struct frame *frame)
{
	return frame->data[DATA_SP] ? frame->data[DATA_SP] : frame_sp(frame);
}

/* Where an entry frame keeps the address of its JavaCallWrapper. */
static inline u64 entry_wrapper_slot(struct peek *p, const struct frame *frame)
{
	return frame_slot(frame_fp(frame), p->jvm->processor->wrapper_slot);
}

/* The return address at @slot, without its signature. */
static inline u64 read_return_address(struct peek *p, u64 slot)
{
	return read_u64(&p->mem, slot) & p->mem.target->return_mask;
}

/*
 * In a stack chunk, pointers are stored as offsets in words. Returns @base plus the one at @slot.
 */
static inline u64 follow_distance(struct peek *p, u64 base, u64 slot)
{
	return base + read_u64(&p->mem, slot) * WORD;
}

/* The frame pointer of the interpreted frame at @sp in a stack chunk. */
static inline u64 chunk_fp(struct peek *p, u64 sp)
{
	return follow_distance(p, sp - 2 * WORD, sp - 2 * WORD);
}

/* A method that is executing. */
struct scope {
	u64 method;
	s32 bytecode; /* the index; negative if unknown */
	u32 locals;   /* in compiled code: where the stream describes them, or 0 */
	u32 locks;    /* the same for its monitors */
};

/* method.c */

struct variable {
	const char *name; /* or NULL */
	enum tristate is_ref;
};

/* The tables at the end of a ConstMethod, the last one first. */
enum method_table {
	TABLE_PARAMETERS,
	TABLE_THROWS,
	TABLE_HANDLERS,
	TABLE_VARIABLES,
};

/* The address of the first of its *@count rows in the ConstMethod @constant. */
u64 method_table(struct peek *p, u64 constant, enum method_table wanted, u16 *count);
/* The constant pool string whose index is in the field @index of the method's ConstMethod. */
const char *method_text(struct peek *p, u64 method, const char *index);
u64 method_klass(struct peek *p, u64 method);
/* "java.util.HashMap.put", or NULL. */
const char *method_name(struct jvm *jvm, u64 method);
struct place scope_place(struct jvm *jvm, const struct scope *scope);
/* What is known about local variable @slot. */
struct variable scope_variable(struct jvm *jvm, const struct scope *scope, u32 slot);
struct scope interpreted_scope(struct peek *p, u64 fp);
/*
 * The same on a thread's stack, where a register may have a newer bytecode pointer than the frame.
 */
struct scope interpreted_frame_scope(struct peek *p, const struct frame *frame);

/* code.c */

struct blob {
	u64 address; /* of the CodeBlob */
	u64 code, end;
	u64 frame_size; /* in bytes, with the return address; 0 if it has none that is fixed */
	u64 method;	/* 0 for a stub */
};

/* One of the parts of the code cache. */
struct code_heap {
	u64 low, high;
	u64 map; /* for each segment, how far to step back toward the start of its block */
	u32 segment_shift;
};

/* False past the last. */
bool code_heap_read(struct peek *p, u32 index, struct code_heap *heap);
bool in_interpreter(struct jvm *jvm, u64 pc);
bool blob_find(struct jvm *jvm, u64 pc, struct blob *blob);
/* The blob whose block contains @address, which need not be in its code. */
bool blob_containing(struct jvm *jvm, u64 address, struct blob *blob);
/* A method's table of the objects that its code and its scopes refer to by index. */
struct range blob_oops(struct peek *p, const struct blob *blob);
/* The name of a stub, or NULL. */
const char *blob_name(struct jvm *jvm, const struct blob *blob);
/* If @pc is where a deoptimised frame returns to, the pc that it had before; else @pc. */
u64 blob_original_pc(struct peek *p, const struct blob *blob, u64 pc, u64 sp);
/* The methods that are executing at @pc, the innermost first. At most MAX_PLACES, at least 1. */
u32 blob_scopes(struct jvm *jvm, const struct blob *blob, u64 pc, struct scope *scopes);

/*
 * A location is a register, by the JVM's number for it, or else a 4-byte slot of the frame, counted
 * from first_stack_location().
 */
u32 first_stack_location(struct peek *p);
/* The variable of @scope that is kept at @location, or -1. */
int scope_slot_at(struct jvm *jvm, const struct blob *blob, const struct scope *scope,
		  u32 location);

enum map_kind {
	MAP_WIDE,
	MAP_NARROW,
	MAP_SAVED,   /* the caller's register @other */
	MAP_DERIVED, /* points into the object at @other */
};

struct map_entry {
	enum map_kind kind;
	u32 location, other;
};

/* An oop map, which says where a frame keeps references. */
struct frame_map {
	struct cursor stream;
	u32 left, kind_bits;
};

/* False if the code has no map for @pc. */
bool frame_map_find(struct jvm *jvm, const struct blob *blob, u64 pc, struct frame_map *map);
/* False at the end of the map. stream.failed is then set if the map was truncated. */
bool frame_map_next(const struct jvm *jvm, struct frame_map *map, struct map_entry *entry);

#define MAX_SCOPE_LOCKS 16

/* The object whose monitor a scope has entered: a constant, or else where the frame keeps it. */
struct scope_lock {
	u64 constant;
	struct map_entry entry;
};

/* Returns how many of @locks it filled. */
u32 scope_locks(struct jvm *jvm, const struct blob *blob, const struct scope *scope,
		struct scope_lock *locks);

/* frame_roots.c */

/* The reference that a compiled @frame of @stack keeps at the location of @entry. */
u64 frame_read_entry(struct peek *p, const struct stack *stack, const struct frame *frame,
		     const struct map_entry *entry);

/* constants.c */

/* Hold the objects that the code of @blob refers to, unless that was done. @tid may be 0. */
void jvm_add_constants(struct jvm *jvm, const struct blob *blob, u32 tid, u32 root_flags);
/* The same for each method into which a word of @stack may return. */
void jvm_guess_constants(struct jvm *jvm, struct cursor stack, u32 tid);
/* The same for methods that the JVM keeps although they are on no thread's stack. */
void jvm_add_idle_constants(struct jvm *jvm);

#endif
