/* A sliding collection, stopped at one point after another: no reference may lead to the wrong object. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "inspector/graph/mark.h"
#include "tests/unit/support/toy_heap.h"

#define OBJECTS 300
#define STILL	10 /* so many objects at the start are all live */
/* An update shows only with a reference of one meaning on each side. So many in a row hold one. */
#define MARGIN 20

struct collection {
	struct toy toy;
	bool dead[OBJECTS];
	u64 to[OBJECTS];      /* where each live object goes */
	u64 present[OBJECTS]; /* and where it is to be found */
};

/* Each live object leads to the one before it and to one more. Equal sizes make addresses ambiguous. */
static void plan(struct collection *c, bool narrow)
{
	u64 seed = 1, next = TOY_BASE;
	u32 live[OBJECTS], nr_live = 0;

	*c = (struct collection){ { OBJECTS, .one_region = true, .narrow = narrow } };
	for (u32 i = 0; i < OBJECTS; i++) {
		c->dead[i] = i >= STILL && !toy_random(&seed, 4);
		if (!c->dead[i])
			live[nr_live++] = i;
	}
	for (u32 i = 0; i < nr_live; i++) {
		toy_link(&c->toy, live[i], live[(i ?: nr_live) - 1]);
		toy_link(&c->toy, live[i], live[toy_random(&seed, nr_live)]);
	}
	toy_root(&c->toy, TIER_LASTING, 0);
	toy_lay_out(&c->toy);
	for (u32 i = 0; i < nr_live; i++) {
		c->present[live[i]] = c->toy.address[live[i]];
		c->to[live[i]] = next;
		next += toy_size(&c->toy, live[i]);
	}
}

static u64 slot_offset(const struct toy *toy, size_t edge)
{
	return TOY_HEADER_BYTES + edge % 2 * (toy->narrow ? 4 : 8);
}

static void update(struct collection *c, size_t slots)
{
	for (size_t i = 0; i < MIN(slots, c->toy.edges.len); i++) {
		const struct toy_edge *edge = &c->toy.edges.items[i];
		u64 ref = c->toy.narrow ? (c->to[edge->to] - TOY_BASE) / 8 + 1 : c->to[edge->to];

		memcpy(toy_data(&c->toy, edge->from) + slot_offset(&c->toy, i), &ref,
		       c->toy.narrow ? 4 : 8);
	}
}

/* Slide the first @count objects. As in a real collector, what they overwrite is gone from the plan. */
static void slide(struct collection *c, u32 count)
{
	struct toy *toy = &c->toy;
	u64 written = 0;

	for (u32 i = STILL; i < count; i++) {
		if (c->dead[i])
			continue;
		memmove(toy->memory + (c->to[i] - TOY_BASE), toy_data(toy, i), toy_size(toy, i));
		written = c->to[i] + toy_size(toy, i);
	}
	for (u32 i = STILL; i < OBJECTS; i++) {
		if (!c->dead[i] && toy->address[i] < written)
			c->present[i] = c->to[i];
		else if (!c->dead[i])
			vec_push(&toy->moves,
				 (struct move){ toy->address[i], c->to[i], toy_size(toy, i) });
	}
}

/* Returns how many references were given up. */
static u32 check(struct collection *c)
{
	struct toy *toy = &c->toy;
	u32 lost = 0;

	toy_open(toy);
	assert_int_equal(heap_mark(toy->heap, NULL), 0);
	assert_false(heap_knows_garbage(toy->heap));
	vec_for_each(edge, &toy->edges) {
		struct object from, to;
		u64 target;

		assert_true(object_at(toy->heap, c->present[edge->from], &from));
		assert_true(object_read(toy->heap, &from, slot_offset(toy, edge - toy->edges.items),
					FIELD_REF, &target));
		if (object_at(toy->heap, target, &to))
			assert_int_equal(target, c->present[edge->to]);
		else
			lost++;
	}
	toy_free(toy);
	return lost;
}

static void references_are_told_apart_while_they_are_updated(void **state)
{
	struct collection c;
	size_t total;

	plan(&c, false);
	total = c.toy.edges.len;
	slide(&c, 0);
	assert_int_equal(check(&c), 0);
	for (size_t slots = MARGIN; slots < total - MARGIN; slots++) {
		plan(&c, slots % 2);
		update(&c, slots);
		slide(&c, 0);
		assert_in_range(check(&c), 0, MARGIN);
	}
}

static void objects_are_found_while_they_slide(void **state)
{
	struct collection c;

	for (u32 count = 0; count <= OBJECTS; count++) {
		plan(&c, count % 2);
		update(&c, SIZE_MAX);
		slide(&c, count);
		assert_int_equal(check(&c), 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(references_are_told_apart_while_they_are_updated),
		cmocka_unit_test(objects_are_found_while_they_slide),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
