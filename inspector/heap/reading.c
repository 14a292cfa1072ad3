#include "inspector/heap/reading.h"

#include "inspector/heap/classes.h"
#include "inspector/heap/heap.h"
#include "inspector/heap/type_names.h"

#define MAX_DERIVATION 4
/* A damaged type may contain itself. */
#define MAX_READING_DEPTH 3
#define MAX_INLINE_FIELDS 16
#define INLINE_CHARACTERS 60

/* What is known of how one type reads. */
struct type_reading {
	const struct reader_ops *reader;
	struct enum_constants constants;
	bool is_enum;
};

static const struct reader_ops *find_reader(struct heap *heap, struct type *type)
{
	for (int i = 0; type && i < MAX_DERIVATION; i++) {
		const char *name = type_name(heap, type);

		registry_for_each(reader, reader_ops)
			if ((!i || reader->for_derived) && name_matches(name, reader->type))
				return reader;
		type = type_detail(heap, type)->parent;
	}
	return NULL;
}

static const struct type_reading *reading_of(struct heap *heap, struct type *type)
{
	const struct class_ops *ops = type->runtime->ops->classes;
	struct enum_constants found = {};
	struct type_reading *known = type->reading;

	if (known)
		return known;
	known = type->reading = arena_alloc(&heap->arena, sizeof(*known));
	known->reader = find_reader(heap, type);
	known->is_enum = ops && ops->list_constants && ops->list_constants(heap, type, &found);
	known->constants = found;
	known->constants.list.items = arena_copy(&heap->arena, found.list.items,
						 found.list.len * sizeof(*found.list.items));
	vec_free(&found.list);
	return known;
}

bool type_has_reader(struct heap *heap, struct type *type)
{
	return reading_of(heap, type)->reader;
}

/* The largest constant all of whose bits are in @bits, or NULL. */
static const struct enum_constant *largest_flag(const struct enum_constants *constants, u64 bits)
{
	const struct enum_constant *best = NULL;

	vec_for_each(constant, &constants->list)
		if (constant->value && !(constant->value & ~bits) &&
		    (!best || constant->value > best->value))
			best = constant;
	return best;
}

/* False if no constant has the value, and no set of flags adds up to it. */
static bool spell_enum(const struct enum_constants *constants, u64 bits, struct strbuf *out)
{
	const struct enum_constant *flags[64];
	size_t count = 0;

	bits &= constants->mask;
	vec_for_each(constant, &constants->list) {
		if (constant->value == bits) {
			strbuf_puts(out, constant->name);
			return true;
		}
	}
	while (constants->are_flags && bits && (flags[count] = largest_flag(constants, bits)))
		bits &= ~flags[count++]->value;
	if (bits || !count)
		return false;
	while (count--)
		strbuf_printf(out, "%s%s", flags[count]->name, count ? ", " : "");
	return true;
}

static void begin(struct reading *reading)
{
	reading->kind = READ_UNKNOWN;
	reading->number = reading->text.len = 0;
	reading->object.type = NULL;
}

static void read_number(enum field_kind kind, u64 bits, struct reading *reading)
{
	float single;

	reading->number = bits;
	switch (kind) {
	case FIELD_REF:
	case FIELD_POINTER:
		reading->kind = bits || kind == FIELD_POINTER ? READ_POINTER : READ_NULL;
		break;
	case FIELD_BOOL:
		reading->kind = READ_BOOL;
		reading->number = !!bits;
		break;
	case FIELD_CHAR:
		reading->kind = READ_STRING;
		strbuf_add_encoded(&reading->text, (const u8 *)&bits, sizeof(u16), TEXT_UTF16LE);
		break;
	case FIELD_FLOAT:
		memcpy(&single, &bits, sizeof(single));
		reading->real = shortest_real(single);
		reading->kind = READ_REAL;
		break;
	case FIELD_DOUBLE:
		reading->kind = READ_REAL;
		break;
	default:
		reading->kind =
			kind == FIELD_U64 && bits > INT64_MAX ? READ_UNSIGNED : READ_INTEGER;
	}
}

void read_bits(struct heap *heap, enum field_kind kind, struct type *type, u64 bits,
	       struct reading *reading)
{
	struct object target;

	begin(reading);
	if (kind == FIELD_REF && bits && object_at(heap, bits, &target)) {
		read_object(heap, &target, reading);
		return;
	}
	read_number(kind, bits, reading);
	if (type && reading_of(heap, type)->is_enum &&
	    spell_enum(&reading_of(heap, type)->constants, bits, &reading->text))
		reading->kind = READ_WORDS;
}

static bool ask_reader(struct heap *heap, const struct slot *slot, struct reading *reading)
{
	const struct reader_ops *reader = reading_of(heap, slot->type)->reader;
	bool known;

	if (!reader || reading->depth >= MAX_READING_DEPTH)
		return false;
	reading->depth++;
	known = reader->read(heap, slot, reading);
	reading->depth--;
	if (!known)
		begin(reading);
	return known;
}

static bool read_class(struct heap *heap, const struct object *object, struct reading *reading)
{
	const struct class_ops *ops = object->type->runtime->ops->classes;
	u64 key;

	if (!ops || !ops->class_of || !ops->class_of(heap, object, &key))
		return false;
	ops->name_class(heap, key, &reading->text);
	reading->kind = READ_WORDS;
	return true;
}

void read_object(struct heap *heap, const struct object *object, struct reading *reading)
{
	struct object copy = *object;
	struct slot whole;

	begin(reading);
	if (copy.type->flags & TYPE_STRING) {
		if (object_add_text(heap, &copy, reading->max_characters, &reading->text))
			reading->kind = READ_STRING;
		else
			heap_rely_on(heap, LACKS_CONTENTS);
	} else if (!read_class(heap, &copy, reading)) {
		whole = slot_of_object(heap, &copy);
		ask_reader(heap, &whole, reading);
	}
	if (reading->kind == READ_UNKNOWN)
		reading->kind = READ_OBJECT;
	reading->object = copy;
}

static void add_struct(struct strbuf *out, struct heap *heap, const struct slot *slot, u32 depth,
		       u32 *left)
{
	const struct type *type = type_detail(heap, slot->type);
	struct reading inner = { INLINE_CHARACTERS, .depth = depth };

	strbuf_puts(out, "{");
	vec_for_each(field, &type->fields) {
		struct slot member = slot_within(slot, field);

		strbuf_puts(out, field == type->fields.items ? "" : ", ");
		if (!*left) {
			strbuf_puts(out, "...");
			break;
		}
		--*left;
		strbuf_printf(out, "%s = ", field->name);
		begin(&inner);
		if (member.kind != FIELD_STRUCT || !member.type)
			read_slot(heap, &member, &inner);
		else if (!ask_reader(heap, &member, &inner))
			inner.kind = READ_STRUCT;
		if (member.type && inner.kind == READ_STRUCT && !inner.text.len)
			add_struct(out, heap, &member, depth, left);
		else
			add_reading(out, heap, &inner);
	}
	strbuf_puts(out, "}");
	strbuf_free(&inner.text);
}

void read_slot(struct heap *heap, const struct slot *slot, struct reading *reading)
{
	u32 left = MAX_INLINE_FIELDS;
	s64 bits;

	begin(reading);
	if (!slot->object.type)
		return;
	if (slot_get_immediate(heap, slot, &bits)) {
		read_number(FIELD_S64, bits, reading);
	} else if (slot->kind != FIELD_STRUCT) {
		if (slot_get_number(heap, slot, &bits))
			read_bits(heap, slot->kind, slot->type, bits, reading);
		else
			heap_rely_on(heap, object_lacks(heap, &slot->object, slot->kind));
	} else if (slot->type && !ask_reader(heap, slot, reading)) {
		add_struct(&reading->text, heap, slot, reading->depth, &left);
		reading->kind = READ_STRUCT;
	}
}

struct slot slot_of_object(struct heap *heap, const struct object *object)
{
	return (struct slot){ *object, type_detail(heap, object->type)->value_offset, FIELD_STRUCT,
			      object->type };
}

struct slot slot_within(const struct slot *slot, const struct field *field)
{
	return (struct slot){ slot->object, slot->offset + field->offset - slot->type->value_offset,
			      field->kind, field->type };
}

bool slot_of_member(struct heap *heap, const struct slot *slot, const char *path,
		    struct slot *member)
{
	struct field field;

	if (slot->kind != FIELD_STRUCT || !slot->type ||
	    !type_find_field(heap, slot->type, path, &field))
		return false;
	*member = slot_within(slot, &field);
	return true;
}

bool member_number(struct heap *heap, const struct slot *slot, const char *path, s64 *value)
{
	struct slot member;

	return slot_of_member(heap, slot, path, &member) && slot_get_number(heap, &member, value);
}

bool member_object(struct heap *heap, const struct slot *slot, const char *path,
		   struct slot *target)
{
	struct object object;
	struct slot member;

	if (!slot_of_member(heap, slot, path, &member) || !slot_get_object(heap, &member, &object))
		return false;
	*target = slot_of_object(heap, &object);
	return true;
}

bool read_member(struct heap *heap, const struct slot *slot, const char *path,
		 struct reading *reading)
{
	struct slot member;

	if (!slot_of_member(heap, slot, path, &member))
		return false;
	read_slot(heap, &member, reading);
	return reading->kind != READ_UNKNOWN && reading->kind != READ_OBJECT;
}
