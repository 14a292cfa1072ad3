/*
 * After the header come the call sites, the ranges in which any instruction can be interrupted, the
 * slots, the live slots of each call site, and those of the ranges, in chunks of 64 offsets.
 */
#include "plugins/runtimes/coreclr/stack/gcinfo.h"

#include <elf.h>

/*
 * From this version on there is no return kind or PSP slot, a call is keyed by its end, and offsets
 * count in the same units as the size of the code.
 */
#define VERSION_LEAN 4

#define FLAG_BITS	      10
#define HAS_COOKIE	      0x004u
#define HAS_PSP_SLOT	      0x008u
#define HAS_GENERIC_CONTEXT   0x030u
#define HAS_FRAME_REGISTER    0x040u
#define HAS_EDIT_AREA	      0x100u
#define HAS_REVERSE_PINVOKE   0x200u
#define SLIM_RETURN_KIND_BITS 2
#define FAT_RETURN_KIND_BITS  4

#define CHUNK_BITS 6

/* A number is stored in groups of so many bits, each followed by a bit that says "more". */
enum group {
	GROUP_CODE_SIZE = 8,
	GROUP_PROLOG = 5,
	GROUP_EPILOG = 3,
	GROUP_EDIT_AREA = 4,
	GROUP_OUTGOING = 3,
	GROUP_NR_RANGES = 1,
	GROUP_RANGE = 6,
	GROUP_NR_TRACKED = 2, /* stack slots */
	GROUP_NR_UNTRACKED = 1,
	GROUP_REGISTER = 3,
	GROUP_REGISTER_STEP = 2,
	GROUP_STACK_SLOT = 6,
	GROUP_STACK_STEP = 4,
	GROUP_POINTER_WIDTH = 3,
	GROUP_SHORT_RUN = 2,
	GROUP_LONG_RUN = 4,
};

/* What differs by processor. */
static const struct gcinfo_encoding {
	u16 machine;
	u8 code_unit;	   /* in bytes */
	u8 frame_register; /* the usual one; another is stored as its difference from it */
	u8 frame_register_group, nr_call_sites_group, nr_registers_group;
	u8 edit_area_numbers;
	u8 low_registers[8]; /* the core's numbers for the first ones; the others are the same */
} encodings[] = {
	{ EM_X86_64, 1, 5, 3, 2, 2, 1, { 0, 2, 1, 3, 7, 6, 4, 5 } },
	{ EM_AARCH64, 4, 29, 2, 3, 3, 2, { 0, 1, 2, 3, 4, 5, 6, 7 } },
};

static u32 core_register(const struct gcinfo *info, u64 number)
{
	if (number < ARRAY_SIZE(info->encoding->low_registers))
		return info->encoding->low_registers[number];
	return number < info->nr_registers ? number : NO_REG;
}

/* The bytes that one step of an offset stands for. */
static u32 offset_unit(const struct gcinfo *info)
{
	return info->version < VERSION_LEAN ? 1 : info->encoding->code_unit;
}

/* A cursor over bits, the lowest of each byte first. */
struct bits {
	struct cursor bytes;
	u64 pos;
};

static bool failed(const struct bits *bits)
{
	return bits->bytes.failed;
}

static u32 take(struct bits *bits, u64 count)
{
	u64 word = 0, shift = bits->pos % 8;

	if (count > 32)
		bits->bytes.failed = true;
	if (!count || failed(bits))
		return 0;
	cursor_seek(&bits->bytes, bits->pos / 8);
	cursor_read(&bits->bytes, &word, DIV_ROUND_UP(shift + count, 8));
	bits->pos += count;
	return word >> shift & (BIT(count) - 1);
}

/* Sets *@width to the number of bits that held the value. */
static u64 take_groups(struct bits *bits, enum group group, u32 *width)
{
	u64 value = 0;

	*width = 0;
	do {
		value |= (u64)take(bits, group) << *width;
		*width += group;
		if (!take(bits, 1))
			return value;
	} while (*width < 32);
	bits->bytes.failed = true;
	return 0;
}

static u32 take_number(struct bits *bits, enum group group)
{
	u32 width;

	return take_groups(bits, group, &width);
}

static s64 take_signed(struct bits *bits, enum group group)
{
	u32 width;
	u64 value = take_groups(bits, group, &width), sign = BIT(width) / 2;

	return (s64)((value ^ sign) - sign);
}

static void parse_code_size(struct gcinfo *info, struct bits *bits)
{
	u64 size = (u64)take_number(bits, GROUP_CODE_SIZE) * info->encoding->code_unit;

	bits->bytes.failed |= size > UINT32_MAX;
	info->code_size = size;
}

static void parse_fat_header(struct gcinfo *info, struct bits *bits)
{
	u32 flags = take(bits, FLAG_BITS);

	if (info->version < VERSION_LEAN)
		take(bits, FAT_RETURN_KIND_BITS);
	parse_code_size(info, bits);
	if (flags & (HAS_COOKIE | HAS_GENERIC_CONTEXT))
		take_number(bits, GROUP_PROLOG);
	if (flags & HAS_COOKIE) {
		take_number(bits, GROUP_EPILOG);
		take_signed(bits, GROUP_STACK_SLOT);
	}
	if (info->version < VERSION_LEAN && flags & HAS_PSP_SLOT)
		take_signed(bits, GROUP_STACK_SLOT);
	if (flags & HAS_GENERIC_CONTEXT)
		take_signed(bits, GROUP_STACK_SLOT);
	if (flags & HAS_FRAME_REGISTER)
		info->frame_register ^= take_number(bits, info->encoding->frame_register_group);
	for (u32 i = 0; flags & HAS_EDIT_AREA && i < info->encoding->edit_area_numbers; i++)
		take_number(bits, GROUP_EDIT_AREA);
	if (flags & HAS_REVERSE_PINVOKE)
		take_signed(bits, GROUP_STACK_SLOT);
	info->outgoing_size = take_number(bits, GROUP_OUTGOING) * sizeof(u64);
	info->nr_call_sites = take_number(bits, info->encoding->nr_call_sites_group);
	info->nr_ranges = take_number(bits, GROUP_NR_RANGES);
}

static void parse_slim_header(struct gcinfo *info, struct bits *bits)
{
	take(bits, 1); /* whether there is a frame register, which can only be the usual one */
	if (info->version < VERSION_LEAN)
		take(bits, SLIM_RETURN_KIND_BITS);
	parse_code_size(info, bits);
	info->nr_call_sites = take_number(bits, info->encoding->nr_call_sites_group);
}

bool gcinfo_parse(struct gcinfo *info, struct cursor bytes, const struct arch *arch, u32 version)
{
	struct bits bits = { cursor_sub(&bytes, MIN(cursor_left(&bytes), GCINFO_MAX_SIZE)) };

	*info = (struct gcinfo){ .version = version,
				 .nr_registers = arch->pc,
				 .bytes = bits.bytes };
	for (size_t i = 0; i < ARRAY_SIZE(encodings); i++)
		if (encodings[i].machine == arch->machine)
			info->encoding = &encodings[i];
	if (!info->encoding)
		return false;
	info->frame_register = info->encoding->frame_register;
	if (take(&bits, 1))
		parse_fat_header(info, &bits);
	else
		parse_slim_header(info, &bits);
	info->frame_register = core_register(info, info->frame_register);
	info->body = bits.pos;
	return !failed(&bits) && info->code_size && info->nr_call_sites <= info->code_size;
}

/* Where an offset in the code falls among the call sites and the ranges. */
struct position {
	bool at_call, in_range;
	u64 call_site;
	u64 range_offset, range_total; /* with the ranges laid end to end */
};

static void find_call_site(const struct gcinfo *info, struct bits *bits, u64 offset,
			   struct position *position)
{
	u32 nr_offsets = info->code_size / offset_unit(info);
	u64 width = nr_offsets > 1 ? 32 - __builtin_clz(nr_offsets - 1) : 0;
	u64 start = bits->pos, low = 0, high = info->nr_call_sites;

	while (low < high && !position->at_call) {
		u64 middle = (low + high) / 2, site;

		bits->pos = start + middle * width;
		site = take(bits, width);
		position->at_call = site == offset;
		position->call_site = middle;
		if (site < offset)
			low = middle + 1;
		else
			high = middle;
	}
	bits->pos = start + info->nr_call_sites * width;
}

static void find_range(const struct gcinfo *info, struct bits *bits, u64 offset,
		       struct position *position)
{
	u64 end = 0;

	for (u32 i = 0; i < info->nr_ranges && !failed(bits); i++) {
		u64 start = end + take_number(bits, GROUP_RANGE);

		end = start + take_number(bits, GROUP_RANGE) + 1;
		if (start <= offset && offset < end) {
			position->in_range = true;
			position->range_offset = position->range_total + offset - start;
		}
		position->range_total += end - start;
	}
}

/* A slot that follows one without flags is stored as a step from it, and has none either. */
static void parse_registers(const struct gcinfo *info, struct bits *bits, u32 count,
			    struct gc_slot_vec *slots)
{
	struct gc_slot slot = { .base = SLOT_REGISTER };
	u64 number = 0;

	for (u32 i = 0; i < count && !failed(bits); i++) {
		if (!i || slot.flags) {
			number = take_number(bits, GROUP_REGISTER);
			slot.flags = take(bits, 2);
		} else {
			number += (u64)take_number(bits, GROUP_REGISTER_STEP) + 1;
		}
		slot.offset = core_register(info, number);
		vec_push(slots, slot);
	}
}

static void parse_stack_slots(struct bits *bits, u32 count, bool live, struct gc_slot_vec *slots)
{
	struct gc_slot slot = { .live = live };

	for (u32 i = 0; i < count && !failed(bits); i++) {
		slot.base = take(bits, 2);
		if (!i || slot.flags) {
			slot.offset = take_signed(bits, GROUP_STACK_SLOT) * (s64)sizeof(u64);
			slot.flags = take(bits, 2);
		} else {
			slot.offset += take_number(bits, GROUP_STACK_STEP) * (s64)sizeof(u64);
		}
		bits->bytes.failed |= slot.base == SLOT_REGISTER;
		vec_push(slots, slot);
	}
}

/* Returns how many are tracked. Those come first; the others are live throughout the method. */
static size_t parse_slots(const struct gcinfo *info, struct bits *bits, struct gc_slot_vec *slots)
{
	u32 nr_registers =
		take(bits, 1) ? take_number(bits, info->encoding->nr_registers_group) : 0;
	u32 nr_stack = 0, nr_untracked = 0;
	size_t nr_tracked;

	if (take(bits, 1)) {
		nr_stack = take_number(bits, GROUP_NR_TRACKED);
		nr_untracked = take_number(bits, GROUP_NR_UNTRACKED);
	}
	parse_registers(info, bits, nr_registers, slots);
	parse_stack_slots(bits, nr_stack, false, slots);
	nr_tracked = slots->len;
	parse_stack_slots(bits, nr_untracked, true, slots);
	return nr_tracked;
}

static void mark_by_bits(struct bits *bits, struct gc_slot *slots, size_t count)
{
	for (size_t i = 0; i < count; i++)
		slots[i].live = take(bits, 1);
}

/* Runs of dead and of live slots take turns. Only the first, a dead one, can be empty. */
static void mark_by_runs(struct bits *bits, struct gc_slot *slots, size_t count)
{
	bool live_runs_are_long = take(bits, 1), live = false;

	for (u64 done = 0, least = 0; done < count && !failed(bits); live = !live, least = 1) {
		enum group group = live == live_runs_are_long ? GROUP_LONG_RUN : GROUP_SHORT_RUN;
		u64 length = least + take_number(bits, group);

		bits->bytes.failed |= length > count - done;
		for (; length && done < count; length--)
			slots[done++].live = live;
	}
}

static void mark_set(struct bits *bits, struct gc_slot *slots, size_t count)
{
	if (take(bits, 1))
		mark_by_runs(bits, slots, count);
	else
		mark_by_bits(bits, slots, count);
}

/* The sets of the call sites lie side by side, or else behind pointers of @width bits. */
static void mark_at_call(const struct gcinfo *info, struct bits *bits, u64 width, u64 call_site,
			 struct gc_slot *slots, size_t count)
{
	u64 sets = ALIGN(bits->pos + info->nr_call_sites * width, 8);

	if (!width) {
		bits->pos += call_site * count;
		mark_by_bits(bits, slots, count);
		return;
	}
	bits->pos += call_site * width;
	sets += take(bits, width);
	bits->pos = sets;
	mark_set(bits, slots, count);
}

/*
 * A chunk names the slots that are ever live in it, then says which are so at its end, and then
 * lists for each the offsets at which that changes. @offset counts from the chunk's start.
 */
static void mark_in_chunk(struct bits *bits, u64 offset, struct gc_slot *slots, size_t count)
{
	struct bits at_end;

	mark_set(bits, slots, count);
	at_end = *bits;
	for (size_t i = 0; i < count; i++)
		bits->pos += slots[i].live;
	for (size_t i = 0; i < count; i++) {
		if (!slots[i].live)
			continue;
		slots[i].live = take(&at_end, 1);
		while (take(bits, 1))
			slots[i].live ^= take(bits, CHUNK_BITS) > offset;
	}
}

/* A chunk in which nothing changes has a null pointer, and is as the end of the one before it. */
static void mark_in_range(struct bits *bits, const struct position *position, struct gc_slot *slots,
			  size_t count)
{
	u64 width = take_number(bits, GROUP_POINTER_WIDTH), pointers = bits->pos;
	u64 nr_chunks = DIV_ROUND_UP(position->range_total, BIT(CHUNK_BITS));

	for (u64 chunk = (position->range_offset >> CHUNK_BITS) + 1;
	     width && !failed(bits) && chunk--;) {
		u64 pointer;

		bits->pos = pointers + chunk * width;
		pointer = take(bits, width);
		if (!pointer)
			continue;
		bits->pos = ALIGN(pointers + nr_chunks * width, 8) + pointer - 1;
		mark_in_chunk(bits, position->range_offset - (chunk << CHUNK_BITS), slots, count);
		return;
	}
}

static void mark_tracked(const struct gcinfo *info, struct bits *bits,
			 const struct position *position, struct gc_slot *slots, size_t count)
{
	u64 width = 0;

	if (info->nr_call_sites && take(bits, 1))
		width = (u64)take_number(bits, GROUP_POINTER_WIDTH) + 1;
	bits->bytes.failed |= width > 32;
	if (failed(bits))
		return;
	if (position->at_call) {
		mark_at_call(info, bits, width, position->call_site, slots, count);
	} else {
		bits->pos += (u64)info->nr_call_sites * count;
		mark_in_range(bits, position, slots, count);
	}
}

enum gc_point gcinfo_slots(const struct gcinfo *info, u64 offset, bool interrupted,
			   struct gc_slot_vec *slots)
{
	struct bits bits = { info->bytes, info->body };
	struct position position = {};
	size_t nr_tracked;

	slots->len = 0;
	if (offset > info->code_size)
		return POINT_DAMAGED;
	if (!interrupted && info->version < VERSION_LEAN)
		offset--;
	offset /= offset_unit(info);
	find_call_site(info, &bits, offset, &position);
	/* A call site's set may leave out the value that the call has just returned. */
	position.at_call &= !interrupted;
	find_range(info, &bits, offset, &position);

	nr_tracked = parse_slots(info, &bits, slots);
	if (nr_tracked && (position.at_call || position.in_range))
		mark_tracked(info, &bits, &position, slots->items, nr_tracked);
	if (failed(&bits)) {
		slots->len = 0;
		return POINT_DAMAGED;
	}
	if (position.at_call || position.in_range)
		return POINT_SAFE;
	return interrupted || info->nr_ranges ? POINT_UNSAFE : POINT_UNLISTED;
}
