#include "inspector/graph/subtrees.h"

#include "inspector/base/bigmem.h"
#include "inspector/base/bitmap.h"

#define BLOCK_PLACES 128

static void count_nodes(struct subtrees *s, u32 nr_nodes)
{
	const u32 *idom = s->heap->analysis.dominators->idom;

	for (u32 node = nr_nodes - 1; node; node--)
		s->count[idom[node]] += ++s->count[node];
	s->count[SUPER_ROOT]++;
}

/* A list's next node follows its dominator. Other children fill the range from its end. */
static bool place_nodes(struct subtrees *s, u32 nr_nodes, list_test *continues_list,
			struct progress *progress)
{
	const u32 *idom = s->heap->analysis.dominators->idom;
	u32 *free_end = big_alloc(nr_nodes, sizeof(*free_end), NULL);

	if (!free_end)
		return false;
	free_end[SUPER_ROOT] = nr_nodes;
	for (u32 node = 1; node < nr_nodes; node++) {
		if (node % NODES_PER_STEP == 0 && !progress_step(progress, 1))
			break;
		if (continues_list(s->heap, node)) {
			s->place[node] = s->place[idom[node]] + 1;
			set_bit(s->links, s->place[node]);
		} else {
			s->place[node] = free_end[idom[node]] -= s->count[node];
		}
		free_end[node] = s->place[node] + s->count[node];
	}
	big_free(free_end);
	return true;
}

/* A node that continues a list weighs nothing. */
static struct weighted weigh(const struct subtrees *s, u32 place)
{
	u32 node = s->nodes[place];

	return (struct weighted){ test_bit(s->links, place) ? 0 : node_retained(s->heap, node),
				  node };
}

static void weigh_blocks(struct subtrees *s, u32 nr_nodes)
{
#pragma omp parallel for if (heap_is_large(s->heap))
	for (u32 block = 0; block < nr_nodes / BLOCK_PLACES; block++) {
		for (u32 i = 0; i < BLOCK_PLACES; i++) {
			struct weighted item = weigh(s, block * BLOCK_PLACES + i);

			if (is_heavier(item, s->heaviest[block]))
				s->heaviest[block] = item;
		}
		s->heaviest[block].data = block;
	}
}

bool subtrees_init(struct subtrees *s, const struct heap *heap, list_test *continues_list,
		   struct progress *progress)
{
	u32 nr_nodes = heap->analysis.graph->nr_nodes;

	s->heap = heap;
	s->place = big_alloc(nr_nodes, sizeof(*s->place), NULL);
	s->count = big_alloc(nr_nodes, sizeof(*s->count), NULL);
	s->links = big_alloc(bitmap_bytes(nr_nodes), 1, NULL);
	s->heaviest = big_alloc(nr_nodes / BLOCK_PLACES, sizeof(*s->heaviest), NULL);
	if (!s->place || !s->count || !s->links || !s->heaviest)
		return false;
	count_nodes(s, nr_nodes);
	if (!place_nodes(s, nr_nodes, continues_list, progress))
		return false;
	if (interrupted())
		return true;
	s->nodes = big_alloc(nr_nodes, sizeof(*s->nodes), NULL);
	if (!s->nodes)
		return false;
#pragma omp parallel for if (heap_is_large(heap))
	for (u32 node = 0; node < nr_nodes; node++)
		s->nodes[s->place[node]] = node;
	weigh_blocks(s, nr_nodes);
	return true;
}

void subtrees_deinit(void *subtrees)
{
	struct subtrees *s = subtrees;

	big_free(s->place);
	big_free(s->count);
	big_free(s->nodes);
	big_free(s->links);
	big_free(s->heaviest);
}

static void offer(struct largest *largest, struct weighted item)
{
	if (item.weight && item.weight >= largest->least_weight)
		largest_offer(largest, item);
}

static void offer_places(const struct subtrees *s, u64 first, u64 end, struct largest *largest)
{
	for (u64 place = first; place < end; place++)
		offer(largest, weigh(s, place));
}

/* The N heaviest nodes lie at the ends of the range, or in the N blocks with the heaviest nodes. */
void subtree_offer(const struct subtrees *s, u32 top, struct largest *largest)
{
	u64 first = s->place[top] + 1, end = s->place[top] + s->count[top];
	u64 whole_first = MIN(ALIGN(first, BLOCK_PLACES), end);
	u64 whole_end = MAX(ALIGN_DOWN(end, BLOCK_PLACES), whole_first);
	struct largest blocks = { largest->limit };

	for (u64 block = whole_first / BLOCK_PLACES; block < whole_end / BLOCK_PLACES; block++)
		offer(&blocks, s->heaviest[block]);
	vec_for_each(block, &blocks.kept)
		offer_places(s, block->data * BLOCK_PLACES, (block->data + 1) * BLOCK_PLACES,
			     largest);
	offer_places(s, first, whole_first, largest);
	offer_places(s, whole_end, end, largest);
	vec_free(&blocks.kept);
}

/*
 * After the list, the range has the subtrees of those children side by side. There may be millions,
 * so the blocks with nothing heavy enough are passed over.
 */
void subtree_offer_children(const struct subtrees *s, u32 top, struct largest *largest)
{
	const u32 *idom = s->heap->analysis.dominators->idom;
	u64 nr_blocks = s->count[SUPER_ROOT] / BLOCK_PLACES, end = s->place[top] + s->count[top];
	u64 list_end = s->place[top] + subtree_list_length(s, top);
	bool at_child = true;

	for (u64 place = list_end; place < end;) {
		u64 block = place / BLOCK_PLACES;
		u32 node;

		if (block < nr_blocks && largest->least_weight &&
		    !is_heavier(s->heaviest[block], largest->kept.items[0])) {
			place = (block + 1) * BLOCK_PLACES;
			at_child = false;
			continue;
		}
		node = s->nodes[place];
		at_child = at_child || s->place[idom[node]] < list_end;
		if (at_child)
			offer(largest, weigh(s, place));
		place += s->count[node];
	}
}

/* The bitmap has a clear bit after the last place. */
u64 subtree_list_length(const struct subtrees *s, u32 node)
{
	u64 end = s->place[node] + 1;

	while (test_bit(s->links, end))
		end += s->links[end / 64] == UINT64_MAX ? 64 - end % 64 : 1;
	return end - s->place[node];
}
