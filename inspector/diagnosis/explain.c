/* Saying what an owner is: its trail, the shape that fits it, a sentence and the fix. */
#include "inspector/diagnosis/suspects.h"

/* A strict order: by rank, then by name. */
static bool ranks_above(const struct leak_ops *a, const struct leak_ops *b)
{
	int order = COMPARE(a->rank, b->rank) ?: strcmp(b->name, a->name);

	return (order ?: COMPARE((uintptr_t)a, (uintptr_t)b)) > 0;
}

static const struct leak_ops *next_shape(const struct leak_ops *after)
{
	const struct leak_ops *next = NULL;

	registry_for_each(shape, leak_ops) {
		if ((!after || ranks_above(after, shape)) && (!next || ranks_above(shape, next)))
			next = shape;
	}
	return next;
}

/* The shape of the highest rank, from @least on, that recognises the suspect; or NULL. */
static const struct leak_ops *match_shapes(struct suspect *suspect, int least)
{
	for (const struct leak_ops *shape = NULL;
	     (shape = next_shape(shape)) && shape->rank >= least;)
		if (shape->match && shape->match(suspect))
			return shape;
	return NULL;
}

static int hop_of_group(const struct suspect *suspect, u32 group)
{
	for (int hop = 0; suspect_hop(suspect, hop); hop++)
		if (suspect_hop(suspect, hop)->node == suspect->tree->weights[group].node)
			return hop;
	return NO_HOP;
}

static u32 count_hops_of(const struct suspect *suspect, const struct type *type)
{
	u32 count = 0;

	for (int hop = suspect->pile; suspect_hop(suspect, hop); hop++)
		count += suspect_hop(suspect, hop)->type == type;
	return count;
}

/* A trail is one path, but a list with head and tail pointers has two. Count the objects on all. */
static void count_all_ways(struct ownership *table, struct suspect *suspect,
			   const struct owner *owner, int members)
{
	for (int i = suspect->pile; i < members; i++) {
		struct hop *hop = &suspect->hops.items[i];
		u64 count = 0;

		if (!hop_is_many(suspect, i) || count_hops_of(suspect, hop->type) > 1)
			continue;
		for (u32 group = 1; group < table->tree.nr_groups; group++)
			if (table->tree.groups[group].type == hop->type &&
			    (table->roles[group] & ROLE_WAY) &&
			    table->owner_of[group] == owner_index(table, owner))
				count += table->tree.groups[group].count;
		hop->count = MAX(hop->count, count);
	}
	if (suspect_hop(suspect, members)->type == owner->type)
		suspect->hops.items[members].count = owner->count;
}

static void lay_trail(struct ownership *table, struct suspect *suspect, const struct owner *owner)
{
	int last = suspect_trace_group(suspect, owner->members ?: owner->bulk, NO_HOP);
	int pile = owner->pile ? hop_of_group(suspect, owner->pile) : last;

	suspect->pile = pile == NO_HOP ? last : pile;
	/* The entries of a collection of numbers lie in its last part. */
	if (!owner->pile)
		suspect->pile = hop_last_part(suspect, last);
	else
		count_all_ways(table, suspect, owner, last);
	suspect_blame(suspect, hop_of_group(suspect, owner->entry), last);
}

static const char *subject_of(struct dossier *d)
{
	const struct rule *rule = dossier_rule_with(d, noun);
	const struct owner *owner = d->owner;
	u32 first = first_objects(d);
	const struct view_ops *view = NULL;

	if (owner->is_thing)
		return suspect_text(d->suspect, "the %s", rule ? rule->known->noun : owner->name);
	if (!rule && owner->holders == 1)
		view = group_facts(d->table, first)->view;
	if (owner->kind == OWNER_CALL || owner->kind == OWNER_ROOT ||
	    (!rule && !(view && view->noun)))
		return owner->name;
	return suspect_text(d->suspect, "the %s %s%s", rule ? rule->known->noun : view->noun,
			    owner->is_holder ? "in " : "", owner->name);
}

/* The library's field that holds the collection, if no rule has a noun or a fix for it. */
static const char *inner_field(struct dossier *d)
{
	const struct group_tree *tree = &d->table->tree;
	u32 found = NO_GROUP;

	if (d->owner->kind < OWNER_FIELD || dossier_rule_with(d, noun) || dossier_rule_with(d, fix))
		return "";
	vec_for_each(group, &d->way) {
		u32 above = tree->groups[*group].parent;
		const struct type_facts *facts;

		if (*group == d->owner->entry || !tree->groups[above].type)
			continue;
		facts = group_facts(d->table, above);
		if (d->table->roles[above] & ROLE_IN_PILE)
			break;
		if (!facts->view && !facts->is_programs &&
		    !(facts->traits & (TRAIT_PART | TRAIT_CLOSURE | TRAIT_NAMELESS)) &&
		    !tree->groups[above].type->elem_size && !group_is_chunks(tree, above))
			found = *group;
	}
	return found ? suspect_text(d->suspect, ", in %s",
				    node_field_name(d->table->heap, tree->groups[found].first_node))
		     : "";
}

/* The field by which the members hold one another, if they lie in no collection; else NULL. */
static const char *link_of(const struct dossier *d)
{
	const struct group_tree *tree = &d->table->tree;
	const struct owner *owner = d->owner;

	if (!owner->pile || owner->members != owner->entry ||
	    !group_is_linked(tree, owner->members) ||
	    !type_is_programs(d->table->heap, owner->type))
		return NULL;
	return node_field_name(d->table->heap, tree->groups[owner->members].last_node);
}

/* The group of the collections within the owner's that the members lie in, or NO_GROUP. */
static u32 inner_collections(struct dossier *d)
{
	const struct group_tree *tree = &d->table->tree;
	u32 found = NO_GROUP;

	vec_for_each(group, &d->way) {
		const struct view_ops *view =
			tree->groups[*group].type ? group_facts(d->table, *group)->view : NULL;

		if (view && view->noun && *group != d->owner->members &&
		    tree->groups[*group].count > d->owner->holders &&
		    (!found || tree->groups[*group].count > tree->groups[found].count))
			found = *group;
	}
	return found;
}

static const char *spread_of(struct dossier *d)
{
	const struct group_tree *tree = &d->table->tree;
	const struct owner *owner = d->owner;
	struct suspect *suspect = d->suspect;
	u32 inner = inner_collections(d);
	struct edge edge = node_edge(suspect->heap, tree->groups[first_objects(d)].first_node);
	const char *noun = "instances";

	if (inner) {
		u64 count = tree->groups[inner].count;

		noun = group_facts(d->table, inner)->view->noun;
		suspect->grows_within = owner->count / count > count;
		if (ends_with(noun, "ry"))
			return suspect_text(suspect, " in %s %.*sies", format_count(count).text,
					    (int)strlen(noun) - 1, noun);
		return suspect_text(suspect, " in %s %ss", format_count(count).text, noun);
	}
	if (owner->holders < 2 || owner->kind == OWNER_ROOT)
		return "";
	if (owner->kind == OWNER_CALL)
		noun = "calls";
	else if (edge.kind == EDGE_ROOT && edge.root->form == FORM_GLOBAL)
		noun = "elements";
	else if (edge.kind == EDGE_ROOT || edge_is_static(&edge))
		noun = "copies of the field";
	return suspect_text(suspect, ", summed over %s %s", format_count(owner->holders).text,
			    noun);
}

static void describe_owner(struct dossier *d)
{
	const struct owner *owner = d->owner;
	struct suspect *suspect = d->suspect;
	const char *members, *spread = spread_of(d);

	suspect->type = type_name(suspect->heap, owner->type);
	suspect->count = count_of(d);
	suspect->retained = owner_size(owner);
	suspect->shape_name =
		owner->pile || owner->entries >= MANY_OBJECTS ? "collection" : "unexplained";
	members = owner->entries
			  ? suspect_text(suspect, "%s entries", format_count(owner->entries).text)
			  : suspect_culprits(suspect);
	if (owner->via)
		members = suspect_text(suspect, "%s %s, with their %s",
				       format_count(owner->count).text,
				       type_name(suspect->heap, owner->via), suspect->type);
	if (link_of(d))
		members = suspect_text(suspect, "%s, linked by %s", members, link_of(d));
	else if (owner->with)
		members = suspect_text(suspect, "%s, with their %s", members,
				       type_name(suspect->heap, owner->with));
	if (owner->key)
		members = suspect_text(suspect, "%s, with keys of the class %s", members,
				       type_name(suspect->heap, owner->key));
	suspect->what = suspect_text(
		suspect, "%s%s holds %s%s%s", subject_of(d),
		d->enclosing ? suspect_text(suspect, " (in %s)", d->enclosing->name) : "", members,
		spread, inner_field(d));
	suspect_suggest(suspect, owner->pile || owner->entries ? "object" : "top",
			MAX(suspect->holder, 0));
}

static const char *general_fix(const struct dossier *d)
{
	const struct rule *rule = dossier_rule_with(d, fix);

	if (rule)
		return rule->known->fix;
	if (d->owner->kind == OWNER_CALL && d->owner->holders >= MANY_OBJECTS)
		return "Limit how many such calls run at once, and give them a time-out.";
	if (d->owner->kind == OWNER_CALL)
		return "Work through the items in batches, rather than holding them all at once.";
	if (d->suspect->grows_within)
		return "Remove entries from each inner collection once they are no longer needed, or limit how many it has.";
	if (link_of(d))
		return suspect_text(
			d->suspect,
			"Unlink those that are no longer needed: clear %s, or limit how many there are.",
			link_of(d));
	if (d->owner->pile || d->owner->entries)
		return "Remove entries once they are no longer needed, or limit its size and evict.";
	return "Check whether the program still needs this; if not, clear a reference on the path.";
}

/* A shape named by a library's table wins over all leak shapes below RANK_CAUSE. */
void explain_owner(struct dossier *d)
{
	const struct rule *rule = dossier_rule_with(d, shape);
	struct suspect *suspect = d->suspect;
	const struct leak_ops *shape;

	lay_trail(d->table, suspect, d->owner);
	shape = match_shapes(suspect, rule ? RANK_CAUSE : 0);
	if (shape) {
		suspect->shape_name = shape->name;
		rule = dossier_rule_with(d, fix);
		if (rule && rule->known->cause && shape->rank < RANK_CAUSE)
			suspect->fix = rule->known->fix;
		suspect->fix = suspect->fix ?: shape->fix;
		/* A shape sees only one trail, but the owner's size covers all paths. */
		if (shape->rank < RANK_CAUSE)
			suspect->retained = owner_size(d->owner);
		if (suspect->harmless)
			suspect->what = suspect_text(suspect, "%s (%s)", suspect->what,
						     format_bytes(suspect->retained).text);
	} else {
		describe_owner(d);
		suspect->shape_name = rule ? rule->known->shape : suspect->shape_name;
	}
	suspect->fix = suspect->fix ?: general_fix(d);
	rule = dossier_rule_with(d, fix);
	suspect->fix_is_whole = rule && rule->known->cause && (rule->known->traits & TRAIT_PART);
}

bool has_mechanism(struct dossier *d)
{
	lay_trail(d->table, d->suspect, d->owner);
	return (d->traits & TRAIT_FORGETS) || match_shapes(d->suspect, RANK_ROOT);
}
