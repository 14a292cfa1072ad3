/* The runtime behind an hprof file, and the second pass, which hands its objects to the heap. */
#include "inspector/base/progress.h"
#include "plugins/runtimes/hotspot/hprof/dump.h"

struct listing {
	struct dump *dump;
	struct type *arrays[NR_HPROF_TYPES];
	u64 mirror_size;
	u64 untyped;
};

/* Returns how many objects there are. */
static u64 make_types(struct listing *listing)
{
	struct dump *dump = listing->dump;
	u32 array_types = 0;
	u64 count = 0;

	vec_for_each(part, &dump->parts) {
		part->first_record = count;
		count += part->nr_objects;
		array_types |= part->array_types;
	}
	for (u32 i = 0; i < NR_HPROF_TYPES; i++)
		if (array_types & BIT(i))
			listing->arrays[i] = heap_type(dump->heap, i);
	vec_for_each(class, &dump->classes)
		if (class->has_objects)
			class->type =
				heap_type(dump->heap, KEY_CLASS + (class - dump->classes.items));
	return count;
}

/* Mirrors and stack chunks have a type for each size, which is made when it is first met. */
static struct type *sized_type(struct listing *listing, const struct dump_class *class,
			       const struct hprof_item *item)
{
	struct dump *dump = listing->dump;
	struct type *type;

#pragma omp critical(hprof_types)
	type = heap_type(
		dump->heap,
		item->tag == HPROF_CLASS
			? KEY_MIRROR + ALIGN(listing->mirror_size + dump_statics_size(dump, class),
					     dump->layout.alignment)
			: dump_note_chunk(dump, item));
	return type;
}

/* NULL unless the record is as its type says. */
static struct type *type_of(struct listing *listing, const struct hprof_item *item)
{
	const struct dump *dump = listing->dump;
	const struct dump_class *class;
	struct type *type;

	if (item->tag == HPROF_PRIMITIVE_ARRAY)
		return listing->arrays[item->class];
	class = dump_class(dump, item->tag == HPROF_CLASS ? item->id : item->class);
	if (unlikely(!class))
		return NULL;
	if (unlikely(item->tag == HPROF_CLASS))
		return sized_type(listing, class, item);
	type = class->type;
	if (item->tag == HPROF_OBJECT_ARRAY)
		return type && type->elem_size ? type : NULL;
	if (unlikely(!type || type->elem_size || class->record_size != item->size))
		return NULL;
	return unlikely(class == dump->chunks.class) ? sized_type(listing, class, item) : type;
}

static void note_cut_array(struct listing *listing, const struct hprof_item *item,
			   struct type *type)
{
	struct heap *heap = listing->dump->heap;

#pragma omp critical(hprof_types)
	heap_lacks(heap, type->nr_elem_refs ? LACKS_OBJECTS | LACKS_REFERENCES : LACKS_OBJECTS,
		   "the JVM wrote only the first %s elements of the %s at %#" PRIx64
		   ", since an hprof record ends at 4 GiB; a core or -p has all of it",
		   format_count(dump_field(item, 0, sizeof(u32))).text, type_name(heap, type),
		   item->id);
}

static void add_records(struct listing *listing, const struct dump_part *part,
			struct progress *progress)
{
	u64 index = part->first_record, end = index + part->nr_objects, untyped = 0;
	struct dump *dump = listing->dump;
	const u8 *reported = dump->file.segments.items[part->start.next_segment].data;
	struct hprof_iter iter = part->start;
	struct hprof_item item = {};

	while (index < end && hprof_next(&iter, &item)) {
		struct type *type;

		if (!hprof_is_object(&item))
			continue;
		if (unlikely(item.data - reported > (s64)MiB)) {
			if (!progress_step(progress, item.data - reported))
				break;
			reported = item.data;
		}
		type = type_of(listing, &item);
		if (unlikely(hprof_array_is_cut(item.size)) && type)
			note_cut_array(listing, &item, type);
		if (unlikely(!type))
			untyped++;
		else if (likely(!(type->flags & TYPE_FREE)))
			heap_set_record(dump->heap, index, item.id, type,
					item.data - dump->file.file.data);
		index++;
	}
	__atomic_fetch_add(&listing->untyped, untyped, __ATOMIC_RELAXED);
}

static int dump_list_objects(struct heap *heap, struct error *err)
{
	struct dump *dump = heap->runtime.private;
	const struct dump_class *mirror = dump_class_named(dump, "java/lang/Class");
	struct listing listing = { .dump = dump };
	struct progress progress;
	int ret;

	runtime_add_space(&heap->runtime, "heap", -1, 0);
	listing.mirror_size = mirror ? dump_instance_size(dump, mirror) : dump->layout.header;
	dump_check_contents(dump);
	dump_learn_chunks(dump);
	ret = heap_expect_records(&heap->runtime, make_types(&listing), err);
	if (ret)
		return ret;
	progress_begin(&progress, "Reading the objects", dump->file.file.len);
#pragma omp parallel for schedule(dynamic) if (dump->parts.len > 1)
	for (size_t i = 0; i < dump->parts.len; i++)
		if (!interrupted())
			add_records(&listing, &dump->parts.items[i], &progress);
	ret = progress_end(&progress, err);
	if (!ret)
		dump_check_arrays_met(dump);
	if (listing.untyped)
		heap_lacks(heap, LACKS_ANY, "%s objects of the hprof file match no class in it",
			   format_count(listing.untyped).text);
	return ret;
}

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
