#include "plugins/live/areas.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "inspector/target/module.h"
#include "inspector/target/target.h"

/* A mapping whose file cannot be opened is read through the process, up to this size. */
#define MAX_WHOLE_BYTES (64 * MiB)

/* "7f00-7f10 r-xp 00001000 fe:00 1234    /path" */
static void add_area(struct areas *areas, char *at)
{
	struct area area = { .fd = -1 };

	area.start = strtoull(at, &at, 16);
	area.end = strtoull(at + 1, &at, 16);
	if (strlen(at) < sizeof(" rwxp 0 0:0 0") - 1)
		return;
	area.flags = (at[1] == 'r' ? SEGMENT_READ : 0) | (at[2] == 'w' ? SEGMENT_WRITE : 0) |
		     (at[3] == 'x' ? SEGMENT_EXEC : 0);
	area.shared = at[4] == 's';
	area.offset = strtoull(at + 5, &at, 16);
	area.device = strtoull(at, &at, 16) << 32;
	area.device |= strtoull(at + 1, &at, 16);
	area.inode = strtoull(at, &at, 10);
	area.path = at + strspn(at, " ");
	/* While the process runs, the list can change between two reads of it. */
	if (areas->list.len)
		area.start = MAX(area.start, vec_last(&areas->list).end);
	if (area.start < area.end)
		vec_push(&areas->list, area);
}

static void add_detail(struct area *area, const char *line)
{
	if (starts_with(line, "Shared_Dirty:") || starts_with(line, "Shared_Clean:")) {
		area->copy_on_write |= strtoull(strchr(line, ':') + 1, NULL, 10) != 0;
	} else if (starts_with(line, "VmFlags:")) {
		area->dont_dump = strstr(line, " dd");
		area->is_device = strstr(line, " io") || strstr(line, " pf");
	}
}

static bool still_copy_on_write(const struct areas *earlier, const struct area *area)
{
	for (size_t i = vec_upper_bound(&earlier->list, start, area->end - 1);
	     i-- && earlier->list.items[i].end > area->start;)
		if (earlier->list.items[i].copy_on_write)
			return true;
	return false;
}

/* Open @path if it is the very file that @area maps. Merely opening a device can have effects. */
static int open_if_same(const struct area *area, bool check_inode, const char *path)
{
	int handle = open(path, O_PATH | O_CLOEXEC), fd = -1;
	char again[64];
	struct stat st;

	if (handle < 0)
		return -1;
	snprintf(again, sizeof(again), "/proc/self/fd/%d", handle);
	if (!fstat(handle, &st) && S_ISREG(st.st_mode) &&
	    (!check_inode || st.st_ino == area->inode))
		fd = open(again, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	close(handle);
	return fd;
}

/* A memfd has no path, but the process may still have it open. */
static int open_by_descriptor(const struct process *process, const struct area *area)
{
	char path[PATH_MAX], link[PATH_MAX];
	int fd = -1;
	DIR *dir;

	snprintf(path, sizeof(path), "/proc/%d/fd", process->tid);
	dir = opendir(path);
	if (!dir)
		return -1;
	for (const struct dirent *entry; fd < 0 && (entry = readdir(dir));) {
		ssize_t size = readlinkat(dirfd(dir), entry->d_name, link, sizeof(link) - 1);

		link[MAX(size, 0)] = '\0';
		snprintf(path, sizeof(path), "/proc/%d/fd/%s", process->tid, entry->d_name);
		if (!strcmp(link, area->path))
			fd = open_if_same(area, true, path);
	}
	closedir(dir);
	return fd;
}

static bool is_deleted(const struct area *area)
{
	return ends_with(area->path, DELETED_MARK);
}

/* /proc/PID/map_files always gives the right file, but needs CAP_SYS_ADMIN. */
static int open_backing(const struct process *process, const struct area *area)
{
	char path[PATH_MAX + 64], link[PATH_MAX] = "";
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, process->tid,
		 area->start, area->end);
	fd = open_if_same(area, false, path);
	if (fd >= 0)
		return fd;
	snprintf(path, sizeof(path), "/proc/%d/root%s", process->tid, area->path);
	if (!is_deleted(area))
		return open_if_same(area, true, path);
	snprintf(path, sizeof(path), "/proc/%d/exe", process->tid);
	if (readlink(path, link, sizeof(link) - 1) > 0 && !strcmp(link, area->path))
		fd = open_if_same(area, true, path);
	return fd >= 0 ? fd : open_by_descriptor(process, area);
}

static int find_backing(struct process *process, const struct area *area)
{
	struct backing found = { area->device, area->inode };

	for (size_t i = process->backings.len; i--;) {
		const struct backing *known = &process->backings.items[i];

		if (known->inode == area->inode && known->device == area->device)
			return known->fd;
	}
	found.fd = open_backing(process, area);
	vec_push(&process->backings, found);
	return found.fd;
}

static bool lives_in_memory(int fd)
{
	struct statfs fs;

	return !fstatfs(fd, &fs) && fs.f_type == TMPFS_MAGIC;
}

static bool is_anonymous(const struct area *area)
{
	return !area->shared && (!area->inode || !strcmp(area->path, "/dev/zero") ||
				 starts_with(area->path, "/anon_hugepage"));
}

static bool is_the_kernels(const struct area *area)
{
	return starts_with(area->path, "[vvar") || !strcmp(area->path, "[vsyscall]") ||
	       starts_with(area->path, "anon_inode:") || starts_with(area->path, "socket:");
}

static enum area_kind classify(struct process *process, struct area *area)
{
	if (!(area->flags & SEGMENT_READ) || area->dont_dump || area->is_device ||
	    is_the_kernels(area))
		return AREA_SKIPPED;
	if (!strcmp(area->path, "[vdso]"))
		return AREA_WHOLE;
	if (is_anonymous(area))
		return AREA_ANONYMOUS;
	area->fd = find_backing(process, area);
	if (area->fd < 0 && area->shared)
		return AREA_RESIDENT;
	if (area->fd < 0)
		return area->end - area->start > MAX_WHOLE_BYTES ? AREA_RESIDENT : AREA_WHOLE;
	if (!area->shared)
		return AREA_FILE;
	if (is_deleted(area) && lives_in_memory(area->fd))
		return AREA_SHARED;
	if (!(area->flags & SEGMENT_WRITE))
		return AREA_FILE;
	return is_deleted(area) ? AREA_RESIDENT : AREA_SKIPPED;
}

/*
 * A collector that is short of memory marks its free space MADV_DONTDUMP and later fills it, so
 * whatever it owns may hold objects by now. Inaccessible areas are mostly vast reservations; only
 * one among objects, such as a guard page in a buffer, is worth a look.
 */
static bool may_hold_heap(const struct area *area, const struct outline *outline)
{
	const struct range *range = ranges_overlap(&outline->used, area->start, area->end);

	if (area->flags & SEGMENT_READ)
		return ranges_overlap(&outline->owned, area->start, area->end);
	return range && range->start <= area->start && area->end <= range->end;
}

bool area_widens(const struct area *area, const struct outline *outline)
{
	return (area->kind == AREA_SKIPPED || area->kind == AREA_RESIDENT) && !area->is_device &&
	       !is_the_kernels(area) && may_hold_heap(area, outline);
}

static void widen_for_heap(struct area *area, const struct outline *outline)
{
	area->holds_heap = ranges_overlap(&outline->used, area->start, area->end);
	if (area_widens(area, outline))
		area->kind = is_anonymous(area) ? AREA_ANONYMOUS : AREA_HEAP;
}

/* The end of the first part of @area that is either wholly inside or wholly outside the heap. */
static u64 end_of_part(const struct area *area, const struct outline *outline)
{
	const struct range *range = ranges_overlap(&outline->owned, area->start, area->end);

	if (!range)
		return area->end;
	return range->start > area->start ? range->start : MIN(range->end, area->end);
}

/* The kernel joins neighbours with the same flags, so one mapping can hold both heap and secrets. */
static void split_marked_areas(struct areas *areas, const struct outline *outline)
{
	typeof(areas->list) parts = {};

	vec_for_each(area, &areas->list) {
		bool marked = area->dont_dump && (area->flags & SEGMENT_READ);

		while (area->start < area->end) {
			struct area part = *area;

			if (marked)
				part.end = end_of_part(area, outline);
			vec_push(&parts, part);
			area->offset += part.end - part.start;
			area->start = part.end;
		}
	}
	vec_free(&areas->list);
	areas->list = parts;
}

int areas_read(struct areas *areas, struct process *process, const struct areas *earlier,
	       const struct outline *outline, struct error *err)
{
	/* Memory marked MADV_DONTDUMP may hold secrets, so never rely on stale flags for it. */
	bool detailed = !earlier || earlier->any_dont_dump;
	char *rest, *line;

	areas->list.len = 0;
	if (!proc_read(&areas->text, "%d/%s", process->tid, detailed ? "smaps" : "maps") ||
	    !areas->text.len)
		return process_lost_thread(process->pid, err);
	rest = (char *)strbuf_text(&areas->text);
	while ((line = strsep(&rest, "\n")) && *line) {
		if (!isupper((u8)*line))
			add_area(areas, line);
		else if (areas->list.len)
			add_detail(&vec_last(&areas->list), line);
	}
	if (detailed)
		split_marked_areas(areas, outline);
	vec_for_each(area, &areas->list) {
		if (!detailed)
			area->copy_on_write = still_copy_on_write(earlier, area);
		if ((area->dont_dump || area->is_device) && (area->flags & SEGMENT_READ) &&
		    !is_the_kernels(area))
			areas->any_dont_dump = true;
		area->kind = classify(process, area);
		widen_for_heap(area, outline);
	}
	return 0;
}

void areas_free(struct areas *areas)
{
	vec_free(&areas->list);
	strbuf_free(&areas->text);
}
