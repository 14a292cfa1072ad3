/*
 * A shape is a type as metadata describes it, with its generic arguments filled in and its fields laid
 * out as the runtime would. It stands in for a method table that is lost.
 */
#ifndef SALVAGE_SHAPE_H
#define SALVAGE_SHAPE_H

#include "plugins/runtimes/coreclr/vm/table.h"

#define TYPE_DEF_SEQUENTIAL 0x008u
#define TYPE_DEF_EXPLICIT   0x010u
#define TYPE_DEF_ABSTRACT   0x080u /* as every interface is too */
#define TYPE_DEF_SEALED	    0x100u

struct assembly {
	struct metadata md;
	bool is_programs;
	bool is_unmatched; /* the dump has lost its Module, and so the map of its types */
};

enum shape_kind {
	SHAPE_UNKNOWN, /* a value whose size cannot be told */
	SHAPE_NUMBER,
	SHAPE_STRUCT,
	/* The rest are held by reference. */
	SHAPE_ANY,
	SHAPE_STRING,
	SHAPE_ARRAY,
	SHAPE_CLASS,
};

/* Offsets count from the first field. */
struct shape_field {
	const char *name;
	u32 offset;
	struct shape *shape;
};

struct shape_field_vec VEC_OF(struct shape_field);

struct shape {
	const char *name;
	enum shape_kind kind;
	u32 index; /* in shapes.list */
	u8 code;   /* the ELEMENT_ code of a number */
	struct assembly *assembly;
	u32 row, flags; /* of its TypeDef */
	u32 nr_arguments;
	struct shape **arguments; /* an array's one argument is its element */

	/* Set by shape_lay_out(). */
	enum tristate has_layout;
	u32 size, alignment;
	struct shape *parent;
	struct shape_field_vec fields; /* its own, except numbers whose places are unsure */
	struct shape_field_vec refs;   /* all, also inherited ones and those within structs */
};

struct shapes {
	struct clr *clr;
	VEC(struct assembly *) assemblies;
	struct hashmap by_module;  /* to the assembly */
	struct strmap definitions; /* from a type's name to its assembly's index << 32 | its row */
	struct strmap known;	   /* to the shape */
	VEC(struct shape *) list;
	u32 depth;
	u64 steps; /* all work on shapes together is bounded */
};

/* False once the work has taken too long, as it could with hostile metadata. */
static inline bool shapes_go_on(struct shapes *s)
{
	return ++s->steps < 50000000 && s->depth < 24;
}

static inline bool shape_is_held(const struct shape *shape)
{
	return shape->kind >= SHAPE_ANY;
}

/* shapes.c. None of these returns NULL. */

void shapes_init(struct shapes *s, struct clr *clr);
void shapes_free(struct shapes *s);
struct shape *shape_of_row(struct shapes *s, struct assembly *assembly, u32 row);
struct shape *shape_of_table(struct shapes *s, u64 table);
/* The type of Field @row of @owner, and the class that @owner derives from. */
struct shape *shape_of_field(struct shapes *s, struct shape *owner, u32 row);
struct shape *shape_of_parent(struct shapes *s, struct shape *owner);
/* The rows of the fields that an instance has from its own TypeDef. */
void shape_list_fields(const struct shape *shape, struct u32_vec *rows);

/* shape_layout.c */

/* Lay out a class, a struct or an array's element. False if that cannot be done. */
bool shape_lay_out(struct shapes *s, struct shape *shape);
/* What a method table would give as the size of an instance. */
u32 shape_base_size(const struct shape *shape);

/* match.c */

/* Fill @matched, from a type's key to its shape. Returns how many were matched with no sure start. */
u64 match_shapes(struct shapes *s, struct hashmap *matched);

#endif
