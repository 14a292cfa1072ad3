#include "plugins/commands/query/values.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>

#include "plugins/commands/query/names.h"

/* What came of looking for the fields of one name. */
struct path_use {
	bool found;
	struct type *lacking; /* the last type without it */
};

/* From 2^53 on, a real would make neighbouring whole numbers equal. */
static struct doc_value value_of_quantity(struct reading *reading)
{
	const char *text = strbuf_text(&reading->text);
	s64 whole;

	if (fabs(reading->real) < 0x1p53 || text[strspn(text, "-0123456789")])
		return doc_real(reading->real);
	errno = 0;
	whole = strtoll(text, NULL, 10);
	return errno ? doc_text(text) : doc_integer(whole);
}

static struct doc_value value_of_reading(struct reading *reading)
{
	switch (reading->kind) {
	case READ_BOOL:
	case READ_INTEGER:
		return doc_integer(reading->integer);
	case READ_UNSIGNED:
		/* SQLite has no such integers, and a real would lose digits. */
		strbuf_puts(&reading->text, format_plain(reading->number).text);
		return doc_text(strbuf_text(&reading->text));
	case READ_QUANTITY:
		return value_of_quantity(reading);
	case READ_REAL:
		return doc_if(!isnan(reading->real), doc_real(reading->real));
	case READ_POINTER:
		return doc_address(reading->number);
	case READ_OBJECT:
		return doc_address(reading->object.address);
	case READ_STRING:
	case READ_WORDS:
	case READ_STRUCT:
		return doc_text(strbuf_text(&reading->text));
	default:
		return doc_null();
	}
}

struct doc_value value_of_slot(struct query *query, const struct slot *slot)
{
	read_slot(query->heap, slot, &query->reading);
	return value_of_reading(&query->reading);
}

struct doc_value value_of_object(struct query *query, const struct object *object)
{
	read_object(query->heap, object, &query->reading);
	return value_of_reading(&query->reading);
}

struct doc_value address_of_slot(struct query *query, const struct slot *slot)
{
	s64 address;

	if (slot_get_immediate(query->heap, slot, &address))
		return doc_null();
	return doc_if(slot->kind == FIELD_REF && slot_get_number(query->heap, slot, &address) &&
			      address,
		      doc_address(address));
}

/* As with a column, the letter case counts only between fields that differ in nothing else. */
static bool find_field(struct heap *heap, struct type *type, const char *name, struct field *found)
{
	if (type_find_field(heap, type, name, found))
		return true;
	vec_for_each(field, &type->fields)
		if (!strcasecmp(field->name, name))
			return type_find_field(heap, type, field->name, found);
	return false;
}

static bool follow_field(struct query *query, struct slot *slot, const char *name, size_t length)
{
	struct strmap_entry *entry = strmap_add_bytes(&query->paths, name, length);
	struct path_use *use = entry->pointer ?: arena_alloc(&query->arena, sizeof(*use));
	struct field field;

	entry->pointer = use;
	if (!find_field(query->heap, slot->type, entry->key, &field)) {
		use->lacking = slot->type;
		return false;
	}
	use->found = true;
	*slot = slot_within(slot, &field);
	return true;
}

int follow_path(struct query *query, struct slot *slot, const char *path)
{
	for (const char *p = path; *p; p += *p == '.') {
		size_t length = strcspn(p, ".[");
		struct object object;
		char *end = NULL;
		u64 index = *p == '[' && isdigit((u8)p[1]) ? strtoull(p + 1, &end, 10) : 0;

		if (!length && (!end || *end != ']'))
			return error_set(
				&query->error, -EUSAGE,
				"'%s' is not a path of fields, such as 'Lines[0].Product.Name'",
				path);
		if (slot_get_object(query->heap, slot, &object))
			*slot = slot_of_object(query->heap, &object);
		if (slot->kind != FIELD_STRUCT || !slot->type)
			return 0;
		object = slot->object;
		if (length ? !follow_field(query, slot, p, length)
			   : slot->type != object.type ||
				     !slot_of_element(query->heap, &object, index, "", slot))
			return 0;
		p = length ? p + length : end + 1;
	}
	return 1;
}

void warn_of_paths(struct query *query)
{
	vec_for_each(entry, &query->paths.entries) {
		const struct path_use *use = entry->pointer;
		struct nearest nearest = { entry->key };
		struct strbuf advice = {};

		if (use->found)
			continue;
		vec_for_each(field, &use->lacking->fields)
			nearest_offer(&nearest, field->name, field->name);
		add_nearest(&advice, &nearest, "");
		doc_warn(query->doc, "a field path gave only NULL, because %s has no field '%s'%s",
			 type_name(query->heap, use->lacking), entry->key, strbuf_text(&advice));
		strbuf_free(&advice);
	}
}

bool value_address(sqlite3_value *value, u64 *address)
{
	const char *text;

	if (sqlite3_value_type(value) == SQLITE_INTEGER) {
		*address = sqlite3_value_int64(value);
		return true;
	}
	text = sqlite3_value_type(value) == SQLITE_TEXT ? (const char *)sqlite3_value_text(value)
							: NULL;
	return text && starts_with(text, "0x") && parse_address(text, address);
}

bool compared_address(sqlite3_value *value, u64 *address)
{
	double real;

	if (sqlite3_value_numeric_type(value) != SQLITE_FLOAT)
		return value_address(value, address);
	real = sqlite3_value_double(value);
	*address = real > 0 && real < 0x1p63 ? (u64)real : 0;
	return (double)*address == real;
}

int value_object(struct query *query, const char *name, sqlite3_value *value, struct object *object)
{
	u64 address;
	int ret = query_heap(query);

	if (ret || sqlite3_value_type(value) == SQLITE_NULL)
		return ret;
	if (value_address(value, &address))
		return object_at(query->heap, address, object);
	return error_set(
		&query->error, -EUSAGE,
		"%s() needs an address, but was given a field's value; ref(this, 'FIELD') is the address of a string or a box",
		name);
}
