#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/tenure/support/check.h"

#define PATIENCE_MS 120000 /* for a child that hangs */

TN_CLASS(node_type, struct node, "Test.Node",
	 TN_FIELDS(TN_FIELD(struct node, value), TN_REF(struct node, next)));

/* For run_and_forget(), whose work takes no argument. */
static struct {
	const struct tn_handle *handle;
	struct tn_handle *made;
	enum tn_handle_kind kind;
	struct probe probe;
} errand;

/* With this check on, AddressSanitizer moves local variables off the stack, which is the harder case. */
const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
	return "detect_stack_use_after_return=1";
}

struct node *new_node(long value, struct node *next)
{
	struct node *node = tn_new(&node_type);

	if (node) {
		node->value = value;
		TN_WRITE(node->next, next);
	}
	return node;
}

static void make_node(void)
{
	errand.made = tn_handle_new(new_node(errand.probe.value, NULL), errand.kind);
}

struct tn_handle *hold_node(long value, enum tn_handle_kind kind)
{
	errand.probe.value = value;
	errand.kind = kind;
	run_and_forget(make_node);
	return errand.made;
}

static void look(void)
{
	const struct node *node = tn_handle_get(errand.handle);

	errand.probe = (struct probe){ 0 };
	if (node)
		errand.probe = (struct probe){ true, tn_generation(node), ~(uintptr_t)node,
					       tn_is(node, &node_type) ? node->value : 0 };
}

struct probe probe(const struct tn_handle *handle)
{
	errand.handle = handle;
	run_and_forget(look);
	return errand.probe;
}

static pid_t fork_quietly(void)
{
	pid_t pid = fork();

	assert_true(pid >= 0);
	if (!pid) {
		/* cmocka would catch a fault and carry on with the other tests. */
		signal(SIGSEGV, SIG_DFL);
		prctl(PR_SET_DUMPABLE, 0);
	}
	return pid;
}

void assert_aborts(void (*misuse)(void), const char *message)
{
	char printed[512] = "";
	int ends[2], status;
	pid_t pid;

	assert_int_equal(pipe(ends), 0);
	pid = fork_quietly();
	if (!pid) {
		dup2(ends[1], STDERR_FILENO);
		misuse();
		_exit(0);
	}
	close(ends[1]);
	assert_true(read(ends[0], printed, sizeof(printed) - 1) >= 0);
	assert_int_equal(waitpid(pid, &status, 0), pid);
	close(ends[0]);
	if (!strstr(printed, message))
		fail_msg("wanted '%s', got '%s'", message, printed);
	assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
}

void assert_in_child(bool (*work)(void))
{
	pid_t pid = fork_quietly();
	int status = -1;

	if (!pid)
		_exit(!work());
	for (int waited = 0; !waitpid(pid, &status, WNOHANG); waited++) {
		if (waited == PATIENCE_MS)
			kill(pid, SIGKILL);
		usleep(1000);
	}
	assert_int_equal(status, 0);
}

int reset_heap(void **state)
{
	int ret = tn_set_config(&(struct tn_config){ .verify = true, .promotion_age = 1 });

	tn_collect(2);
	tn_wait_for_finalizers();
	return ret ? ret : tn_collect(2);
}
