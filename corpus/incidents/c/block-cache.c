/*
 * Hang: two threads take two pthread mutexes in opposite orders, and readers wait behind them.
 * Fix: use one order in flush_dirty() and checkpoint().
 */
#include <pthread.h>

#include "incident.h"

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t journal_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t together;
static long dirty = 8, journaled, hits;

static void *flush_dirty(void *unused)
{
	pthread_mutex_lock(&cache_lock);
	pthread_barrier_wait(&together);
	pthread_mutex_lock(&journal_lock);
	journaled += dirty;
	pthread_mutex_unlock(&journal_lock);
	pthread_mutex_unlock(&cache_lock);
	return NULL;
}

static void *checkpoint(void *unused)
{
	pthread_mutex_lock(&journal_lock);
	pthread_barrier_wait(&together);
	pthread_mutex_lock(&cache_lock);
	dirty -= journaled;
	pthread_mutex_unlock(&cache_lock);
	pthread_mutex_unlock(&journal_lock);
	return NULL;
}

static void *read_block(void *unused)
{
	pthread_mutex_lock(&cache_lock);
	hits++;
	pthread_mutex_unlock(&cache_lock);
	return NULL;
}

int main(void)
{
	pthread_t thread;

	pthread_barrier_init(&together, NULL, 3);
	pthread_create(&thread, NULL, flush_dirty, NULL);
	pthread_create(&thread, NULL, checkpoint, NULL);
	pthread_barrier_wait(&together);
	for (int i = 0; i < 6; i++)
		pthread_create(&thread, NULL, read_block, NULL);
	usleep(500000);
	wait_for_dump();
}
