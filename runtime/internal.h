/*
 * The runtime's own state.
 *
 * One reservation holds the heap: blocks in its lower half, large objects in its upper half. Side
 * tables (block entries and three bitmaps with a bit a word) are indexed by offset into it.
 *
 * Locking: heap->lock guards everything but a thread's buffer and the remembered set, which a
 * thread touches only while it is "busy". A collection holds the lock, and stops each thread at
 * a moment when it is not busy. While threads are stopped, nothing may call malloc or stdio.
 * Helpers work for the thread that holds the lock, and helpers.lock guards what they share.
 *
 * Walkability: unless the descriptor says TND_MOVING, every block in use is a sequence of
 * objects and holes, apart from the buffers, after any single instruction. Stores that keep this
 * true are ordered with PUBLISH().
 */
#ifndef TENURE_INTERNAL_H
#define TENURE_INTERNAL_H

#include <errno.h>
#include <pthread.h>
#include <string.h>

#define TN_RUNTIME
#include "runtime/descriptor.h"
#include "runtime/tenure.h"

#define KIB	      ((size_t)1024)
#define MIB	      (KIB * KIB)
#define PAGE	      (4 * KIB)
#define WORD	      sizeof(void *)
#define BLOCK_SIZE    ((size_t)1 << TN_BLOCK_SHIFT_)
#define BLOCK_WORDS   (BLOCK_SIZE / WORD)
#define BITMAP_WORDS  (BLOCK_WORDS / 64)  /* of a bitmap, for one block */
#define SUMMARY_WORDS (BITMAP_WORDS / 64) /* of a bitmap, for a bit of block.remembered */
#define MIN_OBJECT    16
#define MAX_OBJECT    (16 * KIB * MIB)
#define LARGE_OBJECT  85000
#define MIN_OPEN_HOLE 128 /* smaller holes are not put on a block's list */
#define MAX_WORKERS   64

#define likely(x)	 __builtin_expect(!!(x), 1)
#define unlikely(x)	 __builtin_expect(!!(x), 0)
#define always_inline	 inline __attribute__((always_inline))
#define MIN(a, b)	 ((a) < (b) ? (a) : (b))
#define MAX(a, b)	 ((a) > (b) ? (a) : (b))
#define ALIGN_DOWN(x, a) ((x) & ~((size_t)(a)-1))
#define ALIGN_UP(x, a)	 ALIGN_DOWN((x) + (a)-1, a)
#define PUBLISH(place, value)                                        \
	do {                                                         \
		__atomic_store_n(&(place), value, __ATOMIC_RELEASE); \
		__atomic_signal_fence(__ATOMIC_SEQ_CST);             \
	} while (0)

struct tn_method_table {
	struct tnd_table stored;
	/* For a class of up to 64 words, bit N says that word N is a reference, and bit 0 is set. */
	uint64_t ref_map;
	const uint32_t *refs; /* offsets in the object, or for an array in each element */
	uint32_t ref_count;
	uint32_t length_offset;
	const struct tn_method_table *elements; /* an array's own table, or that for a tail */
	void (*dispose)(void *object);
};

/* Free space of two words or more. A single free word has only a header. */
struct hole {
	const struct tn_method_table *table;
	uint32_t words; /* after these two */
	uint32_t next;	/* in a block's list of open holes: see block.holes */
};

struct block {
	struct tnd_block stored;
	bool young;	/* during a minor collection: whether it will be afterwards */
	bool condemned; /* the minor collection in progress moves its objects out */
	bool pinned;	/* some object stays where it is in this collection */
	bool resident;
	uint8_t target; /* the age that a condemned block's objects get; 0 for generation 2 */
	uint16_t pins;	/* how often the minor collection in progress has pinned something here */
	uint32_t holes; /* offset + 1 of the first open hole, or 0 */
	uint32_t open_bytes; /* in those holes, and free in what is not yet swept */
	uint32_t indexed;    /* object starts are known below this offset */
	uint32_t live_bytes;
	uint64_t remembered;   /* bit N: the Nth 64th of the block has remembered slots */
	struct block *next;    /* in a block_list, or among the blocks to compact */
	struct tnd_move *move; /* where compaction puts its objects */
};

/* Blocks with open holes. */
struct block_list {
	struct block *first;
	size_t open_bytes;
};

/* Address space that is reserved at once and made usable as needed, so that it never moves. */
struct arena {
	char *base;
	size_t used, committed, reserved;
	bool dumped;
};

struct tn_handle {
	struct tnd_handle stored;
};

struct large_object {
	char *start;
	size_t size;
};

struct large_space {
	char *start, *committed;
	struct arena objects; /* struct large_object, by address */
	size_t bytes;
	size_t largest_hole; /* an upper bound */
};

struct handle_table {
	struct arena entries;
	struct arena young; /* pointers to the handles that a minor collection must visit */
	struct tn_handle *free;
	struct tn_handle *ready_first, *ready_last;
};

struct intern_pool {
	struct tn_handle **slots;
	size_t count, capacity;
};

struct finalizer {
	pthread_cond_t work, idle;
	bool started, running;
	bool transient; /* the thread exits when idle, so as not to keep the process alive */
	bool stuck;	/* a wait for the running finalizer has timed out */
};

struct worker;

struct helpers {
	_Alignas(64) pthread_mutex_t lock;
	pthread_cond_t called;	/* a job has begun */
	pthread_cond_t changed; /* any other change that a thread may wait for */
	size_t shared_count;	/* of the items on heap->work */
	unsigned int hungry;	/* workers that wait for items */
	unsigned int joined;	/* helpers within the job */
	uint64_t jobs;
	void (*work)(struct worker *worker, void *arg); /* NULL unless a job is open */
	void *arg;

	/* The heap's lock guards the rest. */
	_Alignas(64) struct worker *workers[MAX_WORKERS + 1]; /* up to the first NULL */
	unsigned int running;
	unsigned int setting;	/* how many threads collect; 0 for one on each processor */
	uint64_t next_count_ns; /* until then, no more are started */
	bool wanted;		/* the last minor collection had enough work to share */
	bool eager;		/* for tests: share even the least work */
};

struct budgets {
	size_t eden_wanted; /* eden's budget before the heap limit is applied */
	size_t old_growth;  /* what generation 2 was given at the last major collection */
	size_t footprint;   /* its maximum size, including holes too small to use */
	size_t room_after_major;
	size_t stretch;	      /* bytes in the last period of pretenuring, or 0 */
	size_t old_allowance; /* what is left of that */
	/*
	 * The length of the current run of minor collections that promote all survivors, and how
	 * many of them are left.
	 */
	unsigned int promoting_run, promoting_left;
};

struct world {
	struct arena threads;	 /* struct stopped_thread */
	struct arena listed;	 /* a bit for the id of each of those */
	struct arena ranges;	 /* struct tnd_range */
	struct arena segments;	 /* struct tnd_segment */
	uint64_t loader_changes; /* when they were listed */
	size_t root_bytes;	 /* a measure of the work that the last ranges took */
	struct arena coroutines; /* struct tn_stack */
	struct tn_stack *free_coroutine;
	uint32_t answers, releases; /* futexes */
	uint32_t epoch;		    /* counts the collections that have stopped threads */
	bool stopping;
	/* The thread that began the program. After a fork it may have another id, or be gone. */
	pid_t first_tid;
	uintptr_t first_thread;
};

struct heap {
	char *base;
	size_t size;
	struct block *blocks;
	uint64_t *marks;      /* every word of a live object; only the first of a large one */
	uint64_t *starts;     /* see block.indexed */
	uint64_t *remembered; /* slots in generation 2 that may point to younger objects */
	struct arena work;    /* the shared stack of tracing; has room for every word of the heap */
	struct arena moves;   /* has room for a struct tnd_move for each block */

	_Alignas(64) pthread_mutex_t lock;
	struct tn_config config;
	struct tn_stats stats;
	size_t used_blocks, old_blocks, resident_blocks, committed_blocks;
	size_t first_unused; /* no unused block has a lower number */
	struct block_list open_eden, open_old;
	size_t eden_allocated; /* since the last collection */
	size_t eden_pins;      /* left in eden by the last collection, so the next visits them */
	size_t pinned_waste;   /* the holes of blocks that were promoted for a few pins */
	uint64_t retirements;  /* how often all buffers were taken away */
	struct budgets budgets;
	unsigned int survivor_space; /* the one in use: TND_S0 or TND_S1 */
	unsigned int stress_count;
	bool starved; /* a last-resort collection freed no block */
	pthread_key_t exit_key;

	struct arena tables;
	const struct tn_method_table *hole_table, *word_table;
	struct large_space large;
	struct handle_table handles;
	struct arena samples;
	struct tnd_sample *free_sample; /* linked by their pc */
	uint64_t created_ns;
	struct intern_pool interned;
	struct finalizer finalizer;
	struct world world;
	struct helpers helpers;
};

/* It is in its own mapping, so that its pointers are not scanned as roots. */
extern struct heap *tn_heap;
extern struct tnd_descriptor tn_descriptor;

/* The size that counts against the heap limit. */
static inline size_t heap_bytes(const struct heap *heap)
{
	return heap->used_blocks * BLOCK_SIZE + heap->large.bytes;
}

static inline size_t word_index(const struct heap *heap, const void *address)
{
	return ((uintptr_t)address - (uintptr_t)heap->base) / WORD;
}

static inline bool in_heap(const struct heap *heap, const void *address)
{
	return (uintptr_t)address - (uintptr_t)heap->base < heap->size;
}

static inline bool is_large(const struct heap *heap, const void *object)
{
	return (const char *)object >= heap->large.start;
}

static inline struct block *block_of(const struct heap *heap, const void *address)
{
	return &heap->blocks[word_index(heap, address) / BLOCK_WORDS];
}

static inline char *block_start(const struct heap *heap, const struct block *block)
{
	return heap->base + (block - heap->blocks) * BLOCK_SIZE;
}

static inline uint64_t *block_bits(const struct heap *heap, uint64_t *map,
				   const struct block *block)
{
	return map + (block - heap->blocks) * BITMAP_WORDS;
}

/* Block 0 is never used, so that no object is at the heap's base address. */
#define for_each_block(heap, block)                    \
	for (struct block *block = (heap)->blocks + 1; \
	     block < (heap)->blocks + tn_descriptor.block_count; block++)

#define arena_for_each(arena, type, item)                                                      \
	for (type *item = (type *)(arena)->base; (char *)item < (arena)->base + (arena)->used; \
	     item++)

/* SplitMix64's mixer, which turns a counter into random bits. */
static inline uint64_t scramble(uint64_t bits)
{
	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return bits ^ bits >> 31;
}

static inline bool test_bit(const uint64_t *map, size_t bit)
{
	return map[bit / 64] >> bit % 64 & 1;
}

static inline void set_bit(uint64_t *map, size_t bit)
{
	map[bit / 64] |= 1UL << bit % 64;
}

/* @shared, here and below, says that other threads may write to the same word. */
static always_inline void or_bits(uint64_t *word, uint64_t bits, bool shared)
{
	if (shared)
		__atomic_fetch_or(word, bits, __ATOMIC_RELAXED);
	else
		*word |= bits;
}

static always_inline void set_bits(uint64_t *map, size_t bit, size_t count, bool shared)
{
	while (unlikely(bit % 64 + count > 64)) {
		or_bits(&map[bit / 64], ~0UL << bit % 64, shared);
		count -= 64 - bit % 64;
		bit += 64 - bit % 64;
	}
	or_bits(&map[bit / 64], ~0UL >> (64 - count) << bit % 64, shared);
}

/* The first word from @word on whose bit is @set in a block's bitmap, or BLOCK_WORDS. */
static always_inline size_t next_bit(const uint64_t *bits, size_t word, bool set)
{
	uint64_t flip = set ? 0 : ~0UL, mask = ~0UL << word % 64;

	for (size_t i = word / 64; i < BITMAP_WORDS; i++, mask = ~0UL) {
		uint64_t found = (bits[i] ^ flip) & mask;

		if (found)
			return i * 64 + __builtin_ctzl(found);
	}
	return BLOCK_WORDS;
}

static inline bool is_marked(const struct heap *heap, const void *object)
{
	return test_bit(heap->marks, word_index(heap, object));
}

static always_inline void set_flag(uint64_t *word, size_t bit, bool shared)
{
	if (!shared || !(__atomic_load_n(word, __ATOMIC_RELAXED) >> bit & 1))
		or_bits(word, 1UL << bit, shared);
}

static always_inline void remember(struct heap *heap, void **slot, bool shared)
{
	size_t index = word_index(heap, slot);

	/* The summary first: a fork between the two must not leave a bit that nothing clears. */
	set_flag(&block_of(heap, slot)->remembered, index / 64 / SUMMARY_WORDS % 64, shared);
	set_flag(&heap->remembered[index / 64], index % 64, shared);
}

static inline uintptr_t *header_of(const void *object)
{
	return (uintptr_t *)object;
}

static inline const struct tn_method_table *table_in(uintptr_t header)
{
	return (const void *)(uintptr_t)((uint32_t)header & ~TND_HEADER_FLAGS);
}

static inline const struct tn_method_table *table_of(const void *object)
{
	return table_in(__atomic_load_n(header_of(object), __ATOMIC_RELAXED));
}

/* Neither NULL nor an integer. The rotation makes that one comparison. */
static inline bool is_object(const void *reference)
{
	return (intptr_t)((uintptr_t)reference >> 1 | (uintptr_t)reference << 63) > 0;
}

static inline uint32_t *length_in(const void *object, const struct tn_method_table *table)
{
	return (uint32_t *)((const char *)object + table->length_offset);
}

static inline size_t length_of(const void *object)
{
	return *length_in(object, table_of(object));
}

static inline size_t size_for(const struct tn_method_table *table, size_t length)
{
	return ALIGN_UP(table->stored.base_size + length * table->stored.component_size, WORD);
}

static inline size_t size_of(const void *object, const struct tn_method_table *table)
{
	if (likely(!table->stored.component_size))
		return table->stored.base_size;
	return size_for(table, *length_in(object, table));
}

/* Calls @visit, which is inlined, for each reference slot of an object. */
static always_inline void for_each_slot(void *object, const struct tn_method_table *table,
					void (*visit)(void *arg, void **slot), void *arg)
{
	const struct tn_method_table *elements;
	char *element = object;

	if (likely(table->ref_map)) {
		for (uint64_t map = table->ref_map - 1; map; map &= map - 1)
			visit(arg, (void **)object + __builtin_ctzl(map));
		return;
	}
	for (uint32_t i = 0; table->stored.kind == TND_CLASS && i < table->ref_count; i++)
		visit(arg, (void **)(element + table->refs[i]));
	elements = table->elements;
	if (!elements || !elements->ref_count)
		return;
	element += table->stored.base_size;
	for (size_t left = *length_in(object, table); left;
	     left--, element += elements->stored.component_size)
		for (uint32_t i = 0; i < elements->ref_count; i++)
			visit(arg, (void **)(element + elements->refs[i]));
}

/* heap.c */
struct heap *tn_lock(void);
void tn_unlock(struct heap *heap);
_Noreturn void tn_abort(enum tnd_death death, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
#define tn_die(...) tn_abort(TND_FAULT, __VA_ARGS__)
uint64_t tn_now_ns(void);
/* Reads the start of a file into @text, which is empty if that fails. @path may be in @text. */
char *tn_read_text(const char *path, char *text, size_t size);
/* Bytes that may still be taken under the limit. */
size_t tn_room(const struct heap *heap);

/* config.c */
void tn_read_environment(struct heap *heap);

/* sample.c */
/*
 * Counts @taken bytes of a new object, and returns how many of the @ahead bytes after it can be
 * allocated before the next sample. These count as allocated too.
 */
size_t tn_count_bytes(size_t taken, size_t ahead);
/* Records the caller's stack with @object, if its bytes were picked. The lock is not held. */
void tn_sample_if_picked(void *object);
/* The caller holds the lock. */
void tn_free_sample(struct heap *heap, struct tnd_sample *sample);

/* memory.c */
void *tn_reserve(size_t size);
int tn_commit(void *start, size_t size, bool dumped);
/* Gives back the whole pages in a range. They read as zeros afterwards. */
void tn_discard(void *start, size_t size);
/* Whether the word at @address can be read. It takes a system call. */
bool tn_is_readable(uintptr_t address);
int tn_arena_init(struct arena *arena, size_t size, bool dumped);
/* The same below 4 GiB, and smaller if there is little room there. */
int tn_arena_init_low(struct arena *arena, size_t size);
int tn_arena_ensure(struct arena *arena, size_t size);
/* Returns NULL when out of memory. Bytes that were never used before are zero. */
void *tn_arena_push(struct arena *arena, size_t size);
/* How much the heap reserves. */
size_t tn_address_space(void);
int tn_reserve_heap(struct heap *heap);
/* Makes a range of the heap usable, with its share of each side table. */
int tn_commit_heap(struct heap *heap, char *start, size_t size);

/* block.c */
/* An unused block as one open hole, or NULL at the limit. */
struct block *tn_take_block(struct heap *heap, enum tnd_space space, unsigned int age);
void tn_label_block(struct heap *heap, struct block *block, enum tnd_space space, unsigned int age);
void tn_free_block(struct heap *heap, struct block *block);
/* Returns unused blocks to the system until at most @keep bytes of them are resident. */
void tn_trim_blocks(struct heap *heap, size_t keep);
/* The object that @address points at or into, or NULL. Only while threads are stopped. */
void *tn_find_object(struct heap *heap, const void *address);
/* Calls @visit for each marked object in a block. */
void tn_for_each_marked(struct heap *heap, const struct block *block,
			void (*visit)(const void *object, void *arg), void *arg);

/* hole.c */
void tn_fill(const struct heap *heap, char *start, size_t size);
/* Fills a range of a block and, if it is big enough, opens it for allocation. */
void tn_open_hole(const struct heap *heap, struct block *block, char *start, size_t size);
/* Turns the front of a hole into an object. Bytes from @clean on are known to be zero. */
void tn_carve(const struct heap *heap, char *hole, size_t hole_size,
	      const struct tn_method_table *table, size_t length, const char *clean);
/* Starts a lazy sweep: the next thread to allocate in the block sweeps it. */
void tn_begin_sweep(struct block *block);
/* Turns what is left to sweep into open holes, and clears the block's marks. */
void tn_finish_sweep(struct heap *heap, struct block *block);
/* Does nothing for a block without open bytes. */
void tn_list_push(struct block_list *list, struct block *block);
struct block *tn_list_pop(struct block_list *list);
/*
 * Moves @buffer to the block's next hole of at least @size, and sweeps as far as that. Holes passed
 * over are closed.
 */
bool tn_buffer_advance(const struct heap *heap, struct tn_buffer *buffer, struct block *block,
		       size_t size);
/* Gives the rest of @buffer back to its block, which it returns; NULL if it had none. */
struct block *tn_buffer_close(const struct heap *heap, struct tn_buffer *buffer);

/* bins.c; these act on the calling thread's holes. */
/* Moves its buffer, which is in generation 2 or closed, to a hole of at least @wanted bytes. */
bool tn_advance_in_old(const struct heap *heap, size_t wanted);
/*
 * Returns how many bytes the thread has skipped since the last call, and drops its holes if a
 * collection has retired them. The caller holds the lock, and calls this before it opens a buffer
 * in generation 2.
 */
ptrdiff_t tn_settle_holes(const struct heap *heap);
void tn_give_holes(struct block *block);
void tn_forget_holes(void);

/* alloc.c */
void *tn_allocate(const struct tn_method_table *table, size_t length);
/* Takes away every thread's buffer. The threads are stopped or gone. */
void tn_retire_buffers(struct heap *heap);
void tn_thread_exit(void *unused);
/* Aborts or returns NULL, depending on dump_at_limit. The lock is not held. */
void *tn_out_of_memory(const char *what, size_t size);

/* large.c */
void *tn_large_allocate(struct heap *heap, const struct tn_method_table *table, size_t length);
void *tn_large_find(const struct heap *heap, const void *address);
/* With @thorough, the pages of all holes are returned to the system. */
void tn_large_sweep(struct heap *heap, bool thorough);

/* type.c */
int tn_types_init(struct heap *heap);
const struct tn_method_table *tn_table(struct tn_type *type);
const struct tn_method_table *tn_array_table(struct tn_type *element);
bool tn_assignable(const struct tn_method_table *from, const struct tn_method_table *to);

/* barrier.c */
/* Empties the remembered set. If @out is not NULL, appends the slots there and returns the end. */
void ***tn_take_remembered(struct heap *heap, void ***out);

/* handle.c; the caller holds the lock. */
struct tn_handle *tn_handle_add(struct heap *heap, const void *object, enum tnd_handle_kind kind,
				void *link);
void tn_handle_remove(struct heap *heap, struct tn_handle *handle);

/* finalizer.c */
void tn_finalizer_init(struct heap *heap);
void tn_make_ready(struct heap *heap, struct tn_handle *handle);
void tn_wake_finalizer(struct heap *heap);
/* Once the main thread has exited, the finalizer thread must not keep the process alive. */
void tn_first_thread_ends(void *unused);
/* Waits, without the lock, while finalizers make progress. Returns whether any ran. */
bool tn_let_finalizers_run(struct heap *heap);

#endif
