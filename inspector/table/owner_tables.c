#include "inspector/table/owner_tables.h"

/* An owner with this part of the heap has its members counted wherever their shortest paths lie. */
#define RECOUNTED_SHARE 200

static const struct doc_column owner_columns[] = {
	{ "retained", "Retained" },
	{ NULL, "Share" },
	{ "count", "Count" },
	{ "native" },
	{ "owner" },
	{ "type" },
	{ "within" },
	{ "shared" },
	{ NULL, "Owner and members" },
};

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
	u64 live = heap->analysis.graph->live_bytes;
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
	row_set(row, doc_bytes(owner_size(owner)), doc_share((double)owner_size(owner) / live),
		doc_if(type, doc_count(owner->entries ?: owner->count)), doc_null(),
		doc_text(owner->name), doc_text(type), doc_text(outer),
		doc_bytes(MIN(owner->shared, owner_size(owner))), doc_text(strbuf_text(line)));
}

struct table owners_table(struct heap *heap, const struct u32_vec *order)
{
	static const struct table_ops ops = { "owners", TABLE_COLUMNS(owner_columns), read_owner };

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
