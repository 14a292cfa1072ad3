/* Showing the frames of a stack, with recursion and library code folded. */
#ifndef THREADS_FRAMES_H
#define THREADS_FRAMES_H

#include "inspector/doc/doc.h"
#include "inspector/heap/object.h"
#include "inspector/stats/thread_groups.h"

/* Append "function at file:line", or as much as is known. @pc may be 0. */
void format_place(struct strbuf *out, struct target *target, const struct place *place, u64 pc);
/* Add `function`, `file`, `line` and `module` to the open section, for programs only. */
void show_place_keys(struct doc *doc, const struct place *place);
/* Add `frames` to the open section, for a stack that is only a list of places. */
void show_place_list(struct doc *doc, const struct place *places, u32 count);
/* The same, and say them for people. */
void show_places(struct doc *doc, struct target *target, const struct place *places, u32 count);

enum row_look {
	ROW_PLAIN,
	ROW_STRONG,
	ROW_FAINT,
	ROW_FOLDED, /* it and its folded neighbours become one line */
};

/* A line of a stack for people: a function, and the recursion that follows it. */
struct frame_row {
	struct place place;	   /* a native frame that is not @named has only its module */
	const struct frame *frame; /* NULL for a suspended call */
	u32 index;		   /* of the frame */
	u32 left_out;		   /* frames before this one, in the middle of a deep stack */
	u32 cycle, repeats;	   /* it ends a cycle of frames, whose repeats have no rows */
	bool inlined, named;
	enum row_look look;
};

struct frame_rows VEC_OF(struct frame_row);

static inline bool row_is_native(const struct frame_row *row)
{
	return row->frame && !(row->frame->flags & FRAME_RUNTIME);
}

/* Whether @row is in a library that started the thread: the runtime, or the C library. */
bool row_is_plumbing(const struct frame_rows *rows, const struct frame_row *row);

enum row_naming {
	NAME_ALL,
	NAME_BRIEFLY, /* the C library's frames get no lines, which are slow to load */
	NAME_LATER,   /* native frames are named only if they are shown */
};

/* Append the rows of at most @most frames of @stack, once recursion is folded. */
void list_frame_rows(struct target *target, const struct stack *stack, u64 most,
		     enum row_naming naming, struct frame_rows *rows);
void list_place_rows(const struct place *places, u32 count, u64 most, struct frame_rows *rows);

/* Equal for stacks that are alike but for their folded rows. */
u64 hash_rows(const struct frame_rows *rows);

struct row_notes {
	/* Is called after the last row of frame @index. */
	void (*say)(struct doc *doc, void *context, u32 index);
	void *context;
};

/* @notes may be NULL. */
void say_rows(struct doc *doc, struct target *target, const struct frame_rows *rows,
	      const struct row_notes *notes);
/* Say why @stack stops early, if it does. */
void say_stack_end(struct doc *doc, const struct stack *stack);
/* Say at most @most frames of @stack, briefly. */
void say_stack(struct doc *doc, struct target *target, const struct stack *stack, u64 most);

/*
 * Open a section for what the line before it leaves out, which a page shows on request. False, with
 * nothing opened, if the writer has no use for it.
 */
bool open_more(struct doc *doc);

/* Append `"worker" (finalizer)` with a space before it, or as much of that as is not NULL. */
void format_thread_label(struct strbuf *out, const char *name, const char *role);
/* Append `Thread 42 "worker" (finalizer)`. */
void format_thread(struct strbuf *out, const struct thread *thread);

#endif
