#include "inspector/diagnosis/predicates.h"

#include <stdio.h>

#include "inspector/base/strmap.h"

#define MOST_PERCENT 80
/* Of a larger group, most_meet() looks at this many objects, evenly spread. */
#define MAX_TESTED (1u << 16)
/* A value holds its key at most this many references away. */
#define MAX_KEY_DEPTH 4
/* A program that allocated less than this since its last GC counts as idle. */
#define LEAST_NEW_BYTES (2 * MiB)
/* Contents are compared down to this many references from the object, and up to this size. */
#define MAX_CONTENT_DEPTH 3
#define MAX_CONTENT_BYTES KiB

static bool meets(struct heap *heap, const struct object *object, const struct condition *condition)
{
	s64 value;

	if (!read_path(heap, object, condition->path, &value))
		return false;
	if (condition->test == IS_AT_MOST)
		return value <= condition->value;
	return (value == condition->value) == (condition->test == IS);
}

bool meets_all(struct heap *heap, const struct object *object, const struct condition *conditions,
	       size_t count)
{
	for (size_t i = 0; i < count && conditions[i].path; i++)
		if (!meets(heap, object, &conditions[i]))
			return false;
	return true;
}

bool most_meet(const struct group_tree *tree, u32 group, const struct condition *conditions,
	       size_t count)
{
	u64 total = tree->groups[group].count, step = total / MAX_TESTED + 1, seen = 0;
	u64 spare = total / step * (100 - MOST_PERCENT) / 100;
	struct object object;

	if (tree->heap->lacks & LACKS_NUMBERS)
		return false;
	for_each_group_node(node, tree, group) {
		if (seen++ % step)
			continue;
		node_object(tree->heap->analysis.graph, node, &object);
		if (!meets_all(tree->heap, &object, conditions, count) && !spare--)
			return false;
	}
	return true;
}

/* Append what @object would be compared by. Beyond the depth, a reference counts by its address. */
static bool add_contents(struct heap *heap, const struct object *object, u32 depth,
			 struct strbuf *out)
{
	struct object target;
	struct text text;
	u64 value;

	strbuf_add(out, &object->type->id, sizeof(object->type->id));
	if (object->type->flags & TYPE_STRING) {
		if (!object_text(heap, object, &text) || text.size > MAX_CONTENT_BYTES)
			return false;
		strbuf_add(out, &text.size, sizeof(text.size));
		strbuf_add(out, text.data, text.size);
		return true;
	}
	if (object->type->elem_size || depth == MAX_CONTENT_DEPTH) {
		strbuf_add(out, &object->address, sizeof(object->address));
		return true;
	}
	vec_for_each(field, &type_detail(heap, object->type)->fields) {
		if (!object_read(heap, object, field->offset, field->kind, &value) ||
		    out->len > MAX_CONTENT_BYTES)
			return false;
		if (field->kind != FIELD_REF || !object_at(heap, value, &target))
			strbuf_add(out, &value, sizeof(value));
		else if (!add_contents(heap, &target, depth + 1, out))
			return false;
	}
	return object->type->fields.len;
}

u64 count_distinct(const struct group_tree *tree, u32 group)
{
	struct strmap seen = {};
	struct strbuf contents = {};
	struct object object;
	bool readable = true;
	u64 count;

	/* Wiped contents are all equal. */
	if (tree->heap->lacks & (LACKS_TEXTS | LACKS_NUMBERS))
		return 0;
	for_each_group_node(node, tree, group) {
		node_object(tree->heap->analysis.graph, node, &object);
		contents.len = 0;
		readable = add_contents(tree->heap, &object, 0, &contents) &&
			   seen.entries.len < MAX_TESTED;
		if (!readable)
			break;
		strmap_add_bytes(&seen, contents.items, contents.len);
	}
	count = readable ? seen.entries.len : 0;
	strmap_free(&seen);
	strbuf_free(&contents);
	return count;
}

static bool is_key_of_ancestor(const struct group_tree *tree, u32 node, u32 entries,
			       const char *field)
{
	const struct graph *graph = tree->heap->analysis.graph;
	struct object entry, key;
	u32 above = node;

	for (int i = 0; i <= MAX_KEY_DEPTH && group_of_node(tree, above) != entries; i++)
		above = graph->parent[above];
	if (group_of_node(tree, above) != entries)
		return false;
	node_object(graph, above, &entry);
	return object_get_object(tree->heap, &entry, field, &key) &&
	       key.pos == wide_get(&graph->pos, node);
}

static bool has_keys_below(const struct group_tree *tree, u32 group, u32 entries, const char *field,
			   int depth)
{
	for_each_child_group(child, tree, group) {
		const struct path_group *at = &tree->groups[child];

		if (at->count * 100 < tree->groups[entries].count * MOST_PERCENT)
			continue;
		if (depth && is_key_of_ancestor(tree, at->first_node, entries, field) &&
		    is_key_of_ancestor(tree, at->last_node, entries, field))
			return true;
		if (depth < MAX_KEY_DEPTH && has_keys_below(tree, child, entries, field, depth + 1))
			return true;
	}
	return false;
}

bool values_hold_keys(const struct group_tree *tree, u32 entries, const char *field)
{
	return has_keys_below(tree, entries, entries, field, 0);
}

static bool has_young_member(const struct group_tree *tree, u32 group)
{
	const struct heap *heap = tree->heap;
	const struct region *region = NULL;
	struct object object;

	for_each_group_node(node, tree, group) {
		const struct space *space;

		node_object(heap->analysis.graph, node, &object);
		if (!region || object.address < region->start || object.address >= region->end)
			region = heap_region_at(heap, object.address);
		space = region ? &heap->objects.spaces.items[region->space] : NULL;
		/* Large and pinned objects start out old, so their generation says nothing. */
		if (!space || space->generation <= 0 ||
		    (space->flags & (SPACE_LARGE | SPACE_PINNED)))
			return true;
	}
	return false;
}

bool has_stopped_growing(const struct ownership *table, const struct owner *owner)
{
	u64 young = 0;

	vec_for_each(space, &table->heap->objects.spaces)
		young += space->generation == 0 ? space->used : 0;
	if (young < LEAST_NEW_BYTES)
		return false;
	for (u32 group = 1; group < table->tree.nr_groups; group++)
		if ((table->roles[group] & ROLE_MEMBER) &&
		    table->owner_of[group] == owner_index(table, owner) &&
		    has_young_member(&table->tree, group))
			return false;
	return true;
}
