/*
 * Naming locks by the fields that hold them. What a thread waits on is often a part of a library's
 * object, so the search goes up through referrers, breadth first and for all locks at once, until it
 * meets a static or a field of the program's.
 */
#include "inspector/heap/scan.h"
#include "inspector/heap/type_names.h"
#include "inspector/waits/waits.h"

#define MAX_LEVELS 5
/* For each lock, so many objects are followed at each level. */
#define MAX_BREADTH 32
/* Of the references that one slice of the heap has to one object, so many are kept. */
#define MAX_IN_SLICE 8

/* How good a name is. */
enum rank {
	RANK_NONE,
	RANK_LIBRARY,  /* a library's field */
	RANK_CAPTURED, /* a variable of the program's, in a closure or a state machine */
	RANK_OWN,
};

struct naming {
	struct lock *lock;
	enum rank rank;
	u32 level; /* at which the name was found */
	u32 breadth;
};

/* An object from which the lock is reached. */
struct lead {
	u64 address;
	struct naming *naming;
	bool through_element;
};

struct lead_vec VEC_OF(struct lead);

struct referral {
	u64 from, offset, to;
};

struct referral_vec VEC_OF(struct referral);

struct search {
	struct waits *waits;
	u32 level;
	struct lead_vec leads, next; /* sorted by address */
	u64 filter[1024];	     /* a bit for the hash of each lead */
};

struct slice_scan {
	const struct search *search;
	u64 from;
	struct hashmap counts;
	struct referral_vec *found;
};

static inline u32 filter_bit(u64 address)
{
	return (u16)(address >> 3);
}

/* The leads at @address lie before the index that this returns. */
static size_t leads_end(const struct search *search, u64 address)
{
	return vec_upper_bound(&search->leads, address, address);
}

static bool is_lead(const struct search *search, size_t end, u64 address)
{
	return end && search->leads.items[end - 1].address == address;
}

static void keep_referral(struct slice_scan *scan, u64 target, u64 offset)
{
	if (offset != NO_SLOT && is_lead(scan->search, leads_end(scan->search, target), target) &&
	    ++*hashmap_slot(&scan->counts, target >> 1) <= MAX_IN_SLICE)
		vec_push(scan->found, (struct referral){ scan->from, offset, target });
}

static __always_inline void begin_object(void *context, const struct object *object)
{
	((struct slice_scan *)context)->from = object->pos;
}

static __always_inline void test_reference(void *context, u64 target, u64 offset, u32 slot)
{
	struct slice_scan *scan = context;

	if (unlikely(scan->search->filter[filter_bit(target) / 64] & BIT(filter_bit(target) % 64)))
		keep_referral(scan, target, offset);
}

static bool offer_name(struct search *search, const struct lead *lead, enum rank rank,
		       const char *name)
{
	struct naming *naming = lead->naming;

	/* A variable close to the lock says more than a field far from it. */
	if (rank <= naming->rank ||
	    (naming->rank == RANK_CAPTURED && search->level > naming->level))
		return false;
	naming->rank = rank;
	naming->level = search->level;
	naming->lock->name =
		lead->through_element ? arena_printf(&search->waits->arena, "%s[]", name) : name;
	return true;
}

static void offer_statics(struct search *search)
{
	struct heap *heap = search->waits->heap;

	vec_for_each(hold, &heap->roots.holds) {
		const struct root *root = &heap->roots.list.items[hold->root];
		struct object object;
		bool own;

		if (root->kind != ROOT_STATIC || (root->flags & ROOT_INTERNAL))
			continue;
		object_load(heap, hold->pos, &object);
		for (size_t i = leads_end(search, object.address);
		     is_lead(search, i, object.address); i--) {
			const struct lead *lead = &search->leads.items[i - 1];

			own = root->declarer ? type_is_programs(heap, root->declarer)
					     : !name_is_library(heap, root->name);
			if (!offer_name(search, lead, own ? RANK_OWN : RANK_LIBRARY, root->name))
				continue;
			lead->naming->lock->keeper = (struct object){};
			lead->naming->lock->declarer = root->declarer;
			lead->naming->lock->field = root->variable;
		}
	}
}

/* Compilers give the classes of closures and state machines names that no programmer can. */
static bool is_generated(const char *name)
{
	return strstr(name, "+<") || strstr(name, "$$Lambda");
}

static void follow(struct search *search, const struct lead *lead, const struct referral *referral)
{
	struct heap *heap = search->waits->heap;
	struct naming *naming = lead->naming;
	struct object from;
	struct edge edge;
	enum rank rank;

	object_load(heap, referral->from, &from);
	edge = object_edge(heap, &from, referral->to, referral->offset);
	rank = edge.declarer && type_is_programs(heap, edge.declarer) ? RANK_OWN : RANK_LIBRARY;
	if (rank == RANK_OWN && is_generated(type_name(heap, edge.declarer)))
		return;
	if (rank == RANK_OWN && edge.kind != EDGE_ELEMENT &&
	    offer_name(search, lead, rank, qualified_edge(heap, NULL, &edge))) {
		naming->lock->keeper = from;
		naming->lock->declarer = edge.declarer;
		naming->lock->field = edge.name;
	}
	if (rank != RANK_OWN && naming->breadth++ < MAX_BREADTH)
		vec_push(&search->next,
			 (struct lead){ from.address, naming,
					lead->through_element || edge.kind == EDGE_ELEMENT });
}

static void search_level(struct search *search)
{
	struct heap *heap = search->waits->heap;
	u64 nr_slices = heap_nr_slices(heap);
	struct referral_vec *found = xcalloc(nr_slices + 1, sizeof(*found));

#pragma omp parallel for schedule(dynamic) if (heap_is_large(heap))
	for (u64 slice = 0; slice < nr_slices; slice++) {
		struct slice_scan scan = { search, .found = &found[slice] };

		scan_slice(heap, slice, ALL_OBJECTS, begin_object, test_reference, &scan);
		hashmap_free(&scan.counts);
	}
	for (u64 slice = 0; slice < nr_slices; slice++) {
		vec_for_each(referral, &found[slice])
			for (size_t i = leads_end(search, referral->to);
			     is_lead(search, i, referral->to); i--)
				follow(search, &search->leads.items[i - 1], referral);
		vec_free(&found[slice]);
	}
	free(found);
}

/* Make the next level's leads the current ones, less those of locks that have their names. */
static void advance(struct search *search)
{
	search->leads.len = 0;
	memset(search->filter, 0, sizeof(search->filter));
	vec_for_each(lead, &search->next) {
		lead->naming->breadth = 0;
		if (lead->naming->rank == RANK_OWN)
			continue;
		vec_push(&search->leads, *lead);
		search->filter[filter_bit(lead->address) / 64] |=
			BIT(filter_bit(lead->address) % 64);
	}
	search->next.len = 0;
	vec_sort(&search->leads, compare_u64);
}

void waits_name_locks(struct waits *waits)
{
	struct search search = { waits };
	struct naming *namings;

	if (waits->named || !waits->has_roots)
		return;
	waits->named = true;
	namings = xcalloc(waits->locks.len + 1, sizeof(*namings));
	for (size_t i = 0; i < waits->locks.len; i++) {
		namings[i].lock = waits->locks.items[i];
		if (!namings[i].lock->name)
			vec_push(&search.next,
				 (struct lead){ namings[i].lock->address, &namings[i] });
	}
	for (advance(&search); search.leads.len && search.level < MAX_LEVELS; search.level++) {
		offer_statics(&search);
		search_level(&search);
		advance(&search);
	}
	vec_free(&search.leads);
	vec_free(&search.next);
	free(namings);
}
