/* The table of types, filled from the runtime as keys are met. */
#include "inspector/heap/scan.h"

#define MAX_TYPE_DEPTH 64
#define MAX_NON_TYPES  (1u << 20)
#define MAX_NAME_BYTES 4096

static bool runs_fit(const struct heap *heap, const struct ref_run *runs, u32 count, u64 size)
{
	u64 slots = 0;

	for (u32 i = 0; i < count; i++) {
		slots += runs[i].count;
		if (runs[i].offset + (u64)runs[i].count * ref_size(heap->encoding.refs) > size)
			return false;
	}
	return slots <= size;
}

/* The hot loops trust a layout, so nothing in it may lead outside an instance. */
static bool layout_is_sound(const struct heap *heap, struct type *type)
{
	u64 fixed = ALIGN((u64)type->base_size, heap->encoding.alignment);

	if (!type->elem_size)
		type->length_offset = type->nr_elem_refs = 0;
	if (!type->elem_stride)
		type->elem_stride = type->elem_size;
	if (!runs_fit(heap, type->elem_refs, type->nr_elem_refs, type->elem_stride))
		return false;
	if (heap_has_records(heap))
		return true;
	if (type->elem_size &&
	    (type->length_offset + UINT64_C(4) > fixed || type->elem_offset > type->base_size ||
	     type->elem_stride != type->elem_size))
		return false;
	return fixed >= heap->encoding.key_offset + 8 &&
	       runs_fit(heap, type->refs, type->nr_refs, fixed);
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

/* A sparse table makes the first probe nearly always the right one. */
static void table_add(struct heap *heap, struct type *type)
{
	u32 log2 = 64 - heap->type_table->shift;
	struct type_table *table;

	type->id = heap->types.len;
	vec_push(&heap->types, type);
	if (heap->types.len <= BIT(log2) / 4) {
		table_insert(heap->type_table, type);
		return;
	}
	table = arena_alloc(&heap->arena,
			    sizeof(*table) + (sizeof(struct type_slot) << (log2 + 1)));
	table->shift = 63 - log2;
	vec_for_each(known, &heap->types)
		table_insert(table, *known);
	__atomic_store_n(&heap->type_table, table, __ATOMIC_RELEASE);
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

static struct type *describe(struct heap *heap, u64 key)
{
	const struct type_slot *slot = type_lookup(heap, key);
	struct type draft = { .key = key }, *type;
	bool sound;

	if (slot)
		return slot->type;
	if (key == UINT64_MAX || hashmap_find(&heap->non_types, key) ||
	    heap->type_depth == MAX_TYPE_DEPTH)
		return NULL;
	if (heap->types.len >= MAX_TYPES - MAX_TYPE_DEPTH) {
		heap_lacks(heap, LACKS_OBJECTS, "the heap has more than the limit of %s types",
			   format_count(MAX_TYPES).text);
		return NULL;
	}
	heap->type_depth++;
	sound = heap->ops->describe_type(heap, &draft) && layout_is_sound(heap, &draft);
	heap->type_depth--;
	/* A damaged type may have asked for itself. */
	slot = type_lookup(heap, key);
	if (slot)
		return slot->type;
	if (!sound) {
		if (heap->non_types.len < MAX_NON_TYPES)
			hashmap_slot(&heap->non_types, key);
		return NULL;
	}
	draft.refs = keep_runs(heap, draft.refs, draft.nr_refs);
	draft.elem_refs = keep_runs(heap, draft.elem_refs, draft.nr_elem_refs);
	type = arena_copy(&heap->arena, &draft, sizeof(draft));
	table_add(heap, type);
	return type;
}

struct type *heap_type(struct heap *heap, u64 key)
{
	const struct type_slot *slot = type_lookup(heap, key);
	struct type *type;

	if (slot)
		return slot->type;
	pthread_mutex_lock(&heap->lock);
	type = describe(heap, key);
	pthread_mutex_unlock(&heap->lock);
	return type;
}

void types_free(struct heap *heap)
{
	vec_for_each(type, &heap->types)
		vec_free(&(*type)->fields);
	vec_free(&heap->types);
	hashmap_free(&heap->non_types);
}

const char *type_name(struct heap *heap, struct type *type)
{
	struct strbuf name = {};

	if (type->name)
		return type->name;
	if (heap->type_depth == MAX_TYPE_DEPTH)
		return "...";
	type->name = "..."; /* for a type that is named after itself */
	heap->type_depth++;
	heap->ops->name_type(heap, type, &name);
	heap->type_depth--;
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
	if (type->detailed || heap->type_depth == MAX_TYPE_DEPTH)
		return type;
	type->detailed = true;
	heap->type_depth++;
	heap->ops->detail_type(heap, type);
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
	heap->type_depth--;
	vec_sort(&type->fields, compare_fields);
	return type;
}

void type_add_field(struct heap *heap, struct type *type, const char *name, u32 offset,
		    enum field_kind kind, struct type *inline_type)
{
	struct field field = { arena_strdup(&heap->arena, name), offset, kind, inline_type, type };

	vec_push(&type->fields, field);
}

bool type_is(struct heap *heap, struct type *type, const char *name)
{
	size_t len = strlen(name);

	for (; type; type = type_detail(heap, type)->parent) {
		const char *own = type_name(heap, type);

		if (!strncmp(own, name, len) &&
		    (!own[len] || (own[len] == '<' && ends_with(own, ">"))))
			return true;
	}
	return false;
}
