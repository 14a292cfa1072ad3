/*
 * A mangled name is an assembly and a type, with '_' for all punctuation, and then any arguments:
 * "Shop_Shop_Map_2_Node<Int32__String>". To put the punctuation back, all names in the metadata are
 * mangled and looked up. Of a class that is not there, the longest known beginning is restored.
 */
#include <ctype.h>

#include "plugins/runtimes/nativeaot/aot.h"

#define CORELIB "System.Private.CoreLib"
#define PRIVATE "System.Private."

#define MAX_MANGLED   (8 * KiB)
#define MAX_ARGUMENTS 32

/* These have no assembly and no namespace in their mangled names. */
static const char *const short_names[] = {
	"Object", "String", "Void",   "Boolean", "Char",    "Int16",  "UInt16", "Int32",
	"UInt32", "Int64",  "UInt64", "IntPtr",	 "UIntPtr", "Single", "Double",
};

static const struct wrapper {
	const char *mangled, *suffix;
} wrappers[] = {
	{ "__Array<", "[]" }, { "__Pointer<", "*" }, { "__ByRef<", "&" }, { "__MDArray<" }
};

struct parser {
	struct aot *aot;
	const char *at;
	u32 depth;
	bool in_method; /* the outermost class is followed by "__" and a method */
};

/* A character that is not ASCII becomes one '_' too. */
static void add_mangled(struct strbuf *out, const char *name, size_t len)
{
	for (size_t i = 0; i < len; i++)
		if ((name[i] & 0xc0) != 0x80)
			strbuf_add(out, isascii(name[i]) && isalnum(name[i]) ? &name[i] : "_", 1);
}

static void add_entry(struct aot *aot, const char *mangled, struct aot_definition definition)
{
	struct strmap_entry *entry = strmap_add(&aot->mangled, mangled);
	const struct aot_definition *known = entry->pointer;

	if (!known || (known->is_namespace && !definition.is_namespace))
		entry->pointer = arena_copy(&aot->clr.arena, &definition, sizeof(definition));
}

/* Add the class, and all that it lies in: other classes, namespaces and the assembly. */
static void add_definition(struct aot *aot, const struct aot_definition *definition,
			   struct strbuf *key)
{
	const char *assembly = definition->assembly, *name = definition->name;
	size_t start;

	key->len = 0;
	if (starts_with(assembly, PRIVATE)) {
		strbuf_puts(key, "S_P_");
		assembly += strlen(PRIVATE);
	}
	add_mangled(key, assembly, strlen(assembly));
	start = key->len;
	for (size_t len = strlen(name);; len--) {
		bool is_class = len && (!name[len] || name[len] == '+');

		if (len && !is_class && name[len] != '.')
			continue;
		key->len = start;
		strbuf_puts(key, len ? "_" : "");
		add_mangled(key, name, len);
		if (!is_class && strmap_find(&aot->mangled, strbuf_text(key)))
			break;
		add_entry(aot, strbuf_text(key),
			  (struct aot_definition){
				  arena_printf(&aot->clr.arena, "%.*s", (int)len, name),
				  definition->assembly, !is_class });
		if (!len)
			break;
	}
}

static void list_definitions(struct aot *aot)
{
	struct strbuf key = {};

	for (size_t i = 0; i < ARRAY_SIZE(short_names); i++)
		add_entry(aot, short_names[i],
			  (struct aot_definition){
				  arena_printf(&aot->clr.arena, "System.%s", short_names[i]),
				  CORELIB });
	add_entry(aot, "Int8", (struct aot_definition){ "System.SByte", CORELIB });
	add_entry(aot, "UInt8", (struct aot_definition){ "System.Byte", CORELIB });
	add_entry(aot, "System___Canon", (struct aot_definition){ "System.__Canon", CORELIB });
	aot_read_methods(aot);
	hashmap_for_each(slot, &aot->tokens)
		aot_definition(aot, slot->value);
	vec_for_each(method, &aot->methods)
		aot_definition(aot, method->owner);
	hashmap_for_each(slot, &aot->definitions)
		if (slot->pointer)
			add_definition(aot, slot->pointer, &key);
	strbuf_free(&key);
}

static const struct aot_definition *look_up(const struct parser *p, size_t len)
{
	const struct strmap_entry *entry = strmap_find_bytes(&p->aot->mangled, p->at, len);

	return entry ? entry->pointer : NULL;
}

/* "__" separates generic arguments, but can also occur within a name. */
static size_t name_length(const struct parser *p)
{
	size_t all = strcspn(p->at, "<>,"), guess = all;

	for (size_t len = all; len && (p->depth || p->in_method); len--) {
		const struct aot_definition *known;

		if (len < all && !starts_with(p->at + len, "__"))
			continue;
		known = look_up(p, len);
		if (known && !known->is_namespace &&
		    (len == all || !p->depth || p->at[len + 2] != '_'))
			return len;
		if (len < all && isalpha((u8)p->at[len + 2]) && p->at[len - 1] != '_')
			guess = len;
	}
	return guess;
}

/* The rest of a class that the metadata lacks: "Cache_1" is Cache`1, and "__c" the compiler's <>c. */
static void add_rest(struct strbuf *out, const char *rest, size_t len, bool is_generic)
{
	const char *last = memrchr(rest, '_', len);

	if (len > 2 && starts_with(rest, "__")) {
		strbuf_printf(out, "<>%.*s", (int)len - 2, rest + 2);
		return;
	}
	strbuf_add(out, rest, len);
	if (is_generic && last && isdigit((u8)last[1]))
		out->items[out->len - (rest + len - last)] = '`';
}

static const char *add_class(struct parser *p, struct strbuf *out)
{
	size_t len = name_length(p), known = len;
	const struct aot_definition *outer = look_up(p, len);

	if (outer && outer->is_namespace)
		outer = NULL;
	while (!outer && known > 1)
		if (p->at[--known] == '_')
			outer = look_up(p, known);
	if (!outer) {
		strbuf_add(out, p->at, len);
	} else {
		strbuf_puts(out, outer->name);
		if (known < len && *outer->name)
			strbuf_puts(out, outer->is_namespace ? "." : "+");
		if (known < len)
			add_rest(out, p->at + known + 1, len - known - 1, p->at[len] == '<');
	}
	p->at += len;
	return outer ? outer->assembly : NULL;
}

static bool take(struct parser *p, const char *text)
{
	bool found = starts_with(p->at, text);

	p->at += found ? strlen(text) : 0;
	return found;
}

static const char *add_type(struct parser *p, struct strbuf *out);

static void add_inner(struct parser *p, struct strbuf *out)
{
	if (++p->depth > CLR_MAX_NAME_DEPTH) {
		strbuf_puts(out, "...");
		p->at = "";
	} else {
		add_type(p, out);
	}
	p->depth--;
}

static void add_wrapped(struct parser *p, const struct wrapper *wrapper, struct strbuf *out)
{
	add_inner(p, out);
	if (wrapper->suffix)
		strbuf_puts(out, wrapper->suffix);
	else if (take(p, ","))
		clr_add_brackets(out,
				 CLR_MIN_OBJECT + strtoul(p->at, NULL, 10) * CLR_BYTES_PER_RANK);
	p->at += strspn(p->at, "0123456789");
	take(p, ">");
}

struct arguments {
	struct strbuf *out;
	struct strbuf names[MAX_ARGUMENTS];
};

static bool add_argument(void *context, u32 index)
{
	struct arguments *arguments = context;

	strbuf_puts(arguments->out, strbuf_text(&arguments->names[index]));
	return true;
}

static const char *add_type(struct parser *p, struct strbuf *out)
{
	struct arguments arguments = { out };
	struct strbuf name = {};
	const char *assembly;
	u32 count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(wrappers); i++) {
		if (take(p, wrappers[i].mangled)) {
			add_wrapped(p, &wrappers[i], out);
			return NULL;
		}
	}
	assembly = add_class(p, &name);
	while (count < MAX_ARGUMENTS && take(p, count ? "__" : "<"))
		add_inner(p, &arguments.names[count++]);
	if (count)
		take(p, ">");
	clr_add_instantiated(out, strbuf_text(&name), count, add_argument, &arguments);
	while (count--)
		strbuf_free(&arguments.names[count]);
	strbuf_free(&name);
	return assembly;
}

static const char *parse(struct parser *p, struct strbuf *out)
{
	if (strnlen(p->at, MAX_MANGLED) == MAX_MANGLED) {
		strbuf_printf(out, "%.200s...", p->at);
		return NULL;
	}
	if (!p->aot->mangled.entries.len)
		list_definitions(p->aot);
	return add_type(p, out);
}

const char *aot_demangle(struct aot *aot, const char *mangled, struct strbuf *out)
{
	return parse(&(struct parser){ aot, mangled }, out);
}

const char *aot_demangle_method(struct aot *aot, const char *symbol, struct strbuf *out)
{
	struct parser p = { aot, symbol, .in_method = true };
	size_t start = out->len;
	const char *assembly = ends_with(symbol, AOT_STARTUP) ? NULL : parse(&p, out);

	if (!assembly || !take(&p, "__")) {
		out->len = start;
		strbuf_puts(out, symbol);
		return NULL;
	}
	if (!strcmp(p.at, "_cctor") || starts_with(p.at, "_ctor"))
		strbuf_puts(out, p.at[2] == 'c' ? "..cctor" : "..ctor");
	else
		strbuf_printf(out, ".%.*s", (int)strcspn(p.at, "<"), p.at);
	return assembly;
}
