/* From machine code, or from a state machine's state, to IL and so to a line of source. */
#include "formats/pe/il.h"
#include "formats/pe/pdb.h"
#include "plugins/runtimes/coreclr/program/program.h"
#include "plugins/runtimes/coreclr/stack/il_map.h"
#include "plugins/runtimes/coreclr/stack/internal.h"
#include "plugins/runtimes/coreclr/vm/table.h"

/* No statement has more awaits, and no state machine more methods. */
#define MAX_AWAITS	    64
#define MAX_MACHINE_METHODS 64

struct code_image {
	struct il_map_image image;
	struct clr_stacks *stacks;
	const struct code *code;
};

static struct cursor view_image(const struct il_map_image *image, u32 rva, u64 max)
{
	const struct code_image *own = container_of(image, struct code_image, image);

	return code_view(own->stacks, own->code, own->code->base + rva, max);
}

static bool find_il(struct clr_stacks *stacks, const struct code *code, u64 address, u32 *il)
{
	struct code_image own = { { view_image, code->debug_info - code->base }, stacks, code };
	struct cursor info = code->module
				     ? il_map_in_image(&own.image, code->first_function)
				     : code_view(stacks, code, code->debug_info, IL_MAP_MAX_SIZE);

	return il_map_find(info, stacks->clr->layout->major, code->module,
			   address - code->method_start, il);
}

/* The IL of MethodDef @row; failed if it is neither in the dump nor in a file. */
static struct cursor method_il(struct clr *clr, struct clr_module *module, u32 row)
{
	const struct metadata *md = clr_metadata(clr, module);
	u32 rva = md ? metadata_cell(md, MD_METHOD_DEF, row, METHOD_DEF_RVA) : 0;
	struct pe_range body;

	if (!rva || !il_body_range(clr_try_image_view(clr, module, rva, IL_MAX_HEADER), rva, &body))
		return cursor_make(NULL, 0);
	return clr_try_image_view(clr, module, body.rva, body.size);
}

/*
 * The compiler marks generated code as hidden. The code of an await belongs to the statement before
 * it, but other hidden code, like the Dispose() of a `using`, has no correct line.
 */
static bool is_in_statement(struct clr *clr, struct clr_module *module, u32 row, u32 il)
{
	u32 start, end;

	for (int i = 0; pdb_is_hidden(module->pdb, row, il, &start, &end); i++, il = start - 1) {
		struct cursor code = method_il(clr, module, row);

		cursor_seek(&code, start);
		code = cursor_sub(&code, MIN(cursor_left(&code), end - start));
		if (i == MAX_AWAITS || !start || il_next_await(&code) < 0)
			return false;
	}
	return true;
}

static void set_line(struct clr_stacks *stacks, struct clr_module *module, u32 row, u32 il,
		     struct place *place)
{
	struct strbuf file = {};

	if (!is_in_statement(stacks->clr, module, row, il))
		return;
	place->line = pdb_line(module->pdb, row, il, &file);
	place->file = strbuf_keep(&file, &stacks->arena);
}

const struct place *code_place(struct clr_stacks *stacks, const struct code *code, u64 address)
{
	const struct method *method = clr_method(stacks, code->method);
	struct place *place;
	u32 il;

	if (!method->module || !clr_module_pdb(stacks->clr, method->module))
		return &method->place;
	place = hashmap_pointer(&stacks->places, address);
	if (place)
		return place;
	place = arena_copy(&stacks->arena, &method->place, sizeof(*place));
	*hashmap_pointer_slot(&stacks->places, address) = place;
	if (find_il(stacks, code, address, &il))
		set_line(stacks, method->module, method->row, il, place);
	return place;
}

static u32 find_move_next(const struct metadata *md, u32 type)
{
	u32 first = metadata_cell(md, MD_TYPE_DEF, type, TYPE_DEF_METHODS);

	for (u32 row = first; row - first < MAX_MACHINE_METHODS; row++) {
		const char *name = metadata_string(md, MD_METHOD_DEF, row, METHOD_DEF_NAME);

		if (name && !strcmp(name, "MoveNext") && metadata_method_owner(md, row) == type)
			return row;
	}
	return 0;
}

void locate_await(struct clr_stacks *stacks, u64 machine, u32 state, struct place *place)
{
	struct clr *clr = stacks->clr;
	struct clr_module *module = clr_table_module(clr, machine);
	struct cursor code;
	struct table table;
	s64 found;
	u32 row;

	if (!module)
		return;
	place->module = clr_module_name(clr, module);
	if (!clr_module_pdb(clr, module) || !clr_metadata(clr, module) ||
	    !table_read(clr, machine, &table))
		return;
	row = find_move_next(&module->metadata, table_row(clr, &table));
	code = method_il(clr, module, row);
	do
		found = il_next_await(&code);
	while (found >= 0 && found != state);
	if (found >= 0)
		set_line(stacks, module, row, code.pos, place);
}
