/* Following the references outside objects, which a concurrent collector may not have updated yet. */
#include "plugins/runtimes/hotspot/collector.h"

u64 jvm_handle_ref(const struct jvm *jvm, u64 value)
{
	const struct encoding *encoding = &jvm->heap->runtime.encoding;

	return value && encoding->resolve ? encoding->resolve(encoding->barrier, value) : value;
}

u64 jvm_follow(const struct jvm *jvm, u64 address, u64 stamp)
{
	return jvm->collector->follow ? jvm->collector->follow(jvm, address, stamp)
				      : jvm_handle_ref(jvm, address);
}

u64 jvm_code_stamp(const struct jvm *jvm, struct cursor code)
{
	return jvm->collector->follow ? jvm->collector->code_stamp(jvm, code) : 0;
}

u64 jvm_stack_ref(const struct heap *heap, u64 sp, u64 address)
{
	struct jvm *jvm = heap->runtime.private;

	return jvm_follow(jvm, address,
			  jvm->collector->follow ? jvm->collector->stack_stamp(jvm, sp) : 0);
}

/* The GC updates these before any frame, so use the stamp of the stack's lowest address. */
u64 jvm_thread_ref(struct jvm *jvm, u64 thread, u64 address)
{
	struct peek p = jvm_peek(jvm);

	return jvm_stack_ref(jvm->heap, peek_thread_stack(&p, thread).start, address);
}
