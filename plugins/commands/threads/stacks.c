#include "inspector/doc/pour.h"
#include "inspector/table/thread_tables.h"
#include "plugins/commands/threads/frames.h"

#define GROUPS_FOR_PEOPLE  100
#define FRAMES_FOR_PEOPLE  200
#define OBJECTS_FOR_PEOPLE 4
#define THREADS_FOR_PEOPLE 8

struct stacks {
	struct target *target;
	struct heap *heap; /* NULL if the objects are not known */
	struct held_vec held;
	struct thread_groups threads;
	const struct thread *thread; /* that is being shown */
};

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
	list_frame_holds(heap, &stacks->held);
}

static struct held_range held_by(const struct stacks *stacks, u32 number)
{
	return held_by_frame(&stacks->held, stacks->thread->tid, number);
}

static void say_held(struct doc *doc, struct stacks *stacks, u32 number)
{
	struct held_range range = held_by(stacks, number);

	for (size_t i = 0; i < MIN(range.len, OBJECTS_FOR_PEOPLE); i++) {
		const struct held *held = &range.items[i];
		const struct root *root = held->root;
		const char *local = root->form == FORM_LOCAL ? root->variable : NULL;
		struct object object;

		object_load(stacks->heap, held->hold->pos, &object);
		doc_say(doc, DOC_FAINT, "       %s 0x%" PRIx64 " %s%s%s%s",
			root->flags & ROOT_CONSERVATIVE ? "may hold" : "holds", object.address,
			type_name(stacks->heap, object.type), local ? " in local \"" : "",
			local ?: "", local ? "\"" : "");
	}
	if (range.len > OBJECTS_FOR_PEOPLE)
		doc_say(doc, DOC_FAINT, "       and %s more",
			format_count(range.len - OBJECTS_FOR_PEOPLE).text);
}

static void annotate_frame(struct doc *doc, void *stacks, u32 index)
{
	say_held(doc, stacks, index + 1);
}

static void say_members(struct doc *doc, const struct group_member *members, u32 count)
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

static void say_group(struct doc *doc, struct stacks *stacks, const struct thread_group *group)
{
	const struct group_member *members = &stacks->threads.members.items[group->first];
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
	if (held_by(stacks, 0).len)
		doc_say(doc, DOC_FAINT, "     Outside these frames, the thread");
	say_held(doc, stacks, 0);
	doc_close(doc);
	strbuf_free(&title);
}

static void show_held(struct doc *doc, struct heap *heap, struct held_range held)
{
	if (heap)
		doc_add_table(doc, NULL, held_table(heap, held), ALL_ROWS);
	else
		doc_field(doc, "roots", NULL, doc_null());
}

/* An inlined function has no roots of its own. */
static void show_frames(struct doc *doc, struct stacks *stacks)
{
	const struct stack *stack = thread_stack(stacks->target, stacks->thread);
	struct call_vec calls = {};

	list_calls(stacks->target, stack, &calls);
	doc_list(doc, "frames", NULL);
	for (size_t i = 0; i < calls.len && !doc_stopped(doc); i++) {
		u32 number = 1 + (calls.items[i].frame - stack->frames.items);

		doc_section(doc, NULL, NULL);
		doc_add_fields(doc, frames_table(&calls), i);
		show_held(doc, stacks->heap,
			  calls.items[i].inlined ? (struct held_range){} : held_by(stacks, number));
		doc_close(doc);
	}
	doc_close(doc);
	vec_free(&calls);
}

static void show_for_programs(struct doc *doc, struct stacks *stacks)
{
	u64 shown = MIN(doc_limit(doc, ALL_ROWS), stacks->threads.members.len);

	doc_open(doc, &(struct doc_block){ DOC_LIST, "threads", NULL, DOC_FOR_PROGRAMS });
	for (u64 i = 0; i < shown; i++) {
		stacks->thread = stacks->threads.members.items[i].thread;
		doc_section(doc, NULL, NULL);
		doc_add_fields(doc, threads_table(&stacks->threads), i);
		show_frames(doc, stacks);
		show_held(doc, stacks->heap, held_by(stacks, 0));
		doc_close(doc);
	}
	doc_close(doc);
}

static void show_for_people(struct doc *doc, struct stacks *stacks)
{
	u64 shown = MIN(doc_limit(doc, GROUPS_FOR_PEOPLE), stacks->threads.groups.len);

	for (u64 i = 0; i < shown && !doc_stopped(doc); i++)
		say_group(doc, stacks, &stacks->threads.groups.items[i]);
	doc_omitted(doc, stacks->threads.groups.len - shown);
}

void note_early_ends(struct doc *doc, struct target *target)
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
	thread_groups_init(&stacks.threads, stacks.target);
	note_early_ends(doc, stacks.target);
	if (!(doc->writer->hides & DOC_FOR_PROGRAMS))
		show_for_programs(doc, &stacks);
	if (!(doc->writer->hides & DOC_FOR_PEOPLE))
		show_for_people(doc, &stacks);
	vec_free(&stacks.held);
	thread_groups_deinit(&stacks.threads);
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
