/* When the next collection comes, and whether new objects go to eden or to generation 2. */
#include "runtime/collector.h"

#define MIN_EDEN	   (4 * MIB)
#define MAX_EDEN	   (64 * MIB)
#define MIN_OLD_GROWTH	   (16 * MIB)
#define GROWTH_PER_REF	   4 /* bytes */
#define GROWTH_PER_REF_OLD 20
/* Eden is at most 1/OLD_PER_EDEN of generation 2, or SMALL_EDEN if that is more. */
#define OLD_PER_EDEN 8
#define SMALL_EDEN   (8 * MIB)
/* Eden grows while more than 1/64 of it survives, and shrinks while less than 1/512 does. */
#define GROW_SURVIVAL	64
#define SHRINK_SURVIVAL 512
/* Bytes of eden for each byte of roots, and for each block and pin, that every collection visits. */
#define EDEN_PER_ROOT_BYTE 2
#define EDEN_PER_VISIT	   256
#define MIN_AGED	   MIB
#define MAX_PROMOTING_RUN  31
/* Each period ("stretch") of pretenuring is this many times the last, up to this many edens. */
#define STRETCH_GROWTH 4
#define MAX_STRETCH    64

/* Generation 2's blocks, with their holes, and the large objects. */
static size_t old_footprint(const struct heap *heap)
{
	return heap->old_blocks * BLOCK_SIZE + heap->large.bytes;
}

/* Skipped holes count as used, since only a major collection makes them usable again. */
static size_t old_spent(const struct heap *heap)
{
	return old_footprint(heap) - MIN(old_footprint(heap), heap->open_old.open_bytes);
}

static size_t usable_room(const struct heap *heap)
{
	return tn_room(heap) + heap->eden_allocated + heap->open_old.open_bytes;
}

/*
 * Some work is the same in every collection, however little was allocated. Budgets grow with it, so
 * that the total stays in proportion to what the program allocates.
 */
static size_t least_budget(const struct heap *heap)
{
	return MAX(heap->budgets.eden_wanted,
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

void tn_end_stretches(struct heap *heap)
{
	heap->budgets.old_allowance = heap->budgets.stretch = 0;
	heap->budgets.promoting_left = heap->budgets.promoting_run = 0;
}

void tn_reset_budgets(struct heap *heap)
{
	tn_end_stretches(heap);
	heap->budgets.room_after_major = usable_room(heap);
	tn_fit_budgets(heap);
}

void tn_budgets_init(struct heap *heap)
{
	heap->budgets.eden_wanted = MIN_EDEN;
	heap->stats.old_budget = heap->budgets.old_growth = heap->budgets.footprint =
		MIN_OLD_GROWTH;
	tn_reset_budgets(heap);
}

/* Near a limit, a minor collection needs room to copy into, and allocating old needs none. */
bool tn_major_is_due(const struct heap *heap)
{
	const struct budgets *budgets = &heap->budgets;

	return old_spent(heap) >= heap->stats.old_budget ||
	       old_footprint(heap) > budgets->footprint ||
	       usable_room(heap) < budgets->room_after_major / (budgets->old_allowance ? 16 : 3);
}

size_t tn_useless_holes(const struct heap *heap)
{
	size_t used = heap->stats.old_bytes + heap->large.bytes;
	size_t passed_over = old_spent(heap) - MIN(old_spent(heap), used);

	return passed_over > heap->budgets.old_growth / 2 ? passed_over : 0;
}

bool tn_holes_go_unused(const struct heap *heap)
{
	return tn_useless_holes(heap) || heap->open_old.open_bytes > heap->budgets.old_growth;
}

bool tn_eden_lacks_room(const struct heap *heap, size_t free_blocks)
{
	return tn_room(heap) + free_blocks * BLOCK_SIZE < heap->budgets.eden_wanted &&
	       !heap->budgets.old_allowance;
}

/* If nearly all that survives once survives again, the next collections promote it at once. */
void tn_adapt_promotion(struct heap *heap, size_t aged, size_t promoted)
{
	struct budgets *budgets = &heap->budgets;

	if (budgets->promoting_left) {
		budgets->promoting_left--;
	} else if (aged >= MIN_AGED) {
		bool lasting = promoted > aged / 8 * 7;

		budgets->promoting_run =
			lasting ? MIN(2 * budgets->promoting_run + 1, MAX_PROMOTING_RUN) : 0;
		budgets->promoting_left = budgets->promoting_run;
	}
}

/*
 * If most of eden survives even at its largest size, copying is wasted work. New objects are then
 * pretenured in generation 2 for a while, after which one minor collection measures survival again.
 */
void tn_adapt_eden(struct heap *heap, size_t allocated, size_t survived)
{
	struct budgets *budgets = &heap->budgets;
	size_t largest = MIN(MAX(heap->stats.old_bytes / OLD_PER_EDEN, SMALL_EDEN), MAX_EDEN);

	if (allocated < heap->stats.eden_budget)
		return;
	if (survived > allocated / 2 && (budgets->stretch || 2 * budgets->eden_wanted > largest)) {
		budgets->stretch = STRETCH_GROWTH * MAX(budgets->stretch, allocated / 2);
		budgets->old_allowance = budgets->stretch =
			MIN(budgets->stretch, MAX_STRETCH * largest);
		budgets->eden_wanted = MAX(budgets->eden_wanted, largest / 2);
		return;
	}
	budgets->stretch = 0;
	if (survived > allocated / GROW_SURVIVAL)
		budgets->eden_wanted = MIN(2 * budgets->eden_wanted, largest);
	else if (survived < allocated / SHRINK_SURVIVAL)
		budgets->eden_wanted = MAX(budgets->eden_wanted / 16 * 15, MIN_EDEN);
}

/*
 * Generation 2 may grow by half, and by more for each reference, since tracing references is the
 * main cost of a collection. During pretenuring it also gets the room that eden would take.
 */
void tn_adapt_old(struct heap *heap, const struct collection *collection, size_t useless)
{
	struct budgets *budgets = &heap->budgets;
	size_t size = old_spent(heap), footprint = old_footprint(heap);
	size_t earned =
		collection->traced * (budgets->old_allowance ? GROWTH_PER_REF_OLD : GROWTH_PER_REF);
	size_t growth =
		MAX(size / 2 + MIN(earned, size * 3 / 4), MAX(MIN_OLD_GROWTH, least_budget(heap)));

	/* Where pins have prevented compaction, the same holes will be passed over again. */
	useless = MIN(useless, heap->open_old.open_bytes);
	heap->stats.old_budget = size + useless + growth;
	budgets->footprint = MAX(heap->stats.old_budget, footprint + growth / 4);
	budgets->room_after_major = usable_room(heap) - useless;
	budgets->old_growth = MIN(growth, budgets->room_after_major);
	tn_trim_blocks(heap, collection->requested
				     ? MIN_EDEN
				     : budgets->footprint - footprint + 2 * budgets->eden_wanted);
}
