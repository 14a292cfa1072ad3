/*
 * Where the program's own code creates a collection, adds to it and removes from it. The code is
 * decoded on first use and kept with the heap. None of this is for parallel loops.
 */
#ifndef CODE_CODE_H
#define CODE_CODE_H

#include "inspector/heap/root.h"
#include "inspector/heap/type.h"

/*
 * A call gets its role from the name of what is called. What that does inside is not read, so
 * USE_ADDS does not rule out that a library's cache evicts as it adds. A call on a container of the
 * program's, and a store into an array that never grows, are therefore also USE_CALLS.
 */
enum use_role {
	USE_ADDS,
	USE_CREATES,
	USE_REMOVES, /* also by replacing the whole collection */
	USE_CALLS,   /* some other call on it, not known to only read */
	USE_ESCAPES, /* it goes to, or comes from, code that was not read */
	NR_USE_ROLES,
};

/* The strings last as long as the heap. */
struct site {
	enum use_role role;
	/* "Shop.Store.Remember". For a lambda or a state machine, the method that it is written in. */
	const char *method;
	const char *file;   /* without folders; NULL if unknown */
	u32 line;	    /* 0 if unknown */
	const char *callee; /* such as "TryAdd"; for a constructor, its class; or NULL */
	/*
	 * In a static initialiser or a constructor, or a private method that only those call; not in
	 * a lambda made there. For a field, a constructor counts only if it is that of the field's
	 * own object: one that adds to a static list runs again for each new object.
	 */
	bool at_start;
	bool nested; /* it acts on a collection within the collection, as in map.get(key).add(x) */
	bool in_lambda;
	u32 op; /* belongs to this folder */
};

/* "Nothing removes" needs @whole, and no site of USE_REMOVES, USE_CALLS or USE_ESCAPES. */
struct uses {
	VEC(struct site) sites; /* by role; within one, those at start and the nested ones last */
	bool whole;		/* all of the program's code could be read and followed */
};

/* These fill in @uses, whatever it held. Release it with uses_free(). */

/*
 * What the program's code does with the collection or object in a field, instance or static. That
 * may be an event's, a property's backing field or a captured variable. @field is as a struct field
 * has it. If @declaring is a library's type, @uses is not whole.
 */
void code_uses_of_field(struct heap *heap, struct type *declaring, const char *field,
			struct uses *uses);
/* The same by the name of the type, as type_name() gives it. */
void code_uses_of_named_field(struct heap *heap, const char *declaring, const char *field,
			      struct uses *uses);

/*
 * The program's calls of a method, with the role USE_CALLS. @type_pattern is as name_matches() takes
 * it, or NULL for any; it is compared with the class that the call names, which for an extension
 * method is the static class. @method may end in '*', and NULL means constructors.
 */
void code_calls_of(struct heap *heap, const char *type_pattern, const char *method,
		   struct uses *uses);

/*
 * The machine code that refers to the native global of a FORM_GLOBAL root. A load has the role
 * USE_CALLS, since what becomes of the value is not followed; so @uses is never whole.
 */
void code_uses_of_global(struct heap *heap, const struct root *root, struct uses *uses);

/* Assume that main() runs only startup code, as in a service. */
#define ONCE_IN_MAIN 0x1u
/* Assume that a loop in a method that never waits is a one-time bulk load. */
#define ONCE_IN_LOOP 0x2u

/*
 * Is the site reached only from methods whose names suggest loading or startup, or in the other
 * ways that the ONCE_ @flags allow? This is a heuristic, used only to lower confidence in a leak.
 */
bool site_runs_once(struct heap *heap, const struct site *site, u32 flags);

/* Do both lie in one method, rather than in a method and one of its lambdas? */
bool sites_share_body(struct heap *heap, const struct site *a, const struct site *b);

static inline void uses_free(struct uses *uses)
{
	vec_free(&uses->sites);
}

#endif
