/*
 * The metadata that the NativeAOT compiler leaves for reflection and stack traces. This knows nothing
 * of a target, and all of it is untrusted input.
 */
#ifndef NATIVEAOT_METADATA_H
#define NATIVEAOT_METADATA_H

#include "inspector/base/text.h"

/* A token is a record's kind in its top @kind_bits bits, and its offset in @bytes in the others. */
struct aot_metadata {
	struct cursor bytes;
	u32 kind_bits;
};

/* False unless @bytes begin as metadata does. */
bool aot_metadata_open(struct aot_metadata *md, struct cursor bytes, u32 kind_bits);
bool aot_metadata_string(const struct aot_metadata *md, u32 offset, struct strbuf *out);
/* Append a type's name, as "Shop.Map`2+Node", and its assembly's. An instantiation gives its definition. */
bool aot_metadata_type(const struct aot_metadata *md, u32 token, struct strbuf *name,
		       struct strbuf *assembly);

/* These return false if the table is damaged, and have then visited the entries before that. */

/* @index is into the table of relative pointers that leads to the method table. */
typedef void aot_type_visitor(void *context, u32 index, u32 token);
bool aot_read_type_map(struct cursor map, aot_type_visitor *visit, void *context);

/* @code is the method's distance from the start of the map, and @name the offset of a string. */
typedef void aot_method_visitor(void *context, s64 code, u32 owner, u32 name);
bool aot_read_method_map(struct cursor map, aot_method_visitor *visit, void *context);

#endif
