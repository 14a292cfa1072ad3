/*
 * Laying out fields by the runtime's rules: after the parent's come the references, then numbers from
 * the widest to the narrowest, and then structs, each group in the order of declaration. A struct
 * without references keeps its declared order.
 */
#include "plugins/runtimes/coreclr/salvage/shape.h"

#define MAX_SHAPE_SIZE UINT16_MAX
#define WORD	       8u

static u32 number_size(u8 code)
{
	switch (code) {
	case ELEMENT_BOOLEAN:
	case ELEMENT_I1:
	case ELEMENT_U1:
		return 1;
	case ELEMENT_CHAR:
	case ELEMENT_I2:
	case ELEMENT_U2:
		return 2;
	case ELEMENT_I4:
	case ELEMENT_U4:
	case ELEMENT_R4:
		return 4;
	}
	return WORD;
}

static bool can_be_stored(struct shapes *s, struct shape *shape)
{
	return shape_is_held(shape) || shape_lay_out(s, shape);
}

/* Put a value of @field after all that @owner has so far. */
static void append(struct shape *owner, struct shape_field field, bool is_sure)
{
	const struct shape *shape = field.shape;
	bool is_held = shape_is_held(shape);
	u32 alignment = is_held ? WORD : shape->alignment;

	if (owner->size > MAX_SHAPE_SIZE)
		return;
	field.offset = ALIGN(owner->size, alignment);
	owner->size = field.offset + (is_held ? WORD : shape->size);
	owner->alignment = MAX(owner->alignment, alignment);
	if (is_sure)
		vec_push(&owner->fields, field);
	owner->has_unsure_places |= !is_sure;
	if (is_held)
		vec_push(&owner->refs, field);
	for (size_t i = 0; !is_held && i < shape->refs.len; i++) {
		vec_push(&owner->refs, shape->refs.items[i]);
		vec_last(&owner->refs).offset += field.offset;
	}
}

/* Append the waiting numbers of @size, or only the first. One that is placed has no shape any more. */
static bool append_numbers(struct shape *owner, struct shape_field_vec *waiting, u32 size,
			   bool only_one, bool is_sure)
{
	vec_for_each(field, waiting) {
		if (!field->shape || field->shape->kind != SHAPE_NUMBER ||
		    field->shape->size != size)
			continue;
		append(owner, *field, is_sure);
		field->shape = NULL;
		if (only_one)
			return true;
	}
	return false;
}

static void arrange(struct shape *owner, struct shape_field_vec *waiting)
{
	/* Small numbers fill the rest of the parent's last word, in an order that we only approximate. */
	bool is_sure = !(owner->size % WORD);

	for (u32 size = owner->size & -owner->size; owner->size % WORD && size;)
		size = append_numbers(owner, waiting, size, true, false)
			       ? owner->size & -owner->size
			       : size / 2;
	vec_for_each(field, waiting)
		if (field->shape && shape_is_held(field->shape))
			append(owner, *field, true);
	for (u32 size = WORD; size; size /= 2)
		append_numbers(owner, waiting, size, false, is_sure);
	vec_for_each(field, waiting)
		if (field->shape && field->shape->kind == SHAPE_STRUCT)
			append(owner, *field, true);
}

static bool inherit(struct shapes *s, struct shape *shape)
{
	struct shape *parent = shape_of_parent(s, shape);

	if (parent->kind == SHAPE_ANY && !strcmp(parent->name, "System.Object"))
		return true;
	if (parent->kind != SHAPE_CLASS || !shape_lay_out(s, parent))
		return false;
	shape->parent = parent;
	shape->size = parent->size;
	shape->has_unsure_places = parent->has_unsure_places;
	vec_for_each(ref, &parent->refs)
		vec_push(&shape->refs, *ref);
	return true;
}

/* The cell in @column of the row of a layout table whose next column is @row; or 0. */
static u32 stated(const struct shape *shape, enum md_table table, u32 column, u32 row)
{
	const struct metadata *md = &shape->assembly->md;

	return MIN(
		metadata_cell(md, table, metadata_next_row(md, table, column + 1, row, 0), column),
		MAX_SHAPE_SIZE + 1u);
}

/* The programmer has given each field its offset, so fields may overlap. */
static void place(struct shape *shape, struct shape_field field, u32 row)
{
	u32 size = shape->size;

	shape->size = stated(shape, MD_FIELD_LAYOUT, FIELD_LAYOUT_OFFSET, row);
	append(shape, field, true);
	shape->size = MAX(shape->size, size);
}

static bool lay_out_fields(struct shapes *s, struct shape *shape)
{
	bool in_order = shape->flags & TYPE_DEF_SEQUENTIAL;
	bool is_placed = shape->flags & TYPE_DEF_EXPLICIT;
	bool known = shape->kind == SHAPE_STRUCT || (!is_placed && inherit(s, shape));
	struct shape_field_vec waiting = {};
	struct u32_vec rows = {};

	shape_list_fields(shape, false, &rows);
	for (size_t i = 0; known && i < rows.len; i++) {
		struct shape_field field = { metadata_string(&shape->assembly->md, MD_FIELD,
							     rows.items[i], FIELD_DEF_NAME),
					     .shape = shape_of_field(s, shape, rows.items[i]) };

		known = field.name && can_be_stored(s, field.shape);
		in_order &= !shape_is_held(field.shape) && !field.shape->refs.len;
		vec_push(&waiting, field);
	}
	shape->alignment = 1;
	for (size_t i = 0; known && is_placed && i < waiting.len; i++)
		place(shape, waiting.items[i], rows.items[i]);
	if (known && !in_order && !is_placed)
		arrange(shape, &waiting);
	for (size_t i = 0; known && in_order && !is_placed && i < waiting.len; i++)
		append(shape, waiting.items[i], true);
	if (shape->kind == SHAPE_STRUCT)
		shape->size = MAX(ALIGN(MAX(shape->size, 1u), shape->alignment),
				  stated(shape, MD_CLASS_LAYOUT, CLASS_LAYOUT_SIZE, shape->row));
	s->steps += shape->refs.len;
	vec_free(&waiting);
	vec_free(&rows);
	return known && shape->size <= MAX_SHAPE_SIZE;
}

static bool lay_out(struct shapes *s, struct shape *shape)
{
	switch (shape->kind) {
	case SHAPE_NUMBER:
		shape->size = shape->alignment = number_size(shape->code);
		return true;
	case SHAPE_ARRAY:
		if (!can_be_stored(s, shape->arguments[0]))
			return false;
		append(shape, (struct shape_field){ "", 0, shape->arguments[0] }, false);
		return true;
	case SHAPE_STRUCT:
	case SHAPE_CLASS:
		return lay_out_fields(s, shape);
	default:
		return false;
	}
}

bool shape_lay_out(struct shapes *s, struct shape *shape)
{
	if (shape->has_layout == UNKNOWN && shapes_go_on(s)) {
		/* Damaged metadata may put a struct inside itself. */
		shape->has_layout = NO;
		s->depth++;
		if (lay_out(s, shape))
			shape->has_layout = YES;
		s->depth--;
	}
	return shape->has_layout == YES;
}

u32 shape_base_size(const struct shape *shape)
{
	return MAX(ALIGN(shape->size, WORD) + CLR_HEADER_SIZE + CLR_FIRST_FIELD,
		   (u32)CLR_MIN_OBJECT);
}
