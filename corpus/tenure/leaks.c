/* `leaks NAME` plants a leak and says what a report must say of it; `leaks NAME fixed` is its twin. */
#include <semaphore.h>
#include <string.h>

#include "corpus/tenure/support/planted.h"

#define COUNT	2000
#define EACH	10000
#define THREADS 4

struct session {
	struct tn_object object;
	struct tn_array *buffer;
	struct session *next;
};

static sem_t closing, never;
static bool fixed;

static void close_session(void *session)
{
	sem_post(&closing);
	while (sem_wait(&never))
		;
}

static TN_CLASS(session_type, struct session, "Leaks.Session",
		TN_FIELDS(TN_REF(struct session, buffer), TN_REF(struct session, next)));
static TN_CLASS(socket_type, struct session, "Leaks.Socket", .parent = &session_type,
		.finalizer = close_session);

struct session *newest, *by_descriptor[COUNT];
struct tn_array *history;
__thread struct tn_array *scratch;

static struct session *new_session(struct tn_type *type)
{
	struct session *session = tn_new(type);

	TN_WRITE(session->buffer, tn_new_array(&tn_byte_type, EACH));
	return session;
}

static struct tn_array *new_sessions(int count)
{
	struct tn_array *sessions = tn_new_array(&session_type, count);

	for (int i = 0; i < count; i++)
		tn_set(sessions, i, new_session(&session_type));
	return sessions;
}

static void in_list(void)
{
	for (int i = 0; i < COUNT; i++) {
		struct session *session = new_session(&session_type);

		TN_WRITE(session->next, fixed ? NULL : newest);
		newest = session;
	}
}

static void in_array(void)
{
	history = new_sessions(COUNT);
	for (int i = 0; fixed && i < COUNT; i++)
		tn_set(history, i, NULL);
}

static void in_global_array(void)
{
	for (int i = 0; i < COUNT; i++) {
		by_descriptor[i] = new_session(&session_type);
		if (fixed)
			by_descriptor[i] = NULL;
	}
}

static __attribute__((noinline)) void in_handles(void)
{
	for (int i = 0; i < COUNT; i++) {
		struct tn_handle *handle = tn_handle_new(new_session(&session_type), TN_STRONG);

		if (fixed)
			tn_handle_free(handle);
	}
}

static __attribute__((noinline)) void fill_scratch(void)
{
	scratch = new_sessions(COUNT / THREADS);
	for (int i = 0; fixed && i < COUNT / THREADS; i++)
		tn_set(scratch, i, NULL);
}

static void work_and_stay(void)
{
	fill_scratch();
	wipe_stack();
	park();
}

static void in_thread_locals(void)
{
	for (int i = 0; i < THREADS; i++)
		run_until_parked(work_and_stay);
}

/* One more than the count, since the finalizer thread takes one off the queue. */
static void in_finalizer_queue(void)
{
	for (int i = 0; i <= COUNT; i++) {
		struct session *socket = new_session(&socket_type);

		if (fixed)
			tn_suppress_finalizer(socket);
	}
}

static const struct leak {
	const char *name;
	void (*plant)(void);
	const char *shape, *type, *named;
} leaks[] = {
	{ "list", in_list, "collection", "Leaks.Session", "newest" },
	{ "array", in_array, "collection", "Leaks.Session", "history" },
	{ "global-array", in_global_array, "collection", "Leaks.Session", "by_descriptor[*]" },
	{ "handles", in_handles, "gc-handles", "Leaks.Session", "in_handles() at leaks.c" },
	{ "thread-local", in_thread_locals, "thread-locals", "Leaks.Session", "scratch" },
	{ "finalizer", in_finalizer_queue, "finalizer-backlog", "Leaks.Socket", "blocked" },
};

int main(int argc, char **argv)
{
	const struct leak *leak = leaks, *end = leaks + sizeof(leaks) / sizeof(*leaks);

	while (argc > 1 && leak < end && strcmp(leak->name, argv[1]) != 0)
		leak++;
	if (argc < 2 || leak == end)
		return 2;
	fixed = argc > 2;

	sem_init(&closing, 0, 0);
	sem_init(&never, 0, 0);
	run_and_forget(leak->plant);
	tn_collect(2);
	while (leak->plant == in_finalizer_queue && !fixed && sem_wait(&closing))
		;

	answer("shape", "\"%s\"", leak->shape);
	answer("type", "\"%s\"", leak->type);
	answer("names", "[\"%s\"]", leak->named);
	answer("count", "%d", COUNT);
	answer("retained", "%d", COUNT * EACH);
	serve();
	return 0;
}
