/* Naming lost types, from the surest step to the least sure. */
#include "inspector/base/progress.h"
#include "plugins/runtimes/coreclr/salvage/salvage.h"

/* Each name helps to find others, so guessing is repeated. */
#define MAX_ROUNDS 3
/* The weight of the chance that a type is none of the candidates, such as an emitted class. */
#define UNLISTED_WEIGHT 8.0
/* The same among the classes that can be held in a given field. */
#define UNLISTED_HELD_WEIGHT 0.5
/* Keeps the product of many odds finite. */
#define MAX_WEIGHT 1e200
/* One of the program's classes that has this share of all weight is given as a hint. */
#define HINT_SHARE 0.8
/* This many of the likeliest candidates are tried as a common name for the rest. */
#define MAX_GENERALIZED 4ul

struct candidate {
	u64 size; /* of an instance */
	struct shape *shape;
	double weight; /* before the objects are looked at */
};

struct guess {
	double weight;
	struct shape *shape;
	struct seen_type *seen;
};

struct choices {
	bool listed;
	struct u32_vec left; /* indexes of candidates */
};

struct naming {
	struct matcher *m;
	VEC(struct seen_type *) named; /* in order */
	size_t nr_spread;
	VEC(struct candidate) candidates; /* by size */
	struct choices *choices;	  /* by the id of a type */
	VEC(struct guess) rivals, guesses;
};

static void take(struct naming *n, struct seen_type *seen, struct shape *shape)
{
	seen->is_nameless = false;
	seen->has_layout = true;
	seen->shape = shape;
	shape->is_taken = !shape->has_open_part;
	vec_push(&n->named, seen);
}

/* The one descendant of @declared that fits @seen, or NULL. */
static struct shape *only_descendant(struct matcher *m, struct seen_type *seen,
				     const struct shape_vec *descendants)
{
	struct shape *found = NULL;

	vec_for_each(descendant, descendants) {
		if (!fit_exactly(m, seen, *descendant, FIT_DEPTH))
			continue;
		if (found)
			return NULL;
		found = *descendant;
	}
	return found;
}

/* The class of the nameless @seen, if a field of the type @declared leaves only one. */
static struct shape *choose_class(struct matcher *m, struct seen_type *seen, struct shape *declared)
{
	const struct shape_vec *descendants = shape_descendants(&m->shapes, declared);

	if (descendants && !descendants->len)
		return declared;
	/* A descendant that adds no field is indistinguishable from @declared. */
	if (fit_exactly(m, seen, declared, FIT_DEPTH))
		return declared;
	return descendants ? only_descendant(m, seen, descendants) : NULL;
}

/* A field of the type @declared points to @seen. That may name it, or fill in its open parts. */
static void name_target(struct naming *n, struct seen_type *seen, struct shape *declared)
{
	struct matcher *m = n->m;
	struct shape *shape = NULL;

	if (!seen->is_nameless) {
		if (seen->has_layout && seen->shape->has_open_part && !declared->has_open_part &&
		    shapes_may_be_equal(seen->shape, declared))
			shape = declared;
	} else if (declared->kind == SHAPE_ARRAY && !shape_is_open(declared->arguments[0])) {
		shape = declared;
	} else if (declared->kind == SHAPE_CLASS) {
		shape = choose_class(m, seen, declared);
		if (!seen->held_as || shape_may_be_held_as(&m->shapes, declared, seen->held_as))
			seen->held_as = declared;
	}
	if (shape && fit_exactly(m, seen, shape, 0) && fit_is_free(m, shape)) {
		m->nr_inferred += shape != declared;
		take(n, seen, shape);
	}
}

/* Name the types that the fields of named types point to. */
static void spread(struct naming *n)
{
	for (; n->nr_spread < n->named.len; n->nr_spread++) {
		const struct seen_type *seen = n->named.items[n->nr_spread];

		vec_for_each(ref, &seen->shape->refs) {
			const struct seen_slot *slot = seen_slot(seen, ref);

			if (slot && slot->nr_targets == 1)
				name_target(n, slot->targets->type, ref->shape);
		}
	}
}

static void start_at_known_types(struct naming *n)
{
	struct shapes *s = &n->m->shapes;

	vec_for_each(seen, &n->m->types) {
		struct shape *shape;
		struct table table;

		if (seen->type && seen->type->flags & TYPE_STRING) {
			seen->shape = shape_of_string(s);
		} else if (seen->type && !table_read(s->clr, seen->type->key, &table)) {
			seen->is_nameless = true;
		} else if (seen->type) {
			shape = shape_of_table(s, seen->type->key);
			seen->shape = shape_is_open(shape) ? NULL : shape;
			if (seen->shape && fit_layout(n->m, seen, shape))
				take(n, seen, shape);
		}
	}
}

static void add_candidate(struct naming *n, struct hashmap *places, struct shape *shape,
			  const struct assembly *user)
{
	double weight = user->is_programs ? PROGRAM_ODDS : 1;
	size_t place;

	if (shape->kind != SHAPE_CLASS || shape->flags & TYPE_DEF_ABSTRACT ||
	    !fit_is_free(n->m, shape) || !shape_lay_out(&n->m->shapes, shape) || !shape->refs.len)
		return;
	place = hashmap_index(places, shape->index, n->candidates.len);
	if (place >= n->candidates.len)
		vec_push(&n->candidates, (struct candidate){ shape_base_size(shape), shape });
	n->candidates.items[place].weight += weight;
}

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return COMPARE(a->size, b->size) ?: COMPARE(a->shape->index, b->shape->index);
}

/* Every class, and every instantiation that some code mentions. Each assembly that does adds weight. */
static void list_candidates(struct naming *n)
{
	struct shapes *s = &n->m->shapes;
	struct hashmap places = {};

	vec_for_each(each, &s->assemblies) {
		const struct md_rows *tables = (*each)->md.tables;
		struct shape scope = { .assembly = *each };

		for (u32 row = 1; row <= tables[MD_TYPE_DEF].count && shapes_go_on(s); row++)
			add_candidate(n, &places, shape_of_row(s, *each, row), *each);
		for (u32 row = 1; row <= tables[MD_TYPE_REF].count && shapes_go_on(s); row++) {
			struct shape *shape = shape_of_token(s, &scope, MD_TOKEN(MD_TYPE_REF, row));

			if (shape->assembly)
				add_candidate(n, &places,
					      shape_of_row(s, shape->assembly, shape->row), *each);
		}
		for (u32 row = 1; row <= tables[MD_TYPE_SPEC].count && shapes_go_on(s); row++) {
			struct shape *shape =
				shape_of_token(s, &scope, MD_TOKEN(MD_TYPE_SPEC, row));

			/* All delegates look alike, and there are thousands. */
			if (!shape->has_open_part && !shape_is_delegate(s, shape))
				add_candidate(n, &places, shape, *each);
		}
	}
	hashmap_free(&places);
	vec_sort(&n->candidates, compare_candidates);
}

/* The fewer types would fit a field, the more its match adds to the weight. */
static double weigh(struct matcher *m, struct seen_type *seen, const struct candidate *candidate)
{
	double weight = candidate->weight;

	vec_for_each(ref, &candidate->shape->refs) {
		const struct seen_slot *slot = seen_slot(seen, ref);

		if (slot && slot->nr_targets)
			weight = MIN(weight * fit_odds(m, ref->shape, slot->targets->type),
				     MAX_WEIGHT);
	}
	return weight;
}

static int compare_guesses(const void *left, const void *right)
{
	const struct guess *a = left, *b = right;

	return COMPARE(b->weight, a->weight) ?: COMPARE(a->seen->type->key, b->seen->type->key) ?: COMPARE(a->shape->index, b->shape->index);
}

/* The candidates that have the layout of @seen. Later rounds only remove some. */
static struct u32_vec *candidates_of(struct naming *n, const struct seen_type *seen)
{
	struct choices *choices = &n->choices[seen->type->id];
	u64 size = seen->type->base_size;

	for (size_t i = vec_upper_bound(&n->candidates, size, size - 1);
	     !choices->listed && i < n->candidates.len && n->candidates.items[i].size == size &&
	     shapes_go_on(&n->m->shapes);
	     i++)
		if (fit_layout(n->m, seen, n->candidates.items[i].shape))
			vec_push(&choices->left, i);
	choices->listed = true;
	return &choices->left;
}

static bool may_be(struct matcher *m, struct seen_type *seen, struct shape *shape)
{
	return shapes_go_on(&m->shapes) && !shape->is_taken &&
	       fit_targets(m, seen, shape, FIT_DEPTH - 1) &&
	       (!seen->held_as || shape_may_be_held_as(&m->shapes, shape, seen->held_as));
}

/* Fill n->rivals with the candidates that fit @seen, the likeliest first. Returns the sum of all weights. */
static double list_rivals(struct naming *n, struct seen_type *seen)
{
	double total = seen->held_as ? UNLISTED_HELD_WEIGHT : UNLISTED_WEIGHT;
	struct u32_vec *left = candidates_of(n, seen);

	n->rivals.len = 0;
	if (!n->candidates.len)
		return total;
	vec_for_each(index, left) {
		const struct candidate *candidate = &n->candidates.items[*index];

		if (!may_be(n->m, seen, candidate->shape))
			continue;
		left->items[n->rivals.len] = *index;
		vec_push(&n->rivals,
			 (struct guess){ weigh(n->m, seen, candidate), candidate->shape, seen });
		total += vec_last(&n->rivals).weight;
	}
	left->len = n->rivals.len;
	vec_sort(&n->rivals, compare_guesses);
	return total;
}

/*
 * The rivals may be instantiations of one generic class, or descendants of one that add no field. That
 * class is then a true name for all of them.
 */
static struct guess generalize(struct naming *n)
{
	struct guess best = {};

	for (size_t i = 0; i < MIN(n->rivals.len, MAX_GENERALIZED); i++) {
		struct guess guess = { 0, shape_generalize(&n->m->shapes, n->rivals.items[i].shape),
				       n->rivals.items[i].seen };

		vec_for_each(rival, &n->rivals)
			if (shape_may_be_held_as(&n->m->shapes, rival->shape, guess.shape))
				guess.weight += rival->weight;
		if (guess.weight > best.weight)
			best = guess;
	}
	return best;
}

/* Libraries have thousands of classes that wrap one object, and some fit by chance. */
static bool is_thin(const struct guess *guess)
{
	return guess->shape->refs.len == 1 && !guess->shape->nr_arguments &&
	       !guess->shape->has_programs_part && !guess->seen->held_as;
}

static void guess_type(struct naming *n, struct seen_type *seen, bool generally)
{
	double total = list_rivals(n, seen);
	struct guess best;

	seen->hint = NULL;
	if (!n->rivals.len)
		return;
	best = generally ? generalize(n) : n->rivals.items[0];
	if (!best.shape)
		return;
	if (best.weight >= total * HINT_SHARE && best.shape->assembly->is_programs)
		seen->hint = best.shape;
	if (best.weight >= total * SURE_SHARE && !is_thin(&best) &&
	    (generally || !best.shape->has_open_part))
		vec_push(&n->guesses, best);
}

/* The shape is about as likely for another type, so it is wrong for one of the two. */
static bool is_contested(const struct naming *n, const struct guess *guess)
{
	n->m->shapes.steps += n->guesses.len / 16;
	vec_for_each(other, &n->guesses)
		if (other != guess && other->shape == guess->shape &&
		    other->weight > guess->weight * (1 - SURE_SHARE))
			return !guess->shape->has_open_part;
	return false;
}

/* Returns whether any type was named. */
static bool guess_all(struct naming *n, bool generally)
{
	struct matcher *m = n->m;
	size_t before = n->named.len;

	hashmap_free(&m->fits);
	n->guesses.len = 0;
	vec_for_each(seen, &m->types)
		if (seen->is_nameless && seen->reach && !seen->type->elem_size && !interrupted())
			guess_type(n, seen, generally);
	vec_sort(&n->guesses, compare_guesses);
	vec_for_each(guess, &n->guesses) {
		/* A search that hit the work limit has not seen all rivals. */
		if (!guess->seen->is_nameless || !fit_is_free(m, guess->shape) ||
		    is_contested(n, guess) || !shapes_go_on(&m->shapes))
			continue;
		take(n, guess->seen, guess->shape);
		spread(n);
	}
	m->nr_inferred += n->named.len - before;
	return n->named.len > before;
}

/* Returns whether any type was named. */
static bool follow_statics(struct naming *n)
{
	size_t before = n->named.len;

	match_statics(n->m);
	vec_for_each(slot, &n->m->statics) {
		if (slot->name)
			name_target(n, slot->seen, slot->declared);
		spread(n);
	}
	n->m->nr_inferred += n->named.len - before;
	return n->named.len > before;
}

static bool has_nameless(const struct matcher *m)
{
	vec_for_each(seen, &m->types)
		if (seen->is_nameless && seen->reach)
			return true;
	return false;
}

void match_all(struct matcher *m, struct clr *clr)
{
	struct naming n = { m };

	shapes_init(&m->shapes, clr);
	match_observe(m);
	n.choices = xcalloc(m->types.len + 1, sizeof(*n.choices));
	start_at_known_types(&n);
	spread(&n);
	if (has_nameless(m))
		list_candidates(&n);
	for (u32 round = 1; guess_all(&n, false) && round < MAX_ROUNDS; round++)
		;
	for (u32 round = 0; round < MAX_ROUNDS; round++) {
		bool named = guess_all(&n, true);

		if (!follow_statics(&n) && !named)
			break;
	}
	for (size_t i = 0; i < m->types.len; i++)
		vec_free(&n.choices[i].left);
	free(n.choices);
	vec_free(&n.named);
	vec_free(&n.candidates);
	vec_free(&n.rivals);
	vec_free(&n.guesses);
}

void match_free(struct matcher *m)
{
	hashmap_free(&m->fits);
	hashmap_free(&m->odds);
	vec_free(&m->types);
	vec_free(&m->statics);
	vec_free(&m->static_fields);
	hashmap_free(&m->first_static);
	shapes_free(&m->shapes);
}
