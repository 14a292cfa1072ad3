/* Healthy: idle workers wait on a condition variable, and a table of fixed size holds answers. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "incident.h"

#define SLOTS	    4096
#define ANSWER_SIZE 512
#define QUERIES	    100000

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work = PTHREAD_COND_INITIALIZER, drained = PTHREAD_COND_INITIALIZER;
static unsigned int asked, answered;
static char *answers[SLOTS];

static void resolve(unsigned int query)
{
	char *answer = calloc(1, ANSWER_SIZE);

	if (!answer)
		abort();
	snprintf(answer, ANSWER_SIZE, "host-%u.example", query);
	free(answers[query % SLOTS]);
	answers[query % SLOTS] = answer;
}

static void *worker(void *unused)
{
	pthread_mutex_lock(&lock);
	for (;;) {
		while (answered == asked)
			pthread_cond_wait(&work, &lock);
		resolve(answered++);
		pthread_cond_signal(&drained);
	}
	return NULL;
}

int main(void)
{
	pthread_t thread;

	for (int i = 0; i < 16; i++)
		pthread_create(&thread, NULL, worker, NULL);
	pthread_mutex_lock(&lock);
	asked = QUERIES;
	pthread_cond_broadcast(&work);
	while (answered < asked)
		pthread_cond_wait(&drained, &lock);
	pthread_mutex_unlock(&lock);
	wait_for_dump();
}
