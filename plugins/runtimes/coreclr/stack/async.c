/*
 * A suspended async method is a box on the heap that holds its state machine. The box is also the
 * method's task, and its continuation leads to the box of the method that awaits it. A logical
 * stack starts at a box that is no other's continuation.
 *
 * From .NET 11 on, the runtime can suspend methods itself. One task then has a list of continuation
 * objects, one for each method, and each of those counts as a box here.
 */
#include "inspector/graph/instances.h"
#include "plugins/runtimes/coreclr/stack/internal.h"
#include "plugins/runtimes/coreclr/stack/task.h"

#define MAX_DEPTH 1024
/* How many objects are looked at on the way from one box to the next. */
#define MAX_LINKS 64

#define STATE_FIELD "<>1__state"
/* In an async iterator's state machine: who awaits its next element. */
#define CONSUMER_FIELD "<>v__promiseOfValueOrEnd._continuationState"

/* In a continuation's ResumeInfo: an address in the suspended method. */
#define RESUME_INFO_PC 8

/* Where the framework's tasks, delegates and wrappers keep what is to run next. */
static const char *const link_fields[] = {
	"m_continuationObject",
	"_valueTaskSource._continuationState",
	"_target",
	"_continuation",
	"m_action",
	"m_task",
	"_items",
	"Next",
};

enum role {
	ROLE_OTHER,
	ROLE_BOX,
	ROLE_RUNTIME_TASK,
};

struct box_type {
	enum role role;
	struct field machine; /* of a box: a class in a Debug build, and else a struct */
	struct field link;    /* a FIELD_REF, if there is one */
};

struct box {
	u64 address;
	const struct place *place; /* the method and its await; shared by all that are alike */
	u64 next;		   /* the object that is to run when it ends */
	struct box *caller;
	bool is_caller;
	size_t listed_in; /* the last stack that has it, from 1 */
};

struct search {
	struct heap *heap;
	struct hashmap types;  /* a type's key to its struct box_type */
	struct hashmap names;  /* a state machine's type id and state to a place */
	struct hashmap sites;  /* the same for a continuation's ResumeInfo */
	struct strmap stacks;  /* from a list of function names, by pointer, to their places */
	VEC(struct box) boxes; /* by address */
	VEC(struct place) places;
	struct arena arena;
};

static enum role role_by_name(const char *name)
{
	if (!starts_with(name, "System.Runtime.CompilerServices."))
		return ROLE_OTHER;
	if (strstr(name, "+RuntimeAsyncTask"))
		return ROLE_RUNTIME_TASK;
	return strstr(name, "StateMachineBox") ? ROLE_BOX : ROLE_OTHER;
}

static void find_link(struct heap *heap, struct type *type, struct box_type *found)
{
	if (found->role == ROLE_RUNTIME_TASK) {
		if (!type_find_field(heap, type, "m_stateObject", &found->link))
			*found = (struct box_type){};
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(link_fields); i++) {
		if (type_find_field(heap, type, link_fields[i], &found->link))
			return;
	}
	found->link.kind = FIELD_UNKNOWN;
}

static const struct box_type *box_type(struct search *search, struct type *type)
{
	void **slot = hashmap_pointer_slot(&search->types, type->key);
	const char *name = type_name(search->heap, type);
	struct box_type *found;

	if (*slot)
		return *slot;
	found = arena_alloc(&search->arena, sizeof(*found));
	*slot = found;
	found->role = role_by_name(name);
	if (found->role == ROLE_BOX &&
	    !type_find_field(search->heap, type, "StateMachine", &found->machine))
		found->role = ROLE_OTHER;
	if (starts_with(name, "System."))
		find_link(search->heap, type, found);
	return found;
}

/* What @object leads on to, or 0. */
static u64 link_of(struct search *search, const struct object *object)
{
	const struct field *link = &box_type(search, object->type)->link;
	u64 next;

	if (link->kind != FIELD_REF ||
	    !object_read(search->heap, object, link->offset, FIELD_REF, &next))
		return 0;
	return next;
}

/* The '>' that closes the '<' at @text, or the end of the text. */
static const char *closing_bracket(const char *text)
{
	for (int depth = 0; *text; text++) {
		depth += (*text == '<') - (*text == '>');
		if (!depth)
			break;
	}
	return text;
}

void clr_add_async_method(struct strbuf *out, struct heap *heap, struct type *machine)
{
	const char *name = type_name(heap, machine);

	for (const char *open = name; (open = strchr(open, '<'));) {
		const char *close = closing_bracket(open);

		if (open > name && open[-1] == '+' && starts_with(close, ">d")) {
			strbuf_printf(out, "%.*s.%.*s", (int)(open - name - 1), name,
				      (int)(close - open - 1), open + 1);
			return;
		}
		open = close;
	}
	strbuf_puts(out, name);
}

static struct place *await_place(struct heap *heap, struct type *machine, u32 state)
{
	struct place *place = arena_alloc(&heap->arena, sizeof(*place));
	struct strbuf name = {};

	clr_add_async_method(&name, heap, machine);
	strbuf_printf(&name, " (await %u)", state + 1);
	place->function = strbuf_keep(&name, &heap->arena);
	if (clr_of(heap)->aot)
		place->module = clr_of(heap)->aot->assembly_of(clr_of(heap), machine);
	else if (stacks_of(heap))
		locate_await(stacks_of(heap), machine->key, state, place);
	return place;
}

bool clr_task_is_unfinished(struct heap *heap, const struct object *task)
{
	s64 flags;

	return object_get_number(heap, task, "m_stateFlags", &flags) && !(flags & TASK_COMPLETED);
}

/*
 * A box is zeroed when its method ends, and then seems to be at its first await. In a box that is
 * in use, the state machine's builder points back to the box.
 */
static bool points_to_itself(const struct heap *heap, const struct object *box)
{
	const struct type *type = box->type;
	u64 target;

	for (const struct ref_run *run = type->refs; run < type->refs + type->nr_refs; run++) {
		for (u64 i = 0; i < run->count; i++) {
			if (object_read(heap, box, run->offset + i * sizeof(u64), FIELD_REF,
					&target) &&
			    target == box->address)
				return true;
		}
	}
	return false;
}

static u64 next_after(struct search *search, const struct object *box, const struct object *holder)
{
	struct object consumer;

	if (holder->address != box->address &&
	    object_get_object(search->heap, holder, CONSUMER_FIELD, &consumer))
		return consumer.address;
	return link_of(search, box);
}

/* Awaits are numbered from 0; the state is negative while the method runs and after it ends. */
static void add_box(struct search *search, const struct object *box, const struct field *field)
{
	struct heap *heap = search->heap;
	struct object holder = *box;
	struct type *machine = field->type;
	void **name;
	u64 address;
	s64 state;

	if (field->kind == FIELD_REF) {
		if (!object_read(heap, box, field->offset, FIELD_REF, &address) ||
		    !object_at(heap, address, &holder))
			return;
		machine = holder.type;
	} else if (!points_to_itself(heap, box)) {
		return;
	}
	if (!machine ||
	    !object_get_number(heap, &holder,
			       field->kind == FIELD_REF ? STATE_FIELD : "StateMachine." STATE_FIELD,
			       &state)) {
		heap_lacks(heap, LACKS_OBJECTS, "the state of %s cannot be read",
			   type_name(heap, box->type));
		return;
	}
	if (state < 0 || state > INT32_MAX)
		return;
	name = hashmap_pointer_slot(&search->names, (u64)machine->id << 32 | state);
	if (!*name)
		*name = await_place(heap, machine, state);
	vec_push(&search->boxes,
		 (struct box){ box->address, *name, next_after(search, box, &holder) });
}

/* NULL for the continuations that only tie the list to what it awaits. */
static const struct place *continuation_place(struct search *search,
					      const struct object *continuation)
{
	struct clr_stacks *stacks = stacks_of(search->heap);
	const struct code *code;
	struct place place = {};
	s64 info, state;
	void **name;
	u64 pc = 0;

	if (!stacks || !object_get_number(search->heap, continuation, "ResumeInfo", &info) ||
	    info <= 0 || !object_get_number(search->heap, continuation, "State", &state))
		return NULL;
	name = hashmap_pointer_slot(&search->sites, info);
	if (*name || (code_read_pointer(stacks, info + RESUME_INFO_PC, &pc) && !pc))
		return *name;
	code = code_at(stacks, pc);
	if (code)
		place = *code_place(stacks, code, pc);
	place.function = arena_printf(&search->heap->arena, "%s (await %u)",
				      place.function ?: "a method whose code is not in the dump",
				      (u32)state + 1);
	*name = arena_copy(&search->heap->arena, &place, sizeof(place));
	return *name;
}

static void add_continuations(struct search *search, const struct object *task)
{
	u64 at = link_of(search, task);
	size_t before = search->boxes.len;
	struct object object;

	if (!clr_task_is_unfinished(search->heap, task))
		return;
	for (u32 i = 0; i < MAX_DEPTH && object_at(search->heap, at, &object); i++) {
		const struct place *place = continuation_place(search, &object);
		struct object next;

		at = object_get_object(search->heap, &object, "Next", &next) ? next.address : 0;
		if (place)
			vec_push(&search->boxes, (struct box){ object.address, place, at });
	}
	if (search->boxes.len > before &&
	    object_get_object(search->heap, task, "m_continuationObject", &object))
		vec_last(&search->boxes).next = object.address;
}

static void find_boxes(struct search *search)
{
	struct heap *heap = search->heap;
	size_t nr_types = heap->types.list.len;
	bool *wanted = xcalloc(nr_types + 1, sizeof(*wanted)), any = false;
	struct instances found = {};
	struct error why;

	for (size_t i = 0; i < nr_types; i++) {
		struct type *type = heap->types.list.items[i];

		wanted[i] = type->count && role_by_name(type_name(heap, type)) != ROLE_OTHER;
		any |= wanted[i];
	}
	if (any && heap_list_instances(heap, wanted, &found, &why)) {
		target_warn(heap->target, "suspended async methods are not known: %s", why.text);
		found.nr_largest = 0;
	}
	for (u64 i = 0; i < found.nr_largest; i++) {
		const struct box_type *type;
		struct object object;

		object_load(heap, found.largest[i], &object);
		type = box_type(search, object.type);
		if (type->role == ROLE_BOX)
			add_box(search, &object, &type->machine);
		else if (type->role == ROLE_RUNTIME_TASK)
			add_continuations(search, &object);
	}
	vec_sort(&search->boxes, compare_u64);
	instances_free(&found);
	free(wanted);
}

static struct box *box_at(const struct search *search, u64 address)
{
	size_t after = vec_upper_bound(&search->boxes, address, address);

	if (!after || search->boxes.items[after - 1].address != address)
		return NULL;
	return &search->boxes.items[after - 1];
}

/* Breadth first, since a task can have a list of continuations. */
static struct box *find_caller(struct search *search, const struct box *box)
{
	u64 queue[MAX_LINKS] = { box->next };
	struct object object;
	size_t end = 1;

	for (size_t i = 0; i < end; i++) {
		struct box *caller = box_at(search, queue[i]);

		if (caller)
			return caller;
		/* A box that is not suspended is running, and so is on some thread's stack. */
		if (!object_at(search->heap, queue[i], &object) ||
		    box_type(search, object.type)->role == ROLE_BOX)
			continue;
		if (end < MAX_LINKS)
			queue[end++] = link_of(search, &object);
		for (u32 k = 0; object.type->nr_elem_refs && k < object.length && end < MAX_LINKS;
		     k++)
			object_read(search->heap, &object, element_offset(object.type, k),
				    FIELD_REF, &queue[end++]);
	}
	return NULL;
}

/* Tasks are many and their stacks few, so equal stacks are stored once. */
static const struct place *share_places(struct search *search)
{
	VEC(const char *) functions = {};
	struct strmap_entry *known;

	vec_for_each(place, &search->places)
		vec_push(&functions, place->function);
	known = strmap_add_bytes(&search->stacks, functions.items,
				 functions.len * sizeof(*functions.items));
	vec_free(&functions);
	if (!known->pointer)
		known->pointer = arena_copy(&search->heap->arena, search->places.items,
					    search->places.len * sizeof(struct place));
	return known->pointer;
}

static void add_task(struct search *search, struct box *innermost, struct task_vec *tasks)
{
	struct task task = { innermost->address };

	search->places.len = 0;
	vec_reserve(&search->places, MAX_DEPTH);
	for (struct box *box = innermost;
	     box && box->listed_in != tasks->len + 1 && search->places.len < MAX_DEPTH;
	     box = box->caller) {
		search->places.items[search->places.len++] = *box->place;
		box->listed_in = tasks->len + 1;
	}
	task.places = share_places(search);
	task.nr_places = search->places.len;
	vec_push(tasks, task);
}

void clr_list_tasks(struct heap *heap, struct task_vec *tasks)
{
	struct search search = { heap };

	find_boxes(&search);
	vec_for_each(box, &search.boxes) {
		box->caller = find_caller(&search, box);
		if (box->caller)
			box->caller->is_caller = true;
	}
	vec_for_each(box, &search.boxes) {
		if (!box->is_caller)
			add_task(&search, box, tasks);
	}
	/* Methods that await each other in a cycle, and the rest of a stack that was too deep. */
	vec_for_each(box, &search.boxes) {
		if (!box->listed_in)
			add_task(&search, box, tasks);
	}
	hashmap_free(&search.types);
	hashmap_free(&search.names);
	hashmap_free(&search.sites);
	strmap_free(&search.stacks);
	vec_free(&search.boxes);
	vec_free(&search.places);
	arena_free(&search.arena);
}
