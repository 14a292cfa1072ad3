/* No leak: buffers that were returned to one of .NET's pools, and wait to be used again. */
#include "inspector/diagnosis/leak.h"

static const char *const pools[] = {
	"System.Buffers.SharedArrayPool*",
	"System.Buffers.ConfigurableArrayPool*",
	"Microsoft.IO.RecyclableMemoryStreamManager",
};

/* Kestrel's blocks point back at their pool, so only its queue of free ones counts. */
#define KESTREL_POOL	"System.Buffers.PinnedBlockMemoryPool"
#define KESTREL_POOL_10 "Microsoft.AspNetCore.PinnedBlockMemoryPool"

static bool is_pool(const struct suspect *suspect, int hop)
{
	for (size_t i = 0; i < ARRAY_SIZE(pools); i++) {
		if (hop_is(suspect, hop, pools[i]))
			return true;
	}
	return hop_holds_by(suspect, hop, "_blocks") &&
	       (hop_is(suspect, hop, KESTREL_POOL) || hop_is(suspect, hop, KESTREL_POOL_10));
}

/* Is there nothing but the pool's own parts and arrays? A buffer may have been left full. */
static bool holds_only_buffers(const struct suspect *suspect, int pool)
{
	static const char *const parts[] = { "System.Buffers.", "System.Collections.Concurrent.",
					     "Microsoft.AspNetCore.", "Microsoft.IO.", NULL };

	for (int hop = hop_outside(suspect, pool, parts); suspect_hop(suspect, hop); hop++) {
		if (!suspect_hop(suspect, hop)->type->elem_size)
			return false;
	}
	return true;
}

static bool match_pooled_buffers(struct suspect *suspect)
{
	int last = suspect->hops.len - 1;

	for (int hop = 0; hop <= suspect->pile; hop++) {
		if (!is_pool(suspect, hop) || !holds_only_buffers(suspect, hop))
			continue;
		suspect_blame(suspect, hop, last);
		suspect->harmless = true;
		suspect->what = suspect_text(suspect, "the pool %s keeps %s for reuse",
					     hop_owner(suspect, hop), suspect_culprits(suspect));
		return true;
	}
	return false;
}

static const struct leak_ops pooled_buffers = {
	.name = "pooled-buffers",
	.rank = RANK_CAUSE,
	.fix = "None is needed: a pool grows to its peak usage.",
	.match = match_pooled_buffers,
};
REGISTER_LEAK(pooled_buffers);
