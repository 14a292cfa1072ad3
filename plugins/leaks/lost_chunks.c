/* Blocks from malloc that were never freed, and that nothing points to any more. */
#include "inspector/diagnosis/suspects.h"
#include "inspector/load/stack_roots.h"
#include "inspector/native/dead_chunks.h"
#include "inspector/target/accounting.h"
#include "inspector/unwind/unwind.h"

/* If roots are missing, one pointer may hold a whole structure, but not this many separate ones. */
#define MANY_HEADS	  100
#define MAX_OPEN_FILES	  BIT(20) /* Linux's default for fs.nr_open */
#define GROUPS_IN_VERDICT 2
/* A further group is mentioned if it has this part of the lost bytes. */
#define NOTABLE_SHARE 10

static const char *describe_group(struct suspect *suspect, const struct lost_group *group)
{
	struct strbuf text = {};

	strbuf_printf(&text, "%s ", group->count == 1 ? "one" : format_count(group->count).text);
	if (group->contents)
		strbuf_puts(&text, group->count == 1 ? "block with " : "blocks, each with ");
	describe_lost(&text, suspect->heap, group);
	return strbuf_keep(&text, &suspect->arena);
}

/* The group whose blocks point to the largest group: those are the ones that the program lost. */
static const struct lost_group *find_heads(const struct dead_chunks *dead)
{
	const struct lost_group *best = dead->lost.items;

	if (best->heads > best->count / 2)
		return NULL;
	vec_for_each(group, &dead->lost)
		if (group->heads > best->heads)
			best = group;
	return best == dead->lost.items || best->heads < MANY_OBJECTS ? NULL : best;
}

static void describe(struct suspect *suspect, const struct dead_chunks *dead)
{
	const struct lost_group *first = dead->lost.items, *heads = find_heads(dead);
	const char *groups = describe_group(suspect, first);

	for (size_t i = 1; i < MIN(dead->lost.len, GROUPS_IN_VERDICT); i++)
		if (first[i].bytes > dead->lost_bytes / NOTABLE_SHARE && first + i != heads)
			groups = suspect_text(suspect, "%s; and %s", groups,
					      describe_group(suspect, first + i));
	suspect->what =
		suspect_text(suspect, "%s%s from malloc is unreachable, and was never freed: %s",
			     suspect->heap->chunks->lacks_roots ? "up to " : "",
			     format_bytes(dead->lost_bytes).text, groups);
	if (heads)
		suspect_add_evidence(suspect,
				     suspect_text(suspect, "Other lost blocks point to them: %s.",
						  describe_group(suspect, heads)));
	if (first->holder || (heads && heads->holder))
		suspect_add_evidence(
			suspect,
			suspect_text(
				suspect,
				"Dead objects of the class %s, which has no finalizer, point to them.",
				type_name(suspect->heap, first->holder ?: heads->holder)));
}

/* The program's calls that allocate native memory. Returns the call that frees it, if all have one. */
static const char *find_allocations(struct suspect *suspect)
{
	const char *release = NULL;
	u32 kinds = 0;

	registry_for_each(library, library) {
		for (const struct library_type *known = library->types;
		     known < library->types + library->count; known++) {
			if ((known->traits & TRAIT_ALLOCATES) &&
			    suspect_add_making_calls(suspect, known->makers)) {
				release = known->release;
				kinds++;
			}
		}
	}
	/* A native library may just as well have allocated them. */
	suspect->site_is_guess = true;
	return kinds == 1 ? release : NULL;
}

/* A C program may leave the only pointer to each connection with the kernel, as its event's data. */
static bool may_be_in_epoll(struct heap *heap, u64 heads)
{
	const struct accounting *kernel = accounting_with_files(heap->target);
	u64 files = kernel ? kernel->files.len : MAX_OPEN_FILES;

	if (!heap_is_chunks(heap) || heads > files + MANY_OBJECTS)
		return false;
	vec_for_each(thread, &heap->target->threads) {
		const struct stack *stack = heap_stack(heap, thread);

		for (size_t i = 0; i < stack->frames.len; i++)
			if (strstr(frame_function(heap->target, &stack->frames.items[i]) ?: "",
				   "epoll_"))
				return true;
	}
	return false;
}

static bool find_lost_chunks(struct suspect *suspect)
{
	struct heap *heap = suspect->heap;
	const struct dead_chunks *dead;
	const char *release;
	u64 heads = 0;

	if (!heap->chunks || !heap_speaks_for_process(heap) ||
	    heap_dead_chunks(heap, &dead, NULL) || !dead->lost.len ||
	    dead->lost_bytes < suspect->least)
		return false;
	describe(suspect, dead);
	suspect->type = type_name(heap, dead->lost.items[0].type);
	suspect->count = dead->lost.items[0].count;
	*(heap_has_native(heap) ? &suspect->native : &suspect->retained) = dead->lost_bytes;
	suspect->counted_as = LOST_OWNER;
	suspect->is_garbage = true;
	suspect->command = "native";
	vec_for_each(group, &dead->lost)
		heads += group->heads;
	if (heads < MANY_OBJECTS && !heap->chunks->lacks_roots) {
		suspect->confidence = UNDECIDED;
		suspect_add_evidence(
			suspect,
			"A single pointer stored in an unrecognized form could still hold them.");
	} else if ((heap->chunks->lacks_roots || !heap_knows_garbage(heap)) && heads < MANY_HEADS) {
		suspect->confidence = UNDECIDED;
		suspect_add_evidence(
			suspect,
			"The dump lacks memory that may point to them; 'heapscope snapshot' saves it all.");
	} else if (heap->chunks->missing_words &&
		   heads < MANY_HEADS + heap->chunks->missing_words) {
		suspect->confidence = UNDECIDED;
		suspect_add_evidence(
			suspect,
			suspect_text(
				suspect,
				"The dump lacks variables of %s that may point to them; 'heapscope snapshot' saves them.",
				heap->chunks->missing_from));
	} else if (may_be_in_epoll(heap, heads)) {
		suspect->confidence = UNDECIDED;
		suspect_add_evidence(
			suspect,
			accounting_with_files(heap->target)
				? "The program has as many open files, and epoll may have a pointer for each."
				: "The program waits in epoll, which may have a pointer to each; 'heapscope snapshot' records how many files are open.");
	}
	suspect_add_residency(suspect, &dead->lost_residency);
	release = find_allocations(suspect);
	if (release)
		suspect->fix = suspect_text(
			suspect,
			"Always free each block, even on errors. If the program itself allocates them, free them with %s.",
			release);
	return true;
}

static const struct leak_ops lost_chunks_leak = {
	.name = "native-leak",
	.fix = "Find the native code that allocates such blocks, with a tool like heaptrack, and always free each one.",
	.find = find_lost_chunks,
};
REGISTER_LEAK(lost_chunks_leak);

static const char *describe_slot(struct suspect *suspect, u64 slot)
{
	struct object holder;

	if (object_containing(suspect->heap, slot, &holder)) {
		return suspect_text(suspect, "in the %s at %s",
				    type_name(suspect->heap, holder.type),
				    format_address(holder.address).text);
	}
	return suspect_text(suspect, "in a global variable at %s", format_address(slot).text);
}

/* They have no owner in the graph, and would otherwise go unmentioned. */
static bool find_disguised_chunks(struct suspect *suspect)
{
	struct heap *heap = suspect->heap;
	const struct dead_chunks *dead;

	if (!heap->chunks || !heap_speaks_for_process(heap) ||
	    heap_dead_chunks(heap, &dead, NULL) || !dead->disguised.count ||
	    dead->disguised.bytes < suspect->least)
		return false;
	suspect->what = suspect_text(
		suspect,
		"%s from malloc is held only by pointers that are tagged, unaligned or in an array of bytes",
		format_bytes(dead->disguised.bytes).text);
	suspect_add_evidence(suspect, suspect_text(suspect, "One of those pointers is %s.",
						   describe_slot(suspect, dead->disguised.slot)));
	suspect->type = type_name(heap, dead->disguised.type);
	suspect->count = dead->disguised.count;
	*(heap_has_native(heap) ? &suspect->native : &suspect->retained) = dead->disguised.bytes;
	suspect->counted_as = DISGUISED_OWNER;
	suspect->is_garbage = true;
	suspect->confidence = UNDECIDED;
	suspect->command = "native";
	return true;
}

static const struct leak_ops disguised_chunks_leak = {
	.name = "disguised-pointers",
	.fix = "Free the blocks that are no longer needed, or limit how many there are.",
	.find = find_disguised_chunks,
};
REGISTER_LEAK(disguised_chunks_leak);
