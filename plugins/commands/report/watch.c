#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "inspector/base/progress.h"
#include "plugins/commands/report/growth.h"
#include "plugins/commands/report/verdict.h"

#define DEFAULT_INTERVAL "10"
#define MAX_INTERVAL_S	 (7 * 24 * 3600)
#define DEFAULT_COUNT	 10

struct watch {
	struct request *request;
	struct doc *doc;
	struct growth growth;
	struct census first;
	struct suspects suspects; /* of the latest sample */
	struct verdict verdict;
	u64 interval_ms, count;
	int process; /* a pidfd, or -1: its id may be reused while we sleep */
	double longest_pause_ms;
};

static int read_options(struct watch *watch, struct error *err)
{
	const char *given = option_text(watch->request, "interval");
	const char *text = given ? given : DEFAULT_INTERVAL;
	char *end;
	double seconds = strtod(text, &end);

	if (*end || !(seconds > 0 && seconds <= MAX_INTERVAL_S))
		return error_set(err, -EUSAGE, "--interval takes a number of seconds, not '%s'",
				 text);
	watch->interval_ms = seconds * 1000;
	watch->count = option_number(watch->request, "count", DEFAULT_COUNT);
	if (watch->count < 2)
		return error_set(err, -EUSAGE, "--count must be at least 2, to compare anything");
	return 0;
}

static void say_sample(struct watch *watch, double pause_ms)
{
	const struct sample *sample = &vec_last(&watch->growth.samples);
	struct strbuf trend = {}, native = {};

	if (watch->growth.samples.len > 1) {
		strbuf_puts(&trend, "; ");
		growth_describe(&watch->growth, &trend);
		if (native_growth_describe(&watch->growth.native, &native))
			strbuf_printf(&trend, "; %s", strbuf_text(&native));
	}
	doc_say(watch->doc, DOC_PLAIN, "%s  %s live, stopped for %.0f ms%s", sample->name,
		format_bytes(sample->bytes).text, pause_ms, strbuf_text(&trend));
	fflush(watch->doc->out);
	strbuf_free(&trend);
	strbuf_free(&native);
}

/* Any sample may be the last, and its heap is not kept. */
static int find_suspects(struct watch *watch, struct session *session, const struct census *census,
			 struct error *err)
{
	struct census_pair pair = { &watch->first, census };
	struct inquiry inquiry = { DEFAULT_MIN_SUSPECT, false, census_growth, &pair };
	struct heap *heap;
	int ret = session_loaded_heap(session, &heap, err);

	if (ret)
		return ret;
	suspects_free(&watch->suspects);
	verdict_free(&watch->verdict);
	ret = heap_suspects(heap, &inquiry, &watch->suspects, err);
	verdict_init(&watch->verdict, heap);
	if (watch->suspects.leaks.len)
		verdict_add_suspects(&watch->verdict, &watch->suspects.leaks,
				     heap->analysis.graph->managed_bytes);
	else
		verdict_add(&watch->verdict, "No suspects.");
	suspects_detach(&watch->suspects);
	return ret;
}

static int add_sample(struct watch *watch, struct session *session, const char *name,
		      struct error *err)
{
	struct census later = {}, *census = watch->growth.samples.len ? &later : &watch->first;
	int ret = census_load(census, session, name, watch->doc, err);

	if (!ret && census == &later)
		ret = find_suspects(watch, session, census, err);
	if (!ret)
		growth_add(&watch->growth, census, name, watch->doc);
	census_free(&later);
	return ret;
}

static void show_findings(struct watch *watch)
{
	struct doc *doc = watch->doc;
	struct strbuf native = {};

	if (growth_describe_native(&watch->growth, &native))
		verdict_add(&watch->verdict, "%s", strbuf_text(&native));
	strbuf_free(&native);
	doc_say(doc, DOC_PLAIN, "%s", "");
	show_verdict(doc, &watch->verdict);
	doc_open(doc, &(struct doc_block){ DOC_LIST, "suspects", NULL, DOC_FOR_PROGRAMS });
	vec_for_each(suspect, &watch->suspects.leaks) {
		doc_section(doc, NULL, NULL);
		show_finding(doc, suspect, vec_last(&watch->growth.samples).bytes);
		doc_field(doc, "fix", NULL, doc_text(suspect->fix));
		doc_close(doc);
	}
	doc_close(doc);
}

/* Nothing but the census and the findings is kept. */
static int take_sample(struct watch *watch, struct error *err)
{
	struct session session = { .spec = watch->request->session->spec };
	time_t now = time(NULL);
	struct tm local;
	char name[32];
	int ret;

	strftime(name, sizeof(name), "%T", localtime_r(&now, &local));
	ret = add_sample(watch, &session, name, err);
	if (session.target)
		watch->longest_pause_ms = MAX(watch->longest_pause_ms, session.target->pause_ms);
	if (!ret && session.target)
		say_sample(watch, session.target->pause_ms);
	session_close(&session);
	malloc_trim(0);
	if (ret != -EPARTIAL)
		return ret;
	doc_warn(watch->doc, "the sample of %s was left out: %s", name, err->text);
	return 0;
}

static int wait_until(const struct watch *watch, u64 due_ms, struct error *err)
{
	struct pollfd process = { .fd = watch->process, .events = POLLIN };
	u64 now = now_ms();

	if (!interrupted() && poll(&process, 1, due_ms - MIN(now, due_ms)) > 0)
		return error_set(err, -ESRCH, "process %d has ended",
				 watch->request->session->spec.pid);
	return 0;
}

static int take_samples(struct watch *watch, struct error *err)
{
	int ret = 0;

	for (u64 i = 1; !ret && !doc_stopped(watch->doc); i++) {
		u64 due_ms = now_ms() + watch->interval_ms;

		ret = take_sample(watch, err);
		if (i == watch->count)
			break;
		if (!ret)
			ret = wait_until(watch, due_ms, err);
	}
	return ret;
}

/* Report the samples so far, even if the process ended or the user pressed Ctrl-C. */
static int conclude(struct watch *watch, int ret, struct error *err)
{
	if (interrupted())
		ret = 0;
	set_interrupted(false);
	if (watch->growth.samples.len < 2)
		return ret ? ret
			   : error_set(
				     err, -EAGAIN,
				     "fewer than two samples were taken, so there is nothing to compare");
	show_growth(watch->request, watch->doc, &watch->growth);
	show_findings(watch);
	doc_field(watch->doc, "pause_ms", NULL, doc_real(watch->longest_pause_ms));
	if (!ret)
		return 0;
	error_prefix(err, "only %zu samples were taken", watch->growth.samples.len);
	return -EPARTIAL;
}

static int watch_run(struct request *request, struct doc *doc, struct error *err)
{
	struct sigaction stop = { .sa_handler = on_interrupt,
				  .sa_flags = SA_RESETHAND | SA_RESTART };
	struct watch watch = { request, doc };
	struct sigaction old_interrupt, old_terminate;
	int ret = read_options(&watch, err);

	if (ret)
		return ret;
	if (doc->writer->one_table)
		return error_set(err, -EUSAGE,
				 "the answer of 'watch' has several tables; use .json");
	watch.process = syscall(SYS_pidfd_open, request->session->spec.pid, 0);
	sigaction(SIGINT, &stop, &old_interrupt);
	sigaction(SIGTERM, &stop, &old_terminate);
	ret = take_samples(&watch, err);
	sigaction(SIGINT, &old_interrupt, NULL);
	sigaction(SIGTERM, &old_terminate, NULL);
	ret = conclude(&watch, ret, err);
	if (watch.process >= 0)
		close(watch.process);
	growth_free(&watch.growth);
	census_free(&watch.first);
	suspects_free(&watch.suspects);
	verdict_free(&watch.verdict);
	return ret;
}

static const struct option_spec watch_options[] = {
	{ "interval", OPTION_TEXT, "SECONDS",
	  "time between samples (default: " DEFAULT_INTERVAL ")" },
	{ "count", OPTION_COUNT, "N", "take N samples (default: 10)" },
	GROWTH_OPTIONS,
	{},
};

static const struct command_ops watch_command = {
	.name = "watch",
	.summary = "Sample a process and report what keeps growing",
	.help = "Copies the process's memory at intervals, keeps only a summary of each copy, and\n"
		"compares the summaries as 'diff' does. It ends with a verdict like that of\n"
		"'report', using growth as evidence. Each sample pauses the process briefly.\n"
		"Ctrl-C stops early and prints the results so far.\n" FAIL_OVER_HELP,
	.flags = COMMAND_WHOLE_PROCESS | COMMAND_LIVE_ONLY | COMMAND_NOT_IN_SHELL,
	.options = watch_options,
	.run = watch_run,
};
REGISTER_COMMAND(watch_command);
