/*
 * Arrays that grow with the heap. They come zeroed, on huge pages, and cost only the pages that are
 * touched. Once they would pass the budget, they are backed by scratch files, which the kernel can
 * write out instead of killing us. The budget belongs to the process, as its memory does.
 */
#ifndef BASE_BIGMEM_H
#define BASE_BIGMEM_H

#include "inspector/base/error.h"

/* NULL on failure, which is -ENOMEM to the caller. */
void *big_alloc(u64 count, size_t size, struct error *err);
/* The same, but on a scratch file unless @spare more bytes fit the budget. */
void *big_alloc_leaving(u64 bytes, u64 spare, struct error *err);
/* Grow @array, which may be NULL and may move. On failure it is left as it was. */
void *big_grow(void *array, u64 count, size_t size, struct error *err);
void big_free(void *array);

/* Keep the process's own memory under @bytes. By default the limit is what is available. */
void big_set_limit(u64 bytes);
/*
 * We run beside live process @pid, and may be able to get it killed. Leave it a quarter of what is
 * available; if that is unknown and no limit was set, put every large array on a scratch file.
 */
void big_share_with(int pid);

#endif
