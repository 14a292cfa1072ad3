/* The runtime's list of threads. */
#include "plugins/runtimes/coreclr/vm/table.h"

#define MAX_THREADS    (1u << 20)
#define MAX_NAME_CHARS 128

#define STATE_BACKGROUND  0x00000200u
#define STATE_DEAD	  0x00000800u
#define STATE_POOL_WORKER 0x01000000u

/* What the id of a thread that has ended is overwritten with. */
#define ENDED_THREAD_ID 0xbaadf00d

static u64 follow_link(struct reader *r, const struct clr *clr, u64 link)
{
	u64 next = read_u64(r, link);

	return next ? next - clr->layout->thread.link_bias : 0;
}

static struct clr_thread read_thread(struct reader *r, const struct clr *clr, u64 address)
{
	const struct clr_layout *layout = clr->layout;
	struct clr_thread thread = {
		.address = address,
		.state = read_u32(r, address + layout->thread.state),
		.cooperative = read_u32(r, address + layout->thread.preemption_off),
		.tid = read_u32(r, address + layout->thread.os_id),
	};
	struct reader probe = clr_reader(clr);

	thread.managed_id = read_u32(&probe, address + layout->thread.managed_id);
	thread.object = read_u64(&probe, read_u64(&probe, address + layout->thread.object));
	if ((thread.state & STATE_DEAD) || thread.tid == ENDED_THREAD_ID)
		thread.tid = 0;
	return thread;
}

/* The context may be in thread-local storage, which goes with its thread. */
static bool read_alloc_context(const struct clr *clr, struct clr_thread *thread)
{
	const struct clr_layout *layout = clr->layout;
	struct reader r = clr_reader(clr);
	u64 home = thread->address;

	if (layout->thread.locals)
		home = read_u64(&r, home + layout->thread.locals);
	if (home) {
		thread->alloc_next = read_u64(&r, home + layout->thread.alloc_context);
		thread->alloc_limit =
			read_u64(&r, home + layout->thread.alloc_context + sizeof(u64));
	}
	return !r.failed || !thread->tid;
}

bool clr_list_threads(struct clr *clr)
{
	const struct clr_layout *layout = clr->layout;
	struct reader r = clr_reader(clr);
	u64 store = read_u64(&r, layout->global.thread_store);
	u64 count = read_u32(&r, store + layout->thread_store.count);
	u64 address = follow_link(&r, clr, store + layout->thread_store.first);
	bool has_finalizer = false, has_contexts = true;

	clr->finalizer_thread = read_u64(&r, layout->global.finalizer_thread);
	clr->threads.len = 0;
	/* The count is off by one while a thread is added or removed. */
	while (address && !r.failed && count < MAX_THREADS && clr->threads.len <= count) {
		struct clr_thread thread = read_thread(&r, clr, address);

		if (r.failed)
			break;
		has_finalizer |= address == clr->finalizer_thread;
		has_contexts &= read_alloc_context(clr, &thread);
		vec_push(&clr->threads, thread);
		address = follow_link(&r, clr, address + layout->thread.next);
	}
	clr->threads_whole = !r.failed && !address && has_contexts && clr->threads.len + 1 >= count;
	return has_finalizer;
}

static const char *thread_role(const struct clr *clr, const struct clr_thread *thread)
{
	if (thread->address == clr->finalizer_thread)
		return "finalizer";
	if (thread->tid == (u32)clr->target->pid)
		return "main";
	if (thread->state & STATE_POOL_WORKER)
		return "thread pool";
	return thread->state & STATE_BACKGROUND ? "background" : "foreground";
}

const char *clr_thread_name(struct clr *clr, u64 string)
{
	struct reader r = clr_reader(clr);
	u64 table = read_u64(&r, string) & CLR_TABLE_MASK;
	u32 length = read_u32(&r, string + CLR_LENGTH);
	struct strbuf text = {};
	struct cursor chars;

	if (read_u32(&r, table + offsetof(struct raw_table, base_size)) != CLR_STRING_SIZE ||
	    !length)
		return NULL;
	chars = target_dumped(clr->target, string + CLR_FIRST_CHAR,
			      MIN(length, MAX_NAME_CHARS) * sizeof(u16));
	if (chars.failed)
		return NULL;
	strbuf_add_encoded(&text, chars.data, chars.len, TEXT_UTF16LE);
	return strbuf_keep(&text, &clr->target->arena);
}

void clr_label_threads(struct clr *clr)
{
	vec_for_each(managed, &clr->threads) {
		struct thread *thread =
			managed->tid ? target_thread(clr->target, managed->tid) : NULL;
		const char *name;

		if (!thread)
			continue;
		thread->role = thread_role(clr, managed);
		if (clr->heap->moving || !managed->object)
			continue;
		/* Cores do not record the names of threads, but the managed Thread has the program's. */
		name = clr_thread_name(clr, clr_field_word(clr, managed->object, "_name"));
		if (name)
			thread->name = name;
	}
}
