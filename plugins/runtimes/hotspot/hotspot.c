/* Finding a HotSpot JVM in a process, and how it was set up. */
#include <signal.h>

#include "plugins/runtimes/hotspot/collector.h"
#include "plugins/runtimes/hotspot/processors/processor.h"

/* JDK 11 is also supported. */
#define OLDEST_JDK 17
#define NEWEST_JDK 25

#define MAX_SHIFT      16
#define MAX_ALIGNMENT  256
#define LEGACY_LOCKING 1

/* Unsupported collectors, so that the error can name them. */
static const struct {
	const char *flag, *name;
} other_collectors[] = {
	{ "UseConcMarkSweepGC", "CMS" },
	{ "UseEpsilonGC", "Epsilon" },
};

static int read_version(struct jvm *jvm, struct error *err)
{
	struct heap *heap = jvm->heap;
	struct peek p = jvm_peek(jvm);

	jvm->major = peek_u32(&p, STATIC, "Abstract_VM_Version::_vm_major_version");
	if (p.mem.failed)
		return error_set(err, -ENODATA, "the JVM's variables are not in the dump");
	/* JDK 8 calls itself HotSpot 25. */
	if (!jvm_exports(jvm, "JVMFlag"))
		return error_set(
			err, -ENOTSUP,
			"this JVM is JDK 8, or another that is older than JDK 11; " USE_HPROF);
	if ((jvm->major < OLDEST_JDK && !is_jdk_11(jvm)) || jvm->major > NEWEST_JDK)
		return error_set(
			err, -ENOTSUP,
			"this is JDK %u, and only 11 and %u to %u are supported; " USE_HPROF,
			jvm->major, OLDEST_JDK, NEWEST_JDK);
	if (jvm->major % 4 != OLDEST_JDK % 4 && !is_jdk_11(jvm))
		target_warn(heap->target, "JDK %u is untested; 11, 17, 21 and 25 are tested",
			    jvm->major);
	if (jvm->major < FIRST_JDK_WITH_FILLER_CLASSES)
		heap->runtime.garbage_caveat =
			"else unused TLAB space, which this JDK fills with int[]";
	heap->runtime.version =
		arena_printf(&heap->arena, "%u.%u.%u", jvm->major,
			     peek_u32(&p, STATIC, "Abstract_VM_Version::_vm_minor_version"),
			     peek_u32(&p, STATIC, "Abstract_VM_Version::_vm_security_version"));
	return 0;
}

static int refuse_collector(const struct jvm *jvm, struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(other_collectors); i++)
		if (jvm_flag_is_on(jvm, other_collectors[i].flag))
			return error_set(
				err, -ENOTSUP,
				"this JVM uses the %s collector, which is not supported; " USE_HPROF,
				other_collectors[i].name);
	return error_set(err, -ENOTSUP, "this JVM uses an unknown garbage collector; " USE_HPROF);
}

static int read_collector(struct jvm *jvm, struct error *err)
{
	registry_for_each(ops, collector_ops)
		if (jvm_flag_is_on(jvm, ops->flag))
			jvm->collector = ops;
	if (!jvm->collector)
		return refuse_collector(jvm, err);
	if (jvm->major < jvm->collector->oldest_jdk)
		return error_set(
			err, -ENOTSUP,
			"this JVM uses the %s collector of JDK %u, which is supported only from JDK %u on; " USE_HPROF,
			jvm->collector->name, jvm->major, jvm->collector->oldest_jdk);
	jvm->heap->runtime.collector = jvm->collector->name;
	return 0;
}

static void read_headers(struct peek *p, struct encoding *encoding)
{
	struct jvm *jvm = p->jvm;

	jvm->compact_headers = jvm_flag_is_on(jvm, "UseCompactObjectHeaders");
	jvm->displacing_locks = !jvm_exports(jvm, "-XX:LockingMode") ||
				jvm_flag(jvm, "LockingMode") == LEGACY_LOCKING;
	encoding->key_offset = WORD;
	encoding->key_mask = UINT64_MAX;
	jvm->length_offset = 2 * WORD;
	if (!jvm_flag_is_on(jvm, "UseCompressedClassPointers"))
		return;
	jvm->klass_base = peek_u64(
		p, STATIC,
		"CompressedKlassPointers::_base|CompressedKlassPointers::_narrow_klass._base|"
		"Universe::_narrow_klass._base");
	jvm->klass_shift = peek_u32(
		p, STATIC,
		"CompressedKlassPointers::_shift|CompressedKlassPointers::_narrow_klass._shift|"
		"Universe::_narrow_klass._shift");
	encoding->key_mask = UINT32_MAX;
	jvm->length_offset = WORD + sizeof(u32);
	if (jvm->compact_headers) {
		encoding->key_offset = 0;
		encoding->key_shift = peek_export(p, "markWord::klass_shift") % 64;
		jvm->length_offset = WORD;
	}
}

static int read_encoding(struct jvm *jvm, struct error *err)
{
	struct encoding *encoding = &jvm->heap->runtime.encoding;
	struct peek p = jvm_peek(jvm);

	read_headers(&p, encoding);
	encoding->alignment = jvm_flag(jvm, "ObjectAlignmentInBytes");
	jvm->ref_size = WORD;
	if (jvm_flag_is_on(jvm, "UseCompressedOops")) {
		jvm->ref_size = sizeof(u32);
		encoding->refs = REF_NARROW;
		encoding->ref_base = peek_u64(
			&p, STATIC,
			"CompressedOops::_base|CompressedOops::_narrow_oop._base|Universe::_narrow_oop._base");
		encoding->ref_shift = peek_u32(
			&p, STATIC,
			"CompressedOops::_shift|CompressedOops::_narrow_oop._shift|Universe::_narrow_oop._shift");
	}
	jvm->mirror_size_offset = peek_u32(&p, STATIC, "java_lang_Class::_oop_size_offset");
	jvm->mirror_refs_offset =
		peek_u32(&p, STATIC, "java_lang_Class::_static_oop_field_count_offset");
	if (p.mem.failed || jvm->klass_shift > MAX_SHIFT || encoding->ref_shift > MAX_SHIFT ||
	    encoding->alignment < WORD || encoding->alignment > MAX_ALIGNMENT ||
	    encoding->alignment & (encoding->alignment - 1))
		return error_set(err, -EBADMSG, "the JVM's settings are missing or damaged");
	return 0;
}

static void add_facts(struct jvm *jvm)
{
	java_add_layout_facts(jvm->heap, jvm->ref_size, jvm->length_offset);
	if (jvm->limit)
		heap_add_fact(jvm->heap, "heap_limit", "Heap limit", format_bytes(jvm->limit).text);
}

static int attach_collector(struct jvm *jvm, struct error *err)
{
	struct runtime *runtime = &jvm->heap->runtime;
	struct peek p = jvm_peek(jvm);
	u64 reserved = jvm->collected + peek_export(&p, "CollectedHeap::_reserved");
	u64 start = peek_u64(&p, reserved, "MemRegion::_start");
	u64 size = peek_u64(&p, reserved, "MemRegion::_word_size") * WORD;

	if (!p.mem.failed) {
		jvm->reserved = (struct range){ start, start + size };
		jvm->limit = size;
	}
	runtime->motion_address =
		jvm->collected +
		peek_export(&p, "CollectedHeap::_is_stw_gc_active|CollectedHeap::_is_gc_active");
	runtime->motion_mask = UINT8_MAX;
	jvm->pause = read_u8(&p.mem, runtime->motion_address) ? PAUSE_UNKNOWN : PAUSE_NONE;
	return jvm->collector->attach(jvm, err);
}

static int read_state(struct jvm *jvm, struct error *err)
{
	struct peek p = jvm_peek(jvm);
	u64 string = klass_well_known(&p, "String");
	int ret;

	jvm->collected = peek_u64(&p, STATIC, "Universe::_collectedHeap");
	if (!jvm->collected || !string)
		return error_set(err, -ENODATA, "the JVM had not created its heap yet");
	ret = attach_collector(jvm, err);
	if (ret)
		return ret;
	if (jvm->pause != PAUSE_NONE)
		heap_in_motion(jvm->heap);
	add_facts(jvm);
	jvm->java.string_value = klass_field_offset(&p, string, "value");
	jvm->java.string_coder = klass_field_offset(&p, string, "coder");
	jvm->java.string_count = NO_FIELD;
	if (!jvm_list_threads(jvm))
		heap_lacks(jvm->heap, LACKS_ROOTS, "the JVM's list of threads cannot be read");
	return 0;
}

static int hotspot_attach(struct heap *heap, struct error *err)
{
	struct module *library =
		module_by_name_or_export(heap->target, "libjvm.so", "gHotSpotVMStructs");
	struct jvm *jvm;
	int ret;

	if (!library)
		return 0;
	heap->runtime.private = jvm = xcalloc(1, sizeof(*jvm));
	jvm->heap = heap;
	jvm->library = library;
	jvm->java.list_origins = jvm_list_origins;
	if (module_by_name(heap->target, "libj9vm29.so"))
		return error_set(err, -ENOTSUP,
				 "this JVM is OpenJ9, and only HotSpot is supported");
	jvm->processor = jvm_processor_of(heap->target->arch);
	if (!jvm->processor)
		return error_set(err, -ENOTSUP,
				 "'%s' is from %s, whose JVM is not supported; " USE_HPROF,
				 heap->target->name, heap->target->arch->name);
	jvm_accept_archives(heap->target);
	ret = jvm_read_tables(jvm, err);
	ret = ret ?: read_version(jvm, err);
	ret = ret ?: read_collector(jvm, err);
	ret = ret ?: read_encoding(jvm, err);
	ret = ret ?: read_state(jvm, err);
	if (ret)
		error_prefix(err, "cannot read '%s'", heap->target->name);
	return ret ?: 1;
}

static void hotspot_detach(struct heap *heap)
{
	struct jvm *jvm = heap->runtime.private;

	if (jvm->gc)
		jvm->collector->detach(jvm);
	vec_free(&jvm->java.threads);
	strmap_free(&jvm->java.program);
	strmap_free(&jvm->exports);
	hashmap_free(&jvm->symbols);
	hashmap_free(&jvm->method_names);
	hashmap_free(&jvm->native_threads);
	hashmap_free(&jvm->mirrors);
	hashmap_free(&jvm->classes);
	hashmap_free(&jvm->held_code);
	vec_free(&jvm->loaders);
	vec_free(&jvm->storages);
	vec_free(&jvm->filling);
	free(jvm);
}

/* -XX:+CrashOnOutOfMemoryError leaves its message among the JVM's variables. */
static bool hotspot_explain_death(struct heap *heap, struct death *death)
{
	static const char prefix[] = "OutOfMemory encountered: ";
	char cause[256];
	u64 message;

	if (heap->target->crash.signal != SIGABRT)
		return false;
	message = jvm_search_data(heap->runtime.private, 0, prefix, strlen(prefix));
	if (!message ||
	    !target_read_string(heap->target, message + strlen(prefix), cause, sizeof(cause)))
		return false;
	death->kind = DEATH_OUT_OF_MEMORY;
	death->tid = heap->target->crash.tid;
	death->detail = arena_printf(&heap->arena, "java.lang.OutOfMemoryError: %s", cause);
	return true;
}

static const char *const handle_types[] = {
	"java.lang.Thread", "java.lang.ClassLoader", "java.lang.Module", "java.lang.invoke.*", NULL,
};

static const struct runtime_ops hotspot_ops = {
	.name = "hotspot",
	.producer = &header_producer,
	.libraries = java_libraries,
	.modules = (const char *const[]){ "libjvm.so", NULL },
	.handle_types = handle_types,
	.type_is_programs = java_type_is_programs,
	.method_is_programs = java_method_is_programs,
	.static_prefix = "static ",
	.code = &jvm_code_ops,
	.classes = &jvm_class_ops,
	.motion = &jvm_motion_ops,
	.attach = hotspot_attach,
	.detach = hotspot_detach,
	.list_regions = jvm_list_regions,
	.describe_type = jvm_describe_type,
	.name_type = jvm_name_type,
	.detail_type = jvm_detail_type,
	.list_roots = jvm_list_roots,
	.stack_ref = jvm_stack_ref,
	.list_interned = jvm_list_interned,
	.list_finalizers = java_list_finalizers,
	.unwind = &jvm_unwind_ops,
	.explain_death = hotspot_explain_death,
	.list_tasks = jvm_list_tasks,
	.list_memory = jvm_list_memory,
	.object_size = jvm_object_size,
	.object_refs = jvm_object_refs,
	.string_text = java_string_text,
	.object_age = jvm_object_age,
	.is_filler = jvm_is_filler,
	.skip_unknown = jvm_skip_unknown,
};
REGISTER_RUNTIME(hotspot_ops);
