/*
 * Static fields as roots. Those of a class that hold references lie in an object of their own, its
 * block, with any structs inline. Each thread has one block for the thread statics of all classes. A
 * slot is claimed for its field, so that the block does not take the blame.
 */
#include <dwarf.h>

#include "inspector/dwarf/scopes.h"
#include "plugins/runtimes/coreclr/vm/roots.h"
#include "plugins/runtimes/nativeaot/aot.h"

#define MAX_STATICS	 4096 /* of a class, with the fields of structs */
#define MAX_STRUCT_DEPTH 8
#define MAX_BLOCKS	 (1u << 22)
/* The cell of a class whose block has not been made has flags and a distance. */
#define CELL_UNUSED 1

#define THREADING "S_P_CoreLib_System_Threading_"
/* In Thread._threadState. */
#define STATE_BACKGROUND  0x0004u
#define STATE_POOL_WORKER 0x1000u

struct static_vec VEC_OF(struct aot_static);

/* Where a class's part of each thread's block begins. */
struct thread_part {
	u64 offset;
	struct aot_class *class;
};

struct thread_parts VEC_OF(struct thread_part);

/* A struct is listed as its fields. Returns whether it has a reference. */
static bool add_static(struct aot *aot, struct static_vec *list, struct aot_static field, u32 depth)
{
	bool found = false;

	if (list->len >= MAX_STATICS)
		return false;
	if (field.kind != FIELD_STRUCT) {
		vec_push(list, field);
		return field.kind == FIELD_REF;
	}
	if (!field.type || depth == MAX_STRUCT_DEPTH)
		return false;
	type_detail(aot->clr.heap, field.type);
	vec_for_each(inner, &field.type->fields) {
		struct aot_static part = { arena_printf(&aot->clr.arena, "%s.%s", field.name,
							inner->name),
					   inner->kind, inner->type, field.storage,
					   field.where + inner->offset - field.type->value_offset };

		found |= add_static(aot, list, part, depth + 1);
		/* An empty struct counts too, so that a damaged file cannot make this endless. */
		if (inner->kind == FIELD_STRUCT && list->len < MAX_STATICS)
			vec_push(list, (struct aot_static){});
	}
	return found;
}

/* An address, or a cell and an offset in its block. Thread statics have no location. */
static struct aot_static locate(struct aot *aot, Dwarf_Die *member)
{
	const u64 *offset = hashmap_find(&aot->debug->variables, dwarf_dieoffset(member));
	struct aot_static place = { .storage = STORED_PLAIN };
	Dwarf_Attribute attribute;
	Dwarf_Die variable;
	Dwarf_Op *ops;
	size_t count;

	if (!offset || !dwarf_offdie(aot->debug->dwarf, *offset, &variable) ||
	    dwarf_getlocation(dwarf_attr(&variable, DW_AT_location, &attribute), &ops, &count))
		return (struct aot_static){ .storage = STORED_NOWHERE };
	for (size_t i = 0; i < count; i++) {
		if (ops[i].atom == DW_OP_deref)
			place = (struct aot_static){ .storage = STORED_IN_BLOCK };
		else
			place.where += ops[i].number +
				       (ops[i].atom == DW_OP_addr ? aot->file->image.bias : 0);
	}
	return place;
}

static bool has_reference(struct aot *aot, struct aot_static field)
{
	struct static_vec unused = {};
	bool found = add_static(aot, &unused, field, 0);

	vec_free(&unused);
	return found;
}

static void read_members(struct aot *aot, Dwarf_Die *class, struct static_vec *fields,
			 struct static_vec *places)
{
	struct strbuf name = {};

	die_for_each_child(member, class) {
		struct field field;

		if (dwarf_tag(&member) == DW_TAG_subprogram || fields->len == MAX_STATICS)
			break;
		if (dwarf_tag(&member) == DW_TAG_inheritance ||
		    dwarf_hasattr(&member, DW_AT_data_member_location))
			continue;
		field = aot_member(aot, &member, &name);
		vec_push(fields,
			 (struct aot_static){ arena_strdup(&aot->clr.arena, strbuf_text(&name)),
					      field.kind, field.type, STORED_NOWHERE });
		vec_push(places, locate(aot, &member));
	}
	strbuf_free(&name);
}

/* Give the fields from @next on the places of one kind, in order. Returns the field after them. */
static size_t pair_up(struct static_vec *fields, size_t next, const struct static_vec *places,
		      enum aot_storage storage)
{
	vec_for_each(place, places) {
		if (place->storage == storage && next < fields->len) {
			fields->items[next].storage = storage;
			fields->items[next++].where = place->where;
		}
	}
	return next;
}

/*
 * The compiler lists the names by their kind of storage, and yet gives them the locations in the order
 * of the source. Within one kind the two orders agree. .NET 8 also lists the names of a kind that the
 * program never uses, and those have no locations, like thread statics.
 */
static void place_statics(struct aot *aot, const struct aot_class *class, Dwarf_Die *die,
			  struct static_vec *fields)
{
	struct static_vec places = {};
	size_t first, next;

	read_members(aot, die, fields, &places);
	first = pair_up(fields, 0, &places, STORED_PLAIN);
	while (class->statics_cell && first < fields->len &&
	       !has_reference(aot, fields->items[first]))
		first++;
	next = pair_up(fields, first, &places, STORED_IN_BLOCK);
	if (class->thread_index &&
	    (next > first || next + 1 == fields->len || !aot->layout->lists_unused_statics))
		while (next < fields->len)
			fields->items[next++].storage = STORED_PER_THREAD;
	vec_free(&places);
}

/* Thread statics lie in their order, each aligned. Only a struct with a reference has a known alignment. */
static void add_thread_static(struct aot *aot, struct static_vec *list, struct aot_static field,
			      u64 *end)
{
	struct type holder = { .runtime = &aot->clr.heap->runtime };
	u64 size = field_size(&holder, field.kind);
	size_t first = list->len;

	field.where = ALIGN(*end, size ?: sizeof(u64));
	if (add_static(aot, list, field, 0) && !size)
		size = field.type->base_size - CLR_HEADER_SIZE - CLR_FIRST_FIELD;
	*end = size && *end != UINT32_MAX ? field.where + size : UINT32_MAX;
	for (size_t i = first; i < list->len && *end == UINT32_MAX; i++)
		list->items[i].storage = STORED_UNKNOWN;
}

void aot_list_statics(struct aot *aot, struct aot_class *class)
{
	Dwarf *dwarf = aot_dwarf(aot)->dwarf;
	struct static_vec fields = {}, list = {};
	u64 thread_end = 0;
	Dwarf_Die die;

	if (class->statics_listed || !class->die || !dwarf_offdie(dwarf, class->die, &die))
		return;
	class->statics_listed = true;
	place_statics(aot, class, &die, &fields);
	vec_for_each(field, &fields) {
		if (field->storage == STORED_PER_THREAD)
			add_thread_static(aot, &list, *field, &thread_end);
		else if (field->storage != STORED_NOWHERE)
			add_static(aot, &list, *field, 0);
	}
	if (list.len)
		class->statics = arena_alloc(&aot->clr.arena, list.len * sizeof(*list.items));
	vec_for_each(field, &list)
		if (field->name)
			class->statics[class->nr_statics++] = *field;
	vec_free(&fields);
	vec_free(&list);
}

/* The block that is being read, and whose statics it has. */
struct block {
	struct aot *aot;
	u64 address;
	u32 tid;
	struct aot_class *class;	  /* or NULL */
	const struct thread_parts *parts; /* in place of a class; or NULL */
	u32 number;			  /* for a class that has no name */
};

static const char *field_at(struct aot *aot, struct aot_class *class, enum aot_storage storage,
			    u64 offset)
{
	aot_list_statics(aot, class);
	for (u32 i = 0; i < class->nr_statics; i++) {
		const struct aot_static *field = &class->statics[i];

		if (field->storage == storage && field->where == offset && field->kind == FIELD_REF)
			return field->name;
	}
	return NULL;
}

static void hold_slot(const struct block *block, u64 offset, u64 value)
{
	struct edge edge = { block->tid ? EDGE_THREAD_STATIC : EDGE_STATIC };
	size_t part = block->parts ? vec_upper_bound(block->parts, offset, offset) : 0;
	struct aot_class *class = part ? block->parts->items[part - 1].class : block->class;
	u64 within = offset - (part	    ? block->parts->items[part - 1].offset
			       : block->tid ? CLR_FIRST_FIELD
					    : 0);
	struct aot *aot = block->aot;
	struct strbuf name = {};

	if (class) {
		edge.declarer = aot_class_type(aot, class);
		edge.name = field_at(aot, class, block->tid ? STORED_PER_THREAD : STORED_IN_BLOCK,
				     within);
	}
	if (!edge.declarer)
		strbuf_printf(&name, "%s!class_%u.", aot->clr.library->name, block->number);
	if (edge.name)
		strbuf_puts(&name, edge.name);
	else
		strbuf_printf(&name, "field_%" PRIu64, within);
	edge.name = strbuf_text(&name);
	heap_add_hold(aot->clr.heap, clr_add_static(aot->clr.heap, &edge, block->tid), value,
		      block->address + offset, 0);
	strbuf_free(&name);
}

static void visit_slot(void *context, u64 target, u64 offset)
{
	hold_slot(context, offset, target);
}

static bool is_block(struct aot *aot, u64 address)
{
	struct reader r = clr_reader(&aot->clr);
	struct aot_table table;

	return aot_table_read(aot, read_u64(&r, address) & CLR_TABLE_MASK, &table) &&
	       table.element == AOT_STATICS && !table.is_free;
}

/* False if it is no block. */
static bool hold_block(struct block *block, u32 root)
{
	struct heap *heap = block->aot->clr.heap;
	struct object object;

	if (!object_at(heap, block->address, &object) || !is_block(block->aot, block->address))
		return heap->moving;
	heap_add_hold(heap, root, block->address, 0, 0);
	object_for_each_ref(heap, &object, visit_slot, block);
	return true;
}

static bool hold_class_blocks(struct aot *aot, u32 root)
{
	struct range cells = aot->sections[SECTION_STATICS];
	u64 count = (cells.end - cells.start) / sizeof(u32);
	struct reader r = clr_reader(&aot->clr);
	bool whole = count && count <= MAX_BLOCKS;

	for (u32 i = 0; i < MIN(count, MAX_BLOCKS) && !r.failed; i++) {
		u64 cell = read_relative(&r, cells.start + i * sizeof(u32));
		struct block block = { aot, read_u64(&r, cell), .number = i + 1 };

		if (r.failed || (block.address & CELL_UNUSED))
			continue;
		block.class = hashmap_pointer(&aot_symbols(aot)->by_cell, cell);
		whole &= hold_block(&block, root);
	}
	return whole && !r.failed;
}

/* After a pointer comes minus the offset in each thread's block, or else the index of a block of its own. */
static s64 thread_place(struct aot *aot, const struct aot_class *class)
{
	struct reader r = clr_reader(&aot->clr);

	return (s32)read_u32(&r, class->thread_index + sizeof(u64));
}

/* The block of a class that is not in the common one, or 0. The first array is by module. */
static u64 own_block(struct aot *aot, const struct aot_thread *thread, u64 index)
{
	struct reader r = clr_reader(&aot->clr);
	u64 array = read_u64(&r, thread->other_statics + CLR_FIRST_ITEM);

	return index < read_u32(&r, array + CLR_LENGTH)
		       ? read_u64(&r, array + CLR_FIRST_ITEM + index * sizeof(u64))
		       : 0;
}

static bool hold_own_blocks(struct aot *aot, const struct aot_thread *thread, u32 tid,
			    const struct hashmap *by_index, u32 root)
{
	struct object modules, blocks, each;
	struct heap *heap = aot->clr.heap;
	bool whole = true;

	heap_add_hold(heap, root, thread->other_statics, 0, 0);
	if (!object_at(heap, thread->other_statics, &modules) ||
	    !object_get_element(heap, &modules, 0, &blocks))
		return true;
	for (u32 i = 0; i < blocks.length; i++)
		if (object_get_element(heap, &blocks, i, &each))
			whole &= hold_block(&(struct block){ aot, each.address, tid,
							     hashmap_pointer(by_index, i),
							     .number = i + 1 },
					    root);
	return whole;
}

static bool hold_thread_blocks(struct aot *aot, u32 root)
{
	const struct aot_debug *debug = aot_symbols(aot);
	struct thread_parts parts = {};
	struct hashmap by_index = {};
	bool whole = true;

	vec_for_each(class, &debug->classes) {
		s64 place = (*class)->thread_index ? thread_place(aot, *class) : 0;

		if (place < 0)
			vec_push(&parts, (struct thread_part){ -place, *class });
		else if ((*class)->thread_index)
			*hashmap_pointer_slot(&by_index, place) = *class;
	}
	vec_sort(&parts, compare_u64);
	for (size_t i = 0; i < aot->threads.len; i++) {
		const struct aot_thread *thread = &aot->threads.items[i];
		u32 tid = aot->clr.threads.items[i].tid;

		if (tid && thread->statics)
			whole &= hold_block(
				&(struct block){ aot, thread->statics, tid, .parts = &parts },
				root);
		if (tid && thread->other_statics)
			whole &= hold_own_blocks(aot, thread, tid, &by_index, root);
	}
	vec_free(&parts);
	hashmap_free(&by_index);
	return whole;
}

void aot_static_roots(struct aot *aot)
{
	const struct root blocks = { "the runtime's blocks of statics", ROOT_RUNTIME,
				     ROOT_INTERNAL | ROOT_NAME_HAS_KIND };
	u32 root = heap_add_root(aot->clr.heap, &blocks);
	bool whole;

	aot_dwarf(aot);
	whole = hold_class_blocks(aot, root);
	if (!hold_thread_blocks(aot, root) || !whole)
		heap_lacks(aot->clr.heap, LACKS_ROOTS,
			   "the static fields of some types cannot be read");
}

/* A handle keeps all blocks alive, through an array for each module and an array of those. */
bool aot_holds_statics(struct clr *clr, u64 address)
{
	struct object object;

	for (u32 depth = 0; depth < 2; depth++) {
		if (!object_at(clr->heap, address, &object) || !object.type->nr_elem_refs ||
		    object.type->elem_size != sizeof(u64) || !object.length ||
		    !object_read(clr->heap, &object, object.type->elem_offset, FIELD_REF, &address))
			return false;
		if (is_block(aot_from(clr), address))
			return true;
	}
	return false;
}

/* Where the thread statics of @class begin for @thread. */
static u64 thread_base(struct aot *aot, const struct aot_thread *thread,
		       const struct aot_class *class)
{
	s64 place = thread_place(aot, class);

	return place < 0 ? thread->statics - place
			 : own_block(aot, thread, place) + CLR_FIRST_FIELD;
}

/* It is the only thread static of its class, and DWARF does not always name it. */
static u64 thread_object(struct aot *aot, const struct aot_thread *thread)
{
	const struct aot_class *class = aot_class_named(aot, THREADING "Thread");
	struct reader r = clr_reader(&aot->clr);
	u64 object = read_u64(&r, thread_base(aot, thread, class));

	return (read_u64(&r, object) & CLR_TABLE_MASK) == class->table && !r.failed ? object : 0;
}

static u32 managed_id(struct aot *aot, const struct aot_thread *thread)
{
	struct aot_class *class = aot_class_named(aot, THREADING "ManagedThreadId");
	struct reader r = clr_reader(&aot->clr);

	aot_list_statics(aot, class);
	for (u32 i = 0; i < class->nr_statics; i++)
		if (class->statics[i].storage == STORED_PER_THREAD &&
		    !strcmp(class->statics[i].name, "t_currentManagedThreadId"))
			return read_u32(&r,
					thread_base(aot, thread, class) + class->statics[i].where);
	return 0;
}

static void label_thread(struct aot *aot, struct thread *thread, u64 object)
{
	u32 state = aot_field_word(aot, object, "_threadState");

	if (!thread->role)
		thread->role = state & STATE_POOL_WORKER  ? "thread pool"
			       : state & STATE_BACKGROUND ? "background"
							  : "foreground";
	thread->name =
		clr_thread_name(&aot->clr, aot_field_word(aot, object, "_name")) ?: thread->name;
}

void aot_label_threads(struct aot *aot)
{
	if (aot->threads_labelled || !aot_dwarf(aot)->dwarf)
		return;
	aot->threads_labelled = true;
	for (size_t i = 0; i < aot->threads.len; i++) {
		const struct aot_thread *rest = &aot->threads.items[i];
		struct clr_thread *managed = &aot->clr.threads.items[i];
		struct thread *thread = target_thread(aot->clr.target, managed->tid);

		managed->object = thread_object(aot, rest);
		managed->managed_id = managed_id(aot, rest);
		if (thread && managed->object && !aot->clr.heap->moving)
			label_thread(aot, thread, managed->object);
	}
}
