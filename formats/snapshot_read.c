#include "formats/snapshot.h"
#include "inspector/base/hashmap.h"
#include "inspector/target/accounting.h"
#include "inspector/target/module.h"

/* @index_of holds 1 + the index of each thread id. */
static void read_thread(struct target *target, struct hashmap *index_of, struct cursor record)
{
	u32 tid = cursor_u32(&record);
	const char *name = cursor_string(&record);
	u64 *index;

	if (!name)
		return;
	index = hashmap_slot(index_of, tid);
	if (!*index) {
		vec_push(&target->threads, (struct thread){ .tid = tid });
		*index = target->threads.len;
	}
	if (*name)
		target->threads.items[*index - 1].name = name;
	target->threads.items[*index - 1].asleep_ms = cursor_u64(&record);
}

/* The bytes at an offset and a size in @record. *@end rises to the offset at which they end. */
static struct cursor read_span(const struct target *target, struct cursor *record, u64 *end)
{
	struct cursor core = cursor_make(target->file.data, target->file.size);
	u64 offset = cursor_u64(record), size = cursor_u64(record);

	if (record->failed)
		return cursor_make(NULL, 0);
	*end = MAX(*end, offset + size);
	cursor_seek(&core, offset);
	return cursor_sub(&core, size);
}

static void read_file(struct target *target, struct cursor record, u64 *end)
{
	struct module *module = module_at(target, cursor_u64(&record));
	struct cursor bytes = read_span(target, &record, end);

	if (module && !bytes.failed)
		module->embedded = bytes;
}

static void read_companion(struct target *target, struct cursor record, u64 *end)
{
	struct cursor bytes = read_span(target, &record, end);
	const char *path = cursor_string(&record);

	if (path && !bytes.failed)
		vec_push(&target->companions, (struct companion){ path, bytes });
}

u64 snapshot_read_note(struct target *target, struct cursor note)
{
	struct hashmap index_of = {};
	u64 end = 0;

	for (size_t i = 0; i < target->threads.len; i++)
		*hashmap_slot(&index_of, target->threads.items[i].tid) = i + 1;
	while (cursor_left(&note)) {
		u32 kind = cursor_u32(&note), size = cursor_u32(&note);
		struct cursor record = cursor_sub(&note, size);

		if (kind == SNAPSHOT_THREAD) {
			read_thread(target, &index_of, record);
		} else if (kind == SNAPSHOT_PROGRAM) {
			target->program_name = cursor_string(&record);
		} else if (kind == SNAPSHOT_FILE) {
			read_file(target, record, &end);
		} else if (kind == SNAPSHOT_COMPANION) {
			read_companion(target, record, &end);
		} else {
			snapshot_read_usage(target, kind, record);
		}
	}
	if (target->accounting)
		accounting_seal(target->accounting);
	hashmap_free(&index_of);
	return end;
}
