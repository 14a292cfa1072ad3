/*
 * The words of managed objects that point to native memory. All words are tried, since few numbers
 * look like such an address and to ask each type for its fields would take longer.
 */
#include "inspector/heap/type_names.h"
#include "inspector/native/internal.h"
#include "inspector/target/module.h"

#define MAX_ADDRESS BIT(48)
/* The kernel puts a mapping above this. A lower word is more often a float, or two small numbers. */
#define LOWEST_MAPPING BIT(36)
#define MAX_POINTERS   (1u << 26)
/* Pointers to pages that are closer than this more likely lead into one table. */
#define LEAST_MAPPING (16 * KiB)
/* Native memory below this size, or this share of the heap, is normal runtime overhead. */
#define LEAST_NATIVE_BYTES   (48 * MiB)
#define HEAP_SHARE	     8
#define LARGEST_RUNTIME_FILE (256 * MiB)

struct finder {
	struct gathering *g;
	struct heap *heap;
	const struct buffer_type **known; /* by type id */
	struct range_vec other;		  /* the memory that the program may have mapped itself */
	struct address_filter filter;
	struct u64_vec buffers; /* the positions of the objects of known types */
	struct u64_vec pages;	/* addresses at which a mapping may begin */
};

static const struct buffer_type *find_buffer_type(struct heap *heap, struct type *type)
{
	if (!type->count || type->elem_size)
		return NULL;
	registry_for_each(table, buffer_table)
		for (size_t i = 0; i < table->count; i++)
			if (type_is(heap, type, table->types[i].type))
				return &table->types[i];
	return NULL;
}

/* By their own names only, since to ask every type for its ancestors takes long. */
static bool has_buffers(struct heap *heap, bool only_mappings)
{
	registry_for_each(table, buffer_table) {
		for (const struct buffer_type *known = table->types;
		     known < table->types + table->count; known++) {
			if (!known->size || (only_mappings && !known->is_mapping))
				continue;
			for_each_type(type, heap)
				if (type->count && !type->elem_size &&
				    !strcmp(type_name(heap, type), known->type))
					return true;
		}
	}
	return false;
}

static bool is_mallocs(const struct gathering *g, u64 address)
{
	return g->malloc && ranges_overlap(&g->malloc->areas, address, address + 1);
}

static void add_pointer(struct finder *f, struct pointer pointer)
{
#pragma omp critical(pointers)
	if (f->g->pointers.len < MAX_POINTERS)
		vec_push(&f->g->pointers, pointer);
}

/* Only a runtime's own objects vary in size, and they point to its metadata. */
static bool may_own_mapping(const struct object *object)
{
	return !(object->type->flags & TYPE_CUSTOM_SIZE);
}

static void try_word(struct finder *f, const struct object *object, u64 offset)
{
	u64 word = load64(object->data + offset);

	if (is_mallocs(f->g, word)) {
		add_pointer(f, (struct pointer){ word, object->address, offset });
	} else if (word % f->heap->target->page_size == 0 && word >= LOWEST_MAPPING &&
		   may_own_mapping(object) && ranges_overlap(&f->other, word, word + 1)) {
		add_pointer(f, (struct pointer){ word, object->address, offset });
#pragma omp critical(pages)
		vec_push(&f->pages, word);
	}
}

static __always_inline void try_words(struct finder *f, const struct object *object)
{
	const struct type *type = object->type;
	u64 end = object->size - type->runtime->encoding.header_before;

	if (!object->data || type->elem_size % sizeof(u64) ||
	    (type->nr_elem_refs && type->elem_size == sizeof(u64)))
		return;
	for (u64 offset = sizeof(u64); offset + sizeof(u64) <= end; offset += sizeof(u64))
		if (unlikely(filter_passes(&f->filter, load64(object->data + offset))))
			try_word(f, object, offset);
}

static void try_objects(struct finder *f)
{
	const struct heap *heap = f->heap;
	bool in_place = heap_is_in_place(heap), any_known = false;

	for_each_type(type, heap)
		any_known |= type->count && f->known[type->id];
	if (!in_place && !any_known)
		return;
#pragma omp parallel for schedule(dynamic) if (heap_is_large(heap))
	for (u64 slice = 0; slice < heap_nr_slices(heap); slice++) {
		struct object_iter iter = objects_in_slices(heap, slice, slice + 1, ALL_OBJECTS);
		struct object object;

		while (map_next(&iter, &object)) {
			if (unlikely(f->known[object.type->id])) {
#pragma omp critical(buffers)
				vec_push(&f->buffers, object.pos);
			} else if (in_place) {
				try_words(f, &object);
			}
		}
	}
}

static bool has_memory(struct heap *heap, const struct buffer_type *known,
		       const struct object *object)
{
	s64 value;

	if (known->only_if && read_path(heap, object, known->only_if, &value) && !value)
		return false;
	return !known->unless || !read_path(heap, object, known->unless, &value) ||
	       !(value & (known->unless_mask ?: UINT64_MAX));
}

static void add_block(struct gathering *g, struct block block)
{
	struct target *target = g->heap->target;

	if (!block.size || block.size > MAX_CHUNK_SIZE || block.address >= MAX_ADDRESS)
		return;
	if (!block.is_slice && target_mapping(target, block.address))
		block.name = MAPPED_FILE;
	block.size = ALIGN(block.size, sizeof(u64));
	vec_push(&g->blocks, block);
}

static void note_stock(struct gathering *g, const struct buffer_type *known,
		       const struct object *object, u64 address)
{
	s64 value;

	if (!known->pool || !read_path(g->heap, object, known->pooled_if, &value) || !value ||
	    !read_path(g->heap, object, known->pool, &value) || !value)
		return;
	hashmap_slot(&g->pools, value);
	vec_push(&g->stock, (struct stock){ address, known->pool_name });
}

static void add_buffer(struct finder *f, const struct buffer_type *known,
		       const struct object *object)
{
	s64 start, offset = 0, size = 0;
	struct field field = {};
	u64 address;

	if (!read_path(f->heap, object, known->address, &start) || !start ||
	    (known->offset && !read_path(f->heap, object, known->offset, &offset)))
		return;
	if (!known->sized_if || (read_path(f->heap, object, known->sized_if, &size) && size))
		read_path(f->heap, object, known->size, &size);
	address = ALIGN_DOWN((u64)start + offset, CHUNK_ALIGNMENT);
	/* Give the first slice an address other than that of its chunk. */
	if (known->is_slice && !offset)
		address += CHUNK_ALIGNMENT;
	if (known->is_slice || !is_mallocs(f->g, address))
		add_block(f->g, (struct block){ address, size, known->name, known->is_slice });
	note_stock(f->g, known, object, address);
	type_find_field(f->heap, object->type, known->offset ?: known->address, &field);
	add_pointer(f, (struct pointer){ address, object->address, field.offset, true });
}

static void try_buffers(struct finder *f)
{
	vec_for_each(pos, &f->buffers) {
		const struct buffer_type *known;
		struct object object;

		object_load(f->heap, *pos, &object);
		known = f->known[object.type->id];
		if (!has_memory(f->heap, known, &object))
			continue;
		if (known->address)
			add_buffer(f, known, &object);
		else if (object_is_in_place(&object))
			try_words(f, &object);
	}
}

/*
 * The kernel joins mappings that lie side by side, so each is taken to end where the next begins. A
 * pointer into the middle of a range may be a handle of the runtime's, unless a mapping ends there.
 */
static void add_mappings(struct finder *f)
{
	u64 last_end = 0, last_size = 0;

	vec_sort(&f->pages, compare_u64);
	vec_for_each(page, &f->pages) {
		const struct range *range = ranges_overlap(&f->other, *page, *page + 1);
		const struct segment *segment = target_segment(f->heap->target, *page);
		bool is_last = page == &vec_last(&f->pages) || page[1] >= range->end;
		u64 end = is_last ? range->end : page[1];

		if (segment)
			end = MIN(end, segment->end);
		if (*page != last_end && *page != range->start &&
		    !(segment && *page == segment->start) &&
		    (is_last || end - *page < LEAST_MAPPING))
			continue;
		if (end == *page)
			continue;
		/* The last of adjacent mappings is probably as large as the one before. */
		if (*page == last_end && (is_last || end != page[1] || end - *page > 4 * last_size))
			end = MIN(end, *page + last_size);
		add_block(f->g, (struct block){ *page, end - *page, "mmap", .is_guess = true });
		last_size = end - *page;
		last_end = end;
	}
}

static bool holds_code(struct target *target, struct module *module)
{
	struct elf_image image;

	return ends_with(module->name, ".dll") || elf_image_at(target, module->start, &image);
}

/* A runtime maps one large file of its own, such as the JVM's modules, and may map its heap. */
static u64 data_file_bytes(struct target *target, const struct ledger *ledger)
{
	u64 bytes = 0, largest = 0;

	vec_for_each(mapping, &target->mappings) {
		if (ranges_overlap(&ledger->ranges[PART_HEAP], mapping->start, mapping->end) ||
		    ranges_overlap(&ledger->ranges[PART_HEAP_FREE], mapping->start, mapping->end) ||
		    holds_code(target, mapping->module))
			continue;
		bytes += mapping->end - mapping->start;
		largest = MAX(largest, mapping->end - mapping->start);
	}
	return largest > LARGEST_RUNTIME_FILE ? bytes : bytes - largest;
}

bool heap_needs_chunks(struct heap *heap, const struct ledger *ledger)
{
	const struct malloc_heap *malloc = target_malloc(heap->target);
	u64 least = MAX(LEAST_NATIVE_BYTES, heap->objects.bytes / HEAP_SHARE);

	if (ledger->parts[PART_OTHER] >= least ||
	    (malloc && malloc->walked && malloc->used >= least) ||
	    (ledger->file_bytes >= least && data_file_bytes(heap->target, ledger) >= least))
		return true;
	return has_buffers(heap, malloc && (malloc->ops->walk || malloc->system < least));
}

static void find_other_memory(struct finder *f)
{
	struct target *target = f->heap->target;

	vec_for_each(range, &f->g->ledger.ranges[PART_OTHER])
		vec_push(&f->other, *range);
	ranges_merge(&f->other);
	vec_for_each(mapping, &target->mappings)
		if (ranges_overlap(&f->g->ledger.ranges[PART_FILES], mapping->start,
				   mapping->end) &&
		    !holds_code(target, mapping->module))
			ranges_add(&f->other, mapping->start, mapping->end);
	ranges_merge(&f->other);
}

void find_pointers(struct gathering *g)
{
	struct finder f = {
		g,
		g->heap,
	};
	size_t nr_types = g->heap->types.list.len;
	struct range_vec ranges = {};

	f.known = xcalloc(nr_types + 1, sizeof(*f.known));
	for (size_t id = 0; id < nr_types; id++)
		f.known[id] = find_buffer_type(g->heap, g->heap->types.list.items[id]);
	find_other_memory(&f);
	vec_for_each(range, &f.other)
		vec_push(&ranges, *range);
	for (size_t i = 0; g->malloc && i < g->malloc->areas.len; i++)
		vec_push(&ranges, g->malloc->areas.items[i]);
	vec_sort(&ranges, compare_u64);
	filter_init(&f.filter, ranges.items, ranges.len);

	try_objects(&f);
	try_buffers(&f);
	add_mappings(&f);
	if (g->pointers.len == MAX_POINTERS) {
		heap_lacks(g->heap, LACKS_CHUNKS,
			   "managed objects have more than the limit of %s native pointers",
			   format_count(MAX_POINTERS).text);
		g->heap->chunks->lacks_roots = true;
	}
	free(f.filter.cells);
	vec_free(&f.other);
	vec_free(&f.pages);
	vec_free(&f.buffers);
	vec_free(&ranges);
	free(f.known);
}
