/* ZGC's pages, and the parts of them that hold no object: padding, and the originals of copies. */
#include "plugins/runtimes/hotspot/gc/zgc.h"

/* Not exported: these follow a ZPage's type. An age of 0 is eden. */
#define PAGE_GENERATION 1
#define PAGE_AGE	2
/* Not exported: these follow a ZForwarding's reference count. */
#define FORWARDING_DONE	    4
#define FORWARDING_IN_PLACE 28
#define FORWARDING_OLD_TOP  32

/*
 * The medium page size is a fraction of the heap limit, and its object alignment is a fraction of
 * the page size.
 */
#define HEAP_PER_MEDIUM_PAGE 32
#define MAX_MEDIUM_PAGE	     (32 * MiB)
#define MEDIUM_PLACES	     8192

struct page {
	u64 start, top, end;
	u8 type, generation, age;
	u32 flags;	    /* REGION_ */
	struct range freed; /* the gap between moved and not yet moved objects */
};

struct page_lister {
	struct peek *p;
	const struct zgc *z;
	u32 eden, survivor, old, large[2], unassigned;
	u64 medium_alignment;
	bool relocating;
};

static bool read_page(struct page_lister *l, u64 address, struct page *page)
{
	struct peek *p = l->p;
	u64 memory = address + peek_export(p, "ZPage::_virtual");
	u64 type = address + peek_export(p, "ZPage::_type");

	*page = (struct page){
		.start = l->z->base + peek_u64(p, memory, "ZVirtualMemory::_start"),
		.top = l->z->base + peek_u64(p, address, "ZPage::_top"),
		.type = read_u8(&p->mem, type),
		.generation = read_u8(&p->mem, type + PAGE_GENERATION),
		.age = read_u8(&p->mem, type + PAGE_AGE),
	};
	page->end = jvm_exports(p->jvm, "ZVirtualMemory::_size")
			    ? page->start + peek_u64(p, memory, "ZVirtualMemory::_size")
			    : l->z->base + peek_u64(p, memory, "ZVirtualMemory::_end");
	p->mem.failed |= page->generation > OLD || page->top < page->start ||
			 page->top > page->end || page->end > p->jvm->reserved.end;
	return !p->mem.failed;
}

static u64 aligned_size_at(struct page_lister *l, const struct page *page, u64 address)
{
	u64 size = jvm_size_at(l->p->jvm->heap, address);

	return page->type == peek_export(l->p, "ZPageType::medium")
		       ? ALIGN(size, l->medium_alignment)
		       : size;
}

/*
 * In-place relocation: with no free page to copy to, objects slide within their own page, in
 * address order. The page's top is then the end of the objects that have moved.
 */
static void read_slide(struct page_lister *l, struct page *page, const u8 *forwarding, u64 old_top)
{
	u64 from, to, last_from = 0, last_to = 0;

	for (u64 i = 0; i < z_nr_entries(l->z, forwarding); i++) {
		if (z_read_entry(l->z, forwarding, i, &from, &to) && to >= page->start &&
		    to <= from && from >= last_from && from < page->end) {
			last_from = from;
			last_to = to;
		}
	}
	if (last_from) {
		u64 size = aligned_size_at(l, page, last_to);

		page->freed = (struct range){ last_to + size, last_from + size };
		heap_add_gap(l->p->jvm->heap, page->freed.start, page->freed.end);
	}
	if (old_top > page->top && old_top <= page->end)
		page->top = old_top;
}

static void skip_originals(struct page_lister *l, const struct page *page, const u8 *forwarding)
{
	struct heap *heap = l->p->jvm->heap;
	u64 from, to;

	for (u64 i = 0; i < z_nr_entries(l->z, forwarding); i++)
		if (z_read_entry(l->z, forwarding, i, &from, &to) &&
		    from >= MAX(page->start, page->freed.end) && from < page->top)
			heap_add_gap(heap, from, MIN(from + jvm_size_at(heap, to), page->top));
}

/* Once a page's relocation is done, another page may have its address. */
static void read_relocation(struct page_lister *l, struct page *page, int generation)
{
	const u8 *forwarding = z_forwarding(l->z, generation, page->start);
	u64 users = peek_export(l->p, "ZForwarding::_ref_count");
	const u8 *state;

	if (!forwarding || users >= l->z->entries_offset ||
	    users + FORWARDING_OLD_TOP + WORD > l->z->entries_offset)
		return;
	state = forwarding + users;
	if (state[FORWARDING_DONE])
		return;
	l->relocating = true;
	/*
	 * With no references, the page is about to be freed, was just reused, or was relocated in
	 * place.
	 */
	if ((s32)load32(state) <= 0)
		page->flags = REGION_UNSURE | REGION_DEBRIS;
	if (state[FORWARDING_IN_PLACE] && !load32(state))
		return;
	if (state[FORWARDING_IN_PLACE])
		read_slide(l, page, forwarding, l->z->base + load64(state + FORWARDING_OLD_TOP));
	skip_originals(l, page, forwarding);
}

/* The padding between the objects of a medium page holds stale data. */
static void skip_padding(struct page_lister *l, struct page *page)
{
	struct heap *heap = l->p->jvm->heap;
	u64 free_from = page->start, at = page->start;

	for (u32 left = MEDIUM_PLACES; left && at < page->top; left--) {
		u64 size =
			at == page->freed.start && at < page->freed.end ? 0 : jvm_size_at(heap, at);

		if (size && size <= page->top - at) {
			heap_add_gap(heap, free_from, at);
			free_from = at + size;
			at += ALIGN(size, l->medium_alignment);
		} else if (!target_dumped(heap->target, at, WORD).len) {
			return;
		} else {
			page->flags = REGION_UNSURE | REGION_DEBRIS;
			at = MAX(at + l->medium_alignment,
				 at == page->freed.start ? page->freed.end : 0);
		}
	}
	heap_add_gap(heap, free_from, page->top);
}

static void add_page(struct page_lister *l, struct page *page)
{
	struct heap *heap = l->p->jvm->heap;
	u32 space = page->generation == OLD ? l->old : page->age ? l->survivor : l->eden;

	if (page->type == peek_export(l->p, "ZPageType::large")) {
		space = l->large[page->generation];
		if (target_dumped(heap->target, page->start, WORD).len)
			page->top = MIN(page->start + jvm_size_at(heap, page->start), page->top);
	} else {
		/*
		 * A page that is promoted in place is already old, but is still in the young table.
		 */
		read_relocation(l, page, YOUNG);
		read_relocation(l, page, OLD);
		if (page->type == peek_export(l->p, "ZPageType::medium"))
			skip_padding(l, page);
	}
	heap_add_region(heap, space, page->start, page->top, page->end, page->flags);
}

/* Mapped memory that belongs to no page is waiting to be reused. */
static void add_unassigned(struct page_lister *l, u64 start, u64 end)
{
	const struct target *target = l->z->target;

	for (size_t i = vec_upper_bound(&target->segments, end, start);
	     start < end && i < target->segments.len && target->segments.items[i].start < end;
	     i++) {
		const struct segment *segment = &target->segments.items[i];
		u64 first = MAX(start, segment->start);

		if (segment->flags & SEGMENT_WRITE)
			heap_add_region(l->p->jvm->heap, l->unassigned, first, first,
					MIN(end, segment->end), 0);
	}
}

/* A page is in the table once for each of its granules. */
static void add_pages(struct page_lister *l)
{
	const struct zgc *z = l->z;
	struct range rest = { z->page_table, z->page_table + z->nr_granules * WORD };
	u64 unread = z->nr_granules, next = 0;
	struct cursor cells;
	struct page page;

	while ((cells = target_next_dumped(z->target, &rest)).len) {
		u64 first = (rest.start - cells.len - z->page_table) / WORD,
		    count = cells.len / WORD;

		unread -= count;
		for (u64 i = 0; i < count; i++) {
			u64 address = load64(cells.data + i * WORD);

			if (likely(!address) || first + i < next)
				continue;
			if (!read_page(l, address, &page))
				return;
			add_unassigned(l, z->base + (next << Z_GRANULE_SHIFT), page.start);
			next = MAX(DIV_ROUND_UP(page.end - z->base, BIT(Z_GRANULE_SHIFT)), next);
			l->p->mem.failed |= (page.start - z->base) >> Z_GRANULE_SHIFT > first + i ||
					    next <= first + i;
			if (!l->p->mem.failed)
				add_page(l, &page);
		}
	}
	l->p->mem.failed |= unread;
	if (!l->p->mem.failed)
		add_unassigned(l, z->base + (next << Z_GRANULE_SHIFT), l->p->jvm->reserved.end);
}

void z_list_pages(struct peek *p)
{
	struct jvm *jvm = p->jvm;
	struct runtime *runtime = &jvm->heap->runtime;
	u64 medium =
		MIN(MAX(jvm->limit / HEAP_PER_MEDIUM_PAGE, BIT(Z_GRANULE_SHIFT)), MAX_MEDIUM_PAGE);
	struct page_lister l = { p, jvm->gc,
				 .medium_alignment =
					 BIT(63 - __builtin_clzll(medium)) / MEDIUM_PLACES };

	l.eden = runtime_add_space(runtime, "eden", YOUNG, 0);
	l.survivor = runtime_add_space(runtime, "survivor", YOUNG, 0);
	l.large[YOUNG] = runtime_add_space(runtime, "young large", YOUNG, SPACE_LARGE);
	l.old = runtime_add_space(runtime, "old", OLD, 0);
	l.large[OLD] = runtime_add_space(runtime, "old large", OLD, SPACE_LARGE);
	l.unassigned = runtime_add_space(runtime, "unassigned", -1, 0);
	add_pages(&l);
	expect_debris(jvm, l.relocating);
}
