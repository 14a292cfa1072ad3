#include "plugins/commands/report/native_growth.h"

#include "plugins/commands/report/trend.h"

/* A runtime can take this much in any part while it warms up, or for one large compilation. */
#define WARM_UP_BYTES (32 * MiB)
/* The JIT uses up to this many bytes of malloc memory for each byte of code that it generates. */
#define COMPILER_FACTOR 16
/* Smaller growth is not put in the verdict. A thread pool adds some threads under load. */
#define NOTABLE_BYTES	MiB
#define NOTABLE_THREADS 50
#define NOTABLE_FILES	100

/* What can be measured, besides the values of enum part. */
enum {
	MEASURE_RESIDENT = NR_PARTS,
	MEASURE_THREADS,
	MEASURE_FILES,
};

struct change {
	bool known;
	s64 amount;
	u64 last;
	enum trend trend;
};

/* An estimate lacks pages that the kernel counts, so the two differ though nothing has changed. */
static bool sizes_compare(const struct native_growth *samples)
{
	vec_for_each(sample, samples)
		if (!sample->ledger.known ||
		    sample->ledger.measured != samples->items->ledger.measured)
			return false;
	return true;
}

static bool malloc_is_split(const struct native_growth *samples)
{
	vec_for_each(sample, samples)
		if (sample->ledger.parts[PART_MALLOC])
			return false;
	return true;
}

static u64 value_of(const struct census_process *sample, u32 measure, bool split)
{
	switch (measure) {
	case MEASURE_RESIDENT:
		return sample->ledger.resident;
	case MEASURE_THREADS:
		return sample->threads;
	case MEASURE_FILES:
		return sample->open_files;
	case PART_MALLOC:
		return split ? 0 : ledger_malloc(&sample->ledger);
	case PART_MALLOC_USED:
	case PART_MALLOC_FREE:
		return split ? sample->ledger.parts[measure] : 0;
	default:
		return sample->ledger.parts[measure];
	}
}

static struct change change_of(const struct native_growth *samples, u32 measure)
{
	bool split = malloc_is_split(samples), is_count = measure >= MEASURE_THREADS;
	struct change change = { is_count || sizes_compare(samples) };
	struct u64_vec values = {};

	vec_for_each(sample, samples) {
		vec_push(&values, value_of(sample, measure, split));
		change.known &= !is_count || vec_last(&values);
	}
	if (change.known && values.len)
		change = (struct change){ true, vec_last(&values) - values.items[0],
					  vec_last(&values), trend_of_values(&values) };
	vec_free(&values);
	return change;
}

static u64 counted_growth(const struct native_growth *samples, enum part part)
{
	struct change change = change_of(samples, part);
	bool is_large = change.amount > (s64)WARM_UP_BYTES;

	switch (part) {
	case PART_STACKS:
		return MAX(change.amount, 0);
	case PART_MALLOC_USED:
	case PART_MALLOC:
		if (!is_large &&
		    change.amount / COMPILER_FACTOR < change_of(samples, PART_CODE).amount)
			return 0;
		__attribute__((fallthrough));
	case PART_OTHER:
		return is_large || change.trend <= TREND_STEADY ? MAX(change.amount, 0) : 0;
	case PART_METADATA:
	case PART_CODE:
	case PART_MALLOC_FREE:
		return is_large ? change.amount : 0;
	default:
		return 0;
	}
}

u64 native_growth_bytes(const struct native_growth *samples)
{
	u64 bytes = 0;

	for (enum part part = 0; part < NR_PARTS; part++)
		bytes += counted_growth(samples, part);
	return bytes;
}

static const char *name_of(const struct native_growth *samples, enum part part)
{
	return part_name(&vec_last(samples).ledger, part);
}

static void describe_count(const struct native_growth *samples, u32 measure, s64 least,
			   const char *noun, struct strbuf *out, size_t start)
{
	struct change change = change_of(samples, measure);

	if (change.amount >= least)
		strbuf_printf(out, "%s%s went from %s to %s%s", out->len > start ? "; " : "", noun,
			      format_count(change.last - change.amount).text,
			      format_count(change.last).text, trend_clause(change.trend));
}

bool native_growth_describe(const struct native_growth *samples, struct strbuf *out)
{
	struct change files = change_of(samples, PART_FILES);
	size_t start = out->len;
	enum part top = PART_FILES;
	/* Reading a mapped file is no leak, but it may be why RSS rises. */
	u64 most = files.amount > (s64)WARM_UP_BYTES ? files.amount : 0;

	for (enum part part = 0; part < NR_PARTS; part++) {
		u64 bytes = counted_growth(samples, part);

		if (bytes > most) {
			most = bytes;
			top = part;
		}
	}
	if (most >= NOTABLE_BYTES)
		strbuf_printf(out, "%s grew by %s%s", name_of(samples, top),
			      format_bytes(most).text, trend_clause(change_of(samples, top).trend));
	describe_count(samples, MEASURE_THREADS, NOTABLE_THREADS, "threads", out, start);
	describe_count(samples, MEASURE_FILES, NOTABLE_FILES, "open files", out, start);
	return out->len > start;
}

static void show_change(struct doc *doc, struct change change, const char *name, const char *kind)
{
	doc_row(doc, doc_bytes_change(change.amount), doc_bytes(change.last),
		doc_text(trend_name(change.trend)), doc_text(name), doc_text(kind));
}

static void show_parts(struct doc *doc, const struct native_growth *samples)
{
	const struct doc_column columns[] = {
		{ "bytes", "Change" },
		{ "last_bytes", "Now" },
		{ "trend", samples->len > 2 ? "Trend" : NULL },
		{ "name", "Part" },
		{ "kind" },
	};

	doc_table(doc, "native",
		  samples->items->ledger.measured ? "Resident memory"
						  : "Resident memory, estimated",
		  columns);
	show_change(doc, change_of(samples, MEASURE_RESIDENT), "all", "resident");
	for (enum part part = 0; part < NR_PARTS; part++) {
		struct change change = change_of(samples, part);

		if (change.amount || change.last)
			show_change(doc, change, name_of(samples, part), part_key(part));
	}
	doc_close(doc);
}

static void show_count(struct doc *doc, const char *key, const char *label, struct change change)
{
	if (!change.known) {
		doc_field(doc, key, NULL, doc_null());
		return;
	}
	doc_open(doc, &(struct doc_block){ DOC_SECTION, key, NULL, DOC_FOR_PROGRAMS });
	doc_field(doc, "count", NULL, doc_count_change(change.amount));
	doc_field(doc, "last_count", NULL, doc_count(change.last));
	doc_field(doc, "trend", NULL, doc_text(trend_name(change.trend)));
	doc_close(doc);
	if (change.amount)
		doc_say(doc, DOC_PLAIN, "%s: from %s to %s.", label,
			format_count(change.last - change.amount).text,
			format_count(change.last).text);
}

void show_native_growth(struct doc *doc, const struct native_growth *samples)
{
	if (sizes_compare(samples)) {
		show_parts(doc, samples);
	} else {
		doc_field(doc, "native", NULL, doc_null());
		doc_say(doc, DOC_FAINT,
			"Memory outside the heap was not compared: the inputs must be all snapshots or all cores (or saved reports of those that record the RSS).");
	}
	show_count(doc, "threads", "Threads", change_of(samples, MEASURE_THREADS));
	show_count(doc, "open_files", "Open files", change_of(samples, MEASURE_FILES));
}
