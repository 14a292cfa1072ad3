/*
 * The program is the entry assembly and related assemblies: those named like it or like the
 * namespace of its Main(), compiled in a folder beside its project, or listed as projects in its
 * deps.json. Their location does not help, since NuGet libraries are copied next to them.
 */
#include <jansson.h>

#include "inspector/heap/type_names.h"
#include "inspector/target/frame.h"
#include "plugins/runtimes/coreclr/program/program.h"

/* Only the core library and start-up hooks are loaded before the entry assembly. */
#define MAX_BEFORE_ENTRY 16u
#define MAX_DEPS_BYTES	 (16 * MiB)

struct kin {
	const char *stems[2]; /* "Shop" for Shop.Api.dll; either may be NULL */
	const char *sources;  /* the folder that holds the entry assembly's project, or NULL */
	json_t *deps;	      /* or NULL */
};

bool clr_has_image(struct clr *clr, struct clr_module *module)
{
	if (!module->base)
		return false;
	clr_dumped_metadata(clr, module);
	return module->has_image || clr_find_file(clr, module, false);
}

static struct cursor view_range(struct clr *clr, struct clr_module *module, struct pe_range range)
{
	if (!range.size)
		return cursor_make(NULL, 0);
	return clr_try_image_view(clr, module, range.rva, range.size);
}

struct cursor clr_debug_data(struct clr *clr, struct clr_module *module, enum pe_debug_kind kind,
			     struct pe_debug_entry *entry)
{
	if (!clr_has_image(clr, module) ||
	    !pe_debug_entry(view_range(clr, module, module->image.debug_directory), kind, entry))
		return cursor_make(NULL, 0);
	return view_range(clr, module, (struct pe_range){ entry->rva, entry->size });
}

bool clr_codeview(struct clr *clr, struct clr_module *module, struct pe_codeview *codeview)
{
	struct pe_debug_entry entry;
	struct cursor data = clr_debug_data(clr, module, PE_DEBUG_CODEVIEW, &entry);

	return !data.failed && pe_codeview(&entry, data, codeview);
}

static u32 entry_point(struct clr *clr, struct clr_module *module)
{
	if (!clr_has_image(clr, module))
		return 0;
	return pe_entry_point(view_range(clr, module, module->image.cli_header));
}

/* If no header can be read, it is the one that follows the core library. */
static struct clr_module *entry_assembly(struct clr *clr)
{
	for (size_t i = 1; i < MIN(clr->modules.len, MAX_BEFORE_ENTRY); i++)
		if (entry_point(clr, clr->modules.items[i]))
			return clr->modules.items[i];
	if (clr->modules.len < 2 ||
	    name_is_library(clr->heap, clr_module_name(clr, clr->modules.items[1])))
		return NULL;
	return clr->modules.items[1];
}

/* The first part of a dotted name, or two parts where the first is the platform's. */
static const char *stem_of(struct clr *clr, const char *name)
{
	size_t length = name ? strcspn(name, ".") : 0;

	if (length && name_is_library(clr->heap, name))
		length += 1 + strcspn(name + length + 1, ".");
	return length ? arena_printf(&clr->arena, "%.*s", (int)length, name) : NULL;
}

static const char *main_namespace(struct clr *clr, struct clr_module *entry)
{
	const struct metadata *md = clr_metadata(clr, entry);
	u32 type = md ? metadata_method_owner(md, MD_TOKEN_ROW(entry_point(clr, entry))) : 0;

	return type ? metadata_string(md, MD_TYPE_DEF, type, TYPE_DEF_NAMESPACE) : NULL;
}

/* "/src/" for /src/Shop/obj/Release/Shop.pdb. A reproducible build, like most libraries', has "/_/". */
static const char *sources_folder(struct clr *clr, struct clr_module *entry)
{
	struct pe_codeview codeview;
	const char *end;

	if (!clr_codeview(clr, entry, &codeview) || starts_with(codeview.path, "/_"))
		return NULL;
	end = strstr(codeview.path, "/obj/") ?: strstr(codeview.path, "\\obj\\");
	end = end ? memrchr(codeview.path, *end, end - codeview.path) : NULL;
	if (!end || end - codeview.path <= (ptrdiff_t)strlen("C:"))
		return NULL;
	return arena_printf(&clr->arena, "%.*s", (int)(end + 1 - codeview.path), codeview.path);
}

static bool take_deps(void *context, struct cursor file)
{
	struct kin *kin = context;

	if (file.len && file.len <= MAX_DEPS_BYTES)
		kin->deps = json_loadb((const char *)file.data, file.len, 0, NULL);
	return kin->deps;
}

static void read_deps(struct clr *clr, const struct clr_module *entry, struct kin *kin)
{
	char *path;

	if (!entry->path || !ends_with(entry->path, ".dll"))
		return;
	path = xasprintf("%.*s.deps.json", (int)(strlen(entry->path) - strlen(".dll")),
			 entry->path);
	target_find_file(clr->target, path, take_deps, kin);
	free(path);
}

/* "project" or "package" for Shop.dll, if deps.json has a library "Shop/1.0.0"; otherwise NULL. */
static const char *listed_as(const struct kin *kin, const char *file)
{
	const char *key;
	json_t *library;

	json_object_foreach(json_object_get(kin->deps, "libraries"), key, library)
	{
		size_t length = strcspn(key, "/");

		if (!strncmp(key, file, length) && !strcmp(file + length, ".dll"))
			return json_string_value(json_object_get(library, "type"));
	}
	return NULL;
}

static bool is_kin(struct clr *clr, const struct kin *kin, struct clr_module *module)
{
	const char *name = clr_module_name(clr, module), *listed;
	struct pe_codeview codeview;

	if (!module->base)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(kin->stems); i++)
		if (kin->stems[i] && starts_with(name, kin->stems[i]) &&
		    name[strlen(kin->stems[i])] == '.')
			return true;
	if (name_is_library(clr->heap, name))
		return false;
	listed = listed_as(kin, name);
	if (listed)
		return !strcmp(listed, "project");
	return kin->sources && clr_codeview(clr, module, &codeview) &&
	       starts_with(codeview.path, kin->sources);
}

static void guess_program(struct clr *clr)
{
	struct clr_module *entry = entry_assembly(clr);
	struct kin kin = {};

	if (!entry)
		return;
	kin.stems[0] = stem_of(clr, clr_module_name(clr, entry));
	kin.stems[1] = stem_of(clr, main_namespace(clr, entry));
	kin.sources = sources_folder(clr, entry);
	read_deps(clr, entry, &kin);
	vec_for_each(module, &clr->modules)
		(*module)->is_programs = *module == entry || is_kin(clr, &kin, *module);
	json_decref(kin.deps);
}

void clr_find_program(struct clr *clr)
{
	if (clr->program_found)
		return;
	clr->program_found = true;
	clr_list_modules(clr);
	if (!app_is_given(clr->heap)) {
		guess_program(clr);
		return;
	}
	vec_for_each(module, &clr->modules)
		(*module)->is_programs = app_covers(clr->heap, clr_module_name(clr, *module));
}

bool clr_type_is_programs(struct heap *heap, struct type *type)
{
	const struct clr_module *module = clr_table_module(clr_of(heap), type->key);

	clr_find_program(clr_of(heap));
	return module && module->is_programs;
}

bool clr_method_is_programs(struct heap *heap, const struct place *place)
{
	struct clr *clr = clr_of(heap);

	clr_find_program(clr);
	for (size_t i = 0; place->module && i < clr->modules.len; i++) {
		struct clr_module *module = clr->modules.items[i];

		if (module && module->is_programs &&
		    !strcmp(place->module, clr_module_name(clr, module)))
			return true;
	}
	return false;
}
