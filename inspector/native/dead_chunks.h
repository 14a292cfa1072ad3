/* The chunks that no root reaches: those that a dead object has yet to free, and those that are lost. */
#ifndef NATIVE_DEAD_CHUNKS_H
#define NATIVE_DEAD_CHUNKS_H

#include "inspector/native/native.h"

/* The names under which these chunks are compared with those of another dump. */
#define LOST_OWNER	"unreachable chunks"
#define DISGUISED_OWNER "disguised pointers"

/* Dead objects of one type whose finalizers or cleaners will free chunks. */
struct undisposed {
	struct type *type;
	u64 count, bytes;
	struct residency residency;
	struct u64_vec objects; /* their addresses, in order */
};

/* Lost chunks of one type. Those of a common size have a group of their own. */
struct lost_group {
	struct type *type;
	u64 size; /* of each; 0 if they differ */
	u64 count, bytes;
	u64 heads;   /* how many of them no other lost chunk points to, or one for a cycle */
	u64 example; /* the address of one */
	const char *contents; /* such as "text" or "zeros"; NULL if the type says it */
	struct type *holder;  /* of the dead managed objects that point to many of them, or NULL */
};

/* Chunks that are not lost after all: tagged or unaligned pointers lead to them, or some in byte arrays. */
struct disguised {
	u64 count; /* of those pointers */
	u64 bytes;
	/* The pointer that leads to most: where it is, and the type of its chunk. */
	u64 most_bytes, slot;
	struct type *type;
};

struct dead_chunks {
	struct disguised disguised;
	VEC(struct undisposed) undisposed; /* these two have the largest first */
	VEC(struct lost_group) lost;
	u64 lost_bytes;
	struct residency lost_residency;
};

/* The heap has chunks. *@dead lasts as long as it does. */
int heap_dead_chunks(struct heap *heap, const struct dead_chunks **dead, struct error *err);

/* Append what the group looks like, as "Codec" or "48,008 bytes of text". None of it is quoted. */
void describe_lost(struct strbuf *out, struct heap *heap, const struct lost_group *group);

#endif
