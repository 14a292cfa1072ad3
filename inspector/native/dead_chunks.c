#include "inspector/native/dead_chunks.h"

#include <ctype.h>

#include "inspector/base/bigmem.h"
#include "inspector/graph/mark.h"
#include "inspector/native/internal.h"

/* A size has its own group if one in this many of the lost chunks of its type has it. */
#define COMMON_SHARE 10
#define LEAST_ALIKE  10
/* A group's contents are classified from the first bytes of its first chunks. */
#define SAMPLED_CHUNKS 64
#define SAMPLED_BYTES  128
#define LEAST_TEXT     8
/* A chunk that was never written to still begins with the links of malloc's free list. */
#define STALE_BYTES 32
/* Fewer lost bytes are not worth a search for disguised pointers. */
#define LEAST_SOUGHT MiB
/* This many unreferenced chunks show that they leaked one by one, so cycles are not searched. */
#define ENOUGH_HEADS 10000

enum look {
	LOOK_BINARY,
	LOOK_TEXT,
	LOOK_WIDE_TEXT,
	LOOK_ZEROS,
	LOOK_POINTERS,
	NR_LOOKS,
};

static const char *const look_names[] = { "binary data", "text", "UTF-16 text", "zeros",
					  "data with pointers" };

struct tally {
	struct lost_group group;
	u64 looks[NR_LOOKS], held;
};

struct sorter {
	struct heap *heap;
	struct dead_chunks *dead;
	u64 *taken, *pointed_to; /* bitmaps, by position */
	u64 *seen;		 /* likewise, for find_cycles() */
	u64 nr_lost, lost_bytes, nr_pointed_to;
	struct u64_vec stack, starts;
	VEC(struct tally) tallies;
	struct hashmap tally_of; /* by type and size */
};

static void take(void *context, u64 pos, u64 offset, enum aim aim)
{
	struct sorter *s = context;

	if (map_marked(s->heap->map, pos) || test_bit(s->taken, pos))
		return;
	set_bit(s->taken, pos);
	vec_push(&s->stack, pos);
}

/* Give @row the dead chunks that the one at @pos leads to, and that no one has taken. */
static void take_all_from(struct sorter *s, u64 pos, struct undisposed *row)
{
	struct object chunk;

	take(s, pos, 0, AIM_START);
	while (s->stack.len) {
		object_load(s->heap, s->stack.items[--s->stack.len], &chunk);
		row->bytes += chunk.size;
		residency_add(&row->residency, s->heap, &chunk);
		scan_chunk(s->heap, &chunk, take, s);
	}
}

static bool is_dead_claim(const struct heap *heap, const struct hidden_edge *edge)
{
	return map_extent_of_pos(heap->map, edge->to)->runtime == heap->chunks->runtime &&
	       !map_marked(heap->map, edge->to);
}

static void find_undisposed(struct sorter *s)
{
	struct hashmap row_of = {};

	vec_for_each(edge, &s->heap->roots.hidden_edges) {
		struct undisposed *row;
		struct object holder;

		if (!is_dead_claim(s->heap, edge) ||
		    !(*chunk_place(s->heap, edge->to) & CHUNK_OWNED))
			continue;
		object_load(s->heap, edge->from, &holder);
		if (hashmap_index(&row_of, holder.type->id, row_of.len) == s->dead->undisposed.len)
			vec_push(&s->dead->undisposed, (struct undisposed){ holder.type });
		row = &s->dead->undisposed.items[hashmap_index(&row_of, holder.type->id, 0)];
		if (!row->count || vec_last(&row->objects) != holder.address)
			vec_push(&row->objects, holder.address);
		row->count = row->objects.len;
		take_all_from(s, edge->to, row);
	}
	hashmap_free(&row_of);
}

/* Whether the bytes begin with printable characters of @width bytes, and have no others before a NUL. */
static bool is_text(struct cursor bytes, u32 width)
{
	size_t length = 0;

	for (; (length + 1) * width <= bytes.len; length++) {
		const u8 *unit = bytes.data + length * width;

		if (!unit[0] || (width > 1 && unit[1]) || !(isprint(*unit) || isspace(*unit)))
			return !unit[0] && length >= LEAST_TEXT;
	}
	return length >= LEAST_TEXT;
}

static enum look look_of(struct heap *heap, const struct object *chunk)
{
	struct cursor bytes = chunk_bytes(heap, chunk);
	bool zeros = true, pointers = false;

	bytes.len = MIN(bytes.len, SAMPLED_BYTES);
	if (is_text(bytes, 1))
		return LOOK_TEXT;
	if (is_text(bytes, 2))
		return LOOK_WIDE_TEXT;
	cursor_seek(&bytes, bytes.len == SAMPLED_BYTES ? STALE_BYTES : 0);
	while (cursor_left(&bytes) >= sizeof(u64)) {
		u64 word = cursor_u64(&bytes);

		zeros &= !word;
		pointers |= !!target_segment(heap->target, word);
	}
	if (pointers)
		return LOOK_POINTERS;
	return zeros && bytes.len ? LOOK_ZEROS : LOOK_BINARY;
}

/* A buffer or a mapping is known only by a pointer to it, and may have been freed since. */
static bool is_lost(const struct sorter *s, const struct object *chunk)
{
	return !test_bit(s->taken, chunk->pos) && type_is_mallocs(chunk->type);
}

static void note_pointed_to(void *context, u64 pos, u64 offset, enum aim aim)
{
	struct sorter *s = context;

	if (map_marked(s->heap->map, pos) || test_bit(s->pointed_to, pos))
		return;
	set_bit(s->pointed_to, pos);
	s->nr_pointed_to++;
}

static struct tally *tally_of(struct sorter *s, const struct object *chunk)
{
	u64 size = type_is_by_size(chunk->type) ? chunk->size : 0;
	size_t index = hashmap_index(&s->tally_of, size << LISTED_TYPE_BITS | chunk->type->id,
				     s->tallies.len);

	if (index == s->tallies.len)
		vec_push(&s->tallies,
			 (struct tally){ { chunk->type, size, .example = chunk->address } });
	return &s->tallies.items[index];
}

static void mark_pointed_to(struct sorter *s, const struct object *chunk)
{
	s->nr_lost++;
	s->lost_bytes += chunk->size;
	scan_chunk(s->heap, chunk, note_pointed_to, s);
}

static void count_lost(struct sorter *s, const struct object *chunk)
{
	struct tally *tally = tally_of(s, chunk);

	if (tally->group.count++ < SAMPLED_CHUNKS)
		tally->looks[look_of(s->heap, chunk)]++;
	tally->group.bytes += chunk->size;
	tally->group.heads += !test_bit(s->pointed_to, chunk->pos);
	residency_add(&s->dead->lost_residency, s->heap, chunk);
	s->dead->lost_bytes += chunk->size;
}

static void for_each_lost(struct sorter *s, void (*visit)(struct sorter *, const struct object *))
{
	struct object chunk;

	vec_for_each(extent, &s->heap->map->extents) {
		if (extent->runtime != s->heap->chunks->runtime)
			continue;
		for_each_object_in(chunk,
				   objects_in_range(s->heap, extent->start,
						    extent->start + extent->size, DEAD_OBJECTS))
			if (is_lost(s, &chunk))
				visit(s, &chunk);
	}
}

static void see(void *context, u64 pos, u64 offset, enum aim aim)
{
	struct sorter *s = context;

	if (map_marked(s->heap->map, pos) || test_bit(s->taken, pos) || test_bit(s->seen, pos))
		return;
	set_bit(s->seen, pos);
	vec_push(&s->stack, pos);
}

/* False if an earlier search has come to the chunk at @pos. */
static bool search_from(struct sorter *s, u64 pos)
{
	struct object chunk;

	if (test_bit(s->seen, pos))
		return false;
	see(s, pos, 0, AIM_START);
	while (s->stack.len) {
		object_load(s->heap, s->stack.items[--s->stack.len], &chunk);
		scan_chunk(s->heap, &chunk, see, s);
	}
	return true;
}

static void note_start(struct sorter *s, const struct object *chunk)
{
	if (search_from(s, chunk->pos))
		vec_push(&s->starts, chunk->pos);
}

/*
 * Make one chunk of each lost cycle a head, unless another lost chunk leads into the cycle. No search
 * leads to the start of a later one. So when they are run again from last to first, only heads are new.
 */
static void find_cycles(struct sorter *s)
{
	for_each_lost(s, note_start);
	memset(s->seen, 0, bitmap_bytes(s->heap->map->nr_positions));
	for (size_t i = s->starts.len; i--;)
		if (search_from(s, s->starts.items[i]))
			clear_bit(s->pointed_to, s->starts.items[i]);
}

static bool take_disguised(void *context, u64 pos, u64 slot)
{
	struct sorter *s = context;
	struct disguised *disguised = &s->dead->disguised;
	struct undisposed row = {};
	struct object chunk;

	object_load(s->heap, pos, &chunk);
	if (map_marked(s->heap->map, pos) || !is_lost(s, &chunk))
		return false;
	take_all_from(s, pos, &row);
	disguised->count++;
	disguised->bytes += row.bytes;
	if (row.bytes > disguised->most_bytes) {
		disguised->most_bytes = row.bytes;
		disguised->type = chunk.type;
		disguised->slot = slot;
	}
	return true;
}

/* Boyer and Moore's majority vote. ->held is the lead of the holder. */
static void vote(struct tally *tally, struct type *holder, u64 votes)
{
	if (tally->group.holder == holder) {
		tally->held += votes;
	} else if (tally->held >= votes) {
		tally->held -= votes;
	} else {
		tally->group.holder = holder;
		tally->held = votes - tally->held;
	}
}

/* A dead object without a finalizer leaks its chunk, but identifies it until it is collected. */
static void find_holders(struct sorter *s)
{
	vec_for_each(edge, &s->heap->roots.hidden_edges) {
		struct object holder, chunk;

		if (!is_dead_claim(s->heap, edge))
			continue;
		object_load(s->heap, edge->from, &holder);
		object_load(s->heap, edge->to, &chunk);
		if (!is_lost(s, &chunk) || holder.type->elem_size)
			continue;
		vote(tally_of(s, &chunk), holder.type, 1);
	}
}

static void add_tally(struct tally *sum, const struct tally *tally)
{
	sum->group.size = 0;
	sum->group.count += tally->group.count;
	sum->group.bytes += tally->group.bytes;
	sum->group.heads += tally->group.heads;
	for (enum look look = 0; look < NR_LOOKS; look++)
		sum->looks[look] += tally->looks[look];
	vote(sum, tally->group.holder, tally->held);
}

static void merge_rare_sizes(struct sorter *s)
{
	struct hashmap counts = {}, rest = {};

	vec_for_each(tally, &s->tallies)
		*hashmap_slot(&counts, tally->group.type->id) += tally->group.count;
	vec_for_each(tally, &s->tallies) {
		u32 id = tally->group.type->id;
		struct tally **sum;

		if (tally->group.count >= LEAST_ALIKE &&
		    tally->group.count * COMMON_SHARE >= *hashmap_find(&counts, id))
			continue;
		sum = (struct tally **)hashmap_pointer_slot(&rest, id);
		if (*sum) {
			add_tally(*sum, tally);
			tally->group.count = 0;
		}
		*sum = *sum ?: tally;
	}
	hashmap_free(&counts);
	hashmap_free(&rest);
}

static void add_group(struct dead_chunks *dead, const struct tally *tally)
{
	struct lost_group group = tally->group;
	enum look usual = 0;

	for (enum look look = 0; look < NR_LOOKS; look++)
		usual = tally->looks[look] > tally->looks[usual] ? look : usual;
	if (type_is_by_size(group.type))
		group.contents = look_names[usual];
	if (tally->held < LEAST_ALIKE)
		group.holder = NULL;
	vec_push(&dead->lost, group);
}

static int compare_lost(const void *left, const void *right)
{
	const struct lost_group *a = left, *b = right;

	return COMPARE(b->bytes, a->bytes) ?: COMPARE(a->example, b->example);
}

static int compare_undisposed(const void *left, const void *right)
{
	const struct undisposed *a = left, *b = right;

	return COMPARE(b->bytes, a->bytes) ?: COMPARE(a->objects.items[0], b->objects.items[0]);
}

static void sort_dead(struct sorter *s)
{
	find_undisposed(s);
	for_each_lost(s, mark_pointed_to);
	if (s->lost_bytes >= LEAST_SOUGHT)
		find_disguised_pointers(s->heap, take_disguised, s);
	if (s->nr_lost < s->nr_pointed_to + ENOUGH_HEADS)
		find_cycles(s);
	for_each_lost(s, count_lost);
	find_holders(s);
	merge_rare_sizes(s);
	vec_for_each(tally, &s->tallies)
		if (tally->group.count)
			add_group(s->dead, tally);
	vec_sort(&s->dead->lost, compare_lost);
	vec_sort(&s->dead->undisposed, compare_undisposed);
}

static void drop_dead_chunks(struct heap *heap)
{
	struct dead_chunks *dead = heap->chunks->dead;

	vec_for_each(row, &dead->undisposed)
		vec_free(&row->objects);
	vec_free(&dead->undisposed);
	vec_free(&dead->lost);
}

int heap_dead_chunks(struct heap *heap, const struct dead_chunks **dead, struct error *err)
{
	struct sorter s = { heap };
	int ret = heap_mark(heap, err);

	if (!ret && !heap->chunks->dead) {
		s.taken = big_alloc(bitmap_bytes(heap->map->nr_positions), 1, err);
		s.pointed_to = big_alloc(bitmap_bytes(heap->map->nr_positions), 1, err);
		s.seen = big_alloc(bitmap_bytes(heap->map->nr_positions), 1, err);
		ret = s.taken && s.pointed_to && s.seen ? 0 : -ENOMEM;
	}
	if (!ret && !heap->chunks->dead) {
		s.dead = heap->chunks->dead = arena_alloc(&heap->arena, sizeof(*s.dead));
		heap_on_close(heap, drop_dead_chunks);
		sort_dead(&s);
	}
	big_free(s.taken);
	big_free(s.pointed_to);
	big_free(s.seen);
	vec_free(&s.starts);
	vec_free(&s.stack);
	vec_free(&s.tallies);
	hashmap_free(&s.tally_of);
	*dead = heap->chunks->dead;
	return ret;
}

void describe_lost(struct strbuf *out, struct heap *heap, const struct lost_group *group)
{
	if (!group->contents)
		strbuf_puts(out, type_name(heap, group->type));
	else if (group->size)
		strbuf_printf(out, "%s bytes of %s", format_count(group->size).text,
			      group->contents);
	else
		strbuf_printf(out, "about %s of %s", format_bytes(group->bytes / group->count).text,
			      group->contents);
}
