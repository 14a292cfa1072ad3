/*
 * From an address to its method. The runtime's range map leads to a section, which is either a heap
 * of compiled code, with a map of where methods start, or a ReadyToRun image, with a sorted table.
 */
#include "plugins/runtimes/coreclr/stack/internal.h"

#define RANGE_MAP_LEVELS 5
#define RANGE_MAP_SHIFT	 49 /* of the top level's 8 bits */
#define MAX_FRAGMENTS	 64

#define FRAGMENT_NEXT	 0
#define FRAGMENT_START	 8
#define FRAGMENT_END	 16
#define FRAGMENT_SECTION 24

#define SECTION_START	     0
#define SECTION_IS_CODE_HEAP 0x2u

/* A nibble covers 32 bytes, and says at which multiple of 4 a method starts in them, from 1. */
#define NIBBLE_BYTES	 32
#define NIBBLES_PER_WORD 8
#define NIBBLE_MAX_START 8
#define CODE_ALIGNMENT	 4
#define MAX_METHOD_SIZE	 (4 * MiB)

#define HEADER_DEBUG_INFO   0
#define HEADER_CLAUSES	    8
#define HEADER_GCINFO	    16
#define HEADER_METHOD	    24
#define HEADER_NR_FUNCTIONS 32
#define HEADER_FUNCTIONS    36
/* A block of stubs has its kind in place of a header's address. */
#define LAST_STUB_KIND 0xff

#define LINEAR_SEARCH 10
#define MAX_FUNCLETS  4096
#define MAX_BUCKETS   (1u << 22)
/* Between ReadyToRun unwind codes and GCInfo lies the address of the personality routine. */
#define PERSONALITY_SIZE 4

/* arm64 allows a short record in place of its address, which .NET's compilers never write. */
#define RECORD_IS_PACKED 0x3u

/* Relative to the start of the section. */
struct function {
	u32 start, end, unwind_codes;
};

struct bucket {
	u64 keys[4], values[4];
};

/* Keys of a bucket that are no entry points. */
#define KEY_DELETED 1

static u64 find_section(struct clr_stacks *stacks, u64 address)
{
	struct reader r = stacks_reader(stacks);
	u64 node = stacks->clr->layout->global.range_map;

	/* The lowest bit of a link marks code that can be unloaded. */
	for (int level = 0; level < RANGE_MAP_LEVELS && node; level++) {
		u8 index = address >> (RANGE_MAP_SHIFT - 8 * level);

		node = read_u64(&r, node + index * sizeof(u64)) & ~BIT(0);
	}
	for (int i = 0; i < MAX_FRAGMENTS && node; i++) {
		if (read_u64(&r, node + FRAGMENT_START) <= address &&
		    address < read_u64(&r, node + FRAGMENT_END))
			return read_u64(&r, node + FRAGMENT_SECTION);
		node = read_u64(&r, node + FRAGMENT_NEXT) & ~BIT(0);
	}
	return 0;
}

struct cursor code_view(struct clr_stacks *stacks, const struct code *code, u64 address, u64 max)
{
	struct clr_module *module = code->module;
	struct cursor bytes, file;

	if (!module)
		return target_view(stacks->clr->target, address, max);
	bytes = clr_image_view(stacks->clr, module, address - code->base, max);
	if (bytes.len == max)
		return bytes;
	/* Some tables lie in a writable section, though nothing ever writes to them. */
	file = pe_file_view(&module->image, module->file, address - code->base);
	return file.len > bytes.len ? cursor_sub(&file, MIN(file.len, max)) : bytes;
}

static bool read_function(struct clr_stacks *stacks, const struct code *code, u64 table, u64 index,
			  struct function *function)
{
	const struct clr_processor *processor = stacks->processor;
	struct cursor bytes = code_view(stacks, code, table + index * processor->function_size,
					processor->function_size);

	function->start = cursor_u32(&bytes);
	function->end = processor->code_size ? 0 : cursor_u32(&bytes);
	function->unwind_codes = cursor_u32(&bytes);
	return !bytes.failed;
}

static struct cursor record_head(struct clr_stacks *stacks, const struct code *code, u64 record)
{
	return code_view(stacks, code, record, stacks->processor->record_head_size);
}

struct cursor code_unwind_record(struct clr_stacks *stacks, const struct code *code)
{
	return code_view(
		stacks, code, code->unwind_codes,
		stacks->processor->record_size(record_head(stacks, code, code->unwind_codes)));
}

/* Set the part of @code that @function gives, if that holds @address. */
static bool take_function(struct clr_stacks *stacks, struct code *code,
			  const struct function *function, u64 address)
{
	code->start = code->base + function->start;
	code->end = code->base + function->end;
	code->unwind_codes = code->base + function->unwind_codes;
	if (stacks->processor->code_size && !(function->unwind_codes & RECORD_IS_PACKED))
		code->end = code->start + stacks->processor->code_size(
						  record_head(stacks, code, code->unwind_codes));
	return code->start <= address && address < code->end;
}

/*
 * Find the function at @address in a sorted table, set its part of @code, and return its index.
 * createdump keeps only the pages that the runtime's own search touches, so this reads the same
 * entries.
 */
static s64 find_function(struct clr_stacks *stacks, struct code *code, u64 table, u32 count,
			 u64 address)
{
	s64 low = 0, high = (s64)count - 1, found = -1;
	u64 offset = address - code->base;
	struct function function, next;

	while (high - low > LINEAR_SEARCH) {
		s64 middle = low + (high - low) / 2;

		if (!read_function(stacks, code, table, middle, &function))
			return -1;
		if (offset < function.start)
			high = middle - 1;
		else
			low = middle;
	}
	for (;
	     low <= high && read_function(stacks, code, table, low, &next) && next.start <= offset;
	     low++) {
		function = next;
		found = low;
	}
	return found >= 0 && take_function(stacks, code, &function, address) ? found : -1;
}

/* The start of the last method at or before @address in a heap of compiled code, or 0. */
static u64 find_method_start(struct clr_stacks *stacks, u64 heap, u64 address)
{
	struct reader r = stacks_reader(stacks);
	u64 base = read_u64(&r, heap + stacks->layout->code_heap.base),
	    map = read_u64(&r, heap + stacks->layout->code_heap.map);
	u64 offset = address - base, nibble = offset / NIBBLE_BYTES + 1;

	while (!r.failed && nibble-- && offset - nibble * NIBBLE_BYTES < MAX_METHOD_SIZE) {
		u32 word = read_u32(&r, map + nibble / NIBBLES_PER_WORD * sizeof(word));
		u32 value = word >> (28 - nibble % NIBBLES_PER_WORD * 4) & 0xf, low = word & 0xf;
		u64 start = nibble * NIBBLE_BYTES + (value - 1) * CODE_ALIGNMENT;

		if (stacks->layout->nibble_pointers && low > NIBBLE_MAX_START)
			return base + word - low + (low - NIBBLE_MAX_START - 1) * CODE_ALIGNMENT;
		if (value && start <= offset)
			return base + start;
		if (!word)
			nibble = ALIGN_DOWN(nibble, NIBBLES_PER_WORD);
	}
	return 0;
}

static bool find_compiled(struct clr_stacks *stacks, u64 heap, u64 address, struct code *code)
{
	struct reader r = stacks_reader(stacks);
	u64 header;

	code->method_start = find_method_start(stacks, heap, address);
	header = code->method_start ? read_u64(&r, code->method_start - sizeof(header)) : 0;
	if (header <= LAST_STUB_KIND)
		return false;
	code->method = read_u64(&r, header + HEADER_METHOD);
	code->gcinfo = read_u64(&r, header + HEADER_GCINFO);
	code->debug_info = read_u64(&r, header + HEADER_DEBUG_INFO);
	code->clauses = read_u64(&r, header + HEADER_CLAUSES);
	return find_function(stacks, code, header + HEADER_FUNCTIONS,
			     read_u32(&r, header + HEADER_NR_FUNCTIONS), address) >= 0 &&
	       !r.failed;
}

/* The image's hash table has the methods that were ever called. It starts with its own length. */
static void read_entry_points(struct clr_stacks *stacks, u64 image)
{
	struct reader r = stacks_reader(stacks);
	u64 table = read_u64(&r, image + stacks->layout->ready_to_run.entry_points);
	u64 count = read_u64(&r, table);
	struct bucket bucket;

	if (r.failed || hashmap_find(&stacks->images, table))
		return;
	hashmap_slot(&stacks->images, table);
	for (u64 i = 1; i <= MIN(count, MAX_BUCKETS); i++) {
		if (!target_read(r.target, table + i * sizeof(bucket), &bucket, sizeof(bucket)))
			return;
		for (size_t k = 0; k < ARRAY_SIZE(bucket.keys); k++) {
			/* Values are halved, to make room for a flag in the top bit. */
			if ((s64)bucket.keys[k] > KEY_DELETED)
				*hashmap_slot(&stacks->entries, bucket.keys[k]) = bucket.values[k]
										  << 1;
		}
	}
}

/* A method's funclets follow it in the table, so go back to a function that is an entry point. */
static bool find_entry_point(struct clr_stacks *stacks, struct code *code, u64 table, s64 index)
{
	struct function function;

	for (s64 i = index; i >= 0 && index - i < MAX_FUNCLETS; i--) {
		const u64 *method;
		u64 codes;
		u32 size;

		if (!read_function(stacks, code, table, i, &function))
			break;
		method = hashmap_find(&stacks->entries, code->base + function.start);
		if (!method)
			continue;
		codes = code->base + function.unwind_codes;
		size = stacks->processor->record_size(record_head(stacks, code, codes));
		code->method = *method;
		code->first_function = i;
		code->method_start = code->base + function.start;
		code->gcinfo = size ? codes + size + PERSONALITY_SIZE : 0;
		return true;
	}
	return false;
}

/* The runtime's record of a ReadyToRun image. */
struct ready_to_run {
	u64 address, functions;
	u32 nr_functions;
};

/* Set code->module to the image at code->base, which has the code of @module: its own, or a composite. */
static bool find_image(struct clr_stacks *stacks, u64 module, struct code *code,
		       struct ready_to_run *image)
{
	struct reader r = stacks_reader(stacks);
	u64 own = read_u64(&r, module + stacks->layout->ready_to_run.in_module);

	image->address = read_u64(&r, own + stacks->layout->ready_to_run.composite);
	code->debug_info = read_u64(&r, image->address + stacks->layout->ready_to_run.header);
	image->functions = read_u64(&r, image->address + stacks->layout->ready_to_run.functions);
	image->nr_functions =
		read_u32(&r, image->address + stacks->layout->ready_to_run.nr_functions);
	if (r.failed)
		return false;
	code->module = clr_module(stacks->clr, module);
	if (code->module->base != code->base)
		code->module = clr_composite(
			stacks->clr, code->base,
			(struct pe_range){ image->functions - code->base,
					   image->nr_functions *
						   stacks->processor->function_size });
	return true;
}

static bool find_ready_to_run(struct clr_stacks *stacks, u64 module, u64 address, struct code *code)
{
	struct ready_to_run image;
	struct gcinfo info;

	if (!find_image(stacks, module, code, &image))
		return false;
	read_entry_points(stacks, image.address);
	if (!find_entry_point(
		    stacks, code, image.functions,
		    find_function(stacks, code, image.functions, image.nr_functions, address)))
		return false;
	/* A method that was never called would look like a funclet of the one before it. */
	return !code_is_funclet(code) || !code_gcinfo(stacks, code, &info) ||
	       address - code->method_start < info.code_size;
}

static bool find_code(struct clr_stacks *stacks, u64 address, struct code *code)
{
	struct reader r = stacks_reader(stacks);
	u64 module, section = find_section(stacks, address);

	if (!section)
		return false;
	code->base = read_u64(&r, section + SECTION_START);
	if (read_u32(&r, section + stacks->layout->section.flags) & SECTION_IS_CODE_HEAP)
		return find_compiled(stacks, read_u64(&r, section + stacks->layout->section.heap),
				     address, code);
	module = read_u64(&r, section + stacks->layout->section.module);
	return module && find_ready_to_run(stacks, module, address, code);
}

const struct code *code_at(struct clr_stacks *stacks, u64 address)
{
	struct code *found = NULL;
	struct code code = {};
	void **known;

	if ((s64)address <= 0)
		return NULL;
	known = hashmap_find_pointer(&stacks->codes, address);
	if (known)
		return *known;
	if (find_code(stacks, address, &code))
		found = arena_copy(&stacks->arena, &code, sizeof(code));
	*hashmap_pointer_slot(&stacks->codes, address) = found;
	return found;
}

bool code_read_pointer(struct clr_stacks *stacks, u64 address, u64 *pointer)
{
	struct cursor word = target_dumped(stacks->clr->target, address, sizeof(*pointer));
	struct reader r = stacks_reader(stacks);
	struct ready_to_run record;
	struct code image = {};
	u64 module, section;

	if (cursor_read(&word, pointer, sizeof(*pointer)))
		return true;
	section = find_section(stacks, address);
	image.base = read_u64(&r, section + SECTION_START);
	module = read_u64(&r, section + stacks->layout->section.module);
	if (r.failed || !module || !find_image(stacks, module, &image, &record))
		return false;
	word = code_view(stacks, &image, address, sizeof(*pointer));
	*pointer = cursor_u64(&word) - image.module->image.preferred_base + image.base;
	return !word.failed;
}

bool code_is_generated(struct clr_stacks *stacks, u64 address)
{
	const struct module *module = module_at(stacks->clr->target, address);

	return find_section(stacks, address) || (module && strstr(module->name, "doublemapper"));
}

bool code_gcinfo(struct clr_stacks *stacks, const struct code *code, struct gcinfo *info)
{
	return code->gcinfo &&
	       gcinfo_parse(info, code_view(stacks, code, code->gcinfo, GCINFO_MAX_SIZE),
			    stacks->clr->target->arch, stacks->layout->gcinfo_version);
}

u64 code_method_end(struct clr_stacks *stacks, const struct code *code)
{
	struct gcinfo info;

	if (!code_gcinfo(stacks, code, &info))
		return code->end;
	return MAX(code->end, code->method_start + info.code_size);
}
