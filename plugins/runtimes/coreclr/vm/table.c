/* Method tables, and the layout of objects that the collector reads from them. */
#include "plugins/runtimes/coreclr/vm/table.h"

#define CANONICAL_TAG 3u

#define CLASS_TABLE	   16
#define CLASS_ELEMENT_TYPE 48

#define AUXILIARY_LOADER_MODULE 8

/* Before the array of dictionaries. */
#define DICTIONARY_COUNT (-4)
#define ARGUMENT_COUNT	 (-2)

/*
 * Where statics are kept by module, each of these bits of flags2 claims a slot. The first two slots
 * are the last words of the fixed part, and the others follow the table of virtual methods.
 */
#define SLOT_FLAGS	   0x1fu
#define HAS_MODULE_SLOT	   0x10u
#define NR_FIXED_SLOTS	   2
#define VIRTUALS_PER_CHUNK 8

#define MAX_BASE_SIZE (1u << 28)

/* A continuation derives from the same class as the table that owns its EEClass. */
static bool borrows_class(struct reader *r, const struct table *table, u64 owner)
{
	return table->raw.parent && !(table->raw.flags & TABLE_HAS_ITEMS) &&
	       read_u64(r, owner + offsetof(struct raw_table, class_or_canonical)) == table->class
	       && read_u64(r, owner + offsetof(struct raw_table, parent)) == table->raw.parent;
}

static u32 row_shift(const struct clr *clr)
{
	return clr->layout->table.by_module ? 16 : 8;
}

static bool recall_lost(const struct clr *clr, struct table *table)
{
	const struct lost_table *lost = hashmap_pointer(&clr->lost_tables, table->address);

	if (lost) {
		table->raw.module = lost->module;
		table->raw.flags2 = lost->row << row_shift(clr);
	}
	return lost;
}

/* If its EEClass is lost, a method table is accepted only if it names a known module. */
static bool has_lost_class(const struct clr *clr, const struct table *table)
{
	bool lost_canonical = clr_is_lost_data(clr, table->canonical);

	return (lost_canonical ? !clr->layout->table.by_module
			       : clr_is_lost_data(clr, table->class)) &&
	       table->raw.module && hashmap_find(&clr->module_index, table->raw.module);
}

bool table_read(const struct clr *clr, u64 address, struct table *table)
{
	struct reader r = clr_reader(clr);
	u64 owner;

	*table = (struct table){ .address = address, .canonical = address };
	if (address % sizeof(u64))
		return false;
	if (!target_read(clr->target, address, &table->raw, sizeof(table->raw)))
		return recall_lost(clr, table);
	table->class = table->raw.class_or_canonical;
	if (table->class & CANONICAL_TAG) {
		table->canonical = table->class & ~(u64)CANONICAL_TAG;
		table->class = read_u64(&r, table->canonical +
						    offsetof(struct raw_table, class_or_canonical));
	}
	owner = read_u64(&r, table->class + CLASS_TABLE);
	if (r.failed && clr->salvage)
		return has_lost_class(clr, table);
	if (owner != table->canonical && clr->layout->table.continuations)
		table->borrowed_class = borrows_class(&r, table, owner);
	return !r.failed && (owner == table->canonical || table->borrowed_class);
}

u32 table_row(const struct clr *clr, const struct table *table)
{
	return table->raw.flags2 >> row_shift(clr);
}

static u64 slot_address(const struct table *table, u32 index)
{
	u64 chunks = DIV_ROUND_UP(table->raw.nr_virtuals, VIRTUALS_PER_CHUNK);

	return table->address + offsetof(struct raw_table, dictionaries) +
	       (index + (index < NR_FIXED_SLOTS ? 0 : chunks)) * sizeof(u64);
}

u64 table_optional_members(const struct table *table)
{
	u32 slots = __builtin_popcount(table->raw.flags2 & SLOT_FLAGS);

	return slot_address(table, MAX(slots, NR_FIXED_SLOTS));
}

u64 table_module(struct reader *r, const struct clr *clr, const struct table *table)
{
	struct table canonical;
	u32 earlier;

	if (!clr->layout->table.by_module)
		return table->raw.module;
	r->failed |= !table_read(clr, table->canonical, &canonical);
	if (!(canonical.raw.flags2 & HAS_MODULE_SLOT))
		return canonical.raw.module;
	earlier = __builtin_popcount(canonical.raw.flags2 & (HAS_MODULE_SLOT - 1));
	return read_u64(r, slot_address(&canonical, earlier));
}

struct clr_module *clr_table_module(struct clr *clr, u64 address)
{
	struct reader r = clr_reader(clr);
	struct table table;
	u64 module;

	if (!table_read(clr, address, &table))
		return NULL;
	module = table_module(&r, clr, &table);
	return r.failed ? NULL : clr_module(clr, module);
}

u64 table_loader_module(struct reader *r, const struct clr *clr, const struct table *table)
{
	if (clr->layout->table.by_module)
		return table->raw.module;
	return read_u64(r, table->raw.auxiliary + AUXILIARY_LOADER_MODULE);
}

u64 table_allocator_object(struct reader *r, const struct clr *clr, const struct table *table)
{
	const struct clr_layout *layout = clr->layout;
	u64 allocator, handle;

	if (!(table->raw.flags & layout->table.collectible))
		return 0;
	allocator = read_u64(r, table_loader_module(r, clr, table) + layout->module.allocator);
	handle = read_u64(r, allocator + layout->allocator_object);
	return handle ? read_u64(r, handle) : 0;
}

u32 table_arguments(struct reader *r, const struct table *table, u64 *arguments)
{
	u64 dictionaries = table->raw.dictionaries;
	u32 count, last;

	*arguments = 0;
	if (!(table_low_flags(table) & TABLE_GENERIC))
		return 0;
	count = read_u16(r, dictionaries + ARGUMENT_COUNT);
	last = read_u16(r, dictionaries + DICTIONARY_COUNT) - 1;
	*arguments = read_u64(r, dictionaries + last * sizeof(u64));
	r->failed |= count > MAX_TYPE_ARGUMENTS;
	return r->failed ? 0 : count;
}

u8 table_element_type(struct reader *r, const struct table *table)
{
	return read_u8(r, table->class + CLASS_ELEMENT_TYPE);
}

/*
 * The GCDesc grows downward from its method table: a count, and then that many series. A series is
 * an offset above a size, from which the object's own size has been subtracted.
 */
#define SERIES_COUNT  (-8)
#define SERIES_OFFSET (-16)
#define SERIES_SIZE   (-24)
#define SERIES_BYTES  16

static bool read_runs(struct reader *r, struct type *type, struct ref_run *runs, u32 count)
{
	for (u32 i = 0; i < count; i++) {
		u64 series = type->key - (u64)i * SERIES_BYTES;
		u64 offset = read_u64(r, series + SERIES_OFFSET);
		u64 size = read_u64(r, series + SERIES_SIZE) + type->base_size;
		u64 end = type->base_size - CLR_HEADER_SIZE;

		if (offset < CLR_FIRST_FIELD || offset > end || size > end - offset)
			return false;
		runs[i] = (struct ref_run){ offset, size / sizeof(u64) };
	}
	type->refs = runs;
	type->nr_refs = count;
	return true;
}

/*
 * An array of structs has a negative count, the offset of its first reference, and then pairs: so
 * many references, and so many bytes up to the next ones.
 */
static bool read_item_runs(struct reader *r, struct type *type, struct ref_run *runs, u32 count)
{
	u64 offset = read_u64(r, type->key + SERIES_OFFSET) - type->elem_offset;

	for (u32 i = 0; i < count; i++) {
		u64 pair = read_u64(r, type->key + SERIES_SIZE - i * sizeof(pair));
		u64 size = (u32)pair * sizeof(u64);

		if (offset > type->elem_size || size > type->elem_size - offset)
			return false;
		runs[i] = (struct ref_run){ offset, (u32)pair };
		offset += size + (pair >> 32);
	}
	type->elem_refs = runs;
	type->nr_elem_refs = count;
	return true;
}

static bool read_references(struct reader *r, struct heap *heap, struct type *type)
{
	s64 series = read_u64(r, type->key + SERIES_COUNT);
	u64 count = series < 0 ? -(u64)series : (u64)series;
	struct ref_run *runs;

	if (!count || count > (type->elem_size ? type->elem_size : type->base_size) / sizeof(u64) ||
	    target_dumped(heap->target, type->key - count * sizeof(u64), 1).failed)
		return false;
	runs = arena_alloc(&heap->arena, count * sizeof(*runs));
	if (!type->elem_size)
		return series > 0 && read_runs(r, type, runs, count);
	if (series < 0)
		return read_item_runs(r, type, runs, count);
	/* Its elements are references, or structs of nothing else. */
	runs->count = type->elem_size / sizeof(u64);
	type->elem_refs = runs;
	type->nr_elem_refs = 1;
	return series == 1;
}

bool clr_describe_layout(struct heap *heap, struct type *type, bool has_references)
{
	struct reader r = { heap->target };

	if (!(type->flags & (TYPE_FREE | TYPE_STRING)) &&
	    (type->base_size < CLR_MIN_OBJECT || type->base_size > MAX_BASE_SIZE))
		return false;
	if (type->elem_size) {
		type->length_offset = CLR_LENGTH;
		type->elem_offset = type->flags & TYPE_STRING ? CLR_FIRST_CHAR
							      : type->base_size - CLR_HEADER_SIZE;
	}
	return !has_references || (read_references(&r, heap, type) && !r.failed);
}

bool clr_describe_type(struct heap *heap, struct type *type)
{
	struct clr *clr = clr_of(heap);
	struct reader r = clr_reader(clr);
	struct table table;

	if (!table_read(clr, type->key, &table) && type->key != clr->free_table)
		return false;
	type->base_size = table.raw.base_size;
	type->elem_size = table_item_size(&table);
	if (type->key == clr->free_table)
		type->flags = TYPE_FREE;
	else if (type->key == clr->string_table)
		type->flags = TYPE_STRING;
	if (!clr_describe_layout(heap, type, table.raw.flags & TABLE_HAS_REFS))
		return false;
	type->keeps = table_allocator_object(&r, clr, &table);
	if (r.failed)
		heap_lacks(heap, LACKS_REFERENCES,
			   "the loader of a collectible type cannot be read");
	return true;
}
