/* One target and its heap, opened on first need and shared by the commands that follow. */
#ifndef CLI_SESSION_H
#define CLI_SESSION_H

#include "inspector/load/load.h"

struct runtime_heaps {
	struct heap *heap, *whole;
};

/* Set @spec and zero the rest. */
struct session {
	struct target_spec spec;
	bool interactive; /* more questions will follow, so the whole graph is worth keeping */
	bool hurried;	  /* a user waits on a key press, so optional work must be quick */
	struct target *target;
	struct heap *heap; /* NULL for a program without a runtime */
	/* With malloc's chunks; @heap itself, unless that must stay without them. */
	struct heap *whole;
	VEC(struct runtime_heaps) others; /* the same two for each further runtime */
	const struct heap *largest;	  /* the @heap that commands begin with */
	bool native;			  /* the running command wants the chunks */
	u32 *needs;			  /* of the request that it is serving, or NULL */
	size_t warnings_said;		  /* how many of the target's have been printed */
};

/* From now on, note in *@needs what answers rely on. NULL ends that. */
void session_serve(struct session *session, u32 *needs);

/* If a live process was caught in a GC or an allocation, it is copied again, up to a few times. */
int session_target(struct session *session, struct target **target, struct error *err);
int session_heap(struct session *session, struct heap **heap, struct error *err);
/*
 * The heap with its objects loaded. This does not yet record that the answer needs them. They
 * include malloc's chunks if session->native is set, or if the program has no other heap.
 */
int session_loaded_heap(struct session *session, struct heap **heap, struct error *err);
/* The same, but only the types' counts and bytes are sure to be there. */
int session_counted_heap(struct session *session, struct heap **heap, struct error *err);
/* Switch ->heap to the next runtime, wrapping around; or to the first. */
void session_next_runtime(struct session *session);
void session_first_runtime(struct session *session);
/* Whether data that the running command has relied on is missing or cannot be trusted. */
bool session_is_partial(const struct session *session);
void session_close(struct session *session);

#endif
