/*
 * Method tables. They are built from declarations, names and all, in anonymous memory: a kernel
 * core leaves out the read-only data where the declarations' strings lie.
 */
#include <stdio.h>

#include "runtime/internal.h"

#define MAX_NESTING	 64 /* of parents and inline structs */
#define MAX_NAME	 256
#define FIELD_KIND(name) ((int)TN_FIELD_##name == (int)TND_##name)

_Static_assert(FIELD_KIND(REF) && FIELD_KIND(BOOL) && FIELD_KIND(SIGNED) && FIELD_KIND(UNSIGNED) &&
		       FIELD_KIND(FLOAT) && FIELD_KIND(RAW) && FIELD_KIND(LENGTH) &&
		       FIELD_KIND(TAIL) && (int)TN_KIND_STRING == (int)TND_STRING,
	       "declared kinds are stored as they are");

#define NUMBER_TYPE(variable, ctype, name, kind) \
	TN_STRUCT(variable, ctype, name, TN_FIELDS({ "", 0, sizeof(ctype), kind, NULL }))

TN_CLASS(tn_object_type, struct tn_object, "Tenure.Object");
TN_TYPE_(tn_string_type, TN_KIND_STRING, TND_TEXT_OFFSET + sizeof(uint16_t), "Tenure.String", );
NUMBER_TYPE(tn_byte_type, uint8_t, "Tenure.Byte", TN_FIELD_UNSIGNED);
NUMBER_TYPE(tn_int32_type, int32_t, "Tenure.Int32", TN_FIELD_SIGNED);
NUMBER_TYPE(tn_int64_type, int64_t, "Tenure.Int64", TN_FIELD_SIGNED);
NUMBER_TYPE(tn_double_type, double, "Tenure.Double", TN_FIELD_FLOAT);

static struct tn_method_table *build(struct heap *heap, struct tn_type *type, unsigned int depth);
static struct tn_method_table *build_array(struct heap *heap, struct tn_type *type);

static void *table_memory(struct heap *heap, size_t size)
{
	void *memory = tn_arena_push(&heap->tables, ALIGN_UP(size, WORD));

	if (!memory)
		tn_die("out of memory for method tables");
	PUBLISH(tn_descriptor.tables_end, (uintptr_t)heap->tables.base + heap->tables.used);
	return memory;
}

static const char *join(struct heap *heap, const char *a, const char *b, const char *c)
{
	char *text = table_memory(heap, strlen(a) + strlen(b) + strlen(c) + 1);

	stpcpy(stpcpy(stpcpy(text, a), b), c);
	return text;
}

/* The size of one item. A field that is a C array of references or structs has several items. */
static size_t item_size(const struct tn_field *field)
{
	if (field->kind == TN_FIELD_STRUCT)
		return field->type->size;
	return field->kind == TN_FIELD_REF ? WORD : field->size;
}

/* Where the type's own fields begin. */
static size_t own_start(const struct tn_type *type)
{
	if (type->parent)
		return type->parent->size;
	return type->kind == TN_KIND_CLASS ? sizeof(struct tn_object) : 0;
}

/* Checks the declared fields, and counts them as they will be once flattened. */
static size_t count_fields(struct heap *heap, const struct tn_type *type, unsigned int depth)
{
	size_t count = 0;

	for (size_t i = 0; i < type->field_count; i++) {
		const struct tn_field *field = &type->fields[i];
		size_t each = 1;

		if (field->kind == TN_FIELD_STRUCT) {
			if (!field->type || field->type->kind != TN_KIND_STRUCT)
				tn_die("%s.%s: TN_INLINE needs a TN_STRUCT", type->name,
				       field->name);
			each = build(heap, field->type, depth + 1)->stored.field_count;
		}
		if (field->offset < own_start(type))
			tn_die("%s.%s overlaps the header or the parent, which must come first",
			       type->name, field->name);
		if (!field->size || field->size % item_size(field))
			tn_die("%s.%s has a size that does not fit its TN_REF, TN_INLINE or other macro",
			       type->name, field->name);
		count += each * (field->size / item_size(field));
	}
	return count;
}

/* The end of a declared field that overlaps the word at @offset, or 0. */
static size_t covered_to(const struct tn_type *type, size_t offset)
{
	for (const struct tn_field *f = type->fields; f < type->fields + type->field_count; f++)
		if (f->offset < offset + WORD && offset < f->offset + f->size)
			return f->offset + f->size;
	return 0;
}

/* Padding never takes a whole word, so such a word is a member that may be a reference. */
static void check_gaps(const struct tn_type *type)
{
	size_t offset = ALIGN_UP(own_start(type), WORD);

	/* A struct of another size is not aligned as a pointer is. */
	if (type->kind > TN_KIND_STRUCT || (type->kind == TN_KIND_STRUCT && type->size % WORD))
		return;
	while (offset + WORD <= type->size) {
		size_t end = covered_to(type, offset);

		if (!end)
			tn_die("%s has no field for the 8 bytes at offset %zu; declare a reference with TN_REF, and anything else with TN_FIELD or TN_RAW",
			       type->name, offset);
		offset = ALIGN_UP(end, WORD);
	}
}

static struct tnd_field *flatten(struct heap *heap, const struct tn_field *field,
				 struct tnd_field *out)
{
	size_t size = item_size(field);

	for (size_t at = 0; at < field->size; at += size) {
		const struct tnd_table *inner;
		char name[MAX_NAME];

		snprintf(name, sizeof(name), size < field->size ? "%s[%zu]" : "%s", field->name,
			 at / size);
		if (field->kind != TN_FIELD_STRUCT) {
			*out++ = (struct tnd_field){ join(heap, name, "", ""), field->offset + at,
						     size, field->kind };
			continue;
		}
		inner = &field->type->table->stored;
		for (uint32_t i = 0; i < inner->field_count; i++, out++) {
			*out = inner->fields[i];
			out->name = join(heap, name, *out->name ? "." : "", out->name);
			out->offset += field->offset + at;
		}
	}
	return out;
}

static void add_fields(struct heap *heap, struct tnd_table *table, const struct tn_type *type,
		       unsigned int depth)
{
	size_t inherited = table->field_count, count = inherited + count_fields(heap, type, depth);
	struct tnd_field *fields = table_memory(heap, count * sizeof(*fields));
	struct tnd_field *next = fields + inherited;

	for (size_t i = 0; i < inherited; i++)
		fields[i] = table->fields[i];
	for (size_t i = 0; i < type->field_count; i++)
		next = flatten(heap, &type->fields[i], next);
	table->fields = fields;
	table->field_count = count;
}

/* The collector trusts every reference field, so no other field may overlap one. */
static void check_reference(const struct tnd_table *table, const struct tnd_field *ref)
{
	if (ref->offset % WORD || (table->kind == TND_STRUCT && table->base_size % WORD))
		tn_die("%s.%s is not aligned to 8 bytes", table->name, ref->name);
	for (const struct tnd_field *f = table->fields; f < table->fields + table->field_count; f++)
		if (f != ref && f->offset < ref->offset + WORD && ref->offset < f->offset + f->size)
			tn_die("%s.%s overlaps %s", table->name, ref->name, f->name);
}

static void list_references(struct heap *heap, struct tn_method_table *table)
{
	const struct tnd_table *stored = &table->stored;
	uint32_t *refs = table_memory(heap, stored->field_count * sizeof(*refs));

	table->refs = refs;
	table->ref_count = 0;
	table->ref_map =
		stored->kind == TND_CLASS && stored->base_size <= 64 * WORD && !table->elements;
	for (uint32_t i = 0; i < stored->field_count; i++) {
		const struct tnd_field *field = &stored->fields[i];

		if (field->kind != TND_REF)
			continue;
		check_reference(stored, field);
		refs[table->ref_count++] = field->offset;
		if (table->ref_map)
			table->ref_map |= 1UL << field->offset / WORD;
	}
}

/* The elements of a tail are described by the table of an array. */
static void describe_tail(struct heap *heap, struct tn_method_table *table,
			  const struct tn_type *type, const struct tn_field *tail)
{
	if (type->kind != TN_KIND_CLASS || !tail->type || table->elements)
		tn_die("%s.%s: only a class can have a tail, and only one", type->name, tail->name);
	/* Not the declared class, which may be the one that is being built. */
	table->elements = build_array(heap, tail->type->kind == TN_KIND_STRUCT ? tail->type
									       : &tn_object_type);
	table->stored.element = table->elements;
	if (table->elements->stored.component_size != tail->size ||
	    (table->elements->ref_count && tail->offset % WORD))
		tn_die("%s.%s has the wrong size or alignment for elements of %s", type->name,
		       tail->name, tail->type->name);
}

/* A tail may also be inherited, by a class that adds no field. */
static void add_tail(struct heap *heap, struct tn_method_table *table, const struct tn_type *type)
{
	struct tnd_table *stored = &table->stored;
	const struct tnd_field *end = stored->fields + stored->field_count;

	for (size_t i = 0; i < type->field_count; i++)
		if (type->fields[i].kind == TN_FIELD_TAIL)
			describe_tail(heap, table, type, &type->fields[i]);
	for (const struct tnd_field *f = stored->fields; f < end; f++) {
		if (f->kind == TND_LENGTH && f->size != sizeof(uint32_t))
			tn_die("%s.%s: the length of a tail must be a uint32_t", type->name,
			       f->name);
		if (f->kind == TND_LENGTH)
			table->length_offset = f->offset;
		if (f->kind == TND_TAIL) {
			stored->base_size = f->offset;
			stored->component_size = f->size;
		}
	}
	for (const struct tnd_field *f = stored->fields; table->elements && f < end; f++)
		if (f->kind != TND_TAIL && f->offset + f->size > stored->base_size)
			tn_die("%s.%s comes after the TN_TAIL member, which must be last",
			       type->name, f->name);
}

static struct tn_method_table *new_table(struct heap *heap)
{
	struct tn_method_table *table = table_memory(heap, sizeof(*table));

	table->length_offset = TND_LENGTH_OFFSET;
	return table;
}

static void add_slots(struct heap *heap, struct tnd_table *table, const struct tn_type *type)
{
	size_t count = MAX(table->slot_count, type->slot_count);
	tn_method *slots = table_memory(heap, count * sizeof(*slots));

	if (table->slot_count)
		memcpy(slots, table->slots, table->slot_count * sizeof(*slots));
	for (size_t i = 0; i < type->slot_count; i++)
		if (type->slots[i])
			slots[i] = type->slots[i];
	table->slots = slots;
	table->slot_count = count;
}

static const struct tnd_interface *find_interface(const struct tnd_table *table,
						  const struct tn_method_table *interface)
{
	for (uint32_t i = 0; i < table->interface_count; i++)
		if (table->interfaces[i].table == interface)
			return &table->interfaces[i];
	return NULL;
}

static void add_interfaces(struct heap *heap, struct tnd_table *table, const struct tn_type *type,
			   unsigned int depth)
{
	struct tnd_interface *list = table_memory(
		heap, (table->interface_count + type->interface_count) * sizeof(*list));

	for (uint32_t i = 0; i < table->interface_count; i++)
		list[i] = table->interfaces[i];
	table->interfaces = list;
	for (size_t i = 0; i < type->interface_count; i++) {
		const struct tn_implementation *own = &type->interfaces[i];
		const struct tn_method_table *interface = build(heap, own->interface, depth + 1);
		const struct tnd_interface *old = find_interface(table, interface);

		if (interface->stored.kind != TND_INTERFACE)
			tn_die("%s: %s is not an interface", type->name, own->interface->name);
		list[old ? old - list : table->interface_count++] =
			(struct tnd_interface){ interface, own->methods };
	}
}

static void inherit(struct heap *heap, struct tn_method_table *table, struct tn_type *type,
		    unsigned int depth)
{
	struct tn_type *parent = type->parent ? type->parent : &tn_object_type;

	if (type == &tn_object_type || type->kind == TN_KIND_STRUCT ||
	    type->kind == TN_KIND_INTERFACE)
		return;
	if (parent->kind != TN_KIND_CLASS || parent->size > type->size)
		tn_die("%s cannot derive from %s", type->name, parent->name);
	*table = *build(heap, parent, depth + 1);
	table->stored.parent = parent->table;
}

static struct tn_method_table *build(struct heap *heap, struct tn_type *type, unsigned int depth)
{
	struct tn_method_table *table = type->table;
	struct tnd_table *stored;

	if (table)
		return table;
	if (!type->name)
		tn_die("a type is used before its initializer has run; in C++, check the order of static initializers");
	if (depth > MAX_NESTING || type->size > INT32_MAX)
		tn_die("%s is too large, is nested too deeply, or contains or derives from itself",
		       type->name);
	table = new_table(heap);
	stored = &table->stored;
	inherit(heap, table, type, depth);
	stored->name = join(heap, type->name, "", "");
	stored->kind = type->kind;
	stored->base_size = type->size;
	if (type->kind == TN_KIND_CLASS)
		stored->base_size = MAX(ALIGN_UP(type->size, WORD), MIN_OBJECT);
	if (type->kind == TN_KIND_STRING)
		stored->component_size = sizeof(uint16_t);
	if (type->finalizer)
		stored->finalizer = (uintptr_t)type->finalizer;
	if (type->dispose)
		table->dispose = type->dispose;
	add_fields(heap, stored, type, depth);
	add_tail(heap, table, type);
	add_slots(heap, stored, type);
	add_interfaces(heap, stored, type, depth);
	list_references(heap, table);
	check_gaps(type);
	PUBLISH(type->table, table);
	if (type->kind == TN_KIND_CLASS && !stored->finalizer && !table->elements &&
	    stored->base_size < LARGE_OBJECT)
		PUBLISH(type->inline_size, stored->base_size);
	return table;
}

static struct tn_method_table *build_array(struct heap *heap, struct tn_type *type)
{
	const struct tn_method_table *element = build(heap, type, 0);
	struct tn_method_table *table = new_table(heap);

	table->elements = table;
	table->stored = (struct tnd_table){
		.base_size = TND_ELEMENTS_OFFSET,
		.component_size = element->stored.base_size,
		.kind = TND_ARRAY,
		.field_count = element->stored.field_count,
		.fields = element->stored.fields,
		.name = join(heap, type->name, "[]", ""),
		.parent = build(heap, &tn_object_type, 0),
		.element = element,
	};
	if (type->kind != TN_KIND_STRUCT) {
		struct tnd_field *field = table_memory(heap, sizeof(*field));

		*field = (struct tnd_field){ join(heap, "", "", ""), 0, WORD, TND_REF };
		table->stored.fields = field;
		table->stored.field_count = 1;
		table->stored.component_size = WORD;
	}
	list_references(heap, table);
	return table;
}

static const struct tn_method_table *build_hole(struct heap *heap, size_t base, size_t component)
{
	struct tn_method_table *table = new_table(heap);

	table->stored = (struct tnd_table){ .base_size = base,
					    .component_size = component,
					    .kind = TND_HOLE,
					    .name = join(heap, "Free", "", "") };
	return table;
}

int tn_types_init(struct heap *heap)
{
	if (tn_arena_ensure(&heap->tables, PAGE))
		return -ENOMEM;
	heap->hole_table = build_hole(heap, sizeof(struct hole), WORD);
	heap->word_table = build_hole(heap, WORD, 0);
	return 0;
}

const struct tn_method_table *tn_table(struct tn_type *type)
{
	if (unlikely(!__atomic_load_n(&type->table, __ATOMIC_ACQUIRE))) {
		struct heap *heap = tn_lock();

		build(heap, type, 0);
		tn_unlock(heap);
	}
	return type->table;
}

const struct tn_method_table *tn_array_table(struct tn_type *element)
{
	if (unlikely(!__atomic_load_n(&element->array_table, __ATOMIC_ACQUIRE))) {
		struct heap *heap = tn_lock();

		if (!element->array_table)
			PUBLISH(element->array_table, build_array(heap, element));
		tn_unlock(heap);
	}
	return element->array_table;
}

bool tn_assignable(const struct tn_method_table *from, const struct tn_method_table *to)
{
	if (to->stored.kind == TND_INTERFACE)
		return find_interface(&from->stored, to);
	while (from && from != to)
		from = from->stored.parent;
	return from;
}

bool tn_is(const void *object, struct tn_type *type)
{
	return is_object(object) && tn_assignable(table_of(object), tn_table(type));
}

const void *tn_interface(const void *object, const struct tn_type *interface)
{
	const struct tnd_interface *found =
		is_object(object) ? find_interface(&table_of(object)->stored, interface->table)
				  : NULL;

	return found ? found->methods : NULL;
}

tn_method tn_slot(const void *object, size_t index)
{
	const struct tnd_table *table = tn_is_integer(object) ? NULL : &table_of(object)->stored;
	const tn_method *slots = table ? table->slots : NULL;

	if (!table || index >= table->slot_count || !slots[index])
		tn_die("%s has no method in slot %zu", tn_type_name(object), index);
	return slots[index];
}

const char *tn_type_name(const void *object)
{
	return tn_is_integer(object) ? "Tenure.Integer" : table_of(object)->stored.name;
}

size_t tn_size(const void *object)
{
	return tn_is_integer(object) ? 0 : size_of(object, table_of(object));
}

/* Never 0, which in a header means that the object has no hash yet. */
static uint32_t hash_of_number(uint64_t number)
{
	return (uint32_t)(scramble(number) >> 32) ?: 1;
}

uint32_t tn_hash(const void *object)
{
	static uint32_t hashed;
	uintptr_t header, with_hash;

	if (!is_object(object))
		return object ? hash_of_number((uintptr_t)object) : 0;
	header = __atomic_load_n(header_of(object), __ATOMIC_RELAXED);
	while (!(header >> 32)) {
		with_hash =
			header |
			(uintptr_t)hash_of_number(__atomic_add_fetch(&hashed, 2, __ATOMIC_RELAXED))
				<< 32;
		if (__atomic_compare_exchange_n(header_of(object), &header, with_hash, false,
						__ATOMIC_RELAXED, __ATOMIC_RELAXED))
			header = with_hash;
	}
	return header >> 32;
}
