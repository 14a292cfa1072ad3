#include "plugins/commands/native/parts.h"

#include "inspector/target/accounting.h"

/* Swap and lazily freed pages are mentioned from this share of the resident size on. */
#define NOTABLE_SHARE 100

char *ledger_title(const struct ledger *ledger)
{
	return xasprintf("Resident memory: %s%s", ledger->measured ? "" : "about ",
			 format_bytes(ledger->resident).text);
}

static void show_cgroup(struct doc *doc, const struct cgroup_memory *cgroup)
{
	if (!cgroup->used) {
		doc_field(doc, "cgroup", NULL, doc_null());
		return;
	}
	doc_section(doc, "cgroup", NULL);
	doc_field(doc, "used", NULL, doc_bytes(cgroup->used));
	doc_field(doc, "page_cache", NULL, doc_bytes(cgroup->page_cache));
	doc_field(doc, "shared", NULL, doc_bytes(cgroup->shared));
	doc_field(doc, "limit", NULL, doc_if(cgroup->limit, doc_bytes(cgroup->limit)));
	doc_close(doc);
}

void show_ledger_keys(struct doc *doc, const struct ledger *ledger, const struct target *target)
{
	static const struct doc_column columns[] = { { "name" }, { "kind" }, { "bytes" } };
	const struct accounting *kernel = target->accounting ?: &(struct accounting){};
	bool measured = ledger->measured;

	doc_open(doc, &(struct doc_block){ DOC_SECTION, NULL, NULL, DOC_FOR_PROGRAMS });
	doc_field(doc, "resident", NULL, doc_if(ledger->known, doc_bytes(ledger->resident)));
	doc_field(doc, "estimated", NULL, doc_if(ledger->known, doc_bool(!measured)));
	doc_table(doc, "parts", NULL, columns);
	for (enum part part = 0; part < NR_PARTS; part++)
		if (ledger->parts[part])
			doc_row(doc, doc_text(part_name(ledger, part)), doc_text(part_key(part)),
				doc_bytes(ledger->parts[part]));
	doc_close(doc);
	doc_field(doc, "swapped", NULL, doc_if(measured, doc_bytes(kernel->total.swapped)));
	doc_field(doc, "huge_pages", NULL, doc_if(measured, doc_bytes(kernel->total.huge)));
	doc_field(doc, "lazy_free", NULL, doc_if(measured, doc_bytes(kernel->total.lazy_free)));
	show_cgroup(doc, &kernel->cgroup);
	doc_field(doc, "threads", NULL, doc_count(target->threads.len));
	doc_close(doc);
}

void open_parts_table(struct doc *doc, const char *key)
{
	static const struct doc_column columns[] = { { "bytes", "Size" },
						     { "share", "Share" },
						     { "name", "Part" } };

	doc_open(doc, &(struct doc_block){ DOC_TABLE, key, NULL, DOC_FOR_PEOPLE | DOC_BARE, columns,
					   ARRAY_SIZE(columns) });
}

void show_part(struct doc *doc, u64 total, u64 bytes, const char *name)
{
	doc_row(doc, doc_bytes(bytes), doc_share(total ? (double)bytes / total : 0),
		doc_text(name));
}

void show_parts_from(struct doc *doc, const struct ledger *ledger, enum part first)
{
	for (enum part part = first; part < NR_PARTS; part++)
		if (ledger->parts[part])
			show_part(doc, ledger->resident, ledger->parts[part],
				  part_name(ledger, part));
}

static void say_cgroup(struct doc *doc, const struct cgroup_memory *cgroup)
{
	struct strbuf line = {};

	strbuf_printf(&line, "Its cgroup, with any other processes in it, uses %s",
		      format_bytes(cgroup->used).text);
	if (cgroup->limit)
		strbuf_printf(&line, " of a limit of %s", format_bytes(cgroup->limit).text);
	strbuf_printf(&line, "; %s of that is page cache, which the kernel can drop",
		      format_bytes(cgroup->page_cache).text);
	if (cgroup->shared > cgroup->used / NOTABLE_SHARE)
		strbuf_printf(&line, ", and %s is shared memory or files in tmpfs",
			      format_bytes(cgroup->shared).text);
	doc_say(doc, DOC_FAINT, "%s.", strbuf_text(&line));
	strbuf_free(&line);
}

void say_ledger_notes(struct doc *doc, const struct ledger *ledger, const struct target *target)
{
	const struct accounting *kernel = target->accounting;
	u64 notable = ledger->resident / NOTABLE_SHARE;

	if (!ledger->measured) {
		doc_say(doc, DOC_FAINT,
			"Estimated: a core does not tell which pages were resident, and pages of zeros are left out. With -p or a snapshot it is measured.");
		return;
	}
	if (kernel->total.swapped > notable)
		doc_say(doc, DOC_FAINT, "Another %s is in swap.",
			format_bytes(kernel->total.swapped).text);
	if (kernel->total.lazy_free > notable)
		doc_say(doc, DOC_FAINT,
			"%s of it was freed with MADV_FREE, and counts until the kernel needs it.",
			format_bytes(kernel->total.lazy_free).text);
	if (kernel->cgroup.used)
		say_cgroup(doc, &kernel->cgroup);
}
