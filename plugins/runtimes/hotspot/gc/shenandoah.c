/*
 * Shenandoah. While the program runs, it copies the objects of some regions (the collection set)
 * and then updates the references to them. Until then, the mark word of an original points to its
 * copy.
 */
#include "plugins/runtimes/hotspot/gc/internal.h"

#define STATE(name) "ShenandoahHeapRegion::_" name

/* Not exported: the field after _regions points to one affiliation byte for each region. */
#define AFFILIATION_OLD 2

#define MAX_HEAP_WORDS	    1024
#define BYTES_PER_MARK_BYTE 32

struct shenandoah {
	const struct heap *heap;
	u64 regions, nr_regions;
	u64 start;
	u32 region_shift;
	bool generational;
	bool *condemned; /* by region: is it in the collection set? */
};

struct shenandoah_region {
	u64 bottom, top, end;
	u32 state;
};

/* By generation. Without generations, both are the same. */
struct shenandoah_spaces {
	u32 regular[2], humongous[2], unassigned;
};

static struct shenandoah_region read_region(struct peek *p, u64 index)
{
	const struct shenandoah *s = p->jvm->gc;
	u64 region = read_u64(&p->mem, s->regions + index * WORD);

	return (struct shenandoah_region){
		.bottom = peek_u64(p, region, "ShenandoahHeapRegion::_bottom"),
		.top = peek_u64(p, region, "ShenandoahHeapRegion::_top"),
		.end = peek_u64(p, region, "ShenandoahHeapRegion::_end"),
		.state = peek_u32(p, region, "ShenandoahHeapRegion::_state"),
	};
}

static u64 resolve(void *barrier, u64 address)
{
	const struct shenandoah *s = barrier;
	u64 index = (address - s->start) >> s->region_shift;

	if (index >= s->nr_regions || !s->condemned[index])
		return address;
	return jvm_copy_at(s->heap, address) ?: address;
}

static void set_barrier(struct shenandoah *s, struct encoding *encoding)
{
	encoding->refs = encoding->refs == REF_NARROW ? REF_BARRIER32 : REF_BARRIER64;
	encoding->stale_bits = UINT64_MAX;
	encoding->resolve = resolve;
	encoding->barrier = s;
}

static void read_collection_set(struct peek *p, struct shenandoah *s)
{
	s->condemned = xcalloc(s->nr_regions + 1, sizeof(*s->condemned));
	for (u64 i = 0; i < s->nr_regions && !p->mem.failed; i++) {
		u32 state = read_region(p, i).state;

		s->condemned[i] = state == peek_export(p, STATE("cset")) ||
				  state == peek_export(p, STATE("pinned_cset"));
		p->jvm->copying |= s->condemned[i];
	}
}

static int read_mode(struct peek *p, struct shenandoah *s, struct error *err)
{
	char mode[32] = "";

	target_read_string(p->mem.target, peek_u64(p, STATIC, "-XX:ShenandoahGCMode"), mode,
			   sizeof(mode));
	s->generational = !strcmp(mode, "generational");
	if (s->generational)
		p->jvm->heap->runtime.collector = "Shenandoah, generational";
	else if (strcmp(mode, "satb") != 0 && strcmp(mode, "iu") != 0 &&
		 strcmp(mode, "passive") != 0)
		return error_set(
			err, -ENOTSUP,
			"this JVM uses the Shenandoah collector in the unknown mode '%s'; " USE_HPROF,
			mode);
	return 0;
}

static int attach_shenandoah(struct jvm *jvm, struct error *err)
{
	struct shenandoah *s = jvm->gc = xcalloc(1, sizeof(*s));
	struct peek p = jvm_peek(jvm);

	*s = (struct shenandoah){
		.heap = jvm->heap,
		.regions = peek_u64(&p, jvm->collected, "ShenandoahHeap::_regions"),
		.nr_regions = peek_u64(&p, jvm->collected, "ShenandoahHeap::_num_regions"),
		.start = jvm->reserved.start,
		.region_shift =
			peek_u32(&p, STATIC, "ShenandoahHeapRegion::RegionSizeBytesShift") % 64,
	};
	if (s->nr_regions <= MAX_GC_REGIONS)
		read_collection_set(&p, s);
	if (p.mem.failed || !s->condemned)
		return error_set(err, -ENODATA, "the collector's own data is missing or damaged");
	if (jvm->copying)
		set_barrier(s, &jvm->heap->runtime.encoding);
	/* A full GC has no collection set, and cannot be distinguished from a short pause. */
	if (jvm->pause == PAUSE_UNKNOWN)
		jvm->pause = jvm->copying ? PAUSE_NONE : PAUSE_FULL;
	jvm->heap->runtime.stale_garbage = true;
	return read_mode(&p, s, err);
}

static void detach_shenandoah(struct jvm *jvm)
{
	struct shenandoah *s = jvm->gc;

	free(s->condemned);
	free(s);
}

static struct shenandoah_spaces add_spaces(struct runtime *runtime, bool generational)
{
	struct shenandoah_spaces spaces;

	if (generational) {
		spaces.regular[YOUNG] = runtime_add_space(runtime, "young", YOUNG, 0);
		spaces.humongous[YOUNG] =
			runtime_add_space(runtime, "young humongous", YOUNG, SPACE_LARGE);
		spaces.regular[OLD] = runtime_add_space(runtime, "old", OLD, 0);
		spaces.humongous[OLD] =
			runtime_add_space(runtime, "old humongous", OLD, SPACE_LARGE);
	} else {
		spaces.regular[YOUNG] = spaces.regular[OLD] =
			runtime_add_space(runtime, "regular", YOUNG, 0);
		spaces.humongous[YOUNG] = spaces.humongous[OLD] =
			runtime_add_space(runtime, "humongous", YOUNG, SPACE_LARGE);
	}
	spaces.unassigned = runtime_add_space(runtime, "unassigned", -1, 0);
	return spaces;
}

static int generation_of(struct peek *p, u64 index)
{
	const struct shenandoah *s = p->jvm->gc;
	u64 field = p->jvm->collected + peek_export(p, "ShenandoahHeap::_regions") + WORD;
	u8 affiliation = s->generational ? read_u8(&p->mem, read_u64(&p->mem, field) + index) : 0;

	return affiliation == AFFILIATION_OLD ? OLD : YOUNG;
}

/* A trash region holds only garbage and the originals of copies, and is about to be reused. */
static void add_region(struct peek *p, const struct shenandoah_spaces *spaces, u64 index,
		       struct shenandoah_region region)
{
	int generation = generation_of(p, index);
	u32 space = spaces->regular[generation];

	if (p->mem.failed || region.state == peek_export(p, STATE("empty_uncommitted")))
		return;
	if (region.state == peek_export(p, STATE("humongous_start")) ||
	    region.state == peek_export(p, STATE("pinned_humongous_start")))
		space = spaces->humongous[generation];
	if (region.state == peek_export(p, STATE("empty_committed")) ||
	    region.state == peek_export(p, STATE("humongous_cont")) ||
	    region.state == peek_export(p, STATE("trash"))) {
		space = spaces->unassigned;
		region.top = region.bottom;
	}
	heap_add_region(p->jvm->heap, space, region.bottom, region.top, region.end,
			motion_flags(p->jvm, OLD));
}

static void list_shenandoah(struct peek *p)
{
	const struct shenandoah *s = p->jvm->gc;
	struct shenandoah_spaces spaces = add_spaces(&p->jvm->heap->runtime, s->generational);
	u64 continues = peek_export(p, STATE("humongous_cont"));
	struct shenandoah_region region, next;

	for (u64 i = 0, first = 0; i < s->nr_regions && !p->mem.failed; first = i) {
		region = read_region(p, first);
		while (++i < s->nr_regions && (next = read_region(p, i)).state == continues &&
		       region.state != peek_export(p, STATE("trash"))) {
			region.top = next.top;
			region.end = next.end;
		}
		add_region(p, &spaces, first, region);
	}
	if (p->jvm->copying)
		shenandoah_skip_buffers(p->jvm);
	expect_debris(p->jvm, p->jvm->copying);
}

/* The mark bitmaps are not exported. The heap has the start and the number of words of each. */
static void list_tables(struct peek *p, struct range_vec *tables)
{
	u64 words = MIN(peek_export(p, "ShenandoahHeap") / WORD, MAX_HEAP_WORDS);

	for (u64 i = 0; i < words; i++) {
		u64 start = read_u64(&p->mem, p->jvm->collected + i * WORD);
		u64 size = read_u64(&p->mem, p->jvm->collected + (i + 1) * WORD) * WORD;

		if (is_table(p->jvm, (struct range){ start, start + size }, BYTES_PER_MARK_BYTE))
			ranges_add(tables, start, start + size);
	}
}

static const struct collector_ops shenandoah_ops = {
	.flag = "UseShenandoahGC",
	.name = "Shenandoah",
	.oldest_jdk = 17,
	.attach = attach_shenandoah,
	.detach = detach_shenandoah,
	.list_regions = list_shenandoah,
	.list_moves = list_destinations,
	.list_tables = list_tables,
};
REGISTER_COLLECTOR(shenandoah_ops);
