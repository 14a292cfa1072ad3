/* The parts of attaching and of snapshots that no ordinary process or dump reaches. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "formats/snapshot.h"
#include "formats/unpack.h"
#include "inspector/target/module.h"
#include "inspector/target/source.h"
#include "plugins/live/pages.h"

#define NR_PAGES    5000
#define NR_SEGMENTS 70000

static const struct target_spec spec = { .path = "test" };

struct found {
	u64 start;
	u8 times[NR_PAGES];
};

static void note_pages(void *context, u64 start, u64 end)
{
	struct found *found = context;

	for (; start < end; start += host_page_size())
		found->times[(start - found->start) / host_page_size()]++;
}

/* Every third page is written, and in a file the others are read. */
static void check_pages(int fd)
{
	int (*const ways[])(const struct page_query *query) = { pages_find, pages_find_slowly };
	u8 *memory = mmap(NULL, NR_PAGES * host_page_size(), PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
	int pagemap = open("/proc/self/pagemap", O_RDONLY);

	assert_ptr_not_equal(memory, MAP_FAILED);
	madvise(memory, NR_PAGES * host_page_size(), MADV_NOHUGEPAGE);
	for (size_t i = 0; i < NR_PAGES; i++) {
		if (i % 3 == 0)
			memory[i * host_page_size()] = 1;
		else if (fd >= 0)
			assert_int_equal(memory[i * host_page_size()], 0);
	}
	for (size_t way = 0; way < ARRAY_SIZE(ways); way++) {
		struct found found = { (uintptr_t)memory };
		struct page_query query = { .pagemap = pagemap,
					    .start = found.start,
					    .end = found.start + NR_PAGES * host_page_size(),
					    .without_file = fd >= 0,
					    .found = note_pages,
					    .context = &found };

		assert_int_equal(ways[way](&query), 0);
		for (size_t i = 0; i < NR_PAGES; i++)
			assert_int_equal(found.times[i], i % 3 == 0);
	}
	munmap(memory, NR_PAGES * host_page_size());
	close(pagemap);
}

static void both_ways_find_the_touched_pages(void **state)
{
	int fd = memfd_create("pages", 0);

	assert_int_equal(ftruncate(fd, NR_PAGES * host_page_size()), 0);
	check_pages(-1);
	check_pages(fd);
	close(fd);
}

static void unpacking_stops_at_the_limit(void **state)
{
	struct target *target = target_create(&spec);
	int fd = memfd_create("core", 0);
	struct error err;

	assert_int_equal(pwrite(fd, ELFMAG, SELFMAG, 0), SELFMAG);
	assert_int_equal(ftruncate(fd, 2 * MiB), 0);
	assert_int_equal(unpack(target, fd, 2 * MiB - 1, &err), -EFBIG);
	assert_non_null(strstr(err.text, "limit"));
	lseek(fd, 0, SEEK_SET);
	assert_int_equal(unpack(target, fd, 2 * MiB, &err), 0);
	assert_int_equal(target->file.size, 2 * MiB);
	close(fd);
	target_destroy(target);
}

static void more_segments_than_the_header_can_count(void **state)
{
	static const u8 page[4 * KiB] = "the last page";
	struct target *written = target_create(&spec), *read = target_create(&spec);
	int fd = memfd_create("core", 0);
	struct error err;
	struct sink sink;
	char text[32];

	written->program = "test";
	for (u64 i = 1; i <= NR_SEGMENTS; i++)
		target_add_segment(written, i * MiB, i * MiB + sizeof(page),
				   i == NR_SEGMENTS ? page : NULL, SEGMENT_READ);
	target_seal(written);
	assert_int_equal(sink_open(&sink, fd, NULL, "core", &err), 0);
	assert_int_equal(snapshot_write(written, &sink, &err), 0);
	sink_close(&sink);

	assert_int_equal(mapped_file_adopt(&read->file, fd, "core", &err), 0);
	assert_int_equal(source_load(read, &err), 0);
	assert_int_equal(read->segments.len, NR_SEGMENTS);
	assert_true(target_read_string(read, NR_SEGMENTS * MiB, text, sizeof(text)));
	assert_string_equal(text, "the last page");
	target_destroy(written);
	target_destroy(read);
}

/* Spelled out, since users' files hold these bytes whatever the writer comes to do. */
static void the_stored_note_keeps_its_meaning(void **state)
{
	/* clang-format off */
	static const char note[] =
		"\x63\0\0\0" "\x03\0\0\0" "new"
		"\x01\0\0\0" "\x0d\0\0\0" "\x07\0\0\0" "main\0" "more"
		"\x01\0\0\0" "\x05\0\0\0" "\x08\0\0\0" "\0"
		"\x02\0\0\0" "\x18\0\0\0" "\0\x10\0\0\0\0\0\0" "\x02\0\0\0\0\0\0\0" "\x03\0\0\0\0\0\0\0"
		"\x02\0\0\0" "\x18\0\0\0" "\0\x20\0\0\0\0\0\0" "\x02\0\0\0\0\0\0\0" "\xff\0\0\0\0\0\0\xff"
		"\x01\0\0\0" "\xff\xff\xff\xff" "cut";
	/* clang-format on */
	struct target *target = target_create(&spec);
	int fd = memfd_create("core", 0);
	const struct mapped_file *file;

	assert_int_equal(write(fd, "0123456", 7), 7);
	assert_int_equal(mapped_file_adopt(&target->file, fd, "core", NULL), 0);
	vec_push(&target->threads, (struct thread){ .tid = 7, .has_regs = true });
	target_add_mapping(target, 0x1000, 0x2000, 0, "/nowhere/one");
	target_add_mapping(target, 0x2000, 0x3000, 0, "/nowhere/two");
	target_seal(target);
	snapshot_read_note(target, cursor_make(note, sizeof(note) - 1));

	assert_int_equal(target->threads.len, 2);
	assert_string_equal(target_thread(target, 7)->name, "main");
	assert_false(target_thread(target, 8)->has_regs);
	file = module_try_file(target, module_at(target, 0x1000));
	assert_int_equal(file->size, 3);
	assert_memory_equal(file->data, "234", 3);
	assert_null(module_try_file(target, module_at(target, 0x2000)));
	target_destroy(target);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(both_ways_find_the_touched_pages),
		cmocka_unit_test(unpacking_stops_at_the_limit),
		cmocka_unit_test(more_segments_than_the_header_can_count),
		cmocka_unit_test(the_stored_note_keeps_its_meaning),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
