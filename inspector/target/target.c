#include "inspector/target/target.h"

#include "inspector/target/module.h"

#define MIN_PAGE_SIZE (4 * KiB)
#define MAX_PAGE_SIZE (64 * KiB)

/* The smallest address space that Linux gives a process on arm64. */
#define MIN_ADDRESS_BITS 36

#define SIGINFO_SIGNAL	0
#define SIGINFO_CODE	8
#define SIGINFO_ADDRESS 16

void thread_set_regs(struct thread *thread, const struct arch *arch, struct cursor set)
{
	const struct regset_layout *layout = &arch->regsets;
	const u8 *words = cursor_take(&set, layout->general_size);

	if (!words)
		return;
	for (u32 reg = 0; reg < arch->nr_regs; reg++)
		thread->regs[reg] = load64(words + layout->words[reg] * sizeof(u64));
	if (!layout->extras[EXTRA_THREAD_POINTER].type)
		thread->thread_pointer = load64(words + layout->thread_pointer_word * sizeof(u64));
	thread->general_set = cursor_make(words, layout->general_size);
	thread->has_regs = true;
}

static u64 extra_value(const struct thread *thread, enum extra_set which)
{
	struct cursor set = thread->extra_sets[which];

	return set.len ? load64(set.data + set.len - sizeof(u64)) : 0;
}

void thread_set_extra(struct thread *thread, const struct arch *arch, u32 type, struct cursor set)
{
	for (enum extra_set which = 0; type && which < NR_EXTRA_SETS; which++) {
		u32 size = arch->regsets.extras[which].size;

		if (arch->regsets.extras[which].type != type || cursor_left(&set) < size)
			continue;
		thread->extra_sets[which] = cursor_sub(&set, size);
		if (which == EXTRA_THREAD_POINTER)
			thread->thread_pointer = extra_value(thread, which);
	}
}

struct cursor thread_vector_regs(const struct thread *thread, const struct arch *arch)
{
	struct cursor set = thread->vector_set;

	cursor_seek(&set, arch->regsets.vector_offset);
	return cursor_sub(&set, 2 * sizeof(u64) * arch->nr_vector_regs);
}

struct crash crash_from_siginfo(struct cursor siginfo)
{
	const u8 *info = cursor_take(&siginfo, SIGINFO_SIZE);

	if (!info)
		return (struct crash){};
	return (struct crash){ (s32)load32(info + SIGINFO_SIGNAL), (s32)load32(info + SIGINFO_CODE),
			       load64(info + SIGINFO_ADDRESS) };
}

struct target *target_create(const struct target_spec *spec)
{
	struct target *target = xcalloc(1, sizeof(*target));

	target->spec = *spec;
	target->root = spec->sysroot;
	target->arch = arch_of_host();
	target->page_size = target->arch->page_size;
	target->return_mask = UINT64_MAX;
	if (!spec->path)
		target->name = arena_printf(&target->arena, "process %d", spec->pid);
	else
		target->name = strcmp(spec->path, "-") ? spec->path : "standard input";
	return target;
}

void target_destroy(struct target *target)
{
	if (!target)
		return;
	for (size_t i = target->cleanups.len; i--;)
		target->cleanups.items[i].run(target->cleanups.items[i].data);
	vec_for_each(module, &target->modules)
		module_close(*module);
	mapped_file_close(&target->file);
	vec_free(&target->cleanups);
	vec_free(&target->segments);
	vec_free(&target->mappings);
	vec_free(&target->modules);
	vec_free(&target->threads);
	vec_free(&target->companions);
	warnings_free(&target->warnings);
	arena_free(&target->arena);
	free(target);
}

void target_on_destroy(struct target *target, void (*run)(void *data), void *data)
{
	vec_push(&target->cleanups, (struct target_cleanup){ run, data });
}

void target_add_segment(struct target *target, u64 start, u64 end, const u8 *data, u32 flags)
{
	if (start < end)
		vec_push(&target->segments, (struct segment){ start, end, data, flags });
}

void target_add_mapping(struct target *target, u64 start, u64 end, u64 offset, const char *path)
{
	struct mapping mapping = { start, end, offset };

	if (start >= end)
		return;
	mapping.module = module_create(target, path);
	vec_push(&target->mappings, mapping);
}

/* Where segments overlap, the earlier one keeps its bytes. */
static void trim_overlaps(struct target *target)
{
	size_t kept = 0;
	u64 end = 0;

	vec_for_each(segment, &target->segments) {
		if (segment->end <= end)
			continue;
		if (segment->start < end) {
			if (segment->data)
				segment->data += end - segment->start;
			segment->start = end;
		}
		end = segment->end;
		target->segments.items[kept++] = *segment;
	}
	target->segments.len = kept;
}

static bool is_page_size(u64 size)
{
	return size >= MIN_PAGE_SIZE && size <= MAX_PAGE_SIZE && !(size & (size - 1));
}

/* createdump does not write the kernel's mask. The first stack lies at the top of the address space. */
static u64 find_return_mask(const struct target *target)
{
	u64 signature =
		target->threads.len ? extra_value(target->threads.items, EXTRA_SIGNATURE_MASK) : 0;
	u64 top = target_auxv(target, AT_PLATFORM);

	if (!target->arch->signs_returns)
		return UINT64_MAX;
	if (signature)
		return BIT(__builtin_ctzll(signature)) - 1;
	if (target->segments.len)
		top = MAX(top, vec_last(&target->segments).end - 1);
	return UINT64_MAX >> __builtin_clzll(top | BIT(MIN_ADDRESS_BITS - 1));
}

void target_seal(struct target *target)
{
	u64 stated = target_auxv(target, AT_PAGESZ);

	target->page_size = is_page_size(stated) ? stated : target->arch->page_size;
	vec_sort(&target->segments, compare_u64);
	vec_sort(&target->mappings, compare_u64);
	trim_overlaps(target);
	target->return_mask = find_return_mask(target);
	modules_group(target);
}

const struct segment *target_segment(const struct target *target, u64 address)
{
	size_t i = vec_upper_bound(&target->segments, start, address);

	return i && address < target->segments.items[i - 1].end ? &target->segments.items[i - 1]
								: NULL;
}

const struct mapping *target_mapping(const struct target *target, u64 address)
{
	size_t i = vec_upper_bound(&target->mappings, start, address);

	return i && address < target->mappings.items[i - 1].end ? &target->mappings.items[i - 1]
								: NULL;
}

u64 target_auxv(const struct target *target, u64 key)
{
	for (struct cursor auxv = target->auxv; cursor_left(&auxv);) {
		u64 found = cursor_u64(&auxv), value = cursor_u64(&auxv);

		if (found == key)
			return value;
	}
	return 0;
}

struct thread *target_thread(const struct target *target, u32 tid)
{
	vec_for_each(thread, &target->threads)
		if (thread->tid == tid)
			return thread;
	return NULL;
}

int target_require_arch(const struct target *target, const struct arch *arch, const char *runtime,
			struct error *err)
{
	if (target->arch == arch)
		return 0;
	return error_set(err, -ENOTSUP,
			 "'%s' is from %s, and %s is supported only on %s; dump the program there",
			 target->name, target->arch->name, runtime, arch->name);
}

struct cursor target_dumped(const struct target *target, u64 address, u64 max)
{
	const struct segment *segment = target_segment(target, address);
	const u8 *data;

	if (!segment || !segment->data)
		return cursor_make(NULL, 0);
	data = segment->data + (address - segment->start);
	while (segment->end - address < max && segment != &vec_last(&target->segments) &&
	       segment[1].start == segment->end &&
	       segment[1].data == data + (segment->end - address))
		segment++;
	return cursor_make(data, MIN(segment->end - address, max));
}

struct cursor target_view(struct target *target, u64 address, u64 max)
{
	struct cursor bytes = target_dumped(target, address, max);

	return bytes.failed ? module_view(target, address, max) : bytes;
}

struct cursor target_next_dumped(const struct target *target, struct range *range)
{
	size_t i = vec_upper_bound(&target->segments, end, range->start);
	struct cursor piece;

	while (i < target->segments.len && !target->segments.items[i].data &&
	       target->segments.items[i].end < range->end)
		i++;
	if (i < target->segments.len)
		range->start = MAX(range->start, target->segments.items[i].start);
	if (range->start >= range->end)
		return cursor_make(NULL, 0);
	piece = target_dumped(target, range->start, range->end - range->start);
	range->start += piece.len;
	return piece;
}

struct cursor target_search(const struct target *target, struct range *range, const void *bytes,
			    size_t size)
{
	struct cursor piece;

	while ((piece = target_next_dumped(target, range)).len) {
		const u8 *match = memmem(piece.data, piece.len, bytes, size);

		if (match) {
			piece = cursor_make(match, piece.data + piece.len - match);
			range->start -= piece.len - 1;
			break;
		}
	}
	return piece;
}

u64 target_dumped_bytes(const struct target *target, u64 start, u64 end)
{
	struct range rest = { start, end };
	u64 bytes = 0, piece;

	while ((piece = target_next_dumped(target, &rest).len))
		bytes += piece;
	return bytes;
}

bool target_read(struct target *target, u64 address, void *out, size_t size)
{
	for (size_t done = 0; done < size;) {
		struct cursor piece = target_view(target, address + done, size - done);

		if (!piece.len) {
			memset(out, 0, size);
			return false;
		}
		memcpy((u8 *)out + done, piece.data, piece.len);
		done += piece.len;
	}
	return true;
}

bool target_read_string(struct target *target, u64 address, char *out, size_t size)
{
	for (size_t done = 0; done < size;) {
		struct cursor piece = target_view(target, address + done, size - done);

		if (!piece.len)
			break;
		if (memccpy(out + done, piece.data, '\0', piece.len))
			return true;
		done += piece.len;
	}
	*out = '\0';
	return false;
}
