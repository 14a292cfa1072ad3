/*
 * A shape is a type as metadata describes it, with its generic arguments filled in and its fields laid
 * out as the runtime would. It stands in for a method table that is lost.
 */
#ifndef SALVAGE_SHAPE_H
#define SALVAGE_SHAPE_H

#include "plugins/runtimes/coreclr/vm/table.h"

#define TYPE_DEF_SEQUENTIAL 0x008u
#define TYPE_DEF_EXPLICIT   0x010u
#define TYPE_DEF_INTERFACE  0x020u
#define TYPE_DEF_ABSTRACT   0x080u /* as every interface is too */
#define TYPE_DEF_SEALED	    0x100u

struct assembly {
	struct metadata md;
	bool is_programs;
	u64 module; /* 0 if the dump has lost its Module, or the map of its types */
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
struct shape_vec VEC_OF(struct shape *);

struct shape {
	const char *name;
	enum shape_kind kind;
	u32 index; /* in shapes.list */
	u8 code;   /* the ELEMENT_ code of a number */
	struct assembly *assembly;
	u32 row, flags; /* of its TypeDef */
	u32 nr_arguments;
	struct shape **arguments; /* an array's one argument is its element */
	bool has_open_part;	  /* it is called "?", or some argument is or has one */
	bool has_programs_part;	  /* likewise, for one of the program's types */

	/* Set by shape_lay_out(). */
	enum tristate has_layout;
	u32 size, alignment;
	struct shape *parent;
	struct shape_field_vec fields; /* its own, except numbers whose places are unsure */
	struct shape_field_vec refs;   /* all, also inherited ones and those within structs */
	bool has_unsure_places;	       /* some of its own fields or its parents' are not listed */

	bool is_taken; /* match.c has given it to a type */

	/* These belong to kinship.c. */
	struct shape_vec ancestors, children, descendants;
	enum tristate has_descendants, takes_arrays;
};

struct shapes {
	struct clr *clr;
	VEC(struct assembly *) assemblies;
	struct hashmap by_module;  /* to the assembly */
	struct strmap definitions; /* from a type's name to its assembly's index << 32 | its row */
	struct strmap known;	   /* to the shape */
	struct shape_vec list;
	bool has_children; /* belongs to kinship.c */
	u32 depth;
	u64 steps; /* all work on shapes together is bounded */
};

/* False once the work has taken too long, as it could with hostile metadata. */
static inline bool shapes_go_on(struct shapes *s)
{
	return ++s->steps < 300000000 && s->depth < 24;
}

static inline bool shape_is_held(const struct shape *shape)
{
	return shape->kind >= SHAPE_ANY;
}

/* It stands for a type that is not known. */
static inline bool shape_is_open(const struct shape *shape)
{
	return shape->has_open_part && !shape->nr_arguments;
}

/* shapes.c. None of these returns NULL. */

void shapes_init(struct shapes *s, struct clr *clr);
void shapes_free(struct shapes *s);
/* A generic type gets open arguments, which stand for any class. */
struct shape *shape_of_row(struct shapes *s, struct assembly *assembly, u32 row);
struct shape *shape_instantiate(struct shapes *s, struct assembly *assembly, u32 row,
				struct shape **arguments, u32 count);
/* @shape with an open argument in the place of each that is a class. */
struct shape *shape_generalize(struct shapes *s, struct shape *shape);
/* A TypeDef, TypeRef or TypeSpec of the assembly of @owner, whose arguments it may mention. */
struct shape *shape_of_token(struct shapes *s, struct shape *owner, u32 token);
struct shape *shape_of_string(struct shapes *s);
/* By the name of a TypeDef, as metadata has it. */
struct shape *shape_of_name(struct shapes *s, const char *name);
struct shape *shape_of_table(struct shapes *s, u64 table);
/* The type of Field @row of @owner, and the class that @owner derives from. */
struct shape *shape_of_field(struct shapes *s, struct shape *owner, u32 row);
struct shape *shape_of_parent(struct shapes *s, struct shape *owner);
/* The rows of the fields that an instance has from its own TypeDef, or of its stored statics. */
void shape_list_fields(const struct shape *shape, bool statics, struct u32_vec *rows);
/* False if the module's type map is in the dump and shows that the TypeDef was never loaded. */
bool shape_may_be_loaded(const struct shapes *s, const struct shape *shape);

/* shape_layout.c */

/* Lay out a class, a struct or an array's element. False if that cannot be done. */
bool shape_lay_out(struct shapes *s, struct shape *shape);
/* What a method table would give as the size of an instance. */
u32 shape_base_size(const struct shape *shape);

/* kinship.c */

/* @shape itself, its parents and its interfaces. */
const struct shape_vec *shape_ancestors(struct shapes *s, struct shape *shape);
/* The classes that derive from @declared and can have instances; NULL if there are very many. */
const struct shape_vec *shape_descendants(struct shapes *s, struct shape *declared);
bool shape_is_delegate(struct shapes *s, struct shape *shape);
/* Whether they are equal but for their open parts. */
bool shapes_may_be_equal(const struct shape *a, const struct shape *b);
/* Whether a field of the class or interface @declared can point to an array. */
bool shape_takes_arrays(struct shapes *s, struct shape *declared);
/* Whether a field of the type @declared can point to an object of @shape. */
bool shape_may_be_held_as(struct shapes *s, struct shape *shape, struct shape *declared);

#endif
