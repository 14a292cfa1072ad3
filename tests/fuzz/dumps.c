/*
 * Whole commands on damaged dumps. Each line of the file $FUZZ_CASES is a dump and a script to run
 * on it. An input picks a case, and patches the dump and the program's files as they are mapped.
 *
 * Few of a dump's bytes are ever read, and most of those by a few loops. So each case is first run
 * with its loads traced, and the mutator picks a place in our code, and then a load that it made.
 */
#include <assert.h>
#include <libelf.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "inspector/base/hashmap.h"
#include "inspector/cli/words.h"
#include "tests/fuzz/support/fuzz.h"

#define SAMPLES	    16
#define MAX_PATCHES 24
/* libdw's loads are not traced, so files up to this size are damaged anywhere. */
#define MAX_BLIND_BYTES MiB
#define BLIND_SITES	32

/* A file is known by its size. */
struct patch {
	u32 file_size, offset;
	u64 value;
	u64 width;
};

struct input {
	u64 choice; /* of a case */
	struct patch patches[MAX_PATCHES];
};

/* A fair sample of what one place in the code has loaded. */
struct site {
	u64 nr_loads;
	struct patch loads[SAMPLES];
};

struct test_case {
	char *line;
	VEC(struct site) sites;
};

struct mapped {
	u8 *data;
	size_t size;
	bool for_libelf; /* so it is ours to unmap */
};

/* Neither libFuzzer nor the compiler's hooks pass a context. */
static struct {
	VEC(struct test_case) cases;
	VEC(struct mapped) files;
	const struct input *input;
	size_t nr_patches;
	struct test_case *tracing;
	struct hashmap site_index;
	u64 random;
} state;

void *__real_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset);
void *__wrap_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset);
int __real_munmap(void *address, size_t size);
int __wrap_munmap(void *address, size_t size);
Elf *__real_elf_begin(int fd, Elf_Cmd command, Elf *parent);
Elf *__wrap_elf_begin(int fd, Elf_Cmd command, Elf *parent);
void *__real___asan_memcpy(void *to, const void *from, size_t size);
void *__wrap___asan_memcpy(void *to, const void *from, size_t size);

static void trace(const void *address, u64 size, const u64 *frame);

static u64 random_below(u64 limit)
{
	return hash_u64(hash_u64(++state.random)) % limit;
}

/* Of a block, one word is noted. */
static void note_load(u64 place, const struct mapped *file, u64 offset, u64 size)
{
	struct test_case *tracing = state.tracing;
	struct patch load = { file->size, offset, .width = MIN(size, BIT(2 + random_below(2))) };
	struct site *site;
	u64 *index, slot;

	load_tracer = NULL;
	if (size <= sizeof(u64))
		load.width = size;
	load.offset += random_below(size / load.width) * load.width;
	memcpy(&load.value, file->data + load.offset, load.width);
	index = hashmap_slot(&state.site_index, place >> 1);
	if (!*index) {
		vec_push(&tracing->sites, (struct site){});
		*index = tracing->sites.len;
	}
	site = &tracing->sites.items[*index - 1];
	slot = site->nr_loads < SAMPLES ? site->nr_loads : random_below(site->nr_loads + 1);
	if (slot < SAMPLES)
		site->loads[slot] = load;
	site->nr_loads++;
	load_tracer = trace;
}

/* A place is told by its caller too, since many loads are made by a few helpers. */
static void trace(const void *address, u64 size, const u64 *frame)
{
	vec_for_each(file, &state.files) {
		u64 offset = (uintptr_t)address - (uintptr_t)file->data;

		if (offset < file->size && size && size <= file->size - offset) {
			note_load(hash_u64(frame[1]) ^ ((const u64 *)frame[0])[1], file, offset,
				  size);
			return;
		}
	}
}

void *__wrap___asan_memcpy(void *to, const void *from, size_t size)
{
	if (load_tracer)
		trace(from, size, __builtin_frame_address(0));
	return __real___asan_memcpy(to, from, size);
}

static void *map_patched(int fd, size_t size, bool for_libelf)
{
	u8 *data =
		__real_mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd, 0);

	assert(data != MAP_FAILED);
	for (size_t i = 0; i < state.nr_patches; i++) {
		const struct patch *patch = &state.input->patches[i];

		if (patch->file_size == size && patch->width <= sizeof(u64) &&
		    patch->offset + patch->width <= size)
			memcpy(data + patch->offset, &patch->value, patch->width);
	}
	if (!for_libelf)
		mprotect(data, size, PROT_READ);
	vec_push(&state.files, (struct mapped){ data, size, for_libelf });
	return data;
}

void *__wrap_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	if (state.input && fd >= 0 && flags == MAP_PRIVATE)
		return map_patched(fd, size, false);
	return __real_mmap(address, size, protection, flags, fd, offset);
}

int __wrap_munmap(void *address, size_t size)
{
	vec_for_each(file, &state.files)
		if (file->data == address)
			file->size = 0;
	return __real_munmap(address, size);
}

/* Where the C library's is installed, unpacking it would take half of the time. */
static bool is_system_debug_file(int fd)
{
	char link[32], path[32] = {};

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	return readlink(link, path, sizeof(path) - 1) > 0 && starts_with(path, "/usr/lib/debug/");
}

Elf *__wrap_elf_begin(int fd, Elf_Cmd command, Elf *parent)
{
	struct stat st;
	void *data;

	if (is_system_debug_file(fd))
		return NULL;
	if (fstat(fd, &st) || (u64)st.st_size > MAX_BLIND_BYTES)
		return __real_elf_begin(fd, command, parent);
	data = map_patched(fd, st.st_size, true);
	for (u32 i = 0; load_tracer && i < BLIND_SITES * SAMPLES; i++)
		note_load(2 * (i % BLIND_SITES), &vec_last(&state.files), random_below(st.st_size),
			  1);
	return elf_memory(data, st.st_size);
}

static struct test_case *case_of(const struct input *input)
{
	if (!state.cases.len) {
		const char *path = getenv("FUZZ_CASES");
		FILE *file = path ? fopen(path, "r") : NULL;
		char *line = NULL;
		size_t size;

		assert(file);
		while (getline(&line, &size, file) > 0)
			vec_push(&state.cases, (struct test_case){ xstrdup(line) });
		free(line);
		fclose(file);
	}
	assert(state.cases.len);
	return &state.cases.items[input->choice % state.cases.len];
}

static void run_case(const struct input *input, size_t nr_patches)
{
	struct session session = {};
	struct words words = {};

	words_split(&words, case_of(input)->line);
	session.spec.path = words.list.items[0];
	state.input = input;
	state.nr_patches = nr_patches;
	run_script(words.pipeline, &session);
	session_close(&session);
	state.input = NULL;
	vec_for_each(file, &state.files)
		if (file->for_libelf)
			__real_munmap(file->data, file->size);
	state.files.len = 0;
	words_free(&words);
}

/* Returns the number of patches. */
static size_t read_input(struct input *input, const u8 *data, size_t size)
{
	size = MIN(size, sizeof(*input));
	*input = (struct input){};
	memcpy(input, data, size);
	return size < sizeof(input->choice) ? 0
					    : (size - sizeof(input->choice)) / sizeof(struct patch);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct input input;

	run_case(&input, read_input(&input, data, size));
	return 0;
}

/* What the same code loaded elsewhere makes cycles, and objects of the wrong type. */
static struct patch damage(const struct site *site)
{
	static const s64 steps[] = { 1, -1, 2, 4, 8, -8, 16, -16, 24, 64, 4096, -4096 };
	u64 nr_samples = MIN(site->nr_loads, SAMPLES);
	struct patch patch = site->loads[random_below(nr_samples)];
	u64 bit = BIT(random_below(patch.width * 8)), top = BIT(patch.width * 8 - 1);
	u64 other = site->loads[random_below(nr_samples)].value;
	u64 stepped = patch.value + steps[random_below(ARRAY_SIZE(steps))];
	const u64 values[] = {
		0,
		UINT64_MAX,
		-random_below(64),
		top,
		top - 1,
		bit - 1,
		patch.value ^ bit,
		stepped,
		stepped,
		other,
		other,
		other,
		random_below(32),
		random_below(UINT64_MAX),
	};

	patch.value = values[random_below(ARRAY_SIZE(values))];
	return patch;
}

size_t LLVMFuzzerCustomMutator(u8 *data, size_t size, size_t max_size, unsigned int seed)
{
	struct input input;
	size_t count = read_input(&input, data, size);
	struct test_case *chosen;

	/* Damage that ends a run early would otherwise hide all that is added to it. */
	state.random = (u64)seed << 32;
	if (count == MAX_PATCHES || random_below(2)) {
		count = 0;
		input.choice = random_below(UINT32_MAX);
	}
	chosen = case_of(&input);
	if (!chosen->sites.len) {
		state.tracing = chosen;
		load_tracer = trace;
		run_case(&input, 0);
		load_tracer = NULL;
		hashmap_free(&state.site_index);
	}
	assert(chosen->sites.len);
	for (u64 more = 1 + random_below(MAX_PATCHES / 2); more && count < MAX_PATCHES; more--)
		input.patches[count++] =
			damage(&chosen->sites.items[random_below(chosen->sites.len)]);
	size = MIN(max_size, sizeof(input.choice) + count * sizeof(struct patch));
	memcpy(data, &input, size);
	return size;
}
