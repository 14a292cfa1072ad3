/* `stacks --async`: suspended work, grouped by where it waits. */
#include "inspector/graph/dominators.h"
#include "plugins/commands/threads/survey.h"

#define GROUPS_FOR_PEOPLE 20
#define FRAMES_FOR_PEOPLE 24
#define SITES_FOR_PEOPLE  3

struct task_group {
	const struct actor *first;
	const struct lock *awaits; /* by all of them, or else by the first; or NULL */
	bool awaits_differ, states_differ;
	u64 count, retained;
	u64 unreachable; /* nothing can resume these, and they are not in @count */
};

struct task_groups VEC_OF(struct task_group);

/* Returns the index of the group with @key, to which @task now belongs. It is not yet counted. */
static size_t join_group(struct task_groups *groups, struct hashmap *index, u64 key,
			 const struct actor *task)
{
	size_t number = hashmap_index(index, key >> 1, groups->len);

	if (number >= groups->len)
		vec_push(groups, (struct task_group){ task, task->awaits });
	groups->items[number].awaits_differ |= groups->items[number].awaits != task->awaits;
	groups->items[number].states_differ |= groups->items[number].first->state != task->state;
	return number;
}

static int compare_groups(const void *left, const void *right)
{
	const struct task_group *a = left, *b = right;

	return COMPARE(b->retained, a->retained) ?:
		       COMPARE(b->count, a->count) ?: COMPARE(a->first->address, b->first->address);
}

static u32 *find_nodes(struct heap *heap, const struct actor_vec *tasks)
{
	u64 *positions = xcalloc(tasks->len + 1, sizeof(*positions));
	u32 *nodes = xcalloc(tasks->len + 1, sizeof(*nodes));
	struct object object;

	for (size_t i = 0; i < tasks->len; i++)
		if (object_at(heap, tasks->items[i]->address, &object))
			positions[i] = object.pos;
	graph_find_all(heap->analysis.graph, positions, nodes, tasks->len);
	for (size_t i = 0; i < tasks->len; i++)
		if (!object_at(heap, tasks->items[i]->address, &object))
			nodes[i] = NO_NODE;
	free(positions);
	return nodes;
}

/*
 * Whether a task of the same group dominates @node, and so has counted its bytes. @seen maps a
 * group and a node to YES if that node is such a task or lies under one, or else to NO.
 */
static bool is_nested(const struct heap *heap, struct hashmap *seen, u64 group, u32 node)
{
	const u32 *idom = heap->analysis.dominators->idom;
	const u64 *known = NULL;
	u32 top = idom[node];
	enum tristate nested;

	while (top != SUPER_ROOT && !(known = hashmap_find(seen, group << 32 | top)))
		top = idom[top];
	nested = known ? *known : NO;
	for (node = idom[node]; node != top; node = idom[node])
		*hashmap_slot(seen, group << 32 | node) = nested;
	return nested == YES;
}

/* Returns false for a stack that people are not shown, as it has none of the program's code. */
static bool list_rows(struct survey *survey, const struct actor *task, struct frame_rows *rows)
{
	rows->len = 0;
	list_place_rows(task->places, task->nr_places,
			survey->folds ? FRAMES_TO_FOLD : FRAMES_FOR_PEOPLE, rows);
	return !survey->folds || survey_fold(survey, rows, true) || survey->filtered;
}

/* Tasks with equal stacks share their places, by which @keys remembers the answer. */
static u64 stack_key(struct survey *survey, struct hashmap *keys, const struct actor *task)
{
	u64 *key = hashmap_slot(keys, pointer_key(task->places));
	struct frame_rows rows = {};

	if (*key)
		return *key;
	if (survey->folds) {
		list_rows(survey, task, &rows);
		*key = hash_rows(&rows);
	} else {
		*key = hash_places(task->places, task->nr_places);
	}
	vec_free(&rows);
	return *key;
}

static void group_tasks(struct survey *survey, const struct actor_vec *tasks,
			struct task_groups *groups)
{
	struct heap *heap = survey->heap;
	u32 *nodes = find_nodes(heap, tasks),
	    *group_of = xcalloc(tasks->len + 1, sizeof(*group_of));
	struct hashmap by_stack = {}, seen = {}, keys = {};

	for (size_t i = 0; i < tasks->len; i++) {
		const struct actor *task = tasks->items[i];

		group_of[i] = join_group(groups, &by_stack, stack_key(survey, &keys, task), task);
		*hashmap_slot(&seen, (u64)group_of[i] << 32 | nodes[i]) = YES;
	}
	for (size_t i = 0; i < tasks->len && group_of[i] < groups->len; i++) {
		struct task_group *group = &groups->items[group_of[i]];

		if (nodes[i] == NO_NODE && heap_knows_garbage(heap))
			group->unreachable++;
		else
			group->count++;
		if (nodes[i] != NO_NODE && !is_nested(heap, &seen, group_of[i], nodes[i]))
			group->retained += node_retained(heap, nodes[i]);
	}
	vec_sort(groups, compare_groups);
	hashmap_free(&by_stack);
	hashmap_free(&seen);
	hashmap_free(&keys);
	free(group_of);
	free(nodes);
}

/* Append what the tasks await. False if that is not known. */
static bool add_awaits(struct strbuf *out, const struct task_group *group, bool with_address)
{
	static const char *const things[NR_ACTOR_STATES] = {
		[ACTOR_RUNNING] = "a thread to run on",
		[ACTOR_IDLE] = "work",
		[ACTOR_SLEEPING] = "a timer",
		[ACTOR_IO] = "I/O",
	};

	if (!group->awaits && !things[group->first->state])
		return false;
	if (group->awaits_differ || group->states_differ)
		strbuf_puts(out, "things such as ");
	if (group->awaits)
		add_awaited(out, group->awaits, with_address);
	else
		strbuf_puts(out, things[group->first->state]);
	return true;
}

static void show_group(struct doc *doc, struct survey *survey, const struct task_group *group,
		       const struct frame_rows *rows)
{
	struct strbuf text = {};

	if (group->count)
		strbuf_printf(&text, "%s suspended, retaining %s", format_count(group->count).text,
			      format_bytes(group->retained).text);
	doc_section(doc, "task", group->count ? strbuf_text(&text) : "Abandoned");
	doc_field(doc, "count", NULL, doc_count(group->count));
	doc_field(doc, "retained", NULL, doc_bytes(group->retained));
	doc_field(doc, "unreachable", group->unreachable ? "Unreachable (will never resume)" : NULL,
		  doc_count(group->unreachable));
	doc_field(doc, "address", "One of them", doc_address(group->first->address));
	doc_field(doc, "state", NULL, doc_text(actor_state_name(group->first->state)));
	show_awaited(doc, group->awaits);
	text.len = 0;
	if (add_awaits(&text, group, true))
		doc_say(doc, DOC_PLAIN, "%s %s.",
			group->count + group->unreachable > 1 ? "They await" : "It awaits",
			strbuf_text(&text));
	show_place_list(doc, group->first->places, group->first->nr_places);
	say_rows(doc, survey->target, rows, NULL);
	doc_close(doc);
	strbuf_free(&text);
}

static bool is_chosen(const struct survey *survey, const struct actor *task)
{
	for (u32 i = 0; i < task->nr_places; i++)
		if (survey_matches(survey, &task->places[i]))
			return true;
	return !survey->match;
}

static void show_groups(struct doc *doc, struct survey *survey, const struct task_groups *groups)
{
	u64 left = doc_limit(doc, GROUPS_FOR_PEOPLE), omitted = 0;
	struct task_group quiet = {};
	struct frame_rows rows = {};

	doc_list(doc, "async", NULL);
	vec_for_each(group, groups) {
		if (!list_rows(survey, group->first, &rows) && group->retained < NOTABLE_BYTES) {
			quiet.count += group->count + group->unreachable;
			quiet.retained += group->retained;
		} else if (left) {
			show_group(doc, survey, group, &rows);
			left--;
		} else {
			omitted++;
		}
	}
	doc_close(doc);
	doc_omitted(doc, omitted);
	if (quiet.count) {
		doc_say(doc, DOC_PLAIN, "%s", "");
		doc_say(doc, DOC_FAINT,
			"Suspended outside the program's own code: %s, retaining %s. --all shows them.",
			format_count(quiet.count).text, format_bytes(quiet.retained).text);
	}
	vec_free(&rows);
}

void show_tasks(struct doc *doc, struct survey *survey)
{
	struct task_groups groups = {};
	struct actor_vec tasks = {};

	vec_for_each(actor, &survey->waits.actors)
		if ((*actor)->kind == ACTOR_TASK && is_chosen(survey, *actor))
			vec_push(&tasks, *actor);
	group_tasks(survey, &tasks, &groups);
	show_groups(doc, survey, &groups);
	if (!groups.len)
		doc_say(doc, DOC_PLAIN, "No %s.",
			survey->match ? "suspended method matches" : "async method is suspended");
	vec_free(&groups);
	vec_free(&tasks);
}

/* Without retained sizes, it is not known which tasks are garbage. */
static bool may_resume(const struct survey *survey, const struct actor *task)
{
	struct object object;

	return !survey->weighed || !heap_knows_garbage(survey->heap) ||
	       !object_at(survey->heap, task->address, &object) ||
	       object_is_live(survey->heap, &object);
}

static void say_site(struct doc *doc, struct survey *survey, const struct task_group *group)
{
	struct strbuf place = {}, awaited = {};
	bool known = add_awaits(&awaited, group, false);

	format_place(&place, survey->target, group->first->site, 0);
	doc_say(doc, DOC_LINE, "%6s  %s%s%s", format_count(group->count).text, strbuf_text(&place),
		known ? ", for " : "", strbuf_text(&awaited));
	strbuf_free(&place);
	strbuf_free(&awaited);
}

void say_task_summary(struct doc *doc, struct survey *survey)
{
	struct task_groups groups = {};
	struct hashmap by_site = {};
	u64 count = 0;

	vec_for_each(actor, &survey->waits.actors) {
		const struct actor *task = *actor;
		size_t number;

		if (task->kind != ACTOR_TASK || !task->site || !may_resume(survey, task))
			continue;
		number = join_group(&groups, &by_site, hash_places(task->site, 1), task);
		groups.items[number].count++;
		count++;
	}
	vec_sort(&groups, compare_groups);
	if (count)
		doc_say(doc, DOC_PLAIN,
			"%s of the program's async calls %s suspended; --async has %s:",
			format_count(count).text, count == 1 ? "is" : "are",
			groups.len > SITES_FOR_PEOPLE ? "more than these" : "their stacks");
	for (size_t i = 0; i < MIN(groups.len, SITES_FOR_PEOPLE); i++)
		say_site(doc, survey, &groups.items[i]);
	vec_free(&groups);
	hashmap_free(&by_site);
}
