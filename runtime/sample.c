/*
 * Sampled allocations. Every byte has the same chance to be picked, so the gaps between samples are
 * exponential and a periodic allocation pattern cannot evade sampling.
 *
 * Nothing is unwound here, which would take a library and microseconds. A sample is a copy of the
 * top of the stack, and a reader unwinds it with the program's call-frame information.
 */
#include "runtime/internal.h"

#define LN_2	     0.6931471805599453
#define GOLDEN_RATIO 0x9e3779b97f4a7c15
#define LOWEST_CODE  (64 * KIB)
#define HIGHEST_CODE (1UL << 47)

static __thread struct {
	size_t interval; /* for which left was drawn */
	size_t left;	 /* bytes before the next sample */
	bool picked;
} sampler __attribute__((tls_model("initial-exec")));

/* The natural logarithm of @bits / 2^64, to five digits, since libm is not linked. */
static double log_of_fraction(uint64_t bits)
{
	int zeros = __builtin_clzl(bits);
	double mantissa = (double)(bits << zeros) * 0x1p-63, z = (mantissa - 1) / (mantissa + 1);

	return 2 * z * (1 + z * z * (1. / 3 + z * z * (1. / 5 + z * z / 7))) - (zeros + 1) * LN_2;
}

static size_t draw_gap(void)
{
	static uint64_t state;
	uint64_t bits = scramble(__atomic_add_fetch(&state, GOLDEN_RATIO, __ATOMIC_RELAXED));

	return ALIGN_DOWN((size_t)(-log_of_fraction(bits | 1) * (double)sampler.interval), WORD);
}

size_t tn_count_bytes(size_t taken, size_t ahead)
{
	size_t interval = __atomic_load_n(&tn_descriptor.sample_interval, __ATOMIC_RELAXED);

	if (!interval)
		return ahead;
	if (unlikely(sampler.interval != interval)) {
		sampler.interval = interval;
		sampler.left = draw_gap();
	}
	sampler.picked = taken > sampler.left;
	sampler.left = sampler.picked ? draw_gap() : sampler.left - taken;
	ahead = MIN(ahead, sampler.left);
	sampler.left -= ahead;
	return ahead;
}

/*
 * A pointer into the copied part of the stack is relocated to the copy. Other words are kept only
 * if they could be return addresses, so that samples do not preserve the program's data.
 */
static uint64_t copy_word(const struct tnd_sample *sample, const uint64_t *stack, uint64_t word)
{
	if (word - LOWEST_CODE >= HIGHEST_CODE - LOWEST_CODE)
		return 0;
	if (word - (uintptr_t)stack <= sizeof(sample->stack))
		return word - (uintptr_t)stack + (uintptr_t)sample->stack;
	return word;
}

/* A coroutine's stack may end just above its first frame. */
static size_t readable_words(const uint64_t *stack)
{
	size_t in_page = (PAGE - (uintptr_t)stack % PAGE) / WORD;

	return in_page >= TND_SAMPLE_WORDS || tn_is_readable((uintptr_t)(stack + in_page))
		       ? TND_SAMPLE_WORDS
		       : in_page;
}

/* @frame holds the caller's frame pointer and then the return address. */
static __attribute__((no_sanitize_address)) void fill(struct tnd_sample *sample,
						      const uint64_t *frame)
{
	const uint64_t *stack = frame + 2;
	size_t count = readable_words(stack);

	sample->frame_pointer = copy_word(sample, stack, frame[0]);
	sample->pc = frame[1];
	for (size_t i = 0; i < count; i++)
		sample->stack[i] = copy_word(sample, stack, stack[i]);
	memset(sample->stack + count, 0, (TND_SAMPLE_WORDS - count) * WORD);
}

static struct tnd_sample *take_sample(struct heap *heap)
{
	struct tnd_sample *sample = heap->free_sample;

	if (sample) {
		heap->free_sample = (struct tnd_sample *)sample->pc;
		return sample;
	}
	sample = tn_arena_push(&heap->samples, sizeof(*sample));
	PUBLISH(tn_descriptor.sample_count, heap->samples.used / sizeof(*sample));
	return sample;
}

void tn_free_sample(struct heap *heap, struct tnd_sample *sample)
{
	sample->pc = (uintptr_t)heap->free_sample;
	heap->free_sample = sample;
}

/* Without memory for it, the object goes unsampled. */
__attribute__((noinline)) void tn_sample_if_picked(void *object)
{
	struct tnd_sample *sample;
	struct heap *heap;

	if (likely(!sampler.picked) || !object)
		return;
	sampler.picked = false;
	heap = tn_lock();
	sample = take_sample(heap);
	if (sample) {
		fill(sample, __builtin_frame_address(0));
		sample->interval = sampler.interval;
		sample->time = tn_descriptor.clock = tn_now_ns() - heap->created_ns;
		if (!tn_handle_add(heap, object, TND_SAMPLE, sample))
			tn_free_sample(heap, sample);
	}
	tn_unlock(heap);
}
