/*
 * What describes the code of one ELF module: its file, its separate debug file and their DWARF.
 * Each is opened on first need. libdwfl is not used: it opens whatever path a dump names, accepts
 * files of another build, and may ask a debuginfod server.
 */
#ifndef DWARF_DEBUG_FILE_H
#define DWARF_DEBUG_FILE_H

#include <elfutils/libdw.h>

#include "inspector/target/module.h"

/* An ELF file and what was opened on it. A zeroed one is absent. */
struct elf_file {
	struct mapped_file mapped; /* unless the file is the module's, or is @copy */
	void *copy;		   /* for one that was put together from the target's memory */
	Elf *elf;
	Dwarf *dwarf;
};

/* The parts of a struct debug_file that are loaded on first need. */
enum debug_part {
	PART_BINARY,
	PART_SEPARATE,
	PART_DWARF,
	PART_EH_FRAME,
	PART_SYMBOLS,
	PART_UNITS,
	PART_GLOBALS,
};

struct debug_file {
	struct target *target;
	struct module *module; /* NULL for the vDSO */
	const char *name;
	struct elf_image image;
	u32 loaded; /* a bit for each enum debug_part */

	struct elf_file binary, separate;
	struct elf_file shared; /* DWARF that dwz moved out of several files */
	Dwarf *dwarf;

	struct elf_file dumped_eh_frame; /* cfi.c */
	Dwarf_CFI *eh_frame;
	VEC(struct symbol) symbols;   /* symbols.c */
	VEC(struct die_range) units;  /* scopes.c */
	VEC(struct variable) globals; /* variables.c */
	VEC(struct variable) thread_locals;
};

/* True the first time that it is asked about @part. */
static inline bool debug_file_needs(struct debug_file *file, enum debug_part part)
{
	bool needed = !(file->loaded & BIT(part));

	file->loaded |= BIT(part);
	return needed;
}

/* That of the ELF module whose code or data is at @address, or NULL. */
struct debug_file *debug_file_at(struct target *target, u64 address);
/* NULL unless @module is an ELF file. */
struct debug_file *debug_file_of(struct target *target, struct module *module);

/* Each of these gives NULL if there is none that is shown to be of this build. */
Elf *debug_file_binary(struct debug_file *file);
Elf *debug_file_separate(struct debug_file *file);
Dwarf *debug_file_dwarf(struct debug_file *file);

/* Where its DWARF is installed, unpacking that takes longer than a whole report on a small dump. */
static inline bool is_c_library(const struct debug_file *file)
{
	return file && (starts_with(file->name, "libc.so") || starts_with(file->name, "ld-linux"));
}

/* Warn that the module's file is needed, if it is missing. */
void debug_file_want(struct debug_file *file);

/* The section called @name, if it has contents. @elf may be NULL. */
Elf_Scn *elf_section_named(Elf *elf, const char *name);

#endif
