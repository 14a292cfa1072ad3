/* Whether a type's objects agree with a shape, and how unlikely that is to be chance. */
#include "plugins/runtimes/coreclr/salvage/salvage.h"

/* The odds are multiplied by this if only one type fits a field. */
#define DISTINCTIVE_ODDS 8
/* Odds are kept as whole numbers. */
#define ODDS_SCALE 256.0

/* Cached result for a type and a shape: they match below one depth, and differ from another on. */
union fit {
	u64 value;
	struct {
		u32 agrees_below, differs_from; /* the second is 0 if unknown */
	};
};

static bool has_ref_at(const struct shape *shape, u32 offset)
{
	vec_for_each(ref, &shape->refs)
		if (ref->offset == offset)
			return true;
	return false;
}

/* The bits of word @index that the fields of a class can set. */
static u64 usable_bits(const struct shape *shape, u32 index)
{
	u64 bits = 0;

	for (; shape; shape = shape->parent) {
		vec_for_each(field, &shape->fields) {
			u32 size = shape_is_held(field->shape) ? sizeof(u64) : field->shape->size;
			u32 start = MAX(field->offset, index * 8);
			u32 end = MIN(field->offset + size, index * 8 + 8);

			if (start >= end)
				continue;
			if (field->shape->kind == SHAPE_NUMBER &&
			    field->shape->code == ELEMENT_BOOLEAN)
				bits |= BIT(start % 8 * 8);
			else
				bits |= UINT64_MAX >> (64 - (end - start) * 8) << start % 8 * 8;
		}
	}
	return bits;
}

bool fit_layout(struct matcher *m, const struct seen_type *seen, struct shape *shape)
{
	const struct type *type = seen->type;
	bool is_array = shape->kind == SHAPE_ARRAY;
	const struct ref_run *runs = is_array ? type->elem_refs : type->refs;
	u32 count = is_array ? type->nr_elem_refs : type->nr_refs;

	if ((shape->has_layout != YES && !shape_lay_out(&m->shapes, shape)) ||
	    type->flags & TYPE_STRING ||
	    (is_array ? type->elem_size != shape->size
		      : type->elem_size || type->base_size != shape_base_size(shape)))
		return false;
	m->shapes.steps += (u64)count * shape->refs.len / 16;
	for (u32 i = 0; i < count; i++)
		if (!has_ref_at(shape, runs[i].offset - (is_array ? 0 : CLR_FIRST_FIELD)))
			return false;
	vec_for_each(ref, &shape->refs) {
		const struct seen_slot *slot = seen_slot(seen, ref);

		if (slot && slot->bits && !slot->nr_refs &&
		    salvage_is_number(m->shapes.clr, type->key, slot - seen->slots))
			return false;
	}
	for (u32 i = 0; !is_array && !shape->has_unsure_places && i < seen->nr_slots; i++)
		if (seen->slots[i].bits && !has_ref_at(shape, i * sizeof(u64)) &&
		    seen->slots[i].bits & ~usable_bits(shape, i))
			return false;
	return true;
}

bool fit_is_free(struct matcher *m, const struct shape *shape)
{
	if (shape->is_taken)
		return false;
	/*
	 * If the module's type map is in the dump, a non-generic class already has its method
	 * table.
	 */
	if (shape->assembly && shape->assembly->module && !shape->nr_arguments)
		return false;
	return shape_may_be_loaded(&m->shapes, shape);
}

bool fit_targets(struct matcher *m, struct seen_type *seen, struct shape *shape, u32 depth)
{
	vec_for_each(ref, &shape->refs) {
		const struct seen_slot *slot = seen_slot(seen, ref);

		for (u32 i = 0; slot && i < slot->nr_targets; i++)
			if (!fit_field(m, slot->targets[i].type, ref->shape, depth))
				return false;
	}
	return true;
}

bool fit_exactly(struct matcher *m, struct seen_type *seen, struct shape *shape, u32 depth)
{
	u64 key = (u64)seen->type->id << 32 | shape->index;
	union fit fit = {};
	const u64 *known;
	bool fits;

	if (!shapes_go_on(&m->shapes) || shape->flags & TYPE_DEF_ABSTRACT ||
	    !fit_layout(m, seen, shape))
		return false;
	if (!depth || !seen->reach)
		return fit_is_free(m, shape);
	known = hashmap_find(&m->fits, key);
	fit.value = known ? *known : 0;
	if (depth < fit.agrees_below || (fit.differs_from && depth + 1 >= fit.differs_from))
		return depth < fit.agrees_below;
	fits = fit_is_free(m, shape) && fit_targets(m, seen, shape, depth - 1);
	if (fits)
		fit.agrees_below = depth + 1;
	else
		fit.differs_from = depth + 1;
	*hashmap_slot(&m->fits, key) = fit.value;
	return fits;
}

/*
 * Arrays that all have the same length look like fixed-size objects whose first field is that
 * length.
 */
static bool may_be_array(struct matcher *m, const struct seen_type *seen, struct shape *array)
{
	const struct type *type = seen->type;

	return !shape_lay_out(&m->shapes, array) ||
	       (!type->elem_size && seen->nr_slots && seen->slots[0].bits <= INT32_MAX &&
		type->base_size ==
			ALIGN(CLR_MIN_OBJECT + seen->slots[0].bits * array->size, sizeof(u64)));
}

static bool fit_array(struct matcher *m, struct seen_type *seen, struct shape *array, u32 depth)
{
	if (shape_is_open(array->arguments[0]) && seen->type->elem_size)
		return true;
	/* Arrays are covariant, so the element type may derive from the declared one. */
	if (shape_is_held(array->arguments[0]) && fit_layout(m, seen, array))
		return !depth || fit_targets(m, seen, array, depth - 1);
	return fit_exactly(m, seen, array, depth) || may_be_array(m, seen, array);
}

static bool fit_class(struct matcher *m, struct seen_type *seen, struct shape *declared, u32 depth)
{
	bool is_interface = declared->flags & TYPE_DEF_INTERFACE;
	const struct shape_vec *descendants;

	if (seen->type->elem_size)
		return shape_takes_arrays(&m->shapes, declared);
	if (!is_interface && !shape_lay_out(&m->shapes, declared))
		return true;
	if (!is_interface && seen->type->base_size < shape_base_size(declared))
		return false;
	if (fit_exactly(m, seen, declared, depth))
		return true;
	descendants = shape_descendants(&m->shapes, declared);
	if (!descendants)
		return true;
	/*
	 * Check descendants less deeply: each adds many types, and one wrong layout would reject
	 * the match.
	 */
	vec_for_each(descendant, descendants)
		if (fit_exactly(m, seen, *descendant, depth / 3))
			return true;
	return false;
}

bool fit_field(struct matcher *m, struct seen_type *seen, struct shape *declared, u32 depth)
{
	if (declared->kind == SHAPE_ANY)
		return true;
	if (!seen->is_nameless)
		return !seen->shape || shape_may_be_held_as(&m->shapes, seen->shape, declared);
	if (declared->kind == SHAPE_ARRAY)
		return fit_array(m, seen, declared, depth);
	return declared->kind == SHAPE_CLASS && fit_class(m, seen, declared, depth);
}

static double count_odds(struct matcher *m, struct shape *declared, u32 reach)
{
	bool is_distinctive = false;
	double share = 0;

	vec_for_each(seen, &m->types) {
		if (!seen->type || seen->reach < reach ||
		    !fit_field(m, seen, declared, FIT_DEPTH - 1))
			continue;
		is_distinctive =
			!share && reach && (seen->is_nameless || declared->has_programs_part);
		share += seen->share;
	}
	m->shapes.steps += m->types.len / 16;
	return share ? (is_distinctive ? DISTINCTIVE_ODDS : 1) / MIN(share, 1.0) : 1;
}

double fit_odds(struct matcher *m, struct shape *declared, const struct seen_type *target)
{
	/*
	 * Odds rise as types get names, but recomputing them pays only for the program's own types.
	 */
	struct hashmap *kept = declared->has_programs_part ? &m->fits : &m->odds;
	u64 key = BIT(63) | (u64)target->reach << 32 | declared->index, odds;
	const u64 *known = hashmap_find(kept, key);

	if (declared->kind == SHAPE_ANY)
		return 1;
	odds = known ? *known : (u64)(count_odds(m, declared, target->reach) * ODDS_SCALE);
	*hashmap_slot(kept, key) = odds;
	return odds / ODDS_SCALE;
}
