#include "inspector/base/fit.h"

#include <ctype.h>
#include <sys/ioctl.h>
#include <utf8proc.h>

/* Each step measures the text again, so a longer one is only cut. */
#define MAX_FITTED_BYTES     (8 * KiB)
#define LEAST_TERMINAL_WIDTH 40
#define MAX_NESTING	     32

enum fate {
	KEPT,
	DROPPED, /* without a trace */
	ELIDED,	 /* a run of such bytes becomes an ellipsis */
};

struct span {
	size_t start, end;
};

/* A name with dots, up to the first letter of its last part; or the generic arguments between a pair of brackets. */
struct piece {
	struct span span;
	u32 depth;     /* of generic arguments around it */
	bool is_class; /* the last part of the name is surely no field or method */
};

struct fitting {
	const char *text;
	size_t size, width;
	u8 *fates;
	struct span precious;
	VEC(struct piece) names, arguments;
	struct strbuf result;
};

static size_t character_at(const char *text, size_t size, size_t *width)
{
	size_t length;
	u32 c;

	*width = 1;
	if (isascii(*text))
		return 1;
	length = utf8_decode((const u8 *)text, size, &c);
	if (length)
		*width = utf8proc_charwidth(c);
	return MAX(length, 1);
}

size_t text_width(const char *text, size_t size)
{
	size_t total = 0, width;

	for (size_t i = 0; i < size; total += width)
		i += character_at(text + i, size - i, &width);
	return total;
}

size_t text_prefix(const char *text, size_t size, size_t width)
{
	size_t i = 0;

	while (i < size) {
		size_t own, length = character_at(text + i, size - i, &own);

		if (own > width)
			break;
		width -= own;
		i += length;
	}
	return i;
}

/* As text_prefix(), without measuring all of a long text. */
static size_t line_prefix(const char *text, size_t width)
{
	return text_prefix(text, strnlen(text, MIN(width, SIZE_MAX / 16) * 16), width);
}

size_t text_line(const char *text, size_t width, size_t most)
{
	size_t length = line_prefix(text, MIN(width, most));
	const char *space = text[length] ? memrchr(text, ' ', length + 1) : text + length;
	size_t word = strcspn(text, " ");

	if (space && (space > text || !*text))
		return space - text;
	length = line_prefix(text, most);
	if (word && word <= length)
		return word;
	for (size_t end = length; text[length] && end > length / 4; end--)
		if (strchr(".+$</", text[end - 1]))
			return end;
	return length;
}

u32 terminal_width(int fd)
{
	struct winsize size;

	if (ioctl(fd, TIOCGWINSZ, &size) || !size.ws_col)
		return 0;
	return MAX(size.ws_col, LEAST_TERMINAL_WIDTH);
}

static bool is_letter(char c)
{
	return !isascii(c) || isalnum(c) || c == '_';
}

static bool is_in_name(char c)
{
	return is_letter(c) || c == '.' || c == '+' || c == '$';
}

/* As in "libc.so.6", "Shop.dll" or "Cart.cs:12", given what follows the last dot. */
static bool ends_a_file(const char *last)
{
	size_t letters = strspn(last, "abcdefghijklmnopqrstuvwxyz");

	if (isdigit((u8)*last) || (last[letters] == ':' && isdigit((u8)last[letters + 1])))
		return true;
	return !is_in_name(last[letters]) && letters <= strlen("dll") &&
	       (starts_with(last, "so") || starts_with(last, "dll") || starts_with(last, "jar"));
}

/*
 * A class begins with a capital, and a field may not: a name is cut off before the first such field.
 * That leaves out numbers, files and the fields of a path, which have dots too.
 */
static size_t note_name(struct fitting *f, size_t start, u32 depth)
{
	const char *text = f->text;
	size_t end = start, last = start, class = SIZE_MAX, field = 0;

	for (; is_in_name(text[end]); end++) {
		if (end > start && text[end - 1] != '.')
			continue;
		last = end;
		if (!field && (isupper((u8)text[end]) || !isascii(text[end])))
			class = end;
		else if (!field && class != SIZE_MAX)
			field = end;
	}
	if (class != SIZE_MAX && class > start && text[start] != '.' &&
	    !(start && text[start - 1] == '/') && !ends_a_file(text + last)) {
		bool is_class = field || depth || text[end] == '<' || text[end - 1] == '.' ||
				strcspn(text + last, "+$") < end - last;

		vec_push(&f->names, (struct piece){ { start, class + 1 }, depth, is_class });
	}
	return end;
}

/* A '<' that begins a name, as in "Cart+<Add>d__2", is the compiler's and opens no arguments. */
static void find_pieces(struct fitting *f)
{
	size_t opened[MAX_NESTING];
	u32 depth = 0, unmatched = 0;

	for (size_t i = 0; i < f->size;) {
		const char *at = f->text + i;

		if (is_in_name(*at)) {
			i = note_name(f, i, depth);
			continue;
		}
		if (*at == '"')
			i = strchrnul(at + 1, '"') - f->text;
		else if (*at == '<' && i && is_letter(at[-1]) && depth < MAX_NESTING && !unmatched)
			opened[depth++] = i + 1;
		else if (*at == '<')
			unmatched++;
		else if (*at == '>' && unmatched)
			unmatched--;
		else if (*at == '>' && depth--)
			vec_push(&f->arguments, (struct piece){ { opened[depth], i }, depth });
		else if (*at == '>')
			depth = 0;
		i++;
	}
}

static bool fits(struct fitting *f)
{
	f->result.len = 0;
	for (size_t i = 0; i < f->size; i++) {
		if (f->fates[i] == KEPT)
			vec_push(&f->result, f->text[i]);
		else if (f->fates[i] == ELIDED && !(i && f->fates[i - 1] == ELIDED))
			strbuf_puts(&f->result, ELLIPSIS);
	}
	return text_width(strbuf_text(&f->result), f->result.len) <= f->width;
}

static void leave_out(struct fitting *f, size_t start, size_t end, enum fate fate)
{
	for (size_t i = start; i < end; i++)
		if (i < f->precious.start || i >= f->precious.end)
			f->fates[i] = fate;
}

/* Where the last @parts parts of @name begin. */
static size_t tail_of(const struct fitting *f, const struct piece *name, u32 parts)
{
	size_t at = name->span.end - 1;

	while (at > name->span.start && (f->text[at - 1] != '.' || --parts))
		at--;
	return at;
}

static bool drop_inner_namespaces(struct fitting *f)
{
	vec_for_each(name, &f->names) {
		size_t tail = tail_of(f, name, 1);
		bool precious = f->precious.start >= name->span.start && f->precious.start < tail;

		if (name->depth)
			leave_out(f, name->span.start, tail, precious ? ELIDED : DROPPED);
	}
	return fits(f);
}

/* Take the first part off the longest namespace, again and again. */
static bool trim_namespaces(struct fitting *f, u32 parts_of_members)
{
	for (;;) {
		struct piece *longest = NULL;
		size_t most = 0, end;

		vec_for_each(name, &f->names) {
			size_t spare = tail_of(f, name, name->is_class ? 1 : parts_of_members) -
				       name->span.start;

			if (!name->depth && spare > most) {
				most = spare;
				longest = name;
			}
		}
		if (!longest)
			return false;
		end = strchr(f->text + longest->span.start, '.') + 1 - f->text;
		leave_out(f, longest->span.start, end, ELIDED);
		longest->span.start = end;
		if (fits(f))
			return true;
	}
}

/* From the innermost to @min_depth, and at each depth from the last to the first. */
static bool elide_arguments(struct fitting *f, u32 min_depth)
{
	for (u32 depth = MAX_NESTING; depth-- > min_depth;) {
		for (size_t i = f->arguments.len; i--;) {
			const struct piece *list = &f->arguments.items[i];

			if (list->depth != depth)
				continue;
			leave_out(f, list->span.start, list->span.end, ELIDED);
			if (fits(f))
				return true;
		}
	}
	return false;
}

/* Keep both ends of @text, and most of the start. Of a list of values, keep only the start. */
static void cut_middle(struct strbuf *out, const char *text, size_t size, size_t width)
{
	size_t head, tail, room = width - 1;
	bool only_start = memmem(text, size, " = ", strlen(" = "));

	head = text_prefix(text, size, only_start ? room : room - room / 3);
	room = only_start ? 0 : room - text_width(text, head);
	tail = text_prefix(text, size, text_width(text, size) - room);
	while (text_width(text + tail, size - tail) > room)
		tail += text_prefix(text + tail, size - tail, 2);
	strbuf_add(out, text, head);
	if (!(head && ends_with(strbuf_text(out), ELLIPSIS)) && !starts_with(text + tail, ELLIPSIS))
		strbuf_puts(out, ELLIPSIS);
	strbuf_add(out, text + tail, size - tail);
}

/* Elide what lies before the precious word, from there backwards, and then what follows it. */
static bool cut_around(struct fitting *f)
{
	size_t head = text_prefix(f->text, f->precious.start, f->width / 3);

	for (size_t i = f->precious.start; i-- > head;) {
		f->fates[i] = ELIDED;
		if (((u8)f->text[i] & 0xc0) != 0x80 && fits(f))
			return true;
	}
	for (size_t i = f->size; i-- > f->precious.end;) {
		f->fates[i] = ELIDED;
		if (((u8)f->text[i] & 0xc0) != 0x80 && fits(f))
			return true;
	}
	return fits(f);
}

static bool shorten_names(struct fitting *f)
{
	return drop_inner_namespaces(f) || trim_namespaces(f, 2) || elide_arguments(f, 1) ||
	       elide_arguments(f, 0) || trim_namespaces(f, 1);
}

static bool fit(struct strbuf *out, const char *text, struct span precious, size_t width)
{
	struct fitting f = { text, strlen(text), width, .precious = precious };
	bool uncut;

	if (text_width(text, f.size) <= width) {
		strbuf_add(out, text, f.size);
		return true;
	}
	if (!width)
		return false;
	if (f.size > MAX_FITTED_BYTES) {
		cut_middle(out, text, f.size, width);
		return false;
	}
	f.fates = xcalloc(f.size, 1);
	find_pieces(&f);
	uncut = shorten_names(&f);
	if (uncut || (precious.end && cut_around(&f)))
		strbuf_add(out, f.result.items, f.result.len);
	else
		cut_middle(out, f.result.items, f.result.len, width);
	free(f.fates);
	vec_free(&f.names);
	vec_free(&f.arguments);
	strbuf_free(&f.result);
	return uncut;
}

bool add_fitted(struct strbuf *out, const char *text, size_t width)
{
	return fit(out, text, (struct span){}, width);
}

bool add_fitted_apart(struct strbuf *out, const char *text, const char *other, size_t width)
{
	struct span word = {};
	size_t most = width / 2;

	while (text[word.start] && text[word.start] == other[word.start])
		word.start++;
	while (((u8)text[word.start] & 0xc0) == 0x80)
		word.start--;
	word.end = word.start;
	while (is_letter(text[word.end]))
		word.end++;
	word.end = word.start + text_prefix(text + word.start, word.end - word.start, most);
	while (word.start && isascii(text[word.start - 1]) && is_letter(text[word.start - 1]) &&
	       word.end - word.start < most)
		word.start--;
	word.end += text[word.end] == '.';
	return fit(out, text, word, width);
}
