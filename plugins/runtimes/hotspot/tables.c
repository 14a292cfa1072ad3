/* The tables in which libjvm.so describes its own structures, its flags and its counters. */
#include <stdio.h>

#include "plugins/runtimes/hotspot/jvm.h"

#define MAX_ROWS       16384
#define MAX_DATA_BYTES (64 * MiB)
#define MAX_NAME       256

#define FLAG_PREFIX "-XX:"

/* How one of the tables is found. Its columns are exported as <entry><column>Offset. */
static const struct table {
	const char *rows, *entry;
	const char *name, *member; /* the columns that make up a row's name */
	const char *value;
	bool narrow; /* the value is an int */
} tables[] = {
	{ "gHotSpotVMStructs", "gHotSpotVMStructEntry", "TypeName", "FieldName", "Offset" },
	{ "gHotSpotVMTypes", "gHotSpotVMTypeEntry", "TypeName", NULL, "Size" },
	{ "gHotSpotVMIntConstants", "gHotSpotVMIntConstantEntry", "Name", NULL, "Value", true },
	{ "gHotSpotVMLongConstants", "gHotSpotVMLongConstantEntry", "Name", NULL, "Value" },
};

static void define(struct jvm *jvm, const char *name, u64 value)
{
	strmap_add(&jvm->exports, name)->value = value;
}

static const u64 *look_up(const struct jvm *jvm, const char *names)
{
	for (;; names++) {
		size_t len = strcspn(names, "|");
		const struct strmap_entry *found = strmap_find_bytes(&jvm->exports, names, len);

		names += len;
		if (found || !*names)
			return found ? &found->value : NULL;
	}
}

bool jvm_exports(const struct jvm *jvm, const char *name)
{
	return look_up(jvm, name);
}

u64 peek_export(struct peek *p, const char *name)
{
	const u64 *value = look_up(p->jvm, name);

	if (value)
		return *value;
	target_warn(p->mem.target, "this JVM does not export %s", name);
	p->mem.failed = true;
	return 0;
}

static u64 read_variable(struct peek *p, const char *prefix, const char *middle, const char *suffix)
{
	char name[MAX_NAME];

	snprintf(name, sizeof(name), "%s%s%s", prefix, middle, suffix);
	return read_u64(&p->mem, module_export(p->mem.target, p->jvm->library, name));
}

/* Append the text to which the pointer at @cell leads. */
static void add_cell_text(struct peek *p, struct strbuf *out, u64 cell)
{
	char text[MAX_NAME];

	if (target_read_string(p->mem.target, read_u64(&p->mem, cell), text, sizeof(text)))
		strbuf_puts(out, text);
	else
		p->mem.failed = true;
}

static void read_table(struct peek *p, const struct table *table)
{
	u64 row = read_variable(p, table->rows, "", "");
	u64 stride = read_variable(p, table->entry, "ArrayStride", "");
	u64 name = read_variable(p, table->entry, table->name, "Offset");
	u64 value = read_variable(p, table->entry, table->value, "Offset");
	u64 member = 0, is_static = 0, address = 0;
	struct strbuf text = {};

	if (table->member) {
		member = read_variable(p, table->entry, table->member, "Offset");
		is_static = read_variable(p, table->entry, "IsStatic", "Offset");
		address = read_variable(p, table->entry, "Address", "Offset");
	}
	for (u32 i = 0; i < MAX_ROWS && !p->mem.failed && read_u64(&p->mem, row + name); i++) {
		u64 cell = row + value;

		text.len = 0;
		add_cell_text(p, &text, row + name);
		if (table->member) {
			strbuf_puts(&text, "::");
			add_cell_text(p, &text, row + member);
			if (read_u32(&p->mem, row + is_static))
				cell = row + address;
		}
		define(p->jvm, strbuf_text(&text),
		       table->narrow ? (u64)(s32)read_u32(&p->mem, cell) : read_u64(&p->mem, cell));
		row += stride;
	}
	strbuf_free(&text);
}

static void read_flags(struct peek *p)
{
	u64 flag = peek_u64(p, STATIC, "JVMFlag::flags");
	u64 count = peek_u64(p, STATIC, "JVMFlag::numFlags");
	struct strbuf text = {};

	for (u32 i = 0; i < MIN(count, MAX_ROWS) && !p->mem.failed; i++) {
		if (!peek_u64(p, flag, "JVMFlag::_name"))
			break;
		text.len = 0;
		strbuf_puts(&text, FLAG_PREFIX);
		add_cell_text(p, &text, flag + peek_export(p, "JVMFlag::_name"));
		define(p->jvm, strbuf_text(&text), peek_u64(p, flag, "JVMFlag::_addr"));
		flag += peek_export(p, "JVMFlag");
	}
	strbuf_free(&text);
}

int jvm_read_tables(struct jvm *jvm, struct error *err)
{
	struct peek p = jvm_peek(jvm);
	/* The library's variables follow its last mapping. */
	const struct segment *data = target_segment(p.mem.target, jvm->library->end);

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		read_table(&p, &tables[i]);
	/* Before JDK 11 the flags had another name. Such a JVM is refused by its version. */
	if (jvm_exports(jvm, "JVMFlag"))
		read_flags(&p);
	if (!p.mem.failed)
		return 0;
	if (data && (data->flags & SEGMENT_CUT))
		return error_set(
			err, -ENODATA,
			"the dump is cut short, and has lost the JVM's tables, without which its heap cannot be read; copy it again, or take an hprof file, which can be read even if truncated");
	module_file(p.mem.target, jvm->library);
	return error_set(
		err, -ENODATA,
		"the JVM's tables cannot be read: the dump lacks parts of '%s'; put a copy of exactly that file under --sysroot",
		jvm->library->path);
}

static u32 read_flag(const struct jvm *jvm, const char *name, size_t size)
{
	char key[MAX_NAME];
	const u64 *address;
	u32 value = 0;

	snprintf(key, sizeof(key), FLAG_PREFIX "%s", name);
	address = look_up(jvm, key);
	if (address)
		target_read(jvm->heap->target, *address, &value, size);
	return value;
}

u32 jvm_flag(const struct jvm *jvm, const char *name)
{
	return read_flag(jvm, name, sizeof(u32));
}

bool jvm_flag_is_on(const struct jvm *jvm, const char *name)
{
	return read_flag(jvm, name, sizeof(u8));
}

bool jvm_counter(const struct jvm *jvm, const char *name, u64 *value)
{
	struct peek p = jvm_peek(jvm->heap->runtime.private);
	u64 prologue = peek_u64(&p, STATIC, "PerfMemory::_prologue");
	u64 entry = prologue + peek_u32(&p, prologue, "PerfDataPrologue::entry_offset");
	u32 count = peek_u32(&p, prologue, "PerfDataPrologue::num_entries");
	char text[MAX_NAME];

	for (u32 i = 0; i < MIN(count, MAX_ROWS) && !p.mem.failed; i++) {
		u64 label = entry + peek_u32(&p, entry, "PerfDataEntry::name_offset");

		if (target_read_string(p.mem.target, label, text, sizeof(text)) &&
		    !strcmp(text, name)) {
			*value = read_u64(
				&p.mem, entry + peek_u32(&p, entry, "PerfDataEntry::data_offset"));
			return !p.mem.failed;
		}
		entry += peek_u32(&p, entry, "PerfDataEntry::entry_length");
	}
	return false;
}

struct range jvm_data(const struct jvm *jvm)
{
	struct elf_image image;
	struct range data = {};

	if (module_elf_image(jvm->heap->target, jvm->library, &image))
		data = elf_image_data(&image);
	data.end = MIN(data.end, data.start + MAX_DATA_BYTES);
	return data;
}

u64 jvm_search_data(const struct jvm *jvm, u64 from, const void *bytes, size_t size)
{
	struct range rest = jvm_data(jvm);

	rest.start = MAX(rest.start, from);
	return target_search(jvm->heap->target, &rest, bytes, size).len ? rest.start - 1 : 0;
}

u64 peek_handle(struct peek *p, u64 base, const char *field)
{
	u64 slot = peek_u64(p, base, field);

	return slot ? heap_locate(p->jvm->heap, jvm_handle_ref(p->jvm, read_u64(&p->mem, slot)))
		    : 0;
}

u64 peek_object(struct peek *p, u64 base, const char *field)
{
	return is_jdk_11(p->jvm) ? heap_locate(p->jvm->heap, peek_u64(p, base, field))
				 : peek_handle(p, base, field);
}

u64 peek_ref(struct peek *p, u64 slot)
{
	const struct encoding *encoding = &p->jvm->heap->runtime.encoding;
	u64 value = p->jvm->ref_size == WORD ? read_u64(&p->mem, slot) : read_u32(&p->mem, slot);

	return ref_decode(encoding, encoding->refs, (const u8 *)&value);
}

/* Byte i is multiplied by 64^i, and a byte below 192 is the last. From JDK 20 on, 0 is not used. */
u32 jvm_varint(const struct jvm *jvm, struct cursor *stream)
{
	const u32 max_bytes = 5, first_high = 192, bits = 6;
	u32 unused = jvm->major >= 20, sum = 0;

	for (u32 i = 0; i < max_bytes; i++) {
		u32 byte = cursor_u8(stream);

		if (byte < unused)
			stream->failed = true;
		sum += (byte - unused) << (bits * i);
		if (byte < first_high)
			break;
	}
	return stream->failed ? 0 : sum;
}
