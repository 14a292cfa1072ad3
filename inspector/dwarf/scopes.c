/*
 * libdw's look-ups are not enough: clang writes no .debug_aranges, and dwarf_getscopes() loses
 * the function around an inlined call. So units and functions are indexed by their ranges here.
 */
#include "inspector/dwarf/scopes.h"

#include <dwarf.h>

#include "inspector/dwarf/symbols.h"

#define MAX_RANGES (1u << 20)

struct die_range_vec VEC_OF(struct die_range);

/* Shared by the ranges of one compilation unit. */
struct unit {
	bool indexed;
	struct die_range_vec functions; /* in the target's arena */
};

static void add_ranges(struct die_range_vec *ranges, Dwarf_Die *die, struct unit *unit)
{
	Dwarf_Addr base, start, end;
	ptrdiff_t at = 0;

	/* Code that the linker dropped is left at address 0. */
	for (u32 i = 0; i < MAX_RANGES && (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;
	     i++)
		if (start && start < end)
			vec_push(ranges, (struct die_range){ start, end, *die, unit });
}

static void index_units(struct debug_file *file)
{
	Dwarf *dwarf = debug_file_dwarf(file);
	struct die_range_vec ranges = {};
	Dwarf_CU *cu = NULL;
	Dwarf_Die die;

	/* Do not ask for split units: libdw would open whatever .dwo file a skeleton names. */
	while (dwarf && !dwarf_get_units(dwarf, cu, &cu, NULL, NULL, &die, NULL))
		if (die.addr)
			add_ranges(&ranges, &die,
				   arena_alloc(&file->target->arena, sizeof(struct unit)));
	vec_sort(&ranges, compare_u64);
	file->units.items = ranges.items;
	file->units.len = ranges.len;
}

static int add_function(Dwarf_Die *function, void *ranges)
{
	add_ranges(ranges, function, NULL);
	return DWARF_CB_OK;
}

static void index_functions(struct target *target, struct die_range *unit)
{
	struct die_range_vec ranges = {}, *kept = &unit->unit->functions;

	unit->unit->indexed = true;
	dwarf_getfuncs(&unit->die, add_function, &ranges, 0);
	vec_sort(&ranges, compare_u64);
	if (ranges.len)
		kept->items = arena_copy(&target->arena, ranges.items,
					 ranges.len * sizeof(*ranges.items));
	kept->len = ranges.len;
	vec_free(&ranges);
}

static struct die_range *range_at(struct die_range *ranges, size_t len, u64 pc)
{
	size_t i = upper_bound(ranges, len, sizeof(*ranges), offsetof(struct die_range, start), pc);

	return ranges && i && pc < ranges[i - 1].end ? &ranges[i - 1] : NULL;
}

static bool find_inner_scope(Dwarf_Die *outer, u64 pc, Dwarf_Die *inner)
{
	die_for_each_child(child, outer) {
		int tag = dwarf_tag(&child);

		if ((tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) &&
		    dwarf_haspc(&child, pc) > 0) {
			*inner = child;
			return true;
		}
	}
	return false;
}

bool scopes_at(struct target *target, u64 address, struct scopes *scopes)
{
	struct debug_file *file = debug_file_at(target, address);
	struct die_range *unit, *function;

	if (!file)
		return false;
	if (debug_file_needs(file, PART_UNITS))
		index_units(file);
	*scopes = (struct scopes){ .file = file, .pc = address - file->image.bias };
	unit = range_at(file->units.items, file->units.len, scopes->pc);
	if (!unit)
		return false;
	scopes->unit = unit->die;
	if (!unit->unit->indexed)
		index_functions(target, unit);
	function = range_at(unit->unit->functions.items, unit->unit->functions.len, scopes->pc);
	if (!function)
		return true;
	scopes->dies[scopes->len++] = function->die;
	while (scopes->len < MAX_SCOPES && find_inner_scope(&scopes->dies[scopes->len - 1],
							    scopes->pc, &scopes->dies[scopes->len]))
		scopes->len++;
	return true;
}

const char *die_name(struct target *target, Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	const char *name =
		dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));

	/* Only the mangled name has the class and the namespace. */
	if (name && starts_with(name, "_Z"))
		return symbol_demangle(target, name);
	return dwarf_diename(die);
}

u64 die_number(Dwarf_Die *die, u32 attribute)
{
	Dwarf_Attribute found;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &value) ? 0 : value;
}

/* dwarf_decl_file() takes index 0 for none, which in DWARF 5 is the unit's own file. */
const char *die_file(Dwarf_Die *die, u32 attribute)
{
	Dwarf_Attribute found;
	Dwarf_Files *files;
	Dwarf_Word index;
	Dwarf_Half version;
	Dwarf_Die unit;

	if (dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &index) ||
	    !dwarf_cu_die(found.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
	    (!index && version < 5) || dwarf_getsrcfiles(&unit, &files, NULL))
		return NULL;
	return dwarf_filesrc(files, index, NULL, NULL);
}

u32 scopes_places(struct scopes *scopes, struct place *places)
{
	Dwarf_Line *row = dwarf_getsrc_die(&scopes->unit, scopes->pc);
	struct place place = { .module = scopes->file->name };
	u32 count = 0;
	int line;

	if (row && !dwarf_lineno(row, &line)) {
		place.file = dwarf_linesrc(row, NULL, NULL);
		place.line = line;
	}
	for (u32 i = scopes->len; i--;) {
		Dwarf_Die *die = &scopes->dies[i];

		if (dwarf_tag(die) == DW_TAG_lexical_block)
			continue;
		place.function = die_name(scopes->file->target, die);
		if (!i)
			break;
		if (count < MAX_PLACES - 1)
			places[count++] = place;
		place.file = die_file(die, DW_AT_call_file);
		place.line = die_number(die, DW_AT_call_line);
	}
	places[count++] = place;
	return count;
}
