/*
 * Objects that are held only in unusual places, beside guard pages and threads that wait for every
 * signal. "kept" says whether the collector kept all of them, and let go of those that it should.
 */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "corpus/tenure/support/planted.h"

#define PAGE	   ((size_t)4096)
#define STACK_SIZE (32 * PAGE)
#define KEYS	   40 /* glibc has room for 32 in a thread's control block */
#define noinline   __attribute__((noinline))

_Alignas(PAGE) struct {
	char before[PAGE], guard[PAGE];
	struct tn_array *after;
} guarded;

static struct tn_handle *watched[32], *dropped[4];
static size_t nr_watched, nr_dropped;
static pthread_key_t keys[KEYS];
static ucontext_t home, *coroutine;
static int stray_signals;

/* Each has a size of its own, and ends in padding. */
static noinline struct tn_array *plant(const char *kind, const char *name)
{
	struct tn_array *array = tn_new_array(&tn_byte_type, 1001 + 1000 * nr_watched);

	watched[nr_watched++] = tn_handle_new(array, TN_WEAK);
	if (name)
		answer_root(kind, name, array, tn_size(array));
	return array;
}

static noinline struct tn_array *plant_garbage(void)
{
	struct tn_array *array = tn_new_array(&tn_byte_type, 1);

	dropped[nr_dropped++] = tn_handle_new(array, TN_WEAK);
	return array;
}

static noinline void set_key(int index)
{
	char name[64];

	snprintf(name, sizeof(name), "value of pthread key %u", keys[index]);
	pthread_setspecific(keys[index], plant("thread-static", name));
}

static void hold_by_keys(void)
{
	set_key(0);
	set_key(KEYS - 1);
	wipe_stack();
	park();
}

static void *return_object(void *is_garbage)
{
	return is_garbage ? plant_garbage()
			  : plant("runtime", "result of a thread that has not been joined");
}

static void *sleep_forever(void *unused)
{
	park();
	return NULL;
}

static void end_threads(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, return_object, NULL);
	while (!pthread_getname_np(thread, (char[16]){ 0 }, 16))
		usleep(100);
	pthread_create(&thread, NULL, return_object, keys);
	pthread_join(thread, NULL);
}

static void pass_argument(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, sleep_forever, plant(NULL, NULL));
}

static void hold_after_a_guard(void)
{
	guarded.after = plant("static", "guarded.after");
	mprotect(guarded.guard, PAGE, PROT_NONE);
}

static noinline void store(struct tn_array **place)
{
	*place = plant(NULL, NULL);
}

/* AddressSanitizer moves a local whose address is taken. */
static void hold_in_a_local(void)
{
	struct tn_array *held;

	store(&held);
	wipe_stack();
	park();
	tn_keep_alive(&held);
}

static noinline __attribute__((no_sanitize_address)) void hold_between_guards(int count)
{
	char room[2 * PAGE];
	struct tn_array *volatile held = plant(NULL, NULL);

	mprotect((void *)(((uintptr_t)room + PAGE - 1) / PAGE * PAGE), PAGE, PROT_NONE);
	if (count) {
		hold_between_guards(count - 1);
	} else {
		wipe_stack();
		park();
	}
	tn_keep_alive(held);
}

static void hold_in_a_guarded_stack(void)
{
	hold_between_guards(2);
}

static noinline char *end_of_array(void)
{
	struct tn_array *array = tn_new_array(&tn_byte_type, 96);

	watched[nr_watched++] = tn_handle_new(array, TN_WEAK);
	answer_root("stack", "pointer just past the end of an array", array, tn_size(array));
	return (char *)array->elements + array->length;
}

static void hold_by_the_end(void)
{
	char *volatile end = end_of_array();

	wipe_stack();
	park();
	tn_keep_alive(end);
}

/* What it leaves lies far below the coroutine's stack pointer. */
static noinline __attribute__((no_sanitize_address)) void leave_stale_pointer(void)
{
	struct tn_array *volatile deep[2048];

	deep[0] = plant_garbage();
	tn_keep_alive((const void *)deep);
}

static char coroutine_name[80];

static __attribute__((no_sanitize_address)) void run_coroutine(void)
{
	struct tn_array *volatile on_stack;

	leave_stale_pointer();
	on_stack = plant("stack", coroutine_name);
	swapcontext(coroutine, &home);
	tn_keep_alive(on_stack);
}

static noinline void suspend_coroutine(void)
{
	char *stack =
		mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	mprotect(stack, PAGE, PROT_NONE);
	coroutine = calloc(1, sizeof(*coroutine));
	getcontext(coroutine);
	coroutine->uc_stack = (stack_t){ .ss_sp = stack, .ss_size = STACK_SIZE };
	makecontext(coroutine, run_coroutine, 0);
	TN_REGISTER_CONTEXT(coroutine);
	snprintf(coroutine_name, sizeof(coroutine_name),
		 "stack of a coroutine made in %s() at holders.c:%d", __func__, __LINE__ - 2);
	swapcontext(&home, coroutine);
}

static void hold_in_a_context(void)
{
	static void **context;

	context = calloc(2, sizeof(*context));
	context[0] = plant(NULL, NULL);
	context[1] = plant_garbage();
	tn_register_stack(NULL, 0, context, sizeof(*context), NULL);
	tn_unregister_stack(tn_register_stack(NULL, 0, context + 1, sizeof(*context), NULL));
}

static void block_all(sigset_t *set)
{
	memset(set, 0xff, sizeof(*set));
	pthread_sigmask(SIG_BLOCK, set, NULL);
	parked();
}

static void wait_in_sigwait(void)
{
	sigset_t all;
	int number;

	block_all(&all);
	while (!sigwait(&all, &number))
		stray_signals++;
}

static void wait_in_signalfd(void)
{
	struct signalfd_siginfo info;
	sigset_t all;

	block_all(&all);
	for (int fd = signalfd(-1, &all, 0);;)
		stray_signals += read(fd, &info, sizeof(info)) > 0;
}

static void wait_in_the_system_call(void)
{
	sigset_t all;

	block_all(&all);
	for (;;)
		syscall(SYS_rt_sigtimedwait, &all, NULL, NULL, sizeof(uint64_t));
}

static bool kept = true;

static void check(void)
{
	for (size_t i = 0; i < nr_watched; i++)
		kept &= tn_handle_get(watched[i]) != NULL;
	for (size_t i = 0; i < nr_dropped; i++)
		kept &= !tn_handle_get(dropped[i]);
}

static void collect(void)
{
	for (int generation = 0; generation <= 2; generation++)
		kept &= !tn_collect(generation);
}

/* In a static link, this may run before libtenure's own constructor. */
static __attribute__((constructor(101))) void collect_early(void)
{
	collect();
}

/* `holders guarded` adds guard pages within a stack, which makes all of a coroutine's stack count. */
int main(int argc, char **argv)
{
	for (int i = 0; i < KEYS; i++)
		pthread_key_create(&keys[i], NULL);
	set_key(1);
	set_key(KEYS - 2);
	wipe_stack();
	run_until_parked(hold_by_keys);
	run_until_parked(hold_in_a_local);
	run_until_parked(hold_by_the_end);
	run_until_parked(wait_in_sigwait);
	run_until_parked(wait_in_signalfd);
	run_until_parked(wait_in_the_system_call);
	if (argc > 1)
		run_until_parked(hold_in_a_guarded_stack);
	else
		run_and_forget(suspend_coroutine);
	run_and_forget(hold_after_a_guard);
	run_and_forget(hold_in_a_context);
	run_and_forget(pass_argument);
	run_and_forget(end_threads);
	memset(&home, 0, sizeof(home));
	collect();
	run_and_forget(check);
	answer("kept", "%s", kept ? "true" : "false");
	answer("held", "%zu", nr_watched);
	answer("stray_signals", "%d", stray_signals);
	serve();
	_exit(0);
}
