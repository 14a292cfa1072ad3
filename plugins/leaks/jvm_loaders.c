/*
 * Class loaders that should be gone: one that was closed, many that have each loaded the same
 * class, or a crowd of them. Any instance of a class keeps its loader, and so all the loader's
 * classes and statics. Much of that lies outside the heap, so this is a finding at any size.
 */
#include "inspector/graph/dominators.h"
#include "plugins/leaks/metadata.h"
#include "plugins/runtimes/hotspot/java/java.h"

#define CLASS  "java.lang.Class"
#define LOADER "java.lang.ClassLoader"

/* A server may well run a few applications that bring the same library. */
#define MANY_COPIES 5
/*
 * It is a likely leak at this many times MANY_COPIES or MANY_LOADERS, or with this many closed
 * loaders.
 */
#define SURE_FACTOR 4
#define SURE_CLOSED 2

static bool is_inside(struct heap *heap, struct type *type)
{
	return type->keeps || type_is(heap, type, LOADER) || type_is(heap, type, CLASS);
}

/* Tomcat clears the resources of a loader when it stops its application. */
static bool is_running(struct heap *heap, const struct object *mirror)
{
	struct object loader, resources;

	return object_get_object(heap, mirror, "classLoader", &loader) &&
	       type_is(heap, loader.type, "org.apache.catalina.loader.WebappClassLoaderBase") &&
	       object_get_object(heap, &loader, "resources", &resources);
}

/* The nodes of the live classes that are named @name, if they are many. */
static void find_copies(struct heap *heap, const char *name, struct u32_vec *nodes)
{
	struct u64_vec positions = {};
	struct object mirror;
	size_t kept = 0;

	for_each_type(type, heap)
		if (type->keeps && !strcmp(type_name(heap, type), name) &&
		    object_at(heap, type->keeps, &mirror) && !is_running(heap, &mirror))
			vec_push(&positions, mirror.pos);
	if (positions.len >= MANY_COPIES) {
		vec_reserve(nodes, positions.len);
		graph_find_all(heap->analysis.graph, positions.items, nodes->items, positions.len);
		for (size_t i = 0; i < positions.len; i++)
			if (nodes->items[i] != NO_NODE &&
			    !strcmp(type_name(heap,
					      node_type(heap->analysis.graph, nodes->items[i])),
				    CLASS))
				nodes->items[kept++] = nodes->items[i];
	}
	nodes->len = kept >= MANY_COPIES ? kept : 0;
	vec_free(&positions);
}

static const char *most_copied(struct heap *heap)
{
	struct strmap copies = {};
	const char *most = "";
	u64 best = 0;

	for_each_type(type, heap) {
		const char *name = type->keeps && type->count ? type_name(heap, type) : NULL;
		u64 count = name ? ++strmap_add(&copies, name)->value : 0;

		/* Types come in no fixed order, so the name settles a tie. */
		if (name && (count > best || (count == best && strcmp(name, most) < 0))) {
			most = name;
			best = count;
		}
	}
	strmap_free(&copies);
	return most;
}

static void find_closed(struct suspect *suspect, struct u32_vec *nodes)
{
	struct heap *heap = suspect->heap;
	struct object loader;
	size_t kept = 0;

	suspect_find_nodes(suspect, "java.net.URLClassLoader", nodes);
	vec_for_each(node, nodes) {
		node_object(heap->analysis.graph, *node, &loader);
		if (java_loader_is_closed(heap, &loader))
			nodes->items[kept++] = *node;
	}
	nodes->len = kept;
}

/* A class without instances is no type of the heap, so here it is the loaders that are counted. */
static void find_crowd(struct suspect *suspect, struct u32_vec *nodes)
{
	struct heap *heap = suspect->heap;
	size_t kept = 0;

	suspect_find_nodes(suspect, LOADER, nodes);
	/* Up to JDK 17, reflection makes one for each method that it calls often; Clojure for each form. */
	vec_for_each(node, nodes) {
		const char *name = type_name(heap, node_type(heap->analysis.graph, *node));

		if (!ends_with(name, ".reflect.DelegatingClassLoader") &&
		    strcmp(name, "clojure.lang.DynamicClassLoader") != 0)
			nodes->items[kept++] = *node;
	}
	nodes->len = kept >= MANY_LOADERS ? kept : 0;
}

/* The bytes that would be freed with the loaders of @nodes. */
static u64 retained_by_loaders(struct heap *heap, const struct u32_vec *nodes)
{
	struct hashmap seen = {};
	u64 sum = 0;

	vec_for_each(node, nodes) {
		u32 top = *node, above;

		while (node_is_object(heap->analysis.graph,
				      above = heap->analysis.dominators->idom[top]) &&
		       is_inside(heap, node_type(heap->analysis.graph, above)) &&
		       node_retained(heap, above) < 2 * node_retained(heap, top) + MiB)
			top = above;
		if (!(*hashmap_slot(&seen, top))++)
			sum += node_retained(heap, top);
	}
	hashmap_free(&seen);
	return sum;
}

static int compare_nodes(const void *a, const void *b)
{
	return COMPARE(load32(a), load32(b));
}

/* Each loader has at least one class. */
static void add_metaspace(struct suspect *suspect)
{
	u64 classes = 0;

	for_each_type(type, suspect->heap)
		if (type->count && !strcmp(type_name(suspect->heap, type), CLASS))
			classes += type->count;
	suspect_add_metadata(suspect, suspect->count, classes);
}

/* One of the loaders may be in use, so follow one from the middle. */
static bool describe(struct suspect *suspect, struct u32_vec *nodes, const char *which, size_t sure)
{
	int last, inside;
	const char *owner;

	vec_sort(nodes, compare_nodes);
	last = inside = suspect_trace(suspect, nodes->items[nodes->len / 2], NO_HOP);
	while (inside && is_inside(suspect->heap, suspect_hop(suspect, inside - 1)->type))
		inside--;
	owner = hop_owner(suspect, inside);
	suspect_blame(suspect, inside, inside);
	suspect->count = nodes->len;
	suspect->confidence = nodes->len >= sure ? LIKELY : UNDECIDED;
	suspect->owner = owner;
	suspect->retained = retained_by_loaders(suspect->heap, nodes);
	suspect->what =
		suspect_text(suspect, "%s class loader%s %s cannot be unloaded: %s holds a %s",
			     format_count(nodes->len).text, nodes->len == 1 ? "" : "s", which,
			     owner, suspect->type);
	suspect->fix = suspect_text(
		suspect, "When a loader is no longer needed, drop the reference to it from %s.",
		owner);
	suspect_suggest(suspect, "why", last);
	if (suspect->count >= MANY_LOADERS)
		add_metaspace(suspect);
	return true;
}

static size_t count_closed(struct suspect *suspect)
{
	struct u32_vec nodes = {};
	size_t count;

	find_closed(suspect, &nodes);
	count = nodes.len;
	vec_free(&nodes);
	return count;
}

static bool match_copies(struct suspect *suspect, const char *name)
{
	struct u32_vec nodes = {};
	bool found;

	find_copies(suspect->heap, name, &nodes);
	found = nodes.len &&
		describe(suspect, &nodes, suspect_text(suspect, "with a copy each of %s", name),
			 count_closed(suspect) >= SURE_CLOSED ? MANY_COPIES
							      : SURE_FACTOR * MANY_COPIES);
	vec_free(&nodes);
	return found;
}

static bool match_loaders(struct suspect *suspect)
{
	if (hop_find(suspect, 0, CLASS) == NO_HOP)
		return false;
	for (int hop = 0; suspect_hop(suspect, hop); hop++) {
		struct type *type = suspect_hop(suspect, hop)->type;

		if (type->keeps && match_copies(suspect, type_name(suspect->heap, type)))
			return true;
	}
	return false;
}

static bool find_loaders(struct suspect *suspect)
{
	struct u32_vec closed = {}, crowd = {};
	bool found;

	find_closed(suspect, &closed);
	found = match_copies(suspect, most_copied(suspect->heap)) ||
		(closed.len && describe(suspect, &closed, "closed by the program", SURE_CLOSED));
	if (!found) {
		find_crowd(suspect, &crowd);
		found = crowd.len &&
			describe(suspect, &crowd, "and their classes", SURE_FACTOR * MANY_LOADERS);
	}
	vec_free(&closed);
	vec_free(&crowd);
	return found;
}

static const struct leak_ops jvm_loaders_leak = {
	.name = "unloadable-code",
	.rank = RANK_CAUSE,
	.match = match_loaders,
	.find = find_loaders,
};
REGISTER_LEAK(jvm_loaders_leak);
