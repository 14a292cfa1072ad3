/*
 * No signal in one dump proves growth. But several prove that a structure is bounded, or that its
 * members are finished with. The tests below are asked in turn, and the first that decides ends it.
 */
#include "inspector/diagnosis/evidence.h"

#include "inspector/diagnosis/predicates.h"
#include "inspector/graph/dominators.h"

/* A cache that has used this much of its limit is full: it evicts in batches. */
#define FULL_PERCENT 90
/* Fewer forgotten subscriptions or timers than this may be a program's normal stock. */
#define LEAST_FORGOTTEN 100
/* And fewer entries than this may be all the keys that there are. */
#define LEAST_KEPT 1000
/* Keys count as equal if there are this many for each different one. */
#define LEAST_COPIES_OF_KEY 4
/* Growth counts from this part of the owner's size. */
#define GROWTH_SHARE 50

static u64 count_of(const struct dossier *d)
{
	return d->owner->entries ?: d->owner->count;
}

static bool decide(struct dossier *d, enum confidence confidence, const char *evidence)
{
	d->suspect->confidence = confidence;
	if (evidence)
		suspect_add_evidence(d->suspect, evidence);
	return true;
}

/* @reason continues the owner's name. */
static bool clear(struct dossier *d, const char *shape, const char *reason, const char *fix)
{
	struct suspect *suspect = d->suspect;

	suspect->harmless = true;
	suspect->shape_name = shape;
	suspect->what = suspect_text(suspect, "%s%s (%s) %s", d->owner->is_thing ? "the " : "",
				     d->owner->name, format_bytes(suspect->retained).text, reason);
	suspect->fix = fix;
	return true;
}

static bool clear_as_full(struct dossier *d, s64 limit)
{
	return clear(d, "bounded",
		     suspect_text(d->suspect, "is at its limit of %s", format_count(limit).text),
		     "None is needed. To use less memory, lower the limit.");
}

static bool is_fixed(struct dossier *d)
{
	vec_for_each(rule, &d->rules) {
		if (rule->known->traits & TRAIT_FROZEN)
			return clear(d, "fixed-table", "is frozen",
				     "None is needed: it cannot grow.");
		if (rule->known->traits & TRAIT_POOL)
			return clear(d, "pool", "is a pool",
				     "None is needed: a pool grows to the peak of demand.");
		/* A frozen table of lists can still grow. A pool keeps its own stock in a list. */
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

/* Many bounded things, each of them full, can still be too many. */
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

static bool is_at_work(struct dossier *d)
{
	const struct root *root = d->suspect->root;
	bool is_call = d->owner->kind == OWNER_CALL || root->kind == ROOT_STACK ||
		       (root->flags & ROOT_PASSING);

	if (root->flags & ROOT_CONSERVATIVE)
		suspect_add_evidence(
			d->suspect,
			"Its root is a word that looks like a reference, and may be stale.");
	if (d->owner->kind != OWNER_CALL && d->owner->pile &&
	    (group_facts(d->table, d->owner->members)->traits & TRAIT_CALL))
		return decide(d, UNDECIDED,
			      "They are calls in progress, and are freed if they end.");
	/* A program's main method holds its services, and never ends. */
	if (!is_call || (d->owner->kind == OWNER_FIELD && d->uses.whole))
		return false;
	d->suspect->lead = "Work in progress, not shown to leak";
	return decide(d, UNDECIDED,
		      "Only a method at work holds it, so it is freed when that returns.");
}

static bool is_forgotten(struct dossier *d)
{
	const struct suspect *suspect = d->suspect;

	if (!(d->traits & TRAIT_FORGETS))
		return false;
	if (suspect->shared || count_of(d) < LEAST_FORGOTTEN)
		return decide(d, UNDECIDED, NULL);
	return decide(d, LIKELY, "Nothing else holds them.");
}

/* With these a table grows only with its different keys, which may be few. */
static bool memoizes(const char *callee)
{
	return callee && (!strcmp(callee, "GetOrAdd") || !strcmp(callee, "computeIfAbsent") ||
			  !strcmp(callee, "AddOrUpdate") || !strcmp(callee, "merge"));
}

struct code_summary {
	bool adds, loads, memoizes, calls; /* outside constructors */
	bool creates, escapes, removes;
};

static struct code_summary summarize(struct dossier *d)
{
	struct heap *heap = d->table->heap;
	bool is_service = d->uses.sites.len && library_serves(heap);
	struct code_summary code = {};

	vec_for_each(site, &d->uses.sites) {
		bool adds = site->role == USE_ADDS && !site->at_start;
		bool once = adds && site_runs_once(heap, site, is_service);

		code.loads |= once;
		code.memoizes |= adds && !once && memoizes(site->callee);
		code.adds |= adds && !once && !memoizes(site->callee);
		code.calls |= site->role == USE_CALLS;
		code.creates |= site->role == USE_CREATES;
		code.escapes |= site->role == USE_ESCAPES;
		code.removes |= site->role == USE_REMOVES;
	}
	return code;
}

/* Whether the members lie in plain collections that only the owner's own fields lead to. */
static bool is_plain_and_private(struct dossier *d)
{
	const struct heap *heap = d->table->heap;
	const struct group_tree *tree = &d->table->tree;
	bool any = false;

	vec_for_each(group, &d->way) {
		u32 node = tree->weights[*group].node;
		const struct type_facts *facts;

		if (!tree->groups[*group].type || (d->table->roles[*group] & ROLE_IN_PILE))
			continue;
		facts = group_facts(d->table, *group);
		if (!any && d->owner->fields.len == 1 &&
		    heap->analysis.dominators->idom[node] != heap->analysis.graph->parent[node])
			return false;
		if (!any && (!(facts->traits & TRAIT_PLAIN) || facts->is_programs))
			return false;
		any = true;
	}
	return any;
}

/* A cache that the program wrote has its limit beside it. */
static bool is_at_own_limit(struct dossier *d)
{
	static const char *const words[] = { "capacity", "max", "limit" };
	const struct group_tree *tree = &d->table->tree;
	struct heap *heap = d->table->heap;
	u32 above = tree->groups[d->owner->entry].parent;
	struct object holder;
	s64 limit;

	/* The capacity of a bare array is only how far it has grown. */
	if (!tree->groups[above].type || d->owner->holders > 1 ||
	    !group_facts(d->table, d->owner->entry)->view || d->out_of_memory)
		return false;
	node_object(heap->analysis.graph, tree->weights[above].node, &holder);
	vec_for_each(field, &type_detail(heap, holder.type)->fields)
		for (size_t i = 0; i < ARRAY_SIZE(words); i++)
			if (field->kind != FIELD_REF && strcasestr(field->name, words[i]) &&
			    object_get_number(heap, &holder, field->name, &limit) &&
			    (u64)limit - count_of(d) + 1 <= 2)
				return clear_as_full(d, limit);
	return false;
}

/* A site that calls nothing stores into the field, or into its array. */
static bool tell_of_removal(struct dossier *d)
{
	const struct site *best = NULL;
	const char *place;

	vec_for_each(site, &d->suspect->sites)
		if (site->role == USE_REMOVES && (!best || (site->callee && !best->callee)))
			best = site;
	if (!best)
		return decide(d, UNDECIDED, NULL);
	place = best->file && best->line
			? suspect_text(d->suspect, " (%s:%u)", best->file, best->line)
			: "";
	return decide(d, UNDECIDED,
		      suspect_text(d->suspect, "%s%s %s.", best->method, place,
				   best->callee
					   ? "removes from it: check that every path gets there"
					   : "replaces it, or clears entries of it"));
}

/*
 * What is loaded once looks like a leak in the code, but then stops growing. Without a collection
 * since it was filled, or much allocation after the last one, that cannot be seen.
 */
static bool accuse(struct dossier *d, const char *evidence)
{
	decide(d, LIKELY, evidence);
	if (d->owner->pile && !d->out_of_memory && has_stopped_growing(d->table, d->owner))
		decide(d, UNDECIDED, "But none of them is new, so it has not grown lately.");
	return true;
}

static bool read_from_code(struct dossier *d)
{
	struct code_summary code = summarize(d);
	bool is_known = d->uses.whole && !code.escapes && !code.calls;

	if ((d->traits & TRAIT_BUFFERS) && (code.removes || !is_known))
		return decide(d, UNDECIDED,
			      dossier_rule_with(d, cause) ? NULL : "The queue has no limit.");
	if (code.removes)
		return is_at_own_limit(d) || tell_of_removal(d);
	if (code.loads && !code.adds && !code.memoizes)
		return decide(d, UNDECIDED, "Only code that seems to run at the start adds to it.");
	if (d->traits & TRAIT_KEEPS)
		return count_of(d) >= LEAST_KEPT ? accuse(d, NULL) : decide(d, UNDECIDED, NULL);
	if (!is_known || !is_plain_and_private(d))
		return false;
	if (code.adds)
		return accuse(d, "No code removes from it, and it has no limit.");
	if (code.memoizes)
		return decide(d, UNDECIDED,
			      "No code removes from it, so it grows for as long as new keys come.");
	if (!code.creates || d->owner->holders >= MANY_OBJECTS)
		return false;
	return clear(d, "fixed-table", "is filled only at the start",
		     "None is needed: no later code adds to it.");
}

/* A second dump outweighs all but proof. */
static void weigh_growth(struct dossier *d)
{
	const struct owner *whole =
		&d->table->owners.items[outermost_owner(d->table, owner_index(d->table, d->owner))];
	struct suspect *suspect = d->suspect;
	s64 bytes = d->growth->bytes, entries = d->growth->entries;
	bool more_bytes = bytes > (s64)(whole->bytes / GROWTH_SHARE);

	suspect->compared = true;
	if (more_bytes || entries > (s64)(whole->entries / GROWTH_SHARE)) {
		suspect_add_evidence(suspect,
				     suspect_text(suspect,
						  "It has grown by %s%s since the earlier dump.",
						  more_bytes ? format_bytes(bytes).text
							     : format_count(entries).text,
						  more_bytes ? "" : " entries"));
		if (!d->has_limit && d->owner->kind != OWNER_CALL)
			suspect->confidence = MAX(suspect->confidence, LIKELY);
	} else if (suspect->confidence != CERTAIN) {
		decide(d, UNDECIDED, "It has not grown since the earlier dump.");
	}
}

static bool has_no_case(struct dossier *d)
{
	return decide(d, UNDECIDED, NULL);
}

void weigh_evidence(struct dossier *d)
{
	static bool (*const tests[])(struct dossier * d) = {
		is_fixed,   is_bounded,	  has_equal_keys, hold_weak_keys, are_finished,
		is_at_work, is_forgotten, read_from_code, has_no_case,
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
	if (suspect->harmless)
		return;
	if (d->out_of_memory && suspect->confidence == UNDECIDED &&
	    suspect->retained > d->table->heap->analysis.graph->live_bytes / 2)
		decide(d, LIKELY, "The process ran out of memory, and this is most of its heap.");
	if (d->traits & TRAIT_BUFFERS)
		suspect->lead = "Backlog, which may yet drain";
	consumer = d->traits & TRAIT_QUEUE ? describe_consumer(d) : NULL;
	if (consumer)
		suspect_add_evidence(suspect, consumer);
	if (d->growth)
		weigh_growth(d);
}
