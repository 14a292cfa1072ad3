/* Growable arrays. A zeroed one is empty. Growing moves the items. */
#ifndef BASE_VEC_H
#define BASE_VEC_H

#include "inspector/base/alloc.h"

/* Use as `VEC(struct region) regions;`, or as `struct region_vec VEC_OF(struct region);`. */
#define VEC_OF(type)             \
	{                        \
		type *items;     \
		size_t len, cap; \
	}
#define VEC(type) struct VEC_OF(type)

struct u64_vec VEC_OF(u64);
struct u32_vec VEC_OF(u32);

/* Make room for @extra more items. */
#define vec_reserve(v, extra)                                                               \
	((v)->cap - (v)->len < (size_t)(extra) || !(v)->items                               \
		 ? (void)((v)->cap = (v)->len * 2 + (extra) + 8,                            \
			  (v)->items = xrealloc((v)->items, (v)->cap, sizeof(*(v)->items))) \
		 : (void)0)

/* Append an item, which may be a compound literal but must not refer to the vector. */
#define vec_push(v, ...) (vec_reserve(v, 1), (void)((v)->items[(v)->len++] = (__VA_ARGS__)))

#define vec_last(v) ((v)->items[(v)->len - 1])

/* Declares @p, a pointer to each item in turn. */
#define vec_for_each(p, v) \
	for (__auto_type p = (v)->items; (v)->len && p < (v)->items + (v)->len; p++)

#define vec_sort(v, compare) \
	((v)->len ? qsort((v)->items, (v)->len, sizeof(*(v)->items), compare) : (void)0)

#define vec_free(v) (free((v)->items), (v)->items = NULL, (void)((v)->len = (v)->cap = 0))

/* In a vector sorted by the u64 @member: the index of the first item whose member is above @key. */
#define vec_upper_bound(v, member, key)                        \
	upper_bound((v)->items, (v)->len, sizeof(*(v)->items), \
		    offsetof(typeof(*(v)->items), member), key)

static inline size_t upper_bound(const void *items, size_t len, size_t size, size_t offset, u64 key)
{
	size_t low = 0;

	while (low < len) {
		size_t middle = low + (len - low) / 2;

		if (load64((const u8 *)items + middle * size + offset) <= key)
			low = middle + 1;
		else
			len = middle;
	}
	return low;
}

/* Orders u64s, and structs whose first member is one. */
static inline int compare_u64(const void *a, const void *b)
{
	return COMPARE(load64(a), load64(b));
}

#endif
