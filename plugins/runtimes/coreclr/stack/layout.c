#include "plugins/runtimes/coreclr/stack/layout.h"

/* Frames that are left unknown here protect references in ways that are not decoded. */
static const u8 kinds_8[] = {
	TRANSITION_MARKER,	/* DebuggerClassInitMarkFrame */
	TRANSITION_MARKER,	/* DebuggerExitFrame */
	TRANSITION_MARKER,	/* DebuggerU2MCatchHandlerFrame */
	TRANSITION_FAULT,	/* FaultingExceptionFrame */
	TRANSITION_UNKNOWN,	/* FuncEvalFrame */
	TRANSITION_HELPER,	/* HelperMethodFrame */
	TRANSITION_HELPER_1,	/* HelperMethodFrame_1OBJ */
	TRANSITION_HELPER_2,	/* HelperMethodFrame_2OBJ */
	TRANSITION_HELPER_3,	/* HelperMethodFrame_3OBJ */
	TRANSITION_HELPER_MANY, /* HelperMethodFrame_PROTECTOBJ */
	TRANSITION_HIJACK,	/* HijackFrame */
	TRANSITION_PINVOKE,	/* InlinedCallFrame */
	TRANSITION_UNKNOWN,	/* MulticastFrame */
	TRANSITION_CALL,	/* PInvokeCalliFrame */
	TRANSITION_CALL,	/* PrestubMethodFrame */
	TRANSITION_UNKNOWN,	/* ProtectByRefsFrame */
	TRANSITION_UNKNOWN,	/* ProtectValueClassFrame */
	TRANSITION_STOPPED,	/* ResumableFrame */
	TRANSITION_STOPPED,	/* RedirectedThreadFrame */
	TRANSITION_CALL,	/* StubDispatchFrame */
	TRANSITION_CALL,	/* CallCountingHelperFrame */
	TRANSITION_CALL,	/* ExternalMethodFrame */
	TRANSITION_CALL,	/* DynamicHelperFrame */
	TRANSITION_MARKER,	/* ExceptionFilterFrame */
};

/* As in 8, without MulticastFrame. */
static const u8 kinds_9[] = {
	TRANSITION_MARKER,   TRANSITION_MARKER,	     TRANSITION_MARKER,	  TRANSITION_FAULT,
	TRANSITION_UNKNOWN,  TRANSITION_HELPER,	     TRANSITION_HELPER_1, TRANSITION_HELPER_2,
	TRANSITION_HELPER_3, TRANSITION_HELPER_MANY, TRANSITION_HIJACK,	  TRANSITION_PINVOKE,
	TRANSITION_CALL,     TRANSITION_CALL,	     TRANSITION_UNKNOWN,  TRANSITION_UNKNOWN,
	TRANSITION_STOPPED,  TRANSITION_STOPPED,     TRANSITION_CALL,	  TRANSITION_CALL,
	TRANSITION_CALL,     TRANSITION_CALL,	     TRANSITION_MARKER,
};

static const u8 kinds_10[] = {
	[1] = TRANSITION_PINVOKE, /* InlinedCallFrame */
	TRANSITION_STOPPED,	  /* ResumableFrame */
	TRANSITION_STOPPED,	  /* RedirectedThreadFrame */
	TRANSITION_FAULT,	  /* FaultingExceptionFrame */
	TRANSITION_THROW,	  /* SoftwareExceptionFrame */
	TRANSITION_UNKNOWN,	  /* FuncEvalFrame */
	TRANSITION_CALL,	  /* PInvokeCalliFrame */
	TRANSITION_HIJACK,	  /* HijackFrame */
	TRANSITION_CALL,	  /* PrestubMethodFrame */
	TRANSITION_CALL,	  /* CallCountingHelperFrame */
	TRANSITION_CALL,	  /* StubDispatchFrame */
	TRANSITION_CALL,	  /* ExternalMethodFrame */
	TRANSITION_CALL,	  /* DynamicHelperFrame */
	TRANSITION_UNKNOWN,	  /* ProtectValueClassFrame */
	TRANSITION_MARKER,	  /* DebuggerClassInitMarkFrame */
	TRANSITION_MARKER,	  /* DebuggerExitFrame */
	TRANSITION_MARKER,	  /* DebuggerU2MCatchHandlerFrame */
	TRANSITION_MARKER,	  /* ExceptionFilterFrame */
};

/* clang-format off */
static const struct stack_layout layouts[] = {
	{
		.major = 8,
		.gcinfo_version = 2,
		.thread = { .cooperative = 12, .top_frame = 16, .gc_frames = 1448, .stack_base = 248,
			    .hijacked_pc = 280, .last_thrown = 464, .exceptions = 480 },
		.tracker = { .previous = 8, .exception = 64 },
		.method = { .type_arguments = 16, .nr_type_arguments = 26, .dynamic_name = 24,
			    .resolver = 32 },
		.resolver_handle = 16,
		.ready_to_run = { .in_module = 1152, .composite = 40, .entry_points = 448 },
		.frame = { kinds_8, ARRAY_SIZE(kinds_8), .first_vtable = 25, .pinvoke_sp = 32,
			   .hijack_regs = 16 },
	}, {
		.major = 9,
		.gcinfo_version = 3,
		.thread = { .cooperative = 4, .top_frame = 8, .gc_frames = 1048, .stack_base = 120,
			    .hijacked_pc = 152, .last_thrown = 336, .exceptions = 352 },
		.tracker = { .previous = 0, .exception = 8 },
		.method = { .type_arguments = 24, .nr_type_arguments = 34, .dynamic_name = 32,
			    .resolver = 40 },
		.resolver_handle = 16,
		.ready_to_run = { .in_module = 984, .composite = 40, .entry_points = 448 },
		.frame = { kinds_9, ARRAY_SIZE(kinds_9), .first_vtable = 25, .pinvoke_sp = 24,
			   .hijack_regs = 16 },
	}, {
		.major = 10,
		.gcinfo_version = 4,
		.nibble_pointers = true,
		.thread = { .cooperative = 4, .top_frame = 8, .gc_frames = 688, .stack_base = 120,
			    .hijacked_pc = 152, .last_thrown = 336, .exceptions = 352 },
		.tracker = { .previous = 0, .exception = 8 },
		.method = { .type_arguments = 24, .nr_type_arguments = 34, .dynamic_name = 32,
			    .resolver = 40 },
		.resolver_handle = 24,
		.ready_to_run = { .in_module = 704, .composite = 40, .entry_points = 376 },
		.frame = { kinds_10, ARRAY_SIZE(kinds_10), .pinvoke_sp = 24, .hijack_regs = 24 },
	}, {
		.major = 11,
		.gcinfo_version = 5,
		.nibble_pointers = true,
		.thread = { .cooperative = 4, .top_frame = 8, .gc_frames = 608, .stack_base = 120,
			    .hijacked_pc = 152, .last_thrown = 264, .exceptions = 280 },
		.tracker = { .previous = 0, .exception = 168, .direct = true },
		.method = { .type_arguments = 24, .nr_type_arguments = 34, .dynamic_name = 32,
			    .resolver = 40 },
		.resolver_handle = 24,
		.ready_to_run = { .in_module = 704, .composite = 40, .entry_points = 392 },
		.frame = { kinds_10, ARRAY_SIZE(kinds_10), .pinvoke_sp = 24, .hijack_regs = 24 },
	},
};
/* clang-format on */

const struct stack_layout *stack_layout_for(u32 major)
{
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		if (layouts[i].major == major)
			return &layouts[i];
	}
	return NULL;
}
