/* What the objects of each type show of its words: which bits they use, and which types they point to. */
#include "plugins/runtimes/coreclr/salvage/salvage.h"

#define OBJECTS_SEEN  2000
#define ELEMENTS_SEEN 256
#define MAX_SLOTS     256
#define MAX_ALL_SLOTS (1u << 22)
/* Garbage may point anywhere, so a target counts if one in so many references leads to it. */
#define LEAST_SHARE 8

static u32 count_slots(const struct type *type)
{
	if (type->elem_size)
		return type->elem_size % sizeof(u64) ? 0 : type->elem_size / sizeof(u64);
	return (MAX(type->base_size, (u32)CLR_MIN_OBJECT) - CLR_HEADER_SIZE - CLR_FIRST_FIELD) /
	       sizeof(u64);
}

static void add_target(struct seen_slot *slot, struct seen_type *type)
{
	u32 i = 0;

	slot->nr_refs++;
	while (i < slot->nr_targets && slot->targets[i].type != type)
		i++;
	if (i == MAX_TARGETS)
		return;
	slot->nr_targets += i == slot->nr_targets;
	slot->targets[i].type = type;
	slot->targets[i].count++;
}

static void see_words(struct matcher *m, struct seen_type *seen, const struct object *object,
		      u64 offset)
{
	struct heap *heap = m->shapes.clr->heap;

	for (u32 i = 0; i < seen->nr_slots; i++, offset += sizeof(u64)) {
		struct seen_type *type;
		struct object target;
		u64 word;

		if (!object_read(heap, object, offset, FIELD_U64, &word))
			return;
		seen->slots[i].bits |= word;
		type = word && object_at(heap, word, &target) ? seen_type(m, target.type) : NULL;
		if (type)
			add_target(&seen->slots[i], type);
	}
}

static void see_object(struct matcher *m, struct seen_type *seen, const struct object *object)
{
	/* An odd step, since the entries of a hash table may alternate. */
	u32 step = object->length / ELEMENTS_SEEN | 1;

	if (!object->type->elem_size)
		see_words(m, seen, object, CLR_FIRST_FIELD);
	else
		for (u64 i = 0; seen->nr_slots && i < object->length;
		     i += i < ELEMENTS_SEEN ? 1 : step)
			see_words(m, seen, object, element_offset(object->type, i));
}

/* Drop the rare targets of each slot, and count the others in their types' shares. */
static double weigh_slots(struct seen_type *seen)
{
	double total = 0;

	for (struct seen_slot *slot = seen->slots; slot < seen->slots + seen->nr_slots; slot++) {
		u32 kept = 0;

		for (u32 i = 0; i < slot->nr_targets; i++) {
			if (slot->targets[i].count * LEAST_SHARE < slot->nr_refs)
				continue;
			slot->targets[i].type->share++;
			slot->targets[kept++] = slot->targets[i];
		}
		slot->nr_targets = kept;
		total += kept;
	}
	return total;
}

static void see_statics(struct matcher *m, const struct object *array)
{
	const struct heap *heap = m->shapes.clr->heap;

	for (u64 i = 0; i < array->length; i++) {
		struct static_slot slot = { array->address + element_offset(array->type, i) };
		struct object value;

		if (object_read(heap, array, element_offset(array->type, i), FIELD_U64,
				&slot.target) &&
		    object_at(heap, slot.target, &value))
			slot.seen = seen_type(m, value.type);
		vec_push(&m->statics, slot);
	}
}

static void extend_reach(struct seen_type *seen)
{
	for (struct seen_slot *slot = seen->slots; slot < seen->slots + seen->nr_slots; slot++)
		for (u32 i = 0; i < slot->nr_targets; i++)
			seen->reach =
				MAX(seen->reach, MIN(slot->targets[i].type->reach + 1, MAX_REACH));
}

void match_observe(struct matcher *m)
{
	struct clr *clr = m->shapes.clr;
	struct heap *heap = clr->heap;
	u64 all_slots = 0;
	struct object object;
	double total = 1;

	for_each_type(type, heap) {
		struct seen_type seen = {};

		if (type->count && type->runtime == &heap->runtime && !(type->flags & TYPE_FREE)) {
			seen.type = type;
			seen.nr_slots =
				all_slots < MAX_ALL_SLOTS ? MIN(count_slots(type), MAX_SLOTS) : 0;
			seen.slots =
				arena_alloc(&clr->arena, (seen.nr_slots + 1) * sizeof(*seen.slots));
			all_slots += seen.nr_slots;
		}
		vec_push(&m->types, seen);
	}
	for_each_object(object, heap, ALL_OBJECTS) {
		struct seen_type *seen = seen_type(m, object.type);

		if (seen && seen->nr_objects < OBJECTS_SEEN) {
			seen->nr_objects++;
			see_object(m, seen, &object);
		}
		if (salvage_is_array_of_statics(heap, &object))
			see_statics(m, &object);
	}
	vec_for_each(seen, &m->types)
		if (seen->type)
			total += weigh_slots(seen);
	for (u32 i = 0; i < MAX_REACH; i++)
		vec_for_each(seen, &m->types)
			if (seen->type)
				extend_reach(seen);
	vec_for_each(seen, &m->types)
		seen->share = MAX(seen->share, 1.0) / total;
}
