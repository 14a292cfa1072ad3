/*
 * A virtual thread that is not running keeps its frames in a chain of StackChunks. They are laid
 * out as on a stack, but an interpreted frame's pointers have become distances in words.
 */
#include "plugins/runtimes/hotspot/code.h"

/* A cached call site, since many threads wait in the same place. */
struct site {
	u64 frame_size; /* 0 if interpreted */
	u32 nr_places;
	struct place places[];
};

struct chunk_walk {
	struct peek p;
	struct hashmap sites; /* by pc, or by the address of a bytecode */
	VEC(struct place) places;
};

static const struct site *add_site(struct chunk_walk *w, u64 key, const struct scope *scopes,
				   u32 count, u64 frame_size)
{
	struct site *site =
		arena_alloc(&w->p.jvm->heap->arena, sizeof(*site) + count * sizeof(struct place));

	site->frame_size = frame_size;
	site->nr_places = count;
	for (u32 i = 0; i < count; i++)
		site->places[i] = scope_place(w->p.jvm, &scopes[i]);
	*hashmap_pointer_slot(&w->sites, key) = site;
	return site;
}

static const struct site *find_site(struct chunk_walk *w, u64 sp, u64 own_sp, u64 fp)
{
	struct peek *p = &w->p;
	u64 pc = read_return_address(p, sp - WORD), key;
	void **known = hashmap_find_pointer(&w->sites, pc);
	struct scope scopes[MAX_PLACES];
	struct blob blob;

	if (!known && in_interpreter(p->jvm, pc)) {
		scopes[0] = interpreted_scope(p, fp);
		key = scopes[0].method + ((u64)scopes[0].bytecode << 48);
		known = hashmap_find_pointer(&w->sites, key);
		if (!known)
			return add_site(w, key, scopes, 1, 0);
	}
	if (known)
		return *known;
	if (!blob_find(p->jvm, pc, &blob) || !blob.frame_size)
		return NULL;
	key = blob_original_pc(p, &blob, pc, own_sp);
	return add_site(w, key, scopes, blob.method ? blob_scopes(p->jvm, &blob, key, scopes) : 0,
			blob.frame_size);
}

/* The words of the chunk's stack that hold frames. */
static bool chunk_extent(struct heap *heap, const struct object *chunk, s64 *sp, s64 *bottom)
{
	s64 size, arguments;

	if (!object_get_number(heap, chunk, "sp", sp) ||
	    !object_get_number(heap, chunk, "size", &size))
		return false;
	if (!object_get_number(heap, chunk, "bottom", bottom)) {
		object_get_number(heap, chunk, "argsize", &arguments);
		*bottom = size - arguments;
	}
	return *sp >= 0 && *bottom >= 0 && (u64)*bottom * WORD <= chunk->size;
}

static void add_chunk_frames(struct chunk_walk *w, const struct object *chunk)
{
	struct peek *p = &w->p;
	u64 stack = chunk->address + chunk->type->base_size, sp, own_sp, end;
	s64 locals_slot = p->jvm->processor->locals_slot, first, bottom;

	if (!chunk_extent(p->jvm->heap, chunk, &first, &bottom))
		return;
	sp = own_sp = stack + first * WORD;
	end = stack + bottom * WORD;
	for (p->mem.failed = false; sp < end && w->places.len < MAX_FRAMES;) {
		u64 fp = chunk_fp(p, sp), last = sp;
		const struct site *site = find_site(w, sp, own_sp, fp);

		if (!site || p->mem.failed)
			return;
		for (u32 i = 0; i < site->nr_places; i++)
			vec_push(&w->places, site->places[i]);
		if (site->frame_size) {
			sp = own_sp += site->frame_size;
		} else if (follow_distance(p, fp, frame_slot(fp, locals_slot)) + WORD < end) {
			sp = fp + 2 * WORD;
			own_sp = follow_distance(p, fp, frame_slot(fp, SLOT_SENDER_SP));
		}
		if (sp <= last)
			return;
	}
}

static void add_thread(struct chunk_walk *w, const struct object *thread, struct task_vec *tasks)
{
	struct heap *heap = w->p.jvm->heap;
	struct object link, chunk;
	bool more;

	if (object_get_object(heap, thread, "carrierThread", &link) ||
	    !object_get_object(heap, thread, "cont", &link))
		return;
	w->places.len = 0;
	more = object_get_object(heap, &link, "tail", &chunk);
	for (u64 left = more ? MIN(chunk.type->count, MAX_FRAMES) : 0; more && left; left--) {
		add_chunk_frames(w, &chunk);
		link = chunk;
		more = object_get_object(heap, &link, "parent", &chunk);
	}
	if (w->places.len)
		vec_push(tasks, (struct task){ thread->address,
					       arena_copy(&heap->arena, w->places.items,
							  w->places.len * sizeof(struct place)),
					       w->places.len });
}

void jvm_list_tasks(struct heap *heap, struct task_vec *tasks)
{
	struct chunk_walk w = { .p = jvm_peek(heap->runtime.private) };
	const struct type *virtual = NULL;
	struct object object;

	for_each_type(type, heap)
		if (!strcmp(type_name(heap, type), "java.lang.VirtualThread"))
			virtual = type;
	if (!virtual)
		return;
	for_each_object(object, heap, ALL_OBJECTS)
		if (object.type == virtual)
			add_thread(&w, &object, tasks);
	hashmap_free(&w.sites);
	vec_free(&w.places);
}
