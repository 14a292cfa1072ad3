/*
 * mmapped chunks are on no list, and neither is the memory that the main arena maps after brk()
 * fails. Both start at a page boundary, so search for them until the total matches malloc's
 * counters.
 */
#include "plugins/allocators/glibc.h"

/* What the quick search may read. */
#define QUICK_PAGES 1024
/* malloc maps no smaller chunk unless it is told to. */
#define DEFAULT_MMAP_THRESHOLD (128 * KiB)
/* With up to this many doubtful chunks, every subset is checked against the counters. */
#define MAX_CHOICES 8
/* From 2.43, in the first word of a mapped chunk. */
#define ON_HUGE_PAGES 1u
#define MAX_GUARD     (64 * KiB)

enum pass {
	PASS_SEGMENTS, /* the start of each segment */
	PASS_PAGES,    /* each page, but not in threads' stacks */
	PASS_STACKS,   /* there too, since a stack can lie in a chunk */
};

struct search {
	struct glibc *g;
	enum pass pass;
	bool thorough;
	u64 pages_left;
	struct range_vec stacks; /* from each stack pointer to the end of that stack */
	/* These have a chunk's header, but other data can look the same. Only the counters can tell. */
	struct range_vec doubtful;
	u64 doubtful_bytes;
};

/* The length of the mapping at @start, if a chunk's header lies @lead bytes into it; or 0. */
static u64 mapping_length(struct glibc *g, u64 start, u64 lead)
{
	const u8 *header = window_at(&g->memory, start + lead, CHUNK_HEADER);
	u64 head = header ? load64(header + CHUNK_SIZE) : 0, length = lead + chunk_size(head);

	if ((head & CHUNK_FLAGS) != IS_MMAPPED || head >= BIT(47) || !chunk_size(head) ||
	    (load64(header) & ~(u64)ON_HUGE_PAGES) != lead)
		return 0;
	/* From 2.43 the size leaves out one header. */
	if (!has_fastbins(g) && !is_page_multiple(g->target, length))
		length += CHUNK_HEADER;
	return is_page_multiple(g->target, length) ? length : 0;
}

/* An aligned chunk has a second header. Returns its offset if the alignment is at most @most, or 0. */
static u64 aligned_lead(struct glibc *g, u64 start, u64 most)
{
	for (u64 alignment = MIN_CHUNK; alignment <= most; alignment *= 2) {
		u64 lead = ALIGN(start + CHUNK_HEADER, alignment) - CHUNK_HEADER - start;

		if (mapping_length(g, start, lead))
			return lead;
	}
	return 0;
}

/* realloc() updates only the second header. */
static u64 mapped_length(struct glibc *g, u64 start)
{
	if (!mapping_length(g, start, 0))
		return 0;
	return mapping_length(g, start, aligned_lead(g, start, g->target->page_size));
}

u64 glibc_mapped_chunk(struct glibc *g, const struct run *run)
{
	u64 length = run->end - run->start, lead = aligned_lead(g, run->start, length);

	return run->start + (mapping_length(g, run->start, lead) == length ? lead : 0);
}

static bool wants_mapped(const struct glibc *g)
{
	return !g->has_counters || g->mapped_missing;
}

static bool wants_main(const struct search *s)
{
	return s->thorough && (s->g->main_missing || s->g->heap->lacks_data);
}

static bool goes_on(const struct search *s)
{
	return s->pages_left && (wants_mapped(s->g) || wants_main(s));
}

static void add_mapped(struct glibc *g, struct range range)
{
	glibc_add_run(g, (struct run){ range.start, range.end, range.start, .kind = RUN_MAPPED });
	g->mapped_missing -= MIN(g->mapped_missing, range.end - range.start);
	if (g->nr_mapped_missing && !--g->nr_mapped_missing && counter_drifts(g))
		g->mapped_missing = 0;
}

/* The doubtful chunks whose bits are set in @choice; with UINT64_MAX all. Returns their bytes. */
static u64 choose(struct search *s, u64 choice, bool accept)
{
	u64 bytes = 0;

	for (size_t i = 0; i < s->doubtful.len; i++) {
		if (!(choice >> i % 64 & 1))
			continue;
		bytes += s->doubtful.items[i].end - s->doubtful.items[i].start;
		if (accept)
			add_mapped(s->g, s->doubtful.items[i]);
	}
	return bytes;
}

/* Accept those doubtful chunks that make up exactly what is missing. */
static void reconcile(struct search *s)
{
	u64 missing = s->g->mapped_missing;

	if (!missing || s->doubtful_bytes < missing)
		return;
	if (s->doubtful_bytes == missing)
		choose(s, UINT64_MAX, true);
	else if (s->doubtful.len <= MAX_CHOICES)
		for (u64 choice = 1; s->g->mapped_missing && choice < BIT(s->doubtful.len);
		     choice++)
			if (choose(s, choice, false) == missing)
				choose(s, choice, true);
}

static bool starts_segment(const struct target *target, u64 address)
{
	const struct segment *segment = target_segment(target, address);

	return !segment || segment->start == address;
}

/*
 * The kernel joins neighbouring mappings, so a chunk can lie anywhere in a segment. It is trusted if
 * it has an edge in common with a segment or with another chunk. Returns its length then, or else 0.
 */
static u64 try_mapped(struct search *s, u64 at, struct range span)
{
	struct glibc *g = s->g;
	u64 length = mapped_length(g, at);
	struct range range = { at, at + length };

	if (!length ||
	    (g->has_counters ? length > g->mapped_missing : length < DEFAULT_MMAP_THRESHOLD))
		return 0;
	if (range.end <= span.end &&
	    (at == span.start || range.end == span.end || starts_segment(g->target, at) ||
	     starts_segment(g->target, range.end) || mapped_length(g, range.end))) {
		add_mapped(g, range);
		reconcile(s);
		return length;
	}
	/* It may also reach beyond @span, if the program has put a guard page in it. */
	if (g->has_counters && is_anonymous(g->target, range.end - 1)) {
		vec_push(&s->doubtful, range);
		s->doubtful_bytes += length;
		reconcile(s);
	}
	return 0;
}

/* The end of a run of the main arena whose sound chunks end at @at; or 0. */
static u64 main_run_end(struct glibc *g, u64 at, u64 limit)
{
	u64 end = glibc_fence_end(g, at);

	if (at == g->main.top)
		end = at + chunk_size(window_word(&g->memory, at + CHUNK_SIZE));
	else if (at == limit && g->heap->lacks_data)
		end = limit;
	return end >= at && end <= limit && is_page_multiple(g->target, end) ? end : 0;
}

/* The same if the chunk at @at is damaged. */
static u64 damaged_run_end(struct glibc *g, u64 at, u64 limit)
{
	u64 page = g->target->page_size, top = g->main.top;

	for (u64 end = ALIGN(at + 1, page); end <= limit; end += page) {
		if (top >= at && top < end)
			return main_run_end(g, top, limit) ?: limit;
		if (!window_at(&g->memory, end - MIN_CHUNK, MIN_CHUNK) ||
		    glibc_fence_end(g, end - MIN_CHUNK))
			return end;
	}
	return limit;
}

/* Returns how far the search can skip. A sound run can pass @limit, over a guard page in a chunk. */
static u64 try_main(struct search *s, u64 start, u64 limit)
{
	struct glibc *g = s->g;
	struct run run = { start,
			   limit,
			   ALIGN(start, CHUNK_ALIGNMENT),
			   g->main.top,
			   RUN_MAIN,
			   g->main.locked,
			   g->heap->lacks_data };
	u64 at = run.first, count;

	if (window_word(&g->memory, at) || !(window_word(&g->memory, at + CHUNK_SIZE) & PREV_INUSE))
		return 0;
	if (!run.guessed)
		run.end = start + g->main_missing;
	count = glibc_follow(g, &run, &at, UINT64_MAX);
	run.end = main_run_end(g, at, run.end);
	if (count < CONVINCING_CHUNKS && (!run.end || run.guessed))
		return 0;
	if (!run.end && run.guessed)
		return ALIGN_DOWN(at - start, g->target->page_size);
	run.end = run.end ?: damaged_run_end(g, at, limit);
	if (run.top < run.first || run.top >= run.end)
		run.top = 0;
	glibc_add_run(g, run);
	g->main_missing -= MIN(g->main_missing, run.end - start);
	return run.end - start;
}

/* The next address from @at on that is worth a look, or at least @end. */
static u64 next_place(const struct search *s, u64 at, u64 end)
{
	const struct target *target = s->g->target;

	for (size_t i = vec_upper_bound(&target->segments, end, at);
	     at < end && i < target->segments.len; i++) {
		const struct segment *segment = &target->segments.items[i];

		at = ALIGN(MAX(at, segment->start), target->page_size);
		if (at < segment->end && segment->data && !(segment->flags & SEGMENT_UNTOUCHED) &&
		    (s->pass != PASS_SEGMENTS || at == segment->start))
			return at;
	}
	return end;
}

static void search_span(struct search *s, struct range span)
{
	u64 page = s->g->target->page_size, at = ALIGN(span.start, page);

	while (at < span.end && goes_on(s)) {
		u64 length = wants_mapped(s->g) ? try_mapped(s, at, span) : 0;

		if (!length && wants_main(s))
			length = try_main(s, at, span.end);
		s->pages_left -= s->pass != PASS_SEGMENTS;
		if (length && at == span.start)
			span.start += length;
		at = length ? at + length : next_place(s, at + page, span.end);
	}
}

/* Some dumps list a guard as a segment that cannot be written, and some leave a gap. */
static bool follows_guard(const struct target *target, u64 address)
{
	size_t i = vec_upper_bound(&target->segments, start, address - 1);
	const struct segment *below = i ? &target->segments.items[i - 1] : NULL;

	if (!below)
		return false;
	if (below->end < address)
		return address - below->end <= MAX_GUARD;
	return !(below->flags & SEGMENT_WRITE) && address - below->start <= MAX_GUARD;
}

/* A stack is at the start of its span, after a guard page. Other mappings may follow it. */
static void skip_stack(const struct search *s, struct range *span)
{
	const struct range *stack = ranges_overlap(&s->stacks, span->start, span->end);

	if (stack && s->pass != PASS_STACKS && follows_guard(s->g->target, span->start))
		span->start = MIN(stack->end, span->end);
}

static int compare_sizes(const void *a, const void *b)
{
	const struct range *x = a, *y = b;

	return COMPARE(x->end - x->start, y->end - y->start) ?: COMPARE(x->start, y->start);
}

/* Small spans come first, so that the search usually ends before it reaches a managed heap. */
static void run_pass(struct search *s, enum pass pass)
{
	struct range_vec spans = {};

	s->pass = pass;
	s->doubtful.len = s->doubtful_bytes = 0;
	if (!goes_on(s))
		return;
	list_anonymous(s->g->target, &s->g->heap->areas, &spans);
	vec_for_each(span, &spans)
		skip_stack(s, span);
	vec_sort(&spans, compare_sizes);
	vec_for_each(span, &spans)
		if (span->end - span->start >= DEFAULT_MMAP_THRESHOLD)
			search_span(s, *span);
	vec_for_each(span, &spans)
		if (span->end - span->start < DEFAULT_MMAP_THRESHOLD && s->g->has_counters &&
		    s->thorough)
			search_span(s, *span);
	vec_free(&spans);
}

/* A thread's control block ends its stack, within a page of the thread pointer. */
static void list_stacks(struct search *s)
{
	const struct target *target = s->g->target;

	vec_for_each(thread, &target->threads) {
		u64 sp = thread_sp(target, thread), tp = thread->thread_pointer;

		if (sp < BIT(62))
			ranges_add(&s->stacks, sp,
				   ALIGN((tp - sp < 8 * MiB ? tp : sp) + 1, target->page_size));
	}
	ranges_merge(&s->stacks);
}

/* The span of anonymous memory from @address to its end, which is empty if there is none. */
static struct range span_from(struct glibc *g, u64 address)
{
	struct range_vec spans = {};
	const struct range *found;
	struct range span = {};

	list_anonymous(g->target, &g->heap->areas, &spans);
	found = ranges_overlap(&spans, address, address + 1);
	if (found)
		span = (struct range){ address, found->end };
	vec_free(&spans);
	return span;
}

void glibc_search(struct glibc *g, bool thorough)
{
	struct search s = { g, .thorough = thorough,
			    .pages_left = thorough ? UINT64_MAX : QUICK_PAGES };

	list_stacks(&s);
	if (!thorough)
		run_pass(&s, PASS_SEGMENTS);
	/* The first run need not begin a page. */
	if (thorough && g->main_missing) {
		struct range span = span_from(g, g->main_base);

		if (span.end)
			try_main(&s, span.start, span.end);
	}
	if (thorough || g->has_counters)
		run_pass(&s, PASS_PAGES);
	if (thorough && g->has_counters)
		run_pass(&s, PASS_STACKS);
	/*
	 * With counter_drifts() the byte count never matches exactly, so go by the number of
	 * chunks.
	 */
	if (thorough && counter_drifts(g) && s.doubtful.len == g->nr_mapped_missing &&
	    s.doubtful_bytes <= g->mapped_missing)
		choose(&s, UINT64_MAX, true);
	g->heap->unlocated = g->main_missing + g->heaps_missing + g->mapped_missing;
	vec_free(&s.stacks);
	vec_free(&s.doubtful);
}

/* It is the first segment above the program that begins with chunks. */
void glibc_guess_brk(struct glibc *g)
{
	struct range window = brk_window(g->target);

	vec_for_each(segment, &g->target->segments) {
		struct run run = { segment->start, segment->end, segment->start, .guessed = true };
		u64 at = run.first;

		if (at < window.start || at >= window.end || at % CHUNK_ALIGNMENT ||
		    glibc_follow(g, &run, &at, CONVINCING_CHUNKS) < CONVINCING_CHUNKS)
			continue;
		run.end = span_from(g, run.start).end;
		if (run.end)
			glibc_add_run(g, run);
		return;
	}
}
