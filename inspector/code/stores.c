/* A store to the field throws the old collection away, unless it is one of the kinds below. */
#include <strings.h>

#include "inspector/code/flow.h"
#include "inspector/code/verbs.h"

/* How far a test for null may lie before the store that it guards. */
#define MAX_GUARDED_OPS 256
/* How many uses of a new object are searched for one that links it. */
#define MAX_USES 64

static bool is_held(const struct flow *flow, const struct trace *trace, u32 value)
{
	return hashmap_find(&flow->held, trace_body(flow, trace)->values->base + value);
}

static u32 input_of(const struct flow *flow, const struct trace *trace, u32 index, u32 position)
{
	return value_input(trace_body(flow, trace)->values, index, position);
}

/* Does operation @index take the collection, other than as the value @except? */
static bool takes_held(const struct flow *flow, const struct trace *trace, u32 index, u32 except)
{
	for (u32 i = 0; i < trace_op(flow, trace, index)->pops; i++) {
		u32 input = input_of(flow, trace, index, i);

		if (input != except && is_held(flow, trace, input))
			return true;
	}
	return false;
}

/* `if (list == null) list = new List()` */
static bool is_guarded(const struct flow *flow, const struct trace *store)
{
	const struct values *values = trace_body(flow, store)->values;

	for (u32 i = store->value; i && store->value - i < MAX_GUARDED_OPS; i--) {
		const struct op *op = trace_op(flow, store, i - 1);

		if (values->list[i].is_label || op->kind >= OP_HANDLER)
			return !values->list[i].is_label && op->kind == OP_BRANCH_IF_SET &&
			       takes_held(flow, store, i - 1, UINT32_MAX);
	}
	return false;
}

/* `new Shop { Items = items }`, and how a closure gets its variables. */
static bool is_of_new_object(const struct flow *flow, const struct trace *store)
{
	const struct op *op = trace_op(flow, store, store->value);
	enum op_kind target = trace_kind(flow, store, input_of(flow, store, store->value, 0));

	return !op->is_static &&
	       (target == OP_NEW || target == OP_CONSTRUCT ||
		(target == OP_ADDRESS && member_class(flow->listing, flow->field)->generated));
}

/* `list = list.Add(item)`: the call has its own role. */
static bool is_derived(struct flow *flow, const struct trace *store, u32 value)
{
	return trace_kind(flow, store, value) == OP_CALL && takes_held(flow, store, value, value) &&
	       (member_verb(flow->listing, trace_op(flow, store, value)->operand) &
		(VERB_ADDS | VERB_REMOVES | VERB_KEEPS));
}

static bool is_own_constructor(const struct flow *flow, const struct op *op)
{
	return (op->kind == OP_CALL || op->kind == OP_CONSTRUCT) &&
	       member_class(flow->listing, op->operand)->own &&
	       member_is_named(flow->listing, op->operand, CONSTRUCTOR_NAME);
}

/* `head = new Node(item, head)`, or `node.next = head` and then `head = node`. */
static bool links_to_held(const struct flow *flow, const struct trace *trace, u32 value)
{
	enum op_kind kind = trace_kind(flow, trace, value);
	u32 nr_uses = 0;

	if (kind != OP_NEW && kind != OP_CONSTRUCT)
		return false;
	if (is_own_constructor(flow, trace_op(flow, trace, value)) &&
	    takes_held(flow, trace, value, value))
		return true;
	for_each_link(use, trace_body(flow, trace)->values, value, LINK_USE) {
		const struct op *op = trace_op(flow, trace, use->to);

		if (++nr_uses > MAX_USES)
			break;
		if (!use->position && (op->kind == OP_PUT_FIELD || is_own_constructor(flow, op)) &&
		    takes_held(flow, trace, use->to, value))
			return true;
	}
	return false;
}

/* @store is the store itself, or a call of a setter. */
static void judge_store(struct flow *flow, struct trace *store, u32 value)
{
	store->flags = trace_receiver(flow, store);
	if (links_to_held(flow, store, value))
		flow_report(flow, store, store->value, USE_ADDS);
	else if (!trace_is_at_start(flow, store) && !is_of_new_object(flow, store) &&
		 !is_derived(flow, store, value) && !is_guarded(flow, store))
		flow_report(flow, store, store->value, USE_REMOVES);
}

/* The value that a store or a setter's call stores. False if a damaged operation has none. */
static bool stored_value(struct flow *flow, u32 at, struct trace *store, u32 *value)
{
	u32 pops = flow->listing->ops.items[at].pops;

	if (!pops || !trace_at(flow, at, store))
		return false;
	*value = input_of(flow, store, store->value, pops - 1);
	return true;
}

static bool is_in_setter(const struct flow *flow, const struct trace *store, u32 value)
{
	const struct body *body = trace_body(flow, store);
	const struct member *method = &flow->listing->members.items[body->member];

	return starts_with(method->name, "set") && method->nr_arguments == 1 &&
	       value == body->nr_ops + body->nr_parameters - 1;
}

static void judge_setter(struct flow *flow, u32 setter)
{
	struct u32_vec callers = {};
	struct trace call;
	u32 value;

	if ((*hashmap_slot(&flow->watched, BIT(62) | setter))++)
		return;
	listing_callers(flow->listing, setter, &callers);
	vec_for_each(at, &callers)
		if (stored_value(flow, *at, &call, &value))
			judge_store(flow, &call, value);
	vec_free(&callers);
}

static void report_eviction(struct flow *flow, u32 class)
{
	const struct listing *listing = flow->listing;
	u32 body = listing->members.items[class_eviction_hook(listing, class)].body;
	struct trace hook;

	if (listing->bodies.items[body].nr_ops &&
	    trace_at(flow, listing->bodies.items[body].first_op, &hook))
		flow_report(flow, &hook, hook.value, USE_REMOVES);
}

static void judge_origin(struct flow *flow, const struct trace *origin)
{
	const struct op *op = trace_op(flow, origin, origin->value);
	bool is_shared = op->kind == OP_GET_ELEMENT || op->kind == OP_OPAQUE ||
			 (op->kind == OP_GET_FIELD && !op->is_static);

	if (is_derived(flow, origin, origin->value) || links_to_held(flow, origin, origin->value))
		return;
	flow_report(flow, origin, origin->value, is_shared ? USE_ESCAPES : USE_CREATES);
	if (op->kind == OP_NEW)
		report_eviction(flow, op->operand);
	/* A library that hands it out may also hand it to others. */
	if (op->kind == OP_CALL &&
	    (!strncasecmp(flow->listing->members.items[op->operand].name, "get", strlen("get")) ||
	     (member_verb(flow->listing, op->operand) & (VERB_VIEWS | VERB_ADDS))))
		flow_report(flow, origin, origin->value, USE_ESCAPES);
}

void flow_judge_stores(struct flow *flow)
{
	/* A state machine's field is a local: its first store declares it, and null ends its scope. */
	bool is_local = member_class(flow->listing, flow->field)->generated, declared = false;
	struct trace store;
	u32 value;

	vec_for_each(origin, &flow->origins)
		judge_origin(flow, origin);
	for_each_mention(at, flow->listing, flow->field) {
		if (flow->listing->ops.items[*at].kind != OP_PUT_FIELD ||
		    !stored_value(flow, *at, &store, &value))
			continue;
		if (is_local &&
		    member_is_named(flow->listing, trace_body(flow, &store)->member, "MoveNext") &&
		    (trace_kind(flow, &store, value) == OP_NULL || !declared)) {
			declared |= trace_kind(flow, &store, value) != OP_NULL;
			continue;
		}
		if (is_in_setter(flow, &store, value))
			judge_setter(flow, trace_body(flow, &store)->member);
		else
			judge_store(flow, &store, value);
	}
}
