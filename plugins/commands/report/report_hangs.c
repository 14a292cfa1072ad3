/* Hangs in the opening paragraph. */
#include "plugins/commands/report/report.h"
#include "plugins/commands/report/verdict.h"
#include "plugins/commands/threads/show_hangs.h"

/* Characters of the opening paragraph that are kept for a leak that follows a hang. */
#define ROOM_FOR_LEAK 420
/* A possible stall leads the paragraph only with at least this many waiters. */
#define NOTABLE_WAITERS 3

static bool has_leak(const struct report *report)
{
	return report->suspects.leaks.len &&
	       report->suspects.leaks.items[0].confidence != UNDECIDED;
}

/* True if all of it was told. */
static bool add_hang(struct verdict *verdict, const struct hang *hang, size_t room)
{
	const char *lead = hang->sure ? "Fix:" : UNDECIDED_HANG " If it does:";
	size_t before = verdict->lines.len;

	vec_for_each(site, &hang->sites)
		verdict_know_method(verdict, site->function);
	verdict->reserved = room ?: strlen(lead) + strlen(hang->fix) + 2;
	for (size_t i = 0; i < hang->lines.len; i++)
		if (!verdict_add(verdict, "%s", hang->lines.items[i]))
			break;
	verdict->reserved = room;
	if (verdict->lines.len > before)
		verdict_add(verdict, "%s %s", lead, hang->fix);
	verdict->reserved = 0;
	return verdict->lines.len == before + hang->lines.len + 1;
}

/* Would the sentences of @hang fit, even with their names in full? */
static bool fits(const struct verdict *verdict, const struct hang *hang, size_t room)
{
	room += strlen(hang->fix) + sizeof(UNDECIDED_HANG);
	vec_for_each(line, &hang->lines)
		room += strlen(*line) + 1;
	return verdict->length + room <= VERDICT_LENGTH;
}

static void add_next_hangs(struct verdict *verdict, struct report *report, bool sure, size_t room)
{
	while (report->hangs_told < report->hangs.list.len) {
		const struct hang *hang = report->hangs.list.items[report->hangs_told];

		if (hang->sure != sure || (verdict->lines.len && !fits(verdict, hang, room)) ||
		    !add_hang(verdict, hang, room))
			return;
		report->hangs_told++;
	}
}

bool report_lead_with_hangs(struct verdict *verdict, struct report *report)
{
	const struct hang *first = report->hangs.list.len ? report->hangs.list.items[0] : NULL;

	if (first && first->sure)
		add_next_hangs(verdict, report, true, has_leak(report) ? ROOM_FOR_LEAK : 0);
	else if (first && !report->suspects.leaks.len && !report->non_leaks.len &&
		 (first->actors.len + first->victims.len >= NOTABLE_WAITERS || first->lock->pool))
		report->hangs_told += add_hang(verdict, first, 0);
	return first && first->sure;
}

void report_end_with_stalls(struct verdict *verdict, struct report *report)
{
	if (has_leak(report))
		return;
	add_next_hangs(verdict, report, false, 0);
	if (report->waits.nr_unread)
		verdict_add(verdict, UNREAD_WAITS);
}
