/*
 * Method tables. The program unpacks them as it starts, so every dump has them and the file does not.
 * After the fixed part come the virtual methods, the interfaces, and pointers that the flags ask for.
 */
#include "plugins/runtimes/coreclr/vm/table.h"
#include "plugins/runtimes/nativeaot/aot.h"

#define HAS_DISPATCH_MAP   0x00040000u
#define MADE_AT_RUN_TIME   0x00080000u
#define HAS_FINALIZER	   0x00100000u
#define HAS_SEALED_METHODS 0x00400000u
#define IS_INSTANTIATION   0x02000000u
#define ELEMENT_SHIFT	   26
#define ELEMENT_MASK	   0x1fu

/* The table of the fillers of free space calls them arrays of single bytes. */
#define FREE_FLAGS (TABLE_HAS_ITEMS | 0x00020000u | 1)

#define TABLE_COUNTS 16 /* of virtual methods and of interfaces */
#define TABLE_SIZE   24

struct raw_head {
	u32 flags, base_size;
	u64 related;
};

/* The compiler's pointers are relative, and those of a type that was made at run time are not. */
static u64 pointer_at(struct reader *r, const struct aot_table *table, u64 array, u32 index)
{
	if (table->flags & MADE_AT_RUN_TIME)
		return read_u64(r, array + index * sizeof(u64));
	return read_relative(r, array + index * sizeof(u32));
}

static u64 optional_pointers(struct reader *r, u64 address)
{
	u32 counts = read_u32(r, address + TABLE_COUNTS);

	return address + TABLE_SIZE + ((u16)counts + (counts >> 16)) * sizeof(u64);
}

/* A definition has the number of its parameters in place of one of its sizes. */
static void read_instantiation(struct reader *r, const struct aot *aot, struct aot_table *table,
			       u64 pointers)
{
	u32 before = HAS_DISPATCH_MAP | HAS_FINALIZER | HAS_SEALED_METHODS |
		     aot->layout->optional_fields;
	u32 index = 2 + __builtin_popcount(table->flags & before);
	u64 head;

	table->definition = pointer_at(r, table, pointers, index);
	table->arguments = pointer_at(r, table, pointers, index + 1);
	head = read_u64(r, table->definition);
	table->nr_arguments = (u16)head ?: head >> 32;
	r->failed |= !table->nr_arguments || table->nr_arguments > MAX_TYPE_ARGUMENTS;
}

static bool is_in_image(const struct aot *aot, u64 address)
{
	return address >= aot->clr.data.start && address < aot->clr.data.end;
}

/* The table of a block of statics has only a size, its references and System.Object. */
static bool is_block(const struct aot *aot, const struct aot_table *table)
{
	struct raw_head object;

	return is_in_image(aot, table->address) && !(table->flags & ~aot->layout->has_references) &&
	       is_in_image(aot, table->related) &&
	       target_read(aot->clr.target, table->related, &object, sizeof(object)) &&
	       object.base_size == CLR_MIN_OBJECT && !object.related;
}

bool aot_table_read(const struct aot *aot, u64 address, struct aot_table *table)
{
	struct reader r = clr_reader(&aot->clr);
	struct raw_head head;
	u64 pointers;

	*table = (struct aot_table){};
	if (address % sizeof(u64) || !target_read(r.target, address, &head, sizeof(head)))
		return false;
	*table = (struct aot_table){ address, head.flags, head.base_size, head.related,
				     head.flags >> ELEMENT_SHIFT & ELEMENT_MASK };
	table->is_free = head.flags == FREE_FLAGS && head.base_size == CLR_MIN_OBJECT &&
			 is_in_image(aot, address);
	if (table->element == AOT_STATICS)
		return table->is_free || is_block(aot, table);
	pointers = optional_pointers(&r, address);
	if (pointer_at(&r, table, pointers, 0) != aot->sections[SECTION_MANAGER].start)
		return false;
	if (head.flags & IS_INSTANTIATION)
		read_instantiation(&r, aot, table, pointers);
	return !r.failed;
}

/* A single argument takes the place of the list. */
u64 aot_table_argument(const struct aot *aot, const struct aot_table *table, u32 index)
{
	struct reader r = clr_reader(&aot->clr);

	return table->nr_arguments == 1 ? table->arguments
					: pointer_at(&r, table, table->arguments, index);
}

bool aot_describe_table(struct heap *heap, struct type *type)
{
	struct aot *aot = aot_of(heap);
	struct aot_table table;

	if (!aot_table_read(aot, type->key, &table))
		return false;
	type->base_size = table.base_size;
	type->elem_size = table.flags & TABLE_HAS_ITEMS ? (u16)table.flags : 0;
	if (table.is_free)
		type->flags = TYPE_FREE;
	else if (table.base_size == CLR_STRING_SIZE && type->elem_size == sizeof(u16))
		type->flags = TYPE_STRING;
	return clr_describe_layout(heap, type, table.flags & aot->layout->has_references);
}
