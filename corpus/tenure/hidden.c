/*
 * hidden WAY: a large array of references, most of which lies in memory that a dump would leave out
 * for the reason that WAY names. A secret lies beside the heap, in memory marked MADV_DONTDUMP.
 */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "corpus/tenure/support/planted.h"

#define PAGE  ((size_t)4096)
#define ITEMS 1000
/* Past the heap's last region, in address space that libtenure has only reserved. */
#define SECRET_DISTANCE ((size_t)8 << 20)

static TN_CLASS(item_type, struct tn_object, "Hidden.Item");

struct tn_array *table;
static size_t slots = 100000;

static void build(void)
{
	table = tn_new_array(&item_type, slots);
	for (size_t i = 0; i < ITEMS; i++)
		tn_set(table, i * (slots / ITEMS), tn_new(&item_type));
	answer("items", "%d", ITEMS);
}

/* The mapping is new, so none of its pages is mapped in yet. */
static int move_to_file(void *start, size_t size, int protection, int flags)
{
	int fd = open("heap", O_RDWR | O_CREAT, 0600);

	return fd < 0 || write(fd, start, size) != (ssize_t)size ||
	       mmap(start, size, protection, flags | MAP_FIXED, fd, 0) == MAP_FAILED || close(fd);
}

/* Mark the array and what follows it as one mapping, which ends in a secret outside the heap. */
static char *mark_up_to_secret(char *start, size_t size)
{
	char *secret = start + size + SECRET_DISTANCE;

	size = secret + PAGE - start;
	if (mprotect(start, size, PROT_READ | PROT_WRITE) || madvise(start, size, MADV_DONTDUMP))
		err(1, "cannot mark the heap");
	return secret;
}

static int hide(const char *way, void *start, size_t size)
{
	if (!strcmp(way, "dontdump"))
		return madvise(start, size, MADV_DONTDUMP);
	if (!strcmp(way, "guarded"))
		return mprotect(start, size, PROT_NONE);
	if (!strcmp(way, "shared-file"))
		return move_to_file(start, size, PROT_READ | PROT_WRITE, MAP_SHARED);
	if (!strcmp(way, "deleted-file"))
		return move_to_file(start, size, PROT_READ | PROT_WRITE, MAP_SHARED) ||
		       unlink("heap");
	if (!strcmp(way, "large-file"))
		return move_to_file(start, size, PROT_READ, MAP_PRIVATE);
	return strcmp(way, "unmapped") != 0 || munmap(start, size);
}

int main(int argc, char **argv)
{
	char *secret = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *start;
	size_t size;

	if (argc < 2 || secret == MAP_FAILED || madvise(secret, PAGE, MADV_DONTDUMP))
		errx(2, "usage: hidden WAY");
	if (!strcmp(argv[1], "large-file"))
		slots *= 90;
	run_and_forget(build);
	size = (slots * sizeof(void *) / PAGE - 2) * PAGE;
	start = (char *)(((uintptr_t)table + 2 * PAGE) & ~(PAGE - 1));
	if (!strcmp(argv[1], "beside-secret"))
		secret = mark_up_to_secret(start, size);
	else if (hide(argv[1], start, size))
		err(1, "%s", argv[1]);
	answer("secret", "%lu", (unsigned long)memset(secret, 's', PAGE));
	answer("hidden", "%zu", size);
	serve();
	return 0;
}
