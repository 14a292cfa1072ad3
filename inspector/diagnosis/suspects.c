/*
 * Each large owner becomes a suspect with a trail to its members. A shape or a library's table may
 * then say what it is, and the evidence says whether it leaks.
 */
#include "inspector/diagnosis/suspects.h"

/* A leak retains at least one part in this many of the live heap, and an undecided suspect more. */
#define LEAK_SHARE	50
#define UNDECIDED_SHARE 10
/* An owner within the members of another is the suspect if it has this much of their memory. */
#define INNER_PERCENT 70
#define MAX_SUSPECTS  32

struct search {
	struct ownership *table;
	const struct inquiry *inquiry;
	struct suspects *found;
	bool *taken; /* by owner: a suspect speaks for it already */
};

static void suspect_free(struct suspect *suspect)
{
	vec_free(&suspect->hops);
	vec_free(&suspect->evidence);
	vec_free(&suspect->sites);
	vec_free(&suspect->also_held_by);
	arena_free(&suspect->arena);
}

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

/* A trail is one way to the members, but a list that is entered at both ends has two. */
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
	u32 first = d->way.items[!d->table->tree.groups[d->way.items[0]].type && d->way.len > 1];
	const struct view_ops *view = NULL;

	if (owner->is_thing)
		return suspect_text(d->suspect, "the %s", rule ? rule->known->noun : owner->name);
	if (!rule && owner->holders == 1 && d->table->tree.groups[first].type)
		view = group_facts(d->table, first)->view;
	if (owner->kind == OWNER_CALL || owner->kind == OWNER_ROOT ||
	    (!rule && !(view && view->noun)))
		return owner->name;
	return suspect_text(d->suspect, "the %s %s", rule ? rule->known->noun : view->noun,
			    owner->name);
}

/* The library's field that has the collection, if the way to it tells the reader nothing else. */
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
		    !(facts->traits & (TRAIT_PART | TRAIT_CLOSURE)) &&
		    !tree->groups[above].type->elem_size)
			found = *group;
	}
	return found ? suspect_text(d->suspect, ", in %s",
				    node_field_name(d->table->heap, tree->groups[found].first_node))
		     : "";
}

static void describe_owner(struct dossier *d)
{
	const struct owner *owner = d->owner;
	struct suspect *suspect = d->suspect;
	const char *members, *spread = "";

	suspect->type = type_name(suspect->heap, owner->type);
	suspect->count = owner->entries ?: owner->count;
	suspect->retained = owner_size(owner);
	suspect->shape_name =
		owner->pile || owner->entries >= MANY_OBJECTS ? "collection" : "unexplained";
	members = owner->entries
			  ? suspect_text(suspect, "%s entries", format_count(owner->entries).text)
			  : suspect_culprits(suspect);
	if (owner->via)
		members = suspect_text(suspect, "%s %s, each with a %s",
				       format_count(owner->count).text,
				       type_name(suspect->heap, owner->via), suspect->type);
	if (owner->with)
		members = suspect_text(suspect, "%s, with their %s", members,
				       type_name(suspect->heap, owner->with));
	if (owner->key)
		members = suspect_text(suspect, "%s, each under a %s", members,
				       type_name(suspect->heap, owner->key));
	if (owner->holders > 1)
		spread = suspect_text(suspect, " in %s %s", format_count(owner->holders).text,
				      owner->kind == OWNER_CALL ? "calls" : "places");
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
	if (d->owner->kind == OWNER_CALL)
		return "Work through the items in batches, rather than holding them all at once.";
	if (d->owner->pile || d->owner->entries)
		return "Remove entries once they are no longer needed, or limit its size and evict.";
	return "Check whether the program still needs this; if not, clear a reference on the path.";
}

/* A library's table that knows the shape outranks all shapes but those that know a cause. */
static void explain(struct dossier *d)
{
	const struct rule *rule = dossier_rule_with(d, shape);
	struct suspect *suspect = d->suspect;
	const struct leak_ops *shape = match_shapes(suspect, rule ? RANK_CAUSE : 0);

	if (shape) {
		suspect->shape_name = shape->name;
		rule = dossier_rule_with(d, fix);
		if (rule && rule->known->cause && shape->rank < RANK_CAUSE)
			suspect->fix = rule->known->fix;
		suspect->fix = suspect->fix ?: shape->fix;
		/* A shape sees one trail, and the table has the members of all. */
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
}

/* Owners that hold the same members are one suspect. */
static void add_sharers(struct search *s, struct suspect *suspect, const struct owner *owner)
{
	suspect->shared = owner->shared > owner->retained / 2;
	vec_for_each(index, &owner->sharers) {
		const struct owner *other = &s->table->owners.items[*index];

		vec_push(&suspect->also_held_by, other->name);
		if (other->type == owner->type && !s->taken[*index]) {
			s->taken[*index] = true;
			suspect->retained += other->shared;
			suspect->shared |= other->shared + owner->shared > suspect->retained / 2;
		}
	}
}

static bool is_known(const struct suspect_vec *list, const struct suspect *suspect)
{
	vec_for_each(other, list)
		if (other->what && !strcmp(other->what, suspect->what))
			return true;
	return false;
}

static void keep(struct search *s, struct suspect *suspect)
{
	struct suspect_vec *list = suspect->harmless ? &s->found->harmless : &s->found->leaks;

	suspect->what = suspect->what ?: suspect_culprits(suspect);
	if (!suspect->command)
		suspect_suggest(suspect, "why", suspect->culprit);
	if (is_known(list, suspect))
		suspect_free(suspect);
	else
		vec_push(list, *suspect);
}

static bool is_worth_telling(const struct search *s, const struct suspect *suspect)
{
	u64 live = s->table->heap->analysis.graph->live_bytes, rest = live;

	if (suspect->confidence > UNDECIDED && !suspect->harmless)
		return true;
	/* Beside a large table that is cleared, a small owner can be the largest in doubt. */
	vec_for_each(other, &s->found->harmless)
		rest -= MIN(rest, other->retained);
	return suspect->retained >= (suspect->harmless ? live : rest) / UNDECIDED_SHARE;
}

static void investigate(struct search *s, struct owner *owner)
{
	struct suspect suspect = { .heap = s->table->heap, .tree = &s->table->tree };
	struct dossier dossier = { s->table, owner, &suspect,
				   .out_of_memory = s->inquiry->out_of_memory };
	struct owner_growth growth;

	if (s->inquiry->growth_of) {
		growth = s->inquiry->growth_of(
			s->inquiry->context,
			s->table->owners
				.items[outermost_owner(s->table, owner_index(s->table, owner))]
				.name);
		dossier.growth = &growth;
	}
	owner_find_sharers(s->table, owner);
	lay_trail(s->table, &suspect, owner);
	dossier_open(&dossier);
	explain(&dossier);
	suspect.owner = suspect.owner ?: owner->name;
	add_sharers(s, &suspect, owner);
	if (!suspect.harmless)
		find_sites(&dossier);
	weigh_evidence(&dossier);
	dossier_close(&dossier);
	if (is_worth_telling(s, &suspect))
		keep(s, &suspect);
	else
		suspect_free(&suspect);
}

static u64 fan_out(const struct owner *owner)
{
	return owner->count / MAX(owner->holders, 1);
}

/* Whether a shape or a library explains why the owner has so many members. */
static bool has_mechanism(struct search *s, struct owner *owner)
{
	struct suspect suspect = { .heap = s->table->heap, .tree = &s->table->tree };
	struct dossier dossier = { s->table, owner, &suspect };
	bool has;

	lay_trail(s->table, &suspect, owner);
	dossier_open(&dossier);
	has = (dossier.traits & TRAIT_FORGETS) || match_shapes(&suspect, RANK_ROOT);
	dossier_close(&dossier);
	suspect_free(&suspect);
	return has;
}

/* Of fifty tenants with ten thousand orders each, it is the orders that are too many. */
static struct owner *widest_within(struct search *s, struct owner *outer)
{
	struct owner *widest = outer;

	vec_for_each(inner, &s->table->owners)
		if (inner->outer && inner->pile && fan_out(inner) > fan_out(widest) &&
		    outermost_owner(s->table, owner_index(s->table, inner)) ==
			    owner_index(s->table, outer) &&
		    inner->bytes >= outer->bytes / 100 * INNER_PERCENT)
			widest = inner;
	return widest == outer || (outer->type && has_mechanism(s, outer)) ? outer : widest;
}

/* A framework's root leads to much, but of so many kinds that no one place is to blame. */
static bool is_diffuse(const struct search *s, const struct owner *owner)
{
	const struct group_tree *tree = &s->table->tree;

	if (owner->pile || owner->entries || owner->kind >= OWNER_FIELD)
		return !owner->type;
	return !owner->bulk || tree->groups[owner->bulk].bytes < owner->bytes / 4;
}

static void investigate_owners(struct search *s)
{
	struct u32_vec order = {};

	owners_by_size(s->table, &order);
	vec_for_each(index, &order) {
		struct owner *owner = &s->table->owners.items[*index];

		if (owner_size(owner) < s->found->threshold || s->found->leaks.len == MAX_SUSPECTS)
			break;
		if (owner->outer || s->taken[*index])
			continue;
		s->taken[*index] = true;
		owner = widest_within(s, owner);
		if (!is_diffuse(s, owner))
			investigate(s, owner);
	}
	vec_free(&order);
}

static bool has_shape(const struct suspects *found, const struct leak_ops *shape)
{
	vec_for_each(suspect, &found->leaks)
		if (!strcmp(suspect->shape_name, shape->name))
			return true;
	return false;
}

/* What lies behind a finding's culprit, such as the statics of a stuck class loader, is part of it. */
static void drop_parts_of(struct suspects *found, const struct suspect *whole)
{
	size_t kept = 0;

	vec_for_each(suspect, &found->leaks) {
		int hop = 0;

		while (hop < suspect->holder &&
		       strcmp(type_name(suspect->heap, suspect_hop(suspect, hop)->type),
			      whole->type ?: "") != 0)
			hop++;
		if (hop < suspect->holder && suspect->confidence == UNDECIDED &&
		    whole->confidence > UNDECIDED)
			suspect_free(suspect);
		else
			found->leaks.items[kept++] = *suspect;
	}
	found->leaks.len = kept;
}

static void find_at_any_size(struct search *s)
{
	registry_for_each(shape, leak_ops) {
		struct suspect suspect = { .heap = s->table->heap,
					   .holder = NO_HOP,
					   .culprit = NO_HOP,
					   .shape_name = shape->name,
					   .tree = &s->table->tree };

		if (!shape->find || has_shape(s->found, shape) || !shape->find(&suspect)) {
			suspect_free(&suspect);
			continue;
		}
		suspect.fix = suspect.fix ?: shape->fix;
		suspect.confidence = suspect.confidence ?: LIKELY;
		if (suspect_hop(&suspect, suspect.culprit) && !suspect.sites.len)
			suspect_add_makers(&suspect, suspect_hop(&suspect, suspect.culprit)->type);
		drop_parts_of(s->found, &suspect);
		keep(s, &suspect);
	}
}

static int compare_suspects(const void *left, const void *right)
{
	const struct suspect *a = left, *b = right;

	return COMPARE(b->confidence > UNDECIDED, a->confidence > UNDECIDED) ?: COMPARE(b->retained, a->retained) ?: strcmp(a->what, b->what);
}

int heap_suspects(struct heap *heap, const struct inquiry *inquiry, struct suspects *found,
		  struct error *err)
{
	struct search search = { .inquiry = inquiry, .found = found };
	int ret = heap_ownership(heap, err);

	*found = (struct suspects){};
	if (ret)
		return ret;
	search.table = heap->analysis.ownership;
	search.taken = xcalloc(search.table->owners.len, sizeof(*search.taken));
	found->threshold =
		MAX(inquiry->min_bytes, heap->analysis.graph->live_bytes / LEAK_SHARE + 1);
	investigate_owners(&search);
	find_at_any_size(&search);
	free(search.taken);
	vec_sort(&found->leaks, compare_suspects);
	vec_sort(&found->harmless, compare_suspects);
	return 0;
}

static void free_all(struct suspect_vec *list)
{
	vec_for_each(suspect, list)
		suspect_free(suspect);
	vec_free(list);
}

void suspects_free(struct suspects *found)
{
	free_all(&found->leaks);
	free_all(&found->harmless);
}

static void keep_text(struct suspect *suspect, const char **text)
{
	if (*text)
		*text = arena_strdup(&suspect->arena, *text);
}

void suspects_detach(struct suspects *found)
{
	free_all(&found->harmless);
	vec_for_each(suspect, &found->leaks) {
		keep_text(suspect, &suspect->type);
		keep_text(suspect, &suspect->owner);
		vec_for_each(name, &suspect->also_held_by)
			keep_text(suspect, name);
		vec_for_each(site, &suspect->sites) {
			keep_text(suspect, &site->method);
			keep_text(suspect, &site->file);
		}
		suspect->hops.len = 0;
		suspect->root = NULL;
	}
}

const char *confidence_name(enum confidence confidence)
{
	static const char *const names[] = {
		[UNDECIDED] = "undecided", [LIKELY] = "likely", [CERTAIN] = "certain"
	};

	return names[confidence];
}
