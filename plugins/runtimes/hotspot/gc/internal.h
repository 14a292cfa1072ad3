/* What the collectors share. */
#ifndef HOTSPOT_GC_INTERNAL_H
#define HOTSPOT_GC_INTERNAL_H

#include "plugins/runtimes/hotspot/collector.h"

#define MAX_GC_REGIONS (1u << 22)

/* common.c */

/* The attach() of a collector that moves objects only in pauses, and counts its full ones apart. */
int attach_pausing(struct jvm *jvm, struct error *err);
/* The REGION_ flags that the pause in progress gives a region of @generation. */
u32 motion_flags(const struct jvm *jvm, int generation);
/* May dead objects be left whose classes are gone? */
bool has_unloaded_classes(struct jvm *jvm);
/*
 * Once a concurrent collector has added its regions: let the walk pass over what is no object in them,
 * if anything explains that, such as copies that are being made.
 */
void expect_debris(struct jvm *jvm, bool is_copying);
/* Has @table the place and size of one with a byte for each @bytes_per_byte of the heap? */
bool is_table(const struct jvm *jvm, struct range table, u64 bytes_per_byte);
/* The tenuring threshold of the last collection, or 0. */
int counted_tenuring_age(struct jvm *jvm);
/* A list_tables(). */
void add_card_table(struct peek *p, struct range_vec *tables);
/*
 * Add the moves of a full collection that stores destinations in mark words. With @marks_in_header,
 * one that has only been marked has the tag of a forwarded object too.
 */
void add_destinations(struct jvm *jvm, bool marks_in_header);
/* A list_moves() for one that marks in a bitmap. */
bool list_destinations(struct jvm *jvm);

/* generations.c */

/* How Parallel or Serial names the parts of a generation. */
struct generation_names {
	const char *eden, *from, *to, *old_space, *bottom, *top, *end;
};

/* Add eden, the survivor spaces, which get @survivor_flags, and the old space. */
void list_generations(struct peek *p, const struct generation_names *names, u64 young, u64 old,
		      u32 survivor_flags);

/* shenandoah_buffers.c */

/* Add the gaps of the buffers into which threads copy objects. */
void shenandoah_skip_buffers(struct jvm *jvm);

#endif
