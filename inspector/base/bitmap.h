/* Bitmaps as arrays of u64. */
#ifndef BASE_BITMAP_H
#define BASE_BITMAP_H

#include "inspector/base/types.h"

static inline size_t bitmap_bytes(u64 bits)
{
	return (bits / 64 + 1) * sizeof(u64);
}

static inline bool test_bit(const u64 *map, u64 bit)
{
	return map[bit / 64] >> (bit % 64) & 1;
}

static inline void set_bit(u64 *map, u64 bit)
{
	map[bit / 64] |= BIT(bit % 64);
}

static inline void clear_bit(u64 *map, u64 bit)
{
	map[bit / 64] &= ~BIT(bit % 64);
}

#endif
