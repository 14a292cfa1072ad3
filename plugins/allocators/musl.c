/*
 * musl's malloc, mallocng (from 1.2.1). A group has up to 32 slots of one size, and is a mapping or
 * lies in a slot of another group. Its record is elsewhere, in a list of pages of records.
 */
#include "inspector/base/hashmap.h"
#include "plugins/allocators/process.h"

/* A page of records. It begins with a secret, which also begins the allocator's variables. */
#define PAGE_BYTES	 4096
#define PAGE_NEXT	 8
#define PAGE_NR_RECORDS	 16
#define PAGE_RECORDS	 24
#define RECORDS_PER_PAGE 101

#define RECORD_SIZE  40
#define RECORD_GROUP 16
#define RECORD_MASKS 24 /* of the slots that are available, and of those that were freed */
#define RECORD_BITS  32

/* Around the context's pointer to the first page. With a variable page size, 8 more come before. */
#define CONTEXT_BEFORE 56
#define CONTEXT_AFTER  872

/* A group begins with a pointer to its record. */
#define UNIT	     16
#define GROUP_HEADER 16
#define MAX_NESTING  8

/*
 * The four bytes before a chunk are its header: a byte that is zero unless the offset is long, the
 * slot's index with a mark in the top three bits, and the offset in the group, in units.
 */
#define HEADER	     4
#define INDEX_MASK   31u
#define MARK_SHIFT   5
#define MARK_PADDED  5 /* lower marks count the spare bytes; here the slot's end does */
#define MARK_GROUP   6
#define MARK_SHIFTED 7 /* the chunk lies further on, by the offset */
#define FREED_HEADER 0x0000ff00u

struct group {
	u64 address;
	u64 length; /* with the header */
	u64 stride;
	u32 nr_slots, free_slots;
	bool is_nested;
};

struct musl {
	struct target *target;
	struct malloc_heap *heap;
	struct window records, memory;
	VEC(struct group) groups; /* those that are not nested */
	enum bad_kind fault_kind;
	u64 broken_page; /* where the list of pages cannot be followed, or 0 */
	u64 previous;	 /* the last sound chunk */
};

/* In units. */
static const u16 class_sizes[] = {
	1,   2,	  3,   4,    5,	   6,	 7,    8,    9,	   10,	 12,   15,   18,   20,	 25,   31,
	36,  42,  50,  63,   72,   84,	 102,  127,  146,  170,	 204,  255,  292,  340,	 409,  511,
	584, 682, 818, 1023, 1169, 1364, 1637, 2047, 2340, 2730, 3276, 4095, 4680, 5460, 6552, 8191,
};

static bool read_group(struct musl *m, u64 record, struct group *group)
{
	const u8 *bytes = window_at(&m->records, record, RECORD_SIZE);
	u64 bits = bytes ? load64(bytes + RECORD_BITS) : 0, mapped = bits >> 12 << 12;
	u32 class = bits >> 6 & 63;

	if (!bytes || !load64(bytes + RECORD_GROUP))
		return false;
	*group = (struct group){
		.address = load64(bytes + RECORD_GROUP),
		.nr_slots = (bits & INDEX_MASK) + 1,
		.free_slots = load32(bytes + RECORD_MASKS) | load32(bytes + RECORD_MASKS + 4),
		/* The rest of a library's last page is a group too, but one that is never freed. */
		.is_nested = !mapped && (bits & BIT(5)),
	};
	if (mapped && group->nr_slots == 1)
		group->stride = mapped - GROUP_HEADER;
	else if (class < ARRAY_SIZE(class_sizes))
		group->stride = (u64)class_sizes[class] * UNIT;
	group->length = mapped ?: GROUP_HEADER + group->nr_slots * group->stride;
	return group->stride && group->address % UNIT == 0 && group->address < BIT(62) &&
	       mapped < BIT(47) && GROUP_HEADER + group->nr_slots * group->stride <= group->length;
}

static bool is_page_of_records(struct musl *m, u64 page)
{
	return page && page % PAGE_BYTES == 0 && window_word(&m->records, page) &&
	       window_word(&m->records, page + PAGE_NR_RECORDS) == RECORDS_PER_PAGE;
}

/* Read the list from @page on, up to a page that is in @seen. */
static void read_pages(struct musl *m, u64 page, struct hashmap *seen)
{
	u64 secret = window_word(&m->records, page);
	struct group group;

	for (; is_page_of_records(m, page) && window_word(&m->records, page) == secret;
	     page = window_word(&m->records, page + PAGE_NEXT)) {
		if (hashmap_pointer(seen, page))
			return;
		*hashmap_pointer_slot(seen, page) = m;
		ranges_add(&m->heap->tables, page, page + PAGE_BYTES);
		for (u32 i = 0; i < RECORDS_PER_PAGE; i++)
			if (read_group(m, page + PAGE_RECORDS + (u64)i * RECORD_SIZE, &group) &&
			    !group.is_nested && target_segment(m->target, group.address))
				vec_push(&m->groups, group);
	}
	m->broken_page = m->broken_page ?: page;
}

/* Returns the first page of records, or 0. */
static u64 find_context(struct musl *m, const struct range_vec *variables)
{
	vec_for_each(range, variables) {
		for (u64 at = range->start; at < range->end; at += sizeof(u64)) {
			u64 page = window_word(&m->memory, at);

			if (!is_page_of_records(m, page))
				continue;
			for (u64 start = at - CONTEXT_BEFORE; start >= at - CONTEXT_BEFORE - 8;
			     start -= 8) {
				if (window_word(&m->memory, start) !=
				    window_word(&m->records, page))
					continue;
				ranges_add(&m->heap->tables, start, at + CONTEXT_AFTER);
				return page;
			}
		}
	}
	return 0;
}

static struct module *find_musl(const struct target *target)
{
	vec_for_each(module, &target->modules)
		if (starts_with((*module)->name, "ld-musl-") || !strcmp((*module)->name, "libc.so"))
			return *module;
	return NULL;
}

static void release(void *data)
{
	struct musl *m = data;

	vec_free(&m->groups);
}

/* Without the variables, the first page is found by the guard page before it. */
static void find_groups(struct musl *m, struct module *module)
{
	struct range_vec variables = {};
	struct hashmap seen = {};
	u64 first;

	list_variables(m->target, module, true, &variables);
	first = find_context(m, &variables);
	m->heap->lacks_data = !first;
	if (first)
		read_pages(m, first, &seen);
	else if (find_musl(m->target))
		vec_for_each(segment, &m->target->segments)
			if ((segment->flags & SEGMENT_WRITE) &&
			    is_page_of_records(m, segment->start))
				read_pages(m, segment->start, &seen);
	hashmap_free(&seen);
	vec_free(&variables);
}

static bool musl_survey(struct target *target, struct malloc_heap *heap)
{
	struct musl *m = heap->private = arena_alloc(&target->arena, sizeof(*m));
	struct module *module =
		find_musl(target) ?: (find_glibc(target) ? NULL : module_main(target));

	if (!module)
		return false;
	*m = (struct musl){ target, heap, { target }, { target } };
	target_on_destroy(target, release, m);
	find_groups(m, module);
	vec_sort(&m->groups, compare_u64);
	vec_for_each(group, &m->groups)
		ranges_add(&heap->areas, group->address, group->address + group->length);
	/* A slot is taken under the lock, but its header is written afterwards. */
	m->fault_kind = runs_in_module(target, module) ? BAD_UNSETTLED : BAD_DAMAGED;
	heap->nr_arenas = 1;
	return m->groups.len;
}

static void add_fault(struct musl *m, u64 address, u64 lost, const char *cause)
{
	malloc_add_fault(m->heap,
			 (struct bad_chunk){ address, m->previous, lost, cause ?: CAUSE_MISSING,
					     cause ? m->fault_kind : BAD_MISSING });
}

static u32 header_mark(u32 header)
{
	return header >> 8 >> MARK_SHIFT & 7;
}

static bool header_suits(struct musl *m, const struct group *group, u32 index, u64 chunk,
			 u32 header)
{
	u64 offset = (u8)header ? (u32)window_word(&m->memory, chunk - 2 * HEADER) : header >> 16;

	return (header >> 8 & INDEX_MASK) == index &&
	       group->address + GROUP_HEADER + offset * UNIT == chunk;
}

static u32 header_of(struct musl *m, u64 chunk)
{
	return window_word(&m->memory, chunk - sizeof(u64)) >> 32;
}

/* The offset to a shifted chunk has only 16 bits, which an alignment above 1 MiB overflows. */
static u64 find_chunk(struct musl *m, const struct group *group, u32 index, struct range slot)
{
	u32 header = header_of(m, slot.start);
	u64 chunk = slot.start;

	if (header_mark(header) != MARK_SHIFTED || header == FREED_HEADER)
		return chunk;
	for (chunk += (u64)(header >> 16) * UNIT; chunk < slot.end; chunk += BIT(16) * UNIT) {
		if (!window_at(&m->memory, chunk - sizeof(u64), sizeof(u64)) ||
		    (header_of(m, chunk) & ~0xffu) == FREED_HEADER ||
		    header_suits(m, group, index, chunk, header_of(m, chunk)))
			return chunk;
	}
	return slot.start;
}

/* A zero byte follows the bytes that were asked for. If it is gone, all of the slot is the chunk's. */
static u64 chunk_length(struct musl *m, u64 chunk, u32 mark, u64 end)
{
	const u8 *tail = window_at(&m->memory, end - sizeof(u32), sizeof(u32) + 1), *after;
	u64 spare = tail && mark == MARK_PADDED ? load32(tail) : mark;

	if (!tail)
		return end - chunk;
	after = spare <= end - chunk ? window_at(&m->memory, end - spare, 1) : NULL;
	if (spare >= mark && spare <= end - chunk && (!after || !*after))
		return end - spare - chunk;
	add_fault(m, chunk, 0, "the program wrote past its end");
	return end - chunk;
}

static void add_free(struct musl *m, u64 start, u64 size)
{
	m->heap->free += size;
	if (size >= m->target->page_size)
		ranges_add(&m->heap->holes, start, start + size);
}

static int walk_group(struct musl *m, const struct group *group, u32 depth, struct error *err);

static int walk_nested(struct musl *m, u64 address, u64 room, u32 depth, struct error *err)
{
	struct group group;

	if (depth < MAX_NESTING && read_group(m, window_word(&m->memory, address), &group) &&
	    group.address == address && group.length <= room)
		return walk_group(m, &group, depth + 1, err);
	add_fault(m, address, room, "a group's pointer to its record is not valid");
	return 0;
}

static int walk_slot(struct musl *m, const struct group *group, u32 index, u32 depth,
		     struct error *err)
{
	u64 start = group->address + GROUP_HEADER + index * group->stride, chunk, size;
	struct range slot = { start, start + group->stride - HEADER };
	u32 header;

	if (group->free_slots & BIT(index)) {
		add_free(m, start, group->stride);
		return 0;
	}
	chunk = find_chunk(m, group, index, slot);
	header = header_of(m, chunk);
	if (!window_at(&m->memory, chunk - sizeof(u64), sizeof(u64))) {
		add_fault(m, chunk, group->stride, NULL);
	} else if ((header & ~0xffu) == FREED_HEADER) {
		/* free() may wait for the lock before it updates the mask. */
		add_free(m, start, group->stride);
	} else if (!header_suits(m, group, index, chunk, header) ||
		   header_mark(header) > MARK_GROUP) {
		add_fault(m, chunk, group->stride, "its header is not valid");
	} else if (header_mark(header) == MARK_GROUP) {
		return walk_nested(m, chunk, slot.end + HEADER - chunk, depth, err);
	} else {
		size = chunk_length(m, chunk, header_mark(header), slot.end);
		m->previous = chunk;
		return malloc_add_chunk(m->heap, chunk, MAX(size, 1), err);
	}
	return 0;
}

static int walk_group(struct musl *m, const struct group *group, u32 depth, struct error *err)
{
	int ret = 0;

	m->previous = depth ? m->previous : 0;
	for (u32 i = 0; !ret && i < group->nr_slots; i++)
		ret = walk_slot(m, group, i, depth, err);
	return ret;
}

/* Groups overlap only in a damaged heap. */
static int musl_walk(struct target *target, struct malloc_heap *heap, struct error *err)
{
	struct musl *m = heap->private;
	u64 end = 0;
	int ret = 0;

	if (m->broken_page)
		add_fault(m, m->broken_page, 0,
			  window_at(&m->records, m->broken_page, PAGE_BYTES) ||
					  (!heap->lacks_data && !target->memory_cut)
				  ? "a page of musl's records is not valid"
				  : NULL);
	for (size_t i = 0; !ret && i < m->groups.len; i++) {
		const struct group *group = &m->groups.items[i];

		if (group->address < end)
			continue;
		end = group->address + group->length;
		ret = walk_group(m, group, 0, err);
	}
	return ret;
}

static const struct allocator_ops musl_allocator = {
	.name = "musl",
	.survey = musl_survey,
	.walk = musl_walk,
};
REGISTER_ALLOCATOR(musl_allocator);
