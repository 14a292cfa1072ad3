/*
 * What the members of a layout are called in a contract descriptor. A name may be a sum, "A+B", and
 * of the names in "A|B" the first that is stated counts.
 */
#include "plugins/runtimes/coreclr/layout/members.h"

#include <stdio.h>

/* No structure of the runtime is larger. */
#define MAX_OFFSET	   (64 * KiB)
#define MAX_FRAME_KINDS	   64
#define MIN_GCINFO_VERSION 2

#define FIRST_DESCRIBED_MAJOR 9

/* The contracts by which this plugin reads, with their versions in .NET 9, 10 and 11. */
static const struct contract {
	const char *name;
	const char *versions[3];
} contracts[] = {
	{ "Thread", { "1", "1", "c1" } },
	{ "Loader", { "1", "1", "c1" } },
	{ "Object", { "1", "1", "c1" } },
	{ "RuntimeTypeSystem", { "1", "1", "c1" } },
	{ "EcmaMetadata", { "1", "1", "c1" } },
	{ "Exception", { "1", "1", "c1" } },
	{ "ExecutionManager", { "none", "2", "c1" } },
	{ "StackWalk", { "none", "1", "c1" } },
	{ "GCInfo", { "none", "none", "c1" } },
	{ "DebugInfo", { "none", "none", "c1" } },
	{ "SyncBlock", { "none", "none", "c1" } },
	{ "ComWrappers", { "none", "none", "c1" } },
};

#define GC_CONTRACT "c1"

enum {
	/* A wrong value is detected by ../checks.c, or cannot lose roots. */
	CHECKED = 0x1,
	/* Only some collectors have it. */
	OPTIONAL = 0x2,
	/* The address of a variable, where other members are offsets or small numbers. */
	ADDRESS = 0x4,
};

struct member {
	u32 place, size;   /* within struct clr_layout */
	const char *names; /* NULL if no descriptor states it */
	u32 flags;
};

#define AT(member) offsetof(struct clr_layout, member), sizeof(clr_layouts->member)

/* clang-format off */
static const struct member runtime_members[] = {
	{ AT(global.thread_store),	"ThreadStore", ADDRESS | CHECKED },
	{ AT(global.finalizer_thread),	"FinalizerThread", ADDRESS | CHECKED },
	{ AT(global.suspending_thread),	"GCThread", ADDRESS },
	{ AT(global.domain),		"AppDomain", ADDRESS | CHECKED },
	{ AT(global.range_map),		"ExecutionManagerCodeRangeMapAddress", ADDRESS },
	{ AT(global.string_table),	"StringMethodTable", ADDRESS | CHECKED },
	{ AT(global.free_table),	"FreeObjectMethodTable", ADDRESS | CHECKED },
	{ AT(global.canon_table),	"CanonMethodTable", ADDRESS | CHECKED },
	{ AT(global.sync_table),	"SyncTableEntries", ADDRESS | CHECKED },
	{ AT(thread_store.first),	"ThreadStore.FirstThreadLink", CHECKED },
	{ AT(thread_store.count),	"ThreadStore.ThreadCount", CHECKED },
	{ AT(thread.next),		"Thread.LinkNext", CHECKED },
	{ AT(thread.state),		"Thread.State", CHECKED },
	{ AT(thread.preemption_off),	"Thread.PreemptiveGCDisabled", CHECKED },
	{ AT(thread.os_id),		"Thread.OSId", CHECKED },
	{ AT(thread.object),		"Thread.ExposedObject|Thread.GCHandle", CHECKED },
	{ AT(thread.locals),		"Thread.RuntimeThreadLocals", CHECKED },
	{ AT(thread.alloc_context),	"RuntimeThreadLocals.AllocContext+"
					"EEAllocContext.GCAllocationContext+GCAllocContext.Pointer|"
					"RuntimeThreadLocals.AllocContext+GCAllocContext.Pointer", CHECKED },
	{ AT(thread.statics),		"Thread.ThreadLocalDataPtr", CHECKED },
	{ AT(thread.managed_id),	"Thread.Id" },
	{ AT(thread.pending_sync),	NULL, CHECKED },
	{ AT(domain.assemblies),	"AppDomain.AssemblyList|AppDomain.DomainAssemblyList", CHECKED },
	{ AT(domain.module),		"Assembly.Module", CHECKED },
	{ AT(module.allocator),		"Module.LoaderAllocator", CHECKED },
	{ AT(module.assembly_file),	"Module.PEAssembly", CHECKED },
	{ AT(module.type_defs),		"Module.TypeDefToMethodTableMap", CHECKED },
	{ AT(module.instantiations),	"Module.AvailableTypeParams", CHECKED },
	{ AT(module.statics),		NULL, CHECKED },
	{ AT(module.index),		NULL, CHECKED },
	{ AT(image.loaded),		"PEImage.LoadedImageLayout", CHECKED },
	{ AT(image.base),		"PEImageLayout.Base", CHECKED },
	{ AT(image.flags),		"PEImageLayout.Flags" },
	{ AT(class.fields),		"EEClass.FieldDescList", CHECKED },
	{ AT(class.nr_instance),	"EEClass.NumInstanceFields", CHECKED },
	{ AT(class.nr_static),		"EEClass.NumStaticFields", CHECKED },
	{ AT(pointee),			"ParamTypeDesc.TypeArg", CHECKED },
	{ AT(allocator_object),		"LoaderAllocator.ObjectHandle", CHECKED },
	{ AT(com.in_holder),		"ManagedObjectWrapperHolderObject.Wrapper", CHECKED },
	{ AT(com.interop),		NULL, CHECKED },
	{ AT(com.wrappers),		NULL, CHECKED },

	{ AT(stack.gcinfo_version),		"GCInfoVersion" },
	{ AT(stack.thread.top_frame),		"Thread.Frame", CHECKED },
	{ AT(stack.thread.gc_frames),		"Thread.GCFrame", CHECKED },
	{ AT(stack.thread.stack_base),		"Thread.CachedStackBase", CHECKED },
	{ AT(stack.thread.hijacked_pc),		NULL, CHECKED },
	{ AT(stack.thread.hijacked_slot),	NULL, CHECKED },
	{ AT(stack.thread.last_thrown),		"Thread.LastThrownObject" },
	{ AT(stack.thread.exceptions),		"Thread.ExceptionTracker", CHECKED },
	{ AT(stack.tracker.previous),		"ExceptionInfo.PreviousNestedInfo" },
	{ AT(stack.tracker.exception),		"ExceptionInfo.ThrownObject" },
	{ AT(stack.method.type_arguments),	"InstantiatedMethodDesc.PerInstInfo" },
	{ AT(stack.method.nr_type_arguments),	"InstantiatedMethodDesc.NumGenericArgs" },
	{ AT(stack.method.dynamic_name),	"DynamicMethodDesc.MethodName" },
	{ AT(stack.method.resolver),		NULL, CHECKED },
	{ AT(stack.resolver_handle),		NULL, CHECKED },
	{ AT(stack.section.flags),		"RangeSection.Flags" },
	{ AT(stack.section.module),		"RangeSection.R2RModule" },
	{ AT(stack.section.heap),		"RangeSection.HeapList" },
	{ AT(stack.code_heap.base),		"CodeHeapListNode.MapBase" },
	{ AT(stack.code_heap.map),		"CodeHeapListNode.HeaderMap" },
	{ AT(stack.ready_to_run.header),	"ReadyToRunInfo.ReadyToRunHeader" },
	{ AT(stack.ready_to_run.functions),	"ReadyToRunInfo.RuntimeFunctions" },
	{ AT(stack.ready_to_run.nr_functions),	"ReadyToRunInfo.NumRuntimeFunctions" },
	{ AT(stack.ready_to_run.in_module),	"Module.ReadyToRunInfo", CHECKED },
	{ AT(stack.ready_to_run.composite),	"ReadyToRunInfo.CompositeInfo", CHECKED },
	{ AT(stack.ready_to_run.entry_points),	"ReadyToRunInfo.EntryPointToMethodDescMap+HashMap.Buckets", CHECKED },
	{ AT(stack.frame.pinvoke_sp),		"InlinedCallFrame.CallSiteSP", CHECKED },
	{ AT(stack.frame.pinvoke_pc),		"InlinedCallFrame.CallerReturnAddress" },
	{ AT(stack.frame.pinvoke_fp),		"InlinedCallFrame.CalleeSavedFP" },
	{ AT(stack.frame.fault_context),	"FaultingExceptionFrame.TargetContext" },
	{ AT(stack.frame.throw_context),	"SoftwareExceptionFrame.TargetContext" },
	{ AT(stack.frame.hijack_block),		"HijackFrame.HijackArgsPtr" },
	{ AT(stack.frame.hijack_size),		"HijackArgs.!" },
};

static const struct member collector_members[] = {
	{ AT(handles.first_segment),			"HandleTable.SegmentList", CHECKED },
	{ AT(handles.next_segment),			"TableSegment.NextSegment", CHECKED },
	{ AT(handles.nr_kinds),				"HandleMaxInternalTypes" },
	{ AT(gc.words[GC_GENERATION_SIZE]),		"Generation.!" },
	{ AT(gc.words[GC_BACKGROUND_STATE]),		"CurrentGCState", ADDRESS | OPTIONAL },
	{ AT(gc.words[GC_REARRANGING]),			"StructureInvalidCount", ADDRESS },
	{ AT(gc.words[GC_HANDLE_MAP]),			"HandleTableMap", ADDRESS },
	{ AT(gc.words[GC_BOOKKEEPING]),			"BookkeepingStart", ADDRESS | OPTIONAL },
	{ AT(gc.words[GC_HEAPS]),			"Heaps", ADDRESS | OPTIONAL },
	{ AT(gc.in_generation[GENERATION_CONTEXT]),	"Generation.AllocationContext" },
	{ AT(gc.in_generation[GENERATION_FIRST_SEGMENT]), "Generation.StartSegment" },
	{ AT(gc.in_generation[GENERATION_START]),	"Generation.AllocationStart", OPTIONAL },
};

static const struct member workstation_members[] = {
	{ AT(gc.words[GC_ALLOCATED]),			"GCHeapAllocAllocated", ADDRESS },
	{ AT(gc.words[GC_EPHEMERAL_SEGMENT]),		"GCHeapEphemeralHeapSegment", ADDRESS },
	{ AT(gc.words[GC_FINALIZER_QUEUE]),		"GCHeapFinalizeQueue", ADDRESS },
	{ AT(gc.words[GC_GENERATIONS]),			"GCHeapGenerationTable", ADDRESS },
};

static const struct member server_members[] = {
	{ AT(gc.words[GC_NR_HEAPS]),			"NumHeaps", ADDRESS },
	{ AT(gc.in_heap[HEAP_ALLOCATED]),		"GCHeap.AllocAllocated" },
	{ AT(gc.in_heap[HEAP_EPHEMERAL_SEGMENT]),	"GCHeap.EphemeralHeapSegment" },
	{ AT(gc.in_heap[HEAP_FINALIZER_QUEUE]),		"GCHeap.FinalizeQueue" },
	{ AT(gc.in_heap[HEAP_GENERATIONS]),		"GCHeap.GenerationTable" },
};

/* Frames that are not listed protect references in ways that are not decoded. */
static const struct frame_name {
	const char *name;
	enum transition_kind kind;
} frame_names[] = {
	{ "InlinedCallFrameIdentifier",			TRANSITION_PINVOKE },
	{ "ResumableFrameIdentifier",			TRANSITION_STOPPED },
	{ "RedirectedThreadFrameIdentifier",		TRANSITION_STOPPED },
	{ "FaultingExceptionFrameIdentifier",		TRANSITION_FAULT },
	{ "SoftwareExceptionFrameIdentifier",		TRANSITION_THROW },
	{ "HijackFrameIdentifier",			TRANSITION_HIJACK },
	{ "PInvokeCalliFrameIdentifier",		TRANSITION_CALL },
	{ "PrestubMethodFrameIdentifier",		TRANSITION_CALL },
	{ "CallCountingHelperFrameIdentifier",		TRANSITION_CALL },
	{ "StubDispatchFrameIdentifier",		TRANSITION_CALL },
	{ "ExternalMethodFrameIdentifier",		TRANSITION_CALL },
	{ "DynamicHelperFrameIdentifier",		TRANSITION_CALL },
	{ "DebuggerClassInitMarkFrameIdentifier",	TRANSITION_MARKER },
	{ "DebuggerExitFrameIdentifier",		TRANSITION_MARKER },
	{ "DebuggerU2MCatchHandlerFrameIdentifier",	TRANSITION_MARKER },
	{ "ExceptionFilterFrameIdentifier",		TRANSITION_MARKER },
};

/*
 * These have been the same in every version that states them, and the code that reads them has them
 * as constants. A descriptor that gives another value is therefore not followed.
 */
struct constant {
	const char *name;
	u64 value;
};

static const struct constant runtime_constants[] = {
	{ "Object.m_pMethTab", 0 }, { "ObjectToMethodTableUnmask", 7 },
	{ "ObjectHeaderSize|ObjectHeader.!", 8 }, { "Array.!", 16 }, { "Array.m_NumComponents", 8 },
	{ "String.m_StringLength", 8 }, { "String.m_FirstChar", 12 },
	{ "MethodTable.MTFlags", 0 }, { "MethodTable.BaseSize", 4 }, { "MethodTable.MTFlags2", 8 },
	{ "MethodTable.ParentMethodTable", 16 }, { "MethodTable.Module", 24 },
	{ "MethodTable.AuxiliaryData", 32 }, { "MethodTable.EEClassOrCanonMT", 40 },
	{ "MethodTable.PerInstInfo", 48 }, { "MethodTableAuxiliaryData.LoaderModule", 8 },
	{ "GenericsDictInfo.NumDicts", 4 }, { "GenericsDictInfo.NumTypeArgs", 6 },
	{ "EEClass.MethodTable", 16 },
	{ "EEClass.InternalCorElementType", 48 },
	{ "FieldDesc.!", 16 }, { "FieldDesc.DWord1", 8 }, { "FieldDesc.DWord2", 12 },
	{ "DynamicStaticsInfo.!", 24 }, { "DynamicStaticsInfo.GCStatics", 0 },
	{ "DynamicStaticsInfo.NonGCStatics", 8 }, { "StaticsPointerMask", ~UINT64_C(1) },
	{ "ThreadStaticsInfo.!", 40 }, { "ThreadStaticsInfo.GCTlsIndex", 4 },
	{ "ThreadLocalData.NonCollectibleTlsDataCount", 0 },
	{ "ThreadLocalData.CollectibleTlsDataCount", 4 },
	{ "ThreadLocalData.NonCollectibleTlsArrayData", 8 },
	{ "ThreadLocalData.CollectibleTlsArrayData", 16 },
	{ "NumberOfTlsOffsetsNotUsedInNoncollectibleArray", 2 },
	{ "GCAllocContext.Limit", 8 },
	{ "ArrayListBase.Count", 0 }, { "ArrayListBase.FirstBlock", 8 }, { "ArrayListBlock.Next", 0 },
	{ "ArrayListBlock.Size", 8 }, { "ArrayListBlock.ArrayStart", 16 },
	{ "Module.TypeRefToMethodTableMap", 8 }, { "ModuleLookupMap.Next", 0 },
	{ "ModuleLookupMap.TableData", 8 }, { "ModuleLookupMap.Count", 16 },
	{ "EETypeHashTable.Buckets", 16 }, { "EETypeHashTable.VolatileEntryValue", 0 },
	{ "EETypeHashTable.VolatileEntryNextEntry", 8 },
	{ "PEAssembly.PEImage", 8 }, { "PEAssembly.MDImport", 24 }, { "PEAssembly.AssemblyBinder", 64 },
	{ "ManagedObjectWrapperLayout.RefCount", 8 },
	{ "SyncTableEntry.!", 16 }, { "SyncTableEntry.SyncBlock", 0 }, { "SyncTableEntry.Object", 8 },
	{ "SyncBlock.Lock", 0 },
	{}
};

static const struct constant stack_constants[] = {
	{ "Frame.Next", 8 }, { "FramedMethodFrame.TransitionBlockPtr", 16 },
	{ "HijackFrame.ReturnAddress", 16 },
	{ "ResumableFrame.TargetContextPtr", 16 },
	{ "GCFrame.Next", 0 }, { "GCFrame.ObjRefs", 16 }, { "GCFrame.NumObjRefs", 24 },
	{ "RangeSectionMap.TopLevelData", 0 }, { "RangeSectionFragment.Next", 0 },
	{ "RangeSectionFragment.RangeBegin", 8 }, { "RangeSectionFragment.RangeEndOpen", 16 },
	{ "RangeSectionFragment.RangeSection", 24 }, { "RangeSection.RangeBegin", 0 },
	{ "RealCodeHeader.DebugInfo", 0 }, { "RealCodeHeader.EHInfo", 8 }, { "RealCodeHeader.GCInfo", 16 },
	{ "RealCodeHeader.MethodDesc", 24 }, { "RealCodeHeader.NumUnwindInfos", 32 },
	{ "RealCodeHeader.UnwindInfos", 36 },
	{ "EEExceptionClause.!", 32 }, { "R2RExceptionClause.!", 24 },
	{ "Bucket.!", 64 }, { "Bucket.Keys", 0 }, { "Bucket.Values", 32 },
	{ "MethodDesc.Flags3AndTokenRemainder", 0 }, { "MethodDesc.ChunkIndex", 2 },
	{ "MethodDesc.Flags", 6 }, { "MethodDescAlignment", 8 }, { "MethodDescTokenRemainderBitCount", 12 },
	{ "MethodDescChunk.!", 24 }, { "MethodDescChunk.MethodTable", 0 },
	{ "MethodDescChunk.FlagsAndTokenRange", 18 },
	{ "StackTraceArrayHeader.!", 16 }, { "StackTraceElement.!", 32 }, { "StackTraceElement.Ip", 0 },
	{ "StackTraceElement.MethodDesc", 16 },
	{}
};

static const struct constant x86_64_constants[] = {
	{ "TransitionBlock.CalleeSavedRegisters", 48 }, { "TransitionBlock.ReturnAddress", 96 },
	{ "CalleeSavedRegisters.R12", 0 }, { "CalleeSavedRegisters.R13", 8 },
	{ "CalleeSavedRegisters.R14", 16 }, { "CalleeSavedRegisters.R15", 24 },
	{ "CalleeSavedRegisters.Rbx", 32 }, { "CalleeSavedRegisters.Rbp", 40 },
	{ "RuntimeFunction.!", 12 },
	{}
};

static const struct constant aarch64_constants[] = {
	{ "TransitionBlock.!", 176 }, { "TransitionBlock.CalleeSavedRegisters", 0 },
	{ "TransitionBlock.ReturnAddress", 8 }, { "TransitionBlock.FirstGCRefMapSlot", 104 },
	{ "CalleeSavedRegisters.Fp", 0 }, { "CalleeSavedRegisters.X19", 16 },
	{ "CalleeSavedRegisters.X28", 88 }, { "HijackArgs.Fp", 0 }, { "HijackArgs.X19", 16 },
	{ "HijackArgs.X28", 88 }, { "HijackArgs.X0", 96 },
	{ "RuntimeFunction.!", 8 },
	{}
};

static const struct constant *const processor_constants[] = {
	[CLR_X86_64] = x86_64_constants,
	[CLR_AARCH64] = aarch64_constants,
};

static const struct constant collector_constants[] = {
	{ "TotalGenerationCount", 5 }, { "CFinalize.FillPointers", 0 }, { "CFinalizeFillPointersLength", 7 },
	{ "HeapSegment.Allocated", 0 }, { "HeapSegment.Committed", 8 }, { "HeapSegment.Reserved", 16 },
	{ "HeapSegment.Mem", 32 }, { "HeapSegment.Flags", 40 }, { "HeapSegment.Next", 48 },
	{ "HandleTableMap.BucketsPtr", 0 }, { "HandleTableMap.Next", 8 }, { "HandleTableBucket.Table", 0 },
	{ "InitialHandleTableArraySize", 10 }, { "HandleSegmentSize", 64 * KiB },
	{ "HandleBlocksPerSegment", 120 }, { "HandlesPerBlock", 64 }, { "BlockInvalid", 0xff },
	{ "TableSegment.RgUserData", 1680 }, { "TableSegment.RgValue", 4096 },
	{}
};
/* clang-format on */

static void tell_of_contract(char *reason, const char *name, struct contract_version version)
{
	snprintf(reason, MAX_REASON,
		 "its %s contract has version %s, which heapscope does not know", name,
		 version.text);
}

/* If no known version matches, the error names a contract in which the closest one differs. */
const struct clr_layout *clr_layout_for_contracts(const struct clr_descriptor *descriptor,
						  struct description *description)
{
	const struct contract *blamed = NULL;
	size_t fewest = SIZE_MAX;

	description->source = descriptor->from_file ? "descriptor in the runtime's file"
						    : "descriptor in the dump";
	snprintf(description->version, sizeof(description->version), "%s",
		 clr_descriptor_string(descriptor, "RuntimeProductVersionString"));
	for (u32 i = clr_nr_layouts; descriptor->root && i--;) {
		u32 column = clr_layouts[i].major - FIRST_DESCRIBED_MAJOR;
		const struct contract *other = NULL;
		size_t nr_others = 0;

		if (column >= ARRAY_SIZE(contracts->versions))
			continue;
		for (size_t k = 0; k < ARRAY_SIZE(contracts); k++) {
			if (!strcmp(clr_descriptor_contract(descriptor, contracts[k].name).text,
				    contracts[k].versions[column]))
				continue;
			other = other ?: &contracts[k];
			nr_others++;
		}
		if (!other)
			return &clr_layouts[i];
		if (nr_others < fewest) {
			fewest = nr_others;
			blamed = other;
		}
	}
	if (blamed)
		tell_of_contract(description->unsupported, blamed->name,
				 clr_descriptor_contract(descriptor, blamed->name));
	return NULL;
}

/* @names ends at the first '|'. Each term and the sum must be at most @max. */
static enum stated add_terms(const struct clr_descriptor *descriptor, const char *names, u64 max,
			     u64 *sum)
{
	for (*sum = 0;; names++) {
		size_t len = strcspn(names, "+|");
		u64 term = 0;
		enum stated stated = clr_descriptor_number(descriptor, names, len, &term);

		if (stated != STATED)
			return stated;
		if (term > max - *sum)
			return MALFORMED;
		*sum += term;
		names += len;
		if (*names != '+')
			return STATED;
	}
}

static enum stated look_up(const struct clr_descriptor *descriptor, const char *names, u64 max,
			   u64 *value)
{
	enum stated stated;

	while ((stated = add_terms(descriptor, names, max, value)) == UNSTATED &&
	       strchr(names, '|'))
		names = strchr(names, '|') + 1;
	return stated;
}

/*
 * False if a value is malformed or out of bounds. If a required member is missing, *@unstated is
 * set to its name.
 */
static bool set_members(struct clr_layout *layout, const struct clr_descriptor *descriptor,
			const struct member *members, size_t count, const char **unstated)
{
	for (const struct member *member = members; member < members + count; member++) {
		u64 value = 0, max = member->flags & ADDRESS ? INT64_MAX : MAX_OFFSET;
		enum stated stated =
			member->names ? look_up(descriptor, member->names, max, &value) : UNSTATED;
		void *place = (u8 *)layout + member->place;

		if (stated == MALFORMED)
			return false;
		if (stated == UNSTATED && !(member->flags & (CHECKED | OPTIONAL)))
			*unstated = member->names;
		if (stated == STATED && member->size == sizeof(u32))
			*(u32 *)place = value;
		else if (stated == STATED)
			*(u64 *)place = value;
	}
	return true;
}

#define SET_MEMBERS(layout, descriptor, members, unstated) \
	set_members(layout, descriptor, members, ARRAY_SIZE(members), unstated)

/* False after writing @reason. */
static bool constants_hold(const struct clr_descriptor *descriptor, const struct constant *constant,
			   char *reason)
{
	for (u64 value; constant->name; constant++) {
		if (look_up(descriptor, constant->name, UINT64_MAX, &value) != STATED ||
		    value == constant->value)
			continue;
		snprintf(reason, MAX_REASON,
			 "its %s is %" PRIu64 ", and heapscope knows only %" PRIu64, constant->name,
			 value, constant->value);
		return false;
	}
	return true;
}

/* Before .NET 10, Frames have no numbers. */
static void describe_frames(struct stack_layout *layout, const struct clr_descriptor *descriptor,
			    struct arena *arena)
{
	u8 *kinds;
	u64 number;

	if (layout->frame.first_vtable)
		return;
	kinds = arena_alloc(arena, MAX_FRAME_KINDS);
	for (size_t i = 0; i < ARRAY_SIZE(frame_names); i++)
		if (look_up(descriptor, frame_names[i].name, MAX_FRAME_KINDS - 1, &number) ==
		    STATED)
			kinds[number] = frame_names[i].kind;
	layout->frame.kinds = kinds;
	layout->frame.nr_kinds = MAX_FRAME_KINDS;
}

static void describe_stacks(struct clr_layout *whole, const struct clr_descriptor *descriptor,
			    struct arena *arena, char *reason)
{
	struct stack_layout *layout = &whole->stack;

	describe_frames(layout, descriptor, arena);
	if (layout->gcinfo_version < MIN_GCINFO_VERSION ||
	    layout->gcinfo_version > clr_layouts[clr_nr_layouts - 1].stack.gcinfo_version)
		snprintf(reason, MAX_REASON,
			 "its GCInfo has version %u, which heapscope does not know",
			 layout->gcinfo_version);
	if (*reason || !constants_hold(descriptor, stack_constants, reason) ||
	    !constants_hold(descriptor, processor_constants[whole->processor], reason))
		layout->gcinfo_version = 0;
}

/* Unless the collector's descriptor states all that is needed, GcDacVars is used. */
static bool describe_collector(struct clr_layout *layout, const struct clr_descriptor *collector,
			       char *reason)
{
	struct contract_version version = clr_descriptor_contract(collector, "GC");
	const char *unstated = NULL;

	if (strcmp(version.text, GC_CONTRACT) != 0) {
		tell_of_contract(reason, "GC", version);
		return false;
	}
	if (!constants_hold(collector, collector_constants, reason) ||
	    !SET_MEMBERS(layout, collector, collector_members, &unstated))
		return false;
	if (layout->gc.words[GC_HEAPS]
		    ? !SET_MEMBERS(layout, collector, server_members, &unstated)
		    : !SET_MEMBERS(layout, collector, workstation_members, &unstated))
		return false;
	layout->gc.described = !unstated;
	return true;
}

bool clr_layout_describe(struct clr_layout *layout, const struct clr_descriptor *descriptor,
			 struct arena *arena, struct description *description)
{
	struct clr_descriptor collector;
	bool usable;

	if (!constants_hold(descriptor, runtime_constants, description->unsupported) ||
	    !SET_MEMBERS(layout, descriptor, runtime_members, &description->unstated))
		return false;
	if (layout->thread.link_bias)
		layout->thread.link_bias = layout->thread.next;
	describe_stacks(layout, descriptor, arena, description->no_stacks);
	if (!clr_descriptor_find_part(&collector, descriptor, "GC"))
		return true;
	usable = describe_collector(layout, &collector, description->unsupported);
	clr_descriptor_free(&collector);
	return usable;
}
