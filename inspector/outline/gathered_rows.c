/* Choosing the heaviest of the gatherings, and putting them in the order of a tree. */
#include "inspector/outline/gathering.h"

/* In a brief view, a row has at least 1/300 of the total, and "others" 1/1000 of its parent. */
#define LEAST_ROW  300
#define LEAST_REST 1000

struct candidate {
	struct gathered_row row;
	u32 above;
	u32 first_child, last_child, next_sibling; /* that are shown; or 0 */
	u64 rest_count, rest_bytes;		   /* of the children that are not */
	bool shown;
};

struct chooser {
	struct candidate *all; /* by gathering */
	bool brief;
};

/* A gathering comes after its row, and a row after its parent. */
static void sum_up(const struct gatherings *gatherings, struct candidate *all)
{
	for (size_t i = gatherings->len; i--;) {
		const struct gathering *from = &gatherings->items[i];
		struct candidate *own = &all[from->row], *above = &all[from->above];

		own->row.bytes += from->bytes;
		own->row.links += from->kind == GATHERS_PARTS ? 0 : from->count;
		if (from->row != i)
			continue;
		own->above = from->above;
		own->row = (struct gathered_row){ from->depth,
						  from->largest,
						  from->field,
						  from->count,
						  own->row.links,
						  own->row.bytes,
						  own->row.bytes + own->rest_bytes };
		if (i) {
			above->rest_count += from->count;
			above->rest_bytes += own->row.retained;
		}
	}
}

static int compare_candidates(const void *a, const void *b)
{
	const struct gathered_row *x = &(*(const struct candidate *const *)a)->row;
	const struct gathered_row *y = &(*(const struct candidate *const *)b)->row;

	return COMPARE(y->retained, x->retained) ?: COMPARE(x->node, y->node);
}

static bool rest_matters(const struct chooser *c, const struct candidate *parent, u64 bytes)
{
	return bytes > (c->brief ? parent->row.retained / LEAST_REST : 0);
}

static bool has_rest(const struct chooser *c, const struct candidate *parent)
{
	return parent->first_child && rest_matters(c, parent, parent->rest_bytes);
}

/* How many more rows there would be with @child. It may bring a row for the rest, or replace one. */
static u32 cost_of(const struct chooser *c, const struct candidate *child)
{
	const struct candidate *parent = &c->all[child->above];

	return 1 + rest_matters(c, parent, parent->rest_bytes - child->row.retained) -
	       has_rest(c, parent);
}

static void show(struct chooser *c, struct candidate *child)
{
	struct candidate *parent = &c->all[child->above];
	u32 index = child - c->all;

	child->shown = true;
	parent->rest_count -= child->row.count;
	parent->rest_bytes -= child->row.retained;
	*(parent->last_child ? &c->all[parent->last_child].next_sibling : &parent->first_child) =
		index;
	parent->last_child = index;
}

static void choose(struct chooser *c, const struct gatherings *gatherings, u64 room)
{
	u64 least = c->brief ? c->all->row.retained / LEAST_ROW : 0;
	VEC(struct candidate *) order = {};
	bool full = false;

	for (size_t i = 1; i < gatherings->len; i++)
		if (gatherings->items[i].kind == GATHERS_MEMBERS && gatherings->items[i].count)
			vec_push(&order, &c->all[i]);
	vec_sort(&order, compare_candidates);
	c->all->shown = true;
	vec_for_each(child, &order) {
		const struct candidate *parent = &c->all[(*child)->above];
		u32 cost = cost_of(c, *child);
		bool is_all_the_rest = (*child)->row.retained == parent->rest_bytes && !cost;

		if (!parent->shown)
			continue;
		full |= cost > room || (*child)->row.retained < least;
		if (full && !is_all_the_rest)
			continue;
		room -= cost;
		show(c, *child);
	}
	vec_free(&order);
}

/* Rows lie only a few dozen deep. */
static void list_below(const struct chooser *c, const struct candidate *parent, u32 depth,
		       struct gathered_rows *rows)
{
	for (u32 child = parent->first_child; child; child = c->all[child].next_sibling) {
		vec_push(rows, c->all[child].row);
		vec_last(rows).depth = depth;
		list_below(c, &c->all[child], depth + 1, rows);
	}
	if (has_rest(c, parent) || (!depth && !parent->first_child && parent->rest_bytes))
		vec_push(rows, (struct gathered_row){ depth, NO_NODE, NULL, parent->rest_count,
						      parent->rest_count, 0, parent->rest_bytes });
}

void choose_gathered_rows(const struct gatherings *all, u64 limit, bool brief,
			  struct gathered_rows *rows)
{
	struct chooser c = { xcalloc(all->len, sizeof(*c.all)), brief };
	bool with_top = all->items->largest != SUPER_ROOT;

	sum_up(all, c.all);
	choose(&c, all, limit - with_top);
	if (with_top)
		vec_push(rows, c.all->row);
	list_below(&c, c.all, with_top, rows);
	free(c.all);
}
