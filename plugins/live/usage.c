#include "plugins/live/usage.h"

#include <ctype.h>
#include <dirent.h>
#include <limits.h>
#include <stdio.h>

#include "inspector/base/hashmap.h"
#include "inspector/target/accounting.h"
#include "plugins/live/pages.h"

/* Past this many runs of pages, an area's resident pages are assumed to be spread evenly. */
#define MAX_RUNS (1u << 20)
/* Files beyond these are counted, but not examined. */
#define MAX_EXAMINED_FILES (1u << 17)
/* The kernel lists all connections of the network namespace, which is slow on a busy host. */
#define LEAST_SOCKETS_FOR_STATES 256

#define SOCKET_LINK    "socket:["
#define TCP_CLOSE_WAIT 8

static void add_figure(struct area_usage *area, const char *line)
{
	const struct {
		const char *key;
		u64 *bytes;
	} figures[] = {
		{ "Rss:", &area->resident },
		{ "Swap:", &area->swapped },
		{ "AnonHugePages:", &area->huge },
		{ "LazyFree:", &area->lazy_free },
	};

	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		if (*line == *figures[i].key && starts_with(line, figures[i].key))
			*figures[i].bytes = strtoull(line + strlen(figures[i].key), NULL, 10) * KiB;
}

static void read_areas(struct accounting *accounting, const struct process *process)
{
	struct strbuf text = {};
	char *rest = NULL, *line;

	if (proc_read(&text, "%d/smaps", process->tid))
		rest = (char *)strbuf_text(&text);
	while ((line = strsep(&rest, "\n")) && *line) {
		struct area_usage area = {};

		if (!isupper((u8)*line)) {
			area.start = strtoull(line, &line, 16);
			area.end = *line ? strtoull(line + 1, NULL, 16) : 0;
			vec_push(&accounting->areas, area);
		} else if (accounting->areas.len) {
			add_figure(&vec_last(&accounting->areas), line);
		}
	}
	strbuf_free(&text);
}

static void add_pages(void *context, u64 start, u64 end)
{
	struct range_vec *pages = context;

	if (pages->len && vec_last(pages).end == start)
		vec_last(pages).end = end;
	else if (pages->len <= MAX_RUNS)
		ranges_add(pages, start, end);
}

static void read_pages(struct accounting *accounting, const struct process *process)
{
	vec_for_each(area, &accounting->areas) {
		struct page_query query = { .pagemap = process->pagemap,
					    .start = area->start,
					    .end = area->end,
					    .without_swap = true,
					    .found = add_pages,
					    .context = &accounting->pages };
		size_t before = accounting->pages.len;

		if (area->resident && area->resident < area->end - area->start &&
		    (pages_find(&query) || accounting->pages.len > MAX_RUNS))
			accounting->pages.len = before;
	}
}

static enum file_kind kind_of_link(const char *link)
{
	if (starts_with(link, SOCKET_LINK))
		return FILE_SOCKET;
	if (starts_with(link, "pipe:["))
		return FILE_PIPE;
	if (*link == '/' && (!starts_with(link, "/dev/") || starts_with(link, "/dev/shm/")))
		return FILE_REGULAR;
	return FILE_OTHER;
}

/* The field @index of a line, counted from 0, as a number. */
static u64 nth_number(const char *line, u32 index, int base)
{
	for (line += strspn(line, " "); index--; line += strspn(line, " "))
		line += strcspn(line, " ");
	return strtoull(line, NULL, base);
}

static void list_close_wait(const struct process *process, const char *table,
			    struct hashmap *inodes)
{
	struct strbuf text = {};
	char *rest = NULL, *line;

	if (proc_read(&text, "%d/net/%s", process->tid, table))
		rest = (char *)strbuf_text(&text);
	while ((line = strsep(&rest, "\n")))
		if (nth_number(line, 3, 16) == TCP_CLOSE_WAIT)
			hashmap_slot(inodes, nth_number(line, 9, 10));
	strbuf_free(&text);
}

static void mark_close_wait(struct accounting *accounting, const struct process *process)
{
	struct hashmap inodes = {};

	list_close_wait(process, "tcp", &inodes);
	list_close_wait(process, "tcp6", &inodes);
	vec_for_each(file, &accounting->files)
		if (file->kind == FILE_SOCKET &&
		    hashmap_find(&inodes, strtoull(file->path + strlen(SOCKET_LINK), NULL, 10)))
			file->kind = FILE_CLOSE_WAIT;
	hashmap_free(&inodes);
}

static u64 read_max_files(const struct process *process)
{
	struct strbuf text = {};
	const char *line = NULL;
	u64 limit;

	if (proc_read(&text, "%d/limits", process->tid))
		line = strstr(strbuf_text(&text), "Max open files");
	limit = line ? nth_number(line, 3, 10) : 0;
	strbuf_free(&text);
	return limit;
}

static void read_files(struct target *target, const struct process *process)
{
	struct accounting *accounting = target->accounting;
	char link[PATH_MAX];
	u64 fd, sockets = 0;
	DIR *dir;

	snprintf(link, sizeof(link), "/proc/%d/fd", process->tid);
	dir = opendir(link);
	if (!dir)
		return;
	for (const struct dirent *entry; (entry = readdir(dir));) {
		ssize_t size = 0;

		if (!parse_count(entry->d_name, &fd))
			continue;
		if (accounting->files.len < MAX_EXAMINED_FILES)
			size = readlinkat(dirfd(dir), entry->d_name, link, sizeof(link) - 1);
		link[MAX(size, 0)] = '\0';
		vec_push(&accounting->files,
			 (struct open_file){ fd, kind_of_link(link),
					     arena_strdup(&target->arena, link) });
		sockets += vec_last(&accounting->files).kind == FILE_SOCKET;
	}
	closedir(dir);
	accounting->knows_states = sockets >= LEAST_SOCKETS_FOR_STATES;
	if (accounting->knows_states)
		mark_close_wait(accounting, process);
	accounting->max_files = read_max_files(process);
	accounting->knows_files = true;
}

void usage_record(struct target *target, const struct process *process)
{
	struct accounting *accounting = accounting_create(target);

	read_areas(accounting, process);
	read_pages(accounting, process);
	read_files(target, process);
	accounting->cgroup = cgroup_memory_of(process->tid);
	/* The lists of a process that ended meanwhile are cut short without an error. */
	if (!process_is_there(process)) {
		accounting->areas.len = accounting->files.len = 0;
		accounting->knows_files = false;
	}
	accounting_seal(accounting);
}
