/* Collecting on several threads, allocating in generation 2, and sweeping after the pause. */
#include <dirent.h>
#include <sched.h>
#include <sys/param.h>
#include <unistd.h>

#include "tests/tenure/support/check.h"
#include "tests/tenure/support/internals.h"

#define SHARED	 30000 /* nodes, each of which many slots point to */
#define POINTERS (8 * SHARED)
#define CACHED	 400000

struct wide {
	struct tn_object object;
	struct node *first;
	char gap[40000];
	struct node *last;
	const uint32_t length;
	struct triple {
		struct node *a;
		long number;
		struct node *b;
	} tail[];
};

static TN_STRUCT(triple_type, struct triple, "Test.Triple",
		 TN_FIELDS(TN_REF(struct triple, a), TN_FIELD(struct triple, number),
			   TN_REF(struct triple, b)));
static TN_CLASS(wide_type, struct wide, "Test.Wide",
		TN_FIELDS(TN_REF(struct wide, first), TN_RAW(struct wide, gap),
			  TN_REF(struct wide, last),
			  TN_TAIL(struct wide, tail, length, &triple_type)));

static struct tn_handle *held;
static uintptr_t disguised;

/* How many threads are named "collector", and the nanoseconds for which they have run. */
static int count_helpers(unsigned long *ran)
{
	DIR *tasks = opendir("/proc/self/task");
	int count = 0;

	*ran = 0;
	for (struct dirent *task; (task = readdir(tasks));) {
		char path[300], name[32] = "", times[64] = "";
		FILE *file;

		snprintf(path, sizeof(path), "/proc/self/task/%s/comm", task->d_name);
		file = fopen(path, "r");
		if (file && fgets(name, sizeof(name), file) && !strcmp(name, "collector\n")) {
			snprintf(path, sizeof(path), "/proc/self/task/%s/schedstat", task->d_name);
			file = freopen(path, "r", file);
			if (file && fgets(times, sizeof(times), file))
				*ran += strtoul(times, NULL, 10);
			count++;
		}
		if (file)
			fclose(file);
	}
	closedir(tasks);
	return count;
}

static void point_often_at_few_nodes(void)
{
	struct tn_array *array = tn_new_array(&node_type, POINTERS);

	for (long i = 0; i < POINTERS; i++)
		tn_set(array, i,
		       i < SHARED ? new_node(i, new_node(-i, NULL)) : tn_get(array, i % SHARED));
	tn_handle_set(held, array);
}

static void check_each_node_exists_once(void)
{
	struct tn_array *array = tn_handle_get(held);

	for (long i = 0; i < POINTERS; i++) {
		const struct node *node = tn_get(array, i);

		assert_ptr_equal(node, tn_get(array, i % SHARED));
		assert_int_equal(node->value, i % SHARED);
		assert_int_equal(node->next->value, -node->value);
	}
}

static void test_workers_agree_on_one_copy(void **state)
{
	unsigned long before, after;

	share_work(4, true);
	tn_collect(0);
	assert_int_equal(count_helpers(&before), 3);
	for (int round = 0; round < 6; round++) {
		run_and_forget(point_often_at_few_nodes);
		for (int i = 0; i < 3; i++) {
			tn_collect(i);
			run_and_forget(check_each_node_exists_once);
		}
	}
	count_helpers(&after);
	assert_true(after - before > 5000000);
}

static void test_no_room_to_copy_into(void **state)
{
	share_work(4, true);
	for (size_t room = 0; room < MIB; room += MIB / 4) {
		CONFIGURE(heap_limit, 0);
		tn_collect(2);
		run_and_forget(point_often_at_few_nodes);
		CONFIGURE(heap_limit, tn_get_stats().heap_bytes + room);
		assert_int_equal(collect_as_if_due(false), 0);
		run_and_forget(check_each_node_exists_once);
		assert_true(tn_get_stats().heap_bytes <= tn_get_config().heap_limit);
	}
}

static uint32_t tail_length;

static void make_wide(void)
{
	struct wide *wide = tn_new_with_tail(&wide_type, tail_length);

	TN_WRITE(wide->first, new_node(-1, NULL));
	TN_WRITE(wide->last, new_node(-2, NULL));
	for (long i = 0; i < tail_length; i++) {
		TN_WRITE(wide->tail[i].a, new_node(i, NULL));
		TN_WRITE(wide->tail[i].b, new_node(~i, NULL));
	}
	tn_handle_set(held, wide);
}

static void check_wide(void)
{
	const struct wide *wide = tn_handle_get(held);

	assert_true(wide->first->value == -1 && wide->last->value == -2);
	for (long i = 0; i < tail_length; i++)
		assert_true(wide->tail[i].a->value == i && wide->tail[i].b->value == ~i);
}

/* Its elements straddle the slices' bounds. With the shorter tail it is small, and is copied. */
static void test_a_big_object_is_traced_in_slices(void **state)
{
	share_work(4, true);
	for (tail_length = 1800; tail_length < 100000; tail_length *= 30) {
		run_and_forget(make_wide);
		for (int i = 0; i < 3; i++) {
			tn_collect(i);
			run_and_forget(check_wide);
		}
	}
}

static void churn_cache(void)
{
	struct tn_array *cache = tn_new_array(&node_type, CACHED);
	unsigned int dice = 1;

	tn_handle_set(held, cache);
	for (long i = 0; i < 16L * CACHED; i++) {
		long place = i < CACHED ? i : rand_r(&dice) % CACHED;

		tn_set(cache, place, new_node(place, new_node(-place, NULL)));
	}
	for (long i = 0; i < CACHED; i++) {
		const struct node *node = tn_get(cache, i);

		assert_true(node->value == i && node->next->value == -i);
	}
}

static void make_garbage(void)
{
	for (size_t i = 0; i < 1024 * MIB / sizeof(struct node); i++)
		new_node(0, NULL);
	assert_int_equal(tn_generation(new_node(0, NULL)), 0);
}

static void test_what_survives_is_not_copied_at_scale(void **state)
{
	struct tn_stats before = tn_get_stats(), after;
	size_t live = CACHED * (2 * sizeof(struct node) + sizeof(void *));

	CONFIGURE(verify, false);
	share_work(0, false);
	run_and_forget(churn_cache);
	after = tn_get_stats();
	assert_in_range(after.allocated_bytes - before.allocated_bytes,
			32 * sizeof(struct node) * CACHED, 33 * sizeof(struct node) * CACHED);
	assert_true(after.promoted_bytes - before.promoted_bytes <
		    (after.allocated_bytes - before.allocated_bytes) / 5);
	assert_true(after.major_collections > before.major_collections + 5);
	assert_true(after.compactions <= before.compactions + 1);
	assert_true(after.heap_bytes < 3 * live);
	/* Once objects die young again, they are allocated young again. */
	run_and_forget(make_garbage);
}

/* Returns how many of the later minor collections have filled the survivor space. */
static int keep_a_quarter(size_t lifetime)
{
	struct tn_array *kept = tn_new_array(&tn_object_type, lifetime);
	uint64_t first = tn_get_stats().minor_collections, last = first;
	int filled = 0;

	for (size_t i = 0; last < first + 24; i++) {
		struct tn_array *bytes = tn_new_array(&tn_byte_type, 1000);
		struct tn_stats stats = tn_get_stats();

		if (i % 4 == 0)
			tn_set(kept, i / 4 % lifetime, bytes);
		if (stats.minor_collections > MAX(last, first + 8))
			filled += stats.survivor_bytes[0] + stats.survivor_bytes[1] > MIB;
		last = stats.minor_collections;
	}
	return filled;
}

static void test_only_lasting_survivors_are_promoted_early_at_scale(void **state)
{
	CONFIGURE(verify, false);
	share_work(0, false);
	assert_in_range(keep_a_quarter(30000), 0, 6);
	tn_collect(2);
	assert_in_range(keep_a_quarter(1500), 14, 16);
}

static void make_alternating_nodes(void)
{
	struct node *kept = NULL;

	for (long i = 0; i < 1000; i++) {
		kept = new_node(i, kept);
		if (i == 500)
			disguised = ~(uintptr_t)new_node(-1, new_node(-2, NULL));
	}
	assert_int_equal(tn_generation(kept), 2);
	tn_handle_set(held, kept);
}

static void count_negative(const void *object, void *count)
{
	*(int *)count +=
		object && tn_is(object, &node_type) && ((const struct node *)object)->value < 0;
}

static void test_a_stale_root_revives_nothing_unswept(void **state)
{
	void *volatile stale;
	int revived = 0;

	CONFIGURE(verify, false);
	allocate_old(MIB);
	run_and_forget(make_alternating_nodes);
	collect_as_if_due(true);
	stale = (void *)~disguised;
	assert_int_equal(((struct node *)stale)->value, -1);
	tn_audit(count_negative, &revived);
	assert_int_equal(revived, 0);
}

static bool collects_with_new_helpers(void)
{
	unsigned long ran;

	run_and_forget(point_often_at_few_nodes);
	tn_collect(2);
	run_and_forget(check_each_node_exists_once);
	return count_helpers(&ran) == 3;
}

static bool uses_only_its_processor(void)
{
	unsigned long ran;
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	share_work(0, true);
	return !sched_setaffinity(0, sizeof(one), &one) && !tn_collect(2) && !count_helpers(&ran);
}

static void test_the_child_of_a_fork_starts_its_own_helpers(void **state)
{
	share_work(4, true);
	tn_collect(2);
	assert_in_child(collects_with_new_helpers);
	assert_in_child(uses_only_its_processor);
}

static bool collects_without_proc(void)
{
	char empty[] = "/tmp/tenure-XXXXXX";
	bool jailed;

	jailed = collects_with_new_helpers() && mkdtemp(empty) && !chdir(empty) && !rmdir(empty) &&
		 !chroot(".");
	return jailed && access("/proc", F_OK) && !tn_collect(2);
}

static void test_helpers_do_not_make_a_program_need_proc(void **state)
{
	if (geteuid())
		skip();
	share_work(4, true);
	assert_in_child(collects_without_proc);
}

static void *volatile pins[1500];

static void leave_small_holes_between_pins(void)
{
	struct tn_array *all = tn_new_array(&node_type, COUNT(pins) * 1000);

	for (size_t i = 0; i < all->length; i++)
		tn_set(all, i, new_node(0, NULL));
	for (size_t i = 0; i < all->length; i++)
		if (i % 4)
			tn_set(all, i, NULL);
	for (size_t i = 0; i < COUNT(pins); i++)
		pins[i] = tn_get(all, i * 1000);
	tn_handle_set(held, all);
}

static void test_useless_holes_cause_few_collections_at_scale(void **state)
{
	struct tn_array *cache = tn_new_array(&tn_object_type, 40000);
	uint64_t before;

	CONFIGURE(verify, false);
	share_work(0, false);
	run_and_forget(leave_small_holes_between_pins);
	before = tn_get_stats().major_collections;
	for (size_t i = 0; i < 200 * MIB / 256; i++)
		tn_set(cache, i % cache->length, tn_new_array(&tn_byte_type, 240));
	assert_true(tn_get_stats().major_collections < before + 20);
	memset((void *)pins, 0, sizeof(pins));
}

static void test_idle_helpers_end(void **state)
{
	unsigned long ran;

	share_work(4, true);
	tn_collect(2);
	assert_int_equal(count_helpers(&ran), 3);
	for (int waits = 0; waits < 300 && count_helpers(&ran); waits++)
		usleep(100000);
	assert_int_equal(count_helpers(&ran), 0);
	assert_true(collects_with_new_helpers());
}

static int start_afresh(void **state)
{
	tn_handle_set(held, NULL);
	return reset_heap(state);
}

#define FRESH(function) cmocka_unit_test_setup(function, start_afresh)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		FRESH(test_workers_agree_on_one_copy),
		FRESH(test_no_room_to_copy_into),
		FRESH(test_a_big_object_is_traced_in_slices),
		FRESH(test_what_survives_is_not_copied_at_scale),
		FRESH(test_only_lasting_survivors_are_promoted_early_at_scale),
		FRESH(test_a_stale_root_revives_nothing_unswept),
		FRESH(test_the_child_of_a_fork_starts_its_own_helpers),
		FRESH(test_helpers_do_not_make_a_program_need_proc),
		FRESH(test_idle_helpers_end),
		FRESH(test_useless_holes_cause_few_collections_at_scale),
	};

	if (argc > 1)
		cmocka_set_skip_filter(argv[1]);
	held = tn_handle_new(NULL, TN_STRONG);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
