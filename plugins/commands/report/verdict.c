#include "plugins/commands/report/verdict.h"

#include <ctype.h>
#include <stdarg.h>

#include "inspector/heap/heap.h"

/* The first line leaves room for the evidence and the fix, however long its names are. */
#define MAX_FIRST_LINE	    500
#define SUSPECTS_IN_VERDICT 3
#define MAKERS_IN_VERDICT   3

static bool is_name_character(char c)
{
	return isalnum((u8)c) || c == '_' || c == '.' || !isascii(c);
}

static void add_namespace(struct verdict *verdict, const char *name)
{
	const char *end = name, *dot = NULL;

	for (; is_name_character(*end); end++)
		dot = *end == '.' ? end : dot;
	if (dot)
		strmap_add_bytes(&verdict->namespaces, name, dot - name);
}

void verdict_init(struct verdict *verdict, struct heap *heap)
{
	*verdict = (struct verdict){};
	/* Any type that a sentence is about has been asked for its name. */
	vec_for_each(type, &heap->types.list)
		if ((*type)->name)
			add_namespace(verdict, (*type)->name);
}

void verdict_free(struct verdict *verdict)
{
	vec_free(&verdict->lines);
	strbuf_free(&verdict->whole);
	strmap_free(&verdict->namespaces);
	arena_free(&verdict->arena);
}

static void add_with_short_names(struct strbuf *out, const struct verdict *verdict,
				 const char *text)
{
	while (*text) {
		const char *end = text, *start = text;

		for (; is_name_character(*end); end++)
			if (*end == '.' && isupper((u8)end[1]) &&
			    strmap_find_bytes(&verdict->namespaces, text, end - text))
				start = end + 1;
		end += end == text;
		strbuf_add(out, start, end - start);
		text = end;
	}
}

/* Cut between two characters. */
static void clip(struct strbuf *line, size_t length)
{
	if (line->len <= length)
		return;
	while ((line->items[length] & 0xc0) == 0x80)
		length--;
	line->len = length;
	strbuf_puts(line, "...");
}

bool verdict_add(struct verdict *verdict, const char *fmt, ...)
{
	struct strbuf line = {};
	va_list arguments;
	char *text;
	bool fits;

	va_start(arguments, fmt);
	text = xvasprintf(fmt, arguments);
	va_end(arguments);
	add_with_short_names(&line, verdict, text);
	if (!verdict->lines.len)
		clip(&line, MAX_FIRST_LINE);
	fits = !verdict->lines.len ||
	       verdict->length + line.len + verdict->reserved <= VERDICT_LENGTH;
	if (fits) {
		verdict->length += line.len + 1;
		vec_push(&verdict->lines, arena_strdup(&verdict->arena, strbuf_text(&line)));
		strbuf_printf(&verdict->whole, "%s%s", verdict->whole.len ? " " : "", text);
	}
	free(text);
	strbuf_free(&line);
	return fits;
}

static const char *const role_verbs[] = {
	[USE_ADDS] = "Added", [USE_CREATES] = "Created", [USE_REMOVES] = "Removed"
};

static void add_site(struct strbuf *out, const struct suspect *suspect, const struct site *site)
{
	const char *method = site->method,
		   *end = strstr(method, "..ctor") ?: strstr(method, ".<init>");
	const char *statics = strstr(method, "..cctor") ?: strstr(method, ".<clinit>");
	const char *verb = role_verbs[site->role];

	if (site->role == USE_ADDS && suspect->site_is_guess)
		verb = "Perhaps added";
	else if (site->role == USE_CREATES && suspect->site_is_guess && !suspect->root)
		verb = "Perhaps allocated";
	else if (site->role == USE_CREATES && suspect->nr_makers)
		verb = suspect->nr_makers > 1 ? "Such objects are created" : "They are created";
	strbuf_puts(out, verb);
	if (statics)
		strbuf_printf(out, " in the static initialiser of %.*s", (int)(statics - method),
			      method);
	else if (end)
		strbuf_printf(out, " in the constructor of %.*s", (int)(end - method), method);
	else
		strbuf_printf(out, " in %s%s", site->in_lambda ? "a lambda in " : "", method);
	if (site->file && site->line)
		strbuf_printf(out, ", %s:%u", site->file, site->line);
	strbuf_puts(out, ".");
}

void verdict_know_method(struct verdict *verdict, const char *method)
{
	char *class = arena_strdup(&verdict->arena, method),
	     *dot = strstr(class, "..") ?: strrchr(class, '.');

	if (dot) {
		*dot = '\0';
		add_namespace(verdict, class);
	}
}

static const char *headline(struct verdict *verdict, const struct suspect *suspect, u64 live)
{
	static const char *const leads[] = { [UNDECIDED] =
						     "Large, but one dump cannot tell if it leaks",
					     [LIKELY] = "Likely leak",
					     [CERTAIN] = "Leak" };
	const char *line = leads[suspect->confidence];

	if (suspect->confidence == UNDECIDED && suspect->compared)
		line = "Large, but not shown to leak";
	else if (suspect->confidence == UNDECIDED && suspect->lead)
		line = suspect->lead;
	else if (suspect->title)
		line = suspect->title;
	/* The sentence of a native finding has its size. */
	if (suspect->retained >= live / 100 && live && suspect->retained > suspect->native &&
	    !suspect->is_garbage)
		line = arena_printf(&verdict->arena, "%s, %s (%.0f%% of the heap)", line,
				    format_bytes(suspect->retained).text,
				    100.0 * suspect->retained / live);
	line = arena_printf(&verdict->arena, "%s: %s.", line, suspect->what);
	if (suspect->also_held_by.len)
		line = arena_printf(&verdict->arena, "%s %s holds them too%s.", line,
				    suspect->also_held_by.items[0],
				    suspect->also_held_by.len == 2
					    ? arena_printf(&verdict->arena, ", and so does %s",
							   suspect->also_held_by.items[1])
				    : suspect->also_held_by.len > 2 ? ", and so do others"
								    : "");
	return line;
}

static void add_candidates(struct strbuf *out, const struct suspect *suspect)
{
	strbuf_puts(out, suspect->site_is_guess ? "Perhaps allocated in"
						: "Such objects are created in");
	vec_for_each(site, &suspect->sites) {
		if (site != suspect->sites.items)
			strbuf_puts(out, site == &vec_last(&suspect->sites) ? " or" : ",");
		strbuf_printf(out, " %s", site->method);
		if (site->file && site->line)
			strbuf_printf(out, " (%s:%u)", site->file, site->line);
	}
	strbuf_puts(out, ".");
}

static const char *reasons(struct verdict *verdict, const struct suspect *suspect,
			   bool with_evidence)
{
	struct strbuf text = {};

	vec_for_each(site, &suspect->sites)
		verdict_know_method(verdict, site->method);
	if (suspect->sites.len &&
	    (suspect->sites.items[0].role == USE_ADDS ||
	     (suspect->sites.items[0].role == USE_CREATES && suspect->nr_makers <= 1)))
		add_site(&text, suspect, suspect->sites.items);
	else if (suspect->sites.len && !suspect->root && suspect->nr_makers <= MAKERS_IN_VERDICT)
		add_candidates(&text, suspect);
	for (size_t i = 0; with_evidence && i < suspect->evidence.len; i++)
		strbuf_printf(&text, "%s%s", text.len ? " " : "", suspect->evidence.items[i]);
	return strbuf_keep(&text, &verdict->arena);
}

static const char *advice(struct verdict *verdict, const struct suspect *suspect)
{
	return arena_printf(&verdict->arena, "%s: %s",
			    suspect->confidence == UNDECIDED ? "If it grows" : "Fix", suspect->fix);
}

void verdict_add_suspects(struct verdict *verdict, const struct suspect_vec *leaks, u64 live)
{
	const struct suspect *first = leaks->items;
	const char *why = reasons(verdict, first, true);

	verdict_add(verdict, "%s", headline(verdict, first, live));
	if (*why)
		verdict_add(verdict, "%s", why);
	verdict_add(verdict, "%s", advice(verdict, first));
	for (size_t i = 1; i < MIN(leaks->len, SUSPECTS_IN_VERDICT); i++) {
		const struct suspect *next = &leaks->items[i];
		const char *line = headline(verdict, next, live),
			   *site = reasons(verdict, next, false);

		if (next->confidence == UNDECIDED ||
		    !verdict_add(verdict, "%s%s%s %s", line, *site ? " " : "", site,
				 advice(verdict, next)))
			verdict_add(verdict, "%s", line);
	}
}

void show_verdict(struct doc *doc, struct verdict *verdict)
{
	vec_for_each(line, &verdict->lines)
		doc_say(doc, line == verdict->lines.items ? DOC_STRONG : DOC_PLAIN, "%s", *line);
	doc_field(doc, "verdict", NULL, doc_text(strbuf_text(&verdict->whole)));
}

static void show_sites(struct doc *doc, const struct suspect *suspect)
{
	static const char *const roles[] = {
		[USE_ADDS] = "adds", [USE_CREATES] = "creates", [USE_REMOVES] = "removes"
	};
	static const struct doc_column columns[] = {
		{ "role" }, { "method" }, { "file" }, { "line" }
	};

	doc_open(doc, &(struct doc_block){ DOC_TABLE, "sites", NULL, DOC_FOR_PROGRAMS, columns,
					   ARRAY_SIZE(columns) });
	vec_for_each(site, &suspect->sites)
		doc_row(doc, doc_text(roles[site->role]), doc_text(site->method),
			doc_text(site->file), doc_if(site->line, doc_integer(site->line)));
	doc_close(doc);
	vec_for_each(site, &suspect->sites) {
		struct strbuf line = {};

		add_site(&line, suspect, site);
		doc_say(doc, DOC_PLAIN, "%s", strbuf_text(&line));
		strbuf_free(&line);
	}
}

static void show_texts(struct doc *doc, const char *key, const char *const *texts, size_t count,
		       const char *ending)
{
	doc_open(doc, &(struct doc_block){ DOC_LIST, key, NULL, DOC_FOR_PROGRAMS });
	for (size_t i = 0; i < count; i++)
		doc_field(doc, key, NULL, doc_text(texts[i]));
	doc_close(doc);
	for (size_t i = 0; i < count; i++)
		doc_say(doc, DOC_PLAIN, "%s%s", texts[i], ending);
}

void show_finding(struct doc *doc, const struct suspect *suspect, u64 live)
{
	doc_field(doc, "shape", NULL, doc_text(suspect->shape_name));
	doc_field(doc, "what", NULL, doc_text(suspect->what));
	doc_field(doc, "owner", NULL, doc_text(suspect->owner));
	doc_field(doc, "confidence", NULL, doc_text(confidence_name(suspect->confidence)));
	doc_field(doc, "type", NULL, doc_text(suspect->type));
	doc_field(doc, "count", NULL, doc_count(suspect->count));
	doc_field(doc, "retained", NULL, doc_bytes(suspect->retained));
	doc_field(doc, "share", NULL,
		  doc_share(live && !suspect->is_garbage ? (double)suspect->retained / live : 0));
	doc_field(doc, "native", NULL,
		  doc_if(suspect->native || suspect->knows_native, doc_bytes(suspect->native)));
	doc_field(doc, "shared", NULL, doc_bool(suspect->shared));
	show_texts(doc, "also_held_by", suspect->also_held_by.items, suspect->also_held_by.len,
		   " holds them too, and must also let go of them.");
	show_texts(doc, "evidence", suspect->evidence.items, suspect->evidence.len, "");
	show_sites(doc, suspect);
	show_allocations(doc, suspect);
}
