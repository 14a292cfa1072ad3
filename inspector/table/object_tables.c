#include "inspector/table/object_tables.h"

#include "inspector/heap/reading.h"

struct doc_value generation_of(const struct heap *heap, const struct object *object)
{
	const struct space *space = object_space(heap, object);

	return doc_text(space->generation < 0 ? NULL : space->name);
}

#define TYPE_COLUMNS(title, ...)                                                                \
	{                                                                                       \
		{ "count", "Count" }, { "bytes", "Bytes" }, { __VA_ARGS__ }, { NULL, "Share" }, \
		{                                                                               \
			"name", title                                                           \
		}                                                                               \
	}

static const struct doc_column type_columns[][5] = {
	TYPE_COLUMNS("Type", NULL),
	TYPE_COLUMNS("Namespace", NULL),
	TYPE_COLUMNS("Type", "retained", "Retained"),
	TYPE_COLUMNS("Namespace", "retained", "Retained"),
};

static void read_type(const struct table *table, u64 index, struct table_row *row)
{
	const struct histogram *histogram = table->source;
	const struct type_usage *type = &histogram->rows.items[index];

	row_set(row, doc_count(type->count), doc_bytes(type->bytes), doc_bytes(type->retained),
		doc_share(histogram->live ? (double)type->retained / histogram->live
					  : (double)type->bytes / histogram->bytes),
		doc_text(type->name));
}

struct table types_table(const struct histogram *histogram)
{
	static const struct table_ops ops[] = {
		{ "types", TABLE_COLUMNS(type_columns[0]), read_type },
		{ "types", TABLE_COLUMNS(type_columns[1]), read_type },
		{ "types", TABLE_COLUMNS(type_columns[2]), read_type },
		{ "types", TABLE_COLUMNS(type_columns[3]), read_type },
	};

	return (struct table){ &ops[2 * histogram->has_retained + !!histogram->namespace_parts],
			       NULL, histogram, histogram->rows.len };
}

static void read_object_row(const struct table *table, u64 index, struct table_row *row)
{
	const struct object_listing *listing = table->source;
	const struct instances *found = listing->found;
	struct heap *heap = table->heap;
	struct object object;

	object_load(heap, found->largest[index], &object);
	if (listing->columns[SUMMARY_COLUMN].key)
		add_summary(&row->texts[0], heap, &object);
	row_set(row, doc_address(object.address), doc_bytes(object.size),
		doc_if(found->retained, doc_bytes(found->retained[index])),
		generation_of(heap, &object), doc_text(type_name(heap, object.type)),
		doc_text(strbuf_text(&row->texts[0])));
}

struct table objects_table(struct object_listing *listing, struct heap *heap,
			   const struct instances *found, u32 flags)
{
	static const struct doc_column none, retained = { "retained", "Retained" },
					     summary = { "summary", "Summary" };

	*listing = (struct object_listing){
		found,
		{ { "address", "Address" },
		  { "bytes", "Bytes" },
		  found->retained ? retained : none,
		  { "generation", "Space" },
		  { "type", flags & LISTING_ONE_TYPE ? NULL : "Type" },
		  flags & LISTING_SUMMARIES ? summary : none },
		{ "objects", TABLE_COLUMNS(listing->columns), read_object_row },
	};
	return (struct table){ &listing->ops, heap, listing, found->nr_largest,
			       found->count - found->nr_largest };
}

static const struct doc_column reference_columns[] = {
	{ "address", "Address" },
	{ "field", "Field" },
	{ "type", "Type" },
};

/* Load the source of @reference, and return the name of its field. */
static struct doc_value name_reference(struct heap *heap, const struct reference *reference,
				       struct object *source, struct table_row *row)
{
	struct edge edge;

	object_load(heap, reference->from, source);
	edge = object_edge(heap, source, reference->to, reference->offset);
	add_edge_name(&row->texts[0], heap, &edge);
	return doc_text(strbuf_text(&row->texts[0]));
}

static void read_incoming(const struct table *table, u64 index, struct table_row *row)
{
	const struct reference *references = table->source;
	struct object source;
	struct doc_value field = name_reference(table->heap, &references[index], &source, row);

	row_set(row, doc_address(source.address), field,
		doc_text(type_name(table->heap, source.type)));
}

struct table incoming_table(struct heap *heap, const struct references *found)
{
	static const struct table_ops ops = { "incoming", TABLE_COLUMNS(reference_columns),
					      read_incoming };

	return (struct table){ &ops, heap, found->first.items, found->first.len,
			       found->count - found->first.len };
}

static void read_outgoing(const struct table *table, u64 index, struct table_row *row)
{
	const struct reference *references = table->source;
	struct object source, target;
	struct doc_value field = name_reference(table->heap, &references[index], &source, row);
	bool exists = object_at(table->heap, references[index].to, &target);

	row_set(row, doc_address(references[index].to), field,
		doc_if(exists, doc_text(type_name(table->heap, target.type))));
}

struct table outgoing_table(struct heap *heap, const struct references *found)
{
	static const struct table_ops ops = { "outgoing", TABLE_COLUMNS(reference_columns),
					      read_outgoing };

	return (struct table){ &ops, heap, found->first.items, found->first.len,
			       found->count - found->first.len };
}

static const struct doc_column string_columns[] = {
	{ "wasted", "Wasted" }, { "count", "Copies" }, { "length" }, { "interned", "Interned" },
	{ "address" },		{ "owner", "Owner" },  { "value" },  { NULL, "Text" },
};

/* Without the text, people need the length and the address to tell strings apart. */
static const struct doc_column private_string_columns[] = {
	{ "wasted", "Wasted" },
	{ "count", "Copies" },
	{ "length", "Length" },
	{ "interned", "Interned" },
	{ "address", "Address" },
	{ "owner", "Owner" },
	{ "value" },
	{},
};

static void read_string(const struct table *table, u64 index, struct table_row *row)
{
	const struct duplicate *duplicate = (const struct duplicate *)table->source + index;
	struct strbuf *value = &row->texts[0], *quoted = &row->texts[1];
	struct object first;
	struct text text;

	object_load(table->heap, duplicate->pos, &first);
	object_text(table->heap, &first, &text);
	if (table->max_characters) {
		object_add_text(table->heap, &first, table->max_characters, value);
		strbuf_printf(quoted, "\"%s\"", strbuf_text(value));
	}
	row_set(row, doc_bytes(duplicate->wasted), doc_count(duplicate->count),
		doc_count(text.size / text_unit_size(text.encoding)),
		doc_tristate(duplicate->interned), doc_address(first.address),
		doc_text(duplicate->owner),
		doc_if(table->max_characters, doc_text(strbuf_text(value))),
		doc_text(strbuf_text(quoted)));
}

struct table strings_table(struct heap *heap, const struct duplicates *found, u64 max_characters)
{
	static const struct table_ops ops = { "duplicates", TABLE_COLUMNS(string_columns),
					      read_string };
	static const struct table_ops private_ops = { "duplicates",
						      TABLE_COLUMNS(private_string_columns),
						      read_string };

	return (struct table){ max_characters ? &ops : &private_ops,
			       heap,
			       found->largest.items,
			       found->largest.len,
			       found->texts - found->largest.len,
			       max_characters };
}
