/*
 * Giving each group of the tree its owner. An owner begins at:
 *
 *  - every root;
 *  - every field that the program declares in a singleton, which makes a singleton as good as a root;
 *  - a field that the program declares in many objects, if each has a pile behind it;
 *  - the library's object that contains a pile, if none of those is near.
 */
#include "inspector/diagnosis/ownership.h"
#include "inspector/graph/dominators.h"
#include "inspector/heap/type_names.h"

/* A pile outnumbers the group before it this many times. */
#define PILE_FAN_OUT 4
/* A field owns a pile that lies behind at most so many objects of libraries, or that it dominates. */
#define MAX_LIBRARY_STEPS 3
#define MAX_CLIMB	  48
/* A key is looked up only for a value that leads to this part of the heap, since that takes a search. */
#define KEYED_SHARE 200
/* Owners within the members of others nest no deeper than this. */
#define MAX_NESTING 8

/* A field of the program's. */
struct claim {
	const char *name;
	enum owner_kind kind;
	struct declared declared;
	const struct root *global;
};

struct claim_vec VEC_OF(struct claim);

/* An owner that is to begin at a group. */
struct start {
	struct claim_vec claims; /* the first names it, unless @thing does */
	const char *thing;
	bool is_type, is_holder;
	bool in_members; /* of the owner before it */
};

struct namer {
	struct ownership *table;
	struct heap *heap;
	const struct group_tree *tree;
	struct start **starts;	  /* by group */
	struct hashmap referrers; /* by position: the struct claim_vec of fields that point there */
	struct arena arena;
};

static const struct path_group *group_at(const struct namer *n, u32 group)
{
	return &n->tree->groups[group];
}

static bool is_many(const struct namer *n, u32 group)
{
	return group_at(n, group)->type && group_at(n, group)->count >= MANY_OBJECTS;
}

/* All instantiations of a generic type are one owner. */
static const char *name_of_field(struct namer *n, struct type *type, const char *field)
{
	struct strbuf name = {};

	add_generic_name(&name, type_name(n->heap, type));
	strbuf_printf(&name, ".%s", field);
	return strbuf_keep(&name, &n->arena);
}

static struct claim claim_of_field(struct namer *n, struct type *type, const char *field)
{
	struct claim claim = { NULL, OWNER_FIELD, { type, field } };
	struct library_matches matches = {};
	struct strbuf name = {};

	/* The type may be a struct, which has no objects and so no facts. */
	library_match(n->heap, type, &matches);
	vec_for_each(match, &matches) {
		if (!(*match)->name_variable || name.len)
			continue;
		(*match)->name_variable(&name, type_name(n->heap, type), field);
		claim.kind = (*match)->traits & TRAIT_CALL ? OWNER_CALL : OWNER_FIELD;
	}
	vec_free(&matches);
	claim.name = name.len ? strbuf_keep(&name, &n->arena) : name_of_field(n, type, field);
	return claim;
}

/* The outermost field on the way to the reference that the program declares, inline structs included. */
static bool claim_edge(struct namer *n, struct type *holder, const struct edge *edge,
		       struct claim *claim)
{
	if (edge_is_static(edge)) {
		if (edge->declarer && !type_is_programs(n->heap, edge->declarer))
			return false;
		*claim = edge->declarer ? claim_of_field(n, edge->declarer, edge->name)
					: (struct claim){ edge->name, OWNER_FIELD };
		return true;
	}
	for (const char *rest = edge->name; edge->kind == EDGE_FIELD && *rest;) {
		size_t length = rest - edge->name + strcspn(rest, ".");
		struct field field;

		if (!type_find_field(n->heap, holder,
				     arena_printf(&n->arena, "%.*s", (int)length, edge->name),
				     &field))
			break;
		if (type_is_programs(n->heap, field.owner)) {
			*claim = claim_of_field(n, field.owner, field.name);
			return true;
		}
		rest = edge->name + length + (edge->name[length] != '\0');
	}
	return false;
}

/* True if @root is the program's own. Any root gets a @claim. */
static bool claim_root(struct namer *n, const struct root *root, struct claim *claim)
{
	bool is_variable = root->kind == ROOT_STATIC || root->kind == ROOT_THREAD_STATIC;

	if (root->declarer && root->variable)
		*claim = claim_of_field(n, root->declarer, root->variable);
	else
		*claim = (struct claim){ root->group_name, OWNER_FIELD,
					 .global = root->form == FORM_GLOBAL ? root : NULL };
	if (root->kind == ROOT_STACK || (root->flags & ROOT_PASSING))
		claim->kind = OWNER_CALL;
	else if (!is_variable || (root->flags & ROOT_INTERNAL) ||
		 (root->declarer ? !type_is_programs(n->heap, root->declarer)
				 : name_is_library(n->heap, root->name)))
		claim->kind = OWNER_ROOT;
	return claim->kind == OWNER_FIELD;
}

static bool claim_group(struct namer *n, u32 group, struct claim *claim)
{
	struct type *holder = group_at(n, group_at(n, group)->parent)->type;
	struct edge edge;

	if (!holder || holder->elem_size)
		return false;
	edge = node_edge(n->heap, group_at(n, group)->first_node);
	return claim_edge(n, holder, &edge, claim);
}

static struct start *add_start(struct namer *n, u32 group, const struct claim *claim)
{
	struct start *start = n->starts[group] = arena_alloc(&n->arena, sizeof(*start));

	if (claim)
		vec_push(&start->claims, *claim);
	return start;
}

static bool is_singleton(struct namer *n, u32 group)
{
	struct type *type = group_at(n, group)->type;

	return type && n->table->facts[type->id].live < MANY_OBJECTS;
}

static void note_referrer(struct namer *n, u64 pos, const struct claim *claim)
{
	void **slot = hashmap_pointer_slot(&n->referrers, pos);
	struct claim_vec *claims = *slot = *slot ?: arena_alloc(&n->arena, sizeof(*claims));

	vec_for_each(known, claims)
		if (!strcmp(known->name, claim->name))
			return;
	if (claims->len < MANY_OBJECTS)
		vec_push(claims, *claim);
}

struct singleton {
	struct namer *namer;
	struct object object;
};

static void note_field(void *context, u64 target, u64 offset)
{
	struct singleton *s = context;
	struct heap *heap = s->namer->heap;
	struct object object;
	struct claim claim;
	struct edge edge;

	if (offset == NO_SLOT || !object_at(heap, target, &object) ||
	    (object.type->flags & TYPE_STRING))
		return;
	edge = type_edge(heap, s->object.type, offset);
	if (claim_edge(s->namer, s->object.type, &edge, &claim) && claim.kind == OWNER_FIELD)
		note_referrer(s->namer, object.pos, &claim);
}

/* Record the program's fields that point to each object. Shortest paths often bypass them. */
static void find_referrers(struct namer *n)
{
	const struct graph *graph = n->heap->analysis.graph;
	struct claim claim;

	for (u32 group = 1; group < n->tree->nr_groups; group++) {
		struct type *type = group_at(n, group)->type;
		struct singleton singleton = { n };

		if (!is_singleton(n, group) || type->elem_size || !type->nr_refs ||
		    !type_is_programs(n->heap, type))
			continue;
		node_object(graph, n->tree->weights[group].node, &singleton.object);
		object_for_each_ref(n->heap, &singleton.object, note_field, &singleton);
	}
	vec_for_each(hold, &n->heap->roots.holds) {
		const struct root *root = &n->heap->roots.list.items[hold->root];

		if (root->kind == ROOT_STATIC && root->declarer &&
		    type_is_programs(n->heap, root->declarer) && claim_root(n, root, &claim))
			note_referrer(n, hold->pos, &claim);
	}
}

static const struct claim_vec *referrers_of(struct namer *n, u32 group)
{
	const struct graph *graph = n->heap->analysis.graph;

	if (is_many(n, group))
		return NULL;
	return hashmap_pointer(&n->referrers, wide_get(&graph->pos, n->tree->weights[group].node));
}

static void start_at_fields(struct namer *n)
{
	for (u32 group = 1; group < n->tree->nr_groups; group++) {
		const struct path_group *at = group_at(n, group);
		struct claim claim;

		if (!at->type) {
			claim_root(n, node_root(n->heap->analysis.graph, at->first_node), &claim);
			add_start(n, group, &claim);
		} else if (n->tree->branches[group].reach >= LEAST_OWNED_BYTES &&
			   (is_singleton(n, at->parent) ||
			    (group_at(n, at->parent)->type &&
			     n->heap->analysis.graph->slot[at->first_node] == SLOT_OTHER &&
			     node_edge(n->heap, at->first_node).kind == EDGE_STATIC)) &&
			   claim_group(n, group, &claim)) {
			add_start(n, group, &claim);
		}
	}
}

/* Name a ThreadLocal's value after the field that holds the ThreadLocal, which is its key. */
static void start_at_key(struct namer *n, u32 group, const char *field)
{
	const struct graph *graph = n->heap->analysis.graph;
	struct object entry, key;
	const struct claim_vec *claims;
	u32 node;

	node_object(graph, graph->parent[n->tree->weights[group].node], &entry);
	if (!object_get_object(n->heap, &entry, field, &key))
		return;
	claims = hashmap_pointer(&n->referrers, key.pos);
	node = claims ? NO_NODE : graph_find(graph, key.pos);
	if (claims)
		add_start(n, group, claims->items);
	else if (node != NO_NODE)
		add_start(n, group,
			  &(struct claim){ node_field_name(n->heap, node), OWNER_LIBRARY });
}

static void start_at_keys(struct namer *n)
{
	u64 least = MAX(LEAST_OWNED_BYTES, n->heap->analysis.graph->live_bytes / KEYED_SHARE);

	for (u32 group = 1; group < n->tree->nr_groups; group++) {
		u32 above = group_at(n, group)->parent;

		if (!n->starts[group] && n->tree->branches[group].reach >= least &&
		    group_at(n, above)->type && group_facts(n->table, above)->named_by &&
		    group_at(n, group)->type != group_at(n, above)->type)
			start_at_key(n, group, group_facts(n->table, above)->named_by);
	}
}

static bool is_pile(const struct namer *n, u32 group)
{
	const struct path_group *above = group_at(n, group_at(n, group)->parent);

	return is_many(n, group) && n->tree->branches[group].reach >= LEAST_OWNED_BYTES &&
	       (!above->type || group_at(n, group)->count >= PILE_FAN_OUT * above->count);
}

/* Does the field that leads to @group dominate @pile? */
static bool dominates(const struct namer *n, u32 group, u32 pile)
{
	const u32 *idom = n->heap->analysis.dominators->idom;
	u32 node = n->tree->weights[group_at(n, pile)->parent].node;

	for (int i = 0; node && i < 2 * MAX_CLIMB; i++, node = idom[node])
		if (group_of_node(n->tree, node) == group)
			return !group_at(n, group)->type ||
			       idom[node] == n->heap->analysis.graph->parent[node];
	return false;
}

/* Whether objects of @group's type also lie between it and @pile, as the nodes of a tree do. */
static bool recurs(const struct namer *n, u32 group, u32 pile)
{
	const struct type *type = group_at(n, group)->type;
	u32 seen = 0;

	for (int i = 0; i < MAX_CLIMB && pile; i++, pile = group_at(n, pile)->parent)
		seen += group_at(n, pile)->type == type;
	return seen > 1 || group_is_linked(n->tree, group);
}

/* What a climb from a pile towards its root has passed. */
struct climb {
	u32 pile;
	u32 steps;	/* objects of libraries that are no collections */
	u32 collection; /* the outermost collection below the first of those */
	u32 thing;	/* the group that the first of those holds */
	bool among_many;
	bool barred; /* by a registry */
};

/* The type of a list or a queue is a poor name for an owner, unlike that of a cache. */
static bool is_base_collection(struct namer *n, u32 group)
{
	return group_facts(n->table, group)->traits &
	       (TRAIT_PLAIN | TRAIT_QUEUE | TRAIT_FROZEN | TRAIT_PART);
}

static void start_at_library(struct namer *n, const struct climb *climb)
{
	u32 group = climb->thing ?: climb->collection;
	bool is_base = !climb->collection || is_base_collection(n, climb->collection);
	struct strbuf name = {};
	struct start *start;

	if (!is_base)
		group = climb->collection;
	if (!group && climb->barred && !climb->among_many && group_is_linked(n->tree, climb->pile))
		group = climb->pile;
	if (!group || n->starts[group])
		return;
	start = add_start(n, group, NULL);
	start->is_type = !is_base || !climb->thing;
	if (!start->is_type &&
	    (group_facts(n->table, group_at(n, group)->parent)->traits & TRAIT_NAMELESS)) {
		start->is_holder = true;
		start->thing = arena_printf(
			&n->arena, "an object of %s",
			type_name(n->heap, group_at(n, group_at(n, group)->parent)->type));
	} else if (start->is_type) {
		add_generic_name(&name, type_name(n->heap, group_at(n, group)->type));
		start->thing = strbuf_keep(&name, &n->arena);
	} else {
		struct edge edge = node_edge(n->heap, group_at(n, group)->first_node);

		start->thing =
			edge.kind == EDGE_FIELD
				? name_of_field(n, group_at(n, group_at(n, group)->parent)->type,
						edge.name)
				: qualified_edge(n->heap,
						 group_at(n, group_at(n, group)->parent)->type,
						 &edge);
	}
}

static int compare_claims(const void *a, const void *b)
{
	return strcmp(((const struct claim *)a)->name, ((const struct claim *)b)->name);
}

/* A library's cache or similar that several fields share is named by its type instead. */
static void start_at_referrers(struct namer *n, u32 group, const struct claim_vec *claims)
{
	struct start *start = n->starts[group] ?: add_start(n, group, NULL);
	const struct type_facts *facts = group_facts(n->table, group);
	struct strbuf name = {};

	start->claims.len = 0;
	start->thing = NULL;
	vec_for_each(claim, claims)
		vec_push(&start->claims, *claim);
	vec_sort(&start->claims, compare_claims);
	start->is_type = claims->len > 1 && facts->view && !is_base_collection(n, group);
	if (start->is_type) {
		add_generic_name(&name, type_name(n->heap, group_at(n, group)->type));
		start->thing = strbuf_keep(&name, &n->arena);
	}
}

static bool is_programs_start(const struct start *start)
{
	return start && start->claims.len && start->claims.items[0].kind >= OWNER_FIELD;
}

/* Whether the climb has reached the pile's owner at @group. */
static bool ends_at(struct namer *n, const struct climb *climb, u32 group)
{
	u32 above = group_at(n, group)->parent;
	bool near = climb->steps <= MAX_LIBRARY_STEPS;
	const struct claim_vec *referrers = NULL;
	struct claim claim;

	/* An object of the program's names its own fields. */
	if (near && group_at(n, group)->type && !group_facts(n->table, group)->is_programs)
		referrers = referrers_of(n, group);
	if (referrers &&
	    (referrers->len > 1 || !is_programs_start(n->starts[group] ?: n->starts[above]) ||
	     (!n->starts[group] && group_at(n, above)->type))) {
		start_at_referrers(n, group, referrers);
		return true;
	}
	if (is_programs_start(n->starts[group]))
		return near || dominates(n, group, climb->pile);
	if (n->starts[group] || !claim_group(n, group, &claim))
		return false;
	if (group_at(n, climb->pile)->count >= MANY_OBJECTS * group_at(n, above)->count &&
	    !recurs(n, above, climb->pile))
		add_start(n, group, &claim)->in_members = is_many(n, above);
	return true;
}

/* Take note of the object that holds @group. False if the climb cannot go on through it. */
static bool pass_holder(struct namer *n, struct climb *climb, u32 group)
{
	u32 above = group_at(n, group)->parent;
	const struct type_facts *facts;

	if (!group_at(n, above)->type)
		return true;
	facts = group_facts(n->table, above);
	climb->among_many |= is_many(n, above) && (climb->thing || !(facts->traits & TRAIT_PART));
	if (facts->view && facts->view->noun) {
		if (!climb->steps && !climb->among_many &&
		    (!climb->collection || is_base_collection(n, climb->collection)))
			climb->collection = above;
	} else if (!group_at(n, above)->type->elem_size && !(facts->traits & TRAIT_PART) &&
		   !facts->is_programs) {
		if (!climb->steps++ && !climb->among_many &&
		    (!(facts->traits & TRAIT_REGISTRY) || !group_facts(n->table, group)->view ||
		     (group_facts(n->table, group)->traits & TRAIT_PLAIN)))
			climb->thing = group;
	}
	climb->barred = facts->traits & TRAIT_REGISTRY;
	return !climb->barred;
}

static void start_for_pile(struct namer *n, u32 pile)
{
	struct climb climb = { pile };
	u32 group = pile;

	for (int i = 0; i < MAX_CLIMB; i++, group = group_at(n, group)->parent) {
		if (ends_at(n, &climb, group))
			return;
		if (n->starts[group] && !group_at(n, group)->type && !climb.steps) {
			struct claim *claim = n->starts[group]->claims.items;

			/* A library's static holds the collection itself. */
			claim->kind = MAX(claim->kind, OWNER_LIBRARY);
			return;
		}
		if (n->starts[group] || !pass_holder(n, &climb, group))
			break;
	}
	start_at_library(n, &climb);
}

static u32 nesting_of(const struct ownership *table, u32 owner)
{
	u32 depth = 0;

	for (; owner; owner = table->owners.items[owner].outer)
		depth++;
	return depth;
}

static u32 find_owner(struct namer *n, const struct start *start, u32 before)
{
	struct ownership *table = n->table;
	const char *name = start->thing ?: start->claims.items[0].name;
	struct strmap_entry *entry = strmap_add(&table->by_name, name);
	struct owner owner = { entry->key,
			       start->thing ? OWNER_LIBRARY : start->claims.items[0].kind,
			       start->is_type, start->thing && start->is_holder };

	if (entry->value)
		return entry->value;
	/* The timer or socket that a call waits for does not keep it in progress. */
	if (start->in_members &&
	    (owner.kind != OWNER_CALL || table->owners.items[before].kind >= OWNER_FIELD) &&
	    nesting_of(table, before) < MAX_NESTING)
		owner.outer = before;
	vec_for_each(claim, &start->claims)
		if (claim->declared.type && claim->kind >= OWNER_FIELD)
			vec_push(&owner.fields, claim->declared);
	owner.global = start->claims.len ? start->claims.items[0].global : NULL;
	vec_push(&table->owners, owner);
	return entry->value = table->owners.len - 1;
}

static void hand_down(struct namer *n)
{
	struct ownership *table = n->table;

	vec_push(&table->owners, (struct owner){ "" });
	for (u32 group = 1; group < n->tree->nr_groups; group++) {
		u32 above = group_at(n, group)->parent, before = table->owner_of[above];
		struct start *start = n->starts[group];
		struct owner *owner;

		table->owner_of[group] = start ? find_owner(n, start, before) : before;
		if (table->owner_of[group] == before)
			table->roles[group] |= table->roles[above] & ROLE_IN_PILE;
		if (table->roles[group] & ROLE_PILE)
			table->roles[group] |= ROLE_IN_PILE;
		if (start)
			vec_free(&start->claims);
		if (table->owner_of[group] == before)
			continue;
		owner = &table->owners.items[table->owner_of[group]];
		table->roles[group] |= ROLE_ENTRY;
		owner->holders += group_at(n, group)->type ? MIN(group_at(n, above)->count,
								 group_at(n, group)->count)
							   : group_at(n, group)->count;
		if (!owner->entry ||
		    n->tree->branches[group].reach > n->tree->branches[owner->entry].reach)
			owner->entry = group;
	}
}

void assign_owners(struct ownership *table)
{
	struct namer n = { table, table->heap, &table->tree,
			   xcalloc(table->tree.nr_groups, sizeof(*n.starts)) };

	find_referrers(&n);
	start_at_fields(&n);
	start_at_keys(&n);
	for (u32 group = 1; group < table->tree.nr_groups; group++) {
		if (!is_pile(&n, group))
			continue;
		table->roles[group] |= ROLE_PILE;
		/* A chunk has no fields that could be owners. */
		if (!group_is_chunks(n.tree, group_at(&n, group)->parent))
			start_for_pile(&n, group);
	}
	hand_down(&n);
	hashmap_for_each(slot, &n.referrers)
		vec_free((struct claim_vec *)slot->pointer);
	hashmap_free(&n.referrers);
	free(n.starts);
	arena_free(&n.arena);
}
