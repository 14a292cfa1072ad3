/* The table of types, filled from the runtime as keys are met. */
#include "inspector/heap/scan.h"

#define FIRST_SLOTS_LOG2 11
#define MAX_TYPE_DEPTH	 64
#define MAX_NON_TYPES	 (1u << 20)
#define MAX_NAME_BYTES	 4096

static bool runs_fit(const struct encoding *encoding, const struct ref_run *runs, u32 count,
		     u64 size)
{
	u64 slots = 0;

	for (u32 i = 0; i < count; i++) {
		slots += runs[i].count;
		if (runs[i].offset + (u64)runs[i].count * ref_size(encoding->refs) > size)
			return false;
	}
	return slots <= size;
}

/* The hot loops trust a layout, so nothing in it may lead outside an instance. */
static bool layout_is_sound(struct type *type)
{
	const struct encoding *encoding = &type->runtime->encoding;
	u64 fixed = ALIGN((u64)type->base_size, encoding->alignment);

	if (!type->elem_size)
		type->length_offset = type->nr_elem_refs = 0;
	if (!type->elem_stride)
		type->elem_stride = type->elem_size;
	if (!runs_fit(encoding, type->elem_refs, type->nr_elem_refs, type->elem_stride))
		return false;
	if (!type->runtime->ops->producer->in_place)
		return true;
	if (type->elem_size &&
	    (type->length_offset + UINT64_C(4) > fixed || type->elem_offset > type->base_size ||
	     type->elem_stride != type->elem_size))
		return false;
	return fixed >= encoding->key_offset + 8 &&
	       runs_fit(encoding, type->refs, type->nr_refs, fixed);
}

static void table_insert(struct type_table *table, struct type *type)
{
	/* The walk's quick path reads no further than this into an object before it checks the size. */
	bool plain = !(type->flags & (TYPE_FREE | TYPE_CUSTOM_SIZE)) && type->length_offset < 128;
	u64 i = type_home(type->key, table->shift);
	struct type_slot *slot;

	while (table->slots[i].type)
		i = (i + 1) & (UINT64_MAX >> table->shift);
	slot = &table->slots[i];
	slot->key = type->key;
	slot->base_size = type->base_size;
	slot->elem_size = type->elem_size;
	slot->length_offset = type->length_offset;
	slot->plain_id = plain ? type->id : UINT32_MAX;
	__atomic_store_n(&slot->type, type, __ATOMIC_RELEASE);
}

static struct type_table *table_create(struct heap *heap, u32 log2)
{
	struct type_table *table =
		arena_alloc(&heap->arena, sizeof(*table) + (sizeof(struct type_slot) << log2));

	table->shift = 64 - log2;
	return table;
}

void type_table_init(struct runtime *runtime)
{
	runtime->type_table = table_create(runtime->heap, FIRST_SLOTS_LOG2);
}

/* A sparse table makes the first probe nearly always the right one. */
static void table_add(struct type *type)
{
	struct runtime *runtime = type->runtime;
	struct heap *heap = runtime->heap;
	u32 log2 = 64 - runtime->type_table->shift;
	struct type_table *table;

	type->id = heap->types.list.len;
	vec_push(&heap->types.list, type);
	if (heap->types.list.len <= BIT(log2) / 4) {
		table_insert(runtime->type_table, type);
		return;
	}
	table = table_create(heap, log2 + 1);
	for_each_type(known, heap)
		if (known->runtime == runtime)
			table_insert(table, known);
	__atomic_store_n(&runtime->type_table, table, __ATOMIC_RELEASE);
}

static int compare_runs(const void *a, const void *b)
{
	return COMPARE(((const struct ref_run *)a)->offset, ((const struct ref_run *)b)->offset);
}

/* A sorted copy, never NULL. */
static const struct ref_run *keep_runs(struct heap *heap, const struct ref_run *runs, u32 count)
{
	struct ref_run *copy = arena_copy(&heap->arena, runs, count * sizeof(*runs));

	qsort(copy, count, sizeof(*copy), compare_runs);
	return copy;
}

static struct type *describe(struct runtime *runtime, u64 key)
{
	struct heap *heap = runtime->heap;
	const struct type_slot *slot = type_lookup(runtime, key);
	struct type draft = { key, runtime }, *type;
	bool sound;

	if (slot)
		return slot->type;
	if (key == UINT64_MAX || hashmap_find(&runtime->non_types, key) ||
	    heap->types.depth == MAX_TYPE_DEPTH)
		return NULL;
	if (heap->types.list.len >= MAX_TYPES - MAX_TYPE_DEPTH) {
		heap_lacks(heap, LACKS_OBJECTS, "the heap has more than the limit of %s types",
			   format_count(MAX_TYPES).text);
		return NULL;
	}
	heap->types.depth++;
	sound = runtime->ops->describe_type(heap, &draft) && layout_is_sound(&draft);
	heap->types.depth--;
	/* A damaged type may have asked for itself. */
	slot = type_lookup(runtime, key);
	if (slot)
		return slot->type;
	if (!sound) {
		if (runtime->non_types.len < MAX_NON_TYPES)
			hashmap_slot(&runtime->non_types, key);
		return NULL;
	}
	draft.refs = keep_runs(heap, draft.refs, draft.nr_refs);
	draft.elem_refs = keep_runs(heap, draft.elem_refs, draft.nr_elem_refs);
	type = arena_copy(&heap->arena, &draft, sizeof(draft));
	table_add(type);
	return type;
}

struct type *runtime_type(struct runtime *runtime, u64 key)
{
	const struct type_slot *slot = type_lookup(runtime, key);
	struct type *type;

	if (slot)
		return slot->type;
	pthread_mutex_lock(&runtime->heap->lock);
	type = describe(runtime, key);
	pthread_mutex_unlock(&runtime->heap->lock);
	return type;
}

struct type *heap_type(struct heap *heap, u64 key)
{
	return runtime_type(&heap->runtime, key);
}

const char *type_name(struct heap *heap, struct type *type)
{
	struct strbuf name = {};

	if (type->name)
		return type->name;
	if (heap->types.depth == MAX_TYPE_DEPTH)
		return "...";
	type->name = "..."; /* for a type that is named after itself */
	heap->types.depth++;
	type->runtime->ops->name_type(heap, type, &name);
	heap->types.depth--;
	if (name.len > MAX_NAME_BYTES) {
		name.len = MAX_NAME_BYTES;
		strbuf_puts(&name, "...");
	}
	type->name = strbuf_keep(&name, &heap->arena);
	return type->name;
}

static int compare_fields(const void *a, const void *b)
{
	const struct field *x = a, *y = b;

	return x->offset != y->offset ? COMPARE(x->offset, y->offset) : strcmp(x->name, y->name);
}

struct type *type_detail(struct heap *heap, struct type *type)
{
	if (type->detailed || heap->types.depth == MAX_TYPE_DEPTH)
		return type;
	type->detailed = true;
	heap->types.depth++;
	type->runtime->ops->detail_type(heap, type);
	/* A damaged line of ancestors may lead back here. No other line has a loop. */
	for (const struct type *up = type->parent; up && type->parent; up = up->parent)
		if (up == type)
			type->parent = NULL;
	if (type->parent) {
		type_detail(heap, type->parent);
		vec_for_each(field, &type->parent->fields) {
			vec_push(&type->fields, *field);
			vec_last(&type->fields).offset += type->inherited_offset;
		}
	}
	heap->types.depth--;
	vec_sort(&type->fields, compare_fields);
	return type;
}

void type_add_field(struct heap *heap, struct type *type, const char *name, u32 offset,
		    enum field_kind kind, struct type *inline_type)
{
	struct field field = { arena_strdup(&heap->arena, name), offset, kind, inline_type, type };

	vec_push(&type->fields, field);
}
