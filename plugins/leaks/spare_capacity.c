/* No leak: a collection that was once large, and has kept its array. */
#include "inspector/diagnosis/leak.h"
#include "inspector/stats/slack.h"

static bool match_spare_capacity(struct suspect *suspect)
{
	/* The pile is the array; the collection is above it, perhaps with a part between. */
	for (int hop = 0; hop <= suspect->pile; hop++) {
		const struct view_ops *view;
		struct object collection;
		u64 count, capacity;

		/*
		 * One nearly empty collection says nothing about its siblings, or about large
		 * entries.
		 */
		if (hop_last_part(suspect, hop) < suspect->pile ||
		    suspect_hop(suspect, hop)->count > 1 ||
		    hop_is_many(suspect, suspect->culprit) ||
		    !hop_object(suspect, hop, &collection))
			continue;
		view = view_find(suspect->heap, collection.type);
		if (!view || !view_count(suspect->heap, view, &collection, &count) ||
		    !view_capacity(suspect->heap, view, &collection, &capacity) ||
		    !is_oversized(count, capacity) ||
		    hop_carries(suspect, hop_last_part(suspect, hop) + 1, hop))
			continue;

		suspect_blame(suspect, hop, hop);
		suspect->harmless = true;
		suspect->what = suspect_text(suspect, "%s has room for %s entries and holds %s",
					     hop_owner(suspect, hop), format_count(capacity).text,
					     format_count(count).text);
		return true;
	}
	return false;
}

static const struct leak_ops spare_capacity = {
	.name = "spare-capacity",
	.rank = RANK_MECHANISM,
	.fix = "Trim the collection after a burst, or replace it with a new one.",
	.match = match_spare_capacity,
};
REGISTER_LEAK(spare_capacity);
