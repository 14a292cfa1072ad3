/* Fixed-width integers and the small macros that every file uses. */
#ifndef BASE_TYPES_H
#define BASE_TYPES_H

#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <sys/cdefs.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;

#define KiB (UINT64_C(1) << 10)
#define MiB (UINT64_C(1) << 20)
#define GiB (UINT64_C(1) << 30)

#define __printf(a, b) __attribute__((format(printf, a, b)))
#define likely(x)      __builtin_expect(!!(x), 1)
#define unlikely(x)    __builtin_expect(!!(x), 0)

#define BIT(n)				(UINT64_C(1) << (n))
#define ARRAY_SIZE(a)			(sizeof(a) / sizeof((a)[0]))
#define ALIGN_DOWN(x, a)		((x) & ~((u64)(a)-1))
#define ALIGN(x, a)			ALIGN_DOWN((x) + (a)-1, a)
#define DIV_ROUND_UP(x, d)		(((x) + (d)-1) / (d))
#define container_of(ptr, type, member) ((type *)((char *)(ptr)-offsetof(type, member)))

/* These evaluate their arguments twice. */
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
/* Negative, zero or positive, as qsort() wants. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Little-endian loads at any alignment. */
#define DEFINE_LOAD(bits)                               \
	static inline u##bits load##bits(const void *p) \
	{                                               \
		u##bits value;                          \
                                                        \
		memcpy(&value, p, sizeof(value));       \
		return value;                           \
	}

DEFINE_LOAD(16)
DEFINE_LOAD(32)
DEFINE_LOAD(64)

static inline bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

static inline bool ends_with(const char *text, const char *suffix)
{
	size_t len = strlen(text), n = strlen(suffix);

	return len >= n && !strcmp(text + len - n, suffix);
}

#endif
