/* Method tables, their fields, and the list of all that are loaded. */
#ifndef VM_TABLE_H
#define VM_TABLE_H

#include "plugins/runtimes/coreclr/vm/clr.h"

/* A type handle with this bit is no method table but a TypeDesc: a pointer or a type variable. */
#define HANDLE_IS_DESC 2u

#define MAX_TYPE_ARGUMENTS 256

/* The fixed part of a MethodTable. */
struct raw_table {
	u32 flags, base_size;
	u32 flags2;
	u16 nr_virtuals, nr_interfaces;
	u64 parent, module, auxiliary;
	u64 class_or_canonical;
	union {
		u64 dictionaries;
		u64 element; /* of an array */
	};
	u64 interfaces;
};

struct table {
	u64 address;
	struct raw_table raw;
	u64 canonical; /* the instantiation whose code and EEClass it shares; often itself */
	u64 class;
	bool borrowed_class; /* a continuation, which has no metadata of its own */
};

/* In raw_table.flags. With TABLE_HAS_ITEMS, the low half is their size and holds no flags. */
#define TABLE_HAS_ITEMS	    0x80000000u
#define TABLE_HAS_VARIABLES 0x20000000u
#define TABLE_HAS_REFS	    0x01000000u
#define TABLE_CATEGORY	    0x000f0000u
#define TABLE_KIND	    0x000c0000u
#define KIND_STRUCT	    0x00040000u
#define KIND_ARRAY	    0x00080000u
#define CATEGORY_PRIMITIVE  0x00070000u
#define CATEGORY_VECTOR	    0x000a0000u /* an array with one dimension that starts at 0 */
#define TABLE_GENERIC	    0x00000030u

/* The first word of the table of the fillers of free space. */
#define TABLE_FREE_HEAD ((u64)CLR_MIN_OBJECT << 32 | TABLE_HAS_ITEMS | 1)

static inline u32 table_item_size(const struct table *table)
{
	return table->raw.flags & TABLE_HAS_ITEMS ? (u16)table->raw.flags : 0;
}

static inline u32 table_low_flags(const struct table *table)
{
	return table->raw.flags & TABLE_HAS_ITEMS ? 0 : (u16)table->raw.flags;
}

static inline bool table_is_array(const struct table *table)
{
	return (table->raw.flags & TABLE_KIND) == KIND_ARRAY;
}

static inline bool table_is_struct(const struct table *table)
{
	return (table->raw.flags & TABLE_KIND) == KIND_STRUCT;
}

static inline bool table_is_primitive(const struct table *table)
{
	return (table->raw.flags & TABLE_CATEGORY) == CATEGORY_PRIMITIVE;
}

/* The method table of System.Object, which is the parent of System.String; or 0. */
static inline u64 clr_object_table(const struct clr *clr)
{
	struct reader r = clr_reader(clr);

	return read_u64(&r, clr->string_table + offsetof(struct raw_table, parent));
}

/* table.c */

/*
 * False unless a method table lies at @address and its EEClass points back. In a salvaged dump the
 * EEClass may be lost; one of clr->lost_tables has nothing but its module and its row.
 */
bool table_read(const struct clr *clr, u64 address, struct table *table);
u32 table_row(const struct clr *clr, const struct table *table);
/* The Module that defines the type, and the one that it lives and dies with. */
u64 table_module(struct reader *r, const struct clr *clr, const struct table *table);
u64 table_loader_module(struct reader *r, const struct clr *clr, const struct table *table);
/* The managed object that keeps a collectible type loaded, or 0. */
u64 table_allocator_object(struct reader *r, const struct clr *clr, const struct table *table);
/* How many generic arguments it has, whose handles then lie at *@arguments. */
u32 table_arguments(struct reader *r, const struct table *table, u64 *arguments);
/* For a primitive or an enum, its ELEMENT_ code. */
u8 table_element_type(struct reader *r, const struct table *table);
/* Where the optional members of a table begin, if statics are kept by module. */
u64 table_optional_members(const struct table *table);

/* Complete a type that has its flags and sizes, from the GCDesc before its method table. */
bool clr_describe_layout(struct heap *heap, struct type *type, bool has_references);
bool clr_describe_type(struct heap *heap, struct type *type);

/* fields.c */

#define FIELD_DESC_SIZE 16

struct field_desc {
	u32 row, offset;
	u8 element_type; /* ELEMENT_CLASS for any reference */
	bool per_thread, in_image;
};

/* The fields that a type declares itself: those of an instance, and then the static ones. */
struct field_list {
	u64 address;
	u32 nr_instance, nr_static;
};

struct field_list table_fields(struct reader *r, const struct clr *clr, const struct table *table);
struct field_desc field_desc_read(struct reader *r, u64 list, u32 index);
enum field_kind clr_field_kind(u8 element_type);
/* Append the name of Field @row of @module, or a placeholder. */
void clr_field_name(struct clr *clr, struct clr_module *module, u32 row, struct strbuf *out);
/* The word in the field @name that the class of @object declares, with no need of a walk; or 0. */
u64 clr_field_word(struct clr *clr, u64 object, const char *name);

void clr_detail_type(struct heap *heap, struct type *type);

/* loaded.c */

struct clr_loaded {
	struct u64_vec tables; /* of all types but arrays and open generics */
	bool whole;
	u64 primitives[ELEMENT_U + 1];

	/* Instantiated structs: from the definition and the arguments to the method table. */
	struct strmap structs;
};

const struct clr_loaded *clr_loaded(struct clr *clr);
void clr_free_loaded(struct clr *clr);
/* The entries of one of a Module's hash tables, each of which has a link at offset @link. */
bool clr_hash_entries(const struct clr *clr, u64 hash, u32 link, struct u64_vec *entries);
/* The method table of a TypeDef or TypeRef of Module @module, if the runtime has resolved it. */
u64 clr_resolve_token(const struct clr *clr, u64 module, u32 token);
/* The loaded instantiation of the generic struct @definition over @arguments, or 0. */
u64 clr_find_struct(struct clr *clr, const struct table *definition, const u64 *arguments,
		    u32 count);

/* signature.c */

/* The method table of the struct or enum in Field @row, which @owner declares; or 0. */
u64 clr_field_struct(struct clr *clr, const struct table *owner, u32 row);

#endif
