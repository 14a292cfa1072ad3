/* Settings, from the environment and from the program. */
#include <ctype.h>
#include <limits.h>
#include <stdlib.h>

#include "runtime/collector.h"

#define DEFAULT_PROMOTION_AGE	1
#define DEFAULT_SAMPLE_INTERVAL (512 * KIB)
#define MAX_SAMPLE_INTERVAL	(MIB * MIB)

/* A number, with K, M or G after it for powers of 1024. */
static size_t read_number(const char *name, size_t fallback, size_t min, size_t max)
{
	static const char units[] = "KMG";
	const char *text = secure_getenv(name), *unit;
	unsigned int shift = 0;
	size_t value;
	char *end;

	if (!text || !*text)
		return fallback;
	value = strtoull(text, &end, 10);
	unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
	if (unit) {
		shift = 10 * (unit - units + 1);
		end++;
	}
	if (!isdigit((unsigned char)*text) || *end || value > max >> shift || value << shift < min)
		tn_die("%s is '%s', but must be a number from %zu to %zu, which may end in K, M or G",
		       name, text, min, max);
	return value << shift;
}

void tn_read_environment(struct heap *heap)
{
	struct tn_config *config = &heap->config;

	config->heap_limit = read_number("TENURE_HEAP_LIMIT", 0, 0, LONG_MAX);
	config->dump_at_limit = read_number("TENURE_DUMP_AT_LIMIT", 0, 0, 1);
	config->verify = read_number("TENURE_VERIFY", 0, 0, 1);
	config->stress = read_number("TENURE_STRESS", 0, 0, UINT_MAX);
	config->promotion_age =
		read_number("TENURE_PROMOTION_AGE", DEFAULT_PROMOTION_AGE, 1, TND_MAX_AGE);
	tn_descriptor.sample_interval = read_number(
		"TENURE_SAMPLE_INTERVAL", DEFAULT_SAMPLE_INTERVAL, 0, MAX_SAMPLE_INTERVAL);
	heap->helpers.setting = read_number("TENURE_THREADS", 0, 1, MAX_WORKERS);
}

void tn_set_sample_interval(size_t bytes)
{
	struct heap *heap = tn_lock();

	PUBLISH(tn_descriptor.sample_interval, MIN(bytes, MAX_SAMPLE_INTERVAL));
	tn_buffer_.limit = tn_buffer_.cursor;
	tn_unlock(heap);
}

void tn_set_collector_threads(unsigned int count)
{
	struct heap *heap = tn_lock();

	heap->helpers.setting = count;
	heap->helpers.next_count_ns = 0;
	tn_unlock(heap);
}

struct tn_config tn_get_config(void)
{
	struct heap *heap = tn_lock();
	struct tn_config config = heap->config;

	tn_unlock(heap);
	return config;
}

int tn_set_config(const struct tn_config *config)
{
	struct heap *heap;

	if (config->promotion_age < 1 || config->promotion_age > TND_MAX_AGE)
		return -EINVAL;
	heap = tn_lock();
	heap->config = *config;
	heap->starved = false;
	tn_descriptor.promotion_age = config->promotion_age;
	tn_descriptor.heap_limit = config->heap_limit;
	tn_reset_budgets(heap);
	/* This thread uses the new settings at once, and others on their next slow path. */
	tn_buffer_.limit = tn_buffer_.cursor;
	tn_unlock(heap);
	return 0;
}
