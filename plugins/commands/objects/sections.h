/* The answers of this folder's commands that are also sections of the report. */
#ifndef OBJECTS_SECTIONS_H
#define OBJECTS_SECTIONS_H

#include "inspector/doc/pour.h"
#include "inspector/stats/duplicates.h"

/*
 * Add the answer of the command of that name to the open section, with at most @rows rows in a
 * table. The heap has been walked. Strings' texts are left out unless @values is set.
 */
void show_strings(struct doc *doc, struct heap *heap, const struct duplicates *found, bool values);
int show_loh(struct doc *doc, struct heap *heap, u64 rows, struct error *err);
int show_finalizers(struct doc *doc, struct heap *heap, u64 rows, struct error *err);
int show_generations(struct doc *doc, struct heap *heap, struct error *err);
int show_roots(struct doc *doc, struct heap *heap, bool with_native, u64 rows, struct error *err);
int show_owners(struct doc *doc, struct heap *heap, u64 rows, struct error *err);
void show_chunk(struct doc *doc, struct heap *heap, const struct object *chunk);

/* For `object`: the classes whose names fit @text best, and the statics of one class. */
int show_classes(struct doc *doc, struct heap *heap, const char *text, struct error *err);
void show_statics(struct doc *doc, struct heap *heap, const struct class_ops *ops, u64 key);

#endif
