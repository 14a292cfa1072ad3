/*
 * Where each value in one method comes from and goes to, with the stack and the locals taken out. A
 * value is the result of an operation, a parameter, or a merge of others where branches join.
 */
#ifndef CODE_VALUES_H
#define CODE_VALUES_H

#include "inspector/code/listing.h"

enum link_kind {
	LINK_USE,  /* to an operation that takes the value */
	LINK_INTO, /* to a value that it may become */
	LINK_FROM, /* the reverse */
	NR_LINK_KINDS,
};

struct link {
	u32 next;
	u32 to;	      /* a value, or the index of an operation in the body */
	u32 position; /* among that operation's inputs */
};

struct value {
	u32 links[NR_LINK_KINDS]; /* the first of each list, or 0 */
	u32 first_input;	  /* of an operation */
	bool is_label;		  /* of an operation: some branch leads to it */
};

/* The operations of the body number the first values, and its parameters the next. */
struct values {
	u32 base; /* add to a value to tell it from those of other bodies */
	const struct value *list;
	const struct link *links;
	const u32 *inputs;
};

/* Made on first use. NULL if the body is damaged or too large. */
const struct values *body_values(struct listing *listing, u32 body);

/* Declares @each, a pointer to each link of @kind of a value. */
#define for_each_link(each, values, value, kind)                                            \
	for (const struct link *each = (values)->links + (values)->list[value].links[kind]; \
	     each != (values)->links; each = (values)->links + each->next)

/* An input of operation @index. Only those from OP_GET_ELEMENT on, and OP_OPAQUE, have theirs. */
static inline u32 value_input(const struct values *values, u32 index, u32 position)
{
	return values->inputs[values->list[index].first_input + position];
}

#endif
