#include "inspector/doc/pour.h"
#include "inspector/graph/dominators.h"
#include "inspector/table/thread_tables.h"
#include "plugins/commands/threads/any_target.h"
#include "plugins/commands/threads/survey.h"

/* Retained sizes take over 0.5 s of CPU for this many objects. Larger heaps need --retained. */
#define MAX_OBJECTS_TO_WEIGH 5000000

static bool is_worth_weighing(struct request *request, const struct heap *heap)
{
	return heap->analysis.dominators || option_given(request, "retained") ||
	       heap_nr_objects(heap) <= MAX_OBJECTS_TO_WEIGH;
}

/* Stacks are still worth showing when the heap cannot be read. */
static int read_heap(struct request *request, struct survey *survey, struct doc *doc,
		     struct error *err)
{
	struct heap *heap = survey->runtime;
	struct error why;
	int ret;

	if (heap_roots(heap, &why)) {
		doc_warn(doc, "the objects that frames hold are not known: %s", why.text);
		doc->incomplete = true;
		return 0;
	}
	survey->heap = heap;
	if (!is_worth_weighing(request, heap))
		return 0;
	ret = heap_dominators(heap, err);
	survey->weighed = !ret;
	return ret == -EINTR || option_given(request, "retained") ? ret : 0;
}

/* @wanted is a list of ids, or else part of a name or role. */
static bool is_wanted(const struct thread *thread, const char *wanted)
{
	char *end;

	if (wanted[strspn(wanted, "0123456789,")])
		return strcasestr(thread->name ?: "", wanted) ||
		       strcasestr(thread->role ?: "", wanted);
	for (; *wanted; wanted = end + !!*end)
		if (strtoull(wanted, &end, 10) == thread->tid && end > wanted)
			return true;
	return false;
}

static bool has_match(const struct survey *survey, const struct thread *thread)
{
	vec_for_each(frame, &thread_stack(survey->target, thread)->frames) {
		struct place places[MAX_PLACES];

		for (u32 count = frame_places(survey->target, frame, places); count--;)
			if (survey_matches(survey, &places[count]))
				return true;
	}
	return false;
}

static int choose_threads(struct survey *survey, const char *wanted, struct error *err)
{
	bool found = !wanted;

	vec_for_each(thread, &survey->target->threads) {
		if (wanted && !is_wanted(thread, wanted))
			continue;
		found = true;
		survey_thread(survey, thread)->chosen = !survey->match || has_match(survey, thread);
	}
	if (found)
		return 0;
	return error_set(err, -ENOENT, "'%s' has no thread '%s'; `stacks --all` lists them",
			 survey->target->name, wanted);
}

static void show_held(struct doc *doc, struct heap *heap, struct held_range held)
{
	if (heap)
		doc_add_table(doc, NULL, held_table(heap, held), ALL_ROWS);
	else
		doc_field(doc, "roots", NULL, doc_null());
}

/* An inlined function has no roots of its own. */
static void show_frames(struct doc *doc, struct survey *survey, const struct thread *thread)
{
	const struct stack *stack = thread_stack(survey->target, thread);
	struct call_vec calls = {};

	list_calls(survey->target, stack, &calls);
	doc_list(doc, "frames", NULL);
	for (size_t i = 0; i < calls.len && !doc_stopped(doc); i++) {
		u32 number = 1 + (calls.items[i].frame - stack->frames.items);

		doc_section(doc, NULL, NULL);
		doc_add_fields(doc, frames_table(&calls), i);
		show_held(doc, survey->heap,
			  calls.items[i].inlined
				  ? (struct held_range){}
				  : held_by_frame(&survey->held, thread->tid, number));
		doc_close(doc);
	}
	doc_close(doc);
	vec_free(&calls);
}

static void show_thread(struct doc *doc, struct survey *survey, const struct thread *thread)
{
	const struct survey_thread *own = survey_thread(survey, thread);
	const struct pool *pool = own->actor->pool;

	doc_field(doc, "state", NULL, doc_text(actor_state_name(own->actor->state)));
	doc_field(doc, "pool", NULL, doc_text(pool ? pool->lock->name ?: pool->name : NULL));
	show_awaited(doc, own->actor->awaits);
	doc_field(doc, "retained", NULL, doc_if(survey->weighed, doc_bytes(own->retained)));
	show_frames(doc, survey, thread);
	show_held(doc, survey->heap, held_by_frame(&survey->held, thread->tid, 0));
}

static void show_for_programs(struct doc *doc, struct survey *survey)
{
	u64 left = doc_limit(doc, ALL_ROWS);
	struct thread_groups groups;

	thread_groups_init(&groups, survey->target);
	doc_open(doc, &(struct doc_block){ DOC_LIST, "threads", NULL, DOC_FOR_PROGRAMS });
	for (u64 i = 0; i < groups.members.len && left; i++) {
		const struct thread *thread = groups.members.items[i].thread;

		if (!survey_thread(survey, thread)->chosen)
			continue;
		doc_section(doc, NULL, NULL);
		doc_add_fields(doc, threads_table(&groups), i);
		show_thread(doc, survey, thread);
		doc_close(doc);
		left--;
	}
	doc_close(doc);
	thread_groups_deinit(&groups);
}

static int show_threads(struct request *request, struct survey *survey, struct doc *doc,
			struct error *err)
{
	struct web_requests requests = {};
	int ret = choose_threads(survey, option_text(request, "thread"), err);

	if (!ret && survey->heap)
		ret = list_web_requests(survey->heap, &requests, err);
	if (!ret) {
		note_lost_threads(doc, survey->target);
		note_early_ends(doc, survey->target);
		show_overview(doc, survey, &requests, option_given(request, "values"));
		if (!(doc->writer->hides & DOC_FOR_PROGRAMS))
			show_for_programs(doc, survey);
		if (!(doc->writer->hides & DOC_FOR_PEOPLE))
			say_threads(doc, survey);
	}
	vec_free(&requests);
	return ret;
}

static int prepare_threads(struct request *request, struct survey *survey, struct doc *doc,
			   struct error *err)
{
	int ret = request_any_target(request, doc, &survey->target, &survey->runtime, err);

	if (ret)
		return ret;
	if (!survey->target->threads.len)
		return error_set(err, -ENODATA,
				 "'%s' lists no threads; if it was cut short, take it again",
				 survey->target->name);
	if (!survey->runtime || option_given(request, "no-objects"))
		return 0;
	return read_heap(request, survey, doc, err);
}

static int prepare_tasks(struct request *request, struct survey *survey, struct error *err)
{
	int ret = request_heap(request, &survey->heap, err);
	struct heap *heap = survey->heap;

	if (ret)
		return ret;
	if (!heap->runtime.ops->list_tasks)
		return error_set(err, -ENOTSUP,
				 "the runtime of '%s', %s, has no async methods; leave out --async",
				 heap->target->name, heap->runtime.ops->name);
	survey->runtime = heap;
	survey->target = heap->target;
	survey->weighed = true;
	return heap_dominators(heap, err);
}

static int stacks_run(struct request *request, struct doc *doc, struct error *err)
{
	struct survey survey = { .match = option_text(request, "match") };
	bool async = option_given(request, "async");
	int ret;

	if (async && option_given(request, "thread"))
		return error_set(err, -EUSAGE,
				 "suspended async methods have no thread; use --match");
	ret = async ? prepare_tasks(request, &survey, err)
		    : prepare_threads(request, &survey, doc, err);
	if (ret)
		return ret;
	survey.filtered = survey.match || option_given(request, "thread");
	survey.folds = survey.runtime && survey.runtime->runtime.ops->unwind &&
		       !option_given(request, "all") && (doc->writer->hides & DOC_FOR_PROGRAMS);
	survey_threads(&survey);
	if (async)
		show_tasks(doc, &survey);
	else
		ret = show_threads(request, &survey, doc, err);
	survey_free(&survey);
	return ret;
}

static const struct option_spec stacks_options[] = {
	{ "all", OPTION_FLAG, NULL, "show every thread and frame, and the objects under each" },
	{ "thread", OPTION_TEXT, "ID", "only these threads: ids (1,2,3), or part of a name" },
	{ "match", OPTION_TEXT, "TEXT", "only stacks with TEXT in a function, file or module" },
	{ "async", OPTION_FLAG, NULL, "show suspended async methods instead of threads" },
	{ "values", OPTION_FLAG, NULL, "list the requests in flight with their URLs" },
	{ "retained", OPTION_FLAG, NULL, "compute retained sizes, even on a large heap" },
	{ "no-objects", OPTION_FLAG, NULL, "do not read the heap: no objects, locks or pools" },
	{},
};

static const struct command_ops stacks_command = {
	.name = "stacks",
	.summary = "What is each thread doing, and which objects do its frames hold?",
	.help = "First counts the threads by pool and state, and the requests in flight. Then it\n"
		"groups similar threads, and shows what they wait for and the large objects they\n"
		"hold. On .NET and the JVM, frames outside your own code are collapsed. JSON has\n"
		"every frame of every thread. It works on a core of any program.\n",
	.options = stacks_options,
	.run = stacks_run,
};
REGISTER_COMMAND(stacks_command);
