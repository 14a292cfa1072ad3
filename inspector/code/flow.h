/*
 * The search for what happens to the collection in one field. flow.c follows it forward from each
 * load of the field, and backward from each store to where it was made. stores.c then judges the
 * stores, for which it needs to know all the values that may be the collection.
 */
#ifndef CODE_FLOW_H
#define CODE_FLOW_H

#include "inspector/code/sites.h"
#include "inspector/code/values.h"

/* It is not the collection, but something that was taken from it. */
#define TRACE_PART 0x1u
/* It is in the field of the object that the method, or the outermost caller, runs on. */
#define TRACE_OF_THIS 0x2u
/* The search is for where it comes from. */
#define TRACE_BACK 0x4u

/* A value that is being followed. */
struct trace {
	u32 body, value;
	u32 call; /* through which the search entered the body, or 0 */
	u32 flags;
};

/* A call context. Returns go only to this call, so callers of a shared helper are kept apart. */
struct call {
	u32 body, at;
	u32 outer; /* the call that led to that body, or 0 */
	u32 depth;
};

struct trace_vec VEC_OF(struct trace);

struct flow {
	struct listing *listing;
	u32 field;
	struct trace_vec pending[2]; /* the collection; its parts */
	struct trace_vec origins;    /* operations that yield it and that the search cannot enter */
	VEC(struct call) calls;
	struct hashmap seen, call_index, watched;
	struct hashmap held; /* the values that may be the collection, by values.base + value */
	struct finding_vec findings;
	struct trace_vec overwrites; /* stores into it as an array */
	bool grows;		     /* it is copied into a larger one */
	u64 steps;
	bool whole;
};

static inline const struct body *trace_body(const struct flow *flow, const struct trace *trace)
{
	return &flow->listing->bodies.items[trace->body];
}

/* Operation @index of the trace's body. */
static inline const struct op *trace_op(const struct flow *flow, const struct trace *trace,
					u32 index)
{
	return &flow->listing->ops.items[trace_body(flow, trace)->first_op + index];
}

/* What yields @value; OP_OTHER for a parameter or a merge. */
static inline enum op_kind trace_kind(const struct flow *flow, const struct trace *trace, u32 value)
{
	return value < trace_body(flow, trace)->nr_ops ? trace_op(flow, trace, value)->kind
						       : OP_OTHER;
}

/* flow.c */

/* The result of the operation @at. False if its body cannot be followed. */
bool trace_at(struct flow *flow, u32 at, struct trace *trace);
/* TRACE_OF_THIS if the operation that yields @trace acts on the method's own object, else 0. */
u32 trace_receiver(const struct flow *flow, const struct trace *trace);
bool trace_is_at_start(struct flow *flow, const struct trace *trace);
/* Note that operation @index of the trace's body has @role. */
void flow_report(struct flow *flow, const struct trace *trace, u32 index, enum use_role role);

/* stores.c */

/* Report what creates the collection, and the stores that replace it or link to it. */
void flow_judge_stores(struct flow *flow);

#endif
