#include "plugins/runtimes/hotspot/gc/parallel_summary.h"

#define WORD 8
/*
 * A stretch is what the collector calls a region. A GC thread fills one at a time, and updates the
 * references in the objects that it copies.
 */
#define STRETCH_BYTES (512 * KiB)
#define SIZE_MASK     (BIT(27) - 1)
#define CLAIMED	      (0x8u << 27)
#define COMPLETED     (0xcu << 27)

/* ParMarkBitMap */
struct raw_bitmap {
	u64 start, words;
	u64 firsts, nr_firsts, lasts, nr_lasts;
};

/* ParallelCompactData */
struct raw_summary {
	u64 start, space, reserved_bytes;
	u64 stretches, count;
};

/* ParallelCompactData::RegionData */
struct raw_stretch {
	u64 destination, source, overhang_address;
	u32 overhang_words; /* of an object that starts in an earlier stretch */
	u32 state_and_words;
	u64 shadow;
};

struct summary {
	struct heap *heap;
	u64 start;
	u32 grain; /* the bytes that a bit stands for */
	struct cursor firsts, lasts, stretches;
};

static struct cursor whole(const struct summary *s, u64 address, u64 size)
{
	struct cursor bytes = target_dumped(s->heap->target, address, size);

	return bytes.len == size ? bytes : (struct cursor){};
}

static void try_candidate(struct summary *s, u64 address, u64 heap_bytes)
{
	struct target *target = s->heap->target;
	u64 bits = heap_bytes / s->grain, count = DIV_ROUND_UP(heap_bytes, STRETCH_BYTES);
	struct raw_summary summary;
	struct raw_bitmap bitmap;

	if (target_read(target, address, &bitmap, sizeof(bitmap)) &&
	    bitmap.words == heap_bytes / WORD && bitmap.nr_firsts == bits &&
	    bitmap.nr_lasts == bits) {
		s->firsts = whole(s, bitmap.firsts, bits / 64 * WORD);
		s->lasts = whole(s, bitmap.lasts, bits / 64 * WORD);
	}
	if (target_read(target, address, &summary, sizeof(summary)) && summary.count == count &&
	    summary.reserved_bytes >= count * sizeof(struct raw_stretch))
		s->stretches = whole(s, summary.stretches, count * sizeof(struct raw_stretch));
}

/* All zero outside the heap. */
static struct raw_stretch stretch_at(const struct summary *s, u64 address)
{
	u64 index = (address - s->start) / STRETCH_BYTES;
	struct raw_stretch stretch = {};

	if (index < s->stretches.len / sizeof(stretch))
		memcpy(&stretch, s->stretches.data + index * sizeof(stretch), sizeof(stretch));
	return stretch;
}

/* How many stretches of a range have reached @state. *@all is set to their total number. */
static u64 count_stretches(const struct summary *s, u64 start, u64 size, u32 state, u64 *all)
{
	u64 found = 0;

	*all = 0;
	for (u64 at = start; at - start < size; ++*all) {
		found += stretch_at(s, at).state_and_words >= state;
		at += STRETCH_BYTES - (at - s->start) % STRETCH_BYTES;
	}
	return found;
}

/* The address of the first bit that is set from @address on, or the end of the map. */
static u64 next_bit(const struct summary *s, struct cursor map, u64 address)
{
	u64 bit = (address - s->start) / s->grain;

	while (bit < map.len * 8) {
		u64 bits = load64(map.data + bit / 64 * WORD) >> bit % 64;

		if (bits)
			return s->start + (bit + __builtin_ctzll(bits)) * s->grain;
		bit = ALIGN(bit + 1, 64);
	}
	return s->start + map.len * 8 * s->grain;
}

/* An object that is copied into several stretches is updated last of all. */
static void add_object(const struct summary *s, struct move move)
{
	u64 all, completed = count_stretches(s, move.to, move.size, COMPLETED, &all), sources;

	if (completed == all) {
		move.lies = AT_DESTINATION;
		move.era = all == 1 ? ERA_NEW : ERA_UNKNOWN;
	} else if (move.to != move.from) {
		move.lies = count_stretches(s, move.from, move.size, CLAIMED, &sources) ? NOWHERE
											: AT_SOURCE;
		move.era = ERA_OLD;
	}
	if (heap_size_at(s->heap, move.lies == AT_SOURCE ? move.from : move.to) != move.size)
		move.lies = NOWHERE;
	heap_add_move(s->heap, move);
}

/* The objects of a full stretch keep their relative offsets, as in the dense prefix. */
static void add_objects(const struct summary *s)
{
	u64 end = s->start + s->firsts.len * 8 * s->grain, base = 0, to = 0, size;
	struct raw_stretch stretch = {};

	for (u64 from = next_bit(s, s->firsts, s->start); from < end;
	     from = next_bit(s, s->firsts, from + size)) {
		size = next_bit(s, s->lasts, from) + s->grain - from;
		if (from - base >= STRETCH_BYTES) {
			base = from - (from - s->start) % STRETCH_BYTES;
			stretch = stretch_at(s, base);
			to = stretch.destination + (u64)stretch.overhang_words * WORD;
		}
		if (stretch.overhang_words + (stretch.state_and_words & SIZE_MASK) ==
		    STRETCH_BYTES / WORD)
			to = stretch.destination + (from - base);
		add_object(s, (struct move){ from, to, size });
		to += size;
	}
}

bool parallel_list_moves(struct heap *heap, struct range reserved, const struct u64_vec *candidates)
{
	struct summary s = { heap, reserved.start, heap->runtime.encoding.alignment };
	u64 bytes = reserved.end - reserved.start, all;

	vec_for_each(candidate, candidates)
		try_candidate(&s, *candidate, bytes);
	if (!s.firsts.len || !s.lasts.len || !s.stretches.len)
		return false;
	/* Nothing moves before a stretch is claimed, and the summary is not final until then. */
	if (count_stretches(&s, s.start, bytes, CLAIMED, &all))
		add_objects(&s);
	return true;
}
