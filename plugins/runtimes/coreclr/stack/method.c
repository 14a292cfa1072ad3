/* A MethodDesc lies in a chunk, which has the method table and the high bits of the metadata row. */
#include "plugins/runtimes/coreclr/stack/internal.h"

#define METHOD_ROW	 0
#define METHOD_INDEX	 2 /* in words, from the end of the chunk's header */
#define METHOD_FLAGS	 6
#define METHOD_KIND_MASK 0x7u
#define METHOD_GENERIC	 5
#define METHOD_DYNAMIC	 7

#define CHUNK_TABLE	  0
#define CHUNK_ROW	  18
#define CHUNK_HEADER_SIZE 24

#define ROW_BITS 12

#define MAX_TYPE_ARGUMENTS 64
#define MAX_DYNAMIC_NAME   512

static void add_type_arguments(struct clr_stacks *stacks, u64 address, struct strbuf *name)
{
	struct reader r = stacks_reader(stacks);
	u64 arguments = read_u64(&r, address + stacks->layout->method.type_arguments);
	u32 count = read_u16(&r, address + stacks->layout->method.nr_type_arguments);

	if (!arguments || !count || count > MAX_TYPE_ARGUMENTS)
		return;
	for (u32 i = 0; i < count; i++) {
		strbuf_puts(name, i ? ", " : "<");
		clr_type_name(stacks->clr, read_u64(&r, arguments + i * sizeof(u64)), name);
	}
	strbuf_puts(name, ">");
}

/* The runtime's own stubs are dynamic methods too, but have no managed resolver. */
static void read_dynamic(struct clr_stacks *stacks, u64 address, struct method *method)
{
	const struct stack_layout *layout = stacks->layout;
	struct reader r = stacks_reader(stacks);
	u64 resolver = read_u64(&r, address + layout->method.resolver);
	char name[MAX_DYNAMIC_NAME];

	if (!target_read_string(r.target, read_u64(&r, address + layout->method.dynamic_name), name,
				sizeof(name)))
		strcpy(name, "(unnamed)");
	if (starts_with(name, "IL_STUB_")) {
		method->place.function = arena_strdup(&stacks->arena, name);
		return;
	}
	method->place.function = arena_printf(&stacks->arena, "DynamicClass.%s", name);
	method->emitted = true;
	method->resolver = read_u64(&r, read_u64(&r, resolver + layout->resolver_handle));
}

static void read_method(struct clr_stacks *stacks, u64 address, struct method *method)
{
	struct reader r = stacks_reader(stacks);
	u64 chunk = address - CHUNK_HEADER_SIZE - read_u8(&r, address + METHOD_INDEX) * sizeof(u64);
	u32 kind = read_u16(&r, address + METHOD_FLAGS) & METHOD_KIND_MASK;
	u32 high = read_u16(&r, chunk + CHUNK_ROW) % BIT(ROW_BITS);
	u32 low = read_u16(&r, address + METHOD_ROW) % BIT(ROW_BITS);
	struct clr_module *module;
	struct strbuf name = {};

	method->table = read_u64(&r, chunk + CHUNK_TABLE);
	if (r.failed || address % sizeof(u64))
		return;
	if (kind == METHOD_DYNAMIC) {
		read_dynamic(stacks, address, method);
		method->named = true;
		return;
	}
	module = clr_table_module(stacks->clr, method->table);
	if (!module)
		return;
	method->module = module;
	method->row = high << ROW_BITS | low;
	clr_method_name(stacks->clr, method->table, method->row, &name);
	if (kind == METHOD_GENERIC)
		add_type_arguments(stacks, address, &name);
	method->place.function = arena_strdup(&stacks->arena, strbuf_text(&name));
	method->place.module = clr_module_name(stacks->clr, module);
	method->named = clr_metadata(stacks->clr, module);
	strbuf_free(&name);
}

const struct method *clr_method(struct clr_stacks *stacks, u64 address)
{
	static const struct method none;
	struct method *method;
	void **slot;

	if ((s64)address <= 0)
		return &none;
	slot = hashmap_pointer_slot(&stacks->methods, address);
	if (*slot)
		return *slot;
	method = arena_alloc(&stacks->arena, sizeof(*method));
	*slot = method;
	read_method(stacks, address, method);
	return method;
}

const char *frame_method_name(struct clr_stacks *stacks, const struct frame *frame)
{
	const struct code *code = frame_code(frame);

	return (code ? clr_method(stacks, code->method)->place.function : NULL) ?: "";
}
