/* The table function entries(ADDRESS [, PATH]): what a collection or an array holds. */
#include "inspector/base/bigmem.h"
#include "plugins/commands/query/values.h"

enum {
	POSITION,
	KEY,
	VALUE,
	/* The first hidden columns take the arguments. */
	COLLECTION,
	PATH,
	KEY_ADDRESS,
	VALUE_ADDRESS,
};

/* A slot without the copy of its object. Its kind is FIELD_UNKNOWN if there is none. */
struct kept_slot {
	u64 pos;
	u64 offset : 56, kind : 8;
	struct type *type;
};

struct kept_entry {
	struct kept_slot key, value;
	const char *label;
};

/* A view pushes its entries and SQLite pulls rows, so they are listed first. An array's are not. */
struct entry_pass {
	struct pass pass;
	struct view_walk walk;
	struct object collection;
	bool is_array, full;
	struct kept_entry *entries;
	u64 count, room, next;
	const char *path; /* or NULL */
	struct arena arena;
};

static int plan_entries(struct relation *relation, sqlite3_index_info *info)
{
	int ret = take_parameter(relation, info, COLLECTION);

	for (int i = 0; i < info->nConstraint; i++)
		info->idxNum |= info->aConstraint[i].iColumn == PATH;
	info->estimatedRows = 10;
	info->estimatedCost = 20;
	return !ret && info->idxNum ? take_parameter(relation, info, PATH) : ret;
}

static struct kept_slot keep_slot(const struct slot *slot)
{
	return (struct kept_slot){ slot->object.pos, slot->offset,
				   slot->object.type ? slot->kind : FIELD_UNKNOWN, slot->type };
}

static bool keep_entry(struct view_walk *walk, const struct entry *entry)
{
	struct entry_pass *pass = container_of(walk, struct entry_pass, walk);

	if (pass->count == pass->room) {
		struct kept_entry *grown =
			big_grow(pass->entries, 2 * pass->room + 16, sizeof(*grown),
				 &pass->pass.relation->query->error);

		pass->full = !grown;
		if (!grown)
			return false;
		pass->entries = grown;
		pass->room = 2 * pass->room + 16;
	}
	pass->entries[pass->count++] =
		(struct kept_entry){ keep_slot(&entry->key), keep_slot(&entry->value),
				     entry->label ? arena_strdup(&pass->arena, entry->label)
						  : NULL };
	return !interrupted();
}

static void warn_of_gap(struct entry_pass *pass, const char *what)
{
	struct query *query = pass->pass.relation->query;

	doc_warn(query->doc, "entries() could not list a %s: %s",
		 type_name(query->heap, pass->collection.type), what);
	query->doc->incomplete = true;
}

static int start_entries(struct pass *base, int plan, const char *details,
			 sqlite3_value **arguments)
{
	struct entry_pass *pass = container_of(base, struct entry_pass, pass);
	const char *path = plan ? (const char *)sqlite3_value_text(arguments[1]) : NULL;
	struct query *query = base->relation->query;
	int ret = value_object(query, "entries", arguments[0], &pass->collection);
	const struct view_ops *view;

	if (ret <= 0)
		return ret;
	pass->path = path ? arena_strdup(&pass->arena, path) : NULL;
	pass->walk = (struct view_walk){ query->heap, keep_entry };
	pass->is_array = pass->collection.type->elem_size;
	view = pass->is_array ? NULL : view_of(query, &pass->collection);
	if (pass->is_array)
		pass->count = pass->collection.length;
	else if (!view || !view->walk)
		warn_of_gap(pass, "it is not a collection type that heapscope knows");
	else if (!view->walk(&pass->walk, &pass->collection))
		warn_of_gap(pass, "it was being changed, or is damaged or cut off");
	return pass->full ? -ENOMEM : 0;
}

static int next_entry(struct pass *base)
{
	struct entry_pass *pass = container_of(base, struct entry_pass, pass);

	base->row_id = hash_u64(pass->collection.pos) + pass->next;
	return pass->next++ < pass->count;
}

/* Returns 1 if the current entry has such a slot. */
static int find_slot(struct entry_pass *pass, bool of_key, struct slot *slot)
{
	struct query *query = pass->pass.relation->query;
	u64 index = pass->next - 1;

	if (pass->is_array) {
		if (of_key || !slot_of_element(query->heap, &pass->collection, index, "", slot))
			return 0;
	} else {
		const struct kept_entry *entry = &pass->entries[index];
		const struct kept_slot *kept = of_key ? &entry->key : &entry->value;

		if (kept->kind == FIELD_UNKNOWN)
			return 0;
		*slot = (struct slot){ {}, kept->offset, kept->kind, kept->type };
		object_load(query->heap, kept->pos, &slot->object);
	}
	return of_key || !pass->path ? 1 : follow_path(query, slot, pass->path);
}

static int read_entry(struct pass *base, u32 column, struct doc_value *value)
{
	struct entry_pass *pass = container_of(base, struct entry_pass, pass);
	struct query *query = base->relation->query;
	struct slot slot;
	int ret;

	if (column == POSITION || column == COLLECTION) {
		*value = column == POSITION ? doc_count(pass->next - 1)
					    : doc_address(pass->collection.address);
		return 0;
	}
	if (column == PATH) {
		*value = doc_text(pass->path);
		return 0;
	}
	if (column == KEY && !pass->is_array && pass->entries[pass->next - 1].label) {
		*value = doc_text(pass->entries[pass->next - 1].label);
		return 0;
	}
	ret = find_slot(pass, column == KEY || column == KEY_ADDRESS, &slot);
	if (ret > 0)
		*value = column == KEY || column == VALUE ? value_of_slot(query, &slot)
							  : address_of_slot(query, &slot);
	return ret;
}

static void stop_entries(struct pass *base)
{
	struct entry_pass *pass = container_of(base, struct entry_pass, pass);

	big_free(pass->entries);
	arena_free(&pass->arena);
}

int open_entries(struct query *query, const char *name)
{
	static const struct relation_ops ops = { sizeof(struct entry_pass),
						 plan_entries,
						 start_entries,
						 next_entry,
						 read_entry,
						 stop_entries };
	static const struct relation_column columns[] = {
		[POSITION] = { "position", COLUMN_NUMBER },
		[KEY] = { "key", COLUMN_ANY },
		[VALUE] = { "value", COLUMN_ANY },
		[COLLECTION] = { "of_object", COLUMN_ADDRESS, true },
		[PATH] = { "of_path", COLUMN_TEXT, true },
		[KEY_ADDRESS] = { "key_address", COLUMN_ADDRESS, true },
		[VALUE_ADDRESS] = { "value_address", COLUMN_ADDRESS, true },
	};
	struct relation *relation = relation_create(query, &ops, sizeof(*relation), name);

	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		relation_add_column(relation, columns[i].name, columns[i].kind, columns[i].hidden);
	return 0;
}
