#include "inspector/heap/containers.h"

#include "inspector/base/progress.h"
#include "inspector/heap/heap.h"
#include "inspector/heap/reading.h"
#include "inspector/heap/type_names.h"

#define MAX_DERIVATION 16
#define MAX_NAME       64
/* Damaged containers may hold each other, and a damaged tree may be its own child. */
#define MAX_NESTING    5
#define MAX_TREE_DEPTH 64

struct follower {
	struct view_walk inner; /* for the step "{}" */
	const char *after_inner;
	struct view_walk *walk;
	const struct entry_source *source;
	struct slot container, key;
	u64 index;		       /* of the latest element */
	u64 links_left, elements_left; /* damaged ones may be shared, or run in a circle */
	bool stopped, damaged;
};

enum outcome {
	FOUND,
	IS_NULL,
	MISSING,
};

static const struct container *find_container(struct heap *heap, struct type *type)
{
	for (int i = 0; type && i < MAX_DERIVATION; i++) {
		const char *name = type_name(heap, type);

		registry_for_each(table, containers)
			for (size_t j = 0; j < table->count; j++)
				if (name_matches(name, table->list[j].view.type))
					return &table->list[j];
		type = type_detail(heap, type)->parent;
	}
	return NULL;
}

const struct view_ops *entries_view(struct heap *heap, struct type *type)
{
	const struct view_ops *view = view_find(heap, type);

	if (view && view->walk)
		return view;
	if (!type->container_known)
		type->container = find_container(heap, type);
	type->container_known = true;
	return type->container ? &type->container->view : NULL;
}

/* Replace a reference with the object that it leads to. False if it is null. */
static bool enter(struct heap *heap, struct slot *slot)
{
	struct object target;

	if (slot->kind != FIELD_REF)
		return true;
	if (!slot_get_object(heap, slot, &target))
		return false;
	*slot = slot_of_object(heap, &target);
	return true;
}

/* Go to a field. @names are alternatives, which end at any character that no name has. */
static enum outcome take_field(struct heap *heap, struct slot *slot, const char *names)
{
	struct slot holder = *slot;

	if (!enter(heap, &holder))
		return IS_NULL;
	for (;; names++) {
		size_t length = strcspn(names, "|.,]");
		char name[MAX_NAME] = {};

		memcpy(name, names, MIN(length, sizeof(name) - 1));
		if (slot_of_member(heap, &holder, name, slot))
			return FOUND;
		names += length;
		if (*names != '|')
			return MISSING;
	}
}

static const char *next_step(const char *path)
{
	path = strchrnul(path, '.');
	return path + !!*path;
}

/* If a reference on the way is null, @slot is left at that. */
static bool take_fields(struct heap *heap, struct slot *slot, const char *path)
{
	for (; path && *path; path = next_step(path))
		if (take_field(heap, slot, path) == MISSING)
			return false;
	return true;
}

static bool find_key(struct follower *f, struct slot *key)
{
	struct heap *heap = f->walk->heap;
	const char *path = f->source->key;
	struct slot keys = f->container;
	struct object array;

	if (!path)
		*key = f->key;
	if (!path || *path != '@')
		return take_fields(heap, key, path);
	return take_fields(heap, &keys, path + 1) && slot_get_object(heap, &keys, &array) &&
	       slot_of_element(heap, &array, f->index, "", key);
}

static void visit(struct follower *f, const struct slot *slot)
{
	struct entry entry = { .key = *slot, .value = *slot };
	struct heap *heap = f->walk->heap;
	struct object value;

	if (!find_key(f, &entry.key) || !take_fields(heap, &entry.value, f->source->value))
		f->stopped = f->damaged = true;
	else if (!f->source->sparse || slot_get_object(heap, &entry.value, &value))
		f->stopped = !f->walk->visit(f->walk, &entry);
}

static bool spend(struct follower *f, u64 *left)
{
	if (!*left || interrupted())
		f->stopped = f->damaged = true;
	else
		--*left;
	return !f->stopped;
}

static void follow(struct follower *f, struct slot slot, const char *path);

/* @holder has the field that refers to the array. */
static void follow_elements(struct follower *f, const struct object *holder,
			    const struct object *array, const char *path)
{
	struct heap *heap = f->walk->heap;
	struct slot size = slot_of_object(heap, holder), element;
	s64 count = array->length;

	if (path[1] != ']' &&
	    (take_field(heap, &size, path + 1) != FOUND || !slot_get_number(heap, &size, &count)))
		f->stopped = f->damaged = true;
	for (s64 i = 0; i < count && spend(f, &f->elements_left); i++) {
		f->index = i;
		if (slot_of_element(heap, array, i, "", &element))
			follow(f, element, next_step(path));
		else
			f->stopped = f->damaged = true;
	}
}

static void follow_list(struct follower *f, struct slot node, const char *path)
{
	struct heap *heap = f->walk->heap;

	while (enter(heap, &node) && spend(f, &f->links_left)) {
		follow(f, node, next_step(path));
		if (take_field(heap, &node, path + 1) != FOUND)
			f->stopped = f->damaged = true;
	}
}

static void follow_tree(struct follower *f, struct slot node, const char *path, u32 depth)
{
	struct heap *heap = f->walk->heap;
	struct slot left = node, right = node;

	if (!enter(heap, &node))
		return;
	if (depth == MAX_TREE_DEPTH || take_field(heap, &left, path + 1) != FOUND ||
	    take_field(heap, &right, strchr(path, ',') + 1) != FOUND)
		f->stopped = f->damaged = true;
	if (f->stopped || !enter(heap, &left) || !spend(f, &f->links_left))
		return;
	follow_tree(f, left, path, depth + 1);
	follow(f, node, next_step(path));
	follow_tree(f, right, path, depth + 1);
}

static bool visit_inner(struct view_walk *walk, const struct entry *entry)
{
	struct follower *f = container_of(walk, struct follower, inner);

	f->key = entry->key;
	follow(f, entry->value, f->after_inner);
	return !f->stopped;
}

/* A path may have this step twice. */
static void follow_inner(struct follower *f, const struct object *inner, const char *path)
{
	const struct view_ops *view = entries_view(f->walk->heap, inner->type);
	const char *outer = f->after_inner;

	f->after_inner = next_step(path);
	if (!view || !view->walk(&f->inner, inner))
		f->stopped = f->damaged = true;
	f->after_inner = outer;
}

static void follow(struct follower *f, struct slot slot, const char *path)
{
	struct heap *heap = f->walk->heap;
	struct object target;
	enum outcome outcome;

	if (f->stopped)
		return;
	if (!*path) {
		visit(f, &slot);
	} else if (*path == '*' && path[strcspn(path, ",.")] == ',') {
		follow_tree(f, slot, path, 0);
	} else if (*path == '*') {
		follow_list(f, slot, path);
	} else if (*path == '[' || *path == '{') {
		if (!slot_get_object(heap, &slot, &target))
			return;
		if (*path == '[')
			follow_elements(f, &slot.object, &target, path);
		else
			follow_inner(f, &target, path);
	} else if ((outcome = take_field(heap, &slot, path)) == FOUND) {
		follow(f, slot, next_step(path));
	} else if (outcome == MISSING) {
		f->stopped = f->damaged = true;
	}
}

/* Do the fields exist with which @path begins? */
static bool applies(struct heap *heap, struct slot slot, const char *path)
{
	for (; *path && !strchr("*[{", *path); path = next_step(path))
		if (take_field(heap, &slot, path) == MISSING)
			return false;
	return true;
}

bool walk_container(struct view_walk *walk, const struct object *object)
{
	struct heap *heap = walk->heap;
	const struct container *container = object->type->container;
	struct follower f = { { heap, visit_inner },
			      .walk = walk,
			      .container = slot_of_object(heap, object),
			      .elements_left = heap->objects.bytes };
	bool applied = false;

	if (!container || heap->types.depth >= MAX_NESTING)
		return false;
	heap->types.depth++;
	for (size_t i = 0; i < MAX_ENTRY_SOURCES && container->sources[i].path; i++) {
		f.source = &container->sources[i];
		f.links_left = 2 * heap_nr_objects(heap);
		f.key = (struct slot){};
		if (!applies(heap, f.container, f.source->path))
			continue;
		applied = true;
		follow(&f, f.container, f.source->path);
	}
	heap->types.depth--;
	return applied && !f.damaged;
}
