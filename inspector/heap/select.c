#include "inspector/heap/select.h"

#include "inspector/heap/map.h"

/* Of the objects that @bits of a word of the map stand for, those whose types are @selected. */
static __always_inline u32 select_listed(const struct heap_map *map, const struct extent *extent,
					 u64 word, u32 bits, const bool *selected)
{
	u32 found = 0;

	for (; bits; bits &= bits - 1) {
		u64 place = *listed_place(map, extent->listing, word * 32 + __builtin_ctz(bits));

		found |= (u32)selected[place % BIT(LISTED_TYPE_BITS)] << __builtin_ctz(bits);
	}
	return found;
}

static __always_inline u32 select_by_header(const struct extent *extent, u64 word, u32 bits,
					    const bool *selected)
{
	const struct encoding *encoding = &extent->runtime->encoding;
	const struct type_table *table =
		__atomic_load_n(&extent->runtime->type_table, __ATOMIC_ACQUIRE);
	const u8 *data = extent->data + ((word * 32 - extent->pos) << GRANULE_SHIFT);
	u32 found = 0, shift = table->shift;

	for (u32 line = 0; line < 4; line++)
		__builtin_prefetch((const void *)((uintptr_t)data + 2 * KiB + line * 64));
	for (; bits; bits &= bits - 1) {
		u32 bit = __builtin_ctz(bits);
		const struct type_slot *slot = type_probe_from(
			table, shift, header_key(encoding, data + (bit << GRANULE_SHIFT)));

		if (unlikely(!slot))
			dump_has_changed();
		found |= (u32)selected[slot->type->id] << bit;
	}
	return found;
}

void select_objects(struct object_iter iter, const bool *selected, struct u64_vec *positions)
{
	const struct heap_map *map = iter.heap->map;

	positions->len = 0;
	for (u64 word = iter.word; word * 32 < iter.end; word++) {
		u32 bits = word == iter.word ? iter.bits : iter_bits(&iter, word);
		const struct extent *extent;

		if (unlikely(iter.end - word * 32 < 32))
			bits &= pos_bit(iter.end) - 1;
		if (!bits)
			continue;
		extent = map_extent_of_pos(map, word * 32);
		bits = unlikely(extent->listing) ? select_listed(map, extent, word, bits, selected)
						 : select_by_header(extent, word, bits, selected);
		for (; bits; bits &= bits - 1)
			vec_push(positions, word * 32 + __builtin_ctz(bits));
	}
}
