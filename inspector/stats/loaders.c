#include "inspector/stats/loaders.h"

#include "inspector/graph/instances.h"
#include "inspector/graph/retained_sets.h"
#include "inspector/heap/count.h"

struct surveyor {
	struct heap *heap;
	const struct class_ops *ops;
	struct loader_survey *survey;
	struct hashmap by_id;
	struct labelling labels; /* a label is the index of a loader that can be unloaded */
};

/* Copies of one class lie side by side, by loader. */
static int compare_classes(const void *a, const void *b)
{
	const struct loaded_class *x = a, *y = b;

	return strcmp(x->name, y->name)				     ?:
	       strcmp(x->origin.file ?: "", y->origin.file ?: "") ?:
	       COMPARE(x->origin.loader, y->origin.loader)	     ?:
								       COMPARE(x->key, y->key);
}

bool heap_list_classes(struct heap *heap, struct loaded_classes *classes)
{
	const struct class_ops *ops = heap->runtime.ops->classes;
	struct u64_vec keys = {};
	bool whole = ops && ops->list_classes(heap, &keys);

	vec_for_each(key, &keys) {
		struct loaded_class class = { *key };
		struct strbuf name = {};

		ops->name_class(heap, *key, &name);
		class.name = heap_keep_name(heap, &name);
		ops->find_origin(heap, *key, &class.origin);
		if (!ends_with(class.name, "[]"))
			vec_push(classes, class);
	}
	vec_sort(classes, compare_classes);
	vec_free(&keys);
	return whole;
}

static struct loader_usage *add_loader(struct surveyor *s, const struct loader *loader)
{
	size_t index = hashmap_index(&s->by_id, loader->id & INT64_MAX, s->survey->loaders.len);

	if (index == s->survey->loaders.len)
		vec_push(&s->survey->loaders, (struct loader_usage){ *loader });
	return &s->survey->loaders.items[index];
}

static struct loader_usage *loader_with_id(struct surveyor *s, u64 id)
{
	struct loader loader = { id };

	s->ops->describe_loader(s->heap, NULL, &loader);
	return add_loader(s, &loader);
}

static u32 label_of(const struct surveyor *s, const struct loader_usage *usage)
{
	return usage->loader.permanent ? NO_LABEL : usage - s->survey->loaders.items;
}

/* An object without which the loader or one of its classes cannot be. */
static void note_keeper(struct surveyor *s, struct loader_usage *usage, u64 address)
{
	struct object object;

	if (usage->loader.permanent || !object_at(s->heap, address, &object))
		return;
	*hashmap_slot(&s->labels.of_object, object.pos) = label_of(s, usage);
	if (!object_is_live(s->heap, &object))
		return;
	usage->live = YES;
	/* A runtime may itself hold the loader's object for as long as the classes live. */
	if (!usage->anchor || usage->anchor == usage->loader.address)
		usage->anchor = address;
}

int heap_list_loaders(struct heap *heap, struct loaders *loaders, struct error *err)
{
	const struct class_ops *ops = heap->runtime.ops->classes;
	bool *selected = types_that_are(heap, ops->loader_type);
	struct instances found = {};
	int ret =
		selected ? heap_instances(heap, selected, ALL_OBJECTS, UINT64_MAX, &found, err) : 0;

	free(selected);
	for (u64 i = 0; !ret && i < found.nr_largest; i++) {
		struct loader loader = {};
		struct object object;

		object_load(heap, found.largest[i], &object);
		ops->describe_loader(heap, &object, &loader);
		loader.address = object.address;
		vec_push(loaders, loader);
	}
	instances_free(&found);
	return ret;
}

static int find_loader_objects(struct surveyor *s, struct error *err)
{
	struct loaders loaders = {};
	int ret = heap_list_loaders(s->heap, &loaders, err);

	vec_for_each(loader, &loaders) {
		struct loader_usage *usage;
		struct object object;

		/* A dead loader's id may have gone to another. */
		if (!object_at(s->heap, loader->address, &object) ||
		    (!object_is_live(s->heap, &object) &&
		     hashmap_find(&s->by_id, loader->id & INT64_MAX)))
			continue;
		usage = add_loader(s, loader);
		*usage = (struct loader_usage){ *loader, object.type };
		note_keeper(s, usage, object.address);
	}
	vec_free(&loaders);
	return ret;
}

static bool are_copies(const struct loaded_class *a, const struct loaded_class *b)
{
	return a->name == b->name && !strcmp(a->origin.file ?: "", b->origin.file ?: "");
}

/* @first to @end are the copies of one class. */
static void count_copies(struct surveyor *s, const struct loaded_class *first,
			 const struct loaded_class *end)
{
	struct duplicate_class duplicate = { first->name, end - first, 1 };

	for (const struct loaded_class *class = first + 1; class < end; class ++)
		duplicate.loaders += class->origin.loader != class[-1].origin.loader;
	/* Then a loader's further classes of the name are versions that were redefined. */
	if (!first->origin.file)
		duplicate.copies = duplicate.loaders;
	for (const struct loaded_class *class = first; class < end; class ++) {
		struct loader_usage *usage = loader_with_id(s, class->origin.loader);

		usage->classes++;
		usage->duplicates += duplicate.copies > 1;
		usage->largest = usage->largest ?: class->name;
		note_keeper(s, usage, class->origin.keeper);
	}
	if (duplicate.copies > 1)
		vec_push(&s->survey->duplicates, duplicate);
}

static void count_classes(struct surveyor *s)
{
	struct loaded_classes classes = {};

	s->survey->whole = heap_list_classes(s->heap, &classes);
	s->survey->nr_classes = classes.len;
	for (size_t first = 0, end = 0; first < classes.len; first = end) {
		while (end < classes.len && are_copies(&classes.items[first], &classes.items[end]))
			end++;
		count_copies(s, &classes.items[first], classes.items + end);
	}
	vec_free(&classes);
}

static void count_instances(struct surveyor *s)
{
	size_t nr_types = s->heap->types.list.len; /* naming them may add more */
	struct counts counts;

	counts_init(&counts, s->heap, LIVE_OBJECTS, ALL_SPACES, false);
	for (size_t id = 0; id < nr_types; id++) {
		struct type *type = s->heap->types.list.items[id];
		struct count live = counts.by_type[id];
		struct class_origin origin = {};
		struct loader_usage *usage;

		vec_push(&s->labels.of_type, NO_LABEL);
		if (!live.objects || type->runtime != &s->heap->runtime)
			continue;
		s->ops->find_origin(s->heap, type->key, &origin);
		usage = loader_with_id(s, origin.loader);
		vec_last(&s->labels.of_type) = label_of(s, usage);
		usage->live = YES;
		usage->objects += live.objects;
		usage->bytes += live.bytes;
		if (live.bytes > usage->largest_bytes ||
		    (live.bytes == usage->largest_bytes &&
		     strcmp(type_name(s->heap, type), usage->largest) < 0)) {
			usage->largest = type_name(s->heap, type);
			usage->largest_bytes = live.bytes;
		}
	}
	counts_deinit(&counts);
}

static int weigh_loaders(struct surveyor *s, struct error *err)
{
	u64 *retained = xcalloc(s->survey->loaders.len + 1, sizeof(*retained));
	int ret = 0;

	s->labels.nr_labels = s->survey->loaders.len;
	if (s->labels.of_object.len)
		ret = heap_retained_sets(s->heap, &s->labels, retained, err);
	vec_for_each(usage, &s->survey->loaders) {
		usage->retained = retained[usage - s->survey->loaders.items];
		if (usage->loader.permanent)
			usage->live = YES;
		else if (usage->live == UNKNOWN && heap_knows_garbage(s->heap))
			usage->live = NO;
	}
	free(retained);
	return ret;
}

static int compare_loaders(const void *a, const void *b)
{
	const struct loader_usage *x = a, *y = b;

	return COMPARE(MAX(y->retained, y->bytes), MAX(x->retained, x->bytes)) ?:
	       COMPARE(y->classes, x->classes)				       ?:
										 COMPARE(x->loader.id, y->loader.id);
}

static int compare_duplicates(const void *a, const void *b)
{
	const struct duplicate_class *x = a, *y = b;

	return COMPARE(y->copies, x->copies) ?: strcmp(x->name, y->name);
}

int heap_survey_loaders(struct heap *heap, struct loader_survey *survey, struct error *err)
{
	struct surveyor s = { heap, heap->runtime.ops->classes, survey };
	int ret;

	*survey = (struct loader_survey){};
	if (!s.ops)
		return error_set(err, -ENOTSUP, "the runtime of '%s' has no class loaders",
				 heap->target->name);
	ret = heap_mark(heap, err) ?: find_loader_objects(&s, err);
	if (!ret) {
		count_classes(&s);
		count_instances(&s);
		ret = weigh_loaders(&s, err);
	}
	vec_sort(&survey->loaders, compare_loaders);
	vec_sort(&survey->duplicates, compare_duplicates);
	hashmap_free(&s.by_id);
	hashmap_free(&s.labels.of_object);
	vec_free(&s.labels.of_type);
	if (ret)
		loader_survey_free(survey);
	return ret;
}

void loader_survey_free(struct loader_survey *survey)
{
	vec_free(&survey->loaders);
	vec_free(&survey->duplicates);
}
