/*
 * A cut dump has lost roots and objects, so what they held has no holder. Each such structure is put
 * under a stand-in root, by the objects at its top, so that it can be measured and explained like
 * any other. It cannot be told from garbage; small and young ones most likely are, and are left out.
 */
#include "inspector/base/progress.h"
#include "inspector/load/internal.h"

/* The structures whose tops are of one type count if they make up this part of the heap. */
#define LEAST_SHARE 100

struct top {
	u64 pos;
	u64 bytes; /* that it leads to, and that no other top was seen to; 0 if it is no top after all */
};

struct flood {
	struct heap *heap;
	struct u64_vec pending; /* positions */
	VEC(struct top) tops;
};

static void reach_pos(struct flood *f, u64 pos)
{
	struct heap_map *map = f->heap->map;

	if (!map_starts(map, pos) || map_marked(map, pos))
		return;
	map->words[pos / 32].marks |= pos_bit(pos);
	vec_push(&f->pending, pos);
}

static void reach(void *context, u64 address, u64 offset)
{
	struct flood *f = context;

	reach_pos(f, map_pos(f->heap->map, address));
}

/* Mark all that the object at @pos leads to. Returns the size of what was not marked before. */
static u64 flood_from(struct flood *f, u64 pos)
{
	u64 bytes = 0;

	reach_pos(f, pos);
	while (f->pending.len && !interrupted()) {
		struct object object;

		object_load(f->heap, f->pending.items[--f->pending.len], &object);
		bytes += object.size;
		if (!(object.type->flags & TYPE_CHUNK))
			object_for_each_ref(f->heap, &object, reach, f);
	}
	return bytes;
}

static void flood_from_roots(struct flood *f)
{
	struct heap *heap = f->heap;

	map_clear_marks(heap->map);
	vec_for_each(hold, &heap->roots.holds)
		if (!(hold->flags & HOLD_WEAK) &&
		    root_tier(&heap->roots.list.items[hold->root]) < TIER_LOOSE)
			flood_from(f, hold->pos);
}

/*
 * Every object that is still unmarked starts a flood. No earlier start leads to a later one, so
 * taking them again from last to first leaves just those that nothing else leads to, cycles included.
 */
static void find_tops(struct flood *f)
{
	struct object object;

	flood_from_roots(f);
	for_each_object(object, f->heap, DEAD_OBJECTS)
		if (!(object.type->flags & TYPE_CHUNK) && !interrupted() &&
		    flood_from(f, object.pos))
			vec_push(&f->tops, (struct top){ object.pos });
	flood_from_roots(f);
	for (size_t i = f->tops.len; i--;)
		f->tops.items[i].bytes = flood_from(f, f->tops.items[i].pos);
	map_clear_marks(f->heap->map);
}

static u32 add_lost_root(struct heap *heap, struct type *type)
{
	const char *name =
		arena_printf(&heap->arena, "unknown holder of %s", type_name(heap, type));

	return heap_add_root(heap,
			     &(struct root){ name, ROOT_RUNTIME, ROOT_LOST | ROOT_NAME_HAS_KIND });
}

static int compare_holds(const void *left, const void *right)
{
	const struct hold *a = left, *b = right;

	return COMPARE(a->root, b->root) ?: COMPARE(a->pos, b->pos);
}

static void hold_tops(struct flood *f)
{
	struct heap *heap = f->heap;
	u64 least = heap->objects.bytes / LEAST_SHARE + 1;
	size_t first = heap->roots.holds.len;
	struct hashmap bytes = {}, roots = {}; /* by type */
	struct object object;

	vec_for_each(top, &f->tops) {
		object_load(heap, top->pos, &object);
		if (top->bytes < least && !object_space(heap, &object)->generation)
			top->bytes = 0;
		*hashmap_slot(&bytes, object.type->id) += top->bytes;
	}
	vec_for_each(top, &f->tops) {
		u64 *root;

		object_load(heap, top->pos, &object);
		if (!top->bytes || *hashmap_find(&bytes, object.type->id) < least)
			continue;
		root = hashmap_slot(&roots, object.type->id);
		*root = *root ?: 1 + add_lost_root(heap, object.type);
		vec_push(&heap->roots.holds, (struct hold){ top->pos, *root - 1 });
	}
	if (roots.len) {
		qsort(heap->roots.holds.items + first, heap->roots.holds.len - first,
		      sizeof(struct hold), compare_holds);
		heap_lacks(
			heap, LACKS_ROOTS,
			"large structures that are not reachable from the roots left in the dump are counted as live, under roots named 'unknown holder'; some may be garbage");
	}
	hashmap_free(&bytes);
	hashmap_free(&roots);
}

int heap_adopt_orphans(struct heap *heap, struct error *err)
{
	struct flood flood = { heap };
	int ret = 0;

	if (!heap_is_cut(heap))
		return 0;
	find_tops(&flood);
	if (interrupted())
		ret = error_set(err, -ECANCELED, "interrupted");
	else
		hold_tops(&flood);
	vec_free(&flood.pending);
	vec_free(&flood.tops);
	return ret;
}
