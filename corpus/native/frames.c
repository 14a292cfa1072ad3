/*
 * Threads that wait in stacks of every kind. An argument is the number of idle workers.
 * The answers give, for each thread, the functions of this file that it is in, the innermost first.
 */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define noinline      __attribute__((noinline))
#define always_inline inline __attribute__((always_inline))
/* After a call, this keeps it from becoming a jump. */
#define keep_frame() __asm__ volatile("" ::: "memory")

#define DEPTH		300
#define SIGNAL_STACK	(256 * 1024)
#define WORKER_STACK	(64 * 1024)
#define DEFAULT_WORKERS 5

static sem_t arrived;
static volatile pid_t last_tid;
static volatile int forever = 1;

static noinline void park(void)
{
	last_tid = gettid();
	sem_post(&arrived);
	while (forever)
		pause();
}

static always_inline void inner(void)
{
	park();
	keep_frame();
}

static always_inline void outer(void)
{
	inner();
	keep_frame();
}

static void *inlined(void *unused)
{
	outer();
	return NULL;
}

static noinline void pong(int depth);

static noinline void ping(int depth)
{
	if (depth)
		pong(depth - 1);
	else
		park();
	keep_frame();
}

static noinline void pong(int depth)
{
	ping(depth - 1);
	keep_frame();
}

static void *recursive(void *unused)
{
	ping(DEPTH);
	keep_frame();
	return NULL;
}

static void on_signal(int signal)
{
	park();
	keep_frame();
}

static void on_first_signal(int signal)
{
	raise(SIGUSR1);
	keep_frame();
}

static void *signalled(void *unused)
{
	raise(SIGUSR1);
	keep_frame();
	return NULL;
}

/* Two handlers deep on a stack that lies above the thread's own. */
static void *on_signal_stack(void *memory)
{
	sigaltstack(&(stack_t){ .ss_sp = memory, .ss_size = SIGNAL_STACK }, NULL);
	raise(SIGUSR2);
	keep_frame();
	return NULL;
}

static int compare(const void *a, const void *b)
{
	park();
	keep_frame();
	return 0;
}

static void *called_back(void *unused)
{
	int numbers[4] = {};

	qsort(numbers, 4, sizeof(*numbers), compare);
	return NULL;
}

static noinline __attribute__((noreturn)) void never_return(void)
{
	for (;;)
		park();
}

/* Its return address is the first byte after the function. */
static void *ends_in_call(void *unused)
{
	never_return();
}

/* The frame's size is not constant, and its end is found through a register. */
static void *realigned(void *unused)
{
	char aligned[64] __attribute__((aligned(128)));
	char *sized = __builtin_alloca(forever * 100);

	park();
	__asm__ volatile("" ::"r"(aligned), "r"(sized) : "memory");
	return NULL;
}

static void *worker(void *unused)
{
	park();
	keep_frame();
	return NULL;
}

static void run(void *(*work)(void *), void *argument)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	if (work == worker)
		pthread_attr_setstacksize(&attributes, WORKER_STACK);
	if (pthread_create(&thread, &attributes, work, argument))
		exit(1);
	sem_wait(&arrived);
}

static void plant(const char *name, void *(*work)(void *), void *argument, const char *functions)
{
	run(work, argument);
	printf("\"%s\": {\"tid\": %d, \"functions\": \"park %s\"}, ", name, last_tid, functions);
}

int main(int argc, char **argv)
{
	long workers = argc > 1 ? strtol(argv[1], NULL, 10) : DEFAULT_WORKERS;
	char signal_stack[SIGNAL_STACK];

	sem_init(&arrived, 0, 0);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal }, NULL);
	sigaction(SIGUSR2,
		  &(struct sigaction){ .sa_handler = on_first_signal, .sa_flags = SA_ONSTACK },
		  NULL);
	printf("{\"threads\": {");
	plant("inlined", inlined, NULL, "inner outer inlined");
	plant("signalled", signalled, NULL, "on_signal signalled");
	plant("signal_stack", on_signal_stack, signal_stack,
	      "on_signal on_first_signal on_signal_stack");
	plant("called_back", called_back, NULL, "compare called_back");
	plant("ends_in_call", ends_in_call, NULL, "never_return ends_in_call");
	plant("realigned", realigned, NULL, "realigned");
	run(recursive, NULL);
	printf("\"recursive\": {\"tid\": %d, \"functions\": \"park", last_tid);
	for (int i = 0; i < DEPTH / 2; i++)
		printf(" ping pong");
	for (long i = 0; i < workers; i++)
		run(worker, NULL);
	printf(" ping recursive\"}}, \"workers\": %ld}\n", workers);
	fflush(stdout);
	while (getchar() != EOF)
		continue;
	return 0;
}
