#include "inspector/base/registry.h"

#include "inspector/base/vec.h"

struct extension {
	const void *registry;
	struct registry_section section;
};

/* Plugins are loaded before any command runs, and stay until the process ends. */
static VEC(struct extension) extensions;

void registry_extend(const void *registry, struct registry_section section)
{
	vec_for_each(known, &extensions)
		if (known->section.start == section.start)
			return;
	if (section.start != section.stop)
		vec_push(&extensions, (struct extension){ registry, section });
}

static bool holds(struct registry_section section, const void *at)
{
	return (uintptr_t)at >= (uintptr_t)section.start && (uintptr_t)at < (uintptr_t)section.stop;
}

const void *registry_next(struct registry_section own, const void *at)
{
	const void *next = at ? (const void *const *)at + 1 : own.start;
	bool passed = !at || holds(own, at);

	if (passed && holds(own, next))
		return next;
	vec_for_each(extension, &extensions) {
		if (extension->registry != own.start)
			continue;
		if (passed)
			return extension->section.start;
		passed = holds(extension->section, at);
		if (passed && holds(extension->section, next))
			return next;
	}
	return NULL;
}
