/* Names from ELF symbol tables. The strings last as long as the target. */
#ifndef DWARF_SYMBOLS_H
#define DWARF_SYMBOLS_H

#include "inspector/dwarf/debug_file.h"

struct symbol {
	u64 start, size; /* in the target; assembly often gives no size */
	const char *name;
	u32 rank; /* among the names of one address, the highest is used */
	bool code, demangled;
};

/* The function or variable that contains @address, or NULL. */
const struct symbol *symbol_at(struct target *target, u64 address);

/* The symbol that the dynamic linker resolves into the word at @slot, or NULL. */
const char *symbol_imported_at(struct target *target, u64 slot);

/* The thread-local variable that contains @offset in the module's block, or NULL. */
const char *symbol_thread_local(struct debug_file *file, u64 offset);

/*
 * Where the module's thread-locals begin, from any thread pointer, if the dynamic linker has given
 * its code fixed offsets to them. Else 0.
 */
u64 symbol_static_tls_offset(struct debug_file *file);

/* @name as the programmer wrote it: no parameters, no version and no suffix of the compiler's. */
const char *symbol_demangle(struct target *target, const char *name);

#endif
