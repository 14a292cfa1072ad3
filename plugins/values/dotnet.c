/* .NET's types that stand for one value. */
#include "plugins/values/spelling.h"

#define TICKS_PER_SECOND 10000000
#define NANOS_PER_TICK	 100
/* .NET counts from the year 1. */
#define UNIX_EPOCH_SECONDS INT64_C(62135596800)

/* A DateTime has its kind above its ticks. */
#define KIND_SHIFT 62
#define KIND_UTC   1

#define DECIMAL_MAX_SCALE 28

/* A boxed number or enum has its value in its only field. */
static bool read_box(struct heap *heap, const struct slot *slot, struct reading *reading)
{
	struct slot inner;

	if (slot->type->fields.len != 1)
		return false;
	inner = slot_within(slot, slot->type->fields.items);
	if (inner.kind == FIELD_STRUCT || inner.kind == FIELD_REF)
		return false;
	inner.type = slot->type;
	read_slot(heap, &inner, reading);
	return reading->kind != READ_UNKNOWN;
}

static bool read_nullable(struct heap *heap, const struct slot *slot, struct reading *reading)
{
	s64 has_value;

	reading->kind = READ_NULL;
	return member_number(heap, slot, "hasValue", &has_value) &&
	       (!has_value || read_member(heap, slot, "value", reading));
}

static bool spell_ticks(struct reading *reading, u64 data, s64 offset)
{
	s64 ticks = data % BIT(KIND_SHIFT);

	return spell_instant(reading, ticks / TICKS_PER_SECOND - UNIX_EPOCH_SECONDS + offset,
			     ticks % TICKS_PER_SECOND * NANOS_PER_TICK);
}

/* A local time does not say in which zone it is. */
static bool read_date_time(struct heap *heap, const struct slot *slot, struct reading *reading)
{
	s64 data;

	return member_number(heap, slot, "_dateData", &data) && spell_ticks(reading, data, 0) &&
	       ((u64)data >> KIND_SHIFT != KIND_UTC || spell_offset(reading, 0));
}

static bool read_offset_time(struct heap *heap, const struct slot *slot, struct reading *reading)
{
	s64 data, minutes;

	return member_number(heap, slot, "_dateTime._dateData", &data) &&
	       member_number(heap, slot, "_offsetMinutes", &minutes) &&
	       spell_ticks(reading, data, (s16)minutes * INT64_C(60)) &&
	       spell_offset(reading, (s16)minutes * INT64_C(60));
}

static bool read_date_only(struct heap *heap, const struct slot *slot, struct reading *reading)
{
	s64 day;

	return member_number(heap, slot, "_dayNumber", &day) &&
	       spell_day(reading, (s64)(u32)day * SECONDS_PER_DAY - UNIX_EPOCH_SECONDS);
}

static bool read_time_only(struct heap *heap, const struct slot *slot, struct reading *reading)
{
	s64 ticks;

	return member_number(heap, slot, "_ticks", &ticks) &&
	       spell_time(reading, ticks / TICKS_PER_SECOND,
			  ticks % TICKS_PER_SECOND * NANOS_PER_TICK);
}

static bool read_time_span(struct heap *heap, const struct slot *slot, struct reading *reading)
{
	s64 ticks, rest;

	if (!member_number(heap, slot, "_ticks", &ticks))
		return false;
	rest = ticks % TICKS_PER_SECOND;
	return spell_duration(reading, ticks / TICKS_PER_SECOND - (rest < 0),
			      (rest < 0 ? rest + TICKS_PER_SECOND : rest) * NANOS_PER_TICK);
}

/* Three little-endian numbers, and then eight bytes in order. */
static bool read_guid(struct heap *heap, const struct slot *slot, struct reading *reading)
{
	u64 first, last;

	if (!object_read(heap, &slot->object, slot->offset, FIELD_U64, &first) ||
	    !object_read(heap, &slot->object, slot->offset + sizeof(u64), FIELD_U64, &last))
		return false;
	spell_uuid(reading, first << 32 | (first >> 32 & 0xffff) << 16 | first >> 48,
		   __builtin_bswap64(last));
	return true;
}

static bool read_decimal(struct heap *heap, const struct slot *slot, struct reading *reading)
{
	s64 flags, high, low;

	return member_number(heap, slot, "_flags", &flags) &&
	       member_number(heap, slot, "_hi32", &high) &&
	       member_number(heap, slot, "_lo64", &low) && (u8)(flags >> 16) <= DECIMAL_MAX_SCALE &&
	       spell_decimal(reading, flags < 0, (u32[]){ high, (u64)low >> 32, low }, 3,
			     (u8)(flags >> 16));
}

static bool read_uri(struct heap *heap, const struct slot *slot, struct reading *reading)
{
	return read_member(heap, slot, "_string", reading) && reading->kind == READ_STRING;
}

static const struct reader_ops enum_reader = { "System.Enum", read_box, .for_derived = true };
REGISTER_READER(enum_reader);

READER(boolean, "System.Boolean", read_box);
READER(character, "System.Char", read_box);
READER(sbyte, "System.SByte", read_box);
READER(byte, "System.Byte", read_box);
READER(int16, "System.Int16", read_box);
READER(uint16, "System.UInt16", read_box);
READER(int32, "System.Int32", read_box);
READER(uint32, "System.UInt32", read_box);
READER(int64, "System.Int64", read_box);
READER(uint64, "System.UInt64", read_box);
READER(single, "System.Single", read_box);
READER(real, "System.Double", read_box);
READER(pointer, "System.IntPtr", read_box);
READER(unsigned_pointer, "System.UIntPtr", read_box);
READER(nullable, "System.Nullable", read_nullable);
READER(date_time, "System.DateTime", read_date_time);
READER(offset_time, "System.DateTimeOffset", read_offset_time);
READER(date_only, "System.DateOnly", read_date_only);
READER(time_only, "System.TimeOnly", read_time_only);
READER(time_span, "System.TimeSpan", read_time_span);
READER(guid, "System.Guid", read_guid);
READER(decimal, "System.Decimal", read_decimal);
READER(uri, "System.Uri", read_uri);
