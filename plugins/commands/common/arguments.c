#include "plugins/commands/common/arguments.h"

#include <ctype.h>

#include "inspector/heap/type_names.h"

/* "Face" and "Add" are hexadecimal too, so an address must have a digit in it. */
bool argument_is_address(const char *text)
{
	u64 address;

	return parse_address(text, &address) && strpbrk(text, "0123456789") &&
	       (isdigit((u8)*text) || strlen(text) >= 8);
}

int argument_object(struct heap *heap, const char *text, struct object *object, struct error *err)
{
	const struct region *region;
	u64 address;

	if (!parse_address(text, &address))
		return error_set(
			err, -EUSAGE,
			"'%s' is not an address; give one in hexadecimal, as 'objects' prints them",
			text);
	if (object_containing(heap, address, object))
		return 0;
	region = heap_region_at(heap, address);
	if (!region)
		return error_set(err, -EFAULT,
				 "there is no object at %#" PRIx64
				 " in '%s'; 'heapscope objects' lists addresses",
				 address, heap->target->name);
	return error_set(err, -EFAULT, "there is no object at %#" PRIx64 ": it lies in %s of %s",
			 address, region->unread ? "free, missing or damaged memory" : "free space",
			 heap->objects.spaces.items[region->space].name);
}

int argument_types(struct heap *heap, const char *text, bool **selected, struct error *err)
{
	struct strbuf name_as_stored = {};
	VEC(enum name_fit) fits = {};
	enum name_fit best = FIT_NONE;

	strbuf_add_unescaped(&name_as_stored, text);
	text = strbuf_keep(&name_as_stored, &heap->arena);
	/* Naming a type may add others, so this is no vec_for_each(). */
	for (size_t id = 0; id < heap->types.list.len; id++) {
		struct type *type = heap->types.list.items[id];

		vec_push(&fits, type->count ? name_fit(type_name(heap, type), text) : FIT_NONE);
		best = MAX(best, vec_last(&fits));
	}
	if (best != FIT_NONE) {
		*selected = xcalloc(fits.len, sizeof(**selected));
		for (size_t id = 0; id < fits.len; id++)
			(*selected)[id] = fits.items[id] == best;
	}
	vec_free(&fits);
	if (best == FIT_NONE)
		return error_set(
			err, -ESRCH,
			"no object in '%s' has a type like '%s'; 'heapscope types' lists them",
			heap->target->name, text);
	return 0;
}

int option_filter(const struct request *request, enum object_filter *filter, struct error *err)
{
	bool live = option_given(request, "live"), dead = option_given(request, "dead");

	if (live && dead)
		return error_set(err, -EUSAGE, "--live and --dead exclude each other");
	if (dead && option_given(request, "retained"))
		return error_set(
			err, -EUSAGE,
			"--dead and --retained exclude each other: garbage retains nothing");
	*filter = live ? LIVE_OBJECTS : dead ? DEAD_OBJECTS : ALL_OBJECTS;
	return 0;
}

int prepare_filter(struct heap *heap, enum object_filter filter, struct error *err)
{
	int ret = filter == ALL_OBJECTS ? 0 : heap_mark(heap, err);

	if (!ret && filter == DEAD_OBJECTS && !heap_knows_garbage(heap))
		return error_set(
			err, -EPARTIAL,
			"garbage cannot be identified, because roots or references are missing");
	return ret;
}
