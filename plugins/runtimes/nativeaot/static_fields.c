/* The static fields of a class and where they are stored, from DWARF. */
#include <dwarf.h>

#include "inspector/dwarf/scopes.h"
#include "plugins/runtimes/nativeaot/aot.h"

#define MAX_STATICS	 4096 /* of a class, with the fields of structs */
#define MAX_STRUCT_DEPTH 8

struct static_vec VEC_OF(struct aot_static);

/* A struct is listed as its fields. Returns whether it has a reference. */
static bool add_static(struct aot *aot, struct static_vec *list, struct aot_static field, u32 depth)
{
	bool found = false;

	if (list->len >= MAX_STATICS)
		return false;
	if (field.kind != FIELD_STRUCT) {
		vec_push(list, field);
		return field.kind == FIELD_REF;
	}
	if (!field.type || depth == MAX_STRUCT_DEPTH)
		return false;
	type_detail(aot->clr.heap, field.type);
	vec_for_each(inner, &field.type->fields) {
		struct aot_static part = { arena_printf(&aot->clr.arena, "%s.%s", field.name,
							inner->name),
					   inner->kind, inner->type, field.storage,
					   field.where + inner->offset - field.type->value_offset };

		found |= add_static(aot, list, part, depth + 1);
		/* An empty struct counts too, so that a damaged file cannot make this endless. */
		if (inner->kind == FIELD_STRUCT && list->len < MAX_STATICS)
			vec_push(list, (struct aot_static){});
	}
	return found;
}

/* An address, or a cell and an offset in its block. Thread statics have no location. */
static struct aot_static locate(struct aot *aot, Dwarf_Die *member)
{
	const u64 *offset = hashmap_find(&aot->debug->variables, dwarf_dieoffset(member));
	struct aot_static place = { .storage = STORED_PLAIN };
	Dwarf_Attribute attribute;
	Dwarf_Die variable;
	Dwarf_Op *ops;
	size_t count;

	if (!offset || !dwarf_offdie(aot->debug->dwarf, *offset, &variable) ||
	    dwarf_getlocation(dwarf_attr(&variable, DW_AT_location, &attribute), &ops, &count))
		return (struct aot_static){ .storage = STORED_NOWHERE };
	for (size_t i = 0; i < count; i++) {
		if (ops[i].atom == DW_OP_deref)
			place = (struct aot_static){ .storage = STORED_IN_BLOCK };
		else
			place.where += ops[i].number +
				       (ops[i].atom == DW_OP_addr ? aot->file->image.bias : 0);
	}
	return place;
}

static bool has_reference(struct aot *aot, struct aot_static field)
{
	struct static_vec unused = {};
	bool found = add_static(aot, &unused, field, 0);

	vec_free(&unused);
	return found;
}

static void read_members(struct aot *aot, Dwarf_Die *class, struct static_vec *fields,
			 struct static_vec *places)
{
	struct strbuf name = {};

	die_for_each_child(member, class) {
		struct field field;

		if (dwarf_tag(&member) == DW_TAG_subprogram || fields->len == MAX_STATICS)
			break;
		if (dwarf_tag(&member) == DW_TAG_inheritance ||
		    dwarf_hasattr(&member, DW_AT_data_member_location))
			continue;
		field = aot_member(aot, &member, &name);
		vec_push(fields,
			 (struct aot_static){ arena_strdup(&aot->clr.arena, strbuf_text(&name)),
					      field.kind, field.type, STORED_NOWHERE });
		vec_push(places, locate(aot, &member));
	}
	strbuf_free(&name);
}

/* Give the fields from @next on the places of one kind, in order. Returns the field after them. */
static size_t pair_up(struct static_vec *fields, size_t next, const struct static_vec *places,
		      enum aot_storage storage)
{
	vec_for_each(place, places) {
		if (place->storage == storage && next < fields->len) {
			fields->items[next].storage = storage;
			fields->items[next++].where = place->where;
		}
	}
	return next;
}

/*
 * The compiler lists the names grouped by kind of storage, but assigns the locations in source
 * order. Within one kind the two orders agree. .NET 8 also lists the names of a kind that the
 * program never uses. Those have no locations, like thread statics.
 */
static void place_statics(struct aot *aot, const struct aot_class *class, Dwarf_Die *die,
			  struct static_vec *fields)
{
	struct static_vec places = {};
	size_t first, next;

	read_members(aot, die, fields, &places);
	first = pair_up(fields, 0, &places, STORED_PLAIN);
	while (class->statics_cell && first < fields->len &&
	       !has_reference(aot, fields->items[first]))
		first++;
	next = pair_up(fields, first, &places, STORED_IN_BLOCK);
	if (class->thread_index &&
	    (next > first || next + 1 == fields->len || !aot->layout->lists_unused_statics))
		while (next < fields->len)
			fields->items[next++].storage = STORED_PER_THREAD;
	vec_free(&places);
}

/*
 * Thread statics are stored in order, each aligned. A struct's alignment is known only if it has a
 * reference.
 */
static void add_thread_static(struct aot *aot, struct static_vec *list, struct aot_static field,
			      u64 *end)
{
	struct type holder = { .runtime = &aot->clr.heap->runtime };
	u64 size = field_size(&holder, field.kind);
	size_t first = list->len;

	field.where = ALIGN(*end, size ?: sizeof(u64));
	if (add_static(aot, list, field, 0) && !size)
		size = field.type->base_size - CLR_HEADER_SIZE - CLR_FIRST_FIELD;
	*end = size && *end != UINT32_MAX ? field.where + size : UINT32_MAX;
	for (size_t i = first; i < list->len && *end == UINT32_MAX; i++)
		list->items[i].storage = STORED_UNKNOWN;
}

void aot_list_statics(struct aot *aot, struct aot_class *class)
{
	Dwarf *dwarf = aot_dwarf(aot)->dwarf;
	struct static_vec fields = {}, list = {};
	u64 thread_end = 0;
	Dwarf_Die die;

	if (class->statics_listed || !class->die || !dwarf_offdie(dwarf, class->die, &die))
		return;
	class->statics_listed = true;
	place_statics(aot, class, &die, &fields);
	vec_for_each(field, &fields) {
		if (field->storage == STORED_PER_THREAD)
			add_thread_static(aot, &list, *field, &thread_end);
		else if (field->storage != STORED_NOWHERE)
			add_static(aot, &list, *field, 0);
	}
	if (list.len)
		class->statics = arena_alloc(&aot->clr.arena, list.len * sizeof(*list.items));
	vec_for_each(field, &list)
		if (field->name)
			class->statics[class->nr_statics++] = *field;
	vec_free(&fields);
	vec_free(&list);
}
