/* Tables of what keeps objects alive: roots, paths and dominators. */
#ifndef TABLE_ROOT_TABLES_H
#define TABLE_ROOT_TABLES_H

#include "inspector/graph/dominator_view.h"
#include "inspector/outline/gathering.h"
#include "inspector/paths/path_holds.h"
#include "inspector/stats/root_usage.h"
#include "inspector/table/table.h"

struct table roots_table(const struct root_usage *usage);
/* The roots that point at one object; and those that point at the objects on a path. */
struct table holds_table(struct heap *heap, const struct hold_list *found);
struct table path_holds_table(struct heap *heap, const struct hold_list *found);
struct table steps_table(struct heap *heap, const struct path *path);
struct table dominators_table(struct heap *heap, const struct dominator_view *view);
struct table gathered_table(struct heap *heap, const struct gathered_rows *rows);

#endif
