/*
 * Dies in the way that its argument names, once standard input has a line. With "handled" after
 * that, a handler on its own stack takes the signal and aborts; with "plainly", one that is given
 * no siginfo. The answers say what is to blame.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#define noinline     __attribute__((noinline))
#define keep_frame() __asm__ volatile("" ::: "memory")

#define STACK_LIMIT (1 << 20)

struct customer {
	long id, visits;
	struct customer *referrer;
};

struct order {
	long number;
	struct customer *customer;
	void (*on_paid)(struct order *order);
};

/* Not static, so that the compiler cannot see what they hold. */
struct {
	long version;
	struct order *orders[4];
} registry;
struct order *no_order, *anonymous = &(struct order){ 1 };
struct order *referred = &(struct order){ 2, &(struct customer){ 7 } };
struct order *wild = (struct order *)0x5a5a5a5a5a5a5a5a;
volatile long zero, sink;

long read_number(struct order *order);
void count_visit(struct order *order);
long referrer_id(struct order *order);
void pay(struct order *order);
struct customer *find_customer(void);

noinline long read_number(struct order *order)
{
	return order->number;
}

noinline void count_visit(struct order *order)
{
	order->customer->visits = 1;
}

noinline long referrer_id(struct order *order)
{
	return order->customer->referrer->id;
}

noinline void pay(struct order *order)
{
	order->on_paid(order);
	keep_frame();
}

noinline struct customer *find_customer(void)
{
	keep_frame();
	return anonymous->customer;
}

static noinline long recurse(long depth)
{
	volatile long room[8] = { depth };

	return depth < zero ? 0 : recurse(depth + 1) + room[0];
}

static void parameter(void)
{
	sink = read_number(no_order);
}

static void field(void)
{
	count_visit(anonymous);
}

static void chain(void)
{
	sink = referrer_id(referred);
}

static void global(void)
{
	sink = registry.orders[2]->number;
}

static void result(void)
{
	sink = find_customer()->visits;
}

static void call(void)
{
	pay(anonymous);
}

static void garbled(void)
{
	sink = read_number(wild);
}

static void divide(void)
{
	sink = sink / zero;
}

static void trap(void)
{
	__builtin_trap();
}

static void overflow(void)
{
	setrlimit(RLIMIT_STACK, &(struct rlimit){ STACK_LIMIT, STACK_LIMIT });
	sink = recurse(0);
}

static void give_up(int signal)
{
	abort();
}

static void handle_faults(int flags)
{
	static char stack[1 << 16];

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(SIGSEGV,
		  &(struct sigaction){ .sa_handler = give_up, .sa_flags = SA_ONSTACK | flags },
		  NULL);
}

#define FAULT(function, access, address, pointer)                                              \
	"{\"function\": \"" function "\", \"access\": \"" access "\", \"address\": \"" address \
	"\", \"pointer\": \"" pointer "\"}"

static const struct {
	const char *name;
	void (*die)(void);
	const char *answers;
} deaths[] = {
	{ "parameter", parameter, FAULT("read_number", "read", "0x0", "order") },
	{ "field", field, FAULT("count_visit", "write", "0x8", "order->customer") },
	{ "chain", chain, FAULT("referrer_id", "read", "0x0", "order->customer->referrer") },
	{ "global", global, FAULT("global", "read", "0x0", "registry.orders[2]") },
	{ "result", result, FAULT("result", "read", "0x8", "find_customer()") },
	{ "call", call, FAULT("pay", "execute", "0x0", "order->on_paid") },
	{ "garbled", garbled, FAULT("read_number", "read", "0x5a5a5a5a5a5a5a5a", "order") },
	{ "divide", divide, "{\"function\": \"divide\"}" },
	{ "trap", trap, "{\"function\": \"trap\"}" },
	{ "overflow", overflow, "{\"function\": \"recurse\"}" },
	{ "abort", abort, "{}" },
};

int main(int argc, char **argv)
{
	if (argc > 2)
		handle_faults(strcmp(argv[2], "plainly") != 0 ? SA_SIGINFO : 0);
	for (size_t i = 0; argc > 1 && i < sizeof(deaths) / sizeof(*deaths); i++) {
		if (strcmp(argv[1], deaths[i].name) != 0)
			continue;
		puts(deaths[i].answers);
		fflush(stdout);
		if (getchar() != EOF)
			deaths[i].die();
		return 0;
	}
	return 2;
}
