/* What diff and watch share: a series of censuses, and what grew in it. */
#ifndef REPORT_GROWTH_H
#define REPORT_GROWTH_H

#include "inspector/cli/request.h"
#include "plugins/commands/report/census.h"

/* clang-format off */
#define GROWTH_OPTIONS \
	{ "fail-over", OPTION_SIZE, "SIZE", "exit with status 4 if the heap or one root grew by more" }, \
	{ "values", OPTION_FLAG, NULL, "taken as by report; growth has no contents to show" }
/* clang-format on */

/* The objects of a root, of a type, or of a type under a root, from sample to sample. */
struct series {
	const char *root, *type; /* NULL stands for all */
	u64 first_count, last_count;
	struct u64_vec bytes; /* by sample */
};

struct series_table {
	VEC(struct series) list;
	struct hashmap by_name; /* 1 + the index */
};

struct sample {
	const char *name;
	u64 count, bytes;
	const char *program; /* or NULL */
};

/* A zeroed one has no samples. */
struct growth {
	VEC(struct sample) samples;
	struct series_table roots, types, pairs;
	struct arena arena;
};

/*
 * Open the process, dump or saved report of @session, add its census as the sample @name, and note
 * in @doc what it lacks. The caller closes @session.
 */
int growth_add(struct growth *growth, struct session *session, const char *name, struct doc *doc,
	       struct error *err);
void growth_free(struct growth *growth);

/* Append a few words on the root that has grown most so far. */
void growth_describe(struct growth *growth, struct strbuf *out);
/* Fill @doc and apply --fail-over. There are at least two samples. */
void show_growth(struct request *request, struct doc *doc, struct growth *growth);

#endif
