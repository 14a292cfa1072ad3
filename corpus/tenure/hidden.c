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
	size_t size;

	if (argc < 2 || secret == MAP_FAILED || madvise(secret, PAGE, MADV_DONTDUMP))
		errx(2, "usage: hidden WAY");
	answer("secret", "%lu", (unsigned long)memset(secret, 's', PAGE));
	if (!strcmp(argv[1], "large-file"))
		slots *= 90;
	run_and_forget(build);
	size = (slots * sizeof(void *) / PAGE - 2) * PAGE;
	if (hide(argv[1], (void *)(((uintptr_t)table + 2 * PAGE) & ~(PAGE - 1)), size))
		err(1, "%s", argv[1]);
	answer("hidden", "%zu", size);
	serve();
	return 0;
}
