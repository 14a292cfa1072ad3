/*
 * One pass of abstract interpretation, similar to building SSA form. Each label has a merge (a phi
 * node) for each stack slot and for each local that is assigned more than once, and each branch
 * feeds those.
 */
#include "inspector/code/values.h"

#define MAX_LOCALS (1u << 16)
#define MAX_STACK  1024
/* For the values and links of one body, and for the values of all. */
#define MAX_BODY_SIZE (1u << 20)
#define MAX_VALUES    (4u << 20)

#define UNSET UINT32_MAX

struct local {
	u32 value; /* what it holds now */
	u32 any;   /* a merge of all that it ever holds, which is what a handler may find */
	u32 nr_stores;
};

struct label {
	u32 merges; /* 0 until it is first reached: those of the changing locals, then of the stack */
	u32 depth;
};

struct builder {
	const struct op *ops;
	u32 nr_ops;
	VEC(struct value) list;
	VEC(struct link) links;
	struct u32_vec inputs;
	VEC(struct local) locals;
	struct u32_vec changing; /* the locals that need merges */
	struct label *labels;	 /* by operation */
	u32 stack[MAX_STACK], depth;
	bool falls_through, failed;
};

static u32 add_values(struct builder *b, u32 count)
{
	vec_reserve(&b->list, count);
	memset(b->list.items + b->list.len, 0, count * sizeof(*b->list.items));
	b->list.len += count;
	return b->list.len - count;
}

static void add_link(struct builder *b, u32 value, enum link_kind kind, u32 to, u32 position)
{
	u32 *first = &b->list.items[value].links[kind];

	vec_push(&b->links, (struct link){ *first, to, position });
	*first = b->links.len - 1;
}

static void feed(struct builder *b, u32 from, u32 into)
{
	if (from == into)
		return;
	add_link(b, from, LINK_INTO, into, 0);
	add_link(b, into, LINK_FROM, from, 0);
}

static bool has_target(const struct op *op)
{
	return op->kind >= OP_HANDLER && op->kind <= OP_LEAVE;
}

/* The first operation at or after @offset; nr_ops if there is none. */
static u32 op_at(const struct builder *b, u32 offset)
{
	u32 low = 0, high = b->nr_ops;

	while (low < high) {
		u32 middle = low + (high - low) / 2;

		if (b->ops[middle].offset < offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct local *local_at(struct builder *b, u32 index)
{
	while (b->locals.len <= index)
		vec_push(&b->locals, (struct local){ UNSET });
	return &b->locals.items[index];
}

static void survey(struct builder *b, u32 nr_parameters)
{
	for (u32 i = 0; i < nr_parameters; i++)
		*local_at(b, i) = (struct local){ b->nr_ops + i, .nr_stores = 1 };
	for (const struct op *op = b->ops; op < b->ops + b->nr_ops && !b->failed; op++) {
		if (op->kind >= OP_LOAD && op->kind <= OP_ADDRESS) {
			b->failed = op->operand >= MAX_LOCALS;
			local_at(b, op->operand % MAX_LOCALS)->nr_stores += op->kind != OP_LOAD;
		} else if (has_target(op)) {
			b->failed = op_at(b, op->operand) == b->nr_ops;
			b->list.items[op_at(b, op->operand) % b->nr_ops].is_label = true;
		}
	}
	vec_for_each(local, &b->locals) {
		local->any = add_values(b, 1);
		if (local->value == UNSET)
			local->value = local->nr_stores > 1 ? add_values(b, 1) : local->any;
		feed(b, local->value, local->any);
		if (local->nr_stores > 1)
			vec_push(&b->changing, local - b->locals.items);
	}
}

static struct label *open_label(struct builder *b, u32 index, u32 depth)
{
	struct label *label = &b->labels[index];

	if (!label->merges)
		*label = (struct label){ add_values(b, b->changing.len + depth), depth };
	return label;
}

static void reach(struct builder *b, u32 index)
{
	const struct label *label = open_label(b, index, b->depth);

	b->failed |= label->depth != b->depth;
	for (u32 i = 0; i < b->changing.len; i++)
		feed(b, b->locals.items[b->changing.items[i]].value, label->merges + i);
	for (u32 i = 0; i < MIN(b->depth, label->depth); i++)
		feed(b, b->stack[i], label->merges + b->changing.len + i);
}

static void reach_handler(struct builder *b, const struct op *op)
{
	const struct label *label = open_label(b, op_at(b, op->operand), op->pushes);

	for (u32 i = 0; i < b->changing.len; i++)
		feed(b, b->locals.items[b->changing.items[i]].any, label->merges + i);
}

/*
 * Remove a merge that has only one source so far. This keeps the identity of a value that stays on
 * the stack across branches, like the receiver in `this.list = a ? b : c`. Later branches to the
 * label still feed it through the merge.
 */
static u32 simplify(struct builder *b, u32 merge)
{
	u32 first = b->list.items[merge].links[LINK_FROM], source = b->links.items[first].to;

	for (u32 i = first; i; i = b->links.items[i].next)
		if (b->links.items[i].to != source)
			return merge;
	if (!first)
		return merge;
	feed(b, merge, source);
	return source;
}

/* Code that only later branches lead to begins with an empty stack. */
static void enter_label(struct builder *b, u32 index)
{
	const struct label *label;

	if (b->falls_through)
		reach(b, index);
	label = open_label(b, index, 0);
	b->depth = label->depth;
	b->falls_through = true;
	for (u32 i = 0; i < b->changing.len; i++)
		b->locals.items[b->changing.items[i]].value = label->merges + i;
	for (u32 i = 0; i < b->depth; i++)
		b->stack[i] = simplify(b, label->merges + b->changing.len + i);
}

static void assign(struct builder *b, u32 local, u32 value)
{
	local_at(b, local)->value = value;
	feed(b, value, local_at(b, local)->any);
}

static void shuffle(struct builder *b, const struct op *op)
{
	u32 *low = b->stack + b->depth - op->pops;

	if (op->kind == OP_SWAP && op->pops == 2) {
		u32 top = low[1];

		low[1] = low[0];
		low[0] = top;
	} else if (op->kind == OP_DUP && op->pushes <= op->pops) {
		memmove(low + op->pushes, low, op->pops * sizeof(*low));
		memcpy(low, low + op->pops, op->pushes * sizeof(*low));
		b->depth += op->pushes;
	} else {
		b->failed = true;
	}
}

static void take_inputs(struct builder *b, u32 index)
{
	b->list.items[index].first_input = b->inputs.len;
	for (u32 i = 0; i < b->ops[index].pops; i++) {
		vec_push(&b->inputs, b->stack[b->depth + i]);
		add_link(b, b->stack[b->depth + i], LINK_USE, index, i);
	}
}

static void compute(struct builder *b, u32 index)
{
	const struct op *op = &b->ops[index];
	u32 result = index;

	b->depth -= op->pops;
	if (op->kind == OP_LOAD) {
		result = local_at(b, op->operand)->value;
	} else if (op->kind == OP_STORE && op->pops) {
		assign(b, op->operand, b->stack[b->depth]);
	} else if (op->kind == OP_ADDRESS) {
		feed(b, local_at(b, op->operand)->value, index);
		assign(b, op->operand, index);
	} else if (op->kind >= OP_GET_ELEMENT || op->kind == OP_OPAQUE) {
		take_inputs(b, index);
	}
	for (u32 i = 0; i < op->pushes; i++)
		b->stack[b->depth++] = result;
}

static void step(struct builder *b, u32 index)
{
	const struct op *op = &b->ops[index];

	if (b->list.items[index].is_label || !b->falls_through)
		enter_label(b, index);
	b->failed |= op->pops > b->depth || b->depth + op->pushes > MAX_STACK ||
		     b->list.len + b->links.len > MAX_BODY_SIZE;
	if (b->failed)
		return;
	if (op->kind == OP_HANDLER) {
		reach_handler(b, op);
		return;
	}
	if (op->kind == OP_DUP || op->kind == OP_SWAP)
		shuffle(b, op);
	else
		compute(b, index);
	if (op->kind == OP_LEAVE)
		b->depth = 0;
	if (has_target(op))
		reach(b, op_at(b, op->operand));
	b->falls_through = op->kind < OP_JUMP;
}

#define keep(arena, v) arena_copy(arena, (v)->items, (v)->len * sizeof(*(v)->items))

static void build(struct listing *listing, const struct body *body, struct values *values)
{
	struct builder b = { listing->ops.items + body->first_op, body->nr_ops };

	b.labels = xcalloc(body->nr_ops, sizeof(*b.labels));
	b.falls_through = true;
	vec_push(&b.links, (struct link){ 0 });
	vec_push(&b.inputs, 0);
	add_values(&b, body->nr_ops + body->nr_parameters);
	survey(&b, body->nr_parameters);
	for (u32 i = 0; i < body->nr_ops && !b.failed; i++)
		step(&b, i);
	if (!b.failed)
		*values = (struct values){ listing->nr_values, keep(&listing->arena, &b.list),
					   keep(&listing->arena, &b.links),
					   keep(&listing->arena, &b.inputs) };
	listing->nr_values += MAX(b.list.len, b.links.len);
	vec_free(&b.list);
	vec_free(&b.links);
	vec_free(&b.inputs);
	vec_free(&b.locals);
	vec_free(&b.changing);
	free(b.labels);
}

const struct values *body_values(struct listing *listing, u32 index)
{
	struct body *body = &listing->bodies.items[index];

	if (!body->values) {
		body->values = arena_alloc(&listing->arena, sizeof(*body->values));
		if (body->nr_ops && body->nr_parameters <= MAX_LOCALS &&
		    listing->nr_values < MAX_VALUES)
			build(listing, body, body->values);
	}
	return body->values->list ? body->values : NULL;
}
