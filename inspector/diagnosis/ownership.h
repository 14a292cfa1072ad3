/*
 * The owner of each live object. `report`, `owners`, `diff`, `watch` and `why` share this table.
 *
 * An owner is a field, static or variable that the program declares, and it also owns the library
 * objects that it leads to. Where a library accumulates objects with no such field nearby, the
 * owner is the library's object, such as "the MemoryCache". Every live object has exactly one
 * owner: the last one on its shortest path. An owner's name does not depend on the path to it, so
 * it is the same in every dump of the program.
 */
#ifndef DIAGNOSIS_OWNERSHIP_H
#define DIAGNOSIS_OWNERSHIP_H

#include "inspector/base/strmap.h"
#include "inspector/diagnosis/leak.h"
#include "inspector/diagnosis/library.h"
#include "inspector/heap/view.h"
#include "inspector/stats/group_tree.h"

/* A smaller group stays with the previous owner, so that few types need their fields loaded. */
#define LEAST_OWNED_BYTES (4 * KiB)

enum owner_kind {
	OWNER_ROOT,    /* a root that is not the program's, with no pile */
	OWNER_LIBRARY, /* a library's field or object */
	OWNER_FIELD,   /* the program's field, static or captured variable */
	OWNER_CALL,    /* a variable of a call in progress */
};

/* Where the program's code can be searched for an owner. */
struct declared {
	struct type *type; /* NULL if unknown */
	const char *field;
};

struct owner {
	const char *name;
	enum owner_kind kind;
	bool is_thing;		     /* the name is a type's, and takes "the" */
	bool is_holder;		     /* the name is that of an object whose fields have none */
	VEC(struct declared) fields; /* the program's that lead straight to it */
	const struct root *global;   /* or else its native variable; or NULL */
	u32 outer;		     /* the owner in whose members it lies, or 0 */
	u64 holders;		     /* how many objects or roots have the field */

	/* Groups of the tree, on the way to most of its memory. */
	u32 entry;
	u32 pile, members; /* 0 without a pile */
	u32 bulk;	   /* or else: the collection, or the last group that leads to most of it */
	struct type *type; /* of the members, or else of what takes most of its memory */
	struct type *via;  /* a type that stands for each entry before the members do, or NULL */
	struct type *with; /* the program's class that each member leads to, or NULL */
	struct type
		*key; /* the program's class of the keys, if the members are a library's; or NULL */
	u64 count;    /* of the objects of @type */
	u64 entries;  /* as its collection counts them, if they are no objects; else 0 */

	u64 bytes;    /* of its objects, and of the owners within its members */
	u64 retained; /* by the field, and by the members that others hold too */
	u64 shared;   /* the part of that which is retained by such members */
	u64 native_bytes, native_retained; /* the parts of the first two that are TYPE_NATIVE */

	/* Set by owner_find_sharers(). */
	bool sharers_known;
	struct u32_vec sharers; /* other owners that hold most of the members */
};

/* What the tree of groups and the tables of libraries say of one type. */
struct type_facts {
	bool known;
	bool is_programs;
	u32 traits;
	const struct view_ops *view;
	const char *named_by; /* as in struct library_type */
	u64 live;
};

/* In ownership.roles. */
#define ROLE_ENTRY   0x1u /* the owner's field leads to it */
#define ROLE_PILE    0x2u /* it is far more numerous than the group before it */
#define ROLE_IN_PILE 0x4u /* it is a pile or lies behind one, within its owner */
#define ROLE_WAY     0x8u /* it lies between an entry and the members */
#define ROLE_MEMBER  0x10u

struct ownership {
	struct heap *heap;
	struct group_tree tree;
	VEC(struct owner) owners; /* owner 0 is no one */
	u32 *owner_of;		  /* by group */
	u8 *roles;		  /* by group */

	struct type_facts *facts; /* by type id; read them with type_facts() */
	struct strmap by_name;
	struct arena arena;
};

/* Builds heap->analysis.ownership, and all that it rests on. */
int heap_ownership(struct heap *heap, struct error *err);

/* Native memory is charged by path, not by dominator: a library often holds the wrappers too. */
static inline u64 owner_native(const struct owner *owner)
{
	return owner->native_bytes;
}

/*
 * Its native memory plus its retained size. The latter is capped at the size of its own objects,
 * since a framework's root may dominate all other owners.
 */
static inline u64 owner_size(const struct owner *owner)
{
	return MIN(owner->retained - MIN(owner->native_retained, owner->retained),
		   owner->bytes - owner->native_bytes) +
	       owner->native_bytes;
}

/* The bytes of the chunks on whose shortest paths it lies. Each live chunk counts for one outermost owner. */
u64 owner_chunk_bytes(const struct ownership *table, const struct owner *owner);
/* The root on the way to most of its memory. */
const struct root *owner_root(const struct ownership *table, const struct owner *owner);

/*
 * The owners that retain anything, largest first. That leaves out the native memory that the runtime
 * and libraries ordinarily have. The caller frees @order.
 */
void owners_by_size(const struct ownership *table, struct u32_vec *order);
/* All outermost owners of chunks, by those bytes. */
void owners_by_native(const struct ownership *table, struct u32_vec *order);

/*
 * Look for other owners of the members. Members that have a shorter path through one of those are
 * added to the count, which is then that of the whole set.
 */
void owner_find_sharers(struct ownership *table, struct owner *owner);

/* What an owner has of some types. */
struct owner_share {
	const struct owner *owner;
	u64 count, bytes;
};

struct owner_shares VEC_OF(struct owner_share);

/* The outermost owners of the types that are @selected, by id; largest first. The caller frees @shares. */
void owners_of_types(const struct ownership *table, const bool *selected,
		     struct owner_shares *shares);

/* The rest is for this folder. */

const struct type_facts *type_facts(struct ownership *table, struct type *type);

static inline const struct type_facts *group_facts(struct ownership *table, u32 group)
{
	return type_facts(table, table->tree.groups[group].type);
}

/* Are the objects of @group the keys of a table? */
bool group_is_key(struct ownership *table, u32 group);

static inline u32 owner_index(const struct ownership *table, const struct owner *owner)
{
	return owner - table->owners.items;
}

/* The owner in whose members @owner lies, and so on; or else itself. */
static inline u32 outermost_owner(const struct ownership *table, u32 owner)
{
	while (table->owners.items[owner].outer)
		owner = table->owners.items[owner].outer;
	return owner;
}

/* The steps of heap_ownership(): give each group its owner, and each owner its members. */
void assign_owners(struct ownership *table);
void choose_members(struct ownership *table);

#endif
