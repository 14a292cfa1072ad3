/* The fields of a type. */
#include "plugins/runtimes/coreclr/vm/table.h"

/* Counts of fields: 16 bits each, or where statics are kept by module, 32 bits after the EEClass. */
#define CLASS_OWN_SIZE	    50
#define TRAILER_NR_INSTANCE 0
#define TRAILER_NR_STATIC   8

/* A FieldDesc is its class, and then two words of bits. */
#define DESC_BITS	8
#define DESC_PER_THREAD BIT(25)
#define DESC_IN_IMAGE	BIT(26)
#define OFFSET_BITS	27

static const u8 field_kinds[] = {
	[ELEMENT_BOOLEAN] = FIELD_BOOL,
	[ELEMENT_CHAR] = FIELD_CHAR,
	[ELEMENT_I1] = FIELD_S8,
	[ELEMENT_U1] = FIELD_U8,
	[ELEMENT_I2] = FIELD_S16,
	[ELEMENT_U2] = FIELD_U16,
	[ELEMENT_I4] = FIELD_S32,
	[ELEMENT_U4] = FIELD_U32,
	[ELEMENT_I8] = FIELD_S64,
	[ELEMENT_U8] = FIELD_U64,
	[ELEMENT_R4] = FIELD_FLOAT,
	[ELEMENT_R8] = FIELD_DOUBLE,
	[ELEMENT_PTR] = FIELD_POINTER,
	[ELEMENT_BYREF] = FIELD_POINTER,
	[ELEMENT_I] = FIELD_POINTER,
	[ELEMENT_U] = FIELD_POINTER,
	[ELEMENT_FNPTR] = FIELD_POINTER,
	[ELEMENT_CLASS] = FIELD_REF,
	[ELEMENT_VALUETYPE] = FIELD_STRUCT,
};

enum field_kind clr_field_kind(u8 element_type)
{
	return element_type < ARRAY_SIZE(field_kinds) ? field_kinds[element_type] : FIELD_UNKNOWN;
}

/* The count of instance fields includes inherited ones. */
static struct field_list class_fields(struct reader *r, const struct clr *clr, u64 class)
{
	struct field_list list = { read_u64(r, class + clr->layout->class.fields) };

	if (clr->layout->table.by_module) {
		u64 trailer = class + read_u8(r, class + CLASS_OWN_SIZE);

		list.nr_instance = read_u16(r, trailer + TRAILER_NR_INSTANCE);
		list.nr_static = read_u16(r, trailer + TRAILER_NR_STATIC);
	} else {
		list.nr_instance = read_u16(r, class + clr->layout->class.nr_instance);
		list.nr_static = read_u16(r, class + clr->layout->class.nr_static);
	}
	return list;
}

struct field_list table_fields(struct reader *r, const struct clr *clr, const struct table *table)
{
	struct field_list list = class_fields(r, clr, table->class);
	struct table parent;
	u32 inherited = 0;

	if (table_is_array(table) || table->borrowed_class || !list.address)
		return (struct field_list){};
	if (table->raw.parent) {
		r->failed |= !table_read(clr, table->raw.parent, &parent);
		inherited = class_fields(r, clr, parent.class).nr_instance;
	}
	r->failed |= inherited > list.nr_instance;
	list.nr_instance -= inherited;
	return r->failed ? (struct field_list){} : list;
}

struct field_desc field_desc_read(struct reader *r, u64 list, u32 index)
{
	u64 bits = read_u64(r, list + (u64)index * FIELD_DESC_SIZE + DESC_BITS);

	return (struct field_desc){
		.row = MD_TOKEN_ROW(bits),
		.offset = bits >> 32 & (BIT(OFFSET_BITS) - 1),
		.element_type = bits >> (32 + OFFSET_BITS),
		.per_thread = bits & DESC_PER_THREAD,
		.in_image = bits & DESC_IN_IMAGE,
	};
}

void clr_field_name(struct clr *clr, struct clr_module *module, u32 row, struct strbuf *out)
{
	const struct metadata *md = module ? clr_metadata(clr, module) : NULL;
	const char *name = md ? metadata_string(md, MD_FIELD, row, FIELD_DEF_NAME) : NULL;

	if (name)
		metadata_add_field_name(out, name);
	else
		strbuf_printf(out, "field_%08x", MD_TOKEN(MD_FIELD, row));
}

u64 clr_field_word(struct clr *clr, u64 object, const char *name)
{
	struct reader r = clr_reader(clr);
	const struct metadata *md;
	struct clr_module *module;
	struct field_list fields;
	struct table table;

	if (!table_read(clr, read_u64(&r, object) & CLR_TABLE_MASK, &table))
		return 0;
	fields = table_fields(&r, clr, &table);
	module = clr_module(clr, table_module(&r, clr, &table));
	md = clr_try_metadata(clr, module);
	for (u32 i = 0; md && i < fields.nr_instance && !r.failed; i++) {
		struct field_desc field = field_desc_read(&r, fields.address, i);
		const char *found = metadata_string(md, MD_FIELD, field.row, FIELD_DEF_NAME);

		if (found && !strcmp(found, name))
			return read_u64(&r, object + CLR_FIRST_FIELD + field.offset);
	}
	return 0;
}

static struct field element_of(struct heap *heap, const struct table *array)
{
	struct reader r = clr_reader(clr_of(heap));
	struct table element;
	enum field_kind kind;

	if (array->raw.element & HANDLE_IS_DESC)
		return (struct field){ .kind = FIELD_POINTER };
	if (!table_read(clr_of(heap), array->raw.element, &element))
		return (struct field){};
	kind = table_is_struct(&element) ? clr_field_kind(table_element_type(&r, &element))
					 : FIELD_REF;
	return (struct field){
		.kind = kind,
		.type = kind == FIELD_REF || table_is_primitive(&element)
				? NULL
				: heap_type(heap, element.address),
	};
}

static void add_fields(struct heap *heap, struct type *type, const struct table *table)
{
	struct clr *clr = clr_of(heap);
	struct reader r = clr_reader(clr);
	struct field_list fields = table_fields(&r, clr, table);
	struct clr_module *module = clr_table_module(clr, table->address);
	struct strbuf name = {};

	for (u32 i = 0; i < fields.nr_instance; i++) {
		struct field_desc field = field_desc_read(&r, fields.address, i);
		enum field_kind kind = clr_field_kind(field.element_type);
		u64 inner = kind == FIELD_REF ? 0 : clr_field_struct(clr, table, field.row);

		if (r.failed)
			break;
		/* A field that a debugger added lies elsewhere, and its offset says so. */
		if (field.offset >= type->base_size)
			continue;
		name.len = 0;
		clr_field_name(clr, module, field.row, &name);
		type_add_field(heap, type, strbuf_text(&name), CLR_FIRST_FIELD + field.offset, kind,
			       inner ? heap_type(heap, inner) : NULL);
	}
	strbuf_free(&name);
}

void clr_detail_type(struct heap *heap, struct type *type)
{
	struct table table;

	if (!table_read(clr_of(heap), type->key, &table))
		return;
	if (table.raw.parent)
		type->parent = heap_type(heap, table.raw.parent);
	if (table_is_struct(&table))
		type->value_offset = CLR_FIRST_FIELD;
	if (table_is_array(&table))
		type->element = element_of(heap, &table);
	else if (type->flags & TYPE_STRING)
		type->element.kind = FIELD_CHAR;
	add_fields(heap, type, &table);
}
