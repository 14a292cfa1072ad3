/* Which classes derive from which, and so what a field of a given type may point to. */
#include "plugins/runtimes/coreclr/salvage/shape.h"

/* A field whose type has more descendants than this says next to nothing about its object. */
#define MAX_DESCENDANTS 64
#define MAX_ANCESTORS	128u

static void add_once(struct shape_vec *list, struct shape *shape)
{
	vec_for_each(other, list)
		if (*other == shape)
			return;
	vec_push(list, shape);
}

/* Append the parent of @shape and the interfaces that it declares. */
static void list_bases(struct shapes *s, struct shape *shape, struct shape_vec *bases)
{
	const struct metadata *md = &shape->assembly->md;
	struct shape *base = shape_of_parent(s, shape);
	u32 row = 0;

	while (shapes_go_on(s)) {
		s->steps += bases->len / 16;
		if (base->kind == SHAPE_CLASS)
			add_once(bases, base);
		row = metadata_next_row(md, MD_INTERFACE_IMPL, INTERFACE_IMPL_CLASS, shape->row,
					row);
		if (!row)
			break;
		base = shape_of_token(
			s, shape,
			metadata_cell(md, MD_INTERFACE_IMPL, row, INTERFACE_IMPL_INTERFACE));
	}
}

const struct shape_vec *shape_ancestors(struct shapes *s, struct shape *shape)
{
	if (shape->ancestors.len)
		return &shape->ancestors;
	vec_push(&shape->ancestors, shape);
	for (size_t i = 0;
	     shape->assembly && i < MIN(shape->ancestors.len, MAX_ANCESTORS) && shapes_go_on(s);
	     i++)
		list_bases(s, shape->ancestors.items[i], &shape->ancestors);
	return &shape->ancestors;
}

static bool have_one_definition(const struct shape *a, const struct shape *b)
{
	return a->kind == b->kind && a->assembly == b->assembly && a->row == b->row &&
	       a->nr_arguments == b->nr_arguments;
}

bool shapes_may_be_equal(const struct shape *a, const struct shape *b)
{
	if (a == b || shape_is_open(a) || shape_is_open(b))
		return true;
	if (!a->nr_arguments || !have_one_definition(a, b))
		return false;
	for (u32 i = 0; i < a->nr_arguments; i++)
		if (!shapes_may_be_equal(a->arguments[i], b->arguments[i]))
			return false;
	return true;
}

bool shape_is_delegate(struct shapes *s, struct shape *shape)
{
	return shape->flags & TYPE_DEF_SEALED && shape_lay_out(s, shape) && shape->parent &&
	       !strcmp(shape->parent->name, "System.MulticastDelegate");
}

/* The arguments of an interface or a delegate may differ from those of the field that holds it. */
static bool may_vary(struct shapes *s, struct shape *shape)
{
	return shape->flags & TYPE_DEF_INTERFACE || shape_is_delegate(s, shape);
}

static bool derives_from(struct shapes *s, struct shape *shape, struct shape *declared)
{
	vec_for_each(base, shape_ancestors(s, shape))
		if (have_one_definition(*base, declared) &&
		    (shapes_may_be_equal(*base, declared) || may_vary(s, declared)))
			return true;
	return false;
}

/* An array has the generic interfaces of a list. */
bool shape_takes_arrays(struct shapes *s, struct shape *declared)
{
	if (declared->takes_arrays == UNKNOWN)
		declared->takes_arrays =
			derives_from(s, shape_of_name(s, "System.Array"), declared) ||
					(declared->flags & TYPE_DEF_INTERFACE &&
					 derives_from(
						 s,
						 shape_of_name(s,
							       "System.Collections.Generic.List`1"),
						 declared))
				? YES
				: NO;
	return declared->takes_arrays == YES;
}

bool shape_may_be_held_as(struct shapes *s, struct shape *shape, struct shape *declared)
{
	if (declared->kind == SHAPE_ANY || shapes_may_be_equal(shape, declared))
		return true;
	if (shape->kind == SHAPE_ARRAY && declared->kind == SHAPE_ARRAY)
		return shape_is_held(shape->arguments[0]) &&
		       shape_is_held(declared->arguments[0]) &&
		       shape_may_be_held_as(s, shape->arguments[0], declared->arguments[0]);
	if (declared->kind != SHAPE_CLASS)
		return false;
	if (shape->kind == SHAPE_ARRAY)
		return shape_takes_arrays(s, declared);
	/* The shape of a string has no TypeDef. Its interfaces are all in this namespace. */
	if (shape->kind == SHAPE_STRING)
		return declared->flags & TYPE_DEF_INTERFACE &&
		       starts_with(declared->name, "System.");
	return derives_from(s, shape, declared);
}

static void index_children(struct shapes *s)
{
	struct shape_vec bases = {};

	s->has_children = true;
	vec_for_each(each, &s->assemblies) {
		for (u32 row = 1; row <= (*each)->md.tables[MD_TYPE_DEF].count && shapes_go_on(s);
		     row++) {
			struct shape *child = shape_of_row(s, *each, row);

			bases.len = 0;
			if (child->assembly && shape_may_be_loaded(s, child))
				list_bases(s, child, &bases);
			vec_for_each(base, &bases)
				vec_push(
					&shape_of_row(s, (*base)->assembly, (*base)->row)->children,
					child);
		}
	}
	vec_free(&bases);
}

/* A generic descendant most often passes its arguments on to @declared unchanged. */
static struct shape *specialize(struct shapes *s, struct shape *child, struct shape *declared)
{
	struct shape *guess;

	if (!child->nr_arguments || child->nr_arguments != declared->nr_arguments)
		return child;
	guess = shape_instantiate(s, child->assembly, child->row, declared->arguments,
				  declared->nr_arguments);
	vec_for_each(base, shape_ancestors(s, guess))
		if (*base == declared)
			return guess;
	return child;
}

static bool list_descendants(struct shapes *s, struct shape *declared)
{
	struct shape_vec all = {};
	bool few;

	vec_push(&all, shape_of_row(s, declared->assembly, declared->row));
	for (size_t i = 0; i < all.len && all.len <= MAX_DESCENDANTS; i++)
		for (size_t j = 0; j < all.items[i]->children.len && all.len <= MAX_DESCENDANTS;
		     j++)
			add_once(&all, all.items[i]->children.items[j]);
	few = all.len <= MAX_DESCENDANTS;
	for (size_t i = 1; few && i < all.len; i++) {
		struct shape *child = specialize(s, all.items[i], declared);

		if (!(child->flags & TYPE_DEF_ABSTRACT) && shape_may_be_held_as(s, child, declared))
			vec_push(&declared->descendants, child);
	}
	vec_free(&all);
	return few;
}

const struct shape_vec *shape_descendants(struct shapes *s, struct shape *declared)
{
	if (declared->has_descendants == UNKNOWN && !(declared->flags & TYPE_DEF_SEALED)) {
		if (!s->has_children)
			index_children(s);
		declared->has_descendants = list_descendants(s, declared) ? YES : NO;
	}
	return declared->has_descendants == NO ? NULL : &declared->descendants;
}
