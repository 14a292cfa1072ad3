/*
 * The structures through which heapscope reads libtenure's memory. This is a stored format, since
 * cores outlive programs. docs/descriptor.md explains it and says which changes need a new version.
 */
#ifndef TENURE_DESCRIPTOR_H
#define TENURE_DESCRIPTOR_H

#include <stdint.h>

/* The runtime follows these pointers; to a reader they are addresses in another process. */
#ifdef TN_RUNTIME
#define TN_POINTER(type) type *
#else
#define TN_POINTER(type) uint64_t
#endif

#define TND_MAGIC      "\x89tenure heap\r\n\x1a"
#define TND_MAGIC_SIZE 16
#define TND_ALIGNMENT  64
#define TND_VERSION    2

/* The low bits of an object's first word; the rest is the address of its method table. */
#define TND_FORWARDED	 1 /* only while objects move: the rest is the object's new address */
#define TND_QUEUED	 2 /* a finalization handle points here */
#define TND_SUPPRESSED	 4
#define TND_HEADER_FLAGS 7
/* Since version 2 that address has 32 bits, and the upper half is the identity hash, or 0. */
#define TND_HASH_OFFSET 4

#define TND_LENGTH_OFFSET   8 /* 32 bits, in arrays, strings and holes */
#define TND_TEXT_OFFSET	    12
#define TND_ELEMENTS_OFFSET 16
#define TND_MAX_AGE	    15
/* How much of a thread's control block counts as its stack: glibc keeps the start argument there. */
#define TND_TCB_SIZE 0x900
/* glibc keeps a thread's values of keys in this many blocks of this size. */
#define TND_KEY_BLOCKS	   32
#define TND_KEY_BLOCK_SIZE 512
/* How much of AddressSanitizer's record of a thread counts as a root. */
#define TND_ASAN_RECORD_SIZE 32
/* A stack pointer this close below a thread's stack is assumed to be in it, past a guard page. */
#define TND_STACK_REACH (8 << 20)

enum tnd_state {
	TND_RUNNING,
	TND_MARKING, /* threads are stopped; the heap is untouched, and the ranges are valid */
	TND_MOVING,  /* the ranges are valid, but blocks cannot be walked */
};

/* What the collection in progress may move. */
enum tnd_condemned {
	TND_NOT_SAID,
	TND_YOUNG,
	TND_ALL
};

enum tnd_space {
	TND_UNUSED,
	TND_EDEN,
	TND_S0,
	TND_S1,
	TND_OLD
};

enum tnd_table_kind {
	TND_CLASS,
	TND_STRUCT,
	TND_INTERFACE,
	TND_ARRAY,
	TND_STRING,
	TND_HOLE
};

enum tnd_field_kind {
	TND_REF,
	TND_BOOL,
	TND_SIGNED,
	TND_UNSIGNED,
	TND_FLOAT,
	TND_RAW,
	TND_LENGTH = 7, /* of a class's tail */
	TND_TAIL,	/* its first element */
};

enum tnd_handle_kind {
	TND_FREE,
	TND_STRONG,
	TND_WEAK,
	TND_PINNED,
	TND_INTERNED,
	TND_WEAK_REFERENCE, /* weak; freed with its owner */
	TND_FINALIZABLE,    /* the finalization queue; not a root */
	TND_READY,	    /* the ready queue */
	TND_FINALIZING,	    /* its finalizer is running */
	TND_SAMPLE,	    /* not a root; link is a struct tnd_sample */
};

enum tnd_range_kind {
	TND_GLOBALS,
	TND_THREAD_LOCALS,
	TND_STACK,
	TND_REGISTERS,
	TND_VECTORS,
	TND_CONTROL_BLOCK, /* or memory that one leads to */
	TND_COROUTINE,
	TND_FAKE_FRAME,
};

struct tnd_field {
	TN_POINTER(const char) name;
	uint32_t offset; /* in the object, or for an array in each element */
	uint32_t size;
	uint32_t kind;
	uint32_t reserved;
};

struct tnd_interface {
	TN_POINTER(const struct tn_method_table) table;
	TN_POINTER(const void) methods;
};

/* An object takes base_size + length * component_size bytes, rounded up to 8. */
struct tnd_table {
	uint32_t base_size;
	uint32_t component_size;
	uint32_t kind;
	uint32_t field_count;
	/* The parent's first; inline structs flattened. */
	TN_POINTER(const struct tnd_field) fields;
	TN_POINTER(const char) name;
	TN_POINTER(const struct tn_method_table) parent;
	TN_POINTER(const struct tn_method_table)
	element; /* for a tail, an array of such elements */
	TN_POINTER(const struct tnd_interface) interfaces;
	TN_POINTER(const void) slots; /* code addresses */
	uint32_t interface_count;
	uint32_t slot_count;
	uint64_t finalizer; /* a code address, or 0 */
};

/* A thread's allocation buffer: if cursor < end, what lies between is neither object nor hole. */
struct tnd_buffer {
	uint64_t cursor, end, limit, busy;
};

struct tnd_block {
	uint8_t space;
	uint8_t age; /* minor collections survived, in S0 and S1 */
	uint8_t reserved[2];
	uint32_t unswept; /* in this many bytes at its end, an object without a mark is dead */
	TN_POINTER(struct tn_buffer) buffer; /* of the thread that allocates here, or 0 */
};

struct tnd_handle {
	TN_POINTER(void) object;
	/* Strong, weak, pinned: the return address of the call that made it. Else internal. */
	TN_POINTER(void) link;
	uint32_t kind;
	uint32_t reserved;
};

/* Memory whose every word is a possible root. */
struct tnd_range {
	uint64_t start, end;
	uint32_t kind;
	uint32_t tid; /* in the process's own PID namespace; 0 for globals; a coroutine's index */
	uint64_t thread_pointer;
};

/* A writable segment of a loaded file or, if tls_module is not 0, the size of its thread-locals. */
struct tnd_segment {
	uint64_t start, size;
	uint64_t tls_module; /* indexes each thread's vector of thread-local blocks */
};

#define TND_SAMPLE_WORDS 124

/* How an object was allocated: the top of the stack, for a reader to unwind. */
struct tnd_sample {
	uint64_t time; /* as the descriptor's clock */
	uint64_t interval;
	uint64_t pc, frame_pointer;
	uint64_t stack[TND_SAMPLE_WORDS];
};

/* A registered stack. */
struct tnd_coroutine {
	uint64_t start, end;
	uint64_t context, context_end; /* where its registers are saved */
	uint64_t saved_sp;	       /* the address of its saved stack pointer, or 0 */
	uint64_t site; /* the return address of the call that registered it; 0 in a free entry */
	uint64_t reserved;
};

/* How to find the control blocks of glibc's threads. Whatever is unknown is 0. */
struct tnd_threads {
	uint64_t lists[2]; /* the heads of two circular lists */
	/* Offsets in a control block. */
	uint32_t link, keys, argument, result;
};

/* A block's first @split live bytes move to to[0], and the rest to to[1] in another block. */
struct tnd_move {
	TN_POINTER(char) from;
	TN_POINTER(char) to[2];
	uint64_t split;
};

enum tnd_death {
	TND_ALIVE,
	TND_OUT_OF_MEMORY,
	TND_FAULT
};

struct tnd_descriptor {
	uint8_t magic[TND_MAGIC_SIZE];
	uint32_t version;
	uint32_t size;
	uint64_t self; /* this structure's address, once the heap exists */
	uint32_t state;
	uint32_t block_size;
	uint32_t block_stride; /* between entries of the block table */
	uint32_t promotion_age;
	uint64_t heap_start; /* block N lies at heap_start + N * block_size */
	uint64_t blocks, block_count;
	uint64_t large_start, large_end;
	/* Holds every method table, and all that they point to. */
	uint64_t tables_start, tables_end;
	uint64_t handles, handle_count;
	uint64_t ranges, range_count;	  /* the roots of the collection in progress */
	uint64_t finalizer_thread;	  /* its thread pointer, or 0 */
	uint64_t segments, segment_count; /* as of the last collection */
	uint64_t first_stack;		  /* the top of the first thread's stack */
	int64_t buffer_offset;		  /* of each thread's buffer, from its thread pointer */
	uint64_t heap_limit;
	uint64_t minor_collections, major_collections;
	uint32_t death, death_tid; /* set when the runtime aborts */
	char last_words[256];
	/* A reader treats the fields from here on as 0 if they are beyond @size. */
	uint64_t static_tls_size; /* thread-locals just below each thread pointer; 0 if unknown */
	uint64_t condemned;
	uint64_t marks;		    /* a bit for each word from heap_start on */
	uint64_t moves, move_count; /* the plan of the compaction in progress */
	uint64_t moves_begun;	    /* how many of these blocks have begun to slide */
	/* Since version 2. */
	struct tnd_threads threads;
	uint64_t has_asan;
	uint64_t coroutines, coroutine_count;
	uint64_t samples, sample_count; /* in use or not */
	uint64_t sample_interval;
	uint64_t clock; /* nanoseconds from the heap's creation to the last sample or collection */
};

#define TND_MIN_SIZE 464 /* of a descriptor */

#endif
