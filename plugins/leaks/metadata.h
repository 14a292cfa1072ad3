/* What loaded code costs outside the heap. */
#ifndef LEAKS_METADATA_H
#define LEAKS_METADATA_H

#include "inspector/diagnosis/leak.h"

/*
 * A server may have a few hundred class loaders for plugins and scripts. From this many on, the
 * loaders are reported rather than the classes that they define.
 */
#define MANY_LOADERS 500

/*
 * Say how large the loader heaps or the metaspace are, if the dump tells. The runtimes do not count
 * them by class, so @suspect is charged the share that its @count classes or assemblies are of @all.
 */
void suspect_add_metadata(struct suspect *suspect, u64 count, u64 all);

#endif
