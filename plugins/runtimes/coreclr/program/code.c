/* The IL of the program's assemblies, from the dump or their files, and their lines. */
#include "formats/pe/il.h"
#include "formats/pe/pdb.h"
#include "inspector/heap/type_names.h"
#include "inspector/target/frame.h"
#include "plugins/runtimes/coreclr/program/program.h"

/* A body's handle is the index of its module above its MethodDef row. */
#define HANDLE_SHIFT 32

struct loaded_assembly {
	struct il_assembly il;
	struct clr *clr;
	struct clr_module *module;
};

static struct cursor view_image(struct il_assembly *il, u32 rva, u64 max)
{
	struct loaded_assembly *assembly = container_of(il, struct loaded_assembly, il);

	return clr_try_image_view(assembly->clr, assembly->module, rva, max);
}

/* With --app, a library's assembly may have some of the program's classes. */
static bool has_covered_class(struct clr *clr, struct clr_module *module)
{
	const struct metadata *md = app_is_given(clr->heap) && clr_has_image(clr, module)
					    ? clr_metadata(clr, module)
					    : NULL;
	struct strbuf name = {};
	bool covered = false;

	for (u32 row = 1; md && row <= md->tables[MD_TYPE_DEF].count && !covered; row++) {
		name.len = 0;
		metadata_type_name(md, MD_TOKEN(MD_TYPE_DEF, row), &name);
		covered = app_covers(clr->heap, strbuf_text(&name));
	}
	strbuf_free(&name);
	return covered;
}

static bool has_programs_code(struct clr *clr, struct clr_module *module)
{
	return module->base && (module->is_programs || has_covered_class(clr, module));
}

static void decode(struct heap *heap, struct listing *listing)
{
	struct clr *clr = clr_of(heap);

	clr_find_program(clr);
	listing->whole &= clr->modules_whole;
	for (u64 i = 0; i < clr->modules.len; i++) {
		struct clr_module *module = clr->modules.items[i];
		struct loaded_assembly assembly = { { listing }, clr, module };

		if (!has_programs_code(clr, module))
			continue;
		assembly.il.md = clr_metadata(clr, module);
		assembly.il.view = view_image;
		assembly.il.prefixes = module->is_programs ? NULL : heap->target->spec.apps;
		assembly.il.handle = i << HANDLE_SHIFT;
		if (assembly.il.md)
			il_decode_assembly(&assembly.il);
		else
			listing->whole = false;
	}
}

struct wanted_pdb {
	struct pe_codeview codeview;
	struct metadata tables;
};

static bool take_pdb(void *context, struct cursor file)
{
	struct wanted_pdb *wanted = context;

	return pdb_parse(&wanted->tables, file, &wanted->codeview);
}

/* An assembly in a single-file app has no path, and its PDB lies beside the app. */
static bool find_pdb_file(struct clr *clr, struct clr_module *module, struct wanted_pdb *wanted)
{
	const struct module *holder = module_at(clr->target, module->base);
	const char *beside = module->path ?: holder ? holder->path : "";
	const char *name = basename(wanted->codeview.path);
	char *path;
	bool found;

	if (strrchr(name, '\\'))
		name = strrchr(name, '\\') + 1;
	path = xasprintf("%.*s%s", (int)(basename(beside) - beside), beside, name);
	found = target_find_file(clr->target, path, take_pdb, wanted);
	free(path);
	return found;
}

const struct metadata *clr_module_pdb(struct clr *clr, struct clr_module *module)
{
	struct pe_debug_entry entry;
	struct wanted_pdb wanted;

	if (!module->pdb_checked && clr_codeview(clr, module, &wanted.codeview)) {
		struct cursor embedded = clr_debug_data(clr, module, PE_DEBUG_EMBEDDED_PDB, &entry);

		if (take_pdb(&wanted, pdb_unpack(embedded, &clr->arena)) ||
		    find_pdb_file(clr, module, &wanted))
			module->pdb =
				arena_copy(&clr->arena, &wanted.tables, sizeof(wanted.tables));
	}
	module->pdb_checked = true;
	return module->pdb;
}

static void locate(struct heap *heap, u64 handle, u32 offset, struct place *place)
{
	struct clr *clr = clr_of(heap);
	struct clr_module *module = clr->modules.items[handle >> HANDLE_SHIFT];
	const struct metadata *pdb = clr_module_pdb(clr, module);
	struct strbuf name = {}, file = {};

	il_add_source_name(&module->metadata, (u32)handle, &name);
	place->function = strbuf_keep(&name, &clr->arena);
	place->line = pdb ? pdb_line(pdb, (u32)handle, offset, &file) : 0;
	place->file = strbuf_keep(&file, &clr->arena);
}

static void find_files(struct heap *heap)
{
	struct clr *clr = clr_of(heap);

	clr_find_program(clr);
	vec_for_each(module, &clr->modules)
		if (has_programs_code(clr, *module))
			clr_module_pdb(clr, *module);
}

const struct code_ops clr_code_ops = {
	.decode = decode,
	.locate = locate,
	.find_files = find_files,
};
