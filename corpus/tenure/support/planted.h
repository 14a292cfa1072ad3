/* What the corpus programs share. Each prints its answers as a line of JSON, and then serves. */
#ifndef CORPUS_TENURE_PLANTED_H
#define CORPUS_TENURE_PLANTED_H

#include <stdio.h>
#include <tenure.h>

/* Adds a member to the answers: answer("count", "%d", 3). */
void answer(const char *key, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Adds to the list "roots": a root that alone holds @object and @retained bytes in all. */
void answer_root(const char *kind, const char *name, const void *object, size_t retained);

/* For a thread about to end: the C library hands its stack to the next thread as it is. */
void wipe_stack(void);
/* Runs @work on a thread that then ends, so that it leaves no stale pointer on any stack. */
void run_and_forget(void (*work)(void));
/* Runs @work on a new thread, and returns once that has called parked() or park(). */
void run_until_parked(void (*work)(void));
void parked(void);
/* Calls parked() and never returns, though the compiler cannot know. */
void park(void);

/*
 * Prints the answers, and obeys standard input until it ends. The line "audit" starts a major
 * collection, prints its mark set as a list of addresses and holds it there until the next line.
 */
void serve(void);

#endif
