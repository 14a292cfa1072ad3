#include "plugins/commands/query/names.h"

#include <ctype.h>

#include "inspector/heap/type_names.h"
#include "plugins/commands/query/relation.h"

/* Longer names are compared by their beginnings. */
#define MAX_COMPARED 128
#define MAX_LISTED   8

/* The fewest insertions, removals, changes and swaps of letters, in any case. */
static u32 edit_distance(const char *a, const char *b)
{
	size_t a_length = strnlen(a, MAX_COMPARED), b_length = strnlen(b, MAX_COMPARED);
	u32 rows[3][MAX_COMPARED + 1] = {};

	for (size_t i = 0; i <= a_length; i++) {
		u32 *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];

		for (size_t j = 0; j <= b_length; j++) {
			if (!i || !j) {
				row[j] = i + j;
				continue;
			}
			row[j] = above[j - 1] + (tolower((u8)a[i - 1]) != tolower((u8)b[j - 1]));
			row[j] = MIN(row[j], MIN(above[j], row[j - 1]) + 1);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				row[j] = MIN(row[j], two_above[j - 2] + 1);
		}
	}
	return rows[a_length % 3][b_length];
}

void nearest_offer(struct nearest *nearest, const char *spelling, const char *name)
{
	u32 distance = edit_distance(nearest->wanted, spelling), at = nearest->count;

	if (distance > 1 + strlen(nearest->wanted) / 4 && !strcasestr(spelling, nearest->wanted))
		return;
	for (u32 i = 0; i < nearest->count; i++)
		if (!strcmp(nearest->best[i].name, name))
			return;
	while (at && (COMPARE(distance, nearest->best[at - 1].distance)
			      ?: strcmp(name, nearest->best[at - 1].name)) < 0)
		at--;
	if (at == MAX_NEAREST)
		return;
	if (nearest->count == MAX_NEAREST)
		free(nearest->best[--nearest->count].name);
	memmove(&nearest->best[at + 1], &nearest->best[at],
		(nearest->count++ - at) * sizeof(*nearest->best));
	nearest->best[at] = (struct near_name){ distance, xstrdup(name) };
}

void add_nearest(struct strbuf *out, struct nearest *nearest, const char *otherwise)
{
	for (u32 i = 0; i < nearest->count; i++) {
		strbuf_puts(out, !i ? "; did you mean " : i + 1 < nearest->count ? ", " : " or ");
		strbuf_puts(out, nearest->best[i].name);
	}
	strbuf_puts(out, nearest->count ? "?" : otherwise);
	nearest_free(nearest);
}

void nearest_free(struct nearest *nearest)
{
	while (nearest->count)
		free(nearest->best[--nearest->count].name);
}

void add_class_name(struct strbuf *out, const char *name)
{
	struct strbuf bare = {};
	size_t start;

	add_bare_name(&bare, name);
	for (start = bare.len; start && !strchr(".+$", bare.items[start - 1]);)
		start--;
	strbuf_puts(out, strbuf_text(&bare) + start);
	strbuf_free(&bare);
}

static void offer_type_names(struct heap *heap, struct nearest *nearest)
{
	struct strbuf own = {}, bare = {};

	for_each_type(type, heap) {
		if (!type->count)
			continue;
		own.len = bare.len = 0;
		add_class_name(&own, type_name(heap, type));
		add_bare_name(&bare, type_name(heap, type));
		nearest_offer(nearest, strbuf_text(strpbrk(nearest->wanted, ".+$") ? &bare : &own),
			      strbuf_text(&bare));
	}
	strbuf_free(&own);
	strbuf_free(&bare);
}

static void find_named(struct heap *heap, const char *name, bool with_subclasses,
		       struct type_choice *choice)
{
	enum name_fit best = FIT_CLASS_ANY_CASE;

	/* An abstract class is known only as the parent of another. */
	for_each_type(type, heap)
		if (with_subclasses && type->count)
			type_detail(heap, type);
	for_each_type(type, heap) {
		enum name_fit fit = type->count || (with_subclasses && !(type->flags & TYPE_FREE))
					    ? name_fit(type_name(heap, type), name)
					    : FIT_NONE;

		if (fit > best)
			choice->named.len = 0;
		if (fit >= best)
			vec_push(&choice->named, type);
		best = MAX(best, fit);
	}
}

/* "Dictionary<string,int>" becomes "Dictionary<String, Int32>". */
static void add_runtime_spelling(struct strbuf *out, const char *name)
{
	static const char *const keywords[][2] = {
		{ "bool", "Boolean" },	{ "byte", "Byte" },	{ "sbyte", "SByte" },
		{ "char", "Char" },	{ "short", "Int16" },	{ "ushort", "UInt16" },
		{ "int", "Int32" },	{ "uint", "UInt32" },	{ "long", "Int64" },
		{ "ulong", "UInt64" },	{ "nint", "IntPtr" },	{ "nuint", "UIntPtr" },
		{ "float", "Single" },	{ "double", "Double" }, { "decimal", "Decimal" },
		{ "string", "String" }, { "object", "Object" },
	};

	while (*name) {
		size_t length = MAX(strcspn(name, "<>[], "), 1), i = 0;

		while (i < ARRAY_SIZE(keywords) &&
		       (strlen(keywords[i][0]) != length || !starts_with(name, keywords[i][0])))
			i++;
		if (i < ARRAY_SIZE(keywords))
			strbuf_puts(out, keywords[i][1]);
		else
			strbuf_add(out, name, length);
		if (*name == ',' && !strchr(" ,]", name[1]))
			strbuf_puts(out, " ");
		name += length;
	}
}

static int compare_entries(const void *a, const void *b)
{
	return strcmp(((const struct strmap_entry *)a)->key, ((const struct strmap_entry *)b)->key);
}

static int check_one_class(struct heap *heap, const char *name, const struct type_choice *choice,
			   struct error *err)
{
	struct strmap classes = {};
	struct strbuf text = {};
	size_t count;

	vec_for_each(type, &choice->named) {
		text.len = 0;
		add_bare_name(&text, type_name(heap, *type));
		strmap_add(&classes, strbuf_text(&text));
	}
	count = classes.entries.len;
	text.len = 0;
	vec_sort(&classes.entries, compare_entries);
	for (size_t i = 0; i < MIN(count, MAX_LISTED); i++)
		strbuf_printf(&text, "%s%s", i ? ", " : "", classes.entries.items[i].key);
	if (count > 1)
		error_format(err, "%zu classes are named '%s'; give more of the name: %s%s", count,
			     name, strbuf_text(&text), count > MAX_LISTED ? ", ..." : "");
	strbuf_free(&text);
	strmap_free(&classes);
	return count > 1 ? -EUSAGE : 0;
}

static bool descends_from(const struct type *type, const bool *is_named)
{
	for (int i = 0; type && i < MAX_BASE_TYPES; i++, type = type->parent)
		if (is_named[type->id])
			return true;
	return false;
}

/* Returns whether any object is of the chosen types. */
static bool select_types(struct heap *heap, const char *name, bool with_subclasses,
			 struct type_choice *choice)
{
	struct strbuf stored = {}, respelled = {};
	bool *is_named, any = false;

	*choice = (struct type_choice){};
	strbuf_add_unescaped(&stored, name);
	find_named(heap, strbuf_text(&stored), with_subclasses, choice);
	add_runtime_spelling(&respelled, strbuf_text(&stored));
	if (!choice->named.len && strcmp(strbuf_text(&respelled), strbuf_text(&stored)) != 0)
		find_named(heap, strbuf_text(&respelled), with_subclasses, choice);
	strbuf_free(&stored);
	strbuf_free(&respelled);
	choice->nr_ids = heap->types.list.len;
	choice->selected = xcalloc(choice->nr_ids, sizeof(bool));
	is_named = xcalloc(choice->nr_ids, sizeof(bool));
	vec_for_each(type, &choice->named)
		is_named[(*type)->id] = true;
	for_each_type(type, heap) {
		choice->selected[type->id] =
			type->count &&
			(with_subclasses ? descends_from(type, is_named) : is_named[type->id]);
		any |= choice->selected[type->id];
	}
	free(is_named);
	return any;
}

static int explain_no_class(struct heap *heap, const char *name, bool with_subclasses,
			    struct error *err)
{
	struct type_choice subclasses = {};
	struct nearest nearest = { name };
	struct strbuf advice = {};

	if (!with_subclasses && select_types(heap, name, true, &subclasses)) {
		strbuf_printf(&advice, "; FROM INSTANCEOF %s has those of its subclasses", name);
	} else {
		if (with_subclasses)
			strbuf_puts(&advice, " or a subclass of it, and interfaces are not known");
		for (size_t i = 0; !with_subclasses && builtin_name(i); i++)
			nearest_offer(&nearest, builtin_name(i), builtin_name(i));
		offer_type_names(heap, &nearest);
		add_nearest(&advice, &nearest, "; the table 'types' lists them");
	}
	error_format(err, "no object has a type named '%s'%s", name, strbuf_text(&advice));
	type_choice_free(&subclasses);
	strbuf_free(&advice);
	return -ENOENT;
}

int choose_types(struct heap *heap, const char *name, bool with_subclasses,
		 struct type_choice *choice, struct error *err)
{
	if (!select_types(heap, name, with_subclasses, choice))
		return explain_no_class(heap, name, with_subclasses, err);
	return check_one_class(heap, name, choice, err);
}

void type_choice_free(struct type_choice *choice)
{
	vec_free(&choice->named);
	free(choice->selected);
}
