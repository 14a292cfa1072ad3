#include "plugins/live/pages.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "inspector/base/file.h"

/* The kernel's PAGEMAP_SCAN, which older headers lack. */
struct scan_request {
	u64 size, flags;
	u64 start, end, walk_end;
	u64 ranges, nr_ranges, max_pages;
	u64 inverted, all_of, any_of, reported;
};

struct scan_range {
	u64 start, end, categories;
};

#define SCAN_PAGES   _IOWR('f', 16, struct scan_request)
#define SCAN_FILE    BIT(2)
#define SCAN_PRESENT BIT(3)
#define SCAN_SWAPPED BIT(4)

/* In an entry of /proc/PID/pagemap. */
#define ENTRY_FILE    BIT(61)
#define ENTRY_SWAPPED BIT(62)
#define ENTRY_PRESENT BIT(63)

int pages_find_slowly(const struct page_query *query)
{
	u64 unwanted = query->without_file ? ENTRY_FILE : 0, entries[4096];
	u64 wanted = ENTRY_PRESENT | (query->without_swap ? 0 : ENTRY_SWAPPED);
	u64 page_size = host_page_size();

	for (u64 at = query->start; at < query->end;) {
		size_t count = MIN((query->end - at) / page_size, ARRAY_SIZE(entries));
		ssize_t size = pread(query->pagemap, entries, count * sizeof(u64),
				     at / page_size * sizeof(u64));

		if (size < (ssize_t)sizeof(u64))
			return size < 0 ? -errno : -ESRCH;
		for (size_t i = 0; i < size / sizeof(u64); i++, at += page_size)
			if ((entries[i] & wanted) && !(entries[i] & unwanted))
				query->found(query->context, at, at + page_size);
	}
	return 0;
}

int pages_find(const struct page_query *query)
{
	struct scan_range ranges[256] = {};
	struct scan_request request = {
		.size = sizeof(request),
		.start = query->start,
		.end = query->end,
		.ranges = (uintptr_t)ranges,
		.nr_ranges = ARRAY_SIZE(ranges),
		.inverted = query->without_file ? SCAN_FILE : 0,
		.all_of = query->without_file ? SCAN_FILE : 0,
		.any_of = SCAN_PRESENT | (query->without_swap ? 0 : SCAN_SWAPPED),
	};

	while (request.start < request.end) {
		int count = ioctl(query->pagemap, SCAN_PAGES, &request);
		struct page_query rest = *query;

		rest.start = request.start;
		if (count < 0)
			return pages_find_slowly(&rest);
		for (int i = 0; i < count; i++)
			query->found(query->context, ranges[i].start, ranges[i].end);
		if (count < (int)ARRAY_SIZE(ranges))
			break;
		request.start = ranges[count - 1].end;
	}
	return 0;
}
