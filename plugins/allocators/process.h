/* What all allocators ask about a process. */
#ifndef ALLOCATORS_PROCESS_H
#define ALLOCATORS_PROCESS_H

#include "inspector/target/allocator.h"
#include "inspector/target/module.h"

#define CAUSE_MISSING "the dump lacks the memory that follows"

/* Reads dumped memory, and is quick while the addresses are close together. Set only @target. */
struct window {
	const struct target *target;
	u64 start, size;
	const u8 *data;
};

const u8 *window_move(struct window *window, u64 address, u64 size);

/* The @size bytes at @address, at most a page; or NULL. */
static inline const u8 *window_at(struct window *window, u64 address, u64 size)
{
	u64 offset = address - window->start;

	if (likely(offset < window->size && size <= window->size - offset))
		return window->data + offset;
	return window_move(window, address, size);
}

/* The word at @address, or 0 if the dump lacks it. */
static inline u64 window_word(struct window *window, u64 address)
{
	const u8 *word = window_at(window, address, sizeof(u64));

	return word ? load64(word) : 0;
}

static inline bool is_page_multiple(const struct target *target, u64 size)
{
	return !(size & (target->page_size - 1));
}

/* Whether the dump lists @address as mapped, and not from a file. */
bool is_anonymous(const struct target *target, u64 address);
/* Append the writable anonymous memory, dumped or not, less @known. Both end up merged. */
void list_anonymous(const struct target *target, struct range_vec *known, struct range_vec *spans);
/* Append the dumped variables of @module, which may be NULL: .data, and .bss if @with_bss. */
void list_variables(struct target *target, struct module *module, bool with_bss,
		    struct range_vec *ranges);

/* glibc's shared library, or NULL. */
struct module *find_glibc(const struct target *target);
/* Where the memory from brk() can begin. It is empty if the program is unknown. */
struct range brk_window(struct target *target);

/* Whether a thread was stopped while it ran the code of @module, which may be NULL if unknown. */
bool runs_in_module(struct target *target, const struct module *module);
/* Whether the process aborted or faulted, as it does when malloc detects corruption. */
bool died_of_fault(const struct target *target);

#endif
