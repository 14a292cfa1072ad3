/* Comparing two censuses, of which one may come from a report that has no owners. */
#include "plugins/commands/report/census.h"

enum measure {
	OBJECTS,
	BYTES,
	NR_MEASURES,
};

/* What a root has of a type, in an earlier census and in a later one. */
struct change {
	const char *root, *type;
	u64 before[NR_MEASURES], after[NR_MEASURES];
	u64 net[NR_MEASURES]; /* @after, without what may only have moved between roots */
};

struct changes VEC_OF(struct change);

static int by_type_and_root(const void *a, const void *b)
{
	const struct change *x = a, *y = b;

	return strcmp(x->type, y->type) ?: strcmp(x->root, y->root);
}

/* A root that is new is the likeliest to be an old one under another name. */
static int new_and_large_first(const void *a, const void *b)
{
	const struct change *x = a, *y = b;
	s64 x_gain = x->after[BYTES] - x->before[BYTES],
	    y_gain = y->after[BYTES] - y->before[BYTES];

	return strcmp(x->type, y->type) ?: COMPARE(!y->before[BYTES], !x->before[BYTES]) ?: COMPARE(y_gain, x_gain) ?: strcmp(x->root, y->root);
}

static void list_changes(struct changes *changes, const struct census_pair *pair)
{
	size_t kept = 0;

	vec_for_each(row, &pair->earlier->rows)
		vec_push(changes, (struct change){ row->root, row->type,
						   .before = { row->count, row->bytes } });
	vec_for_each(row, &pair->later->rows)
		vec_push(changes, (struct change){ row->root, row->type,
						   .after = { row->count, row->bytes } });
	vec_sort(changes, by_type_and_root);
	vec_for_each(change, changes) {
		if (!kept || by_type_and_root(&changes->items[kept - 1], change)) {
			changes->items[kept++] = *change;
			continue;
		}
		for (enum measure m = 0; m < NR_MEASURES; m++) {
			changes->items[kept - 1].before[m] += change->before[m];
			changes->items[kept - 1].after[m] += change->after[m];
		}
	}
	changes->len = kept;
}

/* Cancel what some roots have gained of one type against what others have lost of it. */
static void cancel_moves(struct change *first, const struct change *end, enum measure m)
{
	u64 gained = 0, lost = 0;

	for (const struct change *c = first; c < end; c++) {
		gained += c->after[m] - MIN(c->before[m], c->after[m]);
		lost += c->before[m] - MIN(c->before[m], c->after[m]);
	}
	gained = lost = MIN(gained, lost);
	for (struct change *c = first; c < end; c++) {
		u64 common = MIN(c->before[m], c->after[m]);
		u64 taken = MIN(c->after[m] - common, gained),
		    given = MIN(c->before[m] - common, lost);

		c->net[m] = c->after[m] - taken + given;
		gained -= taken;
		lost -= given;
	}
}

/* The caller frees @changes, which are by type and root. */
static void find_net_changes(struct changes *changes, const struct census_pair *pair)
{
	vec_reserve(changes, 1);
	list_changes(changes, pair);
	vec_sort(changes, new_and_large_first);
	for (size_t first = 0, end = 0; first < changes->len; first = end) {
		while (end < changes->len &&
		       !strcmp(changes->items[end].type, changes->items[first].type))
			end++;
		for (enum measure m = 0; m < NR_MEASURES; m++)
			cancel_moves(changes->items + first, changes->items + end, m);
	}
	vec_sort(changes, by_type_and_root);
}

void census_align(struct census *aligned, const struct census_pair *pair)
{
	struct changes changes = {};

	find_net_changes(&changes, pair);
	aligned->lacks_owners = true;
	vec_for_each(change, &changes)
		vec_push(&aligned->rows,
			 (struct census_row){ change->root, change->type, NULL,
					      change->net[OBJECTS], change->net[BYTES] });
	census_merge_rows(aligned);
	vec_free(&changes);
}

/* A lower bound on @owner's growth: other owners with the same root and type may account for it. */
static u64 least_growth(const struct census_pair *pair, const char *owner)
{
	struct changes changes = {};
	u64 bytes = 0;

	find_net_changes(&changes, pair);
	vec_for_each(row, &pair->later->rows) {
		const struct change *change;
		u64 explained;

		if (strcmp(row->owner, owner) != 0 || row->is_native)
			continue;
		change = bsearch(&(struct change){ row->root, row->type }, changes.items,
				 changes.len, sizeof(*change), by_type_and_root);
		explained = change->before[BYTES] + change->after[BYTES] - row->bytes;
		bytes += change->net[BYTES] - MIN(change->net[BYTES], explained);
	}
	vec_free(&changes);
	return bytes;
}

static void add_owned(const struct census *census, const char *owner, int sign, bool with_native,
		      struct owner_growth *growth)
{
	vec_for_each(row, &census->rows) {
		if (strcmp(row->owner, owner) != 0 || (row->is_native && !with_native))
			continue;
		growth->bytes += sign * (s64)row->bytes;
		growth->entries += sign * (s64)row->entries;
	}
}

struct owner_growth census_growth(const void *context, const char *owner)
{
	const struct census_pair *pair = context;
	struct owner_growth growth = { .has_native = pair->earlier->knows_native &&
						     pair->later->knows_native };
	struct strbuf name = {};

	strbuf_add_clean(&name, owner, false);
	if (pair->earlier->lacks_owners) {
		growth.bytes = least_growth(pair, strbuf_text(&name));
	} else {
		add_owned(pair->later, strbuf_text(&name), 1, growth.has_native, &growth);
		add_owned(pair->earlier, strbuf_text(&name), -1, growth.has_native, &growth);
	}
	strbuf_free(&name);
	return growth;
}
