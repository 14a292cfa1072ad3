/* The records of a snapshot that hold what the kernel charged the process for. */
#include "formats/snapshot.h"
#include "inspector/target/accounting.h"

#define KNOWS_STATES 0x1u

void snapshot_begin_record(struct strbuf *note, enum snapshot_record kind, size_t size)
{
	u32 header[] = { kind, size };

	strbuf_add(note, header, sizeof(header));
}

static void add_record(struct strbuf *note, enum snapshot_record kind, const void *data,
		       size_t size)
{
	snapshot_begin_record(note, kind, size);
	strbuf_add(note, data, size);
}

static void add_files(const struct accounting *kernel, struct strbuf *note)
{
	u64 list[] = { kernel->max_files, kernel->knows_states ? KNOWS_STATES : 0 };

	add_record(note, SNAPSHOT_OPEN_FILES, list, sizeof(list));
	vec_for_each(file, &kernel->files) {
		u32 fields[] = { file->fd, file->kind };

		snapshot_begin_record(note, SNAPSHOT_OPEN_FILE,
				      sizeof(fields) + strlen(file->path) + 1);
		strbuf_add(note, fields, sizeof(fields));
		strbuf_add(note, file->path, strlen(file->path) + 1);
	}
}

void snapshot_add_usage(const struct target *target, struct strbuf *note)
{
	const struct accounting *kernel = target->accounting;

	if (!kernel)
		return;
	vec_for_each(area, &kernel->areas) {
		u64 fields[] = { area->start,	area->end,  area->resident,
				 area->swapped, area->huge, area->lazy_free };

		if (area->resident || area->swapped)
			add_record(note, SNAPSHOT_AREA, fields, sizeof(fields));
	}
	if (kernel->pages.len)
		add_record(note, SNAPSHOT_PAGES, kernel->pages.items,
			   kernel->pages.len * sizeof(struct range));
	if (kernel->cgroup.used) {
		u64 fields[] = { kernel->cgroup.used, kernel->cgroup.page_cache,
				 kernel->cgroup.shared, kernel->cgroup.limit };

		add_record(note, SNAPSHOT_CGROUP, fields, sizeof(fields));
	}
	if (kernel->knows_files)
		add_files(kernel, note);
}

static void read_open_file(struct accounting *kernel, struct cursor record)
{
	u32 fd = cursor_u32(&record), kind = cursor_u32(&record);
	const char *path = cursor_string(&record);

	if (path)
		vec_push(&kernel->files,
			 (struct open_file){ fd, kind < NR_FILE_KINDS ? kind : FILE_OTHER, path });
}

void snapshot_read_usage(struct target *target, u32 kind, struct cursor record)
{
	u64 f[6];

	if (kind == SNAPSHOT_AREA && cursor_read(&record, f, 6 * sizeof(u64))) {
		vec_push(&accounting_create(target)->areas,
			 (struct area_usage){ f[0], f[1], f[2], f[3], f[4], f[5] });
	} else if (kind == SNAPSHOT_PAGES) {
		while (cursor_read(&record, f, 2 * sizeof(u64)))
			ranges_add(&accounting_create(target)->pages, f[0], f[1]);
	} else if (kind == SNAPSHOT_CGROUP && cursor_read(&record, f, 4 * sizeof(u64))) {
		accounting_create(target)->cgroup =
			(struct cgroup_memory){ f[0], f[1], f[2], f[3] };
	} else if (kind == SNAPSHOT_OPEN_FILES && cursor_read(&record, f, 2 * sizeof(u64))) {
		struct accounting *kernel = accounting_create(target);

		kernel->knows_files = true;
		kernel->max_files = f[0];
		kernel->knows_states = f[1] & KNOWS_STATES;
	} else if (kind == SNAPSHOT_OPEN_FILE) {
		read_open_file(accounting_create(target), record);
	}
}
