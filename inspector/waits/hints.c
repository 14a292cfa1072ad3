/* Heuristics based on names, for what the locks and stacks do not show. */
#include <ctype.h>
#include <strings.h>

#include "inspector/heap/type_names.h"
#include "inspector/waits/judge.h"

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Does one of the words of the last part of @name, as in "A.takeNext", begin with one of @words? */
static bool has_word(const char *name, const char *const *words)
{
	const char *dot = strrchr(name, '.');

	name = dot ? dot + 1 : name;
	for (const char *at = name; *at; at++) {
		if (at > name && isalpha((u8)at[-1]) && !(islower((u8)at[-1]) && isupper((u8)*at)))
			continue;
		for (const char *const *word = words; *word; word++)
			if (!strncasecmp(at, *word, strlen(*word)))
				return true;
	}
	return false;
}

static bool type_has_word(const char *type, const char *const *words)
{
	struct strbuf bare = {};
	bool found;

	add_bare_name(&bare, type);
	found = has_word(strbuf_text(&bare), words);
	strbuf_free(&bare);
	return found;
}

bool type_sounds_like_mutex(const char *type)
{
	return type_has_word(type, WORDS("lock", "mutex"));
}

bool type_sounds_like_gate(const char *type)
{
	return type_sounds_like_mutex(type) ||
	       type_has_word(type, WORDS("semaphore", "gate", "limiter", "throttle"));
}

bool type_sounds_like_wrapper(const char *type)
{
	return type_sounds_like_gate(type) || type_has_word(type, WORDS("pool", "queue", "latch"));
}

bool actor_seems_to_borrow(struct waits *waits, const struct actor *actor)
{
	const char *method = actor->site ? place_method(waits, actor->site) : "";

	return has_word(method, WORDS("borrow", "lease", "rent", "getConnection")) ||
	       (strstr(method, "Pool.") &&
		(actor->serves || has_word(method, WORDS("acquire", "checkout"))));
}

bool wait_looks_idle(struct waits *waits, const struct lock *lock)
{
	const char *const *ends = WORDS("main", "stop", "shutdown", "exit", "quit", "terminat",
					"cancel", "closed", "forever", "idle");
	const char *const *fetches =
		WORDS("take", "dequeue", "poll", "next", "receive", "consume", "listen", "loop",
		      "pump", "drain", "work", "dispatch", "run", "execute");
	size_t count;
	const struct actor *waiter = commonest_actor(&lock->waiters, &count);
	const char *method = waiter && waiter->site ? place_method(waits, waiter->site) : NULL;
	const struct actor *owner = lock_owner(lock);

	if (waiter && waiter->serves)
		return false;
	/* Workers may take turns at waiting for work. */
	if (lock->kind == LOCK_MUTEX)
		return method && owner && owner->state == ACTOR_IDLE && owner->site &&
		       !strcmp(method, place_method(waits, owner->site));
	if (!method)
		return true;
	if (lock->kind != LOCK_SIGNAL && lock->kind != LOCK_RESULT &&
	    (lock->kind != LOCK_GATE || !lock->code || lock->code->paired))
		return false;
	return has_word(method, ends) || (lock->name && has_word(lock->name, ends)) ||
	       ((lock_may_idle(lock) || lock->kind == LOCK_GATE) && has_word(method, fetches));
}
