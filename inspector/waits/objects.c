/* Finding the objects that belong to a wait. */
#include <stdio.h>

#include "inspector/graph/instances.h"
#include "inspector/heap/type_names.h"
#include "inspector/heap/view.h"
#include "inspector/load/stack_roots.h"
#include "inspector/waits/rules.h"

#define MAX_STEP	 96
#define MAX_LINKED	 256
#define MAX_LINK_FIELDS	 6
#define MAX_NATIVE_BYTES (64 * KiB)

/* Follow all but the last step of the first path in *@path, and move *@path on to the next path. */
static bool follow_steps(struct heap *heap, struct object *object, const char **path, char *last)
{
	bool found = true;

	for (const char *at = *path;; at++) {
		size_t len = strcspn(at, " |");
		struct object from = *object;

		snprintf(last, MAX_STEP, "%.*s", (int)len, at);
		at += len;
		if (*at != ' ') {
			*path = *at ? at + 1 : NULL;
			return found;
		}
		found = found && object_get_object(heap, &from, last, object);
	}
}

bool follow_object(struct heap *heap, const struct object *object, const char *path,
		   struct object *found)
{
	const struct object start = *object;
	char last[MAX_STEP];

	while (path) {
		struct object at = start;

		if (!follow_steps(heap, &at, &path, last))
			continue;
		*found = at;
		if (!*last || object_get_object(heap, &at, last, found))
			return true;
	}
	return false;
}

static bool count_entries(struct heap *heap, const struct object *object, s64 *value)
{
	const struct view_ops *view = view_find(heap, object->type);

	*value = object->length;
	return view ? view_count(heap, view, object, (u64 *)value) : object->type->elem_size;
}

bool follow_number(struct heap *heap, const struct object *object, const char *path, s64 *value)
{
	char last[MAX_STEP];

	while (path) {
		struct object at = *object;

		if (follow_steps(heap, &at, &path, last) &&
		    (*last == '#' ? count_entries(heap, &at, value)
				  : object_get_number(heap, &at, last, value)))
			return true;
	}
	*value = 0;
	return false;
}

void list_instances(struct heap *heap, const char *pattern, struct u64_vec *addresses)
{
	bool *selected = types_that_are(heap, pattern);
	struct instances found = {};
	struct object object;
	struct error ignored;

	if (!selected)
		return;
	if (!heap_list_instances(heap, selected, &found, &ignored)) {
		for (u64 i = 0; i < found.nr_largest; i++) {
			object_load(heap, found.largest[i], &object);
			vec_push(addresses, object.address);
		}
	}
	instances_free(&found);
	free(selected);
}

void add_held_locks(struct waits *waits, const char *pattern, const char *state)
{
	struct u64_vec addresses = {};
	struct object object;
	s64 bits;

	list_instances(waits->heap, pattern, &addresses);
	vec_for_each(address, &addresses)
		if (object_at(waits->heap, *address, &object) &&
		    object_get_number(waits->heap, &object, state, &bits) && bits)
			waits_lock(waits, *address, LOCK_MUTEX, NULL);
	vec_free(&addresses);
}

struct entry_walk {
	struct view_walk walk;
	u64 left;
	struct u64_vec *addresses;
};

static bool add_entry(struct view_walk *walk, const struct entry *entry)
{
	struct entry_walk *own = container_of(walk, struct entry_walk, walk);
	struct object object;

	if (entry->value.object.type && slot_get_object(walk->heap, &entry->value, &object))
		vec_push(own->addresses, object.address);
	return --own->left;
}

void list_entries(struct heap *heap, const struct object *collection, u64 max,
		  struct u64_vec *addresses)
{
	const struct view_ops *view = view_find(heap, collection->type);
	struct entry_walk walk = { { heap, add_entry }, max, addresses };
	struct object object;

	if (view && view->walk)
		view->walk(&walk.walk, collection);
	for (u64 i = 0; collection->type->nr_elem_refs && i < MIN(collection->length, max); i++)
		if (object_get_element(heap, collection, i, &object))
			vec_push(addresses, object.address);
}

struct links {
	bool is_race;
	u32 count, offsets[MAX_LINK_FIELDS];
};

static const struct links *links_of(struct waits *waits, struct type *type)
{
	struct links *links = hashmap_pointer(&waits->links, type->id);
	struct heap *heap = waits->heap;
	struct field field;

	if (links)
		return links;
	links = arena_alloc(&waits->arena, sizeof(*links));
	*hashmap_pointer_slot(&waits->links, type->id) = links;
	if (type_is_programs(heap, type))
		return links;
	for (const char *const *race = waits->library->races; *race; race++)
		links->is_race |= type_is(heap, type, *race);
	for (const char *const *name = waits->library->links; *name; name++)
		if (links->count < MAX_LINK_FIELDS && type_find_field(heap, type, *name, &field) &&
		    field.kind == FIELD_REF)
			links->offsets[links->count++] = field.offset;
	return links;
}

struct link_queue {
	u32 end;
	u64 addresses[MAX_LINKED];
};

static void enqueue(struct link_queue *queue, struct heap *heap, const struct object *from,
		    u64 offset)
{
	u64 address;

	if (queue->end == MAX_LINKED || !object_read(heap, from, offset, FIELD_REF, &address) ||
	    !address)
		return;
	for (u32 i = 0; i < queue->end; i++)
		if (queue->addresses[i] == address)
			return;
	queue->addresses[queue->end++] = address;
}

void walk_links(struct waits *waits, u64 address, link_visitor *visit, void *context)
{
	struct link_queue queue;
	struct object object;

	queue.end = 1;
	queue.addresses[0] = address;
	for (u32 i = 0; i < queue.end; i++) {
		const struct links *links;

		if (!object_at(waits->heap, queue.addresses[i], &object))
			continue;
		links = links_of(waits, object.type);
		if (links->is_race)
			continue;
		if (!visit(context, &object))
			return;
		for (u32 k = 0; k < links->count; k++)
			enqueue(&queue, waits->heap, &object, links->offsets[k]);
		for (u32 k = 0; object.type->nr_elem_refs && k < MIN(object.length, MAX_LINKED);
		     k++)
			enqueue(&queue, waits->heap, &object, element_offset(object.type, k));
	}
}

struct result_walk {
	struct waits *waits;
	struct actor *actor;
};

static bool hold_result(void *context, const struct object *object)
{
	const struct result_walk *walk = context;
	struct lock *lock = waits_find_lock(walk->waits, object->address, LOCK_RESULT);

	if (lock && lock->holding != HELD_BY_NONE)
		lock_add_holder(lock, walk->actor);
	return true;
}

void hold_results(struct waits *waits, struct actor *actor, u64 address)
{
	walk_links(waits, address, hold_result, &(struct result_walk){ waits, actor });
}

struct object_search {
	struct heap *heap;
	const char *type;
	struct object *found;
	bool done;
};

static void test_object(void *context, u64 address, u64 offset)
{
	struct object_search *search = context;

	search->done = search->done || (object_at(search->heap, address, search->found) &&
					type_is(search->heap, search->found->type, search->type));
}

static bool test_variables(void *context, const struct object *object)
{
	struct object_search *search = context;

	object_for_each_ref(search->heap, object, test_object, search);
	return !search->done;
}

bool actor_find_object(struct waits *waits, const struct actor *actor, u32 first, u32 end,
		       const char *type, struct object *found)
{
	struct object_search search = { waits->heap, type, found };

	if (!actor->frames) {
		walk_links(waits, actor->address, test_variables, &search);
		return search.done;
	}
	for (u32 i = first; i < MIN(end, actor->nr_places); i++) {
		struct held_range held =
			held_by_frame(&waits->held, actor->thread->tid, actor->frames[i]);

		for (size_t k = 0; k < held.len; k++) {
			object_load(waits->heap, held.items[k].hold->pos, found);
			if (type_is(waits->heap, found->type, type))
				return true;
		}
	}
	return false;
}

u64 find_native_word(struct waits *waits, const struct actor *actor, word_test *test, void *context)
{
	const struct stack *stack = heap_stack(waits->heap, actor->thread);
	u64 start = thread_sp(waits->target, actor->thread), end;
	struct cursor words;

	if (!actor->frames)
		return 0;
	end = frame_sp(&stack->frames.items[actor->frames[0] - 1]);
	words = target_dumped(waits->target, start, MIN(end - start, MAX_NATIVE_BYTES));
	while (cursor_left(&words) >= sizeof(u64)) {
		u64 word = cursor_u64(&words);

		if (word && ~word && test(context, word))
			return word;
	}
	return 0;
}
