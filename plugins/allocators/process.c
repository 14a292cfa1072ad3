#include "plugins/allocators/process.h"

#include <signal.h>

#include "inspector/target/syscall.h"

#define WINDOW_SIZE (4 * MiB)
/* The kernel puts the brk heap at a random distance above the program. */
#define MAX_BRK_GAP (2 * GiB)

const u8 *window_move(struct window *window, u64 address, u64 size)
{
	struct cursor bytes = target_dumped(window->target, address, WINDOW_SIZE);

	if (bytes.len < size)
		return NULL;
	*window = (struct window){ window->target, address, bytes.len, bytes.data };
	return bytes.data;
}

/* The kernel lists anonymous huge pages as a file. */
static bool maps_a_file(const struct target *target, u64 address)
{
	const struct mapping *mapping = target_mapping(target, address);

	return mapping && !starts_with(mapping->module->path, "/anon_hugepage");
}

bool is_anonymous(const struct target *target, u64 address)
{
	return target_segment(target, address) && !maps_a_file(target, address);
}

void list_anonymous(const struct target *target, struct range_vec *known, struct range_vec *spans)
{
	struct range_vec files = {}, taken = {};

	vec_for_each(segment, &target->segments)
		if ((segment->flags & SEGMENT_WRITE) && segment->end < BIT(63))
			ranges_add(spans, segment->start, segment->end);
	vec_for_each(mapping, &target->mappings)
		if (maps_a_file(target, mapping->start))
			ranges_add(&files, mapping->start, mapping->end);
	ranges_merge(spans);
	ranges_merge(&files);
	ranges_merge(known);
	ranges_take(spans, &files, &taken);
	ranges_take(spans, known, &taken);
	vec_free(&files);
	vec_free(&taken);
}

void list_variables(struct target *target, struct module *module, bool with_bss,
		    struct range_vec *ranges)
{
	struct elf_image image;
	u64 end;

	if (!module)
		return;
	end = module->end;
	if (with_bss && module_elf_image(target, module, &image))
		end = MAX(end, elf_image_data(&image).end);
	for (size_t i = vec_upper_bound(&target->segments, end, module->start);
	     i < target->segments.len && target->segments.items[i].start < end; i++) {
		const struct segment *segment = &target->segments.items[i];

		if (segment->data && (segment->flags & SEGMENT_WRITE) && segment->end < BIT(63))
			ranges_add(ranges, ALIGN(MAX(segment->start, module->start), sizeof(u64)),
				   MIN(segment->end, end));
	}
	ranges_merge(ranges);
}

struct module *find_glibc(const struct target *target)
{
	vec_for_each(module, &target->modules)
		if (!strcmp((*module)->name, "libc.so.6") ||
		    starts_with((*module)->name, "libc-2."))
			return *module;
	return NULL;
}

struct range brk_window(struct target *target)
{
	struct module *program = module_main(target);
	struct elf_image image;
	struct range window;
	size_t next;

	if (!program || program->end >= BIT(62))
		return (struct range){};
	window = (struct range){ program->end, program->end + MAX_BRK_GAP };
	if (module_elf_image(target, program, &image) && elf_image_data(&image).end < window.end)
		window.start =
			MAX(window.start, ALIGN(elf_image_data(&image).end, target->page_size));
	next = vec_upper_bound(&target->mappings, end, program->end);
	if (next < target->mappings.len)
		window.end = MIN(window.end, target->mappings.items[next].start);
	return window;
}

bool died_of_fault(const struct target *target)
{
	int signal = target->crash.signal;

	return signal == SIGABRT || signal == SIGSEGV || signal == SIGBUS || signal == SIGILL;
}

bool runs_in_module(struct target *target, const struct module *module)
{
	vec_for_each(thread, &target->threads) {
		if (!thread->has_regs || thread_syscall(target, thread).stage == CALL_WAITING ||
		    (died_of_fault(target) && thread_has_crashed(target, thread)))
			continue;
		if (!module || module_at(target, thread->regs[target->arch->pc]) == module)
			return true;
	}
	return false;
}
