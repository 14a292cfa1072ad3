/* What the first pass has found: everything in the file but the objects' contents. */
#include "plugins/runtimes/hotspot/hprof/dump.h"

const char *dump_text(struct dump *dump, u64 id)
{
	struct cursor bytes = hprof_text(&dump->file, id);
	void **known;

	if (bytes.failed)
		return "";
	known = hashmap_pointer_slot(&dump->texts, id);
	if (!*known)
		*known = arena_printf(&dump->heap->arena, "%.*s", (int)MIN(bytes.len, UINT16_MAX),
				      (const char *)bytes.data);
	return *known;
}

struct dump_class *dump_class_named(const struct dump *dump, const char *name)
{
	vec_for_each(class, &dump->classes)
		if (class->described && !class->item.loader && !strcmp(class->name, name))
			return class;
	return NULL;
}

bool dump_find_static(struct dump *dump, const struct dump_class *class, const char *name,
		      u64 *value)
{
	struct cursor c = class ? class->item.statics : cursor_make(NULL, 0);
	struct hprof_field field;

	while (hprof_next_field(&dump->file, &c, HPROF_STATICS, &field)) {
		if (!strcmp(dump_text(dump, field.name), name)) {
			*value = field.value;
			return true;
		}
	}
	return false;
}

u64 dump_static(struct dump *dump, const struct dump_class *class, const char *name)
{
	u64 value;

	return dump_find_static(dump, class, name, &value) ? value : 0;
}

u32 dump_field_offset(struct dump *dump, const struct dump_class *class, const char *name)
{
	struct cursor c = class ? class->item.fields : cursor_make(NULL, 0);
	struct hprof_field field;

	for (u32 offset = 0; hprof_next_field(&dump->file, &c, HPROF_FIELDS, &field);
	     offset += hprof_type_size(&dump->file, field.type))
		if (!strcmp(dump_text(dump, field.name), name))
			return offset;
	return NO_FIELD;
}

static enum class_role loader_role(const struct dump *dump, const struct dump_class *class)
{
	const u64 *role = hashmap_find(&dump->loader_roles, class->item.loader);

	return role ? *role : ROLE_NONE;
}

bool dump_is_permanent(const struct dump *dump, const struct dump_class *class)
{
	/* The boot loader's hidden classes, such as those of method handles, go one by one. */
	if (!class->item.loader)
		return class->is_system || !strstr(class->name, "+0x");
	return loader_role(dump, class) == ROLE_PERMANENT_LOADER;
}

bool dump_has_own_loader(const struct dump *dump, const struct dump_class *class)
{
	return class->item.loader && loader_role(dump, class) == ROLE_NONE;
}

static enum class_role role_of(const char *name)
{
	if (java_loader_is_permanent(name))
		return ROLE_PERMANENT_LOADER;
	if (ends_with(name, "/reflect/DelegatingClassLoader"))
		return ROLE_ACCESSOR_LOADER;
	if (!strcmp(name, "java/lang/Class$ReflectionData") ||
	    !strcmp(name, "java/lang/Class$AnnotationData"))
		return ROLE_CLASS_CACHE;
	if (!strcmp(name, "java/lang/ClassValue$ClassValueMap"))
		return ROLE_CLASS_VALUES;
	return strcmp(name, "java/util/HashMap") ? ROLE_NONE : ROLE_HASH_MAP;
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
		class.role = role_of(class.name);
		*hashmap_slot(&dump->class_index, class.id) = dump->classes.len;
		dump->class_slots[dump_class_slot(class.id)] = dump->classes.len;
		vec_push(&dump->classes, class);
	}
}

static void note_class(struct dump *dump, const struct hprof_item *item)
{
	struct dump_class *class = dump_class(dump, item->id);
	struct cursor c = cursor_make(item->data, item->size);
	struct hprof_field field;

	tally_add_class(&dump->tally, item);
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
		dump->contents.version_id = dump_static(dump, class, "VERSION_NUMBER");
	if (!strcmp(class->name, "sun/misc/Version"))
		dump->contents.version_id = dump_static(dump, class, "java_version");
}

static void note_role(struct dump *dump, struct dump_class *class, const struct hprof_item *item)
{
	switch (class->role) {
	case ROLE_CLASS_CACHE:
		vec_push(&dump->class_caches, item->id);
		break;
	case ROLE_CLASS_VALUES:
		vec_push(&dump->ownerless, item->id);
		break;
	case ROLE_HASH_MAP:
		if (dump->contents.maps.len < SAMPLED_MAPS)
			vec_push(&dump->contents.maps, *item);
		break;
	default:
		*hashmap_slot(&dump->loader_roles, item->id & INT64_MAX) = class->role;
	}
}

static void note_root(struct dump *dump, const struct hprof_item *item)
{
	struct dump_class *class =
		item->tag == HPROF_ROOT_SYSTEM_CLASS ? dump_class(dump, item->id) : NULL;

	if (class)
		class->is_system = true;
	vec_push(&dump->roots, *item);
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
	u64 damaged = dump->file.unknown_bytes;

	list_classes(dump);
	dump_read_parts(dump);
	vec_for_each(part, &dump->parts) {
		vec_for_each(item, &part->rare) {
			if (item->tag == HPROF_CLASS)
				note_class(dump, item);
			else if (item->tag == HPROF_INSTANCE)
				note_role(dump, dump_class(dump, item->class), item);
			else
				note_root(dump, item);
		}
		vec_free(&part->rare);
		dump->address_bits |= part->address_bits;
		damaged += part->skipped;
	}
	check_ancestors(dump);
	dump->heap->target->memory_cut = dump->file.cut;
	if (dump->file.cut)
		heap_lacks(
			dump->heap, LACKS_ANY,
			"the hprof file is cut short after %s, and does not say how much is missing",
			format_bytes(dump->file.file.len).text);
	else if (damaged)
		heap_lacks(dump->heap, LACKS_ANY, "%s of the hprof file's %s are damaged",
			   format_bytes(damaged).text, format_bytes(dump->file.file.len).text);
}
