/* The frame of a collection, and the budgets that decide when the next one comes. */
#include <link.h>

#include "runtime/collector.h"

#define MIN_EDEN       (4 * MIB)
#define MAX_EDEN       (64 * MIB)
#define MIN_OLD_BUDGET (32 * MIB)
/* Eden grows while more than 1/64 of it survives, and shrinks while less than 1/512 does. */
#define GROW_SURVIVAL	64
#define SHRINK_SURVIVAL 512
/* Bytes of eden for each byte of roots, and for each block and pin, that every collection visits. */
#define EDEN_PER_ROOT_BYTE 2
#define EDEN_PER_VISIT	   256

struct attempt {
	struct heap *heap;
	uintptr_t sp;
	int ret;
};

/* Holes count: a block that was promoted for one pinned object is freed only by a major one. */
static size_t old_size(const struct heap *heap)
{
	return heap->stats.old_bytes + heap->open_old.open_bytes + heap->large.bytes;
}

/*
 * Some work is the same in every collection, however little was allocated. Budgets grow with it, so
 * that the total stays in proportion to what the program allocates.
 */
static size_t least_budget(const struct heap *heap)
{
	return MAX(heap->eden_wanted,
		   EDEN_PER_ROOT_BYTE * heap->world.root_bytes +
			   EDEN_PER_VISIT * (heap->used_blocks + heap->eden_pins));
}

/* Under a limit, eden leaves a third of the room for its survivors. */
void tn_fit_budgets(struct heap *heap)
{
	size_t room = tn_room(heap) / 3 * 2 + heap->open_eden.open_bytes;
	size_t threads = heap->world.threads.used / sizeof(struct stopped_thread);
	/* A thread takes a whole block, however little it allocates. */
	size_t wanted = MAX(least_budget(heap), 2 * threads * BLOCK_SIZE);

	heap->stats.eden_budget = MAX(MIN(wanted, room), BLOCK_SIZE);
}

void tn_budgets_init(struct heap *heap)
{
	heap->eden_wanted = MIN_EDEN;
	heap->stats.old_budget = MIN_OLD_BUDGET;
	heap->room_after_major = tn_room(heap);
	tn_fit_budgets(heap);
}

bool tn_major_is_due(const struct heap *heap)
{
	return old_size(heap) >= heap->stats.old_budget ||
	       tn_room(heap) + heap->eden_allocated < heap->room_after_major / 3;
}

static void adapt_eden(struct heap *heap, size_t allocated, size_t survived)
{
	if (allocated < heap->stats.eden_budget)
		return;
	if (survived > allocated / GROW_SURVIVAL)
		heap->eden_wanted = MIN(2 * heap->eden_wanted, MAX_EDEN);
	else if (survived < allocated / SHRINK_SURVIVAL)
		heap->eden_wanted = MAX(heap->eden_wanted - heap->eden_wanted / 16, MIN_EDEN);
}

/* The more of generation 2 survives, the less a collection gains: it may grow by 50 to 100%. */
static void adapt_old(struct heap *heap, size_t before, bool requested)
{
	size_t size = old_size(heap);
	double survival = size < before ? (double)size / before : 1;
	size_t growth = MAX(size * (1 + survival) / 2, MAX(MIN_OLD_BUDGET, least_budget(heap)));

	heap->stats.old_budget = size + growth;
	heap->room_after_major = tn_room(heap);
	tn_trim_blocks(heap, requested ? MIN_EDEN : growth + 2 * heap->eden_wanted);
}

static void collect_stopped(struct heap *heap, struct collection *collection)
{
	size_t allocated = heap->eden_allocated, old_before = old_size(heap);
	struct tn_stats *stats = &heap->stats;

	tn_retire_buffers(heap);
	tn_descriptor.condemned = collection->major ? TND_ALL : TND_YOUNG;
	PUBLISH(tn_descriptor.state, TND_MARKING);
	if (heap->config.verify)
		tn_verify(heap);
	stats->allocated_bytes += heap->eden_allocated;
	stats->eden_bytes = stats->survivor_bytes[0] = stats->survivor_bytes[1] = 0;
	heap->eden_allocated = heap->eden_pins = 0;
	heap->starved = false;
	if (collection->major) {
		tn_major(heap, collection);
		adapt_old(heap, old_before, collection->requested);
	} else {
		tn_minor(heap, collection);
		adapt_eden(heap, allocated, collection->survived);
	}
	tn_fit_budgets(heap);
	PUBLISH(tn_descriptor.state, TND_RUNNING);
}

/* Runs under the loader's lock, so that no thread is stopped while it holds that. */
static int stop_and_list_roots(struct dl_phdr_info *module, size_t size, void *arg)
{
	struct attempt *attempt = arg;

	attempt->ret = tn_stop_world(&attempt->heap->world, attempt->sp);
	if (!attempt->ret)
		attempt->ret = tn_list_roots(&attempt->heap->world);
	return 1;
}

static __attribute__((noinline)) int collect_from(struct heap *heap, struct collection *collection,
						  uintptr_t sp)
{
	struct attempt attempt = { heap, sp };
	uint64_t start = tn_now_ns(), pause;
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	dl_iterate_phdr(stop_and_list_roots, &attempt);
	if (!attempt.ret)
		collect_stopped(heap, collection);
	tn_start_world(&heap->world);
	pause = tn_now_ns() - start;
	tn_descriptor.clock = start + pause - heap->created_ns;
	heap->stats.total_pause_ns += pause;
	heap->stats.longest_pause_ns = MAX(heap->stats.longest_pause_ns, pause);
	tn_wake_finalizer(heap);
	pthread_setcancelstate(cancel_state, NULL);
	return attempt.ret;
}

/* Its frame holds the callers' registers and is the last that counts as roots. */
__attribute__((noinline)) int tn_run_collection(struct heap *heap, struct collection *collection)
{
	uintptr_t sp;
	int ret;

	__builtin_unwind_init();
	__asm__ volatile("mov %%rsp, %0" : "=r"(sp));
	ret = collect_from(heap, collection, sp);
	tn_forget_pointers();
	return ret;
}

static int request(struct collection *collection)
{
	struct heap *heap = tn_lock();
	int ret;

	collection->requested = true;
	collection->thorough = collection->major;
	collection->major |= tn_major_is_due(heap);
	ret = tn_run_collection(heap, collection);
	tn_unlock(heap);
	return ret;
}

int tn_collect(int generation)
{
	if (generation < 0 || generation > 2)
		return -EINVAL;
	return request(&(struct collection){ .major = generation == 2 });
}

int tn_audit(void (*visit)(const void *object, void *arg), void *arg)
{
	return request(&(struct collection){ .major = true, .audit = visit, .audit_arg = arg });
}
