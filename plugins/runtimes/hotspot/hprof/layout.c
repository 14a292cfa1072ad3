/*
 * An hprof file does not say what its objects took in the heap. But the statics of Unsafe tell the
 * sizes of headers and references, the addresses tell the alignment, and the JVM's way of placing
 * fields wastes less than a word. Without those statics, the distances between objects decide.
 */
#include "plugins/runtimes/hotspot/hprof/dump.h"

#define MIN_ALIGNMENT	 8
#define MAX_ALIGNMENT	 256
#define MAX_ARRAY_HEADER 24
#define MAX_HIDDEN_BYTES 1024
#define SAMPLED_OBJECTS	 20000

/* Header, array header and reference. The first of equally good ones is taken. */
static const struct layout layouts_32[] = { { 8, 12, 4 } };
static const struct layout layouts_64[] = {
	{ 12, 16, 4 }, { 16, 24, 8 }, { 12, 16, 8 }, { 16, 24, 4 },
	{ 16, 20, 4 }, { 16, 20, 8 }, { 8, 12, 4 },  { 8, 12, 8 },
};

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

static void set_sizes(struct layout *layout, const struct layout *sizes)
{
	layout->header = sizes->header;
	layout->array_header = sizes->array_header;
	layout->ref_size = sizes->ref_size;
}

/* The statics came with JDK 7. */
static bool learn_from_unsafe(struct dump *dump, const char *name)
{
	const struct dump_class *unsafe = dump_class_named(dump, name);
	u64 ref_size = dump_static(dump, unsafe, "ARRAY_OBJECT_INDEX_SCALE"), array_header;

	if (!dump_find_static(dump, unsafe, "ARRAY_BYTE_BASE_OFFSET", &array_header))
		return false;
	dump->layout.statics_apart = false;
	if (array_header < 3 * sizeof(u32) || array_header > MAX_ARRAY_HEADER ||
	    (ref_size != sizeof(u32) && ref_size != sizeof(u64)))
		return false;
	dump->layout.array_header = array_header;
	dump->layout.header = MIN(array_header - sizeof(u32), 2 * sizeof(u64));
	dump->layout.ref_size = ref_size;
	return true;
}

static u64 item_size(const struct dump *dump, const struct hprof_item *item)
{
	const struct layout *layout = &dump->layout;
	const struct dump_class *class;

	if (item->tag == HPROF_INSTANCE) {
		class = dump_class(dump, item->class);
		return class ? ALIGN(dump_declared_size(dump, class), layout->alignment) : 0;
	}
	return ALIGN(layout->array_header +
			     dump_field(item, 0, sizeof(u32)) *
				     (item->tag == HPROF_OBJECT_ARRAY
					      ? layout->ref_size
					      : hprof_type_size(&dump->file, item->class)),
		     layout->alignment);
}

/* The share of the first objects that end exactly where the next begins, in dump->layout. */
static double share_that_fits(const struct dump *dump)
{
	struct hprof_iter iter = { &dump->file, .end_segment = dump->file.segments.len };
	struct hprof_item item = {};
	u64 end = 0, pairs = 0, fits = 0;

	while (pairs < SAMPLED_OBJECTS && hprof_next(&iter, &item)) {
		if (!hprof_is_object(&item) || item.tag == HPROF_CLASS)
			continue;
		pairs += end != 0;
		fits += item.id == end;
		end = item.id + item_size(dump, &item);
	}
	return pairs ? (double)fits / pairs : 0;
}

static bool learn_from_distances(struct dump *dump)
{
	bool wide = dump->file.id_size == sizeof(u64);
	const struct layout *layouts = wide ? layouts_64 : layouts_32, *best = layouts;
	size_t count = wide ? ARRAY_SIZE(layouts_64) : ARRAY_SIZE(layouts_32);
	double best_share = 0;

	for (size_t i = 0; i < count; i++) {
		double share;

		set_sizes(&dump->layout, &layouts[i]);
		share = share_that_fits(dump);
		if (share > best_share) {
			best_share = share;
			best = &layouts[i];
		}
	}
	set_sizes(&dump->layout, best);
	return best_share > 0.5;
}

/* The profiling agent's ids are serial numbers. But up to JDK 6, a header's size implies the rest. */
static bool learn_from_first_field(struct dump *dump)
{
	const struct layout *layouts[] = { &layouts_32[0], &layouts_64[0], &layouts_64[1] };
	u64 header = dump_static(
		dump, dump_class_named(dump, "java/util/concurrent/atomic/AtomicInteger"),
		"valueOffset");

	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		if (layouts[i]->header == header) {
			set_sizes(&dump->layout, layouts[i]);
			return true;
		}
	}
	return false;
}

void dump_learn_layout(struct dump *dump)
{
	struct layout *layout = &dump->layout;

	layout->alignment = BIT(__builtin_ctzll(dump->address_bits | MAX_ALIGNMENT));
	layout->alignment = MAX(layout->alignment, MIN_ALIGNMENT);
	/* That came with JDK 15, and the JVM has loaded Record at its start since 14. */
	layout->packed = dump_class_named(dump, "java/lang/Record");
	layout->statics_apart = !layout->packed;
	if (dump->address_bits % sizeof(u32))
		heap_lacks(
			dump->heap, LACKS_OBJECTS,
			"the file is from the hprof profiling agent, which leaves out the nulls at the end of each array, so sizes are too small");
	if (learn_from_unsafe(dump, "jdk/internal/misc/Unsafe") ||
	    learn_from_unsafe(dump, "sun/misc/Unsafe") || learn_from_distances(dump) ||
	    learn_from_first_field(dump))
		return;
	heap_lacks(
		dump->heap, LACKS_OBJECTS,
		"the file does not tell how objects were laid out; sizes assume %u-byte headers and %u-byte references",
		layout->header, layout->ref_size);
}

static bool is_enlarged(const struct dump_class *class)
{
	for (size_t i = 0; !class->item.loader && i < ARRAY_SIZE(enlarged_classes); i++)
		if (!strcmp(class->name, enlarged_classes[i]))
			return true;
	return false;
}

u64 dump_declared_size(const struct dump *dump, const struct dump_class *class)
{
	const struct layout *layout = &dump->layout;
	u64 size = layout->header;

	for (const struct dump_class *up = class; up; up = dump_parent(dump, up)) {
		u64 own = up->value_bytes + (u64)up->nr_refs * layout->ref_size;

		size += layout->packed ? own : ALIGN(own, layout->ref_size);
	}
	return size;
}

u32 dump_instance_size(const struct dump *dump, const struct dump_class *class)
{
	const struct layout *layout = &dump->layout;
	u64 gap = class->least_gap;
	u64 size = ALIGN(dump_declared_size(dump, class), layout->alignment);
	/* No object fits into less than a header, so such a gap is padding between fields. */
	u64 slack = layout->packed ? 0 : layout->header - 1;

	for (const struct dump_class *up = class; up; up = dump_parent(dump, up))
		if (is_enlarged(up))
			slack = MAX_HIDDEN_BYTES;
	return gap - size <= slack ? gap : size;
}

u64 dump_statics_size(struct dump *dump, const struct dump_class *class)
{
	struct cursor c = class->item.statics;
	struct hprof_field field;
	u64 size = 0;

	while (!dump->layout.statics_apart &&
	       hprof_next_field(&dump->file, &c, HPROF_STATICS, &field)) {
		/* The JVM lists what else it holds for the class as "<resolved_references>" and such. */
		if (field.type != HPROF_OBJECT)
			size += hprof_type_size(&dump->file, field.type);
		else if (*dump_text(dump, field.name) != '<')
			size += dump->layout.ref_size;
	}
	return size;
}
