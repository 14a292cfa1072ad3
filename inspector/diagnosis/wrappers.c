/* The native memory of a suspect, and the managed objects that wrap it. */
#include "inspector/diagnosis/suspects.h"

#include "inspector/diagnosis/predicates.h"
#include "inspector/native/native.h"
#include "inspector/stats/resident.h"
#include "inspector/target/module.h"

/* A sentence mentions native memory if that is this part of what the suspect retains. */
#define NOTABLE_SHARE		4
#define MOSTLY_RESIDENT_PERCENT 60

const struct library_type *known_wrapper(struct heap *heap, const struct object *example)
{
	const struct library_type *found = NULL;
	struct library_matches matches = {};

	library_match(heap, example->type, &matches);
	vec_for_each(match, &matches)
		if (!found && ((*match)->traits & TRAIT_WRAPPER) &&
		    meets_all(heap, example, (*match)->when, MAX_CONDITIONS))
			found = *match;
	vec_free(&matches);
	return found;
}

const char *wrapper_fix(struct suspect *suspect, const struct object *example)
{
	const struct library_type *known = known_wrapper(suspect->heap, example);
	struct strbuf name = {};

	if (known && known->release)
		return known->release;
	add_short_name(&name, type_name(suspect->heap, example->type));
	return suspect_text(suspect, "Dispose or close each %s when it is no longer needed.",
			    strbuf_keep(&name, &suspect->arena));
}

void suspect_add_residency(struct suspect *suspect, const struct residency *residency)
{
	u64 percent =
		100.0 * residency_bytes(residency) / MAX(residency->small + residency->large, 1);

	if (percent >= MOSTLY_RESIDENT_PERCENT)
		return;
	if (resident_is_measured(suspect->heap->target))
		suspect_add_evidence(suspect,
				     suspect_text(suspect,
						  "About %" PRIu64 "%% of that memory is resident.",
						  percent));
	else
		suspect_add_evidence(
			suspect,
			suspect_text(suspect,
				     "About %" PRIu64
				     "%% of that memory is all zeros, and may not be resident.",
				     100 - percent));
}

static void weigh_chunks(struct suspect *suspect, const struct owner *owner)
{
	const struct ownership *table = suspect->heap->analysis.ownership;
	const struct graph *graph = suspect->heap->analysis.graph;
	u32 outermost = outermost_owner(table, owner_index(table, owner));
	struct residency residency = {};
	struct object chunk;

	for (u32 node = graph->tier_end[TIER_LOOSE]; node < graph->nr_nodes; node++) {
		if (outermost_owner(table, table->owner_of[group_of_node(&table->tree, node)]) !=
		    outermost)
			continue;
		node_object(graph, node, &chunk);
		residency_add(&residency, suspect->heap, &chunk);
	}
	suspect_add_residency(suspect, &residency);
}

static bool hop_is_native(const struct suspect *suspect, int hop)
{
	return suspect_hop(suspect, hop) && (suspect_hop(suspect, hop)->type->flags & TYPE_NATIVE);
}

/* From the culprit on. If there is none, it is past the end of the trail. */
static int first_native_hop(const struct suspect *suspect)
{
	int hop = suspect->culprit;

	while (suspect_hop(suspect, hop) && !hop_is_native(suspect, hop))
		hop++;
	return hop;
}

static bool is_plumbing(struct suspect *suspect, int hop)
{
	struct type *type = suspect_hop(suspect, hop)->type;
	const struct type_facts *facts = type_facts(suspect->heap->analysis.ownership, type);

	return type->elem_size || facts->view || (facts->traits & (TRAIT_PART | TRAIT_CLOSURE));
}

/* The library's object that the program uses: a GZipStream, and not the handle inside it. */
static int find_wrapper(struct suspect *suspect)
{
	int end = first_native_hop(suspect), wrapper = NO_HOP;
	bool is_known = false;
	struct object example;

	for (int hop = end - 1; suspect_hop(suspect, end) && hop >= suspect->culprit; hop--) {
		hop_object(suspect, hop, &example);
		if (type_is_programs(suspect->heap, example.type))
			return wrapper == NO_HOP ? hop : wrapper;
		if (known_wrapper(suspect->heap, &example))
			is_known = true;
		else if (is_known || is_plumbing(suspect, hop))
			continue;
		wrapper = hop;
	}
	return wrapper;
}

static bool holds_files(struct suspect *suspect)
{
	return !strcmp(type_name(suspect->heap, vec_last(&suspect->hops).type), MAPPED_FILE);
}

/* It takes many mappings, or growth, for mapped files to be a leak. */
static bool clear_few_files(struct suspect *suspect)
{
	if (!holds_files(suspect) || suspect->confidence > UNDECIDED ||
	    vec_last(&suspect->hops).count >= MANY_OBJECTS ||
	    suspect->retained > suspect->native / NOTABLE_SHARE)
		return false;
	suspect->harmless = true;
	suspect->shape_name = "mapped-file";
	suspect->what = suspect_text(suspect, "%s has mapped %s of files", suspect->owner,
				     format_bytes(suspect->native).text);
	suspect->fix = "None is needed: the kernel can drop a file's pages, and read them again.";
	return true;
}

static const char *describe_size(struct suspect *suspect)
{
	bool mapped = holds_files(suspect);

	return suspect_text(suspect, "%s of %s", format_bytes(suspect->native).text,
			    mapped ? "mapped files, outside the heap" : "native memory");
}

/* A library's class may keep native memory and have no way to release it, as a CultureInfo does. */
static bool can_be_disposed(struct suspect *suspect, const struct object *wrapper)
{
	struct object chunk;

	return type_is_programs(suspect->heap, wrapper->type) ||
	       known_wrapper(suspect->heap, wrapper) ||
	       (hop_object(suspect, first_native_hop(suspect), &chunk) &&
		(*chunk_place(suspect->heap, chunk.pos) & CHUNK_OWNED));
}

static void describe_native(struct suspect *suspect)
{
	const char *size = describe_size(suspect), *name;
	int wrapper = find_wrapper(suspect);
	struct object example;
	bool one;

	if (!hop_object(suspect, wrapper, &example)) {
		suspect->what = suspect_text(suspect, "%s: %s", suspect->what, size);
		return;
	}
	one = suspect_hop(suspect, wrapper)->count == 1;
	name = type_name(suspect->heap, example.type);
	if (ends_with(suspect->what, name))
		suspect->what = suspect_text(suspect, "%s, which own%s %s", suspect->what,
					     one ? "s" : "", size);
	else
		suspect->what = suspect_text(suspect, "%s; %s %s there own%s %s", suspect->what,
					     one ? "one" : hop_count(suspect, wrapper), name,
					     one ? "s" : "", size);
	if (!one && !suspect->fix_is_whole && can_be_disposed(suspect, &example))
		suspect->fix = suspect_text(suspect, "%s %s", suspect->fix,
					    wrapper_fix(suspect, &example));
}

static void describe_global(struct suspect *suspect)
{
	const struct module *module = module_at(suspect->heap->target, suspect->root->address);

	if (module && !strstr(suspect->what, module->name))
		suspect->what = suspect_text(suspect, "in %s, %s", module->name, suspect->what);
	suspect->fix =
		"A native library keeps this. Look for its objects that the program creates and never frees, or for a cache that it lets you limit.";
}

void suspect_split_native(struct suspect *suspect, const struct owner *owner)
{
	if (suspect->native || !suspect_hop(suspect, suspect->culprit))
		return;
	for (int hop = MAX(suspect->holder, 0); suspect_hop(suspect, hop); hop++)
		suspect->native = MAX(suspect->native, suspect_hop(suspect, hop)->native);
	if (owner && suspect->retained >= owner_size(owner))
		suspect->native = MAX(suspect->native, owner_native(owner));
	suspect->native = MIN(suspect->native, suspect->retained);
	suspect->retained -= suspect->native;
	if (suspect->harmless || suspect->native < suspect_size(suspect) / NOTABLE_SHARE ||
	    !suspect->native || (owner && clear_few_files(suspect)))
		return;
	if ((suspect->root->flags & ROOT_NATIVE) && suspect->root->form != FORM_FIELD)
		describe_global(suspect);
	else
		describe_native(suspect);
	if (owner)
		weigh_chunks(suspect, owner);
}
