#include "plugins/runtimes/coreclr/layout/descriptor.h"

#include <ctype.h>
#include <jansson.h>
#include <stdio.h>

/* The descriptor of .NET 11 has 17 KiB of text and 46 pointers. */
#define MAX_TEXT_SIZE (256 * KiB)
#define MAX_POINTERS  4096
#define MAX_NAME      64

/* Besides the runtime's descriptor, there is one for each collector. */
#define MAX_CANDIDATES 8

/* How the text begins, among a library's constants. The version has one digit. */
#define TEXT_MARK	 ",\"baseline\":\"empty\",\"types\":{\"Thread\":"
#define TEXT_HEAD	 "{\"version\":0"
#define MAX_SECTIONS	 64
#define MAX_SECTION_SIZE (16 * MiB)

struct raw_descriptor {
	u64 magic;
	u32 flags, text_size;
	u64 text;
	u32 nr_pointers, unused;
	u64 pointers;
};

bool clr_descriptor_parse(struct clr_descriptor *descriptor, struct cursor text)
{
	descriptor->root = NULL;
	if (text.len && text.len <= MAX_TEXT_SIZE)
		descriptor->root = json_loadb((const char *)text.data, text.len, 0, NULL);
	return descriptor->root;
}

void clr_descriptor_free(struct clr_descriptor *descriptor)
{
	json_decref(descriptor->root);
	descriptor->root = NULL;
}

/* True if a descriptor is at @address and its text can be read, even if the text is damaged. */
static bool read_descriptor(struct clr_descriptor *descriptor, struct target *target, u64 address)
{
	struct raw_descriptor raw;
	bool readable;
	u8 *text;

	if (!target_read(target, address, &raw, sizeof(raw)) ||
	    raw.magic != load64(DESCRIPTOR_MAGIC) || !raw.text_size ||
	    raw.text_size > MAX_TEXT_SIZE || raw.nr_pointers > MAX_POINTERS)
		return false;
	*descriptor = (struct clr_descriptor){
		.pointers = target_dumped(target, raw.pointers, raw.nr_pointers * sizeof(u64)),
		.target = target,
		.from_file = target_dumped_bytes(target, raw.text, raw.text + raw.text_size) <
			     raw.text_size,
	};
	text = xcalloc(1, raw.text_size);
	readable = target_read(target, raw.text, text, raw.text_size);
	if (readable)
		clr_descriptor_parse(descriptor, cursor_make(text, raw.text_size));
	free(text);
	return readable;
}

static json_t *entry_of(const struct clr_descriptor *descriptor, const char *section,
			const char *name)
{
	return json_object_get(json_object_get(descriptor->root, section), name);
}

static bool find_in_data(struct clr_descriptor *descriptor, struct target *target,
			 struct range rest)
{
	bool damaged = false;
	struct cursor piece;
	u32 tried = 0;

	rest.start = ALIGN(rest.start, sizeof(u64));
	while (tried < MAX_CANDIDATES && (piece = target_next_dumped(target, &rest)).len) {
		for (size_t at = 0; at + sizeof(u64) <= piece.len && tried < MAX_CANDIDATES;
		     at += sizeof(u64)) {
			if (load64(piece.data + at) != load64(DESCRIPTOR_MAGIC))
				continue;
			tried++;
			if (!read_descriptor(descriptor, target, rest.start - piece.len + at))
				continue;
			if (entry_of(descriptor, "types", "Thread"))
				return true;
			damaged |= !descriptor->root;
			clr_descriptor_free(descriptor);
		}
	}
	return damaged;
}

/* The bytes of section @index of an ELF file, if it holds constants. */
static struct cursor constants_in(struct cursor file, const Elf64_Ehdr *header, u32 index)
{
	Elf64_Shdr section;

	cursor_seek(&file, header->e_shoff + index * sizeof(section));
	if (!cursor_read(&file, &section, sizeof(section)) || section.sh_type != SHT_PROGBITS ||
	    (section.sh_flags & (SHF_ALLOC | SHF_WRITE | SHF_EXECINSTR)) != SHF_ALLOC)
		return cursor_make(NULL, 0);
	cursor_seek(&file, section.sh_offset);
	return cursor_sub(&file, MIN(section.sh_size, MAX_SECTION_SIZE));
}

/* The pointers in the file are not relocated, so search for the start of the text. */
static bool find_in_file(struct clr_descriptor *descriptor, struct target *target,
			 struct module *library)
{
	const struct mapped_file *mapped = module_try_file(target, library);
	struct cursor file =
		mapped ? cursor_make(mapped->data, mapped->size) : cursor_make(NULL, 0);
	size_t head = strlen(TEXT_HEAD);
	Elf64_Ehdr header;

	if (!cursor_read(&file, &header, sizeof(header)))
		return false;
	for (u32 i = 0; i < MIN(header.e_shnum, MAX_SECTIONS); i++) {
		struct cursor bytes = constants_in(file, &header, i);
		const u8 *text = bytes.len > head ? memmem(bytes.data + head, bytes.len - head,
							   TEXT_MARK, strlen(TEXT_MARK))
						  : NULL;

		if (!text)
			continue;
		text -= head;
		*descriptor = (struct clr_descriptor){ .target = target, .from_file = true };
		clr_descriptor_parse(descriptor,
				     cursor_make(text, strnlen((const char *)text,
							       bytes.data + bytes.len - text)));
		return true;
	}
	return false;
}

bool clr_descriptor_find(struct clr_descriptor *descriptor, struct target *target,
			 struct range data, struct module *library)
{
	return find_in_data(descriptor, target, data) ||
	       (library && find_in_file(descriptor, target, library));
}

static enum stated parse_number(const json_t *number, u64 *value)
{
	const char *text = json_string_value(number);
	char *end;

	if (json_is_integer(number)) {
		*value = json_integer_value(number);
		return STATED;
	}
	if (!text || !isdigit((u8)*text))
		return MALFORMED;
	*value = strtoull(text, &end, 0);
	return *end ? MALFORMED : STATED;
}

/* A value may be paired with its type. An index into the pointers is written [index]. */
static enum stated read_value(const struct clr_descriptor *descriptor, const json_t *entry,
			      u64 *value)
{
	u64 index;

	if (!entry)
		return UNSTATED;
	if (json_array_size(entry) == 2)
		entry = json_array_get(entry, 0);
	if (!json_is_array(entry))
		return parse_number(entry, value);
	if (parse_number(json_array_get(entry, 0), &index) != STATED || index >= MAX_POINTERS)
		return MALFORMED;
	if (index >= descriptor->pointers.len / sizeof(u64))
		return UNSTATED;
	*value = load64(descriptor->pointers.data + index * sizeof(u64));
	return *value ? STATED : UNSTATED;
}

bool clr_descriptor_find_part(struct clr_descriptor *part, const struct clr_descriptor *whole,
			      const char *name)
{
	struct reader r = { whole->target };
	u64 variable;

	return read_value(whole, entry_of(whole, "subDescriptors", name), &variable) == STATED &&
	       read_descriptor(part, whole->target, read_u64(&r, variable)) && part->root;
}

enum stated clr_descriptor_number(const struct clr_descriptor *descriptor, const char *name,
				  size_t len, u64 *value)
{
	char type[MAX_NAME], *field;

	snprintf(type, sizeof(type), "%.*s", (int)len, name);
	field = strchr(type, '.');
	if (!field)
		return read_value(descriptor, entry_of(descriptor, "globals", type), value);
	*field++ = '\0';
	return read_value(descriptor, json_object_get(entry_of(descriptor, "types", type), field),
			  value);
}

const char *clr_descriptor_string(const struct clr_descriptor *descriptor, const char *name)
{
	const json_t *entry = entry_of(descriptor, "globals", name);

	return json_string_value(json_is_array(entry) ? json_array_get(entry, 0) : entry) ?: "";
}

struct contract_version clr_descriptor_contract(const struct clr_descriptor *descriptor,
						const char *name)
{
	const json_t *entry = entry_of(descriptor, "contracts", name);
	struct contract_version version;

	if (json_is_integer(entry))
		snprintf(version.text, sizeof(version.text), "%d", (int)json_integer_value(entry));
	else
		snprintf(version.text, sizeof(version.text), "%s",
			 json_string_value(entry) ?: "none");
	return version;
}
