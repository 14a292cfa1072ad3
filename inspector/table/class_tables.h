/* Tables of classes' statics, of their loaders, and of what a collection holds. */
#ifndef TABLE_CLASS_TABLES_H
#define TABLE_CLASS_TABLES_H

#include "inspector/heap/reading.h"
#include "inspector/stats/entry_kinds.h"
#include "inspector/stats/loaders.h"
#include "inspector/table/table.h"

struct table statics_table(struct heap *heap, const struct static_fields *fields);
struct table loaders_table(struct heap *heap, const struct loader_survey *survey);
struct table duplicate_classes_table(const struct loader_survey *survey);
struct table key_kinds_table(const struct entry_census *census);
struct table value_kinds_table(const struct entry_census *census);

/* The cells of a field or an element, in whatever table. */

/* For programs: a number, or the address in a reference. */
struct doc_value raw_value(enum field_kind kind, u64 bits);
/* For programs: the text of a string, an enum, a date or the like; or null. It lasts as @reading does. */
struct doc_value reading_text(struct reading *reading);
/* Append it for people: after an object's address comes its value, or else its type. */
void add_field_value(struct strbuf *out, struct heap *heap, struct reading *reading);

/* The most characters of a string in a machine-readable cell. */
#define CELL_CHARACTERS 2000

#endif
