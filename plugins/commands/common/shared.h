/* What several commands take or show. */
#ifndef COMMON_SHARED_H
#define COMMON_SHARED_H

#include "inspector/cli/request.h"
#include "inspector/graph/root_tally.h"
#include "inspector/stats/duplicates.h"

/* The object at, or around, the address that the user typed. */
int argument_object(struct heap *heap, const char *text, struct object *object, struct error *err);

#define TYPE_ARGUMENT_HELP                                                                \
	"TYPE is a whole name, or a class's name without its namespace, outer class or\n" \
	"generic arguments. If no class has that name, it is any part of a name."

/*
 * The types with instances whose names fit @text best, by name_fit(). The caller frees *@selected,
 * which is indexed by type id and covers the types known now.
 */
int argument_types(struct heap *heap, const char *text, bool **selected, struct error *err);

/* Read --live and --dead. */
int option_filter(const struct request *request, enum object_filter *filter, struct error *err);
/* Compute what @filter needs. Garbage is withheld if the heap lacks anything. */
int prepare_filter(struct heap *heap, enum object_filter filter, struct error *err);

static inline struct doc_value doc_tristate(enum tristate state)
{
	return doc_if(state != UNKNOWN, doc_bool(state == YES));
}

/* The name of the object's space, or null. */
struct doc_value generation_of(const struct heap *heap, const struct object *object);

/* Say that no path was found, and what that means. */
void say_unreachable(struct doc *doc, const struct heap *heap);

/* Append a root for people; and then how many roots or threads it stands for, if several. */
void describe_root(const struct root *root, struct strbuf *out);
void describe_tally(const struct root_tally *tally, struct strbuf *out);

/*
 * Add the answer of the command of that name to the open section, with at most @rows rows in a
 * table. The heap has been walked. Strings' texts are left out unless @values is set.
 */
void show_strings(struct doc *doc, struct heap *heap, const struct duplicates *found, bool values);
int show_loh(struct doc *doc, struct heap *heap, u64 rows, struct error *err);
int show_finalizers(struct doc *doc, struct heap *heap, u64 rows, struct error *err);
int show_generations(struct doc *doc, struct heap *heap, struct error *err);
int show_roots(struct doc *doc, struct heap *heap, u64 rows, struct error *err);
/* @top is a node. */
int show_top(struct doc *doc, struct heap *heap, u32 top, u64 rows, struct error *err);

#endif
