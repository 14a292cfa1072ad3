#include "inspector/heap/root.h"

#include "inspector/base/hashmap.h"

const char *root_kind_name(enum root_kind kind)
{
	static const char *const names[] = {
		[ROOT_STATIC] = "static",	[ROOT_THREAD_STATIC] = "thread-static",
		[ROOT_STACK] = "stack",		[ROOT_HANDLE] = "handle",
		[ROOT_FINALIZER] = "finalizer", [ROOT_RUNTIME] = "runtime",
	};

	return names[kind];
}

void add_root_title(struct strbuf *out, const char *kind, const char *name)
{
	const char *word = strchr(name, ' ') ? strstr(name, kind) : NULL;

	if (!word || (word > name && word[-1] != ' '))
		strbuf_printf(out, "%s ", kind);
	strbuf_puts(out, name);
}

enum root_tier root_tier(const struct root *root)
{
	if (root->flags & ROOT_CONSERVATIVE)
		return TIER_GUESSED;
	return root->kind == ROOT_STACK || root->kind == ROOT_FINALIZER ? TIER_PASSING
									: TIER_LASTING;
}

void add_without_indexes(struct strbuf *out, const char *name)
{
	while (*name) {
		size_t digits = *name == '[' ? strspn(name + 1, "0123456789") : 0;

		strbuf_add(out, name++, 1);
		if (digits && name[digits] == ']') {
			strbuf_puts(out, "*");
			name += digits;
		}
	}
}

u64 root_key(const struct root *root)
{
	struct strbuf name = {};
	u64 key;

	add_without_indexes(&name, root->name);
	key = hash_bytes(strbuf_text(&name), name.len) + root->kind;
	strbuf_free(&name);
	return key & INT64_MAX;
}

void describe_root(const struct root *root, struct strbuf *out)
{
	add_root_title(out, root_kind_name(root->kind), root->name);
	if (root->tid)
		strbuf_printf(out, " (thread %u)", root->tid);
	if (root->flags & ROOT_CONSERVATIVE && !strstr(root->name, "conservative") &&
	    !starts_with(root->name, "stale "))
		strbuf_puts(out, " (conservative)");
}

void describe_tally(const struct root_tally *tally, struct strbuf *out)
{
	if (tally->nr_threads > 1)
		strbuf_printf(out, " (on %s threads)", format_count(tally->nr_threads).text);
	else if (tally->nr_roots > 1)
		strbuf_printf(out, " (%s such roots)", format_count(tally->nr_roots).text);
}
