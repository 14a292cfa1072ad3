#include "inspector/base/headroom.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

/* The files of one version of the memory controller. */
struct controller {
	const char *mark; /* what precedes the group's path in /proc/PID/cgroup */
	const char *mount;
	const char *limit, *usage;
	const char *cache[2]; /* keys in memory.stat of pages that can be dropped */
};

static const struct controller controllers[] = {
	{ "::",
	  "/sys/fs/cgroup",
	  "memory.max",
	  "memory.current",
	  { "inactive_file ", "active_file " } },
	{ ":memory:",
	  "/sys/fs/cgroup/memory",
	  "memory.limit_in_bytes",
	  "memory.usage_in_bytes",
	  { "total_inactive_file ", "total_active_file " } },
};

/* The number after @key at the start of a line of @dir/@name, or @otherwise. */
static u64 read_number(const char *dir, const char *name, const char *key, u64 otherwise)
{
	char line[PATH_MAX + 128];
	FILE *file;

	snprintf(line, sizeof(line), "%s/%s", dir, name);
	file = fopen(line, "re");
	if (!file)
		return otherwise;
	while (fgets(line, sizeof(line), file)) {
		const char *number = line + strlen(key);

		if (!starts_with(line, key))
			continue;
		if (isdigit((u8)number[strspn(number, " ")]))
			otherwise = strtoull(number, NULL, 10);
		break;
	}
	fclose(file);
	return otherwise;
}

static u64 group_headroom(const struct controller *c, const char *group)
{
	u64 least = UINT64_MAX;
	char dir[PATH_MAX];

	snprintf(dir, sizeof(dir), "%s%s", c->mount, group);
	while (strlen(dir) >= strlen(c->mount)) {
		u64 limit = read_number(dir, c->limit, "", UINT64_MAX);

		if (limit < BIT(60)) {
			u64 used = read_number(dir, c->usage, "", 0);
			u64 cache = read_number(dir, "memory.stat", c->cache[0], 0) +
				    read_number(dir, "memory.stat", c->cache[1], 0);

			used -= MIN(used, cache);
			limit -= MIN(limit, used);
			least = MIN(least, limit);
		}
		*strrchr(dir, '/') = '\0';
	}
	return least;
}

u64 memory_headroom(int pid)
{
	u64 least = read_number("/proc", "meminfo", "MemAvailable:", UINT64_MAX / KiB) * KiB;
	char line[PATH_MAX];
	FILE *file;

	snprintf(line, sizeof(line), pid ? "/proc/%d/cgroup" : "/proc/self/cgroup", pid);
	file = fopen(line, "re");
	if (!file)
		return least;
	while (fgets(line, sizeof(line), file)) {
		const char *rest = line + strspn(line, "0123456789");

		line[strcspn(line, "\n")] = '\0';
		for (size_t i = 0; i < ARRAY_SIZE(controllers); i++) {
			const struct controller *c = &controllers[i];

			if (starts_with(rest, c->mark)) {
				u64 left = group_headroom(c, rest + strlen(c->mark));

				least = MIN(least, left);
			}
		}
	}
	fclose(file);
	return least;
}
