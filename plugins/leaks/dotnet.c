#include "plugins/leaks/dotnet.h"

#include "plugins/views/dotnet_delegate.h"

int hop_of_program(const struct suspect *suspect, int first, int otherwise)
{
	int hop = hop_outside_libraries(suspect, first);

	/* A closure stands for the object that it captured, if that is the program's too. */
	while (hop != NO_HOP && hop_outside_libraries(suspect, hop + 1) == hop + 1 &&
	       strstr(type_name(suspect->heap, suspect_hop(suspect, hop)->type),
		      "<>c__DisplayClass"))
		hop++;
	if (hop == NO_HOP ||
	    suspect_hop(suspect, hop)->count < suspect_hop(suspect, first)->count / 2)
		return otherwise;
	return hop;
}

int hop_alike(const struct suspect *suspect, int hop)
{
	const struct hop *all = suspect_hop(suspect, hop), *next = suspect_hop(suspect, hop + 1);

	return next && next->count < all->count && next->count > all->count / 2 ? hop + 1 : hop;
}

const char *hop_callback(struct suspect *suspect, int hop, const char *field)
{
	struct object object, delegate;
	const char *method;

	if (!hop_object(suspect, hop, &object))
		return "";
	delegate = object;
	if (field && !object_get_object(suspect->heap, &object, field, &delegate))
		return "";
	method = delegate_method(suspect->heap, &delegate);
	return method ? suspect_text(suspect, " calling %s", method) : "";
}
