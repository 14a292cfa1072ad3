/* The parts of the `report` command. */
#ifndef REPORT_REPORT_H
#define REPORT_REPORT_H

#include "inspector/cli/request.h"
#include "inspector/diagnosis/suspects.h"
#include "inspector/stats/duplicates.h"
#include "inspector/stats/footprint.h"
#include "inspector/stats/slack.h"
#include "inspector/waits/hangs.h"
#include "plugins/commands/report/census.h"

struct death;
struct verdict;

/* The most rows that each summary has in JSON. */
#define ROWS_FOR_PROGRAMS 100

/* A large use of memory that looks like a leak, but is not one. */
struct non_leak {
	const char *shape;
	const char *what, *fix;
	const char *command, *argument; /* that digs further; both may be NULL */
	u64 bytes;
	bool is_live; /* it is live objects */
	bool is_native;
};

struct report {
	struct request *request;
	struct heap *heap;
	u64 min_suspect, min_non_leak;
	struct census earlier, census;
	bool traced;	    /* false if a collection has left too little to follow */
	bool out_of_memory; /* the process died of that */
	struct footprint footprint;
	struct suspects suspects;
	struct slack slack;
	struct duplicates duplicates;
	VEC(struct non_leak) non_leaks; /* largest first */
	struct waits waits;
	struct hangs hangs;
	size_t hangs_told; /* in full, in the opening paragraph */
	struct arena arena;
};

void report_find_native(struct report *report);
void report_find_non_leaks(struct report *report, const struct death *death);

/* Begin the opening paragraph with the hangs, and return true if one is sure. End it with the others. */
bool report_lead_with_hangs(struct verdict *verdict, struct report *report);
void report_end_with_stalls(struct verdict *verdict, struct report *report);

void report_show_verdict(struct doc *doc, struct report *report);
void report_show_memory(struct doc *doc, const struct report *report);
void report_show_suspects(struct doc *doc, struct report *report);
void report_show_non_leaks(struct doc *doc, struct report *report);
int report_show_chart(struct doc *doc, const struct report *report, struct error *err);

/* @clause with a capital, unless it begins with a name from the dump. */
const char *report_sentence(struct report *report, const char *clause);
/* Add the fields `fix` and `next`. */
void report_show_advice(struct doc *doc, const struct report *report, const char *fix,
			const char *command, const char *argument);

#endif
