/* The functions that SQL gains. Each gives NULL for NULL, and where no object starts. */
#include <regex.h>

#include "inspector/diagnosis/ownership.h"
#include "inspector/graph/dominators.h"
#include "inspector/graph/retained_sets.h"
#include "inspector/heap/containers.h"
#include "inspector/stats/loaders.h"
#include "inspector/table/object_tables.h"
#include "plugins/commands/query/names.h"
#include "plugins/commands/query/values.h"

static int read_address(struct query *query, const struct object *object, struct doc_value *value)
{
	*value = doc_address(object->address);
	return 0;
}

static int read_type(struct query *query, const struct object *object, struct doc_value *value)
{
	*value = doc_text(type_name(query->heap, object->type));
	return 0;
}

static int read_bytes(struct query *query, const struct object *object, struct doc_value *value)
{
	*value = doc_bytes(object->size);
	return 0;
}

static int read_generation(struct query *query, const struct object *object,
			   struct doc_value *value)
{
	*value = generation_of(query->heap, object);
	return 0;
}

static int read_length(struct query *query, const struct object *object, struct doc_value *value)
{
	struct text text;

	if (object_text(query->heap, object, &text))
		*value = doc_count(text.size / text_unit_size(text.encoding));
	else if (object->type->elem_size)
		*value = doc_count(object->length);
	return 0;
}

/* With part of the heap missing, an object that no known root reaches may yet be live. */
static int read_live(struct query *query, const struct object *object, struct doc_value *value)
{
	int ret = heap_mark(query->heap, &query->error);
	bool live = !ret && object_is_live(query->heap, object);

	*value = doc_if(live || heap_knows_garbage(query->heap), doc_bool(live));
	return ret;
}

static int read_retained(struct query *query, const struct object *object, struct doc_value *value)
{
	u64 bytes;
	int ret = object_retained(query->heap, object, &bytes, &query->error);

	*value = doc_if(bytes || heap_knows_garbage(query->heap), doc_bytes(bytes));
	return ret;
}

static int read_dominator(struct query *query, const struct object *object, struct doc_value *value)
{
	struct heap *heap = query->heap;
	struct object dominator;
	u32 node = NO_NODE;
	int ret = heap_dominators(heap, &query->error)
			  ?: heap_find_node(heap, object->pos, &node, &query->error);

	if (node == NO_NODE ||
	    !node_is_object(heap->analysis.graph, heap->analysis.dominators->idom[node]))
		return ret;
	node_object(heap->analysis.graph, heap->analysis.dominators->idom[node], &dominator);
	*value = doc_address(dominator.address);
	return 0;
}

static int read_owner(struct query *query, const struct object *object, struct doc_value *value)
{
	const struct ownership *table;
	u32 node = NO_NODE;
	int ret = heap_ownership(query->heap, &query->error)
			  ?: heap_find_node(query->heap, object->pos, &node, &query->error);

	if (node == NO_NODE)
		return ret;
	table = query->heap->analysis.ownership;
	*value = doc_text(
		table->owners.items[table->owner_of[group_of_node(&table->tree, node)]].name);
	return 0;
}

static int read_value(struct query *query, const struct object *object, struct doc_value *value)
{
	*value = value_of_object(query, object);
	return 0;
}

static int read_summary(struct query *query, const struct object *object, struct doc_value *value)
{
	query->reading.text.len = 0;
	add_summary(&query->reading.text, query->heap, object);
	*value = doc_text(strbuf_text(&query->reading.text));
	return 0;
}

/* A dump that was scrubbed of its data may have lost the counts that a view relies on. */
const struct view_ops *view_of(struct query *query, const struct object *object)
{
	const struct view_ops *view =
		entries_view(query->heap, object->type) ?: view_find(query->heap, object->type);

	if (view)
		heap_rely_on(query->heap, LACKS_NUMBERS);
	return view;
}

/* A dead loader's id may have gone to another. */
static int index_loaders(struct query *query)
{
	struct loaders loaders = {};
	int ret = heap_list_loaders(query->heap, &loaders, &query->error);

	vec_for_each(loader, &loaders) {
		u64 *address = hashmap_slot(&query->loaders, loader->id & INT64_MAX);
		struct object object;

		if (*address)
			ret = ret ?: heap_mark(query->heap, &query->error);
		if (!*address || (!ret && object_at(query->heap, loader->address, &object) &&
				  object_is_live(query->heap, &object)))
			*address = loader->address;
	}
	vec_free(&loaders);
	query->knows_loaders = true;
	return ret;
}

static int read_loader(struct query *query, const struct object *object, struct doc_value *value)
{
	const struct class_ops *ops = query->heap->runtime.ops->classes;
	u64 *known = hashmap_find(&query->loader_of_type, object->type->id);
	struct class_origin origin = {};

	if (!ops || object->type->runtime != &query->heap->runtime)
		return 0;
	if (!known) {
		int ret = query->knows_loaders ? 0 : index_loaders(query);
		const u64 *address;

		if (ret)
			return ret;
		ops->find_origin(query->heap, object->type->key, &origin);
		address = hashmap_find(&query->loaders, origin.loader & INT64_MAX);
		known = hashmap_slot(&query->loader_of_type, object->type->id);
		*known = address ? *address : 0;
	}
	*value = doc_if(*known, doc_address(*known));
	return 0;
}

static int read_entry_count(struct query *query, const struct object *object,
			    struct doc_value *value)
{
	const struct view_ops *view = view_of(query, object);
	u64 count;

	if (!view)
		return read_length(query, object, value);
	*value = doc_if(view_count(query->heap, view, object, &count), doc_count(count));
	return 0;
}

static int read_capacity(struct query *query, const struct object *object, struct doc_value *value)
{
	const struct view_ops *view = view_of(query, object);
	u64 count;

	*value = doc_if(view && view_capacity(query->heap, view, object, &count), doc_count(count));
	return 0;
}

#define PROPERTY_BOTH (PROPERTY_FUNCTION | PROPERTY_COLUMN)

const struct property properties[] = {
	[PROPERTY_ADDRESS] = { "address", COLUMN_ADDRESS, PROPERTY_COLUMN, read_address },
	[PROPERTY_TYPE] = { "type", COLUMN_TEXT, PROPERTY_BOTH, read_type },
	[PROPERTY_VALUE] = { "value", COLUMN_ANY, PROPERTY_FUNCTION, read_value },
	[PROPERTY_BYTES] = { "bytes", COLUMN_NUMBER, PROPERTY_BOTH, read_bytes },
	[PROPERTY_GENERATION] = { "generation", COLUMN_TEXT, PROPERTY_BOTH, read_generation },
	{ "length", COLUMN_NUMBER, PROPERTY_COLUMN, read_length },
	{ "live", COLUMN_NUMBER, PROPERTY_BOTH, read_live },
	{ "retained", COLUMN_NUMBER, PROPERTY_BOTH, read_retained },
	{ "dominator", COLUMN_ADDRESS, PROPERTY_FUNCTION, read_dominator },
	{ "owner", COLUMN_TEXT, PROPERTY_FUNCTION, read_owner },
	{ "loader", COLUMN_ADDRESS, PROPERTY_FUNCTION, read_loader },
	{ "summary", COLUMN_TEXT, PROPERTY_FUNCTION, read_summary },
	{ "entry_count", COLUMN_NUMBER, PROPERTY_FUNCTION, read_entry_count },
	{ "capacity", COLUMN_NUMBER, PROPERTY_FUNCTION, read_capacity },
	{},
};

static int call_field(struct query *query, const struct object *object, const char *path,
		      struct doc_value *value)
{
	struct slot slot = slot_of_object(query->heap, object);
	int ret = follow_path(query, &slot, path);

	if (ret > 0)
		*value = value_of_slot(query, &slot);
	return ret;
}

static int call_ref(struct query *query, const struct object *object, const char *path,
		    struct doc_value *value)
{
	struct slot slot = slot_of_object(query->heap, object);
	int ret = follow_path(query, &slot, path);

	if (ret > 0)
		*value = address_of_slot(query, &slot);
	return ret;
}

static int call_instanceof(struct query *query, const struct object *object, const char *name,
			   struct doc_value *value)
{
	struct strmap_entry *entry = strmap_add(&query->classes, name);
	struct type_choice *choice = entry->pointer;

	if (!choice) {
		int ret;

		entry->pointer = choice = arena_alloc(&query->arena, sizeof(*choice));
		ret = choose_types(query->heap, name, true, choice, &query->error);
		if (ret)
			return ret;
	}
	*value = doc_bool(object->type->id < choice->nr_ids && choice->selected[object->type->id]);
	return 0;
}

/* Functions of an object and a text. */
static const struct text_function {
	const char *name;
	int (*call)(struct query *query, const struct object *object, const char *text,
		    struct doc_value *value);
} text_functions[] = {
	{ "field", call_field },
	{ "ref", call_ref },
	{ "instanceof", call_instanceof },
};

/* One of the two kinds of function is set. */
struct binding {
	struct query *query;
	const char *name;
	const struct property *property;
	const struct text_function *function;
};

static void on_call(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	const struct binding *binding = sqlite3_user_data(context);
	const char *text = binding->function ? (const char *)sqlite3_value_text(argv[1]) : NULL;
	struct query *query = binding->query;
	struct doc_value value = {};
	struct object object;
	int ret = value_object(query, binding->name, argv[0], &object);

	if (ret > 0 && binding->property)
		ret = binding->property->read(query, &object, &value);
	else if (ret > 0 && text)
		ret = binding->function->call(query, &object, text, &value);
	give_result(query, context, ret, value);
}

#define RETAINED_SET "retained_set"

static void on_set_member(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	struct labelling *set = sqlite3_aggregate_context(context, sizeof(*set));
	struct query *query = sqlite3_user_data(context);
	struct object object;
	int ret = value_object(query, RETAINED_SET, argv[0], &object);

	if (!set)
		sqlite3_result_error_nomem(context);
	else if (ret < 0)
		give_result(query, context, ret, doc_null());
	else if (ret)
		*hashmap_slot(&set->of_object, object.pos) = 0;
}

/* SQLite also calls this to clean up after a failure. */
static void on_set_end(sqlite3_context *context)
{
	struct labelling *set = sqlite3_aggregate_context(context, 0);
	struct query *query = sqlite3_user_data(context);
	u64 retained = 0;
	int ret = 0;

	if (set && set->of_object.len && !query->failure && !query->ended && !interrupted()) {
		set->nr_labels = 1;
		ret = heap_retained_sets(query->heap, set, &retained, &query->error);
	}
	if (set)
		hashmap_free(&set->of_object);
	give_result(query, context, ret, doc_bytes(retained));
}

static void free_pattern(void *pattern)
{
	regfree(pattern);
	free(pattern);
}

/* "TEXT REGEXP PATTERN" calls this, with the pattern first. */
static void on_regexp(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	const char *source = (const char *)sqlite3_value_text(argv[0]);
	const char *text = (const char *)sqlite3_value_text(argv[1]);
	regex_t *kept = sqlite3_get_auxdata(context, 0), *pattern = kept;
	char message[128];
	int status;

	if (!source || !text)
		return;
	if (!kept) {
		pattern = xcalloc(1, sizeof(*pattern));
		status = regcomp(pattern, source, REG_EXTENDED | REG_NOSUB);
		if (status) {
			regerror(status, pattern, message, sizeof(message));
			sqlite3_result_error(context, message, -1);
			free(pattern);
			return;
		}
	}
	sqlite3_result_int(context, !regexec(pattern, text, 0, NULL, 0));
	if (!kept)
		sqlite3_set_auxdata(context, 0, pattern, free_pattern);
}

#define FUNCTION_FLAGS (SQLITE_UTF8 | SQLITE_DETERMINISTIC)

static int register_one(struct binding binding)
{
	struct query *query = binding.query;

	return sqlite3_create_function(
		query->db, binding.name, binding.function ? 2 : 1, FUNCTION_FLAGS,
		arena_copy(&query->arena, &binding, sizeof(binding)), on_call, NULL, NULL);
}

int register_functions(struct query *query)
{
	int status = sqlite3_create_function(query->db, "regexp", 2, FUNCTION_FLAGS, NULL,
					     on_regexp, NULL, NULL);

	status |= sqlite3_create_function(query->db, RETAINED_SET, 1, FUNCTION_FLAGS, query, NULL,
					  on_set_member, on_set_end);
	for (const struct property *property = properties; property->name; property++)
		if (property->flags & PROPERTY_FUNCTION)
			status |= register_one((struct binding){ query, property->name, property });
	for (size_t i = 0; i < ARRAY_SIZE(text_functions); i++)
		status |= register_one((struct binding){ query, text_functions[i].name, NULL,
							 &text_functions[i] });
	return status ? error_set(&query->error, -ENOMEM, "%s", out_of_memory()) : 0;
}

void release_functions(struct query *query)
{
	vec_for_each(entry, &query->classes.entries)
		type_choice_free(entry->pointer);
	strmap_free(&query->classes);
	strmap_free(&query->paths);
	hashmap_free(&query->loaders);
	hashmap_free(&query->loader_of_type);
}

const char *function_name(size_t index)
{
	for (const struct property *property = properties; property->name; property++)
		if ((property->flags & PROPERTY_FUNCTION) && !index--)
			return property->name;
	if (index == ARRAY_SIZE(text_functions))
		return RETAINED_SET;
	return index < ARRAY_SIZE(text_functions) ? text_functions[index].name : NULL;
}
