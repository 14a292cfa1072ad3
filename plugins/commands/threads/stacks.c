#include "plugins/commands/threads/frames.h"

#define GROUPS_FOR_PEOPLE  100
#define FRAMES_FOR_PEOPLE  200
#define OBJECTS_FOR_PEOPLE 4
#define THREADS_FOR_PEOPLE 8

/* An object that a frame holds. */
struct held {
	u64 key; /* the thread's id, and then root.frame */
	const struct hold *hold;
	const struct root *root;
};

struct member {
	u64 signature;
	const struct thread *thread;
};

/* Threads with the same stack: members[first] and those after it. */
struct group {
	u32 first, count;
	bool crashed;
	u32 order; /* of its first thread in the dump */
};

struct stacks {
	struct target *target;
	struct heap *heap; /* NULL if the objects are not known */
	VEC(struct held) held;
	VEC(struct member) members;
	VEC(struct group) groups;
	const struct thread *thread; /* that is being shown */
};

static u32 is_guessed(const struct held *held)
{
	return held->root->flags & ROOT_CONSERVATIVE;
}

static int compare_held(const void *left, const void *right)
{
	const struct held *a = left, *b = right;

	return COMPARE(a->key, b->key) ?: COMPARE(is_guessed(a), is_guessed(b)) ?:
	       COMPARE(a->hold->pos, b->hold->pos) ?: COMPARE(a->hold, b->hold);
}

static u64 held_key(u32 tid, u32 frame_number)
{
	return (u64)tid << 32 | frame_number;
}

/* Stacks are still worth showing when the heap cannot be read. */
static void find_held(struct stacks *stacks, struct heap *heap, struct doc *doc)
{
	struct error why;

	if (heap_roots(heap, &why)) {
		doc_warn(doc, "the objects that frames hold are not known: %s", why.text);
		doc->incomplete = true;
		return;
	}
	stacks->heap = heap;
	vec_for_each(hold, &heap->roots.holds) {
		const struct root *root = &heap->roots.list.items[hold->root];

		if (root->kind == ROOT_STACK && root->tid)
			vec_push(&stacks->held,
				 (struct held){ held_key(root->tid, root->frame), hold, root });
	}
	vec_sort(&stacks->held, compare_held);
}

/* What frame @number of the thread holds; 0 stands for no frame in particular. Each object once. */
static const struct held *next_held(const struct stacks *stacks, u32 number,
				    const struct held *previous)
{
	u64 key = held_key(stacks->thread->tid, number);
	size_t i = previous ? (size_t)(previous - stacks->held.items) + 1
			    : vec_upper_bound(&stacks->held, key, key - 1);

	for (; i < stacks->held.len && stacks->held.items[i].key == key; i++) {
		const struct held *held = &stacks->held.items[i];

		if (!previous || held->hold->pos != previous->hold->pos ||
		    strcmp(held->root->name, previous->root->name) != 0)
			return held;
	}
	return NULL;
}

static int compare_members(const void *left, const void *right)
{
	const struct member *a = left, *b = right;

	return COMPARE(a->signature, b->signature) ?: COMPARE(a->thread, b->thread);
}

static int compare_groups(const void *left, const void *right)
{
	const struct group *a = left, *b = right;

	return COMPARE(b->crashed, a->crashed) ?:
		       COMPARE(b->count, a->count) ?: COMPARE(a->order, b->order);
}

static u64 stack_signature(struct target *target, const struct thread *thread)
{
	const struct stack *stack = thread_stack(target, thread);
	u64 hash = stack->end * 2 + thread_has_crashed(target, thread);

	vec_for_each(frame, &stack->frames)
		hash = hash_u64(hash + frame_signature(target, frame));
	return hash;
}

static void group_threads(struct stacks *stacks)
{
	struct target *target = stacks->target;

	vec_for_each(thread, &target->threads)
		vec_push(&stacks->members,
			 (struct member){ stack_signature(target, thread), thread });
	vec_sort(&stacks->members, compare_members);
	for (u32 i = 0; i < stacks->members.len; i++) {
		const struct member *member = &stacks->members.items[i];

		if (!i || member->signature != member[-1].signature)
			vec_push(&stacks->groups,
				 (struct group){ i, 0, thread_has_crashed(target, member->thread),
						 member->thread - target->threads.items });
		vec_last(&stacks->groups).count++;
	}
	vec_sort(&stacks->groups, compare_groups);
}

static void say_held(struct doc *doc, struct stacks *stacks, u32 number)
{
	u64 count = 0;

	for (const struct held *held = NULL; (held = next_held(stacks, number, held));) {
		const struct root *root = held->root;
		const char *name = starts_with(root->name, "local \"") ? root->name : "";
		const char *end = *name ? strrchr(name, '"') + 1 : name;
		struct object object;

		if (count++ >= OBJECTS_FOR_PEOPLE)
			continue;
		object_load(stacks->heap, held->hold->pos, &object);
		doc_say(doc, DOC_FAINT, "       %s 0x%" PRIx64 " %s%s%.*s",
			root->flags & ROOT_CONSERVATIVE ? "may hold" : "holds", object.address,
			type_name(stacks->heap, object.type), *name ? " in " : "",
			(int)(end - name), name);
	}
	if (count > OBJECTS_FOR_PEOPLE)
		doc_say(doc, DOC_FAINT, "       and %s more",
			format_count(count - OBJECTS_FOR_PEOPLE).text);
}

static void annotate_frame(struct doc *doc, void *stacks, u32 index)
{
	say_held(doc, stacks, index + 1);
}

static void say_members(struct doc *doc, const struct member *members, u32 count)
{
	struct strbuf line = {};

	for (u32 i = 0; i < MIN(count, THREADS_FOR_PEOPLE); i++) {
		strbuf_puts(&line, i ? ", " : "");
		format_thread(&line, members[i].thread);
	}
	if (count > THREADS_FOR_PEOPLE)
		strbuf_printf(&line, " and %s more", format_count(count - THREADS_FOR_PEOPLE).text);
	doc_say(doc, DOC_FAINT, "%s", strbuf_text(&line));
	strbuf_free(&line);
}

static void say_group(struct doc *doc, struct stacks *stacks, const struct group *group)
{
	const struct member *members = &stacks->members.items[group->first];
	struct strbuf title = {};

	stacks->thread = members->thread;
	if (group->count > 1)
		strbuf_printf(&title, "%s threads with this stack%s",
			      format_count(group->count).text,
			      stacks->heap ? "; objects are those of the first" : "");
	else
		format_thread(&title, stacks->thread);
	if (group->crashed)
		strbuf_puts(&title, ", which took the signal");
	doc_open(doc,
		 &(struct doc_block){ DOC_SECTION, NULL, strbuf_text(&title), DOC_FOR_PEOPLE });
	if (group->count > 1)
		say_members(doc, members, group->count);
	say_stack(doc, stacks->target, thread_stack(stacks->target, stacks->thread),
		  &(struct stack_style){ FRAMES_FOR_PEOPLE, false, annotate_frame, stacks });
	if (next_held(stacks, 0, NULL))
		doc_say(doc, DOC_FAINT, "     Outside these frames, the thread");
	say_held(doc, stacks, 0);
	doc_close(doc);
	strbuf_free(&title);
}

/* An inlined function has no roots of its own, and so is given no @number. */
static void show_held(struct doc *doc, struct stacks *stacks, const u32 *number)
{
	static const struct doc_column columns[] = {
		{ "name" }, { "address" }, { "type" }, { "bytes" }, { "conservative" }
	};

	if (!stacks->heap) {
		doc_field(doc, "roots", NULL, doc_null());
		return;
	}
	doc_table(doc, "roots", NULL, columns);
	for (const struct held *held = NULL; number && (held = next_held(stacks, *number, held));) {
		const struct root *root = held->root;
		struct object object;

		object_load(stacks->heap, held->hold->pos, &object);
		doc_row(doc, doc_text(root->name), doc_address(object.address),
			doc_text(type_name(stacks->heap, object.type)), doc_bytes(object.size),
			doc_bool(root->flags & ROOT_CONSERVATIVE));
	}
	doc_close(doc);
}

static const char *frame_kind(const struct frame *frame)
{
	if (frame->flags & FRAME_SIGNAL)
		return "signal";
	return frame->flags & FRAME_RUNTIME ? "managed" : "native";
}

static void show_frame(struct doc *doc, struct stacks *stacks, const struct frame *frame,
		       u32 number)
{
	struct place places[MAX_PLACES];
	u32 count = frame_places(stacks->target, frame, places);
	bool real = frame_pc(frame) || !(frame->flags & FRAME_RUNTIME);

	for (u32 i = 0; i < count; i++) {
		doc_section(doc, NULL, NULL);
		show_place_keys(doc, &places[i]);
		doc_field(doc, "kind", NULL, doc_text(frame_kind(frame)));
		doc_field(doc, "inlined", NULL, doc_bool(i + 1 < count));
		doc_field(doc, "guessed", NULL, doc_bool(frame->flags & FRAME_GUESSED));
		doc_field(doc, "address", NULL, doc_if(real, doc_address(frame_pc(frame))));
		doc_field(doc, "sp", NULL, doc_if(real, doc_address(frame_sp(frame))));
		show_held(doc, stacks, i + 1 < count ? NULL : &number);
		doc_close(doc);
	}
}

static void show_thread(struct doc *doc, struct stacks *stacks, const struct thread *thread,
			u32 group)
{
	const struct stack *stack = thread_stack(stacks->target, thread);

	stacks->thread = thread;
	doc_section(doc, NULL, NULL);
	doc_field(doc, "tid", NULL, doc_integer(thread->tid));
	doc_field(doc, "name", NULL, doc_text(thread->name));
	doc_field(doc, "role", NULL, doc_text(thread->role));
	doc_field(doc, "group", NULL, doc_integer(group));
	doc_field(doc, "stopped", NULL, doc_text(stack_end_text(stack->end)));
	doc_list(doc, "frames", NULL);
	for (u32 i = 0; i < stack->frames.len && !doc_stopped(doc); i++)
		show_frame(doc, stacks, &stack->frames.items[i], i + 1);
	doc_close(doc);
	show_held(doc, stacks, &(u32){ 0 });
	doc_close(doc);
}

static void show_for_programs(struct doc *doc, struct stacks *stacks)
{
	u64 left = doc_limit(doc, UINT64_MAX);

	doc_open(doc, &(struct doc_block){ DOC_LIST, "threads", NULL, DOC_FOR_PROGRAMS });
	vec_for_each(group, &stacks->groups)
		for (u32 i = 0; i < group->count && left; i++, left--)
			show_thread(doc, stacks, stacks->members.items[group->first + i].thread,
				    group - stacks->groups.items);
	doc_close(doc);
}

static void show_for_people(struct doc *doc, struct stacks *stacks)
{
	u64 shown = MIN(doc_limit(doc, GROUPS_FOR_PEOPLE), stacks->groups.len);

	for (u64 i = 0; i < shown && !doc_stopped(doc); i++)
		say_group(doc, stacks, &stacks->groups.items[i]);
	doc_omitted(doc, stacks->groups.len - shown);
}

static void note_early_ends(struct doc *doc, struct target *target)
{
	u64 counts[STACK_TOO_DEEP + 1] = {};

	vec_for_each(thread, &target->threads)
		counts[thread_stack(target, thread)->end]++;
	for (u32 end = STACK_COMPLETE + 1; end < ARRAY_SIZE(counts); end++) {
		if (!counts[end])
			continue;
		doc->incomplete = true;
		doc_warn(doc, "on %" PRIu64 " of %zu threads the stack stops early: %s",
			 counts[end], target->threads.len, stack_end_text(end));
	}
}

static int stacks_run(struct request *request, struct doc *doc, struct error *err)
{
	struct stacks stacks = {};
	struct heap *heap;
	int ret;

	if (option_given(request, "async"))
		return request_heap(request, &heap, err) ?: show_tasks(doc, heap, err);
	ret = request_any_target(request, doc, &stacks.target, &heap, err);
	if (ret)
		return ret;
	if (heap && !option_given(request, "no-objects"))
		find_held(&stacks, heap, doc);
	if (!stacks.target->threads.len)
		return error_set(err, -ENODATA,
				 "'%s' lists no threads; if it was cut short, take it again",
				 stacks.target->name);
	group_threads(&stacks);
	note_early_ends(doc, stacks.target);
	if (!(doc->writer->hides & DOC_FOR_PROGRAMS))
		show_for_programs(doc, &stacks);
	if (!(doc->writer->hides & DOC_FOR_PEOPLE))
		show_for_people(doc, &stacks);
	vec_free(&stacks.held);
	vec_free(&stacks.members);
	vec_free(&stacks.groups);
	return 0;
}

static const struct option_spec stacks_options[] = {
	{ "async", OPTION_FLAG, NULL, "show suspended async methods instead of threads" },
	{ "no-objects", OPTION_FLAG, NULL, "leave out the objects, and so do not read the heap" },
	{},
};

static const struct command_ops stacks_command = {
	.name = "stacks",
	.summary = "What is each thread doing, and which objects do its frames hold?",
	.help = "Shows native and managed frames in one list, with inlined functions, files and\n"
		"lines where they are known. Threads with the same stack are grouped, and\n"
		"recursion is folded; JSON has every frame of every thread. It works on a core\n"
		"of any x86-64 program.\n",
	.options = stacks_options,
	.run = stacks_run,
};
REGISTER_COMMAND(stacks_command);
