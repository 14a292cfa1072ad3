/* Roots in glibc's thread control blocks: start arguments, results, and pthread key values. */
#include <stdio.h>

#include "inspector/load/stack_scan.h"
#include "plugins/runtimes/tenure/tenure.h"

#define KEY_SIZE       16 /* a sequence number and the value */
#define KEYS_PER_BLOCK (TND_KEY_BLOCK_SIZE / KEY_SIZE)
#define ARGUMENT       "start argument of a thread"

struct control_block {
	struct heap *heap;
	const struct tnd_threads *layout;
	u64 address;
	u32 tid; /* 0 if the thread has ended or not yet begun */
	u64 keys[TND_KEY_BLOCKS];
};

/* The number of the key whose value lies at @slot, or -1. */
static int key_at(const struct control_block *block, u64 slot)
{
	for (int i = 0; i < TND_KEY_BLOCKS; i++)
		if (block->keys[i] && slot - block->keys[i] < TND_KEY_BLOCK_SIZE)
			return i * KEYS_PER_BLOCK + (int)(slot - block->keys[i]) / KEY_SIZE;
	return -1;
}

static void hold(const struct control_block *block, const struct hit *hit)
{
	struct root root = { ARGUMENT, ROOT_STACK, .tid = block->tid };
	u64 offset = hit->slot - block->address;
	int key = key_at(block, hit->slot);
	char name[64];

	if (key >= 0) {
		snprintf(name, sizeof(name), "value of pthread key %d", key);
		root = (struct root){ name, ROOT_THREAD_STATIC, .tid = block->tid };
	} else if (offset == block->layout->result && !block->tid) {
		root = (struct root){ "result of a thread that has not been joined", ROOT_RUNTIME };
	} else if (block->layout->argument && offset != block->layout->argument &&
		   offset < TND_TCB_SIZE) {
		root.name = "stale slot in a thread's control block";
		root.flags = ROOT_CONSERVATIVE | ROOT_NAME_HAS_DOUBT;
	}
	heap_add_hold(block->heap, heap_add_root(block->heap, &root), hit->target, 0,
		      HOLD_INTERIOR | HOLD_PINNED);
}

void tenure_add_control_block(struct heap *heap, u64 address, u64 end)
{
	const struct tnd_descriptor *d = descriptor_of(heap);
	const struct thread *thread = tenure_thread(heap, address);
	struct control_block block = { heap, &d->threads, address, thread ? thread->tid : 0 };
	struct variable_scan scan = { heap };
	struct reader r = { heap->target };
	struct hit_vec hits = {};
	bool whole = hits_in_range(&scan, address, end, &hits);
	u64 record = d->has_asan && d->threads.argument
			     ? read_u64(&r, address + d->threads.argument)
			     : 0;

	if (d->threads.keys)
		target_read(heap->target, address + d->threads.keys, block.keys,
			    sizeof(block.keys));
	for (int i = 1; i < TND_KEY_BLOCKS; i++)
		if (block.keys[i])
			whole &= hits_in_range(&scan, block.keys[i],
					       block.keys[i] + TND_KEY_BLOCK_SIZE, &hits);
	if (record && !heap_region_at(heap, record))
		hits_in_range(&scan, record, record + TND_ASAN_RECORD_SIZE, &hits);
	if (!whole)
		heap_lacks(heap, LACKS_ROOTS, "the dump lacks part of a thread's control block");
	vec_for_each(hit, &hits)
		hold(&block, hit);
	vec_free(&hits);
}

static void add_list(struct heap *heap, u64 head)
{
	struct reader r = { heap->target };
	struct hashmap seen = {};
	u64 link = read_u64(&r, head);

	for (; link != head && link >= LOWEST_ADDRESS && !hashmap_find(&seen, link >> 1);
	     link = read_u64(&r, link)) {
		u64 block = link - descriptor_of(heap)->threads.link;

		hashmap_slot(&seen, link >> 1);
		tenure_add_control_block(heap, block, block + TND_TCB_SIZE);
	}
	if (link != head)
		heap_lacks(heap, LACKS_ROOTS, "glibc's list of threads cannot be read");
	hashmap_free(&seen);
}

void tenure_add_control_blocks(struct heap *heap)
{
	const u64 *lists = descriptor_of(heap)->threads.lists;

	if (lists[0] && lists[1]) {
		add_list(heap, lists[0]);
		add_list(heap, lists[1]);
		return;
	}
	vec_for_each(thread, &heap->target->threads)
		if (thread->thread_pointer)
			tenure_add_control_block(heap, thread->thread_pointer,
						 thread->thread_pointer + TND_TCB_SIZE);
}
