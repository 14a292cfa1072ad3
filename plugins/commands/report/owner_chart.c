/*
 * The tree behind the chart of a page: all live objects by owner, and each owner by the owners within
 * it and by type. The children of a row add up to it, with a last one for all that is too small.
 */
#include "inspector/diagnosis/ownership.h"
#include "plugins/commands/report/report.h"

/* An owner has a row if it has this part of the heap, and a type if it has this part of its owner. */
#define OWNER_SHARE 300
#define TYPE_SHARE  100
#define MAX_NESTING 4

struct box {
	u64 bytes, count;
	u32 owner; /* or 0 for a type */
	struct type *type;
};

struct boxes VEC_OF(struct box);

struct chart {
	const struct report *report;
	struct ownership *all;
	struct boxes *within; /* by owner; owner 0 has the outermost ones */
	u64 *sizes;	      /* by owner; 0 for one that has no row */
	u32 *suspects;	      /* by owner: the number of its first suspect, or 0 */
};

/* The owner of that name, or else the one that has the objects which @suspect blames; or 0. */
static u32 owner_of_suspect(const struct ownership *all, const struct suspect *suspect)
{
	const struct hop *culprit = suspect_hop(suspect, suspect->culprit);

	for (u32 i = 1; suspect->owner && i < all->owners.len; i++)
		if (!strcmp(suspect->owner, all->owners.items[i].name))
			return i;
	return culprit ? all->owner_of[group_of_node(&all->tree, culprit->node)] : 0;
}

static void mark_suspects(struct chart *chart)
{
	const struct suspect_vec *leaks = &chart->report->suspects.leaks;

	for (size_t i = leaks->len; i--;)
		chart->suspects[owner_of_suspect(chart->all, &leaks->items[i])] = i + 1;
}

/* An owner that is nested deeper than the chart goes lies directly in the deepest that it shows. */
static u32 outer_box(const struct ownership *all, u32 owner)
{
	u32 depth = 0;

	for (u32 outer = owner; (outer = all->owners.items[outer].outer);)
		depth++;
	do
		owner = all->owners.items[owner].outer;
	while (depth-- > MAX_NESTING);
	return owner;
}

static void choose_owners(struct chart *chart)
{
	const struct ownership *all = chart->all;
	u64 least = chart->report->heap->analysis.graph->live_bytes / OWNER_SHARE;

	for (u32 i = 1; i < all->owners.len; i++) {
		const struct owner *owner = &all->owners.items[i];

		if (owner_size(owner) <= least && !chart->suspects[i])
			continue;
		for (u32 at = i; at && !chart->sizes[at]; at = outer_box(all, at)) {
			chart->sizes[at] = MAX(owner_size(&all->owners.items[at]), 1);
			vec_push(&chart->within[outer_box(all, at)], (struct box){ .owner = at });
		}
	}
}

/* An owner is as large as in the tables, unless those within it need more room. */
static u64 fit_owners(struct chart *chart, u32 owner)
{
	u64 sum = 0;

	vec_for_each(box, &chart->within[owner]) {
		box->bytes = fit_owners(chart, box->owner);
		sum += box->bytes;
	}
	return MAX(chart->sizes[owner], sum);
}

static void add_types(struct chart *chart)
{
	const struct group_tree *tree = &chart->all->tree;
	struct hashmap index = {};

	for (u32 i = 1; i < tree->nr_groups; i++) {
		const struct path_group *group = &tree->groups[i];
		u32 owner = chart->all->owner_of[i];
		struct boxes *boxes = &chart->within[owner];
		size_t at;

		if (!group->type || !chart->sizes[owner])
			continue;
		at = hashmap_index(&index, (u64)owner << 32 | group->type->id, boxes->len);
		if (at == boxes->len)
			vec_push(boxes, (struct box){ .type = group->type });
		boxes->items[at].bytes += group->bytes;
		boxes->items[at].count += group->count;
	}
	hashmap_free(&index);
}

/* Owners come before types, so that they always fit. */
static int compare_boxes(const void *left, const void *right)
{
	const struct box *a = left, *b = right;

	return COMPARE(!a->owner, !b->owner) ?: COMPARE(b->bytes, a->bytes) ?:
	       a->owner ? COMPARE(a->owner, b->owner) : COMPARE(a->type->id, b->type->id);
}

static void add_row(struct doc *doc, const struct chart *chart, u32 depth, const struct box *box,
		    const char *name)
{
	u32 suspect = box->owner ? chart->suspects[box->owner] : 0;
	u64 live = MAX(chart->report->heap->analysis.graph->live_bytes, 1);
	const char *kind = box->owner ? "owner" : box->type ? "type" : "rest";

	doc_add_row(doc, depth,
		    (struct doc_value[]){ doc_bytes(box->bytes),
					  doc_share((double)box->bytes / live),
					  doc_if(box->type, doc_count(box->count)), doc_text(kind),
					  doc_if(suspect, doc_count(suspect)), doc_text(name) });
}

static void add_children(struct doc *doc, const struct chart *chart, u32 depth,
			 const struct box *parent)
{
	struct boxes *boxes = &chart->within[parent->owner];
	struct heap *heap = chart->report->heap;
	u64 left = parent->bytes;

	vec_sort(boxes, compare_boxes);
	vec_for_each(box, boxes) {
		if (box->bytes > left || (box->type && box->bytes < parent->bytes / TYPE_SHARE))
			continue;
		left -= box->bytes;
		add_row(doc, chart, depth, box,
			box->type ? type_name(heap, box->type)
				  : chart->all->owners.items[box->owner].name);
		if (box->owner)
			add_children(doc, chart, depth + 1, box);
	}
	if (left && left < parent->bytes)
		add_row(doc, chart, depth, &(struct box){ left }, "The rest");
}

int report_show_chart(struct doc *doc, const struct report *report, struct error *err)
{
	static const struct doc_column columns[] = {
		{ "bytes", "Size" }, { "share", "Share" }, { "count", "Count" },
		{ "kind" },	     { "suspect" },	   { "name", "Owner or type" },
	};
	const struct graph *graph = report->heap->analysis.graph;
	struct box whole = { graph->live_bytes };
	struct chart chart = { report };
	int ret = heap_ownership(report->heap, err);

	if (ret)
		return ret;
	chart.all = report->heap->analysis.ownership;
	chart.within = xcalloc(chart.all->owners.len + 1, sizeof(*chart.within));
	chart.sizes = xcalloc(chart.all->owners.len + 1, sizeof(*chart.sizes));
	chart.suspects = xcalloc(chart.all->owners.len + 1, sizeof(*chart.suspects));
	mark_suspects(&chart);
	choose_owners(&chart);
	fit_owners(&chart, 0);
	add_types(&chart);
	doc_open(doc, &(struct doc_block){ DOC_TREE, "owner_chart", NULL, 0, columns,
					   ARRAY_SIZE(columns) });
	add_row(doc, &chart, 0, &whole,
		graph->live_bytes > graph->managed_bytes ? "All live objects and native allocations"
							 : "All live objects");
	add_children(doc, &chart, 1, &whole);
	doc_close(doc);
	for (size_t i = 0; i < chart.all->owners.len; i++)
		vec_free(&chart.within[i]);
	free(chart.within);
	free(chart.sizes);
	free(chart.suspects);
	return 0;
}
