/*
 * The allocators that programs use in place of libc's: jemalloc, mimalloc and gperftools' tcmalloc.
 * Their memory is found, but not their chunks. A library is known by an export, and an allocator that
 * is linked into the program by the shape of its data.
 */
#include "plugins/allocators/process.h"

struct replacement {
	struct target *target;
	struct malloc_heap *heap;
	struct window memory;
	struct range_vec variables; /* of the module that has malloc() */
	struct range_vec anonymous;
	bool marked; /* that module has the allocator's export */
	u64 secret;  /* mimalloc's */
	u32 secrets_tried;
};

static bool has_word(const struct target *target, const struct range_vec *ranges, u64 word)
{
	struct window memory = { target };

	vec_for_each(range, ranges)
		for (u64 at = range->start; at < range->end; at += sizeof(u64))
			if (window_word(&memory, at) == word)
				return true;
	return false;
}

/* A library that is loaded late can export malloc() too. libc's own pointer tells which one is used. */
static bool libc_calls(struct target *target, u64 function)
{
	struct module *libc = find_glibc(target);
	struct range_vec data = {};
	struct elf_image image;
	bool calls;

	if (!libc || !module_elf_image(target, libc, &image))
		return true;
	ranges_add(&data, ALIGN(MAX(elf_image_data(&image).start, libc->start), sizeof(u64)),
		   MIN(elf_image_data(&image).end, libc->end));
	calls = !data.len || ranges_size(&data) > MiB ||
		target_dumped_bytes(target, data.items->start, data.items->end) <
			ranges_size(&data) ||
		has_word(target, &data, function);
	vec_free(&data);
	return calls;
}

/* The module that may have an allocator in place of libc's, or NULL. Looking at exports is slow. */
static struct module *find_provider(struct target *target, const char *marker, bool *marked)
{
	struct module *program = module_main(target);
	struct elf_image image;

	vec_for_each(module, &target->modules) {
		u64 function;

		if (*module == program || !strstr((*module)->name, "malloc"))
			continue;
		function = module_export(target, *module, "malloc");
		*marked = function && module_export(target, *module, marker) &&
			  libc_calls(target, function);
		if (*marked)
			return *module;
	}
	if (!program || !module_elf_image(target, program, &image))
		return NULL;
	if (elf_image_header(&image, PT_INTERP) && !module_export(target, program, "malloc"))
		return NULL;
	*marked = module_export(target, program, marker);
	return program;
}

static bool survey(struct target *target, struct malloc_heap *heap, const char *marker,
		   void (*find_memory)(struct replacement *r))
{
	struct replacement r = { target, heap, { target } };
	struct range_vec none = {};
	struct module *provider = find_provider(target, marker, &r.marked);

	if (!provider)
		return false;
	list_variables(target, provider, true, &r.variables);
	list_anonymous(target, &none, &r.anonymous);
	find_memory(&r);
	vec_free(&r.variables);
	vec_free(&r.anonymous);
	return r.marked || heap->areas.len || heap->unlocated;
}

static bool is_in_anonymous(const struct replacement *r, u64 start, u64 size)
{
	const struct range *span = ranges_overlap(&r->anonymous, start, start + 1);

	return span && size && size <= span->end - start;
}

/* Call @visit with each multiple of @alignment in dumped anonymous memory. It returns what to skip. */
static void visit_aligned(struct replacement *r, u64 alignment,
			  u64 (*visit)(struct replacement *r, u64 address))
{
	vec_for_each(span, &r->anonymous) {
		struct range rest = *span;
		u64 size, at = 0;

		while ((size = target_next_dumped(r->target, &rest).len))
			for (at = ALIGN(MAX(at, rest.start - size), alignment); at < rest.start;)
				at += ALIGN(visit(r, at) ?: 1, alignment);
	}
}

/*
 * jemalloc 5 describes each extent of pages in a record, and keeps the records in blocks. It never
 * unmaps memory, so old records do no harm. The total is its `stats.mapped` and `stats.retained`.
 */
#define JEMALLOC_BLOCK_ALIGNMENT (2 * MiB)
#define BLOCK_UNUSED		 24 /* the start of the part that has no records yet */
#define BLOCK_UNUSED_SIZE	 32
#define EXTENT_ALIGNMENT	 64
#define EXTENT_ADDRESS		 8
#define EXTENT_SIZE		 16 /* with a serial number in the bits below a page */
#define EXTENT_COMMITTED	 BIT(13)

/* Other data in a block can look like a record, such as a mutex that names the thread that held it. */
static void add_extent(struct replacement *r, u64 record)
{
	u64 page = r->target->page_size, address = window_word(&r->memory, record + EXTENT_ADDRESS);
	u64 size = ALIGN_DOWN(window_word(&r->memory, record + EXTENT_SIZE), page);
	u64 start = ALIGN_DOWN(address, page);

	/* A large allocation begins at a random cache line of its first page. */
	if (address != start &&
	    (address % EXTENT_ALIGNMENT || !(window_word(&r->memory, record) & EXTENT_COMMITTED)))
		return;
	if (size && is_in_anonymous(r, start, size))
		ranges_add(&r->heap->areas, start, start + size);
}

static u64 visit_jemalloc_block(struct replacement *r, u64 block)
{
	u64 size = window_word(&r->memory, block),
	    end = window_word(&r->memory, block + BLOCK_UNUSED);

	if (size % JEMALLOC_BLOCK_ALIGNMENT || !is_in_anonymous(r, block, size) || end <= block ||
	    end - block > size ||
	    window_word(&r->memory, block + BLOCK_UNUSED_SIZE) != block + size - end ||
	    target_dumped_bytes(r->target, block, end) != end - block)
		return 0;
	ranges_add(&r->heap->areas, block, block + size);
	for (u64 record = block + EXTENT_ALIGNMENT; record < end; record += EXTENT_ALIGNMENT)
		add_extent(r, record);
	return size;
}

static void find_jemalloc(struct replacement *r)
{
	visit_aligned(r, JEMALLOC_BLOCK_ALIGNMENT, visit_jemalloc_block);
}

/*
 * mimalloc 2 has its memory in segments. A header has the segment's address XORed with a secret, then
 * the number of its slices, and how many of those the header takes. The total is that of the segments
 * in use; those that it has freed but keeps are missed.
 */
#define SEGMENT_ALIGNMENT  (32 * MiB)
#define MAX_SEGMENT_HEADER 512
#define SLICE_SIZE	   (64 * KiB)
#define MAX_HEADER_SLICES  8
/* Each search of the variables for a secret is slow. */
#define MAX_SECRETS_TRIED 16

/* Without the export, the secret must be among the variables. A dump can lack those of a library. */
static bool is_secret(struct replacement *r, u64 word)
{
	if (r->marked || word == r->secret)
		return true;
	if (r->secrets_tried++ >= MAX_SECRETS_TRIED || !has_word(r->target, &r->variables, word))
		return false;
	r->secret = word;
	return true;
}

static u64 visit_mimalloc_segment(struct replacement *r, u64 segment)
{
	for (u64 at = segment; at < segment + MAX_SEGMENT_HEADER; at += sizeof(u64)) {
		u64 cookie = window_word(&r->memory, at), slices = window_word(&r->memory, at + 8);
		u64 header_slices = window_word(&r->memory, at + 16), size = slices * SLICE_SIZE;

		if (cookie < BIT(48) || ~cookie < BIT(48) || slices > UINT32_MAX ||
		    !header_slices || header_slices > MAX_HEADER_SLICES ||
		    header_slices >= slices || !is_anonymous(r->target, segment + size - 1) ||
		    !is_secret(r, cookie ^ segment))
			continue;
		ranges_add(&r->heap->areas, segment, segment + size);
		return size;
	}
	return 0;
}

static void find_mimalloc(struct replacement *r)
{
	visit_aligned(r, SEGMENT_ALIGNMENT, visit_mimalloc_segment);
}

/*
 * tcmalloc counts its pages in variables whose sums agree. It takes memory with sbrk() while it can,
 * so the total is its `generic.heap_size`, and the 10 MiB or so of its tables if they lie there too.
 */
enum {
	TC_SYSTEM,
	TC_FREE,
	TC_UNMAPPED,
	TC_COMMITTED,
	TC_TOTAL_COMMITTED = 6,
	TC_RESERVES = 9,
	TC_TOTAL_RESERVED,
	TC_WORDS
};

static u64 tcmalloc_heap_size(struct replacement *r)
{
	u64 w[TC_WORDS];

	vec_for_each(range, &r->variables) {
		for (u64 at = range->start; at < range->end; at += sizeof(u64)) {
			u64 size = window_word(&r->memory, at);

			if (size && size < BIT(47) && is_page_multiple(r->target, size) &&
			    target_read(r->target, at, w, sizeof(w)) &&
			    w[TC_TOTAL_RESERVED] == size &&
			    w[TC_UNMAPPED] + w[TC_COMMITTED] == size &&
			    w[TC_FREE] <= w[TC_COMMITTED] && w[TC_TOTAL_COMMITTED] >= size &&
			    w[TC_RESERVES] && w[TC_RESERVES] <= size / KiB)
				return size;
		}
	}
	return 0;
}

static void find_tcmalloc(struct replacement *r)
{
	u64 size = tcmalloc_heap_size(r);
	struct range window = brk_window(r->target), largest = {};

	if (!size && !r->marked)
		return;
	vec_for_each(span, &r->anonymous) {
		u64 start = MAX(span->start, window.start);

		if (start < MIN(span->end, window.end) &&
		    span->end - start > largest.end - largest.start)
			largest = (struct range){ start, span->end };
	}
	ranges_add(&r->heap->areas, largest.start, largest.end);
	r->heap->unlocated = size - MIN(size, largest.end - largest.start);
}

#define DEFINE_REPLACEMENT(allocator, marker)                                           \
	static bool allocator##_survey(struct target *target, struct malloc_heap *heap) \
	{                                                                               \
		return survey(target, heap, marker, find_##allocator);                  \
	}                                                                               \
	static const struct allocator_ops allocator##_allocator = {                     \
		.name = #allocator,                                                     \
		.replaces_libc = true,                                                  \
		.survey = allocator##_survey,                                           \
	};                                                                              \
	REGISTER_ALLOCATOR(allocator##_allocator)

DEFINE_REPLACEMENT(jemalloc, "mallctl");
DEFINE_REPLACEMENT(mimalloc, "mi_version");
DEFINE_REPLACEMENT(tcmalloc, "tc_malloc");
