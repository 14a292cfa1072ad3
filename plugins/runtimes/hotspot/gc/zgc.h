/*
 * Generational ZGC. A reference in an object or a handle has a colour, which says which relocations
 * it has seen. One that has missed a relocation is looked up in that generation's forwarding table,
 * which lasts until the next marking has updated all live references.
 */
#ifndef HOTSPOT_GC_ZGC_H
#define HOTSPOT_GC_ZGC_H

#include "plugins/runtimes/hotspot/gc/internal.h"

/* Pages are multiples of this size, and each table has a pointer for each such part of the heap. */
#define Z_GRANULE_SHIFT 21
/* A colour is the low bits of a reference. */
#define Z_COLOUR_LIMIT BIT(16)

/* The frames from @start up were last updated when @colour was the good colour. */
struct z_stack_part {
	u64 start, colour;
};

struct z_generation {
	u64 table; /* of pointers to ZForwarding */
	/* By granule, filled on first need: the ZForwarding's bytes, followed by its entries. */
	const u8 **known;
};

struct zgc {
	const struct target *target;
	u64 base; /* of the heap; the collector's own records hold offsets from it */
	u64 nr_granules;
	u64 page_table;
	struct z_generation generations[2];

	u64 good; /* the colour of a reference that is up to date */
	bool fixed_shift;

	/* In a ZForwarding. */
	u32 start_offset, shift_offset, length_offset, entries_offset;

	VEC(struct z_stack_part) stack_parts; /* by address; filled on first need */
};

/* zgc_pointers.c */

/* Learn the layout of references from the good colour, and give @encoding its barrier. */
bool z_set_barrier(struct zgc *z, u64 good, struct encoding *encoding);
bool z_is_colour(const struct zgc *z, u64 value);
/* A collector_ops.follow(), whose stamp is a colour, or 0 if that is unknown. */
u64 z_follow(const struct jvm *jvm, u64 address, u64 colour);

/* The ZForwarding of the page that was at @address in @generation, or NULL. */
const u8 *z_forwarding(const struct zgc *z, int generation, u64 address);
u64 z_nr_entries(const struct zgc *z, const u8 *forwarding);
/* The old and new address of an entry's object. False if the entry is not in use. */
bool z_read_entry(const struct zgc *z, const u8 *forwarding, u64 index, u64 *from, u64 *to);

/* zgc_pages.c */
void z_list_pages(struct peek *p);

/* zgc_stamps.c */
u64 z_stack_colour(struct jvm *jvm, u64 sp);
u64 z_chunk_ref(const struct jvm *jvm, struct cursor frames, bool seen, u64 word);
u64 z_code_colour(const struct jvm *jvm, struct cursor code);

#endif
