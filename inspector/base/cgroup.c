#include "inspector/base/cgroup.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MOUNT "/sys/fs/cgroup"
/* Version 1 spells "no limit" as a number near 2^63. */
#define NO_MEMORY_LIMIT BIT(60)

enum version {
	V1,
	V2,
	NR_VERSIONS,
};

struct group {
	enum version version;
	char dir[PATH_MAX];
	size_t mount_len; /* how much of @dir is the top of what we can see */
};

static const struct {
	const char *limits[2], *usage;
	const char *cache[2]; /* keys in memory.stat of pages that can be dropped */
	const char *shared;
} memory_files[] = {
	[V1] = { { "memory.limit_in_bytes" },
		 "memory.usage_in_bytes",
		 { "total_inactive_file ", "total_active_file " },
		 "total_shmem " },
	[V2] = { { "memory.max", "memory.high" },
		 "memory.current",
		 { "inactive_file ", "active_file " },
		 "shmem " },
};

static bool list_has(char *list, const char *word)
{
	for (const char *item; (item = strsep(&list, ","));)
		if (!strcmp(item, word))
			return true;
	return false;
}

/* The lines of /proc/PID/cgroup are like "4:cpu,cpuacct:/path", and for version 2 "0::/path". */
static bool group_find(struct group *group, int pid, enum version version, const char *controller)
{
	const char *wanted = version == V1 ? controller : "";
	char line[PATH_MAX];
	bool found = false;
	FILE *file;

	snprintf(line, sizeof(line), pid ? "/proc/%d/cgroup" : "/proc/self/cgroup", pid);
	file = fopen(line, "re");
	if (!file)
		return false;
	group->version = version;
	group->mount_len =
		snprintf(group->dir, sizeof(group->dir), MOUNT "%s%s", *wanted ? "/" : "", wanted);
	while (!found && fgets(line, sizeof(line), file)) {
		char *path = line, *controllers;

		line[strcspn(line, "\n")] = '\0';
		strsep(&path, ":");
		controllers = strsep(&path, ":");
		found = path && list_has(controllers, wanted);
		if (found && strcmp(path, "/") != 0)
			snprintf(group->dir + group->mount_len,
				 sizeof(group->dir) - group->mount_len, "%s", path);
	}
	fclose(file);
	return found;
}

/* A container's own group is the top of its mount, and the path to that group does not exist. */
static bool group_go_up(struct group *group)
{
	char *slash = strrchr(group->dir + group->mount_len, '/');

	if (slash)
		*slash = '\0';
	return slash;
}

/* Our own group of each version, and then those above it. */
#define for_each_group(group, controller)                                         \
	for (enum version version = V1; version < NR_VERSIONS; version++)         \
		for (bool more = group_find(group, 0, version, controller); more; \
		     more = group_go_up(group))

/* Number @index, counted from 0, after @key at the start of a line of @dir/@name; or @otherwise. */
static u64 read_nth_number(const char *dir, const char *name, const char *key, u32 index,
			   u64 otherwise)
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
		for (number += strspn(number, " "); index--; number += strspn(number, " "))
			number += strcspn(number, " ");
		if (isdigit((u8)*number))
			otherwise = strtoull(number, NULL, 10);
		break;
	}
	fclose(file);
	return otherwise;
}

static u64 read_number(const char *dir, const char *name, const char *key, u64 otherwise)
{
	return read_nth_number(dir, name, key, 0, otherwise);
}

static u64 group_memory_limit(const struct group *group)
{
	const char *const *names = memory_files[group->version].limits;
	u64 least = NO_MEMORY_LIMIT;

	for (size_t i = 0; i < ARRAY_SIZE(memory_files->limits) && names[i]; i++) {
		u64 limit = read_number(group->dir, names[i], "", NO_MEMORY_LIMIT);

		least = MIN(least, limit);
	}
	return least;
}

static struct cgroup_memory group_memory(const struct group *group)
{
	const typeof(*memory_files) *files = &memory_files[group->version];

	return (struct cgroup_memory){
		.used = read_number(group->dir, files->usage, "", 0),
		.page_cache = read_number(group->dir, "memory.stat", files->cache[0], 0) +
			      read_number(group->dir, "memory.stat", files->cache[1], 0),
		.shared = read_number(group->dir, "memory.stat", files->shared, 0),
	};
}

static u64 group_memory_used(const struct group *group)
{
	struct cgroup_memory memory = group_memory(group);

	return memory.used - MIN(memory.used, memory.page_cache);
}

u64 memory_headroom(void)
{
	u64 least = read_number("/proc", "meminfo", "MemAvailable:", UINT64_MAX / KiB) * KiB;
	struct group group;

	for_each_group(&group, "memory") {
		u64 limit = group_memory_limit(&group), used;

		if (limit == NO_MEMORY_LIMIT)
			continue;
		used = group_memory_used(&group);
		least = MIN(least, limit - MIN(limit, used));
	}
	return least;
}

static bool group_has_file(const struct group *group, const char *name)
{
	char path[PATH_MAX + 128];

	snprintf(path, sizeof(path), "%s/%s", group->dir, name);
	return !access(path, F_OK);
}

/* The root of the machine's whole hierarchy has other files than any group below it. */
static bool is_machine_root(const struct group *group)
{
	if (group->version == V1)
		return group_has_file(group, "release_agent");
	return group_has_file(group, "cgroup.controllers") && !group_has_file(group, "cgroup.type");
}

static bool shares_our_group(int pid, enum version version)
{
	struct group ours, theirs;

	return group_find(&ours, 0, version, "memory") &&
	       group_find(&theirs, pid, version, "memory") && !strcmp(ours.dir, theirs.dir);
}

bool memory_headroom_covers(int pid)
{
	struct group group;

	for_each_group(&group, "memory")
		if (is_machine_root(&group) || (group_memory_limit(&group) != NO_MEMORY_LIMIT &&
						shares_our_group(pid, group.version)))
			return true;
	return false;
}

/* Only of our own group do we know that it is the top of the mount, if its path does not exist. */
static bool find_visible_group(struct group *group, int pid, enum version version)
{
	const char *usage = memory_files[version].usage;

	if (!group_find(group, pid, version, "memory") || strstr(group->dir, "/.."))
		return false;
	if (!group_has_file(group, "") && shares_our_group(pid, version))
		group->dir[group->mount_len] = '\0';
	return group_has_file(group, usage) && !is_machine_root(group);
}

struct cgroup_memory cgroup_memory_of(int pid)
{
	struct cgroup_memory memory = {};
	u64 least = NO_MEMORY_LIMIT;
	struct group group;

	if (!find_visible_group(&group, pid, V1) && !find_visible_group(&group, pid, V2))
		return memory;
	memory = group_memory(&group);
	do {
		u64 limit = group_memory_limit(&group);

		least = MIN(least, limit);
	} while (group_go_up(&group));
	memory.limit = least == NO_MEMORY_LIMIT ? 0 : least;
	return memory;
}

u32 cpu_quota(void)
{
	u64 least = UINT32_MAX;
	struct group group;

	for_each_group(&group, "cpu") {
		bool v1 = group.version == V1;
		u64 quota = read_number(group.dir, v1 ? "cpu.cfs_quota_us" : "cpu.max", "", 0);
		u64 period;

		if (!quota)
			continue;
		period = read_nth_number(group.dir, v1 ? "cpu.cfs_period_us" : "cpu.max", "", !v1,
					 0);
		if (period)
			least = MIN(least, DIV_ROUND_UP(quota, period));
	}
	return least;
}
