/*
 * Finding the runtime. A kernel core lacks the names in the runtime's debug header, so an image's
 * writable data is scanned for three things: the module header, which gives the version; the GC's
 * table of variables; and the pointer to the threads.
 */
#include "inspector/arch/x86_64.h"
#include "plugins/runtimes/nativeaot/aot.h"

#define HEADER_SIGNATURE  0x00525452 /* "RTR" */
#define ROWS_ARE_POINTERS 1
#define MAX_HEADER_MAJOR  255
#define MAX_SECTIONS	  255

/* The GC's variables alone take this much .bss. */
#define MIN_ZEROED    (32 * KiB)
#define MAX_DATA_SIZE (256 * MiB)
#define MAX_THREADS   (1u << 20)

/* From aot_layout.instance_base. */
#define INSTANCE_CODE	   24
#define INSTANCE_CODE_SIZE 32
#define STORE_INSTANCE	   8

/* From aot_layout.thread.flags. */
#define THREAD_TRANSITION 8
#define THREAD_SUSPENDED  24 /* a copy of that, while the runtime holds all threads */
#define THREAD_NEXT	  32
#define FLAG_DETACHED	  0x2u
#define FLAG_FINALIZER	  0x8u /* no other thread is exempt from stress tests */

#define HOW_TO_DUMP \
	"take one with 'heapscope snapshot' or 'createdump --full', or let the kernel write a core"

/* clang-format off */
static const struct aot_layout layouts[] = {
	{ 8, .header_major = 9, .gcinfo_version = 2, .kind_bits = 8,
	  .has_references = 0x200000, .optional_fields = 0x1000000, .instance_base = 8,
	  .lists_unused_statics = true,
	  .thread = { .flags = 56, .hijacked_slot = 104, .exceptions = 128, .statics = 144 } },
	{ 9, .header_major = 10, .gcinfo_version = 3, .kind_bits = 8,
	  .has_references = 0x1000000, .instance_base = 8,
	  .thread = { .flags = 56, .hijacked_slot = 104, .exceptions = 128, .statics = 144 } },
	{ 10, .header_major = 16, .gcinfo_version = 4, .kind_bits = 7,
	  .has_references = 0x1000000, .instance_base = 8,
	  .thread = { 8, .flags = 64, .hijacked_slot = 104, .exceptions = 120, .statics = 144 } },
	{ 11, .header_major = 26, .gcinfo_version = 5, .kind_bits = 7,
	  .has_references = 0x1000000,
	  .thread = { 8, .flags = 64, .hijacked_slot = 104, .exceptions = 120, .statics = 136 } },
};
/* clang-format on */

static const u32 section_ids[NR_SECTIONS] = {
	[SECTION_STATICS] = 201,     [SECTION_MANAGER] = 204,  [SECTION_TYPE_MAP] = 301,
	[SECTION_TYPE_TABLES] = 308, [SECTION_METADATA] = 313, [SECTION_METHOD_MAP] = 327,
};

struct raw_header {
	u32 signature;
	u16 major, minor;
	u32 flags;
	u16 nr_rows;
	u8 row_size, row_kind;
};

/* A short row has no end, and its size in place of the flags. */
struct raw_row {
	u32 id, size;
	u64 start, end;
};

/* At aot_layout.thread.statics. */
struct raw_thread_tail {
	u64 other_statics, statics_list, gc_frames;
	u64 stack_low, stack_high;
	u64 id;
};

/* The address of the first word in @range that @test accepts, or 0. */
static u64 find_word(struct aot *aot, struct range range,
		     bool (*test)(struct aot *aot, u64 address, u64 word))
{
	struct cursor piece;

	range.start = ALIGN(range.start, sizeof(u64));
	while ((piece = target_next_dumped(aot->clr.target, &range)).len) {
		for (size_t at = 0; at + sizeof(u64) <= piece.len; at += sizeof(u64)) {
			u64 address = range.start - piece.len + at, word = load64(piece.data + at);

			if (word && test(aot, address, word))
				return address;
		}
	}
	return 0;
}

static bool is_header(struct aot *aot, u64 address, u64 word)
{
	struct raw_header header;

	return (u32)word == HEADER_SIGNATURE &&
	       target_read(aot->clr.target, address, &header, sizeof(header)) &&
	       header.major <= MAX_HEADER_MAJOR && header.row_kind == ROWS_ARE_POINTERS &&
	       header.nr_rows <= MAX_SECTIONS &&
	       (header.row_size == sizeof(struct raw_row) ||
		header.row_size == offsetof(struct raw_row, end));
}

/* The part of an image's data that its file fills; empty if the image cannot have the runtime. */
static struct range initialized_data(const struct elf_image *image)
{
	struct range data = elf_image_data(image);
	u64 end = 0;

	for (u32 i = 0; i < image->nr_headers; i++)
		if (image->headers[i].p_type == PT_LOAD)
			end = MAX(end, image->bias + image->headers[i].p_vaddr +
					       image->headers[i].p_filesz);
	if (!elf_image_header(image, PT_TLS) || data.end - data.start > MAX_DATA_SIZE ||
	    end > data.end || data.end - end < MIN_ZEROED)
		return (struct range){};
	return (struct range){ data.start, end };
}

/* Returns the address of the module header, or 0. */
static u64 search_image(struct aot *aot, u64 start)
{
	struct elf_image image;
	u64 header;

	if (!elf_image_at(aot->clr.target, start, &image))
		return 0;
	image.bias += start;
	header = find_word(aot, initialized_data(&image), is_header);
	if (header) {
		aot->base = start;
		aot->clr.data = elf_image_data(&image);
		aot->clr.library = module_at(aot->clr.target, start);
	}
	return header;
}

/* These have much data, and cannot have the header. */
static bool is_other_runtime(const struct module *module)
{
	return !strcmp(module->name, "libcoreclr.so") || !strcmp(module->name, "libjvm.so");
}

static u64 find_header(struct aot *aot)
{
	struct target *target = aot->clr.target;
	u64 header = 0;

	vec_for_each(module, &target->modules) {
		if ((*module)->first_offset || is_other_runtime(*module))
			continue;
		if (!header) {
			header = search_image(aot, (*module)->start);
		} else if (search_image(&(struct aot){ .clr.target = target }, (*module)->start)) {
			target_warn(target,
				    "%s has a NativeAOT runtime of its own, which is not read",
				    (*module)->name);
		}
	}
	return header;
}

/* If the dump lacks the program's data, only its file shows whether it is a NativeAOT program. */
static int explain_absence(struct target *target, struct error *err)
{
	struct module *program = module_main(target);
	struct debug_file *file = program ? debug_file_of(target, program) : NULL;
	struct range data = file ? initialized_data(&file->image) : (struct range){};

	if (target_dumped_bytes(target, data.start, data.end) == data.end - data.start ||
	    !elf_section_named(debug_file_binary(file), "__managedcode"))
		return 0;
	if (target->cut_bytes)
		return error_set(
			err, -ENODATA,
			"the dump is cut short, and has lost the data of this NativeAOT program; copy it again, or take it with more room on the disk");
	return error_set(
		err, -ENODATA,
		"this dump of a NativeAOT program lacks the runtime's data, like every dump from 'createdump --withheap'; " HOW_TO_DUMP);
}

static void read_sections(struct aot *aot, u64 address, const struct raw_header *header)
{
	for (u32 i = 0; i < header->nr_rows; i++) {
		struct raw_row row = {};

		target_read(aot->clr.target, address + sizeof(*header) + i * header->row_size, &row,
			    header->row_size);
		if (header->row_size < sizeof(row))
			row.end = row.start + row.size;
		for (u32 k = 0; k < NR_SECTIONS; k++)
			if (row.id == section_ids[k])
				aot->sections[k] =
					(struct range){ row.start, MAX(row.start, row.end) };
	}
}

static bool is_collector(struct aot *aot, u64 address, u64 word)
{
	return word <= UINT16_MAX && clr_is_collector(&aot->clr, address);
}

/* A word leads to the RuntimeInstance, or to the ThreadStore where the instance does not. */
static u64 store_behind(struct aot *aot, u64 word)
{
	struct cursor bytes = target_dumped(aot->clr.target, word, 2 * sizeof(u64));
	u64 first = cursor_u64(&bytes), second = cursor_u64(&bytes);

	if (aot->layout->instance_base)
		return second == aot->base ? first : 0;
	bytes = target_dumped(aot->clr.target, second, sizeof(u64));
	return cursor_u64(&bytes) == aot->base ? word : 0;
}

static bool leads_to_store(struct aot *aot, u64 address, u64 word)
{
	struct reader r = clr_reader(&aot->clr);
	u64 store = word % sizeof(u64) ? 0 : store_behind(aot, word), instance;

	if (!store)
		return false;
	instance = read_u64(&r, store + STORE_INSTANCE) + aot->layout->instance_base;
	aot->code.start = read_u64(&r, instance + INSTANCE_CODE);
	aot->code.end = aot->code.start + read_u32(&r, instance + INSTANCE_CODE_SIZE);
	return read_u64(&r, instance) == aot->base && !r.failed && aot->code.start > aot->base &&
	       aot->code.start < aot->code.end && aot->code.end <= aot->clr.data.start;
}

static void add_thread(struct aot *aot, struct reader *r, u64 address)
{
	typeof(aot->layout->thread) at = aot->layout->thread;
	struct clr *clr = &aot->clr;
	u32 flags = read_u32(r, address + at.flags);
	struct clr_thread thread = { address, .state = flags };
	struct raw_thread_tail tail;
	struct aot_thread rest;

	r->failed |= !target_read(clr->target, address + at.statics, &tail, sizeof(tail));
	rest = (struct aot_thread){
		.transition = read_u64(r, address + at.flags + THREAD_TRANSITION),
		.hijacked_slot = read_u64(r, address + at.hijacked_slot),
		.hijacked_pc = read_u64(r, address + at.hijacked_slot + sizeof(u64)),
		.exceptions = read_u64(r, address + at.exceptions),
		.gc_frames = tail.gc_frames,
		.statics = tail.statics_list ? read_u64(r, tail.statics_list) : 0,
		.other_statics = tail.other_statics,
		.stack_low = tail.stack_low,
		.stack_high = tail.stack_high,
	};
	thread.tid = flags & FLAG_DETACHED ? 0 : tail.id;
	thread.cooperative = !rest.transition;
	thread.alloc_next = read_u64(r, address + at.alloc_context);
	thread.alloc_limit = read_u64(r, address + at.alloc_context + sizeof(u64));
	if (r->failed)
		return;
	if (flags & FLAG_FINALIZER)
		clr->finalizer_thread = address;
	if (read_u64(r, address + at.flags + THREAD_SUSPENDED))
		clr->own_layout.global.suspending_thread = address + at.flags + THREAD_SUSPENDED;
	*hashmap_slot(&aot->thread_index, thread.tid) = aot->threads.len;
	vec_push(&clr->threads, thread);
	vec_push(&aot->threads, rest);
}

static void list_threads(struct aot *aot, u64 store)
{
	struct reader r = clr_reader(&aot->clr);
	u64 address = read_u64(&r, store);
	struct hashmap seen = {};

	while (address && ~address && !r.failed && seen.len < MAX_THREADS &&
	       !(*hashmap_slot(&seen, address))++) {
		add_thread(aot, &r, address);
		address = read_u64(&r, address + aot->layout->thread.flags + THREAD_NEXT);
	}
	aot->clr.threads_whole = !address && !r.failed;
	hashmap_free(&seen);
}

const struct aot_thread *aot_thread(const struct aot *aot, u32 tid)
{
	const u64 *index = tid ? hashmap_find(&aot->thread_index, tid) : NULL;

	return index ? &aot->threads.items[*index] : NULL;
}

static int choose_layout(struct aot *aot, const struct raw_header *header, struct error *err)
{
	const struct aot_layout *newest = &layouts[ARRAY_SIZE(layouts) - 1];

	for (aot->layout = layouts; aot->layout <= newest; aot->layout++)
		if (aot->layout->header_major == header->major)
			return 0;
	return error_set(
		err, -ENOTSUP,
		"this NativeAOT program is of a version that is not supported (its module header is %u.%u): heapscope reads .NET %u to %u; 'heapscope stacks' still shows its threads",
		header->major, header->minor, layouts[0].major, newest->major);
}

static int find_variables(struct aot *aot, struct error *err)
{
	struct clr *clr = &aot->clr;
	struct reader r = clr_reader(clr);
	u64 pointer;

	clr->gc_globals = find_word(aot, clr->data, is_collector);
	pointer = clr->gc_globals ? find_word(aot, clr->data, leads_to_store) : 0;
	if (pointer)
		list_threads(aot, store_behind(aot, read_u64(&r, pointer)));
	if (pointer && (clr->threads.len || clr->threads_whole)) {
		clr->own_layout.handles = clr_handle_layout(read_u8(&r, clr->gc_globals + 1));
		return 0;
	}
	return error_set(
		err, -ENODATA, "the runtime of this NativeAOT program (.NET %u) cannot be read: %s",
		aot->layout->major,
		clr->target->cut_bytes
			? "the dump is cut short; copy it again, or take it with more room on the disk"
			: "it had not started, it is an unsupported build, or the dump lacks its data; in the last case, " HOW_TO_DUMP);
}

int aot_locate(struct aot *aot, struct error *err)
{
	struct clr *clr = &aot->clr;
	u64 address = find_header(aot);
	struct raw_header header;
	int ret;

	if (!address)
		return explain_absence(clr->target, err);
	target_read(clr->target, address, &header, sizeof(header));
	ret = target_require_arch(clr->target, &arch_x86_64, "NativeAOT", err) ?:
	      choose_layout(aot, &header, err) ?: find_variables(aot, err);
	if (ret)
		return ret;
	read_sections(aot, address, &header);
	aot->file = debug_file_of(clr->target, clr->library);
	clr->layout = &clr->own_layout;
	clr->own_layout.major = aot->layout->major;
	return aot->file ? 1
			 : error_set(err, -EINVAL,
				     "the headers of this NativeAOT program are damaged");
}
