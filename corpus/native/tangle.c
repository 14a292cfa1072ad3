/*
 * Blocks whose owners are hard to see. Some are held by pointers that are tagged or unaligned, some by
 * pointers past a header while a buffer of libc's has a stale copy, and some only by each other.
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BLOCKS	     300
#define HIDDEN_BYTES 20000
#define PAGE_BYTES   30000
#define PEER_BYTES   10000
#define HEADER	     8
#define TAG	     (UINT64_C(0xfffc) << 48)

static volatile uint64_t tagged[BLOCKS];
static volatile struct __attribute__((packed, aligned(8))) {
	char kind;
	void *blocks[BLOCKS];
} packed;
static char *volatile pages;

static void **block(size_t size)
{
	void **memory = calloc(1, size);

	if (!memory)
		abort();
	return memory;
}

/* On a thread that ends, so that no stack has stale pointers. */
static void *fill(void *unused)
{
	void **buffer = block(BUFSIZ);

	for (int i = 0; i < BLOCKS; i++) {
		void **page = block(PAGE_BYTES), **one = block(PEER_BYTES),
		     **two = block(PEER_BYTES);

		tagged[i] = (uintptr_t)block(HIDDEN_BYTES) | TAG;
		packed.blocks[i] = block(HIDDEN_BYTES);
		page[1] = pages;
		pages = (char *)page + HEADER;
		buffer[BUFSIZ / sizeof(*buffer) - 1] = page;
		*one = two;
		*two = one;
		__asm__ volatile("" : : "r"(one) : "memory");
	}
	setvbuf(stdout, (char *)buffer, _IOFBF, BUFSIZ);
	return unused;
}

int main(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, fill, NULL);
	pthread_join(thread, NULL);
	printf("{\"hidden\": [%d, %d], \"pages\": [%d, %d], \"peers\": [%d, %d]}\n", 2 * BLOCKS,
	       HIDDEN_BYTES, BLOCKS, PAGE_BYTES, 2 * BLOCKS, PEER_BYTES);
	fflush(stdout);
	return getchar() == EOF ? 0 : 1;
}
