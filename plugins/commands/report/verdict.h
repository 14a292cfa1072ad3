/* The opening paragraph of `report`, and the closing one of `watch`. */
#ifndef REPORT_VERDICT_H
#define REPORT_VERDICT_H

#include "inspector/diagnosis/suspects.h"
#include "inspector/doc/doc.h"

#define VERDICT_LENGTH 900

/* A zeroed one is empty. It outlives the heap. */
struct verdict {
	VEC(const char *) lines;
	size_t length;
	size_t reserved;	  /* of the length, for lines that are to follow */
	struct strbuf whole;	  /* the same with full names, for programs */
	struct strmap namespaces; /* which are left out of names */
	struct arena arena;
};

void verdict_init(struct verdict *verdict, struct heap *heap);
void verdict_free(struct verdict *verdict);

/* Have the namespace of @method left out too: its class may have no objects. */
void verdict_know_method(struct verdict *verdict, const char *method);
/* Add a line, with short names. It is dropped if the paragraph would be too long to read at once. */
bool verdict_add(struct verdict *verdict, const char *fmt, ...) __printf(2, 3);
/* Add what the suspects are, the evidence and the fix. There is at least one. */
void verdict_add_suspects(struct verdict *verdict, const struct suspect_vec *leaks, u64 live);
/* Say the lines, and add them as the field `verdict`. */
void show_verdict(struct doc *doc, struct verdict *verdict);

/* Add the fields of a suspect that need no heap: what it is, the evidence, and the sites. */
void show_finding(struct doc *doc, const struct suspect *suspect, u64 live);
/* allocations.c: the part of that which comes from the runtime's samples. */
void show_allocations(struct doc *doc, const struct suspect *suspect);

#endif
