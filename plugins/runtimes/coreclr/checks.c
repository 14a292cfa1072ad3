/*
 * A wrong offset often reads a zero, which looks like "none" and silently loses roots. So each such
 * offset is checked against something that every process has. A thread that is starting or ending
 * may lack it, so most checks pass if one thread does.
 */
#include "plugins/runtimes/coreclr/checks.h"

#include "plugins/runtimes/coreclr/vm/roots.h"

/* All threads have the same layout, so the first ones are enough. */
#define MAX_TRIED_THREADS 256
/* The runtime's thread-local variables lie within this of each other. */
#define MAX_TLS_SIZE (64 * KiB)
/* How far from its expected offset the head of a thread's GCFrames is searched for. */
#define MAX_DRIFT 256

#define PE_MAGIC 0x5a4d /* "MZ" */

static u64 word_at(const struct clr *clr, u64 address)
{
	struct reader r = clr_reader(clr);

	return read_u64(&r, address);
}

static bool any_thread(struct clr *clr, bool (*test)(struct clr *, const struct clr_thread *))
{
	for (size_t i = 0; i < MIN(clr->threads.len, MAX_TRIED_THREADS); i++)
		if (clr->threads.items[i].tid && test(clr, &clr->threads.items[i]))
			return true;
	return false;
}

static bool is_dumped(struct clr *clr, const struct clr_thread *thread)
{
	return target_thread(clr->target, thread->tid);
}

static u64 top_frame(struct clr *clr, const struct clr_thread *thread)
{
	return word_at(clr, thread->address + clr->layout->stack.thread.top_frame);
}

static bool has_bad_mode(struct clr *clr, const struct clr_thread *thread)
{
	struct reader r = clr_reader(clr);

	return read_u32(&r, thread->address + clr->layout->thread.preemption_off) > 1;
}

static bool has_bad_context(struct clr *clr, const struct clr_thread *thread)
{
	return !thread->alloc_next != !thread->alloc_limit && !thread->cooperative &&
	       !clr->heap->moving;
}

/* From .NET 9 on, a thread's statics and its allocation context are both thread-local variables. */
static bool has_statics(struct clr *clr, const struct clr_thread *thread)
{
	u64 statics = word_at(clr, thread->address + clr->layout->thread.statics);
	u64 locals = word_at(clr, thread->address + clr->layout->thread.locals);

	return statics && statics != locals && statics - locals + MAX_TLS_SIZE < 2 * MAX_TLS_SIZE;
}

/* In .NET 8, a thread's statics are an array and its length. */
static bool has_bad_statics(struct clr *clr, const struct clr_thread *thread)
{
	u64 list = thread->address + clr->layout->thread.statics, array = word_at(clr, list);

	return array && !target_segment(clr->target, array);
}

static bool is_on_stack(struct clr *clr, const struct clr_thread *thread, u64 address)
{
	u64 base = word_at(clr, thread->address + clr->layout->stack.thread.stack_base);

	return address < base && target_dumped_bytes(clr->target, address, base) == base - address;
}

/* A thread that handles a signal may be on another stack, but its Frames are not. */
static bool has_stack(struct clr *clr, const struct clr_thread *thread)
{
	const struct thread *dumped = target_thread(clr->target, thread->tid);

	return dumped && (is_on_stack(clr, thread, thread_sp(clr->target, dumped)) ||
			  is_on_stack(clr, thread, top_frame(clr, thread)));
}

static bool is_gc_frame(struct clr *clr, const struct clr_thread *thread, u64 field)
{
	u64 frame = word_at(clr, field);

	return word_at(clr, frame + GC_FRAME_THREAD) == thread->address &&
	       is_on_stack(clr, thread, frame);
}

static bool has_gc_frame(struct clr *clr, const struct clr_thread *thread)
{
	return is_gc_frame(clr, thread, thread->address + clr->layout->stack.thread.gc_frames);
}

static bool has_gc_frame_nearby(struct clr *clr, const struct clr_thread *thread)
{
	u64 field = thread->address + clr->layout->stack.thread.gc_frames;

	for (u64 at = field - MAX_DRIFT; at < field + MAX_DRIFT; at += sizeof(u64))
		if (is_gc_frame(clr, thread, at))
			return true;
	return false;
}

/* A thread that appears to have ended is skipped, so it must not be running with Frames. */
static bool states_fit(struct clr *clr)
{
	struct reader r = clr_reader(clr);

	vec_for_each(thread, &clr->threads) {
		u32 tid = read_u32(&r, thread->address + clr->layout->thread.os_id);

		if (!thread->tid && tid && target_thread(clr->target, tid) &&
		    (thread->state == UINT32_MAX || top_frame(clr, thread) != NO_FRAME))
			return false;
	}
	return true;
}

static bool modes_fit(struct clr *clr)
{
	return !any_thread(clr, has_bad_mode);
}

static bool ids_fit(struct clr *clr)
{
	return any_thread(clr, is_dumped);
}

static bool contexts_fit(struct clr *clr)
{
	return !any_thread(clr, has_bad_context);
}

static bool thread_statics_fit(struct clr *clr)
{
	return clr->layout->table.by_module ? !any_thread(clr, has_bad_statics)
					    : any_thread(clr, has_statics);
}

static bool stacks_fit(struct clr *clr)
{
	return !ids_fit(clr) || clr->target->memory_cut || any_thread(clr, has_stack);
}

/* A process need not have any GCFrame. */
static bool gc_frames_fit(struct clr *clr)
{
	return any_thread(clr, has_gc_frame) || !any_thread(clr, has_gc_frame_nearby);
}

static struct clr_module *corelib(struct clr *clr)
{
	return clr_table_module(clr, clr->string_table);
}

static bool assemblies_fit(struct clr *clr)
{
	clr_list_modules(clr);
	vec_for_each(module, &clr->modules)
		if (*module == corelib(clr))
			return true;
	return false;
}

static bool images_fit(struct clr *clr)
{
	u64 base = corelib(clr)->base;
	struct cursor head = target_dumped(clr->target, base, sizeof(u16));

	return base && (head.failed || cursor_u16(&head) == PE_MAGIC);
}

static bool definitions_fit(struct clr *clr)
{
	vec_for_each(table, &clr_loaded(clr)->tables)
		if (*table == clr->string_table)
			return true;
	return false;
}

/* The core library has instantiated some generic struct before any of the program runs. */
static bool instantiations_fit(struct clr *clr)
{
	return clr_loaded(clr)->structs.entries.len;
}

/* System.String has a length, characters and a static field. Each FieldDesc points back to it. */
static bool fields_fit(struct clr *clr)
{
	struct reader r = clr_reader(clr);
	struct field_list fields;
	struct table string;

	table_read(clr, clr->string_table, &string);
	fields = table_fields(&r, clr, &string);
	for (u64 i = 0; i < fields.nr_instance + fields.nr_static; i++)
		if (word_at(clr, fields.address + i * FIELD_DESC_SIZE) != clr->string_table)
			return false;
	return fields.nr_instance == 2 && fields.nr_static;
}

/* Its first static field holds the empty string. */
static bool statics_fit(struct clr *clr)
{
	struct reader r = clr_reader(clr);
	struct field_list fields;
	struct table string;
	u64 slot;

	table_read(clr, clr->string_table, &string);
	fields = table_fields(&r, clr, &string);
	slot = statics_base(&r, clr, &string) +
	       field_desc_read(&r, statics_field_list(&r, clr, &string, &fields), 0).offset;
	return (word_at(clr, word_at(clr, slot)) & CLR_TABLE_MASK) == clr->string_table ||
	       clr->heap->moving;
}

/* Modules are numbered in the order in which they were loaded. */
static bool module_numbers_fit(struct clr *clr)
{
	u32 offset = clr->layout->module.index;
	u64 first, second;

	if (!clr->layout->table.by_module || clr->modules.len < 3)
		return true;
	first = word_at(clr, clr->modules.items[0]->address + offset);
	second = word_at(clr, clr->modules.items[1]->address + offset);
	return first < second && second <= UINT16_MAX;
}

/* A module has the core library's allocator, or else a collectible one, which has a handle. */
static bool allocators_fit(struct clr *clr)
{
	const struct clr_layout *layout = clr->layout;
	u64 allocator = word_at(clr, corelib(clr)->address + layout->module.allocator);
	bool has_others = false;

	vec_for_each(module, &clr->modules) {
		u64 other = word_at(clr, (*module)->address + layout->module.allocator);

		if (other == allocator)
			continue;
		if (clr_is_handle(clr, word_at(clr, other + layout->allocator_object)))
			return true;
		has_others = true;
	}
	return allocator && !has_others;
}

static const struct {
	bool (*fits)(struct clr *clr);
	const char *what;
} checks[] = {
	{ ids_fit, "the ids of threads" },
	{ states_fit, "the states of threads" },
	{ modes_fit, "the preemption flags of threads" },
	{ contexts_fit, "the allocation contexts of threads" },
	{ thread_statics_fit, "the statics of threads" },
	{ stacks_fit, "the bounds of stacks" },
	{ gc_frames_fit, "the references that the runtime's native code holds" },
	{ assemblies_fit, "the loaded assemblies" },
	{ images_fit, "the images of modules" },
	{ definitions_fit, "the types of modules" },
	{ instantiations_fit, "the generic instantiations of modules" },
	{ fields_fit, "the fields of types" },
	{ statics_fit, "the statics of types" },
	{ module_numbers_fit, "the numbers of modules" },
	{ allocators_fit, "the loader allocators of modules" },
};

void clr_check_layout(struct clr *clr)
{
	if (!corelib(clr)) {
		heap_lacks(clr->heap, LACKS_ROOTS, "the core library's types cannot be read");
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++)
		if (!checks[i].fits(clr))
			clr_misplaced(clr, checks[i].what);
}
