/*
 * Managed code. Each method and funclet has ordinary call-frame information, whose entry points to a
 * record of the runtime's, its LSDA. A funclet's leads to its method's, which ends with the GCInfo.
 */
#include "inspector/dwarf/symbols.h"
#include "plugins/runtimes/nativeaot/aot.h"

/* In .eh_frame_hdr: the version and the encodings that every linker uses, and then a sorted table. */
#define INDEX_FORMAT 0x3b031b01
#define INDEX_COUNT  8
#define INDEX_TABLE  12

/* An entry of .eh_frame, as the compiler writes it. */
#define ENTRY_START	 8
#define ENTRY_SIZE	 12
#define ENTRY_EXTRA_SIZE 16
#define ENTRY_LSDA	 17

/* The first byte of an LSDA. */
#define KIND_MASK      0x03u
#define KIND_HANDLER   0x01u
#define HAS_CLAUSES    0x04u
#define HAS_EXTRA_DATA 0x10u

/* The compiler gives this line to code that has none. */
#define HIDDEN_LINE 0xfeefee

/* The address of the entry of .eh_frame that may cover @address. */
static u64 find_entry(struct reader *r, const struct aot *aot, u64 address)
{
	const Elf64_Phdr *header = elf_image_header(&aot->file->image, PT_GNU_EH_FRAME);
	u64 index = header ? aot->file->image.bias + header->p_vaddr : 0;
	u64 low = 0, high = read_u32(r, index + INDEX_COUNT);

	r->failed |= read_u32(r, index) != INDEX_FORMAT;
	while (low < high && !r->failed) {
		u64 middle = (low + high) / 2;

		if (index + (s32)read_u32(r, index + INDEX_TABLE + middle * sizeof(u64)) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	r->failed |= !low;
	return index + (s32)read_u32(r, index + INDEX_TABLE + low * sizeof(u64) - sizeof(u32));
}

static bool read_code(struct aot *aot, u64 address, struct code *code)
{
	struct reader r = clr_reader(&aot->clr);
	u64 entry = find_entry(&r, aot, address), lsda = read_relative(&r, entry + ENTRY_LSDA);
	u32 flags = read_u8(&r, lsda);

	*code = (struct code){ .start = read_relative(&r, entry + ENTRY_START), .clauses = lsda };
	code->end = code->start + read_u32(&r, entry + ENTRY_SIZE);
	code->method_start = code->start;
	if (flags & KIND_MASK) {
		code->method_start -= (s32)read_u32(&r, lsda + 1 + sizeof(u32));
		lsda = read_relative(&r, lsda + 1);
		flags = read_u8(&r, lsda);
	}
	code->method = code->method_start;
	code->gcinfo =
		lsda + 1 + __builtin_popcount(flags & (HAS_CLAUSES | HAS_EXTRA_DATA)) * sizeof(u32);
	return read_u8(&r, entry + ENTRY_EXTRA_SIZE) == sizeof(u32) && !r.failed &&
	       address >= code->start && address < code->end && code->method >= aot->code.start &&
	       code->method <= code->start;
}

const struct code *aot_code_at(struct aot *aot, u64 address)
{
	void **known;
	struct code code;

	if (address < aot->code.start || address >= aot->code.end)
		return NULL;
	known = hashmap_pointer_slot(&aot->codes, address);
	if (!*known && read_code(aot, address, &code))
		*known = arena_copy(&aot->clr.arena, &code, sizeof(code));
	return *known;
}

bool aot_code_gcinfo(struct heap *heap, const struct code *code, struct gcinfo *info)
{
	return gcinfo_parse(info, target_view(heap->target, code->gcinfo, GCINFO_MAX_SIZE),
			    heap->target->arch, aot_of(heap)->layout->gcinfo_version);
}

enum tristate aot_funclet_is_handler(struct heap *heap, const struct code *funclet)
{
	struct reader r = { heap->target };

	return (read_u8(&r, funclet->clauses) & KIND_MASK) == KIND_HANDLER ? YES : NO;
}

static bool add_parameter(void *context, u32 index)
{
	strbuf_printf(context, index ? "T%u" : "T", index + 1);
	return true;
}

static u32 count_parameters(const char *name)
{
	u64 count = 0;

	while ((name = strchr(name, '`')))
		count += (u8)strtoul(++name, NULL, 10);
	return MIN(count, UINT8_MAX);
}

/* Each of these appends the method's name and returns its assembly, or returns NULL. */

static const char *name_by_map(struct aot *aot, u64 start, struct strbuf *name)
{
	const struct aot_definition *owner;
	const struct aot_method *method;
	size_t after;

	aot_read_methods(aot);
	after = vec_upper_bound(&aot->methods, start, start);
	method = after ? &aot->methods.items[after - 1] : NULL;
	owner = method && method->start == start ? aot_definition(aot, method->owner) : NULL;
	if (!owner)
		return NULL;
	clr_add_instantiated(name, owner->name, count_parameters(owner->name), add_parameter, name);
	strbuf_puts(name, ".");
	aot_metadata_string(&aot->metadata, method->name, name);
	return owner->assembly;
}

/* A function is declared within its class, so that is the last one before the declaration. */
static const char *name_by_dwarf(struct aot *aot, u64 start, struct strbuf *name)
{
	const struct aot_debug *debug = aot_dwarf(aot);
	size_t after = vec_upper_bound(&debug->functions, start, start), class;
	const struct aot_function *function = after ? &debug->functions.items[after - 1] : NULL;
	const char *assembly;
	Dwarf_Die die;

	if (!function || function->start != start)
		return NULL;
	class = vec_upper_bound(&debug->class_dies, offset, function->declaration);
	if (!class || !dwarf_offdie(debug->dwarf, function->declaration, &die) ||
	    !dwarf_diename(&die))
		return NULL;
	assembly = aot_demangle(aot, debug->class_dies.items[class - 1].class->mangled, name);
	strbuf_printf(name, ".%s", dwarf_diename(&die));
	return assembly;
}

const struct place *aot_method(struct aot *aot, const struct code *code)
{
	struct place *place = hashmap_pointer(&aot->places, code->method);
	struct arena *arena = &aot->clr.heap->arena;
	const struct symbol *symbol;
	struct strbuf name = {};
	const char *assembly;

	if (place)
		return place;
	place = arena_alloc(arena, sizeof(*place));
	*hashmap_pointer_slot(&aot->places, code->method) = place;
	assembly = name_by_map(aot, code->method, &name) ?: name_by_dwarf(aot, code->method, &name);
	symbol = name.len ? NULL : symbol_at(aot->clr.target, code->method);
	if (symbol)
		assembly = aot_demangle_method(aot, symbol->name, &name);
	else if (!name.len)
		strbuf_printf(&name, "%s!method_%" PRIx64, aot->clr.library->name,
			      code->method - aot->base);
	place->function = strbuf_keep(&name, arena);
	place->module = assembly ? arena_printf(arena, "%s.dll", assembly) : NULL;
	return place;
}

/* All managed code is one line sequence, so a method without lines would get its neighbour's. */
static void find_line(struct aot *aot, const struct code *code, u64 address, struct place *place)
{
	struct aot_debug *debug = aot_dwarf(aot);
	u64 bias = aot->file->image.bias;
	Dwarf_Line *row = debug->dwarf ? dwarf_getsrc_die(&debug->unit, address - bias) : NULL;
	Dwarf_Addr start;
	int line;

	if (!row || dwarf_lineaddr(row, &start) || start + bias < code->method_start ||
	    dwarf_lineno(row, &line) || line <= 0 || line == HIDDEN_LINE)
		return;
	place->file = dwarf_linesrc(row, NULL, NULL);
	place->line = line;
}

struct place aot_place_at(struct clr *clr, u64 address)
{
	struct aot *aot = aot_from(clr);
	const struct code *code = aot_code_at(aot, address);
	struct place *place = code ? hashmap_pointer(&aot->lines, address) : NULL;

	if (!code)
		return (struct place){ .module = clr->library->name };
	if (!place) {
		place = arena_copy(&clr->arena, aot_method(aot, code), sizeof(*place));
		find_line(aot, code, address, place);
		*hashmap_pointer_slot(&aot->lines, address) = place;
	}
	return *place;
}
