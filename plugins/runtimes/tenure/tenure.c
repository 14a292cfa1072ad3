/* Finding and checking the descriptor. */
#include "plugins/runtimes/tenure/tenure.h"
#include "inspector/heap/type_names.h"
#include "inspector/target/frame.h"
#include "inspector/target/module.h"

#include "inspector/arch/x86_64.h"

/* A descriptor with smaller blocks is damaged. */
#define MIN_BLOCK_SIZE (4 * KiB)
#define MAX_ADDRESS    BIT(57)
/* If the dump has no list of mapped files, segments up to this size are searched. */
#define MAX_BLIND_SEARCH (64 * MiB)

struct cursor tenure_array(struct heap *heap, u64 address, u64 count, size_t entry_size, u32 lacks,
			   const char *what)
{
	struct cursor array = {};

	if (count && count < MAX_ADDRESS / entry_size)
		array = target_dumped(heap->target, address, count * entry_size);
	array.len -= array.len % entry_size;
	if (array.len / entry_size < count)
		heap_lacks(heap, lacks, "the dump lacks all or part of %s", what);
	return array;
}

struct thread *tenure_thread(const struct heap *heap, u64 thread_pointer)
{
	vec_for_each(thread, &heap->target->threads)
		if (thread_pointer && thread->thread_pointer == thread_pointer)
			return thread;
	return NULL;
}

/* The real descriptor holds its own address, which a stray copy of the magic value does not. */
static u64 search_segment(const struct segment *segment)
{
	size_t size = segment->end - segment->start;
	size_t needed = offsetof(struct tnd_descriptor, state);

	for (size_t at = -segment->start % TND_ALIGNMENT; at + needed <= size;
	     at += TND_ALIGNMENT) {
		const u8 *data = segment->data + at;

		if (!memcmp(data, TND_MAGIC, TND_MAGIC_SIZE) &&
		    load64(data + offsetof(struct tnd_descriptor, self)) == segment->start + at)
			return segment->start + at;
	}
	return 0;
}

/* A memfd may be as large as a heap, so search it only if it holds an ELF image. */
static bool may_have_variables(struct target *target, const struct mapping *mapping)
{
	struct elf_image image;

	return mapping && (!starts_with(mapping->module->path, "/memfd:") ||
			   module_elf_image(target, mapping->module, &image));
}

static u64 find_descriptor(struct target *target)
{
	vec_for_each(segment, &target->segments) {
		u64 address;

		if (!segment->data || !(segment->flags & SEGMENT_WRITE))
			continue;
		if (target->mappings.len
			    ? !may_have_variables(target, target_mapping(target, segment->start))
			    : segment->end - segment->start > MAX_BLIND_SEARCH)
			continue;
		address = search_segment(segment);
		if (address)
			return address;
	}
	return 0;
}

static bool is_range(u64 start, u64 end)
{
	return start <= end && end < MAX_ADDRESS && start % sizeof(u64) == 0;
}

static bool is_sound(const struct tnd_descriptor *d)
{
	return d->size >= TND_MIN_SIZE && d->state <= TND_MOVING &&
	       d->block_size >= MIN_BLOCK_SIZE && !(d->block_size & (d->block_size - 1)) &&
	       d->block_stride >= sizeof(struct tnd_block) && d->promotion_age <= TND_MAX_AGE &&
	       d->static_tls_size <= UINT32_MAX && d->block_count < MAX_ADDRESS / d->block_size &&
	       d->heap_start < MAX_ADDRESS &&
	       is_range(d->heap_start, d->heap_start + d->block_count * d->block_size) &&
	       d->large_start >= d->heap_start + d->block_count * d->block_size &&
	       is_range(d->large_start, d->large_end) && is_range(d->tables_start, d->tables_end);
}

static int read_descriptor(struct target *target, struct tenure *tenure, struct error *err)
{
	struct reader r = { target };
	u32 version = read_u32(&r, tenure->address + offsetof(struct tnd_descriptor, version));
	u32 size = read_u32(&r, tenure->address + offsetof(struct tnd_descriptor, size));

	if (!version || version > TND_VERSION)
		return error_set(
			err, -ENOTSUP,
			"%s has libtenure descriptor version %u, and this heapscope supports versions 1 to %u; use the heapscope that came with that libtenure",
			target->name, version, TND_VERSION);
	if (!target_read(target, tenure->address, &tenure->descriptor,
			 MIN(size, sizeof(tenure->descriptor))) ||
	    !is_sound(&tenure->descriptor))
		return error_set(err, -EBADMSG,
				 "%s has a damaged libtenure descriptor at %#lx; take another dump",
				 target->name, tenure->address);
	tenure->descriptor.last_words[sizeof(tenure->descriptor.last_words) - 1] = '\0';
	return 0;
}

static void add_facts(struct heap *heap, const struct tnd_descriptor *d)
{
	heap_add_fact(heap, "heap_limit", "Heap limit",
		      d->heap_limit ? arena_strdup(&heap->arena, format_bytes(d->heap_limit).text)
				    : "none");
	heap_add_fact(heap, "collections", "Collections",
		      arena_printf(&heap->arena, "%lu minor, %lu major", d->minor_collections,
				   d->major_collections));
}

static struct encoding encoding_of(const struct tnd_descriptor *d)
{
	struct encoding encoding = { .key_mask = ~(u64)TND_HEADER_FLAGS,
				     .refs = REF_WIDE,
				     .alignment = sizeof(u64) };

	if (d->version > 1) {
		/* Without its flag, half of a forwarding address could look like a method table. */
		encoding.key_mask = (u32)encoding.key_mask | TND_FORWARDED;
		encoding.refs = REF_TAGGED;
		encoding.hash_offset = TND_HASH_OFFSET;
	}
	return encoding;
}

static int tenure_attach(struct heap *heap, struct error *err)
{
	u64 address = find_descriptor(heap->target);
	const struct tnd_descriptor *d;
	struct thread *finalizer;
	struct tenure *tenure;
	int ret;

	if (!address)
		return 0;
	tenure = heap->runtime.private = arena_alloc(&heap->arena, sizeof(*tenure));
	tenure->address = address;
	ret = target_require_arch(heap->target, &arch_x86_64, "libtenure", err)
		      ?: read_descriptor(heap->target, tenure, err);
	if (ret)
		return ret;
	d = &tenure->descriptor;
	heap->runtime.version = arena_printf(&heap->arena, "%u", d->version);
	heap->runtime.collector = "generational";
	heap->runtime.encoding = encoding_of(d);
	heap->runtime.tenuring_age = d->promotion_age;
	heap->runtime.motion_address = address + offsetof(struct tnd_descriptor, state);
	heap->runtime.motion_mask = TND_MOVING;
	if (d->state == TND_MOVING)
		heap_in_motion(heap);
	finalizer = tenure_thread(heap, d->finalizer_thread);
	if (finalizer)
		finalizer->role = "finalizer";
	add_facts(heap, d);
	return 1;
}

static bool tenure_explain_death(struct heap *heap, struct death *death)
{
	const struct tnd_descriptor *d = descriptor_of(heap);

	if (d->death == TND_ALIVE)
		return false;
	death->kind = d->death == TND_OUT_OF_MEMORY ? DEATH_OUT_OF_MEMORY : DEATH_FAIL_FAST;
	death->tid = d->death_tid;
	death->detail = d->last_words;
	return true;
}

static bool tenure_type_is_programs(struct heap *heap, struct type *type)
{
	return !app_is_given(heap);
}

static bool tenure_method_is_programs(struct heap *heap, const struct place *place)
{
	return place_is_in_executable(heap, place) && !starts_with(place->function, "tn_");
}

static const struct runtime_ops tenure_ops = {
	.name = "tenure",
	.producer = &header_producer,
	.type_is_programs = tenure_type_is_programs,
	.method_is_programs = tenure_method_is_programs,
	.attach = tenure_attach,
	.list_regions = tenure_list_regions,
	.list_memory = tenure_list_memory,
	.describe_type = tenure_describe_type,
	.name_type = tenure_name_type,
	.detail_type = tenure_detail_type,
	.list_roots = tenure_list_roots,
	.list_interned = tenure_list_interned,
	.list_finalizers = tenure_list_finalizers,
	.explain_death = tenure_explain_death,
	.is_filler = tenure_is_dead,
	.object_age = tenure_object_age,
	.motion = &tenure_motion_ops,
	.samples = &tenure_sample_ops,
	.skip_unknown = tenure_skip_forwarded,
};
REGISTER_RUNTIME(tenure_ops);
