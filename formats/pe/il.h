/* An assembly's classes and IL, decoded into a listing: ECMA-335, partitions II.25.4 and III. */
#ifndef PE_IL_H
#define PE_IL_H

#include "formats/pe/metadata.h"
#include "formats/pe/pe.h"
#include "inspector/code/listing.h"

/* What a token in an instruction stands for. */
struct il_member {
	u32 member;   /* in the listing; 0 if the token is damaged */
	u8 nr_inputs; /* with the receiver */
	bool is_static, returns, known;
};

struct il_assembly {
	struct listing *listing;
	const struct metadata *md;
	/* At most @max bytes of the image from @rva on. */
	struct cursor (*view)(struct il_assembly *assembly, u32 rva, u64 max);
	/* If set, only the classes whose names begin with one of these are read; ended by NULL. */
	const char *const *prefixes;
	u64 handle; /* a body's handle is this plus its MethodDef row */

	/* The rest belongs to il_members.c: by table and row, what has been looked up. */
	u32 *classes[MD_TYPE_DEF + 1];
	struct il_member *members[MD_MEMBER_REF + 1];
};

/* il_members.c */

void il_decode_assembly(struct il_assembly *assembly);
/* For a field's or a method's token. */
struct il_member il_member(struct il_assembly *assembly, u32 token);
/* For the token of a signature alone. @member is 0. */
struct il_member il_signature(const struct il_assembly *assembly, u32 token);
/* Append the name of the method in which the programmer wrote what became MethodDef @row. */
void il_add_source_name(const struct metadata *md, u32 row, struct strbuf *out);

/* il.c */

#define IL_MAX_HEADER 12

/* Where the instructions lie of the body at @rva, which begins with @header. */
bool il_body_range(struct cursor header, u32 rva, struct pe_range *code);
/* Move to where a state machine next suspends itself at an await, and return that state; or -1. */
s64 il_next_await(struct cursor *code);
/* Add the operations of the body at @rva. False if it is missing or damaged. */
bool il_decode_body(struct il_assembly *assembly, u32 rva, const struct il_member *method);

#endif
