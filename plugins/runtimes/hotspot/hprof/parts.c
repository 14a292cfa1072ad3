/* The first pass over the items, on all threads. Whatever is rare is set aside, in order. */
#include "plugins/runtimes/hotspot/hprof/dump.h"

#define PART_BYTES (4 * MiB)

/* One thread's notes on the classes of the part that it is reading. */
struct class_notes {
	struct class_note {
		u32 least_gap;
		u32 count; /* of objects, as far as SAMPLED_MAPS */
	} * by_class;
	struct u32_vec met;
	struct counter counter; /* of all its parts */
};

static void cut_into_parts(struct dump *dump)
{
	const struct hprof *file = &dump->file;
	u64 bytes = PART_BYTES;

	for (size_t i = 0; i < file->segments.len; i++) {
		if (bytes >= PART_BYTES) {
			vec_push(&dump->parts, (struct dump_part){ .start = { file, i } });
			bytes = 0;
		}
		bytes += file->segments.items[i].len;
		vec_last(&dump->parts).start.end_segment = i + 1;
	}
}

/* An id is an address. Objects are mostly written in that order, but classes apart from them. */
static void note_gap(const struct dump *dump, u32 *least_gap, u64 address, u64 next)
{
	size_t mirror;

	if (likely(*least_gap && next - address >= *least_gap) || next <= address)
		return;
	mirror = vec_upper_bound(&dump->classes, id, address);
	if (mirror < dump->classes.len)
		next = MIN(next, dump->classes.items[mirror].id);
	*least_gap = MIN(next - address, UINT32_MAX);
}

/* Returns the note on an instance's class, or NULL. */
static struct class_note *note_object(const struct dump *dump, struct dump_part *part,
				      struct class_notes *notes, const struct hprof_item *item)
{
	const struct dump_class *class = dump_class(dump, item->class);
	struct class_note *note;

	if (unlikely(!class)) {
		notes->counter.tally.failed = true;
		return NULL;
	}
	counter_add(&notes->counter, item, class - dump->classes.items);
	note = &notes->by_class[class - dump->classes.items];
	if (unlikely(class->role) && item->tag == HPROF_INSTANCE &&
	    (class->role != ROLE_HASH_MAP || note->count < SAMPLED_MAPS))
		vec_push(&part->rare, *item);
	if (unlikely(note->count < SAMPLED_MAPS) && !note->count++)
		vec_push(&notes->met, class - dump->classes.items);
	return item->tag == HPROF_INSTANCE ? note : NULL;
}

static void hand_in(struct dump *dump, struct class_notes *notes)
{
#pragma omp critical(hprof_notes)
	vec_for_each(index, &notes->met) {
		struct dump_class *class = &dump->classes.items[*index];
		u32 gap = notes->by_class[*index].least_gap;

		class->has_objects = true;
		if (gap && (!class->least_gap || gap < class->least_gap))
			class->least_gap = gap;
		notes->by_class[*index] = (struct class_note){};
	}
	notes->met.len = 0;
}

/* The first object after @part, which ends the gap behind its last one; or 0. */
static u64 next_id(const struct dump *dump, const struct dump_part *part)
{
	struct hprof_iter iter = part + 1 < dump->parts.items + dump->parts.len
					 ? part[1].start
					 : (struct hprof_iter){ &dump->file };
	struct hprof_item item;

	while (hprof_next(&iter, &item))
		if (hprof_is_object(&item))
			return item.id;
	return 0;
}

static void read_part(struct dump *dump, struct dump_part *part, struct class_notes *notes)
{
	u64 last = 0, count = 0, bits = 0, lowest = UINT64_MAX, highest = 0;
	struct hprof_iter iter = part->start;
	struct class_note *last_note = NULL;
	struct hprof_item item = {};
	u32 array_types = 0;

	while (hprof_next(&iter, &item)) {
		if (unlikely(!hprof_is_object(&item) || item.tag == HPROF_CLASS))
			vec_push(&part->rare, item);
		if (unlikely(!hprof_is_object(&item)))
			continue;
		if (last_note)
			note_gap(dump, &last_note->least_gap, last, item.id);
		last_note = NULL;
		if (item.tag == HPROF_PRIMITIVE_ARRAY) {
			array_types |= BIT(item.class);
			counter_add(&notes->counter, &item, item.class);
		} else if (item.tag != HPROF_CLASS) {
			last_note = note_object(dump, part, notes, &item);
		}
		last = item.id;
		count++;
		bits |= last;
		lowest = MIN(lowest, last);
		highest = MAX(highest, last);
	}
	if (last_note)
		note_gap(dump, &last_note->least_gap, last, next_id(dump, part));
	part->nr_objects = count;
	part->address_bits = bits;
	part->lowest = lowest;
	part->highest = highest;
	part->array_types = array_types;
	part->skipped = iter.skipped;
	hand_in(dump, notes);
}

void dump_read_parts(struct dump *dump)
{
	cut_into_parts(dump);
#pragma omp parallel if (dump->parts.len > 1)
	{
		struct class_notes notes = { xcalloc(dump->classes.len, sizeof(*notes.by_class)),
					     .counter = { dump } };

#pragma omp for schedule(dynamic)
		for (size_t i = 0; i < dump->parts.len; i++)
			read_part(dump, &dump->parts.items[i], &notes);
		counter_finish(&notes.counter, &dump->tally);
		free(notes.by_class);
		vec_free(&notes.met);
	}
}

bool dump_find_item(const struct dump *dump, u64 id, enum hprof_tag tag, struct hprof_item *found)
{
	struct hprof_item item = {};

	vec_for_each(part, &dump->parts) {
		struct hprof_iter iter = part->start;

		while (id && id >= part->lowest && id <= part->highest &&
		       hprof_next(&iter, &item)) {
			if (item.id == id && item.tag == tag) {
				*found = item;
				return true;
			}
		}
	}
	return false;
}
