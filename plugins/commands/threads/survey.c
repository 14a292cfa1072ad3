#include "plugins/commands/threads/survey.h"

#include <ctype.h>

#include "inspector/graph/dominators.h"
#include "inspector/heap/type_names.h"

/* Of a stack with none of the program's frames. */
#define INNERMOST_ROWS	   5
#define HOLDERS_FOR_PEOPLE 4

static void list_holds(struct survey *survey)
{
	vec_for_each(lock, &survey->waits.locks) {
		if (!(*lock)->waiters.len || (*lock)->kind == LOCK_THREADS)
			continue;
		vec_for_each(holder, &(*lock)->holders)
			if ((*holder)->thread)
				vec_push(&survey_thread(survey, (*holder)->thread)->holds, *lock);
	}
}

static void weigh_threads(struct survey *survey, const struct heap *heap)
{
	weigh_frame_holds(heap, &survey->held);
	for (u32 node = 1; !node_is_object(heap->analysis.graph, node); node++) {
		const struct root *root = node_root(heap->analysis.graph, node);
		const struct actor *actor = root->kind == ROOT_STACK
						    ? actor_of_thread(&survey->waits, root->tid)
						    : NULL;

		if (actor)
			survey_thread(survey, actor->thread)->retained += node_retained(heap, node);
	}
}

void survey_threads(struct survey *survey)
{
	struct target *target = survey->target;

	waits_read(&survey->waits, target, survey->heap, 0);
	find_hangs(&survey->waits, &survey->hangs);
	waits_name_locks(&survey->waits);
	survey->threads = xcalloc(target->threads.len + 1, sizeof(*survey->threads));
	for (size_t i = 0; i < target->threads.len; i++)
		survey->threads[i].actor = survey->waits.actors.items[i];
	list_holds(survey);
	if (!survey->heap)
		return;
	list_frame_holds(survey->heap, &survey->held);
	if (survey->weighed)
		weigh_threads(survey, survey->heap);
}

void survey_free(struct survey *survey)
{
	for (size_t i = 0; i < survey->target->threads.len; i++)
		vec_free(&survey->threads[i].holds);
	free(survey->threads);
	vec_free(&survey->held);
	hashmap_free(&survey->own);
	hangs_free(&survey->hangs);
	waits_free(&survey->waits);
}

static bool is_own(const struct survey *survey, const struct place *place)
{
	/* The class that the JVM makes for a lambda only passes the call on. */
	if (strstr(place->function, "$$Lambda"))
		return false;
	/* With no module to go by, the runtime would read the heap to tell. */
	if (!survey->heap && !place->module && !app_is_given(survey->runtime))
		return place->file && !name_is_library(survey->runtime, place->function);
	return method_is_programs(survey->runtime, place);
}

bool survey_is_own(struct survey *survey, const struct place *place)
{
	u64 *known;

	if (!place->function || !survey->runtime)
		return false;
	known = hashmap_slot(&survey->own, pointer_key(place->function));
	if (!*known)
		*known = is_own(survey, place) ? YES : NO;
	return *known == YES;
}

bool survey_matches(const struct survey *survey, const struct place *place)
{
	const char *texts[] = { place->function, place->file, place->module };

	for (size_t i = 0; survey->match && i < ARRAY_SIZE(texts); i++)
		if (texts[i] && strcasestr(texts[i], survey->match))
			return true;
	return false;
}

static void keep_row(struct frame_row *row)
{
	if (row->look == ROW_FOLDED)
		row->look = ROW_FAINT;
}

/* The native frames above the managed ones are usually just the runtime waiting, so skip them. */
static void keep_innermost(struct frame_rows *rows, size_t count)
{
	size_t first = 0;

	while (first < rows->len && row_is_native(&rows->items[first]))
		first++;
	if (first == rows->len)
		first = 0;
	for (size_t i = first; i < MIN(first + count, rows->len); i++)
		keep_row(&rows->items[i]);
}

bool survey_fold(struct survey *survey, struct frame_rows *rows, bool innermost)
{
	bool has_own = false;

	vec_for_each(row, rows) {
		bool own = !row_is_native(row) && survey_is_own(survey, &row->place);

		row->look = own ? ROW_STRONG : ROW_FOLDED;
		if (own && !has_own && row > rows->items && !row_is_plumbing(rows, row - 1))
			keep_row(row - 1);
		if (row->repeats || row->left_out || survey_matches(survey, &row->place))
			keep_row(row);
		has_own |= own;
	}
	if (!has_own || innermost)
		keep_innermost(rows, has_own ? 1 : INNERMOST_ROWS);
	return has_own;
}

const char *state_words(enum actor_state state)
{
	if (state == ACTOR_UNKNOWN)
		return "in an unknown state";
	return state == ACTOR_IO ? "in I/O" : actor_state_name(state);
}

/* A number after a capital is part of a word, as in "G1". An address like 10.0.0.1 is one number. */
void add_name_pattern(struct strbuf *out, const char *name)
{
	for (const char *at = name; *at;) {
		size_t digits = isdigit((u8)*at) ? strspn(at, "0123456789.") : 0;

		if (digits && (at == name || !isupper((u8)at[-1])))
			vec_push(out, '*');
		else
			strbuf_add(out, at, MAX(digits, 1));
		at += MAX(digits, 1);
	}
}

/* A name in brackets stands for a stub, or for the lack of frames. */
bool survey_is_native(const struct survey *survey, const struct thread *thread)
{
	if (!survey->runtime || !survey->runtime->runtime.ops->unwind)
		return false;
	vec_for_each(frame, &thread_stack(survey->target, thread)->frames)
		if ((frame->flags & FRAME_RUNTIME) && *frame_function(survey->target, frame) != '[')
			return false;
	return true;
}

static void add_holders(struct strbuf *out, const struct lock *lock)
{
	size_t shown = 0, others;

	strbuf_puts(out, lock->kind == LOCK_RESULT ? ", which depends on "
			 : lock->inferred	   ? ", probably held by "
						   : ", held by ");
	vec_for_each(holder, &lock->holders) {
		if (!(*holder)->thread || shown == HOLDERS_FOR_PEOPLE)
			continue;
		strbuf_printf(out, "%s%u",
			      shown++		      ? ", "
			      : lock->holders.len > 1 ? "threads "
						      : "thread ",
			      (*holder)->thread->tid);
	}
	others = lock->holders.len - shown;
	if (others && shown)
		strbuf_printf(out, " and %s more", format_count(others).text);
	else if (others)
		strbuf_printf(out, "%s %s", format_count(others).text,
			      others == 1 ? "call that is on no thread"
					  : "calls that are on no thread");
}

void add_awaited(struct strbuf *out, const struct lock *lock, bool with_address)
{
	static const char *const parts[] = { [LOCK_GATE] = "a permit of ",
					     [LOCK_ROOM] = "room in ",
					     [LOCK_CONNECTIONS] = "an item from ",
					     [LOCK_THREADS] = "a thread of " };

	strbuf_puts(out, parts[lock->kind] ?: "");
	add_lock_title(out, lock);
	if (!with_address)
		return;
	if (lock->address)
		strbuf_printf(out, " (%s)", format_address(lock->address).text);
	if (lock->holding == HELD_BY_ENDED)
		strbuf_puts(out, ", whose owner has ended");
	else if (lock->holders.len && lock->kind != LOCK_THREADS)
		add_holders(out, lock);
}

void show_awaited(struct doc *doc, const struct lock *lock)
{
	if (!lock) {
		doc_field(doc, "awaits", NULL, doc_null());
		return;
	}
	doc_open(doc, &(struct doc_block){ DOC_SECTION, "awaits", NULL, DOC_FOR_PROGRAMS });
	doc_field(doc, "address", NULL, doc_if(lock->address, doc_address(lock->address)));
	doc_field(doc, "type", NULL, doc_text(lock->type));
	doc_field(doc, "name", NULL, doc_text(lock->name));
	doc_list(doc, "holders", NULL);
	vec_for_each(holder, &lock->holders)
		if ((*holder)->thread)
			doc_field(doc, "tid", NULL, doc_integer((*holder)->thread->tid));
	doc_close(doc);
	doc_close(doc);
}
