/* The objects of an hprof file for the heap: their counts from the first pass, or each in a second. */
#include "inspector/base/progress.h"
#include "plugins/runtimes/hotspot/hprof/dump.h"

static void make_types(struct dump *dump)
{
	const struct dump_class *mirror = dump_class_named(dump, "java/lang/Class");
	u32 array_types = 0;

	if (dump->has_types)
		return;
	dump->has_types = true;
	dump->mirror_size = mirror ? dump_instance_size(dump, mirror) : dump->layout.header;
	dump_check_contents(dump);
	dump_learn_chunks(dump);
	vec_for_each(part, &dump->parts)
		array_types |= part->array_types;
	for (u32 i = 0; i < NR_HPROF_TYPES; i++)
		if (array_types & BIT(i))
			dump->array_types[i] = heap_type(dump->heap, i);
	vec_for_each(class, &dump->classes)
		if (class->has_objects)
			class->type =
				heap_type(dump->heap, KEY_CLASS + (class - dump->classes.items));
}

/* Mirrors and stack chunks have a type for each size, which is made when it is first met. */
static struct type *sized_type(struct dump *dump, const struct dump_class *class,
			       const struct hprof_item *item)
{
	struct type *type;

#pragma omp critical(hprof_types)
	type = heap_type(dump->heap,
			 item->tag == HPROF_CLASS
				 ? KEY_MIRROR +
					   ALIGN(dump->mirror_size + dump_statics_size(dump, class),
						 dump->layout.alignment)
				 : dump_note_chunk(dump, item));
	return type;
}

/* NULL unless the record is as its type says. */
static __always_inline struct type *type_of(struct dump *dump, const struct hprof_item *item)
{
	const struct dump_class *class;
	struct type *type;

	if (item->tag == HPROF_PRIMITIVE_ARRAY)
		return dump->array_types[item->class];
	class = dump_class(dump, item->tag == HPROF_CLASS ? item->id : item->class);
	if (unlikely(!class))
		return NULL;
	if (unlikely(item->tag == HPROF_CLASS))
		return sized_type(dump, class, item);
	type = class->type;
	if (item->tag == HPROF_OBJECT_ARRAY)
		return type && type->elem_size ? type : NULL;
	if (unlikely(!type || type->elem_size || class->record_size != item->size))
		return NULL;
	return unlikely(class == dump->chunks.class) ? sized_type(dump, class, item) : type;
}

static void note_cut_array(struct dump *dump, const struct hprof_item *item, struct type *type)
{
	struct heap *heap = dump->heap;

#pragma omp critical(hprof_types)
	heap_lacks(heap, type->nr_elem_refs ? LACKS_OBJECTS | LACKS_REFERENCES : LACKS_OBJECTS,
		   "the JVM wrote only the first %s elements of the %s at %#" PRIx64
		   ", since an hprof record ends at 4 GiB; a core or -p has all of it",
		   format_count(dump_field(item, 0, sizeof(u32))).text, type_name(heap, type),
		   item->id);
}

/* Returns how many match no class. */
static u64 add_records(struct dump *dump, const struct dump_part *part, struct progress *progress)
{
	u64 index = part->first_record, end = index + part->nr_objects, untyped = 0;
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
		type = type_of(dump, &item);
		if (unlikely(hprof_array_is_cut(item.size)) && type)
			note_cut_array(dump, &item, type);
		if (unlikely(!type))
			untyped++;
		else if (likely(!(type->flags & TYPE_FREE)))
			heap_set_record(dump->heap, index, item.id, type,
					item.data - dump->file.file.data);
		index++;
	}
	return untyped;
}

int dump_list_objects(struct heap *heap, struct error *err)
{
	struct dump *dump = heap->runtime.private;
	struct progress progress;
	u64 count = 0, untyped = 0;
	int ret;

	runtime_add_space(&heap->runtime, "heap", -1, 0);
	make_types(dump);
	tally_free(&dump->tally);
	vec_for_each(part, &dump->parts) {
		part->first_record = count;
		count += part->nr_objects;
	}
	ret = heap_expect_records(&heap->runtime, count, err);
	if (ret)
		return ret;
	progress_begin(&progress, "Reading the objects", dump->file.file.len);
#pragma omp parallel for schedule(dynamic) reduction(+ : untyped) if (dump->parts.len > 1)
	for (size_t i = 0; i < dump->parts.len; i++)
		if (!interrupted())
			untyped += add_records(dump, &dump->parts.items[i], &progress);
	ret = progress_end(&progress, err);
	if (!ret)
		dump_check_arrays_met(dump);
	if (untyped)
		heap_lacks(heap, LACKS_ANY, "%s objects of the hprof file match no class in it",
			   format_count(untyped).text);
	return ret;
}

/* False if there are damaged records, or stack chunks, whose sizes are in their fields. */
bool dump_count_objects(struct heap *heap)
{
	struct dump *dump = heap->runtime.private;

	make_types(dump);
	if ((dump->chunks.class && dump->chunks.class->has_objects) ||
	    !tally_is_exact(&dump->tally))
		return false;
	vec_for_each(shape, &dump->tally.shapes) {
		struct type *type = type_of(dump, &shape->example);

		if (!type || hprof_array_is_cut(shape->example.size))
			return false;
		if (type->flags & TYPE_FREE)
			continue;
		type->count += shape->count;
		type->bytes += shape->count *
			       ALIGN(type->base_size + dump_field(&shape->example, 0, sizeof(u32)) *
							       type->elem_size,
				     dump->layout.alignment);
	}
	dump_check_arrays_met(dump);
	return true;
}
