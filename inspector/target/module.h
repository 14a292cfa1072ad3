/*
 * A module is one load of a file: an executable, a library, an assembly. Its file on disk is opened
 * on first need and used only if it is shown to be the one that the process had.
 */
#ifndef TARGET_MODULE_H
#define TARGET_MODULE_H

#include <elf.h>

#include "inspector/target/target.h"

#define MAX_BUILD_ID 64

/* What the kernel puts after the path of a file that is gone. */
#define DELETED_MARK " (deleted)"

enum module_identity {
	IDENTITY_UNCHECKED,
	IDENTITY_MATCHES, /* by build id, by its dumped read-only pages, or by module_accept() */
	IDENTITY_SAME_LAYOUT, /* only during the search: it is used if no better file is found */
	IDENTITY_UNKNOWN,     /* a file is there, but the dump has nothing to compare it with */
	IDENTITY_UNUSABLE,    /* missing, or another build */
};

struct module {
	const char *path; /* as the process knew it, without " (deleted)" */
	const char *name; /* the last part of @path */
	bool deleted;
	u64 start, end;	  /* from the first mapping to the last */
	u64 first_offset; /* in the file, of the first mapping */
	/* If a source sets this, the file there is the mapped one itself and needs no check. */
	const char *exact_path;
	struct cursor embedded; /* the whole file, where the dump carries it */

	/* The rest belongs to module.c. */
	enum module_identity identity;
	struct mapped_file file;
	const char *problem; /* why the file is not used */
};

/* What the headers of an ELF file say. */
struct elf_image {
	u64 bias; /* add to an address in the file to get one in the target */
	u16 type; /* ET_EXEC or ET_DYN */
	u32 nr_headers;
	Elf64_Phdr headers[64];
	u32 build_id_size; /* 0 for none */
	u8 build_id[MAX_BUILD_ID];
};

struct module *module_create(struct target *target, const char *path);
void module_close(struct module *module);
/* Give the mappings of one load one module, and list the modules. */
void modules_group(struct target *target);

/* The first module whose file name is @name, or the one mapped at @address; or NULL. */
struct module *module_by_name(const struct target *target, const char *name);
struct module *module_at(const struct target *target, u64 address);
/*
 * The same by @name. If the dump lists no files, the image in its memory that exports @symbol is
 * made a module of that name, with no file.
 */
struct module *module_by_name_or_export(struct target *target, const char *name,
					const char *symbol);
/* The executable, or NULL. */
struct module *module_main(const struct target *target);

/* Whether the module begins with its file's first page, and the dump does not have that. */
bool module_lacks_header(const struct target *target, const struct module *module);

/* The module's file, or NULL after a warning that names the file and the build id wanted. */
const struct mapped_file *module_file(struct target *target, struct module *module);
/* The same with no warning, for a caller that can do without. */
const struct mapped_file *module_try_file(struct target *target, struct module *module);

/*
 * For a runtime with its own way to identify a file: the candidate, also one of unknown identity,
 * and the verdict on it. After module_accept() the file backs reads.
 */
const struct mapped_file *module_candidate(struct target *target, struct module *module);
void module_accept(struct module *module);
void module_reject(struct module *module, const char *why);

/*
 * Offer to @take each file that may be the one that the process knew as @path, until it returns
 * true. The file that it takes becomes one of the target's companions.
 */
typedef bool file_taker(void *context, struct cursor file);
bool target_find_file(struct target *target, const char *path, file_taker *take, void *context);

/* The file's bytes for @address, unless the process may have changed them. */
struct cursor module_view(struct target *target, u64 address, u64 max);

/* Read the ELF headers at the start of @bytes. False if it is no 64-bit ELF program or library. */
bool elf_image_parse(struct elf_image *image, struct cursor bytes, u64 page_size);
/* The first program header of that @type, or NULL. */
const Elf64_Phdr *elf_image_header(const struct elf_image *image, u32 type);
/* From the first to the last byte that is loaded writable, with the bias added; empty if none is. */
struct range elf_image_data(const struct elf_image *image);
/* The same as elf_image_parse(), for headers in the page that the dump has at @address. */
bool elf_image_at(const struct target *target, u64 address, struct elf_image *image);
/* The headers of @module, from the dump or else from its file. */
bool module_elf_image(struct target *target, struct module *module, struct elf_image *image);

/* The address of an exported symbol, from the dump's copy of .dynsym or from the file; or 0. */
u64 module_export(struct target *target, struct module *module, const char *name);

/* Visit those of the module's dynamic symbols that can be read. @name lasts only for the call. */
typedef void export_visitor(void *context, const Elf64_Sym *symbol, const char *name);
void module_for_each_export(struct target *target, struct module *module, export_visitor *visit,
			    void *context);

#endif
