/*
 * The core inside a .crash file of Ubuntu's apport. The file is a list of "Key: value" lines. The
 * compressed core is in base64, on the indented lines that follow "CoreDump: base64".
 */
#include <ctype.h>

#include "formats/unpack.h"
#include "inspector/target/source.h"

#define CORE_KEY	"\nCoreDump: base64"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define DIGITS		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

struct decoder {
	const struct target *target;
	const u8 *next, *end;
	u8 values[UINT8_MAX + 1]; /* 1 + the value of each digit */
	u32 bits, nr_bits;
	u8 output[64 * KiB];
};

static bool apport_probe(struct cursor file)
{
	return cursor_starts_with(file, "ProblemType: ") ||
	       cursor_starts_with(file, BYTE_ORDER_MARK "ProblemType: ");
}

/* Each line is encoded by itself, so padding may come in the middle. */
static int decode(struct feed *feed, struct cursor *bytes, struct error *err)
{
	struct decoder *d = feed->context;
	size_t size = 0;

	while (d->next < d->end && size < sizeof(d->output)) {
		u8 c = *d->next++;

		if (d->values[c]) {
			d->bits = d->bits << 6 | (d->values[c] - 1);
			d->nr_bits += 6;
		} else if (c == '=') {
			d->nr_bits = 0;
		} else if (c == '\n' && d->next < d->end && !isspace(*d->next)) {
			d->end = d->next;
		} else if (!isspace(c)) {
			return error_set(
				err, -EBADMSG,
				"the core in '%s' is damaged: it is not all base64; copy the file again",
				d->target->name);
		}
		if (d->nr_bits >= 8) {
			d->nr_bits -= 8;
			d->output[size++] = d->bits >> d->nr_bits;
		}
	}
	feed->done = d->next - d->target->file.data;
	*bytes = cursor_make(d->output, size);
	return size > 0;
}

static int apport_load(struct target *target, struct error *err)
{
	const struct mapped_file *file = &target->file;
	const u8 *key = memmem(file->data, file->size, CORE_KEY, strlen(CORE_KEY));
	struct feed feed = { "the crash report", NULL, decode, .size = file->size };
	struct decoder *d;
	int scratch;

	if (!key || target->spec.headers_only)
		return error_set(
			err, -ENODATA,
			"'%s' is an apport crash report with no core in it; either the file is cut short, or apport skipped the core, as it does when memory is low",
			target->name);
	feed.context = d = xcalloc(1, sizeof(*d));
	d->target = target;
	d->next = key + strlen(CORE_KEY);
	d->end = file->data + file->size;
	for (u32 i = 0; DIGITS[i]; i++)
		d->values[(u8)DIGITS[i]] = i + 1;
	scratch = unpack_feed(target, &feed, MAX_UNPACKED_BYTES, err);
	free(d);
	return load_unpacked(target, scratch, err);
}

static const struct source_ops apport_source = {
	.name = "apport crash report",
	.probe = apport_probe,
	.load = apport_load,
};
REGISTER_SOURCE(apport_source);
