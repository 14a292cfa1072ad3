/*
 * A chunk's type is the C++ class whose vtable it begins with, or else its size. Sizes that are not
 * common share a few wide ranges, so that strings of all lengths still form one pile.
 */
#include "inspector/dwarf/symbols.h"
#include "inspector/native/internal.h"

/* A size has its own type if this many chunks have it, or this part of those of its power of two. */
#define COMMON_COUNT 10
#define COMMON_SHARE 3
/* But not if it is one of so many sizes in a row whose counts differ by less than that factor. */
#define VARIED_SIZES  5
#define VARIED_FACTOR 3
/* The first range ends at 2 to this power, and each further one is 2 to that power times as wide. */
#define FIRST_RANGE 10
#define RANGE_STEP  6
#define SMALL_SIZES (64 * KiB)
/* Words that were tried as vtables. A damaged dump may have any number. */
#define MAX_TRIED      (1u << 17)
#define MAX_CLASS_NAME 1024
#define SHARED_BLOCK   "std::_Sp_counted_ptr_inplace<"
#define VTABLE_FOR     "vtable for "

/* A type's key is one of these, and a number. */
enum kind {
	KIND_SIZE,
	KIND_RANGE,
	KIND_VTABLE,
	KIND_BLOCK, /* the number is the address of its name */
};

#define KIND_SHIFT 60

struct namer {
	const struct gathering *g;
	struct target *target;
	struct address_filter files;
	struct hashmap by_vtable; /* to the type, or NULL if the word is none */

	u64 by_power[64];
	struct hashmap large_counts;
	u32 small_counts[SMALL_SIZES / 8];
	struct type *small_types[SMALL_SIZES / 8];
};

static u32 power_of(u64 size)
{
	return 64 - __builtin_clzll((MAX(size, 16) - 1) & MAX_CHUNK_SIZE);
}

struct namer *namer_create(const struct gathering *g)
{
	struct namer *namer = xcalloc(1, sizeof(*namer));
	struct range_vec files = {};

	namer->g = g;
	namer->target = g->heap->target;
	vec_for_each(mapping, &namer->target->mappings)
		vec_push(&files, (struct range){ mapping->start, mapping->end });
	filter_init(&namer->files, files.items, files.len);
	vec_free(&files);
	for (u64 rank = 0; rank < g->nr_chunks; rank++) {
		const struct chunk *chunk = &g->chunks[rank];
		u64 words = DIV_ROUND_UP(chunk->size, 8);

		namer->by_power[power_of(words * 8)]++;
		if (words < ARRAY_SIZE(namer->small_counts))
			namer->small_counts[words]++;
		else
			++*hashmap_slot(&namer->large_counts, words);
	}
	return namer;
}

void namer_destroy(struct namer *namer)
{
	free(namer->files.cells);
	hashmap_free(&namer->by_vtable);
	hashmap_free(&namer->large_counts);
	free(namer);
}

static struct type *type_of_kind(const struct namer *namer, enum kind kind, u64 number)
{
	return runtime_type(namer->g->heap->chunks->runtime,
			    (u64)kind << KIND_SHIFT | number % BIT(KIND_SHIFT));
}

/* How many sizes in a row, from @words on in steps of @step, are about as common as the one before. */
static u32 run_length(const struct namer *namer, u64 words, int step)
{
	const u32 *counts = namer->small_counts;
	u32 length = 0;

	for (u64 next = words + step;
	     length < VARIED_SIZES && next < ARRAY_SIZE(namer->small_counts) &&
	     MAX(counts[words], counts[next]) <
		     (u64)VARIED_FACTOR * MIN(counts[words], counts[next]);
	     words = next, next += step)
		length++;
	return length;
}

static struct type *type_of_size(const struct namer *namer, u64 words, u64 count)
{
	const int step = CHUNK_ALIGNMENT / 8;
	u32 power = power_of(words * 8);
	bool varies = words < ARRAY_SIZE(namer->small_counts) &&
		      run_length(namer, words, -step) + 1 + run_length(namer, words, step) >=
			      VARIED_SIZES;

	if (!varies && (count >= COMMON_COUNT || count * COMMON_SHARE >= namer->by_power[power]))
		return type_of_kind(namer, KIND_SIZE, words * 8);
	return type_of_kind(namer, KIND_RANGE,
			    FIRST_RANGE + RANGE_STEP * DIV_ROUND_UP(power - MIN(power, FIRST_RANGE),
								    RANGE_STEP));
}

static const char *vtable_symbol(struct target *target, u64 word)
{
	const struct symbol *symbol = symbol_at(target, word);

	if (symbol && starts_with(symbol->name, VTABLE_FOR))
		return symbol->name + strlen(VTABLE_FOR);
	return symbol && starts_with(symbol->name, "_ZTV") ? symbol->name : NULL;
}

/* A vtable's functions follow a zero and an optional type_info. This test needs no symbols. */
static bool is_vtable(struct target *target, u64 word)
{
	struct cursor table = target_dumped(target, word - 2 * sizeof(u64), 3 * sizeof(u64));
	u64 top = cursor_u64(&table), info = cursor_u64(&table), function = cursor_u64(&table);
	const struct segment *code = target_segment(target, function);

	if (!target_mapping(target, word))
		return false;
	if (table.failed)
		return vtable_symbol(target, word);
	return !top && (!info || target_mapping(target, info)) &&
	       target_mapping(target, function) && (!code || (code->flags & SEGMENT_EXEC));
}

static struct type *type_of_vtable(struct namer *namer, u64 word)
{
	void **known = hashmap_find_pointer(&namer->by_vtable, word);
	struct type *type;

	if (known || namer->by_vtable.len == MAX_TRIED)
		return known ? *known : NULL;
	type = is_vtable(namer->target, word) ? type_of_kind(namer, KIND_VTABLE, word) : NULL;
	return *hashmap_pointer_slot(&namer->by_vtable, word) = type;
}

struct type *type_of_chunk(struct namer *namer, const struct chunk *chunk, const u8 *data)
{
	const struct block *block =
		namer->g->blocks.len ? hashmap_pointer(&namer->g->block_at, chunk->address) : NULL;
	u64 first = data ? load64(data) : 0, words = DIV_ROUND_UP(chunk->size, 8);
	struct type *type = NULL;

	if (block)
		return type_of_kind(namer, KIND_BLOCK, (uintptr_t)block->name);
	if (first % sizeof(u64) == 0 && filter_passes(&namer->files, first))
		type = type_of_vtable(namer, first);
	if (type)
		return type;
	if (words >= ARRAY_SIZE(namer->small_types))
		return type_of_size(namer, words, *hashmap_find(&namer->large_counts, words));
	if (!namer->small_types[words])
		namer->small_types[words] = type_of_size(namer, words, namer->small_counts[words]);
	return namer->small_types[words];
}

static const char *class_by_type_info(struct target *target, u64 vtable)
{
	struct reader r = { target };
	u64 text = read_u64(&r, read_u64(&r, vtable - sizeof(u64)) + sizeof(u64));
	char mangled[MAX_CLASS_NAME] = "_ZTV";
	const char *name;

	/* GCC puts a star before the name of a class that is local to its file. */
	text += read_u8(&r, text) == '*';
	if (r.failed || !target_read_string(target, text, mangled + 4, sizeof(mangled) - 4))
		return NULL;
	name = symbol_demangle(target, mangled);
	return starts_with(name, VTABLE_FOR) ? name + strlen(VTABLE_FOR) : NULL;
}

/* make_shared() stores the object in a control block, whose first template argument is its type. */
static void name_shared(const char *arguments, struct strbuf *name)
{
	size_t length = 0;

	for (int depth = 0; arguments[length] && (depth || arguments[length] != ','); length++)
		depth += (arguments[length] == '<') - (arguments[length] == '>');
	strbuf_printf(name, "std::shared_ptr<%.*s>", (int)length, arguments);
}

static void name_class(struct target *target, u64 vtable, struct strbuf *name)
{
	const char *class = class_by_type_info(target, vtable) ?: vtable_symbol(target, vtable);
	const struct module *module = module_at(target, vtable);

	if (class && starts_with(class, SHARED_BLOCK))
		name_shared(class + strlen(SHARED_BLOCK), name);
	else if (class)
		strbuf_puts(name, class);
	else
		strbuf_printf(name, "vtable(%s+%#" PRIx64 ")", module->name,
			      vtable - module->start);
}

void name_chunk_type(struct heap *heap, struct type *type, struct strbuf *name)
{
	u64 number = type->key % BIT(KIND_SHIFT);

	switch (type->key >> KIND_SHIFT) {
	case KIND_SIZE:
		strbuf_printf(name, "malloc(%" PRIu64 ")", number);
		break;
	case KIND_RANGE:
		strbuf_printf(name, "malloc(%" PRIu64 " to %" PRIu64 ")",
			      number > FIRST_RANGE ? BIT(number - RANGE_STEP) + 1 : 1, BIT(number));
		break;
	case KIND_VTABLE:
		name_class(heap->target, number, name);
		break;
	default:
		strbuf_puts(name, (const char *)(uintptr_t)number);
	}
}

bool type_is_mallocs(const struct type *type)
{
	return (type->flags & TYPE_CHUNK) && type->key >> KIND_SHIFT != KIND_BLOCK;
}

bool type_is_by_size(const struct type *type)
{
	return (type->flags & TYPE_CHUNK) && type->key >> KIND_SHIFT <= KIND_RANGE;
}
