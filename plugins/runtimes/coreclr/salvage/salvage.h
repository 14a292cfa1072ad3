/*
 * Reading a dump that was truncated before the runtime's static data. That data is near the end of
 * a core and points to everything else, so the remaining structures have to be found by scanning
 * memory.
 */
#ifndef SALVAGE_SALVAGE_H
#define SALVAGE_SALVAGE_H

#include "plugins/runtimes/coreclr/salvage/match.h"

/* A region or segment, from the collector's own record of it. */
struct found_region {
	u64 start, end, limit;
	u64 used;  /* objects may go on past @end up to here, if it was being allocated in */
	u64 young; /* where those begin */
	u32 space;
	u64 record, next; /* the addresses of its record, and of the next in its list */
};

struct clr_salvage {
	VEC(struct found_region) regions; /* by address */
	struct hashmap lost_types;	  /* by method table; belongs to lost_types.c */
	u64 nr_lost_types, nr_lost_objects;
	u32 nr_missing_files;	/* of assemblies whose Modules are lost */
	bool has_version;	/* if not, clr->layout is the oldest one */
	struct matcher matcher; /* belongs to lost_names.c */
};

/* search.c */

/* Fill in the zeroed rest of @clr, given its heap, target and library. False if too little is left. */
bool clr_salvage(struct clr *clr);
void clr_salvage_free(struct clr *clr);
/* The found region that @address lies in, or NULL. */
const struct found_region *salvage_region_at(const struct clr *clr, u64 address);

/* lost_types.c */

/* Learn the layouts of the types whose method tables are lost, and where each region's objects end. */
int salvage_learn_types(struct clr *clr, struct error *err);
bool salvage_describe_type(struct heap *heap, struct type *type);
u64 salvage_skip_zeros(struct heap *heap, u64 address, const u8 *data, u64 room);
/* Whether word @slot of the fields or elements of a lost type was seen to be no reference. */
bool salvage_is_number(const struct clr *clr, u64 table, u32 slot);

/* lost_modules.c */

/* In clr->modules, put the files of assemblies in the place of the Modules that are lost. */
void salvage_add_lost_modules(struct clr *clr);

/* lost_names.c */

/* Fill clr->lost_tables from each module's map of its type definitions. */
void salvage_list_definitions(struct clr *clr);
/* For the key of a type that is only a part or a parent of others. */
bool salvage_describe_shape(struct heap *heap, struct type *type);
bool salvage_type_is_programs(struct heap *heap, struct type *type);
void salvage_name_type(struct heap *heap, struct type *type, struct strbuf *name);
void salvage_detail_type(struct heap *heap, struct type *type);
/* Add a root for each static whose slot is not among the sorted @claimed. */
void salvage_hold_statics(struct heap *heap, const struct u64_vec *claimed);

/* describe.c */

/* The runtime keeps statics in arrays of objects on the pinned heap. */
bool salvage_is_array_of_statics(const struct heap *heap, const struct object *object);
int salvage_list_regions(struct heap *heap, struct error *err);
int salvage_list_roots(struct heap *heap, struct error *err);

#endif
