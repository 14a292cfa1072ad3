#include "inspector/heap/type_names.h"

#include "inspector/heap/runtime.h"

#include <ctype.h>

/* A damaged dump can make a type its own ancestor. */
#define MAX_ANCESTORS 64

static const char *skip_arguments(const char *name)
{
	size_t depth = 0;

	do {
		depth += *name == '<';
		depth -= *name == '>';
		name++;
	} while (depth && *name);
	return name;
}

bool name_matches(const char *name, const char *pattern)
{
	for (;; name++, pattern++) {
		if (*pattern == '*')
			return true;
		if (*name == '<')
			name = skip_arguments(name);
		if (*name != *pattern)
			return false;
		if (!*name)
			return true;
	}
}

bool type_matches(struct heap *heap, struct type *type, const char *pattern)
{
	for (int i = 0; type && i < MAX_ANCESTORS; i++) {
		if (name_matches(type_name(heap, type), pattern))
			return true;
		type = type_detail(heap, type)->parent;
	}
	return false;
}

void add_short_name(struct strbuf *out, const char *name)
{
	size_t word = out->len;

	for (; *name; name++) {
		if (*name == '.' && out->len > word) {
			out->len = word;
			continue;
		}
		strbuf_add(out, name, 1);
		if (isascii(*name) && !isalnum(*name) && *name != '_')
			word = out->len;
	}
}

static bool is_library_of(const struct runtime_ops *runtime, const char *name)
{
	for (const char *const *prefix = runtime->libraries; prefix && *prefix; prefix++)
		if (starts_with(name, *prefix))
			return true;
	return false;
}

bool name_is_library(const struct heap *heap, const char *name)
{
	return is_library_of(heap->ops, name);
}

bool name_is_any_library(const char *name)
{
	registry_for_each(runtime, runtime_ops)
		if (is_library_of(runtime, name))
			return true;
	return false;
}
