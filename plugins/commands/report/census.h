/*
 * A census says how many live objects of each type each owner holds. It goes by names alone, so
 * those of two dumps compare though every address has changed. Saved reports may have no owners,
 * so an object is also counted for a root, or the field that stands in for it (stable_names.h).
 */
#ifndef REPORT_CENSUS_H
#define REPORT_CENSUS_H

#include "inspector/cli/request.h"
#include "inspector/diagnosis/evidence.h"
#include "inspector/stats/ledger.h"

struct census_row {
	const char *root, *type;
	const char *owner; /* the outermost; NULL in a report that has none */
	u64 count, bytes;
	u64 entries;	/* of a collection whose entries are no objects */
	bool is_native; /* its objects are chunks beside a managed heap */
};

/* The process as a whole. What is unknown is 0. */
struct census_process {
	struct ledger ledger; /* without its ranges */
	u64 threads, open_files;
};

/* A zeroed one is empty. It outlives the heap. */
struct census {
	const char *program;	     /* as program.h names it, or NULL */
	VEC(struct census_row) rows; /* by root, type and owner; each of those once */
	bool lacks_owners;
	bool knows_native;	       /* it has the rows of such chunks, if there are any */
	struct census_process process; /* set only by census_load() */
	struct arena arena;
};

int census_take(struct census *census, struct heap *heap, struct error *err);
/*
 * Open the process, dump or saved report of @session, take its census, and note in @doc what it
 * lacks. The caller closes @session.
 */
int census_load(struct census *census, struct session *session, const char *name, struct doc *doc,
		struct error *err);
/* The same for the file @path. The @index-th --member of @request applies to it. */
int census_load_file(struct census *census, struct request *request, const char *path, size_t index,
		     struct doc *doc, struct error *err);
void census_free(struct census *census);

/* Drop the native rows, so that it compares with a census that does not know them. */
void census_forget_native(struct census *census);

/* Add `program_name`, `census` and `native_census` to the open section, only for programs. */
void show_census(struct doc *doc, const struct census *census);

struct census_pair {
	const struct census *earlier, *later;
};

/* For struct inquiry, with a struct census_pair. */
struct owner_growth census_growth(const void *pair, const char *owner);

/*
 * A report without owners is from a build that may choose other roots for the same objects. Fill
 * the empty @aligned with the later census, in which a root has gained no objects of a type that
 * another has lost. It has no owners, and its names are those of @pair.
 */
void census_align(struct census *aligned, const struct census_pair *pair);

/* For making rows. Names are kept as a JSON report spells them, so that a dump compares with one. */
const char *census_keep_name(struct census *census, const char *name);
const char *census_keep_root(struct census *census, const char *root);
/* Sort the rows, and add up those that have the same names. */
void census_merge_rows(struct census *census);

#endif
