/*
 * Values as people know them: an enum by its name, a date as a date, a boxed number as the number.
 * Nothing here is for parallel loops.
 *
 * To add a type: write its reader in a file under plugins/values/, and REGISTER_READER() the table.
 */
#ifndef HEAP_READING_H
#define HEAP_READING_H

#include "inspector/heap/view.h"

enum reading_kind {
	READ_UNKNOWN, /* the dump lacks it */
	READ_NULL,
	READ_BOOL,     /* @number */
	READ_INTEGER,  /* @integer */
	READ_UNSIGNED, /* @number, which is too large for @integer */
	READ_REAL,     /* @real */
	READ_POINTER,  /* @number is an address at which no object starts */
	READ_STRING,   /* @text has its characters, or a single one */
	READ_WORDS,    /* @text spells an enum, a date in ISO 8601, a GUID or the name of a class */
	READ_QUANTITY, /* @text spells a decimal or a duration, and @real has it, the latter in seconds */
	READ_OBJECT, /* any other object */
	READ_STRUCT, /* any other struct; @text has its first fields, as "{a = 1, b = 2}" */
};

/* Zero one and set @max_characters. It can then be filled many times, and its text freed once. */
struct reading {
	u64 max_characters; /* of a string; a longer one ends with "..." */
	enum reading_kind kind;
	union {
		u64 number;
		s64 integer;
		double real;
	};
	struct strbuf text;
	struct object object; /* that a reference leads to; otherwise its type is NULL */
	u32 depth;	      /* of readers that are reading for others */
};

void read_slot(struct heap *heap, const struct slot *slot, struct reading *reading);
/* What a reference to @object reads as. */
void read_object(struct heap *heap, const struct object *object, struct reading *reading);
/* A value that lies in no object, as object_read() would give it. @type is its enum, or NULL. */
void read_bits(struct heap *heap, enum field_kind kind, struct type *type, u64 bits,
	       struct reading *reading);

/* Append @reading for people: a string in quotes, and another object as "List<Order> (3)". */
void add_reading(struct strbuf *out, struct heap *heap, struct reading *reading);

/*
 * Append a short line that tells @object from others of its type: its value, how many entries it
 * has, or its first fields, as "Id = 7, State = Paid". It may be empty. It is an extra, so what
 * the dump lacks of it makes no answer partial.
 */
void add_summary(struct strbuf *out, struct heap *heap, const struct object *object);

struct reader_ops {
	/* The type's name, without generic arguments. */
	const char *type;
	/*
	 * Set the kind and the value. @slot has the type, whether that is stored inline or is all of an
	 * object. False if the fields are not as expected, and the fields are then shown instead.
	 */
	bool (*read)(struct heap *heap, const struct slot *slot, struct reading *reading);
	bool for_derived; /* it serves the types that derive from this one too */
};

DECLARE_REGISTRY(reader_ops);
#define REGISTER_READER(ops) REGISTER(reader_ops, ops)

/* Does @type read as one value, rather than as its fields? */
bool type_has_reader(struct heap *heap, struct type *type);

/* For readers. */

/* All of @object, as if it were a struct. */
struct slot slot_of_object(struct heap *heap, const struct object *object);
/* One of the fields of the struct in @slot. */
struct slot slot_within(const struct slot *slot, const struct field *field);
/* The same by a path, as type_find_field() takes it. */
bool slot_of_member(struct heap *heap, const struct slot *slot, const char *path,
		    struct slot *member);
bool member_number(struct heap *heap, const struct slot *slot, const char *path, s64 *value);
/* The object that a member refers to, as slot_of_object() gives it. False if that is null. */
bool member_object(struct heap *heap, const struct slot *slot, const char *path,
		   struct slot *target);
/* Read a member that is a number, a string or an inline struct as the value of the whole. */
bool read_member(struct heap *heap, const struct slot *slot, const char *path,
		 struct reading *reading);

#endif
