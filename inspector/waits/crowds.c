/* Grouping waiters by source line, and sorting locks by their number of waiters. */
#include "inspector/waits/waits.h"

u64 actor_place_key(const struct actor *actor)
{
	const struct place *place = actor->site ?: actor->places;

	return place && place->function ? (hash_text(place->function) + place->line) >> 1 : 0;
}

struct actor *commonest_actor(const struct actor_vec *actors, size_t *count)
{
	struct hashmap counts = {};
	struct actor *best = NULL;

	*count = 0;
	vec_for_each(actor, actors) {
		u64 alike = actors->len > 1 ? ++*hashmap_slot(&counts, actor_place_key(*actor)) : 1;

		if (!best || ((*actor)->site && !best->site) ||
		    (alike > *count && !(*actor)->site == !best->site)) {
			best = *actor;
			*count = alike;
		}
	}
	hashmap_free(&counts);
	return best;
}

static int compare_crowds(const void *left, const void *right)
{
	const struct lock *const *a = left, *const *b = right;

	return COMPARE((*b)->waiters.len, (*a)->waiters.len)
		       ?: COMPARE((*a)->address, (*b)->address);
}

void sort_by_waiters(struct lock_vec *locks)
{
	vec_sort(locks, compare_crowds);
}
