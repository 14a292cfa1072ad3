/*
 * Static fields as roots. A class's statics that hold references are stored in an object of their
 * own, its block, with any structs inline. Each thread has one block for the thread statics of all
 * classes. Each slot is claimed for its field, so that objects are attributed to the field and not
 * to the block.
 */
#include "plugins/runtimes/coreclr/vm/roots.h"
#include "plugins/runtimes/nativeaot/aot.h"

#define MAX_BLOCKS (1u << 22)
/* The cell of a class whose block has not been made has flags and a distance. */
#define CELL_UNUSED 1

#define THREADING "S_P_CoreLib_System_Threading_"
/* In Thread._threadState. */
#define STATE_BACKGROUND  0x0004u
#define STATE_POOL_WORKER 0x1000u

/* Where a class's part of each thread's block begins. */
struct thread_part {
	u64 offset;
	struct aot_class *class;
};

struct thread_parts VEC_OF(struct thread_part);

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

/* False if the object is not a block of statics. */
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

/*
 * After a pointer, the index holds the negated offset in each thread's common block, or else the
 * index of the class's own block.
 */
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
