#include "plugins/commands/report/growth.h"

static int load_all(struct request *request, struct doc *doc, struct census *censuses,
		    struct error *err)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < request->arguments.len; i++)
		ret = census_load_file(&censuses[i], request, request->arguments.items[i], i, doc,
				       err);
	return ret;
}

static int diff_run(struct request *request, struct doc *doc, struct error *err)
{
	size_t count = request->arguments.len;
	struct census *censuses = xcalloc(count, sizeof(*censuses));
	struct growth growth = {};
	int ret = load_all(request, doc, censuses, err);
	bool all_know_native = true;

	for (size_t i = 0; i < count; i++)
		all_know_native &= censuses[i].knows_native;
	for (size_t i = 0; i < count; i++) {
		if (!all_know_native)
			census_forget_native(&censuses[i]);
		if (!ret)
			growth_add(&growth, &censuses[i], request->arguments.items[i], doc);
		census_free(&censuses[i]);
	}
	if (!ret)
		show_growth(request, doc, &growth);
	growth_free(&growth);
	free(censuses);
	return ret;
}

static const struct option_spec diff_options[] = {
	GROWTH_OPTIONS,
	{},
};

static const struct command_ops diff_command = {
	.name = "diff",
	.summary = "What grew, and under which owner?",
	.help = "Compares dumps of the same program, matching owners and types by name. Give the\n"
		"oldest first. Any of them may be a report saved as JSON. Only live objects\n"
		"count. With three or more dumps, it separates steady growth from growth that\n"
		"levels off. It also compares the parts of the RSS, the threads and the open\n"
		"files.\n" FAIL_OVER_HELP,
	.arguments = "A B [C...]",
	.min_arguments = 2,
	.max_arguments = UINT32_MAX,
	.flags = COMMAND_OWN_TARGETS | COMMAND_WHOLE_PROCESS,
	.options = diff_options,
	.run = diff_run,
};
REGISTER_COMMAND(diff_command);
