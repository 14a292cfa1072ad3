/* Ranges of memory that are scanned conservatively, and the scan. */
#include <sys/mman.h>

#include "runtime/roots/roots.h"

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#endif

#define DEAD_STACK (4 * KIB)
/* A system call takes as long as scanning about this much. */
#define CALL_BYTES KIB

int tn_add_range(struct world *world, struct tnd_range range)
{
	struct tnd_range *entry;

	range.start = ALIGN_UP(range.start, WORD);
	range.end = ALIGN_DOWN(range.end, WORD);
	if (range.start >= range.end)
		return 0;
	entry = tn_arena_push(&world->ranges, sizeof(*entry));
	if (!entry)
		return -ENOMEM;
	*entry = range;
	world->root_bytes += range.end - range.start;
	return 0;
}

int tn_add_readable(struct world *world, struct tnd_range range)
{
	uintptr_t page = ALIGN_DOWN(range.start, PAGE), end = range.end;

	world->root_bytes += CALL_BYTES;
	/* One call checks that the whole range is readable. Before Linux 5.14 it always fails. */
	if (range.start >= end || !madvise((void *)page, end - page, MADV_POPULATE_READ))
		return tn_add_range(world, range);
	for (; page < end; page += PAGE) {
		if (tn_is_readable(page))
			continue;
		range.end = page;
		if (tn_add_range(world, range))
			return -ENOMEM;
		range.start = page + PAGE;
	}
	range.end = end;
	return tn_add_range(world, range);
}

bool tn_holds_temporaries(enum tnd_range_kind kind)
{
	return kind >= TND_STACK && kind != TND_CONTROL_BLOCK;
}

static void *find_condemned(struct tracer *tracer, const char *address)
{
	if (tracer->young_only && !block_of(tracer->heap, address)->condemned)
		return NULL;
	return tn_find_object(tracer->heap, address);
}

/* An optimised loop may keep only the end of an array, and count up to it from below zero. */
static void pin_array_before(struct tracer *tracer, const char *end)
{
	const char *object = find_condemned(tracer, end - 1);
	const struct tnd_table *table = object ? &table_of(object)->stored : NULL;

	if (table && table->component_size && table->kind != TND_STRING && length_of(object) &&
	    object + table->base_size + length_of(object) * table->component_size == end)
		tracer->pin(tracer, (void *)object);
}

/* The end of the part that may hold compiler temporaries. A stack may end in thread-locals. */
static uintptr_t temporaries_end(const struct tnd_range *range)
{
	if (!tn_holds_temporaries(range->kind))
		return 0;
	if (range->thread_pointer - range->start < range->end - range->start)
		return range->thread_pointer - tn_descriptor.static_tls_size;
	return range->end;
}

__attribute__((no_sanitize_address)) void tn_pin_roots(struct tracer *tracer)
{
	struct heap *heap = tracer->heap;
	uintptr_t base = (uintptr_t)heap->base;
	size_t size = tracer->young_only ? tn_descriptor.block_count * BLOCK_SIZE : heap->size;

	arena_for_each(&heap->world.ranges, struct tnd_range, range) {
		for (char **word = (char **)range->start; word < (char **)range->end; word++) {
			uintptr_t offset = (uintptr_t)*word - base;
			void *object;

			if (likely(offset - 1 >= size))
				continue;
			object = offset < size ? find_condemned(tracer, *word) : NULL;
			if (object)
				tracer->pin(tracer, object);
			if ((!object || object == *word) && offset % WORD == 0 &&
			    (uintptr_t)word < temporaries_end(range))
				pin_array_before(tracer, *word);
		}
	}
	tn_pin_handles(tracer);
}

/* clang-format off */
#define CLEAR_XMM(n) "pxor %%xmm" #n ", %%xmm" #n "\n"
#define CLEAR_ZMM(n) "vpxord %%xmm" #n ", %%xmm" #n ", %%xmm" #n "\n"
#define EACH_LOW(f)  f(0) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11) f(12) f(13) f(14) f(15)
#define EACH_HIGH(f) f(16) f(17) f(18) f(19) f(20) f(21) f(22) f(23) \
		     f(24) f(25) f(26) f(27) f(28) f(29) f(30) f(31)
#define CLOBBER(n)   "xmm" #n,

__attribute__((noinline, no_sanitize_address)) void tn_forget_pointers(void)
{
	char dead[DEAD_STACK];

	explicit_bzero(dead, sizeof(dead));
	/* memcpy() works in these, and nothing else overwrites them. */
	if (__builtin_cpu_supports("avx512vl"))
		__asm__ volatile(EACH_HIGH(CLEAR_ZMM) :);
	__asm__ volatile(EACH_LOW(CLEAR_XMM)
			 "xor %%eax, %%eax; xor %%ecx, %%ecx; xor %%edx, %%edx; xor %%esi, %%esi\n"
			 "xor %%edi, %%edi; xor %%r8d, %%r8d; xor %%r9d, %%r9d; xor %%r10d, %%r10d\n"
			 "xor %%r11d, %%r11d"
			 : : : EACH_LOW(CLOBBER) "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11");
}
/* clang-format on */
