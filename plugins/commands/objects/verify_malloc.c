#include "plugins/commands/objects/verify_malloc.h"

#include "inspector/base/text.h"

static const char *const kind_keys[NR_BAD_KINDS] = {
	[BAD_DAMAGED] = "damaged",
	[BAD_MISSING] = "missing",
	[BAD_UNSETTLED] = "unsettled",
};

static const struct doc_column columns[] = {
	{ "address", "Chunk" }, { "previous", "After" }, { "unread", "Unread" },
	{ "kind", "Kind" },	{ "cause", "Cause" },
};

int verify_malloc(struct target *target, struct malloc_heap **heap, struct error *err)
{
	*heap = target_malloc(target);
	if (*heap && !(*heap)->ops->walk)
		*heap = NULL;
	return *heap ? malloc_check(target, *heap, err) : 0;
}

static bool may_be_cut(const struct target *target, const struct malloc_heap *heap)
{
	vec_for_each(segment, &target->segments) {
		if (!(segment->flags & SEGMENT_CUT) || !(segment->flags & SEGMENT_WRITE))
			continue;
		if (heap->unlocated || heap->lacks_data ||
		    ranges_overlap(&heap->areas, segment->start, segment->end))
			return true;
	}
	return false;
}

/* Memory lost to truncation makes the result uncertain; memory left out on purpose does not. */
bool malloc_is_unsure(const struct target *target, const struct malloc_heap *heap)
{
	return heap->nr_faults[BAD_UNSETTLED] || may_be_cut(target, heap);
}

void show_malloc_faults(struct doc *doc, const struct malloc_heap *heap, u64 limit)
{
	u64 unread, shown = 0, total = 0;

	if (!heap) {
		doc_field(doc, "malloc", NULL, doc_null());
		return;
	}
	unread = heap->lost + heap->unlocated;
	doc_section(doc, "malloc", "malloc");
	doc_field(doc, "allocator", "Allocator", doc_text(heap->ops->name));
	doc_field(doc, "chunks", "Chunks", doc_count(heap->nr_chunks));
	doc_field(doc, "unread", unread ? "Unread" : NULL, doc_bytes(unread));
	doc_field(doc, "fault_count", NULL, doc_count(heap->nr_faults[BAD_DAMAGED]));
	doc_table(doc, "faults", NULL, columns);
	for (enum bad_kind kind = 0; kind < NR_BAD_KINDS; total += heap->nr_faults[kind++]) {
		vec_for_each(fault, &heap->faults) {
			if (fault->kind != kind || shown == limit)
				continue;
			doc_row(doc, doc_address(fault->address),
				doc_if(fault->previous, doc_address(fault->previous)),
				doc_bytes(fault->lost), doc_text(kind_keys[kind]),
				doc_text(fault->cause));
			shown++;
		}
	}
	doc_close(doc);
	doc_omitted(doc, total - shown);
	if (heap->nr_faults[BAD_UNSETTLED])
		doc_say(doc, DOC_PLAIN,
			"A thread may have been stopped inside malloc, so an unsettled chunk is not always damaged. It is damaged if a second dump shows it too.");
	doc_close(doc);
}
