/*
 * How the known layouts differ on arm64. A Thread has 40 more bytes near its start, and each of
 * the mutexes in the structures of .NET 8 and 9 has 8 more, whichever C library they were built for.
 */
#include "inspector/arch/aarch64.h"
#include "plugins/runtimes/coreclr/layout/layout.h"

#define AT(member) offsetof(struct clr_layout, member)

/* clang-format off */
static const struct {
	u16 place;
	s16 bytes[4]; /* to add in .NET 8, 9, 10 and 11 */
} shifts[] = {
	{ AT(thread_store.first),		{   8,   8 } },
	{ AT(thread_store.count),		{   8,   8 } },
	{ AT(thread.next),			{  40,  40,  40,  40 } },
	{ AT(thread.link_bias),			{  40,  40,  40 } },
	{ AT(thread.os_id),			{  40,  40,  40,  48 } },
	{ AT(thread.object),			{  40,  40,  40,  48 } },
	{ AT(thread.statics),			{  40,  40,  40,  48 } },
	{ AT(thread.pending_sync),		{  40,  40,  40 } },
	{ AT(domain.assemblies),		{ 112,  88 } },
	{ AT(module.allocator),			{   8,   8 } },
	{ AT(module.assembly_file),		{   8,   8 } },
	{ AT(module.type_defs),			{  32,  24 } },
	{ AT(module.instantiations),		{  32,  24 } },
	{ AT(module.statics),			{  40 } },
	{ AT(module.index),			{  40 } },
	{ AT(allocator_object),			{   8,   8 } },
	{ AT(com.wrappers),			{   8,   8 } },
	{ AT(stack.thread.gc_frames),		{  40,  40,  40,  48 } },
	{ AT(stack.thread.stack_base),		{  40,  40,  40,  40 } },
	{ AT(stack.thread.hijacked_pc),		{  40,  40,  40,  40 } },
	{ AT(stack.thread.hijacked_slot),	{  40,  40,  40,  48 } },
	{ AT(stack.thread.last_thrown),		{  40,  40,  40,  48 } },
	{ AT(stack.thread.exceptions),		{  40,  40,  40,  48 } },
	{ AT(stack.ready_to_run.in_module),	{  40,  32 } },
	{ AT(stack.ready_to_run.entry_points),	{   8,   8 } },
	{ AT(stack.frame.hijack_block),		{   0,   0,   0,   8 } },
	{ AT(stack.frame.hijack_size),		{ 104, 104, 112, 120 } },
	{ AT(stack.frame.throw_context),	{   0,   0, -96, -96 } },
};
/* clang-format on */

struct clr_layout clr_layout_on(const struct clr_layout *known, const struct arch *arch)
{
	struct clr_layout layout = *known;

	if (arch != &arch_aarch64)
		return layout;
	layout.processor = CLR_AARCH64;
	for (size_t i = 0; i < ARRAY_SIZE(shifts); i++)
		*(u32 *)((u8 *)&layout + shifts[i].place) += shifts[i].bytes[known - clr_layouts];
	return layout;
}
