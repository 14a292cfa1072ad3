/* What the parts of `stacks` share: what the threads do and hold, and which of them were asked for. */
#ifndef THREADS_SURVEY_H
#define THREADS_SURVEY_H

#include "inspector/diagnosis/web_requests.h"
#include "inspector/waits/hangs.h"
#include "plugins/commands/threads/frames.h"

/* What retains this much is shown even if the frame or thread that holds it would be folded. */
#define NOTABLE_BYTES (256 * KiB)
/* The most frames of a stack that is to be folded. */
#define FRAMES_TO_FOLD 1000

struct survey_thread {
	const struct actor *actor;
	struct lock_vec holds; /* the locks that it holds and others wait for */
	u64 retained;	       /* by its frames alone; 0 unless the survey is @weighed */
	bool chosen;	       /* by --thread and --match, or by their absence */
};

struct survey {
	struct target *target;
	struct heap *runtime; /* the heap, also if its objects are not read; or NULL */
	struct heap *heap;    /* NULL if its objects are not known */
	const char *match;    /* or NULL */
	bool filtered;	      /* by --thread or --match */
	bool folds;	      /* only the program's own frames are shown */
	bool weighed;	      /* sizes are retained sizes */

	struct waits waits;
	struct hangs hangs;
	struct held_vec held;
	struct survey_thread *threads; /* as in target->threads */
	struct hashmap own;	       /* by function */
};

static inline struct survey_thread *survey_thread(const struct survey *survey,
						  const struct thread *thread)
{
	return &survey->threads[thread - survey->target->threads.items];
}

/* survey.c */

/* Find what the threads wait for and hold. The members up to @weighed must be set. */
void survey_threads(struct survey *survey);
void survey_free(struct survey *survey);

/* In a process with managed code: whether @thread has none, as those of the GC and the JIT. */
bool survey_is_native(const struct survey *survey, const struct thread *thread);
bool survey_is_own(struct survey *survey, const struct place *place);
/* Whether --match was given, and is part of the function, file or module of @place. */
bool survey_matches(const struct survey *survey, const struct place *place);
/*
 * Fold all of @rows but the program's own and the call that those make. With none of the program's,
 * or if asked to, keep the @innermost. Returns whether some are the program's.
 */
bool survey_fold(struct survey *survey, struct frame_rows *rows, bool innermost);

/* Such as "in I/O". */
const char *state_words(enum actor_state state);
/* Append @name with a star for each number, so that the threads of one pool have one pattern. */
void add_name_pattern(struct strbuf *out, const char *name);
/* Append "the Lock Shop.Cart._gate", and @with_address, " (0x7f3a), held by thread 7". */
void add_awaited(struct strbuf *out, const struct lock *lock, bool with_address);
/* Add `awaits` to the open section, for programs only. @lock may be NULL. */
void show_awaited(struct doc *doc, const struct lock *lock);

/* overview.c */

void show_overview(struct doc *doc, struct survey *survey, const struct web_requests *requests,
		   bool values);

/* like_threads.c */

void say_threads(struct doc *doc, struct survey *survey);

/* tasks.c */

/* The answer of `stacks --async`. Needs heap_dominators(). */
void show_tasks(struct doc *doc, struct survey *survey);
/* Say in a few lines where the program's suspended calls wait. */
void say_task_summary(struct doc *doc, struct survey *survey);

#endif
