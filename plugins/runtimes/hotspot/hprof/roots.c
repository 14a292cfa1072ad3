/* The roots that an hprof file lists, and what its classes hold. */
#include "plugins/runtimes/hotspot/hprof/dump.h"

#define MAX_THREAD_NAME 200

static void hold_for_class(struct heap *heap, const struct java_class *class, u32 root, u64 value,
			   enum edge_kind kind, const char *name)
{
	if (class->permanent)
		heap_add_hold(heap, root, value, 0, 0);
	else
		heap_add_edge(heap, class->mirror, value, 0, (struct edge){ kind, .name = name });
}

static void add_class(struct dump *dump, const struct dump_class *dumped, u32 root)
{
	struct java_class class = { dumped->name, dumped->id, dump_is_permanent(dump, dumped),
				    KEY_CLASS + (dumped - dump->classes.items) };
	struct heap *heap = dump->heap;
	struct hprof_field field;
	struct cursor c;

	if (class.permanent)
		heap_add_hold(heap, root, class.mirror, 0, 0);
	else
		heap_add_edge(heap, dumped->item.loader, class.mirror, 0,
			      (struct edge){ EDGE_LOADED });
	hold_for_class(heap, &class, root, dumped->item.loader, EDGE_FIELD, "classLoader");
	hold_for_class(heap, &class, root, dumped->item.parent, EDGE_INTERNAL, "<superclass>");
	hold_for_class(heap, &class, root, dumped->item.signers, EDGE_FIELD, "signers");
	hold_for_class(heap, &class, root, dumped->item.domain, EDGE_FIELD, "protectionDomain");
	for (c = dumped->item.constants;
	     hprof_next_field(&dump->file, &c, HPROF_CONSTANTS, &field);)
		if (field.type == HPROF_OBJECT)
			hold_for_class(heap, &class, root, field.value, EDGE_INTERNAL,
				       "<constant>");
	for (c = dumped->item.statics; hprof_next_field(&dump->file, &c, HPROF_STATICS, &field);) {
		const char *name = field.type == HPROF_OBJECT ? dump_text(dump, field.name) : NULL;

		if (name && *name == '<')
			hold_for_class(heap, &class, root, field.value, EDGE_INTERNAL, name);
		else if (name)
			java_add_static(heap, &class, name, field.value, 0);
	}
}

static void add_on_stack(struct dump *dump, const struct hprof_item *item)
{
	const struct place *place = dump_place(dump, item->thread, item->frame);
	struct root root = { .name = "JNI local reference",
			     .kind = ROOT_STACK,
			     .tid = item->thread };

	root.frame = place ? item->frame + 1 : 0;
	if (item->tag == HPROF_ROOT_FRAME)
		java_add_local(dump->heap, root, place ? place : &(struct place){ 0 }, NULL,
			       item->id);
	else
		heap_add_hold(dump->heap, heap_add_root(dump->heap, &root), item->id, 0, 0);
}

/* A class is not unloaded while one of its methods runs, but the file has no root for that. */
static void add_running_classes(struct dump *dump, const struct hprof_item *thread,
				u64 *frames_left)
{
	struct hprof_frame frame;

	for (u32 depth = 0; *frames_left && hprof_frame(&dump->file, thread->frame, depth, &frame);
	     depth++, --*frames_left) {
		const struct dump_class *class = dump_class(dump, frame.class);
		const struct place *place = class && dump_has_own_loader(dump, class)
						    ? dump_place(dump, thread->thread, depth)
						    : NULL;

		if (place)
			java_add_local(dump->heap,
				       (struct root){ .tid = thread->thread, .frame = depth + 1 },
				       place, "<class>", class->id);
	}
}

/* A Thread's name is an object, so it is known only now. */
static void name_thread(struct heap *heap, const struct java_thread *thread)
{
	struct strbuf text = {};
	struct object object, name;

	if (!object_at(heap, thread->object, &object))
		return;
	if (object_at(heap,
		      java_ref(heap, &object,
			       java_field_of(heap, object.type, "java.lang.Thread", "name")),
		      &name) &&
	    object_add_text(heap, &name, MAX_THREAD_NAME, &text) && text.len)
		thread->thread->name = arena_strdup(&heap->target->arena, strbuf_text(&text));
	strbuf_free(&text);
}

static u32 add_root(struct heap *heap, const char *name, enum root_kind kind, u32 flags)
{
	return heap_add_root(heap, &(struct root){ .name = name, .kind = kind, .flags = flags });
}

int dump_list_roots(struct heap *heap, struct error *err)
{
	struct dump *dump = heap->runtime.private;
	u32 classes = add_root(heap, LOADED_ROOT, ROOT_RUNTIME, ROOT_INTERNAL);
	u32 handles = heap_add_root(heap, &(struct root){ .kind = ROOT_HANDLE,
							  .form = FORM_HANDLE,
							  .variable = "JNI global reference" });
	u32 monitors = add_root(heap, "busy monitors", ROOT_STACK, 0);
	u32 unknown = add_root(heap, "unknown roots", ROOT_RUNTIME, 0);
	/* In a damaged file, many threads may share one long trace. */
	u64 frames_left = dump->file.file.len / dump->file.id_size;
	bool has_own_loaders = false;

	vec_for_each(class, &dump->classes) {
		if (class->described)
			add_class(dump, class, classes);
		has_own_loaders |= dump_has_own_loader(dump, class);
	}
	vec_for_each(thread, &dump->java.threads) {
		java_add_thread(heap, thread);
		name_thread(heap, thread);
	}
	dump_add_class_fields(dump);
	dump_check_chunks(dump);
	vec_for_each(item, &dump->roots) {
		if (item->tag == HPROF_ROOT_SYSTEM_CLASS)
			heap_add_hold(heap, classes, item->id, 0, 0);
		else if (item->tag == HPROF_ROOT_JNI_GLOBAL)
			heap_add_hold(heap, handles, item->id, 0, 0);
		else if (item->tag == HPROF_ROOT_MONITOR)
			heap_add_hold(heap, monitors, item->id, 0, 0);
		else if (item->tag == HPROF_ROOT_UNKNOWN)
			heap_add_hold(heap, unknown, item->id, 0, 0);
		else if (item->tag != HPROF_ROOT_THREAD)
			add_on_stack(dump, item);
		else if (has_own_loaders)
			add_running_classes(dump, item, &frames_left);
	}
	return 0;
}
