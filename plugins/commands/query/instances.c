/* The rows of the tables of objects, and the filters that are pushed down to find them. */
#include "plugins/commands/query/instances.h"

#include "inspector/base/bigmem.h"
#include "inspector/heap/map.h"

/* Instances lie far apart, so each is prefetched this many rows before it is read. */
#define ROWS_AHEAD 12

/*
 * A plan's details have a letter for each argument. Its number is PLAN_ORDERS times the column that
 * BY_VALUE tests, plus the order: twice its column, and 1 more if it falls. Column 0 has no order.
 */
#define PLAN_ORDERS 4096

enum filter {
	BY_ADDRESS = '=',
	FROM_ADDRESS = '>',
	TO_ADDRESS = '<',
	BY_TYPE = 't',
	BY_TYPE_LIKE = 'l',
	BY_TYPE_GLOB = 'g',
	BY_VALUE = 'v',
};

struct object_pass {
	struct pass pass;
	enum {
		FROM_NOWHERE,
		FROM_OBJECT,
		FROM_RANGE,
		FROM_LIST,
		FROM_CHAIN,
	} source;
	struct object_iter range;
	struct instances own; /* those of the types that the filters left */
	const struct instances *list;
	const struct grouping *order;
	const struct value_index *index;
	u64 rank;	  /* of the next row */
	int order_column; /* whose value @group has; or -1 */
	const struct row_group *group;

	struct object object;
	bool loaded; /* otherwise only the row's id, which is its position, is known */
};

static struct object_relation *table_of(struct relation *relation)
{
	return container_of(relation, struct object_relation, relation);
}

int list_rows(struct object_relation *table)
{
	struct query *query = table->relation.query;

	return table->all.largest ? 0
				  : heap_list_instances(query->heap, table->choice.selected,
							&table->all, &query->error);
}

static bool take(sqlite3_index_info *info, int column, int op, enum filter filter,
		 struct strbuf *details)
{
	int constraint = find_constraint(info, column, op);

	if (constraint < 0)
		return false;
	take_constraint(info, constraint, filter == BY_ADDRESS);
	vec_push(details, filter);
	return true;
}

static bool take_address(const struct object_relation *table, sqlite3_index_info *info, int op,
			 enum filter filter, struct strbuf *details)
{
	return take(info, 0, op, filter, details) ||
	       take(info, table->address_column, op, filter, details);
}

static bool plan_range(const struct object_relation *table, sqlite3_index_info *info,
		       struct strbuf *details)
{
	take_address(table, info, SQLITE_INDEX_CONSTRAINT_GE, FROM_ADDRESS, details);
	take_address(table, info, SQLITE_INDEX_CONSTRAINT_GT, FROM_ADDRESS, details);
	take_address(table, info, SQLITE_INDEX_CONSTRAINT_LE, TO_ADDRESS, details);
	take_address(table, info, SQLITE_INDEX_CONSTRAINT_LT, TO_ADDRESS, details);
	return details->len;
}

static bool plan_types(const struct object_relation *table, sqlite3_index_info *info,
		       struct strbuf *details)
{
	return take(info, table->type_column, SQLITE_INDEX_CONSTRAINT_EQ, BY_TYPE, details) ||
	       take(info, table->type_column, SQLITE_INDEX_CONSTRAINT_LIKE, BY_TYPE_LIKE,
		    details) ||
	       take(info, table->type_column, SQLITE_INDEX_CONSTRAINT_GLOB, BY_TYPE_GLOB, details);
}

static bool plan_value(const struct object_relation *table, sqlite3_index_info *info,
		       struct strbuf *details)
{
	for (int i = 0; i < info->nConstraint; i++) {
		int column = info->aConstraint[i].iColumn;

		if (column > 0 && table->choice.named.len &&
		    take(info, column, SQLITE_INDEX_CONSTRAINT_EQ, BY_VALUE, details)) {
			info->idxNum += PLAN_ORDERS * column;
			return true;
		}
	}
	return false;
}

/*
 * SQLite sorts all rows for a GROUP BY, which takes several times as long as hashing them. Whether
 * the values are few enough for that shows only by trying, so the rows are grouped here.
 */
static int plan_order(struct object_relation *table, sqlite3_index_info *info)
{
	int column = info->nOrderBy == 1 ? info->aOrderBy->iColumn : 0;
	/* A GROUP BY takes its direction from the ORDER BY, even if that is by a count. */
	bool falling = column > 0 && info->aOrderBy->desc;
	int ret = column > 0 ? group_rows(table, column, falling) : 0;

	if (!ret && column > 0 && table->columns.items[column].groupings[falling]->rows) {
		info->orderByConsumed = true;
		info->idxNum += 2 * column + falling;
	}
	return ret;
}

static int plan_objects(struct relation *relation, sqlite3_index_info *info)
{
	struct object_relation *table = table_of(relation);
	struct strbuf details = {};
	u64 rows = table->count;
	int ret = 0;

	warn_of_comparisons(table, info);
	if (take_address(table, info, SQLITE_INDEX_CONSTRAINT_EQ, BY_ADDRESS, &details)) {
		rows = 0;
	} else if (plan_types(table, info, &details)) {
		rows /= 64;
	} else if (plan_range(table, info, &details)) {
		rows /= 2;
	} else {
		if (plan_value(table, info, &details))
			rows = MIN(rows, 10) + rows / 1000;
		ret = plan_order(table, info);
	}
	info->estimatedRows = 1 + rows;
	info->estimatedCost = 1 + 2 * (double)rows;
	info->idxStr = sqlite3_mprintf("%s", strbuf_text(&details));
	info->needToFreeIdxStr = true;
	strbuf_free(&details);
	return info->idxStr ? ret
			    : error_set(&relation->query->error, -ENOMEM, "%s", out_of_memory());
}

static bool type_passes(const char *name, enum filter filter, const char *text)
{
	if (filter == BY_TYPE)
		return !strcmp(name, text);
	return !(filter == BY_TYPE_LIKE ? sqlite3_strlike(text, name, 0)
					: sqlite3_strglob(text, name));
}

static int start_by_type(struct object_pass *pass, enum filter filter, sqlite3_value *value)
{
	struct object_relation *table = table_of(pass->pass.relation);
	const char *text = (const char *)sqlite3_value_text(value);
	struct query *query = table->relation.query;
	bool *selected = xcalloc(table->choice.nr_ids, sizeof(bool));
	int ret;

	for_each_type(type, query->heap)
		if (text && type->count && table->choice.selected[type->id])
			selected[type->id] =
				type_passes(type_name(query->heap, type), filter, text);
	ret = heap_list_instances(query->heap, selected, &pass->own, &query->error);
	pass->source = FROM_LIST;
	pass->list = &pass->own;
	free(selected);
	return ret;
}

/* The range may be a little too wide, as SQLite tests the rows again. */
static void start_in_range(struct object_pass *pass, const char *details, sqlite3_value **arguments)
{
	u64 start = 0, end = UINT64_MAX;

	for (size_t i = 0; details[i]; i++) {
		s64 address;

		if (sqlite3_value_type(arguments[i]) != SQLITE_INTEGER)
			continue;
		address = sqlite3_value_int64(arguments[i]);
		if (details[i] == FROM_ADDRESS && address > 0)
			start = MAX(start, (u64)address);
		if (details[i] == TO_ADDRESS && address > 0)
			end = MIN(end, (u64)address + 8);
	}
	pass->source = FROM_RANGE;
	pass->range = objects_in_range(pass->pass.relation->query->heap, start, end, ALL_OBJECTS);
}

static void start_at_address(struct object_pass *pass, sqlite3_value *value)
{
	u64 address;

	if (compared_address(value, &address) &&
	    object_at(pass->pass.relation->query->heap, address, &pass->object))
		pass->source = FROM_OBJECT;
}

static int start_in_order(struct object_pass *pass, int plan, sqlite3_value *value)
{
	struct object_relation *table = table_of(pass->pass.relation);
	int ret = list_rows(table), order_column = plan % PLAN_ORDERS / 2;
	u32 rank = 0;

	pass->list = &table->all;
	pass->order = table->columns.items[order_column].groupings[plan % 2];
	if (!ret && value)
		ret = find_rows(table, plan / PLAN_ORDERS, pass->order, value, &rank);
	pass->source = ret > 0 ? FROM_CHAIN : FROM_LIST;
	pass->index = &table->columns.items[plan / PLAN_ORDERS].index;
	pass->rank = rank;
	if (pass->order && pass->source == FROM_LIST) {
		pass->order_column = order_column;
		pass->group = pass->order->groups.items;
	}
	return MIN(ret, 0);
}

static int start_objects(struct pass *base, int plan, const char *details,
			 sqlite3_value **arguments)
{
	struct object_pass *pass = container_of(base, struct object_pass, pass);

	pass->order_column = -1;
	if (*details == BY_TYPE || *details == BY_TYPE_LIKE || *details == BY_TYPE_GLOB)
		return start_by_type(pass, *details, arguments[0]);
	if (*details == BY_VALUE)
		return start_in_order(pass, plan, arguments[0]);
	if (!*details && (plan || table_of(base->relation)->choice.named.len))
		return start_in_order(pass, plan, NULL);
	if (*details == BY_ADDRESS)
		start_at_address(pass, arguments[0]);
	else
		start_in_range(pass, details, arguments);
	return 0;
}

static int next_object(struct pass *base)
{
	struct object_pass *pass = container_of(base, struct object_pass, pass);
	const bool *selected = table_of(base->relation)->choice.selected;

	pass->loaded = !pass->list;
	if (pass->source == FROM_OBJECT) {
		pass->source = FROM_NOWHERE;
		base->row_id = pass->object.pos;
		return selected[pass->object.type->id];
	}
	while (pass->source == FROM_RANGE && object_next(&pass->range, &pass->object)) {
		base->row_id = pass->object.pos;
		if (selected[pass->object.type->id])
			return 1;
	}
	if (!pass->list || pass->rank >= pass->list->nr_largest)
		return 0;
	while (pass->group && pass->rank >= pass->group->end)
		pass->group++;
	base->row_id = pass->list->largest[row_at(pass->order, pass->rank)];
	pass->rank = pass->source == FROM_CHAIN ? pass->index->next[pass->rank] : pass->rank + 1;
	return 1;
}

static int read_object_column(struct pass *base, u32 column, struct doc_value *value)
{
	struct object_pass *pass = container_of(base, struct object_pass, pass);
	const struct heap *heap = base->relation->query->heap;

	if ((int)column == pass->order_column) {
		*value = pass->group->value;
		return 0;
	}
	if (!pass->loaded && pass->source == FROM_LIST &&
	    pass->rank + ROWS_AHEAD < pass->list->nr_largest)
		__builtin_prefetch(map_data(
			heap, pass->list->largest[row_at(pass->order, pass->rank + ROWS_AHEAD)]));
	if (!pass->loaded)
		object_load(heap, base->row_id, &pass->object);
	pass->loaded = true;
	return read_column(table_of(base->relation), &pass->object, column, value);
}

static void stop_objects(struct pass *base)
{
	instances_free(&container_of(base, struct object_pass, pass)->own);
}

static void release_objects(struct relation *relation)
{
	struct object_relation *table = table_of(relation);

	vec_for_each(column, &table->columns) {
		grouping_destroy(column->groupings[0]);
		grouping_destroy(column->groupings[1]);
		big_free(column->index.first);
		big_free(column->index.next);
	}
	vec_free(&table->columns);
	instances_free(&table->all);
	type_choice_free(&table->choice);
}

const struct relation_ops object_relation_ops = {
	.pass_size = sizeof(struct object_pass),
	.plan = plan_objects,
	.start = start_objects,
	.next = next_object,
	.read = read_object_column,
	.stop = stop_objects,
	.release = release_objects,
};
