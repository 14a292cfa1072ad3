/* A collection in progress: the forwarding headers of a minor one, and the plan of a major one. */
#include "plugins/runtimes/tenure/tenure.h"

static u64 copy_of(const struct heap *heap, u64 address)
{
	struct reader r = { heap->target };
	u64 header = read_u64(&r, address);

	return header & TND_FORWARDED ? header & ~(u64)TND_HEADER_FLAGS : 0;
}

u64 tenure_skip_forwarded(struct heap *heap, u64 address, const u8 *data, u64 room)
{
	u64 copy = heap->moving ? copy_of(heap, address) : 0;

	return copy ? heap_size_at(heap, copy) : 0;
}

/* A block's live objects move to to[0] until `split` bytes have moved, and the rest to to[1]. */
static void add_block(struct heap *heap, const struct tnd_move *move)
{
	struct cursor marks = tenure_marks(heap, move->from);
	u64 rank = 0;

	for (u64 word = 0, size; word < marks.len * 8; word += MAX(size / sizeof(u64), 1)) {
		u64 from = move->from + word * sizeof(u64);
		u64 to = rank < move->split ? move->to[0] + rank : move->to[1] + rank - move->split;

		size = marks.data[word / 8] & BIT(word % 8) ? heap_size_at(heap, from) : 0;
		heap_add_move(heap, (struct move){ from, to, size });
		rank += size;
	}
}

static bool overwrites_itself(const struct tnd_descriptor *d, const struct tnd_move *move)
{
	return move->to[0] - move->from < d->block_size || move->to[1] == move->from;
}

static bool list_moves(struct heap *heap)
{
	const struct tnd_descriptor *d = descriptor_of(heap);
	struct tnd_move move;
	struct cursor moves = tenure_array(heap, d->moves, d->move_count, sizeof(move), LACKS_ANY,
					   "the GC's table of the objects' new addresses");
	bool whole = moves.len / sizeof(move) == d->move_count;
	u64 last = 0;

	for (u64 number = 1; whole && cursor_read(&moves, &move, sizeof(move)); number++) {
		if (move.from < last + d->block_size || move.from >= d->large_start)
			break;
		last = move.from;
		if (number > d->moves_begun ||
		    (number == d->moves_begun && !overwrites_itself(d, &move)))
			add_block(heap, &move);
	}
	return whole && d->condemned != TND_NOT_SAID;
}

const struct motion_ops tenure_motion_ops = { copy_of, list_moves };
