#include "plugins/runtimes/hotspot/hprof/tally.h"

#include "plugins/runtimes/hotspot/hprof/dump.h"

/* The limit on runs. Some collectors write objects in graph order, so that nearly each starts a run. */
#define FREE_RUNS	65536
#define OBJECTS_PER_RUN 256

static void end_run(struct counter *counter)
{
	struct tally *tally = &counter->tally;

	tally->failed |= tally->runs.len > FREE_RUNS + counter->nr_objects / OBJECTS_PER_RUN;
	if (counter->nr_objects && !tally->failed)
		vec_push(&tally->runs, (struct range){ counter->first, counter->last + 1 });
}

/* A run ends before the next class's id. Classes have runs of their own, which must not overlap it. */
void counter_begin_run(struct counter *counter, u64 id)
{
	const struct dump *dump = counter->dump;
	size_t next;

	end_run(counter);
	counter->tally.failed |= !id || id > INT64_MAX;
	next = counter->tally.failed ? dump->classes.len : vec_upper_bound(&dump->classes, id, id);
	counter->first = id;
	counter->next_class =
		next < dump->classes.len ? dump->classes.items[next].id : (u64)INT64_MAX;
}

u64 counter_find_shape(struct counter *counter, u64 key, const struct hprof_item *item)
{
	size_t index = hashmap_index(&counter->by_key, key, counter->tally.shapes.len);

	if (index == counter->tally.shapes.len)
		vec_push(&counter->tally.shapes, (struct shape){ *item });
	return index;
}

void counter_finish(struct counter *counter, struct tally *tally)
{
	end_run(counter);
#pragma omp critical(hprof_tally)
	{
		tally->failed |= counter->tally.failed;
		vec_for_each(shape, &counter->tally.shapes)
			vec_push(&tally->shapes, *shape);
		vec_for_each(run, &counter->tally.runs)
			vec_push(&tally->runs, *run);
	}
	tally_free(&counter->tally);
	hashmap_free(&counter->by_key);
}

void tally_add_class(struct tally *tally, const struct hprof_item *item)
{
	tally->failed |= !item->id || item->id > INT64_MAX;
	vec_push(&tally->shapes, (struct shape){ *item, 1 });
	vec_push(&tally->runs, (struct range){ item->id, item->id + 1 });
}

bool tally_is_exact(struct tally *tally)
{
	vec_sort(&tally->runs, compare_u64);
	for (size_t i = 1; i < tally->runs.len; i++)
		tally->failed |= tally->runs.items[i].start < tally->runs.items[i - 1].end;
	return !tally->failed;
}

void tally_free(struct tally *tally)
{
	vec_free(&tally->shapes);
	vec_free(&tally->runs);
}
