/*
 * An hprof file does not say what its objects took in the heap. But the statics of Unsafe tell the
 * sizes of headers and references, the addresses tell the alignment, and the JVM's way of placing
 * fields wastes less than a word.
 */
#include "plugins/runtimes/hotspot/hprof/dump.h"

#define MIN_ALIGNMENT	 8
#define MAX_ALIGNMENT	 256
#define MAX_ARRAY_HEADER 24
#define MAX_HIDDEN_BYTES 1024

/* The JVM adds fields or padding to these, which the file leaves out. Their instances are measured. */
static const char *const enlarged_classes[] = {
	"java/lang/Class",
	"java/lang/ClassLoader",
	"java/lang/InternalError",
	"java/lang/Module",
	"java/lang/StackFrameInfo",
	"java/lang/Thread",
	"java/lang/invoke/CallSite",
	"java/lang/invoke/MemberName",
	"java/lang/invoke/MethodHandleNatives$CallSiteContext",
	"java/lang/invoke/ResolvedMethodName",
	"java/util/concurrent/ConcurrentHashMap$CounterCell",
	"java/util/concurrent/Exchanger$Node",
	"java/util/concurrent/Exchanger$Slot",
	"java/util/concurrent/ForkJoinPool",
	"java/util/concurrent/ForkJoinPool$WorkQueue",
	"java/util/concurrent/SubmissionPublisher$BufferedSubscription",
	"java/util/concurrent/atomic/Striped64$Cell",
};

static bool learn_from_unsafe(struct dump *dump, const char *name)
{
	const struct dump_class *unsafe = dump_class_named(dump, name);
	u64 array_header = dump_static(dump, unsafe, "ARRAY_BYTE_BASE_OFFSET");
	u64 ref_size = dump_static(dump, unsafe, "ARRAY_OBJECT_INDEX_SCALE");

	if (array_header < 3 * sizeof(u32) || array_header > MAX_ARRAY_HEADER ||
	    (ref_size != sizeof(u32) && ref_size != sizeof(u64)))
		return false;
	dump->layout.array_header = array_header;
	dump->layout.header = MIN(array_header - sizeof(u32), 2 * sizeof(u64));
	dump->layout.ref_size = ref_size;
	return true;
}

void dump_learn_layout(struct dump *dump)
{
	struct layout *layout = &dump->layout;
	u32 word = dump->file.id_size;

	layout->alignment = BIT(__builtin_ctzll(dump->address_bits | MAX_ALIGNMENT));
	layout->alignment = MAX(layout->alignment, MIN_ALIGNMENT);
	/* That came with JDK 15, and the JVM has loaded Record at its start since 14. */
	layout->packed = dump_class_named(dump, "java/lang/Record");
	if (learn_from_unsafe(dump, "jdk/internal/misc/Unsafe") ||
	    learn_from_unsafe(dump, "sun/misc/Unsafe"))
		return;
	layout->header = 2 * word;
	layout->array_header = 3 * word;
	layout->ref_size = word;
	target_warn(
		dump->heap->target,
		"the file does not tell how objects were laid out; sizes assume uncompressed %u-bit references",
		word * 8);
}

static bool is_enlarged(const struct dump_class *class)
{
	for (size_t i = 0; !class->item.loader && i < ARRAY_SIZE(enlarged_classes); i++)
		if (!strcmp(class->name, enlarged_classes[i]))
			return true;
	return false;
}

u32 dump_instance_size(const struct dump *dump, const struct dump_class *class)
{
	const struct layout *layout = &dump->layout;
	u64 size = layout->header;
	bool enlarged = false;

	for (const struct dump_class *up = class; up; up = dump_parent(dump, up)) {
		u64 own = up->value_bytes + (u64)up->nr_refs * layout->ref_size;

		size += layout->packed ? own : ALIGN(own, layout->ref_size);
		enlarged |= is_enlarged(up);
	}
	size = ALIGN(size, layout->alignment);
	return enlarged && class->least_gap - size <= MAX_HIDDEN_BYTES ? class->least_gap : size;
}

u64 dump_statics_size(struct dump *dump, const struct dump_class *class)
{
	struct cursor c = class->item.statics;
	struct hprof_field field;
	u64 size = 0;

	while (hprof_next_field(&dump->file, &c, HPROF_STATICS, &field)) {
		/* The JVM lists what else it holds for the class as "<resolved_references>" and such. */
		if (field.type != HPROF_OBJECT)
			size += hprof_type_size(&dump->file, field.type);
		else if (*dump_text(dump, field.name) != '<')
			size += dump->layout.ref_size;
	}
	return size;
}
