/* ZGC's load barrier: from a coloured reference to the address at which its object lies now. */
#include "plugins/runtimes/hotspot/gc/zgc.h"

/*
 * One of four bits of a colour is its epoch. Bit 0 of their index flips with each young relocation,
 * and bit 1 with each old one.
 */
#define EPOCH_SHIFT  12
#define EPOCH_BITS   (0xfu << EPOCH_SHIFT)
#define MISSED_YOUNG 1
#define MISSED_OLD   2
/* Both are set in a reference from an old object to an old one. */
#define REMEMBERED_BITS 0x30

/* An entry: whether it is in use, the new offset, and the old place in units of the alignment. */
#define ENTRY_USED	 1
#define ENTRY_TO_SHIFT	 1
#define ENTRY_FROM_SHIFT 46

/* A table is at most half full. */
#define MAX_PROBES  1024
#define MAX_ENTRIES BIT(20)

/* In z_generation.known. */
static const u8 not_forwarded;

/*
 * These two hold all that differs by processor. On x86-64 the epoch's bit is set, and the address
 * begins just above it. On arm64 it is the one that is clear, and the address is above the colour.
 */
static u32 epoch_bits(const struct zgc *z, u64 pointer)
{
	return (z->fixed_shift ? ~pointer : pointer) & EPOCH_BITS;
}

static u32 address_shift(const struct zgc *z, u32 epoch)
{
	return __builtin_ctz(z->fixed_shift ? Z_COLOUR_LIMIT : epoch << 1);
}

static bool is_one_bit(u64 bits)
{
	return bits && !(bits & (bits - 1));
}

bool z_is_colour(const struct zgc *z, u64 value)
{
	return value && value < Z_COLOUR_LIMIT && is_one_bit(epoch_bits(z, value));
}

static const u8 *find_forwarding(const struct zgc *z, u64 cell)
{
	struct cursor pointer = target_dumped(z->target, cell, WORD);
	struct cursor bytes = target_dumped(z->target, cursor_u64(&pointer),
					    z->entries_offset + MAX_ENTRIES * WORD);

	if (bytes.len < z->entries_offset || !is_one_bit(z_nr_entries(z, bytes.data)) ||
	    z_nr_entries(z, bytes.data) > (bytes.len - z->entries_offset) / WORD ||
	    load64(bytes.data + z->shift_offset) > Z_GRANULE_SHIFT)
		return &not_forwarded;
	return bytes.data;
}

const u8 *z_forwarding(const struct zgc *z, int generation, u64 address)
{
	const struct z_generation *of = &z->generations[generation];
	u64 granule = (address - z->base) >> Z_GRANULE_SHIFT;
	const u8 *forwarding;

	if (granule >= z->nr_granules)
		return NULL;
	forwarding = __atomic_load_n(&of->known[granule], __ATOMIC_RELAXED);
	if (unlikely(!forwarding)) {
		forwarding = find_forwarding(z, of->table + granule * WORD);
		__atomic_store_n(&of->known[granule], forwarding, __ATOMIC_RELAXED);
	}
	return forwarding == &not_forwarded ? NULL : forwarding;
}

u64 z_nr_entries(const struct zgc *z, const u8 *forwarding)
{
	return load64(forwarding + z->length_offset);
}

static u64 page_start(const struct zgc *z, const u8 *forwarding)
{
	return z->base + load64(forwarding + z->start_offset);
}

bool z_read_entry(const struct zgc *z, const u8 *forwarding, u64 index, u64 *from, u64 *to)
{
	u64 entry = load64(forwarding + z->entries_offset + index * WORD);

	*from = page_start(z, forwarding) +
		(entry >> ENTRY_FROM_SHIFT << forwarding[z->shift_offset]);
	*to = z->base + (entry % BIT(ENTRY_FROM_SHIFT) >> ENTRY_TO_SHIFT);
	return entry & ENTRY_USED;
}

/* Thomas Wang's hash of 32 bits. */
static u32 hash_place(u32 key)
{
	key = ~key + (key << 15);
	key ^= key >> 12;
	key *= 5;
	key ^= key >> 4;
	key *= 2057;
	return key ^ key >> 16;
}

/* An object without an entry has not been moved. */
static u64 forward(const struct zgc *z, const u8 *forwarding, u64 address)
{
	u64 mask = z_nr_entries(z, forwarding) - 1, from, to;
	u64 first =
		hash_place((address - page_start(z, forwarding)) >> forwarding[z->shift_offset]);

	for (u64 i = 0;
	     i < MAX_PROBES && z_read_entry(z, forwarding, (first + i) & mask, &from, &to); i++)
		if (from == address)
			return to;
	return address;
}

static __always_inline u64 remap(const struct zgc *z, u64 address, u64 colour)
{
	u32 missed = __builtin_ctz(epoch_bits(z, colour)) ^ __builtin_ctz(epoch_bits(z, z->good));
	const u8 *forwarding = NULL;

	if (missed == MISSED_YOUNG || (missed & MISSED_YOUNG && ~colour & REMEMBERED_BITS))
		forwarding = z_forwarding(z, YOUNG, address);
	if (!forwarding && missed & MISSED_OLD)
		forwarding = z_forwarding(z, OLD, address);
	return forwarding ? forward(z, forwarding, address) : address;
}

static u64 resolve(void *barrier, u64 pointer)
{
	const struct zgc *z = barrier;
	u32 epoch = epoch_bits(z, pointer);

	if (pointer < Z_COLOUR_LIMIT)
		return 0;
	return is_one_bit(epoch) ? remap(z, pointer >> address_shift(z, epoch), pointer) : pointer;
}

/* Without a colour, an address is forwarded only if no object is there now. */
u64 z_follow(const struct jvm *jvm, u64 address, u64 colour)
{
	const struct zgc *z = jvm->gc;
	const u8 *forwarding;
	struct object object;

	if (z_is_colour(z, colour))
		return remap(z, address, colour);
	if (jvm->heap->stages.done[STAGE_MAPPED] && object_at(jvm->heap, address, &object))
		return address;
	forwarding = z_forwarding(z, YOUNG, address) ?: z_forwarding(z, OLD, address);
	return forwarding ? forward(z, forwarding, address) : address;
}

bool z_set_barrier(struct zgc *z, u64 good, struct encoding *encoding)
{
	z->good = good;
	z->fixed_shift = !is_one_bit(good & EPOCH_BITS);
	if (!z_is_colour(z, good))
		return false;
	encoding->refs = REF_BARRIER64;
	encoding->ref_shift = address_shift(z, epoch_bits(z, good));
	encoding->stale_bits = ~good & EPOCH_BITS;
	encoding->resolve = resolve;
	encoding->barrier = z;
	return true;
}
