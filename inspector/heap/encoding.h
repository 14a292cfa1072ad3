/* How a runtime stores references, and the header that names an object's type. */
#ifndef HEAP_ENCODING_H
#define HEAP_ENCODING_H

#include "inspector/base/types.h"

enum ref_encoding {
	REF_WIDE,   /* 64-bit addresses */
	REF_NARROW, /* 32 bits: ref_base + (value << ref_shift), with 0 for null */
	REF_BIG64,  /* big-endian addresses; numbers are then big-endian too */
	REF_BIG32,
	REF_TAGGED, /* as REF_WIDE, but an odd word is an integer, shifted left by one */
	/* For a collector that moves objects while the program runs. These pass through resolve(). */
	REF_BARRIER64, /* value >> ref_shift, unless it has one of stale_bits */
	REF_BARRIER32, /* widened like REF_NARROW first */
};

struct encoding {
	/* An object's type key is the 64 bits at key_offset, >> key_shift, & key_mask. */
	u32 key_offset, key_shift;
	u64 key_mask;
	enum ref_encoding refs;
	u64 ref_base;
	u32 ref_shift;
	u32 alignment;	   /* of sizes; a power of two, at least 8 */
	u32 header_before; /* bytes of an object's header that precede its address */
	u32 hash_offset;   /* of a 32-bit identity hash, which is 0 until it is asked for; or 0 */

	/* The address at which the object of a reference lies now, or 0 for null. Safe from any thread. */
	u64 (*resolve)(void *barrier, u64 value);
	void *barrier;
	u64 stale_bits;
};

static __always_inline u64 ref_widen(const struct encoding *encoding, u32 narrow)
{
	return narrow ? encoding->ref_base + ((u64)narrow << encoding->ref_shift) : 0;
}

static __always_inline u32 ref_size(enum ref_encoding refs)
{
	return refs == REF_NARROW || refs == REF_BIG32 || refs == REF_BARRIER32 ? 4 : 8;
}

/* Whether @value, as ref_decode() gave it, is an integer in place of a reference. */
static __always_inline bool ref_is_integer(enum ref_encoding refs, u64 value)
{
	return refs == REF_TAGGED && (value & 1);
}

static __always_inline u64 ref_decode(const struct encoding *encoding, enum ref_encoding refs,
				      const u8 *p)
{
	u64 value;

	switch (refs) {
	case REF_WIDE:
	case REF_TAGGED:
		return load64(p);
	case REF_NARROW:
		return ref_widen(encoding, load32(p));
	case REF_BIG64:
		return __builtin_bswap64(load64(p));
	case REF_BARRIER64:
		value = load64(p);
		return value & encoding->stale_bits ? encoding->resolve(encoding->barrier, value)
						    : value >> encoding->ref_shift;
	case REF_BARRIER32:
		value = ref_widen(encoding, load32(p));
		return value ? encoding->resolve(encoding->barrier, value) : 0;
	default:
		return __builtin_bswap32(load32(p));
	}
}

static __always_inline u64 header_key(const struct encoding *encoding, const u8 *data)
{
	return load64(data + encoding->key_offset) >> encoding->key_shift & encoding->key_mask;
}

static inline bool is_big_endian(const struct encoding *encoding)
{
	return encoding->refs == REF_BIG64 || encoding->refs == REF_BIG32;
}

#endif
