#include "inspector/cli/request.h"
#include "inspector/doc/pour.h"
#include "inspector/table/class_tables.h"

#define TEXT_LOADERS	20
#define TEXT_DUPLICATES 10

static void say_closed(struct request *request, struct doc *doc, const struct loader_survey *survey)
{
	const struct loader_usage *first = NULL;
	struct strbuf line = {};
	u64 count = 0;

	vec_for_each(usage, &survey->loaders) {
		if (usage->loader.closed && usage->live == YES && !count++)
			first = usage;
	}
	if (!first)
		return;
	doc_say(doc, DOC_PLAIN, "%s", "");
	doc_say(doc, DOC_PLAIN,
		"%s %s closed or told to unload, but something still holds %s. To see what:",
		format_count(count).text, count == 1 ? "loader was" : "loaders were",
		count == 1 ? "it" : "them");
	request_suggest(request, "why", format_address(first->anchor).text, &line);
	doc_say(doc, DOC_COMMAND, "%s", strbuf_text(&line));
	strbuf_free(&line);
}

static int loaders_run(struct request *request, struct doc *doc, struct error *err)
{
	struct loader_survey survey;
	struct heap *heap;
	int ret = request_heap(request, &heap, err) ?: heap_survey_loaders(heap, &survey, err);

	if (ret)
		return ret;
	if (!survey.whole) {
		doc_warn(doc, "some of the loaded classes cannot be read");
		doc->incomplete = true;
	}
	doc_field(doc, "count", "Loaders", doc_count(survey.loaders.len));
	doc_field(doc, "classes", "Classes", doc_count(survey.nr_classes));
	doc_add_table(doc, NULL, loaders_table(heap, &survey), doc_limit(doc, TEXT_LOADERS));
	if (!doc->writer->one_table)
		doc_add_table(doc, "Loaded more than once", duplicate_classes_table(&survey),
			      doc_limit(doc, TEXT_DUPLICATES));
	say_closed(request, doc, &survey);
	loader_survey_free(&survey);
	return 0;
}

static const struct command_ops loaders_command = {
	.name = "loaders",
	.summary = "What did each class loader load, and is it still in use?",
	.help = "Lists Java's class loaders or .NET's load contexts. 'Copies' is the number of\n"
		"classes that are loaded more than once. 'Bytes' is the size of the live\n"
		"instances of the loader's classes. 'Retained' is what would be freed with the\n"
		"loader, its classes and their instances. A loader is permanent, live, garbage,\n"
		"or closed but still held.",
	.run = loaders_run,
};
REGISTER_COMMAND(loaders_command);
