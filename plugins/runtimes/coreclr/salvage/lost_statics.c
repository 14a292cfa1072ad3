/*
 * Naming the static fields whose records are lost. The runtime gives a class a run of slots: first
 * its references in declaration order, and then its structs, each boxed. A field is matched to a
 * slot if its type fits the slot's object, its neighbours fit the neighbouring slots, and no other
 * field fits nearly as well.
 */
#include "plugins/runtimes/coreclr/salvage/match.h"

/* This many fields on each side are compared. */
#define MAX_NEIGHBOURS 8
/* The weight of the chance that the field is not a candidate, such as one of type object. */
#define UNLISTED_WEIGHT 8.0
/* The same in a search by size, which also misses the fields of an interface or a parent class. */
#define UNSIZED_WEIGHT 200.0

/* A slot is looked up by the class of its object or, if that has no name, by its size. */
enum {
	BY_CLASS,
	BY_SIZE,
	NR_KEYS
};

/* The fields of one class are listed in the order of their slots. */
struct static_field {
	struct shape *declarer, *shape;
	u32 row;
	u32 next[NR_KEYS]; /* 1 + the index of the next field that has the same key; or 0 */
};

struct tally {
	double total, most;
	const struct static_field *best;
};

/* All instantiations of one class have the same key, and so have all arrays. No size is that large. */
static u64 class_key(const struct shape *shape)
{
	return pointer_key(shape->assembly) ^ (u64)(shape->row + shape->kind) << 44;
}

static void link_field(struct matcher *m, u32 by, u64 key)
{
	u64 *first = hashmap_slot(&m->first_static, key);

	vec_last(&m->static_fields).next[by] = *first;
	*first = m->static_fields.len;
}

static void add_class(struct matcher *m, struct shape *class, struct u32_vec *rows)
{
	const struct metadata *md = &class->assembly->md;

	rows->len = 0;
	shape_list_fields(class, true, rows);
	vec_for_each(row, rows) {
		struct shape *shape = shape_of_field(&m->shapes, class, *row);

		if (!shape_is_held(shape) ||
		    metadata_has_attribute(md, MD_TOKEN(MD_FIELD, *row), "ThreadStaticAttribute"))
			continue;
		vec_push(&m->static_fields, (struct static_field){ class, shape, *row });
		link_field(m, BY_CLASS, class_key(shape));
		if (shape->kind == SHAPE_CLASS && shape_lay_out(&m->shapes, shape))
			link_field(m, BY_SIZE, shape_base_size(shape));
	}
}

static void list_fields(struct matcher *m)
{
	struct shapes *shapes = &m->shapes;
	struct u32_vec rows = {};

	vec_for_each(each, &shapes->assemblies) {
		for (u32 row = 1;
		     row <= (*each)->md.tables[MD_TYPE_DEF].count && shapes_go_on(shapes); row++) {
			struct shape *class = shape_of_row(shapes, *each, row);

			if (class->assembly && shape_may_be_loaded(shapes, class))
				add_class(m, class, &rows);
		}
	}
	vec_free(&rows);
}

/* The weight of the evidence that field @index is in slot @place; 0 if it cannot be. */
static double weigh_pair(struct matcher *m, size_t index, size_t place)
{
	const struct static_slot *slot = place < m->statics.len ? &m->statics.items[place] : NULL;
	struct shape *declared = m->static_fields.items[index].shape;

	if (!slot || !shapes_go_on(&m->shapes))
		return 0;
	if (!slot->seen)
		return 1;
	return fit_field(m, slot->seen, declared, FIT_DEPTH - 1) ? fit_odds(m, declared, slot->seen)
								 : 0;
}

static double weigh(struct matcher *m, size_t index, size_t place)
{
	const struct shape *declarer = m->static_fields.items[index].declarer;
	double weight =
		(declarer->assembly->is_programs ? PROGRAM_ODDS : 1) * weigh_pair(m, index, place);

	for (s64 step = -1; step <= 1; step += 2)
		for (s64 i = 1;
		     weight && i <= MAX_NEIGHBOURS && index + i * step < m->static_fields.len &&
		     m->static_fields.items[index + i * step].declarer == declarer;
		     i++)
			weight *= weigh_pair(m, index + i * step, place + i * step);
	return weight;
}

static void try_fields(struct matcher *m, size_t place, u32 by, u64 key, struct tally *tally)
{
	const u64 *first = hashmap_find(&m->first_static, key);

	for (u32 i = first ? *first : 0; i && shapes_go_on(&m->shapes);
	     i = m->static_fields.items[i - 1].next[by]) {
		double weight = weigh(m, i - 1, place);

		tally->total += weight;
		if (weight > tally->most) {
			tally->most = weight;
			tally->best = &m->static_fields.items[i - 1];
		}
	}
}

static void name_slot(struct matcher *m, struct static_slot *slot)
{
	size_t place = slot - m->statics.items;
	struct tally tally = { UNLISTED_WEIGHT };

	if (slot->seen->is_nameless) {
		tally.total = UNSIZED_WEIGHT;
		try_fields(m, place, BY_SIZE, slot->seen->type->base_size, &tally);
	} else if (slot->seen->shape) {
		vec_for_each(base, shape_ancestors(&m->shapes, slot->seen->shape))
			try_fields(m, place, BY_CLASS, class_key(*base), &tally);
	}
	if (!tally.best || tally.most < tally.total * SURE_SHARE || !shapes_go_on(&m->shapes))
		return;
	slot->declarer = tally.best->declarer;
	slot->declared = tally.best->shape;
	slot->name = metadata_string(&slot->declarer->assembly->md, MD_FIELD, tally.best->row,
				     FIELD_DEF_NAME);
}

/* A field that matches two slots names neither, unless its class is generic. */
static void drop_doubles(struct matcher *m)
{
	struct hashmap uses = {};

	for (int pass = 0; pass < 2; pass++) {
		vec_for_each(slot, &m->statics) {
			u64 key = slot->name
					  ? pointer_key(slot->name) ^ (u64)slot->declarer->row << 44
					  : 0;

			if (key && !pass)
				++*hashmap_slot(&uses, key);
			else if (key && *hashmap_find(&uses, key) > 1 &&
				 !slot->declarer->nr_arguments)
				slot->name = NULL;
		}
	}
	hashmap_free(&uses);
}

void match_statics(struct matcher *m)
{
	if (!m->static_fields.len)
		list_fields(m);
	/*
	 * Skip objects without references: they are not leaks, and there are thousands of strings.
	 */
	vec_for_each(slot, &m->statics)
		if (!slot->name && slot->seen && slot->seen->reach)
			name_slot(m, slot);
	drop_doubles(m);
}
