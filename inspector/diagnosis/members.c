/* The members of an owner: the first objects behind its pile that mean something to the reader. */
#include "inspector/diagnosis/ownership.h"
#include "inspector/graph/dominators.h"
#include "inspector/heap/type_names.h"

#define MAX_WAY 48

struct chooser {
	struct ownership *table;
	const struct group_tree *tree;
	u64 *own; /* by group: the bytes that it leads to within its owner, and the owners in its members */
};

static const struct path_group *group_at(const struct chooser *c, u32 group)
{
	return &c->tree->groups[group];
}

static void sum_own(struct chooser *c)
{
	const struct ownership *table = c->table;

	for (u32 group = c->tree->nr_groups - 1; group; group--) {
		u32 above = group_at(c, group)->parent, owner = table->owner_of[group];

		c->own[group] += group_at(c, group)->bytes;
		if (owner == table->owner_of[above] || (table->owners.items[owner].outer && above))
			c->own[above] += c->own[group];
	}
}

/* Among equals the name decides, so that a core and an hprof file of one heap agree. */
static u32 heaviest_child(const struct chooser *c, u32 group, u64 least_count)
{
	struct heap *heap = c->table->heap;
	u32 best = NO_GROUP;

	for_each_child_group(child, c->tree, group) {
		if (c->table->owner_of[child] != c->table->owner_of[group] ||
		    group_at(c, child)->count < least_count)
			continue;
		if (!best || c->own[child] > c->own[best] ||
		    (c->own[child] == c->own[best] &&
		     strcmp(type_name(heap, group_at(c, child)->type),
			    type_name(heap, group_at(c, best)->type)) < 0))
			best = child;
	}
	return best;
}

/* From the worst to the best. */
enum meaning {
	MEANS_NOTHING,
	MEANS_PART,
	MEANS_COLLECTION,
	MEANS_LIBRARY, /* a library's own type, a string, or an array of numbers */
	MEANS_NODE,    /* the program's, but the link of a list or a tree */
	MEANS_PROGRAM,
};

static enum meaning meaning_of(struct chooser *c, u32 group)
{
	const struct type_facts *facts = group_facts(c->table, group);
	struct type *type = group_at(c, group)->type;

	if ((facts->traits & TRAIT_CLOSURE) && !(facts->traits & TRAIT_CALL))
		return MEANS_PART;
	if (facts->traits & TRAIT_MEMBER)
		return MEANS_PROGRAM;
	if (facts->is_programs)
		return group_is_linked(c->tree, group) ? MEANS_NODE : MEANS_PROGRAM;
	if (facts->view && facts->view->noun)
		return MEANS_COLLECTION;
	if (type->nr_elem_refs)
		return MEANS_NOTHING;
	return facts->view || (facts->traits & (TRAIT_PART | TRAIT_NAMELESS)) ? MEANS_PART
									      : MEANS_LIBRARY;
}

/* The heaviest group of the program's objects beside @group, with one for most of its objects. */
static u32 programs_beside(struct chooser *c, u32 group)
{
	u32 best = NO_GROUP;

	for_each_child_group(other, c->tree, group_at(c, group)->parent) {
		u64 count = group_at(c, other)->count;

		if (other != group && c->table->owner_of[other] == c->table->owner_of[group] &&
		    count > group_at(c, group)->count / 2 &&
		    count < group_at(c, group)->count * 2 &&
		    (!best || c->own[other] > c->own[best]) &&
		    meaning_of(c, other) == MEANS_PROGRAM)
			best = other;
	}
	return best;
}

/* Between a table's keys and values, prefer the program's own type, even if it is smaller. */
static void look_beside(struct chooser *c, struct owner *owner, enum meaning best)
{
	u32 group = owner->members, other;

	while (!(other = programs_beside(c, group)) && group != owner->pile)
		group = group_at(c, group)->parent;
	if (!other)
		return;
	if (best >= MEANS_LIBRARY && group_is_key(c->table, other))
		owner->key = group_at(c, other)->type;
	else if (best < MEANS_NODE)
		owner->members = other;
}

static bool is_nested_in_declarer(struct chooser *c, const struct owner *owner, struct type *type)
{
	struct strbuf name = {}, outer = {};
	bool nested = owner->fields.len;

	if (nested) {
		add_bare_name(&name, type_name(c->table->heap, type));
		add_bare_name(&outer, type_name(c->table->heap, owner->fields.items[0].type));
		nested = name.len > outer.len &&
			 starts_with(strbuf_text(&name), strbuf_text(&outer)) &&
			 strchr("+$", name.items[outer.len]);
	}
	strbuf_free(&name);
	strbuf_free(&outer);
	return nested;
}

/* A custom container's entry is also a type of the program, but its payload is more useful. */
static void look_beyond(struct chooser *c, struct owner *owner)
{
	u64 count = group_at(c, owner->members)->count;
	u32 next = heaviest_child(c, owner->members, count - count / 4);

	if (!next || group_at(c, next)->count > count + count / 4 ||
	    meaning_of(c, next) != MEANS_PROGRAM)
		return;
	if (is_nested_in_declarer(c, owner, group_at(c, owner->members)->type))
		owner->members = next;
	else
		owner->with = group_at(c, next)->type;
}

/* Follow a table's values, unless its keys are of the program's own type. */
static u32 next_on_way(struct chooser *c, u32 group, u64 least_count)
{
	u32 best = heaviest_child(c, group, least_count);

	if (!best || group_facts(c->table, best)->is_programs || !group_is_key(c->table, best))
		return best;
	for_each_child_group(other, c->tree, group)
		if (other != best && group_at(c, other)->count > group_at(c, best)->count / 2 &&
		    c->table->owner_of[other] == c->table->owner_of[group] &&
		    c->own[other] > c->own[best] / 16 &&
		    group_at(c, other)->type != group_at(c, group)->type &&
		    !group_is_key(c->table, other))
			return other;
	return best;
}

/* The way from the pile to most of its memory, as long as there is an object for most entries. */
static void choose_on_way(struct chooser *c, struct owner *owner)
{
	enum meaning best = MEANS_NOTHING;
	u32 group = owner->pile, first = 0;
	u64 entries = group_at(c, group)->count;

	owner->members = group;
	for (int i = 0; group && i < MAX_WAY;
	     i++, group = next_on_way(c, group, MAX(entries / 8, MANY_OBJECTS))) {
		enum meaning meaning = meaning_of(c, group);
		u64 count = group_at(c, group)->count;

		/* Past a meaningful type, a larger group is its contents, not the members. */
		if (best >= MEANS_LIBRARY && count >= 4 * entries)
			break;
		/* A primitive array directly in a collection is just its storage. */
		if (group_at(c, group)->type->elem_size && meaning == MEANS_LIBRARY && i &&
		    meaning_of(c, group_at(c, group)->parent) == MEANS_COLLECTION)
			break;
		if (best < MEANS_LIBRARY)
			entries = MAX(entries, count);
		if (meaning > best) {
			best = meaning;
			owner->members = group;
		}
		if (!first && meaning >= MEANS_LIBRARY)
			first = group;
		if (best == MEANS_PROGRAM)
			break;
	}
	if (first && first != owner->members && !group_is_chunks(c->tree, first) &&
	    group_at(c, first)->count == group_at(c, owner->members)->count)
		owner->via = group_at(c, first)->type;
	if (!owner->via && best < MEANS_PROGRAM)
		look_beside(c, owner, best);
	else if (!owner->via)
		look_beyond(c, owner);
}

static bool derives_from(struct heap *heap, struct type *type, struct type *base)
{
	for (int i = 0; type && i < MAX_BASE_TYPES; i++, type = type_detail(heap, type)->parent)
		if (type == base || !strcmp(type_name(heap, type), type_name(heap, base)))
			return true;
	return false;
}

/* Members of several subtypes are counted under the program's class that they all derive from. */
static struct type *common_type(struct chooser *c, u32 members)
{
	struct heap *heap = c->table->heap;
	const struct graph *graph = heap->analysis.graph;
	struct type *common = group_at(c, members)->type;
	u32 slot = node_slot(graph, group_at(c, members)->first_node);

	if (!group_facts(c->table, members)->is_programs)
		return common;
	for_each_child_group(other, c->tree, group_at(c, members)->parent) {
		struct type *base = common;

		if (node_slot(graph, group_at(c, other)->first_node) != slot)
			continue;
		for (int i = 0; i < MAX_BASE_TYPES && base && type_is_programs(heap, base) &&
				!derives_from(heap, group_at(c, other)->type, base);
		     i++)
			base = type_detail(heap, base)->parent;
		if (base && type_is_programs(heap, base))
			common = base;
	}
	return common;
}

/* A collection of numbers or structs has entries, but no objects for them. */
static u64 count_entries(struct chooser *c, u32 group)
{
	struct heap *heap = c->table->heap;
	const struct view_ops *view = group_facts(c->table, group)->view;
	struct object collection;
	u64 sum = 0, count;

	for_each_group_node(node, c->tree, group) {
		node_object(heap->analysis.graph, node, &collection);
		sum += view_count(heap, view, &collection, &count) ? count : 0;
	}
	return sum;
}

/* Follow the owner's memory down to its pile, or else as far as most of it goes. */
static void choose_for(struct chooser *c, struct owner *owner)
{
	u32 group = owner->entry, last = 0, collection = 0;
	u64 most = c->own[group] / 2;

	if (!group_at(c, group)->type)
		group = heaviest_child(c, group, 0);
	for (; group; group = heaviest_child(c, group, 0)) {
		if (c->table->roles[group] & ROLE_PILE) {
			/* Some of a table's entries may be reached one by one, and some by several ways. */
			if (c->own[group] >= most / 2 || collection)
				owner->pile = group;
			break;
		}
		if (last && !collection &&
		    (c->own[group] < most ||
		     group_is_native(c->tree, group) > group_is_native(c->tree, last)))
			break;
		last = c->own[group] >= most || !last ? group : last;
		if (!collection && meaning_of(c, group) == MEANS_COLLECTION &&
		    c->own[group] >= most)
			collection = group;
	}
	if (owner->pile) {
		u64 all = group_at(c, owner->entry)->count,
		    used = group_at(c, group_at(c, owner->pile)->parent)->count;

		/* Empty collections do not count as holders. */
		if (owner->pile != owner->entry && used < all && all <= owner->holders)
			owner->holders -= all - used;
		choose_on_way(c, owner);
		owner->type = common_type(c, owner->members);
	} else if (last) {
		owner->bulk = collection ?: last;
		owner->type = group_at(c, owner->bulk)->type;
		owner->count = group_at(c, owner->bulk)->count;
		owner->entries = collection ? count_entries(c, collection) : 0;
	}
}

static void mark_way(struct chooser *c, u32 group)
{
	u8 *roles = c->table->roles;

	while (!(roles[group] & ROLE_ENTRY)) {
		group = group_at(c, group)->parent;
		if (roles[group] & (ROLE_WAY | ROLE_MEMBER))
			return;
		roles[group] |= ROLE_WAY;
	}
}

/* Strings and arrays are everywhere, so only those count that are held by a field of the same name. */
static bool is_member(struct chooser *c, const struct owner *owner, u32 group)
{
	struct heap *heap = c->table->heap;
	struct type *type = group_at(c, group)->type;
	struct edge edge, usual;

	if (group_facts(c->table, owner->members)->is_programs)
		return group_facts(c->table, group)->is_programs &&
		       derives_from(heap, type, owner->type);
	if (type != owner->type)
		return false;
	if (!type->elem_size && !(type->flags & TYPE_STRING))
		return true;
	edge = node_edge(heap, group_at(c, group)->first_node);
	usual = node_edge(heap, group_at(c, owner->members)->first_node);
	return edge.kind == usual.kind && edge.declarer == usual.declarer &&
	       !strcmp(edge.name, usual.name);
}

/* Every member counts, by whichever way within the owner it is reached. */
static void count_members(struct chooser *c)
{
	struct ownership *table = c->table;

	for (u32 group = 1; group < c->tree->nr_groups; group++) {
		struct owner *owner = &table->owners.items[table->owner_of[group]];

		if (!owner->pile || !group_at(c, group)->type || !is_member(c, owner, group))
			continue;
		table->roles[group] |= ROLE_MEMBER;
		owner->count += group_at(c, group)->count;
		mark_way(c, group);
	}
}

void choose_members(struct ownership *table)
{
	struct chooser c = { table, &table->tree, xcalloc(table->tree.nr_groups, sizeof(*c.own)) };

	sum_own(&c);
	vec_for_each(owner, &table->owners)
		if (owner->entry && c.own[owner->entry] >= LEAST_OWNED_BYTES)
			choose_for(&c, owner);
	count_members(&c);
	free(c.own);
}
