#include "tests/unit/support/toy_heap.h"

#include <assert.h>
#include <sys/mman.h>

#include "inspector/heap/type_names.h"
#include "tests/unit/support/toy_builder.h"

#define FIRST_KEY     UINT64_C(0x1000)
#define FILLER_KEY    (FIRST_KEY + TOY_TYPES * 8)
#define LENGTH_OFFSET 8
/* A wide heap begins with regions that each hold one free block. */
#define FILLER_REGIONS 11
#define FILLER_BYTES   (3 * GiB)

u32 toy_random(u64 *state, u32 bound)
{
	*state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
	return (*state >> 32) * bound >> 32;
}

void toy_link(struct toy *toy, u32 from, u32 to)
{
	vec_push(&toy->edges, (struct toy_edge){ from, to });
}

void toy_root(struct toy *toy, enum root_tier tier, u32 object)
{
	vec_push(&toy->holds, (struct toy_edge){ toy->roots.len, object });
	vec_push(&toy->roots, tier);
}

u32 toy_object(const struct toy *toy, u64 address)
{
	return upper_bound(toy->address, toy->count, sizeof(u64), 0, address) - 1;
}

static u32 ref_bytes(const struct toy *toy)
{
	return toy->narrow ? 4 : 8;
}

void toy_lay_out(struct toy *toy)
{
	u32 *degree = xcalloc(toy->count, sizeof(*degree));

	vec_for_each(edge, &toy->edges)
		degree[edge->from]++;
	toy->address = xcalloc(toy->count + 1, sizeof(*toy->address));
	toy->address[0] = TOY_BASE;
	for (u32 i = 0; i < toy->count; i++)
		toy->address[i + 1] =
			toy->address[i] + ALIGN(TOY_HEADER_BYTES + degree[i] * ref_bytes(toy), 8);
	toy->dumped = toy->address[toy->count] - TOY_BASE;
	toy->memory = xcalloc(1, toy->dumped);
	for (u32 i = 0; i < toy->count; i++) {
		u64 header[2] = { FIRST_KEY + (toy->types ? toy->types[i] * 8 : 0), degree[i] };

		memcpy(toy_data(toy, i), header, sizeof(header));
		degree[i] = 0;
	}
	vec_for_each(edge, &toy->edges) {
		u64 ref = toy->narrow ? (toy->address[edge->to] - TOY_BASE) / 8 + 1
				      : toy->address[edge->to];

		memcpy(toy_data(toy, edge->from) + TOY_HEADER_BYTES +
			       degree[edge->from]++ * ref_bytes(toy),
		       &ref, ref_bytes(toy));
	}
	free(degree);
}

static u64 filler_address(int i)
{
	return 4 * GiB * (i + 1);
}

static void unmap_filler(void *filler)
{
	munmap(filler, FILLER_BYTES);
}

static void add_fillers(struct target *target)
{
	u64 *filler = mmap(NULL, FILLER_BYTES, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	assert(filler != MAP_FAILED);
	filler[0] = FILLER_KEY;
	filler[1] = FILLER_BYTES - TOY_HEADER_BYTES;
	target_on_destroy(target, unmap_filler, filler);
	for (int i = 0; i < FILLER_REGIONS; i++)
		target_add_segment(target, filler_address(i), filler_address(i) + FILLER_BYTES,
				   (u8 *)filler, SEGMENT_WRITE);
}

void toy_open(struct toy *toy)
{
	int ret;

	if (!toy->memory)
		toy_lay_out(toy);
	toy->target = target_create(&(struct target_spec){ .path = "toy" });
	toy->target->format = "toy";
	toy->target->auxv = cursor_make(toy, 0);
	target_add_segment(toy->target, TOY_BASE, TOY_BASE + toy->dumped, toy->memory,
			   SEGMENT_WRITE);
	if (toy->wide)
		add_fillers(toy->target);
	target_seal(toy->target);
	ret = heap_open(toy->target, &toy->heap, NULL);
	assert(!ret);
}

void toy_free(struct toy *toy)
{
	heap_close(toy->heap);
	target_destroy(toy->target);
	vec_free(&toy->edges);
	vec_free(&toy->hidden_edges);
	vec_free(&toy->roots);
	vec_free(&toy->holds);
	vec_free(&toy->moves);
	vec_free(&toy->classes);
	vec_free(&toy->named_roots);
	free(toy->types);
	free(toy->address);
	free(toy->memory);
}

static int toy_attach(struct heap *heap, struct error *err)
{
	const struct toy *toy = (const struct toy *)heap->target->auxv.data;

	if (!heap->target->format || strcmp(heap->target->format, "toy") != 0)
		return 0;
	heap->runtime.private = (void *)toy;
	heap->runtime.encoding = (struct encoding){ .key_mask = UINT64_MAX,
						    .refs = toy->narrow ? REF_NARROW : REF_WIDE,
						    .ref_base = TOY_BASE - 8,
						    .ref_shift = 3,
						    .alignment = 8 };
	if (toy->moves.len)
		heap_in_motion(heap);
	return 1;
}

static int toy_list_regions(struct heap *heap, struct error *err)
{
	const struct toy *toy = heap->runtime.private;
	u32 space = runtime_add_space(&heap->runtime, "all", 0, 0),
	    step = toy->one_region ? toy->count : 5000;

	for (int i = 0; toy->wide && i < FILLER_REGIONS; i++)
		heap_add_region(heap, space, filler_address(i), filler_address(i) + FILLER_BYTES, 0,
				0);
	for (u32 i = 0; i < toy->count; i += step)
		heap_add_region(heap, space, toy->address[i],
				toy->address[MIN(i + step, toy->count)], 0,
				heap->moving ? REGION_CONDEMNED : 0);
	return 0;
}

static bool toy_describe_type(struct heap *heap, struct type *type)
{
	static const struct ref_run one = { 0, 1 };
	const struct toy *toy = heap->runtime.private;
	const struct toy_class *class = toy_class_of(toy, type);
	bool filler = type->key == FILLER_KEY;

	if (class && class->fields) {
		toy_describe_class(heap, class, type);
		return true;
	}
	type->flags = filler ? TYPE_FREE : 0;
	type->base_size = type->elem_offset = TOY_HEADER_BYTES;
	type->length_offset = LENGTH_OFFSET;
	type->elem_size = filler ? 1 : ref_bytes(toy);
	type->elem_refs = &one;
	type->nr_elem_refs = !filler;
	if (toy->loose && type->key == FIRST_KEY + 8)
		type->loose_offset = 1 + TOY_HEADER_BYTES;
	return class || (type->key >= FIRST_KEY && type->key <= FILLER_KEY && type->key % 8 == 0);
}

static void toy_name_type(struct heap *heap, struct type *type, struct strbuf *name)
{
	const struct toy_class *class = toy_class_of(heap->runtime.private, type);

	if (class)
		strbuf_puts(name, class->name);
	else
		strbuf_printf(name, "%c", (char)('A' + (type->key - FIRST_KEY) / 8));
}

static void toy_detail_type(struct heap *heap, struct type *type)
{
	const struct toy_class *class = toy_class_of(heap->runtime.private, type);

	if (class && class->fields)
		toy_detail_class(heap, class, type);
	else
		type->element.kind = FIELD_REF;
}

static bool toy_type_is_programs(struct heap *heap, struct type *type)
{
	return !type->elem_size && !name_is_library(heap, type_name(heap, type));
}

static int toy_list_roots(struct heap *heap, struct error *err)
{
	const struct toy *toy = heap->runtime.private;

	vec_for_each(tier, &toy->roots)
		heap_add_root(heap,
			      &(struct root){
				      "root", *tier == TIER_LASTING ? ROOT_STATIC : ROOT_STACK,
				      *tier == TIER_GUESSED ? ROOT_CONSERVATIVE
				      : *tier == TIER_LOOSE ? ROOT_LOST
							    : 0,
				      .form = *tier == TIER_COPIED ? FORM_CONSTANT : FORM_FIXED });
	vec_for_each(hold, &toy->holds)
		heap_add_hold(heap, hold->from, toy->address[hold->to], 0, 0);
	vec_for_each(edge, &toy->hidden_edges)
		heap_add_edge(heap, toy->address[edge->from], toy->address[edge->to], 0,
			      (struct edge){ EDGE_DEPENDENT });
	toy_add_named_roots(heap, toy);
	return 0;
}

static bool toy_list_moves(struct heap *heap)
{
	const struct toy *toy = heap->runtime.private;

	vec_for_each(move, &toy->moves)
		heap_add_move(heap, *move);
	return true;
}

static const char *const libraries[] = { "System.", NULL };

static const struct runtime_ops toy_ops = {
	.name = "toy",
	.producer = &header_producer,
	.libraries = libraries,
	.type_is_programs = toy_type_is_programs,
	.attach = toy_attach,
	.list_regions = toy_list_regions,
	.describe_type = toy_describe_type,
	.name_type = toy_name_type,
	.detail_type = toy_detail_type,
	.list_roots = toy_list_roots,
	.motion = &(const struct motion_ops){ .list_moves = toy_list_moves },
};
REGISTER_RUNTIME(toy_ops);
