/* Memory and work stay in proportion. Work is counted from the collections that ran, not timed. */
#include <pthread.h>
#include <sys/mman.h>

#include "tests/tenure/support/check.h"

#define PAGE	    ((size_t)4096)
#define BUFFERS	    48
#define BUFFER_SIZE 200000
#define PINS	    600000
#define GARBAGE	    12 /* nodes for each one that is pinned */

static struct tn_array *kept;
static uintptr_t dropped[BUFFERS]; /* disguised */
static size_t pins, between;

static void make_buffers(void)
{
	kept = tn_new_array(&tn_object_type, BUFFERS);
	for (size_t i = 0; i < BUFFERS; i++) {
		struct tn_array *buffer = tn_new_array(&tn_byte_type, BUFFER_SIZE);

		memset(buffer->elements, 1, BUFFER_SIZE);
		dropped[i] = ~(uintptr_t)buffer;
		tn_set(kept, i, tn_new_array(&tn_byte_type, 90000));
	}
}

/* Of the dropped buffers, apart from the pages at their edges. */
static size_t resident_pages(void)
{
	size_t count = 0;

	for (size_t i = 0; i < BUFFERS; i++) {
		unsigned char pages[BUFFER_SIZE / PAGE - 3];

		assert_int_equal(mincore((void *)(~dropped[i] / PAGE * PAGE + 2 * PAGE),
					 sizeof(pages) * PAGE, pages),
				 0);
		for (size_t page = 0; page < sizeof(pages); page++)
			count += pages[page] & 1;
	}
	return count;
}

static void test_a_requested_collection_returns_holes(void **state)
{
	run_and_forget(make_buffers);
	assert_true(resident_pages() > 0);
	tn_collect(2);
	assert_int_equal(resident_pages(), 0);
	kept = NULL;
}

/* These fit no hole. */
static void cause_two_major_collections(void)
{
	uint64_t before = tn_get_stats().major_collections;

	while (tn_get_stats().major_collections < before + 2)
		tn_new_array(&tn_byte_type, 8 * MIB);
}

static void test_holes_that_stay_empty_are_returned(void **state)
{
	run_and_forget(make_buffers);
	run_and_forget(cause_two_major_collections);
	assert_int_equal(resident_pages(), 0);
	kept = NULL;
}

static size_t resident_bytes(void)
{
	char text[128] = "";
	FILE *file = fopen("/proc/self/statm", "r");

	assert_non_null(fgets(text, sizeof(text), file));
	fclose(file);
	return strtoul(strchr(text, ' '), NULL, 10) * PAGE;
}

static void sample_garbage(void)
{
	for (int i = 0; i < 5000; i++)
		tn_new(&node_type);
}

/* Each round has 5 MB of samples. */
static void test_samples_end_with_their_objects(void **state)
{
	size_t before = 0;

	tn_set_sample_interval(1);
	for (int round = 0; round < 12; round++) {
		run_and_forget(sample_garbage);
		tn_collect(round % 2 * 2);
		before = round == 1 ? resident_bytes() : before;
	}
	tn_set_sample_interval(512 << 10);
	assert_true(resident_bytes() < before + 12 * MIB);
}

static __attribute__((noinline)) void make_garbage(void)
{
	for (int i = 0; i < GARBAGE; i++)
		tn_new(&node_type);
}

static size_t allocate_until_collection(void)
{
	uint64_t before = tn_get_stats().minor_collections;
	size_t bytes = 0;

	while (tn_get_stats().minor_collections == before)
		for (int i = 0; i < 1000; i++, bytes += GARBAGE * sizeof(struct node))
			make_garbage();
	return bytes;
}

static __attribute__((noinline)) void measure(void)
{
	allocate_until_collection();
	between = allocate_until_collection();
}

static void *pin_by_handles(void *unused)
{
	for (; pins < PINS; pins++) {
		tn_handle_new(tn_new(&node_type), TN_PINNED);
		make_garbage();
	}
	measure();
	return NULL;
}

static void *pin_by_frames(void *unused)
{
	struct node *node = tn_new(&node_type);

	make_garbage();
	if (++pins < PINS)
		pin_by_frames(NULL);
	else
		measure();
	tn_keep_alive(node);
	return NULL;
}

/* Each collection visits every pin, so the total is linear only if collections grow rarer. */
static bool has_linear_cost(void *(*work)(void *))
{
	pthread_attr_t attributes;
	pthread_t thread;

	CONFIGURE(verify, false);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 256 * MIB);
	if (pthread_create(&thread, &attributes, work, NULL) || pthread_join(thread, NULL))
		return false;
	return between > (size_t)PINS * 180;
}

static bool handles_have_linear_cost(void)
{
	return has_linear_cost(pin_by_handles);
}

static bool frames_have_linear_cost(void)
{
	return has_linear_cost(pin_by_frames);
}

static void test_many_pinned_handles(void **state)
{
	assert_in_child(handles_have_linear_cost);
}

static void test_a_deep_stack(void **state)
{
	assert_in_child(frames_have_linear_cost);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_a_requested_collection_returns_holes),
		TEST(test_holes_that_stay_empty_are_returned),
		TEST(test_samples_end_with_their_objects),
		TEST(test_many_pinned_handles),
		TEST(test_a_deep_stack),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
