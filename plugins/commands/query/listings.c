/* The tables of inspector/table as relations. Their columns are those that JSON has. */
#include <strings.h>

#include "inspector/table/class_tables.h"
#include "inspector/table/object_tables.h"
#include "inspector/table/owner_tables.h"
#include "inspector/table/root_tables.h"
#include "inspector/table/thread_tables.h"
#include "plugins/commands/query/values.h"
#include "plugins/commands/threads/any_target.h"

struct thread_rows {
	u64 first;
	u32 tid;
};

/* A table, and the result that it shows. */
struct listed {
	struct table table;
	struct histogram histogram;
	struct root_usage roots;
	struct hold_list holds;
	struct u32_vec owners;
	struct loader_survey loaders;
	struct thread_groups threads;
	struct call_vec calls;
	struct path path;

	/* The rows of each thread begin at one of these, if the table has those of several. */
	VEC(struct thread_rows) by_thread;
};

struct listing_ops {
	const char *name;
	/* @object is the argument of a table function; NULL gives no rows. */
	int (*list)(struct query *query, const struct object *object, struct listed *listed);
	bool is_function;
	bool by_thread;
};

static int list_types(struct query *query, const struct object *object, struct listed *listed)
{
	int ret = query_heap(query)
			  ?: heap_histogram(query->heap, ALL_OBJECTS, ALL_SPACES,
					    &listed->histogram, &query->error);

	listed->table = types_table(&listed->histogram);
	return ret;
}

static int list_retained_types(struct query *query, const struct object *object,
			       struct listed *listed)
{
	int ret = list_types(query, NULL, listed)
			  ?: histogram_retain(query->heap, &listed->histogram, &query->error);

	listed->table = types_table(&listed->histogram);
	return ret;
}

static int list_loaders(struct query *query, const struct object *object, struct listed *listed)
{
	int ret = query_heap(query)
			  ?: heap_survey_loaders(query->heap, &listed->loaders, &query->error);

	if (!ret && !listed->loaders.whole) {
		doc_warn(query->doc, "some of the loaded classes cannot be read");
		query->doc->incomplete = true;
	}
	listed->table = loaders_table(query->heap, &listed->loaders);
	return ret;
}

static int list_roots(struct query *query, const struct object *object, struct listed *listed)
{
	int ret = query_heap(query)
			  ?: heap_root_usage(query->heap, true, &listed->roots, &query->error);

	listed->table = roots_table(&listed->roots);
	return ret;
}

static int list_holds(struct query *query, const struct object *object, struct listed *listed)
{
	int ret = query_heap(query) ?: heap_roots(query->heap, &query->error);

	if (ret)
		return ret;
	vec_for_each(hold, &query->heap->roots.holds)
		if (!(hold->flags & HOLD_WEAK))
			vec_push(&listed->holds.first, hold);
	listed->table = path_holds_table(query->heap, &listed->holds);
	return 0;
}

static int list_owners(struct query *query, const struct object *object, struct listed *listed)
{
	int ret = query_heap(query) ?: heap_ownership(query->heap, &query->error);

	if (ret)
		return ret;
	owners_by_size(query->heap->analysis.ownership, &listed->owners);
	listed->table = owners_table(query->heap, &listed->owners);
	return 0;
}

static int list_threads(struct query *query, const struct object *object, struct listed *listed)
{
	struct target *target;
	struct heap *heap;
	int ret = request_any_target(query->request, query->doc, &target, &heap, &query->error);

	if (ret)
		return ret;
	note_lost_threads(query->doc, target);
	thread_groups_init(&listed->threads, target);
	listed->table = threads_table(&listed->threads);
	return 0;
}

static int list_frames(struct query *query, const struct object *object, struct listed *listed)
{
	int ret = list_threads(query, NULL, listed);
	struct target *target = listed->threads.target;

	if (ret)
		return ret;
	note_early_ends(query->doc, target);
	vec_for_each(member, &listed->threads.members) {
		vec_push(&listed->by_thread,
			 (struct thread_rows){ listed->calls.len, member->thread->tid });
		list_calls(target, thread_stack(target, member->thread), &listed->calls);
	}
	listed->table = frames_table(&listed->calls);
	return 0;
}

static int list_path(struct query *query, const struct object *object, struct listed *listed)
{
	u32 node = NO_NODE;
	int ret = !object ? 0 :
			    heap_graph(query->heap, &query->error) ?:
				    heap_find_node(query->heap, object->pos, &node, &query->error);

	if (node != NO_NODE)
		path_init(&listed->path, query->heap, node, true);
	listed->table = steps_table(query->heap, &listed->path);
	return ret;
}

static const struct listing_ops listings[] = {
	{ "types", list_types },
	{ "roots", list_roots },
	{ "holds", list_holds },
	{ "owners", list_owners },
	{ "retained_types", list_retained_types },
	{ "loaders", list_loaders },
	{ "threads", list_threads },
	{ "frames", list_frames, .by_thread = true },
	{ "path", list_path, .is_function = true },
};

static void listed_free(struct listed *listed)
{
	vec_free(&listed->histogram.rows);
	vec_free(&listed->roots.rows);
	vec_free(&listed->holds.first);
	vec_free(&listed->owners);
	loader_survey_free(&listed->loaders);
	thread_groups_deinit(&listed->threads);
	vec_free(&listed->calls);
	path_free(&listed->path);
	vec_free(&listed->by_thread);
}

/* In listed_relation.cells, beside the indexes of the table's columns. */
enum {
	CELL_TID = TABLE_MAX_COLUMNS,
	CELL_POSITION,
	CELL_ARGUMENT,
};

struct listed_relation {
	struct relation relation;
	const struct listing_ops *ops;
	struct listed listed;
	struct u32_vec cells; /* by column */
};

struct listed_pass {
	struct pass pass;
	struct listed own; /* of a table function */
	u64 argument;
	const struct listed *listed;
	struct table_cursor cursor;
	const struct table_row *row;
};

static struct listed_relation *listing_of(struct relation *relation)
{
	return container_of(relation, struct listed_relation, relation);
}

static int plan_listing(struct relation *relation, sqlite3_index_info *info)
{
	const struct listed_relation *listing = listing_of(relation);
	int tid =
		find_constraint(info, listing->ops->by_thread ? 0 : -1, SQLITE_INDEX_CONSTRAINT_EQ);

	info->idxNum = tid >= 0;
	info->estimatedRows = tid >= 0 ? 10 : 10 + listing->listed.table.nr_rows;
	info->estimatedCost = 4 * (double)info->estimatedRows;
	if (tid >= 0)
		take_constraint(info, tid, false);
	return listing->ops->is_function ? take_parameter(relation, info, relation->columns.len - 1)
					 : 0;
}

/* Threads may share an id, as those without one do. SQLite drops the rows of others in between. */
static void find_thread(const struct listed *listed, s64 tid, u64 *first, u64 *end)
{
	*first = *end = 0;
	vec_for_each(rows, &listed->by_thread) {
		if (rows->tid != tid)
			continue;
		*first = *end ? *first : rows->first;
		*end = rows == &vec_last(&listed->by_thread) ? listed->table.nr_rows
							     : rows[1].first;
	}
}

static int start_listing(struct pass *base, int plan, const char *details,
			 sqlite3_value **arguments)
{
	struct listed_pass *pass = container_of(base, struct listed_pass, pass);
	struct listed_relation *listing = listing_of(base->relation);
	u64 first = 0, end = UINT64_MAX;
	struct object object;
	int ret = 0;

	pass->listed = &listing->listed;
	if (listing->ops->is_function)
		ret = value_object(base->relation->query, listing->ops->name, arguments[0],
				   &object);
	if (ret > 0) {
		pass->argument = object.address;
		pass->listed = &pass->own;
		ret = listing->ops->list(base->relation->query, &object, &pass->own);
	}
	if (plan)
		find_thread(pass->listed, sqlite3_value_int64(arguments[0]), &first, &end);
	table_cursor_init(&pass->cursor, &pass->listed->table, first, end - first);
	return ret;
}

static int next_listed(struct pass *base)
{
	struct listed_pass *pass = container_of(base, struct listed_pass, pass);

	base->row_id = hash_u64(pass->argument) + pass->cursor.next;
	pass->row = table_next(&pass->cursor);
	return pass->row != NULL;
}

static int read_listed(struct pass *base, u32 column, struct doc_value *value)
{
	struct listed_pass *pass = container_of(base, struct listed_pass, pass);
	u32 cell = listing_of(base->relation)->cells.items[column];
	u64 index = pass->cursor.next - 1;
	size_t after = vec_upper_bound(&pass->listed->by_thread, first, index);
	struct thread_rows rows =
		after ? pass->listed->by_thread.items[after - 1] : (struct thread_rows){};

	if (cell == CELL_TID)
		*value = doc_integer(rows.tid);
	else if (cell == CELL_POSITION)
		*value = doc_count(index - rows.first);
	else
		*value = cell == CELL_ARGUMENT ? doc_address(pass->argument)
					       : pass->row->cells[cell];
	return 0;
}

static void stop_listing(struct pass *base)
{
	struct listed_pass *pass = container_of(base, struct listed_pass, pass);

	table_cursor_deinit(&pass->cursor);
	listed_free(&pass->own);
}

static void release_listing(struct relation *relation)
{
	listed_free(&listing_of(relation)->listed);
	vec_free(&listing_of(relation)->cells);
}

static void add_cell(struct listed_relation *listing, const char *name, enum column_kind kind,
		     u32 cell)
{
	relation_add_column(&listing->relation, name, kind, cell == CELL_ARGUMENT);
	vec_push(&listing->cells, cell);
}

static enum column_kind kind_of_cell(const struct table_row *row, size_t cell)
{
	if (!row || row->cells[cell].kind == DOC_NULL)
		return COLUMN_ANY;
	if (row->cells[cell].kind == DOC_TEXT)
		return COLUMN_TEXT;
	return row->cells[cell].kind == DOC_ADDRESS ? COLUMN_ADDRESS : COLUMN_NUMBER;
}

/* A table does not say what its columns hold, so its first row has to. */
static void add_cells(struct listed_relation *listing)
{
	const struct table *table = &listing->listed.table;
	const struct table_row *row;
	struct table_cursor cursor;

	if (listing->ops->by_thread)
		add_cell(listing, "tid", COLUMN_NUMBER, CELL_TID);
	if (listing->ops->by_thread || listing->ops->is_function)
		add_cell(listing, "position", COLUMN_NUMBER, CELL_POSITION);
	table_cursor_init(&cursor, table, 0, 1);
	row = table_next(&cursor);
	for (size_t i = 0; i < table->ops->nr_columns; i++) {
		const char *key = table->ops->columns[i].key;

		if (key && relation_column(&listing->relation, key) < 0)
			add_cell(listing, key, kind_of_cell(row, i), i);
	}
	table_cursor_deinit(&cursor);
	if (listing->ops->is_function)
		add_cell(listing, "of_object", COLUMN_ADDRESS, CELL_ARGUMENT);
}

int open_listing(struct query *query, const char *name)
{
	static const struct relation_ops ops = { sizeof(struct listed_pass),
						 plan_listing,
						 start_listing,
						 next_listed,
						 read_listed,
						 stop_listing,
						 release_listing };
	struct listed_relation *listing = relation_create(query, &ops, sizeof(*listing), name);
	int ret;

	for (listing->ops = listings; strcasecmp(listing->ops->name, name) != 0;)
		listing->ops++;
	ret = listing->ops->list(query, NULL, &listing->listed);
	if (!ret)
		add_cells(listing);
	return ret;
}

const char *listing_name(size_t index)
{
	return index < ARRAY_SIZE(listings) ? listings[index].name : NULL;
}
