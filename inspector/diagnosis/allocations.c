#include "inspector/diagnosis/allocations.h"

#include <math.h>
#include <stdio.h>

#include "inspector/heap/heap.h"
#include "inspector/target/frame.h"
#include "inspector/waits/hangs.h"

/* Symbolising a sample is slow, and more than this many would add little. */
#define MAX_NAMED 256
/* Samples are merged if this many of their frames match. The first may be only a wrapper. */
#define TELLING_PLACES 2

void sampled_nodes_free(struct sampled_nodes *sampled)
{
	vec_free(&sampled->samples.list);
	free(sampled->nodes);
}

static void load_samples(struct heap *heap, struct sampled_nodes *sampled)
{
	struct u64_vec positions = {};
	size_t kept = 0;

	heap->runtime.ops->samples->list(heap, &sampled->samples);
	vec_for_each(sample, &sampled->samples.list) {
		struct object object;

		if (!object_at(heap, sample->address, &object))
			continue;
		vec_push(&positions, object.pos);
		sampled->samples.list.items[kept++] = *sample;
	}
	sampled->samples.list.len = kept;
	sampled->nodes = xcalloc(kept + 1, sizeof(*sampled->nodes));
	graph_find_all(heap->analysis.graph, positions.items, sampled->nodes, kept);
	vec_free(&positions);
}

/* By group: whether it is of the members, or is reached through them. The caller frees it. */
static bool *find_groups(const struct suspect *suspect, const struct ownership *table,
			 const struct owner *owner)
{
	const struct group_tree *tree = &table->tree;
	bool *within = xcalloc(tree->nr_groups, sizeof(*within));

	within[group_of_node(tree, suspect_hop(suspect, suspect->culprit)->node)] = true;
	for (u32 group = 1; group < tree->nr_groups; group++)
		within[group] |= within[tree->groups[group].parent] ||
				 (owner && table->owner_of[group] == owner_index(table, owner) &&
				  table->roles[group] & ROLE_MEMBER);
	return within;
}

static u32 shared_places(const struct allocation *a, const struct allocation *b)
{
	u32 i = 0;

	while (i < MIN(a->nr_places, b->nr_places) && a->places[i].line == b->places[i].line &&
	       !strcmp(a->places[i].function, b->places[i].function) &&
	       !strcmp(a->places[i].file ?: "", b->places[i].file ?: ""))
		i++;
	return i;
}

static bool merge(struct allocation *known, const struct allocation *one)
{
	u32 shared = shared_places(known, one);

	if (known->type_id != one->type_id ||
	    shared < MIN(MAX(known->nr_places, one->nr_places), TELLING_PLACES))
		return false;
	known->nr_places = shared;
	known->samples++;
	known->count += one->count;
	known->bytes += one->bytes;
	known->youngest = MIN(known->youngest, one->youngest);
	known->oldest = MAX(known->oldest, one->oldest);
	return true;
}

static void add_sample(struct suspect *suspect, const struct sampled_nodes *sampled, u32 index)
{
	const struct sample *sample = &sampled->samples.list.items[index];
	u32 group = group_of_node(suspect->tree, sampled->nodes[index]);
	struct allocation one = { .samples = 1, .youngest = sample->age, .oldest = sample->age };
	struct place places[MAX_SAMPLE_PLACES];
	struct heap *heap = suspect->heap;
	struct object object;

	object_at(heap, sample->address, &object);
	one.type = type_name(heap, object.type);
	one.is_member = suspect->type && !strcmp(one.type, suspect->type);
	one.type_id = suspect->tree->groups[group].type->id;
	/* The inverse of its chance to be sampled. */
	one.count = 1 / -expm1(-(double)object.size / sample->interval);
	one.bytes = one.count * object.size;
	one.places = places;
	one.nr_places = heap->runtime.ops->samples->describe(heap, sample, places);
	for (u32 i = 0; i < one.nr_places; i++)
		places[i].file = places[i].file ? basename(places[i].file) : NULL;
	vec_for_each(known, &suspect->allocations)
		if (merge(known, &one))
			return;
	/* A suspect may outlive its heap. */
	for (u32 i = 0; i < one.nr_places; i++)
		places[i] =
			(struct place){ suspect_text(suspect, "%s", places[i].function),
					places[i].file ? suspect_text(suspect, "%s", places[i].file)
						       : NULL,
					places[i].line };
	one.type = suspect_text(suspect, "%s", one.type);
	one.places = arena_copy(&suspect->arena, places, one.nr_places * sizeof(*places));
	vec_push(&suspect->allocations, one);
}

static int compare_allocations(const void *left, const void *right)
{
	const struct allocation *a = left, *b = right;

	return COMPARE(b->is_member, a->is_member) ?: COMPARE(b->bytes, a->bytes) ?: COMPARE(b->oldest, a->oldest);
}

void add_allocation_place(struct strbuf *out, const struct place *place)
{
	strbuf_puts(out, place->function);
	if (place->file && place->line)
		strbuf_printf(out, ", %s:%u", place->file, place->line);
}

/* "40 ms", "3 s" or "12 h", rounded down. */
static struct number_text format_age(double seconds)
{
	struct number_text out;

	if (seconds >= 2)
		return format_duration(seconds * 1000);
	snprintf(out.text, sizeof(out.text), "%u ms", (u32)(seconds * 1000));
	return out;
}

static void add_evidence(struct suspect *suspect, double run_time)
{
	const struct allocation *first = suspect->allocations.items;
	double youngest = first->youngest, oldest = first->oldest;
	struct strbuf text = {};
	u32 samples = 0;

	vec_for_each(allocation, &suspect->allocations) {
		samples += allocation->samples;
		youngest = MIN(youngest, allocation->youngest);
		oldest = MAX(oldest, allocation->oldest);
	}
	if (first->nr_places) {
		strbuf_printf(&text, "Of %u sampled object%s, %u (%s) %s allocated in ", samples,
			      samples == 1 ? "" : "s", first->samples, first->type,
			      first->samples == 1 ? "was" : "were");
		add_allocation_place(&text, first->places);
		strbuf_puts(&text, ". ");
	}
	strbuf_printf(&text, "The sample%s at least %s", samples == 1 ? " is" : "s are",
		      format_age(youngest).text);
	if (strcmp(format_age(youngest).text, format_age(oldest).text) != 0)
		strbuf_printf(&text, " to %s", format_age(oldest).text);
	strbuf_printf(&text, " old, and the heap %s.", format_age(run_time).text);
	suspect_add_evidence(suspect, strbuf_keep(&text, &suspect->arena));
}

/* Take one sample from each equal interval, at a random offset to avoid periodic patterns. */
static void add_samples(struct suspect *suspect, const struct sampled_nodes *sampled,
			const bool *within)
{
	struct u32_vec found = {};
	size_t named;

	for (u32 i = 0; i < sampled->samples.list.len; i++)
		if (sampled->nodes[i] != NO_NODE &&
		    within[group_of_node(suspect->tree, sampled->nodes[i])])
			vec_push(&found, i);
	named = MIN(found.len, MAX_NAMED);
	for (size_t i = 0; i < named; i++) {
		size_t start = i * found.len / named, size = (i + 1) * found.len / named - start;

		add_sample(suspect, sampled, found.items[start + hash_u64(i) % size]);
	}
	vec_free(&found);
}

struct type_totals {
	double count, bytes, sampled_count, sampled_bytes;
};

/* The totals of each type are known exactly, so the sample only divides them among its lines. */
static void scale_to_totals(struct suspect *suspect, const bool *within)
{
	const struct group_tree *tree = suspect->tree;
	struct type_totals *totals = xcalloc(suspect->heap->types.list.len, sizeof(*totals));

	for (u32 group = 1; group < tree->nr_groups; group++) {
		const struct path_group *objects = &tree->groups[group];

		if (!within[group] || !objects->type)
			continue;
		totals[objects->type->id].count += objects->count;
		totals[objects->type->id].bytes += objects->bytes;
	}
	vec_for_each(allocation, &suspect->allocations) {
		totals[allocation->type_id].sampled_count += allocation->count;
		totals[allocation->type_id].sampled_bytes += allocation->bytes;
	}
	vec_for_each(allocation, &suspect->allocations) {
		const struct type_totals *all = &totals[allocation->type_id];

		allocation->count *= all->count / all->sampled_count;
		allocation->bytes *= all->bytes / all->sampled_bytes;
	}
	free(totals);
}

void suspect_add_allocations(struct suspect *suspect, const struct ownership *table,
			     const struct owner *owner, struct sampled_nodes *sampled)
{
	bool *within;

	if (!suspect->heap->runtime.ops->samples || !suspect_hop(suspect, suspect->culprit))
		return;
	if (!sampled->nodes)
		load_samples(suspect->heap, sampled);
	suspect->is_sampled = sampled->samples.list.len;
	within = find_groups(suspect, table, owner);
	add_samples(suspect, sampled, within);
	scale_to_totals(suspect, within);
	free(within);
	vec_sort(&suspect->allocations, compare_allocations);
	if (suspect->allocations.len)
		add_evidence(suspect, sampled->samples.run_time);
}
