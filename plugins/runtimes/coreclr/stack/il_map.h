/*
 * The compiler's debug information says from which IL each stretch of a method's machine code came.
 * This reads that map, and knows nothing of a target.
 */
#ifndef CORECLR_STACK_IL_MAP_H
#define CORECLR_STACK_IL_MAP_H

#include "inspector/base/cursor.h"

/* More than any method's debug information takes. */
#define IL_MAP_MAX_SIZE MiB

/*
 * Find the IL of the instruction at @offset in a method, in the debug information that .NET @major
 * keeps for it. False if the code stands for no IL, as a prolog does, or if @info is damaged.
 */
bool il_map_find(struct cursor info, u32 major, bool precompiled, u64 offset, u32 *il);

/* A ReadyToRun image, of which @view gives at most @max bytes from @rva on. */
struct il_map_image {
	struct cursor (*view)(const struct il_map_image *image, u32 rva, u64 max);
	u32 header; /* an RVA */
};

/* The debug information of the method that begins with function @index; failed if it has none. */
struct cursor il_map_in_image(const struct il_map_image *image, u32 index);

#endif
