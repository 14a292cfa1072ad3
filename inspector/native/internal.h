/* What the files of this folder share. */
#ifndef NATIVE_INTERNAL_H
#define NATIVE_INTERNAL_H

#include "inspector/native/native.h"
#include "inspector/stats/ledger.h"
#include "inspector/target/allocator.h"

/* A word of a managed object that may point to native memory. */
struct pointer {
	u64 word;
	u64 holder; /* the object's address */
	u64 offset;
	bool is_declared; /* by a struct buffer_type, so that it need not lie at @offset */
};

/* Native memory that malloc does not list as a chunk. */
struct block {
	u64 address, size;
	const char *name;
	bool is_slice;
	bool is_guess; /* its size is only an upper bound */
};

/* A chunk from which a pool lends slices. */
struct stock {
	u64 address;
	const char *pool_name;
};

/* What is gathered while the chunks are added. */
struct gathering {
	struct heap *heap;
	struct malloc_heap *malloc; /* NULL unless it was walked */
	struct ledger ledger;
	VEC(struct pointer) pointers;
	VEC(struct block) blocks;
	VEC(struct stock) stock;
	struct hashmap pools; /* a set of their addresses */

	/* All of them, by address. This is malloc's own array unless there are blocks. */
	struct chunk *chunks;
	u64 nr_chunks;
	struct hashmap block_at; /* by address */
};

/* Fill in ->pointers, ->blocks and ->stock. */
void find_pointers(struct gathering *g);
/* Fill in ->chunks. */
int merge_blocks(struct gathering *g, struct error *err);

/* Append the extents that hold ->chunks. */
struct extent_vec VEC_OF(struct extent);
void cover_chunks(const struct gathering *g, struct extent_vec *extents);
/* Give each chunk its start bit, its type and its size. */
int list_chunks(struct gathering *g, struct error *err);

/* Chooses the chunks' types. */
struct namer *namer_create(const struct gathering *g);
void namer_destroy(struct namer *namer);
/* @data is NULL if the dump lacks the chunk's first word. NULL if there are too many types. */
struct type *type_of_chunk(struct namer *namer, const struct chunk *chunk, const u8 *data);
void name_chunk_type(struct heap *heap, struct type *type, struct strbuf *name);

/* Whether @word is an address that an owner of the chunk at @pos would keep. */
bool is_near_start(const struct heap *heap, u64 pos, u64 word);
/* Add a root for each static field that points to a chunk. It outranks most claims, so it comes first. */
void hold_by_statics(struct heap *heap);
/* Turn ->pointers into edges. */
void claim_chunks(struct gathering *g);
/* Add the roots that lie in native memory. Claims come first. */
void list_native_roots(struct gathering *g);

/* Returns whether the chunk at @pos, whose address is stored at @slot, is one of those sought, and new. */
typedef bool disguise_visitor(void *context, u64 pos, u64 slot);
/* Search the variables and the live objects. The heap is marked. */
void find_disguised_pointers(struct heap *heap, disguise_visitor *visit, void *context);

#endif
