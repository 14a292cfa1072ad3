#include "inspector/code/flow.h"

#include "inspector/code/verbs.h"

#define MAX_STEPS 100000
/* So many comparisons count as one step. */
#define CHEAP_STEPS    16
#define MAX_CALL_DEPTH 8

static bool spend(struct flow *flow, u64 steps)
{
	flow->steps += steps;
	return flow->steps <= MAX_STEPS;
}

static const struct values *trace_values(const struct flow *flow, const struct trace *trace)
{
	return trace_body(flow, trace)->values;
}

static bool can_follow(struct flow *flow, u32 body)
{
	bool sound = body_values(flow->listing, body);

	flow->whole &= sound;
	return sound;
}

bool trace_at(struct flow *flow, u32 at, struct trace *trace)
{
	*trace = (struct trace){ listing_body_at(flow->listing, at) };
	trace->value = at - trace_body(flow, trace)->first_op;
	return can_follow(flow, trace->body);
}

u32 trace_receiver(const struct flow *flow, const struct trace *trace)
{
	const struct op *op = trace_op(flow, trace, trace->value);
	const struct body *body = trace_body(flow, trace);

	return op->pops && !op->is_static && body->has_receiver &&
			       value_input(body->values, trace->value, 0) == body->nr_ops
		       ? TRACE_OF_THIS
		       : 0;
}

/* Go on with @value of the body of @from. */
static void follow(struct flow *flow, const struct trace *from, u32 value, u32 flags)
{
	u64 id = trace_values(flow, from)->base + value;

	if (!spend(flow, 1) ||
	    (*hashmap_slot(&flow->seen, id | (u64)from->call << 32 | (u64)flags << 56))++)
		return;
	if (!(flags & (TRACE_PART | TRACE_BACK)))
		hashmap_slot(&flow->held, id);
	vec_push(&flow->pending[flags & TRACE_PART],
		 (struct trace){ from->body, value, from->call, flags });
}

static void follow_input(struct flow *flow, const struct trace *op, u32 position, u32 flags)
{
	if (position < trace_op(flow, op, op->value)->pops)
		follow(flow, op, value_input(trace_values(flow, op), op->value, position), flags);
}

bool trace_is_at_start(struct flow *flow, const struct trace *trace)
{
	struct call call = { trace->body, .outer = trace->call };

	for (;; call = flow->calls.items[call.outer]) {
		enum start start =
			member_start(flow->listing, flow->listing->bodies.items[call.body].member);

		if (call.depth && flow->listing->ops.items[call.at].kind == OP_BIND)
			return false;
		if (start == START_OF_CLASS)
			return true;
		if (!call.outer)
			return start == START_OF_OBJECT && (trace->flags & TRACE_OF_THIS);
	}
}

static void add_finding(struct flow *flow, const struct trace *trace, u32 index, enum use_role role)
{
	struct finding finding = { role, trace_body(flow, trace)->first_op + index };

	finding.at_start =
		trace_op(flow, trace, index)->kind != OP_BIND && trace_is_at_start(flow, trace);
	finding.nested = trace->flags & TRACE_PART;
	vec_push(&flow->findings, finding);
}

/* An event always has both accessors, even if unused, so report their callers instead. */
static void report_accessor(struct flow *flow, u32 member, enum use_role role)
{
	const struct listing *listing = flow->listing;
	const struct member *accessor = &listing->members.items[member];
	u32 first_op = listing->bodies.items[accessor->body].first_op;
	struct u32_vec callers = {};
	struct trace call;

	if ((*hashmap_slot(&flow->watched, member))++)
		return;
	listing_callers(listing, member, &callers);
	vec_for_each(at, &callers) {
		if (trace_at(flow, *at, &call)) {
			call.flags = trace_receiver(flow, &call);
			add_finding(flow, &call, call.value, role);
		}
	}
	/* A library may call it through an interface. */
	if (!callers.len && (accessor->flags & MEMBER_VIRTUAL) && trace_at(flow, first_op, &call))
		add_finding(flow, &call, call.value, USE_ESCAPES);
	vec_free(&callers);
}

void flow_report(struct flow *flow, const struct trace *trace, u32 index, enum use_role role)
{
	u32 member = trace_body(flow, trace)->member;
	const char *name = flow->listing->members.items[member].name;

	if ((trace->flags & TRACE_PART) && role != USE_ADDS && role != USE_REMOVES)
		return;
	if (starts_with(name, "add_"))
		report_accessor(flow, member, USE_ADDS);
	else if (starts_with(name, "remove_"))
		report_accessor(flow, member, USE_REMOVES);
	else
		add_finding(flow, trace, index, role);
}

/* Follow what is loaded from @field; with TRACE_BACK, what is stored there. */
static void watch_field(struct flow *flow, u32 field, u32 flags)
{
	enum op_kind kind = flags & TRACE_BACK ? OP_PUT_FIELD : OP_GET_FIELD;
	struct trace trace;

	flags &= ~TRACE_OF_THIS;
	if ((*hashmap_slot(&flow->watched, (u64)flags << 32 | field))++)
		return;
	for_each_mention(at, flow->listing, field) {
		const struct op *op = &flow->listing->ops.items[*at];
		u32 of_this;

		if (op->kind != kind || !spend(flow, 1) || !trace_at(flow, *at, &trace))
			continue;
		of_this = field == flow->field ? trace_receiver(flow, &trace) : 0;
		if (kind == OP_PUT_FIELD)
			follow_input(flow, &trace, op->pops - 1, flags | of_this);
		else
			follow(flow, &trace, trace.value, flags | of_this);
	}
}

/* Set @inner to a trace in @callee, as operation @index of @outer calls it. */
static bool enter(struct flow *flow, const struct trace *outer, u32 index, u32 callee,
		  struct trace *inner)
{
	struct call call = { outer->body, trace_body(flow, outer)->first_op + index, outer->call,
			     flow->calls.items[outer->call].depth + 1 };
	u64 *known;

	*inner = (struct trace){ callee, .flags = outer->flags };
	if (!spend(flow, 1) || !can_follow(flow, callee))
		return false;
	/* A recursive call goes on in the body as it was entered before. */
	for (struct call up = call; up.depth; up = flow->calls.items[up.outer]) {
		if (up.body == callee) {
			inner->call = up.outer;
			return true;
		}
	}
	if (call.depth > MAX_CALL_DEPTH) {
		flow_report(flow, outer, index, USE_ESCAPES);
		return false;
	}
	known = hashmap_slot(&flow->call_index, (u64)call.outer << 32 | call.at);
	if (!*known) {
		*known = flow->calls.len;
		vec_push(&flow->calls, call);
	}
	inner->call = *known;
	return true;
}

/* The results of the calls to which the body of @trace may return. */
static void list_callers(struct flow *flow, const struct trace *trace, struct trace_vec *callers)
{
	struct u32_vec ops = {};
	struct trace caller;

	if (trace->call)
		vec_push(&ops, flow->calls.items[trace->call].at);
	else
		spend(flow, listing_callers(flow->listing, trace_body(flow, trace)->member, &ops) /
				    CHEAP_STEPS);
	vec_for_each(at, &ops) {
		if (!spend(flow, 1) || !trace_at(flow, *at, &caller))
			continue;
		caller.call = flow->calls.items[trace->call].outer;
		caller.flags = trace->flags;
		if (!trace->call && !trace_receiver(flow, &caller))
			caller.flags &= ~TRACE_OF_THIS;
		vec_push(callers, caller);
	}
	vec_free(&ops);
}

static void follow_return(struct flow *flow, const struct trace *trace, u32 index)
{
	struct trace_vec callers = {};
	bool unseen;

	list_callers(flow, trace, &callers);
	unseen = !callers.len;
	vec_for_each(caller, &callers) {
		if (trace_op(flow, caller, caller->value)->kind == OP_CALL)
			follow(flow, caller, caller->value, caller->flags);
		else
			unseen = true;
	}
	if (unseen)
		flow_report(flow, trace, index, USE_ESCAPES);
	vec_free(&callers);
}

/* False if the call may run code that is not the program's. */
static bool follow_argument(struct flow *flow, const struct trace *trace, const struct link *use)
{
	const struct op *op = trace_op(flow, trace, use->to);
	u32 parameter = use->position + (op->kind == OP_CONSTRUCT);
	struct u32_vec callees = {};
	struct trace inner;
	bool found;

	spend(flow, listing_callees(flow->listing, op->operand, &callees) / CHEAP_STEPS);
	vec_for_each(callee, &callees) {
		const struct body *body = &flow->listing->bodies.items[*callee];

		if (parameter < body->nr_parameters && enter(flow, trace, use->to, *callee, &inner))
			follow(flow, &inner, body->nr_ops + parameter, inner.flags);
	}
	found = callees.len;
	vec_free(&callees);
	return found;
}

static void follow_results(struct flow *flow, const struct trace *trace, u32 index, u32 verb)
{
	const struct values *values = trace_values(flow, trace);
	const struct op *op = trace_op(flow, trace, index);

	if (op->kind == OP_BIND || !(verb & (VERB_GETS | VERB_VIEWS)))
		return;
	follow(flow, trace, index, trace->flags | (verb & VERB_GETS ? TRACE_PART : 0));
	for (u32 i = 1; i < op->pops && (verb & VERB_GETS); i++) {
		u32 input = value_input(values, index, i);

		if (trace_kind(flow, trace, input) == OP_ADDRESS)
			follow(flow, trace, input, trace->flags | TRACE_PART);
	}
}

static void apply_verb(struct flow *flow, const struct trace *trace, u32 index)
{
	const struct value *result = &trace_values(flow, trace)->list[index];
	const struct op *op = trace_op(flow, trace, index);
	u32 verb = member_verb(flow->listing, op->operand);
	bool is_part = trace->flags & TRACE_PART;

	/* A method of the program's own container may do anything, whatever its name. */
	if (member_class(flow->listing, op->operand)->own &&
	    !member_is_named(flow->listing, op->operand, CONSTRUCTOR_NAME) &&
	    !member_is_named(flow->listing, op->operand, "Invoke"))
		verb = (verb & (VERB_ADDS | VERB_REMOVES)) | VERB_UNKNOWN | VERB_UNSURE | VERB_GETS;
	flow->grows |= !is_part && (verb & VERB_KEEPS) && !(verb & VERB_GETS);
	if (!is_part || !(verb & VERB_UNKNOWN))
		follow_results(flow, trace, index, verb);
	if (is_part && !member_is_of_collection(flow->listing, op->operand))
		return;
	if (verb & VERB_ADDS)
		flow_report(flow, trace, index, USE_ADDS);
	if (verb & VERB_REMOVES)
		flow_report(flow, trace, index, USE_REMOVES);
	if (verb & VERB_UNSURE)
		flow_report(flow, trace, index, USE_CALLS);
	if ((verb & VERB_TOKEN) && (result->links[LINK_USE] || result->links[LINK_INTO]))
		flow_report(flow, trace, index, USE_ESCAPES);
}

static void follow_call(struct flow *flow, const struct trace *trace, const struct link *use)
{
	const struct op *op = trace_op(flow, trace, use->to);
	bool is_first = !use->position && op->kind != OP_CONSTRUCT;

	if (is_first && !op->is_static) {
		apply_verb(flow, trace, use->to);
		return;
	}
	if (follow_argument(flow, trace, use))
		return;
	if (is_first && !(member_verb(flow->listing, op->operand) & VERB_UNKNOWN))
		apply_verb(flow, trace, use->to);
	else if (!member_reads_arguments(flow->listing, op->operand))
		flow_report(flow, trace, use->to, USE_ESCAPES);
}

static void follow_store(struct flow *flow, const struct trace *trace, u32 index)
{
	u32 field = trace_op(flow, trace, index)->operand;
	const struct code_class *class = member_class(flow->listing, field);

	if (trace->flags & TRACE_PART ? class->generated : class->own)
		watch_field(flow, field, trace->flags);
	else
		flow_report(flow, trace, index, USE_ESCAPES);
}

/* A store into the collection, into one of its parts, or through the address of either. */
static void follow_put(struct flow *flow, const struct trace *trace, u32 index)
{
	const struct op *op = trace_op(flow, trace, index);
	enum op_kind stored = trace_kind(
		flow, trace, value_input(trace_values(flow, trace), index, op->pops - 1));
	struct trace whole = { trace->body, index, trace->call, trace->flags & ~TRACE_PART };

	if (op->kind == OP_PUT_ELEMENT) {
		flow_report(flow, trace, index, stored == OP_NULL ? USE_REMOVES : USE_ADDS);
		/* `table[i] = entry.next` unlinks an entry. */
		if (stored == OP_GET_FIELD || stored == OP_GET_ELEMENT)
			flow_report(flow, trace, index, USE_CALLS);
		else if (stored != OP_NULL && !(trace->flags & TRACE_PART))
			vec_push(&flow->overwrites, whole);
	} else if (!(trace->flags & TRACE_PART)) {
		flow_report(flow, trace, index, op->kind == OP_PUT_FIELD ? USE_CALLS : USE_REMOVES);
	} else if (trace_kind(flow, trace, trace->value) == OP_GET_ELEMENT) {
		/* The element may be a struct, and so no object of its own. */
		flow_report(flow, &whole, index, USE_CALLS);
	}
}

static void follow_use(struct flow *flow, const struct trace *trace, const struct link *use)
{
	const struct op *op = trace_op(flow, trace, use->to);

	switch (op->kind) {
	case OP_GET_FIELD:
	case OP_GET_ELEMENT:
		if (!use->position && (op->kind == OP_GET_ELEMENT || !(trace->flags & TRACE_PART)))
			follow(flow, trace, use->to, trace->flags | TRACE_PART);
		break;
	case OP_PUT_FIELD:
	case OP_PUT_ELEMENT:
	case OP_PUT_THROUGH:
		if (!use->position && !op->is_static)
			follow_put(flow, trace, use->to);
		else if (op->kind == OP_PUT_FIELD)
			follow_store(flow, trace, use->to);
		else
			flow_report(flow, trace, use->to, USE_ESCAPES);
		break;
	case OP_CALL:
	case OP_CONSTRUCT:
	case OP_BIND:
		follow_call(flow, trace, use);
		break;
	case OP_RETURN:
		follow_return(flow, trace, use->to);
		break;
	case OP_OPAQUE:
		flow_report(flow, trace, use->to, USE_ESCAPES);
		break;
	}
}

static void step_forward(struct flow *flow, const struct trace *trace)
{
	const struct values *values = trace_values(flow, trace);

	for_each_link(link, values, trace->value, LINK_INTO)
		follow(flow, trace, link->to, trace->flags);
	for_each_link(use, values, trace->value, LINK_USE)
		if (spend(flow, 1))
			follow_use(flow, trace, use);
}

static void back_to_arguments(struct flow *flow, const struct trace *trace, u32 parameter)
{
	struct trace_vec callers = {};
	bool unseen;

	list_callers(flow, trace, &callers);
	unseen = !callers.len;
	vec_for_each(caller, &callers) {
		const struct op *op = trace_op(flow, caller, caller->value);
		u32 position = parameter - (op->kind == OP_CONSTRUCT);

		unseen |= position >= op->pops;
		follow_input(flow, caller, position, caller->flags);
	}
	if (unseen) {
		flow_report(flow, trace, 0, USE_ESCAPES);
		follow(flow, trace, trace->value, trace->flags & ~TRACE_BACK);
	}
	vec_free(&callers);
}

/* False if the call may run code that is not the program's. */
static bool back_to_returns(struct flow *flow, const struct trace *trace, const struct op *call)
{
	struct u32_vec callees = {};
	struct trace inner;
	bool found;

	spend(flow, listing_callees(flow->listing, call->operand, &callees) / CHEAP_STEPS);
	vec_for_each(callee, &callees) {
		u32 nr_ops = flow->listing->bodies.items[*callee].nr_ops;

		if (!enter(flow, trace, trace->value, *callee, &inner) ||
		    !spend(flow, nr_ops / CHEAP_STEPS))
			continue;
		for (inner.value = 0; inner.value < nr_ops; inner.value++)
			if (trace_op(flow, &inner, inner.value)->kind == OP_RETURN)
				follow_input(flow, &inner, 0, inner.flags);
	}
	found = callees.len;
	vec_free(&callees);
	return found;
}

static void back_through_op(struct flow *flow, const struct trace *trace)
{
	const struct op *op = trace_op(flow, trace, trace->value);
	u32 forward = trace->flags & ~TRACE_BACK;

	if (op->kind == OP_NULL || op->kind == OP_ADDRESS ||
	    (op->kind == OP_CALL && back_to_returns(flow, trace, op)))
		return;
	if (op->kind == OP_GET_FIELD && member_class(flow->listing, op->operand)->own) {
		watch_field(flow, op->operand, trace->flags);
		watch_field(flow, op->operand, forward);
		return;
	}
	follow(flow, trace, trace->value, forward);
	if (op->kind == OP_CALL && op->pops &&
	    (member_verb(flow->listing, op->operand) & VERB_VIEWS) && op->is_static)
		follow_input(flow, trace, 0, trace->flags);
	else
		vec_push(&flow->origins, *trace);
}

static void step_back(struct flow *flow, const struct trace *trace)
{
	const struct body *body = trace_body(flow, trace);

	for_each_link(link, body->values, trace->value, LINK_FROM)
		follow(flow, trace, link->to, trace->flags);
	if (trace->value < body->nr_ops)
		back_through_op(flow, trace);
	else if (trace->value - body->nr_ops < body->nr_parameters)
		back_to_arguments(flow, trace, trace->value - body->nr_ops);
}

static void drain(struct flow *flow, struct trace_vec *pending)
{
	while (pending->len && spend(flow, 1)) {
		struct trace trace = pending->items[--pending->len];

		if (trace.flags & TRACE_BACK)
			step_back(flow, &trace);
		else
			step_forward(flow, &trace);
	}
}

static void search(struct flow *flow)
{
	vec_push(&flow->calls, (struct call){ 0 });
	watch_field(flow, flow->field, 0);
	watch_field(flow, flow->field, TRACE_BACK);
	drain(flow, &flow->pending[0]);
	flow->whole &= spend(flow, 0);
	flow_judge_stores(flow);
	vec_for_each(store, &flow->overwrites)
		if (!flow->grows)
			flow_report(flow, store, store->value, USE_CALLS);
	/* Parts come last: running out of steps there does not make the result incomplete. */
	drain(flow, &flow->pending[TRACE_PART]);
	vec_free(&flow->pending[0]);
	vec_free(&flow->pending[TRACE_PART]);
	vec_free(&flow->origins);
	vec_free(&flow->overwrites);
	vec_free(&flow->calls);
	hashmap_free(&flow->seen);
	hashmap_free(&flow->call_index);
	hashmap_free(&flow->watched);
	hashmap_free(&flow->held);
}

void code_uses_of_named_field(struct heap *heap, const char *declaring, const char *field,
			      struct uses *uses)
{
	struct listing *listing = heap_listing(heap);
	u32 class = listing_find_class(listing, declaring);
	struct flow flow = { listing, listing_find_member(listing, class, field, A_FIELD) };

	*uses = (struct uses){ 0 };
	if (!class || !flow.field)
		return;
	flow.whole = listing->whole && member_class(listing, flow.field)->own;
	search(&flow);
	uses->whole = flow.whole;
	findings_to_uses(listing, &flow.findings, uses);
}

void code_uses_of_field(struct heap *heap, struct type *declaring, const char *field,
			struct uses *uses)
{
	code_uses_of_named_field(heap, type_name(heap, declaring), field, uses);
}
