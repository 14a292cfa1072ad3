/* Walking glibc's chunks from header to header. */
#include "inspector/base/progress.h"
#include "plugins/allocators/glibc.h"

#define PREFETCH_BYTES 2048
#define FENCEPOST      16
/* After this many faults, a walk gives up the rest of a run. */
#define MAX_RESUMES 10000

struct walk {
	struct glibc *g;
	struct malloc_heap *heap;
	struct u64_vec tcaches;	  /* the indexes of chunks of about a tcache's size */
	struct range_vec foreign; /* what the program took with sbrk() between malloc's calls */
	u64 nr_resumes;
	struct error *err;
};

/* Where the chunks that are linked by their sizes end. */
static u64 run_limit(const struct run *run, u64 at)
{
	return run->top >= at ? run->top : run->end;
}

/* The flags that no chunk of @run has. */
static u64 wrong_flags(const struct run *run)
{
	return CHUNK_FLAGS & ~(PREV_INUSE | (run->kind == RUN_THREAD ? NON_MAIN_ARENA : 0));
}

static inline bool size_fits(u64 head, u64 wrong, u64 room)
{
	return !(head & wrong) && chunk_size(head) >= MIN_CHUNK && chunk_size(head) <= room;
}

u64 glibc_follow(struct glibc *g, const struct run *run, u64 *at, u64 most)
{
	u64 count = 0, size = 0, limit = MIN(run_limit(run, *at), run->end);

	for (; count < most && *at < limit; count++, *at += size) {
		const u8 *header = window_at(&g->memory, *at, CHUNK_HEADER);
		u64 head = header ? load64(header + CHUNK_SIZE) : 0;

		if (!header || !size_fits(head, wrong_flags(run), limit - *at) ||
		    (count && !(head & PREV_INUSE) && load64(header) != size))
			break;
		size = chunk_size(head);
	}
	return count;
}

/* There are two, after what may be left of the old top chunk. */
u64 glibc_fence_end(struct glibc *g, u64 at)
{
	u64 end = ALIGN(at + 1, g->target->page_size);

	if (end - at != 2 * FENCEPOST && end - at != 3 * FENCEPOST)
		return 0;
	for (; at < end; at += FENCEPOST)
		if ((window_word(&g->memory, at + CHUNK_SIZE) | PREV_INUSE) !=
		    (FENCEPOST | PREV_INUSE))
			return 0;
	return end;
}

/* A full heap ends with a chunk of 16 or 32 bytes that is not the program's, and an empty header. */
static bool ends_heap(struct glibc *g, const struct run *run, u64 at)
{
	u64 last = run->end - CHUNK_HEADER;

	return run->kind == RUN_THREAD && !run->top && last - at <= MIN_CHUNK &&
	       window_word(&g->memory, last + CHUNK_SIZE) == PREV_INUSE &&
	       (window_word(&g->memory, at + CHUNK_SIZE) & ~(u64)PREV_INUSE) == last - at;
}

static bool ends_chunks(struct glibc *g, const struct run *run, u64 at)
{
	return at == run->top || ends_heap(g, run, at) ||
	       (run->kind == RUN_MAIN && glibc_fence_end(g, at));
}

/* The first header from @from on that is sound, or the end of @run. */
static u64 resume_from(struct glibc *g, const struct run *run, u64 from)
{
	struct range rest = { from, run_limit(run, from) };
	u64 size;

	while ((size = target_next_dumped(g->target, &rest).len)) {
		for (u64 at = ALIGN(rest.start - size, CHUNK_ALIGNMENT); at < rest.start;
		     at += CHUNK_ALIGNMENT) {
			u64 end = at, count = glibc_follow(g, run, &end, CONVINCING_CHUNKS);

			if (count == CONVINCING_CHUNKS ||
			    (count &&
			     (ends_chunks(g, run, end) || (run->guessed && end == run->end))))
				return at;
		}
	}
	return rest.end;
}

static void add_free(struct walk *w, u64 at, u64 size)
{
	w->heap->free += size;
	if (size >= w->g->target->page_size)
		vec_push(&w->heap->holes, (struct range){ at, at + size });
}

/*
 * The hot loop: take chunks from *@next on, while this header and the next one are sound. It is the
 * next header that tells whether a chunk is free. *@previous is set to the last chunk taken.
 */
static int take_chunks(struct walk *w, const struct run *run, u64 *next, u64 *previous)
{
	struct window memory = { w->g->target };
	u64 at = *next, limit = run_limit(run, at), wrong = wrong_flags(run);
	u64 head = window_word(&memory, at + CHUNK_SIZE), last = *previous;

	while (size_fits(head, wrong, limit - at)) {
		u64 size = chunk_size(head);
		const u8 *header = window_at(&memory, at + size, CHUNK_HEADER);

		if (unlikely(!header || at + size + CHUNK_HEADER >= run->end))
			break;
		__builtin_prefetch((const void *)((uintptr_t)header + PREFETCH_BYTES));
		head = load64(header + CHUNK_SIZE);
		last = at + CHUNK_HEADER;
		if (!(head & PREV_INUSE) && load64(header) == size) {
			add_free(w, at, size);
		} else {
			if (unlikely(size >= MIN_TCACHE_CHUNK && size <= MAX_TCACHE_CHUNK))
				vec_push(&w->tcaches, w->heap->nr_chunks);
			if (malloc_add_chunk(w->heap, last, size - CHUNK_SIZE, w->err))
				return -ENOMEM;
			/* The two words disagree, so the walk stops at this header. */
			head = head & PREV_INUSE ? head : 0;
		}
		at += size;
	}
	*next = at;
	*previous = last;
	return 0;
}

/* Name what is wrong with the header at @at, and return where the walk goes on. */
static u64 pass_fault(struct walk *w, const struct run *run, u64 at, u64 previous)
{
	struct glibc *g = w->g;
	struct bad_chunk fault = { at + CHUNK_HEADER, previous,
				   .kind = glibc_fault_kind(g, run->locked) };
	u64 head = window_word(&g->memory, at + CHUNK_SIZE), next = at + chunk_size(head);
	bool fits = size_fits(head, wrong_flags(run), run_limit(run, at) - at);
	u64 resumed;

	if (!window_at(&g->memory, at, CHUNK_HEADER) ||
	    (fits && next < run->end && !window_at(&g->memory, next, CHUNK_HEADER)) ||
	    (run->guessed && !fits && size_fits(head, wrong_flags(run), 4 * GiB))) {
		fault.kind = BAD_MISSING;
		fault.cause = CAUSE_MISSING;
	} else if (fits && !(head & PREV_INUSE)) {
		fault.cause = "its header says that the chunk before it is free, with another size";
	} else {
		fault.cause = "its size is not valid";
	}
	if (fault.kind != BAD_MISSING || !fits)
		next = at + CHUNK_ALIGNMENT;
	resumed = w->nr_resumes++ < MAX_RESUMES ? resume_from(g, run, next) : run_limit(run, next);
	fault.lost = resumed - at;
	malloc_add_fault(w->heap, fault);
	return resumed;
}

/* The top chunk fills the rest of its run, which identifies it if the dump lacks the arena. */
static bool take_top(struct walk *w, const struct run *run, u64 at, u64 previous)
{
	const u8 *header = window_at(&w->g->memory, at, CHUNK_HEADER);
	bool fills = header && (load64(header + CHUNK_SIZE) & ~(u64)NON_MAIN_ARENA) ==
				       ((run->end - at) | PREV_INUSE);

	if (at != run->top && !(fills && run->guessed))
		return false;
	if (header && !fills)
		malloc_add_fault(w->heap,
				 (struct bad_chunk){ at + CHUNK_HEADER, previous, 0,
						     "the size of the top chunk is not valid",
						     glibc_fault_kind(w->g, run->locked) });
	add_free(w, at, run->end - at);
	return true;
}

static int walk_run(struct walk *w, const struct run *run)
{
	u64 at = run->first, previous = 0, fence;

	while (at < run->end) {
		int ret = take_chunks(w, run, &at, &previous);

		if (ret)
			return ret;
		if (take_top(w, run, at, previous) || ends_heap(w->g, run, at))
			break;
		fence = run->kind == RUN_MAIN ? glibc_fence_end(w->g, at) : 0;
		if (fence) {
			at = fence < run->end ? resume_from(w->g, run, fence) : fence;
			ranges_add(&w->foreign, fence, at);
		} else {
			at = pass_fault(w, run, at, previous);
		}
		previous = 0;
	}
	return 0;
}

static int take_mapped(struct walk *w, const struct run *run)
{
	u64 address = glibc_mapped_chunk(w->g, run) + CHUNK_HEADER;

	return malloc_add_chunk(w->heap, address, run->end - address, w->err);
}

/* Runs overlap only in a damaged heap. */
static int walk_runs(struct walk *w)
{
	struct progress progress;
	u64 end = 0;
	int ret = 0;

	progress_begin(&progress, "Walking malloc's heap", w->heap->system);
	vec_sort(&w->g->runs, compare_u64);
	vec_for_each(run, &w->g->runs) {
		if (run->start < end)
			continue;
		end = run->end;
		ret = run->kind == RUN_MAPPED ? take_mapped(w, run) : walk_run(w, run);
		if (ret || !progress_step(&progress, run->end - run->start))
			break;
	}
	return progress_end(&progress, ret ? NULL : w->err) ?: ret;
}

int glibc_walk(struct target *target, struct malloc_heap *heap, struct error *err)
{
	struct walk w = { heap->private, heap, .err = err };
	struct range_vec taken = {};
	int ret;

	glibc_search(w.g, true);
	ret = walk_runs(&w);
	if (!ret)
		glibc_drop_cached(w.g, &w.tcaches);
	ranges_merge(&heap->areas);
	ranges_take(&heap->areas, &w.foreign, &taken);
	vec_free(&taken);
	vec_free(&w.foreign);
	vec_free(&w.tcaches);
	return ret;
}
