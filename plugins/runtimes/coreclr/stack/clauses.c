/* The tables that tie a method's try blocks to their handlers. */
#include "plugins/runtimes/coreclr/stack/internal.h"

#define MAX_CLAUSES	     4096
#define CLAUSE_HANDLER_START 12

/* A compiled method's table has its length in the word before it, and a header of one word. */
#define COMPILED_CLAUSE_SIZE 32
#define IMAGE_CLAUSE_SIZE    24

#define CLI_HEADER_NATIVE_HEADER 64
#define IMAGE_NR_SECTIONS	 12
#define MAX_SECTIONS		 64
#define SECTION_EXCEPTION_INFO	 104

struct image_section {
	u32 type, rva, size;
};

/* Sorted, and ended by an entry that only says where the last method's clauses end. */
struct clause_index {
	u32 method, clauses;
};

static enum tristate starts_handler(struct cursor clauses, u64 count, u32 clause_size, u64 offset)
{
	for (u64 i = 0; i < MIN(count, MAX_CLAUSES); i++) {
		const u8 *clause = cursor_take(&clauses, clause_size);

		if (!clause)
			return UNKNOWN;
		if (load32(clause + CLAUSE_HANDLER_START) == offset)
			return YES;
	}
	return count && count <= MAX_CLAUSES ? NO : UNKNOWN;
}

static enum tristate is_compiled_handler(struct clr_stacks *stacks, const struct code *code)
{
	struct reader r = stacks_reader(stacks);
	u64 count = read_u32(&r, code->clauses - sizeof(u64));

	return starts_handler(
		code_view(stacks, code, code->clauses + sizeof(u64), count * COMPILED_CLAUSE_SIZE),
		count, COMPILED_CLAUSE_SIZE, code->start - code->method_start);
}

static struct cursor image_view(struct clr_stacks *stacks, const struct code *code, u64 rva,
				u64 size)
{
	return code_view(stacks, code, code->base + rva, size);
}

static struct cursor image_clause_index(struct clr_stacks *stacks, const struct code *code)
{
	u64 field = (u64)code->module->image.cli_header.rva + CLI_HEADER_NATIVE_HEADER;
	struct cursor bytes = image_view(stacks, code, field, sizeof(u32));
	struct image_section section;

	bytes = image_view(stacks, code, (u64)cursor_u32(&bytes) + IMAGE_NR_SECTIONS,
			   MAX_SECTIONS * sizeof(section));
	for (u32 left = cursor_u32(&bytes); left && cursor_read(&bytes, &section, sizeof(section));
	     left--) {
		if (section.type == SECTION_EXCEPTION_INFO)
			return image_view(stacks, code, section.rva, section.size);
	}
	return cursor_make(NULL, 0);
}

static enum tristate is_image_handler(struct clr_stacks *stacks, const struct code *code)
{
	struct cursor index = image_clause_index(stacks, code);
	struct clause_index entry, next;

	while (cursor_read(&index, &entry, sizeof(entry))) {
		u32 size;

		if (code->base + entry.method != code->method_start ||
		    !cursor_read(&index, &next, sizeof(next)))
			continue;
		size = next.clauses - entry.clauses;
		return starts_handler(image_view(stacks, code, entry.clauses, size),
				      size / IMAGE_CLAUSE_SIZE, IMAGE_CLAUSE_SIZE,
				      code->start - code->method_start);
	}
	return UNKNOWN;
}

enum tristate funclet_is_handler(struct clr_stacks *stacks, const struct code *funclet)
{
	if (!funclet->module)
		return is_compiled_handler(stacks, funclet);
	return funclet->module->has_image ? is_image_handler(stacks, funclet) : UNKNOWN;
}
