/* The static fields of managed classes that hold a chunk's address as a number. */
#include "inspector/heap/classes.h"
#include "inspector/load/describe.h"
#include "inspector/native/internal.h"

static bool is_word(const struct static_field *field)
{
	return field->known && (field->kind == FIELD_S64 || field->kind == FIELD_U64 ||
				field->kind == FIELD_POINTER);
}

static u32 add_static_root(struct heap *heap, u64 key, const char *field)
{
	struct edge edge = { EDGE_STATIC, heap_type(heap, key), .name = field };
	struct strbuf name = {};
	u32 root;

	if (!edge.declarer) {
		heap->runtime.ops->classes->name_class(heap, key, &name);
		strbuf_printf(&name, ".%s", field);
		edge.name = strbuf_text(&name);
	}
	root = heap_add_static(heap, &edge, 0);
	heap->roots.list.items[root].flags |= ROOT_NATIVE;
	strbuf_free(&name);
	return root;
}

/* The chunk counts as owned, so that the memory in which the runtime keeps the field gets no credit. */
static void hold_by_static(struct heap *heap, u64 key, const struct static_field *field)
{
	enum aim aim;
	u64 pos = is_word(field) ? chunk_of_word(heap, field->bits, &aim) : NO_POS;

	if (pos == NO_POS || !is_near_start(heap, pos, field->bits))
		return;
	*chunk_place(heap, pos) |= CHUNK_CLAIMED | CHUNK_OWNED;
	heap->chunks->has_claims = true;
	heap_add_hold(heap, add_static_root(heap, key, field->name), field->bits, 0,
		      HOLD_INTERIOR | HOLD_STRAY | HOLD_OWNS);
}

void hold_by_statics(struct heap *heap)
{
	const struct class_ops *ops = heap->runtime.ops->classes;
	struct static_fields fields = {};
	struct u64_vec keys = {};

	if (!ops || !ops->list_classes || !ops->list_statics || !heap_is_in_place(heap))
		return;
	ops->list_classes(heap, &keys);
	vec_for_each(key, &keys) {
		fields.len = 0;
		ops->list_statics(heap, *key, &fields);
		vec_for_each(field, &fields)
			hold_by_static(heap, *key, field);
	}
	vec_free(&fields);
	vec_free(&keys);
}
