/*
 * Two threads that allocate without rest, in every way that there is, beside a list that never
 * changes. With the argument "collect", they also collect without rest.
 */
#include <stdlib.h>
#include <string.h>

#include "corpus/tenure/support/planted.h"

#define KEPT  20000
#define SLOTS 512

struct link {
	struct tn_object object;
	struct link *next;
};

static void finalize(void *object)
{
	((struct link *)object)->next = NULL;
}

static TN_CLASS(kept_type, struct link, "Churn.Kept", TN_FIELDS(TN_REF(struct link, next)));
static TN_CLASS(temp_type, struct link, "Churn.Temp", TN_FIELDS(TN_REF(struct link, next)));
static TN_CLASS(file_type, struct link, "Churn.File", TN_FIELDS(TN_REF(struct link, next)),
		.finalizer = finalize);

struct link *kept;
static bool collecting;

static void make_list(void)
{
	for (int i = 0; i < KEPT; i++) {
		struct link *link = tn_new(&kept_type);

		TN_WRITE(link->next, kept);
		kept = link;
	}
	answer_root("static", "kept", kept, KEPT * tn_size(kept));
	answer("kept", "%d", KEPT);
}

static void *make_something(unsigned int choice)
{
	struct link *list = NULL;

	switch (choice % 64) {
	case 0:
		return tn_new(&file_type);
	case 1:
		return tn_new_array(&tn_byte_type, choice / 64 % 120000);
	case 2:
		return tn_weak_new(tn_string("gone soon"));
	case 3:
		tn_handle_free(tn_handle_new(tn_string("held briefly"), TN_PINNED));
		return NULL;
	default:
		for (int i = 0; i < 200; i++) {
			struct link *link = tn_new(&temp_type);

			TN_WRITE(link->next, i % 20 ? list : NULL);
			list = link;
		}
		return list;
	}
}

static void churn(void)
{
	struct tn_array *slots = tn_new_array(&tn_object_type, SLOTS);
	unsigned int seed = (uintptr_t)slots;

	parked();
	for (unsigned int round = 1;; round++) {
		tn_set(slots, rand_r(&seed) % SLOTS, make_something(rand_r(&seed)));
		if (collecting && round % 64 == 0)
			tn_collect(round / 64 % 3);
	}
}

int main(int argc, char **argv)
{
	collecting = argc > 1 && !strcmp(argv[1], "collect");
	run_and_forget(make_list);
	run_until_parked(churn);
	run_until_parked(churn);
	serve();
	return 0;
}
