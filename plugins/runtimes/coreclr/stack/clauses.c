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

static bool starts_handler(struct cursor clauses, u32 clause_size, u64 offset)
{
	for (u32 i = 0; i < MAX_CLAUSES && cursor_left(&clauses) >= clause_size; i++) {
		const u8 *clause = cursor_take(&clauses, clause_size);

		if (load32(clause + CLAUSE_HANDLER_START) == offset)
			return true;
	}
	return false;
}

static struct cursor compiled_clauses(struct clr_stacks *stacks, const struct code *code)
{
	struct reader r = stacks_reader(stacks);
	u32 count = read_u32(&r, code->clauses - sizeof(u64));

	return code_view(stacks, code, code->clauses + sizeof(u64),
			 (u64)count * COMPILED_CLAUSE_SIZE);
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

static struct cursor image_clauses(struct clr_stacks *stacks, const struct code *code)
{
	struct cursor index = image_clause_index(stacks, code);
	struct clause_index entry, next;

	while (cursor_read(&index, &entry, sizeof(entry))) {
		if (code->base + entry.method == code->method_start &&
		    cursor_read(&index, &next, sizeof(next)))
			return image_view(stacks, code, entry.clauses,
					  next.clauses - entry.clauses);
	}
	return index;
}

bool funclet_is_handler(struct clr_stacks *stacks, const struct code *funclet)
{
	u64 offset = funclet->start - funclet->method_start;

	if (!funclet->module)
		return starts_handler(compiled_clauses(stacks, funclet), COMPILED_CLAUSE_SIZE,
				      offset);
	return funclet->module->base == funclet->base &&
	       starts_handler(image_clauses(stacks, funclet), IMAGE_CLAUSE_SIZE, offset);
}
