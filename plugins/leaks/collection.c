/* A collection of a library, a bare array or a linked list that holds many objects. */
#include "inspector/heap/leak.h"
#include "inspector/heap/view.h"

static bool is_many(const struct suspect *suspect, int hop)
{
	return suspect_hop(suspect, hop) && suspect_hop(suspect, hop)->count >= MANY_OBJECTS;
}

static const char *plural(struct suspect *suspect, const char *noun)
{
	if (ends_with(noun, "ry"))
		return suspect_text(suspect, "%.*sies", (int)strlen(noun) - 1, noun);
	return suspect_text(suspect, "%ss", noun);
}

static bool describe(struct suspect *suspect, const char *noun)
{
	const struct hop *holder = suspect_hop(suspect, suspect->holder);
	const char *owner = hop_owner(suspect, suspect->holder);

	if (holder && holder->count > 1 && !holder->linked && (suspect->holder != suspect->culprit))
		suspect->what = suspect_text(
			suspect, "%s %s in %s hold %s", hop_count(suspect, suspect->holder),
			plural(suspect, noun), owner, suspect_culprits(suspect));
	else
		suspect->what = suspect_text(suspect, "the %s %s holds %s", noun, owner,
					     suspect_culprits(suspect));
	suspect->fix = suspect_text(
		suspect, "Remove entries from %s when they are done with, or bound it and evict.",
		owner);
	return true;
}

/* The entries are numbers or structs, which lie in the collection's own parts. */
static bool match_inline_entries(struct suspect *suspect, const struct view_ops *view, int hop)
{
	struct object collection;
	u64 count;

	if (!hop_object(suspect, hop, &collection) ||
	    !view_count(suspect->heap, view, &collection, &count) || count < MANY_OBJECTS)
		return false;
	suspect_blame(suspect, hop, hop);
	suspect->count = count;
	describe(suspect, view->noun);
	suspect->what = suspect_text(suspect, "the %s %s has %s entries", view->noun,
				     hop_owner(suspect, hop), format_count(count).text);
	suspect_suggest(suspect, "object", hop);
	return true;
}

static bool match_view(struct suspect *suspect, int hop)
{
	const struct view_ops *view = view_find(suspect->heap, suspect_hop(suspect, hop)->type);
	int entries = hop_last_part(suspect, hop) + 1;

	if (!view || !view->noun || entries < suspect->pile || entries == hop + 1)
		return false;
	if (!is_many(suspect, entries))
		return entries > suspect->pile && match_inline_entries(suspect, view, hop);
	suspect_blame(suspect, hop, entries);
	describe(suspect, view->noun);
	suspect_suggest(suspect, "object", hop);
	return true;
}

static bool match_collection(struct suspect *suspect)
{
	const struct hop *before = suspect_hop(suspect, suspect->pile - 1);
	int pile = suspect->pile;

	for (int hop = 0; hop <= pile; hop++) {
		if (match_view(suspect, hop))
			return true;
	}
	if (!is_many(suspect, pile))
		return false;
	if (suspect_hop(suspect, pile)->linked && !(before && before->type->elem_size))
		return describe(suspect, "linked structure");
	/* Many statics of one name are the elements of a global array. */
	if (before ? before->type->elem_size : suspect->root->kind == ROOT_STATIC)
		return describe(suspect, "array");
	return false;
}

static const struct leak_ops collection_leak = {
	.name = "collection",
	.rank = RANK_CONTAINER,
	.match = match_collection,
};
REGISTER_LEAK(collection_leak);
