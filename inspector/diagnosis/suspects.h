/* From the table of owners to findings: which leak, which may, and which are shown not to. */
#ifndef DIAGNOSIS_SUSPECTS_H
#define DIAGNOSIS_SUSPECTS_H

#include "inspector/diagnosis/evidence.h"

#define DEFAULT_MIN_SUSPECT (4 * MiB)

struct suspect_vec VEC_OF(struct suspect);

struct inquiry {
	u64 min_bytes; /* that a suspect retains */
	bool out_of_memory;
	/* Optional: how an outermost owner has changed since an earlier dump. */
	struct owner_growth (*growth_of)(const void *context, const char *owner);
	const void *context;
};

struct suspects {
	u64 threshold;		  /* in bytes */
	struct suspect_vec leaks; /* the likely ones before the undecided, and then largest first */
	struct suspect_vec harmless; /* largest first */
};

int heap_suspects(struct heap *heap, const struct inquiry *inquiry, struct suspects *found,
		  struct error *err);
void suspects_free(struct suspects *found);

/* Let the suspects outlive the heap. They lose their trails. */
void suspects_detach(struct suspects *found);

/* Build the trail through @group, and return the index of its hop. For this folder only. */
int suspect_trace_group(struct suspect *suspect, u32 group, int keep);
/*
 * A trail is one path to the members of @owner, and there may be others: the ends of a linked list,
 * or the instantiations of a generic class. Make the members' hop and the later hops count all of
 * them.
 */
void suspect_count_all_members(struct suspect *suspect, const struct ownership *table,
			       const struct owner *owner);

/* Move the native part of what the suspect retains to ->native, and say so. @owner may be NULL. */
void suspect_split_native(struct suspect *suspect, const struct owner *owner);
/* If much of the suspect's native memory is not resident, add that to its evidence. */
struct residency;
void suspect_add_residency(struct suspect *suspect, const struct residency *residency);
/* The entry with TRAIT_WRAPPER for objects like @example, or NULL. */
const struct library_type *known_wrapper(struct heap *heap, const struct object *example);
/* A sentence on how to free the native memory of such objects. */
const char *wrapper_fix(struct suspect *suspect, const struct object *example);

#endif
