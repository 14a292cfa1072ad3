/*
 * The write barrier and the remembered set. The set names slots, not cards, so a minor
 * collection reads nothing in generation 2 but the words that were written.
 */
#include <sys/single_threaded.h>

#include "runtime/internal.h"

/* Makes the thread busy, and records @slot if the store that follows needs it. */
static always_inline void begin_store(void *slot, const void *value)
{
	struct heap *heap = tn_heap;

	if (unlikely(!heap || !in_heap(heap, value)))
		tn_die("TN_WRITE: %p is not an object; declare other pointers with TN_RAW", value);
	tn_set_busy_(1);
	if (in_heap(heap, slot) && !block_of(heap, slot)->young && block_of(heap, value)->young) {
		/* Atomics wait for earlier stores, so fetch this store's cache line early. */
		__builtin_prefetch(slot, 1);
		remember(heap, slot, !__libc_single_threaded);
	}
}

void tn_write_far_(void *slot, const void *value)
{
	if (!tn_is_integer(value))
		begin_store(slot, value);
	PUBLISH(*(const void **)slot, value);
	tn_set_busy_(0);
}

/* A slot that is recorded for a swap that fails does no harm. */
bool tn_compare_swap(void *slot, const void *expected, const void *value)
{
	bool swapped;

	if (is_object(value))
		begin_store(slot, value);
	swapped = __atomic_compare_exchange_n((const void **)slot, &expected, value, false,
					      __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
	tn_set_busy_(0);
	return swapped;
}

static void ***take_from_block(struct heap *heap, struct block *block, void ***out)
{
	uint64_t *bits = block_bits(heap, heap->remembered, block);
	void **words = (void **)block_start(heap, block);

	for (; block->remembered; block->remembered &= block->remembered - 1) {
		size_t first = __builtin_ctzl(block->remembered) * SUMMARY_WORDS;

		for (size_t i = first; i < first + SUMMARY_WORDS; i++) {
			for (uint64_t set = out ? bits[i] : 0; set; set &= set - 1)
				*out++ = words + i * 64 + __builtin_ctzl(set);
			bits[i] = 0;
		}
	}
	return out;
}

void ***tn_take_remembered(struct heap *heap, void ***out)
{
	for_each_block(heap, block)
		out = take_from_block(heap, block, out);
	for (char *at = heap->large.start; (uintptr_t)at < tn_descriptor.large_end;
	     at += BLOCK_SIZE)
		out = take_from_block(heap, block_of(heap, at), out);
	return out;
}
