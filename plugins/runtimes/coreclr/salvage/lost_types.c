/*
 * The method tables that were made last lie last in a core, and the program's own are among them.
 * The layout of such a type is learnt from its instances: two passes measure how far each lies from
 * the next object, and a third sees which of their words point to objects.
 */
#include "inspector/base/progress.h"
#include "inspector/heap/map.h"
#include "plugins/runtimes/coreclr/salvage/salvage.h"

#define MAX_LOST_TYPES (1u << 17)
#define MAX_SAMPLES    32
/*
 * The runtime keeps caches of method tables in arrays of numbers. So once this many instances show a
 * type to be an array, the second pass takes no word within one for a header.
 */
#define SURE_INSTANCES 8
#define MAX_SLOTS      256
#define NO_LENGTH      UINT32_MAX
/* Objects that could be either arrays or not are taken for arrays above this size. */
#define LIKELY_ARRAY_SIZE 64

/* @count instances have this first field and this distance to the next object. */
struct sample {
	u64 distance, count;
	u32 length;
};

struct lost_type {
	struct sample samples[MAX_SAMPLES];
	u32 nr_samples;
	s64 string_votes; /* how many more instances are as long as a string would be than are not */
	u32 base_size, elem_size;
	u32 sure_elem_size; /* or 0 */
	/* By word of an instance or element: how many more pointed to an object than did not. */
	s64 *votes;
	u32 nr_slots;
};

/* The objects of one region, as far as the dump has them in one piece. */
struct sweep {
	struct clr *clr;
	const u8 *data;
	u64 start, end;
	bool sized; /* the last pass */
};

static u64 word_at(const struct sweep *s, u64 address)
{
	return load64(s->data + (address - s->start));
}

static bool is_lost_table(struct clr *clr, u64 address)
{
	struct table table;

	if (clr_is_lost_data(clr, address))
		return true;
	/* The table is in the dump, but the EEClass that would verify it is not. */
	return !table_read(clr, address, &table) && table.raw.base_size &&
	       table.raw.base_size < MiB &&
	       clr_is_lost_data(clr, table.raw.class_or_canonical & CLR_TABLE_MASK);
}

/* Whether @word may be the header of an object. Sets *@type, unless its method table is lost. */
static bool is_header(struct clr *clr, u64 word, const struct type **type)
{
	const struct type_slot *slot = type_lookup(&clr->heap->runtime, word);
	struct reader r = clr_reader(clr);

	*type = slot ? slot->type : NULL;
	if (slot || hashmap_find(&clr->salvage->lost_types, word & CLR_TABLE_MASK))
		return true;
	if (word % sizeof(u64) || !target_segment(clr->target, word) ||
	    salvage_region_at(clr, word))
		return false;
	if (!clr->free_table && read_u64(&r, word) == TABLE_FREE_HEAD)
		clr->free_table = word;
	if (is_lost_table(clr, word))
		return true;
	*type = heap_type(clr->heap, word);
	return *type;
}

/*
 * Any pointer into the lost memory looks like a header. So a new type is accepted only if the
 * padding before it, in the object header, is zero. It always is unless the GC has stored data
 * there.
 */
static bool may_begin_object(const struct sweep *s, u64 address)
{
	u64 word = address < s->end ? word_at(s, address) : 0;
	const struct type *type;

	return word && is_header(s->clr, word, &type) &&
	       (type || !(u32)word_at(s, address - CLR_HEADER_SIZE) ||
		hashmap_find(&s->clr->salvage->lost_types, word & CLR_TABLE_MASK));
}

/* An apparent header is really a field if another follows within the minimum object size. */
static u64 distance_to_next(const struct sweep *s, u64 address, u64 least)
{
	u64 next = MIN(address + least, s->end);

	while (next < s->end &&
	       (!may_begin_object(s, next) || may_begin_object(s, next + sizeof(u64[2]))))
		next += sizeof(u64);
	return next - address;
}

static void add_sample(struct lost_type *lost, u64 first_field, u64 distance)
{
	u32 length = first_field > INT32_MAX ? NO_LENGTH : first_field, i = 0;

	while (i < lost->nr_samples &&
	       (lost->samples[i].length != length || lost->samples[i].distance != distance))
		i++;
	if (i == MAX_SAMPLES)
		return;
	if (i == lost->nr_samples)
		lost->samples[lost->nr_samples++] = (struct sample){ distance, 0, length };
	lost->samples[i].count++;
}

static u64 size_of(u32 base_size, u32 elem_size, u32 length)
{
	return ALIGN(base_size + (u64)length * elem_size, sizeof(u64));
}

static u64 count_fits(const struct lost_type *lost, u32 base_size, u32 elem_size)
{
	u64 count = 0;

	for (const struct sample *s = lost->samples; s < lost->samples + lost->nr_samples; s++)
		if (size_of(base_size, elem_size, s->length) == s->distance)
			count += s->count;
	return count;
}

/* Free space may follow any instance, so the size is the one that most instances agree with. */
static void choose_size(struct lost_type *lost)
{
	u64 best_fixed = 0, best_array = 0, size = UINT32_MAX;
	u32 elem_size = 0;

	for (const struct sample *s = lost->samples; s < lost->samples + lost->nr_samples; s++) {
		u64 each = s->length && s->length != NO_LENGTH
				   ? (s->distance - CLR_MIN_OBJECT) / s->length
				   : 0;
		u64 fixed = count_fits(lost, s->distance, 0);
		u64 array = each && each <= UINT16_MAX ? count_fits(lost, CLR_MIN_OBJECT, each) : 0;

		if (fixed > best_fixed || (fixed == best_fixed && s->distance < size)) {
			best_fixed = fixed;
			size = s->distance;
		}
		if (array > best_array) {
			best_array = array;
			elem_size = each;
		}
	}
	if (best_array < best_fixed || (best_array == best_fixed && size <= LIKELY_ARRAY_SIZE))
		elem_size = 0;
	lost->elem_size = elem_size;
	lost->base_size = elem_size ? CLR_MIN_OBJECT : MIN(size, UINT32_MAX / 2 + 1);
	lost->sure_elem_size = best_array >= SURE_INSTANCES ? elem_size : 0;
}

static void prepare_votes(struct lost_type *lost, struct arena *arena)
{
	if (!lost->elem_size)
		lost->nr_slots =
			(lost->base_size - CLR_HEADER_SIZE - CLR_FIRST_FIELD) / sizeof(u64);
	else if (!(lost->elem_size % sizeof(u64)))
		lost->nr_slots = lost->elem_size / sizeof(u64);
	lost->nr_slots = lost->nr_samples ? MIN(lost->nr_slots, MAX_SLOTS) : 0;
	lost->votes = arena_alloc(arena, (lost->nr_slots + 1) * sizeof(*lost->votes));
}

static void vote(const struct sweep *s, struct lost_type *lost, u64 address, u64 size)
{
	u64 stride = lost->elem_size ?: size, end = address + size - CLR_HEADER_SIZE;

	for (u64 at = address + (lost->elem_size ? CLR_FIRST_ITEM : CLR_FIRST_FIELD);
	     lost->nr_slots && at + lost->nr_slots * sizeof(u64) <= end; at += stride) {
		for (u32 i = 0; i < lost->nr_slots; i++) {
			u64 word = word_at(s, at + i * sizeof(u64));

			if (word)
				lost->votes[i] +=
					!(word % sizeof(u64)) && salvage_region_at(s->clr, word)
						? 1
						: -1;
		}
	}
}

/* These return the size of the object at @address, or 0 if there is none. */
static u64 pass_lost_object(const struct sweep *s, u64 address)
{
	struct hashmap *types = &s->clr->salvage->lost_types;
	u64 table = word_at(s, address) & CLR_TABLE_MASK, size;
	u64 first_field = word_at(s, address + CLR_FIRST_FIELD);
	struct lost_type *lost = hashmap_pointer(types, table);

	if (!lost && (s->sized || types->len == MAX_LOST_TYPES))
		return 0;
	if (!lost) {
		lost = arena_alloc(&s->clr->arena, sizeof(*lost));
		*hashmap_pointer_slot(types, table) = lost;
	}
	if (!s->sized) {
		if (lost->sure_elem_size && first_field > INT32_MAX)
			return 0;
		size = distance_to_next(s, address,
					size_of(CLR_MIN_OBJECT, lost->sure_elem_size, first_field));
		add_sample(lost, first_field, size);
		lost->string_votes += size == size_of(CLR_STRING_SIZE, sizeof(u16), first_field) &&
						      first_field >> 32
					      ? 1
					      : -1;
		return size;
	}
	size = size_of(lost->base_size, lost->elem_size, first_field);
	if (size > s->end - address)
		return 0;
	vote(s, lost, address, size);
	s->clr->salvage->nr_lost_objects++;
	return size;
}

static u64 pass_object(const struct sweep *s, u64 address)
{
	u64 room = s->end - address, size;
	const struct type *type;

	if (room < CLR_MIN_OBJECT || !is_header(s->clr, word_at(s, address), &type))
		return 0;
	if (!type)
		return pass_lost_object(s, address);
	size = checked_size(type, s->data + (address - s->start), room);
	return size <= room ? size : 0;
}

/*
 * Returns the end of the last object. Past @young, a word that starts no object is stale data and
 * ends the sweep, unless it follows an object whose size may be wrong.
 */
static u64 sweep_piece(const struct sweep *s, u64 young, bool in_step)
{
	u64 last = 0, last_end = 0;

	for (u64 at = s->start, size; at < s->end; at += size ?: sizeof(u64)) {
		size = 0;
		if (!(u32)word_at(s, at))
			continue;
		if (in_step || (at > s->start && may_begin_object(s, at)))
			size = pass_object(s, at);
		if (size) {
			last = word_at(s, at) & CLR_TABLE_MASK;
			last_end = at + size;
		} else if (in_step && at >= young &&
			   (at == young || at - last_end >= CLR_MIN_OBJECT ||
			    !hashmap_find(&s->clr->salvage->lost_types, last))) {
			break;
		}
		in_step = size;
	}
	return last_end;
}

static void sweep_region(struct clr *clr, struct found_region *region, bool sized)
{
	struct range rest = { region->start, region->used };
	struct cursor piece;

	while ((piece = target_next_dumped(clr->target, &rest)).len && !interrupted()) {
		u64 start = rest.start - piece.len, end;
		struct sweep s = { clr, piece.data, start,
				   start + ALIGN_DOWN(piece.len, sizeof(u64)), sized };

		end = sweep_piece(&s, region->young, start == region->start);
		if (sized)
			region->end = MAX(region->end, end);
	}
}

static void find_strings(struct clr *clr)
{
	struct lost_type *best = NULL;

	hashmap_for_each(slot, &clr->salvage->lost_types) {
		struct lost_type *lost = slot->pointer;

		if (lost->string_votes > (best ? best->string_votes : MAX_SAMPLES)) {
			best = lost;
			clr->string_table = hashmap_key(slot);
		}
	}
	if (best)
		*best = (struct lost_type){ .base_size = CLR_STRING_SIZE,
					    .elem_size = sizeof(u16) };
}

static void sweep_regions(struct clr *clr, struct progress *progress, bool sized)
{
	vec_for_each(region, &clr->salvage->regions)
		if (progress_step(progress, 1))
			sweep_region(clr, region, sized);
}

static void measure(struct clr *clr, struct progress *progress)
{
	hashmap_for_each(slot, &clr->salvage->lost_types) {
		struct lost_type *lost = slot->pointer;

		*lost = (struct lost_type){ .sure_elem_size = lost->sure_elem_size };
	}
	sweep_regions(clr, progress, false);
	hashmap_for_each(slot, &clr->salvage->lost_types)
		choose_size(slot->pointer);
}

int salvage_learn_types(struct clr *clr, struct error *err)
{
	struct clr_salvage *salvage = clr->salvage;
	struct progress progress;

	progress_begin(&progress, "Recovering the heap", 3 * salvage->regions.len);
	measure(clr, &progress);
	if (salvage->lost_types.len)
		measure(clr, &progress);
	hashmap_for_each(slot, &salvage->lost_types) {
		struct lost_type *lost = slot->pointer;

		prepare_votes(lost, &clr->arena);
		salvage->nr_lost_types += lost->nr_samples > 0;
	}
	if (!clr->string_table)
		find_strings(clr);
	sweep_regions(clr, &progress, true);
	return progress_end(&progress, err);
}

bool salvage_describe_type(struct heap *heap, struct type *type)
{
	const struct lost_type *lost =
		hashmap_pointer(&clr_of(heap)->salvage->lost_types, type->key);
	struct ref_run *runs;
	u32 count = 0;

	if (!lost)
		return salvage_describe_shape(heap, type) || clr_describe_type(heap, type);
	runs = arena_alloc(&heap->arena, (lost->nr_slots + 1) * sizeof(*runs));
	for (u32 i = 0; i < lost->nr_slots; i++)
		if (lost->votes[i] > 0)
			runs[count++] = (struct ref_run){
				i * sizeof(u64) + (lost->elem_size ? 0 : CLR_FIRST_FIELD), 1
			};
	type->base_size = lost->base_size;
	type->elem_size = lost->elem_size;
	if (!lost->elem_size) {
		type->refs = runs;
		type->nr_refs = count;
		return true;
	}
	type->length_offset = CLR_LENGTH;
	type->flags = type->key == clr_of(heap)->string_table ? TYPE_STRING : 0;
	type->elem_offset = type->flags ? CLR_FIRST_CHAR : CLR_FIRST_ITEM;
	type->elem_refs = runs;
	type->nr_elem_refs = count;
	return true;
}

/* The threads' allocation contexts are unknown, but what is left of each is all zeros. */
u64 salvage_skip_zeros(struct heap *heap, u64 address, const u8 *data, u64 room)
{
	u64 size = 0;

	while (size + sizeof(u64) <= room && !load32(data + size))
		size += sizeof(u64);
	return size;
}

bool salvage_is_number(const struct clr *clr, u64 table, u32 slot)
{
	const struct lost_type *lost = hashmap_pointer(&clr->salvage->lost_types, table);

	return lost && slot < lost->nr_slots && lost->votes[slot] < 0;
}
