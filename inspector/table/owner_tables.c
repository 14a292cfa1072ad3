#include "inspector/table/owner_tables.h"

#include "inspector/heap/chunks.h"

/* An owner with this part of the heap has its members counted wherever their shortest paths lie. */
#define RECOUNTED_SHARE 200

#define OWNER_COLUMNS(native_title)                                                                \
	{                                                                                          \
		{ "retained", "Retained" }, { "native", native_title }, { NULL, "Share" },         \
			{ "count", "Count" }, { "owner" }, { "type" }, { "within" }, { "shared" }, \
			{ NULL, "Owner and members" },                                             \
	}

static const struct doc_column owner_columns[] = OWNER_COLUMNS(NULL);
static const struct doc_column wider_owner_columns[] = OWNER_COLUMNS("Native");

/* An owner whose members all have shorter paths through a larger one has no members of its own. */
static const struct owner *find_larger_sharer(const struct table *table, u64 index)
{
	struct ownership *all = table->heap->analysis.ownership;
	const u32 *order = table->source;

	for (u64 i = 0; i < MIN(index, RECOUNTED_SHARE); i++) {
		const struct owner *larger = &all->owners.items[order[i]];

		vec_for_each(sharer, &larger->sharers)
			if (*sharer == order[index] && !larger->outer)
				return larger;
	}
	return NULL;
}

static void read_owner(const struct table *table, u64 index, struct table_row *row)
{
	struct heap *heap = table->heap;
	struct ownership *all = heap->analysis.ownership;
	struct owner *owner = &all->owners.items[((const u32 *)table->source)[index]];
	const char *outer = owner->outer ? all->owners.items[owner->outer].name : NULL;
	const struct owner *larger = find_larger_sharer(table, index);
	const struct owner *members =
		larger && owner->type && !type_is_programs(heap, owner->type) &&
				(owner->entries ?: owner->count) == larger->count
			? larger
			: owner;
	const char *type = members->type ? type_name(heap, members->type) : NULL;
	u64 live = heap->analysis.graph->live_bytes,
	    managed = owner_size(owner) - owner_native(owner);
	struct strbuf *line = &row->texts[0];

	if (owner_size(owner) >= live / RECOUNTED_SHARE)
		owner_find_sharers(all, owner);
	strbuf_puts(line, owner->name);
	if (outer)
		strbuf_printf(line, " (within %s)", outer);
	if (type) {
		strbuf_puts(line, ": ");
		add_short_name(line, members->entries ? "entries" : type);
	}
	if (larger)
		strbuf_printf(line, " (also held by %s)", larger->name);
	else if (owner->sharers.len)
		strbuf_printf(line, " (also held by %s)",
			      all->owners.items[owner->sharers.items[0]].name);
	else if (owner->shared > owner->retained / 2)
		strbuf_puts(line, " (also held elsewhere)");
	row_set(row, doc_bytes(managed),
		doc_if(heap_has_native(heap), doc_bytes(owner_native(owner))),
		doc_share((double)owner_size(owner) / live),
		doc_if(type, doc_count(owner->entries ?: owner->count)), doc_text(owner->name),
		doc_text(type), doc_text(outer), doc_bytes(MIN(owner->shared, managed)),
		doc_text(strbuf_text(line)));
}

struct table owners_table(struct heap *heap, const struct u32_vec *order)
{
	static const struct table_ops ops = { "owners", TABLE_COLUMNS(owner_columns), read_owner };
	static const struct table_ops wider = { "owners", TABLE_COLUMNS(wider_owner_columns),
						read_owner };

	return (struct table){ heap_has_native(heap) ? &wider : &ops, heap, order->items,
			       order->len };
}

static const struct doc_column native_columns[] = {
	{ "native", "Native" },
	{ "count", "Count" },
	{ "retained" },
	{ "owner" },
	{ "type" },
	{ NULL, "Owner and members" },
};

static void read_native_owner(const struct table *table, u64 index, struct table_row *row)
{
	const struct ownership *all = table->heap->analysis.ownership;
	const struct owner *owner = &all->owners.items[((const u32 *)table->source)[index]];
	bool has_members = owner->pile && !(owner_root(all, owner)->flags & ROOT_INTERNAL &&
					    owner->type->flags & TYPE_CHUNK);
	const char *type = has_members ? type_name(table->heap, owner->type) : NULL;
	struct strbuf *line = &row->texts[0];

	strbuf_puts(line, owner->name);
	if (type) {
		strbuf_puts(line, ": ");
		add_short_name(line, type);
	}
	row_set(row, doc_bytes(owner_chunk_bytes(all, owner)),
		doc_if(type, doc_count(owner->count)),
		doc_bytes(owner_size(owner) - owner_native(owner)), doc_text(owner->name),
		doc_text(type), doc_text(strbuf_text(line)));
}

struct table native_owners_table(struct heap *heap, const struct u32_vec *order)
{
	static const struct table_ops ops = { "owners", TABLE_COLUMNS(native_columns),
					      read_native_owner };

	return (struct table){ &ops, heap, order->items, order->len };
}

static const struct doc_column share_columns[] = { { "count", "Count" },
						   { "bytes", "Size" },
						   { "owner", "Owner" } };

static void read_share(const struct table *table, u64 index, struct table_row *row)
{
	const struct owner_share *share = (const struct owner_share *)table->source + index;

	row_set(row, doc_count(share->count), doc_bytes(share->bytes),
		doc_text(share->owner->name));
}

struct table owner_shares_table(struct heap *heap, const struct owner_shares *shares)
{
	static const struct table_ops ops = { "owners", TABLE_COLUMNS(share_columns), read_share };

	return (struct table){ &ops, heap, shares->items, shares->len };
}
