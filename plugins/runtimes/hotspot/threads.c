/* The JVM's list of threads, matched with the target's. */
#include "plugins/runtimes/hotspot/jvm.h"

#define MAX_THREAD_NAME 200

/* Read before the heap is walked, since `info` and `stacks` want it at once. */
static const char *read_name(struct jvm *jvm, u64 thread, u32 name_offset)
{
	struct peek p = jvm_peek(jvm);
	u64 string = peek_ref(&p, thread + name_offset);
	u64 array = peek_ref(&p, string + jvm->java.string_value);
	bool wide = read_u8(&p.mem, string + jvm->java.string_coder);
	u32 size = read_u32(&p.mem, array + jvm->length_offset);
	u32 helper = peek_u32(&p, klass_of_object(&p, array), "Klass::_layout_helper");
	u8 header = helper >> (peek_export(&p, "Klass::_lh_header_size_shift") % 32);
	struct strbuf text = {};
	u8 bytes[MAX_THREAD_NAME];

	size = MIN(size, sizeof(bytes));
	if (p.mem.failed || !size || !target_read(p.mem.target, array + header, bytes, size))
		return NULL;
	strbuf_add_encoded(&text, bytes, size, wide ? TEXT_UTF16LE : TEXT_LATIN1);
	return strbuf_keep(&text, &p.mem.target->arena);
}

struct range peek_thread_stack(struct peek *p, u64 thread)
{
	u64 base = peek_u64(p, thread, "JavaThread::_stack_base");

	return (struct range){ base - peek_u64(p, thread, "JavaThread::_stack_size"), base };
}

static bool runs_on(const struct target *target, const struct thread *thread, struct range stack)
{
	return thread && thread->has_regs &&
	       stack.end - thread_sp(target, thread) <= stack.end - stack.start;
}

/* In a dump taken from outside a container, thread ids differ from those that the JVM saw. */
static struct thread *match_thread(struct peek *p, u64 native)
{
	const struct target *target = p->mem.target;
	u64 os_thread = peek_u64(p, native, "JavaThread::_osthread|Thread::_osthread");
	struct range stack = peek_thread_stack(p, native);
	struct thread *by_id =
		target_thread(target, peek_u32(p, os_thread, "OSThread::_thread_id"));

	if (runs_on(p->mem.target, by_id, stack))
		return by_id;
	vec_for_each(thread, &target->threads)
		if (runs_on(p->mem.target, thread, stack))
			return thread;
	return by_id;
}

static void add_thread(struct jvm *jvm, u64 native, u32 name_offset)
{
	struct peek p = jvm_peek(jvm);
	struct java_thread java = {
		.thread = match_thread(&p, native),
		.object = peek_object(&p, native, "JavaThread::_threadObj"),
		.native = native,
	};
	const char *name;

	vec_push(&jvm->java.threads, java);
	if (!java.thread)
		return;
	*hashmap_slot(&jvm->native_threads, java.thread->tid) = native;
	name = read_name(jvm, java.object, name_offset);
	if (name)
		java.thread->name = name;
	if (!strcmp(klass_name(&p, klass_of_object(&p, java.object)),
		    "java/lang/ref/Finalizer$FinalizerThread"))
		java.thread->role = "finalizer";
}

static void read_thread_array(struct peek *p, struct u64_vec *threads)
{
	u64 list = peek_u64(p, STATIC, "ThreadsSMRSupport::_java_thread_list");
	u64 array = peek_u64(p, list, "ThreadsList::_threads");
	u32 count = peek_u32(p, list, "ThreadsList::_length");

	p->mem.failed |= count > MAX_JAVA_THREADS;
	for (u64 i = 0; i < count && !p->mem.failed; i++)
		vec_push(threads, read_u64(&p->mem, array + i * WORD));
}

static void read_thread_chain(struct peek *p, struct u64_vec *threads)
{
	struct hashmap seen = {};

	for (u64 thread = peek_u64(p, STATIC, "Threads::_thread_list"); thread && !p->mem.failed;
	     thread = peek_u64(p, thread, "JavaThread::_next")) {
		p->mem.failed =
			seen.len == MAX_JAVA_THREADS || (*hashmap_slot(&seen, thread >> 1))++;
		if (!p->mem.failed)
			vec_push(threads, thread);
	}
	hashmap_free(&seen);
}

bool jvm_list_threads(struct jvm *jvm)
{
	struct peek p = jvm_peek(jvm), names = p;
	u32 name_offset = klass_field_offset(&names, klass_well_known(&names, "Thread"), "name");
	struct u64_vec threads = {};
	bool whole;

	if (is_jdk_11(jvm))
		read_thread_chain(&p, &threads);
	else
		read_thread_array(&p, &threads);
	whole = !p.mem.failed;
	p.mem.failed = false;
	vec_for_each(native, &threads) {
		peek_u32(&p, *native, "JavaThread::_thread_state");
		if (!p.mem.failed)
			add_thread(jvm, *native, name_offset);
	}
	vec_free(&threads);
	return whole && !p.mem.failed;
}
