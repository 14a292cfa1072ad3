/* A program often writes to only a part of a large block, and the rest then takes no memory. */
#include "inspector/native/native.h"
#include "inspector/stats/resident.h"

#define LEAST_SAMPLED_PAGES 4
#define MAX_SAMPLED	    512

void residency_add(struct residency *residency, const struct heap *heap, const struct object *chunk)
{
	const struct target *target = heap->target;

	/* A dump need not hold the pages of a buffer or a mapped file. */
	if (chunk->size < LEAST_SAMPLED_PAGES * target->page_size ||
	    (!resident_is_measured(target) && !chunk->data)) {
		residency->small += chunk->size;
		return;
	}
	residency->large += chunk->size;
	/* The farther down a long list, the fewer are taken. */
	if (residency->nr_sampled >= MAX_SAMPLED &&
	    hash_u64(chunk->address) % residency->nr_sampled)
		return;
	residency->nr_sampled++;
	residency->sampled += chunk->size;
	residency->resident += MIN(
		chunk->size, resident_bytes(target, chunk->address, chunk->address + chunk->size));
}

u64 residency_bytes(const struct residency *residency)
{
	double share = residency->sampled ? (double)residency->resident / residency->sampled : 0;

	return residency->small + (u64)(share * residency->large);
}
