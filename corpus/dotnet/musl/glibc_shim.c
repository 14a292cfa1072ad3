/*
 * Alpine's build of .NET needs a libstdc++ and a libgcc, and Debian packages musl without them.
 * Debian's own run on musl given these few names from glibc, so the tests can dump the real thing.
 */
#include <link.h>
#include <locale.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>

struct found_object {
	unsigned long long flags;
	void *start, *end, *link_map, *eh_frame;
};

struct search {
	uintptr_t address;
	struct found_object *result;
};

/* Two are renamed here, so that this file can also be checked against the headers of glibc. */
int find_object(void *address, struct found_object *result) __asm__("_dl_find_object");
uint32_t random_word(void) __asm__("arc4random");
int __cxa_thread_atexit_impl(void (*destroy)(void *), void *object, void *library);
size_t __strftime_l(char *out, size_t size, const char *format, const struct tm *time,
		    locale_t locale);
int __cpu_indicator_init(void);

char __libc_single_threaded;

/* libgcc has these two only in old versions, which musl's loader does not look at. */
unsigned int __cpu_model[4];

int __cpu_indicator_init(void)
{
	return 0;
}

static int search_library(struct dl_phdr_info *library, size_t size, void *context)
{
	struct search *search = context;
	int found = 0;

	for (int i = 0; i < library->dlpi_phnum; i++) {
		const Elf64_Phdr *header = &library->dlpi_phdr[i];
		uintptr_t start = library->dlpi_addr + header->p_vaddr;

		if (header->p_type == PT_GNU_EH_FRAME)
			search->result->eh_frame = (void *)start;
		else if (header->p_type == PT_LOAD && search->address - start < header->p_memsz)
			found = 1;
	}
	return found;
}

int find_object(void *address, struct found_object *result)
{
	struct search search = { (uintptr_t)address, result };

	return dl_iterate_phdr(search_library, &search) ? 0 : -1;
}

struct destructor {
	void (*destroy)(void *);
	void *object;
	struct destructor *next;
};

static pthread_key_t destructors;

static void run_destructors(void *first)
{
	for (struct destructor *next, *item = first; item; item = next) {
		next = item->next;
		item->destroy(item->object);
		free(item);
	}
}

__attribute__((constructor)) static void make_key(void)
{
	pthread_key_create(&destructors, run_destructors);
}

/* The runtime learns that a thread has ended from the destructor of a thread-local object. */
int __cxa_thread_atexit_impl(void (*destroy)(void *), void *object, void *library)
{
	struct destructor *item = malloc(sizeof(*item));

	if (!item)
		return -1;
	*item = (struct destructor){ destroy, object, pthread_getspecific(destructors) };
	return pthread_setspecific(destructors, item);
}

size_t __strftime_l(char *out, size_t size, const char *format, const struct tm *time,
		    locale_t locale)
{
	return strftime_l(out, size, format, time, locale);
}

uint32_t random_word(void)
{
	uint32_t value = 0;

	return getrandom(&value, sizeof(value), 0) < 0 ? 0 : value;
}
