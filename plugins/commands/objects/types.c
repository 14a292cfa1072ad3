#include <strings.h>

#include "inspector/cli/session.h"
#include "inspector/doc/pour.h"
#include "inspector/graph/graph.h"
#include "inspector/table/object_tables.h"
#include "plugins/commands/common/arguments.h"

#define TEXT_ROWS 30

/* A space by its name, or all spaces of a generation by its number. */
static int select_spaces(const struct heap *heap, const char *text, u64 *spaces, struct error *err)
{
	struct strbuf names = {};
	u64 generation;

	*spaces = 0;
	if (!parse_count(text, &generation))
		generation = INT64_MAX;
	vec_for_each(space, &heap->objects.spaces) {
		if (space->generation < 0)
			continue;
		if (!strcasecmp(space->name, text) || (u64)space->generation == generation)
			*spaces |= BIT(space - heap->objects.spaces.items);
		strbuf_printf(&names, "%s%s (%d)", names.len ? ", " : "", space->name,
			      space->generation);
	}
	error_format(err, "this heap has no generation '%s'; it has %s", text,
		     names.len ? strbuf_text(&names) : "none recorded in the dump");
	strbuf_free(&names);
	return *spaces ? 0 : -EUSAGE;
}

/* How many parts of a namespace count; 0 for rows of types. */
static int option_namespaces(const struct request *request, u32 *parts, struct error *err)
{
	const char *by = option_text(request, "by");

	*parts = by || option_given(request, "depth")
			 ? MIN(option_number(request, "depth", UINT32_MAX), UINT32_MAX)
			 : 0;
	if (by && strcmp(by, "namespace") != 0 && strcmp(by, "package") != 0)
		return error_set(err, -EUSAGE, "--by takes 'namespace' or 'package', not '%s'", by);
	if (option_given(request, "gen") && option_given(request, "retained"))
		return error_set(err, -EUSAGE, "--gen and --retained exclude each other");
	return 0;
}

static void show_histogram(struct doc *doc, const struct histogram *histogram)
{
	doc_field(doc, "objects", "Objects", doc_count(histogram->count));
	doc_field(doc, "bytes", "Bytes", doc_bytes(histogram->bytes));
	if (histogram->has_retained)
		doc_field(doc, "live", "Live", doc_bytes(histogram->live));
	doc_add_table(doc, NULL, types_table(histogram), doc_limit(doc, TEXT_ROWS));
	if (histogram->has_retained)
		doc_say(doc, DOC_FAINT,
			"Retained is what would be freed with all the objects of a row, so rows overlap.");
}

static int types_run(struct request *request, struct doc *doc, struct error *err)
{
	struct histogram histogram;
	enum object_filter filter;
	u64 spaces = ALL_SPACES;
	struct heap *heap;
	u32 parts;
	int ret = option_filter(request, &filter, err) ?: option_namespaces(request, &parts, err);
	bool retained = option_given(request, "retained");

	request->needs |= LACKS_OBJECTS;
	if (!ret)
		ret = option_given(request, "gen")
			      ? request_heap(request, &heap, err)
			      : session_counted_heap(request->session, &heap, err);
	if (!ret && option_given(request, "gen"))
		ret = select_spaces(heap, option_text(request, "gen"), &spaces, err);
	if (!ret)
		ret = retained ? heap_graph_with_edges(heap, err)
			       : prepare_filter(heap, filter, err);
	if (!ret)
		ret = heap_histogram(heap, filter, spaces, &histogram, err);
	if (ret)
		return ret;
	if (parts)
		histogram_by_namespace(heap, &histogram, parts);
	if (retained)
		ret = histogram_retain(heap, &histogram, err);
	if (!ret)
		show_histogram(doc, &histogram);
	vec_free(&histogram.rows);
	return ret;
}

static const struct option_spec types_options[] = {
	{ "live", OPTION_FLAG, NULL, "only live objects (reachable from a GC root)" },
	{ "dead", OPTION_FLAG, NULL, "only garbage" },
	{ "gen", OPTION_TEXT, "G", "only this generation (a number) or space (a name)" },
	{ "retained", OPTION_FLAG, NULL,
	  "sort by the retained size of each row's objects together" },
	{ "by", OPTION_TEXT, "namespace", "group by namespace; '--by package' does the same" },
	{ "depth", OPTION_COUNT, "N", "group by the first N parts of the namespace" },
	{},
};

static const struct command_ops types_command = {
	.name = "types",
	.summary = "Which types fill the heap?",
	.help = "Shows the number of objects of each type and their shallow size, including\n"
		"alignment. Free blocks are not counted. 'generations' lists the names of the\n"
		"spaces for --gen.",
	.options = types_options,
	.run = types_run,
};
REGISTER_COMMAND(types_command);
