/*
 * GCInfo is the bit stream in which the compiler says where a method keeps references at each point
 * at which the collector may stop it. This reads its forms for x86-64 and arm64, and knows nothing of
 * a target. Registers come out with the core's numbers, or as NO_REG.
 */
#ifndef CORECLR_STACK_GCINFO_H
#define CORECLR_STACK_GCINFO_H

#include "inspector/arch/arch.h"
#include "inspector/base/cursor.h"
#include "inspector/base/vec.h"

/* More than any method's GCInfo takes. */
#define GCINFO_MAX_SIZE MiB

struct gcinfo {
	u32 code_size;
	u32 frame_register; /* for SLOT_FROM_FRAME */
	u32 outgoing_size;  /* of the arguments that the method passes on the stack */

	/* The rest belongs to gcinfo.c. */
	const struct gcinfo_encoding *encoding;
	u32 version, nr_registers;
	u32 nr_call_sites, nr_ranges;
	struct cursor bytes;
	u64 body; /* the bit at which the call sites begin */
};

/* The first three are numbered as in the stream. */
enum gc_slot_base {
	SLOT_FROM_CALLER_SP,
	SLOT_FROM_SP,
	SLOT_FROM_FRAME,
	SLOT_REGISTER,
};

#define SLOT_INTERIOR 0x1u
#define SLOT_PINNED   0x2u

struct gc_slot {
	enum gc_slot_base base;
	s64 offset; /* in bytes; or the register */
	u32 flags;
	bool live;
};

struct gc_slot_vec VEC_OF(struct gc_slot);

enum gc_point {
	POINT_DAMAGED, /* the stream is cut short or makes no sense; there are no slots */
	POINT_UNSAFE,  /* the collector never stops here, so no slot is known to be live or dead */
	POINT_SAFE,
	/*
	 * A call that is not listed. If the collector can run during it, only the slots that are
	 * live throughout the method count; it may also be a call of a helper that excludes it.
	 */
	POINT_UNLISTED,
};

/* Read the header. @version is 2 for .NET 8, and one more for each later one. */
bool gcinfo_parse(struct gcinfo *info, struct cursor bytes, const struct arch *arch, u32 version);

/*
 * Replace @slots by all the method's slots, and mark those that are live at @offset in its code.
 * That is a return address, unless the method was @interrupted there.
 */
enum gc_point gcinfo_slots(const struct gcinfo *info, u64 offset, bool interrupted,
			   struct gc_slot_vec *slots);

#endif
