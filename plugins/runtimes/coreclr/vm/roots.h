/* The roots that lie on no stack, and the references that no field shows. */
#ifndef VM_ROOTS_H
#define VM_ROOTS_H

#include "plugins/runtimes/coreclr/vm/table.h"

/* Each of these tells heap_lacks() what it cannot read. */
void clr_handle_roots(struct clr *clr);
void clr_static_roots(struct clr *clr);
void clr_interned_roots(struct clr *clr);

/*
 * statics.c: as heap_add_static(), but marks statics that hold only transient work as ROOT_PASSING.
 */
u32 clr_add_static(struct heap *heap, const struct edge *edge, u32 tid);

/* handles.c: whether @address lies among the handles of some table. */
bool clr_is_handle(struct clr *clr, u64 address);

/* com_wrappers.c: whether the reference-counted @handle of @object keeps it alive. */
enum tristate clr_wrapper_is_referenced(struct clr *clr, u64 handle, u64 object);

bool clr_list_interned(struct heap *heap, struct u64_vec *strings);

/* static_bases.c: where the static references of a type lie. A field's offset counts from there. */

/* The FieldDescs of the type's statics, given @fields from table_fields(). */
u64 statics_field_list(struct reader *r, const struct clr *clr, const struct table *table,
		       const struct field_list *fields);
/* These return 0 if the statics have not been allocated. */
u64 statics_base(struct reader *r, struct clr *clr, const struct table *table);
/* Where the numbers among them lie. */
u64 number_statics_base(struct reader *r, struct clr *clr, const struct table *table);
u64 thread_statics_base(struct reader *r, struct clr *clr, const struct table *table, u64 thread);
/* The array of all of a Thread's statics, if only the Thread holds it; or 0. */
u64 thread_statics_array(struct reader *r, const struct clr *clr, u64 thread);

#endif
