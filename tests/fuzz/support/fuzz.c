#include "tests/fuzz/support/fuzz.h"

#include <assert.h>
#include <jansson.h>
#include <omp.h>
#include <signal.h>
#include <sys/resource.h>

#include "inspector/cli/request.h"
#include "inspector/cli/words.h"

/* For temporary files, which libFuzzer's caps do not see. */
#define MAX_FILE_BYTES (256 * MiB)

void (*load_tracer)(const void *address, u64 size, const u64 *frame);

#define DEFINE_LOAD_HOOK(size)                                                  \
	void __sanitizer_cov_load##size(const void *address);                   \
	void __sanitizer_cov_load##size(const void *address)                    \
	{                                                                       \
		if (load_tracer)                                                \
			load_tracer(address, size, __builtin_frame_address(0)); \
	}

DEFINE_LOAD_HOOK(1)
DEFINE_LOAD_HOOK(2)
DEFINE_LOAD_HOOK(4)
DEFINE_LOAD_HOOK(8)
DEFINE_LOAD_HOOK(16)

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	omp_set_num_threads(1);
	signal(SIGXFSZ, SIG_IGN);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ MAX_FILE_BYTES, MAX_FILE_BYTES });
	return 0;
}

static void check_document(const char *text, size_t size, enum exit_status status)
{
	json_t *document = json_loadb(text, size, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);

	assert(document);
	assert(json_is_true(json_object_get(document, "complete")) == (status == EXIT_COMPLETE));
	assert(status != EXIT_PARTIAL || json_array_size(json_object_get(document, "warnings")));
	json_decref(document);
}

/* For these, a class or a column that the dump lacks is a usage error. */
static bool needs_name(const char *command)
{
	return !strcmp(command, "object") || !strcmp(command, "query");
}

static void run_command(const struct words *words, struct session *session)
{
	char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);
	enum exit_status status =
		command_line_run(words->list.len, words->list.items, session, out);

	fclose(out);
	assert(status == EXIT_COMPLETE || status == EXIT_PARTIAL || status == EXIT_NO_ANSWER ||
	       (status == EXIT_USAGE && needs_name(words->list.items[0])));
	/* Nothing in a dump may steer a terminal. */
	assert(!memchr(text, '\033', size));
	if (size && !strcmp(vec_last(&words->list), "--json"))
		check_document(text, size, status);
	free(text);
}

void run_script(const char *script, struct session *session)
{
	while (script) {
		struct words words = {};

		words_split(&words, script);
		run_command(&words, session);
		script = words.pipeline;
		words_free(&words);
	}
}
