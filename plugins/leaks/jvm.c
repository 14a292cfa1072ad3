#include "plugins/leaks/jvm.h"

static bool is_lambda(const struct suspect *suspect, int hop)
{
	return suspect_hop(suspect, hop) &&
	       strstr(type_name(suspect->heap, suspect_hop(suspect, hop)->type), "$$Lambda");
}

void jvm_blame(struct suspect *suspect, int holder, int hop)
{
	int own = hop_outside_libraries(suspect, hop);

	while (is_lambda(suspect, own) && hop_outside_libraries(suspect, own + 1) != NO_HOP)
		own = hop_outside_libraries(suspect, own + 1);
	if (own == NO_HOP ||
	    suspect_hop(suspect, own)->count < suspect_hop(suspect, hop)->count / 2)
		own = hop;
	suspect_blame(suspect, holder, own);
}
