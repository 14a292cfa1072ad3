/* The tables and heaps that describe an assembly: ECMA-335, partition II, chapters 22 to 24. */
#ifndef PE_METADATA_H
#define PE_METADATA_H

#include "inspector/base/cursor.h"
#include "inspector/base/text.h"

/* clang-format off */
enum md_table {
	MD_MODULE, MD_TYPE_REF, MD_TYPE_DEF, MD_FIELD_PTR, MD_FIELD, MD_METHOD_PTR, MD_METHOD_DEF,
	MD_PARAM_PTR, MD_PARAM, MD_INTERFACE_IMPL, MD_MEMBER_REF, MD_CONSTANT, MD_CUSTOM_ATTRIBUTE,
	MD_FIELD_MARSHAL, MD_DECL_SECURITY, MD_CLASS_LAYOUT, MD_FIELD_LAYOUT, MD_STANDALONE_SIG,
	MD_EVENT_MAP, MD_EVENT_PTR, MD_EVENT, MD_PROPERTY_MAP, MD_PROPERTY_PTR, MD_PROPERTY,
	MD_METHOD_SEMANTICS, MD_METHOD_IMPL, MD_MODULE_REF, MD_TYPE_SPEC, MD_IMPL_MAP, MD_FIELD_RVA,
	MD_ENC_LOG, MD_ENC_MAP, MD_ASSEMBLY, MD_ASSEMBLY_PROCESSOR, MD_ASSEMBLY_OS, MD_ASSEMBLY_REF,
	MD_ASSEMBLY_REF_PROCESSOR, MD_ASSEMBLY_REF_OS, MD_FILE, MD_EXPORTED_TYPE,
	MD_MANIFEST_RESOURCE, MD_NESTED_CLASS, MD_GENERIC_PARAM, MD_METHOD_SPEC,
	MD_GENERIC_PARAM_CONSTRAINT,
	MD_NR_TABLES,
	/* Those of a PDB. Only the first two are read. */
	MD_DOCUMENT = 0x30, MD_METHOD_DEBUG, MD_MAX_TABLES = 0x38,
};

/* Columns. A TypeRef has its name and namespace where a TypeDef does. */
enum { MODULE_NAME = 1 };
enum { TYPE_REF_SCOPE };
enum { TYPE_DEF_FLAGS, TYPE_DEF_NAME, TYPE_DEF_NAMESPACE, TYPE_DEF_EXTENDS, TYPE_DEF_FIELDS,
       TYPE_DEF_METHODS };
enum { FIELD_DEF_NAME = 1, FIELD_DEF_SIGNATURE };
enum { METHOD_DEF_RVA, METHOD_DEF_NAME = 3, METHOD_DEF_SIGNATURE };
enum { INTERFACE_IMPL_CLASS, INTERFACE_IMPL_INTERFACE };
enum { CLASS_LAYOUT_SIZE = 1, CLASS_LAYOUT_CLASS };
enum { FIELD_LAYOUT_OFFSET, FIELD_LAYOUT_FIELD };
enum { MEMBER_REF_CLASS, MEMBER_REF_NAME };
enum { ATTRIBUTE_PARENT, ATTRIBUTE_CONSTRUCTOR, ATTRIBUTE_VALUE };
enum { CONSTANT_PARENT = 1, CONSTANT_VALUE };
enum { NESTED_CLASS_INNER, NESTED_CLASS_OUTER };

/* The codes of types in signatures. */
enum element_type {
	ELEMENT_VOID = 1, ELEMENT_BOOLEAN, ELEMENT_CHAR, ELEMENT_I1, ELEMENT_U1, ELEMENT_I2,
	ELEMENT_U2, ELEMENT_I4, ELEMENT_U4, ELEMENT_I8, ELEMENT_U8, ELEMENT_R4, ELEMENT_R8,
	ELEMENT_STRING, ELEMENT_PTR, ELEMENT_BYREF, ELEMENT_VALUETYPE, ELEMENT_CLASS, ELEMENT_VAR,
	ELEMENT_ARRAY, ELEMENT_GENERICINST, ELEMENT_TYPEDBYREF, ELEMENT_I = 24, ELEMENT_U,
	ELEMENT_FNPTR = 27, ELEMENT_OBJECT, ELEMENT_SZARRAY, ELEMENT_MVAR, ELEMENT_CMOD_REQD,
	ELEMENT_CMOD_OPT,
};
/* clang-format on */

#define MD_MAX_COLUMNS 9

/* A token is a table and a row in it. Rows count from 1. */
#define MD_TOKEN(table, row)  ((u32)(table) << 24 | (row))
#define MD_TOKEN_TABLE(token) ((token) >> 24)
#define MD_TOKEN_ROW(token)   ((token)&0xffffff)

/* It points into the bytes that it was parsed from. */
struct metadata {
	struct cursor bytes; /* all of it */
	struct cursor strings, blobs, guids;
	struct cursor pdb; /* in a PDB, the stream that begins with its id */
	struct md_rows {
		const u8 *data;
		u32 count;
		u8 offsets[MD_MAX_COLUMNS + 1]; /* of each column, and then of the row's end */
		u8 size;
	} tables[MD_MAX_TABLES];
};

bool metadata_parse(struct metadata *md, struct cursor bytes);

/*
 * For metadata that does not lie in one piece: place the columns, given each table's count of rows
 * and the table stream's flags, or MD_ALL_WIDE if every index takes 32 bits.
 */
void metadata_lay_out(struct metadata *md, u32 flags);
#define MD_ALL_WIDE 0x100u

/* A cell; 0 if there is no such row. A coded index comes as a token. */
u32 metadata_cell(const struct metadata *md, enum md_table table, u32 row, u32 column);
/* What a cell leads to: a string or NULL; a blob or a failed cursor. */
const char *metadata_string(const struct metadata *md, enum md_table table, u32 row, u32 column);
struct cursor metadata_blob(const struct metadata *md, enum md_table table, u32 row, u32 column);

/* In a table sorted by @column: the next row after @row, or with 0 the first, that has @token there; or 0. */
u32 metadata_next_row(const struct metadata *md, enum md_table table, u32 column, u32 token,
		      u32 row);

/* From a signature: a compressed number, and a TypeDef, TypeRef or TypeSpec token. */
u32 signature_number(struct cursor *signature);
u32 signature_token(struct cursor *signature);

/*
 * Append the name of a TypeDef or TypeRef as it is stored: "Shop.Outer`1+Inner". False, with
 * nothing appended, if it cannot be read.
 */
bool metadata_type_name(const struct metadata *md, u32 token, struct strbuf *out);

/* The TypeDef row that declares a MethodDef row, or 0. */
u32 metadata_method_owner(const struct metadata *md, u32 method_row);
u32 metadata_field_owner(const struct metadata *md, u32 field_row);

/* Append a field's @name as the programmer wrote it: that of the property or parameter behind it. */
void metadata_add_field_name(struct strbuf *out, const char *name);

/* The bytes of the constant that the field @token has, or a failed cursor. */
struct cursor metadata_constant(const struct metadata *md, u32 token);
/* Has @token an attribute of the type called @name? */
bool metadata_has_attribute(const struct metadata *md, u32 token, const char *name);

/* Append the first argument, a string, of the assembly's attribute of the type called @name. */
bool metadata_assembly_attribute(const struct metadata *md, const char *name, struct strbuf *out);

#endif
