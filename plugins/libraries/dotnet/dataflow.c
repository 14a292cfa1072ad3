/* TPL Dataflow */
#include "inspector/diagnosis/library.h"

#define INTERNAL "System.Threading.Tasks.Dataflow.Internal."

static const struct library_type dataflow[] = {
	{ INTERNAL "*", TRAIT_PART },
	{ INTERNAL "SourceCore", TRAIT_QUEUE | TRAIT_BUFFERS, "block", "_messages",
	  .cause =
		  "They wait in its output, where an item that no linked block accepts blocks the rest.",
	  .fix = "Link a target that takes the rest, such as DataflowBlock.NullTarget(), and set BoundedCapacity." },
	{ INTERNAL "TargetCore", TRAIT_QUEUE | TRAIT_BUFFERS, "block", "_messages",
	  .cause = "They wait in its input.",
	  .fix = "Set its BoundedCapacity, and await SendAsync()." },
	{ INTERNAL "TargetCore", .field = "_messages", .limit = "_boundingState.BoundedCapacity",
	  .level = "_boundingState.CurrentCount" },
	{ INTERNAL "SpscTargetCore", TRAIT_QUEUE | TRAIT_BUFFERS, "block", "_messages",
	  .cause = "They wait in its input.",
	  .fix = "Set its BoundedCapacity, and await SendAsync()." },
};
REGISTER_LIBRARY(dataflow);
