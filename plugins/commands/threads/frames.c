#include "plugins/commands/threads/frames.h"

#include "inspector/dwarf/debug_file.h"

/* Recursion is folded where a cycle of at most this many frames repeats enough. */
#define MAX_CYCLE	  64
#define MIN_REPEATS	  3
#define MIN_FOLDED_FRAMES 8

#define PLACES_FOR_PEOPLE 24

/* A frame to show. It ends a @cycle of frames, whose @repeats after it are folded. */
struct line {
	u32 frame, cycle, repeats;
};

struct line_vec VEC_OF(struct line);

int request_any_target(struct request *request, struct doc *doc, struct target **target,
		       struct heap **heap, struct error *err)
{
	struct error why;
	int ret = session_target(request->session, target, err);

	if (ret)
		return ret;
	ret = session_heap(request->session, heap, &why);
	if (ret)
		*heap = NULL;
	if (ret && ret != -ENOENT)
		doc_warn(doc, "%s", why.text);
	/* A live process may have been copied again. */
	ret = session_target(request->session, target, err);
	if (!ret && *heap)
		unwind_set_runtime(*target, (*heap)->runtime.ops->unwind, *heap);
	return ret;
}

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

void show_places(struct doc *doc, struct target *target, const struct place *places, u32 count)
{
	u32 shown = MIN(count, PLACES_FOR_PEOPLE);
	struct strbuf line = {};

	doc_open(doc, &(struct doc_block){ DOC_LIST, "frames", NULL, DOC_FOR_PROGRAMS });
	for (u32 i = 0; i < count; i++) {
		doc_section(doc, NULL, NULL);
		show_place_keys(doc, &places[i]);
		doc_close(doc);
	}
	doc_close(doc);
	for (u32 i = 0; i < shown; i++) {
		line.len = 0;
		format_place(&line, target, &places[i], 0);
		doc_say(doc, DOC_PLAIN, "  %s", strbuf_text(&line));
	}
	if (shown < count)
		doc_say(doc, DOC_FAINT, "  ... %u more frames; --json has them all", count - shown);
	strbuf_free(&line);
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

static void say_frame(struct doc *doc, struct target *target, const struct frame *frame, u32 index,
		      bool brief)
{
	struct place places[MAX_PLACES];
	u32 count = (brief ? brief_places : frame_places)(target, frame, places);
	struct strbuf line = {};

	if (frame->flags & FRAME_SIGNAL) {
		doc_say(doc, DOC_PLAIN, "#%-3u <signal handler called>", index);
		return;
	}
	for (u32 i = 0; i < count; i++) {
		line.len = 0;
		format_place(&line, target, &places[i], frame_pc(frame));
		doc_say(doc, DOC_PLAIN, "#%-3u %s%s%s", index, strbuf_text(&line),
			i + 1 < count ? " (inlined)" : "",
			frame->flags & FRAME_GUESSED ? " (guessed)" : "");
	}
	strbuf_free(&line);
}

void say_stack(struct doc *doc, struct target *target, const struct stack *stack,
	       const struct stack_style *style)
{
	struct line_vec lines = {};
	u64 rows = style->rows;

	fold(target, stack, &lines);
	for (size_t i = 0; i < lines.len; i++) {
		const struct line *line = &lines.items[i];

		/* Both ends of a stack matter. */
		if (lines.len > rows && i == rows - rows / 4) {
			i = lines.len - MAX(rows / 4, 1);
			doc_say(doc, DOC_FAINT, "     ... %s frames left out",
				format_count(lines.items[i].frame - line->frame).text);
			line = &lines.items[i];
		}
		say_frame(doc, target, &stack->frames.items[line->frame], line->frame,
			  style->brief);
		if (style->annotate)
			style->annotate(doc, style->context, line->frame);
		if (line->repeats && line->cycle == 1)
			doc_say(doc, DOC_FAINT, "     ... the last frame repeats %s more times",
				format_count(line->repeats).text);
		else if (line->repeats)
			doc_say(doc, DOC_FAINT, "     ... the last %u frames repeat %s more times",
				line->cycle, format_count(line->repeats).text);
	}
	if (stack->end)
		doc_say(doc, DOC_FAINT, "     The stack stops early: %s.",
			stack_end_text(stack->end));
	vec_free(&lines);
}

void format_thread(struct strbuf *out, const struct thread *thread)
{
	strbuf_printf(out, "Thread %u", thread->tid);
	if (thread->name)
		strbuf_printf(out, " \"%s\"", thread->name);
	if (thread->role)
		strbuf_printf(out, " (%s)", thread->role);
}
