#include "inspector/table/class_tables.h"

#include "inspector/base/fit.h"
#include "inspector/heap/type_names.h"

#define PREVIEW_WIDTH 60

struct doc_value raw_value(enum field_kind kind, u64 bits)
{
	double real;
	float single;

	switch (kind) {
	case FIELD_REF:
		return doc_if(bits, doc_address(bits));
	case FIELD_POINTER:
		return doc_address(bits);
	case FIELD_BOOL:
		return doc_bool(bits);
	case FIELD_U64:
		return bits > INT64_MAX ? doc_count(bits) : doc_integer(bits);
	case FIELD_FLOAT:
		memcpy(&single, &bits, sizeof(single));
		return doc_real(single);
	case FIELD_DOUBLE:
		memcpy(&real, &bits, sizeof(real));
		return doc_real(real);
	default:
		return doc_integer(bits);
	}
}

struct doc_value reading_text(struct reading *reading)
{
	return doc_if(reading->kind >= READ_STRING && reading->kind != READ_OBJECT,
		      doc_text(strbuf_text(&reading->text)));
}

void add_field_value(struct strbuf *out, struct heap *heap, struct reading *reading)
{
	const struct object *object = reading->object.type ? &reading->object : NULL;
	const char *text = strbuf_text(&reading->text);
	size_t shown = text_prefix(text, reading->text.len, PREVIEW_WIDTH);
	u64 count;

	if (object)
		strbuf_printf(out, "%s ", format_address(object->address).text);
	if (reading->kind == READ_STRING) {
		strbuf_printf(out, "\"%.*s%s\"", (int)shown, text, text[shown] ? "..." : "");
	} else if (object && reading->kind == READ_OBJECT) {
		strbuf_puts(out, type_name(heap, object->type));
		if (count_quickly(heap, object, &count))
			strbuf_printf(out, " (%s)", format_count(count).text);
	} else {
		add_reading(out, heap, reading);
	}
	if (object && reading->kind != READ_OBJECT && !(object->type->flags & TYPE_STRING)) {
		strbuf_puts(out, " (");
		add_short_name(out, type_name(heap, object->type));
		strbuf_puts(out, ")");
	}
}

static const struct doc_column static_columns[] = {
	{ "name", "Static" }, { "value" }, { "type" }, { "text" }, { NULL, "Value" },
};

static void read_static(const struct table *table, u64 index, struct table_row *row)
{
	const struct static_field *field = (const struct static_field *)table->source + index;
	struct reading reading = { CELL_CHARACTERS, .text = row->texts[0] };
	struct strbuf *shown = &row->texts[1];
	struct heap *heap = table->heap;

	if (field->known) {
		read_bits(heap, field->kind, field->type, field->bits, &reading);
		add_field_value(shown, heap, &reading);
	} else {
		strbuf_puts(shown, field->per_thread ? "(one for each thread; see 'roots')"
						     : "(not initialized, or not in the dump)");
	}
	row_set(row, doc_text(field->name),
		doc_if(field->known, raw_value(field->kind, field->bits)),
		doc_if(reading.object.type, doc_text(type_name(heap, reading.object.type))),
		reading_text(&reading), doc_text(strbuf_text(shown)));
	row->texts[0] = reading.text;
}

struct table statics_table(struct heap *heap, const struct static_fields *fields)
{
	static const struct table_ops ops = { "statics", TABLE_COLUMNS(static_columns),
					      read_static };

	return (struct table){ &ops, heap, fields->items, fields->len };
}

static const struct doc_column loader_columns[] = {
	{ "classes", "Classes" },
	{ "duplicates", "Copies" },
	{ "objects" },
	{ "bytes", "Bytes" },
	{ "retained", "Retained" },
	{ "state", "State" },
	{ "address", "Address" },
	{ "parent" },
	{ "type" },
	{ "name" },
	{ "largest" },
	{ NULL, "Loader" },
};

static const char *state_of(const struct loader_usage *usage)
{
	if (usage->loader.permanent)
		return "permanent";
	if (usage->live != YES)
		return usage->live == NO ? "garbage" : NULL;
	return usage->loader.closed ? "closed" : "live";
}

static void read_loader(const struct table *table, u64 index, struct table_row *row)
{
	const struct loader_usage *usage = (const struct loader_usage *)table->source + index;
	const char *type = usage->type ? type_name(table->heap, usage->type) : NULL;
	const struct loader *loader = &usage->loader;
	struct strbuf *label = &row->texts[0];

	if (loader->name)
		strbuf_printf(label, "\"%s\"", loader->name);
	else
		strbuf_puts(label, type ?: "(its object is gone)");
	if (usage->largest && !loader->permanent)
		strbuf_printf(label, " with %s", usage->largest);
	row_set(row, doc_count(usage->classes), doc_count(usage->duplicates),
		doc_count(usage->objects), doc_bytes(usage->bytes),
		doc_if(!loader->permanent, doc_bytes(usage->retained)), doc_text(state_of(usage)),
		doc_if(loader->address, doc_address(loader->address)),
		doc_if(loader->parent, doc_address(loader->parent)), doc_text(type),
		doc_text(loader->name), doc_text(usage->largest), doc_text(strbuf_text(label)));
}

struct table loaders_table(struct heap *heap, const struct loader_survey *survey)
{
	static const struct table_ops ops = { "loaders", TABLE_COLUMNS(loader_columns),
					      read_loader };

	return (struct table){ &ops, heap, survey->loaders.items, survey->loaders.len };
}

static const struct doc_column duplicate_columns[] = {
	{ "copies", "Copies" },
	{ "loaders", "Loaders" },
	{ "name", "Class" },
};

static void read_duplicate(const struct table *table, u64 index, struct table_row *row)
{
	const struct duplicate_class *class = (const struct duplicate_class *)table->source + index;

	row_set(row, doc_count(class->copies), doc_count(class->loaders), doc_text(class->name));
}

struct table duplicate_classes_table(const struct loader_survey *survey)
{
	static const struct table_ops ops = { "duplicates", TABLE_COLUMNS(duplicate_columns),
					      read_duplicate };

	return (struct table){ &ops, NULL, survey->duplicates.items, survey->duplicates.len };
}

#define KIND_COLUMNS(title)                                                                  \
	{                                                                                    \
		{ "count", "Count" }, { "type" }, { "pattern" }, { "example" }, { "least" }, \
			{ "greatest" }, { NULL, title },                                     \
	}

static const struct doc_column key_columns[] = KIND_COLUMNS("Keys");
static const struct doc_column value_columns[] = KIND_COLUMNS("Values");

static void read_kind(const struct table *table, u64 index, struct table_row *row)
{
	const struct entry_kind *kind = (const struct entry_kind *)table->source + index;
	struct strbuf *label = &row->texts[0];

	if (kind->has_range && kind->least != kind->greatest)
		strbuf_printf(label, "from %" PRId64 " to %" PRId64, kind->least, kind->greatest);
	else if (kind->pattern && strchr(kind->pattern, '#'))
		strbuf_printf(label, "like %s, such as %s", kind->pattern, kind->example);
	else if (kind->pattern || kind->has_range || !strcmp(kind->example, "null"))
		strbuf_puts(label, kind->example);
	else
		strbuf_printf(label, "%s%s%s%s", kind->type ?: "",
			      kind->type && *kind->example ? ", " : "",
			      *kind->example ? "such as " : "", kind->example);
	row_set(row, doc_count(kind->count), doc_text(kind->type), doc_text(kind->pattern),
		doc_text(kind->example), doc_if(kind->has_range, doc_integer(kind->least)),
		doc_if(kind->has_range, doc_integer(kind->greatest)), doc_text(strbuf_text(label)));
}

struct table key_kinds_table(const struct entry_census *census)
{
	static const struct table_ops ops = { "key_kinds", TABLE_COLUMNS(key_columns), read_kind };

	return (struct table){ &ops, NULL, census->keys.list.items, census->keys.list.len };
}

struct table value_kinds_table(const struct entry_census *census)
{
	static const struct table_ops ops = { "value_kinds", TABLE_COLUMNS(value_columns),
					      read_kind };

	return (struct table){ &ops, NULL, census->values.list.items, census->values.list.len };
}
