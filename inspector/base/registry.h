/*
 * Ops tables register themselves in a linker section, as the kernel's initcalls do, so adding a
 * format, runtime or command means adding a file. They come in link order, and those of plugins last.
 */
#ifndef BASE_REGISTRY_H
#define BASE_REGISTRY_H

#define __own_section __attribute__((weak, visibility("hidden")))

/* Declares the registry of `struct @kind`. The program and each plugin have a section of their own. */
#define DECLARE_REGISTRY(kind)                                          \
	extern const struct kind *const __start_##kind[] __own_section; \
	extern const struct kind *const __stop_##kind[] __own_section

#define REGISTER(kind, ops)                                                                      \
	static const struct kind *const registered_##ops __attribute__((used, section(#kind))) = \
		&ops

/* An array of pointers to ops tables. */
struct registry_section {
	const void *start, *stop;
};

#define REGISTRY_SECTION(kind)                \
	{                                     \
		__start_##kind, __stop_##kind \
	}

/* Have a plugin's @section follow the program's, which begins at @registry. */
void registry_extend(const void *registry, struct registry_section section);
/* The entry after @at, or with NULL the first; NULL at the end. */
const void *registry_next(struct registry_section own, const void *at);

/* Declares @ops, a pointer to each registered `struct @kind` in turn. */
#define registry_for_each(ops, kind)                                                               \
	for (const struct kind *ops, *const *ops##_at = NULL;                                      \
	     (ops##_at =                                                                           \
		      registry_next((struct registry_section)REGISTRY_SECTION(kind), ops##_at)) && \
	     (ops = *ops##_at);)

#endif
