/*
 * The descriptor is a stored format: these are the figures of docs/descriptor.md. The runtime and
 * its reader share one header, so only this test notices when both change. Lines may be added here;
 * to change one needs a new version, and a reader for the old one. So does a longer block entry or
 * method table, unless the reader still takes the shorter.
 */
#include "runtime/descriptor.h"
#include "tests/tenure/support/check.h"

#define AT(type, member, offset, size)                           \
	assert_true(offsetof(struct type, member) == (offset) && \
		    sizeof(((struct type *)0)->member) == (size))
#define NUMBERED(...) \
	assert_numbered((const int[]){ __VA_ARGS__ }, COUNT(((const int[]){ __VA_ARGS__ })))

static void assert_numbered(const int *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		assert_int_equal(values[i], i);
}

static void test_the_descriptor(void **state)
{
	AT(tnd_descriptor, magic, 0, 16);
	AT(tnd_descriptor, version, 16, 4);
	AT(tnd_descriptor, size, 20, 4);
	AT(tnd_descriptor, self, 24, 8);
	AT(tnd_descriptor, state, 32, 4);
	AT(tnd_descriptor, block_size, 36, 4);
	AT(tnd_descriptor, block_stride, 40, 4);
	AT(tnd_descriptor, promotion_age, 44, 4);
	AT(tnd_descriptor, heap_start, 48, 8);
	AT(tnd_descriptor, blocks, 56, 8);
	AT(tnd_descriptor, block_count, 64, 8);
	AT(tnd_descriptor, large_start, 72, 8);
	AT(tnd_descriptor, large_end, 80, 8);
	AT(tnd_descriptor, tables_start, 88, 8);
	AT(tnd_descriptor, tables_end, 96, 8);
	AT(tnd_descriptor, handles, 104, 8);
	AT(tnd_descriptor, handle_count, 112, 8);
	AT(tnd_descriptor, ranges, 120, 8);
	AT(tnd_descriptor, range_count, 128, 8);
	AT(tnd_descriptor, finalizer_thread, 136, 8);
	AT(tnd_descriptor, segments, 144, 8);
	AT(tnd_descriptor, segment_count, 152, 8);
	AT(tnd_descriptor, first_stack, 160, 8);
	AT(tnd_descriptor, buffer_offset, 168, 8);
	AT(tnd_descriptor, heap_limit, 176, 8);
	AT(tnd_descriptor, minor_collections, 184, 8);
	AT(tnd_descriptor, major_collections, 192, 8);
	AT(tnd_descriptor, death, 200, 4);
	AT(tnd_descriptor, death_tid, 204, 4);
	AT(tnd_descriptor, last_words, 208, 256);
	AT(tnd_descriptor, static_tls_size, 464, 8);
	AT(tnd_descriptor, condemned, 472, 8);
	AT(tnd_descriptor, marks, 480, 8);
	AT(tnd_descriptor, moves, 488, 8);
	AT(tnd_descriptor, move_count, 496, 8);
	AT(tnd_descriptor, moves_begun, 504, 8);
	AT(tnd_descriptor, threads, 512, 32);
	AT(tnd_descriptor, has_asan, 544, 8);
	AT(tnd_descriptor, coroutines, 552, 8);
	AT(tnd_descriptor, coroutine_count, 560, 8);
	AT(tnd_descriptor, samples, 568, 8);
	AT(tnd_descriptor, sample_count, 576, 8);
	AT(tnd_descriptor, sample_interval, 584, 8);
	AT(tnd_descriptor, clock, 592, 8);
}

static void test_types(void **state)
{
	AT(tnd_field, name, 0, 8);
	AT(tnd_field, offset, 8, 4);
	AT(tnd_field, size, 12, 4);
	AT(tnd_field, kind, 16, 4);
	assert_int_equal(sizeof(struct tnd_field), 24);
	AT(tnd_interface, table, 0, 8);
	AT(tnd_interface, methods, 8, 8);
	assert_int_equal(sizeof(struct tnd_interface), 16);
	AT(tnd_table, base_size, 0, 4);
	AT(tnd_table, component_size, 4, 4);
	AT(tnd_table, kind, 8, 4);
	AT(tnd_table, field_count, 12, 4);
	AT(tnd_table, fields, 16, 8);
	AT(tnd_table, name, 24, 8);
	AT(tnd_table, parent, 32, 8);
	AT(tnd_table, element, 40, 8);
	AT(tnd_table, interfaces, 48, 8);
	AT(tnd_table, slots, 56, 8);
	AT(tnd_table, interface_count, 64, 4);
	AT(tnd_table, slot_count, 68, 4);
	AT(tnd_table, finalizer, 72, 8);
	assert_int_equal(sizeof(struct tnd_table), 80);
}

static void test_blocks_and_roots(void **state)
{
	AT(tnd_buffer, cursor, 0, 8);
	AT(tnd_buffer, end, 8, 8);
	AT(tnd_buffer, limit, 16, 8);
	AT(tnd_buffer, busy, 24, 8);
	assert_int_equal(sizeof(struct tnd_buffer), 32);
	AT(tnd_block, space, 0, 1);
	AT(tnd_block, age, 1, 1);
	AT(tnd_block, buffer, 8, 8);
	assert_int_equal(sizeof(struct tnd_block), 16);
	AT(tnd_handle, object, 0, 8);
	AT(tnd_handle, link, 8, 8);
	AT(tnd_handle, kind, 16, 4);
	assert_int_equal(sizeof(struct tnd_handle), 24);
	AT(tnd_range, start, 0, 8);
	AT(tnd_range, end, 8, 8);
	AT(tnd_range, kind, 16, 4);
	AT(tnd_range, tid, 20, 4);
	AT(tnd_range, thread_pointer, 24, 8);
	assert_int_equal(sizeof(struct tnd_range), 32);
	AT(tnd_segment, start, 0, 8);
	AT(tnd_segment, size, 8, 8);
	AT(tnd_segment, tls_module, 16, 8);
	assert_int_equal(sizeof(struct tnd_segment), 24);
	AT(tnd_move, from, 0, 8);
	AT(tnd_move, to, 8, 16);
	AT(tnd_move, split, 24, 8);
	assert_int_equal(sizeof(struct tnd_move), 32);
	AT(tnd_threads, lists, 0, 16);
	AT(tnd_threads, link, 16, 4);
	AT(tnd_threads, keys, 20, 4);
	AT(tnd_threads, argument, 24, 4);
	AT(tnd_threads, result, 28, 4);
	AT(tnd_coroutine, start, 0, 8);
	AT(tnd_coroutine, end, 8, 8);
	AT(tnd_coroutine, context, 16, 8);
	AT(tnd_coroutine, context_end, 24, 8);
	AT(tnd_coroutine, saved_sp, 32, 8);
	AT(tnd_coroutine, site, 40, 8);
	assert_int_equal(sizeof(struct tnd_coroutine), 56);
	AT(tnd_sample, time, 0, 8);
	AT(tnd_sample, interval, 8, 8);
	AT(tnd_sample, pc, 16, 8);
	AT(tnd_sample, frame_pointer, 24, 8);
	AT(tnd_sample, stack, 32, 992);
}

static void test_enumerations(void **state)
{
	NUMBERED(TND_RUNNING, TND_MARKING, TND_MOVING);
	NUMBERED(TND_NOT_SAID, TND_YOUNG, TND_ALL);
	NUMBERED(TND_UNUSED, TND_EDEN, TND_S0, TND_S1, TND_OLD);
	NUMBERED(TND_CLASS, TND_STRUCT, TND_INTERFACE, TND_ARRAY, TND_STRING, TND_HOLE);
	NUMBERED(TND_REF, TND_BOOL, TND_SIGNED, TND_UNSIGNED, TND_FLOAT, TND_RAW);
	assert_true(TND_LENGTH == 7 && TND_TAIL == 8);
	NUMBERED(TND_FREE, TND_STRONG, TND_WEAK, TND_PINNED, TND_INTERNED, TND_WEAK_REFERENCE,
		 TND_FINALIZABLE, TND_READY, TND_FINALIZING, TND_SAMPLE);
	NUMBERED(TND_GLOBALS, TND_THREAD_LOCALS, TND_STACK, TND_REGISTERS, TND_VECTORS,
		 TND_CONTROL_BLOCK, TND_COROUTINE, TND_FAKE_FRAME);
	NUMBERED(TND_ALIVE, TND_OUT_OF_MEMORY, TND_FAULT);
}

static void test_constants(void **state)
{
	assert_int_equal(TND_VERSION, 2);
	assert_memory_equal(TND_MAGIC, "\x89tenure heap\r\n\x1a", 16);
	assert_true(TND_ALIGNMENT == 64 && TND_MIN_SIZE == 464 && TND_TCB_SIZE == 0x900);
	assert_true(TND_FORWARDED == 1 && TND_QUEUED == 2 && TND_SUPPRESSED == 4);
	assert_true(TND_HEADER_FLAGS == 7 && TND_MAX_AGE == 15 && TND_HASH_OFFSET == 4);
	assert_true(TND_LENGTH_OFFSET == 8 && TND_TEXT_OFFSET == 12 && TND_ELEMENTS_OFFSET == 16);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_descriptor),	 cmocka_unit_test(test_types),
		cmocka_unit_test(test_blocks_and_roots), cmocka_unit_test(test_enumerations),
		cmocka_unit_test(test_constants),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
