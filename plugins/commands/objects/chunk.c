/* `object` for a chunk, which has no fields: its words, and what each points to. */
#include <ctype.h>

#include "inspector/dwarf/symbols.h"
#include "inspector/table/object_tables.h"
#include "plugins/commands/objects/sections.h"

#define TEXT_WORDS 16
#define JSON_WORDS 512

static void add_characters(struct strbuf *out, u64 word)
{
	for (u32 i = 0; i < sizeof(word); i++, word >>= 8)
		strbuf_printf(out, "%c", isascii((u8)word) && isprint((u8)word) ? (u8)word : '.');
}

static void show_word(struct doc *doc, struct heap *heap, u64 offset, u64 word)
{
	const struct symbol *symbol = symbol_at(heap->target, word);
	struct strbuf line = {}, name = {};
	const char *type = NULL;
	struct object target;

	strbuf_printf(&name, "+%" PRIu64, offset);
	strbuf_printf(&line, "%016" PRIx64 "  ", word);
	add_characters(&line, word);
	if (object_containing(heap, word, &target)) {
		type = type_name(heap, target.type);
		strbuf_printf(&line, "  %s%s", word == target.address ? "" : "inside ", type);
	} else if (symbol) {
		strbuf_printf(&line, "  %s", symbol->name);
	}
	doc_row(doc, doc_integer(offset), doc_text(strbuf_text(&name)), doc_address(word),
		doc_text(type), doc_text(strbuf_text(&line)));
	strbuf_free(&line);
	strbuf_free(&name);
}

void show_chunk(struct doc *doc, struct heap *heap, const struct object *chunk)
{
	static const struct doc_column columns[] = {
		{ "offset", "Offset" }, { "name" }, { "value" }, { "type" }, { NULL, "Word" },
	};
	u64 words = chunk->size / sizeof(u64), shown = doc_limit(doc, TEXT_WORDS), word, i;

	doc_field(doc, "address", "Address", doc_address(chunk->address));
	doc_field(doc, "type", "Type", doc_text(type_name(heap, chunk->type)));
	doc_field(doc, "bytes", "Bytes", doc_bytes(chunk->size));
	doc_field(doc, "generation", NULL, generation_of(heap, chunk));
	doc_table(doc, "fields", NULL, columns);
	shown = MIN(words, shown == UINT64_MAX ? JSON_WORDS : shown);
	for (i = 0;
	     i < shown && !doc_stopped(doc) &&
	     target_read(heap->target, chunk->address + i * sizeof(word), &word, sizeof(word));
	     i++)
		show_word(doc, heap, i * sizeof(word), word);
	doc_close(doc);
	if (i < shown)
		doc_say(doc, DOC_FAINT, "The dump does not have %s of its bytes.",
			i ? "the rest" : "any");
	else
		doc_omitted(doc, words - shown);
}
