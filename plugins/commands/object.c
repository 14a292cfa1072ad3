#include "plugins/commands/shared.h"

#define TEXT_ELEMENTS	   20
#define TEXT_CHARACTERS	   2000
#define PREVIEW_CHARACTERS 60
#define MAX_STRUCT_DEPTH   8
#define MAX_FIELDS_SHOWN   65536

struct viewer {
	struct doc *doc;
	struct heap *heap;
	const struct object *object;
	struct strbuf name, shown;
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
	} else if (target && (target->type->flags & TYPE_STRING)) {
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

	v->shown.len = 0;
	if (known)
		describe_value(v, kind, bits, leads ? &target : NULL);
	doc_row(v->doc, doc_if(!heap_has_records(v->heap), doc_integer(offset)),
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

static void show_fields(struct viewer *v)
{
	v->fields_left = MAX_FIELDS_SHOWN;
	doc_table(v->doc, "fields", NULL, value_columns);
	vec_for_each(field, &v->object->type->fields) {
		v->name.len = 0;
		strbuf_puts(&v->name, field->name);
		show_field(v, field->offset, field, 0);
	}
	doc_close(v->doc);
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
	u32 before = v->heap->encoding.header_before;
	struct doc *doc = v->doc;
	u64 header = 0;

	doc_field(doc, "address", "Address", doc_address(object->address));
	doc_field(doc, "type", "Type", doc_text(type_name(v->heap, object->type)));
	doc_field(doc, "bytes", "Bytes", doc_bytes(object->size));
	doc_field(doc, "generation", "Space", generation_of(v->heap, object));
	doc_field(doc, "method_table", "Method table", doc_address(object->type->key));
	if (target_read(v->heap->target, object->address - before, &header, sizeof(header)))
		doc_field(doc, "header", "Header", doc_address(header));
	if (object->type->elem_size)
		doc_field(doc, "length", "Length", doc_count(object->length));
	if (object_add_text(v->heap, object,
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
	struct object object;
	struct viewer viewer = { .doc = doc, .object = &object };
	int ret = request_heap(request, &viewer.heap, err);

	if (!ret)
		ret = argument_object(viewer.heap, request->arguments.items[0], &object, err);
	if (ret)
		return ret;
	/* This object is there, whatever else is missing. */
	if (!viewer.heap->moving)
		viewer.heap->needs = 0;
	type_detail(viewer.heap, object.type);
	show_header(&viewer);
	show_fields(&viewer);
	if (object.type->elem_size && !(object.type->flags & TYPE_STRING))
		show_elements(&viewer);
	strbuf_free(&viewer.name);
	strbuf_free(&viewer.shown);
	return 0;
}

static const struct command_ops object_command = {
	.name = "object",
	.summary = "What is in this object?",
	.help = "Shows its header, method table, base types, fields and elements. ADDRESS is in\n"
		"hexadecimal, and may point inside the object.",
	.arguments = "ADDRESS",
	.min_arguments = 1,
	.max_arguments = 1,
	.run = object_run,
};
REGISTER_COMMAND(object_command);
