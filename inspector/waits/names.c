/*
 * Naming locks by the fields that hold them. What a thread waits on is often a part of a library's
 * object, so the search goes up through referrers, breadth first and for all locks at once, until it
 * meets a static or a field of the program's.
 */
#include <ctype.h>

#include "inspector/heap/scan.h"
#include "inspector/heap/type_names.h"
#include "inspector/heap/view.h"
#include "inspector/waits/judge.h"

#define MAX_LEVELS 6
/* For each lock, so many objects are followed at each level. */
#define MAX_BREADTH 32
/* Of the references to one object from one type in one slice of the heap, so many are kept. */
#define MAX_IN_SLICE 4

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
	bool is_keeper; /* the lock has its name, and this is for lock.outer */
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
	const struct type *from_type;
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
	    ++*hashmap_slot(&scan->counts, (target ^ hash_u64(scan->from_type->id)) >> 1) <=
		    MAX_IN_SLICE)
		vec_push(scan->found, (struct referral){ scan->from, offset, target });
}

static __always_inline void begin_object(void *context, const struct object *object)
{
	struct slice_scan *scan = context;

	scan->from = object->pos;
	scan->from_type = object->type;
}

static __always_inline void test_reference(void *context, u64 target, u64 offset, u32 slot)
{
	struct slice_scan *scan = context;

	if (unlikely(scan->search->filter[filter_bit(target) / 64] & BIT(filter_bit(target) % 64)))
		keep_referral(scan, target, offset);
}

/* Did the first waiter come through a method of @type? */
static bool came_through(struct waits *waits, const struct lock *lock, struct type *type)
{
	const struct actor *waiter = lock->waiters.len ? lock->waiters.items[0] : NULL;
	const char *class = type ? type_name(waits->heap, type) : "";

	for (u32 i = 0; waiter && *class && i < waiter->nr_places; i++) {
		const char *method = place_method(waits, &waiter->places[i]);

		if (starts_with(method, class) && method[strlen(class)] == '.')
			return true;
	}
	return false;
}

/* Whether @held is the lock under another type: its read or write view, or a pool's wrapper. */
static bool stands_for(struct heap *heap, const struct object *held, const struct lock *lock)
{
	const char *name = type_name(heap, held->type);

	if (lock->pool)
		return !view_find(heap, held->type) && !held->type->elem_size;
	return starts_with(name, lock->type) && !isalnum((u8)name[strlen(lock->type)]) &&
	       !held->type->elem_size;
}

/* True if @name is the best so far. A variable close to the lock wins over a distant field. */
static bool offer_name(struct search *search, const struct lead *lead, enum rank rank,
		       const char *name, const struct edge *edge)
{
	struct heap *heap = search->waits->heap;
	struct naming *naming = lead->naming;
	struct lock *lock = naming->lock;
	struct object held;

	if (lead->is_keeper && rank == RANK_OWN && !lock->outer &&
	    edge->declarer != lock->declarer && came_through(search->waits, lock, edge->declarer))
		lock->outer = name;
	if (rank <= naming->rank ||
	    (naming->rank == RANK_CAPTURED && search->level > naming->level))
		return false;
	naming->rank = rank;
	naming->level = search->level;
	lock->name = name;
	lock->declarer = edge->declarer;
	lock->field = edge->name;
	lock->keeper = (struct object){};
	lock->within = NULL;
	if (!search->level || !object_at(heap, lead->address, &held) ||
	    stands_for(heap, &held, lock))
		return true;
	if (lock->kind == LOCK_SIGNAL && type_is(heap, held.type, lock->type) && !lock->is_monitor)
		lock->type = type_name(heap, held.type);
	else
		lock->within = type_name(heap, held.type);
	return true;
}

static void offer_statics(struct search *search)
{
	struct heap *heap = search->waits->heap;

	vec_for_each(hold, &heap->roots.holds) {
		const struct root *root = &heap->roots.list.items[hold->root];
		struct edge edge = { EDGE_STATIC, root->declarer, root->variable };
		struct object object;

		if (root->kind != ROOT_STATIC || (root->flags & ROOT_INTERNAL))
			continue;
		object_load(heap, hold->pos, &object);
		for (size_t i = leads_end(search, object.address);
		     is_lead(search, i, object.address); i--) {
			bool own = root->declarer ? type_is_programs(heap, root->declarer)
						  : !name_is_library(heap, root->name);

			if (own || search->level <= 1)
				offer_name(search, &search->leads.items[i - 1],
					   own ? RANK_OWN : RANK_LIBRARY, root->name, &edge);
		}
	}
}

static bool is_waiter(struct waits *waits, const struct object *object)
{
	for (const char *const *type = waits->library->waiters; *type; type++)
		if (type_is(waits->heap, object->type, *type))
			return true;
	return false;
}

/* For a library's own mutex, its field is better than no name. */
static void offer_library_field(struct search *search, const struct lead *lead,
				const struct object *from, const struct edge *edge)
{
	struct heap *heap = search->waits->heap;
	const struct lock *lock = lead->naming->lock;

	if (lock->kind == LOCK_MUTEX && search->level <= !lock->is_monitor &&
	    edge->kind == EDGE_FIELD && !stands_for(heap, from, lock) &&
	    name_is_library(heap, lock->type))
		offer_name(search, lead, RANK_LIBRARY, qualified_edge(heap, NULL, edge), edge);
}

static void follow(struct search *search, const struct lead *lead, const struct referral *referral)
{
	struct waits *waits = search->waits;
	struct heap *heap = waits->heap;
	struct naming *naming = lead->naming;
	struct object from;
	struct edge edge;

	object_load(heap, referral->from, &from);
	edge = object_edge(heap, &from, referral->to, referral->offset);
	if (edge.kind == EDGE_ELEMENT || !edge.declarer || !type_is_programs(heap, edge.declarer)) {
		if (lead->is_keeper || is_waiter(waits, &from))
			return;
		offer_library_field(search, lead, &from, &edge);
		if (naming->breadth++ < MAX_BREADTH)
			vec_push(&search->next, (struct lead){ from.address, naming });
	} else if (waits->library->is_closure(type_name(heap, edge.declarer))) {
		if (!strpbrk(edge.name, "<$."))
			offer_name(search, lead, RANK_CAPTURED, edge.name, &edge);
	} else if (offer_name(search, lead, RANK_OWN, qualified_edge(heap, NULL, &edge), &edge)) {
		naming->lock->keeper = from;
		if (type_sounds_like_wrapper(type_name(heap, edge.declarer)))
			vec_push(&search->next, (struct lead){ from.address, naming, true });
	}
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
		if (lead->naming->rank == RANK_OWN && !lead->is_keeper)
			continue;
		vec_push(&search->leads, *lead);
		search->filter[filter_bit(lead->address) / 64] |=
			BIT(filter_bit(lead->address) % 64);
	}
	search->next.len = 0;
	vec_sort(&search->leads, compare_u64);
}

void name_locks(struct waits *waits, const struct lock_vec *locks)
{
	struct search search = { waits };
	struct naming *namings;

	if (!waits->has_roots || !waits->library)
		return;
	namings = xcalloc(locks->len + 1, sizeof(*namings));
	for (size_t i = 0; i < locks->len; i++) {
		struct lock *lock = locks->items[i];

		namings[i].lock = lock;
		if (!lock->name && !lock->searched && lock->address &&
		    !(lock->pool && lock->pool->is_only))
			vec_push(&search.next, (struct lead){ lock->address, &namings[i] });
		lock->searched = true;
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

void waits_name_locks(struct waits *waits)
{
	name_locks(waits, &waits->locks);
}
