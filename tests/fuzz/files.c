/* The input is a whole file: a core's headers, an hprof file, a saved report, or one that is wrapped. */
#include <assert.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	int fd = memfd_create("input", 0);
	char *path = xasprintf("/proc/self/fd/%d", fd);
	char *diff = xasprintf("diff %s %s --json", path, path);
	struct session session = { .spec.path = path };
	ssize_t written = write(fd, data, size);

	assert(written == (ssize_t)size);
	run_script("info --json", &session);
	run_script(session.target ? "report --json | stacks" : NULL, &session);
	run_script(session.target ? NULL : diff, NULL);
	session_close(&session);
	free(diff);
	free(path);
	close(fd);
	return 0;
}
