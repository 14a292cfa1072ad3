/* What the program's code says of an owner: who adds to it, when, and whether anything removes. */
#include "inspector/diagnosis/evidence.h"
#include "inspector/diagnosis/predicates.h"
#include "inspector/graph/dominators.h"

/* A cache with fewer entries may just hold a small, fixed set of keys. */
#define LEAST_KEPT	 1000
#define HAS_LIMIT	 "Large, but it seems to have a limit"
#define SIZE_CHECK_LINES 2

/* These calls add an entry only for a new key, and there may be few keys. */
static bool memoizes(const char *callee)
{
	return callee && (!strcmp(callee, "GetOrAdd") || !strcmp(callee, "computeIfAbsent") ||
			  !strcmp(callee, "AddOrUpdate") || !strcmp(callee, "merge"));
}

struct code_summary {
	bool adds, loads, memoizes, calls; /* outside constructors */
	bool creates, escapes, removes;
};

/* A cache without a limit is suspicious by itself, and so gets less benefit of the doubt. */
static u32 ways_to_run_once(struct dossier *d)
{
	bool serves = library_serves(d->table->heap);

	if (d->traits & TRAIT_KEEPS)
		return serves ? ONCE_IN_MAIN : 0;
	return serves || library_has_workers(d->table->heap) ? ONCE_IN_MAIN | ONCE_IN_LOOP : 0;
}

static struct code_summary summarize(struct dossier *d)
{
	struct heap *heap = d->table->heap;
	u32 flags = d->uses.sites.len ? ways_to_run_once(d) : 0;
	struct code_summary code = {};

	vec_for_each(site, &d->uses.sites) {
		bool adds = site->role == USE_ADDS && !site->at_start;
		bool once = adds && site_runs_once(heap, site, flags);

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

/* A custom cache often has its limit in a field next to the collection. */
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

/* Does the method look at a collection's size just before it removes? */
static bool follows_size_check(struct heap *heap, const struct site *site)
{
	static const char *const sizes[] = { "get_Count", "size" };
	bool found = false;

	for (size_t i = 0; site->line && i < ARRAY_SIZE(sizes); i++) {
		struct uses calls;

		code_calls_of(heap, NULL, sizes[i], &calls);
		vec_for_each(call, &calls.sites)
			found |= !strcmp(call->method, site->method) &&
				 site->line - call->line <= SIZE_CHECK_LINES;
		uses_free(&calls);
	}
	return found;
}

/* A site that calls nothing stores into the field, or into its array. */
static bool tell_of_removal(struct dossier *d)
{
	const struct site *best = NULL;
	const char *place, *deed = "removes from it: check that every path gets there";

	vec_for_each(site, &d->suspect->sites)
		if (site->role == USE_REMOVES && (!best || (site->callee && !best->callee)))
			best = site;
	if (!best)
		return decide(d, UNDECIDED, NULL);
	place = best->file && best->line
			? suspect_text(d->suspect, " (%s:%u)", best->file, best->line)
			: "";
	d->has_limit = ends_with(best->method, ".removeEldestEntry") ||
		       follows_size_check(d->table->heap, best);
	if (d->has_limit) {
		d->suspect->fix = "Check that limit.";
		d->suspect->lead = HAS_LIMIT;
		deed = "seems to keep it within a limit";
	} else if (!best->callee) {
		deed = "replaces it, or clears entries of it";
	}
	return decide(d, UNDECIDED,
		      suspect_text(d->suspect, "%s%s %s.", best->method, place, deed));
}

/* A table that is loaded once looks like a leak in the code, so check that it still grows. */
static bool accuse(struct dossier *d, const char *evidence)
{
	decide(d, LIKELY, evidence);
	if (d->owner->pile && !d->out_of_memory && has_stopped_growing(d->table, d->owner))
		decide(d, UNDECIDED, "But none of them is new, so it has not grown lately.");
	return true;
}

/* The members are stored directly in an array that the program never replaces. */
static bool is_fixed_array(struct dossier *d, const struct code_summary *code)
{
	const struct group_tree *tree = &d->table->tree;
	u32 array = first_objects(d);

	return d->uses.whole && code->creates && !code->removes && !code->escapes &&
	       d->owner->holders == 1 && d->owner->pile && tree->groups[array].type->nr_elem_refs &&
	       tree->groups[d->owner->members].parent == array &&
	       !group_is_linked(tree, d->owner->members);
}

bool weigh_code(struct dossier *d)
{
	struct code_summary code = summarize(d);
	bool is_known = d->uses.whole && !code.escapes && !code.calls;

	if ((d->traits & TRAIT_BUFFERS) && (code.removes || !is_known))
		return decide(d, UNDECIDED,
			      dossier_rule_with(d, cause) ? NULL : "The queue has no limit.");
	if (code.removes)
		return is_at_own_limit(d) || tell_of_removal(d);
	if (is_fixed_array(d, &code)) {
		d->suspect->lead = HAS_LIMIT;
		d->suspect->fix =
			"Make the array smaller, or clear the elements that are no longer needed.";
		return decide(
			d, UNDECIDED,
			"It is an array of a fixed length, so it cannot hold more objects than that.");
	}
	if (code.loads && !code.adds && !code.memoizes)
		return decide(d, UNDECIDED,
			      "The code that adds to it may run only once, to load it.");
	if (d->traits & TRAIT_KEEPS)
		return count_of(d) >= (d->least ?: LEAST_KEPT) ? accuse(d, NULL)
							       : decide(d, UNDECIDED, NULL);
	if (!is_known || !is_plain_and_private(d))
		return false;
	if (code.adds)
		return accuse(d, "No code removes from it, and it has no limit.");
	if (code.memoizes)
		return decide(
			d, UNDECIDED,
			"No code removes from it, so it grows as long as new keys are added.");
	if (!code.creates || d->owner->holders >= MANY_OBJECTS)
		return false;
	return clear_owner(d, "fixed-table", "is filled only at startup",
			   "None is needed: no later code adds to it.");
}
