/* The layouts of records. An instance's own fields come first, and then those of its parent. */
#include "plugins/runtimes/hotspot/hprof/dump.h"

#define MAX_RECORD_SIZE MiB

static struct dump_class *class_of(const struct dump *dump, const struct type *type)
{
	if (type->key - KEY_CHUNK <= UINT32_MAX)
		return dump->chunks.class;
	return type->key - KEY_CLASS < dump->classes.len
		       ? &dump->classes.items[type->key - KEY_CLASS]
		       : NULL;
}

static bool is_array(const struct dump_class *class)
{
	return class->name[0] == '[' || ends_with(class->name, "[]");
}

static u64 own_record_size(const struct dump *dump, const struct dump_class *class)
{
	return class->value_bytes + (u64) class->nr_refs * dump->file.id_size;
}

static void describe_array(const struct dump *dump, struct type *type, enum hprof_type element)
{
	static const struct ref_run whole_element = { 0, 1 };
	bool of_objects = element == HPROF_OBJECT;

	type->elem_stride = hprof_type_size(&dump->file, element);
	type->elem_size = of_objects ? dump->layout.ref_size : type->elem_stride;
	type->elem_offset = hprof_elements_offset(&dump->file, of_objects);
	type->base_size = dump->layout.array_header;
	type->elem_refs = &whole_element;
	type->nr_elem_refs = of_objects;
}

static void note_string_field(struct java *java, const char *name, u32 offset)
{
	if (!strcmp(name, "value"))
		java->string_value = offset;
	else if (!strcmp(name, "coder"))
		java->string_coder = offset;
	else if (!strcmp(name, "offset"))
		java->string_first = offset;
	else if (!strcmp(name, "count"))
		java->string_count = offset;
}

static void describe_fields(struct dump *dump, struct type *type, const struct dump_class *class,
			    struct ref_run *runs)
{
	bool keeps_referent = false;
	u32 offset = 0;

	for (const struct dump_class *up = class; up; up = dump_parent(dump, up)) {
		bool is_reference = !strcmp(up->name, "java/lang/ref/Reference");
		struct cursor c = up->item.fields;
		struct hprof_field field;

		keeps_referent |= java_keeps_referent(up->name);
		while (hprof_next_field(&dump->file, &c, HPROF_FIELDS, &field)) {
			bool referent =
				is_reference && !strcmp(dump_text(dump, field.name), "referent");

			if (referent && keeps_referent)
				type->loose_offset = 1 + offset;
			if (type->flags & TYPE_STRING)
				note_string_field(&dump->java, dump_text(dump, field.name), offset);
			if (field.type == HPROF_OBJECT && (!referent || keeps_referent))
				runs[type->nr_refs++] = (struct ref_run){ offset, 1 };
			offset += hprof_type_size(&dump->file, field.type);
		}
	}
	type->refs = runs;
}

static bool describe_instance(struct dump *dump, struct type *type, struct dump_class *class)
{
	u64 size = 0, nr_refs = 0;

	for (const struct dump_class *up = class; up; up = dump_parent(dump, up)) {
		size += own_record_size(dump, up);
		nr_refs += up->nr_refs;
	}
	if (!class->described || size > MAX_RECORD_SIZE)
		return false;
	class->record_size = size;
	type->base_size = type->key - KEY_CHUNK <= UINT32_MAX
				  ? MIN(dump_chunk_size(dump, type->key - KEY_CHUNK), INT32_MAX)
				  : dump_instance_size(dump, class);
	if (!class->item.loader && !strcmp(class->name, "java/lang/String"))
		type->flags |= TYPE_STRING;
	if (java_is_filler(class->name))
		type->flags |= TYPE_FREE;
	describe_fields(dump, type, class,
			arena_alloc(&dump->heap->arena, (nr_refs + 1) * sizeof(struct ref_run)));
	return true;
}

bool dump_describe_type(struct heap *heap, struct type *type)
{
	struct dump *dump = heap->runtime.private;
	struct dump_class *class = class_of(dump, type);

	if (type->key - KEY_MIRROR <= UINT32_MAX) {
		type->base_size = type->key - KEY_MIRROR;
		return true;
	}
	if (!class) {
		describe_array(dump, type, type->key);
		return type->elem_size;
	}
	type->keeps = dump_is_permanent(dump, class) ? 0 : class->id;
	if (!is_array(class))
		return describe_instance(dump, type, class);
	describe_array(dump, type, HPROF_OBJECT);
	return true;
}

void dump_name_type(struct heap *heap, struct type *type, struct strbuf *name)
{
	const struct dump_class *class = class_of(heap->runtime.private, type);
	const char array[] = { '[', hprof_type_letter(type->key), '\0' };

	if (class)
		java_add_name(name, class->name);
	else
		java_add_name(name, type->elem_size ? array : "java/lang/Class");
}

void dump_detail_type(struct heap *heap, struct type *type)
{
	struct dump *dump = heap->runtime.private;
	const struct dump_class *class = class_of(dump, type), *parent;
	struct cursor c = class ? class->item.fields : cursor_make(NULL, 0);
	struct hprof_field field;

	if (type->elem_size)
		type->element.kind =
			class ? FIELD_REF : java_field_kind(hprof_type_letter(type->key));
	parent = class && !type->elem_size ? dump_parent(dump, class)
					   : dump_class_named(dump, "java/lang/Object");
	/* Only an instance's record was checked to have room for its parent's fields. */
	if (parent && !is_array(parent) &&
	    ((class && !type->elem_size) ||
	     !(own_record_size(dump, parent) || parent->item.parent)))
		type->parent = heap_type(heap, KEY_CLASS + (parent - dump->classes.items));
	while (!type->elem_size && hprof_next_field(&dump->file, &c, HPROF_FIELDS, &field)) {
		type_add_field(heap, type, dump_text(dump, field.name), type->inherited_offset,
			       java_field_kind(hprof_type_letter(field.type)), NULL);
		type->inherited_offset += hprof_type_size(&dump->file, field.type);
	}
}
