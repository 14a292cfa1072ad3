/* The first thread holds an object only in a thread-local of the library that it has opened. */
#include <dlfcn.h>
#include <stdlib.h>

#include "corpus/tenure/support/planted.h"

#define LENGTH 1000

static struct tn_handle *weak;

static void make(void)
{
	weak = tn_handle_new(tn_new_array(&tn_byte_type, LENGTH), TN_WEAK);
}

static void collect(void)
{
	tn_collect(0);
	tn_collect(2);
}

static void report(void)
{
	const void *object = tn_handle_get(weak);

	answer("kept", "%s", object ? "true" : "false");
	if (object)
		answer_root("thread-static", "addon_local", object, tn_size(object));
}

static __attribute__((noinline)) void store(const char *library)
{
	void (*hold)(void *global, void *local) = dlsym(dlopen(library, RTLD_NOW), "addon_hold");

	if (!hold)
		abort();
	hold(NULL, tn_handle_get(weak));
}

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	run_and_forget(make);
	store(argv[1]);
	wipe_stack();
	run_and_forget(collect);
	run_and_forget(report);
	serve();
	return 0;
}
