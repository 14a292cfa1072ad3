/*
 * Debug information is a header with the sizes of its parts, and then the parts, the map first. The
 * map is a list of entries in the order of the code: a step in the code, an IL offset, and flags.
 */
#include "plugins/runtimes/coreclr/stack/il_map.h"

/* From .NET 10 on, entries are bit fields rather than nibbles. */
#define MAJOR_PACKED 10
/* From .NET 11 on, the header has the sizes of all parts, and an entry has one more flag. */
#define MAJOR_FAT 11

/* Until then, compiled code has a byte that says which parts come before the header. */
#define HAS_PATCHPOINTS 0x1u
#define HAS_INLINE_TREE 0x2u
/* Patchpoints are one or two pointers, a count of locals, this, and a word for each local. */
#define PATCHPOINTS_REST 20

/* In place of the map's size: a profiler rewrote the IL, and a second map is for the original. */
#define TWO_MAPS UINT32_MAX
/* The same from .NET 11 on: all sizes follow. */
#define FAT_HEADER	0
#define FAT_OTHER_SIZES 3

/* IL offsets are stored above the marks for an epilog, a prolog and code that has no IL. */
#define IL_PROLOG 1
#define IL_BIAS	  3

#define MAX_NIBBLES    11
#define MAX_FIELD_BITS 32

#define IMAGE_MAGIC	   0x00525452 /* "RTR" */
#define MAX_SECTIONS	   256
#define SECTION_DEBUG_INFO 105
#define BLOCK_ITEMS	   16
#define MAX_NUMBER_SIZE	   5

/* A cursor over bits, the lowest of each byte first. */
struct stream {
	struct cursor bytes;
	u64 ahead;
	u32 nr_ahead;
};

static u32 take_bits(struct stream *s, u32 count)
{
	u32 value;

	for (; s->nr_ahead < count; s->nr_ahead += 8)
		s->ahead |= (u64)cursor_u8(&s->bytes) << s->nr_ahead;
	value = s->ahead & (BIT(count) - 1);
	s->ahead >>= count;
	s->nr_ahead -= count;
	return value;
}

/* Each nibble has three bits of the number, the highest first, and a bit that says "more". */
static u32 take_number(struct stream *s)
{
	u32 value = 0;

	for (int i = 0; i < MAX_NIBBLES; i++) {
		u32 nibble = take_bits(s, 4);

		value = value << 3 | (nibble & 7);
		if (!(nibble & 8))
			return value;
	}
	s->bytes.failed = true;
	return 0;
}

static void skip_preamble(struct cursor *info, u32 major)
{
	u32 flags = cursor_u8(info);

	if (flags & ~(HAS_PATCHPOINTS | HAS_INLINE_TREE))
		info->failed = true;
	if (flags & HAS_PATCHPOINTS) {
		cursor_take(info, (major < MAJOR_PACKED ? 1 : 2) * sizeof(u64));
		cursor_take(info, (u64)cursor_u32(info) * sizeof(u32) + PATCHPOINTS_REST);
	}
	if (flags & HAS_INLINE_TREE)
		cursor_take(info, cursor_u32(info));
}

/* The map for the IL that the assembly has. */
static struct cursor find_map(struct cursor info, u32 major)
{
	struct stream header = { info };
	u32 size = take_number(&header), original = 0;
	u64 between = 0;

	if (major >= MAJOR_FAT && size == FAT_HEADER) {
		size = take_number(&header);
		between = take_number(&header);
		original = take_number(&header);
		for (int i = 0; i < FAT_OTHER_SIZES; i++)
			take_number(&header);
	} else {
		if (size == TWO_MAPS) {
			size = take_number(&header);
			original = take_number(&header);
		}
		take_number(&header); /* the size of the variables */
	}
	if (original)
		cursor_take(&header.bytes, size + between);
	return cursor_sub(&header.bytes, original ?: size);
}

struct entry {
	u32 step, il;
};

struct entry_widths {
	u64 flags, step, il; /* all 0 for nibbles */
};

static struct entry take_entry(struct stream *map, const struct entry_widths *widths)
{
	struct entry entry;

	if (widths->flags) {
		take_bits(map, widths->flags);
		entry.step = take_bits(map, widths->step);
		entry.il = take_bits(map, widths->il);
	} else {
		entry.step = take_number(map);
		entry.il = take_number(map);
		take_number(map);
	}
	return entry;
}

bool il_map_find(struct cursor info, u32 major, bool precompiled, u64 offset, u32 *il)
{
	struct entry_widths widths = {};
	struct stream map = {};
	u32 count, found = IL_PROLOG;
	u64 at = 0;

	if (!precompiled && major < MAJOR_FAT)
		skip_preamble(&info, major);
	map.bytes = find_map(info, major);
	count = take_number(&map);
	if (major >= MAJOR_PACKED) {
		widths.flags = major >= MAJOR_FAT ? 3 : 2;
		widths.step = (u64)take_number(&map) + 1;
		widths.il = (u64)take_number(&map) + 1;
		take_bits(&map, map.nr_ahead);
	}
	if (widths.step > MAX_FIELD_BITS || widths.il > MAX_FIELD_BITS)
		return false;
	while (count-- && !map.bytes.failed) {
		struct entry entry = take_entry(&map, &widths);

		at += entry.step;
		if (at <= offset)
			found = entry.il;
	}
	*il = found - IL_BIAS;
	/* A map that was misread is most unlikely to end where the header says. */
	return found >= IL_BIAS && !map.bytes.failed && !cursor_left(&map.bytes);
}

/* Each low bit that is set stands for one more byte. Moves @rva past the number. */
static bool read_number(const struct il_map_image *image, u32 *rva, u32 *value)
{
	struct cursor bytes = image->view(image, *rva, MAX_NUMBER_SIZE);
	u64 word = cursor_u8(&bytes);
	u32 size = 1 + __builtin_ctzll(~word);

	for (u32 i = 1; i < MIN(size, MAX_NUMBER_SIZE); i++)
		word |= (u64)cursor_u8(&bytes) << 8 * i;
	*value = word >> (size < MAX_NUMBER_SIZE ? size : 8);
	*rva += size;
	return size <= MAX_NUMBER_SIZE && !bytes.failed;
}

static u32 find_section(const struct il_map_image *image, u32 wanted)
{
	struct {
		u32 magic, version, flags, nr_sections;
	} header;
	struct {
		u32 type, rva, size;
	} section;
	struct cursor bytes = image->view(image, image->header, sizeof(header));

	if (!cursor_read(&bytes, &header, sizeof(header)) || header.magic != IMAGE_MAGIC)
		return 0;
	bytes = image->view(image, image->header + sizeof(header),
			    MIN(header.nr_sections, MAX_SECTIONS) * sizeof(section));
	while (cursor_read(&bytes, &section, sizeof(section)))
		if (section.type == wanted)
			return section.rva;
	return 0;
}

/*
 * A block of a sparse array is a binary tree over the index's bits. A node's two low bits say which
 * children it has: the first follows it, and the rest of the node is the distance to the second.
 * With neither, the rest is the index of the only item below it.
 */
static u32 find_in_block(const struct il_map_image *image, u32 rva, u32 index)
{
	for (u32 bit = BLOCK_ITEMS / 2; bit; bit /= 2) {
		u32 after = rva, node;

		if (!read_number(image, &after, &node))
			return 0;
		if (!(node & 3))
			return node >> 2 == index ? after : 0;
		if (!(node & (index & bit ? 2 : 1)))
			return 0;
		rva = index & bit ? rva + (node >> 2) : after;
	}
	return rva;
}

/* A sparse array begins with its length, above the width of the offsets of its blocks. */
static u32 find_item(const struct il_map_image *image, u32 array, u32 index)
{
	u32 header, width, block = 0;
	struct cursor bytes;

	if (!read_number(image, &array, &header) || index >= header >> 2)
		return 0;
	width = MIN(BIT(header & 3), sizeof(block));
	bytes = image->view(image, array + index / BLOCK_ITEMS * width, width);
	if (!cursor_read(&bytes, &block, width))
		return 0;
	return find_in_block(image, array + block, index % BLOCK_ITEMS);
}

/* An item is the distance back to equal information, or 0 and then its own. */
struct cursor il_map_in_image(const struct il_map_image *image, u32 index)
{
	u32 array = find_section(image, SECTION_DEBUG_INFO);
	u32 item = array ? find_item(image, array, index) : 0, after = item, back;

	if (!item || !read_number(image, &after, &back))
		return cursor_make(NULL, 0);
	return image->view(image, back ? item - back : after, IL_MAP_MAX_SIZE);
}
