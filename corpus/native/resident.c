/*
 * resident [STEP...]: a plain C program that takes memory, threads and files in known amounts. Each
 * line of standard input is one more step. It prints a line of JSON after its arguments, and after
 * each line.
 *
 *	malloc=MIB	blocks that are written and kept
 *	holes=MIB	blocks that are written and freed, between small ones that are kept
 *	zeros=MIB	a mapping that is written with zeros, in a reservation that is ten times as large
 *	file=MIB	a mapped file that is read
 *	stack=MIB	a thread that has used that much of its stack
 *	altstack=KIB	a thread whose stack comes from malloc
 *	threads=N	threads that sleep
 *	pool=N		threads that wait on one condition variable
 *	open=N		files that are opened and forgotten
 */
#include <alloca.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define KiB   ((size_t)1 << 10)
#define MiB   ((size_t)1 << 20)
#define BLOCK (32 * KiB)

static void *volatile kept;
static sem_t started;

static void *take(size_t size)
{
	void **block = malloc(size ?: 1);

	if (!block)
		err(1, "malloc");
	return memset(block, 1, size);
}

static void keep(size_t size)
{
	void **block = take(size);

	*block = kept;
	kept = block;
}

static void leave_holes(size_t bytes)
{
	size_t count = bytes / BLOCK;
	void **blocks = take(count * sizeof(*blocks));

	for (size_t i = 0; i < count; i++) {
		blocks[i] = take(BLOCK);
		keep(64);
	}
	for (size_t i = 0; i < count; i++)
		free(blocks[i]);
	free(blocks);
}

static char *map(size_t size, int protection, int flags, int fd)
{
	char *memory = mmap(NULL, size, protection, flags, fd, 0);

	if (memory == MAP_FAILED)
		err(1, "mmap");
	return memory;
}

static void write_zeros(size_t bytes)
{
	char *memory = map(10 * bytes, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);

	memset(memory + 5 * bytes, 0, bytes);
}

static void read_file(size_t bytes)
{
	int fd = open("mapped-file", O_RDWR | O_CREAT, 0600);
	const volatile char *memory;

	if (fd < 0 || ftruncate(fd, (off_t)bytes))
		err(1, "mapped-file");
	memory = map(bytes, PROT_READ, MAP_PRIVATE, fd);
	for (size_t at = 0; at < bytes; at += 4 * KiB)
		(void)memory[at];
}

static void *heartbeat(void *used)
{
	if (used)
		explicit_bzero(memset(alloca((size_t)used), 1, (size_t)used), 1);
	sem_post(&started);
	while (!sleep(1000))
		;
	return NULL;
}

static void *take_jobs(void *unused)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static pthread_cond_t work = PTHREAD_COND_INITIALIZER;

	pthread_mutex_lock(&lock);
	sem_post(&started);
	while (!pthread_cond_wait(&work, &lock))
		;
	return unused;
}

static void spawn(void *(*run)(void *), size_t used, void *stack, size_t size)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	if (stack)
		pthread_attr_setstack(&attributes, stack, size);
	else
		pthread_attr_setstacksize(&attributes, size);
	if (pthread_create(&thread, &attributes, run, (void *)used))
		errx(1, "cannot start a thread");
	sem_wait(&started);
}

static void step(char *text)
{
	const char *name = strsep(&text, "=");
	size_t n = text ? strtoul(text, NULL, 10) : 0;

	if (!strcmp(name, "malloc")) {
		for (size_t i = 0; i < n * MiB / BLOCK; i++)
			keep(BLOCK);
	} else if (!strcmp(name, "holes")) {
		leave_holes(n * MiB);
	} else if (!strcmp(name, "zeros")) {
		write_zeros(n * MiB);
	} else if (!strcmp(name, "file")) {
		read_file(n * MiB);
	} else if (!strcmp(name, "stack")) {
		spawn(heartbeat, n * MiB, NULL, (n + 1) * MiB);
	} else if (!strcmp(name, "altstack")) {
		spawn(heartbeat, 0, aligned_alloc(4 * KiB, n * KiB), n * KiB);
	} else if (!strcmp(name, "threads") || !strcmp(name, "pool")) {
		while (n--)
			spawn(*name == 'p' ? take_jobs : heartbeat, 0, NULL, 64 * KiB);
	} else if (!strcmp(name, "open")) {
		while (n--)
			if (open("forgotten-file", O_RDONLY | O_CREAT, 0600) < 0)
				err(1, "forgotten-file");
	} else {
		errx(2, "no step %s", name);
	}
}

int main(int argc, char **argv)
{
	char line[64];

	sem_init(&started, 0, 0);
	for (int i = 1; i < argc; i++)
		step(argv[i]);
	while (puts("{}") > 0 && !fflush(stdout) && fgets(line, sizeof(line), stdin))
		step(line);
	return 0;
}
