#include "formats/pe/pe.h"

#define DOS_MAGIC		0x5a4d /* "MZ" */
#define DOS_NEXT_HEADER		60
#define PE_MAGIC		0x4550 /* "PE\0\0" */
#define OPTIONAL_MAGIC_32	0x10b
#define OPTIONAL_MAGIC_64	0x20b
#define OPTIONAL_IMAGE_BASE_64	24
#define OPTIONAL_IMAGE_SIZE	56
#define OPTIONAL_DIRECTORIES_32 96
#define OPTIONAL_DIRECTORIES_64 112
#define DIRECTORY_DEBUG		6
#define DIRECTORY_CLI		14
#define SECTION_WRITABLE	0x80000000u
#define CODEVIEW_MAGIC		0x53445352 /* "RSDS" */
#define CLI_ENTRY_POINT		20
#define CLI_HEADER_SIZE		72

struct coff_header {
	u32 magic;
	u16 machine, nr_sections;
	u32 timestamp, symbols, nr_symbols;
	u16 optional_size, flags;
};

struct section_header {
	char name[8];
	u32 virtual_size, rva, file_size, offset;
	u32 unused[3];
	u32 flags;
};

static bool parse_optional_header(struct pe_image *image, struct cursor header)
{
	u16 magic = cursor_u16(&header);

	if (magic != OPTIONAL_MAGIC_32 && magic != OPTIONAL_MAGIC_64)
		return false;
	cursor_seek(&header, OPTIONAL_IMAGE_BASE_64);
	image->preferred_base = magic == OPTIONAL_MAGIC_64 ? cursor_u64(&header) : 0;
	cursor_seek(&header, OPTIONAL_IMAGE_SIZE);
	image->image_size = cursor_u32(&header);
	cursor_seek(&header,
		    magic == OPTIONAL_MAGIC_32 ? OPTIONAL_DIRECTORIES_32 : OPTIONAL_DIRECTORIES_64);
	cursor_take(&header, DIRECTORY_DEBUG * sizeof(struct pe_range));
	cursor_read(&header, &image->debug_directory, sizeof(image->debug_directory));
	cursor_take(&header, (DIRECTORY_CLI - DIRECTORY_DEBUG - 1) * sizeof(struct pe_range));
	return cursor_read(&header, &image->cli_header, sizeof(image->cli_header)) &&
	       image->cli_header.rva;
}

bool pe_parse(struct pe_image *image, struct cursor bytes)
{
	struct coff_header coff;

	memset(image, 0, sizeof(*image));
	if (cursor_u16(&bytes) != DOS_MAGIC)
		return false;
	cursor_seek(&bytes, DOS_NEXT_HEADER);
	cursor_seek(&bytes, cursor_u32(&bytes));
	cursor_read(&bytes, &coff, sizeof(coff));
	if (coff.magic != PE_MAGIC || coff.nr_sections > PE_MAX_SECTIONS ||
	    !parse_optional_header(image, cursor_sub(&bytes, coff.optional_size)))
		return false;
	image->timestamp = coff.timestamp;
	image->nr_sections = coff.nr_sections;
	for (u32 i = 0; i < coff.nr_sections; i++) {
		struct section_header header;

		cursor_read(&bytes, &header, sizeof(header));
		image->sections[i] = (struct pe_section){
			.rva = header.rva,
			.virtual_size = header.virtual_size,
			.offset = header.offset,
			.file_size = header.file_size,
			.writable = header.flags & SECTION_WRITABLE,
		};
	}
	image->headers_size = bytes.pos;
	return !bytes.failed;
}

const struct pe_section *pe_section_at(const struct pe_image *image, u32 rva)
{
	for (u32 i = 0; i < image->nr_sections; i++) {
		const struct pe_section *section = &image->sections[i];

		if (rva >= section->rva && rva - section->rva < section->virtual_size)
			return section;
	}
	return NULL;
}

struct cursor pe_file_view(const struct pe_image *image, struct cursor file, u32 rva)
{
	const struct pe_section *section = pe_section_at(image, rva);
	u32 skipped;

	if (!section || rva - section->rva >= section->file_size)
		return cursor_make(NULL, 0);
	skipped = rva - section->rva;
	cursor_seek(&file, (u64)section->offset + skipped);
	return cursor_sub(&file, MIN(cursor_left(&file), section->file_size - skipped));
}

bool pe_metadata_range(struct cursor bytes, struct pe_range *range)
{
	u32 size = cursor_u32(&bytes);

	cursor_u32(&bytes); /* the version */
	return cursor_read(&bytes, range, sizeof(*range)) && size == CLI_HEADER_SIZE;
}

u32 pe_entry_point(struct cursor bytes)
{
	cursor_seek(&bytes, CLI_ENTRY_POINT);
	return cursor_u32(&bytes);
}

bool pe_debug_entry(struct cursor bytes, enum pe_debug_kind kind, struct pe_debug_entry *entry)
{
	while (cursor_read(&bytes, entry, sizeof(*entry)))
		if (entry->kind == kind)
			return true;
	return false;
}

/* The id is the record's GUID followed by the entry's time stamp. */
bool pe_codeview(const struct pe_debug_entry *entry, struct cursor bytes,
		 struct pe_codeview *codeview)
{
	const size_t guid_size = PDB_ID_SIZE - sizeof(entry->timestamp);
	u32 magic = cursor_u32(&bytes);

	cursor_read(&bytes, codeview->id, guid_size);
	memcpy(codeview->id + guid_size, &entry->timestamp, sizeof(entry->timestamp));
	cursor_u32(&bytes); /* the age */
	codeview->path = cursor_string(&bytes);
	return magic == CODEVIEW_MAGIC && codeview->path;
}
