/* The functions, inlined calls and blocks that DWARF puts around an instruction. */
#ifndef DWARF_SCOPES_H
#define DWARF_SCOPES_H

#include "inspector/dwarf/debug_file.h"
#include "inspector/target/frame.h"

#define MAX_SCOPES 64

/* Code that belongs to a unit or a function, by the addresses in the file. */
struct die_range {
	u64 start, end;
	Dwarf_Die die;
	struct unit *unit;
};

struct scopes {
	struct debug_file *file;
	u64 pc; /* as in the file */
	Dwarf_Die unit;
	u32 len;		    /* 0 if the unit has lines and no more */
	Dwarf_Die dies[MAX_SCOPES]; /* the function, and then what lies within it */
};

/* False if no DWARF covers @address. */
bool scopes_at(struct target *target, u64 address, struct scopes *scopes);

/* The functions around the pc and their lines, the innermost first. Returns how many. */
u32 scopes_places(struct scopes *scopes, struct place *places);

/* These follow an inlined or a defining @die to the one that declares it. NULL or 0 if none. */
const char *die_name(struct target *target, Dwarf_Die *die);
u64 die_number(Dwarf_Die *die, u32 attribute);
const char *die_file(Dwarf_Die *die, u32 attribute);

/* Declares @child, each child of @parent in turn. */
#define die_for_each_child(child, parent)                                                \
	for (Dwarf_Die child, *child##_at = dwarf_child(parent, &child) ? NULL : &child; \
	     child##_at && child##_at->addr;                                             \
	     child##_at = dwarf_siblingof(&child, &child) ? NULL : &child)

#endif
