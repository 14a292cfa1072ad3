/*
 * The pool of interned strings and literals. No exported table points to it, so it is found by
 * scanning the runtime's static data, and accepted only if it holds nothing but strings.
 */
#include "plugins/runtimes/coreclr/vm/roots.h"

/* A hash table has two headers, of which it points to the one in use. */
struct raw_hash {
	struct raw_buckets {
		u64 array;
		u32 count;
		u64 multiplier;
	} headers[2];
	u64 current;
	u32 nr_entries;
};

#define MALLOC_ALIGNMENT 16

#define NODE_ENTRY   16
#define ENTRY_FLAGS  8
#define ENTRY_FROZEN 0x80000000u /* it is the string, and not the slot that holds it */

struct interned {
	u64 string, slot;
};

struct interned_vec VEC_OF(struct interned);

static bool add_entry(struct reader *r, struct clr *clr, u64 entry, struct interned_vec *pool)
{
	struct interned item = { read_u64(r, entry) };

	if (!(read_u32(r, entry + ENTRY_FLAGS) & ENTRY_FROZEN)) {
		item.slot = item.string;
		item.string = read_u64(r, item.slot);
	}
	vec_push(pool, item);
	return (read_u64(r, item.string) & CLR_TABLE_MASK) == clr->string_table;
}

static bool read_pool(struct clr *clr, u64 map, struct interned_vec *pool)
{
	struct cursor bytes = target_dumped(clr->target, map, sizeof(u64));
	struct reader r = clr_reader(clr);
	u64 address = cursor_u64(&bytes);
	const struct raw_buckets *buckets;
	struct raw_hash hash;

	bytes = target_dumped(clr->target, address, sizeof(hash));
	if (!cursor_read(&bytes, &hash, sizeof(hash)) || !hash.nr_entries ||
	    hash.nr_entries > clr->heap->objects.count ||
	    (hash.current != address && hash.current != address + sizeof(*buckets)))
		return false;
	buckets = &hash.headers[hash.current != address];
	pool->len = 0;
	for (u32 i = 0; i < buckets->count && !r.failed; i++)
		for (u64 node = read_u64(&r, buckets->array + i * sizeof(u64)); node;
		     node = read_u64(&r, node))
			if (pool->len > hash.nr_entries ||
			    !add_entry(&r, clr, read_u64(&r, node + NODE_ENTRY), pool))
				return false;
	/* A node is linked before it is counted. */
	return !r.failed && pool->len >= hash.nr_entries;
}

static bool find_pool(struct clr *clr, struct interned_vec *pool)
{
	struct range rest = { ALIGN(clr->data.start, sizeof(u64)), clr->data.end };
	struct cursor words;

	while ((words = target_next_dumped(clr->target, &rest)).len) {
		while (cursor_left(&words)) {
			u64 word = cursor_u64(&words);

			if (word && !(word % MALLOC_ALIGNMENT) && read_pool(clr, word, pool))
				return true;
		}
	}
	pool->len = 0;
	return false;
}

bool clr_list_interned(struct heap *heap, struct u64_vec *strings)
{
	struct interned_vec pool = {};
	bool found = find_pool(clr_of(heap), &pool);

	vec_for_each(item, &pool)
		vec_push(strings, item->string);
	vec_free(&pool);
	return found;
}

/*
 * If the pool is not found, only this root's name is lost: a handle also holds the pool's arrays.
 */
void clr_interned_roots(struct clr *clr)
{
	u32 root = heap_add_root(clr->heap, &(struct root){ "interned strings", ROOT_RUNTIME });
	struct interned_vec pool = {};

	find_pool(clr, &pool);
	vec_for_each(item, &pool)
		if (item->slot)
			heap_add_hold(clr->heap, root, item->string, item->slot, 0);
	vec_free(&pool);
}
