/*
 * Wrappers of native memory that were dropped without being disposed. They are small, so no collection
 * is due, and until one comes their finalizers do not run.
 */
#include "inspector/base/bigmem.h"
#include "inspector/diagnosis/suspects.h"
#include "inspector/heap/scan.h"
#include "inspector/native/dead_chunks.h"

/* Any service has a few such wrappers, so require this many times the minimum size of a suspect. */
#define SIZE_FACTOR 4
#define MAX_LAYERS  5

struct climb {
	const struct heap *heap;
	const u64 *inner; /* a bitmap of positions */
	u64 from, last;
	struct u64_vec found;
};

static __always_inline void note_source(void *context, const struct object *object)
{
	((struct climb *)context)->from = object->type->elem_size ? 0 : object->address;
}

static __always_inline void note_reference(void *context, u64 target, u64 offset, u32 slot)
{
	struct climb *climb = context;
	u64 pos = map_pos(climb->heap->map, target);

	if (pos != NO_POS && test_bit(climb->inner, pos) && climb->from &&
	    climb->from != climb->last)
		vec_push(&climb->found, climb->last = climb->from);
}

/* The dead objects that refer to some of @objects. */
static void find_referrers(struct heap *heap, const struct u64_vec *objects, struct u64_vec *found)
{
	u64 *inner = big_alloc(bitmap_bytes(heap->map->nr_positions), 1, NULL);

	if (!inner)
		return;
	vec_for_each(address, objects)
		set_bit(inner, map_pos(heap->map, *address));
#pragma omp parallel for schedule(dynamic) if (heap_is_large(heap))
	for (u64 slice = 0; slice < heap_nr_slices(heap); slice++) {
		struct climb climb = { heap, inner };

		scan_slice(heap, slice, DEAD_OBJECTS, note_source, note_reference, &climb);
#pragma omp critical(referrers)
		vec_for_each(address, &climb.found)
			vec_push(found, *address);
		vec_free(&climb.found);
	}
	big_free(inner);
	vec_sort(found, compare_u64);
}

/* Replace @objects with those of one type that hold most of them, one each. False if there are none. */
static bool climb_one_layer(struct heap *heap, struct u64_vec *objects)
{
	struct u64_vec referrers = {};
	struct hashmap counts = {};
	struct type *best = NULL;
	struct object object;
	u64 most = objects->len / 2;

	find_referrers(heap, objects, &referrers);
	vec_for_each(address, &referrers) {
		object_at(heap, *address, &object);
		if (++*hashmap_slot(&counts, object.type->id) > most) {
			most++;
			best = object.type;
		}
	}
	if (best && most <= 2 * objects->len) {
		objects->len = 0;
		vec_for_each(address, &referrers)
			if (object_at(heap, *address, &object) && object.type == best)
				vec_push(objects, *address);
	}
	hashmap_free(&counts);
	vec_free(&referrers);
	return best && objects->len == most;
}

static bool add_sites(struct suspect *suspect, const struct object *wrapper)
{
	const struct library_type *known = known_wrapper(suspect->heap, wrapper);
	struct suspect before = *suspect;

	suspect->sites = (typeof(suspect->sites)){};
	suspect->nr_makers = 0;
	if (suspect_add_constructors(suspect, wrapper->type) ||
	    (known && suspect_add_making_calls(suspect, known->makers))) {
		vec_free(&before.sites);
		return true;
	}
	suspect->sites = before.sites;
	suspect->nr_makers = before.nr_makers;
	return false;
}

static bool share_namespace(struct heap *heap, struct type *a, struct type *b)
{
	const char *name = type_name(heap, a), *dot = strrchr(name, '.');

	return dot && !strncmp(name, type_name(heap, b), dot + 1 - name);
}

/*
 * A handle means little to the user, so find the wrapper around it that the program creates. Go
 * outwards only within one namespace: from a DeflateStream to a GZipStream, but not on to a
 * StreamWriter.
 */
static void find_wrappers(struct suspect *suspect, const struct undisposed *handles,
			  struct object *wrapper)
{
	struct heap *heap = suspect->heap;
	struct u64_vec objects = {};
	struct object outer;

	vec_for_each(address, &handles->objects)
		vec_push(&objects, *address);
	for (int layer = 0;
	     layer < MAX_LAYERS && objects.len && object_at(heap, objects.items[0], &outer);
	     layer++) {
		bool was_made = suspect->sites.len;

		if ((layer && type_is_programs(heap, outer.type)) ||
		    (was_made && !share_namespace(heap, wrapper->type, outer.type)))
			break;
		if (add_sites(suspect, &outer) || !was_made) {
			*wrapper = outer;
			suspect->count = objects.len;
		}
		if (type_is_programs(heap, outer.type) || !climb_one_layer(heap, &objects))
			break;
	}
	vec_free(&objects);
}

static bool find_undisposed(struct suspect *suspect)
{
	struct heap *heap = suspect->heap;
	const struct undisposed *largest;
	const struct dead_chunks *dead;
	struct object wrapper = {};

	if (!heap_has_native(heap) || !heap_knows_garbage(heap) ||
	    heap_dead_chunks(heap, &dead, NULL) || !dead->undisposed.len)
		return false;
	largest = dead->undisposed.items;
	if (largest->bytes / SIZE_FACTOR < suspect->least)
		return false;
	find_wrappers(suspect, largest, &wrapper);
	suspect->type = type_name(heap, wrapper.type);
	suspect->native = largest->bytes;
	suspect->title = "Not disposed";
	suspect->what =
		suspect_text(suspect, "%s %s garbage, but still own%s %s of native memory",
			     suspect_culprits(suspect), suspect->count == 1 ? "is" : "are",
			     suspect->count == 1 ? "s" : "", format_bytes(largest->bytes).text);
	suspect_add_evidence(
		suspect,
		"Their memory is freed only when they are collected, and the collector does not count it.");
	suspect_add_residency(suspect, &largest->residency);
	suspect->fix = wrapper_fix(suspect, &wrapper);
	suspect->command = "native";
	return true;
}

static const struct leak_ops undisposed_leak = {
	.name = "undisposed",
	.find = find_undisposed,
};
REGISTER_LEAK(undisposed_leak);
