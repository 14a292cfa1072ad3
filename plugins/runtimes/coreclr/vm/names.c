/* The names of types and methods, as C# programmers and their debuggers spell them. */
#include "plugins/runtimes/coreclr/vm/table.h"

#define MAX_RANK 32

struct naming {
	struct clr *clr;
	struct strbuf *out;
	size_t start;
	u32 depth;
};

static const char *const primitive_names[] = {
	[ELEMENT_VOID] = "Void", [ELEMENT_BOOLEAN] = "Boolean", [ELEMENT_CHAR] = "Char",
	[ELEMENT_I1] = "SByte",	 [ELEMENT_U1] = "Byte",		[ELEMENT_I2] = "Int16",
	[ELEMENT_U2] = "UInt16", [ELEMENT_I4] = "Int32",	[ELEMENT_U4] = "UInt32",
	[ELEMENT_I8] = "Int64",	 [ELEMENT_U8] = "UInt64",	[ELEMENT_R4] = "Single",
	[ELEMENT_R8] = "Double", [ELEMENT_I] = "IntPtr",	[ELEMENT_U] = "UIntPtr",
};

const char *clr_primitive_name(u8 code)
{
	return code < ARRAY_SIZE(primitive_names) ? primitive_names[code] : NULL;
}

static void add_handle(struct naming *n, u64 handle);

static void add_arguments(struct strbuf *out, u32 first, u32 count, argument_adder *add,
			  void *context)
{
	for (u32 i = 0; i < count; i++) {
		strbuf_puts(out, i ? ", " : "<");
		if (!add(context, first + i))
			break;
	}
	if (count)
		strbuf_puts(out, ">");
}

/* In "Map`2+Node`1", each count takes its share of the arguments. */
void clr_add_instantiated(struct strbuf *out, const char *name, u32 count, argument_adder *add,
			  void *context)
{
	const char *mark;
	u32 first = 0;

	while (count && (mark = strchr(name, '`'))) {
		char *rest;
		u64 own = strtoul(mark + 1, &rest, 10);

		if (!own || own > count || (*rest && *rest != '+')) {
			strbuf_add(out, name, mark + 1 - name);
			name = mark + 1;
			continue;
		}
		strbuf_add(out, name, mark - name);
		add_arguments(out, first, own, add, context);
		first += own;
		count -= own;
		name = rest;
	}
	strbuf_puts(out, name);
	add_arguments(out, first, count, add, context);
}

struct instantiation {
	struct naming *naming;
	u64 arguments;
};

static bool add_argument(void *context, u32 index)
{
	struct instantiation *of = context;
	struct naming *n = of->naming;
	struct reader r = clr_reader(n->clr);

	add_handle(n, read_u64(&r, of->arguments + index * sizeof(u64)));
	return n->out->len - n->start <= CLR_MAX_NAME_SIZE;
}

/* The types that the runtime itself knows need no metadata. */
static const char *system_name(struct clr *clr, const struct table *table)
{
	struct reader r = clr_reader(clr);
	u8 code = table_is_primitive(table) ? table_element_type(&r, table) : 0;

	if (table->address == clr->string_table)
		return "String";
	if (table->address == clr_object_table(clr))
		return "Object";
	return clr_primitive_name(code);
}

static void add_definition(struct clr *clr, const struct table *table, struct strbuf *out)
{
	struct reader r = clr_reader(clr);
	struct clr_module *module = clr_module(clr, table_module(&r, clr, table));
	u32 token = MD_TOKEN(MD_TYPE_DEF, table_row(clr, table));
	const struct metadata *md = clr_metadata(clr, module);
	const char *known;

	if (md && metadata_type_name(md, token, out))
		return;
	known = system_name(clr, table);
	if (known)
		strbuf_printf(out, "System.%s", known);
	else
		strbuf_printf(out, "%s!type_%08x", clr_module_name(clr, module), token);
}

void clr_add_brackets(struct strbuf *out, u32 base_size)
{
	u32 rank = (base_size - CLR_MIN_OBJECT) / CLR_BYTES_PER_RANK;

	strbuf_puts(out, rank == 1 ? "[*" : "[");
	for (u32 i = 1; i < MIN(rank, MAX_RANK); i++)
		strbuf_puts(out, ",");
	strbuf_puts(out, "]");
}

static void add_array(struct naming *n, const struct table *table)
{
	add_handle(n, table->raw.element);
	clr_add_brackets(n->out, table->raw.base_size);
}

static void add_desc(struct naming *n, u64 desc)
{
	struct reader r = clr_reader(n->clr);
	u8 code = read_u8(&r, desc);

	if (code == ELEMENT_PTR || code == ELEMENT_BYREF) {
		add_handle(n, read_u64(&r, desc + n->clr->layout->pointee));
		strbuf_puts(n->out, code == ELEMENT_PTR ? "*" : "&");
	} else {
		strbuf_puts(n->out, code == ELEMENT_FNPTR ? "delegate*" : "T");
	}
}

/* A continuation is named after its layout: the size of its own data, and its references there. */
static void add_continuation(struct naming *n, const struct table *table)
{
	const struct type *type = heap_type(n->clr->heap, table->address);
	struct reader r = clr_reader(n->clr);
	u32 inherited = read_u32(&r, table->raw.parent + offsetof(struct raw_table, base_size));
	u32 start = inherited - CLR_HEADER_SIZE;

	strbuf_printf(n->out, "Continuation_%u", table->raw.base_size - inherited);
	for (u32 i = 0; type && i < type->nr_refs; i++)
		if (type->refs[i].offset >= start)
			strbuf_printf(n->out, "_%u_%u", type->refs[i].offset - start,
				      type->refs[i].count);
}

static void add_table(struct naming *n, const struct table *table)
{
	struct reader r = clr_reader(n->clr);
	struct strbuf name = {};
	struct instantiation of = { n };
	u32 count = table_arguments(&r, table, &of.arguments);

	add_definition(n->clr, table, &name);
	clr_add_instantiated(n->out, strbuf_text(&name), count, add_argument, &of);
	strbuf_free(&name);
}

static void add_handle(struct naming *n, u64 handle)
{
	struct table table;

	if (++n->depth > CLR_MAX_NAME_DEPTH || n->out->len - n->start > CLR_MAX_NAME_SIZE)
		strbuf_puts(n->out, "...");
	else if (handle == n->clr->free_table)
		strbuf_puts(n->out, "Free");
	else if (handle & HANDLE_IS_DESC)
		add_desc(n, handle - HANDLE_IS_DESC);
	else if (!table_read(n->clr, handle, &table))
		strbuf_puts(n->out, n->clr->salvage ? "(lost type)" : "(unreadable type)");
	else if (table_is_array(&table))
		add_array(n, &table);
	else if (table.borrowed_class)
		add_continuation(n, &table);
	else
		add_table(n, &table);
	n->depth--;
}

void clr_type_name(struct clr *clr, u64 handle, struct strbuf *out)
{
	add_handle(&(struct naming){ clr, out, out->len }, handle);
}

void clr_method_name(struct clr *clr, u64 table, u32 row, struct strbuf *out)
{
	struct clr_module *module = clr_table_module(clr, table);
	const struct metadata *md = module ? clr_metadata(clr, module) : NULL;
	const char *name = md ? metadata_string(md, MD_METHOD_DEF, row, METHOD_DEF_NAME) : NULL;

	clr_type_name(clr, table, out);
	if (name)
		strbuf_printf(out, ".%s", name);
	else
		strbuf_printf(out, ".method_%08x", MD_TOKEN(MD_METHOD_DEF, row));
}
