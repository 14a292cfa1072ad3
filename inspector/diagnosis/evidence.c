/*
 * One dump cannot prove growth. But it can show that a structure is bounded, or that its members
 * are no longer in use. The tests below run in order until one of them decides.
 */
#include "inspector/diagnosis/evidence.h"

#include "inspector/diagnosis/predicates.h"
#include "inspector/graph/dominators.h"

/* A cache that has used this much of its limit is full: it evicts in batches. */
#define FULL_PERCENT 90
/* Fewer subscriptions or timers than this may be normal for the program. */
#define LEAST_FORGOTTEN 100
/* Keys count as equal if there are this many for each different one. */
#define LEAST_COPIES_OF_KEY 4
#define MAX_DOMINATORS	    64
/* Growth counts only if it is over 1/GROWTH_SHARE of the owner's size. */
#define GROWTH_SHARE 50

#define NO_GROWTH    "No growth was found since the earlier dump."
#define NOT_COMPARED "The earlier report has no data on its native memory."

bool decide(struct dossier *d, enum confidence confidence, const char *evidence)
{
	d->suspect->confidence = confidence;
	if (evidence)
		suspect_add_evidence(d->suspect, evidence);
	return true;
}

bool clear_owner(struct dossier *d, const char *shape, const char *reason, const char *fix)
{
	struct suspect *suspect = d->suspect;

	suspect->harmless = true;
	suspect->shape_name = shape;
	suspect->what = suspect_text(suspect, "%s%s (%s) %s", d->owner->is_thing ? "the " : "",
				     d->owner->name, format_bytes(suspect->retained).text, reason);
	suspect->fix = fix;
	return true;
}

bool clear_as_full(struct dossier *d, s64 limit)
{
	return clear_owner(
		d, "bounded",
		suspect_text(d->suspect, "is at its limit of %s", format_count(limit).text),
		"None is needed. To use less memory, lower the limit.");
}

static bool is_fixed(struct dossier *d)
{
	vec_for_each(rule, &d->rules) {
		if (rule->known->traits & TRAIT_FROZEN)
			return clear_owner(d, "fixed-table", "is frozen",
					   "None is needed: it cannot grow.");
		if (rule->known->traits & TRAIT_POOL)
			return clear_owner(d, "pool", "is a pool",
					   "None is needed: a pool grows to its peak usage.");
		/* A frozen table of lists can still grow. A pool's own free list is not a leak. */
		if ((rule->known->traits & (TRAIT_PLAIN | TRAIT_QUEUE)) &&
		    (!(d->traits & TRAIT_POOL) ||
		     d->table->tree.groups[rule->group].count >= MANY_OBJECTS))
			return false;
	}
	return false;
}

/* False if the rule's object has no limit. */
static bool read_limit(struct dossier *d, const struct rule *rule, s64 *limit, s64 *level)
{
	struct heap *heap = d->table->heap;
	const struct view_ops *view = group_facts(d->table, rule->group)->view;
	struct object object, storage;
	u64 count;

	node_object(heap->analysis.graph, d->table->tree.weights[rule->group].node, &object);
	if (view && view_count(heap, view, &object, &count))
		*level = count;
	else
		*level = count_of(d) / d->table->tree.groups[rule->group].count;
	if (object_get_object(heap, &object, rule->known->limit, &storage))
		*limit = storage.length;
	else if (!read_path(heap, &object, rule->known->limit, limit))
		return false;
	return *limit > 0 && *limit != INT32_MAX && *limit < INT64_MAX / 100 &&
	       (!rule->known->level || read_path(heap, &object, rule->known->level, level));
}

/* A limit does not count if there are many such collections, since their number is unbounded. */
static bool is_bounded(struct dossier *d)
{
	vec_for_each(rule, &d->rules) {
		s64 limit, level;

		if (!rule->known->limit || !d->table->tree.groups[rule->group].type ||
		    d->table->tree.groups[rule->group].count >= MANY_OBJECTS ||
		    !read_limit(d, rule, &limit, &level))
			continue;
		d->has_limit = true;
		if (level >= limit * FULL_PERCENT / 100 && !d->out_of_memory)
			return clear_as_full(d, limit);
		return decide(d, UNDECIDED,
			      suspect_text(d->suspect,
					   "It has a limit of %s, and has used %.0f%% of that.",
					   format_count(limit).text, 100.0 * level / limit));
	}
	return false;
}

static bool are_finished(struct dossier *d)
{
	static const struct {
		const char *field, *state;
	} flags[] = {
		{ "_disposed", "disposed" },	 { "disposed", "disposed" },
		{ "_isDisposed", "disposed" },	 { "isDisposed", "disposed" },
		{ "Disposed", "disposed" },	 { "IsDisposed", "disposed" },
		{ "disposedValue", "disposed" }, { "closed", "closed" },
		{ "_closed", "closed" },	 { "isClosed", "closed" },
	};
	struct type *type = d->table->tree.groups[d->owner->members].type;
	struct field field;

	/* Libraries have such flags with other meanings. */
	if (!d->owner->pile || !group_facts(d->table, d->owner->members)->is_programs)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		if (type_find_field(d->table->heap, type, flags[i].field, &field) &&
		    field.kind == FIELD_BOOL &&
		    most_meet(&d->table->tree, d->owner->members,
			      &(struct condition){ flags[i].field, IS_NOT, 0 }, 1))
			return decide(d, LIKELY,
				      suspect_text(d->suspect, "Most of them are already %s.",
						   flags[i].state));
	return false;
}

static bool is_key(struct dossier *d, u32 group)
{
	return d->table->tree.groups[group].count >= MAX(d->owner->count / 2, LEAST_FORGOTTEN) &&
	       group_facts(d->table, group)->is_programs && group_is_key(d->table, group);
}

/* A map holds each key once, unless their class compares them by identity. */
static bool has_equal_keys(struct dossier *d)
{
	const struct group_tree *tree = &d->table->tree;

	for (size_t i = 0; d->owner->pile && d->owner->holders == 1 && i + 1 < d->way.len; i++) {
		if (!tree->groups[d->way.items[i]].type)
			continue;
		/* Several maps may well have the same keys. */
		if (group_facts(d->table, d->way.items[i])->view &&
		    (tree->groups[d->way.items[i]].count > 1 || (d->traits & TRAIT_BY_IDENTITY)))
			return false;
		for_each_child_group(keys, tree, d->way.items[i]) {
			u64 distinct = is_key(d, keys) ? count_distinct(tree, keys) : 0;
			const char *name;

			if (!distinct || distinct * LEAST_COPIES_OF_KEY > tree->groups[keys].count)
				continue;
			name = type_name(d->table->heap, tree->groups[keys].type);
			d->suspect->shape_name = "equal-keys";
			d->suspect->fix = suspect_text(
				d->suspect,
				"Give %s an equals method and a hash code that compare its fields.",
				name);
			return decide(
				d, CERTAIN,
				suspect_text(
					d->suspect,
					"Its keys of the class %s have only %s different values, so no look-up finds them.",
					name, format_count(distinct).text));
		}
	}
	return false;
}

static bool hold_weak_keys(struct dossier *d)
{
	const struct rule *rule = dossier_rule_with(d, weak_key);

	if (!rule || count_of(d) < LEAST_FORGOTTEN ||
	    !values_hold_keys(&d->table->tree, rule->group, rule->known->weak_key))
		return false;
	d->suspect->shape_name = "weak-keys";
	d->suspect->fix = "Do not let a value refer to its key, or make that reference weak.";
	return decide(
		d, LIKELY,
		"Its keys are weak, but the values refer to them, so no entry is ever dropped.");
}

static bool is_main(const char *name)
{
	return name && (strstr(name, "<Main>") || ends_with(name, ".Main") ||
			ends_with(name, ".main") || !strcmp(name, "main"));
}

static bool dominates_holder(struct dossier *d, u32 node)
{
	const u32 *idom = d->table->heap->analysis.dominators->idom;
	u32 at = d->table->tree.weights[first_objects(d)].node;

	for (int i = 0; at > node && i < MAX_DOMINATORS; i++)
		at = idom[at];
	return at == node;
}

/*
 * Is the object with the field held by a call in progress? main() does not count, since it holds
 * the program's services and never returns. In a server, the shortest path to a service may pass
 * through any call, so the call must also dominate the object.
 */
static bool belongs_to_work(struct dossier *d)
{
	const struct suspect *suspect = d->suspect;
	const struct root *root = suspect->root;

	if (root->kind == ROOT_STACK || (root->flags & ROOT_PASSING))
		return d->owner->kind != OWNER_FIELD || !is_main(root->function);
	for (int i = 0; d->owner->kind == OWNER_FIELD && i < suspect->holder; i++) {
		const struct hop *hop = suspect_hop(suspect, i);

		if ((type_facts(d->table, hop->type)->traits & TRAIT_CALL) &&
		    !is_main(type_name(suspect->heap, hop->type)) &&
		    (dominates_holder(d, hop->node) || !library_serves(suspect->heap)))
			return true;
	}
	return false;
}

static bool is_at_work(struct dossier *d)
{
	if (d->suspect->root->flags & ROOT_CONSERVATIVE)
		suspect_add_evidence(
			d->suspect, "Its root was found by a conservative scan, and may be stale.");
	if (d->owner->kind != OWNER_CALL && d->owner->pile &&
	    (group_facts(d->table, d->owner->members)->traits & TRAIT_CALL))
		return decide(d, UNDECIDED,
			      "They are calls in progress, and are freed if they end.");
	if (d->owner->kind != OWNER_CALL && !belongs_to_work(d))
		return false;
	d->suspect->lead = "Work in progress, not shown to leak";
	return decide(d, UNDECIDED, "A running method holds it, and it is freed if that returns.");
}

/* Subscribers and timers added at startup may be meant to last, unless a rule gives a cause. */
static bool are_meant_to_last(struct dossier *d)
{
	struct heap *heap = d->table->heap;
	/* Sites that run again and again come first. */
	const struct site *first = d->suspect->sites.items;

	if (!d->suspect->sites.len || first->role != USE_ADDS ||
	    !site_runs_once(heap, first, ONCE_IN_MAIN))
		return false;
	if (d->owner->pile && has_stopped_growing(d->table, d->owner))
		return true;
	return !dossier_rule_with(d, cause) &&
	       (library_serves(heap) || site_runs_once(heap, first, 0));
}

static bool is_forgotten(struct dossier *d)
{
	if (!(d->traits & TRAIT_FORGETS) || d->suspect->shared ||
	    count_of(d) < (d->least ?: LEAST_FORGOTTEN))
		return false;
	if (are_meant_to_last(d))
		return decide(d, UNDECIDED, "Only code that seems to run at startup adds to it.");
	return decide(d, LIKELY, "Nothing else holds them.");
}

static void tell_of_growth(struct suspect *suspect, const char *amount, const char *unit)
{
	suspect_add_evidence(suspect,
			     suspect_text(suspect, "It has grown by %s%s since the earlier dump.",
					  amount, unit));
}

void weigh_chunk_growth(struct suspect *suspect, struct owner_growth growth)
{
	suspect->compared = growth.has_native;
	if (!growth.has_native) {
		suspect_add_evidence(suspect, NOT_COMPARED);
	} else if (growth.bytes > (s64)(suspect_size(suspect) / GROWTH_SHARE)) {
		tell_of_growth(suspect, format_bytes(growth.bytes).text, "");
		suspect->confidence = MAX(suspect->confidence, LIKELY);
	} else {
		suspect_add_evidence(suspect, NO_GROWTH);
	}
}

/* Measured growth overrides any confidence except CERTAIN. */
static void weigh_growth(struct dossier *d)
{
	const struct owner *whole =
		&d->table->owners.items[outermost_owner(d->table, owner_index(d->table, d->owner))];
	struct suspect *suspect = d->suspect;
	s64 bytes = d->growth->bytes, entries = d->growth->entries;
	u64 compared = whole->bytes - (d->growth->has_native ? 0 : whole->native_bytes);
	bool more_bytes = bytes > (s64)(compared / GROWTH_SHARE);

	suspect->compared = true;
	if (more_bytes || entries > (s64)(whole->entries / GROWTH_SHARE)) {
		tell_of_growth(suspect,
			       more_bytes ? format_bytes(bytes).text : format_count(entries).text,
			       more_bytes ? "" : " entries");
		if (!d->has_limit && d->owner->kind != OWNER_CALL)
			suspect->confidence = MAX(suspect->confidence, LIKELY);
	} else if (compared < whole->bytes / 2) {
		suspect->compared = false;
		suspect_add_evidence(suspect, NOT_COMPARED);
	} else if (suspect->confidence != CERTAIN) {
		decide(d, UNDECIDED, NO_GROWTH);
	}
}

/* If a collection's modification count equals its size, nothing was ever removed from it. */
static bool was_never_reduced(struct dossier *d)
{
	static const char *const counters[] = { "_version", "modCount" };
	const struct group_tree *tree = &d->table->tree;
	struct heap *heap = d->table->heap;
	u32 group = first_objects(d);
	const struct type_facts *facts = group_facts(d->table, group);
	struct object collection;
	s64 changes;
	u64 count;

	node_object(heap->analysis.graph, tree->weights[group].node, &collection);
	if (tree->groups[group].count > 1 || !facts->view || !(facts->traits & TRAIT_PLAIN) ||
	    !view_count(heap, facts->view, &collection, &count) ||
	    count < MAX(count_of(d) / 2, LEAST_FORGOTTEN))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
		if (object_get_number(heap, &collection, counters[i], &changes) &&
		    (u64)changes == count)
			return true;
	return false;
}

/* Without a root, nothing shows that the objects are live, unless the process ran out of memory. */
static bool has_lost_root(struct dossier *d)
{
	const char *holder;

	if (!(d->suspect->root->flags & ROOT_LOST))
		return false;
	d->suspect->lead = "Large, but a truncated dump cannot show if it leaks";
	holder = d->owner->kind < OWNER_FIELD ? guess_lost_holder(d) : NULL;
	if (holder)
		suspect_add_evidence(d->suspect, holder);
	return decide(
		d, UNDECIDED,
		d->out_of_memory
			? "No root that is left in the dump leads to them."
			: "No root that is left in the dump leads to them, so they may be garbage.");
}

static bool has_no_case(struct dossier *d)
{
	return decide(d, UNDECIDED, NULL);
}

void weigh_evidence(struct dossier *d)
{
	static bool (*const tests[])(struct dossier * d) = {
		is_fixed,     is_bounded, has_lost_root, has_equal_keys, hold_weak_keys,
		are_finished, is_at_work, is_forgotten,	 weigh_code,	 has_no_case,
	};
	const struct rule *rule = dossier_rule_with(d, cause);
	struct suspect *suspect = d->suspect;
	const char *consumer;

	if (suspect->harmless)
		return;
	if (rule)
		suspect_add_evidence(suspect, rule->known->cause);
	for (size_t i = 0; !suspect->confidence && !suspect->harmless; i++)
		tests[i](d);
	consumer = d->traits & (d->owner->kind >= OWNER_FIELD ? TRAIT_QUEUE : TRAIT_BUFFERS)
			   ? describe_consumer(d)
			   : NULL;
	if (suspect->harmless) {
		if (consumer)
			suspect->fix = suspect_text(
				suspect, "A full queue blocks its producers. %s", consumer);
		return;
	}
	if (suspect->confidence == UNDECIDED && !suspect->lead && !(d->traits & TRAIT_BUFFERS) &&
	    was_never_reduced(d))
		suspect_add_evidence(suspect, "So far, nothing has been removed from it.");
	if (d->out_of_memory && suspect->confidence == UNDECIDED &&
	    suspect->retained > d->table->heap->analysis.graph->live_bytes / 2)
		decide(d, LIKELY, "The process ran out of memory, and this is most of its heap.");
	if (d->traits & TRAIT_BUFFERS)
		suspect->lead = "Backlog, not shown to grow";
	if (consumer)
		suspect_add_evidence(suspect, consumer);
	if (d->growth)
		weigh_growth(d);
}
