#include "inspector/dwarf/variables.h"

#include <dwarf.h>

#include "inspector/dwarf/scopes.h"
#include "inspector/dwarf/symbols.h"
#include "inspector/target/tls.h"

/* In struct r_debug and struct link_map. */
#define R_DEBUG_MAP	 8
#define LINK_MAP_DYNAMIC 16
#define LINK_MAP_NEXT	 24
#define MAX_LIBRARIES	 65536

static void locate(Dwarf_Die *die, u32 name, u64 pc, struct location_context context,
		   struct location *location)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *ops = NULL;
	size_t len = 0;

	context.attribute = dwarf_attr(die, name, &attribute);
	if (dwarf_getlocation_addr(context.attribute, pc, &ops, &len, 1) <= 0)
		len = 0;
	location_evaluate(&context, ops, len, location);
}

/* The value of the expression or variable that an attribute of @die is, or 0. */
static u64 computed_number(Dwarf_Die *die, u32 name, u64 pc, const struct location_context *context)
{
	struct location location;
	const struct piece *piece = &location.pieces[0];
	Dwarf_Attribute attribute;
	Dwarf_Die variable;
	bool indirect = dwarf_formref_die(dwarf_attr(die, name, &attribute), &variable);
	u64 value = 0;

	locate(indirect ? &variable : die, indirect ? DW_AT_location : name, pc, *context,
	       &location);
	if (piece->kind == PIECE_REGISTER && regs_has(context->regs, piece->where))
		return context->regs->value[piece->where];
	if (piece->kind == PIECE_VALUE || (piece->kind == PIECE_MEMORY && !indirect))
		return piece->where;
	if (piece->kind == PIECE_MEMORY)
		target_read(context->target, piece->where, &value, sizeof(value));
	return value;
}

/* 0 if it is not known. */
static u64 variable_size(Dwarf_Die *variable, u64 pc, const struct location_context *context)
{
	Dwarf_Die type, range;
	Dwarf_Word size;

	if (!die_type(variable, &type))
		return 0;
	if (!dwarf_aggregate_size(&type, &size))
		return size;
	/* An array of variable length. */
	if (!context->regs || dwarf_tag(&type) != DW_TAG_array_type || dwarf_child(&type, &range) ||
	    !die_type(&type, &type) || dwarf_aggregate_size(&type, &size))
		return 0;
	if (dwarf_hasattr(&range, DW_AT_count))
		return size * computed_number(&range, DW_AT_count, pc, context);
	return size * (computed_number(&range, DW_AT_upper_bound, pc, context) + 1);
}

static void locate_variable(Dwarf_Die *die, u64 pc, const struct location_context *context,
			    struct location *location)
{
	locate(die, DW_AT_location, pc, *context, location);
	if (location->pieces[0].kind != PIECE_ABSENT && !location->pieces[0].size)
		location->pieces[0].size = variable_size(die, pc, context);
}

static void index_variable(struct debug_file *file, Dwarf_Die *die, const Dwarf_Die *function)
{
	struct location_context context = { file->target, .bias = file->image.bias };
	struct location location;
	Dwarf_Attribute attribute;
	Dwarf_Block block;

	/* Skip a location list, which only local variables have. */
	if (dwarf_formblock(dwarf_attr(die, DW_AT_location, &attribute), &block))
		return;
	locate_variable(die, 0, &context, &location);
	for (u32 i = 0; i < location.nr_pieces; i++) {
		const struct piece *piece = &location.pieces[i];
		struct variable variable = { piece->where, piece->size, piece->offset, *die,
					     *function };

		if (piece->size && piece->kind == PIECE_MEMORY && piece->where != context.bias)
			vec_push(&file->globals, variable);
		else if (piece->size && piece->kind == PIECE_THREAD_LOCAL)
			vec_push(&file->thread_locals, variable);
	}
}

static void index_scope(struct debug_file *file, Dwarf_Die *scope, const Dwarf_Die *function,
			u32 depth)
{
	if (depth == MAX_SCOPES)
		return;
	die_for_each_child(child, scope) {
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_variable)
			index_variable(file, &child, function);
		else if (tag == DW_TAG_subprogram)
			index_scope(file, &child, &child, depth + 1);
		else if (tag == DW_TAG_namespace || tag == DW_TAG_lexical_block)
			index_scope(file, &child, function, depth + 1);
	}
}

static void index_globals(struct debug_file *file)
{
	Dwarf *dwarf = debug_file_dwarf(file);
	Dwarf_CU *cu = NULL;
	Dwarf_Die unit;

	if (!debug_file_needs(file, PART_GLOBALS))
		return;
	while (dwarf && !dwarf_get_units(dwarf, cu, &cu, NULL, NULL, &unit, NULL))
		if (unit.addr)
			index_scope(file, &unit, &(Dwarf_Die){}, 0);
	vec_sort(&file->globals, compare_u64);
	vec_sort(&file->thread_locals, compare_u64);
}

static const struct variable *variable_at(const struct variable *variables, size_t len, u64 where)
{
	size_t i = upper_bound(variables, len, sizeof(*variables), 0, where);

	return i && where - variables[i - 1].start < variables[i - 1].size ? &variables[i - 1]
									   : NULL;
}

const struct variable *global_at(struct debug_file *file, u64 address)
{
	index_globals(file);
	return variable_at(file->globals.items, file->globals.len, address);
}

const struct variable *thread_local_at(struct debug_file *file, u64 offset)
{
	index_globals(file);
	return variable_at(file->thread_locals.items, file->thread_locals.len, offset);
}

/* The dynamic linker's entry for the program, or 0 if it is linked statically. */
static u64 first_link_map(struct reader *r, const struct debug_file *program)
{
	const Elf64_Phdr *dynamic = elf_image_header(&program->image, PT_DYNAMIC);

	for (u64 at = 0; dynamic && at < dynamic->p_memsz && !r->failed; at += sizeof(Elf64_Dyn)) {
		u64 entry = program->image.bias + dynamic->p_vaddr + at;

		if (read_u64(r, entry) == DT_DEBUG)
			return read_u64(r, read_u64(r, entry + sizeof(u64)) + R_DEBUG_MAP);
	}
	return 0;
}

/* The dynamic linker's list is in the order of loading, which gives each module's number. */
struct debug_file *thread_local_block(struct target *target, const struct thread *thread,
				      u64 address, u64 *start)
{
	struct debug_file *file = debug_file_of(target, module_main(target));
	struct reader r = { target }, list = { target };
	u64 map = file ? first_link_map(&list, file) : 0, number = 0, offset;

	for (u32 i = 0; i < MAX_LIBRARIES && !r.failed; i++) {
		const Elf64_Phdr *tls = file ? elf_image_header(&file->image, PT_TLS) : NULL;

		if (tls) {
			*start = dtv_block(&r, thread, ++number);
			/* A library from dlopen() with static TLS may never enter the vector. */
			if (!*start && (offset = symbol_static_tls_offset(file)))
				*start = thread->thread_pointer + offset;
			if (*start && address - *start < tls->p_memsz)
				return file;
		}
		map = map ? read_u64(&list, map + LINK_MAP_NEXT) : 0;
		if (!map)
			break;
		file = debug_file_at(target, read_u64(&list, map + LINK_MAP_DYNAMIC));
	}
	return NULL;
}

/* Unoptimised code gives a variable its slot for the whole block, also before its declaration. */
static bool not_yet_declared(Dwarf_Die *variable, const struct place *place)
{
	Dwarf_Attribute attribute;
	Dwarf_Block block;
	const char *file;

	if (!place->line || die_number(variable, DW_AT_decl_line) <= place->line ||
	    dwarf_tag(variable) != DW_TAG_variable ||
	    dwarf_formblock(dwarf_attr(variable, DW_AT_location, &attribute), &block))
		return false;
	file = die_file(variable, DW_AT_decl_file);
	return file && place->file && !strcmp(file, place->file);
}

bool frame_for_each_local(struct target *target, const struct frame *frame, local_visitor *visit,
			  void *context)
{
	struct location_context where = { target, &frame->regs, frame->cfa };
	struct place places[MAX_PLACES];
	struct scopes scopes;
	struct local local;
	u32 level;

	if (!scopes_at(target, frame_site(frame), &scopes) || !scopes.len)
		return false;
	level = scopes_places(&scopes, places);
	where.bias = scopes.file->image.bias;
	where.frame_base = computed_number(&scopes.dies[0], DW_AT_frame_base, scopes.pc, &where);
	for (u32 i = 0; i < scopes.len; i++) {
		if (dwarf_tag(&scopes.dies[i]) != DW_TAG_lexical_block) {
			local.function = scopes.dies[i];
			level -= !!level;
		}
		die_for_each_child(child, &scopes.dies[i]) {
			int tag = dwarf_tag(&child);

			if ((tag != DW_TAG_variable && tag != DW_TAG_formal_parameter) ||
			    !dwarf_diename(&child) || not_yet_declared(&child, &places[level]))
				continue;
			local.die = child;
			locate_variable(&child, scopes.pc, &where, &local.location);
			visit(context, &local);
		}
	}
	return true;
}
