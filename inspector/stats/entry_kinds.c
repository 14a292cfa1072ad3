#include "inspector/stats/entry_kinds.h"

#include <ctype.h>

#include "inspector/base/progress.h"
#include "inspector/heap/reading.h"

#define PATTERN_CHARACTERS 100
/* Texts of further patterns are counted by their type alone. */
#define MAX_KINDS 10000

struct census_walk {
	struct view_walk walk;
	struct entry_census *census;
	u64 limit;
	struct reading reading;
	struct strbuf name;
};

/* A word of hexadecimal digits is one number, as in a hash or a GUID, if the text has a digit. */
static void add_pattern(struct strbuf *out, const char *text)
{
	bool has_digit = strpbrk(text, "0123456789");

	for (const char *at = text; *at;) {
		size_t length = strspn(at, "0123456789abcdefABCDEF");
		bool is_word = (at == text || !isalnum((u8)at[-1])) && !isalnum((u8)at[length]);

		if (!is_word || !has_digit || (length < 4 && strcspn(at, "0123456789") >= length))
			length = strspn(at, "0123456789");
		vec_push(out, length ? '#' : *at);
		at += MAX(length, 1);
	}
}

static struct entry_kind *find_kind(struct entry_kinds *kinds, const void *name, size_t size)
{
	u32 index = strmap_index_bytes(&kinds->index, name, size);

	if (index == kinds->list.len)
		vec_push(&kinds->list, (struct entry_kind){});
	return &kinds->list.items[index];
}

static void note(struct census_walk *w, struct entry_kinds *kinds, const struct slot *slot)
{
	struct reading *reading = &w->reading;
	struct heap *heap = w->walk.heap;
	struct strbuf example = {};
	struct entry_kind *kind;
	const char *type;
	size_t head;

	read_slot(heap, slot, reading);
	type = reading->object.type ? type_name(heap, reading->object.type) : NULL;
	w->name.len = 0;
	vec_push(&w->name, reading->kind);
	strbuf_add(&w->name, type ?: "", strlen(type ?: "") + 1);
	head = w->name.len;
	if (reading->kind == READ_STRING || reading->kind == READ_WORDS)
		add_pattern(&w->name, strbuf_text(&reading->text));
	if (kinds->list.len >= MAX_KINDS &&
	    !strmap_find_bytes(&kinds->index, w->name.items, w->name.len))
		w->name.len = head;
	kind = find_kind(kinds, w->name.items, w->name.len);
	if (!kind->count++) {
		if (reading->kind == READ_OBJECT)
			add_summary(&example, heap, &reading->object);
		else
			add_reading(&example, heap, reading);
		kind->type = type;
		kind->example = strbuf_keep(&example, &w->census->arena);
		if (w->name.len > head)
			kind->pattern =
				arena_strdup(&w->census->arena, strbuf_text(&w->name) + head);
		kind->has_range = reading->kind == READ_INTEGER;
		kind->least = kind->greatest = reading->integer;
	}
	kind->least = MIN(kind->least, reading->integer);
	kind->greatest = MAX(kind->greatest, reading->integer);
}

static bool note_entry(struct view_walk *walk, const struct entry *entry)
{
	struct census_walk *w = container_of(walk, struct census_walk, walk);

	if (entry->key.object.type)
		note(w, &w->census->keys, &entry->key);
	if (entry->value.object.type)
		note(w, &w->census->values, &entry->value);
	return ++w->census->count < w->limit && !interrupted();
}

static int compare_kinds(const void *a, const void *b)
{
	const struct entry_kind *x = a, *y = b;

	return COMPARE(y->count, x->count) ?: strcmp(x->example, y->example);
}

/* A pattern that only one text has says nothing, so such texts are counted by their type. */
static void finish(struct entry_kinds *kinds)
{
	struct entry_kinds merged = {};
	size_t kept = 0;

	vec_for_each(kind, &kinds->list) {
		const char *name = kind->type ?: kind->pattern ? "" : kind->example;
		struct entry_kind *others;

		if (kind->has_range || (kind->pattern && kind->count > 1)) {
			kinds->list.items[kept++] = *kind;
			continue;
		}
		others = find_kind(&merged, name, strlen(name));
		*others = (struct entry_kind){ others->count + kind->count, kind->type, NULL,
					       others->example ?: kind->example };
	}
	kinds->list.len = kept;
	vec_for_each(kind, &merged.list)
		vec_push(&kinds->list, *kind);
	vec_sort(&kinds->list, compare_kinds);
	vec_free(&merged.list);
	strmap_free(&merged.index);
	strmap_free(&kinds->index);
}

void entry_census_init(struct entry_census *census, struct heap *heap, const struct view_ops *view,
		       const struct object *object, u64 limit)
{
	struct census_walk w = { { heap, note_entry }, census, limit, { PATTERN_CHARACTERS } };

	*census = (struct entry_census){};
	view->walk(&w.walk, object);
	finish(&census->keys);
	finish(&census->values);
	strbuf_free(&w.reading.text);
	strbuf_free(&w.name);
}

void entry_census_deinit(struct entry_census *census)
{
	vec_free(&census->keys.list);
	vec_free(&census->values.list);
	arena_free(&census->arena);
}
