/*
 * A snapshot is a standard ELF core: headers, notes, and each segment at a page boundary. What no
 * standard note has room for is in one note of our own, and whole files follow the segments.
 *
 * Users keep these files, so every later version must read them. The note is a series of records,
 * each a u32 kind, a u32 size and that many bytes, all little-endian. A reader skips kinds that it
 * does not know and bytes after the fields that it knows; a kind never changes its meaning.
 */
#ifndef FORMATS_SNAPSHOT_H
#define FORMATS_SNAPSHOT_H

#include <elf.h>

#include "formats/sink.h"
#include "inspector/base/text.h"
#include "inspector/target/target.h"

#define SNAPSHOT_NOTE_NAME "HEAPSCOPE"
/* Some readers ignore a note's name, so this must not clash with the kernel's note types. */
#define SNAPSHOT_NOTE_TYPE 0x48534e50u
/*
 * The last program header, of this type, spans those files. So the headers alone give the size of
 * the snapshot, even if the notes are cut off. Snapshots from earlier builds lack it.
 */
#define PT_SNAPSHOT_FILES (PT_LOOS + 0x8534e50)

enum snapshot_record {
	/*
	 * u32 tid, name with a NUL, and perhaps u64 thread.asleep_ms. A thread whose registers are
	 * unknown appears only here.
	 */
	SNAPSHOT_THREAD = 1,
	/* u64 address of a mapping of the file, u64 offset of the file in the core, u64 size. */
	SNAPSHOT_FILE = 2,
	/* The name of the program (inspector/diagnosis/program.h), with a NUL. */
	SNAPSHOT_PROGRAM = 3,
	/* u64 offset in the core of a file such as a PDB, u64 size, its path with a NUL. */
	SNAPSHOT_COMPANION = 4,
	/* Of a mapping, each a u64: start, end, and the bytes of Rss, Swap, AnonHugePages, LazyFree. */
	SNAPSHOT_AREA = 5,
	/* Pairs of u64, start and end: the resident pages of the mappings that are partly resident. */
	SNAPSHOT_PAGES = 6,
	/* Of the cgroup, each a u64: bytes used, of page cache, of shared memory, and the limit or 0. */
	SNAPSHOT_CGROUP = 7,
	/*
	 * Present if open files are listed. u64 limit or 0; u64 flags (1: CLOSE_WAIT was checked).
	 */
	SNAPSHOT_OPEN_FILES = 8,
	/* u32 descriptor, u32 kind (inspector/target/accounting.h), path with a NUL. */
	SNAPSHOT_OPEN_FILE = 9,
};

/* Write @target, which was copied from a live process. */
int snapshot_write(struct target *target, struct sink *sink, struct error *err);
/* Apply our note to @target, which is sealed. Returns the offset at which its last file ends. */
u64 snapshot_read_note(struct target *target, struct cursor note);

/* snapshot_usage.c */
void snapshot_begin_record(struct strbuf *note, enum snapshot_record kind, size_t size);
void snapshot_add_usage(const struct target *target, struct strbuf *note);
/* A record of any other @kind is ignored. */
void snapshot_read_usage(struct target *target, u32 kind, struct cursor record);

#endif
