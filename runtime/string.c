/*
 * Strings and the intern pool. libc converts text only through the locale or through iconv, which
 * loads modules that a static program lacks, so the two conversions are written here.
 */
#include <sys/mman.h>

#include "runtime/internal.h"

#define REPLACEMENT    0xfffd
#define HIGH_SURROGATE 0xd800
#define LOW_SURROGATE  0xdc00
#define SURROGATE_BITS 0x3ff
#define FIRST_ASTRAL   0x10000
#define MIN_POOL       64

/* Reads one character. An ill-formed one ends before the first byte that cannot continue it. */
static uint32_t decode_utf8(const uint8_t **cursor, const uint8_t *end)
{
	uint32_t code = *(*cursor)++;
	uint8_t low = code == 0xe0 ? 0xa0 : code == 0xf0 ? 0x90 : 0x80;
	uint8_t high = code == 0xed ? 0x9f : code == 0xf4 ? 0x8f : 0xbf;
	int more = 1 + (code >= 0xe0) + (code >= 0xf0);

	if (code < 0x80)
		return code;
	if (code < 0xc2 || code > 0xf4)
		return REPLACEMENT;
	for (code &= 0x3f >> more; more; more--, low = 0x80, high = 0xbf) {
		if (*cursor == end || **cursor < low || **cursor > high)
			return REPLACEMENT;
		code = code << 6 | (*(*cursor)++ & 0x3f);
	}
	return code;
}

static size_t encode_utf8(uint32_t code, char *out)
{
	size_t size = 1 + (code >= 0x80) + (code >= 0x800) + (code >= FIRST_ASTRAL);

	for (size_t i = size - 1; i; i--, code >>= 6)
		out[i] = (char)(0x80 | (code & 0x3f));
	out[0] = (char)(size == 1 ? code : 0xff00 >> size | code);
	return size;
}

static uint32_t decode_utf16(const struct tn_string *string, size_t *index)
{
	uint32_t unit = string->text[(*index)++];
	uint32_t next = string->text[*index]; /* the terminator, at worst */

	if ((unit & ~SURROGATE_BITS) == HIGH_SURROGATE &&
	    (next & ~SURROGATE_BITS) == LOW_SURROGATE) {
		++*index;
		return FIRST_ASTRAL + ((unit & SURROGATE_BITS) << 10 | (next & SURROGATE_BITS));
	}
	return unit >= HIGH_SURROGATE && unit <= (LOW_SURROGATE | SURROGATE_BITS) ? REPLACEMENT
										  : unit;
}

static always_inline struct tn_string *new_string(size_t length)
{
	return tn_allocate(tn_table(&tn_string_type), length);
}

struct tn_string *tn_string_from(const char *utf8, size_t bytes)
{
	const uint8_t *start = (const uint8_t *)utf8, *end = start + bytes;
	struct tn_string *string;
	size_t length = 0;
	uint16_t *out;

	for (const uint8_t *at = start; at < end;)
		length += 1 + (decode_utf8(&at, end) >= FIRST_ASTRAL);
	string = new_string(length);
	if (!string)
		return NULL;
	out = (uint16_t *)string->text;
	while (start < end) {
		uint32_t code = decode_utf8(&start, end);

		if (code >= FIRST_ASTRAL) {
			*out++ = HIGH_SURROGATE | (code - FIRST_ASTRAL) >> 10;
			code = LOW_SURROGATE | (code & SURROGATE_BITS);
		}
		*out++ = code;
	}
	return string;
}

struct tn_string *tn_string(const char *utf8)
{
	return tn_string_from(utf8, strlen(utf8));
}

struct tn_string *tn_concat(const struct tn_string *a, const struct tn_string *b)
{
	struct tn_string *string = new_string((size_t)a->length + b->length);

	if (!string)
		return NULL;
	memcpy((uint16_t *)string->text, a->text, a->length * sizeof(*a->text));
	memcpy((uint16_t *)string->text + a->length, b->text, b->length * sizeof(*b->text));
	tn_keep_alive(a);
	tn_keep_alive(b);
	return string;
}

size_t tn_utf8(const struct tn_string *string, char *buffer, size_t size)
{
	size_t total = 0, written = 0;

	for (size_t i = 0; i < string->length;) {
		char bytes[4];
		size_t count = encode_utf8(decode_utf16(string, &i), bytes);

		if (total + count < size) {
			memcpy(buffer + total, bytes, count);
			written = total + count;
		}
		total += count;
	}
	if (size)
		buffer[written] = '\0';
	return total;
}

bool tn_equal(const struct tn_string *a, const struct tn_string *b)
{
	bool equal = a == b || (a && b && a->length == b->length &&
				!memcmp(a->text, b->text, a->length * sizeof(*a->text)));

	tn_keep_alive(a);
	tn_keep_alive(b);
	return equal;
}

/* FNV-1a, with the high half folded in since the table takes the low bits. */
static size_t hash(const struct tn_string *string)
{
	uint64_t value = 0xcbf29ce484222325;

	for (size_t i = 0; i < string->length; i++)
		value = (value ^ string->text[i]) * 0x100000001b3;
	return value ^ value >> 32;
}

/* The slot that has this text, or the empty one where it belongs. */
static struct tn_handle **pool_slot(const struct intern_pool *pool, const struct tn_string *string)
{
	for (size_t i = hash(string);; i++) {
		struct tn_handle **slot = &pool->slots[i & (pool->capacity - 1)];

		if (!*slot || tn_equal((*slot)->stored.object, string))
			return slot;
	}
}

static int grow_pool(struct intern_pool *pool)
{
	struct intern_pool bigger = { .count = pool->count,
				      .capacity = MAX(2 * pool->capacity, MIN_POOL) };

	bigger.slots = tn_reserve(bigger.capacity * WORD);
	if (!bigger.slots)
		return -ENOMEM;
	if (tn_commit(bigger.slots, bigger.capacity * WORD, false)) {
		munmap(bigger.slots, bigger.capacity * WORD);
		return -ENOMEM;
	}
	for (size_t i = 0; i < pool->capacity; i++)
		if (pool->slots[i])
			*pool_slot(&bigger, pool->slots[i]->stored.object) = pool->slots[i];
	if (pool->slots)
		munmap(pool->slots, pool->capacity * WORD);
	*pool = bigger;
	return 0;
}

static struct tn_handle *intern(const struct tn_string *string)
{
	struct heap *heap = tn_lock();
	struct intern_pool *pool = &heap->interned;
	struct tn_handle *handle = NULL;

	if (2 * pool->count < pool->capacity || !grow_pool(pool)) {
		struct tn_handle **slot = pool_slot(pool, string);

		if (!*slot && (*slot = tn_handle_add(heap, string, TND_INTERNED, NULL)))
			pool->count++;
		handle = *slot;
	}
	tn_unlock(heap);
	return handle ? handle : tn_out_of_memory("intern pool", sizeof(*handle));
}

struct tn_string *tn_intern(struct tn_string *string)
{
	return string ? tn_handle_get(intern(string)) : NULL;
}

bool tn_is_interned(const struct tn_string *string)
{
	struct heap *heap = tn_lock();
	bool found = heap->interned.count &&
		     tn_handle_get(*pool_slot(&heap->interned, string)) == string;

	tn_unlock(heap);
	return found;
}

struct tn_string *tn_literal_(struct tn_handle **cache, const char *utf8, size_t bytes)
{
	struct tn_handle *handle = __atomic_load_n(cache, __ATOMIC_ACQUIRE);

	if (!handle) {
		struct tn_string *string = tn_string_from(utf8, bytes);

		handle = string ? intern(string) : NULL;
		PUBLISH(*cache, handle);
	}
	return tn_handle_get(handle);
}
