/* What the machine and this process's cgroups, of either version, allow it to use. */
#ifndef BASE_CGROUP_H
#define BASE_CGROUP_H

#include "inspector/base/types.h"

/*
 * How many more bytes we can use before the kernel throttles or kills something: the least of what
 * the machine has available and of what each visible cgroup above us has left.
 */
u64 memory_headroom(void);

/*
 * Whether memory_headroom() covers the limits that we share with process @pid. A container sees
 * only its own cgroup, not that of its pod, so it knows only if its own limit covers @pid too.
 */
bool memory_headroom_covers(int pid);

struct cgroup_memory {
	u64 used;	/* by all of its processes */
	u64 page_cache; /* the part of that which is files' pages that can be dropped */
	u64 shared;	/* the part that is shared memory and files in tmpfs */
	u64 limit;	/* the tightest of it and of the visible groups above it; 0 for none */
};

/* Of the group of process @pid. All 0 if we cannot see that group, or it is the whole machine. */
struct cgroup_memory cgroup_memory_of(int pid);

/* The tightest CPU quota above us in whole processors, rounded up; UINT32_MAX if there is none. */
u32 cpu_quota(void);

#endif
