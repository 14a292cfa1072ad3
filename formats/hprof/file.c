/* The records of an hprof file. */
#include "formats/hprof/hprof.h"
#include "formats/mangled.h"
#include "inspector/target/source.h"

#define MAGIC	      "JAVA PROFILE 1.0"
#define ANDROID_MAGIC "JAVA PROFILE 1.0.3"

enum record_tag {
	RECORD_TEXT = 0x01,
	RECORD_LOAD_CLASS = 0x02,
	RECORD_FRAME = 0x04,
	RECORD_TRACE = 0x05,
	RECORD_HEAP = 0x0c,
	RECORD_LAST_OF_AGENT = 0x0e,
	RECORD_HEAP_SEGMENT = 0x1c,
	RECORD_HEAP_END = 0x2c,
};

bool hprof_probe(struct cursor file)
{
	const void *magic = cursor_take(&file, strlen(MAGIC));

	return magic && !memcmp(magic, MAGIC, strlen(MAGIC));
}

/* Pass one record and return its body, or as much of that as there is. */
static struct cursor read_record(struct cursor *c, u8 *tag, u64 *missing)
{
	u64 size;

	*tag = cursor_u8(c);
	cursor_take(c, sizeof(u32)); /* the time */
	size = hprof_number(c, sizeof(u32));
	*missing = size - MIN(size, cursor_left(c));
	return cursor_sub(c, size - *missing);
}

static void note_record(struct hashmap *map, u64 key, u64 offset)
{
	*hashmap_slot(map, key) = offset;
}

/* The body of the record that was noted under @key, after that key. */
static struct cursor find_record(const struct hprof *hprof, const struct hashmap *map, u64 key,
				 u32 key_size)
{
	const u64 *offset = hashmap_find(map, key);
	struct cursor c = hprof->file;
	u64 missing;
	u8 tag;

	if (!offset)
		return cursor_make(NULL, 0);
	cursor_seek(&c, *offset);
	c = read_record(&c, &tag, &missing);
	cursor_take(&c, key_size);
	return c;
}

static struct hprof_class_name read_class_name(const struct hprof *hprof, struct cursor *body)
{
	struct hprof_class_name class = { .id = hprof_number(body, hprof->id_size) };

	cursor_take(body, sizeof(u32)); /* the trace */
	class.name = hprof_number(body, hprof->id_size);
	return class;
}

static void index_record(struct hprof *hprof, u8 tag, struct cursor body, u64 offset)
{
	struct hprof_class_name class;

	switch (tag) {
	case RECORD_TEXT:
		note_record(&hprof->texts, hprof_number(&body, hprof->id_size), offset);
		break;
	case RECORD_FRAME:
		note_record(&hprof->frames, hprof_number(&body, hprof->id_size), offset);
		break;
	case RECORD_TRACE:
		note_record(&hprof->traces, hprof_number(&body, sizeof(u32)), offset);
		break;
	case RECORD_LOAD_CLASS:
		note_record(&hprof->class_serials, hprof_number(&body, sizeof(u32)), offset);
		class = read_class_name(hprof, &body);
		if (!body.failed)
			vec_push(&hprof->classes, class);
	}
}

static void index_records(struct hprof *hprof, struct cursor *c)
{
	bool in_heap = false;

	while (cursor_left(c)) {
		u64 offset = c->pos;
		u8 tag;
		struct cursor body = read_record(c, &tag, &hprof->cut_bytes);

		if (tag == RECORD_HEAP || tag == RECORD_HEAP_SEGMENT) {
			if (!in_heap) {
				hprof->segments.len = 0;
				hprof->nr_heaps++;
			}
			vec_push(&hprof->segments, body);
			in_heap = tag == RECORD_HEAP_SEGMENT;
		} else if (tag == RECORD_HEAP_END && !c->failed) {
			in_heap = false;
		} else if (!tag || tag > RECORD_LAST_OF_AGENT) {
			hprof->unknown_bytes += c->pos - offset;
		} else if (!hprof->cut_bytes) {
			index_record(hprof, tag, body, offset);
		}
	}
	hprof->cut = in_heap || c->failed || hprof->cut_bytes;
}

int hprof_open(struct hprof *hprof, struct cursor file, struct error *err)
{
	const char *magic;

	*hprof = (struct hprof){ .file = file };
	magic = cursor_string(&file);
	hprof->id_size = hprof_number(&file, sizeof(u32));
	cursor_take(&file, sizeof(u64)); /* the time */
	if (file.failed || (hprof->id_size != sizeof(u32) && hprof->id_size != sizeof(u64)))
		return error_set(err, -EBADMSG, "its hprof header is damaged or cut short");
	if (!strcmp(magic, ANDROID_MAGIC))
		return error_set(
			err, -ENOTSUP,
			"it is an Android heap dump; convert it with the SDK's hprof-conv");
	index_records(hprof, &file);
	if (!hprof->nr_heaps)
		return error_set(
			err, -ENODATA, "this hprof file %s",
			hprof->cut
				? "is damaged or ends before its heap begins; take or copy it again"
				: "holds no heap; take one with `jcmd PID GC.heap_dump FILE`");
	return 0;
}

void hprof_close(struct hprof *hprof)
{
	vec_free(&hprof->segments);
	vec_free(&hprof->classes);
	hashmap_free(&hprof->texts);
	hashmap_free(&hprof->frames);
	hashmap_free(&hprof->traces);
	hashmap_free(&hprof->class_serials);
}

struct cursor hprof_text(const struct hprof *hprof, u64 id)
{
	struct cursor body = find_record(hprof, &hprof->texts, id, hprof->id_size);

	return cursor_sub(&body, cursor_left(&body));
}

bool hprof_frame(const struct hprof *hprof, u32 trace, u32 depth, struct hprof_frame *frame)
{
	struct cursor c = find_record(hprof, &hprof->traces, trace, sizeof(u32)), class;
	u32 id_size = hprof->id_size;
	struct hprof_class_name named;
	s32 line;

	cursor_take(&c, sizeof(u32)); /* the thread */
	if (depth >= hprof_number(&c, sizeof(u32)) || !cursor_take(&c, (u64)depth * id_size))
		return false;
	c = find_record(hprof, &hprof->frames, hprof_number(&c, id_size), id_size);
	frame->method = hprof_number(&c, id_size);
	cursor_take(&c, id_size); /* the descriptor */
	frame->file = hprof_number(&c, id_size);
	class = find_record(hprof, &hprof->class_serials, hprof_number(&c, sizeof(u32)),
			    sizeof(u32));
	named = read_class_name(hprof, &class);
	frame->class = named.id;
	frame->class_name = named.name;
	line = hprof_number(&c, sizeof(u32));
	frame->line = MAX(line, 0);
	return !c.failed;
}

/* Whether the file ends with the record that ends a heap, but its records do not lead there. */
static bool has_lost_step(struct cursor file)
{
	static const u8 end[9] = { RECORD_HEAP_END };
	u64 missing;
	u8 tag;

	if (memcmp(file.data + file.len - sizeof(end), end, sizeof(end)) != 0)
		return false;
	cursor_string(&file);
	cursor_take(&file, sizeof(u32) + sizeof(u64));
	while (cursor_left(&file) > sizeof(end))
		read_record(&file, &tag, &missing);
	return cursor_left(&file) != sizeof(end);
}

/* The file holds no memory. Its runtime plugin reads the records. */
static int hprof_load(struct target *target, struct error *err)
{
	struct cursor file = cursor_make(target->file.data, target->file.size);
	struct cursor header = file;

	cursor_string(&header);
	cursor_u32(&header); /* the size of an id */
	target->taken_ms = hprof_number(&header, sizeof(u64));
	target_seal(target);
	if (has_lost_step(file) && lacks_crlf(file, 0))
		return refuse_shortened(target, err);
	return refuse_if_mangled(target, err);
}

static const struct source_ops hprof_source = {
	.name = "hprof",
	.is_dump = true,
	.probe = hprof_probe,
	.load = hprof_load,
};
REGISTER_SOURCE(hprof_source);
