/* A healthy library whose buffers only its variables hold. createdump leaves out their first page. */
#include <stdlib.h>

#define BUFFERS	     1000
#define BUFFER_BYTES 30000

static void *volatile buffers[BUFFERS];

static void __attribute__((constructor)) fill(void)
{
	for (int i = 0; i < BUFFERS; i++)
		buffers[i] = calloc(1, BUFFER_BYTES);
}
