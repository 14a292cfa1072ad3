/*
 * The stacks in text and HTML: similar threads in groups, with the holders of awaited locks first.
 */
#include "inspector/base/strmap.h"
#include "plugins/commands/threads/survey.h"

#define GROUPS_FOR_PEOPLE  100
#define FRAMES_FOR_PEOPLE  200
#define OBJECTS_FOR_PEOPLE 4
#define THREADS_FOR_PEOPLE 6
#define NAMES_FOR_PEOPLE   3
#define LOCKS_FOR_PEOPLE   3
#define KINDS_FOR_PEOPLE   12
#define MAX_KIND_NAME	   40
/* The most items that "and N more" expands to in HTML. */
#define MOST_ON_A_PAGE 500

struct likes {
	struct survey *survey;
	struct thread_groups found;
	VEC(const struct thread *) quiet; /* folded into one sentence */
	const struct thread *thread;	  /* whose frames are being shown */
	bool shows_quiet;
};

struct like_group {
	const struct group_member *members;
	u32 count, rank;
	const struct thread *heaviest;
	u64 retained;
};

static bool is_notable(const struct held *held)
{
	return held->bytes >= NOTABLE_BYTES && !held->lasting;
}

static bool holds_notable(const struct survey *survey, const struct thread *thread)
{
	struct held_range range = held_by_thread(&survey->held, thread->tid);

	for (size_t i = 0; i < range.len; i++)
		if (is_notable(&range.items[i]))
			return true;
	return false;
}

/* Whether a thread with none of the program's frames does something that the reader should see. */
static bool matters(const struct survey *survey, const struct thread *thread)
{
	const struct survey_thread *own = survey_thread(survey, thread);
	const struct actor *actor = own->actor;

	if (survey->filtered || own->holds.len || thread_stack(survey->target, thread)->end ||
	    actor->state == ACTOR_BLOCKED || actor->serves || holds_notable(survey, thread))
		return true;
	if (actor->state == ACTOR_IDLE)
		return false;
	return actor->pool ||
	       (actor->state == ACTOR_RUNNING && !survey_is_native(survey, thread)) ||
	       (actor->awaits && actor->awaits->kind != LOCK_SIGNAL);
}

static bool is_folded(const struct survey *survey, const struct thread *thread)
{
	return survey->folds && !thread_has_crashed(survey->target, thread);
}

/* Returns whether some of the rows are the program's. */
static bool list_rows(struct survey *survey, const struct thread *thread, struct frame_rows *rows)
{
	const struct stack *stack = thread_stack(survey->target, thread);

	if (is_folded(survey, thread)) {
		list_frame_rows(survey->target, stack, FRAMES_TO_FOLD,
				survey->match ? NAME_ALL : NAME_LATER, rows);
		return survey_fold(survey, rows,
				   survey_thread(survey, thread)->actor->state == ACTOR_RUNNING);
	}
	list_frame_rows(survey->target, stack, FRAMES_FOR_PEOPLE, NAME_ALL, rows);
	vec_for_each(row, rows)
		if (!row_is_native(row) && survey_is_own(survey, &row->place))
			row->look = ROW_STRONG;
	return true;
}

/* Threads that each wait for a result of their own are alike; those at different mutexes are not. */
static bool is_told_apart(const struct lock *lock)
{
	return lock->waiters.len > 1 || lock->kind == LOCK_MUTEX || lock->kind == LOCK_INIT;
}

static u64 hash_lock(u64 hash, const struct lock *lock)
{
	if (is_told_apart(lock))
		return hash_u64(hash + lock->address);
	return hash_u64(hash + hash_text(lock->type) + hash_text(lock->name ?: ""));
}

static u64 hash_waits(u64 hash, const struct survey_thread *thread)
{
	hash = hash_u64(hash + thread->actor->state);
	if (thread->actor->awaits)
		hash = hash_lock(hash, thread->actor->awaits);
	vec_for_each(lock, &thread->holds)
		hash = hash_lock(hash + 1, *lock);
	return hash;
}

static void add_thread(struct likes *likes, const struct thread *thread)
{
	struct survey *survey = likes->survey;
	struct frame_rows rows = {};
	bool folded = is_folded(survey, thread);
	u64 hash;

	if (folded && !list_rows(survey, thread, &rows) && !likes->shows_quiet &&
	    !matters(survey, thread)) {
		vec_push(&likes->quiet, thread);
	} else {
		hash = folded ? hash_rows(&rows) + thread_stack(survey->target, thread)->end
			      : stack_signature(survey->target, thread);
		vec_push(&likes->found.members,
			 (struct group_member){ hash_waits(hash, survey_thread(survey, thread)),
						thread });
	}
	vec_free(&rows);
}

static u32 rank_of(const struct survey *survey, const struct thread *thread)
{
	static const u8 by_state[NR_ACTOR_STATES] = {
		[ACTOR_BLOCKED] = 2, [ACTOR_RUNNING] = 1,  [ACTOR_WAITING] = 1,
		[ACTOR_IO] = 1,	     [ACTOR_SLEEPING] = 1, [ACTOR_UNKNOWN] = 1,
	};
	const struct survey_thread *own = survey_thread(survey, thread);

	if (thread_has_crashed(survey->target, thread))
		return 4;
	return own->holds.len ? 3 : by_state[own->actor->state];
}

static struct like_group describe_group(const struct likes *likes, const struct thread_group *found)
{
	const struct survey *survey = likes->survey;
	struct like_group group = { &likes->found.members.items[found->first], found->count };

	group.heaviest = group.members->thread;
	group.rank = rank_of(survey, group.heaviest);
	for (u32 i = 0; i < group.count; i++) {
		u64 retained = survey_thread(survey, group.members[i].thread)->retained;

		group.retained += retained;
		if (retained > survey_thread(survey, group.heaviest)->retained)
			group.heaviest = group.members[i].thread;
	}
	return group;
}

static int compare_groups(const void *left, const void *right)
{
	const struct like_group *a = left, *b = right;

	return COMPARE(b->rank, a->rank) ?: COMPARE(a->members, b->members);
}

/* Objects. */

struct held_list VEC_OF(struct held);

static void say_object(struct doc *doc, struct survey *survey, const struct held *held,
		       const char *before, const char *after)
{
	const struct root *root = held->root;
	const char *local = root->form == FORM_LOCAL ? root->variable : NULL;
	const char *verb = root->flags & ROOT_CONSERVATIVE ? "may hold"
			   : held->lasting		   ? "shares"
							   : "holds";
	struct object object;

	object_load(survey->heap, held->hold->pos, &object);
	doc_say(doc, is_notable(held) ? DOC_LINE : DOC_FAINT_LINE,
		"%s%s 0x%" PRIx64 " %s (%s)%s%s%s%s", before, verb, object.address,
		type_name(survey->heap, object.type), format_bytes(held->bytes).text,
		local ? " in local \"" : "", local ?: "", local ? "\"" : "", after);
}

static void say_in_frame(struct doc *doc, struct survey *survey, const struct held *held)
{
	say_object(doc, survey, held, "       ", "");
}

static void say_in_thread(struct doc *doc, struct survey *survey, const struct held *held)
{
	char before[32], after[32] = "";

	snprintf(before, sizeof(before), "Thread %u ", held->root->tid);
	if (held->root->frame)
		snprintf(after, sizeof(after), " at #%u", held->root->frame - 1);
	say_object(doc, survey, held, before, after);
}

static void say_objects(struct doc *doc, struct survey *survey, struct held_range range,
			void (*say)(struct doc *, struct survey *, const struct held *))
{
	size_t i = 0;

	for (; i < MIN(range.len, OBJECTS_FOR_PEOPLE); i++)
		say(doc, survey, &range.items[i]);
	if (i == range.len)
		return;
	doc_say(doc, DOC_FAINT_LINE, "%sand %s more", say == say_in_frame ? "       " : "",
		format_count(range.len - i).text);
	if (!open_more(doc))
		return;
	for (; i < MIN(range.len, MOST_ON_A_PAGE); i++)
		say(doc, survey, &range.items[i]);
	doc_omitted(doc, range.len - i);
	doc_close(doc);
}

static void say_frames_objects(struct doc *doc, void *context, u32 index)
{
	struct likes *likes = context;

	say_objects(doc, likes->survey,
		    held_by_frame(&likes->survey->held, likes->thread->tid, index + 1),
		    say_in_frame);
}

static int compare_held(const void *left, const void *right)
{
	const struct held *a = left, *b = right;

	return COMPARE(b->bytes, a->bytes) ?: COMPARE(a->key, b->key) ?: COMPARE(a->hold, b->hold);
}

/* The large objects of all the threads but @except, each at the innermost frame that has it. */
static void say_notable(struct doc *doc, struct survey *survey, const struct like_group *group,
			const struct thread *except)
{
	struct held_list notable = {};
	struct hashmap seen = {};

	for (u32 i = 0; i < group->count; i++) {
		const struct thread *thread = group->members[i].thread;
		struct held_range range = held_by_thread(&survey->held, thread->tid);

		for (size_t k = 0; thread != except && k < range.len; k++)
			if (is_notable(&range.items[k]) &&
			    !(*hashmap_slot(&seen, range.items[k].hold->pos))++)
				vec_push(&notable, range.items[k]);
	}
	vec_sort(&notable, compare_held);
	say_objects(doc, survey, (struct held_range){ notable.items, notable.len }, say_in_thread);
	vec_free(&notable);
	hashmap_free(&seen);
}

/* Groups. */

static bool same_text(const char *a, const char *b)
{
	return a == b || (a && b && !strcmp(a, b));
}

/* Append the name, or the pattern of names, and the role. False unless all threads share them. */
static bool add_common_label(struct strbuf *label, const struct like_group *group)
{
	const struct thread *first = group->members->thread;
	struct strbuf pattern = {}, other = {};
	bool equal = true, alike = true;

	add_name_pattern(&pattern, first->name ?: "");
	for (u32 i = 1; i < group->count && alike; i++) {
		const struct thread *thread = group->members[i].thread;

		other.len = 0;
		add_name_pattern(&other, thread->name ?: "");
		equal &= same_text(first->name, thread->name);
		alike = same_text(first->role, thread->role) &&
			!strcmp(strbuf_text(&pattern), strbuf_text(&other));
	}
	if (alike)
		format_thread_label(label, equal ? first->name : strbuf_text(&pattern),
				    first->role);
	strbuf_free(&pattern);
	strbuf_free(&other);
	return alike;
}

/* Returns how many it names. */
static u32 add_members(struct strbuf *title, const struct like_group *group)
{
	struct strbuf label = {};
	bool alike = add_common_label(&label, group);
	u32 shown = MIN(group->count, alike ? THREADS_FOR_PEOPLE : NAMES_FOR_PEOPLE);

	for (u32 i = 0; i < shown; i++) {
		const struct thread *thread = group->members[i].thread;

		strbuf_printf(title, "%s%u", i ? ", " : ": ", thread->tid);
		if (!alike)
			format_thread_label(title, thread->name, thread->role);
	}
	strbuf_printf(title, "%s%s", shown < group->count ? ", ..." : "", strbuf_text(&label));
	strbuf_free(&label);
	return shown;
}

static void say_all_members(struct doc *doc, const struct like_group *group)
{
	struct strbuf line = {};

	if (!open_more(doc))
		return;
	for (u32 i = 0; i < MIN(group->count, MOST_ON_A_PAGE); i++) {
		strbuf_puts(&line, i ? ", " : "");
		format_thread(&line, group->members[i].thread);
	}
	doc_say(doc, DOC_FAINT, "%s", strbuf_text(&line));
	doc_omitted(doc, group->count - MIN(group->count, MOST_ON_A_PAGE));
	doc_close(doc);
	strbuf_free(&line);
}

static void open_group(struct doc *doc, const struct survey *survey, const struct like_group *group)
{
	const struct thread *thread = group->heaviest;
	enum actor_state state = survey_thread(survey, thread)->actor->state;
	struct strbuf title = {};
	u32 named = 1;

	if (group->count == 1)
		format_thread(&title, thread);
	else
		strbuf_printf(&title, "%s %s", format_count(group->count).text,
			      survey->folds ? "similar threads" : "threads with this stack");
	if (thread_has_crashed(survey->target, thread))
		strbuf_puts(&title, ", which received the signal");
	else if (state)
		strbuf_printf(&title, ", %s", state_words(state));
	if (group->count > 1)
		named = add_members(&title, group);
	doc_open(doc,
		 &(struct doc_block){ DOC_SECTION, "thread", strbuf_text(&title), DOC_FOR_PEOPLE });
	if (named < group->count)
		say_all_members(doc, group);
	strbuf_free(&title);
}

static void say_holding(struct doc *doc, const struct lock *lock, bool several)
{
	const char *verb = lock->kind == LOCK_RESULT ? "works on" : "holds";
	struct strbuf line = {};

	strbuf_printf(&line, "%s %s%s ", several ? "Each" : "It", lock->inferred ? "probably " : "",
		      verb);
	if (lock->holding == HELD_BY_ANY)
		strbuf_puts(&line,
			    lock->kind == LOCK_CONNECTIONS ? "an item from " : "a share of ");
	add_lock_title(&line, lock);
	if (lock->address && (!several || is_told_apart(lock)))
		strbuf_printf(&line, " (%s)", format_address(lock->address).text);
	doc_say(doc, DOC_PLAIN, "%s, which has %s %s.", strbuf_text(&line),
		format_count(lock->waiters.len).text,
		lock->waiters.len == 1 ? "waiter" : "waiters");
	strbuf_free(&line);
}

static void say_waits(struct doc *doc, const struct survey_thread *thread, bool several)
{
	const struct lock *awaits = thread->actor->awaits;
	struct strbuf line = {};

	if (awaits) {
		add_awaited(&line, awaits, !several || is_told_apart(awaits));
		doc_say(doc, DOC_PLAIN, "%s waits for %s.", several ? "Each" : "It",
			strbuf_text(&line));
	}
	for (size_t i = 0; i < MIN(thread->holds.len, LOCKS_FOR_PEOPLE); i++)
		say_holding(doc, thread->holds.items[i], several);
	if (thread->holds.len > LOCKS_FOR_PEOPLE)
		doc_say(doc, DOC_PLAIN, "`locks` has the other %s.",
			format_count(thread->holds.len - LOCKS_FOR_PEOPLE).text);
	strbuf_free(&line);
}

static void say_group(struct doc *doc, struct likes *likes, const struct like_group *group)
{
	struct survey *survey = likes->survey;
	const struct thread *thread = likes->thread = group->heaviest;
	struct held_range outside = held_by_frame(&survey->held, thread->tid, 0);
	struct row_notes notes = { say_frames_objects, likes };
	bool folded = is_folded(survey, thread);
	struct frame_rows rows = {};

	open_group(doc, survey, group);
	say_waits(doc, survey_thread(survey, thread), group->count > 1);
	if (group->count > 1 && group->retained >= NOTABLE_BYTES)
		doc_say(doc, DOC_PLAIN, "Their frames retain %s.",
			format_bytes(group->retained).text);
	if (group->count > 1 && !folded && held_by_thread(&survey->held, thread->tid).len)
		doc_say(doc, DOC_FAINT, "The objects under the frames are those of thread %u.",
			thread->tid);
	list_rows(survey, thread, &rows);
	say_rows(doc, survey->target, &rows, folded ? NULL : &notes);
	say_stack_end(doc, thread_stack(survey->target, thread));
	if (!folded && outside.len) {
		doc_say(doc, DOC_FAINT_LINE, "     Outside these frames, the thread");
		say_objects(doc, survey, outside, say_in_frame);
	}
	say_notable(doc, survey, group, folded ? NULL : thread);
	doc_close(doc);
	vec_free(&rows);
}

static int compare_kinds(const void *left, const void *right)
{
	const struct strmap_entry *a = left, *b = right;

	return COMPARE(b->value, a->value) ?: strcmp(a->key, b->key);
}

static void say_quiet(struct doc *doc, const struct likes *likes)
{
	VEC(struct strmap_entry) sorted = {};
	struct strbuf text = {};
	struct strmap kinds = {};

	vec_for_each(thread, &likes->quiet) {
		text.len = 0;
		if (survey_is_native(likes->survey, *thread))
			strbuf_puts(&text, "native");
		else
			add_name_pattern(&text, (*thread)->name ?: (*thread)->role ?: "unnamed");
		strmap_add(&kinds, strbuf_text(&text))->value++;
	}
	vec_for_each(kind, &kinds.entries)
		vec_push(&sorted, *kind);
	vec_sort(&sorted, compare_kinds);
	text.len = 0;
	for (size_t i = 0; i < MIN(sorted.len, KINDS_FOR_PEOPLE); i++) {
		strbuf_puts(&text, i ? ", " : "");
		if (sorted.items[i].value > 1)
			strbuf_printf(&text, "%s × ", format_count(sorted.items[i].value).text);
		strbuf_printf(&text, "%.*s%s", MAX_KIND_NAME, sorted.items[i].key,
			      sorted.items[i].size > MAX_KIND_NAME ? "..." : "");
	}
	doc_say(doc, DOC_PLAIN, "%s", "");
	doc_say(doc, DOC_FAINT,
		"Folded: %s %s outside the program's own code (%s%s). --all unfolds everything.",
		format_count(likes->quiet.len).text, likes->quiet.len == 1 ? "thread" : "threads",
		strbuf_text(&text), sorted.len > KINDS_FOR_PEOPLE ? " and others" : "");
	vec_free(&sorted);
	strmap_free(&kinds);
	strbuf_free(&text);
}

static void say_groups(struct doc *doc, struct likes *likes)
{
	VEC(struct like_group) groups = {};
	u64 shown;

	thread_groups_form(&likes->found);
	vec_for_each(found, &likes->found.groups)
		vec_push(&groups, describe_group(likes, found));
	vec_sort(&groups, compare_groups);
	shown = MIN(doc_limit(doc, GROUPS_FOR_PEOPLE), groups.len);
	for (u64 i = 0; i < shown && !doc_stopped(doc); i++)
		say_group(doc, likes, &groups.items[i]);
	doc_omitted(doc, groups.len - shown);
	vec_free(&groups);
	thread_groups_deinit(&likes->found);
}

/* A page has the folded threads too. */
static void say_quiet_groups(struct doc *doc, const struct likes *shown)
{
	struct likes likes = { shown->survey, { shown->survey->target }, .shows_quiet = true };

	if (!open_more(doc))
		return;
	vec_for_each(thread, &shown->quiet)
		add_thread(&likes, *thread);
	say_groups(doc, &likes);
	doc_close(doc);
}

void say_threads(struct doc *doc, struct survey *survey)
{
	struct likes likes = { survey, { survey->target } };

	vec_for_each(thread, &survey->target->threads)
		if (survey_thread(survey, thread)->chosen)
			add_thread(&likes, thread);
	if (!likes.found.members.len && !likes.quiet.len)
		doc_say(doc, DOC_PLAIN, "No thread matches.");
	say_groups(doc, &likes);
	if (likes.quiet.len) {
		say_quiet(doc, &likes);
		say_quiet_groups(doc, &likes);
	}
	vec_free(&likes.quiet);
}
