/* Verify mode: checks every header and reference, and that the barrier saw every store. */
#include "runtime/collector.h"

struct holder {
	struct heap *heap;
	char *object;
};

static bool starts_object(struct heap *heap, void *address)
{
	return in_heap(heap, address) && tn_find_object(heap, address) == address;
}

static _Noreturn void bad_slot(const char *object, void **slot, const char *fault)
{
	const struct tnd_table *table = &table_of(object)->stored, *holder = table;
	size_t offset = (char *)slot - object, index = 0;
	bool in_element = offset >= table->base_size;
	const char *field = "";

	if (in_element) {
		holder = &table_of(object)->elements->stored;
		index = (offset - table->base_size) / table->component_size;
		offset = (offset - table->base_size) % table->component_size;
	}
	for (uint32_t i = 0; i < holder->field_count; i++)
		if (holder->fields[i].offset == offset)
			field = holder->fields[i].name;
	if (in_element)
		tn_die("verify: element %zu%s%s of the %s at %p holds %p, %s", index,
		       *field ? "." : "", field, table->name, object, *slot, fault);
	tn_die("verify: %s.%s of the object at %p holds %p, %s", table->name, field, object, *slot,
	       fault);
}

static void check_slot(void *arg, void **slot)
{
	const struct holder *holder = arg;
	struct heap *heap = holder->heap;

	if (!is_object(*slot))
		return;
	if (!starts_object(heap, *slot))
		bad_slot(holder->object, slot, "which is not an object");
	if (block_of(heap, *slot)->young && !block_of(heap, slot)->young &&
	    !test_bit(heap->remembered, word_index(heap, slot)))
		bad_slot(holder->object, slot,
			 "a younger object that was stored without the barrier; use TN_WRITE");
}

static void check_headers(struct heap *heap, char *start, const char *end)
{
	const char *previous = "nothing";

	for (char *object = start; object < end; object += tn_size(object)) {
		size_t offset = (const char *)table_of(object) - heap->tables.base;

		if (offset > heap->tables.used - sizeof(struct tn_method_table) ||
		    *header_of(object) & TND_FORWARDED || !tn_size(object) ||
		    tn_size(object) > (size_t)(end - object))
			tn_die("verify: the header at %p is damaged; it follows %s", object,
			       previous);
		previous = tn_type_name(object);
	}
}

static void check_references(struct heap *heap, char *start, const char *end)
{
	for (char *object = start; object < end; object += tn_size(object))
		for_each_slot(object, table_of(object), check_slot,
			      &(struct holder){ heap, object });
}

static void for_each_range(struct heap *heap,
			   void (*check)(struct heap *heap, char *start, const char *end))
{
	for_each_block(heap, block)
		if (block->stored.space != TND_UNUSED)
			check(heap, block_start(heap, block), block_start(heap, block + 1));
	check(heap, heap->large.start, (char *)tn_descriptor.large_end);
}

void tn_verify(struct heap *heap)
{
	tn_finish_sweeps(heap);
	for_each_range(heap, check_headers);
	for_each_range(heap, check_references);
	arena_for_each(&heap->handles.entries, struct tn_handle, handle)
		if (is_object(handle->stored.object) && !starts_object(heap, handle->stored.object))
			tn_die("verify: handle %p holds %p, which is not an object", (void *)handle,
			       handle->stored.object);
	for_each_block(heap, block)
		block->indexed = 0;
}
