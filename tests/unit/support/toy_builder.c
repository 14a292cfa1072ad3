#include "tests/unit/support/toy_builder.h"

#include <assert.h>

#include "inspector/graph/graph.h"

#define FIRST_CLASS_KEY UINT64_C(0x100000)

/* Each field takes one word. */
struct toy_field {
	const char *name; /* not terminated */
	size_t length;
	u32 offset;
	bool is_number;
};

/* Go from @field, which is zeroed at first, to the next of @class. False after the last. */
static bool next_field(const struct toy_class *class, struct toy_field *field)
{
	const char *name = field->name ? field->name + field->length : class->fields;

	name += strspn(name, " ");
	field->is_number = *name == '#';
	field->name = name + field->is_number;
	field->length = strcspn(field->name, " ");
	field->offset = field->offset ? field->offset + sizeof(u64) : TOY_HEADER_BYTES;
	return field->length;
}

static u32 instance_size(const struct toy_class *class)
{
	struct toy_field field = {};
	u32 size = TOY_HEADER_BYTES;

	while (next_field(class, &field))
		size += sizeof(u64);
	return size;
}

u32 toy_class(struct toy *toy, const char *name, const char *fields)
{
	vec_push(&toy->classes, (struct toy_class){ name, fields });
	return toy->classes.len - 1;
}

static u32 allocate(struct toy *toy, u32 class, u64 size, u32 length)
{
	u64 header[] = { FIRST_CLASS_KEY + class, length };
	u32 object = toy->count++;

	toy->address = xrealloc(toy->address, toy->count + 1, sizeof(*toy->address));
	toy->address[object] = TOY_BASE + toy->dumped;
	toy->address[object + 1] = toy->address[object] + size;
	toy->dumped += size;
	toy->memory = xrealloc(toy->memory, toy->dumped, 1);
	memset(toy_data(toy, object), 0, size);
	memcpy(toy_data(toy, object), header, sizeof(header));
	return object;
}

u32 toy_new(struct toy *toy, u32 class)
{
	return allocate(toy, class, instance_size(&toy->classes.items[class]), 0);
}

u32 toy_new_array(struct toy *toy, const char *type, u32 length)
{
	u32 class = 0;

	while (class < toy->classes.len && strcmp(toy->classes.items[class].name, type) != 0)
		class ++;
	if (class == toy->classes.len)
		toy_class(toy, type, NULL);
	return allocate(toy, class, TOY_HEADER_BYTES + length * sizeof(u64), length);
}

static void store(struct toy *toy, u32 object, u64 offset, u64 value)
{
	assert(offset < toy_size(toy, object));
	memcpy(toy_data(toy, object) + offset, &value, sizeof(value));
}

/* Beyond the object if it has no such field. */
static u32 offset_of(const struct toy *toy, u32 object, const char *name)
{
	u64 class = load64(toy_data(toy, object)) - FIRST_CLASS_KEY;
	struct toy_field field = {};

	while (next_field(&toy->classes.items[class], &field))
		if (field.length == strlen(name) && starts_with(field.name, name))
			break;
	return field.offset;
}

void toy_set(struct toy *toy, u32 object, const char *field, u32 target)
{
	store(toy, object, offset_of(toy, object, field), toy->address[target]);
}

void toy_set_number(struct toy *toy, u32 object, const char *field, s64 value)
{
	store(toy, object, offset_of(toy, object, field), value);
}

void toy_set_element(struct toy *toy, u32 array, u32 index, u32 target)
{
	store(toy, array, TOY_HEADER_BYTES + index * sizeof(u64), toy->address[target]);
}

void toy_hidden_static(struct toy *toy, u32 keeper, u32 class, const char *field, u32 object)
{
	struct root root = { .kind = ROOT_STATIC, .form = FORM_FIELD, .variable = field };

	vec_push(&toy->named_roots, (struct toy_named_root){ root, object, class, keeper });
}

void toy_static(struct toy *toy, u32 class, const char *field, u32 object)
{
	toy_hidden_static(toy, TOY_NONE, class, field, object);
}

void toy_named_root(struct toy *toy, struct root root, u32 object)
{
	vec_push(&toy->named_roots, (struct toy_named_root){ root, object, TOY_NONE, TOY_NONE });
}

u32 toy_node(const struct toy *toy, u32 object)
{
	struct object found;

	if (!object_at(toy->heap, toy->address[object], &found))
		return NO_NODE;
	return graph_find(toy->heap->analysis.graph, found.pos);
}

const struct toy_class *toy_class_of(const struct toy *toy, const struct type *type)
{
	u64 class = type->key - FIRST_CLASS_KEY;

	return class < toy->classes.len ? &toy->classes.items[class] : NULL;
}

void toy_describe_class(struct heap *heap, const struct toy_class *class, struct type *type)
{
	struct toy_field field = {};
	struct ref_run *runs;

	type->base_size = instance_size(class);
	type->refs = runs =
		arena_alloc(&heap->arena, type->base_size / sizeof(u64) * sizeof(*runs));
	while (next_field(class, &field))
		if (!field.is_number)
			runs[type->nr_refs++] = (struct ref_run){ field.offset, 1 };
}

void toy_detail_class(struct heap *heap, const struct toy_class *class, struct type *type)
{
	struct toy_field field = {};

	while (next_field(class, &field))
		type_add_field(heap, type,
			       arena_printf(&heap->arena, "%.*s", (int)field.length, field.name),
			       field.offset, field.is_number ? FIELD_S64 : FIELD_REF, NULL);
}

void toy_add_named_roots(struct heap *heap, const struct toy *toy)
{
	vec_for_each(named, &toy->named_roots) {
		u64 target = toy->address[named->object];
		struct root root = named->root;

		if (named->class != TOY_NONE)
			root.declarer = heap_type(heap, FIRST_CLASS_KEY + named->class);
		if (named->keeper == TOY_NONE)
			heap_add_hold(heap, heap_add_root(heap, &root), target, 0, 0);
		else
			heap_add_edge(heap, toy->address[named->keeper], target, 0,
				      (struct edge){ EDGE_STATIC, root.declarer, root.variable });
	}
}
