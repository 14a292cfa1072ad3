/*
 * Roots in awkward threads: thread-locals, a thread that blocks every signal, one in a signal
 * handler on a stack of its own, and the library named by the first argument, opened late.
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>

#include "corpus/tenure/support/planted.h"

#define SIGNAL_STACK (1 << 17)

__thread struct {
	int id;
	struct tn_array *user;
} session;

static const char *library;

/* Each has a size of its own. */
static __attribute__((noinline)) struct tn_array *plant(const char *kind, const char *name)
{
	static size_t length = 1000;
	struct tn_array *array = tn_new_array(&tn_byte_type, length += 1000);

	answer_root(kind, name, array, tn_size(array));
	return array;
}

static __attribute__((noinline)) struct tn_array *plant_local(const char *function, int line)
{
	char name[80];

	snprintf(name, sizeof(name), "local \"held\" in %s() at threads.c:%d", function, line);
	return plant("stack", name);
}

static void log_in(void)
{
	session.user = plant("thread-static", "session.user");
	park();
}

static void block_signals(void)
{
	struct tn_array *held = plant_local(__func__, __LINE__);
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	park();
	tn_keep_alive(held);
}

static void on_signal(int signal)
{
	park();
}

static void take_signal(void)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_ONSTACK };
	stack_t stack = { .ss_sp = malloc(SIGNAL_STACK), .ss_size = SIGNAL_STACK };
	struct tn_array *held = plant_local(__func__, __LINE__);

	sigaltstack(&stack, NULL);
	sigaction(SIGUSR1, &action, NULL);
	raise(SIGUSR1);
	tn_keep_alive(held);
}

static void open_library(void)
{
	void (*hold)(void *global, void *local) = dlsym(dlopen(library, RTLD_NOW), "addon_hold");

	if (!hold)
		abort();
	hold(plant("static", "addon_global"), plant("thread-static", "addon_local"));
	park();
}

int main(int argc, char **argv)
{
	session.user = plant("thread-static", "session.user");
	run_until_parked(log_in);
	run_until_parked(block_signals);
	run_until_parked(take_signal);
	tn_collect(0);
	tn_collect(2);
	library = argc > 1 ? argv[1] : NULL;
	if (library)
		run_until_parked(open_library);
	serve();
	return 0;
}
