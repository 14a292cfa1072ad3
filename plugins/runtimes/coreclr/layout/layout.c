/*
 * The layouts of the known versions on x86-64. Where a version has a contract descriptor, these are
 * copies of it, which a test compares with the real one. They are kept for the dumps that lack it:
 *
 *	8	has no descriptor.
 *	9, 10	createdump leaves it out, except with --full.
 *	11	createdump keeps it, but a kernel core lacks its text, and a cut dump may.
 */
#include "plugins/runtimes/coreclr/layout/layout.h"

/* clang-format off */
const struct clr_layout clr_layouts[] = {
{
	.major = 8,
	.slot = { .thread_store = 16, .finalizer_thread = 17, .suspending_thread = 18,
		  .collector = 20, .domain = 21 },
	.thread_store = { .first = 160, .count = 184 },
	.thread = { .next = 232, .link_bias = 232, .preemption_off = 12, .os_id = 424,
		    .object = 432, .alloc_context = 88, .statics = 1080,
		    .state = 8, .managed_id = 32, .pending_sync = 1192 },
	.domain = { .assemblies = 2544, .indirect = true, .module = 24 },
	.module = { .allocator = 248, .assembly_file = 272, .type_defs = 752, .instantiations = 968,
		    .statics = 1224, .index = 1232 },
	.image = { .loaded = 120, .base = 8, .flags = 20 },
	.table = { .collectible = 0x10000000, .by_module = true },
	.class = { .fields = 24 },
	.pointee = 8,
	.allocator_object = 976,
	.com = { .interop = 56, .wrappers = 160 },
	.stack = {
		.gcinfo_version = 2,
		.thread = { .top_frame = 16, .gc_frames = 1448, .stack_base = 248,
			    .hijacked_pc = 280, .hijacked_slot = 288,
			    .last_thrown = 464, .exceptions = 480 },
		.tracker = { .previous = 8, .exception = 64 },
		.method = { .type_arguments = 16, .nr_type_arguments = 26, .dynamic_name = 24,
			    .resolver = 32 },
		.resolver_handle = 16,
		.section = { .flags = 16, .module = 32, .heap = 40 },
		.code_heap = { .base = 32, .map = 40 },
		.ready_to_run = { .in_module = 1152, .composite = 40, .entry_points = 448,
				  .header = 16, .functions = 80, .nr_functions = 88 },
		.frame = { clr_frames_8, ARRAY_SIZE(clr_frames_8), .first_vtable = 25,
			   .pinvoke_sp = 32, .pinvoke_pc = 40, .pinvoke_fp = 48,
			   .hijack_block = 32, .hijack_size = 72, .fault_context = 32 },
	},
}, {
	.major = 9,
	.slot = { .thread_store = 16, .finalizer_thread = 17, .suspending_thread = 18,
		  .collector = 20, .domain = 21 },
	.thread_store = { .first = 160, .count = 184 },
	.thread = { .next = 112, .link_bias = 112, .preemption_off = 4, .os_id = 296,
		    .object = 304, .locals = 32, .alloc_context = 0, .statics = 928,
		    .managed_id = 16, .pending_sync = 1032 },
	.domain = { .assemblies = 1824, .indirect = true, .module = 16 },
	.module = { .allocator = 248, .assembly_file = 280, .type_defs = 624, .instantiations = 808 },
	.image = { .loaded = 120, .base = 8, .flags = 20 },
	.table = { .collectible = 0x00200000 },
	.class = { .fields = 24, .nr_instance = 50, .nr_static = 54 },
	.pointee = 16,
	.allocator_object = 1128,
	.com = { .interop = 56, .wrappers = 160 },
	.stack = {
		.gcinfo_version = 3,
		.thread = { .top_frame = 8, .gc_frames = 1048, .stack_base = 120,
			    .hijacked_pc = 152, .hijacked_slot = 160,
			    .last_thrown = 336, .exceptions = 352 },
		.tracker = { .previous = 0, .exception = 8 },
		.method = { .type_arguments = 24, .nr_type_arguments = 34, .dynamic_name = 32,
			    .resolver = 40 },
		.resolver_handle = 16,
		.section = { .flags = 16, .module = 32, .heap = 40 },
		.code_heap = { .base = 32, .map = 40 },
		.ready_to_run = { .in_module = 984, .composite = 40, .entry_points = 448,
				  .header = 16, .functions = 80, .nr_functions = 88 },
		.frame = { clr_frames_9, ARRAY_SIZE(clr_frames_9), .first_vtable = 25,
			   .pinvoke_sp = 24, .pinvoke_pc = 32, .pinvoke_fp = 40,
			   .hijack_block = 32, .hijack_size = 72, .fault_context = 32 },
	},
}, {
	.major = 10,
	.slot = { .thread_store = 15, .finalizer_thread = 16, .suspending_thread = 17,
		  .collector = 19, .domain = 20 },
	.thread_store = { .first = 88, .count = 112 },
	.thread = { .next = 112, .link_bias = 112, .preemption_off = 4, .os_id = 296,
		    .object = 304, .locals = 32, .alloc_context = 8, .statics = 568,
		    .managed_id = 16, .pending_sync = 672 },
	.domain = { .assemblies = 576, .indirect = true, .module = 16 },
	.module = { .allocator = 176, .assembly_file = 216, .type_defs = 416, .instantiations = 600 },
	.image = { .loaded = 128, .base = 8, .flags = 20 },
	.table = { .collectible = 0x00200000 },
	.class = { .fields = 24, .nr_instance = 50, .nr_static = 54 },
	.pointee = 16,
	.allocator_object = 752,
	.com = { .in_holder = 24 },
	.stack = {
		.gcinfo_version = 4,
		.nibble_pointers = true,
		.thread = { .top_frame = 8, .gc_frames = 688, .stack_base = 120,
			    .hijacked_pc = 152, .hijacked_slot = 160,
			    .last_thrown = 336, .exceptions = 352 },
		.tracker = { .previous = 0, .exception = 8 },
		.method = { .type_arguments = 24, .nr_type_arguments = 34, .dynamic_name = 32,
			    .resolver = 40 },
		.resolver_handle = 24,
		.section = { .flags = 16, .module = 32, .heap = 40 },
		.code_heap = { .base = 32, .map = 40 },
		.ready_to_run = { .in_module = 704, .composite = 40, .entry_points = 376,
				  .header = 16, .functions = 80, .nr_functions = 88 },
		.frame = { clr_frames_10, ARRAY_SIZE(clr_frames_10),
			   .pinvoke_sp = 24, .pinvoke_pc = 32, .pinvoke_fp = 40,
			   .hijack_block = 32, .hijack_size = 80,
			   .fault_context = 32, .throw_context = 288 },
	},
}, {
	.major = 11,
	.slot = { .thread_store = 15, .finalizer_thread = 16, .suspending_thread = 17,
		  .collector = 19, .domain = 20 },
	.thread_store = { .first = 88, .count = 96 },
	.thread = { .next = 112, .preemption_off = 4, .os_id = 224,
		    .object = 232, .locals = 32, .alloc_context = 8, .statics = 496,
		    .managed_id = 16 },
	.domain = { .assemblies = 576, .module = 16 },
	.module = { .allocator = 176, .assembly_file = 216, .type_defs = 416, .instantiations = 600 },
	.image = { .loaded = 128, .base = 16, .flags = 28 },
	.table = { .collectible = 0x00200000, .continuations = true },
	.class = { .fields = 24, .nr_instance = 50, .nr_static = 54 },
	.pointee = 16,
	.allocator_object = 664,
	.com = { .in_holder = 24 },
	.stack = {
		.gcinfo_version = 5,
		.nibble_pointers = true,
		.thread = { .top_frame = 8, .gc_frames = 608, .stack_base = 120,
			    .hijacked_pc = 152, .hijacked_slot = 160,
			    .last_thrown = 264, .exceptions = 280 },
		.tracker = { .previous = 0, .exception = 168, .direct = true },
		.method = { .type_arguments = 24, .nr_type_arguments = 34, .dynamic_name = 32,
			    .resolver = 40 },
		.resolver_handle = 24,
		.section = { .flags = 16, .module = 32, .heap = 40 },
		.code_heap = { .base = 32, .map = 40 },
		.ready_to_run = { .in_module = 704, .composite = 40, .entry_points = 392,
				  .header = 16, .functions = 80, .nr_functions = 88 },
		.frame = { clr_frames_10, ARRAY_SIZE(clr_frames_10),
			   .pinvoke_sp = 24, .pinvoke_pc = 32, .pinvoke_fp = 40,
			   .hijack_block = 32, .hijack_size = 80,
			   .fault_context = 32, .throw_context = 288 },
	},
},
};
/* clang-format on */

const u32 clr_nr_layouts = ARRAY_SIZE(clr_layouts);

/* .NET 10's collector has one more kind of handle, which lengthens the arrays before these. */
struct handle_layout clr_handle_layout(u32 minor)
{
	if (minor < 4)
		return (struct handle_layout){ .first_segment = 48,
					       .next_segment = 1992,
					       .nr_kinds = 12 };
	return (struct handle_layout){ .first_segment = 56, .next_segment = 1998, .nr_kinds = 13 };
}
