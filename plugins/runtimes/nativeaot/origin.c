/*
 * The program is the assemblies whose names begin as that of the image does, or that of the assembly
 * or the namespace with Main().
 */
#include "inspector/heap/type_names.h"
#include "plugins/runtimes/nativeaot/aot.h"

/* ASP.NET Core compiles the code that calls each endpoint into the program's assembly. */
#define GENERATED "Microsoft.AspNetCore.Http.Generated."

/* The first part of @name; NULL if that is the platform's. */
static const char *stem_of(struct aot *aot, const char *name, const char *separators)
{
	const char *stem =
		arena_printf(&aot->clr.arena, "%.*s.", (int)strcspn(name, separators), name);

	return name_is_library(aot->clr.heap, stem) ? NULL : stem;
}

/* The map lacks the methods that reflection can call. */
static const struct aot_definition *find_main(struct aot *aot)
{
	const struct aot_definition *found = NULL;
	struct strbuf name = {};

	aot_read_methods(aot);
	for (size_t i = 0; !found && i < aot->methods.len; i++) {
		const struct aot_method *method = &aot->methods.items[i];

		name.len = 0;
		aot_metadata_string(&aot->metadata, method->name, &name);
		if (!strcmp(strbuf_text(&name), "Main") || !strcmp(strbuf_text(&name), "<Main>$"))
			found = aot_definition(aot, method->owner);
	}
	strbuf_free(&name);
	return found;
}

static void find_stems(struct aot *aot)
{
	const struct aot_definition *main = find_main(aot);
	const char *image = aot->clr.library->name, *symbol = aot_symbols(aot)->entry_assembly;

	aot->stems_found = true;
	if (starts_with(image, "lib") && ends_with(image, ".so"))
		image += strlen("lib");
	aot->stems[0] = stem_of(aot, image, ".");
	if (main) {
		aot->stems[1] = stem_of(aot, main->assembly, ".");
		aot->stems[2] = strchr(main->name, '.') ? stem_of(aot, main->name, ".") : NULL;
	}
	if (symbol)
		aot->stems[3] = stem_of(aot, symbol, "_");
}

static bool is_programs(struct aot *aot, const char *assembly)
{
	size_t len = assembly ? strcspn(assembly, ".") : 0;

	if (!assembly)
		return false;
	if (app_is_given(aot->clr.heap))
		return app_covers(aot->clr.heap, assembly);
	if (!aot->stems_found)
		find_stems(aot);
	for (size_t i = 0; i < ARRAY_SIZE(aot->stems); i++)
		if (aot->stems[i] && strlen(aot->stems[i]) == len + 1 &&
		    !strncmp(aot->stems[i], assembly, len))
			return true;
	return false;
}

bool aot_type_is_programs(struct heap *heap, struct type *type)
{
	return is_programs(aot_of(heap), aot_assembly_of(aot_of(heap), type->key)) &&
	       !starts_with(type_name(heap, type), GENERATED);
}

/* A managed method's module is its assembly, as a file would be called; native code has the image. */
bool aot_method_is_programs(struct heap *heap, const struct place *place)
{
	return place->module && ends_with(place->module, ".dll") &&
	       is_programs(aot_of(heap), place->module) && !starts_with(place->function, GENERATED);
}
