/*
 * The program is the assemblies whose names begin as that of the entry assembly does. The image is
 * named after that, but is often renamed; the name of its debug file and its symbols are not.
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

static void find_stems(struct aot *aot)
{
	const char *image = aot->clr.library->name, *symbol = aot_symbols(aot)->entry_assembly;

	aot->stems_found = true;
	if (starts_with(image, "lib") && ends_with(image, ".so"))
		image += strlen("lib");
	aot->stems[0] = stem_of(aot, image, ".");
	aot->stems[1] = stem_of(aot, aot_debug_name(aot), ".");
	aot->stems[2] = symbol ? stem_of(aot, symbol, "_") : NULL;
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
