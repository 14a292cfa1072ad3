/* The runtime behind an hprof file, and the second pass, which hands its objects to the heap. */
#include "inspector/base/progress.h"
#include "plugins/runtimes/hotspot/hprof/dump.h"

#define MAX_VERSION_LENGTH 32

struct listing {
	struct dump *dump;
	struct type *arrays[NR_HPROF_TYPES];
	u64 mirror_size;
	u64 version_array;
	u64 untyped;
};

static struct type *class_type(struct dump *dump, struct dump_class *class)
{
	if (unlikely(!class->type))
		class->type = heap_type(dump->heap, KEY_CLASS + (class - dump->classes.items));
	return class->type;
}

/* NULL unless the record is as its type says. */
static struct type *type_of(struct listing *listing, const struct hprof_item *item)
{
	struct dump *dump = listing->dump;
	struct dump_class *class;
	struct type *type;

	if (item->tag == HPROF_PRIMITIVE_ARRAY) {
		if (unlikely(!listing->arrays[item->class]))
			listing->arrays[item->class] = heap_type(dump->heap, item->class);
		return listing->arrays[item->class];
	}
	class = dump_class(dump, item->tag == HPROF_CLASS ? item->id : item->class);
	if (unlikely(!class))
		return NULL;
	if (unlikely(item->tag == HPROF_CLASS))
		return heap_type(
			dump->heap,
			KEY_MIRROR + ALIGN(listing->mirror_size + dump_statics_size(dump, class),
					   dump->layout.alignment));
	type = class_type(dump, class);
	if (item->tag == HPROF_OBJECT_ARRAY)
		return type && type->elem_size ? type : NULL;
	return type && !type->elem_size && class->record_size == item->size ? type : NULL;
}

static u64 find_version_array(struct listing *listing)
{
	struct dump *dump = listing->dump;
	struct cursor c = cursor_make(dump->version.data, dump->version.size);

	if (!dump->version.data || !type_of(listing, &dump->version))
		return 0;
	cursor_seek(&c, dump->java.string_value);
	return hprof_number(&c, dump->file.id_size);
}

static void read_version(struct dump *dump, const struct hprof_item *array)
{
	u32 skip = hprof_elements_offset(&dump->file, false);
	struct strbuf text = {};

	if (array->tag != HPROF_PRIMITIVE_ARRAY || array->size > skip + 2 * MAX_VERSION_LENGTH)
		return;
	if (array->class == HPROF_CHAR)
		strbuf_add_encoded(&text, array->data + skip, array->size - skip, TEXT_UTF16BE);
	else
		strbuf_add_encoded(&text, array->data + skip, array->size - skip,
				   memchr(array->data + skip, 0, array->size - skip) ? TEXT_UTF16LE
										     : TEXT_LATIN1);
	dump->heap->version = strbuf_keep(&text, &dump->heap->arena);
}

static int add_records(struct listing *listing, struct hprof_iter *iter, struct progress *progress,
		       struct error *err)
{
	struct dump *dump = listing->dump;
	const u8 *reported = dump->file.segments.items[0].data;
	struct hprof_item item = {};
	int ret = 0;

	while (!ret && hprof_next(iter, &item)) {
		struct type *type;

		if (item.tag < HPROF_CLASS || item.tag == HPROF_ROOT_UNKNOWN)
			continue;
		if (unlikely(item.data - reported > (s64)MiB)) {
			if (!progress_step(progress, item.data - reported))
				break;
			reported = item.data;
		}
		if (unlikely(item.id == listing->version_array))
			read_version(dump, &item);
		type = type_of(listing, &item);
		if (unlikely(!type))
			listing->untyped++;
		else if (likely(!(type->flags & TYPE_FREE)))
			ret = heap_add_record(dump->heap, item.id, type,
					      item.data - dump->file.file.data, err);
	}
	return ret;
}

static int dump_list_objects(struct heap *heap, struct error *err)
{
	struct dump *dump = heap->private;
	const struct dump_class *mirror = dump_class_named(dump, "java/lang/Class");
	struct hprof_iter iter = { .hprof = &dump->file };
	struct listing listing = { .dump = dump };
	struct progress progress;
	int ret, stopped;

	heap_add_space(heap, "heap", -1, 0);
	listing.mirror_size = mirror ? dump_instance_size(dump, mirror) : dump->layout.header;
	listing.version_array = find_version_array(&listing);
	progress_begin(&progress, "Reading the objects", dump->file.file.len);
	ret = add_records(&listing, &iter, &progress, err);
	stopped = progress_end(&progress, err);
	if (listing.untyped)
		heap_lacks(heap, LACKS_ANY, "%s objects of the hprof file match no class in it",
			   format_count(listing.untyped).text);
	return ret ?: stopped;
}

static int dump_attach(struct heap *heap, struct error *err)
{
	struct target *target = heap->target;
	struct cursor file = cursor_make(target->file.data, target->file.size);
	struct dump *dump;
	int ret;

	if (!hprof_probe(file))
		return 0;
	heap->private = dump = xcalloc(1, sizeof(*dump));
	dump->heap = heap;
	dump->java = (struct java){ NO_FIELD, NO_FIELD, NO_FIELD, NO_FIELD };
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
	heap->encoding.refs = dump->file.id_size == sizeof(u64) ? REF_RECORD64 : REF_RECORD32;
	heap->encoding.alignment = dump->layout.alignment;
	java_add_layout_facts(heap, dump->layout.ref_size, dump->layout.header);
	return 1;
}

static void dump_detach(struct heap *heap)
{
	struct dump *dump = heap->private;

	vec_free(&dump->java.threads);
	hprof_close(&dump->file);
	vec_free(&dump->classes);
	hashmap_free(&dump->class_index);
	hashmap_free(&dump->texts);
	hashmap_free(&dump->permanent_loaders);
	vec_free(&dump->roots);
	vec_free(&dump->held_by_classes);
	hashmap_free(&dump->traces);
	hashmap_free(&dump->places);
	free(dump);
}

static const struct runtime_ops hprof_ops = {
	.name = "hotspot",
	.libraries = java_libraries,
	.attach = dump_attach,
	.detach = dump_detach,
	.list_regions = dump_list_objects,
	.describe_type = dump_describe_type,
	.name_type = dump_name_type,
	.detail_type = dump_detail_type,
	.list_roots = dump_list_roots,
	.list_finalizers = java_list_finalizers,
	.unwind = &dump_unwind_ops,
	.explain_death = dump_explain_death,
	.string_text = java_string_text,
};
REGISTER_RUNTIME(hprof_ops);
