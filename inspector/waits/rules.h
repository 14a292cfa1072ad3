/*
 * What a library's method on a stack says about the wait. Of the methods between the wait itself and
 * the program's own code the outermost counts, so a queue wins over the condition that it is built on.
 */
#ifndef WAITS_RULES_H
#define WAITS_RULES_H

#include "inspector/waits/reader.h"

enum rule_role {
	RULE_WAITS, /* for a lock of the rule's kind */
	RULE_TAKES, /* from an empty queue, which is idle unless the queue is a pool or has a reply */
	RULE_IDLE,
	RULE_SLEEPS,
	RULE_IO,
	/* These count anywhere on the stack. */
	RULE_SERVES, /* a request */
	RULE_RUNS,   /* the task that is its @object */
	RULE_POOL,   /* it is a thread of the pool that is its @object */
};

/* Idle programs also wait this way, as on a condition variable. */
#define RULE_MAY_IDLE 0x1u
#define RULE_MONITOR  0x2u
#define RULE_OBJECTS  0x8u /* its pool lends objects of any kind, rather than connections */
#define RULE_LOOP     0x4u

struct wait_rule {
	const char *method; /* as name_matches() takes it, for what place_method() gives */
	enum rule_role role;
	enum lock_kind kind;
	const char *type; /* what to call the lock; NULL for the type of its object */
	const char
		*object; /* the type by which it is found in the frames; NULL for actor.blocker */
	u32 flags;
	const char *call; /* as the source spells it, if @method does not tell */

	/* Paths from that object, as follow_number() takes them. */
	const char *via; /* to the pool, if the object is only a part of it; the rest start there */
	const char *capacity; /* of a lock, or the most threads of a pool */
	const char *size;     /* how many connections or threads it has now */
	const char *queue;    /* of a pool */

	const char *member; /* see struct lock */
	const char *lender; /* the path from a member to its pool */
	u32 period_ms;	    /* RULE_IDLE: its longest timeout, which bounds the dump's time */
};

/* What we know of the libraries of one runtime. Lists are ended by NULL. */
struct wait_library {
	const char *runtime;
	const struct wait_rule *rules; /* the first that matches counts */
	size_t nr_rules;
	const char *task_noun; /* what a struct task is called */
	/* The fields that lead from a task to its variables, and to the tasks that follow from it. */
	const char *const *links;
	/* Types that links do not lead through, as they complete with the first of several tasks. */
	const char *const *races;
	/* Types that refer to a lock only because they wait for it. */
	const char *const *waiters;
	/* The beginnings of the names of methods that take a permit, and that return one or signal. */
	const char *const *takers, *const *givers;

	/* Append what place_method() gives; nothing for a method that is not in the source. */
	void (*add_method)(struct strbuf *out, const char *function, bool *in_lambda);
	/* Is this the type of a closure or of a state machine? */
	bool (*is_closure)(const char *type);
	/* If @object is a thread or a task that is over: "has ended", or what it failed with. */
	const char *(*tell_end)(struct waits *waits, const struct object *object);
};

DECLARE_REGISTRY(wait_library);
#define REGISTER_WAIT_LIBRARY(ops) REGISTER(wait_library, ops)

/* What is known of one function. */
struct function {
	const char *method;
	const struct wait_rule *rule; /* or NULL */
	bool own, in_lambda;
};

/* Never NULL. */
const struct function *place_function(struct waits *waits, const struct place *place);

static inline bool place_is_own(struct waits *waits, const struct place *place)
{
	return place_function(waits, place)->own;
}

/* The index of the site among the places of @actor, or their number if it has none. */
static inline u32 site_index(const struct actor *actor)
{
	return actor->site ? actor->site - actor->places : actor->nr_places;
}

/* The outermost rule of @role on the stack of @actor, and its *@index among the places; or NULL. */
const struct wait_rule *actor_rule(struct waits *waits, const struct actor *actor,
				   enum rule_role role, u32 *index);

void apply_rules(struct waits *waits);
void link_results(struct waits *waits);

/* names.c: as waits_name_locks(), for some of them. */
void name_locks(struct waits *waits, const struct lock_vec *locks);

#endif
