/*
 * Sorting a table's rows by a column that has few different values, and finding rows by value.
 *
 * The scan that finds the rows tells them apart by their bytes in the dump. Only one row of each such class is
 * then read as a value, and the classes are sorted as SQLite would sort their values.
 */
#include <omp.h>

#include "inspector/base/bigmem.h"
#include "inspector/heap/map.h"
#include "plugins/commands/query/instances.h"

/* Beyond these, in all threads together, the sorting is left to SQLite. */
#define MAX_CLASSES   (1u << 19)
#define MAX_KEY_BYTES (32 * MiB)

/* What tells a value that is no string from others. */
struct bits_key {
	u64 bits;
	u32 type_id; /* of the object that has it; 0 for a reference */
	u32 known;
};

/* The classes that one thread has met: strings by their encoding, and then the others. */
struct part {
	struct strmap keys[TEXT_LATIN1 + 2]; /* to 1 + the number of the class */
};

struct class
{
	struct doc_value value;
	u32 number;
};

struct grouper {
	struct tagger tagger; /* a row's tag is the number of its class */
	struct object_relation *table;
	struct heap *heap;
	u32 column;
	bool falling;
	struct part *parts;
	u64 *samples; /* by class: the position of a row */
	u32 nr_classes;
	u64 key_bytes;
	bool too_many;
};

static struct strmap_entry *find_key(const struct grouper *g, struct part *part,
				     const struct object *object)
{
	const struct property *property = g->table->columns.items[g->column].property;
	struct bits_key key = { .type_id = object->type->id };
	struct object target = *object;
	bool has_target = property && g->column != (u32)g->table->type_column;
	struct text text;

	if (!property) {
		const struct field_place *place =
			&g->table->places[object->type->id][g->column - 1];

		key.known = object_read(g->heap, object, place->offset, place->kind, &key.bits);
		if (place->kind == FIELD_REF && key.known) {
			key = (struct bits_key){ key.bits, .known = 2 };
			has_target = key.bits && object_at(g->heap, key.bits, &target);
		}
	}
	if (has_target && object_text(g->heap, &target, &text) && text.size <= MAX_KEY_BYTES)
		return strmap_add_bytes(&part->keys[text.encoding], text.data, text.size);
	if (has_target)
		key.bits = target.address;
	return strmap_add_bytes(&part->keys[ARRAY_SIZE(part->keys) - 1], &key, sizeof(key));
}

static u32 classify(struct tagger *tagger, const struct object *object)
{
	struct grouper *g = container_of(tagger, struct grouper, tagger);
	struct strmap_entry *entry;
	u32 class;

	if (__atomic_load_n(&g->too_many, __ATOMIC_RELAXED))
		return 0;
	entry = find_key(g, &g->parts[omp_get_thread_num()], object);
	if (entry->value)
		return entry->value - 1;
	class = __atomic_fetch_add(&g->nr_classes, 1, __ATOMIC_RELAXED);
	if (class >= MIN(g->table->count, MAX_CLASSES) ||
	    __atomic_add_fetch(&g->key_bytes, entry->size, __ATOMIC_RELAXED) > MAX_KEY_BYTES) {
		__atomic_store_n(&g->too_many, true, __ATOMIC_RELAXED);
		return 0;
	}
	g->samples[class] = object->pos;
	entry->value = class + 1;
	return class;
}

/* A long double holds every integer and every real exactly. */
static long double number_of(const struct doc_value *value)
{
	return value->kind == DOC_REAL ? (long double)value->real : (long double)value->integer;
}

static int order_of_kind(enum doc_kind kind)
{
	return (kind != DOC_NULL) + (kind == DOC_TEXT);
}

/* Of two values, or two classes. */
static int compare_values(const void *left, const void *right)
{
	const struct doc_value *a = left, *b = right;

	if (order_of_kind(a->kind) != order_of_kind(b->kind) || a->kind == DOC_NULL)
		return order_of_kind(a->kind) - order_of_kind(b->kind);
	return a->kind == DOC_TEXT ? strcmp(a->text, b->text) : COMPARE(number_of(a), number_of(b));
}

static int compare_falling(const void *left, const void *right)
{
	return -compare_values(left, right);
}

/* Add the groups, and return the group of each class. */
static u32 *sort_classes(struct grouper *g, struct grouping *grouping)
{
	VEC(struct class) classes = {};
	u32 *group_of;

	while (classes.len < g->nr_classes) {
		struct class class = { .number = classes.len };
		struct object object;

		object_load(g->heap, g->samples[class.number], &object);
		read_column(g->table, &object, g->column, &class.value);
		if (class.value.kind == DOC_TEXT)
			class.value.text = arena_strdup(&grouping->arena, class.value.text);
		vec_push(&classes, class);
	}
	vec_sort(&classes, g->falling ? compare_falling : compare_values);
	group_of = xcalloc(classes.len, sizeof(*group_of));
	vec_for_each(class, &classes) {
		if (class == classes.items || compare_values(class - 1, class))
			vec_push(&grouping->groups, (struct row_group){ 0, class->value });
		group_of[class->number] = grouping->groups.len - 1;
	}
	vec_free(&classes);
	return group_of;
}

/* A counting sort. */
static void place_rows(struct grouper *g, struct grouping *grouping)
{
	const struct instances *all = &g->table->all;
	u32 *group_of = sort_classes(g, grouping);
	struct row_group *groups = grouping->groups.items;
	u64 start = 0;

	for (u64 row = 0; row < all->nr_largest; row++)
		groups[group_of[all->largest[row] >> TAG_SHIFT]].end++;
	vec_for_each(group, &grouping->groups) {
		start += group->end;
		group->end = start - group->end;
	}
	for (u64 row = 0; row < all->nr_largest; row++)
		grouping->rows[groups[group_of[all->largest[row] >> TAG_SHIFT]].end++] = row;
	free(group_of);
}

/* Rows are grouped by raw bytes, which does not work for structs or computed properties. */
static bool can_group(const struct object_relation *table, u32 column)
{
	const struct property *property = table->columns.items[column].property;

	if (property)
		return property == &properties[PROPERTY_TYPE] ||
		       property == &properties[PROPERTY_VALUE];
	for (u32 id = 0; id < table->choice.nr_ids; id++)
		if (table->places[id] && table->places[id][column - 1].kind == FIELD_STRUCT)
			return false;
	return true;
}

/* This lists the rows anew, which is safe as long as the statement is only being planned. */
static int list_and_group(struct grouper *g, struct grouping *grouping)
{
	struct object_relation *table = g->table;
	struct instances *all = &table->all;
	int ret;

	instances_free(all);
	ret = heap_list_tagged(g->heap, table->choice.selected, &g->tagger, all,
			       &table->relation.query->error);
	for (int i = 0; i < omp_get_max_threads(); i++)
		for (size_t k = 0; k < ARRAY_SIZE(g->parts->keys); k++)
			strmap_free(&g->parts[i].keys[k]);
	grouping->rows = ret || g->too_many ? NULL : big_alloc(all->nr_largest, sizeof(u32), NULL);
	if (grouping->rows)
		place_rows(g, grouping);
	for (u64 row = 0; row < all->nr_largest; row++)
		all->largest[row] %= BIT(TAG_SHIFT);
	return ret;
}

int group_rows(struct object_relation *table, u32 column, bool falling)
{
	struct grouper g = { { classify }, table, table->relation.query->heap, column, falling };
	struct grouping **grouping = &table->columns.items[column].groupings[falling];
	int ret;

	if (*grouping)
		return 0;
	*grouping = xcalloc(1, sizeof(**grouping));
	if (!can_group(table, column) || g.heap->map->nr_positions > BIT(TAG_SHIFT))
		return 0;
	g.parts = xcalloc(omp_get_max_threads(), sizeof(*g.parts));
	g.samples = xcalloc(MIN(table->count, MAX_CLASSES), sizeof(*g.samples));
	ret = list_and_group(&g, *grouping);
	free(g.samples);
	free(g.parts);
	return ret;
}

void grouping_destroy(struct grouping *grouping)
{
	if (!grouping)
		return;
	big_free(grouping->rows);
	vec_free(&grouping->groups);
	arena_free(&grouping->arena);
	free(grouping);
}

static u64 hash_number(double number)
{
	number += 0.0; /* which makes -0 equal to 0 */
	return hash_u64(hash_u64(load64(&number)));
}

/* A comparison may convert between text and numbers, so '5' must hash as 5 does. */
static u64 hash_string(const char *text)
{
	char *end;
	double number = strtod(text, &end);

	return end > text && !end[strspn(end, " \t\n\v\f\r")] ? hash_number(number)
							      : hash_text(text);
}

static int build_index(struct object_relation *table, u32 column, struct value_index *index)
{
	struct query *query = table->relation.query;
	u64 count = table->all.nr_largest;

	for (index->mask = 1; index->mask < count;)
		index->mask = 2 * index->mask + 1;
	index->first = big_alloc(index->mask + 1, sizeof(u32), &query->error);
	index->next = index->first ? big_alloc(count, sizeof(u32), &query->error) : NULL;
	if (!index->next)
		return -ENOMEM;
	memset(index->first, 0xff, (index->mask + 1) * sizeof(u32));
	for (u64 rank = count; rank-- && !interrupted();) {
		struct doc_value value;
		struct object object;
		u64 hash;
		int ret;

		object_load(query->heap, table->all.largest[row_at(index->order, rank)], &object);
		ret = read_column(table, &object, column, &value);
		if (ret)
			return ret;
		if (value.kind == DOC_NULL)
			continue;
		hash = value.kind == DOC_TEXT ? hash_string(value.text)
					      : hash_number((double)number_of(&value));
		index->next[rank] = index->first[hash & index->mask];
		index->first[hash & index->mask] = rank;
	}
	return interrupted() ? error_set(&query->error, -EINTR, "interrupted") : 0;
}

int find_rows(struct object_relation *table, u32 column, const struct grouping *order,
	      sqlite3_value *value, u32 *rank)
{
	struct value_index *index = &table->columns.items[column].index;
	const char *text;
	int ret;

	if (!index->first && index->wanted++) {
		index->order = order;
		ret = build_index(table, column, index);
		if (ret)
			return ret;
	}
	if (!index->first || index->order != order)
		return 0;
	text = sqlite3_value_type(value) == SQLITE_TEXT ? (const char *)sqlite3_value_text(value)
							: NULL;
	*rank = sqlite3_value_type(value) == SQLITE_NULL
			? NO_RANK
			: index->first[(text ? hash_string(text)
					     : hash_number(sqlite3_value_double(value))) &
				       index->mask];
	return 1;
}
