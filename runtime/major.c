/*
 * The major collection: mark the whole heap, and compact the sparse blocks if their holes are of no
 * use. Otherwise each block is swept later, by the thread that allocates in it. As in a full
 * collection of the JVM, all that survives is in generation 2 afterwards.
 */
#include "runtime/trace.h"

/* Objects wait in a ring of this size between being prefetched and being read. */
#define RING MAX_HELD
/* A block with less free space is not worth allocating in. */
#define MIN_FREE   (BLOCK_SIZE / 32)
#define KEPT_STACK MIB

static always_inline void push_slot(void *arg, void **slot)
{
	void ***top = arg;

	**top = *slot;
	*top += is_object(*slot);
}

/*
 * With several workers, setting a mark takes an atomic operation, which costs more than the rest of
 * marking. So each worker batches the marks of neighbouring objects. Two workers may then both
 * trace an object, which is harmless.
 */
static always_inline struct pending_marks *pending_for(struct worker *worker, uint64_t *word)
{
	struct pending_marks *pending = &worker->pending[(uintptr_t)word / WORD % PENDING_WORDS];

	if (pending->word != word) {
		if (pending->bits)
			or_bits(pending->word, pending->bits, true);
		*pending = (struct pending_marks){ word };
	}
	return pending;
}

static void set_pending_marks(struct worker *worker)
{
	for (struct pending_marks *p = worker->pending; p < worker->pending + PENDING_WORDS; p++) {
		if (p->bits)
			or_bits(p->word, p->bits, true);
		p->bits = 0;
	}
}

/* Marks @count words from @index on. Returns false if the object was already claimed. */
static always_inline bool claim(struct worker *worker, uint64_t *word, size_t index, size_t count,
				bool shared)
{
	size_t here = MIN(count, 64 - index % 64);
	uint64_t bits = ~0UL >> (64 - here) << index % 64;

	if (!shared) {
		*word |= bits;
	} else if (likely(count <= 64 && count > 1)) {
		struct pending_marks *pending = pending_for(worker, word);

		if (pending->bits & bits)
			return false;
		pending->bits |= bits;
		if (unlikely(here < count))
			pending_for(worker, word + 1)->bits |= ~0UL >> (64 - (count - here));
		return true;
	} else if (__atomic_fetch_or(word, bits, __ATOMIC_RELAXED) & bits) {
		return false;
	}
	if (unlikely(here < count))
		set_bits(word + 1, 0, count - here, shared);
	return true;
}

static always_inline void mark(struct worker *worker, struct heap *heap, void *object, void ***top,
			       bool shared)
{
	size_t index = word_index(heap, object), size;
	uint64_t *word = &heap->marks[index / 64];
	const struct tn_method_table *table;

	if (__atomic_load_n(word, __ATOMIC_RELAXED) >> index % 64 & 1)
		return;
	table = table_of(object);
	size = size_of(object, table);
	if (claim(worker, word, index, size >= LARGE_OBJECT ? 1 : size / WORD, shared))
		visit_or_slice(heap, object, table, size, push_slot, top);
}

static always_inline void mark_items(struct worker *worker, size_t count, bool shared)
{
	struct heap *heap = worker->heap;
	void **top = worker->top, *ring[RING];
	size_t in = 0, out = 0;

	while (out < count && !is_full(worker, top)) {
		void *item;

		while (top > worker->stack && in - out < RING) {
			item = *--top;
			__builtin_prefetch(item);
			/* Its first fields may lie in the next cache line. */
			__builtin_prefetch((char *)item + 3 * WORD);
			__builtin_prefetch(&heap->marks[word_index(heap, item) / 64], 1);
			ring[in++ % RING] = item;
		}
		if (in == out)
			break;
		item = ring[out++ % RING];
		if (unlikely(is_slice(item)))
			for_each_slot_in_slice(heap, item, push_slot, &top);
		else
			mark(worker, heap, item, &top, shared);
	}
	while (in > out)
		*top++ = ring[--in % RING];
	worker->top = top;
	worker->traced += out;
}

static void drain(struct tracer *tracer, struct worker *worker, size_t count)
{
	mark_items(worker, count, false);
}

static bool drain_shared(struct tracer *tracer, struct worker *worker, size_t count)
{
	mark_items(worker, count, true);
	set_pending_marks(worker);
	return true;
}

static void prepare(struct worker *worker)
{
}

static void *keep(struct tracer *tracer, void *object)
{
	struct worker *worker = worker_with_room(tracer->heap);

	mark(worker, tracer->heap, object, &worker->top, false);
	return object;
}

static void pin(struct tracer *tracer, void *object)
{
	if (!is_large(tracer->heap, object))
		block_of(tracer->heap, object)->pinned = true;
	keep(tracer, object);
}

static void *survivor(struct tracer *tracer, void *object)
{
	return is_marked(tracer->heap, object) ? object : NULL;
}

static void audit(struct heap *heap, const struct collection *collection)
{
	for_each_block(heap, block)
		tn_for_each_marked(heap, block, collection->audit, collection->audit_arg);
	arena_for_each(&heap->large.objects, struct large_object, large)
		if (is_marked(heap, large->start))
			collection->audit(large->start, collection->audit_arg);
	collection->audit(NULL, collection->audit_arg);
}

static void count_live_bytes(struct heap *heap, struct block *block)
{
	const uint64_t *marks = block_bits(heap, heap->marks, block);
	size_t words = 0;

	for (size_t i = 0; i < BITMAP_WORDS; i++)
		words += __builtin_popcountl(marks[i]);
	block->live_bytes = words * WORD;
}

/* Returns how many blocks hold nothing that is live. */
static size_t add_up_live_bytes(struct heap *heap, struct collection *collection)
{
	size_t empty = 0;

	tn_visit_blocks(heap, count_live_bytes);
	heap->stats.old_bytes = 0;
	for_each_block(heap, block) {
		if (block->stored.space == TND_UNUSED)
			continue;
		empty += !block->live_bytes;
		heap->stats.old_bytes += block->live_bytes;
		collection->survived += block->young ? block->live_bytes : 0;
	}
	heap->stats.promoted_bytes += collection->survived;
	for_each_worker(heap, worker) {
		collection->traced += worker->traced;
		worker->traced = 0;
	}
	return empty;
}

/* The lowest block comes first, so that the heap's top can empty. */
static void list_open_blocks(struct heap *heap)
{
	heap->open_old = (struct block_list){ 0 };
	for (size_t i = tn_descriptor.block_count; i--;) {
		struct block *block = &heap->blocks[i];

		if (block->stored.space == TND_OLD && block->open_bytes &&
		    (!block->stored.unswept || block->open_bytes >= MIN_FREE))
			tn_list_push(&heap->open_old, block);
	}
}

static void finish_if_old(struct heap *heap, struct block *block)
{
	if (!block->young)
		tn_finish_sweep(heap, block);
}

void tn_finish_sweeps(struct heap *heap)
{
	tn_visit_blocks(heap, finish_if_old);
	list_open_blocks(heap);
}

static void begin_sweeps(struct heap *heap)
{
	heap->open_eden = (struct block_list){ 0 };
	heap->pinned_waste = 0;
	for_each_block(heap, block) {
		if (block->stored.space == TND_UNUSED)
			continue;
		if (!block->live_bytes) {
			tn_free_block(heap, block);
			continue;
		}
		tn_label_block(heap, block, TND_OLD, 0);
		tn_begin_sweep(block);
	}
	list_open_blocks(heap);
}

void tn_major(struct heap *heap, struct collection *collection)
{
	struct tracer tracer = { heap, pin, keep, survivor, prepare, drain, drain_shared };
	bool compacts = collection->thorough || tn_holes_go_unused(heap);

	/* A root that points at a dead object must not bring it back. */
	tn_finish_sweeps(heap);
	tn_list_all_handles(heap);
	tn_pin_roots(&tracer);
	tn_keep_handles(&tracer);
	if (collection->audit)
		audit(heap, collection);
	PUBLISH(tn_descriptor.state, TND_MOVING);
	tn_settle_handles(&tracer);
	tn_take_remembered(heap, NULL);
	compacts |= tn_eden_lacks_room(heap, add_up_live_bytes(heap, collection));
	compacts = compacts && tn_compact(heap, collection->thorough);
	begin_sweeps(heap);
	/* Space that compaction has vacated cannot be walked until it is swept. */
	if (compacts || collection->requested)
		tn_finish_sweeps(heap);
	tn_large_sweep(heap, collection->requested);
	if (heap->work.committed > KEPT_STACK)
		tn_discard(heap->work.base + KEPT_STACK, heap->work.committed - KEPT_STACK);
	tn_descriptor.major_collections++;
}
