/*
 * Which managed object owns a chunk. Several may point to it, such as a wrapper and the table in
 * which its library looks up wrappers by handle. So each claim has a rank, enum doubt, and the
 * traversal gives the chunk to the live object with the lowest.
 */
#include "inspector/heap/type_names.h"
#include "inspector/load/describe.h"
#include "inspector/load/load.h"
#include "inspector/native/internal.h"

/* A library that aligns its blocks keeps a pointer this close to the start. */
#define MAX_ALIGNMENT_GAP (4 * KiB)
/* A program that has this many pools may be leaking them, so they keep their owners. */
#define MANY_POOLS 10
#define NO_ROOT	   UINT32_MAX

enum doubt {
	DOUBT_NONE, /* its finalizer or cleaner has yet to run; dead or not, it outranks the rest */
	DOUBT_FIELD,
	DOUBT_NUMBER, /* an element or a boxed number, which may be a table's key */
	DOUBT_INSIDE,
};

struct claim {
	u64 chunk, holder; /* addresses */
	u64 offset;	   /* NO_SLOT if the pointer is in the holder's cleaner */
	enum doubt doubt;
};

/* What is cached for one offset of one type. */
struct field_info {
	struct edge edge;
	bool too_narrow; /* the field there is smaller than a pointer */
};

struct claimer {
	struct heap *heap;
	VEC(struct claim) claims;
	struct hashmap finalizable; /* holders, to the address of the object that they free for */
	struct hashmap is_handle;   /* by type id: 1 + the answer */
	struct hashmap fields;	    /* struct field_info, by type id and offset */
	u32 handles_root;
};

static void note_finalizable(struct claimer *c, u64 holder, u64 subject)
{
	u64 *known = hashmap_find(&c->finalizable, holder);

	if (known)
		*known = subject;
}

static void find_finalizable(struct claimer *c, const struct gathering *g)
{
	const struct finalizers *finalizers = heap_finalizers(c->heap);

	if (!finalizers)
		return;
	vec_for_each(pointer, &g->pointers)
		hashmap_slot(&c->finalizable, pointer->holder);
	vec_for_each(address, &finalizers->registered)
		note_finalizable(c, *address, *address);
	vec_for_each(address, &finalizers->pending)
		note_finalizable(c, *address, *address);
	vec_for_each(cleaner, &finalizers->cleaners) {
		note_finalizable(c, cleaner->action, cleaner->subject);
		note_finalizable(c, cleaner->subject, cleaner->subject);
	}
}

static bool is_handle(struct claimer *c, struct type *type)
{
	u64 *known = hashmap_slot(&c->is_handle, type->id);

	for (const char *const *name = c->heap->runtime.ops->handle_types; name && *name && !*known;
	     name++)
		*known = type_is(c->heap, type, *name) ? 2 : 0;
	*known = *known ?: 1;
	return *known == 2;
}

static u32 add_overhead_root(struct heap *heap, const char *name)
{
	return heap_add_root(heap,
			     &(struct root){ name, ROOT_RUNTIME,
					     ROOT_INTERNAL | ROOT_NATIVE | ROOT_NAME_HAS_KIND });
}

/*
 * Give a pool's chunks their own root. Every buffer references its pool, so otherwise the nearest
 * buffer would seem to own all of the pool's free memory.
 */
static void hold_stock(struct gathering *g)
{
	const char *name = NULL;
	u32 root = NO_ROOT;

	if (g->pools.len >= MANY_POOLS)
		return;
	vec_for_each(stock, &g->stock) {
		if (stock->pool_name != name)
			root = add_overhead_root(g->heap, name = stock->pool_name);
		heap_add_hold(g->heap, root, stock->address, 0, HOLD_INTERIOR | HOLD_OWNS);
	}
}

static void hold_for_runtime(struct claimer *c, u64 address)
{
	if (c->handles_root == NO_ROOT)
		c->handles_root = add_overhead_root(c->heap, "handles into the runtime");
	heap_add_hold(c->heap, c->handles_root, address, 0, 0);
}

static bool is_boxed(struct heap *heap, struct type *type)
{
	return type_detail(heap, type)->fields.len == 1 && !type_is_programs(heap, type);
}

bool is_near_start(const struct heap *heap, u64 pos, u64 word)
{
	struct object chunk;

	object_load(heap, pos, &chunk);
	return word - chunk.address <= MIN(MAX_ALIGNMENT_GAP, chunk.size / 8);
}

/* A narrow field, such as a hash code, and the bytes after it may look like an address. */
static bool is_too_narrow(struct heap *heap, struct type *type, const struct edge *edge)
{
	struct field field;

	if (edge->kind == EDGE_ELEMENT ? !type_find_element_field(heap, type, edge->name, &field)
				       : !type_find_field(heap, type, edge->name, &field))
		return false;
	return field.kind >= FIELD_BOOL && field_size(type, field.kind) < sizeof(u64);
}

/* All elements of an array share one entry. */
static const struct field_info *field_at(struct claimer *c, struct type *type, u64 offset)
{
	void **known;

	if (type->elem_size && offset >= type->elem_offset)
		offset = type->elem_offset + (offset - type->elem_offset) % type->elem_stride;
	known = hashmap_pointer_slot(&c->fields, (u64)type->id << 40 | offset);
	if (!*known) {
		struct field_info info = { type_edge(c->heap, type, offset) };

		info.edge.has_index = false;
		info.too_narrow = is_too_narrow(c->heap, type, &info.edge);
		*known = arena_copy(&c->heap->arena, &info, sizeof(info));
	}
	return *known;
}

static struct edge edge_of(struct claimer *c, struct type *type, u64 offset)
{
	if (offset == NO_SLOT)
		return (struct edge){ EDGE_INTERNAL, .name = "<freed by its cleaner>" };
	return field_at(c, type, offset)->edge;
}

static void add_claim(struct claimer *c, const struct pointer *pointer)
{
	const u64 *subject = hashmap_find(&c->finalizable, pointer->holder);
	struct claim claim = { 0, pointer->holder, pointer->offset, DOUBT_FIELD };
	struct object holder, chunk;

	if (!object_containing(c->heap, pointer->word, &chunk) ||
	    !(chunk.type->flags & TYPE_CHUNK) || !object_at(c->heap, pointer->holder, &holder) ||
	    (!pointer->is_declared && field_at(c, holder.type, pointer->offset)->too_narrow))
		return;
	claim.chunk = chunk.address;
	if (is_handle(c, holder.type)) {
		hold_for_runtime(c, chunk.address);
		return;
	}
	if (!is_near_start(c->heap, chunk.pos, pointer->word))
		claim.doubt = DOUBT_INSIDE;
	else if (subject && *subject)
		claim = (struct claim){ chunk.address, *subject,
					*subject == holder.address ? pointer->offset : NO_SLOT };
	else if (holder.type->elem_size || is_boxed(c->heap, holder.type))
		claim.doubt = DOUBT_NUMBER;
	*chunk_place(c->heap, chunk.pos) |=
		CHUNK_CLAIMED | (claim.doubt == DOUBT_NONE ? CHUNK_OWNED : 0);
	vec_push(&c->claims, claim);
}

static int compare_claims(const void *left, const void *right)
{
	const struct claim *a = left, *b = right;

	return COMPARE(a->chunk, b->chunk) ?: COMPARE(a->holder, b->holder) ?: COMPARE(a->doubt, b->doubt) ?: COMPARE(a->offset, b->offset);
}

static void add_edge(struct claimer *c, const struct claim *claim)
{
	struct object holder;
	struct edge edge;

	if (!object_at(c->heap, claim->holder, &holder) ||
	    (claim->doubt != DOUBT_NONE &&
	     (*chunk_place(c->heap, map_pos(c->heap->map, claim->chunk)) & CHUNK_OWNED)))
		return;
	edge = edge_of(c, holder.type, claim->offset);
	edge.doubt = claim->doubt;
	holder.type->flags |= TYPE_CLAIMS;
	heap_add_edge(c->heap, claim->holder, claim->chunk, 0, edge);
}

void claim_chunks(struct gathering *g)
{
	struct claimer c = { g->heap, .handles_root = NO_ROOT };

	hold_by_statics(g->heap);
	hold_stock(g);
	find_finalizable(&c, g);
	vec_for_each(pointer, &g->pointers)
		add_claim(&c, pointer);
	vec_sort(&c.claims, compare_claims);
	vec_for_each(claim, &c.claims)
		if (claim == c.claims.items || claim[-1].chunk != claim->chunk ||
		    claim[-1].holder != claim->holder)
			add_edge(&c, claim);
	g->heap->chunks->has_claims |= c.claims.len > 0;
	hashmap_free(&c.fields);
	hashmap_free(&c.is_handle);
	hashmap_free(&c.finalizable);
	vec_free(&c.claims);
}
