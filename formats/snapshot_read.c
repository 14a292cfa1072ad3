#include "formats/snapshot.h"
#include "inspector/base/hashmap.h"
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
}

static void read_file(struct target *target, struct cursor record)
{
	struct cursor core = cursor_make(target->file.data, target->file.size);
	struct module *module = module_at(target, cursor_u64(&record));

	cursor_seek(&core, cursor_u64(&record));
	core = cursor_sub(&core, cursor_u64(&record));
	if (module && !record.failed && !core.failed)
		module->embedded = core;
}

void snapshot_read_note(struct target *target, struct cursor note)
{
	struct hashmap index_of = {};

	for (size_t i = 0; i < target->threads.len; i++)
		*hashmap_slot(&index_of, target->threads.items[i].tid) = i + 1;
	while (cursor_left(&note)) {
		u32 kind = cursor_u32(&note), size = cursor_u32(&note);
		struct cursor record = cursor_sub(&note, size);

		if (kind == SNAPSHOT_THREAD)
			read_thread(target, &index_of, record);
		else if (kind == SNAPSHOT_FILE)
			read_file(target, record);
	}
	hashmap_free(&index_of);
}
