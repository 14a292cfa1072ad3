/*
 * Each large owner becomes a suspect with a trail to its members. A shape or a library's table may
 * then say what it is, and the evidence says whether it leaks.
 */
#include "inspector/diagnosis/suspects.h"

#include "inspector/diagnosis/allocations.h"
#include "inspector/heap/chunks.h"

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
	bool *taken; /* by owner: it is already covered by a suspect */
	struct sampled_nodes sampled;
};

static void suspect_free(struct suspect *suspect)
{
	vec_free(&suspect->hops);
	vec_free(&suspect->evidence);
	vec_free(&suspect->sites);
	vec_free(&suspect->allocations);
	vec_free(&suspect->also_held_by);
	arena_free(&suspect->arena);
}

/* Owners that hold the same members are one suspect. */
static void add_sharers(struct search *s, struct suspect *suspect, const struct owner *owner)
{
	u64 most =
		MAX(owner->bytes, suspect->retained); /* each object counts for one owner's bytes */

	suspect->shared = owner->shared > owner->retained / 2;
	vec_for_each(index, &owner->sharers) {
		const struct owner *other = &s->table->owners.items[*index];

		/* A framework's root, such as its list of sockets, is not worth naming. */
		if (other->kind >= OWNER_FIELD || other->is_thing || other->type == owner->type)
			vec_push(&suspect->also_held_by, other->name);
		if (other->type == owner->type && !s->taken[*index]) {
			s->taken[*index] = true;
			most += other->bytes;
			suspect->retained = MIN(suspect->retained + other->shared, most);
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

static void keep(struct search *s, struct suspect *suspect, const struct owner *owner)
{
	struct suspect_vec *list;

	suspect->what = suspect->what ?: suspect_culprits(suspect);
	suspect->knows_native = heap_has_native(suspect->heap);
	suspect_split_native(suspect, owner);
	list = suspect->harmless ? &s->found->harmless : &s->found->leaks;
	if (!suspect->command)
		suspect_suggest(suspect, "why", suspect->culprit);
	if (!suspect->harmless)
		suspect_add_allocations(suspect, s->table, owner, &s->sampled);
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
	/* Exclude harmless owners from the total, so that they do not hide a smaller suspect. */
	vec_for_each(other, &s->found->harmless)
		rest -= MIN(rest, suspect_size(other));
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
	dossier_open(&dossier);
	explain_owner(&dossier);
	suspect_count_all_members(&suspect, s->table, owner);
	suspect.owner = suspect.owner ?: owner->name;
	add_sharers(s, &suspect, owner);
	if (!suspect.harmless)
		find_sites(&dossier);
	weigh_evidence(&dossier);
	dossier_close(&dossier);
	if (is_worth_telling(s, &suspect))
		keep(s, &suspect, owner);
	else
		suspect_free(&suspect);
}

static u64 fan_out(const struct owner *owner)
{
	return owner->count / MAX(owner->holders, 1);
}

static bool is_explained(struct search *s, struct owner *owner)
{
	struct suspect suspect = { .heap = s->table->heap, .tree = &s->table->tree };
	struct dossier dossier = { s->table, owner, &suspect };
	bool has;

	dossier_open(&dossier);
	has = has_mechanism(&dossier);
	dossier_close(&dossier);
	suspect_free(&suspect);
	return has;
}

/* Prefer an inner owner with a larger fan-out: with 50 tenants of 10,000 orders, the orders. */
static struct owner *widest_within(struct search *s, struct owner *outer)
{
	struct owner *widest = outer;

	vec_for_each(inner, &s->table->owners)
		if (inner->outer && inner->pile && fan_out(inner) > fan_out(widest) &&
		    outermost_owner(s->table, owner_index(s->table, inner)) ==
			    owner_index(s->table, outer) &&
		    inner->bytes >= outer->bytes / 100 * INNER_PERCENT)
			widest = inner;
	return widest == outer || (outer->type && is_explained(s, outer)) ? outer : widest;
}

/* A framework's root may reach much memory of many types, with no single place to blame. */
static bool is_diffuse(const struct search *s, const struct owner *owner)
{
	const struct group_tree *tree = &s->table->tree;

	if (owner->pile || owner->entries || owner->kind >= OWNER_FIELD)
		return !owner->type;
	return !owner->bulk ||
	       tree->groups[owner->bulk].bytes + group_native(tree, owner->bulk) < owner->bytes / 4;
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
					   .least = s->found->threshold,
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
		if (suspect.counted_as && s->inquiry->growth_of)
			weigh_chunk_growth(&suspect, s->inquiry->growth_of(s->inquiry->context,
									   suspect.counted_as));
		if (suspect_hop(&suspect, suspect.culprit) && !suspect.sites.len)
			suspect_add_makers(&suspect, suspect_hop(&suspect, suspect.culprit)->type);
		drop_parts_of(s->found, &suspect);
		keep(s, &suspect, NULL);
	}
}

static int compare_suspects(const void *left, const void *right)
{
	const struct suspect *a = left, *b = right;

	return COMPARE(b->confidence > UNDECIDED, a->confidence > UNDECIDED) ?: COMPARE(suspect_size(b), suspect_size(a)) ?: strcmp(a->what, b->what);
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
		MAX(inquiry->min_bytes, heap->analysis.graph->managed_bytes / LEAK_SHARE + 1);
	investigate_owners(&search);
	find_at_any_size(&search);
	free(search.taken);
	sampled_nodes_free(&search.sampled);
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
