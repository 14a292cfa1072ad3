#include "inspector/diagnosis/library.h"

#include "inspector/code/code.h"
#include "inspector/heap/heap.h"
#include "inspector/heap/type_names.h"

static bool is_about(const struct library_type *known, const char *name)
{
	return *known->type == *name && name_matches(name, known->type);
}

void library_match(struct heap *heap, struct type *type, struct library_matches *matches)
{
	const char *names[MAX_BASE_TYPES];
	struct strbuf bare = {};
	size_t count = 0;

	if (type->elem_size)
		return;
	add_bare_name(&bare, type_name(heap, type));
	for (; type && count < MAX_BASE_TYPES; type = type_detail(heap, type)->parent)
		names[count++] = type_name(heap, type);
	registry_for_each(library, library) {
		for (const struct library_type *known = library->types;
		     known < library->types + library->count; known++) {
			bool found =
				*known->type == '*' && strstr(strbuf_text(&bare), known->type + 1);

			for (size_t i = 0; !found && i < count; i++)
				found = is_about(known, names[i]);
			if (found)
				vec_push(matches, known);
		}
	}
	strbuf_free(&bare);
}

static bool has_objects(struct heap *heap, const struct library_type *known)
{
	for_each_type(type, heap)
		if (type->count && is_about(known, type_name(heap, type)))
			return true;
	return false;
}

bool library_serves(struct heap *heap)
{
	registry_for_each(library, library)
		for (size_t i = 0; i < library->count; i++)
			if ((library->types[i].traits & TRAIT_SERVES) &&
			    has_objects(heap, &library->types[i]))
				return true;
	return false;
}

static bool is_called(struct heap *heap, const struct adder *adders)
{
	bool called = false;

	for (u32 i = 0; !called && i < MAX_ADDERS && adders[i].type; i++) {
		struct uses calls;

		code_calls_of(heap, adders[i].type, adders[i].method, &calls);
		called = calls.sites.len;
		uses_free(&calls);
	}
	return called;
}

bool library_has_workers(struct heap *heap)
{
	registry_for_each(library, library)
		for (size_t i = 0; i < library->count; i++)
			if ((library->types[i].traits & TRAIT_WORKER) &&
			    is_called(heap, library->types[i].adders))
				return true;
	return false;
}
