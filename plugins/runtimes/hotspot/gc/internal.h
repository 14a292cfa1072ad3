/* What the collectors share. */
#ifndef HOTSPOT_GC_INTERNAL_H
#define HOTSPOT_GC_INTERNAL_H

#include "plugins/runtimes/hotspot/collector.h"

#define MAX_GC_REGIONS (1u << 22)

/* common.c */

/* attach() for a collector that moves objects only in pauses and has a counter for full GCs. */
int attach_pausing(struct jvm *jvm, struct error *err);
/* The REGION_ flags that the pause in progress gives a region of @generation. */
u32 motion_flags(const struct jvm *jvm, int generation);
/* Can the heap contain dead objects of unloaded classes? */
bool has_unloaded_classes(struct jvm *jvm);
/*
 * Call after a concurrent collector has added its regions. Lets the walk skip invalid data in them
 * if there is a known cause, such as copying in progress.
 */
void expect_debris(struct jvm *jvm, bool is_copying);
/* Does @table have the alignment and size of a table with one byte per @bytes_per_byte of heap? */
bool is_table(const struct jvm *jvm, struct range table, u64 bytes_per_byte);
/* The tenuring threshold of the last collection, or 0. */
int counted_tenuring_age(struct jvm *jvm);
/* A list_tables(). */
void add_card_table(struct peek *p, struct range_vec *tables);
/*
 * Add the moves of a full GC that stores forwarding addresses in mark words. With @marks_in_header,
 * an object that is only marked also has the forwarded tag.
 */
void add_destinations(struct jvm *jvm, bool marks_in_header);
/* list_moves() for a collector that marks in a bitmap. */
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
