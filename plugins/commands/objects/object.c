#include "inspector/heap/type_names.h"
#include "inspector/heap/view.h"
#include "inspector/table/object_tables.h"
#include "plugins/commands/common/arguments.h"
#include "plugins/commands/objects/sections.h"

#define TEXT_ELEMENTS	   20
#define TEXT_CHARACTERS	   2000
#define PREVIEW_CHARACTERS 60
#define MAX_STRUCT_DEPTH   8
#define MAX_FIELDS_SHOWN   65536
/* Of a struct that is a key or a value. */
#define MAX_INLINE_FIELDS 16

struct viewer {
	struct doc *doc;
	struct heap *heap;
	const struct object *object;
	struct strbuf name, shown;
	struct view_walk walk;
	u64 nr_entries, max_entries;
	u64 fields_left; /* a damaged type may nest itself many times over */
};

static struct doc_value primitive_value(enum field_kind kind, u64 bits)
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

static bool has_text(struct viewer *v, const struct object *object)
{
	struct text text;

	if (object_text(v->heap, object, &text))
		return true;
	if (object->type->flags & TYPE_STRING)
		heap_rely_on(v->heap, LACKS_CONTENTS);
	return false;
}

/* The value as people want it: a reference with its target's type, or its text. */
static void describe_value(struct viewer *v, enum field_kind kind, u64 bits,
			   const struct object *target)
{
	struct strbuf *out = &v->shown;

	if (kind == FIELD_REF && !bits)
		strbuf_puts(out, "null");
	else if (kind == FIELD_BOOL)
		strbuf_puts(out, bits ? "true" : "false");
	else
		doc_format(out, primitive_value(kind, bits));
	if (kind == FIELD_CHAR) {
		strbuf_puts(out, " '");
		strbuf_add_encoded(out, (const u8 *)&bits, 2, TEXT_UTF16LE);
		strbuf_puts(out, "'");
	} else if (target && has_text(v, target)) {
		strbuf_puts(out, " \"");
		object_add_text(v->heap, target, PREVIEW_CHARACTERS, out);
		strbuf_puts(out, "\"");
	} else if (target) {
		strbuf_printf(out, " %s", type_name(v->heap, target->type));
	}
}

static void show_value(struct viewer *v, u64 offset, enum field_kind kind)
{
	struct object target;
	u64 bits;
	bool known = object_read(v->heap, v->object, offset, kind, &bits);
	bool leads = kind == FIELD_REF && object_at(v->heap, bits, &target);

	heap_rely_on(v->heap, object_lacks(v->heap, v->object, kind));
	v->shown.len = 0;
	if (known)
		describe_value(v, kind, bits, leads ? &target : NULL);
	doc_row(v->doc, doc_if(object_is_in_place(v->object), doc_integer(offset)),
		doc_text(strbuf_text(&v->name)), doc_if(known, primitive_value(kind, bits)),
		doc_if(leads, doc_text(type_name(v->heap, target.type))),
		doc_if(known, doc_text(strbuf_text(&v->shown))));
}

/* A struct is shown as its own fields, under dotted names. */
static void show_field(struct viewer *v, u64 offset, const struct field *field, int depth)
{
	struct type *type = field->kind == FIELD_STRUCT ? field->type : NULL;
	size_t length = v->name.len;

	if (!v->fields_left)
		return;
	v->fields_left--;
	if (!type || depth == MAX_STRUCT_DEPTH || !type_detail(v->heap, type)->fields.len) {
		show_value(v, offset, field->kind);
		return;
	}
	vec_for_each(inner, &type->fields) {
		strbuf_printf(&v->name, ".%s", inner->name);
		show_field(v, offset + inner->offset - type->value_offset, inner, depth + 1);
		v->name.len = length;
	}
}

static const struct doc_column value_columns[] = {
	{ "offset", "Offset" }, { "name", "Name" }, { "value" }, { "type" }, { NULL, "Value" },
};

/* Was the field added by a type that derives from the one that @view knows? */
static bool is_added(struct viewer *v, const struct view_ops *view, const struct field *field)
{
	return view_find(v->heap, field->owner) == view &&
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
		show_field(v, field->offset, field, 0);
	}
	doc_close(v->doc);
}

/* Append the slot's value for people; a struct as "{a = 1, b = 2}". */
static void describe_slot(struct viewer *v, const struct slot *slot, int depth)
{
	struct type *type = slot->kind == FIELD_STRUCT ? slot->type : NULL;
	struct object target;
	s64 bits;

	if (!type || depth == MAX_STRUCT_DEPTH) {
		if (slot_get_number(v->heap, slot, &bits))
			describe_value(v, slot->kind, bits,
				       slot_get_object(v->heap, slot, &target) ? &target : NULL);
		else
			strbuf_puts(&v->shown, "?");
		return;
	}
	strbuf_puts(&v->shown, "{");
	vec_for_each(inner, &type_detail(v->heap, type)->fields) {
		strbuf_puts(&v->shown, inner == type->fields.items ? "" : ", ");
		if (!v->fields_left) {
			strbuf_puts(&v->shown, "...");
			break;
		}
		v->fields_left--;
		strbuf_printf(&v->shown, "%s = ", inner->name);
		describe_slot(v,
			      &(struct slot){ slot->object,
					      slot->offset + inner->offset - type->value_offset,
					      inner->kind, inner->type },
			      depth + 1);
	}
	strbuf_puts(&v->shown, "}");
}

/* A key or a value, in the forms that the writers take. */
struct cell {
	struct doc_value value, type, text;
	char *shown;
	struct strbuf string;
};

static void cell_init(struct cell *cell, struct viewer *v, const struct slot *slot)
{
	struct object target;
	s64 bits;

	*cell = (struct cell){};
	v->shown.len = 0;
	v->fields_left = MAX_INLINE_FIELDS;
	if (slot->object.type)
		describe_slot(v, slot, 0);
	cell->shown = xstrdup(strbuf_text(&v->shown));

	if (slot->kind == FIELD_STRUCT)
		cell->text = doc_text(cell->shown);
	else if (slot_get_number(v->heap, slot, &bits))
		cell->value = primitive_value(slot->kind, bits);
	if (!slot_get_object(v->heap, slot, &target))
		return;
	cell->type = doc_text(type_name(v->heap, target.type));
	if (object_add_text(v->heap, &target, TEXT_CHARACTERS, &cell->string))
		cell->text = doc_text(strbuf_text(&cell->string));
}

static void cell_free(struct cell *cell)
{
	free(cell->shown);
	strbuf_free(&cell->string);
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
		strbuf_puts(&v->name, entry->label ?: key.shown);
	else
		strbuf_printf(&v->name, "[%" PRIu64 "]", v->nr_entries);
	v->nr_entries++;

	doc_row(v->doc, doc_text(strbuf_text(&v->name)), doc_text(value.shown),
		doc_text(entry->label), key.value, key.text, value.value, value.text, value.type);
	cell_free(&key);
	cell_free(&value);
	return true;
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
		show_field(v, element_offset(type, i), &type->element, 0);
	}
	doc_close(v->doc);
	doc_omitted(v->doc, v->object->length - count);
}

static void show_header(struct viewer *v)
{
	const struct object *object = v->object;
	u32 before = v->object->type->runtime->encoding.header_before;
	struct doc *doc = v->doc;
	u64 header = 0;

	doc_field(doc, "address", "Address", doc_address(object->address));
	doc_field(doc, "type", "Type", doc_text(type_name(v->heap, object->type)));
	doc_field(doc, "bytes", "Bytes", doc_bytes(object->size));
	doc_field(doc, "generation", "Space", generation_of(v->heap, object));
	doc_field(doc, "method_table", object_is_in_place(object) ? "Method table" : NULL,
		  doc_if(object_is_in_place(v->object), doc_address(object->type->key)));
	if (target_read(v->heap->target, object->address - before, &header, sizeof(header)))
		doc_field(doc, "header", "Header", doc_address(header));
	if (object->type->elem_size)
		doc_field(doc, "length", "Length", doc_count(object->length));
	if (has_text(v, object) &&
	    object_add_text(v->heap, object,
			    doc->writer->all_rows ? UINT64_MAX : MAX(doc->limit, TEXT_CHARACTERS),
			    &v->shown))
		doc_field(doc, "text", "Text", doc_text(strbuf_text(&v->shown)));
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
	u64 count;
	struct viewer viewer = { .doc = doc, .object = &object };
	int ret = session_loaded_heap(request->session, &viewer.heap, err);

	if (!ret)
		ret = argument_object(viewer.heap, request->arguments.items[0], &object, err);
	if (ret)
		return ret;
	/* This object is there, whatever else is missing. */
	if (viewer.heap->moving)
		heap_rely_on(viewer.heap, LACKS_OBJECTS);
	if (object.type->flags & TYPE_CHUNK) {
		show_chunk(doc, viewer.heap, &object);
		return 0;
	}
	type_detail(viewer.heap, object.type);
	show_header(&viewer);
	view = option_given(request, "raw") ? NULL : view_find(viewer.heap, object.type);
	if (view && view->walk && view_count(viewer.heap, view, &object, &count))
		show_contents(&viewer, view, count);
	else
		show_fields(&viewer, 0, NULL);
	if (object.type->elem_size && !(object.type->flags & TYPE_STRING))
		show_elements(&viewer);
	strbuf_free(&viewer.name);
	strbuf_free(&viewer.shown);
	return 0;
}

static const struct option_spec options[] = {
	{ "raw", OPTION_FLAG, NULL, "show a collection's fields rather than its contents" },
	{},
};

static const struct command_ops object_command = {
	.name = "object",
	.summary = "What is in this object?",
	.help = "Shows its header, method table, base types, fields and elements. A collection,\n"
		"a delegate or an exception is shown by its contents. ADDRESS is in hexadecimal,\n"
		"and may point inside the object.",
	.options = options,
	.arguments = "ADDRESS",
	.min_arguments = 1,
	.max_arguments = 1,
	.run = object_run,
};
REGISTER_COMMAND(object_command);
