/*
 * The minor collection: a depth-first copy out of eden and the survivor space in use.
 *
 * An object that cannot move, because a root pins it or the heap limit leaves no room, is marked
 * instead. Its block is kept and takes the generation that the object would have been copied to.
 * Such marking is done only by a single worker. When several workers copy the same object, the
 * first to install its forwarding pointer wins.
 */
#include "runtime/trace.h"

/* A bigger object would skip too many holes of generation 2, so it uses a separate buffer. */
#define MAX_FOR_HOLES	   (2 * KIB)
#define OLD		   0 /* indexes destinations.to, as do ages */
#define OLD_BIG		   (TND_MAX_AGE + 1)
#define MIN_WASTE	   (8 * MIB)
#define INLINE_COPY	   256
#define MIN_SURVIVOR_SPACE (8 * MIB)

struct copier {
	struct tracer tracer;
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

static struct scan start_scan(const struct worker *worker)
{
	return (struct scan){ worker->heap->base, worker->heap->blocks, (void ***)worker->top };
}

static void end_scan(struct worker *worker, const struct scan *scan)
{
	worker->top = (void **)scan->top;
}

static void label_survivors(const struct copier *c, struct block *block)
{
	tn_label_block(c->tracer.heap, block, block->target == OLD ? TND_OLD : c->to_space,
		       block->target);
}

static void pin(struct tracer *tracer, void *object)
{
	struct copier *c = (struct copier *)tracer;
	struct heap *heap = tracer->heap;
	struct block *block = block_of(heap, object);
	struct scan scan = start_scan(worker_with_room(heap));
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
	set_bits(heap->marks, word_index(heap, object), size / WORD, false);
	visit_or_slice(heap, object, table_of(object), size, push_slot, &scan);
	end_scan(own_worker(heap), &scan);
}

/* Once the survivor space is full, the rest is promoted early rather than copied again. */
static struct block *next_block(struct copier *c, struct destinations *d, unsigned int age,
				bool use_holes)
{
	struct heap *heap = c->tracer.heap;
	struct block *block;

	pthread_mutex_lock(&heap->helpers.lock);
	block = use_holes ? tn_list_pop(&heap->open_old) : NULL;
	if (!block)
		block = tn_take_block(heap, age == OLD ? TND_OLD : c->to_space, age);
	if (age != OLD && c->survivor_blocks_left)
		c->survivor_blocks_left--;
	d->promotes_all = !c->survivor_blocks_left;
	pthread_mutex_unlock(&heap->helpers.lock);
	return block;
}

/* Returns a buffer with room for @size, or NULL at the heap limit. */
static __attribute__((noinline)) struct tn_buffer *refill(struct copier *c, struct destinations *d,
							  unsigned int age, size_t size)
{
	bool use_holes = age == OLD && size <= MAX_FOR_HOLES;
	struct tn_buffer *to = &d->to[age == OLD && !use_holes ? OLD_BIG : age];
	struct heap *heap = c->tracer.heap;
	struct block *block = to->end ? block_of(heap, to->end - 1) : NULL;

	if (size <= (size_t)(to->end - to->cursor))
		return to;
	while (!block || !tn_buffer_advance(heap, to, block, size)) {
		block = next_block(c, d, age, use_holes);
		if (!block)
			return NULL;
	}
	return to;
}

/* Leaves out the header, which another worker may be replacing. */
static always_inline void copy_body(char *to, const char *from, size_t size)
{
	if (likely(size <= 3 * WORD)) {
		memcpy(to + WORD, from + WORD, WORD);
		memcpy(to + size - WORD, from + size - WORD, WORD);
	} else if (size <= INLINE_COPY) {
		for (size_t at = WORD; at < size - MIN_OBJECT; at += MIN_OBJECT) {
			memcpy(to + at, from + at, MIN_OBJECT);
			/* Stop the compiler from turning the loop into a call. */
			__asm__("" : "+r"(at));
		}
		memcpy(to + size - MIN_OBJECT, from + size - MIN_OBJECT, MIN_OBJECT);
	} else {
		memcpy(to + WORD, from + WORD, size - WORD);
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

/* Where an object with this header has been copied to, or NULL. */
static always_inline void *copy_in(uintptr_t header)
{
	return header & TND_FORWARDED ? (void *)(header - TND_FORWARDED) : NULL;
}

/*
 * Returns where an object of a condemned block now is, and pushes its slots the first time. Returns
 * NULL if there is no room for it.
 */
static always_inline void *evacuate(struct copier *c, struct destinations *d, struct scan *scan,
				    char *object, bool shared)
{
	uintptr_t header = __atomic_load_n(header_of(object), __ATOMIC_ACQUIRE);
	const struct block *block = scan_block(scan, object);
	const struct tn_method_table *table = table_in(header);
	unsigned int age = d->promotes_all ? OLD : block->target;
	struct tn_buffer *to = &d->to[age];
	size_t size;
	char *copy;
	void ***pushed;

	if (header & TND_FORWARDED)
		return copy_in(header);
	if (unlikely(block->pinned) && is_marked(c->tracer.heap, object))
		return object;
	size = size_of(object, table);
	if (unlikely(size > (size_t)(to->end - to->cursor))) {
		to = refill(c, d, age, size);
		if (!to)
			return NULL;
	}
	copy = to->cursor;
	*header_of(copy) = header;
	copy_body(copy, object, size);
	if (!shared)
		__atomic_store_n(header_of(object), (uintptr_t)copy | TND_FORWARDED,
				 __ATOMIC_RELEASE);
	else if (!__atomic_compare_exchange_n(header_of(object), &header,
					      (uintptr_t)copy | TND_FORWARDED, false,
					      __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
		return copy_in(header);
	to->cursor += size;
	d->copied[age] += size;
	pushed = scan->top;
	visit_or_slice(c->tracer.heap, copy, table, size, push_slot, scan);
	/*
	 * Visit children in the order that the CPU prefetches: first to last if they were allocated
	 * after their parent, and last to first otherwise.
	 */
	if (scan->top - pushed >= 2 && (char *)*scan->top[-1] > object)
		reverse(pushed, scan->top - 1);
	return copy;
}

static always_inline void push_slice(const struct heap *heap, struct scan *scan, const void *slice)
{
	void ***pushed = scan->top;

	for_each_slot_in_slice(heap, slice, push_slot, scan);
	if (scan->top - pushed >= 2)
		reverse(pushed, scan->top - 1);
}

static always_inline bool copy_items(struct copier *c, struct worker *worker, size_t count,
				     bool shared)
{
	struct scan scan = start_scan(worker);
	void ***bottom = (void ***)worker->stack;

	for (; count && scan.top > bottom && !is_full(worker, (void **)scan.top); count--) {
		void **slot = *--scan.top;
		void *object;

		if (unlikely(is_slice(slot))) {
			push_slice(worker->heap, &scan, slot);
			continue;
		}
		object = evacuate(c, &worker->destinations, &scan, *slot, shared);
		if (unlikely(!object) && shared) {
			*scan.top++ = slot;
			end_scan(worker, &scan);
			return false;
		}
		if (unlikely(!object)) {
			object = *slot;
			end_scan(worker, &scan);
			pin(&c->tracer, object);
			scan = start_scan(worker);
		}
		*slot = object;
		if (unlikely(scan_block(&scan, object)->young > scan_block(&scan, slot)->young))
			remember(worker->heap, slot, shared);
	}
	end_scan(worker, &scan);
	return true;
}

static void drain(struct tracer *tracer, struct worker *worker, size_t count)
{
	copy_items((struct copier *)tracer, worker, count, false);
}

static bool drain_shared(struct tracer *tracer, struct worker *worker, size_t count)
{
	return copy_items((struct copier *)tracer, worker, count, true);
}

/* Drops remembered slots that no longer point to young objects, and prefetches the rest. */
static void prepare(struct worker *worker)
{
	struct scan scan = start_scan(worker);

	scan.top = (void ***)worker->stack;
	for (void **item = worker->stack; item < worker->top; item++) {
		if (is_slice(*item))
			*scan.top++ = *item;
		else
			push_slot(&scan, *item);
	}
	end_scan(worker, &scan);
}

static __attribute__((nonnull)) void *keep(struct tracer *tracer, void *object)
{
	struct worker *worker = worker_with_room(tracer->heap);
	struct scan scan = start_scan(worker);
	void *copy;

	if (!block_of(tracer->heap, object)->condemned)
		return object;
	copy = evacuate((struct copier *)tracer, &worker->destinations, &scan, object, false);
	end_scan(worker, &scan);
	if (!copy)
		pin(tracer, object);
	return copy ?: object;
}

static void *survivor(struct tracer *tracer, void *object)
{
	if (!block_of(tracer->heap, object)->condemned || is_marked(tracer->heap, object))
		return object;
	return copy_in(*header_of(object));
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
	size_t waste = heap->pinned_waste = MIN(heap->pinned_waste, heap->open_old.open_bytes);

	if (heap->config.heap_limit)
		allowance = MIN(allowance, heap->config.heap_limit / 16);
	for_each_block(heap, block) {
		if (!block->pinned || block->live_bytes > BLOCK_SIZE / 2)
			continue;
		waste += BLOCK_SIZE - block->live_bytes;
		if (waste <= allowance) {
			heap->pinned_waste += block->young ? 0 : BLOCK_SIZE - block->live_bytes;
			continue;
		}
		tn_label_block(heap, block, TND_EDEN, 0);
		heap->eden_pins += block->pins;
	}
}

/* The slots are gathered before anything is copied, since copying remembers more. */
static void push_remembered(struct heap *heap)
{
	void ***bottom = (void ***)heap->work.base;

	heap->helpers.shared_count =
		tn_take_remembered(heap, bottom + heap->helpers.shared_count) - bottom;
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

/* Returns the bytes that were copied. */
static size_t close_destinations(const struct copier *c, struct destinations *d)
{
	struct heap *heap = c->tracer.heap;
	size_t copied = 0;

	for (unsigned int i = 0; i <= OLD_BIG; i++)
		reopen(heap, tn_buffer_close(heap, &d->to[i]));
	for (unsigned int age = 0; age <= TND_MAX_AGE; age++) {
		count_survivors(heap, age == OLD ? TND_OLD : c->to_space, d->copied[age]);
		copied += d->copied[age];
		d->copied[age] = 0;
	}
	d->promotes_all = false;
	return copied;
}

/* Returns the bytes that survived. */
static size_t finish(struct copier *c)
{
	struct heap *heap = c->tracer.heap;
	size_t survived = 0;

	for_each_block(heap, block) {
		if (block->pinned) {
			tn_begin_sweep(block);
			tn_finish_sweep(heap, block);
			reopen(heap, block);
			count_survivors(heap, block->stored.space, block->live_bytes);
			survived += block->live_bytes;
		} else if (block->condemned) {
			tn_free_block(heap, block);
		}
	}
	for_each_worker(heap, worker)
		survived += close_destinations(c, &worker->destinations);
	return survived;
}

/* The size of the survivor space. It is 0 while survivors are expected to be long-lived. */
static size_t survivor_blocks(const struct heap *heap, const struct collection *collection)
{
	if (collection->requested)
		return SIZE_MAX;
	if (heap->budgets.stretch || heap->budgets.promoting_left)
		return 0;
	return MAX(heap->stats.eden_budget / 4, MIN_SURVIVOR_SPACE) / BLOCK_SIZE;
}

void tn_minor(struct heap *heap, struct collection *collection)
{
	struct copier c = {
		.tracer = { heap, pin, keep, survivor, prepare, drain, drain_shared,
			    .young_only = true },
		.to_space = heap->survivor_space == TND_S0 ? TND_S1 : TND_S0,
		.survivor_blocks_left = survivor_blocks(heap, collection),
	};

	PUBLISH(tn_descriptor.state, TND_MOVING);
	condemn(heap);
	tn_pin_roots(&c.tracer);
	if (!collection->requested)
		keep_sparse_blocks_in_eden(heap);
	push_remembered(heap);
	tn_keep_handles(&c.tracer);
	tn_settle_handles(&c.tracer);
	collection->survived = finish(&c);
	heap->survivor_space = c.to_space;
	tn_descriptor.minor_collections++;
}
