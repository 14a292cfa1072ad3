/*
 * The minor collection: a depth-first copy out of eden and the survivor space in use.
 *
 * An object that cannot move, because a root pins it or the heap limit leaves no room, is marked
 * instead. Its block is kept and takes the generation that the object would have been copied to.
 */
#include "runtime/collector.h"

/* A bigger object would pass over too many holes of generation 2, so it has a buffer apart. */
#define MAX_FOR_HOLES	   (2 * KIB)
#define OLD		   0 /* indexes copier.to, as do ages */
#define OLD_BIG		   (TND_MAX_AGE + 1)
#define MIN_WASTE	   (8 * MIB)
#define INLINE_COPY	   256
#define MIN_SURVIVOR_SPACE (8 * MIB)
#define LOOKAHEAD	   8

struct copier {
	struct tracer tracer;
	void ***bottom, ***top; /* slots that point into condemned blocks */
	struct tn_buffer to[OLD_BIG + 1];
	size_t copied[TND_MAX_AGE + 1];
	enum tnd_space to_space;
	size_t survivor_blocks_left;
};

/* What the inner loop keeps in registers. */
struct scan {
	const char *base;
	struct block *blocks;
	void ***top;
};

static always_inline struct block *scan_block(const struct scan *scan, const void *address)
{
	return &scan->blocks[(size_t)((const char *)address - scan->base) / BLOCK_SIZE];
}

static always_inline void push_slot(void *arg, void **slot)
{
	struct scan *scan = arg;

	if (is_object(*slot) && scan_block(scan, *slot)->condemned) {
		__builtin_prefetch(*slot, 1);
		*scan->top++ = slot;
	}
}

static struct scan start_scan(const struct copier *c)
{
	return (struct scan){ c->tracer.heap->base, c->tracer.heap->blocks, c->top };
}

static void label_survivors(const struct copier *c, struct block *block)
{
	tn_label_block(block, block->target == OLD ? TND_OLD : c->to_space, block->target);
}

static void pin(struct tracer *tracer, void *object)
{
	struct copier *c = (struct copier *)tracer;
	struct heap *heap = tracer->heap;
	struct block *block = block_of(heap, object);
	struct scan scan = start_scan(c);
	size_t size;

	if (!block->condemned)
		return;
	if (!block->pinned) {
		block->pinned = true;
		block->live_bytes = block->pins = 0;
		label_survivors(c, block);
	}
	block->pins += block->pins < UINT16_MAX;
	if (is_marked(heap, object))
		return;
	size = size_of(object, table_of(object));
	block->live_bytes += size;
	set_bits(heap->marks, word_index(heap, object), size / WORD);
	for_each_slot(object, table_of(object), push_slot, &scan);
	c->top = scan.top;
}

/* Once the survivor space is full, the rest is promoted early rather than copied again. */
static void count_survivor_block(struct copier *c)
{
	if (--c->survivor_blocks_left)
		return;
	for_each_block(c->tracer.heap, block)
		block->target = OLD;
}

/* Returns a buffer with room for @size, or NULL at the heap limit. */
static __attribute__((noinline)) struct tn_buffer *refill(struct copier *c, unsigned int age,
							  size_t size)
{
	bool use_holes = age == OLD && size <= MAX_FOR_HOLES;
	struct tn_buffer *to = &c->to[age == OLD && !use_holes ? OLD_BIG : age];
	struct heap *heap = c->tracer.heap;
	struct block *block = to->end ? block_of(heap, to->end - 1) : NULL;

	if (size <= (size_t)(to->end - to->cursor))
		return to;
	while (!block || !tn_buffer_advance(heap, to, block, size)) {
		block = use_holes ? tn_list_pop(&heap->open_old) : NULL;
		if (!block)
			block = tn_take_block(heap, age == OLD ? TND_OLD : c->to_space, age);
		if (!block)
			return NULL;
		if (age != OLD)
			count_survivor_block(c);
	}
	return to;
}

static always_inline void copy_bytes(char *to, const char *from, size_t size)
{
	if (likely(size <= 2 * MIN_OBJECT)) {
		memcpy(to, from, MIN_OBJECT);
		memcpy(to + size - MIN_OBJECT, from + size - MIN_OBJECT, MIN_OBJECT);
	} else if (size <= INLINE_COPY) {
		for (size_t at = 0; at < size - MIN_OBJECT; at += MIN_OBJECT) {
			memcpy(to + at, from + at, MIN_OBJECT);
			/* Else the compiler makes a call of the loop. */
			__asm__("" : "+r"(at));
		}
		memcpy(to + size - MIN_OBJECT, from + size - MIN_OBJECT, MIN_OBJECT);
	} else {
		memcpy(to, from, size);
	}
}

static always_inline void reverse(void ***first, void ***last)
{
	do {
		void **slot = *first;

		*first++ = *last;
		*last-- = slot;
	} while (first < last);
}

/* Where the object has been copied to, or NULL. */
static always_inline void *copy_of(const void *object)
{
	uintptr_t header = *header_of(object);

	return header & TND_FORWARDED ? (void *)(header - TND_FORWARDED) : NULL;
}

/* Returns where an object of a condemned block now is, and pushes its slots the first time. */
static always_inline void *evacuate(struct copier *c, struct scan *scan, char *object)
{
	const struct block *block = scan_block(scan, object);
	const struct tn_method_table *table = table_of(object);
	unsigned int age = block->target;
	struct tn_buffer *to = &c->to[age];
	size_t size;
	char *copy;
	void ***pushed;

	if (*header_of(object) & TND_FORWARDED)
		return copy_of(object);
	if (unlikely(block->pinned) && is_marked(c->tracer.heap, object))
		return object;
	size = size_of(object, table);
	if (unlikely(size > (size_t)(to->end - to->cursor))) {
		to = refill(c, age, size);
		if (!to) {
			c->top = scan->top;
			pin(&c->tracer, object);
			scan->top = c->top;
			return object;
		}
	}
	copy = to->cursor;
	to->cursor += size;
	c->copied[age] += size;
	copy_bytes(copy, object, size);
	pushed = scan->top;
	for_each_slot(copy, table, push_slot, scan);
	/*
	 * Follow the order of allocation, which the processor fetches ahead: children that were made
	 * after their parent from the first on, and those made before it from the last.
	 */
	if (scan->top - pushed >= 2 && (char *)*scan->top[-1] > object)
		reverse(pushed, scan->top - 1);
	*header_of(object) = (uintptr_t)copy | TND_FORWARDED;
	return copy;
}

static void drain(struct copier *c)
{
	struct scan scan = start_scan(c);
	void ***bottom = c->bottom;

	while (scan.top > bottom) {
		void **slot = *--scan.top;
		void *object = evacuate(c, &scan, *slot);

		*slot = object;
		if (unlikely(scan_block(&scan, object)->young > scan_block(&scan, slot)->young))
			remember(c->tracer.heap, slot, false);
	}
	c->top = bottom;
}

static void *keep(struct tracer *tracer, void *object)
{
	struct copier *c = (struct copier *)tracer;
	struct scan scan = start_scan(c);

	if (!block_of(tracer->heap, object)->condemned)
		return object;
	object = evacuate(c, &scan, object);
	c->top = scan.top;
	drain(c);
	return object;
}

static void *survivor(struct tracer *tracer, void *object)
{
	if (!block_of(tracer->heap, object)->condemned || is_marked(tracer->heap, object))
		return object;
	return copy_of(object);
}

static void condemn(struct heap *heap)
{
	heap->open_eden = (struct block_list){ 0 };
	for_each_block(heap, block) {
		unsigned int age = block->stored.age + 1;

		block->condemned = block->young;
		block->target = age <= heap->config.promotion_age ? age : OLD;
	}
}

/*
 * A global table of pointers can pin a few objects in every block, and the heap would fill with
 * blocks that are nearly empty. Past an allowance, such blocks stay in eden, to be filled again.
 */
static void keep_sparse_blocks_in_eden(struct heap *heap)
{
	size_t allowance = MAX(MIN_WASTE, heap->stats.old_bytes / 4);
	size_t waste = heap->open_old.open_bytes;

	if (heap->config.heap_limit)
		allowance = MIN(allowance, heap->config.heap_limit / 16);
	for_each_block(heap, block) {
		if (!block->pinned || block->live_bytes > BLOCK_SIZE / 2)
			continue;
		waste += BLOCK_SIZE - block->live_bytes;
		if (waste <= allowance)
			continue;
		tn_label_block(block, TND_EDEN, 0);
		heap->eden_pins += block->pins;
	}
}

/*
 * The slots are gathered before anything is copied, since copying remembers more. They lie under
 * the stack and are taken one at a time, so that their objects can be fetched ahead.
 */
static void trace_remembered(struct copier *c)
{
	void ***first = c->top, ***end = tn_take_remembered(c->tracer.heap, first);
	void ***bottom = c->bottom;

	c->bottom = c->top = end;
	for (void ***slot = first; slot < end; slot++) {
		struct scan scan = start_scan(c);

		if (end - slot > 2 * LOOKAHEAD) {
			__builtin_prefetch(slot[2 * LOOKAHEAD], 1);
			__builtin_prefetch(*slot[LOOKAHEAD], 1);
		}
		push_slot(&scan, *slot);
		c->top = scan.top;
		drain(c);
	}
	c->bottom = bottom;
	c->top = first;
}

static void count_survivors(struct heap *heap, enum tnd_space space, size_t bytes)
{
	if (space == TND_OLD) {
		heap->stats.old_bytes += bytes;
		heap->stats.promoted_bytes += bytes;
	} else if (space == TND_EDEN) {
		heap->stats.eden_bytes += bytes;
	} else {
		heap->stats.survivor_bytes[space - TND_S0] += bytes;
	}
}

static void reopen(struct heap *heap, struct block *block)
{
	if (block && block->stored.space == TND_OLD)
		tn_list_push(&heap->open_old, block);
	else if (block && block->stored.space == TND_EDEN)
		tn_list_push(&heap->open_eden, block);
}

/* Returns the bytes that survived. */
static size_t finish(struct copier *c)
{
	struct heap *heap = c->tracer.heap;
	size_t survived = 0;

	for_each_block(heap, block) {
		if (block->pinned) {
			tn_sweep_block(heap, block);
			reopen(heap, block);
			count_survivors(heap, block->stored.space, block->live_bytes);
			survived += block->live_bytes;
		} else if (block->condemned) {
			tn_free_block(heap, block);
		}
	}
	for (unsigned int i = 0; i <= OLD_BIG; i++)
		reopen(heap, tn_buffer_close(heap, &c->to[i]));
	for (unsigned int age = 0; age <= TND_MAX_AGE; age++) {
		count_survivors(heap, age == OLD ? TND_OLD : c->to_space, c->copied[age]);
		survived += c->copied[age];
	}
	return survived;
}

void tn_minor(struct heap *heap, struct collection *collection)
{
	struct copier c = {
		.tracer = { heap, pin, keep, survivor, .young_only = true },
		.bottom = (void ***)heap->work.base,
		.top = (void ***)heap->work.base,
		.to_space = heap->survivor_space == TND_S0 ? TND_S1 : TND_S0,
		.survivor_blocks_left =
			collection->requested
				? SIZE_MAX
				: MAX(heap->stats.eden_budget / 4, MIN_SURVIVOR_SPACE) / BLOCK_SIZE,
	};

	PUBLISH(tn_descriptor.state, TND_MOVING);
	condemn(heap);
	tn_pin_roots(&c.tracer);
	if (!collection->requested)
		keep_sparse_blocks_in_eden(heap);
	trace_remembered(&c);
	drain(&c);
	tn_keep_handles(&c.tracer);
	tn_settle_handles(&c.tracer);
	collection->survived = finish(&c);
	heap->survivor_space = c.to_space;
	tn_descriptor.minor_collections++;
}
