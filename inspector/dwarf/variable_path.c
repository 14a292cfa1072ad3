/* From an offset within a variable to the member and the element that are there. */
#include <dwarf.h>

#include "inspector/dwarf/scopes.h"
#include "inspector/dwarf/variables.h"

#define MAX_TYPE_DEPTH 32
#define MAX_DIMENSIONS 8
/* Each member of a union is tried, so nested unions multiply. */
#define MAX_TYPES_TRIED 1024
/* All elements of a longer array share one name, with [*] as the index. */
#define MAX_NUMBERED_ELEMENTS 1024

struct search {
	struct strbuf *path;
	Dwarf_Die *pointer; /* the answer's type */
	bool any_index;	    /* write every index as [*] */
	u32 depth, tried;
};

static bool descend(struct search *search, Dwarf_Die *type, u64 offset);

bool die_type(Dwarf_Die *die, Dwarf_Die *type)
{
	Dwarf_Attribute attribute;

	return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type) &&
	       !dwarf_peel_type(type, type);
}

/* 0 if it is not a constant. */
static u64 dimension_length(Dwarf_Die *range)
{
	Dwarf_Attribute attribute;
	Dwarf_Word last;

	if (dwarf_formudata(dwarf_attr(range, DW_AT_upper_bound, &attribute), &last))
		return die_number(range, DW_AT_count);
	return last + 1;
}

static bool descend_array(struct search *search, Dwarf_Die *array, u64 offset)
{
	u64 lengths[MAX_DIMENSIONS];
	u32 dimensions = 0;
	Dwarf_Die element;
	Dwarf_Word size;

	if (!die_type(array, &element) || dwarf_aggregate_size(&element, &size))
		return false;
	/* An index into a byte buffer is not useful, and would differ between dumps. */
	if (size < sizeof(u64))
		return false;
	die_for_each_child(range, array)
		if (dwarf_tag(&range) == DW_TAG_subrange_type && dimensions < MAX_DIMENSIONS)
			lengths[dimensions++] = dimension_length(&range);
	for (u32 i = 0; i < dimensions; i++) {
		u64 stride = size;

		for (u32 inner = i + 1; inner < dimensions; inner++)
			stride *= lengths[inner];
		if (!stride)
			return false;
		if (search->any_index || !lengths[i] || lengths[i] > MAX_NUMBERED_ELEMENTS)
			strbuf_puts(search->path, "[*]");
		else
			strbuf_printf(search->path, "[%" PRIu64 "]", offset / stride);
		offset %= stride;
	}
	return descend(search, &element, offset);
}

/* Whether @member has the byte at *@offset, which then counts from its start. */
static bool member_covers(Dwarf_Die *member, u64 *offset, Dwarf_Die *type)
{
	u64 start = die_number(member, DW_AT_data_member_location);
	int tag = dwarf_tag(member);
	Dwarf_Word size;

	if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) || start > *offset ||
	    dwarf_hasattr(member, DW_AT_bit_size) || dwarf_hasattr(member, DW_AT_declaration) ||
	    !die_type(member, type))
		return false;
	/* A flexible array has no size, and takes the rest. */
	if (!dwarf_aggregate_size(type, &size) && *offset - start >= size)
		return false;
	*offset -= start;
	return true;
}

static bool descend_member(struct search *search, Dwarf_Die *member, Dwarf_Die *type, u64 offset)
{
	const char *name = dwarf_diename(member);

	/* The members of C++'s containers mean nothing to the program's authors. */
	if (name && starts_with(name, "_M_"))
		return false;
	if (name)
		strbuf_printf(search->path, ".%s", name);
	return descend(search, type, offset);
}

/* Of the members of a union, the first that has a pointer there is taken, or else the last. */
static bool descend_members(struct search *search, Dwarf_Die *parent, u64 offset)
{
	size_t len = search->path->len;

	die_for_each_child(member, parent) {
		u64 inner = offset;
		Dwarf_Die type;

		if (!member_covers(&member, &inner, &type))
			continue;
		search->path->len = len;
		if (descend_member(search, &member, &type, inner))
			return true;
	}
	return false;
}

static bool descend(struct search *search, Dwarf_Die *type, u64 offset)
{
	bool found = false;

	if (search->depth == MAX_TYPE_DEPTH || search->tried++ >= MAX_TYPES_TRIED)
		return false;
	search->depth++;
	switch (dwarf_tag(type)) {
	case DW_TAG_array_type:
		found = descend_array(search, type, offset);
		break;
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
		found = descend_members(search, type, offset);
		break;
	case DW_TAG_pointer_type:
	case DW_TAG_reference_type:
		found = !offset;
		*search->pointer = *type;
		break;
	}
	search->depth--;
	return found;
}

bool type_add_path(Dwarf_Die *type, u64 offset, struct strbuf *path)
{
	Dwarf_Die start = *type;

	return descend(&(struct search){ path, type }, &start, offset);
}

bool variable_add_path(struct target *target, Dwarf_Die *variable, u64 offset, struct strbuf *path,
		       Dwarf_Die *type)
{
	strbuf_puts(path, die_name(target, variable) ?: "?");
	return die_type(variable, type) && type_add_path(type, offset, path);
}

void variable_add_array(struct target *target, Dwarf_Die *variable, u64 offset, struct strbuf *path)
{
	Dwarf_Die type, pointer;

	strbuf_puts(path, die_name(target, variable) ?: "?");
	if (die_type(variable, &type))
		descend(&(struct search){ path, &pointer, true }, &type, offset);
}
