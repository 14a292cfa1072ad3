/* .NET programs that NativeAOT compiled. docs/runtime-internals.md has the map. */
#include "inspector/heap/runtime_memory.h"
#include "plugins/runtimes/coreclr/plugs.h"
#include "plugins/runtimes/coreclr/vm/roots.h"
#include "plugins/runtimes/nativeaot/aot.h"

static const char *assembly_of(struct clr *clr, struct type *type)
{
	const char *assembly = aot_assembly_of(aot_from(clr), type->key);

	return assembly ? arena_printf(&clr->heap->arena, "%s.dll", assembly) : NULL;
}

static const struct clr_aot_ops shared_ops = {
	.holds_statics = aot_holds_statics,
	.place_at = aot_place_at,
	.assembly_of = assembly_of,
};

static void give_roles(struct clr *clr)
{
	vec_for_each(managed, &clr->threads) {
		struct thread *thread = target_thread(clr->target, managed->tid);

		if (thread && managed->address == clr->finalizer_thread)
			thread->role = "finalizer";
		else if (thread && managed->tid == (u32)clr->target->pid)
			thread->role = "main";
	}
}

static int attach(struct heap *heap, struct error *err)
{
	struct aot *aot = xcalloc(1, sizeof(*aot));
	int ret;

	aot->clr = (struct clr){ &shared_ops, heap, heap->target };
	ret = aot_locate(aot, err);
	if (!ret) {
		free(aot);
		return 0;
	}
	heap->runtime.private = aot;
	if (ret < 0)
		return ret;
	heap->runtime.version = arena_printf(&heap->arena, "%u", aot->layout->major);
	heap->runtime.encoding = CLR_ENCODING;
	clr_describe_collector(&aot->clr);
	give_roles(&aot->clr);
	return 1;
}

static void detach(struct heap *heap)
{
	struct aot *aot = aot_of(heap);

	aot_free_debug(aot);
	vec_free(&aot->threads);
	vec_free(&aot->methods);
	hashmap_free(&aot->thread_index);
	hashmap_free(&aot->tokens);
	hashmap_free(&aot->definitions);
	hashmap_free(&aot->codes);
	hashmap_free(&aot->places);
	hashmap_free(&aot->lines);
	strmap_free(&aot->mangled);
	vec_free(&aot->clr.threads);
	arena_free(&aot->clr.arena);
	free(aot);
}

static bool describe_type(struct heap *heap, struct type *type)
{
	return aot_is_class_key(type->key) ? aot_describe_class(heap, type)
					   : aot_describe_table(heap, type);
}

static void name_type(struct heap *heap, struct type *type, struct strbuf *name)
{
	aot_name_key(heap, type->key, name);
}

static int list_roots(struct heap *heap, struct error *err)
{
	struct aot *aot = aot_of(heap);

	aot_static_roots(aot);
	aot_label_threads(aot);
	clr_handle_roots(&aot->clr);
	clr_finalizer_roots(&aot->clr);
	aot_stack_roots(aot);
	return 0;
}

static bool list_finalizers(struct heap *heap, struct finalizers *finalizers)
{
	if (!clr_list_finalizers(heap, finalizers))
		return false;
	aot_finalizer_state(aot_of(heap), finalizers);
	return true;
}

static void list_memory(struct heap *heap, struct runtime_memory *memory)
{
	struct range tables = clr_collector_tables(clr_of(heap));

	ranges_add(&memory->tables, tables.start, tables.end);
}

/* The image's frozen objects end with a word of zero. */
static u64 skip_unknown(struct heap *heap, u64 address, const u8 *data, u64 room)
{
	const struct region *region = heap_region_at(heap, address);

	if (region && region->space == FROZEN && region->end - address <= 2 * sizeof(u64) &&
	    room >= sizeof(u64) && !load64(data))
		return MIN(region->end - address, room);
	return clr_skip_unborn(heap, address, data, room);
}

static const struct runtime_ops nativeaot_ops = {
	.name = "nativeaot",
	.producer = &header_producer,
	.attach = attach,
	.detach = detach,
	.list_regions = clr_list_regions,
	.describe_type = describe_type,
	.name_type = name_type,
	.detail_type = aot_detail_type,
	.list_roots = list_roots,
	.libraries = (const char *const[]){ "System.", "Microsoft.", "Internal.", NULL },
	.handle_types = (const char *const[]){ "System.RuntimeType*", "System.Reflection.Runtime*",
					       "Internal.*", "System.Threading.Thread", NULL },
	.type_is_programs = aot_type_is_programs,
	.method_is_programs = aot_method_is_programs,
	.classes = &aot_class_ops,
	.motion = &clr_motion_ops,
	.list_finalizers = list_finalizers,
	.unwind = &aot_unwind_ops,
	.explain_death = aot_explain_death,
	.list_tasks = clr_list_tasks,
	.list_memory = list_memory,
	.skip_unknown = skip_unknown,
};
REGISTER_RUNTIME(nativeaot_ops);
