/*
 * The JVM keeps its own references to objects in a few OopStorages. It exports none of their
 * fields, but they have been laid out alike from JDK 11 to 25, and each block names its owner.
 */
#include "plugins/runtimes/hotspot/jvm.h"

#define STORAGE_NAME   0
#define STORAGE_BLOCKS 8
#define BLOCKS_COUNT   8
#define BLOCKS_FIRST   24

#define STRING_TABLE_STORAGE 24

#define MAX_STORAGES 64
#define MAX_BLOCKS   (1u << 24)

struct block {
	u64 slots[64];
	u64 in_use; /* a bit for each slot */
	u64 owner;
};

bool storage_name(struct jvm *jvm, u64 storage, char *name, size_t size)
{
	struct reader r = { .target = jvm->heap->target };

	return target_read_string(r.target, read_u64(&r, storage + STORAGE_NAME), name, size);
}

/* The storage that the pointer at @cell leads to, or 0. */
static u64 storage_at(struct jvm *jvm, u64 cell)
{
	struct reader r = { .target = jvm->heap->target };
	u64 storage = read_u64(&r, cell), blocks = read_u64(&r, storage + STORAGE_BLOCKS);
	char name[64];

	if (read_u64(&r, blocks + BLOCKS_COUNT) &&
	    read_u64(&r, read_u64(&r, blocks + BLOCKS_FIRST) + offsetof(struct block, owner)) !=
		    storage)
		return 0;
	if (r.failed || !storage_name(jvm, storage, name, sizeof(name)) || *name < 'A' ||
	    *name > 'Z')
		return 0;
	return storage;
}

static void add_storage(struct jvm *jvm, u64 storage)
{
	vec_for_each(known, &jvm->storages)
		if (*known == storage)
			return;
	vec_push(&jvm->storages, storage);
}

/*
 * The array of all storages is not exported. Find it by searching for the pointer to JNI's storage.
 */
static bool find_in_array(struct jvm *jvm)
{
	const size_t fewest = 8;
	struct peek p = jvm_peek(jvm);
	u64 known = peek_u64(&p, STATIC, "JNIHandles::_global_handles");
	u64 hit = 0;

	for (u32 i = 0; known && jvm->storages.len < fewest && i < MAX_STORAGES; i++) {
		u64 first;

		jvm->storages.len = 0;
		hit = jvm_search_data(jvm, hit + 1, &known, sizeof(known));
		if (!hit)
			break;
		for (first = hit;
		     hit - first < MAX_STORAGES * WORD && storage_at(jvm, first - WORD);)
			first -= WORD;
		for (u64 j = 0; j < MAX_STORAGES && storage_at(jvm, first + j * WORD); j++)
			add_storage(jvm, storage_at(jvm, first + j * WORD));
	}
	return jvm->storages.len >= fewest;
}

static bool is_string_table(struct jvm *jvm, u64 storage)
{
	char name[64];

	return storage_name(jvm, storage, name, sizeof(name)) &&
	       !strcasecmp(name, "StringTable Weak");
}

/* On JDK 11 one of the JVM's variables leads to the StringTable, which has its storage. */
static u64 find_string_table(struct jvm *jvm)
{
	struct range rest = jvm_data(jvm);
	struct cursor words;

	rest.start = ALIGN(rest.start, WORD);
	while ((words = target_next_dumped(jvm->heap->target, &rest)).len) {
		while (cursor_left(&words) >= WORD) {
			u64 cell = cursor_u64(&words) + STRING_TABLE_STORAGE;
			u64 storage = target_dumped(jvm->heap->target, cell, WORD).len
					      ? storage_at(jvm, cell)
					      : 0;

			if (storage && is_string_table(jvm, storage))
				return storage;
		}
	}
	return 0;
}

bool jvm_find_storages(struct jvm *jvm)
{
	struct peek p = jvm_peek(jvm);

	if (!is_jdk_11(jvm))
		return find_in_array(jvm);
	add_storage(jvm, peek_u64(&p, STATIC, "JNIHandles::_global_handles"));
	add_storage(jvm, peek_u64(&p, STATIC, "JNIHandles::_weak_global_handles"));
	return !p.mem.failed;
}

bool storage_for_each(struct jvm *jvm, u64 storage, storage_visitor *visit, void *context)
{
	struct reader r = { .target = jvm->heap->target };
	u64 blocks = read_u64(&r, storage + STORAGE_BLOCKS);
	u64 count = read_u64(&r, blocks + BLOCKS_COUNT);
	struct block block;

	for (u64 i = 0; i < count; i++) {
		u64 address = read_u64(&r, blocks + BLOCKS_FIRST + i * WORD);

		if (i == MAX_BLOCKS || !target_read(r.target, address, &block, sizeof(block)) ||
		    block.owner != storage)
			return false;
		for (u64 slot = 0; slot < ARRAY_SIZE(block.slots); slot++) {
			u64 value = block.in_use & BIT(slot)
					    ? jvm_handle_ref(jvm, block.slots[slot])
					    : 0;

			if (value)
				visit(jvm, context, value);
		}
	}
	return !r.failed;
}

static void add_interned(struct jvm *jvm, void *context, u64 value)
{
	vec_push((struct u64_vec *)context, value);
}

/* Append the elements of @array. False if one of them is no string. */
static bool add_strings(const struct heap *heap, const struct object *array,
			struct u64_vec *strings)
{
	struct object element;

	for (u32 i = 0; i < array->length; i++) {
		if (!object_get_element(heap, array, i, &element))
			continue;
		if (!(element.type->flags & TYPE_STRING))
			return false;
		vec_push(strings, element.address);
	}
	return true;
}

/*
 * The strings that the CDS archive brought are in no storage. From JDK 21 on, the JVM holds an
 * array of them, or of arrays of them, and no other array that is all strings.
 */
static void add_archived(struct jvm *jvm, void *context, u64 value)
{
	const struct heap *heap = jvm->heap;
	struct u64_vec *strings = context;
	size_t before = strings->len;
	struct object array, part;

	if (!object_at(heap, value, &array) || !array.type->nr_elem_refs ||
	    add_strings(heap, &array, strings))
		return;
	strings->len = before;
	for (u32 i = 0; i < array.length; i++) {
		if (!object_get_element(heap, &array, i, &part) || !part.type->nr_elem_refs ||
		    strings->len > heap->objects.count || !add_strings(heap, &part, strings)) {
			strings->len = before;
			return;
		}
	}
}

/* Before JDK 21, the archived strings have regions of their own. */
static void add_closed_archive(const struct heap *heap, struct u64_vec *strings)
{
	struct object object;

	vec_for_each(region, &heap->objects.regions) {
		if (!(heap->objects.spaces.items[region->space].flags & SPACE_IMMORTAL))
			continue;
		for_each_object_in(object, objects_in_region(heap, region, ALL_OBJECTS))
			if (object.type->flags & TYPE_STRING)
				vec_push(strings, object.address);
	}
}

bool jvm_list_interned(struct heap *heap, struct u64_vec *strings)
{
	struct jvm *jvm = heap->runtime.private;
	bool found = false;
	char name[64];

	if (!jvm_find_storages(jvm))
		return false;
	if (is_jdk_11(jvm))
		found = storage_for_each(jvm, find_string_table(jvm), add_interned, strings);
	vec_for_each(storage, &jvm->storages) {
		if (!storage_name(jvm, *storage, name, sizeof(name)))
			return false;
		if (is_string_table(jvm, *storage))
			found = storage_for_each(jvm, *storage, add_interned, strings);
		if (!strcmp(name, "VM Global") &&
		    !storage_for_each(jvm, *storage, add_archived, strings))
			return false;
	}
	add_closed_archive(heap, strings);
	return found;
}
