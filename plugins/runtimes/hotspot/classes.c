/* Classes as the programmer knows them. A class's key is that of its type. */
#include "inspector/heap/classes.h"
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

const struct class_ops jvm_class_ops = {
	.class_of = class_of,
	.name_class = jvm_name_class,
};
