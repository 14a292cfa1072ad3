/* Roots and hidden edges are first recorded by address, and then matched with objects. */
#include "inspector/load/internal.h"

#define MAX_HOLDS (1u << 28)

static const char *keep_text(struct heap *heap, const char *text)
{
	return text ? strmap_add(&heap->names, text)->key : NULL;
}

static const char *keep_root_name(struct heap *heap, const struct root *root)
{
	struct strbuf name = {};

	add_root_name(&name, heap, root);
	return heap_keep_name(heap, &name);
}

u32 heap_add_root(struct heap *heap, const struct root *root)
{
	struct root copy = *root, whole = *root;

	whole.variable = root->array;
	copy.name = keep_root_name(heap, root);
	copy.group_name = root->array ? keep_root_name(heap, &whole) : copy.name;
	copy.flags |= root_form_flags(root);
	copy.variable = keep_text(heap, root->variable);
	copy.array = keep_text(heap, root->array);
	copy.function = keep_text(heap, root->function);
	copy.file = keep_text(heap, root->file);
	vec_push(&heap->roots.list, copy);
	return heap->roots.list.len - 1;
}

u32 heap_add_static(struct heap *heap, const struct edge *edge, u32 tid)
{
	struct root root = { .kind = edge->kind == EDGE_STATIC ? ROOT_STATIC : ROOT_THREAD_STATIC,
			     .tid = tid,
			     .form = FORM_FIELD,
			     .declarer = edge->declarer,
			     .variable = edge->name };

	return heap_add_root(heap, &root);
}

static bool has_room(struct heap *heap)
{
	if (heap->roots.given_holds.len + heap->roots.given_edges.len < MAX_HOLDS)
		return true;
	if (!(heap->lacks & LACKS_ROOTS))
		heap_lacks(heap, LACKS_ROOTS, "the heap has more than the limit of %s roots",
			   format_count(MAX_HOLDS).text);
	return false;
}

void heap_add_hold(struct heap *heap, u32 root, u64 target, u64 slot, u32 flags)
{
	if (target && has_room(heap))
		vec_push(&heap->roots.given_holds,
			 (struct given_hold){ target, slot, root, flags });
}

static bool is_label_of(const struct edge_label *label, const struct edge *edge)
{
	return label->edge.kind == edge->kind && label->edge.declarer == edge->declarer &&
	       !strcmp(label->edge.name, edge->name);
}

/* Millions of edges may be alike, so they share a label. */
static u32 find_label(struct heap *heap, struct edge edge)
{
	struct root_set *roots = &heap->roots;
	size_t nr_names = roots->label_names.entries.len;
	struct strmap_entry *first;

	edge.name = edge.name ?: "";
	if (roots->given_edges.len &&
	    is_label_of(&roots->labels.items[vec_last(&roots->given_edges).label], &edge))
		return vec_last(&roots->given_edges).label;
	first = strmap_add(&roots->label_names, edge_name(heap, &edge));
	if (roots->label_names.entries.len > nr_names)
		first->value = roots->labels.len;
	else if (is_label_of(&roots->labels.items[first->value], &edge))
		return first->value;
	edge.name = keep_text(heap, edge.name);
	vec_push(&roots->labels, (struct edge_label){ edge, first->value });
	return roots->labels.len - 1;
}

void heap_add_edge(struct heap *heap, u64 from, u64 to, u64 slot, struct edge edge)
{
	struct given_edge given = { from, to, slot, .doubt = edge.doubt };

	if (!from || !to || !has_room(heap))
		return;
	given.label = find_label(heap, edge);
	vec_push(&heap->roots.given_edges, given);
}

static void hold_immortals(struct heap *heap, u32 space)
{
	const char *name =
		arena_printf(&heap->arena, "%s objects", heap->objects.spaces.items[space].name);
	u32 root = heap_add_root(heap, &(struct root){ name, ROOT_RUNTIME, ROOT_INTERNAL });
	struct object object;

	vec_for_each(region, &heap->objects.regions)
		if (region->space == space)
			for_each_object_in(object, objects_in_region(heap, region, ALL_OBJECTS))
				heap_add_hold(heap, root, object.address, 0, 0);
}

static int list_roots(struct heap *heap, struct error *err)
{
	for_each_runtime(runtime, heap) {
		int ret = runtime->ops->list_roots(heap, err);

		if (ret)
			return ret == -EINTR ? -ECANCELED : ret;
	}
	for (u32 space = 0; space < heap->objects.spaces.len; space++)
		if (heap->objects.spaces.items[space].flags & SPACE_IMMORTAL)
			hold_immortals(heap, space);
	return 0;
}

int heap_list_roots(struct heap *heap, struct error *err)
{
	return heap_run_once(heap, STAGE_ROOTS_LISTED, list_roots, err);
}

static u64 *hidden_state(struct heap *heap, const struct object *object)
{
	object->type->flags |= TYPE_HAS_HIDDEN;
	return hashmap_slot(&heap->roots.hidden, object->pos);
}

static void claim_slot(struct heap *heap, u64 slot)
{
	struct object holder;

	if (slot && object_containing(heap, slot, &holder)) {
		*hidden_state(heap, &holder) |= HIDDEN_CLAIMED;
		vec_push(&heap->roots.claimed_slots, slot);
	}
}

static u64 hold_position(const struct heap *heap, const struct given_hold *hold)
{
	u64 pos = map_pos(heap->map, hold->target);
	struct object object;

	if (map_starts(heap->map, pos))
		return pos;
	return (hold->flags & HOLD_INTERIOR) && object_containing(heap, hold->target, &object)
		       ? object.pos
		       : NO_POS;
}

/* Keep the holds that lead to objects, sorted by root, and the roots that have any. */
static void match_holds(struct heap *heap)
{
	u32 *next = xcalloc(heap->roots.list.len, sizeof(*next));
	u32 *number = xcalloc(heap->roots.list.len, sizeof(*number));
	u32 total = 0, kept = 0;

	vec_for_each(hold, &heap->roots.given_holds) {
		hold->target = hold_position(heap, hold);
		if (hold->target != NO_POS) {
			next[hold->root]++;
			claim_slot(heap, hold->slot);
		}
	}
	for (size_t i = 0; i < heap->roots.list.len; i++) {
		u32 count = next[i];

		next[i] = total;
		total += count;
		number[i] = kept;
		if (count)
			heap->roots.list.items[kept++] = heap->roots.list.items[i];
	}
	heap->roots.list.len = kept;
	vec_reserve(&heap->roots.holds, total);
	heap->roots.holds.len = total;
	vec_for_each(hold, &heap->roots.given_holds)
		if (hold->target != NO_POS)
			heap->roots.holds.items[next[hold->root]++] =
				(struct hold){ hold->target, number[hold->root], hold->flags };
	vec_free(&heap->roots.given_holds);
	free(number);
	free(next);
}

/* Of the holds on one object by the frames of one thread and tier, all but the outermost borrow it. */
static void borrow(struct heap *heap, struct strmap *outermost, struct hold *hold)
{
	const struct root *roots = heap->roots.list.items, *root = &roots[hold->root];
	u64 key[] = { hold->pos, (u64)root->tid * NR_TIERS + root_tier(root) };
	struct strmap_entry *entry = strmap_add_bytes(outermost, key, sizeof(key));
	struct hold *outer = entry->pointer;

	if (outer && roots[outer->root].frame >= root->frame) {
		hold->flags |= HOLD_BORROWED;
		return;
	}
	if (outer)
		outer->flags |= HOLD_BORROWED;
	entry->pointer = hold;
}

/* Otherwise an object that is passed down a stack would be shared, and no frame would retain it. */
static void mark_borrowed(struct heap *heap)
{
	struct strmap outermost = {};

	vec_for_each(hold, &heap->roots.holds) {
		const struct root *root = &heap->roots.list.items[hold->root];

		if (root->kind == ROOT_STACK && root->frame && !(hold->flags & HOLD_WEAK))
			borrow(heap, &outermost, hold);
	}
	strmap_free(&outermost);
}

static int compare_edges(const void *a, const void *b)
{
	const struct hidden_edge *x = a, *y = b;

	return x->from != y->from ? COMPARE(x->from, y->from) : COMPARE(x->to, y->to);
}

static void match_edges(struct heap *heap)
{
	struct heap_map *map = heap->map;

	vec_for_each(given, &heap->roots.given_edges) {
		struct hidden_edge edge = { map_pos(map, given->from), map_pos(map, given->to),
					    given->label, given->doubt };

		if (map_starts(map, edge.from) && map_starts(map, edge.to)) {
			vec_push(&heap->roots.hidden_edges, edge);
			claim_slot(heap, given->slot);
		}
	}
	vec_free(&heap->roots.given_edges);
	strmap_free(&heap->roots.label_names);
	vec_sort(&heap->roots.hidden_edges, compare_edges);
	for (size_t i = 0; i < heap->roots.hidden_edges.len; i++) {
		const struct hidden_edge *edge = &heap->roots.hidden_edges.items[i];
		struct object source;

		if (i && edge[-1].from == edge->from)
			continue;
		object_load(heap, edge->from, &source);
		*hidden_state(heap, &source) |= i + 1;
	}
}

static int match_roots(struct heap *heap, struct error *err)
{
	match_holds(heap);
	mark_borrowed(heap);
	match_edges(heap);
	vec_sort(&heap->roots.claimed_slots, compare_u64);
	return heap_adopt_orphans(heap, err);
}

int heap_load_roots(struct heap *heap, struct error *err)
{
	int ret = heap_load_objects(heap, err);

	if (!ret && motion_withholds(heap))
		ret = error_set(
			err, -EPARTIAL,
			"cannot follow references: the GC was moving most objects, and their new addresses cannot be read; 'heapscope types' still works");
	if (!ret)
		ret = heap_list_roots(heap, err);
	return ret ? ret : heap_run_once(heap, STAGE_ROOTS, match_roots, err);
}

int heap_roots(struct heap *heap, struct error *err)
{
	heap_rely_on(heap, LACKS_ANY);
	return heap_load_roots(heap, err);
}
