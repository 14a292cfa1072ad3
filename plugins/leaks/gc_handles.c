/* Handles that the program made for native code and never freed. */
#include "inspector/diagnosis/leak.h"

static bool match_gc_handles(struct suspect *suspect)
{
	const struct root *root = suspect->root;

	if (root->kind != ROOT_HANDLE || root->flags & ROOT_INTERNAL || suspect->pile != 0 ||
	    !hop_is_many(suspect, 0) || suspect_hop(suspect, 0)->linked)
		return false;

	suspect_blame(suspect, 0, 0);
	suspect->what =
		suspect_text(suspect, "%s are held by %s", suspect_culprits(suspect), root->name);
	suspect->fix = suspect_text(suspect,
				    "Free each handle to a %s when native code no longer needs it.",
				    suspect->type);
	return true;
}

static const struct leak_ops gc_handles_leak = {
	.name = "gc-handles",
	.rank = RANK_ROOT,
	.match = match_gc_handles,
};
REGISTER_LEAK(gc_handles_leak);
