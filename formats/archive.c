/*
 * The dump inside a zip or tar archive. A member is chosen by its content and copied to an unnamed
 * temporary file. Its stored path is only displayed, and never opened.
 */
#include <archive.h>
#include <archive_entry.h>
#include <elf.h>
#include <locale.h>

#include "formats/stream.h"
#include "formats/unpack.h"
#include "inspector/base/progress.h"
#include "inspector/base/text.h"
#include "inspector/target/source.h"

#define TAR_MAGIC_OFFSET 257
#define MAX_MEMBERS	 1000000
#define MAX_NAME_BYTES	 4096
#define NAMES_SHOWN	 20
/*
 * A compressed member can be probed only after its first block, which with lz4 is up to this size.
 */
#define FIRST_BLOCK_BYTES (9 * MiB)
/* Limit on what is read to probe all members. Past it, only each member's first bytes are read. */
#define MAX_PEEKED_BYTES (4 * GiB)

enum member_kind {
	MEMBER_OTHER,	/* a log, a program */
	MEMBER_PERHAPS, /* another archive, or a dump of a kind that is refused by name */
	MEMBER_DUMP,
};

struct member {
	const char *name;
	u64 index; /* among all entries */
	u64 size;  /* 0 if the archive does not say */
	enum member_kind kind;
};

struct member_vec VEC_OF(struct member);

struct contents {
	struct target *target;
	struct archive *archive;
	struct member_vec dumps, perhaps;
	u64 nr_files, peeked;
	bool encrypted;
	int failure; /* why the list ends early: -ENODATA if it is cut short, or -EBADMSG */
	const char *cause;
};

static bool archive_probe(struct cursor file)
{
	if (cursor_starts_with(file, "PK\x03\x04") || cursor_starts_with(file, "PK\x05\x06"))
		return true;
	cursor_seek(&file, TAR_MAGIC_OFFSET);
	return cursor_starts_with(file, "ustar");
}

static void note_failure(struct contents *c)
{
	const char *cause = archive_error_string(c->archive) ?: "bad data";
	bool cut = strcasestr(cause, "truncated") ||
		   (!strstr(cause, "CRC") &&
		    (u64)archive_filter_bytes(c->archive, -1) >= c->target->file.size);

	c->cause = arena_printf(&c->target->arena, "%.*s", (int)strcspn(cause, "\n"), cause);
	c->failure = cut ? -ENODATA : -EBADMSG;
}

/* Begin at the first entry. */
static bool rewind_archive(struct contents *c)
{
	const struct mapped_file *file = &c->target->file;

	archive_read_free(c->archive);
	c->archive = archive_read_new();
	if (!c->archive)
		return false;
	archive_read_support_format_tar(c->archive);
	archive_read_support_format_zip(c->archive);
	if (archive_read_open_memory(c->archive, file->data, file->size) == ARCHIVE_OK)
		return true;
	note_failure(c);
	return false;
}

/* NULL at the end, or after a failure. A name that cannot be converted is only a warning. */
static struct archive_entry *next_entry(struct contents *c)
{
	struct archive_entry *entry;
	int status = archive_read_next_header(c->archive, &entry);

	if (status == ARCHIVE_OK || status == ARCHIVE_WARN)
		return entry;
	if (status != ARCHIVE_EOF)
		note_failure(c);
	return NULL;
}

/* Append the next bytes of the member to @head, until it has @size. False if they cannot be read. */
static bool read_head(struct contents *c, struct strbuf *head, size_t size)
{
	la_ssize_t got = 1;

	while (got > 0 && head->len < size) {
		vec_reserve(head, PROBE_BYTES);
		got = archive_read_data(c->archive, head->items + head->len, PROBE_BYTES);
		head->len += MAX(got, 0);
	}
	c->peeked += head->len;
	return got >= 0;
}

static enum member_kind kind_of_file(const struct target *target, struct cursor start)
{
	const struct source_ops *source = source_of(start);

	if (source && source->is_dump)
		return MEMBER_DUMP;
	if (cursor_starts_with(start, ELFMAG)) {
		cursor_seek(&start, offsetof(Elf64_Ehdr, e_type));
		return cursor_u16(&start) == ET_CORE ? MEMBER_DUMP : MEMBER_OTHER;
	}
	/*
	 * Logs and settings are often JSON, so it counts only if the command accepts a saved
	 * report.
	 */
	if (cursor_starts_with(start, "{") && !target->spec.or_report)
		return MEMBER_OTHER;
	return source ? MEMBER_PERHAPS : MEMBER_OTHER;
}

static enum member_kind kind_of_member(struct contents *c)
{
	struct strbuf head = {};
	u8 inner[PROBE_BYTES];
	bool readable = read_head(c, &head, PROBE_BYTES);
	struct cursor start = cursor_make(head.items, head.len);
	enum member_kind kind;

	if (stream_is_compressed(start) && c->peeked < MAX_PEEKED_BYTES) {
		size_t size;

		readable = read_head(c, &head, FIRST_BLOCK_BYTES);
		start = cursor_make(head.items, head.len);
		size = stream_peek(start, inner, sizeof(inner));
		if (size)
			start = cursor_make(inner, size);
	}
	kind = kind_of_file(c->target, start);
	strbuf_free(&head);
	if (!readable)
		note_failure(c);
	return kind;
}

/* A jar is a zip archive too, but is the program and holds no dump. */
static bool is_jar(const char *name)
{
	return ends_with(name, ".jar") || ends_with(name, ".war");
}

static void add_member(struct contents *c, struct archive_entry *entry, u64 index)
{
	const char *name = archive_entry_pathname(entry) ?: "(no name)";
	struct member member = { .index = index, .size = MAX(archive_entry_size(entry), 0) };

	c->nr_files++;
	if (archive_entry_is_encrypted(entry)) {
		c->encrypted = true;
		return;
	}
	member.kind = kind_of_member(c);
	if (member.kind == MEMBER_OTHER || (member.kind == MEMBER_PERHAPS && is_jar(name)))
		return;
	member.name = arena_printf(&c->target->arena, "%.*s", MAX_NAME_BYTES, name);
	vec_push(member.kind == MEMBER_DUMP ? &c->dumps : &c->perhaps, member);
}

static int list_members(struct contents *c, struct error *err)
{
	/* libarchive drops a name that it cannot convert to the locale's encoding. */
	locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), before = uselocale(utf8);
	struct archive_entry *entry;
	u64 index = 0;

	if (rewind_archive(c))
		for (; index < MAX_MEMBERS && !interrupted() && (entry = next_entry(c)); index++)
			if (archive_entry_filetype(entry) == AE_IFREG)
				add_member(c, entry, index);
	uselocale(before);
	if (utf8)
		freelocale(utf8);
	if (index == MAX_MEMBERS)
		return error_set(
			err, -E2BIG,
			"'%s' has too many files (the limit is %s); extract the dump first",
			c->target->name, format_count(MAX_MEMBERS).text);
	return interrupted() ? error_set(err, -EINTR, "interrupted") : 0;
}

static int refuse_unreadable(const struct contents *c, struct error *err)
{
	if (c->failure == -ENODATA)
		return error_set(
			err, -ENODATA,
			"the archive '%s' is cut short, and what is left contains no dump; copy it again",
			c->target->name);
	return error_set(
		err, -EBADMSG,
		"the archive '%s' is damaged or cannot be unpacked (%s); copy it again in binary mode, or extract the dump first",
		c->target->name, c->cause ?: "bad data");
}

static int refuse_no_dump(const struct contents *c, struct error *err)
{
	const char *name = c->target->name;

	if (c->encrypted)
		return error_set(
			err, -ENOTSUP,
			"'%s' is an encrypted archive; run 'unzip -p ARCHIVE DUMP | heapscope -', which asks for the password",
			name);
	if (c->failure)
		return refuse_unreadable(c, err);
	if (!c->nr_files)
		return error_set(err, -EINVAL, "'%s' is an empty archive", name);
	return error_set(err, -EINVAL,
			 "'%s' is an archive with no core dump or heap dump (it has %s file%s)",
			 name, format_count(c->nr_files).text, c->nr_files == 1 ? "" : "s");
}

static void ask_for_member(const struct target *target, const struct member_vec *members,
			   struct error *err)
{
	struct strbuf list = {};
	size_t shown = 0;

	for (; shown < members->len && shown < NAMES_SHOWN && list.len < sizeof(err->text) / 2;
	     shown++) {
		const struct member *member = &members->items[shown];

		strbuf_printf(&list, "%s%zu: '%s'", shown ? ", " : "", shown + 1, member->name);
		if (member->size)
			strbuf_printf(&list, " (%s)", format_bytes(member->size).text);
	}
	if (shown < members->len)
		strbuf_printf(&list, ", and %s more", format_count(members->len - shown).text);
	if (target->spec.member)
		error_format(err, "--member '%s' matches no single dump in '%s', which has %s",
			     target->spec.member, target->name, strbuf_text(&list));
	else
		error_format(err, "'%s' holds %s %s; pick one with --member NAME or NUMBER: %s",
			     target->name, format_count(members->len).text,
			     members->items[0].kind == MEMBER_DUMP ? "dumps"
								   : "files that may hold a dump",
			     strbuf_text(&list));
	strbuf_free(&list);
}

/* The one member whose whole name, or else whose last part, is @wanted; or NULL. */
static const struct member *member_named(const struct member_vec *members, const char *wanted)
{
	for (int whole = 1; whole >= 0; whole--) {
		const struct member *found = NULL;
		size_t count = 0;

		vec_for_each(member, members) {
			if (!strcmp(whole ? member->name : basename(member->name), wanted)) {
				found = member;
				count++;
			}
		}
		if (count == 1)
			return found;
	}
	return NULL;
}

static int choose_member(struct contents *c, const struct member **chosen, struct error *err)
{
	const struct member_vec *members = c->dumps.len ? &c->dumps : &c->perhaps;
	const char *wanted = c->target->spec.member;
	u64 number;

	if (!members->items || (!c->dumps.len && c->encrypted && !wanted))
		return refuse_no_dump(c, err);
	*chosen =
		wanted ? member_named(members, wanted) ?: member_named(&c->perhaps, wanted) : NULL;
	/* If --member matched nothing here, it may be meant for a nested archive. */
	if (!*chosen && members->len == 1 && (!wanted || !c->dumps.len)) {
		*chosen = members->items;
		return 0;
	}
	if (!*chosen && wanted && parse_count(wanted, &number) && number - 1 < members->len)
		*chosen = &members->items[number - 1];
	if (!*chosen) {
		ask_for_member(c->target, members, err);
		return -EINVAL;
	}
	/* Clear --member, so that it is not applied to a nested archive too. */
	c->target->spec.member = NULL;
	return 0;
}

struct extraction {
	struct contents *contents;
	u64 offset; /* in the member, of the bytes that come next */
};

static int read_member(struct feed *feed, struct cursor *bytes, struct error *err)
{
	struct extraction *x = feed->context;
	la_int64_t offset = 0;
	const void *data = NULL;
	size_t size = 0;
	int status = archive_read_data_block(x->contents->archive, &data, &size, &offset);

	if (status != ARCHIVE_OK && status != ARCHIVE_EOF) {
		note_failure(x->contents);
		return refuse_unreadable(x->contents, err);
	}
	feed->hole = offset > 0 && (u64)offset > x->offset ? offset - x->offset : 0;
	feed->done = x->offset += feed->hole + size;
	*bytes = cursor_make(data, size);
	return status == ARCHIVE_OK;
}

/* Returns the descriptor of a scratch file. */
static int extract(struct contents *c, const struct member *member, struct error *err)
{
	struct extraction extraction = { c };
	struct feed feed = { "the archive", &extraction, read_member, .size = member->size };
	bool found = rewind_archive(c);

	for (u64 i = 0; found && i <= member->index; i++)
		found = next_entry(c);
	return found ? unpack_feed(c->target, &feed, MAX_UNPACKED_BYTES, err)
		     : refuse_unreadable(c, err);
}

static int extract_dump(struct contents *c, struct error *err)
{
	const struct member *member = NULL;
	int ret = list_members(c, err) ?: choose_member(c, &member, err), failure = c->failure;

	if (ret)
		return ret;
	ret = extract(c, member, err);
	if (ret >= 0 && !c->target->unverified && (failure || c->encrypted))
		target_warn(
			c->target,
			"read '%s', but the archive may contain other dumps: some of its files are %s",
			member->name,
			c->encrypted	      ? "encrypted"
			: failure == -ENODATA ? "cut off"
					      : "damaged");
	return ret;
}

static int archive_load(struct target *target, struct error *err)
{
	struct contents contents = { target };
	int scratch;

	if (target->spec.headers_only)
		return error_set(err, -EINVAL, "'%s' is an archive", target->name);
	scratch = extract_dump(&contents, err);
	archive_read_free(contents.archive);
	vec_free(&contents.dumps);
	vec_free(&contents.perhaps);
	return load_unpacked(target, scratch, err);
}

static const struct source_ops archive_source = {
	.name = "archive",
	.probe = archive_probe,
	.load = archive_load,
};
REGISTER_SOURCE(archive_source);
