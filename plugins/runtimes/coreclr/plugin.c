/* .NET's CoreCLR, read from its own structures. docs/runtime-internals.md has the map. */
#include "inspector/arch/aarch64.h"
#include "inspector/arch/x86_64.h"
#include "plugins/runtimes/coreclr/checks.h"
#include "plugins/runtimes/coreclr/plugs.h"
#include "plugins/runtimes/coreclr/program/program.h"
#include "plugins/runtimes/coreclr/salvage/salvage.h"
#include "plugins/runtimes/coreclr/stack/stack.h"
#include "plugins/runtimes/coreclr/vm/classes.h"
#include "plugins/runtimes/coreclr/vm/roots.h"

static const struct runtime_ops salvaged_ops;

static struct clr *clr_create(struct heap *heap)
{
	struct clr *clr = xcalloc(1, sizeof(*clr));

	clr->heap = heap;
	clr->target = heap->target;
	return clr;
}

static void clr_destroy(struct clr *clr)
{
	clr_stacks_free(clr->stacks);
	clr_salvage_free(clr);
	clr_free_loaded(clr);
	clr_free_modules(clr);
	vec_free(&clr->threads);
	arena_free(&clr->arena);
	free(clr);
}

/*
 * @located is what clr_locate() returned. gcore writes the list of files last, so a truncated core
 * may not show which runtime ran.
 */
static bool has_lost_globals(const struct clr *clr, int located)
{
	if (!clr->target->memory_cut)
		return false;
	if (located > 0)
		return clr_is_lost_data(clr, clr->data.end - 1);
	return located == -ENODATA || (!located && !clr->target->modules.len);
}

/* Replace *@clr if enough is left of the dump. */
static bool try_salvage(struct clr **clr)
{
	struct clr *salvaged = clr_create((*clr)->heap);
	bool found;

	salvaged->library = (*clr)->library;
	found = clr_salvage(salvaged);
	clr_destroy(found ? *clr : salvaged);
	if (found) {
		*clr = salvaged;
		salvaged->heap->runtime.ops = &salvaged_ops;
	}
	return found;
}

static int coreclr_attach(struct heap *heap, struct error *err)
{
	struct clr *clr = clr_create(heap);
	int ret = clr_locate(clr, err);

	if (has_lost_globals(clr, ret) && try_salvage(&clr))
		ret = 1;
	if (!ret) {
		clr_destroy(clr);
		return 0;
	}
	heap->runtime.private = clr;
	if (clr->target->arch != &arch_aarch64)
		ret = target_require_arch(clr->target, &arch_x86_64, ".NET", err) ?: ret;
	if (ret < 0)
		return ret;
	heap->runtime.encoding = CLR_ENCODING;
	if (clr->salvage)
		return 1;
	clr_describe_collector(clr);
	clr_label_threads(clr);
	return 1;
}

static void coreclr_detach(struct heap *heap)
{
	clr_destroy(clr_of(heap));
}

static void coreclr_name_type(struct heap *heap, struct type *type, struct strbuf *name)
{
	clr_type_name(clr_of(heap), type->key, name);
}

static int coreclr_list_roots(struct heap *heap, struct error *err)
{
	struct clr *clr = clr_of(heap);

	clr_check_layout(clr);
	clr_static_roots(clr);
	clr_interned_roots(clr);
	clr_handle_roots(clr);
	clr_finalizer_roots(clr);
	clr_stack_roots(heap);
	return 0;
}

static bool coreclr_list_finalizers(struct heap *heap, struct finalizers *finalizers)
{
	if (!clr_list_finalizers(heap, finalizers))
		return false;
	clr_finalizer_state(heap, finalizers);
	return true;
}

static const char *const libraries[] = { "System.", "Microsoft.", NULL };

static const char *const handle_types[] = {
	"System.Reflection.Runtime*", "System.Reflection.LoaderAllocator*",
	"System.Reflection.Emit.*",   "System.Runtime.Loader.*",
	"System.RuntimeType*",	      "System.RuntimeMethod*",
	"System.RuntimeField*",	      "System.Signature",
	"System.Threading.Thread",    NULL,
};

#define COMMON_OPS                                                                      \
	.name = "coreclr", .producer = &header_producer, .libraries = libraries,        \
	.modules = (const char *const[]){ "libcoreclr.so", "libclr", "libhost", NULL }, \
	.handle_types = handle_types, .method_is_programs = clr_method_is_programs,     \
	.code = &clr_code_ops, .classes = &clr_class_ops, .attach = coreclr_attach,     \
	.detach = coreclr_detach

static const struct runtime_ops coreclr_ops = {
	COMMON_OPS,
	.motion = &clr_motion_ops,
	.type_is_programs = clr_type_is_programs,
	.list_regions = clr_list_regions,
	.describe_type = clr_describe_type,
	.name_type = coreclr_name_type,
	.detail_type = clr_detail_type,
	.list_roots = coreclr_list_roots,
	.list_interned = clr_list_interned,
	.list_finalizers = coreclr_list_finalizers,
	.unwind = &clr_unwind_ops,
	.explain_death = clr_explain_death,
	.list_tasks = clr_list_tasks,
	.list_memory = clr_list_memory,
	.skip_unknown = clr_skip_unborn,
};
REGISTER_RUNTIME(coreclr_ops);

/* Without the runtime's static data there are no threads, handles or finalizer queues to read. */
static const struct runtime_ops salvaged_ops = {
	COMMON_OPS,
	.type_is_programs = salvage_type_is_programs,
	.list_regions = salvage_list_regions,
	.describe_type = salvage_describe_type,
	.name_type = salvage_name_type,
	.detail_type = salvage_detail_type,
	.list_roots = salvage_list_roots,
	.list_memory = clr_list_memory,
	.skip_unknown = salvage_skip_zeros,
};
