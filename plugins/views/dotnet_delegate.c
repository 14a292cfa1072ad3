/* A .NET delegate, as the methods that it calls and their targets. */
#include "plugins/views/dotnet_delegate.h"

#include "inspector/heap/heap.h"
#include "inspector/heap/view.h"
#include "inspector/unwind/unwind.h"

const char *dotnet_code_name(struct heap *heap, u64 address)
{
	struct code_range code;

	unwind_set_runtime(heap->target, heap->runtime.ops->unwind, heap);
	if (code_find(heap->target, address, &code) && code.name)
		return code.name;
	return code_callee(heap->target, address);
}

/*
 * A delegate with no target goes through a thunk, and has the method in its second pointer. In
 * NativeAOT that field also counts handlers, so it is read only if the delegate is its own target.
 */
const char *delegate_method(struct heap *heap, const struct object *delegate)
{
	struct object target;
	s64 address = 0;

	if (!object_get_number(heap, delegate, "_methodPtrAux", &address) &&
	    object_get_object(heap, delegate, "_target", &target) && target.pos == delegate->pos &&
	    !object_get_number(heap, delegate, "_extraData", &address))
		object_get_number(heap, delegate, "_invocationCount", &address);
	if (!address)
		object_get_number(heap, delegate, "_methodPtr", &address);
	return address ? dotnet_code_name(heap, address) : NULL;
}

static bool visit_handler(struct view_walk *walk, const struct object *delegate)
{
	struct entry entry = { delegate_method(walk->heap, delegate) ?: "(unnamed method)" };
	struct object target;

	/* A static method's delegate is its own target. */
	if (!slot_of_field(walk->heap, delegate, "_target", &entry.value) ||
	    (slot_get_object(walk->heap, &entry.value, &target) && target.pos == delegate->pos))
		entry.value = (struct slot){};
	return walk->visit(walk, &entry);
}

/* Where a delegate keeps its handlers: up to .NET 10, and since. */
static const struct handler_list {
	const char *array, *count, *element;
} handler_lists[] = {
	{ "_invocationList", "_invocationCount", "" },
	{ "_helperObject", "_extraData", "Value" },
};

static bool walk_handlers(struct view_walk *walk, const struct object *delegate,
			  const struct handler_list *list, const struct object *array)
{
	struct object handler;
	struct slot slot;
	s64 count;

	if (!object_get_number(walk->heap, delegate, list->count, &count))
		return false;
	for (s64 i = 0; i < count; i++) {
		if (!slot_of_element(walk->heap, array, i, list->element, &slot) ||
		    !slot_get_object(walk->heap, &slot, &handler))
			return false;
		if (!visit_handler(walk, &handler))
			break;
	}
	return true;
}

static bool walk_delegate(struct view_walk *walk, const struct object *delegate)
{
	struct object array;

	/* With one handler the same field may hold something else, such as the method. */
	for (size_t i = 0; i < ARRAY_SIZE(handler_lists); i++) {
		if (object_get_object(walk->heap, delegate, handler_lists[i].array, &array) &&
		    array.type->elem_size)
			return walk_handlers(walk, delegate, &handler_lists[i], &array);
	}
	visit_handler(walk, delegate);
	return true;
}

static const struct view_ops delegate_view = {
	.type = "System.MulticastDelegate",
	.parts = "_invocationList [] _helperObject [].Value",
	.target = "_target",
	.walk = walk_delegate,
};
REGISTER_VIEW(delegate_view);
