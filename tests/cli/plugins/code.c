/* Commands through which test_program_code.py asks what the diagnosis asks. */
#include "inspector/code/code.h"

#include "inspector/cli/plugin.h"
#include "inspector/heap/heap.h"
#include "inspector/heap/type_names.h"
#include "inspector/load/load.h"
#include "inspector/load/stack_roots.h"
#include "inspector/unwind/unwind.h"

HEAPSCOPE_PLUGIN;

static void show_own_methods(struct heap *heap, struct doc *doc, const struct stack *stack)
{
	struct place places[MAX_PLACES];

	vec_for_each(frame, &stack->frames)
		for (u32 i = frame_places(heap->target, frame, places); i--;)
			if (method_is_programs(heap, &places[i]))
				doc_field(doc, "name", "Name", doc_text(places[i].function));
}

static int own_types_run(struct request *request, struct doc *doc, struct error *err)
{
	struct heap *heap;
	int ret = request_heap(request, &heap, err);

	if (ret)
		return ret;
	doc_list(doc, "types", "Types");
	for_each_type(type, heap)
		if (type->count && type_is_programs(heap, type))
			doc_field(doc, "name", "Name", doc_text(type_name(heap, type)));
	doc_close(doc);
	doc_list(doc, "methods", "Methods");
	vec_for_each(thread, &heap->target->threads)
		show_own_methods(heap, doc, heap_stack(heap, thread));
	doc_close(doc);
	return 0;
}

static const struct command_ops own_types_command = {
	.name = "own-types",
	.summary = "Which types and running methods are the program's own?",
	.run = own_types_run,
};
REGISTER_COMMAND(own_types_command);

static void show_uses(struct doc *doc, const char *key, const struct uses *uses)
{
	static const char *const roles[] = { "adds", "creates", "removes", "calls", "escapes" };
	static const struct doc_column columns[] = {
		{ "role", "Role" },	{ "at_start", "At start" }, { "nested", "Nested" },
		{ "file", "File" },	{ "line", "Line" },	    { "callee", "Callee" },
		{ "method", "Method" },
	};

	doc_section(doc, key, key);
	doc_field(doc, "whole", "Whole", doc_bool(uses->whole));
	doc_table(doc, "sites", "Sites", columns);
	vec_for_each(site, &uses->sites)
		doc_row(doc, doc_text(roles[site->role]), doc_bool(site->at_start),
			doc_bool(site->nested), doc_text(site->file), doc_integer(site->line),
			doc_text(site->callee), doc_text(site->method));
	doc_close(doc);
	doc_close(doc);
}

static void ask_global(struct heap *heap, const char *name, struct uses *uses)
{
	*uses = (struct uses){ 0 };
	vec_for_each(root, &heap->roots.list) {
		if (root->form == FORM_GLOBAL && !strcmp(root->variable, name)) {
			code_uses_of_global(heap, root, uses);
			return;
		}
	}
}

/* Each argument is "TYPE:FIELD", ":GLOBAL", or "TYPE::METHOD" for calls, where either may be empty. */
static int uses_run(struct request *request, struct doc *doc, struct error *err)
{
	struct heap *heap;
	int ret = request_heap(request, &heap, err) ?: heap_load_roots(heap, err);

	for (size_t i = 0; !ret && i < request->arguments.len; i++) {
		const char *word = request->arguments.items[i], *name = strchr(word, ':') + 1;
		char *type = xasprintf("%.*s", (int)(name - 1 - word), word);
		struct uses uses;

		if (*name == ':')
			code_calls_of(heap, *type ? type : NULL, name[1] ? name + 1 : NULL, &uses);
		else if (!*type)
			ask_global(heap, name, &uses);
		else
			code_uses_of_named_field(heap, type, name, &uses);
		show_uses(doc, word, &uses);
		uses_free(&uses);
		free(type);
	}
	return ret;
}

static const struct command_ops uses_command = {
	.name = "uses",
	.summary = "What does the program's code do with these?",
	.arguments = "TYPE:FIELD...",
	.min_arguments = 1,
	.max_arguments = 10000,
	.run = uses_run,
};
REGISTER_COMMAND(uses_command);
