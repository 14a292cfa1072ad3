/*
 * The references of all chunks, for the traversal. Every word of a chunk has to be read, which is
 * several times quicker in the order of addresses than in the traversal's own order.
 */
#ifndef GRAPH_CHUNK_REFS_H
#define GRAPH_CHUNK_REFS_H

#include "inspector/graph/graph.h"
#include "inspector/heap/chunks.h"

struct chunk_ref {
	u64 pos : 48;
	u64 slot : 8;
	u64 aim : 8;
};

struct chunk_refs {
	struct wide_array first; /* by a chunk's rank, and one more for the end */
	struct chunk_ref *list;
	u64 count, room;
};

/* On failure @refs must still be freed. */
int chunk_refs_init(struct chunk_refs *refs, const struct heap *heap, struct error *err);
void chunk_refs_free(struct chunk_refs *refs);

static __always_inline u64 chunk_rank(const struct heap *heap, u64 pos)
{
	return chunk_place(heap, pos) - heap->chunks->listing.places;
}

#endif
