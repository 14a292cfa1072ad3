/* The names of frames and code, from the runtime or else from DWARF and symbols. */
#include "inspector/dwarf/scopes.h"
#include "inspector/dwarf/symbols.h"
#include "inspector/target/disasm.h"
#include "inspector/unwind/unwinder.h"

#define MAX_LINKAGE_INSNS 6

struct place_list {
	u32 len;
	struct place places[];
};

static const char *module_name_at(struct target *target, u64 address)
{
	const struct debug_file *file = debug_file_at(target, address);
	const struct module *module = module_at(target, address);

	return file ? file->name : module ? module->name : NULL;
}

static struct place_list *look_up_places(struct target *target, u64 address)
{
	struct place places[MAX_PLACES] = { { .module = module_name_at(target, address) } };
	struct place_list *list;
	struct code_range code;
	struct scopes scopes;
	u32 len = scopes_at(target, address, &scopes) ? scopes_places(&scopes, places) : 1;

	if (!places[len - 1].function && code_find(target, address, &code))
		places[len - 1].function = code.name;
	list = arena_alloc(&target->arena, sizeof(*list) + len * sizeof(*places));
	list->len = len;
	memcpy(list->places, places, len * sizeof(*places));
	return list;
}

static u32 native_places(struct target *target, u64 address, struct place *places)
{
	void **cached = hashmap_pointer_slot(&unwinder_get(target)->places, address_key(address));
	const struct place_list *list;

	if (!*cached)
		*cached = look_up_places(target, address);
	list = *cached;
	memcpy(places, list->places, list->len * sizeof(*places));
	return list->len;
}

u32 frame_places(struct target *target, const struct frame *frame, struct place *places)
{
	const struct unwinder *unwinder = unwinder_get(target);
	u32 count;

	if (!(frame->flags & FRAME_RUNTIME))
		return native_places(target, frame_site(frame), places);
	memset(places, 0, MAX_PLACES * sizeof(*places));
	count = unwinder->ops->describe(unwinder->context, frame, places);
	return MAX(count, 1);
}

const char *frame_function(struct target *target, const struct frame *frame)
{
	struct place places[MAX_PLACES], *outer;
	struct code_range code;

	/* Symbols suffice, and a library's DWARF can take long to unpack. */
	if (!(frame->flags & FRAME_RUNTIME))
		return code_find(target, frame_site(frame), &code) && code.name ?
			       code.name :
			       module_name_at(target, frame_site(frame)) ?: "unknown code";
	outer = &places[frame_places(target, frame, places) - 1];
	return outer->function ?: outer->module ?: "generated code";
}

bool code_find(struct target *target, u64 address, struct code_range *code)
{
	const struct unwinder *unwinder = unwinder_get(target);
	const struct symbol *symbol;

	if (unwinder->ops && unwinder->ops->find_code &&
	    unwinder->ops->find_code(unwinder->context, address, code))
		return true;
	symbol = symbol_at(target, address);
	if (!symbol || !symbol->code)
		return false;
	*code = (struct code_range){ symbol->start, symbol->start + symbol->size, symbol->name };
	return true;
}

/* If @address is an entry of a procedure linkage table: the word that it jumps through. Else 0. */
static u64 linkage_slot(struct target *target, u64 address)
{
	struct built_addresses built = {};
	struct insn insn;
	const struct operand *to = &insn.operands[0];

	for (u32 i = 0; i < MAX_LINKAGE_INSNS && !insn_decode(target, address, &insn); i++) {
		bool resolved = insn_resolve(target->arch, &built, &insn);

		if (insn.kind == INSN_JUMP)
			return to->kind == OPERAND_MEMORY && to->reg == NO_REG &&
					       to->index == NO_REG
				       ? to->value
				       : 0;
		if (!resolved && insn.kind != INSN_NOP && insn.kind != INSN_PAGE)
			break;
		address += insn.size;
	}
	return 0;
}

const char *code_callee(struct target *target, u64 address)
{
	const struct unwinder *unwinder = unwinder_get(target);
	const char *name = NULL;
	struct code_range code;
	u64 slot, pointer;

	if (unwinder->ops && unwinder->ops->name_callee)
		name = unwinder->ops->name_callee(unwinder->context, address);
	if (name)
		return name;
	if (code_find(target, address, &code))
		return code.name;
	slot = linkage_slot(target, address) ?: address;
	name = symbol_imported_at(target, slot);
	if (!name && target_read(target, slot, &pointer, sizeof(pointer)) &&
	    code_find(target, pointer, &code) && code.start == pointer)
		name = code.name;
	return name;
}
