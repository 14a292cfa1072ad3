/* The first pass: everything in the file but the objects' contents. */
#include "plugins/runtimes/hotspot/hprof/dump.h"

const char *dump_text(struct dump *dump, u64 id)
{
	struct cursor bytes = hprof_text(&dump->file, id);
	u64 *known;

	if (bytes.failed)
		return "";
	known = hashmap_slot(&dump->texts, id);
	if (!*known)
		*known = (uintptr_t)arena_printf(&dump->heap->arena, "%.*s",
						 (int)MIN(bytes.len, UINT16_MAX),
						 (const char *)bytes.data);
	return (const char *)*known;
}

struct dump_class *dump_class_named(const struct dump *dump, const char *name)
{
	vec_for_each(class, &dump->classes)
		if (class->described && !class->item.loader && !strcmp(class->name, name))
			return class;
	return NULL;
}

u64 dump_static(struct dump *dump, const struct dump_class *class, const char *name)
{
	struct cursor c = class ? class->item.statics : cursor_make(NULL, 0);
	struct hprof_field field;

	while (hprof_next_field(&dump->file, &c, HPROF_STATICS, &field))
		if (!strcmp(dump_text(dump, field.name), name))
			return field.value;
	return 0;
}

bool dump_is_permanent(const struct dump *dump, const struct dump_class *class)
{
	return !class->item.loader || hashmap_find(&dump->permanent_loaders, class->item.loader);
}

static const char *class_name(struct dump *dump, const struct hprof_class_name *named)
{
	char *name = (char *)dump_text(dump, named->name);

	if (!*name)
		return arena_printf(&dump->heap->arena, "<class %#" PRIx64 ">", named->id);
	/* The profiling agent of old JDKs wrote dots. */
	for (char *dot = strchr(name, '.'); dot; dot = strchr(dot, '.'))
		*dot = '/';
	return name;
}

static void list_classes(struct dump *dump)
{
	vec_sort(&dump->file.classes, compare_u64);
	vec_for_each(named, &dump->file.classes) {
		struct dump_class class = { .id = named->id };

		if (!class.id || dump_class(dump, class.id))
			continue;
		class.name = class_name(dump, named);
		class.makes_permanent_loaders = java_loader_is_permanent(class.name);
		class.hangs_off_class = starts_with(class.name, "java/lang/Class$") ||
					!strcmp(class.name, "java/lang/ClassValue$ClassValueMap");
		*hashmap_slot(&dump->class_index, class.id) = dump->classes.len;
		vec_push(&dump->classes, class);
	}
}

static void note_class(struct dump *dump, const struct hprof_item *item)
{
	struct dump_class *class = dump_class(dump, item->id);
	struct cursor c = cursor_make(item->data, item->size);
	struct hprof_field field;

	if (!class || class->described)
		return;
	class->described = true;
	hprof_read_class(&dump->file, &c, &class->item);
	for (c = class->item.fields; hprof_next_field(&dump->file, &c, HPROF_FIELDS, &field);) {
		if (field.type == HPROF_OBJECT)
			class->nr_refs++;
		else
			class->value_bytes += hprof_type_size(&dump->file, field.type);
	}
	if (!strcmp(class->name, "java/lang/VersionProps"))
		dump->version_id = dump_static(dump, class, "VERSION_NUMBER");
	if (!strcmp(class->name, "sun/misc/Version"))
		dump->version_id = dump_static(dump, class, "java_version");
}

/* An id is an address. Objects are mostly written in that order, but classes apart from them. */
static void note_gap(const struct dump *dump, struct dump_class *class, u64 address, u64 next)
{
	size_t mirror;

	if (likely(class->least_gap && next - address >= class->least_gap) || next <= address)
		return;
	mirror = vec_upper_bound(&dump->classes, id, address);
	if (mirror < dump->classes.len)
		next = MIN(next, dump->classes.items[mirror].id);
	class->least_gap = MIN(next - address, UINT32_MAX);
}

static struct dump_class *note_instance(struct dump *dump, const struct hprof_item *item)
{
	struct dump_class *class = dump_class(dump, item->class);

	if (unlikely(item->id == dump->version_id))
		dump->version = *item;
	if (unlikely(!class))
		return NULL;
	if (unlikely(class->makes_permanent_loaders))
		hashmap_slot(&dump->permanent_loaders, item->id);
	if (unlikely(class->hangs_off_class))
		vec_push(&dump->held_by_classes, item->id);
	return class;
}

/* A class whose ancestors are missing or never end is taken to be missing itself. */
static void check_ancestors(struct dump *dump)
{
	vec_for_each(class, &dump->classes) {
		const struct dump_class *up = class;
		u32 depth = 0;

		while (up && up->described && up->item.parent && depth++ < MAX_CLASS_DEPTH)
			up = dump_parent(dump, up);
		if (!up || !up->described || up->item.parent) {
			class->described = false;
			class->item = (struct hprof_class){ 0 };
		}
	}
}

void dump_survey(struct dump *dump)
{
	struct hprof_iter iter = { .hprof = &dump->file };
	struct dump_class *last_class = NULL;
	struct hprof_item item = {};
	u64 last = 0;

	list_classes(dump);
	while (hprof_next(&iter, &item)) {
		if (item.tag < HPROF_CLASS || item.tag == HPROF_ROOT_UNKNOWN) {
			vec_push(&dump->roots, item);
			continue;
		}
		if (last_class)
			note_gap(dump, last_class, last, item.id);
		if (item.tag == HPROF_CLASS)
			note_class(dump, &item);
		last_class = item.tag == HPROF_INSTANCE ? note_instance(dump, &item) : NULL;
		last = item.id;
		dump->address_bits |= item.id;
	}
	check_ancestors(dump);
	if (dump->file.cut)
		heap_lacks(
			dump->heap, LACKS_ANY,
			"the hprof file is cut short after %s, and does not say how much is missing",
			format_bytes(dump->file.file.len).text);
	else if (iter.skipped)
		heap_lacks(dump->heap, LACKS_ANY, "%s of the hprof file's %s are damaged",
			   format_bytes(iter.skipped).text, format_bytes(dump->file.file.len).text);
}
