#include "inspector/load/motion.h"

#include "inspector/base/bigmem.h"
#include "inspector/load/internal.h"
#include "inspector/load/plan.h"

/*
 * Takes the place of a reference that cannot be followed. Null would pass for the program's own, and
 * an odd word for an integer.
 */
#define LOST_REFERENCE	 (UINT32_MAX - 1)
#define MAX_HEADER_WORDS 3
/* Without a plan, references are followed only if at least 1 in so many bytes stays in place. */
#define LEAST_STILL_SHARE 4

struct motion {
	struct heap *heap;
	const struct motion_ops *ops; /* NULL until the plan has been read */
	struct plan plan;
	bool adrift;   /* objects have slid by a plan that cannot be read */
	bool withheld; /* and too few of them stay in place */
	u8 **copies;   /* by extent: its mended bytes, or NULL */
	size_t nr_copies;
	u64 lost; /* references that lead to no object */
	struct error *err;
	int ret;
};

struct mender {
	struct motion *motion;
	const struct object *object;
};

static bool continues(const struct heap *heap, const struct move *last, const struct move *move)
{
	return last->from + last->size == move->from && last->to + last->size == move->to &&
	       last->lies == move->lies && last->era == move->era &&
	       heap_region_at(heap, last->from) == heap_region_at(heap, move->from);
}

void heap_add_move(struct heap *heap, struct move move)
{
	struct move_vec *moves = &heap->motion->plan.by_source;

	if (moves->len && continues(heap, &vec_last(moves), &move))
		vec_last(moves).size += move.size;
	else if (move.size)
		vec_push(moves, move);
}

static bool may_have_slid(const struct motion *m, u64 address)
{
	const struct region *region = heap_region_at(m->heap, address);

	return region && region->flags & REGION_MOVING;
}

static u64 locate(const struct motion *m, u64 value, enum era era)
{
	u64 copy = m->ops && m->ops->copy_of ? m->ops->copy_of(m->heap, value) : 0;

	if (m->adrift)
		return may_have_slid(m, value) ? 0 : value;
	return copy ?: plan_locate(&m->plan, value, era);
}

u64 heap_locate(const struct heap *heap, u64 value)
{
	const struct motion *m = heap->motion;

	if (!m || !m->ops)
		return value;
	return locate(m, value, m->ops->roots_first ? ERA_NEW : plan_era(&m->plan, 0));
}

/* The dump itself stays as it is, since a snapshot or another heap may be made of it. */
static u8 *writable(struct motion *m, u64 pos)
{
	struct heap_map *map = m->heap->map;
	u32 index = map->by_chunk[pos >> CHUNK_SHIFT];
	struct extent *extent = &map->extents.items[index];

	if (!m->copies[index] && !m->ret) {
		m->copies[index] = big_alloc(extent->size, 1, m->err);
		if (m->copies[index])
			extent->data = memcpy(m->copies[index], extent->data, extent->size);
		else
			m->ret = -ENOMEM;
	}
	return m->copies[index] ? m->copies[index] + ((pos - extent->pos) << extent->shift) : NULL;
}

/* In a damaged heap a slot can lie on a header or a length, which the hot loops trust once checked. */
static bool lies_on_header(const struct heap *heap, const struct object *object, u64 offset)
{
	const struct type *type = object->type;
	const struct encoding *encoding = &type->runtime->encoding;
	u32 key_bits = MIN(encoding->key_shift + 64 - __builtin_clzll(encoding->key_mask), 64);

	if (offset < encoding->key_offset + key_bits / 8 || offset % ref_size(encoding->refs) ||
	    (type->elem_size && offset < type->length_offset + sizeof(u32) &&
	     (!(type->flags & TYPE_HAS_TAIL) || offset + sizeof(u64) > type->length_offset)))
		return true;
	for (u64 word = offset / 8; word && offset / 8 - word < MAX_HEADER_WORDS; word--)
		if (map_starts(heap->map, object->pos + word))
			return true;
	return false;
}

static void mend_slot(void *context, u64 target, u64 offset)
{
	const struct mender *mender = context;
	const struct object *object = mender->object;
	const struct encoding *encoding = &object->type->runtime->encoding;
	struct motion *m = mender->motion;
	u64 value;
	u8 *data;

	if (offset == NO_SLOT)
		return;
	value = locate(m, target, plan_era(&m->plan, object->address + offset));
	if (value == target || lies_on_header(m->heap, object, offset))
		return;
	data = writable(m, object->pos);
	if (!data)
		return;
	if (!value)
		value = LOST_REFERENCE;
	else if (encoding->refs == REF_NARROW)
		value = (value - encoding->ref_base) >> encoding->ref_shift;
	memcpy(data + offset, &value, ref_size(encoding->refs));
}

void motion_mend(struct heap *heap, u64 pos)
{
	struct object object;

	object_load(heap, pos, &object);
	object_for_each_ref(heap, &object, mend_slot, &(struct mender){ heap->motion, &object });
}

bool motion_has_planned(const struct heap *heap, u64 address)
{
	return plan_present(&heap->motion->plan, address);
}

static void mend_objects(struct heap *heap)
{
	struct object object;

	for_each_object(object, heap, ALL_OBJECTS)
		motion_mend(heap, object.pos);
	for_each_type(type, heap)
		type->keeps = heap_locate(heap, type->keeps);
}

/*
 * The runtime may have read a root from the dump or from a mended object, so a value that could mean
 * two objects is dropped. A slot in an object has been mended with that object.
 */
static u64 mend_root(const struct motion *m, u64 target, u64 slot)
{
	struct object holder;

	if (m->adrift && may_have_slid(m, slot))
		return 0;
	if (slot && object_containing(m->heap, slot, &holder))
		object_read(m->heap, &holder, slot - holder.address, FIELD_REF, &target);
	else
		target = locate(m, target, ERA_UNKNOWN);
	return target;
}

static void mend_roots(struct motion *m)
{
	vec_for_each(hold, &m->heap->roots.given_holds)
		hold->target = mend_root(m, hold->target, hold->slot);
	vec_for_each(edge, &m->heap->roots.given_edges) {
		struct object holder;

		/* An object whose slot the runtime has read is where the runtime found it. */
		if (!object_containing(m->heap, edge->slot, &holder) ||
		    holder.address != edge->from)
			edge->from = locate(m, edge->from, ERA_UNKNOWN);
		edge->to = mend_root(m, edge->to, edge->slot);
	}
}

static u64 still_bytes(const struct motion *m)
{
	u64 bytes = 0;

	vec_for_each(region, &m->heap->objects.regions)
		bytes += region->flags & REGION_MOVING ? 0 : region->end - region->start;
	return bytes;
}

/* Without a plan, a reference that leads to no object is the only sign that objects have slid. */
static void cast_adrift(struct motion *m)
{
	m->adrift = true;
	m->withheld = still_bytes(m) < m->heap->objects.region_bytes / LEAST_STILL_SHARE;
	if (m->withheld)
		return;
	mend_objects(m->heap);
	mend_roots(m);
}

static void add_condemned_spaces(const struct heap *heap, struct strbuf *names)
{
	u64 spaces = 0;

	vec_for_each(region, &heap->objects.regions)
		if (region->flags & REGION_MOVING && region->start < region->end)
			spaces |= BIT(region->space);
	for (; spaces; spaces &= spaces - 1)
		strbuf_printf(names, "%s%s",
			      !names->len	      ? ""
			      : spaces & (spaces - 1) ? ", "
						      : " and ",
			      heap->objects.spaces.items[__builtin_ctzll(spaces)].name);
}

static void say_what_is_left_out(const struct motion *m)
{
	struct heap *heap = m->heap;
	struct strbuf spaces = {};

	add_condemned_spaces(heap, &spaces);
	if (m->adrift)
		target_warn(
			heap->target,
			"the collection was compacting %s and the objects' new addresses cannot be read, so references to %s of the heap were not followed",
			strbuf_text(&spaces),
			format_bytes(heap->objects.region_bytes - still_bytes(m)).text);
	else if (m->lost)
		target_warn(
			heap->target,
			"objects may have been moving in %s; %s references could not be followed, and objects reachable only through them are left out",
			strbuf_text(&spaces), format_count(m->lost).text);
	else if (spaces.len)
		target_warn(
			heap->target,
			"objects may have been moving in %s; the references that were found lead to objects, but garbage and some roots may be left out",
			strbuf_text(&spaces));
	strbuf_free(&spaces);
}

static void motion_free(struct heap *heap)
{
	struct motion *m = heap->motion;

	for (size_t i = 0; i < m->nr_copies; i++)
		big_free(m->copies[i]);
	free(m->copies);
	plan_free(&m->plan);
	free(m);
	heap->motion = NULL;
}

int heap_settle(struct heap *heap, struct error *err)
{
	struct motion *m = heap->motion = xcalloc(1, sizeof(*m));
	const struct motion_ops *ops = heap->runtime.ops->motion;
	bool has_plan;
	int ret;

	*m = (struct motion){ heap, .plan.heap = heap, .nr_copies = heap->map->extents.len,
			      .err = err };
	m->copies = xcalloc(m->nr_copies, sizeof(*m->copies));
	heap_on_close(heap, motion_free);
	has_plan = ops && ops->list_moves(heap);
	plan_sort(&m->plan);
	plan_apply(&m->plan);
	m->ops = ops;
	mend_objects(heap);
	ret = m->ret ?: heap_list_roots(heap, err);
	if (ret)
		return ret;
	mend_roots(m);
	m->lost = heap_rescue(heap);
	if (m->lost && !has_plan)
		cast_adrift(m);
	say_what_is_left_out(m);
	return m->ret;
}

bool motion_withholds(const struct heap *heap)
{
	return heap->motion && heap->motion->withheld;
}
