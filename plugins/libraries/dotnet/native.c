/* .NET's classes that own memory outside the heap, and the calls that allocate it. */
#include "inspector/native/native.h"
#include "inspector/diagnosis/library.h"

#define INTEROP "System.Runtime.InteropServices."

/* A handle that is closed keeps its value. */
#define IS_CLOSED .unless = "_state", .unless_mask = 1

static const struct buffer_type dotnet_buffers[] = {
	{ "Microsoft.Win32.SafeHandles.SafeMemoryMappedViewHandle", IS_CLOSED, .address = "handle",
	  .size = "_numBytes", .name = MAPPED_FILE, .is_mapping = true },
	{ INTEROP "SafeBuffer", IS_CLOSED, .address = "handle", .size = "_numBytes",
	  .name = "native buffer" },
	{ INTEROP "SafeHandle", IS_CLOSED },
};
REGISTER_BUFFERS(dotnet_buffers);

static const struct library_type dotnet_native[] = {
	{ "System.IO.MemoryMappedFiles.MemoryMappedViewAccessor", TRAIT_WRAPPER,
	  .makers = { { NULL, "CreateViewAccessor" } } },
	{ "System.IO.MemoryMappedFiles.MemoryMappedViewStream", TRAIT_WRAPPER,
	  .makers = { { NULL, "CreateViewStream" } } },

	{ INTEROP "Marshal", TRAIT_ALLOCATES, .release = "Marshal.FreeHGlobal()",
	  .makers = { { INTEROP "Marshal", "AllocHGlobal" },
		      { INTEROP "Marshal", "StringToHGlobal*" } } },
	{ INTEROP "Marshal", TRAIT_ALLOCATES, .release = "Marshal.FreeCoTaskMem()",
	  .makers = { { INTEROP "Marshal", "AllocCoTaskMem" },
		      { INTEROP "Marshal", "StringToCoTaskMem*" } } },
	{ INTEROP "NativeMemory", TRAIT_ALLOCATES, .release = "NativeMemory.Free()",
	  .makers = { { INTEROP "NativeMemory", "Alloc*" },
		      { INTEROP "NativeMemory", "AlignedAlloc" } } },
};
REGISTER_LIBRARY(dotnet_native);
