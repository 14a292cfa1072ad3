/* The names of types, from the image's own metadata. They are spelled as for CoreCLR. */
#include "plugins/runtimes/nativeaot/aot.h"

#define MAX_SECTION_SIZE (256 * MiB)

struct naming {
	struct aot *aot;
	struct strbuf *out;
	size_t start;
	u32 depth;
};

struct instantiation {
	struct naming *naming;
	const struct aot_table *table;
};

/* In one piece, from the dump or from the file. */
static struct cursor section_bytes(struct aot *aot, enum aot_section which)
{
	struct range range = aot->sections[which];
	u64 size = range.end - range.start;
	struct target *target = aot->clr.target;
	struct cursor bytes = target_view(target, range.start, size);
	u8 *copy;

	if (bytes.failed || bytes.len == size)
		return bytes;
	if (size > MAX_SECTION_SIZE || range.start < aot->base || range.end > aot->clr.data.end)
		return cursor_make(NULL, 0);
	copy = arena_alloc(&aot->clr.arena, size);
	return cursor_make(target_read(target, range.start, copy, size) ? copy : NULL, size);
}

static void warn_of_metadata(struct aot *aot)
{
	struct target *target = aot->clr.target;

	if (module_file(target, aot->clr.library))
		target_warn(target, "the metadata of %s is damaged, so some names are missing",
			    aot->clr.library->name);
}

static void add_token(void *context, u32 index, u32 token)
{
	struct aot *aot = context;
	struct reader r = clr_reader(&aot->clr);
	u64 table =
		read_relative(&r, aot->sections[SECTION_TYPE_TABLES].start + index * sizeof(u32));
	struct aot_table read;

	if (r.failed || !aot_table_read(aot, table, &read))
		return;
	*hashmap_slot(&aot->tokens, table) = token;
	if (read.element == AOT_SYSTEM_ARRAY)
		aot->array_table = table;
}

void aot_read_maps(struct aot *aot)
{
	if (aot->maps_read)
		return;
	aot->maps_read = true;
	if (!aot_metadata_open(&aot->metadata, section_bytes(aot, SECTION_METADATA),
			       aot->layout->kind_bits) ||
	    !aot_read_type_map(section_bytes(aot, SECTION_TYPE_MAP), add_token, aot))
		warn_of_metadata(aot);
}

static void add_method(void *context, s64 code, u32 owner, u32 name)
{
	struct aot *aot = context;

	vec_push(&aot->methods, (struct aot_method){ aot->sections[SECTION_METHOD_MAP].start + code,
						     owner, name });
}

/* A program that was built without stack traces has none. */
void aot_read_methods(struct aot *aot)
{
	const struct range *map = &aot->sections[SECTION_METHOD_MAP];

	if (aot->methods_read)
		return;
	aot->methods_read = true;
	aot_read_maps(aot);
	if (map->start < map->end &&
	    !aot_read_method_map(section_bytes(aot, SECTION_METHOD_MAP), add_method, aot))
		warn_of_metadata(aot);
	vec_sort(&aot->methods, compare_u64);
}

const struct aot_definition *aot_definition(struct aot *aot, u32 token)
{
	struct strbuf name = {}, assembly = {};
	void **known = hashmap_find_pointer(&aot->definitions, token);
	struct aot_definition *found = NULL;
	struct arena *arena = &aot->clr.arena;

	if (known)
		return *known;
	if (aot_metadata_type(&aot->metadata, token, &name, &assembly)) {
		found = arena_alloc(arena, sizeof(*found));
		found->name = arena_strdup(arena, strbuf_text(&name));
		found->assembly = arena_strdup(arena, strbuf_text(&assembly));
	}
	strbuf_free(&name);
	strbuf_free(&assembly);
	*hashmap_pointer_slot(&aot->definitions, token) = found;
	return found;
}

const struct aot_definition *aot_table_definition(struct aot *aot, const struct aot_table *table)
{
	const u64 *token;

	aot_read_maps(aot);
	token = hashmap_find(&aot->tokens, table->definition ?: table->address);
	return token ? aot_definition(aot, *token) : NULL;
}

static void add_table(struct naming *n, u64 address);

static bool add_argument(void *context, u32 index)
{
	struct instantiation *of = context;
	struct naming *n = of->naming;

	add_table(n, aot_table_argument(n->aot, of->table, index));
	return n->out->len - n->start <= CLR_MAX_NAME_SIZE;
}

/* The types that the runtime itself knows need no metadata. */
static const char *system_name(const struct aot *aot, const struct aot_table *table)
{
	static const char *const numbers[] = { "Boolean", "Char",    "SByte",  "Byte",	"Int16",
					       "UInt16",  "Int32",   "UInt32", "Int64", "UInt64",
					       "IntPtr",  "UIntPtr", "Single", "Double" };
	struct aot_table parent, above;

	if (table->base_size == CLR_STRING_SIZE)
		return "String";
	if (!table->related && table->base_size == CLR_MIN_OBJECT)
		return "Object";
	/* An enum has the element type of its numbers, but lies one step further from Object. */
	if (table->element >= AOT_BOOLEAN && table->element <= AOT_DOUBLE &&
	    aot_table_read(aot, table->related, &parent) &&
	    aot_table_read(aot, parent.related, &above) && !above.related)
		return numbers[table->element - AOT_BOOLEAN];
	return NULL;
}

static void add_named(struct naming *n, const struct aot_table *table)
{
	struct aot *aot = n->aot;
	const struct aot_definition *definition = aot_table_definition(aot, table);
	u64 own = table->definition ?: table->address;
	const char *known = definition ? NULL : system_name(aot, table);
	const struct aot_class *class = definition || known ? NULL : aot_class_of(aot, own);
	struct strbuf name = {};

	if (definition)
		strbuf_puts(&name, definition->name);
	else if (known)
		strbuf_printf(&name, "System.%s", known);
	else if (class)
		aot_demangle(aot, class->mangled, &name);
	else
		strbuf_printf(&name, "%s!type_%" PRIx64, aot->clr.library->name, own - aot->base);
	clr_add_instantiated(n->out, strbuf_text(&name), table->nr_arguments, add_argument,
			     &(struct instantiation){ n, table });
	strbuf_free(&name);
}

static void add_table(struct naming *n, u64 address)
{
	struct aot_table table;

	if (++n->depth > CLR_MAX_NAME_DEPTH || n->out->len - n->start > CLR_MAX_NAME_SIZE) {
		strbuf_puts(n->out, "...");
	} else if (!aot_table_read(n->aot, address, &table)) {
		strbuf_puts(n->out, "(unreadable type)");
	} else if (table.element == AOT_STATICS) {
		strbuf_puts(n->out, table.is_free ? "Free" : "(static fields)");
	} else if (table.element == AOT_FUNCTION_POINTER) {
		strbuf_puts(n->out, "delegate*");
	} else if (table.element >= AOT_ARRAY) {
		add_table(n, table.related);
		if (table.element <= AOT_VECTOR)
			clr_add_brackets(n->out, table.base_size);
		else
			strbuf_puts(n->out, table.element == AOT_POINTER ? "*" : "&");
	} else {
		add_named(n, &table);
	}
	n->depth--;
}

void aot_table_name(struct aot *aot, u64 table, struct strbuf *out)
{
	add_table(&(struct naming){ aot, out, out->len }, table);
}
