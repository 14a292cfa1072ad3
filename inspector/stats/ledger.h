/*
 * The ledger divides a process's resident memory into parts. Each address belongs to one part, so
 * the parts add up to the total. resident.h says how the sizes are found.
 */
#ifndef STATS_LEDGER_H
#define STATS_LEDGER_H

#include "inspector/heap/heap.h"
#include "inspector/stats/resident.h"

enum part {
	PART_HEAP,	/* the regions up to their last objects */
	PART_HEAP_FREE, /* the rest of them, and free regions */
	PART_GC_TABLES,
	PART_METADATA,
	PART_CODE, /* generated at run time */
	PART_STACKS,
	PART_MALLOC_USED,
	PART_MALLOC_FREE,
	PART_MALLOC, /* in place of those two, if its chunks were not walked */
	PART_FILES,
	PART_OTHER,
	NR_PARTS,
};

/* A zeroed one is empty. */
struct ledger {
	bool known;    /* false for a dump that holds only objects; all else is then 0 */
	bool measured; /* by the kernel, and not estimated from the dump */
	u64 resident;
	u64 parts[NR_PARTS];
	/* The address space of each part. malloc's is all under PART_MALLOC; see ranges_merge(). */
	struct range_vec ranges[NR_PARTS];

	/* What other runtimes in the process have of PART_HEAP and PART_HEAP_FREE, and of the second. */
	u64 other_heaps, others_free;
	u64 free_regions; /* the part of PART_HEAP_FREE that lies in none of the heap's regions */
	u64 file_bytes;	  /* of all mapped files, resident or not */
	const char *metadata_name; /* a constant, or NULL */
};

/* When to walk malloc's chunks, in order to tell those in use from the free ones. */
enum malloc_detail {
	MALLOC_NEVER,
	MALLOC_IF_LARGE,
	MALLOC_ALWAYS,
};

/* @heap is NULL for a program without a runtime. It need not have been walked. */
int ledger_make(struct ledger *ledger, struct target *target, struct heap *heap,
		enum malloc_detail detail, struct error *err);
/* Free its ranges. The sizes stay. */
void ledger_free(struct ledger *ledger);

/* The resident bytes of the stacks of the threads whose ids are keys of @tids. */
u64 ledger_stacks_of(struct target *target, const struct hashmap *tids);

/* A part's name for programs, which is the same for all runtimes, and the one for people. */
const char *part_key(enum part part);
const char *part_name(const struct ledger *ledger, enum part part);

static inline u64 ledger_heap(const struct ledger *ledger)
{
	return ledger->parts[PART_HEAP] + ledger->parts[PART_HEAP_FREE];
}

static inline u64 ledger_malloc(const struct ledger *ledger)
{
	return ledger->parts[PART_MALLOC_USED] + ledger->parts[PART_MALLOC_FREE] +
	       ledger->parts[PART_MALLOC];
}

#endif
