/* Tables of whose memory it is. */
#ifndef TABLE_OWNER_TABLES_H
#define TABLE_OWNER_TABLES_H

#include "inspector/diagnosis/ownership.h"
#include "inspector/table/table.h"

/* @order is from owners_by_size(). */
struct table owners_table(struct heap *heap, const struct u32_vec *order);
struct table native_owners_table(struct heap *heap, const struct u32_vec *order);
struct table owner_shares_table(struct heap *heap, const struct owner_shares *shares);

#endif
