/* The workloads' view of the Boehm collector, which needs no header in objects and no barrier. */
#define GC_THREADS
#include <gc.h>
#include <time.h>

#define HEADER
#define CLASS(name, ...)      struct name
#define NEW(name)	      ((struct name *)must(GC_MALLOC(sizeof(struct name))))
#define NEW_DOUBLES(count)    ((double *)must(GC_MALLOC_ATOMIC((count) * sizeof(double))))
#define NEW_BYTES(count)      ((unsigned char *)must(GC_MALLOC_ATOMIC(count)))
#define BYTES_TYPE	      unsigned char
#define BYTES_OF(bytes)	      (bytes)
#define NEW_REFS(name, count) ((struct name **)must(GC_MALLOC((count) * sizeof(void *))))
#define WRITE(place, value)   ((place) = (value))

static struct pauses pauses;

static void on_event(GC_EventType event)
{
	static uint64_t start;
	struct timespec time;
	uint64_t now;

	clock_gettime(CLOCK_MONOTONIC, &time);
	now = time.tv_sec * 1000000000UL + time.tv_nsec;
	if (event == GC_EVENT_PRE_STOP_WORLD)
		start = now;
	if (event != GC_EVENT_POST_START_WORLD)
		return;
	pauses.count++;
	pauses.total_ns += now - start;
	if (now - start > pauses.longest_ns)
		pauses.longest_ns = now - start;
}

static void collector_start(size_t limit)
{
	GC_INIT();
	GC_set_max_heap_size(limit);
	GC_set_max_retries(2);
	GC_set_on_collection_event(on_event);
	GC_start_mark_threads();
}

static struct pauses collector_pauses(void)
{
	return pauses;
}
