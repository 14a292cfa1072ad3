/* Whether an owner leaks: the evidence for and against, and the confidence that follows from it. */
#ifndef DIAGNOSIS_EVIDENCE_H
#define DIAGNOSIS_EVIDENCE_H

#include "inspector/code/code.h"
#include "inspector/diagnosis/ownership.h"

/* An entry of a library's table, and the group that it is about. */
struct rule {
	const struct library_type *known;
	u32 group;
};

/* How an owner has changed since an earlier dump. */
struct owner_growth {
	s64 bytes, entries;
	bool has_native; /* @bytes includes its chunks */
};

/* All that is gathered about one owner. */
struct dossier {
	struct ownership *table;
	struct owner *owner;
	struct suspect *suspect;
	VEC(struct rule) rules; /* the most specific first */
	u32 traits;		/* of all the rules */
	u32 least;		/* the highest of all the rules */
	struct u32_vec way;	/* the groups from the owner's entry to its members or its bulk */
	const struct owner
		*enclosing; /* that has the container, if the owner is a field of one; or NULL */
	struct uses uses;   /* of the owner's fields */
	bool has_limit;

	bool out_of_memory;
	const struct owner_growth *growth; /* or NULL */
};

/* Fill in the way and the rules. The first three members are set. */
void dossier_open(struct dossier *dossier);
void dossier_close(struct dossier *dossier);
/* The first rule that has a value in @member of struct library_type, or NULL. */
#define dossier_rule_with(dossier, member) \
	dossier_rule_at(dossier, offsetof(struct library_type, member))
const struct rule *dossier_rule_at(const struct dossier *dossier, size_t offset);

static inline u64 count_of(const struct dossier *d)
{
	return d->owner->entries ?: d->owner->count;
}

/* The first group on the way that is no root. */
static inline u32 first_objects(const struct dossier *d)
{
	return d->way.items[!d->table->tree.groups[d->way.items[0]].type];
}

/* Build the suspect's trail, and set its shape, its sentence and its fix. */
void explain_owner(struct dossier *dossier);
/* Build the trail. Does a shape or a library explain why the owner has so many members? */
bool has_mechanism(struct dossier *dossier);

/* Search the program's code: fill in dossier->uses, and the suspect's sites. */
void find_sites(struct dossier *dossier);
/* Append the program's calls of @methods, of which there are MAX_ADDERS at most. */
void find_calls(struct heap *heap, const struct adder *methods, struct uses *all);
/* Add the sites at which the program calls @adders, of which there are MAX_ADDERS at most. */
void suspect_add_callers(struct suspect *suspect, const struct adder *adders);
/* Unless the suspect has sites that create its owner, add those that construct a @type of the program's. */
void suspect_add_makers(struct suspect *suspect, struct type *type);
/* Add the sites that construct any @type, or that call @makers. False if there are none. */
bool suspect_add_constructors(struct suspect *suspect, struct type *type);
bool suspect_add_making_calls(struct suspect *suspect, const struct adder *makers);
/* For a queue: a sentence on what takes from it and where that waits, or NULL. */
const char *describe_consumer(struct dossier *dossier);

/* Set the suspect's evidence and its confidence, or make it harmless. */
void weigh_evidence(struct dossier *dossier);
/* The part of that which is based on dossier->uses. False if the code decides nothing. */
bool weigh_code(struct dossier *dossier);

/*
 * The outcomes of a test. All return true. @evidence may be NULL. @reason follows the owner's name
 * in a sentence.
 */
bool decide(struct dossier *dossier, enum confidence confidence, const char *evidence);
bool clear_owner(struct dossier *dossier, const char *shape, const char *reason, const char *fix);
bool clear_as_full(struct dossier *dossier, s64 limit);

/* lost_holder.c: for members under a ROOT_LOST, a sentence on what may have held them; or NULL. */
const char *guess_lost_holder(struct dossier *d);

/* For a suspect that has ->counted_as. Lost chunks are a leak whether or not there are more of them. */
void weigh_chunk_growth(struct suspect *suspect, struct owner_growth growth);

#endif
