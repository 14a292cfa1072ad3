#include "plugins/leaks/process/holders.h"

#include "inspector/base/bigmem.h"
#include "inspector/load/stack_roots.h"

/* Limits on the objects to look for, and on the references to them that are kept. */
#define MAX_WANTED     (1u << 20)
#define MAX_REFERENCES (1u << 22)
#define MAX_CANDIDATES 16

/* From an object of a group to one that is part of a whole. */
struct reference {
	u32 group, whole;
	u32 from, to; /* nodes */
};

struct reference_vec VEC_OF(struct reference);

struct search {
	struct suspect *suspect;
	const struct graph *graph;
	struct hashmap whole_of; /* by node */
	struct hashmap node_at;	 /* by address */
	struct reference_vec references;
};

static void want(struct search *s, u32 node, u32 whole)
{
	struct object object;

	node_object(s->graph, node, &object);
	*hashmap_slot(&s->whole_of, node) = whole;
	*hashmap_slot(&s->node_at, object.address) = node;
}

static u32 whole_of(const struct search *s, u32 node)
{
	const u64 *whole = hashmap_find(&s->whole_of, node);

	return whole ? *whole : 0;
}

static bool find_wanted(struct search *s, const struct piece_vec *pieces, u32 depth)
{
	const struct graph *graph = s->graph;
	struct error ignored;
	u8 *steps_left = big_alloc(graph->nr_nodes, 1, &ignored);
	u32 *nodes = xcalloc(pieces->len + 1, sizeof(*nodes));
	struct u64_vec positions = {};

	vec_for_each(piece, pieces)
		vec_push(&positions, piece->pos);
	graph_find_all(graph, positions.items, nodes, positions.len);
	for (size_t i = 0; steps_left && i < pieces->len; i++) {
		if (nodes[i] == NO_NODE)
			continue;
		want(s, nodes[i], pieces->items[i].whole);
		steps_left[nodes[i]] = depth + 1;
	}
	for (u32 node = graph->first_object;
	     steps_left && depth && node < graph->nr_nodes && s->whole_of.len < MAX_WANTED;
	     node++) {
		u32 parent = graph->parent[node];

		if (steps_left[node] || steps_left[parent] <= 1)
			continue;
		steps_left[node] = steps_left[parent] - 1;
		want(s, node, whole_of(s, parent));
	}
	vec_free(&positions);
	free(nodes);
	big_free(steps_left);
	return steps_left;
}

struct scan {
	const struct search *search;
	u32 from;
	struct reference_vec found;
};

static void note_reference(void *context, u64 target, u64 offset)
{
	struct scan *scan = context;
	const struct search *s = scan->search;
	const u64 *to = target % 8 ? NULL : hashmap_find(&s->node_at, target);

	if (to && whole_of(s, *to) != whole_of(s, scan->from) && scan->found.len < MAX_REFERENCES)
		vec_push(&scan->found,
			 (struct reference){ group_of_node(s->suspect->tree, scan->from),
					     whole_of(s, *to), scan->from, *to });
}

static int compare_references(const void *left, const void *right)
{
	const struct reference *a = left, *b = right;

	return COMPARE(a->group, b->group) ?: COMPARE(a->whole, b->whole) ?: COMPARE(a->from, b->from) ?: COMPARE(a->to, b->to);
}

static void find_references(struct search *s)
{
	const struct graph *graph = s->graph;

#pragma omp parallel if (heap_is_large(graph->heap))
	{
		struct scan scan = { s };

#pragma omp for schedule(dynamic, 4096) nowait
		for (u32 node = graph->first_object; node < graph->nr_nodes; node++) {
			struct object object;

			node_object(graph, node, &object);
			scan.from = node;
			object_for_each_ref(graph->heap, &object, note_reference, &scan);
		}
#pragma omp critical(holders)
		vec_for_each(reference, &scan.found)
			vec_push(&s->references, *reference);
		vec_free(&scan.found);
	}
	vec_sort(&s->references, compare_references);
}

struct candidate {
	u64 wholes;
	const struct reference *first;
};

static int most_wholes_first(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return COMPARE(b->wholes, a->wholes) ?: COMPARE(a->first->from, b->first->from);
}

static void read_code(struct heap *heap, struct type *declarer, const char *field,
		      struct holder *holder)
{
	bool adds = false, adds_later = false, may_remove;
	struct uses uses;

	code_uses_of_field(heap, declarer, field, &uses);
	may_remove = !uses.whole;
	vec_for_each(site, &uses.sites) {
		adds |= site->role == USE_ADDS && !site_runs_once(heap, site, 0);
		adds_later |= site->role == USE_ADDS && !site_runs_once(heap, site, ONCE_IN_MAIN);
		may_remove |= site->role >= USE_REMOVES;
	}
	uses_free(&uses);
	holder->never_shrinks = adds && !may_remove;
	holder->only_grows = adds_later && !may_remove;
}

static bool is_in_own_frame(struct heap *heap, const struct root *root)
{
	const struct thread *thread = root->frame ? target_thread(heap->target, root->tid) : NULL;
	const struct stack *stack = thread ? heap_stack(heap, thread) : NULL;
	struct place places[MAX_PLACES];

	if (!stack || root->frame > stack->frames.len)
		return false;
	return method_is_programs(
		heap,
		&places[frame_places(heap->target, &stack->frames.items[root->frame - 1], places) -
			1]);
}

/* Is hop @outer in a field, a static or a variable of the program's? */
static bool is_programs(struct suspect *suspect, int outer, struct holder *holder)
{
	const struct hop *above = suspect_hop(suspect, outer - 1);
	const struct root *root = suspect->root;
	struct type *declarer = above ? above->edge.declarer : root->declarer;
	const char *field = above ? above->edge.name : root->variable;

	if (!above && !declarer)
		return is_in_own_frame(suspect->heap, root);
	if (!type_is_programs(suspect->heap, declarer ?: above->type))
		return false;
	if (declarer && field)
		read_code(suspect->heap, declarer, field, holder);
	return true;
}

static bool try_candidate(struct search *s, const struct candidate *candidate, u64 least,
			  struct holder *holder)
{
	const struct reference *reference = candidate->first;
	struct suspect *suspect = s->suspect;
	int last = suspect_trace(suspect, reference->from, NO_HOP), many = 0, outer, member;
	struct type *to = node_type(s->graph, reference->to);

	while (many < last && suspect_hop(suspect, many)->count < least)
		many++;
	outer = hop_outermost(suspect, many);
	if (!is_programs(suspect, outer, holder))
		return false;
	member = MAX(many, hop_last_part(suspect, outer) + 1);
	holder->member = member <= last ? suspect_hop(suspect, member)->type : to;
	for (int hop = member; hop <= last + 1; hop++) {
		struct type *type = hop <= last ? suspect_hop(suspect, hop)->type : to;

		if (type_is_programs(suspect->heap, type)) {
			holder->member = type;
			break;
		}
	}
	suspect->pile = MIN(member, last);
	suspect_blame(suspect, outer, suspect->pile);
	suspect->shared = false;
	holder->exists = YES;
	holder->count = candidate->wholes;
	suspect->owner = holder->name = hop_owner(suspect, outer);
	return true;
}

static void drop_trail(struct suspect *suspect)
{
	suspect->hops.len = 0;
	suspect->root = NULL;
	suspect->holder = suspect->culprit = NO_HOP;
}

void suspect_start_over(struct suspect *suspect)
{
	drop_trail(suspect);
	suspect->evidence.len = suspect->sites.len = 0;
	suspect->retained = suspect->nr_makers = 0;
	suspect->type = suspect->owner = suspect->fix = NULL;
	suspect->shared = false;
}

struct holder suspect_trace_holder(struct suspect *suspect, const struct piece_vec *pieces,
				   u32 depth, u64 least)
{
	struct search s = { suspect, suspect->heap->analysis.graph };
	struct holder holder = { find_wanted(&s, pieces, depth) ? NO : UNKNOWN };
	VEC(struct candidate) candidates = {};

	if (s.node_at.len)
		find_references(&s);
	vec_for_each(reference, &s.references) {
		bool is_first =
			reference == s.references.items || reference->group != reference[-1].group;

		if (is_first)
			vec_push(&candidates, (struct candidate){ 0, reference });
		vec_last(&candidates).wholes += is_first || reference->whole != reference[-1].whole;
	}
	vec_sort(&candidates, most_wholes_first);
	for (size_t i = 0; i < MIN(candidates.len, MAX_CANDIDATES); i++)
		if (candidates.items[i].wholes < least ||
		    try_candidate(&s, &candidates.items[i], least, &holder))
			break;
	if (holder.exists != YES)
		drop_trail(suspect);
	if (holder.exists == NO && !heap_knows_garbage(suspect->heap))
		holder.exists = UNKNOWN;
	vec_free(&candidates);
	vec_free(&s.references);
	hashmap_free(&s.whole_of);
	hashmap_free(&s.node_at);
	return holder;
}
