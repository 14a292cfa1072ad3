/* .NET's concurrent dictionary, queue and bag. */
#include "inspector/heap/heap.h"
#include "inspector/heap/view.h"

static bool count_dictionary(struct heap *heap, const struct object *dictionary, u64 *count)
{
	struct object tables, counts;
	u64 part;

	if (!object_get_object(heap, dictionary, "_tables", &tables) ||
	    !object_get_object(heap, &tables, "_countPerLock", &counts))
		return false;
	*count = 0;
	for (u64 i = 0; i < counts.length; i++) {
		if (!object_read(heap, &counts, element_offset(counts.type, i), FIELD_U32, &part))
			return false;
		*count += part;
	}
	return true;
}

static bool walk_dictionary(struct view_walk *walk, const struct object *dictionary)
{
	struct heap *heap = walk->heap;
	struct object tables, buckets, node;
	u64 left = heap_nr_objects(heap);
	struct entry entry = {};
	struct slot link;

	if (!object_get_object(heap, dictionary, "_tables", &tables) ||
	    !object_get_object(heap, &tables, "_buckets", &buckets))
		return false;
	for (u64 i = 0; i < buckets.length; i++) {
		if (!slot_of_element(heap, &buckets, i, "_node", &link))
			return false;
		while (slot_get_object(heap, &link, &node)) {
			if (!left-- || !slot_of_field(heap, &node, "_key", &entry.key) ||
			    !slot_of_field(heap, &node, "_value", &entry.value) ||
			    !slot_of_field(heap, &node, "_next", &link))
				return false;
			if (!walk->visit(walk, &entry))
				return true;
		}
	}
	return true;
}

static const struct view_ops concurrent_dictionary_view = {
	.type = "System.Collections.Concurrent.ConcurrentDictionary",
	.noun = "dictionary",
	.parts = "_tables _buckets []._node _next",
	.key = "_key",
	.count_entries = count_dictionary,
	.walk = walk_dictionary,
};
REGISTER_VIEW(concurrent_dictionary_view);

enum part_result {
	PART_DAMAGED,
	PART_STOPPED,
	PART_DONE,
};

/* A collection that is a chain of parts, each with an array. @left bounds the slots looked at. */
static bool walk_parts(struct view_walk *walk, const struct object *collection, const char *first,
		       const char *next,
		       enum part_result (*walk_part)(struct view_walk *, const struct object *,
						     u64 *))
{
	u64 left = walk->heap->objects.bytes / sizeof(u32);
	struct object part;
	struct slot link;

	if (!slot_of_field(walk->heap, collection, first, &link))
		return false;
	for (u64 parts = 0; slot_get_object(walk->heap, &link, &part); parts++) {
		enum part_result result = walk_part(walk, &part, &left);

		if (result != PART_DONE)
			return result == PART_STOPPED;
		if (parts == part.type->count || !slot_of_field(walk->heap, &part, next, &link))
			return false;
	}
	return true;
}

/* A slot is full when its sequence number is one past its position. */
static enum part_result walk_segment(struct view_walk *walk, const struct object *segment,
				     u64 *left)
{
	struct heap *heap = walk->heap;
	struct entry entry = {};
	struct object slots;
	struct slot sequence;
	s64 head, number;

	if (!object_get_object(heap, segment, "_slots", &slots) ||
	    !object_get_number(heap, segment, "_headAndTail.Head", &head))
		return PART_DAMAGED;
	for (u32 i = 0, position = head; i < slots.length; i++, position++) {
		u64 index = position % slots.length;

		if (!(*left)-- || !slot_of_element(heap, &slots, index, "Item", &entry.value) ||
		    !slot_of_element(heap, &slots, index, "SequenceNumber", &sequence) ||
		    !slot_get_number(heap, &sequence, &number))
			return PART_DAMAGED;
		if ((u32)number == position + 1 && !walk->visit(walk, &entry))
			return PART_STOPPED;
	}
	return PART_DONE;
}

static bool walk_queue(struct view_walk *walk, const struct object *queue)
{
	return walk_parts(walk, queue, "_head", "_nextSegment", walk_segment);
}

static const struct view_ops concurrent_queue_view = {
	.type = "System.Collections.Concurrent.ConcurrentQueue",
	.noun = "queue",
	.parts = "_head _tail _nextSegment _slots",
	.walk = walk_queue,
};
REGISTER_VIEW(concurrent_queue_view);

/* The entries of a ring lie from the index in field @first up to that in @end. */
static enum part_result walk_ring(struct view_walk *walk, const struct object *part,
				  const char *first, const char *end, const char *item, u64 *left)
{
	struct heap *heap = walk->heap;
	struct entry entry = {};
	struct object array;
	s64 head, tail;

	if (!object_get_object(heap, part, "_array", &array) || !array.length ||
	    !object_get_number(heap, part, first, &head) ||
	    !object_get_number(heap, part, end, &tail))
		return PART_DAMAGED;
	for (u32 i = 0, count = ((u32)tail - (u32)head) % array.length; i < count; i++) {
		if (!(*left)-- || !slot_of_element(heap, &array, ((u32)head + i) % array.length,
						   item, &entry.value))
			return PART_DAMAGED;
		if (!walk->visit(walk, &entry))
			return PART_STOPPED;
	}
	return PART_DONE;
}

static enum part_result walk_thread_queue(struct view_walk *walk, const struct object *queue,
					  u64 *left)
{
	return walk_ring(walk, queue, "_headIndex", "_tailIndex", "", left);
}

static bool walk_bag(struct view_walk *walk, const struct object *bag)
{
	return walk_parts(walk, bag, "_workStealingQueues", "_nextQueue", walk_thread_queue);
}

static const struct view_ops concurrent_bag_view = {
	.type = "System.Collections.Concurrent.ConcurrentBag",
	.noun = "bag",
	.parts = "_workStealingQueues _nextQueue _array",
	.walk = walk_bag,
};
REGISTER_VIEW(concurrent_bag_view);

static enum part_result walk_ring_segment(struct view_walk *walk, const struct object *segment,
					  u64 *left)
{
	return walk_ring(walk, segment, "_state._first", "_state._last", "", left);
}

static bool walk_single_consumer_queue(struct view_walk *walk, const struct object *queue)
{
	return walk_parts(walk, queue, "_head", "_next", walk_ring_segment);
}

static const struct view_ops single_consumer_queue_view = {
	.type = "System.Collections.Concurrent.SingleProducerSingleConsumerQueue",
	.noun = "queue",
	.parts = "_head _tail _next _array",
	.walk = walk_single_consumer_queue,
};
REGISTER_VIEW(single_consumer_queue_view);
