#include "inspector/table/object_tables.h"

struct doc_value generation_of(const struct heap *heap, const struct object *object)
{
	const struct space *space = object_space(heap, object);

	return doc_text(space->generation < 0 ? NULL : space->name);
}

static const struct doc_column type_columns[] = {
	{ "count", "Count" },
	{ "bytes", "Bytes" },
	{ NULL, "Share" },
	{ "name", "Type" },
};

static void read_type(const struct table *table, u64 index, struct table_row *row)
{
	const struct histogram *histogram = table->source;
	const struct type_usage *type = &histogram->rows.items[index];

	row_set(row, doc_count(type->count), doc_bytes(type->bytes),
		doc_share((double)type->bytes / histogram->bytes), doc_text(type->name));
}

struct table types_table(const struct histogram *histogram)
{
	static const struct table_ops ops = { "types", TABLE_COLUMNS(type_columns), read_type };

	return (struct table){ &ops, NULL, histogram, histogram->rows.len };
}

static const struct doc_column object_columns[] = {
	{ "address", "Address" },
	{ "bytes", "Bytes" },
	{ "generation", "Space" },
	{ "type", "Type" },
};

static void read_object(const struct table *table, u64 index, struct table_row *row)
{
	const struct instances *found = table->source;
	struct object object;

	object_load(table->heap, found->largest[index], &object);
	row_set(row, doc_address(object.address), doc_bytes(object.size),
		generation_of(table->heap, &object), doc_text(type_name(table->heap, object.type)));
}

struct table objects_table(struct heap *heap, const struct instances *found)
{
	static const struct table_ops ops = { "objects", TABLE_COLUMNS(object_columns),
					      read_object };

	return (struct table){ &ops, heap, found, found->nr_largest,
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
