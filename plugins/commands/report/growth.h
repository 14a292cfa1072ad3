/* What diff and watch share: a series of censuses, and what grew in it. */
#ifndef REPORT_GROWTH_H
#define REPORT_GROWTH_H

#include "inspector/cli/request.h"
#include "plugins/commands/report/native_growth.h"

/* clang-format off */
#define GROWTH_OPTIONS \
	{ "fail-over", OPTION_SIZE, "SIZE", "exit with status 4 if memory grew by more than SIZE" }, \
	{ "values", OPTION_FLAG, NULL, "accepted as in 'report', but has no effect here" }
/* clang-format on */
#define FAIL_OVER_HELP "--fail-over applies to the whole heap, to each owner, and to native memory."

/* The objects of a holder, of a type, or of a type under a holder, from sample to sample. */
struct series {
	const char *root, *type; /* NULL stands for all */
	u64 first_count, last_count;
	bool is_native;		       /* for a type */
	struct u64_vec bytes, entries; /* by sample */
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

struct breakdown {
	struct series_table holders, pairs;
};

/* A zeroed one has no samples. */
struct growth {
	VEC(struct sample) samples;
	struct native_growth native;
	struct series_table types;
	struct breakdown by_owner, by_root;
	bool lacks_owners; /* some sample does, so roots take their place */
	bool has_owners; /* some sample has; with both kinds, each is aligned with the one before */
	struct arena arena;
};

/* Add the sample @name, and warn in @doc if it is of another program. */
void growth_add(struct growth *growth, const struct census *census, const char *name,
		struct doc *doc);
void growth_free(struct growth *growth);

/* Append a few words on the owner that has grown most so far. */
void growth_describe(struct growth *growth, struct strbuf *out);
/* The same as a sentence on what grew outside the heap. False if nothing did notably. */
bool growth_describe_native(const struct growth *growth, struct strbuf *out);
/* Fill @doc and apply --fail-over. There are at least two samples. */
void show_growth(struct request *request, struct doc *doc, struct growth *growth);

#endif
