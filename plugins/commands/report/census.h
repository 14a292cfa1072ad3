/*
 * A census says how many live objects of each type each root holds. It goes by names alone, so
 * those of two dumps compare though every address has changed. An object counts once, for the root
 * of its shortest path, or for the field that stands in for it (keepers.h).
 */
#ifndef REPORT_CENSUS_H
#define REPORT_CENSUS_H

#include "inspector/doc/doc.h"
#include "inspector/heap/heap.h"

struct census_row {
	const char *root, *type;
	u64 count, bytes;
};

/* A zeroed one is empty. It outlives the heap. */
struct census {
	const char *program;	     /* as program.h names it, or NULL */
	VEC(struct census_row) rows; /* by root and then type, each pair once */
	struct arena arena;
};

int census_take(struct census *census, struct heap *heap, struct error *err);
/*
 * Read the census of a saved JSON report. -EPARTIAL means that it was read, and that the report
 * was a partial answer.
 */
int census_read(struct census *census, const struct mapped_file *file, const char *name,
		struct error *err);
void census_free(struct census *census);

/* Add `program_name` and all rows of `census` to the open section, only for programs. */
int show_census(struct doc *doc, struct heap *heap, struct error *err);

#endif
