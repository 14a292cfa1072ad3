#include "inspector/heap/containers.h"
#include "inspector/heap/type_names.h"
#include "inspector/table/class_tables.h"
#include "inspector/table/object_tables.h"
#include "plugins/commands/common/arguments.h"
#include "plugins/commands/objects/sections.h"

#define TEXT_ELEMENTS	   20
#define TEXT_KINDS	   8
#define MAX_STRUCT_DEPTH   8
#define MAX_FIELDS_SHOWN   65536
#define MAX_ENTRIES_SUMMED 100000

struct viewer {
	struct doc *doc;
	struct heap *heap;
	const struct object *object;
	struct strbuf name, shown;
	struct reading reading;
	bool raw;
	struct view_walk walk;
	u64 nr_entries, max_entries;
	bool hurried;
	u64 fields_left; /* a damaged type may nest itself many times over */
};

static struct doc_value stored_value(const struct heap *heap, const struct slot *slot)
{
	s64 bits;

	if (slot_get_immediate(heap, slot, &bits))
		return doc_integer(bits);
	return slot_get_number(heap, slot, &bits) ? raw_value(slot->kind, bits) : doc_null();
}

static void show_value(struct viewer *v, const struct slot *slot)
{
	struct reading *reading = &v->reading;

	heap_rely_on(v->heap, object_lacks(v->heap, v->object, slot->kind));
	read_slot(v->heap, slot, reading);
	v->shown.len = 0;
	add_field_value(&v->shown, v->heap, reading);
	doc_row(v->doc, doc_if(object_is_in_place(v->object), doc_integer(slot->offset)),
		doc_text(strbuf_text(&v->name)), stored_value(v->heap, slot),
		doc_if(reading->object.type, doc_text(type_name(v->heap, reading->object.type))),
		reading_text(reading),
		doc_if(reading->kind != READ_UNKNOWN, doc_text(strbuf_text(&v->shown))));
}

/*
 * A struct is shown as its own fields, under dotted names. One that stands for a value, such as a
 * date, is shown as that; programs get its fields as well.
 */
static void show_field(struct viewer *v, const struct slot *slot, int depth)
{
	struct type *type = slot->kind == FIELD_STRUCT ? slot->type : NULL;
	size_t length = v->name.len;

	if (!v->fields_left)
		return;
	v->fields_left--;
	if (!type || depth == MAX_STRUCT_DEPTH || !type_detail(v->heap, type)->fields.len) {
		show_value(v, slot);
		return;
	}
	if (!v->raw && type_has_reader(v->heap, type)) {
		show_value(v, slot);
		if (v->doc->writer->hides & DOC_FOR_PROGRAMS)
			return;
	}
	vec_for_each(inner, &type->fields) {
		struct slot member = slot_within(slot, inner);

		strbuf_printf(&v->name, ".%s", inner->name);
		show_field(v, &member, depth + 1);
		v->name.len = length;
	}
}

static const struct doc_column value_columns[] = {
	{ "offset", "Offset" }, { "name", "Name" }, { "value" }, { "type" }, { "text" },
	{ NULL, "Value" },
};

/* Was the field added by a type that derives from the one that @view knows? */
static bool is_added(struct viewer *v, const struct view_ops *view, const struct field *field)
{
	return entries_view(v->heap, field->owner) == view &&
	       !name_matches(type_name(v->heap, field->owner), view->type);
}

/* With a @view, only the fields that it does not stand for. */
static void show_fields(struct viewer *v, u32 flags, const struct view_ops *view)
{
	v->fields_left = MAX_FIELDS_SHOWN;
	doc_open(v->doc, &(struct doc_block){ DOC_TABLE, "fields", NULL, flags, value_columns,
					      ARRAY_SIZE(value_columns) });
	vec_for_each(field, &v->object->type->fields) {
		if (view && !is_added(v, view, field))
			continue;
		v->name.len = 0;
		strbuf_puts(&v->name, field->name);
		show_field(v, &(struct slot){ *v->object, field->offset, field->kind, field->type },
			   0);
	}
	doc_close(v->doc);
}

/* A key or a value, in the forms that the writers take. */
struct cell {
	struct doc_value value, type, text;
	struct reading reading;
	struct strbuf shown;
};

/* Show an entry's fields to tell it from the others, unless it is a collection with a count. */
static void add_fields_summary(struct strbuf *out, struct heap *heap, const struct object *object)
{
	struct strbuf summary = {};
	u64 count;

	if (!count_quickly(heap, object, &count))
		add_summary(&summary, heap, object);
	if (summary.len)
		strbuf_printf(out, " {%s}", strbuf_text(&summary));
	strbuf_free(&summary);
}

static void cell_init(struct cell *cell, struct viewer *v, const struct slot *slot)
{
	bool for_people = !v->doc->writer->all_rows;
	struct heap *heap = v->heap;

	*cell = (struct cell){ .reading = { CELL_CHARACTERS } };
	if (!slot->object.type)
		return;
	read_slot(heap, slot, &cell->reading);
	add_field_value(&cell->shown, heap, &cell->reading);
	if (for_people && cell->reading.kind == READ_OBJECT)
		add_fields_summary(&cell->shown, heap, &cell->reading.object);
	cell->text = reading_text(&cell->reading);
	cell->value = stored_value(heap, slot);
	if (cell->reading.object.type)
		cell->type = doc_text(type_name(heap, cell->reading.object.type));
}

static void cell_free(struct cell *cell)
{
	strbuf_free(&cell->shown);
	strbuf_free(&cell->reading.text);
}

static bool show_entry(struct view_walk *walk, const struct entry *entry)
{
	struct viewer *v = container_of(walk, struct viewer, walk);
	struct cell key, value;

	if (v->nr_entries == v->max_entries || doc_stopped(v->doc))
		return false;
	cell_init(&key, v, &entry->key);
	cell_init(&value, v, &entry->value);
	v->name.len = 0;
	if (entry->label || entry->key.object.type)
		strbuf_puts(&v->name, entry->label ?: strbuf_text(&key.shown));
	else
		strbuf_printf(&v->name, "[%" PRIu64 "]", v->nr_entries);
	v->nr_entries++;

	doc_row(v->doc, doc_text(strbuf_text(&v->name)), doc_text(strbuf_text(&value.shown)),
		doc_text(entry->label), key.value, key.text, value.value, value.text, value.type);
	cell_free(&key);
	cell_free(&value);
	return true;
}

/* The totals by type of key and value. Text has them only if the entries are too many to list. */
static void show_kinds(struct viewer *v, const struct view_ops *view, u64 count)
{
	u64 limit = v->hurried ? TEXT_KINDS : doc_limit(v->doc, TEXT_KINDS);
	struct entry_census census;

	if (!view->noun || (!v->doc->writer->all_rows && count <= v->max_entries))
		return;
	entry_census_init(&census, v->heap, view, v->object,
			  MAX_ENTRIES_SUMMED / (v->hurried ? 10 : 1));
	doc_add_table(v->doc, NULL, key_kinds_table(&census), limit);
	doc_add_table(v->doc, NULL, value_kinds_table(&census), limit);
	doc_field(v->doc, "summed", NULL, doc_count(census.count));
	if (census.count < count)
		doc_say(v->doc, DOC_FAINT,
			"These totals cover the first %s entries; 'query' counts all.",
			format_count(census.count).text);
	entry_census_deinit(&census);
}

static void show_contents(struct viewer *v, const struct view_ops *view, u64 count)
{
	static const struct doc_column columns[] = {
		{ NULL, "Entry" }, { NULL, "Value" }, { "label" }, { "key" },
		{ "key_text" },	   { "value" },	      { "text" },  { "type" },
	};
	u64 capacity;
	bool sound;

	doc_field(v->doc, "count", view->noun ? "Count" : NULL, doc_count(count));
	if (view_capacity(v->heap, view, v->object, &capacity))
		doc_field(v->doc, "capacity", "Capacity", doc_count(capacity));
	show_fields(v, DOC_FOR_PROGRAMS, NULL);
	show_fields(v, DOC_FOR_PEOPLE, view);

	v->walk = (struct view_walk){ v->heap, show_entry };
	v->max_entries = doc_limit(v->doc, TEXT_ELEMENTS);
	show_kinds(v, view, count);
	doc_table(v->doc, "entries", NULL, columns);
	sound = view->walk(&v->walk, v->object);
	doc_close(v->doc);
	if (sound) {
		doc_omitted(v->doc, count - MIN(count, v->nr_entries));
		return;
	}
	doc_warn(v->doc,
		 "not all entries could be read: the object was being changed, or is damaged or "
		 "cut off; --raw shows its fields");
	v->doc->incomplete = true;
}

static void show_elements(struct viewer *v)
{
	const struct type *type = v->object->type;
	u64 count = MIN(doc_limit(v->doc, TEXT_ELEMENTS), v->object->length);

	doc_table(v->doc, "elements", NULL, value_columns);
	for (u64 i = 0; i < count && !doc_stopped(v->doc); i++) {
		v->name.len = 0;
		v->fields_left = MAX_FIELDS_SHOWN;
		strbuf_printf(&v->name, "[%" PRIu64 "]", i);
		show_field(v,
			   &(struct slot){ *v->object, element_offset(type, i), type->element.kind,
					   type->element.type },
			   0);
	}
	doc_close(v->doc);
	doc_omitted(v->doc, v->object->length - count);
}

/* The value that the object stands for, if any. */
static void show_text(struct viewer *v)
{
	struct doc *doc = v->doc;
	struct reading whole = { doc->writer->all_rows ? UINT64_MAX
						       : MAX(doc->limit, CELL_CHARACTERS) };

	read_object(v->heap, v->object, &whole);
	v->shown.len = 0;
	if (whole.kind == READ_STRING) {
		doc_field(doc, "text", "Text", reading_text(&whole));
	} else if (whole.kind != READ_OBJECT) {
		add_reading(&v->shown, v->heap, &whole);
		doc_field(doc, "text", "Value", doc_text(strbuf_text(&v->shown)));
	}
	strbuf_free(&whole.text);
}

static void show_header(struct viewer *v)
{
	const struct object *object = v->object;
	u32 before = v->object->type->runtime->encoding.header_before;
	u32 hash_offset = object->type->runtime->encoding.hash_offset;
	struct doc *doc = v->doc;
	u64 header = 0, hash;

	doc_field(doc, "address", "Address", doc_address(object->address));
	doc_field(doc, "type", "Type", doc_text(type_name(v->heap, object->type)));
	doc_field(doc, "bytes", "Bytes", doc_bytes(object->size));
	doc_field(doc, "generation", "Space", generation_of(v->heap, object));
	doc_field(doc, "method_table", object_is_in_place(object) ? "Method table" : NULL,
		  doc_if(object_is_in_place(v->object), doc_address(object->type->key)));
	if (target_read(v->heap->target, object->address - before, &header, sizeof(header)))
		doc_field(doc, "header", "Header", doc_address(header));
	if (hash_offset && object_read(v->heap, object, hash_offset, FIELD_U32, &hash) && hash)
		doc_field(doc, "identity_hash", "Identity hash", doc_integer(hash));
	if (object->type->elem_size)
		doc_field(doc, "length", "Length", doc_count(object->length));
	show_text(v);
	v->name.len = 0;
	doc_open(doc, &(struct doc_block){ DOC_LIST, "base_types", NULL, DOC_FOR_PROGRAMS });
	for (struct type *base = object->type->parent; base;
	     base = type_detail(v->heap, base)->parent) {
		doc_field(doc, NULL, NULL, doc_text(type_name(v->heap, base)));
		strbuf_printf(&v->name, "%s%s", v->name.len ? ", " : "", type_name(v->heap, base));
	}
	doc_close(doc);
	if (v->name.len)
		doc_field(doc, NULL, "Base types", doc_text(strbuf_text(&v->name)));
}

static int object_run(struct request *request, struct doc *doc, struct error *err)
{
	const struct view_ops *view;
	struct object object;
	u64 count, key;
	const char *text = request->arguments.items[0];
	const struct class_ops *classes;
	struct viewer viewer = { .doc = doc,
				 .object = &object,
				 .reading = { CELL_CHARACTERS },
				 .raw = option_given(request, "raw") };
	int ret = session_loaded_heap(request->session, &viewer.heap, err);

	if (!ret && !argument_is_address(text))
		return show_classes(doc, viewer.heap, text, err);
	if (!ret)
		ret = argument_object(viewer.heap, text, &object, err);
	if (ret)
		return ret;
	/* Missing memory elsewhere does not affect this object, but a GC in progress may. */
	if (viewer.heap->moving)
		heap_rely_on(viewer.heap, LACKS_OBJECTS);
	if (object.type->flags & TYPE_CHUNK) {
		show_chunk(doc, viewer.heap, &object);
		return 0;
	}
	type_detail(viewer.heap, object.type);
	show_header(&viewer);
	viewer.hurried = request->session->hurried;
	view = viewer.raw ? NULL : entries_view(viewer.heap, object.type);
	if (view && view_count(viewer.heap, view, &object, &count))
		show_contents(&viewer, view, count);
	else
		show_fields(&viewer, 0, NULL);
	if (object.type->elem_size && !(object.type->flags & TYPE_STRING))
		show_elements(&viewer);
	classes = object.type->runtime->ops->classes;
	if (classes && classes->class_of(viewer.heap, &object, &key))
		show_statics(doc, viewer.heap, classes, key);
	strbuf_free(&viewer.reading.text);
	strbuf_free(&viewer.name);
	strbuf_free(&viewer.shown);
	return 0;
}

static const struct option_spec options[] = {
	{ "raw", OPTION_FLAG, NULL, "show the raw fields of a collection or a date" },
	{},
};

static const struct command_ops object_command = {
	.name = "object",
	.summary = "What is in this object?",
	.help = "Shows the object's header, method table, base types, fields and elements. For a\n"
		"collection, a delegate or an exception, it shows the contents. ADDRESS is in\n"
		"hexadecimal, and may point inside the object. Given a CLASS, it shows the static\n"
		"fields of the loaded classes with that name, even if they have no instances.",
	.options = options,
	.arguments = "ADDRESS | CLASS",
	.min_arguments = 1,
	.max_arguments = 1,
	.run = object_run,
};
REGISTER_COMMAND(object_command);
