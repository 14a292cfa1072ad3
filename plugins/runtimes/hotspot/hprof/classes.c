/* Classes as the programmer knows them. A class's key is that of its type. */
#include "inspector/heap/classes.h"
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

const struct class_ops dump_class_ops = {
	.class_of = class_of,
	.name_class = name_class,
};
