/*
 * glibc's malloc. Distributions port changes back to old releases, so each layout is recognised by
 * its shape; the releases that comments name are upstream's.
 */
#ifndef ALLOCATORS_GLIBC_H
#define ALLOCATORS_GLIBC_H

#include "plugins/allocators/process.h"

/* A chunk's header: the size of the chunk before it if that is free, and its own size with flags. */
#define CHUNK_SIZE	8
#define CHUNK_HEADER	16
#define CHUNK_FORWARD	16 /* the links of a free chunk */
#define CHUNK_BACK	24
#define CHUNK_ALIGNMENT 16
#define MIN_CHUNK	32

#define PREV_INUSE     1u
#define IS_MMAPPED     2u
#define NON_MAIN_ARENA 4u
#define CHUNK_FLAGS    15u

/* An arena's fields, from its pointer to the top chunk. The fastbins end where that begins. */
#define NR_FASTBINS  10
#define NR_BINS	     127
#define ARENA_BINS   16
#define ARENA_NEXT   2064
#define ARENA_COUNTS 2080
#define ARENA_END    2104

struct glibc_arena {
	u64 address;
	u64 top;
	bool locked;
};

enum run_kind {
	RUN_MAIN,   /* of the main arena */
	RUN_THREAD, /* a heap of another arena */
	RUN_MAPPED, /* one chunk with a mapping of its own */
};

/* Chunks that lie side by side. */
struct run {
	u64 start, end;
	u64 first; /* the header of the first chunk */
	u64 top;   /* the arena's top chunk if it lies here, or 0 */
	enum run_kind kind;
	bool locked;  /* its arena is locked */
	bool guessed; /* no variable says where it ends */
};

struct run_vec VEC_OF(struct run);

struct glibc {
	struct target *target;
	struct malloc_heap *heap;
	struct window memory;
	struct module *module; /* libc, or a static program; NULL if unknown */

	u32 top_offset;			/* in an arena */
	struct glibc_arena main;	/* zero if the dump lacks it */
	u64 main_base;			/* where its first memory begins */
	VEC(struct glibc_arena) arenas; /* the main one too */
	struct run_vec runs;

	/* Bytes that malloc's counters report, but that are not in @runs. */
	u64 main_missing, heaps_missing, mapped_missing;
	u32 nr_mapped_missing;
	bool has_counters; /* of mapped chunks */

	bool running; /* a thread was stopped in the code of @module, and not in a wait */
};

static inline u64 chunk_size(u64 head)
{
	return head & ~(u64)CHUNK_FLAGS;
}

/* 2.43 has none. */
static inline bool has_fastbins(const struct glibc *g)
{
	return g->top_offset > NR_FASTBINS * sizeof(u64);
}

/*
 * In 2.43 the counter of mapped bytes gains an extra 16 each time realloc() resizes such a chunk.
 */
static inline bool counter_drifts(const struct glibc *g)
{
	return !has_fastbins(g);
}

/* A bin is laid out so that its two words are the links of a chunk at this address. */
static inline u64 bin_address(u64 top_field, u32 bin)
{
	return top_field + ARENA_BINS + bin * 2 * sizeof(u64) - CHUNK_FORWARD;
}

/* glibc.c */
void glibc_add_run(struct glibc *g, struct run run);
/* Whether an inconsistency in an arena is corruption, or may be a malloc call in progress. */
enum bad_kind glibc_fault_kind(const struct glibc *g, bool locked);

/* glibc_search.c: find the runs that are on no list. Unless @thorough, only a few pages are read. */
void glibc_search(struct glibc *g, bool thorough);
/* Find the main arena's memory in a dump that lacks the arena. */
void glibc_guess_brk(struct glibc *g);
/* The header of the one chunk of @run. */
u64 glibc_mapped_chunk(struct glibc *g, const struct run *run);

/* glibc_walk.c */
int glibc_walk(struct target *target, struct malloc_heap *heap, struct error *err);
/* How many sound chunks of @run follow one another from *@at, which is moved; at most @most. */
u64 glibc_follow(struct glibc *g, const struct run *run, u64 *at, u64 most);
/* This many valid chunks in a row are unlikely to be a coincidence. */
#define CONVINCING_CHUNKS 8
/* Where the fenceposts end that close a run of the main arena at @at, or 0 if there are none. */
u64 glibc_fence_end(struct glibc *g, u64 at);

/* glibc_lists.c. A tcache is a chunk with a size in this range. */
#define MIN_TCACHE_CHUNK 0x250
#define MAX_TCACHE_CHUNK 0x320
/* Take what is in fastbins and tcaches out of heap->chunks. @candidates are indexes into that. */
void glibc_drop_cached(struct glibc *g, const struct u64_vec *candidates);
void glibc_check_bins(struct target *target, struct malloc_heap *heap);

#endif
