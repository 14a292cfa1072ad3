/* The lines of the program that create an owner, add to it and remove from it. */
#include "inspector/diagnosis/evidence.h"

#define MAX_SITES_PER_ROLE 3
#define NR_RANKS	   5
#define NEAR_LINES	   5

static void add_site(struct suspect *suspect, const struct site *site, enum use_role role)
{
	u32 alike = 0;

	vec_for_each(known, &suspect->sites) {
		if (known->role != role)
			continue;
		if (++alike == MAX_SITES_PER_ROLE ||
		    (known->line == site->line && !strcmp(known->method, site->method)))
			return;
	}
	vec_push(&suspect->sites, *site);
	vec_last(&suspect->sites).role = role;
}

/* Lower is better. The best site runs repeatedly, and acts on the members' own collection. */
static int rank_of(const struct suspect *suspect, const struct site *site, enum use_role role)
{
	if (site->at_start)
		return NR_RANKS - 1;
	if (role != USE_ADDS)
		return 0;
	return 2 * site_runs_once(suspect->heap, site, ONCE_IN_MAIN) +
	       (site->nested != suspect->grows_within);
}

static void add_sites(struct suspect *suspect, const struct uses *uses, enum use_role found,
		      enum use_role role)
{
	struct u32_vec ranks = {};

	vec_for_each(site, &uses->sites)
		vec_push(&ranks, site->role == found ? rank_of(suspect, site, role) : NR_RANKS);
	for (u32 rank = 0; rank < NR_RANKS; rank++)
		for (size_t i = 0; i < ranks.len; i++)
			if (ranks.items[i] == rank)
				add_site(suspect, &uses->sites.items[i], role);
	vec_free(&ranks);
}

/* The calls that run again and again, if there are any. Those of a static initialiser never do. */
static void add_calls(struct suspect *suspect, const struct uses *calls)
{
	size_t before = suspect->sites.len;

	for (int pass = 0; pass < 3 && suspect->sites.len == before; pass++)
		vec_for_each(site, &calls->sites)
			if (!ends_with(site->method, "cctor") &&
			    !ends_with(site->method, "<clinit>") &&
			    (pass == 2 ||
			     (pass == 1 ? !ends_with(site->method, ".main")
					: !site_runs_once(suspect->heap, site, ONCE_IN_MAIN))))
				add_site(suspect, site, USE_ADDS);
}

/* Among a library's callers, prefer those in the members' own class. */
static void prefer_members_own(struct suspect *suspect, struct uses *calls)
{
	size_t kept = 0;

	vec_for_each(site, &calls->sites)
		if (starts_with(site->method, suspect->type) &&
		    site->method[strlen(suspect->type)] == '.')
			calls->sites.items[kept++] = *site;
	calls->sites.len = kept ?: calls->sites.len;
}

static void find_makers(struct suspect *suspect, const char *type, struct uses *makers)
{
	struct strbuf pattern = {};

	add_bare_name(&pattern, type);
	code_calls_of(suspect->heap, strbuf_text(&pattern), NULL, makers);
	strbuf_free(&pattern);
}

/* How many lines lie between the site and the nearest of @others in its file. */
static u32 distance_to(const struct site *site, const struct uses *others)
{
	u32 least = UINT32_MAX;

	vec_for_each(other, &others->sites)
		if (site->file && other->file && !strcmp(site->file, other->file))
			least = MIN(least,
				    MAX(site->line, other->line) - MIN(site->line, other->line));
	return least;
}

/* Then prefer the calls nearest to where a member is constructed. */
static void prefer_near_makers(struct suspect *suspect, struct uses *calls)
{
	u32 least = NEAR_LINES;
	struct uses makers;
	size_t kept = 0;

	find_makers(suspect, suspect->type, &makers);
	vec_for_each(site, &calls->sites)
		least = MIN(least, distance_to(site, &makers));
	vec_for_each(site, &calls->sites)
		if (distance_to(site, &makers) == least)
			calls->sites.items[kept++] = *site;
	calls->sites.len = kept ?: calls->sites.len;
	uses_free(&makers);
}

void find_calls(struct heap *heap, const struct adder *methods, struct uses *all)
{
	for (u32 i = 0; i < MAX_ADDERS && (methods[i].type || methods[i].method); i++) {
		struct uses calls;

		code_calls_of(heap, methods[i].type, methods[i].method, &calls);
		vec_for_each(site, &calls.sites)
			vec_push(&all->sites, *site);
		uses_free(&calls);
	}
}

void suspect_add_callers(struct suspect *suspect, const struct adder *adders)
{
	struct uses all = {};

	find_calls(suspect->heap, adders, &all);
	prefer_members_own(suspect, &all);
	if (all.sites.len > 1)
		prefer_near_makers(suspect, &all);
	add_calls(suspect, &all);
	suspect->site_is_guess = suspect->sites.len > 1;
	uses_free(&all);
}

static void gather_uses(struct heap *heap, const struct owner *owner, struct uses *all)
{
	if (owner->global)
		code_uses_of_global(heap, owner->global, all);
	all->whole = owner->fields.len;
	vec_for_each(field, &owner->fields) {
		struct uses uses = {};

		code_uses_of_field(heap, field->type, field->field, &uses);
		all->whole &= uses.whole;
		vec_for_each(site, &uses.sites)
			vec_push(&all->sites, *site);
		uses_free(&uses);
	}
}

/* A library's object may be filled by calls whose names do not say so, such as get(). */
static void add_other_calls(struct dossier *d)
{
	vec_for_each(site, &d->uses.sites)
		if (site->role == USE_CALLS && !site->at_start)
			add_site(d->suspect, site, USE_ADDS);
	d->suspect->site_is_guess = d->suspect->sites.len;
}

/* Frees @calls. */
static bool add_making_sites(struct suspect *suspect, struct uses *calls)
{
	size_t count = calls->sites.len;

	add_sites(suspect, calls, USE_CALLS, USE_CREATES);
	suspect->nr_makers += count;
	uses_free(calls);
	return count;
}

bool suspect_add_constructors(struct suspect *suspect, struct type *type)
{
	struct uses calls;

	find_makers(suspect, type_name(suspect->heap, type), &calls);
	return add_making_sites(suspect, &calls);
}

bool suspect_add_making_calls(struct suspect *suspect, const struct adder *makers)
{
	struct uses calls = {};

	find_calls(suspect->heap, makers, &calls);
	return add_making_sites(suspect, &calls);
}

void suspect_add_makers(struct suspect *suspect, struct type *type)
{
	if (type_is_programs(suspect->heap, type) && !(type->flags & TYPE_CHUNK) &&
	    !(suspect->sites.len && vec_last(&suspect->sites).role == USE_CREATES))
		suspect_add_constructors(suspect, type);
}

/* The line to change is where the program uses its own container, and not within that. */
static void gather_uses_of_container(struct dossier *d, struct uses *uses)
{
	struct type *entry = d->table->tree.groups[d->owner->entry].type;

	if (!d->enclosing || !entry ||
	    !(entry->elem_size || type_is_programs(d->table->heap, entry) ||
	      strstr(d->owner->name, "<T>")))
		return;
	gather_uses(d->table->heap, d->enclosing, uses);
}

void find_sites(struct dossier *d)
{
	struct suspect *suspect = d->suspect;
	struct uses outer = {};
	bool is_plain = group_facts(d->table, first_objects(d))->traits & TRAIT_PLAIN;

	gather_uses(suspect->heap, d->owner, &d->uses);
	gather_uses_of_container(d, &outer);
	add_sites(suspect, &outer, USE_ADDS, USE_ADDS);
	add_sites(suspect, &d->uses, USE_ADDS, USE_ADDS);
	if (!suspect->sites.len && !is_plain && d->owner->kind != OWNER_CALL)
		add_other_calls(d);
	vec_for_each(rule, &d->rules) {
		if (suspect->sites.len)
			break;
		suspect_add_callers(suspect, rule->known->adders);
	}
	add_sites(suspect, &d->uses, USE_CREATES, USE_CREATES);
	if (d->owner->pile)
		suspect_add_makers(suspect, d->owner->type);
	add_sites(suspect, &outer, USE_REMOVES, USE_REMOVES);
	add_sites(suspect, &d->uses, USE_REMOVES, USE_REMOVES);
	uses_free(&outer);
}
