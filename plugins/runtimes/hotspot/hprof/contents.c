/*
 * Sanitizers overwrite the arrays of an hprof file, and some its fields too, and leave no mark of
 * it. Zeros prove nothing, so the evidence is values that the JDK has in every heap: the digits of
 * Integer, its version, the largest values of its number types, and the load factors of its maps.
 */
#include "plugins/runtimes/hotspot/hprof/dump.h"

#define DIGITS "0123456789abcdefghijklmnopqrstuvwxyz"
/* So much of an array is compared with the fill. */
#define COMPARED_BYTES 256

#define SANITIZED "the hprof file was sanitized: "

static bool has_wrong_limit(struct dump *dump, const char *class, u64 limit)
{
	u64 value;

	return dump_find_static(dump, dump_class_named(dump, class), "MAX_VALUE", &value) &&
	       value != limit;
}

/* A map that is being made has no load factor yet, so one sound map settles it. */
static bool has_wiped_maps(struct dump *dump)
{
	u32 offset =
		dump_field_offset(dump, dump_class_named(dump, "java/util/HashMap"), "loadFactor");

	vec_for_each(map, &dump->contents.maps) {
		u32 bits = dump_field(map, offset, sizeof(bits));
		float factor;

		memcpy(&factor, &bits, sizeof(factor));
		if (factor >= 0.1f && factor <= 1)
			return false;
	}
	return offset != NO_FIELD && dump->contents.maps.len > 1;
}

static void check_fields(struct dump *dump)
{
	dump->contents.wiped_byte_fields = has_wrong_limit(dump, "java/lang/Byte", INT8_MAX);
	if (has_wrong_limit(dump, "java/lang/Integer", INT32_MAX) || has_wiped_maps(dump))
		heap_lacks(
			dump->heap, LACKS_CONTENTS,
			SANITIZED
			"its fields were wiped, so numbers, texts and the counts of collections are unknown");
}

static void decode(struct cursor bytes, enum hprof_type element, struct strbuf *out)
{
	enum text_encoding encoding = TEXT_UTF16BE;

	if (element != HPROF_CHAR && *bytes.data)
		encoding = memchr(bytes.data, 0, bytes.len) ? TEXT_UTF16LE : TEXT_LATIN1;
	strbuf_add_encoded(out, bytes.data, MIN(bytes.len, COMPARED_BYTES), encoding);
}

/* Such as "1.8.0_05" or "25". A fill of one digit is none. */
static bool is_version(const char *text)
{
	size_t digits = strspn(text, "0123456789");

	return *text != '0' && digits >= 1 && digits <= 2;
}

static void check_array(struct dump *dump, const struct hprof_item *array)
{
	u32 skip = hprof_elements_offset(&dump->file, false);
	struct cursor bytes = cursor_make(array->data + skip, array->size - skip);
	struct contents *contents = &dump->contents;
	bool digits = array->id == contents->digits_array;
	struct heap *heap = dump->heap;
	struct strbuf text = {};

	if (!bytes.len)
		return;
	contents->met_digits |= digits;
	decode(bytes, array->class, &text);
	if (digits ? strcmp(strbuf_text(&text), DIGITS) != 0 : !is_version(strbuf_text(&text))) {
		if (bytes.len > contents->fill.len)
			contents->fill = bytes;
		heap_lacks(heap, LACKS_TEXTS,
			   SANITIZED "its arrays were wiped, so the texts of strings are unknown");
	} else if (!digits) {
		heap->runtime.version = arena_strdup(&heap->arena, strbuf_text(&text));
	}
	strbuf_free(&text);
}

void dump_check_contents(struct dump *dump)
{
	u32 value = dump_field_offset(dump, dump_class_named(dump, "java/lang/String"), "value");
	struct contents *contents = &dump->contents;
	struct hprof_item item;

	check_fields(dump);
	contents->digits_array =
		dump_static(dump, dump_class_named(dump, "java/lang/Integer"), "digits");
	if (dump_find_item(dump, contents->digits_array, HPROF_PRIMITIVE_ARRAY, &item))
		check_array(dump, &item);
	if (dump_find_item(dump, contents->version_id, HPROF_INSTANCE, &item) &&
	    dump_find_item(dump, dump_field(&item, value, dump->file.id_size),
			   HPROF_PRIMITIVE_ARRAY, &item))
		check_array(dump, &item);
}

/* Some tools make a file smaller by leaving out its primitive arrays, or their elements. */
void dump_check_arrays_met(struct dump *dump)
{
	if (dump->contents.digits_array && !dump->contents.met_digits &&
	    !(dump->heap->lacks & LACKS_OBJECTS))
		heap_lacks(
			dump->heap, LACKS_OBJECTS | LACKS_TEXTS,
			"primitive arrays were stripped from the hprof file, so their sizes and the texts of strings are unknown");
}

/* Sanitizers spare some arrays, such as threads' names. The rest repeat one text or one value. */
static bool looks_filled(const struct contents *contents, const struct object *array)
{
	const u8 *data = array->data + array->type->elem_offset;
	u32 width = array->type->elem_size;
	u64 size = MIN((u64)array->length * width, COMPARED_BYTES);

	return !size || !contents->fill.len ||
	       !memcmp(data, contents->fill.data, MIN(size, contents->fill.len)) ||
	       !memcmp(data, data + width, size - width);
}

static u32 wiped_part(const struct heap *heap, const struct object *object, enum field_kind kind)
{
	const struct dump *dump = heap->runtime.private;

	if (object->type->elem_size)
		return looks_filled(&dump->contents, object) ? LACKS_TEXTS : 0;
	if (dump->contents.wiped_byte_fields &&
	    (kind == FIELD_CHAR || field_size(object->type, kind) == 1))
		return LACKS_TEXTS;
	return heap->lacks & LACKS_NUMBERS;
}

u32 dump_object_lacks(const struct heap *heap, const struct object *object, enum field_kind kind)
{
	u32 lacks = 0;

	if (likely(!heap->lacks))
		return 0;
	if (object->type->elem_size &&
	    hprof_array_is_cut(element_offset(object->type, object->length)))
		lacks = LACKS_OBJECTS;
	if (heap->lacks & LACKS_CONTENTS && kind != FIELD_REF)
		lacks |= wiped_part(heap, object, kind);
	return lacks;
}
