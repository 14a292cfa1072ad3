#include "formats/pe/metadata.h"

#define METADATA_MAGIC 0x424a5342 /* "BSJB" */
#define MAX_NESTING    64
#define MAX_ROWS       0xffffff

/* Flags of the table stream. */
#define WIDE_STRINGS 0x01
#define WIDE_GUIDS   0x02
#define WIDE_BLOBS   0x04
#define EXTRA_WORD   0x40

/* clang-format off */
/* What a column holds. 0 ends a row, so a plain index is ROW_OF() its table. */
enum column {
	HALF = 1, WORD, STRING, GUID, BLOB,
	TYPE_DEF_OR_REF, HAS_CONSTANT, HAS_ATTRIBUTE, HAS_MARSHAL, HAS_SECURITY, MEMBER_PARENT,
	HAS_SEMANTICS, METHOD_DEF_OR_REF, MEMBER_FORWARDED, IMPLEMENTATION, ATTRIBUTE_TYPE,
	RESOLUTION_SCOPE, TYPE_OR_METHOD,
	FIRST_ROW_OF,
};

#define ROW_OF(table) (FIRST_ROW_OF + MD_##table)
#define NO_TABLE      MD_NR_TABLES

/* A coded index holds a row above a tag, which picks one of these tables. */
static const struct coded_index {
	u8 tag_bits, nr_tables;
	u8 tables[22];
} coded_indexes[FIRST_ROW_OF] = {
	[TYPE_DEF_OR_REF] = { 2, 3, { MD_TYPE_DEF, MD_TYPE_REF, MD_TYPE_SPEC } },
	[HAS_CONSTANT] = { 2, 3, { MD_FIELD, MD_PARAM, MD_PROPERTY } },
	[HAS_ATTRIBUTE] = { 5, 22, {
		MD_METHOD_DEF, MD_FIELD, MD_TYPE_REF, MD_TYPE_DEF, MD_PARAM, MD_INTERFACE_IMPL,
		MD_MEMBER_REF, MD_MODULE, MD_DECL_SECURITY, MD_PROPERTY, MD_EVENT,
		MD_STANDALONE_SIG, MD_MODULE_REF, MD_TYPE_SPEC, MD_ASSEMBLY, MD_ASSEMBLY_REF,
		MD_FILE, MD_EXPORTED_TYPE, MD_MANIFEST_RESOURCE, MD_GENERIC_PARAM,
		MD_GENERIC_PARAM_CONSTRAINT, MD_METHOD_SPEC } },
	[HAS_MARSHAL] = { 1, 2, { MD_FIELD, MD_PARAM } },
	[HAS_SECURITY] = { 2, 3, { MD_TYPE_DEF, MD_METHOD_DEF, MD_ASSEMBLY } },
	[MEMBER_PARENT] = { 3, 5, { MD_TYPE_DEF, MD_TYPE_REF, MD_MODULE_REF, MD_METHOD_DEF,
				    MD_TYPE_SPEC } },
	[HAS_SEMANTICS] = { 1, 2, { MD_EVENT, MD_PROPERTY } },
	[METHOD_DEF_OR_REF] = { 1, 2, { MD_METHOD_DEF, MD_MEMBER_REF } },
	[MEMBER_FORWARDED] = { 1, 2, { MD_FIELD, MD_METHOD_DEF } },
	[IMPLEMENTATION] = { 2, 3, { MD_FILE, MD_ASSEMBLY_REF, MD_EXPORTED_TYPE } },
	[ATTRIBUTE_TYPE] = { 3, 4, { NO_TABLE, NO_TABLE, MD_METHOD_DEF, MD_MEMBER_REF } },
	[RESOLUTION_SCOPE] = { 2, 4, { MD_MODULE, MD_MODULE_REF, MD_ASSEMBLY_REF, MD_TYPE_REF } },
	[TYPE_OR_METHOD] = { 1, 2, { MD_TYPE_DEF, MD_METHOD_DEF } },
};

static const u8 schema[MD_MAX_TABLES][MD_MAX_COLUMNS + 1] = {
	[MD_MODULE] = { HALF, STRING, GUID, GUID, GUID },
	[MD_TYPE_REF] = { RESOLUTION_SCOPE, STRING, STRING },
	[MD_TYPE_DEF] = { WORD, STRING, STRING, TYPE_DEF_OR_REF, ROW_OF(FIELD), ROW_OF(METHOD_DEF) },
	[MD_FIELD_PTR] = { ROW_OF(FIELD) },
	[MD_FIELD] = { HALF, STRING, BLOB },
	[MD_METHOD_PTR] = { ROW_OF(METHOD_DEF) },
	[MD_METHOD_DEF] = { WORD, HALF, HALF, STRING, BLOB, ROW_OF(PARAM) },
	[MD_PARAM_PTR] = { ROW_OF(PARAM) },
	[MD_PARAM] = { HALF, HALF, STRING },
	[MD_INTERFACE_IMPL] = { ROW_OF(TYPE_DEF), TYPE_DEF_OR_REF },
	[MD_MEMBER_REF] = { MEMBER_PARENT, STRING, BLOB },
	[MD_CONSTANT] = { HALF, HAS_CONSTANT, BLOB },
	[MD_CUSTOM_ATTRIBUTE] = { HAS_ATTRIBUTE, ATTRIBUTE_TYPE, BLOB },
	[MD_FIELD_MARSHAL] = { HAS_MARSHAL, BLOB },
	[MD_DECL_SECURITY] = { HALF, HAS_SECURITY, BLOB },
	[MD_CLASS_LAYOUT] = { HALF, WORD, ROW_OF(TYPE_DEF) },
	[MD_FIELD_LAYOUT] = { WORD, ROW_OF(FIELD) },
	[MD_STANDALONE_SIG] = { BLOB },
	[MD_EVENT_MAP] = { ROW_OF(TYPE_DEF), ROW_OF(EVENT) },
	[MD_EVENT_PTR] = { ROW_OF(EVENT) },
	[MD_EVENT] = { HALF, STRING, TYPE_DEF_OR_REF },
	[MD_PROPERTY_MAP] = { ROW_OF(TYPE_DEF), ROW_OF(PROPERTY) },
	[MD_PROPERTY_PTR] = { ROW_OF(PROPERTY) },
	[MD_PROPERTY] = { HALF, STRING, BLOB },
	[MD_METHOD_SEMANTICS] = { HALF, ROW_OF(METHOD_DEF), HAS_SEMANTICS },
	[MD_METHOD_IMPL] = { ROW_OF(TYPE_DEF), METHOD_DEF_OR_REF, METHOD_DEF_OR_REF },
	[MD_MODULE_REF] = { STRING },
	[MD_TYPE_SPEC] = { BLOB },
	[MD_IMPL_MAP] = { HALF, MEMBER_FORWARDED, STRING, ROW_OF(MODULE_REF) },
	[MD_FIELD_RVA] = { WORD, ROW_OF(FIELD) },
	[MD_ENC_LOG] = { WORD, WORD },
	[MD_ENC_MAP] = { WORD },
	[MD_ASSEMBLY] = { WORD, HALF, HALF, HALF, HALF, WORD, BLOB, STRING, STRING },
	[MD_ASSEMBLY_PROCESSOR] = { WORD },
	[MD_ASSEMBLY_OS] = { WORD, WORD, WORD },
	[MD_ASSEMBLY_REF] = { HALF, HALF, HALF, HALF, WORD, BLOB, STRING, STRING, BLOB },
	[MD_ASSEMBLY_REF_PROCESSOR] = { WORD, ROW_OF(ASSEMBLY_REF) },
	[MD_ASSEMBLY_REF_OS] = { WORD, WORD, WORD, ROW_OF(ASSEMBLY_REF) },
	[MD_FILE] = { WORD, STRING, BLOB },
	[MD_EXPORTED_TYPE] = { WORD, WORD, STRING, STRING, IMPLEMENTATION },
	[MD_MANIFEST_RESOURCE] = { WORD, WORD, STRING, IMPLEMENTATION },
	[MD_NESTED_CLASS] = { ROW_OF(TYPE_DEF), ROW_OF(TYPE_DEF) },
	[MD_GENERIC_PARAM] = { HALF, HALF, TYPE_OR_METHOD, STRING },
	[MD_METHOD_SPEC] = { METHOD_DEF_OR_REF, BLOB },
	[MD_GENERIC_PARAM_CONSTRAINT] = { ROW_OF(GENERIC_PARAM), TYPE_DEF_OR_REF },
	[MD_DOCUMENT] = { BLOB, GUID, BLOB, GUID },
	[MD_METHOD_DEBUG] = { ROW_OF(DOCUMENT), BLOB },
};
/* clang-format on */

static bool is_wide(const struct metadata *md, u8 column, u32 flags)
{
	const struct coded_index *coded;

	if (flags == MD_ALL_WIDE)
		return column != HALF;
	switch (column) {
	case HALF:
	case WORD:
		return column == WORD;
	case STRING:
		return flags & WIDE_STRINGS;
	case GUID:
		return flags & WIDE_GUIDS;
	case BLOB:
		return flags & WIDE_BLOBS;
	}
	if (column >= FIRST_ROW_OF)
		return md->tables[column - FIRST_ROW_OF].count > UINT16_MAX;
	coded = &coded_indexes[column];
	for (u32 i = 0; i < coded->nr_tables; i++)
		if (coded->tables[i] != NO_TABLE &&
		    md->tables[coded->tables[i]].count > (u32)UINT16_MAX >> coded->tag_bits)
			return true;
	return false;
}

void metadata_lay_out(struct metadata *md, u32 flags)
{
	for (u32 i = 0; i < MD_MAX_TABLES; i++) {
		struct md_rows *rows = &md->tables[i];

		rows->size = 0;
		for (u32 column = 0; schema[i][column]; column++) {
			rows->size += is_wide(md, schema[i][column], flags) ? 4 : 2;
			rows->offsets[column + 1] = rows->size;
		}
	}
}

static bool parse_tables(struct metadata *md, struct cursor stream)
{
	struct {
		u32 reserved;
		u8 major, minor, flags, unused;
		u64 present, sorted;
	} header;

	cursor_read(&stream, &header, sizeof(header));
	if (header.present >> (md->pdb.failed ? MD_NR_TABLES : MD_MAX_TABLES))
		return false;
	for (u32 i = 0; i < MD_MAX_TABLES; i++) {
		md->tables[i].count = header.present & BIT(i) ? cursor_u32(&stream) : 0;
		if (md->tables[i].count > MAX_ROWS)
			return false;
	}
	if (header.flags & EXTRA_WORD)
		cursor_u32(&stream);
	metadata_lay_out(md, header.flags);
	for (struct md_rows *rows = md->tables; rows < md->tables + MD_MAX_TABLES; rows++)
		rows->data = cursor_take(&stream, (u64)rows->count * rows->size);
	return !stream.failed;
}

bool metadata_parse(struct metadata *md, struct cursor bytes)
{
	struct cursor root = bytes, tables = cursor_make(NULL, 0);

	memset(md, 0, sizeof(*md));
	md->bytes = bytes;
	md->strings = md->blobs = md->guids = md->pdb = tables;
	if (cursor_u32(&root) != METADATA_MAGIC)
		return false;
	cursor_u64(&root);		       /* a version and a reserved word */
	cursor_take(&root, cursor_u32(&root)); /* the version as text */
	cursor_u16(&root);		       /* flags */
	for (u32 streams = cursor_u16(&root); streams--;) {
		u32 offset = cursor_u32(&root), size = cursor_u32(&root);
		const char *name = cursor_string(&root);

		cursor_seek(&root, ALIGN(root.pos, 4));
		cursor_seek(&bytes, offset);
		if (!name)
			return false;
		if (!strcmp(name, "#~") || !strcmp(name, "#-"))
			tables = cursor_sub(&bytes, size);
		else if (!strcmp(name, "#Strings"))
			md->strings = cursor_sub(&bytes, size);
		else if (!strcmp(name, "#Blob"))
			md->blobs = cursor_sub(&bytes, size);
		else if (!strcmp(name, "#GUID"))
			md->guids = cursor_sub(&bytes, size);
		else if (!strcmp(name, "#Pdb"))
			md->pdb = cursor_sub(&bytes, size);
	}
	return !bytes.failed && parse_tables(md, tables);
}

static u32 decode_index(enum column column, u32 value)
{
	const struct coded_index *coded = &coded_indexes[column];
	u32 tag = value & (BIT(coded->tag_bits) - 1), row = value >> coded->tag_bits;

	if (tag >= coded->nr_tables || coded->tables[tag] == NO_TABLE || row > MAX_ROWS)
		return 0;
	return MD_TOKEN(coded->tables[tag], row);
}

static bool has_row(const struct metadata *md, enum md_table table, u32 row)
{
	return table < MD_MAX_TABLES && row && row <= md->tables[table].count;
}

u32 metadata_cell(const struct metadata *md, enum md_table table, u32 row, u32 column)
{
	const struct md_rows *rows;
	const u8 *cell;
	u32 value;
	u8 kind;

	if (!has_row(md, table, row) || column >= MD_MAX_COLUMNS || !schema[table][column])
		return 0;
	rows = &md->tables[table];
	kind = schema[table][column];
	cell = rows->data + (u64)(row - 1) * rows->size + rows->offsets[column];
	value = rows->offsets[column + 1] - rows->offsets[column] == 2 ? load16(cell)
								       : load32(cell);
	return kind > BLOB && kind < FIRST_ROW_OF ? decode_index(kind, value) : value;
}

const char *metadata_string(const struct metadata *md, enum md_table table, u32 row, u32 column)
{
	struct cursor heap = md->strings;

	if (!has_row(md, table, row))
		return NULL;
	cursor_seek(&heap, metadata_cell(md, table, row, column));
	return cursor_string(&heap);
}

struct cursor metadata_blob(const struct metadata *md, enum md_table table, u32 row, u32 column)
{
	struct cursor heap = has_row(md, table, row) ? md->blobs : cursor_make(NULL, 0);

	cursor_seek(&heap, metadata_cell(md, table, row, column));
	return cursor_sub(&heap, signature_number(&heap));
}

/* The top bits of the first byte say whether it takes 1, 2 or 4 bytes; the highest comes first. */
u32 signature_number(struct cursor *signature)
{
	u32 value = cursor_u8(signature), more;

	if (value < 0x80)
		return value;
	more = value < 0xc0 ? 1 : 3;
	value &= more == 1 ? 0x3f : 0x1f;
	while (more--)
		value = value << 8 | cursor_u8(signature);
	return value;
}

u32 signature_token(struct cursor *signature)
{
	return decode_index(TYPE_DEF_OR_REF, signature_number(signature));
}

/* In a table sorted by @column: the last row whose cell is at most @key, or 0. */
static u32 last_row_up_to(const struct metadata *md, enum md_table table, u32 column, u32 key)
{
	u32 low = 0, high = md->tables[table].count;

	while (low < high) {
		u32 middle = high - (high - low) / 2;

		if (metadata_cell(md, table, middle, column) <= key)
			low = middle;
		else
			high = middle - 1;
	}
	return low;
}

static u32 enclosing_type(const struct metadata *md, u32 token)
{
	u32 row = MD_TOKEN_ROW(token), nesting;

	if (MD_TOKEN_TABLE(token) == MD_TYPE_REF) {
		token = metadata_cell(md, MD_TYPE_REF, row, TYPE_REF_SCOPE);
		return MD_TOKEN_TABLE(token) == MD_TYPE_REF ? token : 0;
	}
	nesting = last_row_up_to(md, MD_NESTED_CLASS, NESTED_CLASS_INNER, row);
	if (!nesting || metadata_cell(md, MD_NESTED_CLASS, nesting, NESTED_CLASS_INNER) != row)
		return 0;
	row = metadata_cell(md, MD_NESTED_CLASS, nesting, NESTED_CLASS_OUTER);
	return MD_TOKEN(MD_TYPE_DEF, MD_TOKEN_ROW(row));
}

bool metadata_type_name(const struct metadata *md, u32 token, struct strbuf *out)
{
	const char *names[MAX_NESTING], *spaces[MAX_NESTING];
	enum md_table table = MD_TOKEN_TABLE(token);
	u32 depth;

	if (table != MD_TYPE_DEF && table != MD_TYPE_REF)
		return false;
	for (depth = 0; token; token = enclosing_type(md, token), depth++) {
		if (depth == MAX_NESTING)
			return false;
		names[depth] = metadata_string(md, table, MD_TOKEN_ROW(token), TYPE_DEF_NAME);
		spaces[depth] = metadata_string(md, table, MD_TOKEN_ROW(token), TYPE_DEF_NAMESPACE);
		if (!names[depth] || !spaces[depth])
			return false;
	}
	while (depth--)
		strbuf_printf(out, "%s%s%s%s", spaces[depth], *spaces[depth] ? "." : "",
			      names[depth], depth ? "+" : "");
	return true;
}

u32 metadata_method_owner(const struct metadata *md, u32 method_row)
{
	if (!has_row(md, MD_METHOD_DEF, method_row))
		return 0;
	return last_row_up_to(md, MD_TYPE_DEF, TYPE_DEF_METHODS, method_row);
}

u32 metadata_field_owner(const struct metadata *md, u32 field_row)
{
	return last_row_up_to(md, MD_TYPE_DEF, TYPE_DEF_FIELDS, field_row);
}

/* The compiler's fields behind a property or a parameter are "<Name>k__BackingField", "<name>P". */
void metadata_add_field_name(struct strbuf *out, const char *name)
{
	const char *end = strrchr(name, '>');

	if (*name == '<' && end && (!strcmp(end, ">k__BackingField") || !strcmp(end, ">P")))
		strbuf_add(out, name + 1, end - name - 1);
	else
		strbuf_puts(out, name);
}

static const char *attribute_type(const struct metadata *md, u32 row)
{
	u32 token = metadata_cell(md, MD_CUSTOM_ATTRIBUTE, row, ATTRIBUTE_CONSTRUCTOR);

	if (MD_TOKEN_TABLE(token) == MD_METHOD_DEF)
		token = MD_TOKEN(MD_TYPE_DEF, metadata_method_owner(md, MD_TOKEN_ROW(token)));
	else
		token = metadata_cell(md, MD_MEMBER_REF, MD_TOKEN_ROW(token), MEMBER_REF_CLASS);
	return metadata_string(md, MD_TOKEN_TABLE(token), MD_TOKEN_ROW(token), TYPE_DEF_NAME);
}

/* These tables are sorted by the parent's coded index: by its row first, and then by its table. */
static u32 first_row_of(const struct metadata *md, enum md_table table, u32 column, u32 token)
{
	u32 low = 1, high = md->tables[table].count + 1;

	while (low < high) {
		u32 middle = low + (high - low) / 2;

		if (MD_TOKEN_ROW(metadata_cell(md, table, middle, column)) < MD_TOKEN_ROW(token))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

u32 metadata_next_row(const struct metadata *md, enum md_table table, u32 column, u32 token,
		      u32 row)
{
	for (row = row ? row + 1 : first_row_of(md, table, column, token); has_row(md, table, row);
	     row++) {
		u32 parent = metadata_cell(md, table, row, column);

		if (parent == token)
			return row;
		if (MD_TOKEN_ROW(parent) != MD_TOKEN_ROW(token))
			break;
	}
	return 0;
}

struct cursor metadata_constant(const struct metadata *md, u32 token)
{
	return metadata_blob(md, MD_CONSTANT,
			     metadata_next_row(md, MD_CONSTANT, CONSTANT_PARENT, token, 0),
			     CONSTANT_VALUE);
}

bool metadata_has_attribute(const struct metadata *md, u32 token, const char *name)
{
	for (u32 row = 0;
	     (row = metadata_next_row(md, MD_CUSTOM_ATTRIBUTE, ATTRIBUTE_PARENT, token, row));)
		if (!strcmp(attribute_type(md, row) ?: "", name))
			return true;
	return false;
}

bool metadata_assembly_attribute(const struct metadata *md, const char *name, struct strbuf *out)
{
	for (u32 row = 1; row <= md->tables[MD_CUSTOM_ATTRIBUTE].count; row++) {
		u32 parent = metadata_cell(md, MD_CUSTOM_ATTRIBUTE, row, ATTRIBUTE_PARENT);
		struct cursor value;
		const char *type;

		if (MD_TOKEN_TABLE(parent) != MD_ASSEMBLY)
			continue;
		type = attribute_type(md, row);
		if (!type || strcmp(type, name) != 0)
			continue;
		value = metadata_blob(md, MD_CUSTOM_ATTRIBUTE, row, ATTRIBUTE_VALUE);
		cursor_u16(&value); /* the prolog */
		value = cursor_sub(&value, signature_number(&value));
		if (!value.failed)
			strbuf_add(out, value.data, value.len);
		return !value.failed;
	}
	return false;
}
