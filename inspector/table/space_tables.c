#include "inspector/table/space_tables.h"

#define BAR_CELLS	 64
#define NARROW_BAR_CELLS 40

static const struct doc_column space_columns[] = {
	{ "name", "Space" }, { "generation" },	     { "objects", "Objects" },
	{ "used", "Used" },  { "live", "Live" },     { "garbage", "Garbage" },
	{ "free", "Free" },  { "pinned", "Pinned" }, { "from_older", "References from older" },
};

static void read_space(const struct table *table, u64 index, struct table_row *row)
{
	const struct generations *found = table->source;
	const struct space *space = &table->heap->objects.spaces.items[index];
	const struct space_usage *usage = &found->usage[index];
	bool both = found->traced && found->in_place;

	row_set(row, doc_text(space->name),
		doc_if(space->generation >= 0, doc_integer(space->generation)),
		doc_count(usage->objects), doc_bytes(usage->used),
		doc_if(found->traced, doc_bytes(usage->live)),
		doc_if(heap_knows_garbage(table->heap), doc_bytes(usage->used - usage->live)),
		doc_if(found->in_place, doc_bytes(usage->free)),
		doc_if(both, doc_bytes(found->pinned[index])),
		doc_if(both, doc_count(found->from_older[index])));
}

struct table spaces_table(struct heap *heap, const struct generations *found)
{
	static const struct table_ops ops = { "spaces", TABLE_COLUMNS(space_columns), read_space };

	return (struct table){ &ops, heap, found, heap->objects.spaces.len };
}

static const struct doc_column age_columns[] = {
	{ "age", "Age" },
	{ "objects", "Live objects" },
	{ "bytes", "Bytes" },
};

static void read_age(const struct table *table, u64 index, struct table_row *row)
{
	const struct age_row *age = (const struct age_row *)table->source + index;

	row_set(row, doc_count(age->age), doc_count(age->objects), doc_bytes(age->bytes));
}

struct table ages_table(const struct generations *found)
{
	static const struct table_ops ops = { "ages", TABLE_COLUMNS(age_columns), read_age };

	return (struct table){ &ops, NULL, found->ages, found->nr_ages };
}

static const struct doc_column finalizer_columns[] = {
	{ "pending", "Pending" },
	{ "registered", "Registered" },
	{ "name", "Type" },
};

static void read_finalizer(const struct table *table, u64 index, struct table_row *row)
{
	const struct finalizer_row *type = (const struct finalizer_row *)table->source + index;

	row_set(row, doc_count(type->pending), doc_count(type->registered), doc_text(type->name));
}

struct table finalizers_table(const struct finalizer_rows *types)
{
	static const struct table_ops ops = { "types", TABLE_COLUMNS(finalizer_columns),
					      read_finalizer };

	return (struct table){ &ops, NULL, types->items, types->len };
}

static const struct doc_column region_columns[] = {
	{ "address", "Region" },
	{ "bytes", "Size" },
	{ "used" },
	{ "free", "Holes" },
	{ "bar", "# objects  . holes  + both  _ unused" },
};

/* '#' for a cell of objects, '.' for one of holes, '+' for both, '_' for the unused end. */
static void draw_bar(const struct heap *heap, const struct region *region, u32 cells, char *bar)
{
	u64 cell = DIV_ROUND_UP(region->limit - region->start, cells), used[BAR_CELLS] = {},
	    last = 0;
	struct object object;

	for_each_object_in(object, objects_in_region(heap, region, ALL_OBJECTS)) {
		u64 from = object.address - region->start;

		last = MIN(from + object.size, cell * cells);
		for (u64 i = from / cell; i * cell < last; i++)
			used[i] += MIN(last, (i + 1) * cell) - MAX(from, i * cell);
	}
	for (u64 i = 0; i < cells; i++) {
		u64 span = MIN(cell, last - MIN(last, i * cell));

		if (region->unread && used[i] < cell)
			bar[i] = '?';
		else if (!span)
			bar[i] = '_';
		else
			bar[i] = used[i] * 10 >= span * 9 ? '#' : used[i] * 10 <= span ? '.' : '+';
	}
	bar[cells] = '\0';
}

static void read_region(const struct table *table, u64 index, struct table_row *row)
{
	const struct region_row *item = (const struct region_row *)table->source + index;
	const struct region *region = item->region;
	char bar[BAR_CELLS + 1];

	draw_bar(table->heap, region, table->max_characters, bar);
	strbuf_puts(&row->texts[0], bar);
	row_set(row, doc_address(region->start), doc_bytes(region->limit - region->start),
		doc_bytes(region->used), doc_bytes(item->free),
		doc_text(strbuf_text(&row->texts[0])));
}

struct table regions_table(struct heap *heap, const struct hole_survey *survey, bool narrow)
{
	static const struct table_ops ops = { "regions", TABLE_COLUMNS(region_columns),
					      read_region };

	return (struct table){ &ops, heap, survey->regions.items, survey->regions.len,
			       .max_characters = narrow ? NARROW_BAR_CELLS : BAR_CELLS };
}

static const struct doc_column hole_columns[] = {
	{ "bytes", "Hole" }, { "address" },    { "before" },	    { "before_type" },
	{ "after" },	     { "after_type" }, { NULL, "Between" }, { NULL, "And" },
};

struct neighbour {
	struct doc_value address, type, label;
};

static struct neighbour name_neighbour(struct heap *heap, u64 address, struct strbuf *label)
{
	struct object object;
	const char *type;

	if (!object_at(heap, address, &object))
		return (struct neighbour){ .label = doc_text("the region's start") };
	type = type_name(heap, object.type);
	strbuf_printf(label, "%#" PRIx64 " %s (%s)", address, type, format_bytes(object.size).text);
	return (struct neighbour){ doc_address(address), doc_text(type),
				   doc_text(strbuf_text(label)) };
}

static void read_hole(const struct table *table, u64 index, struct table_row *row)
{
	const struct hole *hole = (const struct hole *)table->source + index;
	struct neighbour before = name_neighbour(table->heap, hole->before, &row->texts[0]);
	struct neighbour after = name_neighbour(table->heap, hole->after, &row->texts[1]);

	row_set(row, doc_bytes(hole->size), doc_address(hole->address), before.address, before.type,
		after.address, after.type, before.label, after.label);
}

struct table holes_table(struct heap *heap, const struct hole_survey *survey)
{
	static const struct table_ops ops = { "largest_holes", TABLE_COLUMNS(hole_columns),
					      read_hole };

	return (struct table){ &ops, heap, survey->holes.items, survey->holes.len };
}
