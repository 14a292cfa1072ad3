/* Conservative roots: stacks, registers, globals and thread-locals. */
#include <cpuid.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/roots/roots.h"

#define RED_ZONE	  128
#define GENERAL_REGISTERS 15 /* gregs before rsp */

/* The kernel saves vector registers in the layout of XSAVE. */
#define XSAVE_XMM	160
#define XSAVE_XMM_SIZE	256
#define XSAVE_MAGIC_AT	464
#define XSAVE_MAGIC	0x46505853
#define XSAVE_IN_USE_AT 512
#define XSAVE_LEAF	0xd
/* The rest of ymm, the masks (gcc spills to them), the rest of zmm, zmm16 on, and r16 on. */
#define XSAVE_VECTORS (1 << 2 | 1 << 5 | 1 << 6 | 1 << 7 | 1 << 19)
#define XSAVE_PARTS   20

/* An entry of glibc's vector of thread-local blocks. Entry -1 holds the vector's length. */
struct dtv_entry {
	uintptr_t value, unused;
};

#define DTV_UNALLOCATED UINTPTR_MAX

static int add_range(struct world *world, enum tnd_range_kind kind,
		     const struct stopped_thread *thread, uintptr_t start, uintptr_t end)
{
	struct tnd_range range = { start, end, kind, thread ? thread->tid : 0,
				   thread ? thread->thread_pointer : 0 };

	if (kind == TND_REGISTERS || kind == TND_VECTORS)
		return tn_add_range(world, range);
	return tn_add_readable(world, range);
}

/* The end of the signal stack, if the thread is on it. That may lie inside its own stack. */
static uintptr_t signal_stack_end(const struct stopped_thread *thread)
{
	const stack_t *stack = thread->context ? &thread->context->uc_stack : NULL;

	if (!stack || thread->sp - (uintptr_t)stack->ss_sp >= stack->ss_size)
		return 0;
	return (uintptr_t)stack->ss_sp + stack->ss_size;
}

static bool on_own_stack(const struct stopped_thread *thread)
{
	return thread->sp >= thread->stack->low && thread->sp < thread->stack->high &&
	       !signal_stack_end(thread) && !thread->coroutine_end;
}

/* The end of the stack that a thread is running on, when that is not its own stack. */
static uintptr_t other_stack_end(const struct stopped_thread *thread)
{
	uintptr_t known = signal_stack_end(thread) ?: thread->coroutine_end;

	if (known)
		return known;
	/* Guard pages cut a thread's own stack into several mappings. */
	return thread->stack->low - thread->sp <= TND_STACK_REACH ? thread->stack->low
								  : thread->foreign_end;
}

/* Another thread's stack ends with its control block; the first thread's lies elsewhere. */
static void note_mapping(struct world *world, uintptr_t start, uintptr_t end)
{
	for_each_thread(world, thread) {
		bool first = thread->thread_pointer == world->first_thread;
		uintptr_t anchor = first ? tn_descriptor.first_stack : thread->thread_pointer;

		if (anchor >= start && anchor < end)
			*thread->stack = (struct stack_bounds){
				start, first ? anchor : MIN(end, anchor + TND_TCB_SIZE)
			};
		if (thread->sp >= start && thread->sp < end)
			thread->foreign_end = end;
	}
}

/* Uses thread-self, because /proc/self/maps is empty once the main thread has exited. */
static int read_mappings(struct world *world)
{
	int fd = open("/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
	char text[2 * KIB], line[2 * sizeof("0123456789abcdef")];
	size_t column = 0;
	ssize_t length;

	if (fd < 0)
		return -errno;
	while ((length = read(fd, text, sizeof(text))) > 0) {
		for (ssize_t i = 0; i < length; i++) {
			uintptr_t start;
			char *dash;

			if (text[i] != '\n') {
				if (column < sizeof(line) - 1)
					line[column++] = text[i];
				continue;
			}
			line[column] = '\0';
			column = 0;
			start = strtoul(line, &dash, 16);
			note_mapping(world, start, strtoul(dash + 1, NULL, 16));
		}
	}
	close(fd);
	return length ? -EIO : 0;
}

static int add_vectors(struct world *world, const struct stopped_thread *thread)
{
	static struct {
		unsigned int size, offset;
	} parts[XSAVE_PARTS]; /* cached, since a hypervisor traps cpuid */
	uintptr_t area = (uintptr_t)thread->context->uc_mcontext.fpregs;
	unsigned int unused[2];
	uint64_t in_use = 0;
	int ret;

	if (!area)
		return 0;
	ret = add_range(world, TND_VECTORS, thread, area + XSAVE_XMM,
			area + XSAVE_XMM + XSAVE_XMM_SIZE);
	if (*(uint32_t *)(area + XSAVE_MAGIC_AT) == XSAVE_MAGIC)
		in_use = *(uint64_t *)(area + XSAVE_IN_USE_AT) & XSAVE_VECTORS;
	for (; in_use && !ret; in_use &= in_use - 1) {
		int i = __builtin_ctzl(in_use);

		if (!parts[i].size)
			__cpuid_count(XSAVE_LEAF, i, parts[i].size, parts[i].offset, unused[0],
				      unused[1]);
		ret = add_range(world, TND_VECTORS, thread, area + parts[i].offset,
				area + parts[i].offset + parts[i].size);
	}
	return ret;
}

static int add_thread(struct world *world, const struct stopped_thread *thread)
{
	const struct stack_bounds *stack = thread->stack;
	uintptr_t sp = thread->sp;

	/*
	 * If the stack was not found in the mappings, skip the collection rather than miss roots.
	 */
	if (!stack->high || (!on_own_stack(thread) && !thread->foreign_end))
		return -EAGAIN;
	/* Other threads have their static TLS inside their stack mappings. */
	if (thread->thread_pointer == world->first_thread &&
	    add_range(world, TND_THREAD_LOCALS, thread,
		      thread->thread_pointer - tn_descriptor.static_tls_size,
		      thread->thread_pointer))
		return -ENOMEM;
	if (thread->context) {
		uintptr_t registers = (uintptr_t)thread->context->uc_mcontext.gregs;

		if (add_range(world, TND_REGISTERS, thread, registers,
			      registers + GENERAL_REGISTERS * WORD) ||
		    add_vectors(world, thread))
			return -ENOMEM;
		sp -= RED_ZONE;
	}
	if (on_own_stack(thread))
		return add_range(world, TND_STACK, thread, sp, stack->high);
	/* On a signal or coroutine stack. The sp in its own stack is unknown, so scan all of it. */
	if (add_range(world, TND_STACK, thread, sp, other_stack_end(thread)))
		return -ENOMEM;
	return add_range(world, TND_STACK, thread, stack->low, stack->high);
}

/*
 * A dlopen()ed library that uses the initial-exec model or TLS descriptors gets spare room in
 * static TLS, and no entry in the DTV. The sanitizers ask glibc for its size in the same way.
 */
size_t tn_static_tls_size(void)
{
	void (*get)(size_t * size, size_t * alignment) =
		dlsym(RTLD_DEFAULT, "_dl_get_tls_static_info");
	const uint32_t *control_block = dlsym(RTLD_DEFAULT, "_thread_db_sizeof_pthread");
	size_t size = 0, alignment;

	dlerror();
	if (get)
		get(&size, &alignment);
	return size - MIN(size, control_block ? *control_block : TND_TCB_SIZE);
}

static int add_thread_locals(struct world *world, size_t module, size_t size)
{
	for_each_thread(world, thread) {
		const struct dtv_entry *dtv = ((struct dtv_entry **)thread->thread_pointer)[1];
		uintptr_t start = module <= dtv[-1].value ? dtv[module].value : 0;

		if (start && start != DTV_UNALLOCATED &&
		    add_range(world, TND_THREAD_LOCALS, thread, start, start + size))
			return -ENOMEM;
	}
	return 0;
}

/* The descriptor points at the large object heap, but is no root. */
static int add_globals(struct world *world, uintptr_t start, uintptr_t end)
{
	uintptr_t descriptor = (uintptr_t)&tn_descriptor;

	if (descriptor >= start && descriptor < end) {
		if (add_range(world, TND_GLOBALS, NULL, start, descriptor))
			return -ENOMEM;
		start = descriptor + sizeof(tn_descriptor);
	}
	return add_range(world, TND_GLOBALS, NULL, start, end);
}

static int note_segments(struct dl_phdr_info *module, size_t size, void *arg)
{
	struct world *world = arg;

	for (size_t i = 0; i < module->dlpi_phnum; i++) {
		const Elf64_Phdr *header = &module->dlpi_phdr[i];
		struct tnd_segment segment = { .size = header->p_memsz }, *entry;

		if (header->p_type == PT_LOAD && header->p_flags & PF_W)
			segment.start = module->dlpi_addr + header->p_vaddr;
		else if (header->p_type == PT_TLS && module->dlpi_tls_modid)
			segment.tls_module = module->dlpi_tls_modid;
		else
			continue;
		entry = tn_arena_push(&world->segments, sizeof(*entry));
		if (!entry)
			return -ENOMEM;
		*entry = segment;
	}
	return 0;
}

static int count_changes(struct dl_phdr_info *module, size_t size, void *changes)
{
	*(uint64_t *)changes = 1 + module->dlpi_adds + module->dlpi_subs;
	return 1;
}

int tn_list_segments(struct world *world)
{
	uint64_t changes = 0;
	int ret;

	dl_iterate_phdr(count_changes, &changes);
	if (changes == world->loader_changes)
		return 0;
	PUBLISH(tn_descriptor.state, TND_MOVING);
	world->segments.used = 0;
	ret = dl_iterate_phdr(note_segments, world);
	world->loader_changes = ret ? 0 : changes;
	tn_descriptor.segment_count = world->segments.used / sizeof(struct tnd_segment);
	PUBLISH(tn_descriptor.state, TND_RUNNING);
	return ret;
}

static int add_segment(struct world *world, const struct tnd_segment *segment)
{
	if (segment->tls_module)
		return add_thread_locals(world, segment->tls_module, segment->size);
	return add_globals(world, segment->start, segment->start + segment->size);
}

int tn_list_roots(struct world *world)
{
	bool bounds_known = true, all_placed = true;
	int ret = tn_list_segments(world);

	world->ranges.used = world->root_bytes = 0;
	tn_find_running_coroutines(world);
	for_each_thread(world, thread) {
		if (thread->tid == world->first_tid)
			world->first_thread = thread->thread_pointer;
		bounds_known &= on_own_stack(thread);
	}
	if (!ret && !bounds_known)
		ret = read_mappings(world);
	for_each_thread(world, thread) {
		ret = ret ? ret : add_thread(world, thread);
		/* A thread on an unknown stack may have left a coroutine without saving its sp. */
		all_placed &= on_own_stack(thread) || thread->coroutine_end;
	}
	ret = ret ? ret : tn_add_coroutines(world, !all_placed);
	ret = ret ? ret : tn_add_fake_frames(world);
	ret = ret ? ret : tn_add_control_blocks(world);
	arena_for_each(&world->segments, struct tnd_segment, segment)
		ret = ret ? ret : add_segment(world, segment);
	tn_descriptor.range_count = world->ranges.used / sizeof(struct tnd_range);
	return ret;
}
