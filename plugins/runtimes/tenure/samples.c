/* Sampled allocations. Each has a copy of the top of its stack, which is unwound in place. */
#include "inspector/arch/x86_64.h"
#include "inspector/dwarf/debug_file.h"
#include "plugins/runtimes/tenure/tenure.h"

#define NS_PER_SECOND 1e9

static bool is_sample(const struct tnd_descriptor *d, u64 address)
{
	return (address - d->samples) / sizeof(struct tnd_sample) < d->sample_count &&
	       (address - d->samples) % sizeof(struct tnd_sample) == 0;
}

/* Missing handles are already reported with the roots, so this does not warn again. */
static void list_samples(struct heap *heap, struct samples *samples)
{
	const struct tnd_descriptor *d = descriptor_of(heap);
	struct cursor table =
		target_dumped(heap->target, d->handles,
			      MIN(d->handle_count, UINT32_MAX) * sizeof(struct tnd_handle));
	struct tnd_handle handle;

	samples->run_time = d->clock / NS_PER_SECOND;
	while (!heap->moving && cursor_read(&table, &handle, sizeof(handle))) {
		struct reader r = { heap->target };
		u64 time, interval;

		if (handle.kind != TND_SAMPLE || !is_sample(d, handle.link))
			continue;
		time = read_u64(&r, handle.link + offsetof(struct tnd_sample, time));
		interval = read_u64(&r, handle.link + offsetof(struct tnd_sample, interval));
		if (!r.failed && interval && time <= d->clock)
			vec_push(&samples->list,
				 (struct sample){ handle.object, handle.link, interval,
						  (d->clock - time) / NS_PER_SECOND });
	}
}

/* Replace @frame with its caller, unless that lies beyond the copy or in the C library. */
static bool step_within(struct target *target, struct frame *frame, u64 end)
{
	struct frame caller = {};
	struct debug_file *file;

	if (unwind_native(target, frame, &caller) != STACK_COMPLETE ||
	    !regs_has(&caller.regs, R_IP) || frame->cfa <= frame_sp(frame) || frame->cfa > end)
		return false;
	*frame = caller;
	file = debug_file_at(target, frame_site(frame));
	return file && !is_c_library(file);
}

static bool is_libtenures(const struct place *place)
{
	return place->function && starts_with(place->function, "tn_");
}

/* Returns the new count. The frames of libtenure come first, and are left out. */
static u32 add_places(struct target *target, const struct frame *frame, struct place *places,
		      u32 count)
{
	struct place found[MAX_PLACES] = {};
	u32 nr_found = frame_places(target, frame, found), first = 0;

	for (u32 i = 0; !count && i < nr_found; i++)
		if (is_libtenures(&found[i]))
			first = i + 1;
	while (first < nr_found && found[first].function && count < MAX_SAMPLE_PLACES)
		places[count++] = found[first++];
	return count;
}

static u32 describe_sample(struct heap *heap, const struct sample *sample, struct place *places)
{
	struct frame frame = { regs_unknown(heap->target->arch) };
	struct reader r = { heap->target };
	struct code_range code;
	u32 count = 0;

	frame_set_pc(&frame, read_u64(&r, sample->key + offsetof(struct tnd_sample, pc)));
	frame_set_sp(&frame, sample->key + offsetof(struct tnd_sample, stack));
	regs_load(&frame.regs, heap->target, R_BP,
		  sample->key + offsetof(struct tnd_sample, frame_pointer));
	/* Stop at a frame without a name, since it could be libtenure's or the program's. */
	while (count < MAX_SAMPLE_PLACES &&
	       step_within(heap->target, &frame, sample->key + sizeof(struct tnd_sample)) &&
	       code_find(heap->target, frame_site(&frame), &code) && code.name)
		count = add_places(heap->target, &frame, places, count);
	return count;
}

const struct sample_ops tenure_sample_ops = { list_samples, describe_sample };
