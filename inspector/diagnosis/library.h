/*
 * What we know of a library, as data. The general method finds the owner and the members without it;
 * a table only says which types are internal parts, where a limit is, and the cause and the fix.
 *
 * To add one: list the types in a file under plugins/libraries/, and REGISTER_LIBRARY() the table.
 */
#ifndef DIAGNOSIS_LIBRARY_H
#define DIAGNOSIS_LIBRARY_H

#include "inspector/base/registry.h"
#include "inspector/heap/type.h"

/* An internal part, such as a node: it is never a member, and never names an owner. */
#define TRAIT_PART 0x1u
/* It holds unrelated services, so what it references is not charged to its own holder. */
#define TRAIT_REGISTRY 0x2u
/* The compiler made it, and its fields are a method's variables. */
#define TRAIT_CLOSURE 0x4u
/* It is the state of a call in progress. */
#define TRAIT_CALL 0x8u
/* A collection that changes only when its user says so. */
#define TRAIT_PLAIN 0x10u
/* It cannot change. */
#define TRAIT_FROZEN 0x20u
/* It keeps returned objects for reuse. */
#define TRAIT_POOL 0x40u
/* It holds work for a consumer. */
#define TRAIT_QUEUE 0x80u
/* It has no limit and no expiry, so it keeps each entry until the program removes that. */
#define TRAIT_KEEPS 0x100u
/*
 * It keeps things that the program should cancel or dispose, such as subscriptions. If nothing else
 * holds them, they have leaked.
 */
#define TRAIT_FORGETS 0x200u
/* It compares keys by identity on purpose. */
#define TRAIT_BY_IDENTITY 0x400u

/* It is a queue between threads or tasks, so what it holds is a backlog. */
#define TRAIT_BUFFERS 0x800u
/* Report it as the member, even though it holds the program's own objects. */
#define TRAIT_MEMBER 0x1000u

/* It is a server that calls the program's handlers, so main() runs only startup code. */
#define TRAIT_SERVES 0x2000u

/* Its adders start work on other threads. If the program calls one, main() may be only startup. */
#define TRAIT_WORKER 0x4000u

/* Its name and fields are missing from a truncated dump, so it is not worth showing. */
#define TRAIT_NAMELESS 0x10000000u

/* It owns native memory, and is the object that the program uses and should dispose. */
#define TRAIT_WRAPPER 0x100000u
/* Its makers return native memory that the program itself must free. */
#define TRAIT_ALLOCATES 0x200000u

/* A test of a field. The path may lead through references, as in "_options._sizeLimit". */
struct condition {
	const char *path;
	enum {
		IS,
		IS_AT_MOST,
		IS_NOT
	} test;
	s64 value; /* 0 for a null reference */
};

#define MAX_CONDITIONS 5
#define MAX_ADDERS     3

/* A method that puts entries in. A NULL @method is a constructor; a NULL @type is any. */
struct adder {
	const char *type, *method;
};

struct library_type {
	/* As type_is() takes it; or '*' and any part of the type's own name. */
	const char *type;
	u32 traits;
	const char *noun; /* what a report calls it */

	/* The rest counts only where the members lie behind this field of the type, if one is given... */
	const char *field;
	/* ...and most of the owner's objects of the type meet these. */
	struct condition when[MAX_CONDITIONS];

	/* The most entries that it takes; negative or INT32_MAX and above for no limit. */
	const char *limit;
	const char *level; /* what counts against the limit; by default the members */

	u32 least; /* fewer entries are no leak by TRAIT_KEEPS or TRAIT_FORGETS; 0 for the usual number */

	const char *shape;
	const char *cause; /* a sentence of evidence */
	const char *fix;
	struct adder adders[MAX_ADDERS];

	/* For TRAIT_WRAPPER, a sentence on how to free one; for TRAIT_ALLOCATES, the call that frees. */
	const char *release;
	struct adder makers[MAX_ADDERS];

	/* For an entry of a table of variables: the field with the key, whose holder names the value. */
	const char *named_by;
	/* For an entry of a weak table: the field with the key, which the value must not hold. */
	const char *weak_key;
	/* For TRAIT_CLOSURE: append what the programmer calls the variable in @field of @type. */
	void (*name_variable)(struct strbuf *out, const char *type, const char *field);
};

struct library {
	const struct library_type *types;
	size_t count;
};

DECLARE_REGISTRY(library);
#define REGISTER_LIBRARY(types)                                                     \
	static const struct library types##_library = { types, ARRAY_SIZE(types) }; \
	REGISTER(library, types##_library)

/* Is there an object whose type has TRAIT_SERVES? */
bool library_serves(struct heap *heap);
/* Does the program call an adder of a type with TRAIT_WORKER? */
bool library_has_workers(struct heap *heap);

struct library_matches VEC_OF(const struct library_type *);

/* Append the entries that are about @type. */
void library_match(struct heap *heap, struct type *type, struct library_matches *matches);

#endif
