#include "plugins/runtimes/hotspot/processors/processor.h"

static const struct jvm_processor *const processors[] = { &jvm_x86_64, &jvm_aarch64 };

const struct jvm_processor *jvm_processor_of(const struct arch *arch)
{
	for (size_t i = 0; i < ARRAY_SIZE(processors); i++)
		if (processors[i]->arch == arch)
			return processors[i];
	return NULL;
}

bool jvm_leave(struct target *target, u64 cfa, struct frame *caller)
{
	const struct arch *arch = target->arch;

	caller->regs.known = 0;
	frame_set_sp(caller, cfa);
	if (!regs_load(&caller->regs, target, arch->pc, cfa - sizeof(u64)))
		return false;
	caller->regs.value[arch->pc] &= target->return_mask;
	return regs_load(&caller->regs, target, arch->fp, cfa - 2 * sizeof(u64));
}

bool jvm_leave_by_fp(struct target *target, const struct frame *frame, struct frame *caller)
{
	return regs_has(&frame->regs, target->arch->fp) && frame_fp(frame) >= frame_sp(frame) &&
	       jvm_leave(target, frame_fp(frame) + 2 * sizeof(u64), caller);
}
