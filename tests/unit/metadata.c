/* The PE and ECMA-335 readers, on small images that the tests write byte by byte. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "formats/pe/metadata.h"
#include "formats/pe/pe.h"

#define TEXT_RVA    0x2000
#define TEXT_OFFSET 0x200
#define CLI_SIZE    72
#define TIMESTAMP   0xfeedface

/* What the written metadata is like. */
struct shape {
	bool wide_heaps;
	u32 nr_methods;
	u32 outer_of_inner; /* the TypeDef row that the second type is nested in */
};

static const struct shape small = { .nr_methods = 3, .outer_of_inner = 1 };

static void put(struct strbuf *out, u64 value, size_t size)
{
	strbuf_add(out, &value, size);
}

static void pad_to(struct strbuf *out, size_t size)
{
	while (out->len < size)
		put(out, 0, 1);
}

struct writer {
	struct strbuf tables, strings, blobs;
	size_t heap_index; /* its width */
};

static void put_string(struct writer *w, const char *text)
{
	put(&w->tables, w->strings.len, w->heap_index);
	strbuf_add(&w->strings, text, strlen(text) + 1);
}

static void put_blob(struct writer *w, const char *bytes, size_t size)
{
	put(&w->tables, w->blobs.len, w->heap_index);
	put(&w->blobs, size, 1);
	strbuf_add(&w->blobs, bytes, size);
}

static void put_type(struct writer *w, const struct shape *shape, const char *space,
		     const char *name, u32 first_method)
{
	put(&w->tables, 0, 4);
	put_string(w, name);
	put_string(w, space);
	put(&w->tables, 1 << 2 | 1, 2); /* it extends TypeRef 1 */
	put(&w->tables, 1, 2);
	put(&w->tables, first_method, shape->nr_methods > UINT16_MAX ? 4 : 2);
}

static void put_tables(struct writer *w, const struct shape *shape)
{
	struct strbuf *out = &w->tables;
	const u32 counts[] = { 1, 3, shape->nr_methods, 1, 1, 1 };

	put(out, 0, 4);
	put(out, 2 | (shape->wide_heaps ? 7 : 0) << 16, 4);
	put(out,
	    BIT(MD_TYPE_REF) | BIT(MD_TYPE_DEF) | BIT(MD_METHOD_DEF) | BIT(MD_MEMBER_REF) |
		    BIT(MD_CUSTOM_ATTRIBUTE) | BIT(MD_NESTED_CLASS),
	    8);
	put(out, 0, 8);
	strbuf_add(out, counts, sizeof(counts));

	put(out, 1 << 2 | 2, 2); /* in AssemblyRef 1 */
	put_string(w, "VersionAttribute");
	put_string(w, "System");
	put_type(w, shape, "Shop", "Cart`1", 1);
	put_type(w, shape, "", "Line", 3); /* it has no methods */
	put_type(w, shape, "", "Global", 3);
	for (u32 row = 1; row <= shape->nr_methods; row++) {
		put(out, row, 8);
		if (row == shape->nr_methods)
			put_string(w, "Last");
		else
			put(out, 0, w->heap_index);
		put(out, 0, w->heap_index);
		put(out, 1, 2);
	}
	/* Coded indexes that can lead to a method widen by the bits of their tags. */
	put(out, 1 << 3 | 1, shape->nr_methods >= 1 << 13 ? 4 : 2);
	put_string(w, ".ctor");
	put_blob(w, "", 0);
	put(out, 1 << 5 | 14, shape->nr_methods >= 1 << 11 ? 4 : 2);
	put(out, 1 << 3 | 3, shape->nr_methods >= 1 << 13 ? 4 : 2);
	put_blob(w, "\001\000\0051.2.3\000", 10);
	put(out, 2, 2);
	put(out, shape->outer_of_inner, 2);
}

static struct strbuf write_metadata(const struct shape *shape)
{
	struct writer w = { .heap_index = shape->wide_heaps ? 4 : 2 };
	struct strbuf *streams[] = { &w.tables, &w.strings, &w.blobs }, out = {};
	const char *names[] = { "#~", "#Strings", "#Blob" };
	size_t offset = 128;

	put(&w.strings, 0, 1);
	put(&w.blobs, 0, 1);
	put_tables(&w, shape);
	strbuf_add(&out, "BSJB\1\0\1\0\0\0\0\0\4\0\0\0v4\0\0\0\0\3\0", 24);
	for (size_t i = 0; i < ARRAY_SIZE(streams); offset += streams[i++]->len) {
		put(&out, offset, 4);
		put(&out, streams[i]->len, 4);
		strbuf_puts(&out, names[i]);
		pad_to(&out, ALIGN(out.len + 1, 4));
	}
	pad_to(&out, 128);
	for (size_t i = 0; i < ARRAY_SIZE(streams); i++) {
		strbuf_add(&out, streams[i]->items, streams[i]->len);
		strbuf_free(streams[i]);
	}
	return out;
}

static struct strbuf write_image(bool wide)
{
	struct strbuf metadata = write_metadata(&small), out = {};
	size_t optional_size = wide ? 240 : 224, optional;

	strbuf_puts(&out, "MZ");
	pad_to(&out, 60);
	put(&out, 64, 4);
	strbuf_add(&out, "PE\0\0\x4c\x01\x01\0", 8);
	put(&out, TIMESTAMP, 4);
	put(&out, 0, 8);
	put(&out, optional_size, 4);
	optional = out.len;
	put(&out, wide ? 0x20b : 0x10b, 2);
	pad_to(&out, optional + optional_size - 16);
	put(&out, TEXT_RVA, 4);
	put(&out, CLI_SIZE, 4);
	put(&out, 0, 8);
	strbuf_add(&out, ".text\0\0", 8);
	put(&out, CLI_SIZE + metadata.len, 4);
	put(&out, TEXT_RVA, 4);
	put(&out, CLI_SIZE + metadata.len, 4);
	put(&out, TEXT_OFFSET, 4);
	pad_to(&out, TEXT_OFFSET);
	put(&out, CLI_SIZE, 8);
	put(&out, TEXT_RVA + CLI_SIZE, 4);
	put(&out, metadata.len, 4);
	pad_to(&out, TEXT_OFFSET + CLI_SIZE);
	strbuf_add(&out, metadata.items, metadata.len);
	strbuf_free(&metadata);
	return out;
}

static bool open_image(struct metadata *md, struct pe_image *image, struct cursor file)
{
	struct pe_range range;
	struct cursor bytes;

	if (!pe_parse(image, file) ||
	    !pe_metadata_range(pe_file_view(image, file, image->cli_header.rva), &range))
		return false;
	bytes = pe_file_view(image, file, range.rva);
	return metadata_parse(md, cursor_sub(&bytes, range.size));
}

static void assert_type_name(const struct metadata *md, u32 token, const char *expected)
{
	struct strbuf name = {};

	assert_int_equal(metadata_type_name(md, token, &name), *expected != '\0');
	assert_string_equal(strbuf_text(&name), expected);
	strbuf_free(&name);
}

static void assert_contents(const struct metadata *md, u32 nr_methods)
{
	struct strbuf text = {};

	assert_type_name(md, MD_TOKEN(MD_TYPE_DEF, 1), "Shop.Cart`1");
	assert_type_name(md, MD_TOKEN(MD_TYPE_DEF, 2), "Shop.Cart`1+Line");
	assert_type_name(md, MD_TOKEN(MD_TYPE_DEF, 3), "Global");
	assert_type_name(md, MD_TOKEN(MD_TYPE_DEF, 4), "");
	assert_type_name(md, metadata_cell(md, MD_TYPE_DEF, 1, TYPE_DEF_EXTENDS),
			 "System.VersionAttribute");
	assert_string_equal(metadata_string(md, MD_METHOD_DEF, nr_methods, METHOD_DEF_NAME),
			    "Last");
	assert_null(metadata_string(md, MD_METHOD_DEF, nr_methods + 1, METHOD_DEF_NAME));
	assert_int_equal(metadata_method_owner(md, 2), 1);
	assert_int_equal(metadata_method_owner(md, nr_methods), 3);
	assert_false(metadata_assembly_attribute(md, "OtherAttribute", &text));
	assert_true(metadata_assembly_attribute(md, "VersionAttribute", &text));
	assert_string_equal(strbuf_text(&text), "1.2.3");
	strbuf_free(&text);
}

static void columns_widen_at_their_limits(void **state)
{
	const u32 counts[] = { 3, 2047, 2048, 8191, 8192, 65535, 65536 };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(counts); i++) {
		struct shape shape = { i % 2, counts[i / 2], 1 };
		struct strbuf bytes = write_metadata(&shape);
		struct metadata md;

		assert_true(metadata_parse(&md, cursor_make(bytes.items, bytes.len)));
		assert_contents(&md, shape.nr_methods);
		strbuf_free(&bytes);
	}
}

static void both_kinds_of_image_lead_to_their_metadata(void **state)
{
	for (int wide = 0; wide <= 1; wide++) {
		struct strbuf file = write_image(wide);
		struct pe_image image;
		struct metadata md;

		assert_true(open_image(&md, &image, cursor_make(file.items, file.len)));
		assert_int_equal(image.timestamp, TIMESTAMP);
		assert_null(pe_section_at(&image, TEXT_RVA - 1));
		assert_contents(&md, small.nr_methods);
		strbuf_free(&file);
	}
}

static void a_type_nested_in_itself_has_no_name(void **state)
{
	struct strbuf bytes = write_metadata(&(struct shape){ false, 3, 2 });
	struct metadata md;

	assert_true(metadata_parse(&md, cursor_make(bytes.items, bytes.len)));
	assert_type_name(&md, MD_TOKEN(MD_TYPE_DEF, 2), "");
	strbuf_free(&bytes);
}

/* The examples of ECMA-335, II.23.2. */
static void numbers_in_signatures(void **state)
{
	static const u8 bytes[] = { 0x03, 0x7f, 0x80, 0x80, 0xae, 0x57, 0xbf, 0xff, 0xc0,
				    0x00, 0x40, 0x00, 0xdf, 0xff, 0xff, 0xff, 0x49, 0xc0 };
	static const u32 numbers[] = { 3, 0x7f, 0x80, 0x2e57, 0x3fff, 0x4000, 0x1fffffff };
	struct cursor signature = cursor_make(bytes, sizeof(bytes));

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		assert_int_equal(signature_number(&signature), numbers[i]);
	assert_int_equal(signature_token(&signature), MD_TOKEN(MD_TYPE_REF, 0x12));
	assert_false(signature.failed);
	signature_number(&signature);
	assert_true(signature.failed);
}

static void a_cut_image_is_refused(void **state)
{
	struct strbuf file = write_image(false);
	struct pe_image image;
	struct metadata md;

	for (size_t size = 0; size < file.len; size++)
		assert_false(open_image(&md, &image, cursor_make(file.items, size)));
	strbuf_free(&file);
}

static void assert_within(const void *data, size_t size, struct cursor file)
{
	if (data)
		assert_true((const u8 *)data >= file.data &&
			    (const u8 *)data + size <= file.data + file.len);
}

static void assert_all_within(const struct metadata *md, struct cursor file)
{
	for (u32 table = 0; table < MD_NR_TABLES; table++) {
		for (u32 cell = 0; cell < 4 * MD_MAX_COLUMNS; cell++) {
			u32 row = cell / MD_MAX_COLUMNS, column = cell % MD_MAX_COLUMNS;
			const char *text = metadata_string(md, table, row, column);
			struct cursor blob = metadata_blob(md, table, row, column);

			assert_within(text, text ? strlen(text) + 1 : 0, file);
			assert_within(blob.data, blob.len, file);
		}
	}
}

static void no_damaged_byte_leads_outside_the_image(void **state)
{
	struct strbuf file = write_image(true);
	struct cursor bytes = cursor_make(file.items, file.len);

	for (size_t bit = 0; bit < file.len * 8; bit++) {
		struct pe_image image;
		struct metadata md;

		file.items[bit / 8] ^= (char)BIT(bit % 8);
		if (open_image(&md, &image, bytes))
			assert_all_within(&md, bytes);
		file.items[bit / 8] ^= (char)BIT(bit % 8);
	}
	strbuf_free(&file);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(columns_widen_at_their_limits),
		cmocka_unit_test(both_kinds_of_image_lead_to_their_metadata),
		cmocka_unit_test(a_type_nested_in_itself_has_no_name),
		cmocka_unit_test(numbers_in_signatures),
		cmocka_unit_test(a_cut_image_is_refused),
		cmocka_unit_test(no_damaged_byte_leads_outside_the_image),
	};

	return cmocka_run_group_tests_name("metadata", tests, NULL, NULL);
}
