/* Java's classes that own memory outside the heap, and the calls that allocate it. */
#include "inspector/native/native.h"
#include "inspector/diagnosis/library.h"

#define NETTY "io.netty.buffer."

/* A slice has its buffer in `att`. One that JNI made has no cleaner, and may show any memory. */
#define DIRECT_BUFFER                                                              \
	.only_if = "cleaner.thunk.address", .unless = "att", .address = "address", \
	.size = "capacity", .sized_if = "cleaner", .name = "direct buffer"

static const struct buffer_type java_buffers[] = {
	{ "java.nio.DirectByteBuffer", DIRECT_BUFFER },
	{ "java.nio.DirectByteBufferR", DIRECT_BUFFER },
	/* The other kinds of direct buffer are views of that one. */
	{ "java.nio.Buffer", .unless = "address" },
	{ "jdk.internal.foreign.NativeMemorySegmentImpl", .unless = "scope.state",
	  .unless_mask = BIT(63), .address = "min", .size = "length", .name = "memory segment" },
	{ NETTY "PoolChunk", .address = "memory.address", .size = "chunkSize",
	  .name = "direct buffer", .pooled_if = "subpages", .pool = "arena.parent",
	  .pool_name = "Netty's pool" },
	{ NETTY "PooledByteBuf", .only_if = "chunk", .address = "memory.address",
	  .offset = "offset", .size = "maxLength", .name = "pooled buffer", .is_slice = true },
};
REGISTER_BUFFERS(java_buffers);

static const struct library_type java_native[] = {
	{ "java.nio.DirectByteBuffer", TRAIT_WRAPPER, .when = { { "fd", IS_NOT, 0 } },
	  .release =
		  "A mapping lasts until its buffer is collected: map each file once, or in an Arena that you close." },
	{ "java.nio.DirectByteBuffer", TRAIT_WRAPPER,
	  .release =
		  "A direct buffer is freed only when it is collected: reuse them from a pool, and set -XX:MaxDirectMemorySize.",
	  .makers = { { "java.nio.ByteBuffer", "allocateDirect" },
		      { "java.nio.channels.FileChannel", "map" } } },
	{ "java.util.zip.Deflater", TRAIT_WRAPPER,
	  .release = "Call end() on each Deflater, or close its stream." },
	{ "java.util.zip.Inflater", TRAIT_WRAPPER,
	  .release = "Call end() on each Inflater, or close its stream." },
	{ "jdk.internal.foreign.NativeMemorySegmentImpl", TRAIT_WRAPPER,
	  .release = "Allocate each segment in an Arena that you close." },
	{ NETTY "ByteBuf", TRAIT_WRAPPER, .release = "Call release() on each ByteBuf." },
	{ "sun.nio.ch.Util$BufferCache", TRAIT_PART, .shape = "io-buffers",
	  .cause =
		  "For I/O on a heap buffer, the JDK keeps a direct buffer of the same size on each thread.",
	  .fix = "Read and write in smaller pieces, or set -Djdk.nio.maxCachedBufferSize=262144." },
	{ "jdk.internal.foreign.MemorySessionImpl", TRAIT_PART, .noun = "arena",
	  .cause = "An Arena frees nothing until it is closed.",
	  .fix = "Allocate in an Arena for each piece of work, and close it when that is done." },
	{ "jdk.internal.foreign.MemorySessionImpl$ResourceList$ResourceCleanup", TRAIT_PART },
	{ NETTY "PoolArena", TRAIT_POOL },
	{ "jdk.internal.ref.PhantomCleanable", TRAIT_PART },

	{ "sun.misc.Unsafe", TRAIT_ALLOCATES, .release = "freeMemory()",
	  .makers = { { "sun.misc.Unsafe", "allocateMemory" },
		      { "jdk.internal.misc.Unsafe", "allocateMemory" } } },
	{ "java.lang.foreign.Arena", TRAIT_ALLOCATES, .release = "close() on its Arena",
	  .makers = { { "java.lang.foreign.Arena", "allocate*" } } },
	{ "com.sun.jna.Native", TRAIT_ALLOCATES, .release = "Native.free()",
	  .makers = { { "com.sun.jna.Native", "malloc" } } },
};
REGISTER_LIBRARY(java_native);
