#include "plugins/commands/threads/frames.h"

#include <ctype.h>

#include "inspector/base/hashmap.h"
#include "inspector/dwarf/debug_file.h"

/* Recursion is folded where a cycle of at most this many frames repeats enough. */
#define MAX_CYCLE	  64
#define MIN_REPEATS	  3
#define MIN_FOLDED_FRAMES 8

#define PLACES_FOR_PEOPLE 24
/* A folded line names so many libraries, and a Java package by so many parts. */
#define MAX_ORIGINS   3
#define PACKAGE_PARTS 3

/* A frame to show. It ends a @cycle of frames, whose @repeats after it are folded. */
struct line {
	u32 frame, cycle, repeats;
};

struct line_vec VEC_OF(struct line);

void format_place(struct strbuf *out, struct target *target, const struct place *place, u64 pc)
{
	const struct debug_file *file = pc && !place->function ? debug_file_at(target, pc) : NULL;

	if (place->function)
		strbuf_puts(out, place->function);
	else if (file)
		strbuf_printf(out, "%s+0x%" PRIx64, file->name, pc - file->image.bias);
	else if (pc || !place->module)
		strbuf_printf(out, "0x%" PRIx64, pc);
	else
		strbuf_puts(out, "?");
	if (place->file && place->line)
		strbuf_printf(out, " at %s:%u", basename(place->file), place->line);
	else if (place->module && !file)
		strbuf_printf(out, " in %s", place->module);
}

void show_place_keys(struct doc *doc, const struct place *place)
{
	doc_field(doc, "function", NULL, doc_text(place->function));
	doc_field(doc, "file", NULL, doc_text(place->file));
	doc_field(doc, "line", NULL, doc_if(place->line, doc_integer(place->line)));
	doc_field(doc, "module", NULL, doc_text(place->module));
}

void show_place_list(struct doc *doc, const struct place *places, u32 count)
{
	doc_open(doc, &(struct doc_block){ DOC_LIST, "frames", NULL, DOC_FOR_PROGRAMS });
	for (u32 i = 0; i < count; i++) {
		doc_section(doc, NULL, NULL);
		show_place_keys(doc, &places[i]);
		doc_close(doc);
	}
	doc_close(doc);
}

void show_places(struct doc *doc, struct target *target, const struct place *places, u32 count)
{
	struct frame_rows rows = {};

	show_place_list(doc, places, count);
	list_place_rows(places, count, PLACES_FOR_PEOPLE, &rows);
	say_rows(doc, target, &rows, NULL);
	vec_free(&rows);
}

/* The shortest cycle that begins at the first of @len signatures, and how often it repeats. */
static struct line find_cycle(const u64 *signatures, size_t len)
{
	for (u32 cycle = 1; cycle <= MAX_CYCLE && cycle * MIN_REPEATS <= len; cycle++) {
		u32 same = 0;

		while (cycle + same < len && signatures[same] == signatures[cycle + same])
			same++;
		same -= same % cycle;
		if (same >= MAX(cycle * (MIN_REPEATS - 1), MIN_FOLDED_FRAMES))
			return (struct line){ .cycle = cycle, .repeats = same / cycle };
	}
	return (struct line){ .cycle = 1 };
}

static void fold(struct target *target, const struct stack *stack, struct line_vec *lines)
{
	size_t len = stack->frames.len;
	u64 *signatures = xcalloc(len + 1, sizeof(*signatures));

	for (size_t i = 0; i < len; i++)
		signatures[i] = frame_signature(target, &stack->frames.items[i]);
	for (u32 at = 0; at < len;) {
		struct line last = find_cycle(signatures + at, len - at);

		for (u32 i = 1; i < last.cycle; i++)
			vec_push(lines, (struct line){ at++ });
		last.frame = at;
		vec_push(lines, last);
		at += 1 + last.repeats * last.cycle;
	}
	free(signatures);
}

static u32 brief_places(struct target *target, const struct frame *frame, struct place *places)
{
	const struct debug_file *file = debug_file_at(target, frame_site(frame));
	struct code_range code;

	if (!is_c_library(file) || (frame->flags & FRAME_RUNTIME))
		return frame_places(target, frame, places);
	*places = (struct place){ code_find(target, frame_site(frame), &code) ? code.name : NULL,
				  .module = file->name };
	return 1;
}

/* Both ends of a stack matter. Returns the item to show in place of item @i, of @count. */
static u64 skip_middle(u64 i, u64 count, u64 most)
{
	return count > most && i == most - most / 4 ? count - MAX(most / 4, 1) : i;
}

static void add_frame(struct target *target, struct frame_row row, enum row_naming naming,
		      struct frame_rows *rows)
{
	const struct module *module = module_at(target, frame_site(row.frame));
	struct place places[MAX_PLACES];
	u32 count = 1;

	row.named = naming != NAME_LATER || (row.frame->flags & FRAME_RUNTIME);
	if (row.frame->flags & FRAME_SIGNAL)
		*places = (struct place){};
	else if (row.named)
		count = (naming == NAME_ALL ? frame_places : brief_places)(target, row.frame,
									   places);
	else
		*places = (struct place){ .module = module ? module->name : NULL };
	for (u32 i = 0; i < count; i++, row.left_out = 0) {
		row.place = places[i];
		row.inlined = i + 1 < count;
		vec_push(rows, row);
	}
}

void list_frame_rows(struct target *target, const struct stack *stack, u64 most,
		     enum row_naming naming, struct frame_rows *rows)
{
	struct line_vec lines = {};

	fold(target, stack, &lines);
	for (size_t i = 0; i < lines.len; i++) {
		u32 next = lines.items[i].frame;
		const struct line *line = &lines.items[i = skip_middle(i, lines.len, most)];

		add_frame(target,
			  (struct frame_row){ .frame = &stack->frames.items[line->frame],
					      .index = line->frame,
					      .left_out = line->frame - next,
					      .cycle = line->cycle,
					      .repeats = line->repeats },
			  naming, rows);
	}
	vec_free(&lines);
}

void list_place_rows(const struct place *places, u32 count, u64 most, struct frame_rows *rows)
{
	for (u32 i = 0; i < count; i++) {
		u32 next = i;

		i = skip_middle(i, count, most);
		vec_push(rows, (struct frame_row){ places[i], .index = i, .left_out = i - next,
						   .named = true });
	}
}

u64 hash_rows(const struct frame_rows *rows)
{
	u64 hash = 0;

	vec_for_each(row, rows)
		if (row->look != ROW_FOLDED)
			hash = hash_u64(
				hash + row->repeats +
				(row->named ? hash_places(&row->place, 1) : frame_pc(row->frame)));
	return hash;
}

bool open_more(struct doc *doc)
{
	if (doc->writer->hides & (DOC_NOT_IN_TEXT | DOC_FOR_PEOPLE))
		return false;
	doc_open(doc, &(struct doc_block){ DOC_SECTION, "more", NULL,
					   DOC_NOT_IN_TEXT | DOC_FOR_PEOPLE });
	return true;
}

static const char *indent_of(const struct frame_row *row)
{
	return row->frame ? "     " : "  ";
}

static void format_row(struct strbuf *line, struct target *target, const struct frame_row *row)
{
	struct place places[MAX_PLACES];
	const struct place *place = &row->place;

	if (!row->frame) {
		strbuf_puts(line, indent_of(row));
		format_place(line, target, place, 0);
		return;
	}
	strbuf_printf(line, "#%-3u ", row->index);
	if (row->frame->flags & FRAME_SIGNAL) {
		strbuf_puts(line, "<signal handler called>");
		return;
	}
	if (!row->named)
		place = &places[brief_places(target, row->frame, places) - 1];
	format_place(line, target, place, frame_pc(row->frame));
	strbuf_printf(line, "%s%s", row->inlined ? " (inlined)" : "",
		      row->frame->flags & FRAME_GUESSED ? " (guessed)" : "");
}

static void say_row(struct doc *doc, struct target *target, const struct frame_row *row,
		    const struct row_notes *notes)
{
	static const enum doc_style styles[] = { DOC_LINE, DOC_STRONG_LINE, DOC_FAINT_LINE,
						 DOC_FAINT_LINE };
	struct strbuf line = {};

	if (row->left_out)
		doc_say(doc, DOC_FAINT_LINE, "%s... %s frames left out; --json has them all",
			indent_of(row), format_count(row->left_out).text);
	format_row(&line, target, row);
	doc_say(doc, styles[row->look], "%s", strbuf_text(&line));
	strbuf_free(&line);
	if (row->inlined)
		return;
	if (notes)
		notes->say(doc, notes->context, row->index);
	if (row->repeats && row->cycle == 1)
		doc_say(doc, DOC_FAINT_LINE, "     ... the last frame repeats %s more times",
			format_count(row->repeats).text);
	else if (row->repeats)
		doc_say(doc, DOC_FAINT_LINE, "     ... the last %u frames repeat %s more times",
			row->cycle, format_count(row->repeats).text);
}

/* Where some code comes from: its module or, as a Java method has none, its package. */
struct origin {
	const char *text;
	int length;
};

static struct origin origin_of(const struct place *place)
{
	const char *name = place->function ?: "", *end = name;

	if (place->module)
		return (struct origin){ place->module, strlen(place->module) };
	for (int i = 0; i < PACKAGE_PARTS && islower((u8)*end) && strchr(end, '.'); i++)
		end = strchr(end, '.') + 1;
	return (struct origin){ name, end > name ? end - name - 1 : 0 };
}

bool row_is_plumbing(const struct frame_rows *rows, const struct frame_row *row)
{
	if (!row_is_native(row))
		return false;
	for (size_t i = rows->len; i-- && row_is_native(&rows->items[i]);)
		if (rows->items[i].place.module == row->place.module)
			return true;
	return false;
}

/* Returns how many there are, or one more than MAX_ORIGINS. */
static u32 find_origins(const struct frame_rows *rows, size_t first, size_t end,
			struct origin *known)
{
	u32 count = 0;

	for (size_t at = first; at < end && count <= MAX_ORIGINS; at++) {
		const struct frame_row *row = &rows->items[at];
		struct origin origin = origin_of(&row->place);
		u32 i = 0;

		if (!origin.length || row_is_plumbing(rows, row))
			continue;
		while (i < count && (known[i].length != origin.length ||
				     memcmp(known[i].text, origin.text, origin.length) != 0))
			i++;
		if (i == count)
			known[count++] = origin;
	}
	return count;
}

static void say_folded(struct doc *doc, struct target *target, const struct frame_rows *rows,
		       size_t first, size_t end)
{
	struct origin origins[MAX_ORIGINS + 1];
	u32 count = find_origins(rows, first, end, origins);
	struct strbuf line = {};
	size_t frames = 0;

	for (size_t i = first; i < end; i++)
		frames += !(row_is_native(&rows->items[i]) && rows->items[i].inlined);
	for (u32 i = 0; i < MIN(count, MAX_ORIGINS); i++)
		strbuf_printf(&line, "%s%.*s", i ? ", " : " in ", origins[i].length,
			      origins[i].text);
	doc_say(doc, DOC_FAINT_LINE, "%s... %s frames%s%s", indent_of(&rows->items[first]),
		format_count(frames).text, count ? strbuf_text(&line) : " of the runtime",
		count > MAX_ORIGINS ? ", ..." : "");
	strbuf_free(&line);
	if (!open_more(doc))
		return;
	while (first < end)
		say_row(doc, target, &rows->items[first++], NULL);
	doc_close(doc);
}

void say_rows(struct doc *doc, struct target *target, const struct frame_rows *rows,
	      const struct row_notes *notes)
{
	for (size_t i = 0, end; i < rows->len; i = end) {
		for (end = i; end < rows->len && rows->items[end].look == ROW_FOLDED;)
			end++;
		if (end > i + 1) {
			say_folded(doc, target, rows, i, end);
			continue;
		}
		say_row(doc, target, &rows->items[i], notes);
		end = i + 1;
	}
}

void say_stack_end(struct doc *doc, const struct stack *stack)
{
	if (stack->end)
		doc_say(doc, DOC_FAINT_LINE, "     The stack stops early: %s.",
			stack_end_text(stack->end));
}

void say_stack(struct doc *doc, struct target *target, const struct stack *stack, u64 most)
{
	struct frame_rows rows = {};

	list_frame_rows(target, stack, most, NAME_BRIEFLY, &rows);
	say_rows(doc, target, &rows, NULL);
	say_stack_end(doc, stack);
	vec_free(&rows);
}

void format_thread_label(struct strbuf *out, const char *name, const char *role)
{
	if (name)
		strbuf_printf(out, " \"%s\"", name);
	if (role)
		strbuf_printf(out, " (%s)", role);
}

void format_thread(struct strbuf *out, const struct thread *thread)
{
	strbuf_printf(out, "Thread %u", thread->tid);
	format_thread_label(out, thread->name, thread->role);
}
