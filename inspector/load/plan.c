#include "inspector/load/plan.h"

#include "inspector/load/internal.h"

#define OVERWRITTEN UINT64_MAX

/* Where the references of a region change from new to old: the place that the fewest contradict. */
struct frontier {
	s64 lead, best_lead;	 /* of new references over old ones */
	u64 last_new, first_old; /* slots, or 0 */
};

struct witness {
	struct plan *plan;
	struct frontier *frontier;
	u64 address;
	bool is_live; /* a dead object's references are never updated */
	bool may_be_live;
};

static int compare_destinations(const void *a, const void *b)
{
	return COMPARE(((const struct move *)a)->to, ((const struct move *)b)->to);
}

static bool lies_in_moving_region(const struct heap *heap, const struct move *move)
{
	const struct region *region = heap_region_at(heap, move->from);

	return region && region->flags & REGION_MOVING && move->from < region->end &&
	       move->size <= region->end - move->from && heap_region_at(heap, move->to) &&
	       (move->from | move->to | move->size) % 8 == 0;
}

void plan_sort(struct plan *plan)
{
	struct move_vec *moves = &plan->by_source;
	size_t kept = 0;
	u64 end = 0;

	vec_sort(moves, compare_u64);
	vec_for_each(move, moves) {
		if (move->from < end || !lies_in_moving_region(plan->heap, move))
			continue;
		end = move->from + move->size;
		if (move->to == move->from && move->lies == AT_DESTINATION)
			move->lies = AT_SOURCE;
		if (move->to != move->from)
			vec_push(&plan->by_destination, *move);
		moves->items[kept++] = *move;
	}
	moves->len = kept;
	vec_sort(&plan->by_destination, compare_destinations);
}

static const struct move *plan_source(const struct plan *plan, u64 address)
{
	size_t i = vec_upper_bound(&plan->by_source, from, address);
	const struct move *move = i ? &plan->by_source.items[i - 1] : NULL;

	return move && address - move->from < move->size ? move : NULL;
}

static const struct move *plan_destination(const struct plan *plan, u64 address)
{
	size_t i = vec_upper_bound(&plan->by_destination, to, address);
	const struct move *move = i ? &plan->by_destination.items[i - 1] : NULL;

	return move && address - move->to < move->size ? move : NULL;
}

static bool starts_object(const struct heap *heap, u64 address)
{
	return map_starts(heap->map, map_pos(heap->map, address));
}

const struct move *plan_present(const struct plan *plan, u64 address)
{
	const struct move *move = plan_source(plan, address);

	if (move && move->lies == AT_SOURCE)
		return move;
	move = plan_destination(plan, address);
	return move && move->lies == AT_DESTINATION ? move : NULL;
}

static u64 present_start(const struct move *move)
{
	return move->lies == AT_SOURCE ? move->from : move->to;
}

/* The present address of the object at @offset in @move; 0 if none starts there; or OVERWRITTEN. */
static u64 object_in(const struct plan *plan, const struct move *move, u64 offset)
{
	if (move->lies == NOWHERE)
		return OVERWRITTEN;
	return starts_object(plan->heap, present_start(move) + offset)
		       ? present_start(move) + offset
		       : 0;
}

/* The same for an object that leaves @address, and for one that arrives there. */
static u64 leaving(const struct plan *plan, u64 address)
{
	const struct move *move = plan_source(plan, address);

	return move && move->to != move->from ? object_in(plan, move, address - move->from) : 0;
}

static u64 arriving(const struct plan *plan, u64 address)
{
	const struct move *move = plan_destination(plan, address);

	return move ? object_in(plan, move, address - move->to) : 0;
}

static void forget_between(struct heap *heap, u64 start, u64 end)
{
	struct object object;

	for_each_object_in(object, objects_in_range(heap, start, end, ALL_OBJECTS))
		heap->map->words[object.pos / 32].starts &= ~pos_bit(object.pos);
}

static void take_objects_of(struct heap *heap, const struct move *move)
{
	u64 at = present_start(move), end = at + move->size, size;
	struct object before;

	if (object_containing(heap, at, &before))
		forget_between(heap, before.address, at);
	forget_between(heap, at, end);
	for (; at < end && (size = heap_size_at(heap, at)); at += size)
		heap_add_object(heap, at, size);
}

static void testify(void *context, u64 target, u64 offset)
{
	const struct witness *w = context;
	struct frontier *f = w->frontier;
	bool is_old, is_new;

	if (offset == NO_SLOT)
		return;
	is_old = leaving(w->plan, target);
	is_new = arriving(w->plan, target);
	if (is_old && !is_new && w->may_be_live) {
		f->lead--;
		f->first_old = f->first_old ?: w->address + offset;
	} else if (is_new && !is_old && (w->is_live || !starts_object(w->plan->heap, target)) &&
		   ++f->lead > f->best_lead) {
		*f = (struct frontier){ f->lead, f->lead, w->address + offset };
	}
}

/* Once an object of a region is to slide, all the live ones after it are in the plan. */
static void find_frontier(struct plan *plan, const struct region *region, struct frontier *frontier)
{
	struct witness w = { plan, frontier };
	bool sliding = false;
	struct object object;

	for_each_object_in(object, objects_in_region(plan->heap, region, ALL_OBJECTS)) {
		const struct move *move = plan_present(plan, object.address);

		w.address = object.address;
		w.is_live = move;
		w.may_be_live = w.is_live || !plan_destination(plan, object.address);
		sliding |= w.is_live;
		if (move ? move->era == ERA_UNKNOWN : !sliding)
			object_for_each_ref(plan->heap, &object, testify, &w);
	}
	plan->some_new |= frontier->last_new != 0;
	plan->some_old |= frontier->first_old != 0;
}

/* What lies between two moves is dead. What lies at a destination is dead, or a second copy. */
static void forget_unplanned(struct plan *plan, const struct region *region)
{
	size_t last = vec_upper_bound(&plan->by_source, from, region->end - 1);
	u64 end = last ? plan->by_source.items[last - 1].from : 0;
	bool sliding = false;
	struct object object;

	for_each_object_in(object, objects_in_region(plan->heap, region, ALL_OBJECTS)) {
		if (plan_present(plan, object.address))
			sliding = true;
		else if ((sliding && object.address < end) || plan_source(plan, object.address) ||
			 (plan->some_new && plan_destination(plan, object.address)))
			forget_between(plan->heap, object.address, object.address + 8);
	}
}

void plan_apply(struct plan *plan)
{
	struct heap *heap = plan->heap;
	struct region *regions = heap->objects.regions.items;

	vec_for_each(move, &plan->by_source) {
		if (move->lies != NOWHERE)
			take_objects_of(heap, move);
		plan->some_new |= move->era != ERA_UNKNOWN;
		plan->some_old |= move->era == ERA_OLD;
	}
	if (!plan->by_destination.len)
		return;
	plan->frontiers = xcalloc(heap->objects.regions.len, sizeof(*plan->frontiers));
	vec_for_each(region, &heap->objects.regions)
		find_frontier(plan, region, &plan->frontiers[region - regions]);
	vec_for_each(region, &heap->objects.regions)
		if (region->flags & REGION_DEBRIS)
			forget_unplanned(plan, region);
}

void plan_free(struct plan *plan)
{
	vec_free(&plan->by_source);
	vec_free(&plan->by_destination);
	free(plan->frontiers);
}

enum era plan_era(const struct plan *plan, u64 slot)
{
	const struct move *move = plan_present(plan, slot);
	const struct region *region;
	const struct frontier *f;

	if (move && move->era != ERA_UNKNOWN)
		return move->era;
	if (!plan->some_new || !plan->some_old)
		return plan->some_new ? ERA_NEW : ERA_OLD;
	region = heap_region_at(plan->heap, slot);
	if (!region || !plan->frontiers)
		return ERA_UNKNOWN;
	f = &plan->frontiers[region - plan->heap->objects.regions.items];
	if (f->last_new && (slot <= f->last_new || !f->first_old))
		return ERA_NEW;
	return f->first_old && (slot >= f->first_old || !f->last_new) ? ERA_OLD : ERA_UNKNOWN;
}

u64 plan_locate(const struct plan *plan, u64 value, enum era era)
{
	u64 as_old, as_new, found;

	if (!plan->some_new)
		return value;
	as_old = leaving(plan, value);
	as_new = arriving(plan, value);
	if (!as_old && !as_new)
		return plan_destination(plan, value) ? 0 : value;
	if (as_old && as_new && era == ERA_UNKNOWN)
		return 0;
	found = as_old && (!as_new || era == ERA_OLD) ? as_old : as_new;
	return found == OVERWRITTEN ? 0 : found;
}
