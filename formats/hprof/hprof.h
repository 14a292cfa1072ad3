/*
 * The hprof format, in which a JVM writes heap dumps. A file is a row of big-endian records; those
 * of the heap hold a row of items. Everything here works on bytes in memory and checks its bounds.
 */
#ifndef HPROF_HPROF_H
#define HPROF_HPROF_H

#include "inspector/base/cursor.h"
#include "inspector/base/error.h"
#include "inspector/base/hashmap.h"
#include "inspector/base/vec.h"

enum hprof_tag {
	HPROF_ROOT_JNI_GLOBAL = 0x01,
	HPROF_ROOT_JNI_LOCAL,
	HPROF_ROOT_FRAME,
	HPROF_ROOT_NATIVE_STACK,
	HPROF_ROOT_SYSTEM_CLASS,
	HPROF_ROOT_THREAD_BLOCK,
	HPROF_ROOT_MONITOR,
	HPROF_ROOT_THREAD,
	HPROF_CLASS = 0x20,
	HPROF_INSTANCE,
	HPROF_OBJECT_ARRAY,
	HPROF_PRIMITIVE_ARRAY,
	HPROF_ROOT_UNKNOWN = 0xff,
};

enum hprof_type {
	HPROF_OBJECT = 2,
	HPROF_BOOLEAN = 4,
	HPROF_CHAR,
	HPROF_FLOAT,
	HPROF_DOUBLE,
	HPROF_BYTE,
	HPROF_SHORT,
	HPROF_INT,
	HPROF_LONG,
	NR_HPROF_TYPES,
};

struct hprof_class_name {
	u64 id;	  /* of the class's object */
	u64 name; /* the id of a text */
};

struct hprof {
	struct cursor file;
	u32 id_size;
	VEC(struct cursor) segments; /* of the heap; of the last one, if the file has several */
	u32 nr_heaps;
	bool cut;	   /* the file ends too soon... */
	u64 cut_bytes;	   /* ...by at least this much */
	u64 unknown_bytes; /* in records whose tags no JDK writes */
	VEC(struct hprof_class_name) classes;

	/* Where in the file each record lies, by its id or serial number. */
	struct hashmap texts, frames, traces, class_serials;
};

bool hprof_probe(struct cursor file);
/* Index the records of @file. Close @hprof also after a failure. */
int hprof_open(struct hprof *hprof, struct cursor file, struct error *err);
void hprof_close(struct hprof *hprof);

/* The bytes of a text, which has no NUL at its end; failed if there is none. */
struct cursor hprof_text(const struct hprof *hprof, u64 id);

struct hprof_frame {
	u64 class;
	u64 class_name, method, file; /* ids of texts */
	u32 line;		      /* or 0 */
};

/* Frame @depth of a stack trace, where 0 is the innermost. False past its end. */
bool hprof_frame(const struct hprof *hprof, u32 trace, u32 depth, struct hprof_frame *frame);

struct hprof_item {
	enum hprof_tag tag;
	u64 id;
	u64 class; /* of an instance or an array of objects; else the hprof_type of the elements */
	/*
	 * An instance's fields; an array from its length on; a class as hprof_read_class() takes it.
	 * It is whole.
	 */
	const u8 *data;
	u64 size;
	u32 thread; /* the serial number, for a root that has one; else 0 */
	u32 frame; /* its depth, or UINT32_MAX; for HPROF_ROOT_THREAD the serial number of the trace */
};

/* Goes through the segments from @next_segment up to @end_segment. The rest starts zeroed. */
struct hprof_iter {
	const struct hprof *hprof;
	size_t next_segment, end_segment;
	struct cursor at;
	u64 skipped; /* the bytes that could not be understood so far */
};

bool hprof_next_of_any_kind(struct hprof_iter *iter, struct hprof_item *item);

/*
 * Most items are instances and arrays of objects with ids of 8 bytes. After a tag, the id and a trace,
 * the former have their class, a size and the fields; the latter a length, their class and the elements.
 */
static __always_inline bool hprof_next(struct hprof_iter *iter, struct hprof_item *item)
{
	const size_t body_at = 1 + 8 + 4, values_at = body_at + 8 + 4;
	size_t left = iter->at.len - iter->at.pos;
	const u8 *at;
	u64 size;

	if (unlikely(left < values_at || iter->hprof->id_size != sizeof(u64)))
		return hprof_next_of_any_kind(iter, item);
	at = iter->at.data + iter->at.pos;
	if (*at == HPROF_INSTANCE) {
		item->class = __builtin_bswap64(load64(at + body_at));
		item->size = size = __builtin_bswap32(load32(at + body_at + 8));
		item->data = at + values_at;
	} else if (*at == HPROF_OBJECT_ARRAY) {
		item->class = __builtin_bswap64(load64(at + body_at + 4));
		size = __builtin_bswap32(load32(at + body_at)) * sizeof(u64);
		item->size = values_at - body_at + size;
		item->data = at + body_at;
	} else {
		return hprof_next_of_any_kind(iter, item);
	}
	if (unlikely(size > left - values_at))
		return hprof_next_of_any_kind(iter, item);
	__builtin_prefetch(at + MIN(left, 2 * KiB));
	item->tag = *at;
	item->id = __builtin_bswap64(load64(at + 1));
	iter->at.pos += values_at + size;
	return true;
}

/* As opposed to a root. A class counts too. */
static inline bool hprof_is_object(const struct hprof_item *item)
{
	return item->tag >= HPROF_CLASS && item->tag <= HPROF_PRIMITIVE_ARRAY;
}

/* Where the elements begin within hprof_item.data. */
static inline u32 hprof_elements_offset(const struct hprof *hprof, bool of_objects)
{
	return sizeof(u32) + (of_objects ? hprof->id_size : sizeof(u8));
}

/* A record's length has 32 bits, so the JVM cuts a longer array to the most elements that fit. */
static inline bool hprof_array_is_cut(u64 element_bytes)
{
	const u32 room_for_headers = 64;

	return element_bytes > UINT32_MAX - room_for_headers;
}

/* The bytes that a value of @type takes in the file; 0 if that is no type. */
u32 hprof_type_size(const struct hprof *hprof, u64 type);
/* The first letter of the descriptor of @type, or '?'. */
char hprof_type_letter(u64 type);

/* A big-endian number of 1, 2, 4 or 8 bytes. */
static inline u64 hprof_number(struct cursor *c, u32 size)
{
	const u8 *data = cursor_take(c, size);

	if (!data || !size)
		return 0;
	if (size == sizeof(u64))
		return __builtin_bswap64(load64(data));
	if (size == sizeof(u32))
		return __builtin_bswap32(load32(data));
	return size == sizeof(u16) ? __builtin_bswap16(load16(data)) : *data;
}

struct hprof_class {
	u64 parent, loader, signers, domain;
	struct cursor constants, statics, fields; /* for hprof_next_field() */
};

struct hprof_field {
	u64 name; /* the id of a text; for a constant, its index */
	enum hprof_type type;
	u64 value;
};

enum hprof_list {
	HPROF_CONSTANTS,
	HPROF_STATICS,
	HPROF_FIELDS, /* those that the class itself declares for its instances; they have no values */
};

/* Read the class at @c, which fails if that is not whole. */
void hprof_read_class(const struct hprof *hprof, struct cursor *c, struct hprof_class *class);
bool hprof_next_field(const struct hprof *hprof, struct cursor *c, enum hprof_list list,
		      struct hprof_field *field);

#endif
