/* The runtime behind an hprof file. */
#include "plugins/runtimes/hotspot/hprof/dump.h"

static void dump_list_origins(struct heap *heap, struct java_origins *origins)
{
	struct dump *dump = heap->runtime.private;

	vec_for_each(class, &dump->classes)
		if (class->described)
			vec_push(&origins->classes, (struct java_origin){ class->name, class->id,
									  class->item.domain });
	origins->main_mirror =
		dump_static(dump, dump_class_named(dump, LAUNCHER_CLASS), LAUNCHER_FIELD);
}

static int dump_attach(struct heap *heap, struct error *err)
{
	struct target *target = heap->target;
	struct cursor file = cursor_make(target->file.data, target->file.size);
	struct dump *dump;
	int ret;

	if (!hprof_probe(file))
		return 0;
	heap->runtime.private = dump = xcalloc(1, sizeof(*dump));
	dump->heap = heap;
	dump->java = (struct java){ NO_FIELD, NO_FIELD, NO_FIELD, NO_FIELD };
	dump->java.list_origins = dump_list_origins;
	ret = hprof_open(&dump->file, file, err);
	if (ret) {
		error_prefix(err, "cannot read '%s'", target->name);
		return ret;
	}
	if (dump->file.nr_heaps > 1)
		target_warn(target, "the file holds %u heap dumps; this is the last",
			    dump->file.nr_heaps);
	dump_survey(dump);
	dump_learn_layout(dump);
	dump_add_threads(dump);
	heap->runtime.encoding.refs = dump->file.id_size == sizeof(u64) ? REF_BIG64 : REF_BIG32;
	heap->runtime.encoding.alignment = dump->layout.alignment;
	heap->runtime.garbage_caveat =
		"else unused TLAB space or objects whose roots hprof files leave out";
	java_add_layout_facts(heap, dump->layout.ref_size, dump->layout.header);
	return 1;
}

static void dump_detach(struct heap *heap)
{
	struct dump *dump = heap->runtime.private;

	vec_free(&dump->java.threads);
	strmap_free(&dump->java.program);
	hprof_close(&dump->file);
	vec_free(&dump->parts);
	tally_free(&dump->tally);
	vec_free(&dump->classes);
	hashmap_free(&dump->class_index);
	hashmap_free(&dump->texts);
	hashmap_free(&dump->loader_roles);
	vec_free(&dump->roots);
	vec_free(&dump->class_caches);
	vec_free(&dump->ownerless);
	vec_free(&dump->contents.maps);
	hashmap_free(&dump->traces);
	hashmap_free(&dump->places);
	free(dump);
}

static const struct runtime_ops hprof_ops = {
	.name = "hotspot",
	.producer = &record_producer,
	.libraries = java_libraries,
	.type_is_programs = java_type_is_programs,
	.method_is_programs = java_method_is_programs,
	.static_prefix = "static ",
	.classes = &dump_class_ops,
	.attach = dump_attach,
	.detach = dump_detach,
	.list_regions = dump_list_objects,
	.count_objects = dump_count_objects,
	.describe_type = dump_describe_type,
	.name_type = dump_name_type,
	.detail_type = dump_detail_type,
	.list_roots = dump_list_roots,
	.trust_guesses = dump_trust_guesses,
	.list_finalizers = java_list_finalizers,
	.unwind = &dump_unwind_ops,
	.explain_death = dump_explain_death,
	.object_lacks = dump_object_lacks,
	.string_text = java_string_text,
};
REGISTER_RUNTIME(hprof_ops);
