#include "plugins/runtimes/nativeaot/metadata.h"

#define SIGNATURE 0xdeaddffd

#define MAX_NESTING 64
#define MAX_STRING  1024

enum kind {
	NAMESPACE_DEFINITION = 0x2f,
	NAMESPACE_REFERENCE = 0x30,
	SCOPE_DEFINITION = 0x38,
	SCOPE_REFERENCE = 0x39,
	TYPE_DEFINITION = 0x3a,
	TYPE_INSTANTIATION = 0x3c,
	TYPE_REFERENCE = 0x3d,
	TYPE_SPECIFICATION = 0x3e,
};

/* An entry of the map of methods begins with these, and states only what differs from the last. */
#define NEW_OWNER	      0x01u
#define NEW_NAME	      0x02u
#define NEW_SIGNATURE	      0x04u
#define NEW_GENERIC_SIGNATURE 0x08u
#define HIDDEN		      0x10u

struct handle {
	u32 kind, offset;
};

/* The low ones of the first byte count the bytes that follow. Returns how many bits the value has. */
static u32 read_bits(struct cursor *c, u32 *value)
{
	u32 first = cursor_u8(c), more = __builtin_ctz(~first), rest = 0;

	if (more >= sizeof(u32)) {
		c->failed |= more > sizeof(u32);
		*value = cursor_u32(c);
		return 32;
	}
	cursor_read(c, &rest, more);
	*value = (rest << 8 | first) >> (more + 1);
	return 7 * (more + 1);
}

static u32 read_unsigned(struct cursor *c)
{
	u32 value;

	read_bits(c, &value);
	return value;
}

static s32 read_signed(struct cursor *c)
{
	u32 value, spare = 32 - read_bits(c, &value);

	return (s32)(value << spare) >> spare;
}

/* Within a record the kind is in the low bits, and is left out where only one is possible. */
static struct handle read_handle(const struct aot_metadata *md, struct cursor *c)
{
	u32 bits = read_unsigned(c);

	return (struct handle){ bits & (BIT(md->kind_bits) - 1), bits >> md->kind_bits };
}

static struct cursor record_at(const struct aot_metadata *md, u32 offset)
{
	struct cursor c = md->bytes;

	cursor_seek(&c, offset);
	return c;
}

bool aot_metadata_open(struct aot_metadata *md, struct cursor bytes, u32 kind_bits)
{
	*md = (struct aot_metadata){ bytes, kind_bits };
	return cursor_u32(&bytes) == SIGNATURE;
}

bool aot_metadata_string(const struct aot_metadata *md, u32 offset, struct strbuf *out)
{
	struct cursor c = record_at(md, offset);
	u32 size = offset ? read_unsigned(&c) : 0;
	const char *text = cursor_take(&c, size);

	if (text)
		strbuf_add(out, text, strnlen(text, MIN(size, MAX_STRING)));
	return text;
}

/* One part of a dotted name. */
struct part {
	struct handle outer;
	u32 name;
	bool is_type;
};

static bool read_part(const struct aot_metadata *md, struct handle at, struct part *part)
{
	struct cursor c = record_at(md, at.offset);
	u32 enclosing;

	*part = (struct part){ .is_type = at.kind == TYPE_DEFINITION || at.kind == TYPE_REFERENCE };
	switch (at.kind) {
	case TYPE_DEFINITION:
		read_unsigned(&c); /* flags */
		read_unsigned(&c); /* base type */
		part->outer = (struct handle){ NAMESPACE_DEFINITION, read_unsigned(&c) };
		part->name = read_unsigned(&c);
		read_unsigned(&c); /* size */
		read_unsigned(&c); /* packing */
		enclosing = read_unsigned(&c);
		if (enclosing)
			part->outer = (struct handle){ TYPE_DEFINITION, enclosing };
		break;
	case TYPE_REFERENCE:
	case NAMESPACE_DEFINITION:
	case NAMESPACE_REFERENCE:
		part->outer = read_handle(md, &c);
		part->name = read_unsigned(&c);
		break;
	case TYPE_SPECIFICATION:
	case TYPE_INSTANTIATION:
		part->outer = read_handle(md, &c);
		break;
	default:
		return false;
	}
	return !c.failed;
}

bool aot_metadata_type(const struct aot_metadata *md, u32 token, struct strbuf *name,
		       struct strbuf *assembly)
{
	u32 shift = 32 - md->kind_bits, count = 0;
	struct handle at = { token >> shift, token & (BIT(shift) - 1) };
	struct part parts[MAX_NESTING];
	const char *separator = "";
	struct cursor scope;

	for (; at.kind != SCOPE_DEFINITION && at.kind != SCOPE_REFERENCE; at = parts[count++].outer)
		if (count == MAX_NESTING || !read_part(md, at, &parts[count]))
			return false;
	while (count--) {
		size_t before = name->len;

		if (!parts[count].name)
			continue;
		strbuf_puts(name, separator);
		if (!aot_metadata_string(md, parts[count].name, name))
			return false;
		if (name->len > before)
			separator = parts[count].is_type ? "+" : ".";
	}
	scope = record_at(md, at.offset);
	read_unsigned(&scope); /* flags */
	return *separator == '+' && aot_metadata_string(md, read_unsigned(&scope), assembly);
}

static u32 read_bucket_start(struct cursor *c, u32 width)
{
	u32 value = 0;

	cursor_read(c, &value, width);
	return value + 1;
}

/*
 * A hash table: a byte with the number of buckets and the width of their starts, those starts, and
 * then all the buckets' entries. Each is a byte of its hash and the distance to its contents.
 */
bool aot_read_type_map(struct cursor map, aot_type_visitor *visit, void *context)
{
	u32 header = cursor_u8(&map), width = BIT(header & 3), start, end;

	if (width > sizeof(u32) || header >> 2 >= 32)
		return false;
	start = read_bucket_start(&map, width);
	cursor_seek(&map, 1 + BIT(header >> 2) * width);
	end = read_bucket_start(&map, width);
	for (cursor_seek(&map, start); map.pos < end && !map.failed;) {
		struct cursor entry = map;
		u32 index, token;

		cursor_u8(&map);
		cursor_seek(&entry, entry.pos + 1 + read_signed(&map));
		index = read_unsigned(&entry);
		token = read_unsigned(&entry);
		if (entry.failed || map.failed)
			return false;
		visit(context, index, token);
	}
	return !map.failed;
}

bool aot_read_method_map(struct cursor map, aot_method_visitor *visit, void *context)
{
	u32 owner = 0, name = 0;

	for (u32 count = cursor_u32(&map); count && !map.failed; count--) {
		u32 command = cursor_u8(&map);
		s64 code;

		if (command >= 2 * HIDDEN)
			return false;
		if (command & NEW_OWNER)
			owner = cursor_u32(&map);
		if (command & NEW_NAME)
			name = read_unsigned(&map);
		if (command & (NEW_SIGNATURE | NEW_GENERIC_SIGNATURE))
			read_unsigned(&map);
		if (command & NEW_GENERIC_SIGNATURE)
			read_unsigned(&map);
		code = map.pos;
		code += (s32)cursor_u32(&map);
		/* A method that reflection can name is listed only to say that it is hidden. */
		if (!map.failed && command != HIDDEN && owner)
			visit(context, code, owner, name);
	}
	return !map.failed;
}
