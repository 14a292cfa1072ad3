/*
 * From the staging buffer to a target. The areas lie end to end in one reservation, so neighbours
 * stay neighbours. What nothing is put into reads as zeros and costs no memory, files are mapped
 * rather than read, and long runs of staged pages are moved by their page tables.
 */
#include <sys/mman.h>
#include <sys/stat.h>

#include "inspector/target/module.h"
#include "plugins/live/copy.h"

#define LEAST_MOVED_BYTES (64 * KiB)
/* Each move splits a mapping of ours, and the kernel allows about 65,000. */
#define MAX_MOVES 16384
/* Shorter holes do not get a segment of their own, which would cut a stack in two. */
#define LEAST_INNER_HOLE_BYTES	 (64 * MiB)
#define LEAST_LEADING_HOLE_BYTES MiB

struct reservation {
	u8 *data;
	u64 size;
};

struct layout {
	struct copy *copy;
	struct target *target;
	bool sketch;
	size_t next_piece, next_unreadable;
	u32 moves;

	/* Of the area in hand. */
	const struct area *area;
	u8 *place;
	u32 flags;
	u64 listed; /* the address up to which it has its segments */
};

static void release(void *data)
{
	const struct reservation *reservation = data;

	munmap(reservation->data, reservation->size);
}

static u8 *place_of(const struct layout *l, u64 address)
{
	return l->place + (address - l->area->start);
}

/* Add a segment for the area's bytes up to @start, and one with @data from there to @end. */
static void list_apart(struct layout *l, u64 start, u64 end, const u8 *data, u32 flags)
{
	target_add_segment(l->target, l->listed, start, place_of(l, l->listed), l->flags);
	target_add_segment(l->target, start, end, data, l->flags | flags);
	l->listed = end;
}

/* Add a range of which nothing was copied. In a file, the bytes before @file_end are mapped. */
static void list_hole(struct layout *l, u64 start, u64 end, u64 file_end)
{
	enum area_kind kind = l->area->kind;
	u64 least = start == l->area->start ? LEAST_LEADING_HOLE_BYTES : LEAST_INNER_HOLE_BYTES;

	if (kind == AREA_ANONYMOUS || kind == AREA_SHARED) {
		if (end - start >= least)
			list_apart(l, start, end, place_of(l, start), SEGMENT_UNTOUCHED);
	} else if (MAX(start, file_end) < end) {
		list_apart(l, MAX(start, file_end), end, NULL, 0);
	}
}

static bool move_pages(struct layout *l, u8 *from, u8 *to, u64 size)
{
	if (size < LEAST_MOVED_BYTES || l->moves++ >= MAX_MOVES ||
	    mremap(from, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, to) == MAP_FAILED)
		return false;
	/* Fill the gap: the buffer is unmapped as a whole later, with anything mapped there. */
	(void)mmap(from, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	return true;
}

static void place_run(struct layout *l, const struct piece *run)
{
	const struct u64_vec *unreadable = &l->copy->unreadable;
	u8 *staged = l->copy->staging + run->staged;

	if (l->sketch) {
		list_apart(l, run->start, run->end, staged, 0);
		return;
	}
	if (!move_pages(l, staged, place_of(l, run->start), run->end - run->start))
		memcpy(place_of(l, run->start), staged, run->end - run->start);
	while (l->next_unreadable < unreadable->len &&
	       unreadable->items[l->next_unreadable] < run->end) {
		u64 page = unreadable->items[l->next_unreadable++];

		list_apart(l, page, page + host_page_size(), NULL, 0);
	}
}

/* Take the next pieces of the area, as far as they touch. */
static bool next_run(struct layout *l, struct piece *run)
{
	const struct piece *pieces = l->copy->pieces.items;
	size_t count = l->copy->pieces.len;

	if (l->next_piece == count || pieces[l->next_piece].area != l->area)
		return false;
	*run = pieces[l->next_piece++];
	while (l->next_piece < count && pieces[l->next_piece].area == l->area &&
	       pieces[l->next_piece].start == run->end)
		run->end = pieces[l->next_piece++].end;
	return true;
}

/* Returns the address up to which the area's file could be mapped into its place. */
static u64 map_file(const struct layout *l)
{
	const struct area *area = l->area;
	struct stat st;
	u64 size;

	if (area->kind != AREA_FILE || fstat(area->fd, &st) || (u64)st.st_size <= area->offset)
		return area->start;
	size = MIN(area->end - area->start, ALIGN(st.st_size - area->offset, host_page_size()));
	if (mmap(l->place, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE,
		 area->fd, area->offset) == MAP_FAILED)
		return area->start;
	return area->start + size;
}

static void place_area(struct layout *l)
{
	u64 at = l->area->start, end = l->area->end, file_end = map_file(l);
	struct piece run;

	l->listed = at;
	l->flags = l->area->flags;
	if (l->area->kind == AREA_FILE && !l->area->holds_heap)
		l->flags |= SEGMENT_DISPENSABLE;
	for (; next_run(l, &run); at = run.end) {
		l->flags = l->area->flags;
		list_hole(l, at, run.start, file_end);
		place_run(l, &run);
	}
	list_hole(l, at, end, file_end);
	list_apart(l, end, end, NULL, 0);
	l->place += end - l->area->start;
}

/* The descriptors lead to the files that are mapped, whatever becomes of the process and its paths. */
static void set_exact_paths(const struct copy *copy, struct target *target)
{
	vec_for_each(mapping, &target->mappings) {
		size_t i = vec_upper_bound(&copy->areas.list, start, mapping->start);
		const struct area *area = &copy->areas.list.items[i - 1];

		if (area->kind == AREA_FILE && !mapping->module->exact_path)
			mapping->module->exact_path =
				arena_printf(&target->arena, "/proc/self/fd/%d", area->fd);
	}
}

static int reserve(struct layout *l, struct error *err)
{
	struct reservation *reservation = arena_alloc(&l->target->arena, sizeof(*reservation));

	reservation->size = host_page_size();
	vec_for_each(area, &l->copy->areas.list)
		if (area->kind != AREA_SKIPPED)
			reservation->size += area->end - area->start;
	reservation->data = mmap(NULL, reservation->size, PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (reservation->data == MAP_FAILED)
		return error_errno(err, "cannot reserve %s of address space for %s",
				   format_bytes(reservation->size).text, l->target->name);
	/* A huge page for each stack's few bytes would add up. */
	madvise(reservation->data, reservation->size, MADV_NOHUGEPAGE);
	target_on_destroy(l->target, release, reservation);
	l->place = reservation->data;
	return 0;
}

int copy_lay_out(struct copy *copy, struct target *target, bool sketch, struct error *err)
{
	struct layout l = { copy, target, sketch };
	int ret = reserve(&l, err);

	if (ret)
		return ret;
	vec_sort(&copy->unreadable, compare_u64);
	vec_for_each(area, &copy->areas.list) {
		l.area = area;
		if (area->kind == AREA_SKIPPED)
			target_add_segment(target, area->start, area->end, NULL, area->flags);
		else
			place_area(&l);
		if (*area->path == '/')
			target_add_mapping(target, area->start, area->end, area->offset,
					   area->path);
	}
	if (!sketch)
		madvise(copy->staging, copy->capacity, MADV_DONTNEED);
	target_seal(target);
	set_exact_paths(copy, target);
	return 0;
}
