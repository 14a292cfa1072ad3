#ifndef BASE_HEADROOM_H
#define BASE_HEADROOM_H

#include "inspector/base/types.h"

/*
 * How many more bytes process @pid (0 for this one) can use before the kernel kills something: the
 * least of what the machine has available and of what each cgroup above the process has left.
 */
u64 memory_headroom(int pid);

#endif
