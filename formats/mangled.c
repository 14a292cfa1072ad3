#include "formats/mangled.h"

#include "inspector/base/text.h"
#include "inspector/target/source.h"

/* How much of a file is searched for a NUL. */
#define PROBE_BYTES (4 * KiB)
/* A few pages of an intact dump are enough to show that it is not text. */
#define MAX_SCANNED_BYTES (16 * MiB)
/* With fewer line ends or characters than this, the pattern could be chance. */
#define MIN_EVIDENCE 8

#define COPY_AGAIN "it cannot be repaired, so copy the original again"

/* Every dump has zeros near its start. Text has none, or in UTF-16 at most two in a row. */
static bool is_binary(struct cursor file)
{
	return memmem(file.data, MIN(file.len, PROBE_BYTES), "\0\0", text_is_utf16(file) ? 3 : 1);
}

static bool has_only_crlf(struct cursor file)
{
	const u8 *end = file.data + file.len;
	u64 count = 0;

	for (const u8 *p = file.data; (p = memchr(p, '\n', end - p)); p++, count++)
		if (p == file.data || p[-1] != '\r')
			return false;
	return count >= MIN_EVIDENCE;
}

static bool is_reencoded(struct cursor file)
{
	u64 count = 0;
	u32 c;

	if (text_is_utf16(file))
		return true;
	/* The last character may be cut. */
	for (size_t at = 0, size; at + sizeof(c) < file.len; at += size) {
		size = file.data[at] < 0x80 ? 1 : utf8_decode(file.data + at, sizeof(c), &c);
		if (!size)
			return false;
		count += size > 1;
	}
	return count >= MIN_EVIDENCE;
}

/* What was done to @file and how to avoid that, or NULL. */
static const char *diagnose(struct cursor file)
{
	file.len = MIN(file.len, MAX_SCANNED_BYTES);
	if (!file.len || !is_binary(file))
		return NULL;
	if (is_reencoded(file))
		return "was re-encoded as text, as PowerShell's '>' does; " COPY_AGAIN
		       " with scp, 'docker cp' or 'kubectl cp'";
	if (has_only_crlf(file))
		return "had its line ends converted from LF to CRLF, by a terminal or a transfer in text mode; " COPY_AGAIN
		       " in binary mode (without -t for docker, kubectl or ssh)";
	return NULL;
}

int refuse_if_mangled(const struct target *target, struct error *err)
{
	const char *what = diagnose(cursor_make(target->file.data, target->file.size));

	return what ? error_set(err, -EBADMSG, "'%s' %s", target->name, what) : 0;
}

int refuse_shortened(const struct target *target, struct error *err)
{
	return error_set(
		err, -EBADMSG,
		"'%s' has lost bytes from its middle, as happens when line ends are converted from CRLF to LF; " COPY_AGAIN
		" in binary mode",
		target->name);
}

/*
 * In random data LF CR is about as common as CR LF, and a conversion leaves it alone, so it tells
 * how many CRLFs to expect. To ignore repeated patterns, it must follow @expected different bytes.
 */
bool lacks_crlf(struct cursor file, u64 expected)
{
	const u8 *last = file.data + file.len - 1;
	u64 crlf = 0, lfcr = 0, different = 0;
	bool seen[256] = {};

	for (const u8 *p = file.data + 1; p < last && (p = memchr(p, '\n', last - p)); p++) {
		crlf += p[-1] == '\r';
		if (p[1] != '\r')
			continue;
		lfcr++;
		different += !seen[p[-1]];
		seen[p[-1]] = true;
	}
	return different >= expected && crlf * MIN_EVIDENCE <= lfcr;
}

static bool mangled_probe(struct cursor file)
{
	return diagnose(file);
}

static int mangled_load(struct target *target, struct error *err)
{
	return refuse_if_mangled(target, err);
}

/* For files that no longer begin as their format does. Other sources check for themselves. */
static const struct source_ops mangled_source = {
	.name = "mangled file",
	.probe = mangled_probe,
	.load = mangled_load,
};
REGISTER_SOURCE(mangled_source);
