/* Roots in threads that never told the runtime about themselves. */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/resource.h>
#include <ucontext.h>
#include <unistd.h>

#include "tests/tenure/support/check.h"

#define ROUNDS 20

static struct tn_handle *weak;
static sem_t go_on, done;
static bool intact;
static int spinning;
static __thread struct node *volatile own;

static void wait_for(sem_t *semaphore)
{
	while (sem_wait(semaphore))
		;
}

static void pause_for_collections(void)
{
	parked();
	wait_for(&go_on);
}

static void report(const struct node *node)
{
	intact = node == tn_handle_get(weak) && node->value == 31;
	sem_post(&done);
}

static void prepare_holder(void)
{
	sem_init(&go_on, 0, 0);
	sem_init(&done, 0, 0);
	intact = false;
	spinning = true;
	weak = hold_node(31, TN_WEAK);
}

static void assert_still_held(void)
{
	for (int i = 0; i < 6; i++)
		assert_int_equal(tn_collect(i % 3), 0);
	__atomic_store_n(&spinning, false, __ATOMIC_RELAXED);
	sem_post(&go_on);
	wait_for(&done);
	assert_true(intact);
}

/* The thread takes the only strong pointer to a node, and allocates nothing. */
static void assert_holds(void (*holder)(void))
{
	prepare_holder();
	run_until_parked(holder);
	assert_still_held();
}

static void hold_with_signals_blocked(void)
{
	const struct node *node = tn_handle_get(weak);
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	pause_for_collections();
	report(node);
}

static void test_a_thread_that_blocks_every_signal(void **state)
{
	assert_holds(hold_with_signals_blocked);
}

static uintptr_t disguised;
static int loaded;

static void hold_in_vector_register(void)
{
	const struct node *node;

	parked();
	__asm__ volatile("mov %3, %0; not %0; movq %0, %%xmm7; xor %0, %0; movl $1, %1\n"
			 "1: pause; cmpl $0, %2; jne 1b; movq %%xmm7, %0"
			 : "=&r"(node), "=m"(loaded)
			 : "m"(spinning), "m"(disguised)
			 : "xmm7", "memory");
	report(node);
}

static void assert_holds_in_register(void (*holder)(void))
{
	prepare_holder();
	loaded = false;
	disguised = probe(weak).place;
	run_until_parked(holder);
	while (!__atomic_load_n(&loaded, __ATOMIC_ACQUIRE))
		usleep(100);
	assert_still_held();
}

static void test_a_pointer_only_in_a_vector_register(void **state)
{
	assert_holds_in_register(hold_in_vector_register);
}

static void hold_in_mask_register(void)
{
	const struct node *node;

	parked();
	__asm__ volatile("mov %3, %0; not %0; kmovq %0, %%k3; xor %0, %0; movl $1, %1\n"
			 "1: pause; cmpl $0, %2; jne 1b; kmovq %%k3, %0"
			 : "=&r"(node), "=m"(loaded)
			 : "m"(spinning), "m"(disguised)
			 : "memory");
	report(node);
}

/* gcc spills to these when it may use AVX-512. */
static void test_a_pointer_only_in_a_mask_register(void **state)
{
	if (!__builtin_cpu_supports("avx512bw"))
		skip();
	assert_holds_in_register(hold_in_mask_register);
}

static void on_signal(int signal)
{
	pause_for_collections();
}

static void hold_below_a_signal_stack(void)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_ONSTACK };
	static char memory[1 << 17];
	stack_t stack = { .ss_sp = memory, .ss_size = sizeof(memory) }, old;
	const struct node *volatile node = tn_handle_get(weak);

	sigaltstack(&stack, &old);
	sigaction(SIGUSR1, &action, NULL);
	raise(SIGUSR1);
	sigaltstack(&old, NULL);
	memset(memory, 0, sizeof(memory));
	report(node);
}

static void test_a_thread_on_a_signal_stack(void **state)
{
	assert_holds(hold_below_a_signal_stack);
}

static struct node *volatile *first_threads_own;

static void store_in_first_thread(void)
{
	*first_threads_own = tn_handle_get(weak);
}

static void collect_twice(void)
{
	tn_collect(0);
	tn_collect(2);
}

static void test_thread_locals(void **state)
{
	first_threads_own = &own;
	weak = hold_node(31, TN_WEAK);
	run_and_forget(store_in_first_thread);
	run_and_forget(collect_twice);
	assert_int_equal(probe(weak).value, 31);
	own = NULL;
	run_and_forget(collect_twice);
	assert_false(probe(weak).alive);
}

static void allocate_briefly(void)
{
	struct node *list = NULL;

	for (long i = 0; i < 100; i++)
		list = new_node(i, list);
	for (long i = 99; i >= 0; i--, list = list->next)
		if (list->value != i)
			abort();
}

static void *start_threads(void *unused)
{
	for (int i = 0; i < 300; i++)
		run_and_forget(allocate_briefly);
	__atomic_fetch_sub(&spinning, 1, __ATOMIC_RELAXED);
	return NULL;
}

static void test_threads_come_and_go_during_collections(void **state)
{
	pthread_t threads[3];

	spinning = COUNT(threads);
	for (size_t i = 0; i < COUNT(threads); i++)
		assert_int_equal(pthread_create(&threads[i], NULL, start_threads, NULL), 0);
	for (int i = 0; i < 300 && __atomic_load_n(&spinning, __ATOMIC_RELAXED); i++) {
		assert_int_equal(tn_collect(i % 3), 0);
		usleep(200);
	}
	for (size_t i = 0; i < COUNT(threads); i++)
		pthread_join(threads[i], NULL);
}

static void *store_without_rest(void *unused)
{
	struct node *old = new_node(0, NULL), *far = tn_handle_get(weak);

	tn_collect(2);
	while (__atomic_load_n(&spinning, __ATOMIC_RELAXED)) {
		TN_WRITE(old->next, far);
		new_node(0, NULL);
	}
	return NULL;
}

/* A thread is not stopped in the allocator or the barrier, so it must be given time to leave. */
static bool collect_on_one_processor(void)
{
	pthread_t thread;
	cpu_set_t one;
	int failed = 0;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	spinning = true;
	weak = hold_node(31, TN_STRONG);
	if (sched_setaffinity(0, sizeof(one), &one) ||
	    pthread_create(&thread, NULL, store_without_rest, NULL))
		return false;
	for (int i = 0; i < 30; i++) {
		usleep(100);
		failed |= tn_collect(0);
	}
	return !failed;
}

static void test_a_busy_thread_on_the_same_processor(void **state)
{
	assert_in_child(collect_on_one_processor);
}

static void test_an_ended_thread_gives_its_buffer_back(void **state)
{
	size_t before = tn_get_stats().heap_bytes;

	for (int i = 0; i < 50; i++)
		run_and_forget(allocate_briefly);
	assert_int_equal(tn_get_stats().heap_bytes - before, 128 << 10);
}

static void test_setuid_still_reaches_every_thread(void **state)
{
	run_until_parked(park);
	tn_collect(0);
	assert_int_equal(setuid(getuid()), 0);
	assert_int_equal(tn_collect(0), 0);
}

static pthread_t first_thread;

static void *outlive_first_thread(void *work)
{
	pthread_join(first_thread, NULL);
	((void (*)(void))work)();
	return NULL;
}

/* The process then ends with @work's thread. */
static bool end_first_thread(void (*work)(void))
{
	pthread_t thread;

	first_thread = pthread_self();
	if (pthread_create(&thread, NULL, outlive_first_thread, (void *)work))
		return false;
	pthread_exit(NULL);
}

/* A signal for the first thread would stay queued, and count against the limit for good. */
static void hold_through_many_collections(void)
{
	const struct node *volatile node;

	weak = hold_node(31, TN_WEAK);
	node = tn_handle_get(weak);
	setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){ 100, 100 });
	for (int i = 0; i < 200; i++)
		if (tn_collect(i % 3) || node != tn_handle_get(weak))
			_exit(1);
	_exit(0);
}

static bool collect_after_the_first_thread(void)
{
	return end_first_thread(hold_through_many_collections);
}

static void test_the_first_thread_may_end(void **state)
{
	assert_in_child(collect_after_the_first_thread);
}

static void count_finalized(void *object)
{
	sem_post(&done);
}

static TN_CLASS(finalized_type, struct tn_object, "Test.Finalized", .finalizer = count_finalized);

static void drop_finalized(void)
{
	tn_new(&finalized_type);
}

static void finalize_twice(void)
{
	for (int i = 0; i < 2; i++) {
		run_and_forget(drop_finalized);
		tn_collect(2);
		tn_wait_for_finalizers();
		if (sem_trywait(&done))
			_exit(1);
	}
}

/* A leak check would miss what the first thread's frames held. */
static void skip_other_exit_handlers(void)
{
	_exit(0);
}

static bool leave_the_finalizer_thread_behind(void)
{
	atexit(skip_other_exit_handlers);
	sem_init(&done, 0, 0);
	finalize_twice();
	return end_first_thread(finalize_twice);
}

static void test_the_finalizer_thread_keeps_no_process_alive(void **state)
{
	assert_in_child(leave_the_finalizer_thread_behind);
}

static void *do_nothing(void *unused)
{
	return NULL;
}

static void *start_bound_threads(void *unused)
{
	pthread_attr_t attributes;
	pthread_t thread;
	cpu_set_t all;

	sched_getaffinity(0, sizeof(all), &all);
	pthread_attr_init(&attributes);
	pthread_attr_setaffinity_np(&attributes, sizeof(all), &all);
	for (;;)
		if (!pthread_create(&thread, &attributes, do_nothing, NULL))
			pthread_join(thread, NULL);
	return NULL;
}

/* Such a thread is born with every signal blocked, and waits for its maker to go on. */
static bool collect_while_bound_threads_start(void)
{
	pthread_t thread;
	int failed = pthread_create(&thread, NULL, start_bound_threads, NULL);

	for (int i = 0; i < 300; i++) {
		usleep(50);
		failed |= tn_collect(0);
	}
	return !failed;
}

static void test_threads_that_start_with_an_affinity(void **state)
{
	assert_in_child(collect_while_bound_threads_start);
}

static void *check_argument(void *node)
{
	return ((struct node *)node)->value == 31 ? new_node(32, NULL) : NULL;
}

static void *pass_objects(void *failures)
{
	for (int i = 0; i < 400; i++) {
		struct node *result;
		pthread_t thread;

		if (pthread_create(&thread, NULL, check_argument, new_node(31, NULL)))
			abort();
		usleep(i % 8 ? 0 : 200);
		pthread_join(thread, (void **)&result);
		*(int *)failures += !result || result->value != 32;
	}
	__atomic_store_n(&spinning, false, __ATOMIC_RELAXED);
	return NULL;
}

static void test_arguments_and_results_amid_collections(void **state)
{
	pthread_t thread;
	int failures = 0;

	spinning = true;
	assert_int_equal(pthread_create(&thread, NULL, pass_objects, &failures), 0);
	for (int i = 0; i < 2000 && __atomic_load_n(&spinning, __ATOMIC_RELAXED); i++) {
		assert_int_equal(tn_collect(0), 0);
		usleep(20);
	}
	pthread_join(thread, NULL);
	assert_int_equal(failures, 0);
}

static ucontext_t *contexts; /* the thread's own, and the coroutine's */

static void collect_in_coroutine(void)
{
	struct node *volatile node = new_node(33, NULL);

	collect_twice();
	swapcontext(&contexts[1], &contexts[0]);
	intact = node->value == 33;
}

static __attribute__((noinline)) void switch_twice(void)
{
	const struct node *volatile node = tn_handle_get(weak);

	swapcontext(&contexts[0], &contexts[1]);
	collect_twice();
	swapcontext(&contexts[0], &contexts[1]);
	intact &= node == tn_handle_get(weak) && node->value == 31;
}

static void run_coroutine_on(char *stack, size_t size)
{
	struct tn_stack *registered;

	contexts = calloc(2, sizeof(*contexts));
	getcontext(&contexts[1]);
	contexts[1].uc_stack = (stack_t){ .ss_sp = stack, .ss_size = size };
	contexts[1].uc_link = &contexts[0];
	makecontext(&contexts[1], collect_in_coroutine, 0);
	registered = TN_REGISTER_CONTEXT(&contexts[1]);
	switch_twice();
	tn_unregister_stack(registered);
	free(contexts);
}

/* The frames of the thread that lie below the coroutine's stack are still roots. */
static void run_coroutine_within_the_stack(void)
{
	char stack[1 << 17];

	run_coroutine_on(stack, sizeof(stack));
}

static void run_coroutine_in_malloc(void)
{
	char *stack = malloc(1 << 17);

	run_coroutine_on(stack, 1 << 17);
	free(stack);
}

static void test_registered_coroutines(void **state)
{
	prepare_holder();
	run_and_forget(run_coroutine_in_malloc);
	assert_true(intact);
	prepare_holder();
	run_and_forget(run_coroutine_within_the_stack);
	assert_true(intact);
}

static pthread_barrier_t next_round;

static void *allocate_in_rounds(void *unused)
{
	for (int i = 0; i < ROUNDS; i++) {
		new_node(i, NULL);
		pthread_barrier_wait(&next_round);
	}
	return NULL;
}

/* Together their buffers are bigger than the smallest eden. */
static void test_many_threads_that_allocate_little(void **state)
{
	uint64_t before = tn_get_stats().minor_collections;
	pthread_t threads[100];

	pthread_barrier_init(&next_round, NULL, COUNT(threads));
	for (size_t i = 0; i < COUNT(threads); i++)
		assert_int_equal(pthread_create(&threads[i], NULL, allocate_in_rounds, NULL), 0);
	for (size_t i = 0; i < COUNT(threads); i++)
		pthread_join(threads[i], NULL);
	assert_in_range(tn_get_stats().minor_collections - before, 0, 2);
}

static bool collect_without_descriptors(void)
{
	run_until_parked(park);
	if (tn_collect(0) || setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 16, 16 }))
		return false;
	while (open("/dev/null", O_RDONLY) >= 0)
		;
	return !tn_collect(0) && !tn_collect(2);
}

static void test_running_out_of_file_descriptors(void **state)
{
	assert_in_child(collect_without_descriptors);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_thread_locals),
		TEST(test_a_thread_that_blocks_every_signal),
		TEST(test_a_pointer_only_in_a_vector_register),
		TEST(test_a_pointer_only_in_a_mask_register),
		TEST(test_a_thread_on_a_signal_stack),
		TEST(test_threads_come_and_go_during_collections),
		TEST(test_a_busy_thread_on_the_same_processor),
		TEST(test_an_ended_thread_gives_its_buffer_back),
		TEST(test_the_first_thread_may_end),
		TEST(test_the_finalizer_thread_keeps_no_process_alive),
		TEST(test_threads_that_start_with_an_affinity),
		TEST(test_arguments_and_results_amid_collections),
		TEST(test_registered_coroutines),
		TEST(test_many_threads_that_allocate_little),
		TEST(test_running_out_of_file_descriptors),
		TEST(test_setuid_still_reaches_every_thread),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
