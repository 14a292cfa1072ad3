/*
 * A target is one stopped process: its memory, threads and mapped files, from a dump or copied from
 * a live process. An address is present, backed by a file whose identity matches, not dumped, or
 * unmapped. Missing bytes are never read as zeros. Reading is safe from any thread.
 */
#ifndef TARGET_TARGET_H
#define TARGET_TARGET_H

#include "inspector/arch/arch.h"
#include "inspector/base/cursor.h"
#include "inspector/base/file.h"
#include "inspector/base/warnings.h"
#include "inspector/target/ranges.h"

#define MAX_APP_PREFIXES 32

/* What the user asked to open. The strings outlive the target. */
struct target_spec {
	const char *path; /* "-" is standard input; NULL for a live process */
	int pid;
	const char *member; /* which dump of an archive: its name or its number; or NULL */
	const char *sysroot;
	/* How the names of the program's own code begin, if the user says; ended by NULL. */
	const char *apps[MAX_APP_PREFIXES + 1];
	u64 max_pause_ms;
	bool or_report;	   /* a saved JSON report will do, and is left in target->file */
	bool headers_only; /* of a compressed dump, the beginning will do */
};

/* As in a program header. */
#define SEGMENT_EXEC  1u
#define SEGMENT_WRITE 2u
#define SEGMENT_READ  4u
/* Its bytes were dumped, but the file ends before them. */
#define SEGMENT_CUT 8u
/* Known of a live process only: it is all zeros; or all as in its file, and no part of a heap. */
#define SEGMENT_UNTOUCHED   16u
#define SEGMENT_DISPENSABLE 32u

/*
 * A mapped range. Neighbours in the target should be neighbours in our memory too, since an object
 * can lie across them.
 */
struct segment {
	u64 start, end;
	const u8 *data; /* NULL if not dumped */
	u32 flags;
};

/* A range that maps part of a file. */
struct mapping {
	u64 start, end;
	u64 offset;
	struct module *module;
};

struct thread {
	u32 tid; /* as the process itself knows it */
	bool has_regs;
	u64 regs[MAX_REGS];
	u64 thread_pointer; /* 0 if unknown */
	const char *name;   /* or NULL */
	const char *role;   /* from the runtime, such as "finalizer"; or NULL */
	u64 asleep_ms; /* for how long it had not run when the process was stopped; 0 if unknown */
	/* The kernel's register sets, laid out as arch->regsets says; empty if not dumped. */
	struct cursor general_set, vector_set, extra_sets[NR_EXTRA_SETS];
};

/* Take the registers from the kernel's general set, which must outlive @thread. A short set is ignored. */
void thread_set_regs(struct thread *thread, const struct arch *arch, struct cursor set);
/* The same for the set that the kernel gives as the note @type. One that is no extra set is ignored. */
void thread_set_extra(struct thread *thread, const struct arch *arch, u32 type, struct cursor set);
/* The contents of the vector registers, two words each; empty if they were not dumped. */
struct cursor thread_vector_regs(const struct thread *thread, const struct arch *arch);

/* The signal that ended the process. */
struct crash {
	int signal;  /* 0 for none */
	int code;    /* si_code */
	u64 address; /* si_addr */
	u32 tid;
};

#define SIGINFO_SIZE 128

/* Take the signal, code and address from the kernel's siginfo. All are 0 if it is cut short. */
struct crash crash_from_siginfo(struct cursor siginfo);

/* A file that the process did not map, but that tells about its code, such as a PDB. */
struct companion {
	const char *path; /* as the process would know it */
	struct cursor bytes;
};

struct target {
	struct target_spec spec;
	const char *name;	 /* for messages: the path, or "process 42" */
	const char *format;	 /* such as "ELF core" */
	struct mapped_file file; /* the dump, unpacked */
	u32 nr_wrappers;	 /* the layers of compression and archives that were taken off it */
	const char *root; /* the folder in which the process's files are looked for, or NULL */

	const struct arch *arch; /* the host's, unless the source sets it */
	u64 page_size;		 /* the process's, which need not be the host's */
	u64 return_mask;	 /* clears the signature of a return address */

	VEC(struct segment) segments; /* sorted, not overlapping */
	VEC(struct mapping) mappings; /* sorted */
	VEC(struct module *) modules; /* in the order of their first mappings */
	VEC(struct thread) threads;
	VEC(struct companion)
	companions; /* those that a snapshot carries, or that have been found */
	struct cursor auxv;

	int pid;		  /* 0 if unknown */
	const char *program;	  /* the short name, without arguments; or NULL */
	const char *program_name; /* as program_of_target() gives it, if the dump states that */
	struct crash crash;
	u64 cut_bytes;	  /* how much the dump's own headers promise beyond its end */
	bool memory_cut;  /* the file ends before some of the process's memory or objects */
	bool unverified;  /* the checksum that should cover it is lost, so any answer is partial */
	bool is_snapshot; /* heapscope wrote the dump */
	bool was_live;
	u64 taken_ms;	 /* when it was stopped, in ms since 1970; 0 if the dump does not say */
	double pause_ms; /* how long a live process was stopped */
	struct accounting *accounting; /* NULL unless it was live, or its snapshot has that */

	/* Made on first need, by unwind.c, debug_file.c, disasm.c and allocator.c. */
	struct malloc_heap *malloc;
	struct unwinder *unwinder;
	struct debug_files *debug_files;
	struct decoder *decoder;
	bool decoder_failed;

	struct warnings warnings;
	struct arena arena;
	VEC(struct target_cleanup) cleanups;
};

struct target_cleanup {
	void (*run)(void *data);
	void *data;
};

/* An empty target, for a source or a test to fill. Users' targets come from target_open(). */
struct target *target_create(const struct target_spec *spec);
void target_destroy(struct target *target);
/* Have @run(@data) called when @target is destroyed, the last one added first. */
void target_on_destroy(struct target *target, void (*run)(void *data), void *data);

#define target_warn(target, ...) warnings_add(&(target)->warnings, __VA_ARGS__)

/* For sources: add in any order, then seal. @path may end in " (deleted)", as the kernel writes it. */
void target_add_segment(struct target *target, u64 start, u64 end, const u8 *data, u32 flags);
void target_add_mapping(struct target *target, u64 start, u64 end, u64 offset, const char *path);
/* Sort what was added, find the modules, and set the page size and the return mask. */
void target_seal(struct target *target);

const struct segment *target_segment(const struct target *target, u64 address);
const struct mapping *target_mapping(const struct target *target, u64 address);
/* The value of @key in the auxiliary vector, or 0. */
u64 target_auxv(const struct target *target, u64 key);
struct thread *target_thread(const struct target *target, u32 tid);

/* For a runtime that is read on one processor only: -ENOTSUP, naming @runtime, on any other. */
int target_require_arch(const struct target *target, const struct arch *arch, const char *runtime,
			struct error *err);

static inline u64 thread_sp(const struct target *target, const struct thread *thread)
{
	return thread->regs[target->arch->sp];
}

static inline bool thread_has_crashed(const struct target *target, const struct thread *thread)
{
	return target->crash.signal && target->crash.tid == thread->tid;
}

/* The bytes that the dump itself has in one piece from @address on, at most @max; failed if none. */
struct cursor target_dumped(const struct target *target, u64 address, u64 max);
/* The same, but what the dump lacks may come from a file. */
struct cursor target_view(struct target *target, u64 address, u64 max);

/* Take the next piece that the dump has off the front of @range; failed if there is none. */
struct cursor target_next_dumped(const struct target *target, struct range *range);
/*
 * The dumped bytes from the first match of @bytes in @range to the end of their piece; failed if there
 * is none. @range then starts one byte after the start of the match.
 */
struct cursor target_search(const struct target *target, struct range *range, const void *bytes,
			    size_t size);
/* How many of the bytes from @start to @end the dump itself has. */
u64 target_dumped_bytes(const struct target *target, u64 start, u64 end);
/* Copy @size bytes, from the dump or from files. If any is missing: false, and @out is all zero. */
bool target_read(struct target *target, u64 address, void *out, size_t size);
/* A NUL-terminated string shorter than @size. */
bool target_read_string(struct target *target, u64 address, char *out, size_t size);

/*
 * For following chains of pointers: like a cursor, a reader remembers that a read failed. Such a
 * read yields 0, and whoever started the reader checks @failed before trusting anything.
 */
struct reader {
	struct target *target;
	bool failed;
};

#define DEFINE_READER_READ(type)                                                      \
	static inline type read_##type(struct reader *r, u64 address)                 \
	{                                                                             \
		type value;                                                           \
                                                                                      \
		r->failed |= !target_read(r->target, address, &value, sizeof(value)); \
		return value;                                                         \
	}

DEFINE_READER_READ(u8)
DEFINE_READER_READ(u16)
DEFINE_READER_READ(u32)
DEFINE_READER_READ(u64)

#endif
