/* Readings and objects in a few words. */
#include "inspector/heap/containers.h"
#include "inspector/heap/heap.h"
#include "inspector/heap/reading.h"
#include "inspector/heap/type_names.h"

#define SUMMARY_CHARACTERS 60
#define FIELD_CHARACTERS   24
#define SUMMARY_FIELDS	   4
#define SUMMARY_ELEMENTS   4
#define MAX_ENTRIES_WALKED 1000
#define MAX_FIELDS_READ	   64

static void add_other_object(struct strbuf *out, struct heap *heap, const struct object *object)
{
	u64 count;

	add_short_name(out, type_name(heap, object->type));
	if (count_quickly(heap, object, &count))
		strbuf_printf(out, " (%s)", format_count(count).text);
}

void add_reading(struct strbuf *out, struct heap *heap, struct reading *reading)
{
	switch (reading->kind) {
	case READ_UNKNOWN:
		strbuf_puts(out, "?");
		break;
	case READ_NULL:
		strbuf_puts(out, "null");
		break;
	case READ_BOOL:
		strbuf_puts(out, reading->number ? "true" : "false");
		break;
	case READ_INTEGER:
		strbuf_printf(out, "%" PRId64, reading->integer);
		break;
	case READ_UNSIGNED:
		strbuf_puts(out, format_plain(reading->number).text);
		break;
	case READ_REAL:
		strbuf_printf(out, "%.15g", reading->real);
		break;
	case READ_POINTER:
		strbuf_puts(out, format_address(reading->number).text);
		break;
	case READ_STRING:
		strbuf_printf(out, "\"%s\"", strbuf_text(&reading->text));
		break;
	case READ_OBJECT:
		add_other_object(out, heap, &reading->object);
		break;
	default:
		strbuf_puts(out, strbuf_text(&reading->text));
	}
}

/* How much a value tells about the object that has it, from 0 for nothing. */
static u32 interest(struct heap *heap, const struct reading *reading)
{
	u64 count;

	switch (reading->kind) {
	case READ_STRING:
		return reading->text.len ? 5 : 1;
	case READ_WORDS:
	case READ_QUANTITY:
		return 4;
	case READ_INTEGER:
	case READ_UNSIGNED:
	case READ_REAL:
		return reading->number ? 4 : 1;
	case READ_BOOL:
		return 1 + reading->number;
	case READ_OBJECT:
		return count_quickly(heap, &reading->object, &count) && count ? 3 : 2;
	case READ_STRUCT:
		return 1;
	default:
		return 0;
	}
}

/* The most telling fields come first, since a narrow terminal shows only the start. */
static void add_fields(struct strbuf *out, struct heap *heap, const struct object *object)
{
	struct slot whole = slot_of_object(heap, object), member;
	const struct field *fields = object->type->fields.items;
	size_t count = MIN(object->type->fields.len, MAX_FIELDS_READ);
	struct reading reading = { FIELD_CHARACTERS };
	u8 scores[MAX_FIELDS_READ];

	for (size_t i = 0; i < count; i++) {
		member = slot_within(&whole, &fields[i]);
		read_slot(heap, &member, &reading);
		scores[i] = interest(heap, &reading);
	}
	for (u32 shown = 0; count && shown < SUMMARY_FIELDS; shown++) {
		size_t best = 0;

		for (size_t i = 1; i < count; i++)
			best = scores[i] > scores[best] ? i : best;
		if (!scores[best])
			break;
		scores[best] = 0;
		member = slot_within(&whole, &fields[best]);
		read_slot(heap, &member, &reading);
		strbuf_printf(out, "%s%s = ", shown ? ", " : "", fields[best].name);
		add_reading(out, heap, &reading);
	}
	strbuf_free(&reading.text);
}

static void add_elements(struct strbuf *out, struct heap *heap, const struct object *array)
{
	struct reading reading = { FIELD_CHARACTERS };
	struct slot slot;

	strbuf_printf(out, "length %s", format_count(array->length).text);
	for (u32 i = 0; i < SUMMARY_ELEMENTS && slot_of_element(heap, array, i, "", &slot); i++) {
		if (slot.kind == FIELD_STRUCT && !(slot.type && type_has_reader(heap, slot.type)))
			break;
		read_slot(heap, &slot, &reading);
		strbuf_puts(out, i ? ", " : ": ");
		add_reading(out, heap, &reading);
		if (i + 1 == SUMMARY_ELEMENTS && array->length > SUMMARY_ELEMENTS)
			strbuf_puts(out, ", ...");
	}
	strbuf_free(&reading.text);
}

struct short_count {
	struct view_walk walk;
	u64 count;
};

static bool count_some(struct view_walk *walk, const struct entry *entry)
{
	return ++container_of(walk, struct short_count, walk)->count <= MAX_ENTRIES_WALKED;
}

static bool add_count(struct strbuf *out, struct heap *heap, const struct object *object)
{
	const struct view_ops *view = entries_view(heap, object->type);
	struct short_count some = { { heap, count_some } };

	if (!count_quickly(heap, object, &some.count)) {
		some.count = 0;
		if (!view || !view->noun || !view->walk(&some.walk, object))
			return false;
		strbuf_puts(out, some.count > MAX_ENTRIES_WALKED ? "over " : "");
		some.count = MIN(some.count, MAX_ENTRIES_WALKED);
	}
	strbuf_printf(out, "%s %s", format_count(some.count).text,
		      some.count == 1 ? "entry" : "entries");
	return true;
}

void add_summary(struct strbuf *out, struct heap *heap, const struct object *object)
{
	struct reading reading = { SUMMARY_CHARACTERS };
	u32 *needs = heap->needs;

	heap->needs = NULL;
	read_object(heap, object, &reading);
	if (reading.kind != READ_OBJECT)
		add_reading(out, heap, &reading);
	else if (object->type->elem_size && !(object->type->flags & TYPE_HAS_TAIL))
		add_elements(out, heap, object);
	else if (!add_count(out, heap, object))
		add_fields(out, heap, object);
	heap->needs = needs;
	strbuf_free(&reading.text);
}
