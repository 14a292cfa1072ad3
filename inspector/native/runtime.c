/* The runtime whose objects are chunks, beside a managed one or by itself. */
#include "inspector/base/bigmem.h"
#include "inspector/heap/type_names.h"
#include "inspector/load/internal.h"
#include "inspector/native/internal.h"
#include "inspector/target/module.h"

struct chunk_runtime {
	struct chunk_set set;
	struct gathering gathering;
};

static struct gathering *gathering_of(const struct heap *heap)
{
	return &container_of(heap->chunks, struct chunk_runtime, set)->gathering;
}

static void drop_gathering(struct gathering *g)
{
	if (g->blocks.len)
		big_free(g->chunks);
	ledger_free(&g->ledger);
	vec_free(&g->pointers);
	vec_free(&g->blocks);
	vec_free(&g->stock);
	hashmap_free(&g->pools);
	hashmap_free(&g->block_at);
}

static void release(struct runtime *runtime)
{
	struct chunk_set *set = runtime->heap->chunks;

	drop_gathering(gathering_of(runtime->heap));
	big_free(set->listing.ranks);
	big_free(set->listing.places);
	free(set->filter.cells);
}

static void set_up(struct runtime *runtime)
{
	struct heap *heap = runtime->heap;
	struct chunk_runtime *own = runtime->produced = arena_alloc(&heap->arena, sizeof(*own));

	runtime->encoding = (struct encoding){ .refs = REF_WIDE, .alignment = sizeof(u64) };
	own->set.runtime = runtime;
	own->gathering.heap = heap;
	heap->chunks = &own->set;
}

/* A thread that was stopped within malloc leaves no damage, and what it changes is scanned for roots. */
static void tell_of_damage(struct heap *heap, const struct malloc_heap *malloc)
{
	vec_for_each(fault, &malloc->faults) {
		if (fault->kind == BAD_UNSETTLED)
			continue;
		heap_lacks(heap, LACKS_CHUNKS | (heap_is_chunks(heap) ? LACKS_OBJECTS : 0),
			   "%s of malloc's heap could not be read, the first of it at %#" PRIx64
			   ": %s; 'heapscope verify' says more",
			   format_bytes(malloc->lost).text, fault->address, fault->cause);
		heap->chunks->lacks_roots = true;
		return;
	}
}

static int gather(struct heap *heap, struct error *err)
{
	struct malloc_heap *malloc = target_malloc(heap->target);
	struct gathering *g = gathering_of(heap);
	int ret = malloc ? malloc_walk(heap->target, malloc, err) : 0;

	if (ret)
		return ret;
	heap->chunks->space = runtime_add_space(heap->chunks->runtime, "malloc", -1,
						heap_has_native(heap) ? SPACE_NATIVE : 0);
	if (heap->chunks->space >= heap->objects.spaces.len)
		return error_set(err, -E2BIG, "the heap has too many spaces to add malloc's");
	g->malloc = malloc && malloc->walked ? malloc : NULL;
	if (g->malloc)
		tell_of_damage(heap, malloc);
	ret = ledger_make(&g->ledger, heap->target, heap_has_native(heap) ? heap : NULL,
			  MALLOC_ALWAYS, err);
	if (!ret && heap_has_native(heap))
		find_pointers(g);
	return ret ?: merge_blocks(g, err);
}

static int cover(struct runtime *runtime, struct error *err)
{
	struct extent_vec extents = {};

	cover_chunks(gathering_of(runtime->heap), &extents);
	vec_for_each(extent, &extents)
		vec_push(&runtime->heap->map->extents, *extent);
	vec_free(&extents);
	return 0;
}

static int find_objects(struct runtime *runtime, struct error *err)
{
	return list_chunks(gathering_of(runtime->heap), err);
}

static int list_roots(struct heap *heap, struct error *err)
{
	struct gathering *g = gathering_of(heap);

	if (heap_has_native(heap))
		claim_chunks(g);
	list_native_roots(g);
	drop_gathering(g);
	return 0;
}

static bool describe_type(struct heap *heap, struct type *type)
{
	type->flags = TYPE_CHUNK | TYPE_CUSTOM_REFS | (heap_has_native(heap) ? TYPE_NATIVE : 0);
	type->base_size = sizeof(u64);
	return true;
}

static void detail_type(struct heap *heap, struct type *type)
{
}

struct relay {
	const struct heap *heap;
	ref_visitor *visit;
	void *context;
};

static __always_inline void relay_reference(void *context, u64 pos, u64 offset, enum aim aim)
{
	const struct relay *relay = context;

	relay->visit(relay->context, map_address(relay->heap->map, pos), offset);
}

static void object_refs(const struct heap *heap, const struct object *chunk, ref_visitor *visit,
			void *context)
{
	scan_chunk(heap, chunk, relay_reference, &(struct relay){ heap, visit, context });
}

static bool chunk_is_programs(struct heap *heap, struct type *type)
{
	return heap_is_chunks(heap) && !app_is_given(heap) && !type_is_by_size(type);
}

static bool function_is_programs(struct heap *heap, const struct place *place)
{
	return heap_is_chunks(heap) && place_is_in_executable(heap, place);
}

static const struct producer_ops chunk_producer = {
	.cover = cover,
	.find_objects = find_objects,
	.release = release,
	.in_place = true,
};

static const struct runtime_ops malloc_ops = {
	.name = "malloc",
	.producer = &chunk_producer,
	.list_regions = gather,
	.describe_type = describe_type,
	.name_type = name_chunk_type,
	.detail_type = detail_type,
	.list_roots = list_roots,
	.type_is_programs = chunk_is_programs,
	.method_is_programs = function_is_programs,
	.object_refs = object_refs,
};

int heap_open_chunks(struct target *target, struct heap **heap, struct error *err)
{
	const struct malloc_heap *malloc = target_malloc(target);

	if (!malloc)
		return -ENOENT;
	*heap = heap_create(target, &malloc_ops);
	set_up(&(*heap)->runtime);
	if (!malloc->ops->walk)
		heap_lacks(*heap, LACKS_OBJECTS,
			   "the program's allocator is %s, whose chunks cannot be listed",
			   malloc->ops->name);
	return 0;
}

/* The managed roots are listed first, so that their conservative scans find no chunks. */
static int add_chunks(struct heap *heap, struct error *err)
{
	struct extent_vec extents = {};
	int ret = heap_list_roots(heap, err);

	if (ret)
		return ret;
	set_up(heap_add_runtime(heap, &malloc_ops));
	ret = gather(heap, err);
	if (!ret) {
		cover_chunks(gathering_of(heap), &extents);
		ret = map_extend(heap, extents.items, extents.len, err);
	}
	vec_free(&extents);
	if (!ret)
		ret = list_chunks(gathering_of(heap), err);
	if (ret)
		return ret == -EINTR ? -ECANCELED : ret;
	heap->objects.count += heap->objects.spaces.items[heap->chunks->space].objects;
	heap->objects.bytes += heap->objects.spaces.items[heap->chunks->space].used;
	return list_roots(heap, err);
}

int heap_add_chunks(struct heap *heap, struct error *err)
{
	int ret = heap_load_objects(heap, err);

	if (ret || heap_is_chunks(heap))
		return ret;
	if (heap->moving) {
		target_warn(heap->target,
			    "the owners of native memory are left out, since objects were moving");
		return 0;
	}
	heap_rely_on(heap, LACKS_CHUNKS);
	return heap_run_once(heap, STAGE_CHUNKS, add_chunks, err);
}
