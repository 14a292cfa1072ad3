/* Which entries of the libraries' tables apply to an owner. */
#include "inspector/diagnosis/evidence.h"
#include "inspector/diagnosis/predicates.h"
#include "inspector/graph/dominators.h"

#define MAX_WAY 64

static bool leads_on_by(struct dossier *d, u32 next, const char *field)
{
	const struct graph *graph = d->table->heap->analysis.graph;
	struct edge edge;

	if (!next || !node_is_object(graph, d->table->tree.groups[next].first_node))
		return false;
	edge = node_edge(d->table->heap, d->table->tree.groups[next].first_node);
	return !strcmp(edge.name, field);
}

static void add_rule(struct dossier *d, const struct library_type *known, u32 group)
{
	vec_push(&d->rules, (struct rule){ known, group });
	d->traits |= known->traits;
	d->least = MAX(d->least, known->least);
}

/* @next is the group after @group on the way, or 0. */
static void add_rules(struct dossier *d, u32 group, u32 next, bool only_causes)
{
	struct type *type = d->table->tree.groups[group].type;
	struct library_matches matches = {};

	if (type)
		library_match(d->table->heap, type, &matches);
	vec_for_each(match, &matches) {
		const struct library_type *known = *match;

		if ((only_causes && !known->cause) ||
		    (known->field && !leads_on_by(d, next, known->field)) ||
		    (known->when[0].path &&
		     !most_meet(&d->table->tree, group, known->when, MAX_CONDITIONS)))
			continue;
		add_rule(d, known, group);
	}
	vec_free(&matches);
}

static void list_way(struct dossier *d)
{
	const struct owner *owner = d->owner;
	u32 group = owner->members ?: owner->bulk;

	for (; group && d->way.len < MAX_WAY; group = d->table->tree.groups[group].parent) {
		vec_push(&d->way, group);
		if (d->table->roles[group] & ROLE_ENTRY)
			break;
	}
	for (size_t i = 0; i < d->way.len / 2; i++) {
		u32 *a = &d->way.items[i], *b = &d->way.items[d->way.len - 1 - i], first = *a;

		*a = *b;
		*b = first;
	}
}

/* The type of a table's keys can tell what the table is for. */
static void add_rules_of_keys(struct dossier *d)
{
	for (size_t i = 0; i + 1 < d->way.len; i++)
		for_each_child_group(child, &d->table->tree, d->way.items[i])
			if (child != d->way.items[i + 1] && d->owner->pile &&
			    d->table->tree.groups[child].count >=
				    MAX(d->owner->count / 4, MANY_OBJECTS))
				add_rules(d, child, 0, true);
}

/* A library's static field has no instance on the path, so match its declaring class. */
static void add_rules_of_static(struct dossier *d, u32 group)
{
	struct heap *heap = d->table->heap;
	struct edge edge = node_edge(heap, d->table->tree.groups[group].first_node);
	struct type *declarer = edge.kind == EDGE_ROOT ? edge.root->declarer : edge.declarer;
	struct library_matches matches = {};

	if (declarer && (edge.kind == EDGE_ROOT || edge_is_static(&edge)))
		library_match(heap, declarer, &matches);
	vec_for_each(match, &matches)
		if ((*match)->field &&
		    !strcmp((*match)->field,
			    edge.kind == EDGE_ROOT ? edge.root->variable : edge.name))
			add_rule(d, *match, group);
	vec_free(&matches);
}

/* If the owner is a field inside a custom container, find the field that holds the container. */
static const struct owner *find_enclosing(struct dossier *d)
{
	const struct heap *heap = d->table->heap;
	const struct group_tree *tree = &d->table->tree;
	u32 holder = tree->groups[d->owner->entry].parent, node;
	const struct owner *outer = &d->table->owners.items[d->table->owner_of[holder]];

	if (d->owner->kind != OWNER_FIELD || d->owner->outer || outer->kind != OWNER_FIELD ||
	    (holder != outer->entry && tree->groups[holder].parent != outer->entry) ||
	    outer->retained < d->owner->retained || outer->retained / 2 > d->owner->retained)
		return NULL;
	/* A service that several objects share belongs to none of them. */
	node = tree->weights[holder].node;
	return heap->analysis.dominators->idom[node] == heap->analysis.graph->parent[node] ? outer
											   : NULL;
}

void dossier_open(struct dossier *d)
{
	u32 first;

	list_way(d);
	if (!d->way.len)
		return;
	d->enclosing = find_enclosing(d);
	add_rules_of_keys(d);
	for (size_t i = d->way.len; i--;) {
		u32 group = d->way.items[i];

		/* What a member is, such as a frozen list, says nothing of the owner. */
		add_rules(d, group, i + 1 < d->way.len ? d->way.items[i + 1] : 0,
			  group == d->owner->members);
	}
	first = d->way.items[0];
	add_rules_of_static(d, first_objects(d));
	if (d->owner->kind == OWNER_LIBRARY && !d->owner->is_thing)
		add_rules(d, d->table->tree.groups[first].parent, first, false);
}

void dossier_close(struct dossier *d)
{
	vec_free(&d->rules);
	vec_free(&d->way);
	uses_free(&d->uses);
}

/* A rule with a cause or a shape is preferred to one that only describes the collection. */
const struct rule *dossier_rule_at(const struct dossier *d, size_t offset)
{
	const struct rule *general = NULL;

	vec_for_each(rule, &d->rules) {
		if (!load64((const u8 *)rule->known + offset))
			continue;
		if (rule->known->cause || rule->known->shape)
			return rule;
		general = general ?: rule;
	}
	return general;
}
