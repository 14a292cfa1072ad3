/* Finalization, disposal, handles and weak references. */
#include <pthread.h>

#include "tests/tenure/support/check.h"

static struct {
	int finalized, disposed;
	long payload; /* what the finalizer found behind its object */
	pthread_t thread;
	bool resurrect, register_again;
	struct tn_handle *revived;
} seen;

static struct tn_handle *held, *watcher;

static void finalize(void *object)
{
	const struct node *node = object;

	seen.finalized++;
	seen.thread = pthread_self();
	/* A finalizer may allocate, collect and wait. */
	new_node(0, NULL);
	tn_collect(0);
	tn_wait_for_finalizers();
	seen.payload = node->next ? node->next->value : 0;
	if (seen.resurrect)
		seen.revived = tn_handle_new(object, TN_STRONG);
	if (seen.register_again)
		tn_register_finalizer(object);
}

static void dispose(void *object)
{
	seen.disposed++;
}

static TN_CLASS(file_type, struct node, "Test.File", .parent = &node_type, .finalizer = finalize,
		.dispose = dispose);
static TN_CLASS(socket_type, struct node, "Test.Socket", .parent = &file_type);

static int reset(void **state)
{
	int ret;

	seen.resurrect = seen.register_again = false;
	ret = reset_heap(state);
	memset(&seen, 0, sizeof(seen));
	return ret;
}

static void collect_and_wait(int generation)
{
	tn_collect(generation);
	tn_wait_for_finalizers();
}

static void make_socket(void)
{
	struct node *socket = tn_new(&socket_type);

	TN_WRITE(socket->next, new_node(99, NULL));
	held = tn_handle_new(socket, TN_STRONG);
	watcher = tn_handle_new(socket, TN_WEAK);
}

static void test_a_finalizer_runs_once_on_its_own_thread(void **state)
{
	uint64_t run = tn_get_stats().finalizers_run;

	run_and_forget(make_socket);
	collect_and_wait(0);
	assert_int_equal(seen.finalized, 0);
	tn_handle_free(held);
	collect_and_wait(0);
	assert_int_equal(seen.finalized, 1);
	assert_int_equal(seen.payload, 99);
	assert_false(pthread_equal(seen.thread, pthread_self()));
	collect_and_wait(2);
	assert_int_equal(tn_get_stats().finalizers_run, run + 1);
	assert_int_equal(tn_get_stats().heap_bytes, 0);
}

static void test_an_old_object_waits_for_a_major_collection(void **state)
{
	run_and_forget(make_socket);
	tn_collect(2);
	tn_handle_free(held);
	collect_and_wait(0);
	assert_int_equal(seen.finalized, 0);
	collect_and_wait(2);
	assert_int_equal(seen.finalized, 1);
}

static void test_resurrection(void **state)
{
	seen.resurrect = true;
	run_and_forget(make_socket);
	tn_handle_free(held);
	collect_and_wait(2);
	collect_and_wait(2);
	assert_true(probe(seen.revived).alive);
	assert_false(probe(watcher).alive);
	tn_handle_free(seen.revived);
	collect_and_wait(2);
	assert_int_equal(seen.finalized, 1);
}

static void test_registering_again(void **state)
{
	seen.register_again = true;
	run_and_forget(make_socket);
	tn_handle_free(held);
	for (int runs = 1; runs <= 3; runs++) {
		tn_collect(2);
		tn_wait_for_finalizers();
		assert_int_equal(seen.finalized, runs);
	}
}

static void suppress_and_undo(void)
{
	void *file = tn_new(&file_type);

	tn_suppress_finalizer(tn_new(&file_type));
	tn_suppress_finalizer(file);
	tn_register_finalizer(file);
	tn_register_finalizer(file);
}

static void test_suppression(void **state)
{
	run_and_forget(suppress_and_undo);
	collect_and_wait(2);
	collect_and_wait(2);
	assert_int_equal(seen.finalized, 1);
}

static void use_files(void)
{
	for (int i = 0;; i++) {
		TN_USING struct node *file = tn_new(&socket_type);
		TN_USING struct node *none = NULL;

		file->value = none ? -1 : i;
		if (i == 2)
			return;
	}
}

static void test_using_disposes_instead_of_finalizing(void **state)
{
	run_and_forget(use_files);
	assert_int_equal(seen.disposed, 3);
	collect_and_wait(2);
	assert_int_equal(seen.finalized, 0);
}

static void watch(void)
{
	tn_handle_set(watcher, tn_handle_get(held));
}

static void test_weak_handles_follow_and_clear(void **state)
{
	watcher = tn_handle_new(NULL, TN_WEAK);
	for (int generation = 0; generation <= 2; generation += 2) {
		tn_collect(2);
		held = hold_node(5, TN_STRONG);
		run_and_forget(watch);
		tn_collect(generation);
		assert_int_equal(probe(watcher).place, probe(held).place);
		tn_handle_free(held);
		tn_collect(generation);
		assert_false(probe(watcher).alive);
	}
}

static struct tn_handle *reference;

static void make_weak_reference(void)
{
	reference = tn_handle_new(tn_weak_new(tn_handle_get(held)), TN_STRONG);
}

static void read_weak_reference(void)
{
	const struct node *node = tn_weak_get(tn_handle_get(reference));

	seen.payload = node ? node->value : -1;
}

static void test_weak_references(void **state)
{
	held = hold_node(6, TN_STRONG);
	run_and_forget(make_weak_reference);
	tn_collect(0);
	tn_collect(2);
	run_and_forget(read_weak_reference);
	assert_int_equal(seen.payload, 6);
	tn_handle_free(held);
	tn_collect(2);
	run_and_forget(read_weak_reference);
	assert_int_equal(seen.payload, -1);
	tn_handle_free(reference);
}

static void do_nothing(void *object)
{
}

static TN_CLASS(buffer_type, struct node, "Test.Buffer", .parent = &node_type,
		.finalizer = do_nothing);

static void test_garbage_that_awaits_finalizers_does_not_exhaust_the_heap(void **state)
{
	CONFIGURE(heap_limit, 4 * MIB);
	for (int i = 0; i < 200; i++) {
		struct node *buffer = tn_new(&buffer_type);
		void *bytes = tn_new_array(&tn_byte_type, MIB / 4);

		assert_true(buffer && bytes);
		TN_WRITE(buffer->next, bytes);
	}
}

static bool finalize_in_child(void)
{
	tn_handle_free(held);
	collect_and_wait(2);
	return seen.finalized == 1;
}

static void test_a_forked_child_gets_a_finalizer_thread(void **state)
{
	run_and_forget(make_socket);
	assert_in_child(finalize_in_child);
	assert_int_equal(seen.finalized, 0);
	tn_handle_free(held);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(test_a_finalizer_runs_once_on_its_own_thread, reset),
		cmocka_unit_test_setup(test_an_old_object_waits_for_a_major_collection, reset),
		cmocka_unit_test_setup(test_resurrection, reset),
		cmocka_unit_test_setup(test_registering_again, reset),
		cmocka_unit_test_setup(test_suppression, reset),
		cmocka_unit_test_setup(test_using_disposes_instead_of_finalizing, reset),
		cmocka_unit_test_setup(test_weak_handles_follow_and_clear, reset),
		cmocka_unit_test_setup(test_weak_references, reset),
		cmocka_unit_test_setup(
			test_garbage_that_awaits_finalizers_does_not_exhaust_the_heap, reset),
		cmocka_unit_test_setup(test_a_forked_child_gets_a_finalizer_thread, reset),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
