/* How `stacks` begins: the threads by pool and state, and the requests in flight. */
#include "inspector/base/strmap.h"
#include "inspector/heap/type_names.h"
#include "plugins/commands/threads/survey.h"

#define KINDS_FOR_PEOPLE    8
#define REQUESTS_FOR_PEOPLE 10
#define HANGS_FOR_PEOPLE    2
#define SECOND		    1000

/* The threads of a pool, or with one pattern of names. */
struct thread_kind {
	const char *title;
	u64 count, states[NR_ACTOR_STATES];
	u64 nr_pools, max_threads; /* similar pools are merged; the limit is the last one's */
	s64 queued;		   /* in all of them, or -1 */
};

struct thread_kinds VEC_OF(struct thread_kind);

static void add_states(struct strbuf *out, const struct thread_kind *kind)
{
	static const enum actor_state order[] = { ACTOR_BLOCKED, ACTOR_RUNNING,	 ACTOR_WAITING,
						  ACTOR_IO,	 ACTOR_SLEEPING, ACTOR_IDLE,
						  ACTOR_UNKNOWN };
	const char *separator = "";

	for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
		if (!kind->states[order[i]])
			continue;
		strbuf_printf(out, "%s%s %s", separator, format_count(kind->states[order[i]]).text,
			      state_words(order[i]));
		separator = ", ";
	}
}

static void add_kind(struct thread_kind *sum, const struct thread_kind *kind)
{
	sum->count += kind->count;
	for (u32 state = 0; state < NR_ACTOR_STATES; state++)
		sum->states[state] += kind->states[state];
}

static void add_pattern(struct strbuf *out, const struct thread *thread)
{
	strbuf_puts(out, "\"");
	add_name_pattern(out, thread->name);
	strbuf_puts(out, "\"");
}

static void add_pool_title(struct strbuf *out, const struct pool *pool)
{
	const struct thread *first = pool->threads.items[0]->thread;

	add_short_name(out, pool->name);
	if (pool->lock->name && !pool->lock->within)
		strbuf_printf(out, " %s", pool->lock->name);
	if (first && first->name) {
		strbuf_puts(out, ", ");
		add_pattern(out, first);
	}
}

/* A thread with no name goes by the outermost of the program's methods. */
static void add_title(struct strbuf *out, struct survey *survey, const struct actor *actor)
{
	u32 outer = actor->nr_places;

	if (actor->pool) {
		add_pool_title(out, actor->pool);
	} else if (survey_is_native(survey, actor->thread)) {
		strbuf_puts(out, "native: no managed code");
	} else if (actor->thread->name) {
		add_pattern(out, actor->thread);
	} else {
		while (outer && !survey_is_own(survey, &actor->places[outer - 1]))
			outer--;
		if (outer)
			strbuf_printf(out, "started in %s", actor->places[outer - 1].function);
	}
}

static void count_thread(struct thread_kind *kind, const struct actor *actor)
{
	const struct pool *pool = actor->pool;

	kind->count++;
	kind->states[actor->state]++;
	if (!pool || actor != pool->threads.items[0])
		return;
	kind->nr_pools++;
	kind->max_threads = pool->max_threads;
	if (pool->queued < 0 || kind->queued < 0 ||
	    __builtin_add_overflow(kind->queued, pool->queued, &kind->queued))
		kind->queued = -1;
}

static int compare_kinds(const void *left, const void *right)
{
	const struct thread_kind *a = left, *b = right;

	return COMPARE(b->queued > 0, a->queued > 0) ?: COMPARE(b->count, a->count) ?: strcmp(a->title, b->title);
}

static void list_kinds(struct survey *survey, struct strmap *titles, struct thread_kinds *kinds)
{
	struct strbuf title = {};

	for (size_t i = 0; i < survey->target->threads.len; i++) {
		const struct actor *actor = survey->threads[i].actor;
		size_t index;

		title.len = 0;
		add_title(&title, survey, actor);
		index = strmap_index(titles, strbuf_text(&title));
		if (index >= kinds->len)
			vec_push(kinds, (struct thread_kind){ titles->entries.items[index].key });
		count_thread(&kinds->items[index], actor);
	}
	vec_sort(kinds, compare_kinds);
	strbuf_free(&title);
}

static void say_kind(struct doc *doc, const struct thread_kind *kind)
{
	struct strbuf states = {}, title = {};

	add_states(&states, kind);
	if (kind->nr_pools > 1)
		strbuf_printf(&title, "%s × ", format_count(kind->nr_pools).text);
	strbuf_puts(&title, kind->title);
	if (kind->nr_pools && kind->queued >= 0)
		strbuf_printf(&title, "; %s queued", format_count(kind->queued).text);
	if (kind->nr_pools == 1 && kind->max_threads)
		strbuf_printf(&title, "; limit %s", format_count(kind->max_threads).text);
	doc_row(doc, doc_count(kind->count), doc_text(strbuf_text(&states)),
		doc_text(strbuf_text(&title)));
	strbuf_free(&states);
	strbuf_free(&title);
}

static bool has_own_row(const struct thread_kind *kind)
{
	return *kind->title && (kind->count > 1 || kind->nr_pools);
}

static void say_kinds(struct doc *doc, const struct thread_kinds *kinds)
{
	static const struct doc_column columns[] = { { "count", "Threads" },
						     { "states", "States" },
						     { "name", "Pool or name" } };
	struct thread_kind rest = { "others" };
	u32 shown = 0;

	doc_open(doc, &(struct doc_block){ DOC_TABLE, NULL, NULL, DOC_FOR_PEOPLE | DOC_BARE,
					   columns, ARRAY_SIZE(columns) });
	vec_for_each(kind, kinds) {
		if (has_own_row(kind) && shown++ < KINDS_FOR_PEOPLE)
			say_kind(doc, kind);
		else
			add_kind(&rest, kind);
	}
	if (shown && rest.count)
		say_kind(doc, &rest);
	doc_close(doc);
}

/* Opens the section that the rest of the overview goes into. */
static void open_overview(struct doc *doc, struct survey *survey)
{
	struct thread_kinds kinds = {};
	struct thread_kind all = {};
	struct strmap titles = {};
	struct strbuf title = {};

	list_kinds(survey, &titles, &kinds);
	vec_for_each(kind, &kinds)
		add_kind(&all, kind);
	strbuf_printf(&title, "%s threads: ", format_count(all.count).text);
	add_states(&title, &all);
	doc_open(doc,
		 &(struct doc_block){ DOC_SECTION, NULL, strbuf_text(&title), DOC_FOR_PEOPLE });
	say_kinds(doc, &kinds);
	vec_free(&kinds);
	strmap_free(&titles);
	strbuf_free(&title);
}

/* The report has the rest of each, and the fix. */
static void say_hangs(struct doc *doc, const struct hangs *hangs)
{
	for (size_t i = 0; i < MIN(hangs->list.len, HANGS_FOR_PEOPLE); i++) {
		const struct hang *hang = hangs->list.items[i];

		if (hang->lines.len)
			doc_say(doc, DOC_STRONG, "%s%s", hang->lines.items[0],
				i ? "" : " `report` explains it.");
	}
}

static void say_request_rows(struct doc *doc, const struct web_requests *requests)
{
	static const struct doc_column columns[] = { { "age", "Age, at least" },
						     { "address", "Address" },
						     { "method", "Method" },
						     { "url", "URL" } };
	u64 shown = MIN(doc_limit(doc, REQUESTS_FOR_PEOPLE), requests->len);

	doc_table(doc, NULL, NULL, columns);
	for (const struct web_request *request = requests->items; request < requests->items + shown;
	     request++) {
		struct number_text age = format_duration(request->age_ms);

		doc_row(doc, doc_if(request->age_ms >= 0, doc_text(age.text)),
			doc_address(request->address), doc_text(request->method),
			doc_text(request->url));
	}
	doc_close(doc);
	doc_omitted(doc, requests->len - shown);
}

static void say_requests(struct doc *doc, const struct web_requests *requests, bool values)
{
	const struct web_request *oldest = requests->items, *middle = oldest + requests->len / 2;
	const char *server = oldest->server;
	struct strbuf text = {};

	vec_for_each(request, requests)
		if (request->server != server)
			server = NULL;
	strbuf_printf(&text, "%s %s in flight%s%s", format_count(requests->len).text,
		      requests->len == 1 ? "request is" : "requests are", server ? " in " : "",
		      server ?: "");
	if (oldest->age_ms >= SECOND)
		strbuf_printf(&text, "; %s is at least %s old",
			      requests->len == 1 ? "it" : "the oldest",
			      format_duration(oldest->age_ms).text);
	if (oldest->age_ms >= SECOND && middle->age_ms >= 0 && middle->age_ms < oldest->age_ms / 2)
		strbuf_printf(&text, ", the median %s", format_duration(middle->age_ms).text);
	doc_say(doc, DOC_PLAIN, "%s.%s", strbuf_text(&text), values ? "" : " --values shows URLs.");
	strbuf_free(&text);
	if (values)
		say_request_rows(doc, requests);
}

static void list_requests(struct doc *doc, const struct web_requests *requests, bool values)
{
	static const struct doc_column columns[] = {
		{ "address" }, { "server" }, { "age_ms" }, { "method" }, { "url" }
	};

	doc_open(doc, &(struct doc_block){ DOC_TABLE, "requests", NULL, DOC_FOR_PROGRAMS, columns,
					   ARRAY_SIZE(columns) });
	vec_for_each(request, requests)
		doc_row(doc, doc_address(request->address), doc_text(request->server),
			doc_if(request->age_ms >= 0, doc_integer(request->age_ms)),
			doc_text(values ? request->method : NULL),
			doc_text(values ? request->url : NULL));
	doc_close(doc);
}

void show_overview(struct doc *doc, struct survey *survey, const struct web_requests *requests,
		   bool values)
{
	if (survey->heap)
		list_requests(doc, requests, values);
	else
		doc_field(doc, "requests", NULL, doc_null());
	if (survey->filtered || survey->target->threads.len == 1 ||
	    (doc->writer->hides & DOC_FOR_PEOPLE))
		return;
	open_overview(doc, survey);
	say_hangs(doc, &survey->hangs);
	if (requests->len)
		say_requests(doc, requests, values);
	say_task_summary(doc, survey);
	if (survey->heap && !survey->weighed)
		doc_say(doc, DOC_FAINT, "Sizes are shallow sizes; --retained adds retained sizes.");
	doc_close(doc);
}
