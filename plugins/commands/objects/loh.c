#include "plugins/commands/common/shared.h"

#define TEXT_ROWS 10
#define BAR_CELLS 64
/* A smaller gap is the padding that a collector puts between large objects, and no hole. */
#define LEAST_HOLE_BYTES 64

struct hole {
	u64 size, address;
	u64 before, after; /* the addresses of its neighbours; 0 at the region's start */
};

struct region_row {
	const struct region *region;
	u64 free;
};

struct survey {
	u64 objects, used, free;
	VEC(struct hole) holes;
	VEC(struct region_row) regions;
};

static void survey_region(struct survey *s, const struct heap *heap, const struct region *region)
{
	struct region_row row = { region };
	u64 end = region->start, before = 0;
	struct object object;

	for_each_object_in(object, objects_in_region(heap, region, ALL_OBJECTS)) {
		u64 gap = object.address - MIN(end, object.address);

		/* What could not be read may have been objects. */
		if (gap >= LEAST_HOLE_BYTES && !region->unread) {
			vec_push(&s->holes, (struct hole){ gap, end, before, object.address });
			row.free += gap;
		}
		before = object.address;
		end = object.address + object.size;
	}
	s->objects += region->objects;
	s->used += region->used;
	s->free += row.free;
	vec_push(&s->regions, row);
}

/* '#' for a cell of objects, '.' for one of holes, '+' for both, '_' for the unused end. */
static void draw_bar(const struct heap *heap, const struct region *region, char bar[BAR_CELLS + 1])
{
	u64 cell = DIV_ROUND_UP(region->limit - region->start, BAR_CELLS), used[BAR_CELLS] = {},
	    last = 0;
	struct object object;

	for_each_object_in(object, objects_in_region(heap, region, ALL_OBJECTS)) {
		u64 from = object.address - region->start;

		last = MIN(from + object.size, cell * BAR_CELLS);
		for (u64 i = from / cell; i * cell < last; i++)
			used[i] += MIN(last, (i + 1) * cell) - MAX(from, i * cell);
	}
	for (u64 i = 0; i < BAR_CELLS; i++) {
		u64 span = MIN(cell, last - MIN(last, i * cell));

		if (region->unread && used[i] < cell)
			bar[i] = '?';
		else if (!span)
			bar[i] = '_';
		else
			bar[i] = used[i] * 10 >= span * 9 ? '#' : used[i] * 10 <= span ? '.' : '+';
	}
	bar[BAR_CELLS] = '\0';
}

static int compare_regions(const void *a, const void *b)
{
	const struct region_row *x = a, *y = b;
	u64 x_size = x->region->used + x->free, y_size = y->region->used + y->free;

	return x_size != y_size ? COMPARE(y_size, x_size) : COMPARE(x->region, y->region);
}

static void show_regions(struct doc *doc, const struct heap *heap, struct survey *s, u64 limit)
{
	static const struct doc_column columns[] = {
		{ "address", "Region" },
		{ "bytes", "Size" },
		{ "used" },
		{ "free", "Holes" },
		{ "bar", "# objects  . holes  + both  _ unused" },
	};
	u64 count = MIN(s->regions.len, limit);
	char bar[BAR_CELLS + 1];

	vec_sort(&s->regions, compare_regions);
	doc_table(doc, "regions", NULL, columns);
	for (u64 i = 0; i < count; i++) {
		const struct region *region = s->regions.items[i].region;

		draw_bar(heap, region, bar);
		doc_row(doc, doc_address(region->start), doc_bytes(region->limit - region->start),
			doc_bytes(region->used), doc_bytes(s->regions.items[i].free),
			doc_text(bar));
	}
	doc_close(doc);
	doc_omitted(doc, s->regions.len - count);
}

static int compare_holes(const void *a, const void *b)
{
	const struct hole *x = a, *y = b;

	return x->size != y->size ? COMPARE(y->size, x->size) : COMPARE(x->address, y->address);
}

struct neighbour {
	struct doc_value address, type;
	struct strbuf label;
};

static struct neighbour name_neighbour(struct heap *heap, u64 address)
{
	struct neighbour n = {};
	struct object object;

	if (!object_at(heap, address, &object)) {
		strbuf_puts(&n.label, "the region's start");
		return n;
	}
	n.address = doc_address(address);
	n.type = doc_text(type_name(heap, object.type));
	strbuf_printf(&n.label, "%#" PRIx64 " %s (%s)", address, n.type.text,
		      format_bytes(object.size).text);
	return n;
}

static void show_holes(struct doc *doc, struct heap *heap, const struct survey *s, u64 limit)
{
	static const struct doc_column columns[] = {
		{ "bytes", "Hole" }, { "address" },    { "before" },	    { "before_type" },
		{ "after" },	     { "after_type" }, { NULL, "Between" }, { NULL, "And" },
	};
	u64 count = MIN(s->holes.len, limit);

	doc_table(doc, "largest_holes", NULL, columns);
	for (u64 i = 0; i < count; i++) {
		const struct hole *hole = &s->holes.items[i];
		struct neighbour before = name_neighbour(heap, hole->before),
				 after = name_neighbour(heap, hole->after);

		doc_row(doc, doc_bytes(hole->size), doc_address(hole->address), before.address,
			before.type, after.address, after.type,
			doc_text(strbuf_text(&before.label)), doc_text(strbuf_text(&after.label)));
		strbuf_free(&before.label);
		strbuf_free(&after.label);
	}
	doc_close(doc);
	doc_omitted(doc, s->holes.len - count);
}

int show_loh(struct doc *doc, struct heap *heap, u64 rows, struct error *err)
{
	bool known = heap_is_in_place(heap);
	struct survey s = {};

	vec_for_each(region, &heap->objects.regions)
		if (heap->objects.spaces.items[region->space].flags & SPACE_LARGE)
			survey_region(&s, heap, region);
	vec_sort(&s.holes, compare_holes);
	doc_field(doc, "objects", "Large objects", doc_if(known, doc_count(s.objects)));
	doc_field(doc, "used", "Used", doc_if(known, doc_bytes(s.used)));
	doc_field(doc, "free", "Free in holes", doc_if(known, doc_bytes(s.free)));
	doc_field(doc, "holes", "Holes", doc_if(known, doc_count(s.holes.len)));
	doc_field(doc, "largest_hole", "Largest hole",
		  doc_if(known, doc_bytes(s.holes.len ? s.holes.items[0].size : 0)));
	doc_field(doc, "fragmentation", "Fragmentation",
		  doc_if(known, doc_share(s.free ? (double)s.free / (s.used + s.free) : 0)));
	show_regions(doc, heap, &s, rows);
	show_holes(doc, heap, &s, rows);
	vec_free(&s.holes);
	vec_free(&s.regions);
	return 0;
}

static int loh_run(struct request *request, struct doc *doc, struct error *err)
{
	struct heap *heap;
	int ret = request_heap(request, &heap, err);

	return ret ? ret : show_loh(doc, heap, doc_limit(doc, TEXT_ROWS), err);
}

static const struct command_ops loh_command = {
	.name = "loh",
	.summary = "How fragmented is the large object heap, and by what?",
	.help = "Draws each region, and names the objects around the largest holes. Holes lie\n"
		"before or between objects; the unused end of a region is none. Fragmentation is\n"
		"free / (used + free).",
	.run = loh_run,
};
REGISTER_COMMAND(loh_command);
