/*
 * The program's code in a form that is the same for all runtimes: operations on a stack and on
 * numbered locals, of which the parameters come first. It keeps only where references go.
 *
 * To add a runtime: set runtime_ops.code, and decode each of the program's methods with the calls
 * below. Nothing in the operations is trusted.
 */
#ifndef CODE_LISTING_H
#define CODE_LISTING_H

#include "inspector/heap/heap.h"

/* What decoders call these, whatever the runtime does. */
#define CONSTRUCTOR_NAME "<init>"
#define INITIALISER_NAME "<clinit>"

/* An instruction that leaves the stack as it is, such as a cast, needs no operation. */
enum op_kind {
	OP_OTHER, /* keeps none of its inputs, and yields nothing of interest */
	OP_NULL,
	OP_NEW,	   /* yields a new object or array; the operand is its class, or 0 */
	OP_OPAQUE, /* may do anything with its inputs */
	OP_DUP,	   /* copies the top @pushes slots to below the top @pops */
	OP_SWAP,

	/* The operand is a local. */
	OP_LOAD,
	OP_STORE,
	OP_ADDRESS, /* an address stands for the value that lies there */

	OP_GET_ELEMENT,
	OP_PUT_ELEMENT,
	OP_PUT_THROUGH, /* an address, and then what is stored there */

	/* The operand is a member. */
	OP_GET_FIELD, /* or its address */
	OP_PUT_FIELD,
	OP_CALL,
	OP_CONSTRUCT, /* a call of a constructor whose object is the result, and is no input */
	OP_BIND,      /* makes a delegate or lambda; the inputs are its first arguments */

	/* The operand is an offset. */
	OP_HANDLER, /* an exception may lead there, with @pushes slots; these come first in a body */
	OP_BRANCH,
	OP_BRANCH_IF_SET, /* taken unless its input is null */
	OP_JUMP,
	OP_LEAVE, /* a jump that empties the stack */

	OP_RETURN,
	OP_STOP, /* such as a throw */
};

struct op {
	u8 kind;
	u8 pops, pushes; /* in slots */
	bool is_static;	 /* of a field or a call: the first input is no receiver */
	u32 operand;
	u32 offset; /* of the instruction in its method; never below that of the one before */
};

/* Classes, members and bodies are known by their indexes, and 0 stands for none. */

struct code_class {
	const char *name; /* as type_name() has it, without generic arguments */
	bool own;
	bool generated; /* by the compiler, for captured variables or a state machine */
	u32 parent;
	u32 first_interface, nr_interfaces; /* in listing.interfaces */
};

#define MEMBER_DEFINED 0x1u
#define MEMBER_VIRTUAL 0x2u
/* Code outside its class may call it. */
#define MEMBER_VISIBLE 0x4u

/* For the number of a member's arguments. */
#define A_FIELD UINT32_MAX

/* A field, or all the methods of a class that have one name and one number of arguments. */
struct member {
	const char *name;
	u32 class;
	u32 nr_arguments; /* without the receiver */
	u32 flags;
	u32 body;     /* the first of them */
	u32 namesake; /* the next in a ring of the program's methods that differ only in class */
	u32 first_mention;	 /* in listing.mentions; those of the next member follow */
	u8 start;		 /* belongs to sites.c */
	const struct verb *verb; /* belongs to verbs.c */
};

struct body {
	u64 first_op;
	u32 nr_ops;
	u32 member;
	u32 next;	   /* of the same member */
	u32 nr_parameters; /* in slots, with the receiver */
	bool has_receiver;
	u64 handle;	       /* the runtime's */
	struct values *values; /* belongs to values.c */
};

struct listing {
	struct heap *heap;
	const struct code_ops *reader;
	VEC(struct code_class) classes;
	VEC(struct member) members;
	VEC(struct body) bodies;
	VEC(struct op) ops;
	struct u32_vec interfaces;
	u32 *mentions; /* the operations that name each member */
	bool whole;    /* a decoder clears it for whatever it cannot read */

	struct hashmap class_index, member_index, namesakes;
	u64 code_bytes;
	u64 nr_values; /* in all bodies so far */
	struct arena arena;
};

struct code_ops {
	void (*decode)(struct heap *heap, struct listing *listing);
	/* Fill in the function, as struct site has its method, and the file and line if known. */
	void (*locate)(struct heap *heap, u64 handle, u32 offset, struct place *place);
	/* Optional. Look for the files that these would use, so that a snapshot can include them. */
	void (*find_files)(struct heap *heap);
};

/* For decoders. */

/* These find or add. A class's name is copied; a member's must last as long as the heap. */
u32 listing_class(struct listing *listing, const char *name);
u32 listing_member(struct listing *listing, u32 class, const char *name, u32 nr_arguments);
/* Make @class one of the program's. Its interfaces are to follow at once. */
void listing_define_class(struct listing *listing, u32 class, u32 parent);
void listing_add_interface(struct listing *listing, u32 class, u32 interface);
void listing_define_member(struct listing *listing, u32 member, u32 flags);

/* Count @bytes of code that are about to be decoded. False if there have been too many. */
bool listing_spend(struct listing *listing, u64 bytes);
/* Begin the body of a method. False once the listing is full; it is then not whole. */
bool listing_begin_body(struct listing *listing, const struct body *body);
/* Unless it is @sound, the body is left empty and the listing is not whole. */
void listing_end_body(struct listing *listing, bool sound);

static inline void listing_add_op(struct listing *listing, struct op op)
{
	vec_push(&listing->ops, op);
}

/* For the analysis. */

/* Decoded on first use. If the runtime has no code to give, it is empty and not whole. */
struct listing *heap_listing(struct heap *heap);

/* These are 0 if the code does not mention it. A member may be one that @class inherits. */
u32 listing_find_class(const struct listing *listing, const char *name);
u32 listing_find_member(const struct listing *listing, u32 class, const char *name,
			u32 nr_arguments);

static inline struct code_class *member_class(const struct listing *listing, u32 member)
{
	return &listing->classes.items[listing->members.items[member].class];
}

static inline bool member_is_named(const struct listing *listing, u32 member, const char *name)
{
	return !strcmp(listing->members.items[member].name, name);
}

/* Declares @at, a pointer to the index of each operation that names @member. */
#define for_each_mention(at, listing, member)                                                      \
	for (const u32 *at = (listing)->mentions + (listing)->members.items[member].first_mention; \
	     at < (listing)->mentions + (listing)->members.items[(member) + 1].first_mention;      \
	     at++)

/* The body that has the operation @at. */
u32 listing_body_at(const struct listing *listing, u32 at);

/* The method that has the operation @at. */
static inline u32 listing_method_at(const struct listing *listing, u32 at)
{
	return listing->bodies.items[listing_body_at(listing, at)].member;
}

/* These two return how many members they compared, as a measure of their work. */
/* Append the bodies that a call of @member may run. */
u32 listing_callees(const struct listing *listing, u32 member, struct u32_vec *bodies);
/* Append the operations that may call or bind @member. */
u32 listing_callers(const struct listing *listing, u32 member, struct u32_vec *ops);

#endif
