/* The lines that allocated a suspect's objects, and their ages, from the runtime's samples. */
#ifndef DIAGNOSIS_ALLOCATIONS_H
#define DIAGNOSIS_ALLOCATIONS_H

#include "inspector/diagnosis/ownership.h"
#include "inspector/heap/samples.h"

/* The heap's samples, each with its object's node. Zero it; it is filled on first use. */
struct sampled_nodes {
	struct samples samples;
	u32 *nodes; /* NO_NODE for garbage */
};

void sampled_nodes_free(struct sampled_nodes *sampled);

/* Set the suspect's allocations, and add them and their ages to its evidence. @owner may be NULL. */
void suspect_add_allocations(struct suspect *suspect, const struct ownership *table,
			     const struct owner *owner, struct sampled_nodes *sampled);

/* Append "fill_cart, shop.c:42". */
void add_allocation_place(struct strbuf *out, const struct place *place);

#endif
