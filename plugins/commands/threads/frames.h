/* What the commands that show stacks share. */
#ifndef THREADS_FRAMES_H
#define THREADS_FRAMES_H

#include "inspector/cli/request.h"
#include "inspector/heap/object.h"
#include "inspector/stats/thread_groups.h"

/*
 * The TARGET, and its heap if it has one that can be read. If not, *@heap is NULL and, unless there
 * is no runtime at all, a warning says why. Stacks then include the runtime's frames.
 */
int request_any_target(struct request *request, struct doc *doc, struct target **target,
		       struct heap **heap, struct error *err);

/* Warn of the stacks that stop early, which make the answer partial. */
void note_early_ends(struct doc *doc, struct target *target);

/* Append "function at file:line", or as much as is known. @pc may be 0. */
void format_place(struct strbuf *out, struct target *target, const struct place *place, u64 pc);
/* Add `function`, `file`, `line` and `module` to the open section, for programs only. */
void show_place_keys(struct doc *doc, const struct place *place);
/* Add `frames` to the open section, for a stack that is only a list of places. */
void show_places(struct doc *doc, struct target *target, const struct place *places, u32 count);

struct stack_style {
	u64 rows;   /* at most, once recursion is folded */
	bool brief; /* the C library's frames get no lines, which are slow to load */
	/* Optional: is called after the lines of frame @index. */
	void (*annotate)(struct doc *doc, void *context, u32 index);
	void *context;
};

/* Say the frames of @stack for people. */
void say_stack(struct doc *doc, struct target *target, const struct stack *stack,
	       const struct stack_style *style);

/* Append `Thread 42 "worker" (finalizer)`. */
void format_thread(struct strbuf *out, const struct thread *thread);

/* The answer of `stacks --async`. */
int show_tasks(struct doc *doc, struct heap *heap, struct error *err);

#endif
