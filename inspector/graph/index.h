/*
 * Indexes answer a question about one object or type without a scan. Building one costs several
 * scans, so it happens only after heap_allow_indexes(), and only when the index is wanted for the
 * second time. A question has the same answer with its index and without.
 *
 * To add one: give it a number in enum index_kind, and write these operations beside its question.
 */
#ifndef GRAPH_INDEX_H
#define GRAPH_INDEX_H

#include "inspector/base/progress.h"
#include "inspector/graph/graph.h"

/* A loop over the nodes checks for an interrupt this often. */
#define NODES_PER_STEP 65536

enum index_kind {
	INDEX_NODES,
	INDEX_SUBTREES,
	INDEX_REFERRERS,
	INDEX_INSTANCES,
	NR_INDEXES,
};

struct index_ops {
	enum index_kind kind;
	const char *activity; /* for the line of progress */
	size_t size;	      /* of the index's struct, which build() gets zeroed */
	/* False if memory ran out. It may return early once progress_step() says to stop. */
	bool (*build)(const struct heap *heap, void *index, struct progress *progress);
	/* Also takes a half-built index. */
	void (*release)(void *index);
};

/* Say that many questions will follow. */
void heap_allow_indexes(struct heap *heap);
/* Say that each of them must be quick, so that an index is built when it is first wanted. */
void heap_prefer_indexes(struct heap *heap);

/*
 * Build the index if it is due. Fails only when interrupted: if there is no room for the index,
 * questions go on scanning.
 */
int index_want(struct heap *heap, const struct index_ops *ops, struct error *err);
/* NULL unless it has been built. */
const void *index_get(const struct heap *heap, enum index_kind kind);

/*
 * Numbers the objects that pass @filter by address, from 0: ranked_index() gives an object's
 * number. The caller frees the result with big_free(). NULL if memory ran out.
 */
struct ranked_word *number_objects(const struct heap *heap, enum object_filter filter, u32 *count);

#endif
