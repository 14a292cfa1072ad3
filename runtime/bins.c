/*
 * A thread's holes in generation 2. It goes through one block at a time, in order. A hole that is
 * too small for the object at hand is kept in a bin, by size, for a later one.
 *
 * No other thread uses the blocks that these holes lie in, until all buffers are retired.
 */
#include "runtime/hole.h"

/* Four for each power of two, from MIN_OPEN_HOLE to a block. */
#define BINS 42

/* Links are word indexes, since a pointer in a thread-local variable would be a root. */
struct binned_hole {
	struct hole hole;
	size_t next;
};

static __thread struct {
	uint64_t retirements; /* the heap's, when these holes were found */
	struct block *block;
	ptrdiff_t unused; /* bytes skipped, minus those reused from the bins */
	uint64_t filled;  /* a bit for each bin */
	size_t first[BINS];
} bins __attribute__((tls_model("initial-exec")));

static unsigned int bin_of(size_t size)
{
	unsigned int power = 63 - __builtin_clzl(size);

	return 4 * (power - __builtin_ctz(MIN_OPEN_HOLE)) + (size >> (power - 2)) % 4;
}

static void pass_over(const struct heap *heap, char *start, size_t size)
{
	unsigned int bin;

	bins.unused += size;
	if (size < MIN_OPEN_HOLE)
		return;
	bin = bin_of(size);
	((struct binned_hole *)start)->next = bins.filled >> bin & 1 ? bins.first[bin] : 0;
	bins.first[bin] = word_index(heap, start);
	bins.filled |= 1UL << bin;
}

/* Takes a hole from the smallest bin whose holes are all big enough. Returns its size, or 0. */
static size_t take_binned(const struct heap *heap, size_t wanted, char **start)
{
	unsigned int bin = wanted <= MIN_OPEN_HOLE ? 0 : bin_of(wanted - 1) + 1;
	size_t size;

	if (likely(!(bins.filled >> bin)))
		return 0;
	bin += __builtin_ctzl(bins.filled >> bin);
	*start = heap->base + bins.first[bin] * WORD;
	bins.first[bin] = ((struct binned_hole *)*start)->next;
	if (!bins.first[bin])
		bins.filled &= ~(1UL << bin);
	size = size_of(*start, heap->hole_table);
	bins.unused -= size;
	return size;
}

static size_t take_from_block(const struct heap *heap, size_t wanted, char **start)
{
	while (bins.block) {
		size_t size = next_hole(heap, bins.block, start);

		if (size >= wanted)
			return size;
		if (size)
			pass_over(heap, *start, size);
		else
			bins.block = NULL;
	}
	return 0;
}

bool tn_advance_in_old(const struct heap *heap, size_t wanted)
{
	struct tn_buffer *buffer = &tn_buffer_;
	char *start, *rest = buffer->cursor, *end = buffer->end;
	size_t size = take_binned(heap, wanted, &start) ?: take_from_block(heap, wanted, &start);

	if (!size)
		return false;
	leave_hole(heap, buffer);
	if (!end || block_of(heap, end - 1) != block_of(heap, start)) {
		if (end)
			PUBLISH(block_of(heap, end - 1)->stored.buffer, NULL);
		PUBLISH(block_of(heap, start)->stored.buffer, buffer);
	}
	enter_hole(buffer, start, size);
	if (end)
		pass_over(heap, rest, end - rest);
	return true;
}

void tn_forget_holes(void)
{
	bins.block = NULL;
	bins.filled = bins.unused = 0;
}

ptrdiff_t tn_settle_holes(const struct heap *heap)
{
	ptrdiff_t unused;

	if (bins.retirements != heap->retirements)
		tn_forget_holes();
	bins.retirements = heap->retirements;
	unused = bins.unused;
	bins.unused = 0;
	return unused;
}

void tn_give_holes(struct block *block)
{
	bins.block = block;
}
