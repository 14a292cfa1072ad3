/* States, locks and waits in words. */
#include <strings.h>

#include "inspector/heap/type_names.h"
#include "inspector/waits/waits.h"

/* A longer name of a type loses its outer class. */
#define LONG_NAME 32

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

/* Append "the SemaphoreSlim" or "a SemaphoreSlim". */
static void add_type(struct strbuf *out, const char *type, bool definite)
{
	struct strbuf name = {};
	const char *text, *article;

	add_short_name(&name, type);
	text = strbuf_text(&name);
	if (name.len > LONG_NAME && !strchr(text, '<') && strpbrk(text, "+$"))
		text = strpbrk(text, "+$") + 1;
	article = *text && strchr("AEIOUaeiou", *text) ? "an" : "a";
	strbuf_printf(out, "%s %s", definite ? "the" : article, text);
	strbuf_free(&name);
}

static bool is_plain_object(const char *type)
{
	const char *dot = strrchr(type, '.');

	return !strcasecmp(dot ? dot + 1 : type, "object");
}

void add_lock_title(struct strbuf *out, const struct lock *lock)
{
	bool is_named = lock->name && !lock->within;

	if (!lock->is_monitor) {
		add_type(out, lock->type, is_named || (lock->pool && lock->pool->is_only));
	} else if (is_plain_object(lock->type) ||
		   (lock->within && name_is_any_library(lock->type))) {
		strbuf_puts(out, is_named ? "the monitor lock" : "a monitor lock");
	} else {
		strbuf_puts(out, "the monitor lock of ");
		add_type(out, lock->type, is_named);
	}
	if (lock->within) {
		strbuf_puts(out, " in ");
		add_type(out, lock->within, true);
	}
	if (lock->name)
		strbuf_printf(out, " %s", lock->name);
	if (lock->outer)
		strbuf_printf(out, " of %s", lock->outer);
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
