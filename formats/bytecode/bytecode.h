/* Java's bytecode, decoded into a listing: The Java Virtual Machine Specification, chapter 6. */
#ifndef BYTECODE_BYTECODE_H
#define BYTECODE_BYTECODE_H

#include "inspector/code/listing.h"

/* clang-format off */
enum {
	BYTECODE_LDC = 18, BYTECODE_LDC_W, BYTECODE_ILOAD = 21, BYTECODE_ALOAD_0 = 42,
	BYTECODE_LOOKUPSWITCH = 171, BYTECODE_RETURN = 177, BYTECODE_GETSTATIC, BYTECODE_PUTSTATIC,
	BYTECODE_GETFIELD, BYTECODE_PUTFIELD, BYTECODE_INVOKEVIRTUAL, BYTECODE_INVOKESPECIAL,
	BYTECODE_INVOKESTATIC, BYTECODE_INVOKEINTERFACE, BYTECODE_INVOKEDYNAMIC, BYTECODE_NEW,
	NR_BYTECODES = 202,
};
/* clang-format on */

/* What a descriptor says. A long or a double takes two slots. */
struct descriptor {
	u32 nr_arguments;		  /* or A_FIELD */
	u32 argument_slots, result_slots; /* a field has only the latter */
};

bool descriptor_parse(struct descriptor *descriptor, const char *text);

/* What an instruction names in the constant pool. */
struct constant {
	u32 index; /* in the listing: of a member, or for `new` of a class */
	struct descriptor descriptor;
	/* For invokedynamic: OP_BIND and the lambda's method, OP_OTHER or OP_OPAQUE. */
	enum op_kind kind;
	bool is_static;
};

struct bytecode_reader {
	struct listing *listing;
	/* For the opcodes from NR_BYTECODES up, the standard ones that they replaced; or NULL. */
	const u8 *originals;
	/* Look up the operand of the standard @opcode, which is followed by at least two bytes. */
	bool (*look_up)(struct bytecode_reader *reader, u8 opcode, struct cursor operand,
			struct constant *constant);
};

/* Add the operations of a method's @code, after its handlers. False if it is damaged. */
bool bytecode_decode(struct bytecode_reader *reader, struct cursor code);

#endif
