/* DWARF expressions, which say where a variable or a caller's register is. */
#ifndef DWARF_LOCATION_H
#define DWARF_LOCATION_H

#include <elfutils/libdw.h>

#include "inspector/target/frame.h"

#define MAX_PIECES 8

enum piece_kind {
	PIECE_ABSENT,	    /* optimised out, or it depends on an unknown value */
	PIECE_MEMORY,	    /* @where is its address */
	PIECE_THREAD_LOCAL, /* @where is its offset in the module's thread-local storage */
	PIECE_REGISTER,	    /* @where is DWARF's number */
	PIECE_VALUE,	    /* it is stored nowhere, and @where is its value */
};

struct piece {
	enum piece_kind kind;
	u64 where;
	u64 offset, size; /* within the variable; the size is 0 if this is all of it */
};

struct location {
	u32 nr_pieces;
	struct piece pieces[MAX_PIECES];
	bool memory_missing; /* the expression reads memory that is not in the dump */
};

/* What an expression may refer to. Whatever is 0 or NULL, other than the bias, is not known. */
struct location_context {
	struct target *target;
	const struct regs *regs;
	u64 cfa, frame_base;
	u64 bias;
	Dwarf_Attribute *attribute; /* that the expression came from */
};

/* There is always a first piece. A value that a parameter had on entry counts as absent. */
void location_evaluate(const struct location_context *context, const Dwarf_Op *ops, size_t nr_ops,
		       struct location *location);

#endif
