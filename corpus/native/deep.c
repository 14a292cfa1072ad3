/* deep CALLS: waits in a recursion of that depth, on a stack that has room for it. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define FRAME_ROOM 64
#define SPARE_ROOM (1 << 20)

static __attribute__((noinline)) long descend(long calls)
{
	volatile long result;

	if (calls) {
		result = descend(calls - 1);
		return result;
	}
	puts("{}");
	fflush(stdout);
	return getchar();
}

static void *work(void *calls)
{
	return (void *)descend((long)calls);
}

int main(int argc, char **argv)
{
	long calls = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, calls * FRAME_ROOM + SPARE_ROOM);
	return pthread_create(&thread, &attributes, work, (void *)calls) ||
	       pthread_join(thread, NULL);
}
