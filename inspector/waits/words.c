/* States, locks and waits in words. */
#include "inspector/heap/type_names.h"
#include "inspector/waits/waits.h"

const char *actor_state_name(enum actor_state state)
{
	static const char *const names[NR_ACTOR_STATES] = {
		[ACTOR_UNKNOWN] = "unknown", [ACTOR_RUNNING] = "running",
		[ACTOR_IDLE] = "idle",	     [ACTOR_SLEEPING] = "sleeping",
		[ACTOR_IO] = "io",	     [ACTOR_WAITING] = "waiting",
		[ACTOR_BLOCKED] = "blocked",
	};

	return names[state];
}

void add_lock_title(struct strbuf *out, const struct lock *lock)
{
	struct strbuf type = {};

	add_short_name(&type, lock->type);
	if (lock->name)
		strbuf_printf(out, "the %s %s", strbuf_text(&type), lock->name);
	else
		strbuf_printf(out, "%s %s", strchr("AEIOUaeiou", *strbuf_text(&type)) ? "an" : "a",
			      strbuf_text(&type));
	strbuf_free(&type);
}

void add_activity(struct strbuf *out, const struct actor *actor)
{
	static const char *const verbs[NR_ACTOR_STATES] = {
		[ACTOR_UNKNOWN] = "does something unknown",
		[ACTOR_RUNNING] = "is running",
		[ACTOR_IDLE] = "waits for work",
		[ACTOR_SLEEPING] = "sleeps",
		[ACTOR_IO] = "waits for I/O",
		[ACTOR_WAITING] = "waits",
		[ACTOR_BLOCKED] = "waits for a lock",
	};

	if (actor->awaits) {
		strbuf_puts(out, "waits for ");
		add_lock_title(out, actor->awaits);
		return;
	}
	strbuf_puts(out, verbs[actor->state]);
}
