/*
 * Sorting a table's rows by a column that has few different values, and finding rows by value.
 *
 * Threads first tell the rows apart by their bytes in the dump. Only one row of each such class is
 * then read as a value, and the classes are sorted as SQLite would sort their values.
 */
#include <omp.h>

#include "inspector/base/bigmem.h"
#include "plugins/commands/query/instances.h"

/* Beyond these, in all threads together, the sorting is left to SQLite. */
#define MAX_CLASSES   (1u << 19)
#define MAX_KEY_BYTES (32 * MiB)

#define ROWS_PER_STEP 4096

/* What tells a value that is no string from others. */
struct bits_key {
	u64 bits;
	u32 type_id; /* of the object that has it; 0 for a reference */
	u32 known;
};

/* One thread's run of rows. */
struct part {
	u64 first, end;
	struct strmap keys[TEXT_LATIN1 + 2]; /* strings by their encoding, and then the others */
	struct u32_vec samples;		     /* by class: a row */
	u64 key_bytes;
	u32 first_class; /* among those of all parts */
};

struct class
{
	struct doc_value value;
	u32 number;
};

struct grouper {
	struct object_relation *table;
	struct heap *heap;
	u32 column;
	u32 *class_of; /* by row, within its part */
	struct part *parts;
	u32 nr_parts;
	struct progress progress;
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

static bool classify_part(struct grouper *g, struct part *part)
{
	const u64 *positions = g->table->all.largest;

	for (u64 row = part->first; row < part->end; row++) {
		struct strmap_entry *entry;
		struct object object;

		if (row % ROWS_PER_STEP == 0 && !progress_step(&g->progress, ROWS_PER_STEP))
			return false;
		if (row + ROWS_AHEAD < part->end)
			prefetch_row(g->heap, positions[row + ROWS_AHEAD]);
		map_load(g->heap, positions[row], &object);
		entry = find_key(g, part, &object);
		if (!entry->value) {
			vec_push(&part->samples, row);
			entry->value = part->samples.len;
			part->key_bytes += entry->size;
			if (part->samples.len > MAX_CLASSES / g->nr_parts ||
			    part->key_bytes > MAX_KEY_BYTES / g->nr_parts)
				return false;
		}
		g->class_of[row] = entry->value - 1;
	}
	return true;
}

static bool classify(struct grouper *g)
{
	u64 count = g->table->all.nr_largest;
	bool few = true;

#pragma omp parallel for reduction(&& : few) if (g->nr_parts > 1)
	for (u32 i = 0; i < g->nr_parts; i++) {
		struct part *part = &g->parts[i];

		part->first = count * i / g->nr_parts;
		part->end = count * (i + 1) / g->nr_parts;
		few = classify_part(g, part) && few;
		for (size_t k = 0; k < ARRAY_SIZE(part->keys); k++)
			strmap_free(&part->keys[k]);
	}
	return few;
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

/* Add the groups, and return the group of each class. */
static u32 *sort_classes(struct grouper *g, struct grouping *grouping)
{
	VEC(struct class) classes = {};
	u32 *group_of;

	for (struct part *part = g->parts; part < g->parts + g->nr_parts; part++) {
		part->first_class = classes.len;
		vec_for_each(row, &part->samples) {
			struct class class = { .number = classes.len };
			struct object object;

			object_load(g->heap, g->table->all.largest[*row], &object);
			read_column(g->table, &object, g->column, &class.value);
			if (class.value.kind == DOC_TEXT)
				class.value.text = arena_strdup(&grouping->arena, class.value.text);
			vec_push(&classes, class);
		}
	}
	vec_sort(&classes, compare_values);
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
	u32 *group_of = sort_classes(g, grouping);
	struct row_group *groups = grouping->groups.items;
	u64 start = 0;

	for (struct part *part = g->parts; part < g->parts + g->nr_parts; part++) {
		for (u64 row = part->first; row < part->end; row++) {
			g->class_of[row] = group_of[part->first_class + g->class_of[row]];
			groups[g->class_of[row]].end++;
		}
	}
	vec_for_each(group, &grouping->groups) {
		start += group->end;
		group->end = start - group->end;
	}
	for (u64 row = 0; row < g->table->all.nr_largest; row++)
		grouping->rows[groups[g->class_of[row]].end++] = row;
	free(group_of);
}

/* A struct has no bytes to go by, nor has a property that must be computed. */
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

int group_rows(struct object_relation *table, u32 column)
{
	struct query *query = table->relation.query;
	struct grouper g = { table, query->heap, column };
	struct grouping *grouping;
	bool few;
	int ret;

	if (table->columns.items[column].grouping)
		return 0;
	grouping = table->columns.items[column].grouping = xcalloc(1, sizeof(*grouping));
	if (!can_group(table, column))
		return 0;
	ret = list_rows(table);
	g.class_of = ret ? NULL : big_alloc(table->all.nr_largest, sizeof(u32), NULL);
	if (!g.class_of)
		return ret;
	g.nr_parts = heap_is_large(g.heap) ? omp_get_max_threads() : 1;
	g.parts = xcalloc(g.nr_parts, sizeof(*g.parts));
	progress_begin(&g.progress, "Grouping", table->all.nr_largest);
	few = classify(&g);
	ret = progress_end(&g.progress, &query->error);
	grouping->rows = few && !ret ? big_alloc(table->all.nr_largest, sizeof(u32), NULL) : NULL;
	if (grouping->rows)
		place_rows(&g, grouping);
	for (u32 i = 0; i < g.nr_parts; i++)
		vec_free(&g.parts[i].samples);
	free(g.parts);
	big_free(g.class_of);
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
