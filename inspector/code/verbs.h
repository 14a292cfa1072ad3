/* What a method does to a collection, as far as its name and its class's name tell. */
#ifndef CODE_VERBS_H
#define CODE_VERBS_H

#include "inspector/code/listing.h"

/* To its receiver, or to the first argument of a static method. With none of these it only reads. */
#define VERB_ADDS    0x01u
#define VERB_REMOVES 0x02u
#define VERB_UNSURE  0x04u
/* The result, or an `out` argument, is a member of the collection or leads only to those. */
#define VERB_GETS 0x08u
/* The result stands for the collection. With VERB_GETS, nothing can be changed through it. */
#define VERB_VIEWS 0x10u
/* The result is a token, such as a subscription, that can undo the add. */
#define VERB_TOKEN 0x20u
/* The result has all the members, so storing it in place of the collection removes none. */
#define VERB_KEEPS 0x40u
/* No verb is known. */
#define VERB_UNKNOWN 0x80u

u32 member_verb(struct listing *listing, u32 member);
/* Does a library's method only read a collection that it is given as an argument? */
bool member_reads_arguments(const struct listing *listing, u32 member);
/* Is its class, by its name, a collection rather than a string, a number or the like? */
bool member_is_of_collection(const struct listing *listing, u32 member);

/* A method of the program's @class through which a library's collection evicts, or 0. */
u32 class_eviction_hook(const struct listing *listing, u32 class);

#endif
