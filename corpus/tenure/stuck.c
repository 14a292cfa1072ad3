/* Two threads that hold objects take two mutexes in opposite orders. */
#include <pthread.h>

#include "corpus/tenure/support/planted.h"

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER, log_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both;

static void take_both(pthread_mutex_t *first, pthread_mutex_t *second)
{
	void *volatile buffer = tn_new_array(&tn_byte_type, 100);

	pthread_mutex_lock(first);
	parked();
	pthread_barrier_wait(&both);
	pthread_mutex_lock(second);
	(void)buffer;
}

static void evict(void)
{
	take_both(&cache_lock, &log_lock);
}

static void flush(void)
{
	take_both(&log_lock, &cache_lock);
}

int main(void)
{
	pthread_barrier_init(&both, NULL, 2);
	run_until_parked(evict);
	run_until_parked(flush);
	serve();
	return 0;
}
