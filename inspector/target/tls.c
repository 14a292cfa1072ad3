#include "inspector/target/tls.h"

#define DTV_ENTRY_SIZE	16
#define DTV_UNALLOCATED UINT64_MAX

static u64 dtv_address(struct reader *r, const struct thread *thread)
{
	return read_u64(r, thread->thread_pointer + r->target->arch->tls.dtv_offset);
}

u64 dtv_length(struct reader *r, const struct thread *thread)
{
	return read_u64(r, dtv_address(r, thread) - DTV_ENTRY_SIZE);
}

u64 dtv_block(struct reader *r, const struct thread *thread, u64 number)
{
	u64 start = read_u64(r, dtv_address(r, thread) + number * DTV_ENTRY_SIZE);

	return start == DTV_UNALLOCATED ? 0 : start;
}
