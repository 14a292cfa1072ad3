/* Tables of the collector's state: spaces, ages, finalizer queues and holes. */
#ifndef TABLE_SPACE_TABLES_H
#define TABLE_SPACE_TABLES_H

#include "inspector/stats/finalizer_usage.h"
#include "inspector/stats/generations.h"
#include "inspector/stats/holes.h"
#include "inspector/table/table.h"

struct table spaces_table(struct heap *heap, const struct generations *found);
struct table ages_table(const struct generations *found);
struct table finalizers_table(const struct finalizer_rows *types);
/* With @narrow, the bars are short enough for a row to fit 80 columns. */
struct table regions_table(struct heap *heap, const struct hole_survey *survey, bool narrow);
struct table holes_table(struct heap *heap, const struct hole_survey *survey);

#endif
