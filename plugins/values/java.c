/* Java's classes that stand for one value. */
#include "plugins/runtimes/hotspot/java/java.h"
#include "plugins/values/spelling.h"

#define MAX_NAME_CHARACTERS 1024
/* A longer BigInteger is shown by its fields. */
#define MAX_WORDS 32

static bool read_box(struct heap *heap, const struct slot *slot, struct reading *reading)
{
	return read_member(heap, slot, "value", reading);
}

static bool read_flag(struct heap *heap, const struct slot *slot, struct reading *reading)
{
	if (!read_box(heap, slot, reading))
		return false;
	reading->kind = READ_BOOL;
	reading->number = !!reading->number;
	return true;
}

static bool add_name(struct heap *heap, u64 address, struct reading *reading)
{
	struct object name;

	reading->kind = READ_WORDS;
	return object_at(heap, address, &name) &&
	       object_add_text(heap, &name, MAX_NAME_CHARACTERS, &reading->text);
}

/* An enum may declare a field "name" of its own. */
static bool read_enum(struct heap *heap, const struct slot *slot, struct reading *reading)
{
	u32 offset = java_field_of(heap, slot->type, "java.lang.Enum", "name");

	return add_name(heap, java_ref(heap, &slot->object, offset), reading);
}

/* The class of a primitive is no loaded class, but knows its name once someone has asked for it. */
static bool read_class(struct heap *heap, const struct slot *slot, struct reading *reading)
{
	s64 name;

	return member_number(heap, slot, "name", &name) && add_name(heap, name, reading);
}

/* While it has a calendar, that may have been changed and the time not. */
static bool read_date(struct heap *heap, const struct slot *slot, struct reading *reading)
{
	s64 millis, normalized = 1, rest;
	struct slot calendar;

	if (member_object(heap, slot, "cdate", &calendar))
		member_number(heap, &calendar, "normalized", &normalized);
	if (!normalized || !member_number(heap, slot, "fastTime", &millis))
		return false;
	rest = millis % 1000;
	return spell_instant(reading, millis / 1000 - (rest < 0), (rest + 1000) % 1000 * 1000000) &&
	       spell_offset(reading, 0);
}

static bool read_instant(struct heap *heap, const struct slot *slot, struct reading *reading)
{
	s64 seconds, nanos;

	return member_number(heap, slot, "seconds", &seconds) &&
	       member_number(heap, slot, "nanos", &nanos) &&
	       spell_instant(reading, seconds, nanos) && spell_offset(reading, 0);
}

static bool read_duration(struct heap *heap, const struct slot *slot, struct reading *reading)
{
	s64 seconds, nanos;

	return member_number(heap, slot, "seconds", &seconds) &&
	       member_number(heap, slot, "nanos", &nanos) &&
	       spell_duration(reading, seconds, nanos);
}

static bool read_local_date(struct heap *heap, const struct slot *slot, struct reading *reading)
{
	s64 year, month, day;

	return member_number(heap, slot, "year", &year) &&
	       member_number(heap, slot, "month", &month) &&
	       member_number(heap, slot, "day", &day) && spell_date(reading, year, month, day);
}

static bool read_local_time(struct heap *heap, const struct slot *slot, struct reading *reading)
{
	s64 hour, minute, second, nanos;

	return member_number(heap, slot, "hour", &hour) &&
	       member_number(heap, slot, "minute", &minute) &&
	       member_number(heap, slot, "second", &second) &&
	       member_number(heap, slot, "nano", &nanos) &&
	       spell_time(reading, (u8)hour * 3600 + (u8)minute * 60 + (u8)second, nanos);
}

static bool read_local(struct heap *heap, const struct slot *slot, struct reading *reading)
{
	struct slot date, time;

	if (!member_object(heap, slot, "date", &date) ||
	    !member_object(heap, slot, "time", &time) || !read_local_date(heap, &date, reading))
		return false;
	strbuf_puts(&reading->text, "T");
	return read_local_time(heap, &time, reading);
}

static bool read_with_offset(struct heap *heap, const struct slot *slot, struct reading *reading)
{
	struct slot local, offset;
	s64 seconds;

	return member_object(heap, slot, "dateTime", &local) &&
	       member_object(heap, slot, "offset", &offset) &&
	       member_number(heap, &offset, "totalSeconds", &seconds) &&
	       read_local(heap, &local, reading) && spell_offset(reading, seconds);
}

static bool read_uuid(struct heap *heap, const struct slot *slot, struct reading *reading)
{
	s64 high, low;

	if (!member_number(heap, slot, "mostSigBits", &high) ||
	    !member_number(heap, slot, "leastSigBits", &low))
		return false;
	spell_uuid(reading, high, low);
	return true;
}

static bool read_scaled(struct heap *heap, const struct slot *integer, s64 scale,
			struct reading *reading)
{
	u32 words[MAX_WORDS];
	struct slot magnitude, word;
	s64 sign, value;

	if (!member_number(heap, integer, "signum", &sign) ||
	    !member_object(heap, integer, "mag", &magnitude) || magnitude.object.length > MAX_WORDS)
		return false;
	for (u32 i = 0; i < magnitude.object.length; i++) {
		if (!slot_of_element(heap, &magnitude.object, i, "", &word) ||
		    !slot_get_number(heap, &word, &value))
			return false;
		words[i] = value;
	}
	return spell_decimal(reading, sign < 0, words, magnitude.object.length, scale);
}

static bool read_big_integer(struct heap *heap, const struct slot *slot, struct reading *reading)
{
	return read_scaled(heap, slot, 0, reading);
}

/* The digits are in a long if they fit, and otherwise that is INT64_MIN. */
static bool read_big_decimal(struct heap *heap, const struct slot *slot, struct reading *reading)
{
	struct slot integer;
	s64 scale, compact;
	u64 size;

	if (!member_number(heap, slot, "scale", &scale) ||
	    !member_number(heap, slot, "intCompact", &compact))
		return false;
	if (compact == INT64_MIN)
		return member_object(heap, slot, "intVal", &integer) &&
		       read_scaled(heap, &integer, scale, reading);
	size = compact < 0 ? -compact : compact;
	return spell_decimal(reading, compact < 0, (u32[]){ size >> 32, size }, 2, scale);
}

static bool read_file(struct heap *heap, const struct slot *slot, struct reading *reading)
{
	return read_member(heap, slot, "path", reading) && reading->kind == READ_STRING;
}

static bool read_uri(struct heap *heap, const struct slot *slot, struct reading *reading)
{
	return read_member(heap, slot, "string", reading) && reading->kind == READ_STRING;
}

static const struct reader_ops enum_reader = { "java.lang.Enum", read_enum, .for_derived = true };
REGISTER_READER(enum_reader);

READER(boolean, "java.lang.Boolean", read_box);
READER(character, "java.lang.Character", read_box);
READER(byte, "java.lang.Byte", read_box);
READER(short_integer, "java.lang.Short", read_box);
READER(integer, "java.lang.Integer", read_box);
READER(long_integer, "java.lang.Long", read_box);
READER(single, "java.lang.Float", read_box);
READER(real, "java.lang.Double", read_box);
READER(atomic_integer, "java.util.concurrent.atomic.AtomicInteger", read_box);
READER(atomic_long, "java.util.concurrent.atomic.AtomicLong", read_box);
READER(atomic_boolean, "java.util.concurrent.atomic.AtomicBoolean", read_flag);
READER(primitive_class, "java.lang.Class", read_class);
READER(date, "java.util.Date", read_date);
READER(instant, "java.time.Instant", read_instant);
READER(duration, "java.time.Duration", read_duration);
READER(local_date, "java.time.LocalDate", read_local_date);
READER(local_time, "java.time.LocalTime", read_local_time);
READER(local_date_time, "java.time.LocalDateTime", read_local);
READER(offset_date_time, "java.time.OffsetDateTime", read_with_offset);
READER(zoned_date_time, "java.time.ZonedDateTime", read_with_offset);
READER(uuid, "java.util.UUID", read_uuid);
READER(big_integer, "java.math.BigInteger", read_big_integer);
READER(big_decimal, "java.math.BigDecimal", read_big_decimal);
READER(file, "java.io.File", read_file);
READER(uri, "java.net.URI", read_uri);
