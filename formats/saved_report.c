/* A saved report is a source so that it can come compressed or through a pipe, as a dump can. */
#include "formats/saved_report.h"

#include "formats/unpack.h"
#include "inspector/base/text.h"
#include "inspector/target/source.h"

static bool report_probe(struct cursor file)
{
	struct strbuf start = {};
	const char *text;
	bool is_object;

	strbuf_add_file_text(&start, cursor_make(file.data, MIN(file.len, PROBE_BYTES)));
	text = strbuf_text(&start);
	is_object = text[strspn(text, " \t\r\n")] == '{';
	strbuf_free(&start);
	return is_object;
}

static int report_load(struct target *target, struct error *err)
{
	if (target->spec.or_report)
		return 0;
	return error_set(err, -EINVAL,
			 "'%s' is JSON, not a dump; only 'heapscope diff' reads saved reports",
			 target->name);
}

static const struct source_ops report_source = {
	.name = SAVED_REPORT_FORMAT,
	.probe = report_probe,
	.load = report_load,
};
REGISTER_SOURCE(report_source);
