/* Calls between methods go through pointers and stubs, which the runtime makes from templates. */
#include "plugins/runtimes/coreclr/stack/internal.h"

#define MAX_HOPS 8

/* The hash table from the runtime's native functions to the methods that they implement. */
#define INTERNAL_BUCKETS  127
#define INTERNAL_NEXT	  0
#define INTERNAL_FUNCTION 8
#define INTERNAL_METHOD	  16
#define MAX_CHAIN	  64

static const char *name_entry_point(struct clr_stacks *stacks, u64 address)
{
	for (int hop = 0; hop < MAX_HOPS && address; hop++) {
		const struct code *code = code_at(stacks, address);
		struct stub_target next;

		if (code && code->start != address)
			return NULL;
		if (code)
			return clr_method(stacks, code->method)->place.function;
		if (!code_is_generated(stacks, address))
			return internal_call_name(stacks, address);
		next = stacks->processor->follow_stub(stacks->clr->target, address);
		if (next.method)
			return clr_method(stacks, next.method)->place.function;
		address = next.code;
	}
	return NULL;
}

/*
 * Compiled code calls through the target slot of the callee's precode. That may lead to a call
 * counting stub, which createdump leaves out of a heap dump, but the precode names the method too.
 */
static const char *name_precode_slot(struct clr_stacks *stacks, u64 slot)
{
	return name_entry_point(stacks,
				stacks->processor->precode_of_slot(stacks->clr->target, slot));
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
