/* The types that the C# compiler makes for lambdas, async methods and iterators. */
#include "inspector/diagnosis/library.h"
#include "inspector/heap/type_names.h"

/* A local that lives across an await is "<rows>5__2", and `this` is "<>4__this". */
static void add_variable(struct strbuf *out, const char *field)
{
	size_t length = *field == '<' ? strcspn(field + 1, ">") : 0;

	if (length)
		strbuf_add(out, field + 1, length);
	else if (ends_with(field, "__this"))
		strbuf_puts(out, "this");
	else
		strbuf_puts(out, *field == '<' ? "a temporary" : field);
}

/* Append the class that the programmer wrote, and return the rest of @type. */
static const char *add_outer_class(struct strbuf *out, const char *type)
{
	const char *rest = strstr(type, "+<") ?: type + strlen(type);
	struct strbuf outer = {};

	strbuf_add(&outer, type, rest - type);
	add_generic_name(out, strbuf_text(&outer));
	strbuf_free(&outer);
	return rest;
}

static void name_captured(struct strbuf *out, const char *type, const char *field)
{
	add_variable(out, field);
	strbuf_puts(out, ", captured in ");
	add_outer_class(out, type);
}

/* The state of "A.Run" is "A+<Run>d__3", and that of a lambda in it "A+<>c+<<Run>b__0_1>d". */
static void name_local(struct strbuf *out, const char *type, const char *field)
{
	const char *method;

	add_variable(out, field);
	strbuf_puts(out, " in ");
	method = add_outer_class(out, type);
	if (starts_with(method, "+<>"))
		method = strstr(method + 1, "+<") ?: "";
	method += strspn(method, "+<");
	strbuf_printf(out, ".%.*s()", (int)strcspn(method, ">"), method);
}

static const struct library_type csharp_compiler[] = {
	{ "*>d__", TRAIT_CLOSURE | TRAIT_CALL, .name_variable = name_local },
	{ "*+<<", TRAIT_CLOSURE | TRAIT_CALL, .name_variable = name_local },
	{ "*<>c__DisplayClass", TRAIT_CLOSURE, .name_variable = name_captured },
	{ "System.Runtime.CompilerServices.AsyncTaskMethodBuilder+AsyncStateMachineBox",
	  TRAIT_CALL | TRAIT_REGISTRY },
	{ "System.Runtime.CompilerServices.PoolingAsyncValueTaskMethodBuilder+StateMachineBox",
	  TRAIT_CALL | TRAIT_REGISTRY },
};
REGISTER_LIBRARY(csharp_compiler);
