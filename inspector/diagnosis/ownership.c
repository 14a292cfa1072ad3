#include "inspector/diagnosis/ownership.h"

#include "inspector/graph/dominators.h"
#include "inspector/heap/chunks.h"
#include "inspector/heap/type_names.h"

/* Native libraries keep up to about this much for themselves. */
#define LEAST_NATIVE_GLOBAL (32 * MiB)

const struct type_facts *type_facts(struct ownership *table, struct type *type)
{
	struct type_facts *facts = &table->facts[type->id];
	struct library_matches matches = {};

	if (facts->known)
		return facts;
	facts->known = true;
	facts->is_programs = type_is_programs(table->heap, type);
	facts->view = view_find(table->heap, type);
	library_match(table->heap, type, &matches);
	vec_for_each(match, &matches) {
		if ((*match)->field || (*match)->when[0].path)
			continue;
		facts->traits |= (*match)->traits;
		facts->named_by = facts->named_by ?: (*match)->named_by;
	}
	vec_free(&matches);
	return facts;
}

bool group_is_key(struct ownership *table, u32 group)
{
	const char *field = node_edge(table->heap, table->tree.groups[group].first_node).name;

	return !strcasecmp(field + (*field == '_'), "key");
}

static bool is_within(const struct ownership *table, u32 inner, u32 owner)
{
	while (inner && inner != owner)
		inner = table->owners.items[inner].outer;
	return inner;
}

/*
 * A node whose dominator lies outside its owner is retained by nothing else of that owner's. Most
 * nodes are dominated by their parents, so this pass looks at few.
 */
static void sum_retained(struct ownership *table)
{
	const struct heap *heap = table->heap;
	const struct graph *graph = heap->analysis.graph;
	const u32 *idom = heap->analysis.dominators->idom;
	const struct group_tree *tree = &table->tree;

	for (u32 group = 1; group < tree->nr_groups; group++) {
		struct owner *owner = &table->owners.items[table->owner_of[group]];

		if (table->roles[group] & ROLE_ENTRY) {
			owner->retained += group_retained(tree, group);
			owner->native_retained += group_native(tree, group);
		}
	}
#pragma omp parallel for schedule(dynamic, 65536) if (heap_is_large(heap))
	for (u32 node = graph->first_object; node < graph->nr_nodes; node++) {
		struct owner *owner;
		u32 group;

		if (likely(idom[node] == graph->parent[node]))
			continue;
		group = group_of_node(tree, node);
		if (!(table->roles[group] & (ROLE_WAY | ROLE_MEMBER)) ||
		    (table->roles[group] & ROLE_ENTRY) ||
		    is_within(table, table->owner_of[group_of_node(tree, idom[node])],
			      table->owner_of[group]))
			continue;
		owner = &table->owners.items[table->owner_of[group]];
		__atomic_fetch_add(&owner->retained, node_retained(heap, node), __ATOMIC_RELAXED);
		__atomic_fetch_add(&owner->native_retained, node_native(heap, node),
				   __ATOMIC_RELAXED);
		if (table->roles[group] & ROLE_MEMBER)
			__atomic_fetch_add(&owner->shared, node_retained(heap, node),
					   __ATOMIC_RELAXED);
	}
}

/* An outer owner retains at least as much as each of its inner owners. */
static void pass_outward(struct ownership *table)
{
	for (size_t i = table->owners.len; --i;) {
		const struct owner *inner = &table->owners.items[i];
		struct owner *outer = &table->owners.items[inner->outer];

		if (!inner->outer || outer->retained >= owner_size(inner))
			continue;
		outer->shared += owner_size(inner) - outer->retained;
		outer->retained = owner_size(inner);
		outer->native_retained = owner_native(inner);
	}
}

static void sum_bytes(struct ownership *table)
{
	for (u32 group = 1; group < table->tree.nr_groups; group++) {
		u64 bytes = table->tree.groups[group].bytes;

		for (u32 owner = table->owner_of[group]; owner;
		     owner = table->owners.items[owner].outer) {
			table->owners.items[owner].bytes += bytes;
			if (group_is_native(&table->tree, group))
				table->owners.items[owner].native_bytes += bytes;
		}
	}
}

static void drop_ownership(struct heap *heap)
{
	struct ownership *table = heap->analysis.ownership;

	vec_for_each(owner, &table->owners) {
		vec_free(&owner->fields);
		vec_free(&owner->sharers);
	}
	vec_free(&table->owners);
	free(table->owner_of);
	free(table->roles);
	free(table->facts);
	strmap_free(&table->by_name);
	arena_free(&table->arena);
	group_tree_free(&table->tree);
}

int heap_ownership(struct heap *heap, struct error *err)
{
	struct ownership *table = arena_alloc(&heap->arena, sizeof(*table));
	int ret = heap_dominators(heap, err);

	if (ret || heap->analysis.ownership)
		return ret;
	ret = group_tree_init(&table->tree, heap, err);
	if (ret)
		return ret;
	table->heap = heap;
	table->owner_of = xcalloc(table->tree.nr_groups, sizeof(*table->owner_of));
	table->roles = xcalloc(table->tree.nr_groups, sizeof(*table->roles));
	/* Types that are met later have no objects, and so no group. */
	table->facts = xcalloc(heap->types.list.len, sizeof(*table->facts));
	heap->analysis.ownership = table;
	heap_on_close(heap, drop_ownership);

	for (u32 group = 1; group < table->tree.nr_groups; group++)
		if (table->tree.groups[group].type)
			table->facts[table->tree.groups[group].type->id].live +=
				table->tree.groups[group].count;
	assign_owners(table);
	choose_members(table);
	sum_bytes(table);
	sum_retained(table);
	pass_outward(table);
	return 0;
}

static int compare_owners(const void *a, const void *b, void *context)
{
	const struct owner *owners = context, *x = &owners[load32(a)], *y = &owners[load32(b)];

	return COMPARE(owner_size(y), owner_size(x)) ?: strcmp(x->name, y->name);
}

const struct root *owner_root(const struct ownership *table, const struct owner *owner)
{
	const struct path_group *groups = table->tree.groups;

	return node_root(table->heap->analysis.graph, groups[groups[owner->entry].root].first_node);
}

static bool is_overhead(const struct ownership *table, const struct owner *owner)
{
	const struct root *root = owner_root(table, owner);

	return root_is_runtimes_native(root) ||
	       ((root->flags & ROOT_NATIVE) && root->form != FORM_FIELD &&
		owner_size(owner) < LEAST_NATIVE_GLOBAL);
}

void owners_by_size(const struct ownership *table, struct u32_vec *order)
{
	vec_reserve(order, table->owners.len);
	vec_for_each(owner, &table->owners)
		if (owner_size(owner) && !is_overhead(table, owner))
			vec_push(order, owner_index(table, owner));
	qsort_r(order->items, order->len, sizeof(u32), compare_owners, table->owners.items);
}

u64 owner_chunk_bytes(const struct ownership *table, const struct owner *owner)
{
	if (heap_is_chunks(table->heap))
		return owner->bytes;
	return owner->native_bytes;
}

static int compare_by_native(const void *a, const void *b, void *context)
{
	const struct ownership *table = context;
	const struct owner *x = &table->owners.items[load32(a)],
			   *y = &table->owners.items[load32(b)];

	return COMPARE(owner_chunk_bytes(table, y), owner_chunk_bytes(table, x))
		       ?: strcmp(x->name, y->name);
}

void owners_by_native(const struct ownership *table, struct u32_vec *order)
{
	vec_reserve(order, table->owners.len);
	vec_for_each(owner, &table->owners)
		if (owner_chunk_bytes(table, owner) && !owner->outer)
			vec_push(order, owner_index(table, owner));
	qsort_r(order->items, order->len, sizeof(u32), compare_by_native, (void *)table);
}

static int compare_shares(const void *a, const void *b)
{
	const struct owner_share *x = a, *y = b;

	return COMPARE(y->bytes, x->bytes) ?: strcmp(x->owner->name, y->owner->name);
}

void owners_of_types(const struct ownership *table, const bool *selected,
		     struct owner_shares *shares)
{
	struct hashmap row_of = {};

	for (u32 index = 1; index < table->tree.nr_groups; index++) {
		const struct path_group *group = &table->tree.groups[index];
		u32 owner = outermost_owner(table, table->owner_of[index]);
		u64 row;

		if (!group->type || !selected[group->type->id])
			continue;
		row = hashmap_index(&row_of, owner, shares->len);
		if (row == shares->len)
			vec_push(shares, (struct owner_share){ &table->owners.items[owner] });
		shares->items[row].count += group->count;
		shares->items[row].bytes += group->bytes;
	}
	hashmap_free(&row_of);
	vec_sort(shares, compare_shares);
}
