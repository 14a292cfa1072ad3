/* Choosing the heap that a command runs on: which runtime, and with or without malloc's chunks. */
#include "inspector/cli/request.h"

static const char *runtime_name(const struct heap *heap)
{
	return heap->runtime.ops->name;
}

static bool is_not_found(int ret, const struct doc *doc)
{
	return (ret == -EFAULT || ret == -ESRCH) && !doc->begun;
}

/* If an address or type is not found, try the other runtimes, and then malloc's chunks. */
static int run_where_found(struct request *request, bool try_others, struct doc *doc,
			   struct error *err)
{
	struct session *session = request->session;
	int ret = request->command->run(request, doc, err);

	if (!session->heap)
		return ret;
	for (size_t i = 0; try_others && i < session->others.len && is_not_found(ret, doc); i++) {
		session_next_runtime(session);
		ret = request->command->run(request, doc, err);
	}
	if (!is_not_found(ret, doc) || session->native)
		return ret;
	session->native = true;
	return request->command->run(request, doc, err);
}

int choose_runtime(struct session *session, const char *name, struct error *err)
{
	struct strbuf names = {};
	struct heap *heap;
	int ret = session_heap(session, &heap, err);

	for (size_t i = 0; !ret && i <= session->others.len; i++) {
		if (!strcmp(runtime_name(session->heap), name))
			break;
		strbuf_printf(&names, "%s%s", i ? " and " : "", runtime_name(session->heap));
		session_next_runtime(session);
		if (i == session->others.len)
			ret = error_set(err, -EUSAGE, "'%s' has no runtime '%s'; it has %s",
					session->target->name, name, strbuf_text(&names));
	}
	strbuf_free(&names);
	return ret;
}

static bool can_nest(const struct request *request, const struct doc *doc)
{
	return !request->arguments.len && !doc->writer->one_table && !doc->writer->only_for;
}

static int run_on_others(struct request *request, struct doc *doc, struct error *err)
{
	struct session *session = request->session;
	bool over_limit = request->over_limit;
	u32 depth = doc->depth;
	int ret = 0;

	doc_list(doc, "other_runtimes", NULL);
	for (size_t i = 0; i < session->others.len && !ret; i++) {
		char *title;

		session_next_runtime(session);
		session->native = option_given(request, "native");
		title = xasprintf("The same for the runtime %s", runtime_name(session->heap));
		doc_section(doc, NULL, title);
		doc_field(doc, "of_runtime", NULL, doc_text(runtime_name(session->heap)));
		ret = request->command->run(request, doc, err);
		over_limit |= request->over_limit;
		while (doc->depth > depth + 1)
			doc_close(doc);
		free(title);
	}
	doc_close(doc);
	request->over_limit = over_limit;
	if (!ret || ret == -EINTR)
		return ret;
	error_prefix(err, "%s", runtime_name(session->heap));
	return -EPARTIAL;
}

static void warn_of_others(const struct session *session, struct doc *doc)
{
	vec_for_each(other, &session->others)
		doc_warn(
			doc,
			"this answer is about %s; the process also has %s, which --runtime %s reads",
			runtime_name(session->heap), runtime_name(other->heap),
			runtime_name(other->heap));
}

int run_on_runtimes(struct request *request, struct doc *doc, struct error *err)
{
	const char *wanted = option_text(request, "runtime");
	struct session *session = request->session;
	int ret;

	session->native = option_given(request, "native");
	if (request->command->flags & COMMAND_WHOLE_PROCESS)
		return request->command->run(request, doc, err);
	session_first_runtime(session);
	if (wanted)
		return choose_runtime(session, wanted, err)
			       ?: run_where_found(request, false, doc, err);
	ret = run_where_found(request, true, doc, err);
	if (ret || !session->others.len)
		return ret;
	if (can_nest(request, doc))
		return run_on_others(request, doc, err);
	warn_of_others(session, doc);
	return 0;
}
