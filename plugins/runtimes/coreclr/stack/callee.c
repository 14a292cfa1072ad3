/* Calls between methods go through pointers and stubs, which the runtime makes from templates. */
#include "plugins/runtimes/coreclr/stack/internal.h"

#define MAX_HOPS 8

/* A precode begins with jmp [target], and that slot lies this far after it. */
#define PRECODE_JUMP "\xff\x25"
#define PRECODE_DATA (16 * KiB)

/* The hash table from the runtime's native functions to the methods that they implement. */
#define INTERNAL_BUCKETS  127
#define INTERNAL_NEXT	  0
#define INTERNAL_FUNCTION 8
#define INTERNAL_METHOD	  16
#define MAX_CHAIN	  64

enum operand {
	OPERAND_METHOD_SLOT, /* a displacement to where the MethodDesc is stored */
	OPERAND_TARGET_SLOT,
	OPERAND_DISPLACEMENT,
	OPERAND_ADDRESS,
};

/* The bytes before the operand, with '?' for any. The first template that matches counts. */
static const struct stub_template {
	const char *bytes;
	enum operand operand;
} templates[] = {
	/* The two kinds of precode: [jmp [target];] mov r10, [method] */
	{ "\xff\x25????\x4c\x8b\x15", OPERAND_METHOD_SLOT },
	{ "\x4c\x8b\x15", OPERAND_METHOD_SLOT },
	/* Call counting: mov rax, [cell]; dec word [rax]; jz counted; jmp [target] */
	{ "\x48\x8b\x05????\x66\xff\x08\x74\x06\xff\x25", OPERAND_TARGET_SLOT },
	{ "\xff\x25", OPERAND_TARGET_SLOT },
	{ "\xe9", OPERAND_DISPLACEMENT },
	/* A far jump, and an interface call that has met one type: mov rax, target */
	{ "\x48\xb8????????\x48\x39\x07\x48\xb8", OPERAND_ADDRESS },
	{ "\x48\xb8", OPERAND_ADDRESS },
};

static bool matches(const char *pattern, struct cursor code)
{
	for (; *pattern; pattern++) {
		if (cursor_u8(&code) != (u8)*pattern && *pattern != '?')
			return false;
	}
	return !code.failed;
}

/* Where the stub at @address leads: to code, or with *@is_method to a MethodDesc. 0 if it is none. */
static u64 follow_stub(struct clr_stacks *stacks, u64 address, bool *is_method)
{
	struct reader r = stacks_reader(stacks);

	for (const struct stub_template *t = templates; t < templates + ARRAY_SIZE(templates);
	     t++) {
		u64 size = strlen(t->bytes), operand = address + size, to;

		if (!matches(t->bytes, target_view(r.target, address, size)))
			continue;
		if (t->operand == OPERAND_ADDRESS)
			return read_u64(&r, operand);
		to = operand + sizeof(u32) + (s32)read_u32(&r, operand);
		*is_method = t->operand == OPERAND_METHOD_SLOT;
		return t->operand == OPERAND_DISPLACEMENT ? to : read_u64(&r, to);
	}
	return 0;
}

static const char *name_entry_point(struct clr_stacks *stacks, u64 address)
{
	bool is_method = false;

	for (int hop = 0; hop < MAX_HOPS && address; hop++) {
		const struct code *code = code_at(stacks, address);

		if (code && code->start != address)
			return NULL;
		if (code)
			return clr_method(stacks, code->method)->place.function;
		if (!code_is_generated(stacks, address))
			return internal_call_name(stacks, address);
		address = follow_stub(stacks, address, &is_method);
		if (is_method)
			return clr_method(stacks, address)->place.function;
	}
	return NULL;
}

/*
 * Compiled code calls through the target slot of the callee's precode. That may lead to a call
 * counting stub, which createdump leaves out of a heap dump, but the precode names the method too.
 */
static const char *name_precode_slot(struct clr_stacks *stacks, u64 slot)
{
	struct reader r = stacks_reader(stacks);
	u64 precode = slot - PRECODE_DATA, operand = precode + strlen(PRECODE_JUMP);

	if (!matches(PRECODE_JUMP, target_view(r.target, precode, operand - precode)) ||
	    operand + sizeof(u32) + read_u32(&r, operand) != slot)
		return NULL;
	return name_entry_point(stacks, precode);
}

/* A segment's flags cannot tell code from pointers: createdump merges the two. */
const char *callee_name(struct clr_stacks *stacks, u64 address)
{
	struct reader r = stacks_reader(stacks);

	return name_entry_point(stacks, address) ?: name_entry_point(stacks, read_u64(&r, address)) ?: name_precode_slot(stacks, address);
}

/* The table's slot in g_dacTable differs between builds, but only the right one has the entry. */
const char *internal_call_name(struct clr_stacks *stacks, u64 address)
{
	struct reader r = stacks_reader(stacks);

	if (module_at(r.target, address) != stacks->clr->library)
		return NULL;
	for (u32 slot = 0; slot < CLR_MAX_GLOBALS; slot++) {
		u64 table = clr_global(stacks->clr, slot);
		u64 entry = read_u64(&r, table + address % INTERNAL_BUCKETS * sizeof(u64));

		for (int i = 0; i < MAX_CHAIN && entry; i++) {
			if (read_u64(&r, entry + INTERNAL_FUNCTION) == address)
				return clr_method(stacks, read_u64(&r, entry + INTERNAL_METHOD))
					->place.function;
			entry = read_u64(&r, entry + INTERNAL_NEXT);
		}
	}
	return NULL;
}
