#include "inspector/graph/referrers.h"

#include "inspector/base/bigmem.h"
#include "inspector/heap/scan.h"

/* The index is a Bloom filter for each slice, of the addresses that its objects point to. */
#define FILTER_WORDS 2048

struct search {
	u64 address, limit;
	u64 pos;
	struct referrers found;
};

/* All of an address's bits are in one word. */
static __always_inline u64 filter_bits(u64 address, u64 *word)
{
	u64 hash = address * UINT64_C(0x9e3779b97f4a7c15);

	*word = (hash >> 32) % FILTER_WORDS;
	return BIT(hash >> 58) | BIT(hash >> 52 & 63) | BIT(hash >> 46 & 63);
}

static __always_inline void add_to_filter(void *context, u64 target, u64 offset, u32 slot)
{
	u64 *filter = context, word, bits = filter_bits(target, &word);

	filter[word] |= bits;
}

static void drop_index(struct heap *heap)
{
	big_free(heap->analysis.referrer_index);
}

int heap_index_referrers(struct heap *heap, struct error *err)
{
	if (heap->analysis.referrer_index)
		return 0;
	heap->analysis.referrer_index =
		big_alloc(heap_nr_slices(heap) * FILTER_WORDS, sizeof(u64), err);
	if (!heap->analysis.referrer_index)
		return -ENOMEM;
	heap_on_close(heap, drop_index);
#pragma omp parallel for schedule(dynamic) if (heap_is_large(heap))
	for (u64 slice = 0; slice < heap_nr_slices(heap); slice++)
		scan_slice(heap, slice, ALL_OBJECTS, NULL, add_to_filter,
			   &heap->analysis.referrer_index[slice * FILTER_WORDS]);
	return 0;
}

static __always_inline void note_source(void *context, const struct object *object)
{
	((struct search *)context)->pos = object->pos;
}

static __always_inline void match(void *context, u64 target, u64 offset, u32 slot)
{
	struct search *search = context;

	if (unlikely(target == search->address) && search->found.count++ < search->limit)
		vec_push(&search->found.first, (struct referrer){ search->pos, offset });
}

static int compare_referrers(const void *a, const void *b)
{
	const struct referrer *x = a, *y = b;

	return x->pos != y->pos ? COMPARE(x->pos, y->pos) : COMPARE(x->offset, y->offset);
}

void heap_referrers(const struct heap *heap, u64 address, u64 limit, struct referrers *found)
{
	u64 word, bits = filter_bits(address, &word);

	*found = (struct referrers){};
#pragma omp parallel if (heap_is_large(heap))
	{
		struct search search = { address, limit };

#pragma omp for schedule(monotonic : dynamic) nowait
		for (u64 slice = 0; slice < heap_nr_slices(heap); slice++)
			if (!heap->analysis.referrer_index ||
			    (heap->analysis.referrer_index[slice * FILTER_WORDS + word] & bits) ==
				    bits)
				scan_slice(heap, slice, ALL_OBJECTS, note_source, match, &search);
#pragma omp critical(referrers)
		{
			found->count += search.found.count;
			vec_for_each(referrer, &search.found.first)
				vec_push(&found->first, *referrer);
		}
		vec_free(&search.found.first);
	}
	vec_sort(&found->first, compare_referrers);
	found->first.len = MIN(found->first.len, limit);
}
