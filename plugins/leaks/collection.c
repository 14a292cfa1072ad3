/* A collection of a library, a bare array or a linked list that holds many objects. */
#include "inspector/diagnosis/leak.h"
#include "inspector/heap/heap.h"
#include "inspector/heap/view.h"

/* A larger collection is not gone through entry by entry, which would take too long. */
#define MAX_RECOUNTED 100000

static const char *plural(struct suspect *suspect, const char *noun)
{
	if (ends_with(noun, "ry"))
		return suspect_text(suspect, "%.*sies", (int)strlen(noun) - 1, noun);
	return suspect_text(suspect, "%ss", noun);
}

static const char *subject(struct suspect *suspect, const char *noun)
{
	const struct hop *holder = suspect_hop(suspect, suspect->holder);
	const char *owner = hop_owner(suspect, suspect->holder);

	if (holder && holder->count > 1 && suspect->holder != suspect->culprit)
		return suspect_text(suspect, "%s %s in %s hold",
				    hop_count(suspect, suspect->holder), plural(suspect, noun),
				    owner);
	/* Such a root is described rather than named. */
	if (suspect->holder <= 0 && suspect->root->kind != ROOT_STATIC)
		return suspect_text(suspect, "the %s (%s) holds", noun, owner);
	return suspect_text(suspect, "the %s %s holds", noun, owner);
}

static bool describe(struct suspect *suspect, const char *noun)
{
	suspect->what =
		suspect_text(suspect, "%s %s", subject(suspect, noun), suspect_culprits(suspect));
	return true;
}

static u64 count_entries(const struct suspect *suspect, const struct view_ops *view, int hop)
{
	struct object collection;
	u64 count;

	hop_object(suspect, hop, &collection);
	return view_count(suspect->heap, view, &collection, &count) ? count : 0;
}

/* The entries are numbers or structs, which lie in the collection's own parts. */
static bool match_inline_entries(struct suspect *suspect, const struct view_ops *view, int hop)
{
	u64 count = count_entries(suspect, view, hop);
	bool one = suspect_hop(suspect, hop)->count == 1;

	if (count < MANY_OBJECTS)
		return false;
	suspect_blame(suspect, hop, hop);
	suspect->count = count;
	suspect->what = suspect_text(suspect, "the %s%s %s%s holds %s entries",
				     one ? "" : "largest ", view->noun, one ? "" : "in ",
				     hop_owner(suspect, hop), format_count(count).text);
	suspect_suggest(suspect, "object", hop);
	return true;
}

struct recount {
	struct view_walk walk;
	const struct type *type;
	struct hashmap seen;
};

static bool recount_entry(struct view_walk *walk, const struct entry *entry)
{
	struct recount *recount = container_of(walk, struct recount, walk);
	const struct slot *slots[] = { &entry->key, &entry->value };
	struct object object;

	for (size_t i = 0; i < ARRAY_SIZE(slots); i++) {
		if (slot_get_object(walk->heap, slots[i], &object) && object.type == recount->type)
			hashmap_slot(&recount->seen, object.pos);
	}
	return true;
}

/* A hop lacks the entries that have a shorter path, such as the newest, which a local still holds. */
static void recount_culprits(struct suspect *suspect, const struct view_ops *view)
{
	struct recount recount = { { suspect->heap, recount_entry },
				   suspect_hop(suspect, suspect->culprit)->type };
	struct object collection;

	hop_object(suspect, suspect->holder, &collection);
	if (view->walk && view->walk(&recount.walk, &collection))
		suspect->count = MAX(suspect->count, recount.seen.len);
	hashmap_free(&recount.seen);
}

static bool match_view(struct suspect *suspect, int hop)
{
	const struct view_ops *view = view_find(suspect->heap, suspect_hop(suspect, hop)->type);
	int entries = hop_last_part(suspect, hop) + 1;
	u64 count;

	if (!view || !view->noun || entries < suspect->pile || entries == hop + 1)
		return false;
	if (!hop_is_many(suspect, entries))
		return entries > suspect->pile && match_inline_entries(suspect, view, hop);

	suspect_blame(suspect, hop, entries);
	suspect_suggest(suspect, "object", hop);
	count = suspect_hop(suspect, hop)->count == 1 ? count_entries(suspect, view, hop) : 0;
	if (count > suspect->count && count <= MAX_RECOUNTED)
		recount_culprits(suspect, view);
	if (count <= suspect->count)
		return describe(suspect, view->noun);
	suspect->what =
		suspect_text(suspect, "%s %s entries, among them %s", subject(suspect, view->noun),
			     format_count(count).text, suspect_culprits(suspect));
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
	if (!hop_is_many(suspect, pile))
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
	.fix = "Remove entries once they are no longer needed, or limit its size and evict.",
	.match = match_collection,
};
REGISTER_LEAK(collection_leak);
