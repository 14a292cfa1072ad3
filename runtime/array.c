/* Arrays and spans, with checked access, and sorting. */
#include "runtime/internal.h"

struct tn_array *tn_new_array(struct tn_type *element, size_t length)
{
	return tn_allocate(tn_array_table(element), length);
}

static void check_range(const void *object, size_t start, size_t count)
{
	size_t length = length_of(object);

	if (unlikely(start > length || count > length - start))
		tn_die("index %zu (count %zu) is out of range for a %s of length %zu", start, count,
		       tn_type_name(object), length);
}

static const struct tn_method_table *array_table(const struct tn_array *array)
{
	const struct tn_method_table *table = table_of(array);

	if (unlikely(table->stored.kind != TND_ARRAY))
		tn_die("%s is not an array", table->stored.name);
	return table;
}

static void **references(const struct tn_array *array, size_t index, size_t count)
{
	if (unlikely(array_table(array)->stored.element->stored.kind == TND_STRUCT))
		tn_die("%s does not hold references; use TN_AT", tn_type_name(array));
	check_range(array, index, count);
	return (void **)array->elements + index;
}

void *tn_get(const struct tn_array *array, size_t index)
{
	return __atomic_load_n(references(array, index, 1), __ATOMIC_ACQUIRE);
}

void tn_set(struct tn_array *array, size_t index, const void *value)
{
	void **slot = references(array, index, 1);
	const struct tn_method_table *element = table_of(array)->stored.element;

	if (is_object(value)
		    ? table_of(value) != element && !tn_assignable(table_of(value), element)
		    : value && element != tn_object_type.table)
		tn_die("a %s cannot be stored in a %s", tn_type_name(value), tn_type_name(array));
	tn_write(slot, value);
}

void *tn_at(struct tn_array *array, size_t index, size_t element_size)
{
	if (unlikely(array_table(array)->stored.component_size != element_size))
		tn_die("the elements of %s are not %zu bytes long", tn_type_name(array),
		       element_size);
	check_range(array, index, 1);
	return array->elements + index * element_size;
}

static bool is_reference(const struct tn_method_table *table, size_t offset)
{
	for (uint32_t i = 0; i < table->ref_count; i++)
		if (table->refs[i] == offset)
			return true;
	return false;
}

/* Word by word, since a collection may come between any two instructions. */
static void copy_words(const struct tn_method_table *table, void **to, void *const *from,
		       size_t words)
{
	for (size_t n = 0; n < words; n++) {
		size_t i = to < from ? n : words - 1 - n;
		void *value = __atomic_load_n(&from[i], __ATOMIC_RELAXED);

		if (is_reference(table, i * WORD % table->stored.component_size))
			tn_write(&to[i], value);
		else
			to[i] = value;
	}
}

void tn_copy(struct tn_array *to, size_t to_index, const struct tn_array *from, size_t from_index,
	     size_t count)
{
	const struct tn_method_table *table = array_table(to);
	size_t size = table->stored.component_size;

	if (table_of(from) != table)
		tn_die("a %s cannot be copied into a %s", tn_type_name(from), table->stored.name);
	check_range(to, to_index, count);
	check_range(from, from_index, count);
	if (table->ref_count)
		copy_words(table, (void **)(to->elements + to_index * size),
			   (void *const *)(from->elements + from_index * size),
			   count * size / WORD);
	else
		memmove(to->elements + to_index * size, from->elements + from_index * size,
			count * size);
	tn_keep_alive(to);
	tn_keep_alive(from);
}

struct order {
	int (*compare)(const void *a, const void *b, void *arg);
	void *arg;
};

/* @to and @from start with the same contents. Sorts them into @to, using @from as scratch. */
static void merge_sort(void **to, void **from, size_t count, const struct order *order)
{
	size_t half = count / 2, left = 0, right = half;

	if (!half)
		return;
	merge_sort(from, to, half, order);
	merge_sort(from + half, to + half, count - half, order);
	for (size_t i = 0; i < count; i++) {
		bool takes_left =
			right == count ||
			(left < half && order->compare(from[left], from[right], order->arg) <= 0);

		tn_write(&to[i], from[takes_left ? left++ : right++]);
	}
}

/* Sorts in heap arrays, so that a collection during @compare updates the references. */
int tn_sort(struct tn_array *array, size_t start, size_t count,
	    int (*compare)(const void *a, const void *b, void *arg), void *arg)
{
	void **slots = references(array, start, count);
	struct tn_array *copies[2];

	if (count < 2)
		return 0;
	for (int i = 0; i < 2; i++) {
		copies[i] = tn_allocate(table_of(array), count);
		if (!copies[i])
			return -ENOMEM;
		copy_words(table_of(array), references(copies[i], 0, count),
			   i ? references(copies[0], 0, count) : slots, count);
	}
	merge_sort(references(copies[0], 0, count), references(copies[1], 0, count), count,
		   &(struct order){ compare, arg });
	tn_copy(array, start, copies[0], 0, count);
	tn_keep_alive(copies[1]);
	return 0;
}

struct tn_span tn_span(const void *array_or_string, size_t start, size_t length)
{
	const struct tnd_table *table = &table_of(array_or_string)->stored;
	size_t first = table->kind == TND_STRING ? TND_TEXT_OFFSET : table->base_size;
	char *object = (char *)array_or_string;

	if (!table->component_size)
		tn_die("%s is neither an array nor a string, and has no tail", table->name);
	check_range(object, start, length);
	/* An empty span at the end would point at the next object. */
	if (!length)
		return (struct tn_span){ object, 0 };
	return (struct tn_span){ object + first + start * table->component_size, length };
}
