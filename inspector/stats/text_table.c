#include "inspector/stats/text_table.h"

#include "inspector/base/bigmem.h"
#include "inspector/base/bitmap.h"
#include "inspector/base/progress.h"
#include "inspector/heap/select.h"

#define AHEAD	       12
#define PROBE_SLOTS    4
#define RECENT_SLOTS   4096
#define MAX_KEPT_BYTES 1024
#define MAX_COPIES     (UINT32_MAX / 2)

struct copy {
	u64 hash, pos, size;
	struct text text;
	u32 node;
	bool new_storage;
};

/* One thread's counts that are not yet in their slot. This avoids contention on common texts. */
struct recent {
	u64 hash, pos;
	struct text text;
	u32 slot, extra_copies, storages;
};

struct kept_text {
	u32 size, object_size, storage_size, encoding;
	u8 data[];
};

struct filler {
	struct text_table *table;
	/* The strings of one slice, which is of the heap or of the graph's nodes. */
	struct u64_vec positions;
	struct u32_vec nodes;
	VEC(struct copy) copies;
	struct recent recent[RECENT_SLOTS];
	u64 bytes;
	u8 *block; /* for kept texts */
	u64 block_used, block_size;
};

static bool texts_equal(const struct text *a, const struct text *b)
{
	return a->size == b->size && a->encoding == b->encoding &&
	       (a->data == b->data || !memcmp(a->data, b->data, a->size));
}

static u64 home_of(const struct text_table *table, u64 hash)
{
	return (hash >> 32) * table->nr_slots >> 32;
}

static u64 tag_of(u64 hash)
{
	return (hash | 1) << TEXT_POS_BITS;
}

/* Without room for it, a text is read from the dump again. */
static void keep_text(struct filler *f, u32 slot, const struct copy *copy)
{
	const struct text *text = &copy->text;
	u64 size = ALIGN(sizeof(struct kept_text) + text->size, sizeof(u32));
	struct kept_text *kept;

	if (text->size > MAX_KEPT_BYTES || (copy->size | text->storage_size) > UINT32_MAX)
		return;
	if (f->block_used + size > f->block_size) {
		f->block_size += f->block_size / 2 + 2 * MiB;
		f->block_used = 0;
		f->block = big_alloc(f->block_size, 1, NULL);
#pragma omp critical(kept_blocks)
		vec_push(&f->table->kept_blocks, f->block);
	}
	if (!f->block)
		return;
	kept = (struct kept_text *)(f->block + f->block_used);
	f->block_used += size;
	*kept = (struct kept_text){ text->size, copy->size, text->storage_size, text->encoding };
	if (text->size)
		memcpy(kept->data, text->data, text->size);
	__atomic_store_n(&f->table->kept[slot], kept, __ATOMIC_RELEASE);
}

u64 text_table_read(const struct text_table *table, const struct text_slot *slot, struct text *text)
{
	const struct kept_text *kept =
		table->kept ? __atomic_load_n(&table->kept[slot - table->slots], __ATOMIC_ACQUIRE)
			    : NULL;
	struct object first;

	if (!kept) {
		object_load(table->heap, text_slot_pos(slot), &first);
		object_text(table->heap, &first, text);
		return first.size;
	}
	*text = (struct text){ kept->data, kept->size, kept->encoding,
			       .storage_size = kept->storage_size };
	return kept->object_size;
}

static bool slot_has_text(const struct text_table *table, u64 slot, u64 key, u64 hash,
			  const struct text *text)
{
	struct text other;

	if ((key ^ tag_of(hash)) >> TEXT_POS_BITS)
		return false;
	text_table_read(table, &table->slots[slot], &other);
	return texts_equal(text, &other);
}

/* Returns whether the text is new. Its slot keeps the lowest position, whichever thread comes first. */
static bool insert(const struct text_table *table, const struct copy *copy, u32 *index)
{
	u64 own = tag_of(copy->hash) | copy->pos;

	for (u64 i = home_of(table, copy->hash);; i = i + 1 < table->nr_slots ? i + 1 : 0) {
		u64 *place = &table->slots[i].key, key = __atomic_load_n(place, __ATOMIC_RELAXED);

		*index = i;
		if (!key && __atomic_compare_exchange_n(place, &key, own, false, __ATOMIC_RELAXED,
							__ATOMIC_RELAXED))
			return true;
		if (!slot_has_text(table, i, key, copy->hash, &copy->text))
			continue;
		while (own < key &&
		       !__atomic_compare_exchange_n(place, &key, own, false, __ATOMIC_RELAXED,
						    __ATOMIC_RELAXED))
			;
		return false;
	}
}

struct text_slot *text_table_find(const struct text_table *table, const struct object *string)
{
	struct text text;
	u64 hash;

	if (!object_text(table->heap, string, &text))
		return NULL;
	hash = hash_bytes(text.data, text.size);
	for (u64 i = home_of(table, hash); table->slots[i].key;
	     i = i + 1 < table->nr_slots ? i + 1 : 0)
		if (slot_has_text(table, i, table->slots[i].key, hash, &text))
			return &table->slots[i];
	return NULL;
}

static void add_counts(const struct text_table *table, u32 slot, u32 extra_copies, u32 storages)
{
	if (extra_copies)
		__atomic_fetch_add(&table->slots[slot].extra_copies, extra_copies,
				   __ATOMIC_RELAXED);
	if (storages)
		__atomic_fetch_add(&table->slots[slot].storages, storages, __ATOMIC_RELAXED);
}

static u32 add_copy(struct filler *f, const struct copy *copy)
{
	struct recent *recent = &f->recent[copy->hash % RECENT_SLOTS];
	u32 slot;

	if (recent->hash == copy->hash && recent->text.data && recent->pos < copy->pos &&
	    texts_equal(&recent->text, &copy->text)) {
		recent->extra_copies++;
		recent->storages += copy->new_storage;
		return recent->slot;
	}
	if (insert(f->table, copy, &slot)) {
		add_counts(f->table, slot, 0, copy->new_storage);
		if (f->table->kept)
			keep_text(f, slot, copy);
	} else {
		add_counts(f->table, recent->slot, recent->extra_copies, recent->storages);
		*recent = (struct recent){ copy->hash, copy->pos, copy->text,
					   slot,       1,	  copy->new_storage };
		if (f->table->kept)
			text_table_read(f->table, &f->table->slots[slot], &recent->text);
	}
	return slot;
}

/* Strings may share the array with their characters, which then counts once. */
static bool is_new_storage(const struct text_table *table, u64 address)
{
	u64 pos = address ? map_pos(table->heap->map, address) : NO_POS;

	return pos != NO_POS && !(__atomic_fetch_or(&table->seen_storage[pos / 64], BIT(pos % 64),
						    __ATOMIC_RELAXED) &
				  BIT(pos % 64));
}

static void select_nodes(struct filler *f, u64 slice)
{
	node_batch(&f->table->batches, slice, &f->nodes);
	f->positions.len = 0;
	vec_for_each(node, &f->nodes)
		vec_push(&f->positions, wide_get(&f->table->graph->pos, *node));
}

static void gather_slice(struct filler *f, u64 slice)
{
	const struct text_table *table = f->table;

	if (table->graph)
		select_nodes(f, slice);
	else
		select_objects(objects_in_slices(table->heap, slice, slice + 1, table->filter),
			       table->is_string, &f->positions);
	f->copies.len = 0;
	vec_reserve(&f->copies, f->positions.len);
	for (size_t i = 0; i < f->positions.len; i++) {
		struct copy *copy = &f->copies.items[f->copies.len];
		struct object string;

		if (i + 2 * AHEAD < f->positions.len)
			map_prefetch(table->heap, f->positions.items[i + 2 * AHEAD]);
		map_load(table->heap, f->positions.items[i], &string);
		if (!object_text(table->heap, &string, &copy->text))
			continue;
		f->copies.len++;
		copy->hash = hash_bytes(copy->text.data, copy->text.size);
		copy->pos = string.pos;
		copy->size = string.size;
		copy->node = table->graph ? f->nodes.items[i] : NO_NODE;
		copy->new_storage = is_new_storage(table, copy->text.storage);
		f->bytes += string.size + (copy->new_storage ? copy->text.storage_size : 0);
	}
}

static bool is_recent(const struct filler *f, u64 hash)
{
	return f->recent[hash % RECENT_SLOTS].hash == hash;
}

/*
 * A probe often runs on into the next cache line. This must be inlined: GCC drops calls of a function
 * that only prefetches.
 */
static __always_inline void prefetch_slots(const struct filler *f, u64 hash)
{
	const struct text_slot *home = &f->table->slots[home_of(f->table, hash)];

	if (!is_recent(f, hash)) {
		__builtin_prefetch(home, 1);
		__builtin_prefetch(home + PROBE_SLOTS, 1);
		__builtin_prefetch(&f->table->slots[f->recent[hash % RECENT_SLOTS].slot], 1);
	}
}

static __always_inline void prefetch_first_copy(const struct filler *f, u64 hash)
{
	const struct text_table *table = f->table;
	u64 home = home_of(table, hash);

	for (u64 i = home; !is_recent(f, hash) && i < MIN(home + PROBE_SLOTS, table->nr_slots);
	     i++) {
		u64 key = __atomic_load_n(&table->slots[i].key, __ATOMIC_RELAXED);

		if (!((key ^ tag_of(hash)) >> TEXT_POS_BITS)) {
			map_prefetch(table->heap, key % BIT(TEXT_POS_BITS));
			return;
		}
	}
}

static void number_copy(const struct text_table *table, const struct copy *copy, u32 number)
{
	struct ranked_word *word;

	if (table->graph) {
		table->node_of[number] = copy->node;
		return;
	}
	word = &table->strings[copy->pos / 32];
	if (!word->bits)
		word->before = number;
	word->bits |= pos_bit(copy->pos);
}

static void fill_slice(struct filler *f, u64 slice)
{
	struct text_table *table = f->table;
	const struct copy *copies;
	u32 first;

	gather_slice(f, slice);
	copies = f->copies.items;
	first = __atomic_fetch_add(&table->nr_copies, f->copies.len, __ATOMIC_RELAXED);
	for (size_t i = 0; i < f->copies.len; i++) {
		if (i + 2 * AHEAD < f->copies.len && !table->kept) {
			prefetch_slots(f, copies[i + 2 * AHEAD].hash);
			prefetch_first_copy(f, copies[i + AHEAD].hash);
		}
		number_copy(table, &copies[i], first + i);
		table->slot_of[first + i] = add_copy(f, &copies[i]);
	}
}

static int table_alloc(struct text_table *table, struct error *err)
{
	const struct heap *heap = table->heap;
	u64 count = 0, positions = heap->map->nr_positions;

	table->is_string = xcalloc(heap->types.list.len + 1, sizeof(*table->is_string));
	for_each_type(type, heap) {
		table->is_string[type->id] = type->flags & TYPE_STRING;
		count += type->flags & TYPE_STRING ? type->count : 0;
	}
	if (count > MAX_COPIES)
		return error_set(err, -E2BIG, "the heap has more than the limit of %s strings",
				 format_count(MAX_COPIES).text);
	table->nr_slots = count + count / 3 + 1;
	if (table->graph && node_batches_init(&table->batches, table->graph, table->is_string, err))
		return -ENOMEM;
	if (table->graph)
		table->node_of = big_alloc(count, sizeof(*table->node_of), err);
	else
		table->strings = big_alloc(positions / 32, sizeof(*table->strings), err);
	if (!(table->node_of || table->strings) ||
	    !(table->slots = big_alloc(table->nr_slots, sizeof(*table->slots), err)) ||
	    !(table->slot_of = big_alloc(count, sizeof(*table->slot_of), err)) ||
	    (heap->runtime.ops->string_text &&
	     !(table->seen_storage = big_alloc(bitmap_bytes(positions), 1, err))))
		return -ENOMEM;
	if (!heap->map->on_disk)
		return 0;
	table->kept = big_alloc(table->nr_slots, sizeof(*table->kept), err);
	return table->kept ? 0 : -ENOMEM;
}

int text_table_fill(struct text_table *table, struct error *err)
{
	const struct graph *graph = table->heap->analysis.graph;
	struct progress progress;
	u64 nr_slices;
	int ret;

	table->graph = table->filter == LIVE_OBJECTS && graph && !graph->partial ? graph : NULL;
	ret = table_alloc(table, err);
	if (ret)
		return ret;
	nr_slices = table->graph ? table->batches.count : heap_nr_slices(table->heap);
	progress_begin(&progress, "Comparing strings", nr_slices);
#pragma omp parallel if (heap_is_large(table->heap))
	{
		struct filler *f = xcalloc(1, sizeof(*f));

		f->table = table;
#pragma omp for schedule(dynamic) nowait
		for (u64 slice = 0; slice < nr_slices; slice++)
			if (progress_step(&progress, 1))
				fill_slice(f, slice);
		for (size_t i = 0; i < RECENT_SLOTS; i++)
			add_counts(table, f->recent[i].slot, f->recent[i].extra_copies,
				   f->recent[i].storages);
		__atomic_fetch_add(&table->bytes, f->bytes, __ATOMIC_RELAXED);
		vec_free(&f->positions);
		vec_free(&f->nodes);
		vec_free(&f->copies);
		free(f);
	}
	return progress_end(&progress, err);
}

void text_table_free(struct text_table *table)
{
	big_free(table->slots);
	node_batches_free(&table->batches);
	big_free(table->kept);
	vec_for_each(block, &table->kept_blocks)
		big_free(*block);
	vec_free(&table->kept_blocks);
	free(table->is_string);
	big_free(table->strings);
	big_free(table->node_of);
	big_free(table->slot_of);
	big_free(table->seen_storage);
}
