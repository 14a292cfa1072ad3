/* What the files of this folder share. */
#ifndef HOTSPOT_WAITS_INTERNAL_H
#define HOTSPOT_WAITS_INTERNAL_H

#include "inspector/waits/rules.h"
#include "plugins/runtimes/hotspot/java/java.h"

#define CONCURRENT "java.util.concurrent."
#define LOCKS	   CONCURRENT "locks."

/* In java.lang.Thread.threadStatus, as JVMTI has them. */
#define STATUS_TERMINATED 0x2
#define STATUS_RUNNABLE	  0x4
#define STATUS_TIMED	  0x20
#define STATUS_BLOCKED	  0x400

/* threads.c */

/* The status of a platform thread's object, or 0. */
s64 thread_status(struct heap *heap, const struct object *thread);
/* The object that Thread.currentThread() gives in @actor. */
bool current_thread(struct waits *waits, const struct actor *actor, struct object *thread);

/* rules.c */

bool java_thread_has_ended(struct heap *heap, const struct object *thread);

/* monitors.c: only for a core, or a live process. */

void read_monitors(struct waits *waits, u32 flags);
void read_initialisers(struct waits *waits);

/* frame_locks.c */

struct jvm;

/* Append the objects whose monitors the frames of @thread have entered. */
void list_frame_locks(struct jvm *jvm, const struct thread *thread, struct u64_vec *objects);

#endif
