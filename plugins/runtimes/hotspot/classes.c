/* Classes as the programmer knows them. A class's key is that of its type. */
#include "plugins/runtimes/hotspot/jvm.h"

static bool class_of(struct heap *heap, const struct object *object, u64 *key)
{
	struct peek p = jvm_peek(heap->runtime.private);
	u64 klass;

	if (!jvm_is_mirror(object->type) ||
	    !object_read(heap, object, peek_u32(&p, STATIC, "java_lang_Class::_klass_offset"),
			 FIELD_POINTER, &klass) ||
	    !klass)
		return false;
	*key = klass_key(p.jvm, klass);
	return !p.mem.failed;
}

static bool list_classes(struct heap *heap, struct u64_vec *keys)
{
	struct jvm *jvm = heap->runtime.private;

	jvm_list_classes(jvm);
	hashmap_for_each(slot, &jvm->classes)
		vec_push(keys, klass_key(jvm, hashmap_key(slot)));
	return jvm->classes_whole;
}

/* Static fields are stored in the class's java.lang.Class object. */
static void list_statics(struct heap *heap, u64 key, struct static_fields *statics)
{
	struct peek p = jvm_peek(heap->runtime.private);
	u64 klass = klass_of_key(p.jvm, key);
	struct klass_fields fields = {};
	struct object mirror;
	bool has_mirror = object_at(heap, peek_handle(&p, klass, "Klass::_java_mirror"), &mirror);

	if ((s32)peek_u32(&p, klass, "Klass::_layout_helper") > 0)
		klass_list_fields(&p, klass, &fields);
	vec_for_each(field, &fields) {
		struct static_field found = { field->name, java_field_kind(field->letter) };

		if (!field->is_static)
			continue;
		found.known = has_mirror &&
			      object_read(heap, &mirror, field->offset, found.kind, &found.bits);
		vec_push(statics, found);
	}
	vec_free(&fields);
}

static void find_origin(struct heap *heap, u64 key, struct class_origin *origin)
{
	struct peek p = jvm_peek(heap->runtime.private);
	u64 klass = klass_of_key(p.jvm, key);
	u64 data = peek_u64(&p, klass, "Klass::_class_loader_data");

	origin->loader = data ? peek_handle(&p, data, "ClassLoaderData::_class_loader") : 0;
	origin->keeper = peek_handle(&p, klass, "Klass::_java_mirror");
}

const struct class_ops jvm_class_ops = {
	.class_of = class_of,
	.name_class = jvm_name_class,
	.list_classes = list_classes,
	.list_statics = list_statics,
	.find_origin = find_origin,
	.loader_type = JAVA_LOADER,
	.describe_loader = java_describe_loader,
};
