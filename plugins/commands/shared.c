#include "plugins/commands/shared.h"

int argument_object(struct heap *heap, const char *text, struct object *object, struct error *err)
{
	const struct region *region;
	u64 address;

	if (!parse_address(text, &address))
		return error_set(
			err, -EUSAGE,
			"'%s' is not an address; give one in hexadecimal, as 'objects' prints them",
			text);
	if (object_containing(heap, address, object))
		return 0;
	region = heap_region_at(heap, address);
	if (!region)
		return error_set(err, -EFAULT,
				 "there is no object at %#" PRIx64
				 " in '%s'; 'heapscope objects' lists addresses",
				 address, heap->target->name);
	return error_set(err, -EFAULT, "there is no object at %#" PRIx64 ": it lies in %s of %s",
			 address, region->unread ? "free, missing or damaged memory" : "free space",
			 heap->spaces.items[region->space].name);
}

int argument_types(struct heap *heap, const char *text, bool **out, struct error *err)
{
	bool exact = false, any = false, *selected;
	struct strbuf name_as_stored = {};

	strbuf_add_unescaped(&name_as_stored, text);
	text = strbuf_keep(&name_as_stored, &heap->arena);
	/* Naming a type may add others, so this is no vec_for_each(). */
	for (size_t id = 0; id < heap->types.len; id++)
		if (heap->types.items[id]->count)
			exact |= !strcmp(type_name(heap, heap->types.items[id]), text);
	selected = xcalloc(heap->types.len, sizeof(*selected));
	vec_for_each(type, &heap->types) {
		const char *name = (*type)->count ? type_name(heap, *type) : NULL;

		selected[(*type)->id] =
			name && (exact ? !strcmp(name, text) : strcasestr(name, text) != NULL);
		any |= selected[(*type)->id];
	}
	if (!any) {
		free(selected);
		return error_set(
			err, -ESRCH,
			"no object in '%s' has a type like '%s'; 'heapscope types' lists them",
			heap->target->name, text);
	}
	*out = selected;
	return 0;
}

int option_filter(const struct request *request, enum object_filter *filter, struct error *err)
{
	bool live = option_given(request, "live"), dead = option_given(request, "dead");

	if (live && dead)
		return error_set(err, -EUSAGE, "--live and --dead exclude each other");
	*filter = live ? LIVE_OBJECTS : dead ? DEAD_OBJECTS : ALL_OBJECTS;
	return 0;
}

int prepare_filter(struct heap *heap, enum object_filter filter, struct error *err)
{
	int ret = filter == ALL_OBJECTS ? 0 : heap_mark(heap, err);

	if (!ret && filter == DEAD_OBJECTS && !heap_knows_garbage(heap))
		return error_set(
			err, -EINPROGRESS,
			"nothing can be called garbage while roots or references are missing");
	return ret;
}

struct doc_value generation_of(const struct heap *heap, const struct object *object)
{
	const struct space *space = object_space(heap, object);

	return doc_text(space->generation < 0 ? NULL : space->name);
}

void show_root(struct doc *doc, const struct root *root)
{
	doc_section(doc, "root", NULL);
	doc_field(doc, "kind", NULL, doc_text(root_kind_name(root->kind)));
	doc_field(doc, "name", NULL, doc_text(root->name));
	if (root->tid)
		doc_field(doc, "tid", NULL, doc_integer(root->tid));
	if (root->flags & ROOT_CONSERVATIVE)
		doc_field(doc, "conservative", NULL, doc_bool(true));
	doc_close(doc);
}

void describe_root(const struct root *root, struct strbuf *out)
{
	strbuf_printf(out, "%s %s", root_kind_name(root->kind), root->name);
	if (root->tid)
		strbuf_printf(out, " (thread %u)", root->tid);
	if (root->flags & ROOT_CONSERVATIVE && !strstr(root->name, "conservative") &&
	    !starts_with(root->name, "stale "))
		strbuf_puts(out, " (conservative)");
}

void show_path(struct doc *doc, struct heap *heap, const struct path *path)
{
	static const struct doc_column columns[] = {
		{ "type" }, { "field" }, { "repeat" }, { "address" }, { NULL, "Path" },
	};
	struct strbuf line = {};

	show_root(doc, path->root);
	describe_root(path->root, &line);
	doc_say(doc, DOC_PLAIN, "%s", strbuf_text(&line));
	doc_open(doc, &(struct doc_block){ DOC_TABLE, "steps", NULL, DOC_BARE, columns,
					   ARRAY_SIZE(columns) });
	vec_for_each(step, &path->steps) {
		struct object object;
		const char *type;

		node_object(heap->graph, step->node, &object);
		type = step->mixed ? "(objects of various types)" : type_name(heap, object.type);
		line.len = 0;
		strbuf_printf(&line, "-> %s", type);
		if (step->field && !step->mixed)
			strbuf_printf(&line, " %s%s", strchr("[(+", *step->field) ? "" : ".",
				      step->field);
		if (step->repeat > 1)
			strbuf_printf(&line, "  x %s", format_count(step->repeat).text);
		doc_row(doc, doc_text(type), doc_text(step->field), doc_count(step->repeat),
			doc_address(object.address), doc_text(strbuf_text(&line)));
	}
	doc_close(doc);
	strbuf_free(&line);
}

void say_unreachable(struct doc *doc, const struct heap *heap)
{
	if (heap_knows_garbage(heap))
		doc_say(doc, DOC_PLAIN,
			"Unreachable: no root leads here. It is garbage that no collection has freed yet.");
	else
		doc_say(doc, DOC_PLAIN,
			"No known root leads here, but part of the heap is missing, so it may be live.");
}
