/* The Frames of the known versions, in the runtime's order. */
#include "plugins/runtimes/coreclr/layout/stack_layout.h"

/* Frames that are left unknown here protect references in ways that are not decoded. */
const u8 clr_frames_8[] = {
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
const u8 clr_frames_9[] = {
	TRANSITION_MARKER,   TRANSITION_MARKER,	     TRANSITION_MARKER,	  TRANSITION_FAULT,
	TRANSITION_UNKNOWN,  TRANSITION_HELPER,	     TRANSITION_HELPER_1, TRANSITION_HELPER_2,
	TRANSITION_HELPER_3, TRANSITION_HELPER_MANY, TRANSITION_HIJACK,	  TRANSITION_PINVOKE,
	TRANSITION_CALL,     TRANSITION_CALL,	     TRANSITION_UNKNOWN,  TRANSITION_UNKNOWN,
	TRANSITION_STOPPED,  TRANSITION_STOPPED,     TRANSITION_CALL,	  TRANSITION_CALL,
	TRANSITION_CALL,     TRANSITION_CALL,	     TRANSITION_MARKER,
};

const u8 clr_frames_10[] = {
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
