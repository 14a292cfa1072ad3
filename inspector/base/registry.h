/*
 * Ops tables register themselves in a linker section, as the kernel's initcalls do, so adding a
 * format, runtime or command means adding a file. They come in link order.
 */
#ifndef BASE_REGISTRY_H
#define BASE_REGISTRY_H

/* Declares the registry of `struct @kind`. */
#define DECLARE_REGISTRY(kind)                                                  \
	extern const struct kind *const __start_##kind[] __attribute__((weak)); \
	extern const struct kind *const __stop_##kind[] __attribute__((weak))

#define REGISTER(kind, ops)                                                                      \
	static const struct kind *const registered_##ops __attribute__((used, section(#kind))) = \
		&ops

/* Declares @ops, a pointer to each registered `struct @kind` in turn. */
#define registry_for_each(ops, kind)                                    \
	for (const struct kind *ops, *const *ops##_at = __start_##kind; \
	     ops##_at != __stop_##kind && (ops = *ops##_at); ops##_at++)

#endif
