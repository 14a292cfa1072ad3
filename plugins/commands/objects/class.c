/* What `object` shows of a class. */
#include "inspector/heap/type_names.h"
#include "inspector/table/class_tables.h"
#include "plugins/commands/objects/sections.h"

#define TEXT_CLASSES 5
#define TEXT_STATICS 50

void show_statics(struct doc *doc, struct heap *heap, const struct class_ops *ops, u64 key)
{
	struct static_fields fields = {};

	ops->list_statics(heap, key, &fields);
	doc_add_table(doc, NULL, statics_table(heap, &fields), doc_limit(doc, TEXT_STATICS));
	if (!fields.len)
		doc_say(doc, DOC_FAINT, "The class has no static fields.");
	vec_free(&fields);
}

static void show_loader(struct doc *doc, struct heap *heap, const struct loaders *loaders, u64 id)
{
	struct loader found = { id };
	struct strbuf label = {};

	heap->runtime.ops->classes->describe_loader(heap, NULL, &found);
	vec_for_each(loader, loaders)
		if (loader->id == id)
			found = *loader;
	if (found.address)
		strbuf_printf(&label, "%s ", format_address(found.address).text);
	if (found.name)
		strbuf_printf(&label, "\"%s\"", found.name);
	doc_field(doc, "loader", NULL, doc_if(found.address, doc_address(found.address)));
	doc_field(doc, NULL, "Loader", doc_if(label.len, doc_text(strbuf_text(&label))));
	strbuf_free(&label);
}

static void show_class(struct doc *doc, struct heap *heap, const struct loaded_class *class,
		       const struct loaders *loaders)
{
	struct type *type = heap_type(heap, class->key);

	doc_section(doc, NULL, NULL);
	doc_field(doc, "type", "Class", doc_text(class->name));
	doc_field(doc, "assembly", class->origin.file ? "Assembly" : NULL,
		  doc_text(class->origin.file));
	show_loader(doc, heap, loaders, class->origin.loader);
	doc_field(doc, "count", "Instances", doc_count(type ? type->count : 0));
	show_statics(doc, heap, heap->runtime.ops->classes, class->key);
	doc_close(doc);
}

/* Keep the classes whose names fit @text best. */
static void keep_fitting(struct loaded_classes *classes, const char *text)
{
	enum name_fit best = FIT_PART;
	size_t kept = 0;

	vec_for_each(class, classes) {
		enum name_fit fit = name_fit(class->name, text);

		if (fit > best)
			kept = 0;
		best = MAX(best, fit);
		if (fit == best)
			classes->items[kept++] = *class;
	}
	classes->len = kept;
}

int show_classes(struct doc *doc, struct heap *heap, const char *text, struct error *err)
{
	struct loaded_classes classes = {};
	struct loaders loaders = {};
	struct strbuf name = {};
	u64 count;
	int ret;

	/* The count of instances takes the whole heap. */
	heap_rely_on(heap, LACKS_OBJECTS);
	heap_list_classes(heap, &classes);
	strbuf_add_unescaped(&name, text);
	keep_fitting(&classes, strbuf_text(&name));
	strbuf_free(&name);
	count = MIN(classes.len, doc_limit(doc, TEXT_CLASSES));
	if (count)
		ret = heap_list_loaders(heap, &loaders, err);
	else
		ret = error_set(
			err, -EUSAGE,
			"'%s' is neither an address in hexadecimal nor the name of a class that is loaded in '%s'",
			text, heap->target->name);
	if (!ret) {
		doc_list(doc, "classes", NULL);
		for (u64 i = 0; i < count && !doc_stopped(doc); i++)
			show_class(doc, heap, &classes.items[i], &loaders);
		doc_close(doc);
		doc_omitted(doc, classes.len - count);
	}
	vec_free(&loaders);
	vec_free(&classes);
	return ret;
}
