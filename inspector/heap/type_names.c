#include "inspector/heap/type_names.h"

#include "inspector/base/fit.h"
#include "inspector/heap/heap.h"
#include "inspector/heap/runtime.h"
#include "inspector/target/frame.h"
#include "inspector/target/module.h"

#include <ctype.h>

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

bool type_is(struct heap *heap, struct type *type, const char *pattern)
{
	for (int i = 0; type && i < MAX_BASE_TYPES; i++) {
		const char *name = type_name(heap, type);

		if (name_matches(name, pattern) || !strcmp(name, pattern))
			return true;
		type = type_detail(heap, type)->parent;
	}
	return false;
}

bool *types_that_are(struct heap *heap, const char *pattern)
{
	VEC(bool) selected = {};
	bool any = false;

	for_each_type(type, heap) {
		vec_push(&selected, type->count && type_is(heap, type, pattern));
		any |= vec_last(&selected);
	}
	if (any)
		return selected.items;
	vec_free(&selected);
	return NULL;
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

void add_package(struct strbuf *out, const char *name, u32 parts)
{
	size_t end = strcspn(name, "<+$["), length = 0;

	for (size_t i = 0; i < end && parts; i++) {
		if (name[i] == '.') {
			length = i;
			parts--;
		}
	}
	strbuf_add(out, name, length);
}

/* What stands between a namespace or an outer class and a class, in any runtime. */
static bool is_separator(char c)
{
	return c == '.' || c == '+' || c == '$';
}

/* A '<' that begins a name, as in "Cart+<Add>d__2", is the compiler's and opens no arguments. */
static void replace_arguments(struct strbuf *out, const char *name, const char *with)
{
	for (const char *at = name; *at;) {
		if (*at == '<' && at > name && !is_separator(at[-1]) && at[-1] != '<') {
			at = skip_arguments(at);
			strbuf_puts(out, with);
		} else {
			strbuf_add(out, at++, 1);
		}
	}
}

void add_bare_name(struct strbuf *out, const char *name)
{
	replace_arguments(out, name, "");
}

void add_generic_name(struct strbuf *out, const char *name)
{
	replace_arguments(out, name, "<T>");
}

/* Is @text all of @name, or all that follows one of its separators outside generic arguments? */
static enum name_fit fit_ending(const char *name, const char *text)
{
	size_t length = strlen(name), wanted = strlen(text);
	enum name_fit fit = FIT_CLASS;
	const char *end;

	if (!wanted || wanted > length)
		return FIT_NONE;
	end = name + length - wanted;
	if (end > name && !is_separator(end[-1]))
		return FIT_NONE;
	while (name < end)
		name = *name == '<' ? skip_arguments(name) : name + 1;
	if (name != end)
		return FIT_NONE;
	for (; *text; end++, text++) {
		if (*end == *text || (*text == '.' && is_separator(*end)))
			continue;
		if (tolower((u8)*end) != tolower((u8)*text))
			return FIT_NONE;
		fit = FIT_CLASS_ANY_CASE;
	}
	return fit;
}

/* Is @text @name with any runs of characters replaced by an ellipsis? */
static bool fits_elided(const char *name, const char *text)
{
	for (bool first = true;; first = false) {
		const char *gap = strstr(text, ELLIPSIS), *found;

		if (!gap)
			return first ? !strcmp(name, text) : ends_with(name, text);
		found = memmem(name, strlen(name), text, gap - text);
		if (!found || (first && found != name))
			return false;
		name = found + (gap - text);
		text = gap + strlen(ELLIPSIS);
	}
}

/* As a terminal shows it, where generic arguments may also have lost their namespaces. */
static bool fits_shortened(const char *name, const char *text)
{
	size_t outer = strcspn(name, "<");
	struct strbuf shorter = {};
	bool fits;

	strbuf_add(&shorter, name, outer);
	add_short_name(&shorter, name + outer);
	fits = fits_elided(name, text) || fits_elided(strbuf_text(&shorter), text);
	strbuf_free(&shorter);
	return fits;
}

enum name_fit name_fit(const char *name, const char *text)
{
	struct strbuf bare = {}, brief = {};
	enum name_fit fit = strcasestr(name, text) ? FIT_PART : FIT_NONE;

	if (!strcmp(name, text))
		return FIT_WHOLE;
	if ((strchr(text, '<') || strstr(text, ELLIPSIS)) && fits_shortened(name, text))
		return FIT_CLASS;
	fit = MAX(fit, fit_ending(name, text));
	if (strchr(name, '<')) {
		add_bare_name(&bare, name);
		add_short_name(&brief, name);
		fit = MAX(fit, fit_ending(strbuf_text(&bare), text));
		fit = MAX(fit, fit_ending(strbuf_text(&brief), text));
		strbuf_free(&bare);
		strbuf_free(&brief);
	}
	return fit;
}

bool name_has_prefix(const char *name, const char *const *prefixes)
{
	for (; prefixes && *prefixes; prefixes++)
		if (starts_with(name, *prefixes))
			return true;
	return false;
}

bool name_is_library(const struct heap *heap, const char *name)
{
	return name_has_prefix(name, heap->runtime.ops->libraries);
}

bool name_is_any_library(const char *name)
{
	registry_for_each(runtime, runtime_ops)
		if (name_has_prefix(name, runtime->libraries))
			return true;
	return false;
}

bool app_is_given(const struct heap *heap)
{
	return heap->target->spec.apps[0];
}

bool app_covers(const struct heap *heap, const char *name)
{
	return name_has_prefix(name, heap->target->spec.apps);
}

bool type_is_programs(struct heap *heap, struct type *type)
{
	const struct runtime_ops *ops = type->runtime->ops;

	if (!type->origin_known && (!type->elem_size || type->flags & TYPE_HAS_TAIL) &&
	    !(type->flags & TYPE_FREE))
		type->is_programs = app_covers(heap, type_name(heap, type)) ||
				    (ops->type_is_programs && ops->type_is_programs(heap, type));
	type->origin_known = true;
	return type->is_programs;
}

bool place_is_in_executable(struct heap *heap, const struct place *place)
{
	const struct module *executable = module_main(heap->target);

	return !app_is_given(heap) && executable && place->module &&
	       !strcmp(place->module, executable->name) && *place->function != '_' &&
	       !starts_with(place->function, "std::");
}

bool method_is_programs(struct heap *heap, const struct place *place)
{
	if (!place->function)
		return false;
	for_each_runtime(runtime, heap)
		if (runtime->ops->method_is_programs &&
		    runtime->ops->method_is_programs(heap, place))
			return true;
	return app_covers(heap, place->function);
}
