/* Transient disposable services resolved from the root provider, which tracks them until exit. */
#include "inspector/diagnosis/leak.h"

#define SCOPE "Microsoft.Extensions.DependencyInjection.ServiceLookup.ServiceProviderEngineScope"

static bool is_root_scope(struct suspect *suspect, int hop)
{
	struct object scope;
	s64 root;

	return hop_object(suspect, hop, &scope) &&
	       object_get_number(suspect->heap, &scope, "IsRootScope", &root) && root;
}

/* The trail is: scope, list, array, services. */
static bool match_di_disposables(struct suspect *suspect)
{
	int services = suspect->pile, scope = services - 3;

	if (!hop_is(suspect, scope, SCOPE) || !hop_holds_by(suspect, scope, "_disposables") ||
	    !hop_is_many(suspect, services))
		return false;

	suspect_blame(suspect, scope + 1, services);
	suspect->what = suspect_text(suspect, "%s tracks %s for disposal",
				     is_root_scope(suspect, scope) ? "the root service provider"
								   : "a long-lived service scope",
				     suspect_culprits(suspect));
	suspect->fix = suspect_text(
		suspect,
		"Resolve %s from a scope (CreateScope()) and dispose that when the work ends.",
		suspect->type);
	return true;
}

static const struct leak_ops di_disposables_leak = {
	.name = "di-disposables",
	.rank = RANK_MECHANISM,
	.match = match_di_disposables,
};
REGISTER_LEAK(di_disposables_leak);
