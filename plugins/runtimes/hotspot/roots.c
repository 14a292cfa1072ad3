/* The roots that are not on a stack: statics, what class loaders hold, and the JVM's handles. */
#include "plugins/runtimes/hotspot/code.h"

#define NR_BASIC_TYPES	   15
#define MAX_UNIVERSE_BYTES (4 * KiB)

/* A ClassLoaderData's handles are not exported. The word before its classes leads to a list of these. */
struct handle_chunk {
	u64 slots[32];
	u32 count;
	u64 next;
};

/* What holds the objects in the handles of a class loader. */
struct holder {
	u32 root;
	u64 object; /* instead of the root, if the classes can be unloaded */
};

/*
 * A full GC updates the mirror's handle before any object shows that it has begun, so search for
 * the mirror then. Without it the statics would not be roots, and their objects would be attributed
 * to whatever reaches the class.
 */
static u64 find_mirror(struct peek *p, u64 klass)
{
	u64 mirror = peek_handle(p, klass, "Klass::_java_mirror");
	struct hashmap *mirrors = &p->jvm->mirrors;
	struct heap *heap = p->jvm->heap;
	struct object object;
	u64 key;

	if (!heap->moving ||
	    (object_at(heap, mirror, &object) && jvm_class_ops.class_of(heap, &object, &key) &&
	     key == klass_key(p->jvm, klass)))
		return mirror;
	if (!mirrors->len) {
		for_each_object(object, heap, ALL_OBJECTS)
			if (jvm_is_mirror(object.type) &&
			    jvm_class_ops.class_of(heap, &object, &key))
				*hashmap_slot(mirrors, klass_of_key(p->jvm, key)) = object.address;
	}
	return *hashmap_slot(mirrors, klass);
}

static void add_statics(struct peek *p, u64 klass, bool permanent)
{
	struct java_class class = { .permanent = permanent, .key = klass_key(p->jvm, klass) };
	struct klass_fields fields = {};
	struct peek names = jvm_peek(p->jvm);

	if ((s32)peek_u32(p, klass, "Klass::_layout_helper") <= 0 ||
	    !peek_u16(p, klass, "InstanceKlass::_static_oop_field_count"))
		return;
	class.mirror = find_mirror(p, klass);
	if (!class.mirror)
		return;
	/* A static that cannot be named remains a reference of the mirror. */
	class.name = klass_name(&names, klass);
	klass_list_fields(&names, klass, &fields);
	vec_for_each(field, &fields) {
		u64 slot = class.mirror + field->offset;

		if (field->is_static && java_field_kind(field->letter) == FIELD_REF)
			java_add_static(p->jvm->heap, &class, field->name, peek_ref(&names, slot),
					slot);
	}
	vec_free(&fields);
}

/* These are the mirrors of its classes, their resolved constants, and its modules. */
static void add_loader_handles(struct peek *p, u64 loader, const struct holder *holder)
{
	u64 address =
		read_u64(&p->mem, loader + peek_export(p, "ClassLoaderData::_klasses") - WORD);
	struct heap *heap = p->jvm->heap;
	struct hashmap seen = {};
	struct handle_chunk chunk;

	for (; address && !p->mem.failed; address = chunk.next) {
		if (!target_read(heap->target, address, &chunk, sizeof(chunk)) ||
		    chunk.count > ARRAY_SIZE(chunk.slots) || (*hashmap_slot(&seen, address))++) {
			p->mem.failed = true;
			break;
		}
		for (u32 i = 0; i < chunk.count; i++) {
			u64 held = jvm_handle_ref(p->jvm, chunk.slots[i]);

			if (!holder->object)
				heap_add_hold(heap, holder->root, held, 0, 0);
			else if (held != holder->object)
				heap_add_edge(heap, holder->object, held, 0,
					      (struct edge){ EDGE_LOADED });
		}
	}
	hashmap_free(&seen);
}

static void add_loader(struct peek *p, u64 loader, u32 root)
{
	u64 klass = peek_u64(p, loader, "ClassLoaderData::_klasses");
	bool hidden = loader_is_for_hidden_class(p, loader);
	bool permanent = loader_is_permanent(p, loader);
	struct holder holder = { .root = root };

	if (!permanent && !hidden)
		holder.object = peek_handle(p, loader, "ClassLoaderData::_class_loader");
	for (size_t left = p->jvm->classes.len; klass && left && !p->mem.failed; left--) {
		add_statics(p, klass, permanent);
		/* A hidden class that has the loader to itself is the last on the list. */
		if (hidden)
			holder.object = peek_handle(p, klass, "Klass::_java_mirror");
		klass = peek_u64(p, klass, "Klass::_next_link");
	}
	add_loader_handles(p, loader, &holder);
}

static void add_loaders(struct jvm *jvm)
{
	struct root root = { .name = LOADED_ROOT, .kind = ROOT_RUNTIME, .flags = ROOT_INTERNAL };
	u32 index = heap_add_root(jvm->heap, &root);
	bool whole = true;

	jvm_list_classes(jvm);
	vec_for_each(loader, &jvm->loaders) {
		struct peek p = jvm_peek(jvm);

		add_loader(&p, *loader, index);
		whole &= !p.mem.failed;
	}
	if (!whole || !jvm->classes_whole)
		heap_lacks(jvm->heap, LACKS_ROOTS,
			   "some of the JVM's class loaders cannot be read");
}

struct storage_roots {
	const struct hashmap *threads; /* the objects that have roots of their own */
	u32 root, flags;
};

/* References that the GC has cleared wait in a list, linked by a field that is in no oop map. */
static void add_pending_list(struct heap *heap, u64 first)
{
	struct root root = { .name = "pending references", .kind = ROOT_FINALIZER };
	u32 index = heap_add_root(heap, &root);
	struct object object;

	for (u64 left = heap->objects.count; left && object_at(heap, first, &object); left--) {
		heap_add_hold(heap, index, first, 0, 0);
		first = java_ref(
			heap, &object,
			java_field_of(heap, object.type, "java.lang.ref.Reference", "discovered"));
	}
}

static void add_handle(struct jvm *jvm, void *context, u64 value)
{
	const struct storage_roots *roots = context;
	struct object object;

	if (roots->threads && hashmap_find(roots->threads, value))
		return;
	if (roots->threads && object_at(jvm->heap, value, &object) &&
	    type_is(jvm->heap, object.type, "java.lang.ref.Reference"))
		add_pending_list(jvm->heap, value);
	else
		heap_add_hold(jvm->heap, roots->root, value, 0, roots->flags);
}

static bool add_storage(struct jvm *jvm, u64 storage, const struct hashmap *threads)
{
	struct storage_roots roots = {};
	char name[64];
	struct root root = { .name = name, .kind = ROOT_RUNTIME, .flags = ROOT_INTERNAL };

	if (!storage_name(jvm, storage, name, sizeof(name)))
		return false;
	if (strstr(name, "Weak"))
		roots.flags = HOLD_WEAK;
	if (starts_with(name, "JNI "))
		root = (struct root){ .kind = ROOT_HANDLE,
				      .form = FORM_HANDLE,
				      .variable = roots.flags ? "JNI weak global reference"
							      : "JNI global reference" };
	else if (roots.flags)
		return true;
	else
		roots.threads = threads;
	roots.root = heap_add_root(jvm->heap, &root);
	return storage_for_each(jvm, storage, add_handle, &roots);
}

/*
 * JDK 11 uses plain variables for what later JDKs keep in the storage "VM Global". Universe's
 * variables lie between two exported ones, except for the list of pending references, which is next
 * to one of them.
 */
static bool add_variables(struct jvm *jvm, const struct hashmap *threads)
{
	static const char *const others[] = { "SystemDictionary::_java_system_loader",
					      "SystemDictionary::_system_loader_lock_obj" };
	struct root root = { .name = "VM Global", .kind = ROOT_RUNTIME, .flags = ROOT_INTERNAL };
	struct storage_roots roots = { threads, heap_add_root(jvm->heap, &root) };
	struct peek p = jvm_peek(jvm);
	u64 mirrors = peek_export(&p, "Universe::_mirrors[0]");
	u64 exception = peek_export(&p, "Universe::_vm_exception");
	u64 start = MIN(mirrors, exception - WORD);
	u64 end = MAX(mirrors + NR_BASIC_TYPES * WORD, exception + 2 * WORD);

	p.mem.failed |= end - start > MAX_UNIVERSE_BYTES;
	for (u64 slot = start; slot < end && !p.mem.failed; slot += WORD)
		add_handle(jvm, &roots, read_u64(&p.mem, slot));
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		add_handle(jvm, &roots, peek_u64(&p, STATIC, others[i]));
	return !p.mem.failed;
}

static void add_thread(struct jvm *jvm, const struct java_thread *thread, struct hashmap *objects)
{
	struct java_thread mounted = *thread;
	struct peek p = jvm_peek(jvm);

	java_add_thread(jvm->heap, thread);
	jvm_add_stack_roots(jvm, thread);
	hashmap_slot(objects, thread->object);
	if (jvm_exports(jvm, "JavaThread::_vthread"))
		mounted.object = peek_handle(&p, thread->native, "JavaThread::_vthread");
	if (mounted.object != thread->object) {
		java_add_thread(jvm->heap, &mounted);
		hashmap_slot(objects, mounted.object);
	}
}

int jvm_list_roots(struct heap *heap, struct error *err)
{
	struct jvm *jvm = heap->runtime.private;
	struct hashmap threads = {};
	bool whole = jvm_find_storages(jvm);

	add_loaders(jvm);
	vec_for_each(thread, &jvm->java.threads)
		add_thread(jvm, thread, &threads);
	jvm_add_idle_constants(jvm);
	vec_for_each(storage, &jvm->storages)
		whole &= add_storage(jvm, *storage, &threads);
	if (is_jdk_11(jvm))
		whole &= add_variables(jvm, &threads);
	if (!whole)
		heap_lacks(heap, LACKS_ROOTS, "some of the JVM's global handles cannot be read");
	hashmap_free(&threads);
	return 0;
}
