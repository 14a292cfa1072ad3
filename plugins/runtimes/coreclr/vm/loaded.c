/* Every type that is loaded: each module has a map of its definitions and a hash of the rest. */
#include "plugins/runtimes/coreclr/vm/table.h"

#define MODULE_TYPE_REFS 8

#define MAX_MAP_BLOCKS 64
#define MAX_TYPES      (1u << 23)

/* A map from rows to method tables is a chain of these. */
struct raw_map {
	u64 next, entries;
	u32 count;
};

#define HASH_BUCKETS 16
/* An array of buckets begins with its length and, while it is being replaced, its successor. */
#define BUCKETS_NEXT  8
#define BUCKETS_FIRST 24
#define CHAIN_END     1u

#define INSTANTIATION_LINK 8

struct listing {
	struct clr *clr;
	struct clr_loaded *loaded;
	struct reader r;
	u32 steps; /* against cycles */
};

u64 clr_resolve_token(const struct clr *clr, u64 module, u32 token)
{
	bool own = MD_TOKEN_TABLE(token) == MD_TYPE_DEF;
	struct raw_map map = { module + (own ? clr->layout->module.type_defs : MODULE_TYPE_REFS) };
	struct reader r = clr_reader(clr);
	u32 row = MD_TOKEN_ROW(token);

	if (!own && MD_TOKEN_TABLE(token) != MD_TYPE_REF)
		return 0;
	for (u32 i = 0; i < MAX_MAP_BLOCKS && target_read(clr->target, map.next, &map, sizeof(map));
	     i++) {
		if (row < map.count)
			return read_u64(&r, map.entries + row * sizeof(u64)) & CLR_TABLE_MASK;
		row -= map.count;
	}
	return 0;
}

/* An instantiation is known by its definition and its arguments. */
struct struct_key {
	u64 module, row;
	u64 arguments[MAX_TYPE_ARGUMENTS];
};

/* Returns how many of the key's bytes are used. */
static size_t make_struct_key(struct clr *clr, const struct table *table, const u64 *arguments,
			      u32 count, struct struct_key *key)
{
	struct reader r = clr_reader(clr);

	count = MIN(count, MAX_TYPE_ARGUMENTS);
	key->module = table_module(&r, clr, table);
	key->row = table_row(clr, table);
	memcpy(key->arguments, arguments, count * sizeof(*arguments));
	return offsetof(struct struct_key, arguments) + count * sizeof(*arguments);
}

static void index_struct(struct listing *l, const struct table *table)
{
	struct reader r = clr_reader(l->clr);
	u64 arguments[MAX_TYPE_ARGUMENTS], at;
	struct struct_key key;
	u32 count = table_arguments(&r, table, &at);
	u8 code = table_is_primitive(table) ? table_element_type(&r, table) : 0;

	if (code && code < ARRAY_SIZE(l->loaded->primitives))
		l->loaded->primitives[code] = table->address;
	if (count && target_read(r.target, at, arguments, count * sizeof(*arguments)))
		strmap_add_bytes(&l->loaded->structs, &key,
				 make_struct_key(l->clr, table, arguments, count, &key))
			->value = table->address;
}

static bool keep_going(struct listing *l)
{
	l->r.failed |= ++l->steps > MAX_TYPES;
	return !l->r.failed;
}

static void add_type(struct listing *l, u64 handle)
{
	struct table table;

	if (!handle || (handle & HANDLE_IS_DESC))
		return;
	if (!table_read(l->clr, handle & CLR_TABLE_MASK, &table)) {
		l->loaded->whole = false;
		return;
	}
	if (table_is_array(&table) || (table.raw.flags & TABLE_HAS_VARIABLES))
		return;
	vec_push(&l->loaded->tables, table.address);
	if (table_is_struct(&table))
		index_struct(l, &table);
}

static void add_definitions(struct listing *l, u64 address)
{
	struct raw_map map;

	for (; address && keep_going(l); address = map.next) {
		l->r.failed |= !target_read(l->r.target, address, &map, sizeof(map));
		for (u32 i = 0; i < map.count && keep_going(l); i++)
			add_type(l,
				 read_u64(&l->r, map.entries + i * sizeof(u64)) & CLR_TABLE_MASK);
	}
}

bool clr_hash_entries(const struct clr *clr, u64 hash, u32 link, struct u64_vec *entries)
{
	struct listing l = { .r = clr_reader(clr) };
	struct reader *r = &l.r;
	u64 buckets = hash ? read_u64(r, hash + HASH_BUCKETS) : 0;

	for (; buckets && keep_going(&l); buckets = read_u64(r, buckets + BUCKETS_NEXT)) {
		u64 count = read_u64(r, buckets);

		for (u64 i = 0; i < count && keep_going(&l); i++)
			for (u64 entry = read_u64(r, buckets + BUCKETS_FIRST + i * sizeof(u64));
			     entry && !(entry & CHAIN_END) && keep_going(&l);
			     entry = read_u64(r, entry + link))
				vec_push(entries, entry);
	}
	return !r->failed;
}

static void add_instantiations(struct listing *l, u64 hash)
{
	struct u64_vec entries = {};

	l->r.failed |= !clr_hash_entries(l->clr, hash, INSTANTIATION_LINK, &entries);
	for (size_t i = 0; i < entries.len && keep_going(l); i++)
		add_type(l, read_u64(&l->r, entries.items[i]));
	vec_free(&entries);
}

static void sort_unique(struct u64_vec *tables)
{
	size_t kept = 0;

	vec_sort(tables, compare_u64);
	vec_for_each(table, tables)
		if (!kept || *table != tables->items[kept - 1])
			tables->items[kept++] = *table;
	tables->len = kept;
}

const struct clr_loaded *clr_loaded(struct clr *clr)
{
	struct listing l = { clr };

	if (clr->loaded)
		return clr->loaded;
	l.loaded = clr->loaded = xcalloc(1, sizeof(*clr->loaded));
	l.loaded->whole = clr_list_modules(clr);
	vec_for_each(module, &clr->modules) {
		u64 address = (*module)->address;

		l.r = clr_reader(clr);
		add_definitions(&l, address + clr->layout->module.type_defs);
		add_instantiations(&l,
				   read_u64(&l.r, address + clr->layout->module.instantiations));
		l.loaded->whole &= !l.r.failed;
	}
	sort_unique(&l.loaded->tables);
	return l.loaded;
}

void clr_free_loaded(struct clr *clr)
{
	if (!clr->loaded)
		return;
	vec_free(&clr->loaded->tables);
	strmap_free(&clr->loaded->structs);
	free(clr->loaded);
}

u64 clr_find_struct(struct clr *clr, const struct table *definition, const u64 *arguments,
		    u32 count)
{
	struct struct_key key;
	size_t size = make_struct_key(clr, definition, arguments, count, &key);
	const struct strmap_entry *found = strmap_find_bytes(&clr_loaded(clr)->structs, &key, size);

	return found ? found->value : 0;
}
