#include "plugins/commands/report/growth.h"

#include "inspector/heap/type_names.h"
#include "plugins/commands/report/trend.h"

#define CHART_ROOTS	8
#define CHART_SAMPLES	500
#define TEXT_ROWS	10
#define TEXT_LEVEL_ROWS 5
/* An owner whose size changes by less than this fraction is not growing. */
#define LEVEL_DIVISOR 10
/* Smaller changes are normal in any program, so they are listed but not put in the verdict. */
#define NOTABLE_BYTES	(64 * KiB)
#define NOTABLE_ENTRIES 4096

struct series_refs VEC_OF(const struct series *);

static u64 hash_name(const char *name)
{
	return name ? hash_text(name) : 0;
}

static int compare_names(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) : 0;
}

static struct series *find_series(struct growth *growth, struct series_table *table,
				  const char *root, const char *type)
{
	for (u64 key = (hash_u64(hash_name(root)) ^ hash_name(type)) >> 1;; key++) {
		u64 *index = hashmap_slot(&table->by_name, key);
		struct series *series;

		if (!*index) {
			vec_push(&table->list,
				 (struct series){ root ? arena_strdup(&growth->arena, root) : NULL,
						  type ? arena_strdup(&growth->arena, type)
						       : NULL });
			*index = table->list.len;
		}
		series = &table->list.items[*index - 1];
		if (!compare_names(series->root, root) && !compare_names(series->type, type))
			return series;
	}
}

/* Give @series a value for each sample: where it was not seen, it had nothing. */
static void catch_up(const struct growth *growth, struct series *series)
{
	while (series->bytes.len < growth->samples.len) {
		vec_push(&series->bytes, 0);
		vec_push(&series->entries, 0);
		series->last_count = 0;
	}
}

static void count_row(struct growth *growth, struct series *series, const struct census_row *row)
{
	catch_up(growth, series);
	series->is_native = row->is_native;
	vec_last(&series->bytes) += row->bytes;
	vec_last(&series->entries) += row->entries;
	series->last_count += row->count;
	if (growth->samples.len == 1)
		series->first_count = series->last_count;
}

static void count_for(struct growth *growth, struct breakdown *breakdown, const char *holder,
		      const struct census_row *row)
{
	count_row(growth, find_series(growth, &breakdown->holders, holder, NULL), row);
	count_row(growth, find_series(growth, &breakdown->pairs, holder, row->type), row);
}

static const struct breakdown *breakdown_of(const struct growth *growth)
{
	return growth->lacks_owners ? &growth->by_root : &growth->by_owner;
}

static void add_census(struct growth *growth, const struct census *census, const char *name)
{
	struct series_table *tables[] = { &growth->types, &growth->by_root.holders,
					  &growth->by_root.pairs, &growth->by_owner.holders,
					  &growth->by_owner.pairs };

	growth->lacks_owners |= census->lacks_owners;
	vec_push(&growth->samples, (struct sample){ arena_strdup(&growth->arena, name) });
	if (census->program)
		vec_last(&growth->samples).program = arena_strdup(&growth->arena, census->program);
	vec_for_each(row, &census->rows) {
		vec_last(&growth->samples).count += row->is_native ? 0 : row->count;
		vec_last(&growth->samples).bytes += row->is_native ? 0 : row->bytes;
		count_for(growth, &growth->by_root, row->root, row);
		if (!growth->lacks_owners)
			count_for(growth, &growth->by_owner, row->owner, row);
		count_row(growth, find_series(growth, &growth->types, NULL, row->type), row);
	}
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		vec_for_each(series, &tables[i]->list)
			catch_up(growth, series);
}

/* Whether the first and the last sample both have types of their own, and share none of them. */
static bool share_no_types(const struct growth *growth)
{
	bool in_first = false, in_last = false;

	vec_for_each(series, &growth->types.list) {
		if (name_is_any_library(series->type) || ends_with(series->type, "]") ||
		    series->is_native)
			continue;
		if (series->first_count && series->last_count)
			return false;
		in_first |= series->first_count > 0;
		in_last |= series->last_count > 0;
	}
	return in_first && in_last;
}

/* Compare the last sample with the first that names its program. Older reports name none. */
static void check_same_program(const struct growth *growth, struct doc *doc)
{
	const struct sample *first = growth->samples.items, *last = &vec_last(&growth->samples);
	const struct sample *named = first;

	while (named < last && !named->program)
		named++;
	if (compare_names(named->program, last->program))
		doc_warn(
			doc,
			"'%s' is from %s, but '%s' is from %s; differences between two programs do not show growth",
			named->name, named->program, last->name, last->program);
	else if ((!first->program || !last->program) && share_no_types(growth))
		doc_warn(
			doc,
			"'%s' and '%s' share none of their own types, so they may be of different programs",
			first->name, last->name);
}

/* Entries are counted for owners, so they cannot be compared with a sample that has none. */
static void forget_entries(struct series_table *table)
{
	vec_for_each(series, &table->list)
		memset(series->entries.items, 0, series->entries.len * sizeof(u64));
}

/* The latest sample by root, with the names that @growth keeps. */
static void recall_latest(const struct growth *growth, struct census *census)
{
	vec_for_each(pair, &growth->by_root.pairs.list)
		vec_push(&census->rows,
			 (struct census_row){ pair->root, pair->type, NULL, pair->last_count,
					      vec_last(&pair->bytes) });
}

static void add_aligned(struct growth *growth, const struct census *census, const char *name)
{
	struct census latest = {}, aligned = { census->program };

	recall_latest(growth, &latest);
	census_align(&aligned, &(struct census_pair){ &latest, census });
	add_census(growth, &aligned, name);
	census_free(&aligned);
	census_free(&latest);
}

void growth_add(struct growth *growth, const struct census *census, const char *name,
		struct doc *doc)
{
	vec_push(&growth->native, census->process);
	growth->has_owners |= census->rows.len && !census->lacks_owners;
	if (growth->has_owners && (growth->lacks_owners || census->lacks_owners))
		add_aligned(growth, census, name);
	else
		add_census(growth, census, name);
	if (growth->lacks_owners) {
		forget_entries(&growth->types);
		forget_entries(&growth->by_root.holders);
		forget_entries(&growth->by_root.pairs);
	}
	check_same_program(growth, doc);
}

static void table_free(struct series_table *table)
{
	vec_for_each(series, &table->list) {
		vec_free(&series->bytes);
		vec_free(&series->entries);
	}
	vec_free(&table->list);
	hashmap_free(&table->by_name);
}

void growth_free(struct growth *growth)
{
	table_free(&growth->types);
	table_free(&growth->by_root.holders);
	table_free(&growth->by_root.pairs);
	table_free(&growth->by_owner.holders);
	table_free(&growth->by_owner.pairs);
	vec_free(&growth->samples);
	vec_free(&growth->native);
	arena_free(&growth->arena);
}

static s64 change(const struct series *series)
{
	return vec_last(&series->bytes) - series->bytes.items[0];
}

static s64 entries_change(const struct series *series)
{
	return vec_last(&series->entries) - series->entries.items[0];
}

/* A table of numbers grows by doubling, so its entries tell the trend better than its bytes. */
static bool goes_by_entries(const struct series *series)
{
	return entries_change(series) >= NOTABLE_ENTRIES;
}

static enum trend trend_of(const struct series *series)
{
	return trend_of_values(goes_by_entries(series) ? &series->entries : &series->bytes);
}

static int by_names(const struct series *x, const struct series *y)
{
	int order = compare_names(x->root, y->root);

	return order ? order : compare_names(x->type, y->type);
}

/* New entries count as their share of the table, though it may have had room for them. */
static s64 weight(const struct series *series)
{
	double share;

	if (!goes_by_entries(series))
		return change(series);
	share = (double)entries_change(series) / vec_last(&series->entries);
	return MAX(change(series), (s64)(share * vec_last(&series->bytes)));
}

static int most_grown_first(const void *a, const void *b)
{
	const struct series *x = *(const struct series **)a, *y = *(const struct series **)b;

	return COMPARE(weight(y), weight(x)) ?: by_names(x, y);
}

static int largest_first(const void *a, const void *b)
{
	const struct series *x = *(const struct series **)a, *y = *(const struct series **)b;
	int order = COMPARE(vec_last(&y->bytes), vec_last(&x->bytes));

	return order ? order : by_names(x, y);
}

static bool has_changed(const struct series *series)
{
	return change(series) || entries_change(series) ||
	       series->first_count != series->last_count;
}

static bool is_notable(const struct series *series)
{
	return (change(series) >= (s64)NOTABLE_BYTES || goes_by_entries(series)) &&
	       trend_of(series) != TREND_LEVELS_OFF;
}

/* A full cache still fluctuates, and may end a little larger than it began. */
static bool is_level(const struct series *series)
{
	enum trend trend = trend_of(series);
	u64 size = vec_last(&series->bytes);

	if (trend == TREND_UNEVEN &&
	    (is_notable(series) || change(series) * LEVEL_DIVISOR > (s64)size))
		return false;
	return size >= NOTABLE_BYTES && trend >= TREND_UNEVEN;
}

static struct series_refs select_series(const struct series_table *table,
					bool (*wanted)(const struct series *series),
					int (*order)(const void *a, const void *b))
{
	struct series_refs chosen = {};

	vec_for_each(series, &table->list)
		if (wanted(series))
			vec_push(&chosen, series);
	vec_sort(&chosen, order);
	return chosen;
}

void growth_describe(struct growth *growth, struct strbuf *out)
{
	struct series_refs roots =
		select_series(&breakdown_of(growth)->holders, is_notable, most_grown_first);

	if (roots.len) {
		const struct series *top = roots.items[0];

		strbuf_printf(out, "%s grew by ", top->root);
		if (change(top) > 0)
			strbuf_printf(out, "%s%s", format_bytes(change(top)).text,
				      goes_by_entries(top) ? " and " : "");
		if (goes_by_entries(top))
			strbuf_printf(out, "%s entries", format_count(entries_change(top)).text);
		strbuf_puts(out, trend_clause(trend_of(top)));
	} else if (growth->samples.len > 2) {
		strbuf_printf(out, "no owner is still growing, by %s or more in all",
			      format_bytes(NOTABLE_BYTES).text);
	} else {
		strbuf_printf(out, "no owner grew by %s or more", format_bytes(NOTABLE_BYTES).text);
	}
	vec_free(&roots);
}

bool growth_describe_native(const struct growth *growth, struct strbuf *out)
{
	size_t before = out->len;

	strbuf_printf(out, "%sOutside the heap, ", before ? " " : "");
	if (!native_growth_describe(&growth->native, out)) {
		out->len = before;
		return false;
	}
	strbuf_puts(out, ".");
	return true;
}

struct listing {
	const char *key, *title;
	bool (*wanted)(const struct series *series);
	int (*order)(const void *a, const void *b);
	u64 text_rows;
};

static bool any_entries(const struct series_refs *rows, u64 count)
{
	for (u64 i = 0; i < rows->len && i < count; i++)
		if (entries_change(rows->items[i]))
			return true;
	return false;
}

static void show_series(struct doc *doc, const struct growth *growth,
			const struct series_table *table, const struct listing *listing)
{
	struct series_refs rows = select_series(table, listing->wanted, listing->order);
	u64 shown = MIN(rows.len, doc_limit(doc, listing->text_rows));
	bool roots = table != &growth->types, types = table != &breakdown_of(growth)->holders;
	const struct doc_column columns[] = {
		{ "bytes", "Change" },
		{ "count", "Objects" },
		{ "entries", any_entries(&rows, shown) ? "Entries" : NULL },
		{ "last_bytes", "Now" },
		{ "trend", growth->samples.len > 2 ? "Trend" : NULL },
		{ roots ? "root" : NULL, roots ? "Owner" : NULL },
		{ types ? "type" : NULL, types ? "Type" : NULL },
	};

	doc_open(doc,
		 &(struct doc_block){ DOC_TABLE, listing->key, listing->title,
				      shown ? 0 : DOC_FOR_PROGRAMS, columns, ARRAY_SIZE(columns) });
	for (u64 i = 0; i < rows.len && i < shown; i++) {
		const struct series *s = rows.items[i];

		doc_row(doc, doc_bytes_change(change(s)),
			doc_count_change(s->last_count - s->first_count),
			doc_count_change(entries_change(s)), doc_bytes(vec_last(&s->bytes)),
			doc_text(trend_name(trend_of(s))), doc_text(s->root), doc_text(s->type));
	}
	doc_close(doc);
	doc_omitted(doc, rows.len - shown);
	vec_free(&rows);
}

static void show_samples(struct doc *doc, const struct growth *growth, u32 flags)
{
	static const struct doc_column columns[] = { { "bytes", "Live" },
						     { "count", "Objects" },
						     { "name", "Sample" } };

	doc_open(doc, &(struct doc_block){ DOC_TABLE, "samples", NULL, flags, columns,
					   ARRAY_SIZE(columns) });
	vec_for_each(sample, &growth->samples)
		doc_row(doc, doc_bytes(sample->bytes), doc_count(sample->count),
			doc_text(sample->name));
	doc_close(doc);
}

/* For a page's chart: the roots that changed most, sample by sample. */
static void show_history(struct doc *doc, const struct growth *growth)
{
	static const struct doc_column columns[] = { { "root" }, { "sample" }, { "bytes" } };
	struct series_refs roots =
		select_series(&breakdown_of(growth)->holders, has_changed, most_grown_first);
	size_t count = growth->samples.len, step = (count - 1) / CHART_SAMPLES + 1;

	doc_open(doc, &(struct doc_block){ DOC_TABLE, "history", "Growth",
					   DOC_FOR_PEOPLE | DOC_NOT_IN_TEXT, columns,
					   ARRAY_SIZE(columns) });
	for (size_t i = 0; i < MIN(roots.len, CHART_ROOTS); i++)
		for (size_t at = (count - 1) % step; at < count; at += step)
			doc_row(doc, doc_text(roots.items[i]->root), doc_count(at + 1),
				doc_bytes(roots.items[i]->bytes.items[at]));
	doc_close(doc);
	vec_free(&roots);
}

static void say_verdict(struct doc *doc, struct growth *growth, s64 total)
{
	struct strbuf text = {};

	strbuf_puts(&text, "Live objects changed by ");
	doc_format(&text, doc_bytes_change(total));
	strbuf_puts(&text, "; ");
	growth_describe(growth, &text);
	strbuf_puts(&text, ".");
	growth_describe_native(growth, &text);
	doc_say(doc, DOC_STRONG, "%s", strbuf_text(&text));
	strbuf_free(&text);
}

/* Check each owner too, since one that shrinks can hide another's leak in the total. */
static void apply_limit(struct request *request, struct doc *doc, const struct growth *growth,
			s64 most)
{
	u64 limit = option_number(request, "fail-over", UINT64_MAX);

	vec_for_each(root, &breakdown_of(growth)->holders.list)
		most = MAX(most, change(root));
	most = MAX(most, (s64)native_growth_bytes(&growth->native));
	request->over_limit = most > 0 && (u64)most > limit;
	if (request->over_limit)
		doc_say(doc, DOC_STRONG, "Growth of %s is over the limit of %s.",
			format_bytes(most).text, format_bytes(limit).text);
}

void show_growth(struct request *request, struct doc *doc, struct growth *growth)
{
	const struct sample *first = growth->samples.items, *last = &vec_last(&growth->samples);
	s64 total = last->bytes - first->bytes;

	/* watch has shown its samples as it went. */
	show_samples(doc, growth, request->session->spec.pid ? DOC_FOR_PROGRAMS : 0);
	say_verdict(doc, growth, total);
	show_history(doc, growth);
	doc_field(doc, "bytes", NULL, doc_bytes_change(total));
	doc_field(doc, "count", NULL, doc_count_change(last->count - first->count));
	show_series(
		doc, growth, &breakdown_of(growth)->holders,
		&(struct listing){ "roots", "By owner", has_changed, most_grown_first, TEXT_ROWS });
	show_series(
		doc, growth, &growth->types,
		&(struct listing){ "types", "By type", has_changed, most_grown_first, TEXT_ROWS });
	show_series(doc, growth, &breakdown_of(growth)->pairs,
		    &(struct listing){ "growth", "By owner and type", has_changed, most_grown_first,
				       TEXT_ROWS });
	show_series(doc, growth, &breakdown_of(growth)->holders,
		    &(struct listing){ "level", "Large, but not growing", is_level, largest_first,
				       TEXT_LEVEL_ROWS });
	show_native_growth(doc, &growth->native);
	apply_limit(request, doc, growth, total);
}
