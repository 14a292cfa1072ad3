/* The headers of a PE file, which is what a .NET assembly is on any system. */
#ifndef PE_PE_H
#define PE_PE_H

#include "inspector/base/cursor.h"

#define PE_MAX_SECTIONS 16

struct pe_range {
	u32 rva, size;
};

struct pe_section {
	u32 rva, virtual_size;
	u32 offset, file_size;
	bool writable;
};

struct pe_image {
	u32 timestamp;	    /* a hash of the contents, in a deterministic build */
	u64 preferred_base; /* of a 64-bit image: the addresses in its file assume this one */
	u32 image_size, headers_size;
	struct pe_range cli_header, debug_directory;
	u32 nr_sections;
	struct pe_section sections[PE_MAX_SECTIONS];
};

/* Read the headers at the start of @bytes. False if it is no PE file with managed code. */
bool pe_parse(struct pe_image *image, struct cursor bytes);

/* The section that holds @rva, or NULL. */
const struct pe_section *pe_section_at(const struct pe_image *image, u32 rva);
/* The bytes of @file from @rva to the end of its section; failed if there are none. */
struct cursor pe_file_view(const struct pe_image *image, struct cursor file, u32 rva);

/* Where the CLI header in @bytes says that the metadata lies. */
bool pe_metadata_range(struct cursor bytes, struct pe_range *range);
/* The token of Main() in the CLI header in @bytes; 0 in a library. */
u32 pe_entry_point(struct cursor bytes);

enum pe_debug_kind {
	PE_DEBUG_CODEVIEW = 2,
	PE_DEBUG_EMBEDDED_PDB = 17,
};

struct pe_debug_entry {
	u32 flags, timestamp;
	u16 major, minor;
	u32 kind, size, rva, offset;
};

/* The first entry of @kind in the debug directory in @bytes. */
bool pe_debug_entry(struct cursor bytes, enum pe_debug_kind kind, struct pe_debug_entry *entry);

#define PDB_ID_SIZE 20

/* Which PDB the compiler wrote for an assembly, and where. */
struct pe_codeview {
	u8 id[PDB_ID_SIZE];
	const char *path;
};

/* Read the data of a PE_DEBUG_CODEVIEW @entry. */
bool pe_codeview(const struct pe_debug_entry *entry, struct cursor bytes,
		 struct pe_codeview *codeview);

#endif
