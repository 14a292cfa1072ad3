/* Classes as the programmer knows them. A class's key is that of its type. */
#include "plugins/runtimes/hotspot/hprof/dump.h"

static bool class_of(struct heap *heap, const struct object *object, u64 *key)
{
	const struct dump *dump = heap->runtime.private;
	const struct dump_class *class = dump_class(dump, object->address);

	if (class)
		*key = KEY_CLASS + (class - dump->classes.items);
	return class;
}

static void name_class(struct heap *heap, u64 key, struct strbuf *name)
{
	const struct dump *dump = heap->runtime.private;

	java_add_name(name, dump->classes.items[key - KEY_CLASS].name);
}

static bool list_classes(struct heap *heap, struct u64_vec *keys)
{
	const struct dump *dump = heap->runtime.private;

	vec_for_each(class, &dump->classes)
		if (class->described)
			vec_push(keys, KEY_CLASS + (class - dump->classes.items));
	return true;
}

/* The JVM lists some of its own references among them, under names in brackets. */
static void list_statics(struct heap *heap, u64 key, struct static_fields *statics)
{
	struct dump *dump = heap->runtime.private;
	struct cursor c = dump->classes.items[key - KEY_CLASS].item.statics;
	struct hprof_field field;

	while (hprof_next_field(&dump->file, &c, HPROF_STATICS, &field)) {
		enum field_kind kind = java_field_kind(hprof_type_letter(field.type));
		const char *name = dump_text(dump, field.name);

		if (*name != '<')
			vec_push(statics,
				 (struct static_field){
					 name, kind, NULL, extend_number(kind, field.value),
					 kind == FIELD_REF || !(heap->lacks & LACKS_NUMBERS) });
	}
}

static void find_origin(struct heap *heap, u64 key, struct class_origin *origin)
{
	const struct dump *dump = heap->runtime.private;

	if (key - KEY_CLASS >= dump->classes.len)
		return;
	origin->loader = dump->classes.items[key - KEY_CLASS].item.loader;
	origin->keeper = dump->classes.items[key - KEY_CLASS].id;
}

const struct class_ops dump_class_ops = {
	.class_of = class_of,
	.name_class = name_class,
	.list_classes = list_classes,
	.list_statics = list_statics,
	.find_origin = find_origin,
	.loader_type = JAVA_LOADER,
	.describe_loader = java_describe_loader,
};
