/* Variables as DWARF describes them: which one is at a place, and which part of it. */
#ifndef DWARF_VARIABLES_H
#define DWARF_VARIABLES_H

#include "inspector/base/text.h"
#include "inspector/dwarf/debug_file.h"
#include "inspector/dwarf/location.h"

/* A global or thread-local variable, or one of its pieces. */
struct variable {
	u64 start, size; /* an address, or an offset in the module's thread-local storage */
	u64 offset;	 /* of this piece in the variable */
	Dwarf_Die die;
	Dwarf_Die function; /* in which it is declared; ->addr is NULL if none */
};

const struct variable *global_at(struct debug_file *file, u64 address);
const struct variable *thread_local_at(struct debug_file *file, u64 offset);

/* The module whose thread-local block in @thread has @address, and the block's start; or NULL. */
struct debug_file *thread_local_block(struct target *target, const struct thread *thread,
				      u64 address, u64 *start);

struct local {
	Dwarf_Die die, function;  /* that may be an inlined call */
	struct location location; /* each piece has its size */
};

typedef void local_visitor(void *context, struct local *local);

/* Visit the variables in scope in @frame, the outermost first. False if it has no DWARF. */
bool frame_for_each_local(struct target *target, const struct frame *frame, local_visitor *visit,
			  void *context);

/* The type of @die, without typedefs and qualifiers. @type may be @die. */
bool die_type(Dwarf_Die *die, Dwarf_Die *type);

/*
 * Append the way to the word at @offset of a value of *@type, such as ".slots[3].owner". An index
 * into a very long array is written [*]. If the word is a pointer: true, and *@type is its type.
 */
bool type_add_path(Dwarf_Die *type, u64 offset, struct strbuf *path);
/* The same for a variable, beginning with its name. */
bool variable_add_path(struct target *target, Dwarf_Die *variable, u64 offset, struct strbuf *path,
		       Dwarf_Die *type);
/* The same with [*] for every index, so that all the elements of an array share it. */
void variable_add_array(struct target *target, Dwarf_Die *variable, u64 offset,
			struct strbuf *path);

#endif
