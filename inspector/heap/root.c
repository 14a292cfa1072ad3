#include "inspector/heap/root.h"

#include "inspector/heap/heap.h"

const char *root_kind_name(enum root_kind kind)
{
	static const char *const names[] = {
		[ROOT_STATIC] = "static",	[ROOT_THREAD_STATIC] = "thread-static",
		[ROOT_STACK] = "stack",		[ROOT_HANDLE] = "handle",
		[ROOT_FINALIZER] = "finalizer", [ROOT_RUNTIME] = "runtime",
	};

	return names[kind];
}

enum root_tier root_tier(const struct root *root)
{
	if (root->flags & ROOT_NATIVE)
		return TIER_NATIVE;
	if (root->flags & ROOT_LAST)
		return TIER_LAST;
	if (root->flags & ROOT_LOST)
		return TIER_LOOSE;
	if (root->flags & ROOT_CONSERVATIVE)
		return TIER_GUESSED;
	if (root->form == FORM_CONSTANT)
		return TIER_COPIED;
	if (root->flags & ROOT_PASSING)
		return TIER_PASSING;
	return root->kind == ROOT_STACK || root->kind == ROOT_FINALIZER ? TIER_PASSING
									: TIER_LASTING;
}

static void add_place(struct strbuf *out, const char *preposition, const struct root *root)
{
	if (root->function)
		strbuf_printf(out, " %s %s()", preposition, root->function);
	if (root->file && root->line)
		strbuf_printf(out, " at %s:%u", root->file, root->line);
}

void add_root_name(struct strbuf *out, struct heap *heap, const struct root *root)
{
	switch (root->form) {
	case FORM_FIXED:
		strbuf_puts(out, root->name);
		break;
	case FORM_FIELD:
		add_qualified_edge(out, heap, NULL,
				   &(struct edge){ EDGE_STATIC, root->declarer, root->variable });
		break;
	case FORM_GLOBAL:
		strbuf_printf(out, root->function ? "static \"%s\"" : "%s", root->variable);
		add_place(out, "in", root);
		break;
	case FORM_LOCAL:
		strbuf_puts(out, "local");
		if (root->variable)
			strbuf_printf(out, " \"%s\"", root->variable);
		add_place(out, "in", root);
		break;
	case FORM_FRAME:
		strbuf_printf(out, "stack of %s%s", root->function ?: "a thread",
			      root->flags & ROOT_CONSERVATIVE ? " (conservative)" : "");
		break;
	case FORM_STALE_SLOT:
		strbuf_puts(out, "stale slot");
		add_place(out, "in", root);
		break;
	case FORM_CONSTANT:
		strbuf_puts(out, "constant in the compiled code");
		add_place(out, "of", root);
		break;
	case FORM_HANDLE:
		strbuf_puts(out, root->variable);
		add_place(out, "made in", root);
		break;
	}
}

u32 root_form_flags(const struct root *root)
{
	if (root->form == FORM_FRAME)
		return ROOT_NAME_HAS_KIND | ROOT_NAME_HAS_DOUBT;
	if (root->form == FORM_GLOBAL && root->function && root->kind == ROOT_STATIC)
		return ROOT_NAME_HAS_KIND;
	return root->form == FORM_STALE_SLOT ? ROOT_NAME_HAS_DOUBT : 0;
}

void add_root_title(struct strbuf *out, const struct root *root)
{
	if (!(root->flags & ROOT_NAME_HAS_KIND))
		strbuf_printf(out, "%s ", root_kind_name(root->kind));
	strbuf_puts(out, root->name);
}

/* heap_keep_name() gives equal names one address. */
u64 root_key(const struct root *root)
{
	return pointer_key(root->group_name) << 3 | root->kind;
}

void describe_root(const struct root *root, struct strbuf *out)
{
	add_root_title(out, root);
	if (root->tid)
		strbuf_printf(out, " (thread %u)", root->tid);
	if ((root->flags & ROOT_CONSERVATIVE) && !(root->flags & ROOT_NAME_HAS_DOUBT))
		strbuf_puts(out, " (conservative)");
}

void describe_tally(const struct root_tally *tally, struct strbuf *out)
{
	if (tally->nr_threads > 1)
		strbuf_printf(out, " (on %s threads)", format_count(tally->nr_threads).text);
	else if (tally->nr_roots > 1)
		strbuf_printf(out, " (%s such roots)", format_count(tally->nr_roots).text);
}
