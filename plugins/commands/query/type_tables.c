/* The columns of the tables of objects. instances.c finds their rows. */
#include <strings.h>

#include "plugins/commands/query/instances.h"
#include "plugins/commands/query/tokens.h"

/* SQLite allows 2,000 columns. field() reads the fields that have none. */
#define MAX_FIELD_COLUMNS 1000
#define MAX_STRUCT_DEPTH  4

struct field_lister {
	struct object_relation *table;
	struct strmap names; /* of the fields' columns; the index of each is its column less 1 */
	VEC(enum column_kind) kinds;
	struct strbuf name;
	bool adding; /* columns that are not there yet */

	/* Of the type that is being listed. */
	VEC(struct field_place) places;
	u32 fields_left; /* a damaged type may contain itself many times over */
};

static enum column_kind kind_of_field(const struct field *field)
{
	if (field->kind == FIELD_POINTER)
		return COLUMN_ADDRESS;
	if (field->kind == FIELD_CHAR)
		return COLUMN_TEXT;
	return field->kind == FIELD_REF || field->kind == FIELD_STRUCT ? COLUMN_ANY : COLUMN_NUMBER;
}

static bool has_place(const struct field_lister *lister, const struct strmap_entry *entry)
{
	size_t index = entry ? (size_t)(entry - lister->names.entries.items) : SIZE_MAX;

	return index < lister->places.len && lister->places.items[index].kind != FIELD_UNKNOWN;
}

/* A field that another of its name hides gets a number: "count_2". */
static void add_place(struct field_lister *lister, u64 offset, const struct field *field)
{
	size_t length = lister->name.len;
	u32 index;

	for (u32 n = 2; has_place(lister, strmap_find(&lister->names, strbuf_text(&lister->name)));
	     n++) {
		lister->name.len = length;
		strbuf_printf(&lister->name, "_%u", n);
	}
	if (!strmap_find(&lister->names, strbuf_text(&lister->name)) &&
	    (!lister->adding || lister->kinds.len == MAX_FIELD_COLUMNS))
		return;
	index = strmap_index(&lister->names, strbuf_text(&lister->name));
	if (index == lister->kinds.len)
		vec_push(&lister->kinds, kind_of_field(field));
	if (lister->kinds.items[index] != kind_of_field(field))
		lister->kinds.items[index] = COLUMN_ANY;
	while (lister->places.len <= index)
		vec_push(&lister->places, (struct field_place){});
	lister->places.items[index] = (struct field_place){ offset, field->kind, field->type };
}

/* A struct that does not read as one value has a column for each of its fields: "Window.First". */
static void list_field(struct field_lister *lister, u64 offset, const struct field *field,
		       int depth)
{
	struct heap *heap = lister->table->relation.query->heap;
	struct type *type = field->kind == FIELD_STRUCT ? field->type : NULL;
	size_t length = lister->name.len;

	if (!lister->fields_left || field->kind == FIELD_UNKNOWN)
		return;
	lister->fields_left--;
	strbuf_printf(&lister->name, "%s%s", depth ? "." : "", field->name);
	if (!type || depth == MAX_STRUCT_DEPTH || type_has_reader(heap, type))
		add_place(lister, offset, field);
	else
		vec_for_each(inner, &type_detail(heap, type)->fields)
			list_field(lister, offset + inner->offset - type->value_offset, inner,
				   depth + 1);
	lister->name.len = length;
}

/* A class's own fields come before those of its parent, so that they get the plain names. */
static void list_fields(struct field_lister *lister, struct type *type, const struct type *from)
{
	lister->places.len = 0;
	lister->fields_left = 2 * MAX_FIELD_COLUMNS;
	type_detail(lister->table->relation.query->heap, type);
	for (const struct type *owner = from; owner; owner = owner->parent)
		vec_for_each(field, &type->fields)
			if (field->owner == owner)
				list_field(lister, field->offset, field, 0);
}

/* The named class that @type is, or derives from. A subclass's own fields have no columns. */
static const struct type *named_ancestor(const struct type *type, const bool *is_named)
{
	while (type && !is_named[type->id])
		type = type->parent;
	return type;
}

static void add_column(struct object_relation *table, const char *name, enum column_kind kind,
		       const struct property *property, bool hidden)
{
	struct strbuf unique = {};

	strbuf_puts(&unique, name);
	for (u32 n = 2; relation_column(&table->relation, strbuf_text(&unique)) >= 0; n++) {
		unique.len = 0;
		strbuf_printf(&unique, "%s_%u", name, n);
	}
	relation_add_column(&table->relation, strbuf_text(&unique), kind, hidden);
	vec_push(&table->columns, (struct object_column){ property });
	strbuf_free(&unique);
}

static void add_field_columns(struct object_relation *table)
{
	struct query *query = table->relation.query;
	struct field_lister lister = { table, .adding = true };
	const struct type_choice *choice = &table->choice;
	bool *is_named = xcalloc(choice->nr_ids, sizeof(bool));

	vec_for_each(type, &choice->named) {
		is_named[(*type)->id] = true;
		list_fields(&lister, *type, *type);
	}
	lister.adding = false;
	table->nr_fields = lister.kinds.len;
	table->places = arena_alloc(&query->arena, choice->nr_ids * sizeof(*table->places));
	for (u32 id = 0; id < choice->nr_ids; id++) {
		struct type *type = heap_type_by_id(query->heap, id);

		if (!choice->selected[id])
			continue;
		list_fields(&lister, type, named_ancestor(type, is_named));
		while (lister.places.len < table->nr_fields)
			vec_push(&lister.places, (struct field_place){});
		table->places[id] = arena_copy(&query->arena, lister.places.items,
					       table->nr_fields * sizeof(struct field_place));
	}
	for (u32 i = 0; i < table->nr_fields; i++)
		add_column(table, lister.names.entries.items[i].key, lister.kinds.items[i], NULL,
			   false);
	strmap_free(&lister.names);
	strbuf_free(&lister.name);
	vec_free(&lister.kinds);
	vec_free(&lister.places);
	free(is_named);
}

/* "*" has the properties that are in @shown. A field takes the place of a property of its name. */
static void add_property_columns(struct object_relation *table, const char *shown)
{
	table->address_column = table->type_column = -1;
	for (const struct property *property = properties; property->name; property++) {
		if (!(property->flags & PROPERTY_COLUMN) ||
		    relation_column(&table->relation, property->name) >= 0)
			continue;
		if (property == &properties[PROPERTY_ADDRESS])
			table->address_column = table->columns.len;
		if (property == &properties[PROPERTY_TYPE])
			table->type_column = table->columns.len;
		add_column(table, property->name, property->kind, property,
			   !strstr(shown, property->name));
	}
}

static void count_rows(struct object_relation *table)
{
	for_each_type(type, table->relation.query->heap)
		table->count += type->count && table->choice.selected[type->id] ? type->count : 0;
}

int open_type(struct query *query, const char *name)
{
	bool with_subclasses = !strncasecmp(name, INSTANCEOF, strlen(INSTANCEOF));
	struct object_relation *table;
	struct type_choice choice = {};
	const struct type *first;
	int ret = query_heap(query)
			  ?: choose_types(query->heap,
					  name + (with_subclasses ? strlen(INSTANCEOF) : 0),
					  with_subclasses, &choice, &query->error);

	if (ret) {
		type_choice_free(&choice);
		return ret;
	}
	table = relation_create(query, &object_relation_ops, sizeof(*table), name);
	table->choice = choice;
	first = choice.named.items[0];
	add_column(table, "this", COLUMN_ADDRESS, &properties[PROPERTY_ADDRESS], false);
	add_field_columns(table);
	if (first->flags & TYPE_STRING)
		add_column(table, "text", COLUMN_TEXT, &properties[PROPERTY_VALUE], false);
	add_property_columns(table, first->elem_size ? "length" : "");
	count_rows(table);
	return 0;
}

int open_objects(struct query *query, const char *name)
{
	struct object_relation *table;
	int ret = query_heap(query);

	if (ret)
		return ret;
	table = relation_create(query, &object_relation_ops, sizeof(*table), name);
	table->choice.nr_ids = query->heap->types.list.len;
	table->choice.selected = xcalloc(table->choice.nr_ids, sizeof(bool));
	memset(table->choice.selected, true, table->choice.nr_ids);
	add_column(table, "this", COLUMN_ADDRESS, &properties[PROPERTY_ADDRESS], true);
	add_property_columns(table, "address type bytes generation");
	count_rows(table);
	return 0;
}

int read_column(struct object_relation *table, const struct object *object, u32 column,
		struct doc_value *value)
{
	const struct property *property = table->columns.items[column].property;
	struct query *query = table->relation.query;
	const struct field_place *place;

	*value = doc_null();
	if (property)
		return property->read(query, object, value);
	place = &table->places[object->type->id][column - 1];
	if (place->kind != FIELD_UNKNOWN)
		*value = value_of_slot(
			query, &(struct slot){ *object, place->offset, place->kind, place->type });
	return 0;
}
