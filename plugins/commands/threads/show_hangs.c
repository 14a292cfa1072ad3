#include "plugins/commands/threads/show_hangs.h"

#define IDS_FOR_PEOPLE 8

struct doc_value actor_id(const struct actor *actor)
{
	return actor->thread ? doc_integer(actor->thread->tid) : doc_address(actor->address);
}

void show_actor_ids(struct doc *doc, const char *key, const struct actor_vec *actors)
{
	doc_open(doc, &(struct doc_block){ DOC_LIST, key, NULL, DOC_FOR_PROGRAMS });
	vec_for_each(actor, actors)
		doc_field(doc, key, NULL, actor_id(*actor));
	doc_close(doc);
}

static void show_sites(struct doc *doc, const struct hang *hang)
{
	static const struct doc_column columns[] = { { "method" }, { "file" }, { "line" } };

	doc_open(doc, &(struct doc_block){ DOC_TABLE, "sites", NULL, DOC_FOR_PROGRAMS, columns,
					   ARRAY_SIZE(columns) });
	vec_for_each(site, &hang->sites)
		doc_row(doc, doc_text(site->function), doc_text(site->line ? site->file : NULL),
			doc_if(site->line, doc_integer(site->line)));
	doc_close(doc);
}

static void say_threads(struct doc *doc, const struct hang *hang)
{
	struct strbuf ids = {};
	size_t count = 0;

	vec_for_each(actor, &hang->actors)
		if ((*actor)->thread && count++ < IDS_FOR_PEOPLE)
			strbuf_printf(&ids, "%s%u", ids.len ? ", " : "", (*actor)->thread->tid);
	if (count)
		doc_say(doc, DOC_FAINT, "Thread%s %s%s", count > 1 ? "s" : "", strbuf_text(&ids),
			count > IDS_FOR_PEOPLE ? ", ..." : "");
	strbuf_free(&ids);
}

static void show_hang(struct doc *doc, const struct hang *hang, bool told)
{
	struct strbuf what = {};

	doc_open(doc,
		 &(struct doc_block){ DOC_SECTION, NULL, hang->sure ? "Hang" : "Possible stall",
				      told ? DOC_NOT_IN_TEXT : 0 });
	vec_for_each(line, &hang->lines) {
		strbuf_printf(&what, "%s%s", what.len ? " " : "", *line);
		doc_say(doc, DOC_PLAIN, "%s", *line);
	}
	if (hang->sure)
		doc_say(doc, DOC_PLAIN, "Fix: %s", hang->fix);
	else
		doc_say(doc, DOC_PLAIN, UNDECIDED_HANG " If it does: %s", hang->fix);
	say_threads(doc, hang);
	doc_field(doc, "shape", NULL, doc_text(hang_shape_name(hang->shape)));
	doc_field(doc, "what", NULL, doc_text(strbuf_text(&what)));
	show_actor_ids(doc, "threads", &hang->actors);
	show_actor_ids(doc, "victims", &hang->victims);
	show_sites(doc, hang);
	doc_field(doc, "fix", NULL, doc_text(hang->fix));
	doc_close(doc);
	strbuf_free(&what);
}

static void show_list(struct doc *doc, const char *key, const struct hangs *hangs, bool sure,
		      size_t told)
{
	doc_list(doc, key, NULL);
	for (size_t i = 0; i < hangs->list.len; i++)
		if (hangs->list.items[i]->sure == sure)
			show_hang(doc, hangs->list.items[i], i < told);
	doc_close(doc);
}

void show_hangs(struct doc *doc, const struct hangs *hangs, size_t told)
{
	show_list(doc, "hangs", hangs, true, told);
	show_list(doc, "stalls", hangs, false, told);
}

void warn_of_unread_waits(struct doc *doc, const struct waits *waits)
{
	if (!waits->nr_unread)
		return;
	doc->incomplete = true;
	doc_warn(doc, "cannot tell which lock %u of %zu threads are waiting for", waits->nr_unread,
		 waits->target->threads.len);
}
