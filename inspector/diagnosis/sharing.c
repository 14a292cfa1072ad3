/* Members that several owners hold. A shortest path shows only one of those. */
#include "inspector/diagnosis/ownership.h"
#include "inspector/graph/dominators.h"
#include "inspector/heap/map.h"

/* A larger set is not searched, and keeps the count from its shortest paths. */
#define MAX_MEMBERS (1u << 21)
/* Another owner is judged by this many of its objects at most. */
#define MAX_SAMPLE 4096
/* A prime, so that probes reach every field of an array's structs. */
#define PROBE_STEP  61
#define MAX_SHARERS 4

struct search {
	struct ownership *table;
	struct heap *heap;
	struct owner *owner;
	struct hashmap types;	   /* of the members */
	struct hashmap members;	   /* positions */
	u64 offset;		   /* of the field that leads to them, or NO_SLOT for any */
	const struct type *before; /* of the objects that point to them */
	u64 hits, seen;
};

static bool has_member_type(struct search *s, u64 address, struct object *object)
{
	return object_at(s->heap, address, object) && hashmap_find(&s->types, object->type->id);
}

/* This reads nothing of the dump. */
static bool is_member(const struct search *s, u64 address)
{
	u64 pos = map_pos(s->heap->map, address);

	return pos != NO_POS && hashmap_find(&s->members, pos);
}

static void add_member(void *context, u64 target, u64 offset)
{
	struct search *s = context;
	struct object object;

	if (s->members.len <= MAX_MEMBERS && (s->offset == NO_SLOT || s->offset == offset) &&
	    !is_member(s, target) && has_member_type(s, target, &object))
		hashmap_slot(&s->members, object.pos);
}

/* Some objects that point to members are in another group, as a list's ends are. Add their members too. */
static void add_members_behind(void *context, u64 target, u64 offset)
{
	struct search *s = context;
	struct object object;

	if (object_at(s->heap, target, &object) && object.type == s->before)
		object_for_each_ref(s->heap, &object, add_member, s);
}

static void count_hit(void *context, u64 target, u64 offset)
{
	struct search *s = context;
	struct object object;

	s->hits += s->members.len ? is_member(s, target) : has_member_type(s, target, &object);
}

/* Each look at a target misses the cache, so of a large array only a few are looked at. */
static void probe(void *context, u64 target, u64 offset)
{
	struct search *s = context;

	if (!s->hits && (++s->seen < PROBE_STEP || s->seen % PROBE_STEP == 0))
		count_hit(s, target, offset);
}

static void visit_refs(struct search *s, u32 node, ref_visitor *visit)
{
	struct object object;

	if (!node_is_object(s->heap->analysis.graph, node))
		return;
	node_object(s->heap->analysis.graph, node, &object);
	object_for_each_ref(s->heap, &object, visit, s);
}

static bool has_role(const struct search *s, u32 group, u8 role)
{
	return s->table->owner_of[group] == owner_index(s->table, s->owner) &&
	       (s->table->roles[group] & role);
}

/* The last node of a singly linked list may be reached through a field for its tail. */
static void add_tail(struct search *s)
{
	const struct group_tree *tree = &s->table->tree;
	u32 members = s->owner->members, above = tree->groups[members].parent;

	if (group_is_linked(tree, members) && !tree->groups[members].type->elem_size)
		visit_refs(s, tree->groups[members].last_node, add_member);
	else if (s->before && !s->before->elem_size && group_is_linked(tree, above))
		visit_refs(s, tree->groups[above].last_node, add_members_behind);
}

/* The members themselves, and all of their type that the objects just before them point to. */
static void list_members(struct search *s)
{
	const struct group_tree *tree = &s->table->tree;
	u32 above = tree->groups[s->owner->members].parent;
	const struct type *before = s->before = tree->groups[above].type;

	for (u32 group = 1; group < tree->nr_groups; group++)
		if (has_role(s, group, ROLE_MEMBER))
			for_each_group_node(node, tree, group)
				hashmap_slot(&s->members,
					     wide_get(&s->heap->analysis.graph->pos, node));
	if (before && s->owner->members != s->owner->pile &&
	    group_facts(s->table, s->owner->members)->is_programs &&
	    has_role(s, tree->groups[above].parent, ROLE_WAY) &&
	    s->table->facts[before->id].live > tree->groups[above].count)
		for_each_group_node(node, tree, tree->groups[above].parent)
			visit_refs(s, node, add_members_behind);
	add_tail(s);
	for (u32 group = 1; before && group < tree->nr_groups; group++)
		if (tree->groups[group].type == before && !has_role(s, group, ROLE_MEMBER) &&
		    has_role(s, group, ROLE_IN_PILE | ROLE_WAY))
			for_each_group_node(node, tree, group)
				visit_refs(s, node, add_member);
}

/* Could @group refer to a quarter of the members, and does its first or last object refer to one? */
static bool may_share(struct search *s, u32 group)
{
	const struct path_group *at = &s->table->tree.groups[group];
	u64 least = s->owner->count / 4;

	if (!at->type || s->table->owner_of[group] == owner_index(s->table, s->owner) ||
	    s->table->owners.items[s->table->owner_of[group]].outer ==
		    owner_index(s->table, s->owner) ||
	    (at->type->nr_elem_refs ? at->bytes / 4 < least
				    : !at->type->nr_refs || at->count < least))
		return false;
	s->hits = 0;
	s->seen = 0;
	visit_refs(s, at->first_node, probe);
	if (at->last_node != at->first_node)
		visit_refs(s, at->last_node, probe);
	return s->hits;
}

/* How many references to members @group has, judged by a sample if it is large. */
static u64 count_references(struct search *s, u32 group)
{
	u64 count = s->table->tree.groups[group].count, step = count / MAX_SAMPLE + 1, seen = 0;

	s->hits = 0;
	map_expect_scattered_reads(s->heap, true);
	for_each_group_node(node, &s->table->tree, group)
		if (seen++ % step == 0)
			visit_refs(s, node, count_hit);
	map_expect_scattered_reads(s->heap, false);
	return s->hits * step;
}

static void find_sharers(struct search *s, const struct u32_vec *groups)
{
	struct hashmap references = {};

	vec_for_each(group, groups) {
		u32 other = outermost_owner(s->table, s->table->owner_of[*group]);
		u64 *sum = hashmap_slot(&references, other),
		    half = DIV_ROUND_UP(s->owner->count, 2);
		const struct owner *whole = &s->table->owners.items[other];

		if ((!whole->pile && whole->kind < OWNER_FIELD && !whole->entries) ||
		    *sum >= half ||
		    other == outermost_owner(s->table, owner_index(s->table, s->owner)))
			continue;
		*sum += count_references(s, *group);
		if (*sum >= half && s->owner->sharers.len < MAX_SHARERS)
			vec_push(&s->owner->sharers, other);
	}
	hashmap_free(&references);
}

/* Returns how many objects of the members' types are live. */
static u64 list_types(struct search *s)
{
	u64 live = 0;

	for (u32 group = 1; group < s->table->tree.nr_groups; group++) {
		const struct type *type = s->table->tree.groups[group].type;

		if (has_role(s, group, ROLE_MEMBER) && !(*hashmap_slot(&s->types, type->id))++)
			live += s->table->facts[type->id].live;
	}
	return live;
}

/* A table of strings has them as keys and as values, and only one of the two are the members. */
static u64 offset_of_members(struct search *s)
{
	const struct group_tree *tree = &s->table->tree;
	const struct path_group *members = &tree->groups[s->owner->members];
	struct type *before = tree->groups[members->parent].type;
	struct edge edge = node_edge(s->heap, members->first_node);
	struct field field;

	if (!(members->type->flags & TYPE_STRING) && !members->type->elem_size)
		return NO_SLOT;
	if (edge.kind == EDGE_ELEMENT && !*edge.name)
		return NO_SLOT;
	/* No reference lies at offset 0, so where the field is unknown nothing is added. */
	return edge.kind == EDGE_FIELD && type_find_field(s->heap, before, edge.name, &field)
		       ? field.offset
		       : 0;
}

void owner_find_sharers(struct ownership *table, struct owner *owner)
{
	struct search s = { table, table->heap, owner };
	struct u32_vec groups = {};
	bool may_lack;

	if (owner->sharers_known || !owner->pile || owner->count > MAX_MEMBERS)
		return;
	owner->sharers_known = true;
	may_lack = list_types(&s) > owner->count;
	for (u32 group = 1; (may_lack || owner->shared) && group < table->tree.nr_groups; group++)
		if (may_share(&s, group))
			vec_push(&groups, group);
	if (may_lack || groups.len) {
		s.offset = offset_of_members(&s);
		list_members(&s);
		if (s.members.len <= MAX_MEMBERS) {
			owner->count = s.members.len;
			find_sharers(&s, &groups);
		}
	}
	vec_free(&groups);
	hashmap_free(&s.members);
	hashmap_free(&s.types);
}
