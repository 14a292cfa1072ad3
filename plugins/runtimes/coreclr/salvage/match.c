/*
 * Telling which shape a lost type has. A field's declaration names the type of what it points to, so
 * names spread from each known type to those behind it, as far as the layouts agree. If the program's
 * own types are all lost, a start is found by trying its classes, with all that they lead to.
 */
#include "inspector/base/progress.h"
#include "plugins/runtimes/coreclr/salvage/salvage.h"

/* So many objects of each type show what its fields point to. */
#define OBJECTS_SEEN 2000

#define GUESS_DEPTH 6
/* A guess scores one for each type and each reference that agrees with it. */
#define LEAST_SCORE 8
/* Among thousands of rare types some fit by chance, so a guess must name one with this many objects. */
#define LEAST_OBJECTS 500
#define MISFIT	      (-1)

struct guess {
	s64 score;
	struct shape *shape;
	struct type *type;
};

struct matcher {
	struct shapes *shapes;
	struct clr *clr;
	struct hashmap *matched;
	struct hashmap targets; /* by slot_key(): the type that all point to, or NULL if several */
	VEC(struct type *) trail; /* the matched types, in order */
	const struct object *object;
};

/* @offset counts from the first field, or from the start of an element. */
static u64 slot_key(const struct type *type, u64 offset)
{
	return (u64)type->id << 32 | offset;
}

static void note_target(void *context, u64 address, u64 offset)
{
	struct matcher *m = context;
	const struct type *type = m->object->type;
	struct object target;
	size_t before = m->targets.len;
	void **known;

	if (offset == NO_SLOT || !object_at(m->clr->heap, address, &target))
		return;
	offset = type->elem_size ? (offset - type->elem_offset) % type->elem_size
				 : offset - CLR_FIRST_FIELD;
	known = hashmap_pointer_slot(&m->targets, slot_key(type, offset));
	*known = m->targets.len > before || *known == target.type ? target.type : NULL;
}

static void note_targets(struct matcher *m)
{
	struct heap *heap = m->clr->heap;
	u32 *seen = xcalloc(heap->types.list.len, sizeof(*seen));
	struct object object;

	m->object = &object;
	for_each_object(object, heap, ALL_OBJECTS)
		if (object.type->runtime == &heap->runtime &&
		    seen[object.type->id]++ < OBJECTS_SEEN)
			object_for_each_ref(heap, &object, note_target, m);
	m->object = NULL;
	free(seen);
}

static bool has_ref_at(const struct shape *shape, u32 offset)
{
	vec_for_each(ref, &shape->refs)
		if (ref->offset == offset)
			return true;
	return false;
}

/* The sizes agree, and what was seen of each word does not contradict the shape. */
static bool has_layout_of(struct matcher *m, struct type *type, struct shape *shape)
{
	bool is_array = shape->kind == SHAPE_ARRAY;
	const struct ref_run *runs = is_array ? type->elem_refs : type->refs;
	u32 count = is_array ? type->nr_elem_refs : type->nr_refs;

	if (!shape_lay_out(m->shapes, shape) ||
	    type->flags & (TYPE_STRING | TYPE_FREE | TYPE_CHUNK) ||
	    (is_array ? type->elem_size != shape->size
		      : type->elem_size || type->base_size != shape_base_size(shape)))
		return false;
	m->shapes->steps += (u64)count * shape->refs.len;
	for (u32 i = 0; i < count; i++)
		if (!has_ref_at(shape, runs[i].offset - (is_array ? 0 : CLR_FIRST_FIELD)))
			return false;
	vec_for_each(ref, &shape->refs)
		if (salvage_is_number(m->clr, type->key, ref->offset / sizeof(u64)))
			return false;
	return true;
}

static void take(struct matcher *m, struct type *type, struct shape *shape)
{
	*hashmap_pointer_slot(m->matched, type->key) = shape;
	vec_push(&m->trail, type);
}

static void take_back(struct matcher *m, size_t length)
{
	while (m->trail.len > length)
		*hashmap_pointer_slot(m->matched, m->trail.items[--m->trail.len]->key) = NULL;
}

static bool is_nameless(const struct matcher *m, const struct type *type)
{
	struct table table;

	return !hashmap_pointer(m->matched, type->key) && !table_read(m->clr, type->key, &table);
}

/* Whether an object in a field of @shape may well have another layout. */
static bool may_differ(const struct shape *shape, const struct type *type)
{
	if (shape->has_layout != YES)
		return true;
	/* Arrays that are all alike pass for objects of a fixed size. */
	if (shape->kind == SHAPE_ARRAY)
		return !type->elem_size && !((type->base_size - CLR_MIN_OBJECT) % shape->size);
	return !(shape->flags & TYPE_DEF_SEALED) && !shape->nr_arguments && !type->elem_size &&
	       type->base_size >= shape_base_size(shape);
}

/* Take @shape for @type, and likewise all that it leads to within @depth. Returns a score or MISFIT. */
static s64 fit(struct matcher *m, struct type *type, struct shape *shape, u32 depth)
{
	s64 score;

	if (!shapes_go_on(m->shapes))
		return MISFIT;
	if (shape->kind == SHAPE_STRING)
		return type->flags & TYPE_STRING ? 1 : MISFIT;
	if (shape->kind == SHAPE_ANY || (shape->flags & TYPE_DEF_ABSTRACT) || !is_nameless(m, type))
		return 0;
	if (!has_layout_of(m, type, shape))
		return may_differ(shape, type) ? 0 : MISFIT;
	take(m, type, shape);
	score = 1 + type->nr_refs + type->nr_elem_refs;
	for (size_t i = 0; depth && i < shape->refs.len; i++) {
		const struct shape_field *ref = &shape->refs.items[i];
		struct type *target = hashmap_pointer(&m->targets, slot_key(type, ref->offset));
		s64 more = target ? fit(m, target, ref->shape, depth - 1) : 0;

		if (more == MISFIT)
			return MISFIT;
		score += more;
	}
	return score;
}

/* Name what lies behind the matched types, from the one at @first on. */
static void spread(struct matcher *m, size_t first)
{
	for (size_t i = first; i < m->trail.len; i++) {
		struct type *type = m->trail.items[i];
		struct shape *shape = hashmap_pointer(m->matched, type->key);

		vec_for_each(ref, &shape->refs) {
			struct type *target =
				hashmap_pointer(&m->targets, slot_key(type, ref->offset));

			if (target)
				fit(m, target, ref->shape, 0);
		}
	}
}

static void start_at_known_types(struct matcher *m)
{
	for_each_type(type, m->clr->heap) {
		struct shape *shape = type->count ? shape_of_table(m->shapes, type->key) : NULL;

		if (shape && has_layout_of(m, type, shape))
			take(m, type, shape);
	}
	spread(m, 0);
}

static int compare_guesses(const void *left, const void *right)
{
	const struct guess *a = left, *b = right;

	return COMPARE(b->score, a->score) ?: COMPARE(a->type->key, b->type->key) ?: COMPARE(a->shape->index, b->shape->index);
}

struct guess_vec VEC_OF(struct guess);

static bool names_many(const struct matcher *m, size_t first)
{
	for (size_t i = first; i < m->trail.len; i++) {
		const struct type *type = m->trail.items[i];
		const struct shape *shape = hashmap_pointer(m->matched, type->key);

		if (type->count >= LEAST_OBJECTS && shape->assembly && shape->assembly->is_programs)
			return true;
	}
	return false;
}

static void try_class(struct matcher *m, struct shape *shape, struct guess_vec *guesses)
{
	size_t length = m->trail.len;

	/* What the compiler made, such as a closure, says nothing to the reader. */
	if (shape->kind != SHAPE_CLASS || strchr(shape->name, '<') ||
	    !shape_lay_out(m->shapes, shape) || !shape->refs.len)
		return;
	for_each_type(type, m->clr->heap) {
		s64 score = type->count && type->base_size == shape_base_size(shape)
				    ? fit(m, type, shape, GUESS_DEPTH)
				    : 0;

		if (score >= LEAST_SCORE && names_many(m, length))
			vec_push(guesses, (struct guess){ score, shape, type });
		take_back(m, length);
	}
}

/* Another class fits the type as well, or the class fits another type as well. */
static bool has_rival(struct matcher *m, const struct guess_vec *guesses, const struct guess *guess)
{
	vec_for_each(other, guesses) {
		if (other->score < guess->score)
			break;
		if (!shapes_go_on(m->shapes) || (other != guess && (other->type == guess->type ||
								    other->shape == guess->shape)))
			return true;
	}
	return false;
}

static void start_at_guesses(struct matcher *m)
{
	struct guess_vec guesses = {};
	size_t first = m->trail.len;

	vec_for_each(each, &m->shapes->assemblies)
		for (u32 row = 1; (*each)->is_unmatched && (*each)->is_programs &&
				  row <= (*each)->md.tables[MD_TYPE_DEF].count &&
				  shapes_go_on(m->shapes) && !interrupted();
		     row++)
			try_class(m, shape_of_row(m->shapes, *each, row), &guesses);
	vec_sort(&guesses, compare_guesses);
	vec_for_each(guess, &guesses) {
		size_t length = m->trail.len;

		if (!has_rival(m, &guesses, guess) &&
		    fit(m, guess->type, guess->shape, GUESS_DEPTH) == MISFIT)
			take_back(m, length);
	}
	spread(m, first);
	vec_free(&guesses);
}

u64 match_shapes(struct shapes *s, struct hashmap *matched)
{
	struct matcher m = { s, s->clr, matched };
	size_t sure, all;

	note_targets(&m);
	start_at_known_types(&m);
	sure = m.trail.len;
	start_at_guesses(&m);
	all = m.trail.len;
	hashmap_free(&m.targets);
	vec_free(&m.trail);
	return all - sure;
}
