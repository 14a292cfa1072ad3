#include <pthread.h>
#include <semaphore.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "corpus/tenure/support/planted.h"

struct text {
	char data[1 << 14];
	size_t length;
};

static struct text answers, roots, marks;
static sem_t parking;

static void add_list(struct text *text, const char *format, va_list args)
{
	text->length += vsnprintf(text->data + text->length, sizeof(text->data) - text->length,
				  format, args);
	if (text->length >= sizeof(text->data))
		abort();
}

static __attribute__((format(printf, 2, 3))) void add(struct text *text, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	add_list(text, format, args);
	va_end(args);
}

void answer(const char *key, const char *format, ...)
{
	va_list args;

	add(&answers, "\"%s\": ", key);
	va_start(args, format);
	add_list(&answers, format, args);
	va_end(args);
	add(&answers, ", ");
}

void answer_root(const char *kind, const char *name, const void *object, size_t retained)
{
	add(&roots, "%s{\"kind\": \"%s\", \"name\": \"", roots.length ? ", " : "", kind);
	for (; *name; name++)
		add(&roots, "%s%c", *name == '"' ? "\\" : "", *name);
	add(&roots, "\", \"type\": \"%s\", \"retained\": %zu}", tn_type_name(object), retained);
}

__attribute__((noinline, no_sanitize_address)) void wipe_stack(void)
{
	char below[1 << 16];

	explicit_bzero(below, sizeof(below));
}

static void *run(void *work)
{
	((void (*)(void))work)();
	wipe_stack();
	return NULL;
}

static pthread_t start(void (*work)(void))
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, run, (void *)work))
		abort();
	return thread;
}

void run_and_forget(void (*work)(void))
{
	pthread_join(start(work), NULL);
}

void run_until_parked(void (*work)(void))
{
	sem_init(&parking, 0, 0);
	pthread_detach(start(work));
	while (sem_wait(&parking))
		;
}

void parked(void)
{
	sem_post(&parking);
}

void park(void)
{
	parked();
	while (pause())
		;
}

static void flush(struct text *text)
{
	if (write(STDOUT_FILENO, text->data, text->length) != (ssize_t)text->length)
		_exit(1);
	text->length = 0;
}

/* Returns its first letter, or 0 at the end of input. No stdio: this runs in a collection too. */
static char read_line(void)
{
	char first = 0, c;

	while (read(STDIN_FILENO, &c, 1) == 1) {
		first = first ? first : c;
		if (c == '\n')
			return first;
	}
	return 0;
}

static void print_mark(const void *object, void *count)
{
	if (!object) {
		add(&marks, "]\n");
		flush(&marks);
		read_line();
		return;
	}
	add(&marks, "%s%zu", (*(size_t *)count)++ ? "," : "", (size_t)object);
	if (marks.length > sizeof(marks.data) / 2)
		flush(&marks);
}

void serve(void)
{
	char command;

	/* So that a sibling can take a dump under Yama. */
	prctl(PR_SET_PTRACER, getppid());
	printf("{%s\"roots\": [%s]}\n", answers.data, roots.data);
	fflush(stdout);
	while ((command = read_line())) {
		if (command != 'a')
			continue;
		add(&marks, "[");
		tn_audit(print_mark, &(size_t){ 0 });
	}
}
