#include "plugins/leaks/metadata.h"

#include "inspector/stats/ledger.h"

void suspect_add_metadata(struct suspect *suspect, u64 count, u64 all)
{
	struct ledger ledger;
	struct error ignored;
	int ret =
		ledger_make(&ledger, suspect->heap->target, suspect->heap, MALLOC_NEVER, &ignored);
	u64 bytes = ledger.parts[PART_METADATA];

	ledger_free(&ledger);
	if (ret || !bytes || !all)
		return;
	suspect->native = (double)bytes * MIN(count, all) / all;
	suspect_add_evidence(suspect,
			     suspect_text(suspect, "In all, %s%s is resident in the %s.",
					  ledger.measured ? "" : "about ", format_bytes(bytes).text,
					  part_name(&ledger, PART_METADATA)));
}
