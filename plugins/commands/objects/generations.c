#include "inspector/stats/old_to_young.h"
#include "inspector/stats/usage.h"
#include "plugins/commands/common/shared.h"

#define NR_AGES 64

static void sum_pinned(struct heap *heap, const struct space_usage *usage, u64 *pinned)
{
	struct hashmap seen = {};
	struct object object;

	vec_for_each(hold, &heap->roots.holds) {
		if (!(hold->flags & HOLD_PINNED) || (*hashmap_slot(&seen, hold->pos))++)
			continue;
		object_load(heap, hold->pos, &object);
		pinned[object_space(heap, &object) - heap->objects.spaces.items] += object.size;
	}
	for (size_t i = 0; i < heap->objects.spaces.len; i++)
		if (heap->objects.spaces.items[i].flags & SPACE_PINNED)
			pinned[i] = usage[i].used;
	hashmap_free(&seen);
}

static void show_spaces(struct doc *doc, struct heap *heap, const struct space_usage *usage)
{
	static const struct doc_column columns[] = {
		{ "name", "Space" },
		{ "generation" },
		{ "objects", "Objects" },
		{ "used", "Used" },
		{ "live", "Live" },
		{ "garbage", "Garbage" },
		{ "free", "Free" },
		{ "pinned", "Pinned" },
		{ "from_older", "References from older" },
	};
	bool traced = !heap->moving, has_memory = heap_is_in_place(heap);
	u64 pinned[MAX_SPACES] = {}, from_older[MAX_SPACES] = {};

	if (traced && has_memory) {
		sum_pinned(heap, usage, pinned);
		heap_old_to_young(heap, from_older);
	}
	doc_table(doc, "spaces", NULL, columns);
	for (size_t i = 0; i < heap->objects.spaces.len; i++) {
		const struct space *space = &heap->objects.spaces.items[i];

		doc_row(doc, doc_text(space->name),
			doc_if(space->generation >= 0, doc_integer(space->generation)),
			doc_count(usage[i].objects), doc_bytes(usage[i].used),
			doc_if(traced, doc_bytes(usage[i].live)),
			doc_if(heap_knows_garbage(heap), doc_bytes(usage[i].used - usage[i].live)),
			doc_if(has_memory, doc_bytes(usage[i].free)),
			doc_if(traced && has_memory, doc_bytes(pinned[i])),
			doc_if(traced && has_memory, doc_count(from_older[i])));
	}
	doc_close(doc);
}

struct age_row {
	u64 objects, bytes;
};

static void count_ages(const struct heap *heap, struct age_row *ages)
{
#pragma omp parallel for schedule(dynamic) if (heap_is_large(heap))
	for (size_t i = 0; i < heap->objects.regions.len; i++) {
		const struct region *region = &heap->objects.regions.items[i];
		struct age_row own[NR_AGES] = {};
		struct object object;

		if (!(heap->objects.spaces.items[region->space].flags & SPACE_AGED))
			continue;
		for_each_object_in(object, objects_in_region(heap, region, LIVE_OBJECTS)) {
			int age = heap->runtime.ops->object_age(heap, &object);

			if (age >= 0) {
				own[MIN(age, NR_AGES - 1)].objects++;
				own[MIN(age, NR_AGES - 1)].bytes += object.size;
			}
		}
#pragma omp critical(ages)
		for (int age = 0; age < NR_AGES; age++) {
			ages[age].objects += own[age].objects;
			ages[age].bytes += own[age].bytes;
		}
	}
}

static void show_ages(struct doc *doc, const struct heap *heap)
{
	static const struct doc_column columns[] = {
		{ "age", "Age" },
		{ "objects", "Live objects" },
		{ "bytes", "Bytes" },
	};
	struct age_row ages[NR_AGES] = {};
	bool known = heap->runtime.tenuring_age > 0;
	u64 promoted = 0, younger = 0;

	if (!heap->runtime.ops->object_age || heap->moving) {
		doc_field(doc, "ages", NULL, doc_null());
		doc_field(doc, "tenuring_age", NULL, doc_null());
		doc_field(doc, "next_promoted", NULL, doc_null());
		return;
	}
	count_ages(heap, ages);
	doc_table(doc, "ages", NULL, columns);
	for (int age = 0; age < NR_AGES; age++) {
		if (ages[age].objects)
			doc_row(doc, doc_count(age), doc_count(ages[age].objects),
				doc_bytes(ages[age].bytes));
		if (age >= heap->runtime.tenuring_age)
			promoted += ages[age].bytes;
		else
			younger += ages[age].bytes;
	}
	if (heap->runtime.survivor_room && younger > heap->runtime.survivor_room)
		promoted += younger - heap->runtime.survivor_room;
	doc_close(doc);
	doc_say(doc, DOC_PLAIN, "%s", "");
	doc_field(doc, "tenuring_age", "Promoted at age",
		  doc_if(known, doc_count(heap->runtime.tenuring_age)));
	doc_field(doc, "next_promoted", "The next minor collection would promote",
		  doc_if(known, doc_bytes(promoted)));
}

int show_generations(struct doc *doc, struct heap *heap, struct error *err)
{
	struct space_usage usage[MAX_SPACES];
	int ret = heap_space_usage(heap, !heap->moving, usage, err);

	if (ret)
		return ret;
	show_spaces(doc, heap, usage);
	show_ages(doc, heap);
	return 0;
}

static int generations_run(struct request *request, struct doc *doc, struct error *err)
{
	struct heap *heap;
	int ret = request_heap(request, &heap, err);

	return ret ? ret : show_generations(doc, heap, err);
}

static const struct command_ops generations_command = {
	.name = "generations",
	.summary = "How are live objects, garbage and free space spread over the spaces?",
	.help = "Free space is committed memory that holds no object. The references from older\n"
		"generations are what a young collection must follow. Where objects have ages,\n"
		"the live ones are counted by age; those that have reached the tenuring age are\n"
		"promoted by the next minor collection, and so are those that the survivor space\n"
		"has no room for.",
	.run = generations_run,
};
REGISTER_COMMAND(generations_command);
